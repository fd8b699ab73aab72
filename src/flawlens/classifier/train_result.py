"""What `train` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from flawlens.classifier import gating
from flawlens.classifier.audit_result import Audit
from flawlens.classifier.gating import JudgedImages
from flawlens.classifier.selection import StageCandidate
from flawlens.classifier.train_sections import LearningRecord, SecondStages, TrainedModelFacts, TrainingSummary
from flawlens.findings.evidence import Finding
from flawlens.findings.limits import ErrorLimits
from flawlens.gate import Gate
from flawlens.output.job import INSPECTOR
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.runtime.arrays import Array


@dataclass(frozen=True, repr=False, kw_only=True)
class Trained(Result):
    """The result of `train`.

    Attributes
    ----------
    inspector
        The content of inspector.onnx.
    held_out
        An `Audit` of the folds, each judged by a network, a second stage and a band that come from the others.
    tested
        An `Audit` of the inspector itself on the images of --test; None without that option.
    fold
        The fold of each image of `held_out`, from 0.
    findings
        The conditions under which verdicts are wrong more often, on the test or else in the folds.
    """

    held_out: Audit
    tested: Audit | None
    candidates: list[StageCandidate]
    fold: Array
    limits: ErrorLimits
    record: LearningRecord | None  #: None for a user's network

    @property
    def shown(self) -> Audit:
        """The audit that gives the headline, the findings and the pictures."""
        return self.tested or self.held_out

    @property
    def inspector(self) -> bytes:
        return self.held_out.inspector.graph.data

    @property
    def findings(self) -> list[Finding]:
        return self.shown.findings

    @cached_property
    def gate(self) -> Gate | None:
        if not self.limits:
            return None
        card = self.held_out.card
        chosen = next(candidate.verdicts for candidate in self.candidates if candidate.name == card.stage)
        shipped = JudgedImages(chosen, chosen.inside(card.band), card.classes)
        test = self.tested.judged if self.tested else None
        return gating.of_training(self.limits, self.held_out.judged, test, shipped)

    @property
    def title(self) -> str:
        return "The trained inspector"

    @property
    def footer(self) -> str:
        return self.shown.footer

    @cached_property
    def sections(self) -> Sequence[Section]:
        card = self.shown.card
        return (
            TrainingSummary(self),
            SecondStages(self.candidates, card),
            *self.shown.evidence(of_test=self.tested is not None),
            TrainedModelFacts(card, self.record),
        )

    def write(self, folder: Path) -> None:
        super().write(folder)
        (folder / INSPECTOR).write_bytes(self.inspector)
