"""What `audit` and `predict` return."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import polars as pl

from flawlens.classifier import gating
from flawlens.classifier.attention import Attention
from flawlens.classifier.audit_sections import AuditSummary, ModelFacts
from flawlens.classifier.confusion import ConfusionMatrix
from flawlens.classifier.gating import JudgedImages
from flawlens.classifier.heatmap_section import Heatmaps
from flawlens.classifier.image_table import ImageOutcome
from flawlens.classifier.inspection import Inspection
from flawlens.classifier.inspector import Card, Inspector
from flawlens.classifier.pictures import ReportPictures
from flawlens.classifier.verdicts import VerdictRates, Verdicts
from flawlens.classifier.wrong_verdicts import WrongVerdicts
from flawlens.findings.evidence import Finding
from flawlens.findings.limits import ErrorLimits
from flawlens.findings.section import Findings, footer
from flawlens.gate import Gate
from flawlens.imaging.image_set import ImageSet
from flawlens.notes import Account
from flawlens.output.job import INSPECTOR
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.runtime.arrays import Array


class Command(StrEnum):
    AUDIT = "audit"
    PREDICT = "predict"
    TRAIN = "train"


@dataclass(frozen=True, repr=False, kw_only=True)
class Audit(Result):
    """The result of `audit` and of `predict`.

    Attributes
    ----------
    images
        The rows of images.csv.
    rates
        The `escapes`, `false_rejects` and `accuracy`, each a `Rate`; None if no image has a label.
    attention
        How much hotter the true area is than the rest: its `ratio`, from `low` to `high`, and the `verdict`
        on_target, elsewhere or unclear. None if that was not tested.
    findings
        The conditions under which verdicts are wrong more often, strongest first.
    card
        The model's `classes`, its preprocessing (`recipe`) and the heatmap's `layer`.
    export
        The content of inspector.onnx, if it was asked for.
    """

    command: Command
    images: pl.DataFrame
    verdicts: Verdicts | None  #: of the labelled images, if any
    rates: VerdictRates | None
    unseen: bool
    attention: Attention | None
    reasons: WrongVerdicts
    kept_heat: dict[str, Array]  #: by image, as `Inspection.kept` has it
    inspector: Inspector
    inspection: Inspection
    image_set: ImageSet
    seed: int
    limits: ErrorLimits = field(default_factory=ErrorLimits)
    export: bytes = b""

    @property
    def card(self) -> Card:
        return self.inspector.card

    @property
    def account(self) -> Account:
        return self.image_set.account

    @property
    def findings(self) -> list[Finding]:
        return self.reasons.causes.findings

    @property
    def judged(self) -> JudgedImages:
        assert self.verdicts is not None
        sent = self.images.drop_nulls("label")["outcome"] == ImageOutcome.REVIEW.value
        return JudgedImages(self.verdicts, sent.to_numpy(), self.card.classes)

    @cached_property
    def gate(self) -> Gate | None:
        if not self.limits:
            return None
        return gating.of_audit(self.limits, self.judged, unseen=self.unseen, attention=self.attention)

    @cached_property
    def confusion(self) -> ConfusionMatrix | None:
        return ConfusionMatrix.of(self.images, self.card.classes) if self.rates else None

    def heatmaps(self, names: Iterable[str] | None = None) -> dict[str, Array]:
        """The heatmaps of these images, or of all, from 0 to 1 and at the size of the model's input."""
        wanted = list(self.images["image"] if names is None else names)
        return self.image_set.revisit(self.inspection.heatmap, wanted, "Heatmaps")

    @property
    def title(self) -> str:
        return "Where the classifier looks" if self.command is Command.AUDIT else "Verdicts"

    @property
    def footer(self) -> str:
        return footer(self.seed)

    @cached_property
    def sections(self) -> Sequence[Section]:
        return AuditSummary(self), *self.evidence(), ModelFacts(self.card)

    def evidence(self, *, of_test: bool = False) -> Sequence[Section]:
        """The sections that the report of `train` has too."""
        pictures = ReportPictures(self)
        return (
            Findings(causes=self.reasons.causes, draw_examples=pictures.examples, linked=True),
            Heatmaps(audit=self, pictures=pictures, of_test=of_test),
            WhatWasRead(self.account, self.reasons.causes.left_out),
        )

    def write(self, folder: Path) -> None:
        super().write(folder)
        if self.export:
            (folder / INSPECTOR).write_bytes(self.export)
