"""What every experiment gets: the model, the images with their unedited outcomes, and a budget of runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from flawlens.experiments.judging import Judge, Outcome
from flawlens.findings.evidence import Finding
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Region, Sample
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers

R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class Case:
    """One labelled image, and what the model made of it unedited."""

    sample: Sample  #: with the predictions at every score
    group: int  #: numbered from 0
    group_name: str
    bad: bool  #: a classifier's image can be bad and have no regions
    outcome: Outcome

    @property
    def name(self) -> str:
        return self.sample.name

    @property
    def defects(self) -> list[Region]:
        """Its true regions, in the order of `outcome.margins`. Those that are `crowd` count for nothing."""
        return self.sample.truth


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A model and the labelled images to try it on."""

    judge: Judge
    #: Shuffled by the seed, with the groups taking turns: any leading part is a fair sample. Use `sampled`.
    cases: list[Case]
    findings: list[Finding]  #: those of `explain` or of `audit`
    #: For each finding, the missed defects that it covers: the image's name, and the place among its true regions.
    misses_of_findings: list[set[tuple[str, int]]] = field(default_factory=list)
    runs: int  #: how often this experiment may run the model
    classifier: bool = False
    seed: int = 0
    workers: Workers = None
    bits: int = 8

    def sampled(self, most: int) -> list[Case]:
        """So many cases from as many groups as can be. Half are bad, where there are enough of both kinds."""
        bad = [case for case in self.cases if case.bad]
        good = [case for case in self.cases if not case.bad]
        good = good[: max(most // 2, most - len(bad))]
        chosen = {case.name for case in (*good, *bad[: most - len(good)])}
        return [case for case in self.cases if case.name in chosen]

    def visit(self, work: Callable[[Case, Array], R], cases: Sequence[Case], step: str) -> list[R]:
        """`work` of each case and of its 8-bit pixels, in order, with progress under the name `step`.

        For a cluster, `work` must be one that can be pickled: give it the judge, and not the subject.
        """
        return self._visit(work, cases, step, self.workers)

    def revisit(self, work: Callable[[Case, Array], R], cases: Sequence[Case]) -> list[R]:
        """The same on this machine, for the few pictures of a report, which may be drawn when a cluster is gone."""
        return self._visit(work, cases, "", self.workers if isinstance(self.workers, int) else None)

    def _visit(self, work: Callable[[Case, Array], R], cases: Sequence[Case], step: str, workers: Workers) -> list[R]:
        images = ImageSet([case.sample for case in cases], Account(), workers, self.bits)
        by_name = images.visit(partial(_of_case, work, {case.name: case for case in cases}), step)
        return [by_name[case.name] for case in cases]


def _of_case(work: Callable[[Case, Array], R], cases: Mapping[str, Case], sample: Sample, pixels: Array) -> R:
    return work(cases[sample.name], pixels)


def in_turns(cases: Sequence[Case], seed: int) -> list[Case]:
    """One case of each group, then a second of each, and so on, all at random."""
    rng = np.random.default_rng(seed)
    taken: dict[int, int] = {}
    turns = []
    for index in rng.permutation(len(cases)).tolist():
        case = cases[index]
        taken[case.group] = taken.get(case.group, 0) + 1
        turns.append((taken[case.group], case))
    return [case for _, case in sorted(turns, key=lambda turn: turn[0])]
