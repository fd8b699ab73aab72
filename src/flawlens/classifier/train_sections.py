"""The sections that only the result of `train` has."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.classifier import wording
from flawlens.classifier.audit_result import Audit
from flawlens.classifier.audit_sections import AuditSummary, ModelFacts
from flawlens.classifier.inspector import Card
from flawlens.classifier.networks.stage_names import NETWORK
from flawlens.classifier.options import LearningOptions
from flawlens.classifier.selection import StageCandidate, simplest_unbeaten
from flawlens.classifier.verdicts import VerdictRates
from flawlens.report.section import Section
from flawlens.statistics.intervals import Rate
from flawlens.tables.clashes import name_beside
from flawlens.words import count, percent, sentence

if TYPE_CHECKING:
    from flawlens.classifier.train_result import Trained
    from flawlens.report.svg import Chart


@dataclass(frozen=True)
class TrainingSummary(Section):
    template = "classifier/train_summary.html"
    anchor = "summary"
    link = "Summary"

    result: "Trained"

    @property
    def headline(self) -> str:
        return AuditSummary(self.result.shown).headline

    @property
    def next_steps(self) -> list[str]:
        return AuditSummary(self.result.shown).next_steps

    @property
    def about_bounds(self) -> str:
        return wording.WITH_BOUNDS

    @property
    def figures(self) -> dict[str, list[wording.RateFigure]]:
        """By what they are about, the weightiest first."""
        result = self.result
        audits = {}
        if result.tested:
            audits[f"The inspector itself, on --test: {_extent(result.tested)}"] = result.tested
        in_folds = f"in {result.fold.max() + 1} folds, each judged after learning and tuning on the others"
        audits[f"{_extent(result.held_out)}, {in_folds}"] = result.held_out
        return {title: AuditSummary(audit).figures for title, audit in audits.items()}

    def for_the_record(self) -> dict[str, str]:
        return {"Result": f"{self.headline}."}

    def summary(self) -> dict[str, Any]:
        in_folds = self.result.held_out.rates
        return {
            **AuditSummary(self.result.shown).summary(),
            **asdict(self.result.limits),
            "headline": self.headline,
            "cross_validation": in_folds and in_folds.to_dict(),
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        frames = [_with_fold(self.result.held_out, pl.Series(self.result.fold + 1).cast(pl.String))]
        if self.result.tested:
            frames.append(_with_fold(self.result.tested, "test"))
        return {"images.csv": pl.concat(frames, how="diagonal_relaxed")}

    def lines(self) -> Iterator[str]:
        yield f"\n{self.headline}"
        for title, figures in self.figures.items():
            yield f"\n{title}"
            for figure in figures:
                yield f"  {figure.line}"


def _extent(audit: Audit) -> str:
    return f"{count(len(audit.images), 'image')} of {count(audit.images['group'].n_unique(), 'group')}"


def _with_fold(audit: Audit, fold: pl.Series | str) -> pl.DataFrame:
    return audit.images.rename(lambda name: name_beside(name, ["fold"])).with_columns(fold=pl.lit(fold))


@dataclass(frozen=True)
class SecondStages(Section):
    template = "classifier/stages.html"
    anchor = "stages"
    link = "Second stage"
    fold = "Does a second stage help?"

    candidates: list[StageCandidate]
    card: Card

    @cached_property
    def rates(self) -> dict[str, VerdictRates]:
        """By stage, with nothing sent to a person."""
        return {candidate.name: candidate.verdicts.rates() for candidate in self.candidates}

    @cached_property
    def finalists(self) -> list[StageCandidate]:
        """The stage that is shipped, and of the others the one with the fewest wrong verdicts."""
        [shipped] = (candidate for candidate in self.candidates if candidate.name == self.card.stage)
        others = [candidate for candidate in self.candidates if candidate is not shipped]
        return [shipped, min(others, key=lambda candidate: int(candidate.verdicts.wrong.sum()))]

    @property
    def choice(self) -> str:
        is_default = self.card.stage == simplest_unbeaten(self.candidates).name
        why = "the simplest that is not clearly beaten" if is_default else "as asked"
        return f"The verdict comes from {wording.stage(self.card.stage)}: {why}."

    def row_title(self, name: str) -> str:
        return "Network alone" if name == NETWORK else sentence(wording.stage(name))

    def interval_bar(self, rate: Rate) -> "Chart":
        from flawlens.report import sparks

        return sparks.interval(rate)

    def summary(self) -> dict[str, Any]:
        stages = [
            {"stage": candidate.name, "beaten_by": candidate.beaten_by, **self.rates[candidate.name].to_dict()}
            for candidate in self.candidates
        ]
        return {"stages": stages}

    def lines(self) -> Iterator[str]:
        yield f"\n{self.choice} In the folds, beside its nearest rival, with nothing sent to a person:"
        for candidate in self.finalists:
            rates = self.rates[candidate.name]
            line = f"  {candidate.name}: {percent(rates.accuracy.value)} right"
            if self.card.good is not None:
                line += f", {percent(rates.escapes.value)} escapes, {percent(rates.false_rejects.value)} false rejects"
            yield line


@dataclass(frozen=True)
class LearningRecord:
    """How the network learnt."""

    options: LearningOptions
    steps: int | None = None  #: of fine-tuning
    device: str = "cpu"

    @property
    def text(self) -> str:
        if self.steps is None:
            return f"{self.options.network}, frozen, with a linear stage on each patch"
        text = f"{self.options.network}, {count(self.steps, 'step')} of {self.options.batch_size} images"
        return f"{text}, with the paper's settings" if self.options.paper else text

    def to_dict(self) -> dict[str, Any]:
        return {
            "network": self.options.network,
            "paper": self.options.paper,
            "epochs": self.options.epochs,
            "batch": self.steps and self.options.batch_size,
            "learning_rate": self.options.learning_rate,
            "flips": self.options.flips and not self.options.frozen,
            "steps": self.steps,
            "device": self.device,
        }


@dataclass(frozen=True)
class TrainedModelFacts(ModelFacts):
    record: LearningRecord | None

    @property
    def facts(self) -> dict[str, str]:
        training = {"Training": self.record.text} if self.record else {}
        return super().facts | training

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"training": self.record.to_dict() if self.record else {}}
