"""What `compare` does and returns: two detectors on the same truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from flawlens.detection import (
    changed_alarms,
    defects,
    diagnosis,
    equal_thresholds,
    loading,
    model_names,
    operating_point,
    paired_counts,
    regression,
    side_by_side,
)
from flawlens.detection.crops import Cropper
from flawlens.detection.diagnosis import Diagnosis
from flawlens.detection.follow_up import FollowUp, follow_up
from flawlens.detection.judgement import Judgement
from flawlens.detection.operating_point import Criteria
from flawlens.detection.reading import Inputs
from flawlens.detection.regression import Regression
from flawlens.detection.retraining import PrepareCommand
from flawlens.detection.run import Run, match
from flawlens.detection.sections.changed_defects import ChangedDefects
from flawlens.detection.sections.changes import Changes
from flawlens.detection.sections.defect_list import DefectList
from flawlens.detection.sections.findings import WorseSlices
from flawlens.detection.sections.illustrations import Illustrations
from flawlens.detection.sections.old_findings import OldFindings
from flawlens.findings import defect_causes, evidence, section
from flawlens.findings.causes import Causes
from flawlens.findings.evidence import Finding
from flawlens.gate import Gate
from flawlens.inputs import LabelsLike, ModelLike
from flawlens.labels.thresholds import Thresholds
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.runtime.parallel import threads

_WORSE_FIRST = (
    "newly_missed",
    changed_alarms.NEW,
    "newly_misclassified",
    "fixed",
    changed_alarms.GONE,
    "newly_correct",
)


class Candidate(NamedTuple):
    source: LabelsLike | ModelLike
    thresholds: Thresholds | None  #: None takes the one that costs what the old model's does


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    gated: bool = False
    mm_per_pixel: float | None = None
    prepare_command: PrepareCommand | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(Result):
    """The result of `compare`.

    Attributes
    ----------
    verdict
        The conclusion, as a sentence.
    regression
        Whether the new model is `worse`, and the `changes` in every count, with their intervals.
    findings
        The slices on which the new model is worse. Each prints as its sentence.
    earlier
        Each `finding` of the old model, with its `status` under the new: gone, weaker, remains or unclear.
    defects
        A Polars frame with a row per true defect, which has both outcomes, and per unmatched prediction.
    old, new
        The two runs, each with its operating `point`.
    name, old_name
        The ends of the two models' paths that tell them apart.
    left_out
        The columns that were no candidate causes, each with why.
    """

    old: Run
    new: Run
    regression: Regression
    findings: list[Finding]
    earlier: list[FollowUp]
    left_out: dict[str, str]
    gated: bool
    number: int  #: among the candidates, from 1
    name: str
    old_name: str
    account: Account
    # These tables still have the columns that lead from a row to its region.
    searched_rows: dict[str, pl.DataFrame]  #: by target
    defect_rows: pl.DataFrame

    @property
    def defects(self) -> pl.DataFrame:
        return self.defect_rows.drop(defects.KEYS)

    @property
    def called(self) -> str:
        if self.regression.candidates == 1:
            return self.name
        return f"Candidate {self.number} ({self.name})"

    @property
    def page_name(self) -> str:
        """Of its own report, where it is one of several."""
        return f"candidate-{self.number}.html"

    @property
    def seed(self) -> int:
        return self.old.dataset.inputs.seed

    @cached_property
    def judgement(self) -> Judgement:
        return Judgement(old=self.old, new=self.new, regression=self.regression, findings=self.findings)

    @property
    def verdict(self) -> str:
        return self.judgement.text

    @property
    def gate(self) -> Gate | None:
        return self.judgement.gate if self.gated else None

    @property
    def title(self) -> str:
        return "New model against old"

    @property
    def footer(self) -> str:
        return section.footer(self.seed)

    @cached_property
    def sections(self) -> Sequence[Section]:
        pictures = Illustrations(
            cropper=Cropper.of(self.new),
            findings=self.findings,
            searched=self.searched_rows,
            rows=self.defect_rows,
            first_by=[pl.col("change").replace_strict(_WORSE_FIRST, range(len(_WORSE_FIRST)), default=None)],
            old=self.old,
        )
        return (
            Changes(self),
            WorseSlices(causes=Causes(findings=self.findings), draw_examples=pictures.examples, linked=True),
            OldFindings(self.earlier),
            ChangedDefects(old=Cropper.of(self.old), pictures=pictures),
            DefectList(pictures=pictures),
            WhatWasRead(self.account, self.left_out),
        )


def build(
    inputs: Inputs,
    *,
    predictions: LabelsLike | ModelLike,
    candidates: Sequence[Candidate],
    criteria: Criteria,
    options: CompareOptions,
) -> list[Comparison]:
    """Each candidate against the old model. The truth is read and measured once."""
    mm_per_pixel = options.mm_per_pixel
    first = match(loading.load(inputs, predictions=predictions, criteria=criteria), criteria)
    pairs = [_paired(first, one.source, replace(criteria, thresholds=one.thresholds)) for one in candidates]
    old_name, *names = model_names.of([predictions, *(one.source for one in candidates)])
    diagnoses: dict[int, Diagnosis] = {}

    def compared(number: int, old: Run, new: Run, account: Account) -> Comparison:
        if id(old) not in diagnoses:  # its threshold may follow each candidate's
            diagnoses[id(old)] = diagnosis.diagnose(
                old, mm_per_pixel=mm_per_pixel, prepare_command=options.prepare_command
            )
        diagnosed = diagnoses[id(old)]
        _add_notes(account, old.dataset.account)

        misses, _ = diagnosis.target("missed", old, diagnosed.metadata, mm_per_pixel).problem()
        counts = paired_counts.count(old, new.detections, new.point.thresholds)
        examined = regression.examine(counts, misses, inputs.seed, threads(inputs.workers), len(candidates))

        truth = side_by_side.truth(old, new)
        at_risk = side_by_side.found_by_old(truth)
        terms = defect_causes.terms("newly_missed", at_risk, mm_per_pixel)
        findings = evidence.findings(examined.slices, terms, at_risk)
        searched = {"newly_missed": at_risk}
        return Comparison(
            old=old,
            new=new,
            regression=examined,
            findings=findings,
            earlier=[follow_up(finding, new) for finding in diagnosed.causes.findings],
            left_out=diagnosed.causes.left_out,
            gated=options.gated,
            number=number,
            name=names[number - 1] or "predictions in memory",
            old_name=old_name or "the old model",
            account=account,
            searched_rows=searched,
            defect_rows=side_by_side.with_unmatched(defects.with_findings(truth, findings, searched), old, new),
        )

    return [compared(number, *pair) for number, pair in enumerate(pairs, start=1)]


def _paired(old: Run, source: LabelsLike | ModelLike, criteria: Criteria) -> tuple[Run, Run, Account]:
    """Load a new model's predictions and match both models at equal cost. The account is of reading both."""
    candidate = loading.load_candidate(old.detections, predictions=source)
    point = operating_point.choose(candidate.labels, criteria, candidate.account)
    read = old.dataset.account
    account = Account(read.sides | {"candidate": candidate.account.sides["predictions"]}, list(read.notes))
    _add_notes(account, candidate.account)
    return *equal_thresholds.at_equal_cost(old, candidate, point), account


def _add_notes(account: Account, other: Account) -> None:
    account.notes += [note for note in other.notes if note not in account.notes]
