"""What `probe` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from flawlens.detection import variations
from flawlens.detection.variations import Variation
from flawlens.experiments import trials
from flawlens.experiments.causes.answer import Why
from flawlens.experiments.causes.verdicts import Cause
from flawlens.experiments.commands import Commands
from flawlens.experiments.cures.cure import Cure
from flawlens.experiments.cures.section import CureSection
from flawlens.experiments.setup import Setup
from flawlens.experiments.subject import Subject
from flawlens.experiments.summary import ExperimentSummary
from flawlens.experiments.tolerances.section import ToleranceSection
from flawlens.experiments.tolerances.tolerance import Tolerance
from flawlens.findings.evidence import Finding
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead


@dataclass(frozen=True, repr=False, kw_only=True)
class Experiments(Result):
    """The result of `probe`. What was not asked is empty.

    Attributes
    ----------
    counts
        How many defects, or a classifier's bad images, are `found` and `missed`, and how many are a `false_alarm`.
    findings
        Those of `explain` or of `audit`, which the experiments test.
    causes
        Each has its `trait`, such as contrast, and a `verdict`: confirmed, refuted or unclear.
    tolerances
        By the name of the change, such as blur. Each has its `low` and `high`, and says whether it is `narrow`.
    cures
        The best first. Each has its `change` and a `verdict`: better, worse or unclear.
    trials
        A Polars frame with a row per edit of a defect or of an image, as in trials.csv.
    """

    setup: Setup
    commands: Commands
    runs: int  #: the budget
    why: Why | None = None
    camera: ToleranceSection | None = None
    today: CureSection | None = None

    @property
    def subject(self) -> Subject:
        return self.setup.subject

    @property
    def account(self) -> Account:
        return self.setup.account

    @property
    def counts(self) -> dict[str, int]:
        outcomes = [case.outcome for case in self.subject.cases]
        return {
            "found": sum(len(outcome.targets) - outcome.misses for outcome in outcomes),
            "missed": sum(outcome.misses for outcome in outcomes),
            "false_alarm": sum(outcome.false_alarms for outcome in outcomes),
        }

    @property
    def findings(self) -> list[Finding]:
        return self.subject.findings

    @property
    def causes(self) -> list[Cause]:
        return self.why.causes if self.why else []

    @property
    def tolerances(self) -> dict[str, Tolerance]:
        return dict(self.camera.tolerances.by_change) if self.camera else {}

    @property
    def cures(self) -> list[Cure]:
        return self.today.cures.tried if self.today else []

    @property
    def weaknesses(self) -> list[Variation]:
        """The confirmed causes and the narrow tolerances, as `prepare --toward` reads them."""
        return variations.of_probe(
            {key: value for section in self.evidence for key, value in section.summary().items()}
        )

    @cached_property
    def trials(self) -> pl.DataFrame:
        tables = [trials.table(self.why.trials if self.why else [])]
        if self.camera:
            tables.append(self.camera.tolerances.trials)
        if self.today:
            tables.append(self.today.cures.trials)
        return pl.concat(tables)

    def tables(self) -> dict[str, pl.DataFrame]:
        return super().tables() | {"trials.csv": self.trials}

    @property
    def title(self) -> str:
        return "Experiments on the model"

    @property
    def footer(self) -> str:
        return f" with seed {self.subject.seed}"

    @property
    def evidence(self) -> list[Section]:
        """The sections of the questions that were asked."""
        return [*(self.why.sections if self.why else ()), *filter(None, (self.camera, self.today))]

    @cached_property
    def sections(self) -> Sequence[Section]:
        return ExperimentSummary(self), *self.evidence, WhatWasRead(self.account)
