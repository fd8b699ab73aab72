"""How far each change can go, by bisection. Every image is its own control."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from flawlens.experiments import trials
from flawlens.experiments.independence import units_of
from flawlens.experiments.judging import Judge, Outcome
from flawlens.experiments.subject import Case, Subject
from flawlens.experiments.tolerances.ladders import ROUNDS, Ladder
from flawlens.experiments.tolerances.tolerance import Example, Level, Tolerance, Tolerances
from flawlens.imaging.edits.camera import CameraChange
from flawlens.imaging.samples import Region
from flawlens.models.detectors.moving import size_of
from flawlens.runtime.arrays import Array
from flawlens.statistics.paired import Change, change

_FEWEST_GOOD = 10  # images; with fewer, false alarms are counted on the bad ones too


class Setting(NamedTuple):
    change: CameraChange
    amount: float


class _Pair(NamedTuple):
    """One image before and after a change, with only the defects that stay wholly in view."""

    before: Outcome
    after: Outcome
    in_view: Array  #: the places of those among the image's defects


@dataclass
class _Bisection:
    ladder: Ladder
    first: int  #: the rungs from here
    stop: int  #: to before here are still open

    @property
    def middle(self) -> int:
        return (self.first + self.stop) // 2

    @property
    def setting(self) -> Setting:
        return Setting(self.ladder.change, self.ladder.amounts[self.middle])

    def narrow(self, *, held: bool) -> None:
        if held:
            self.first = self.middle + 1
        else:
            self.stop = self.middle


def runs_per_image(ladders: Sequence[Ladder]) -> int:
    return ROUNDS * len(ladders)


def search(subject: Subject, ladders: Sequence[Ladder], margin: float) -> Tolerances:
    """The range of each change within which neither kind of error rises by `margin`."""
    cases = subject.sampled(subject.runs // runs_per_image(ladders))
    good = np.array([not case.bad for case in cases])
    on_good_images = subject.judge.whole_images or np.count_nonzero(good) >= _FEWEST_GOOD
    alarms_count = good if on_good_images else np.ones_like(good)

    bisections = [_Bisection(ladder, 0, len(ladder.amounts)) for ladder in ladders]
    levels: dict[CameraChange, list[Level]] = {ladder.change: [] for ladder in ladders}
    tables = []
    for number in range(1, ROUNDS + 1):
        work = partial(_pairs, subject.judge, [bisection.setting for bisection in bisections], subject.seed)
        by_case = subject.visit(work, cases, f"Tolerances {number}/{ROUNDS}")
        for bisection, pairs in zip(bisections, zip(*by_case, strict=True), strict=True):
            setting = bisection.setting
            level = Level(
                amount=setting.amount,
                misses=_misses(cases, pairs, subject.seed),
                false_rejects=_false_rejects(cases, pairs, alarms_count, subject.seed),
                is_drift=setting.amount == bisection.ladder.drift,
                example=_example(cases, pairs),
            )
            levels[setting.change].append(level)
            tables.append(_trials(cases, pairs, setting))
            bisection.narrow(held=level.rise < margin)
    return Tolerances(
        by_change={
            tried.name: Tolerance(change=tried, levels=sorted(own, key=_amount), margin=margin)
            for tried, own in levels.items()
        },
        margin=margin,
        cases=cases,
        is_sample=len(cases) < len(subject.cases),
        whole_images=subject.judge.whole_images,
        on_good_images=bool(on_good_images),
        trials=pl.concat(tables),
    )


def changed(case: Case, pixels: Array, setting: Setting, seed: int) -> tuple[Array, list[Region | None]]:
    """An image has the same noise at every amount, and whatever others were sampled."""
    own_seed = zlib.crc32(f"{seed} {case.name}".encode(errors="replace"))
    return setting.change.apply(pixels, case.defects, setting.amount, own_seed)


def _amount(level: Level) -> float:
    return level.amount


def _pairs(judge: Judge, settings: Sequence[Setting], seed: int, case: Case, pixels: Array) -> list[_Pair]:
    return [_pair(judge, setting, seed, case, pixels) for setting in settings]


def _pair(judge: Judge, setting: Setting, seed: int, case: Case, pixels: Array) -> _Pair:
    """A defect that leaves the picture, even in part, is no miss.

    What comes into view is made up, so a mark on it cannot spoil an image that had no false alarm.
    """
    edited, moved = changed(case, pixels, setting, seed)
    places = [place for place, region in enumerate(moved) if region]
    frame = setting.change.framing(pixels, setting.amount)
    cut = np.array([frame is not None and frame.cuts(case.defects[place]) for place in places], dtype=bool)
    whole = np.array(places, dtype=int)[~cut]

    def of_whole(outcome: Outcome, margins: Array) -> Outcome:
        if not judge.whole_images:
            targets = margins[[not case.defects[place].crowd for place in whole]]
        else:
            targets = outcome.targets if len(whole) or not moved else np.zeros(0)
        return replace(outcome, margins=margins, targets=targets)

    marks = judge.model(edited)
    if frame and not (judge.whole_images or case.outcome.false_alarms):
        marks = [mark for mark in marks if not frame.invents(mark)]
    after = judge.outcome(marks, [region for region in moved if region], size=size_of(edited), bad=case.bad)
    return _Pair(of_whole(case.outcome, case.outcome.margins[whole]), of_whole(after, after.margins[~cut]), whole)


def _misses(cases: Sequence[Case], pairs: Sequence[_Pair], seed: int) -> Change:
    before = np.concatenate([pair.before.targets < 0 for pair in pairs])
    after = np.concatenate([pair.after.targets < 0 for pair in pairs])
    group = np.repeat(units_of(cases), [len(pair.before.targets) for pair in pairs])
    return change(before, after, group, seed=seed)


def _false_rejects(cases: Sequence[Case], pairs: Sequence[_Pair], among: Array, seed: int) -> Change:
    before = np.array([pair.before.false_alarms > 0 for pair in pairs])
    after = np.array([pair.after.false_alarms > 0 for pair in pairs])
    group = units_of(cases)
    return change(before[among], after[among], group[among], seed=seed)


def _example(cases: Sequence[Case], pairs: Sequence[_Pair]) -> Example | None:
    """The first image with a new error of the commoner kind. Their order is random, so it is no picked one."""
    missed = []
    alarmed = []
    for case, pair in zip(cases, pairs, strict=True):
        if pair.after.misses > pair.before.misses:
            lost = pair.in_view[pair.before.found & ~pair.after.found]
            missed.append(Example(case, int(lost[0]) if len(lost) else None))
        elif pair.after.false_alarms and not pair.before.false_alarms:
            alarmed.append(Example(case, None))
    commoner = missed if len(missed) >= len(alarmed) else alarmed
    return commoner[0] if commoner else None


def _trials(cases: Sequence[Case], pairs: Sequence[_Pair], setting: Setting) -> pl.DataFrame:
    trial = partial(trials.of_image, experiment="tolerance", change=setting.change.name, amount=setting.amount)
    return trials.table(
        trial(replace(case, outcome=pair.before), pair.after) for case, pair in zip(cases, pairs, strict=True)
    )
