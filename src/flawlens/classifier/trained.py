"""The result of `train`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from flawlens.classifier import train_gate, verdict_texts
from flawlens.classifier.auditing import Audit
from flawlens.classifier.selection import Candidate
from flawlens.classifier.verdicts import Rates
from flawlens.findings.limits import ErrorLimits
from flawlens.gate import Gate
from flawlens.report.result import Result
from flawlens.runtime.arrays import Array
from flawlens.tables.clashes import name_beside
from flawlens.words import count, percent


@dataclass(frozen=True, repr=False)
class Trained(Result):
    held_out: Audit  #: each fold, judged by a network, a second stage and a band that come from the other folds
    tested: Audit | None  #: the inspector itself, on the images of --test
    candidates: list[Candidate]
    fold: Array
    limits: ErrorLimits
    training: dict[str, Any]  #: the settings of the fine-tuning; empty for a user's network

    @property
    def shown(self) -> Audit:
        return self.tested or self.held_out

    @property
    def seed(self) -> int:
        return self.held_out.seed

    @property
    def inspector(self) -> bytes:
        """The content of inspector.onnx."""
        return self.held_out.look.inspector.data

    @cached_property
    def compared(self) -> list[tuple[Candidate, Rates]]:
        return [(each, each.verdicts.rates()) for each in self.candidates]

    @property
    def parts(self) -> list[tuple[str, Rates]]:
        """What each set of figures is about, the weightiest first."""
        folds = int(self.fold.max()) + 1
        crossed = f"{_extent(self.held_out)}, in {folds} folds, each judged after learning and tuning on the others"
        found = [(crossed, self.held_out.rates)]
        if self.tested:
            found.insert(0, (f"The inspector itself, on --test: {_extent(self.tested)}", self.tested.rates))
        return [(title, rates) for title, rates in found if rates]

    @property
    def headline(self) -> str:
        return verdict_texts.headline(self.shown.images, self.shown.rates)

    @cached_property
    def gate(self) -> Gate | None:
        if not self.limits:
            return None
        card = self.held_out.card
        chosen = next(each.verdicts for each in self.candidates if each.name == card.stage)
        shipped = train_gate.Judged(chosen, chosen.inside(card.band), card.classes)
        tested = _judged(self.tested) if self.tested else None
        return train_gate.gate(self.limits, _judged(self.held_out), tested, shipped)

    @property
    def choice(self) -> str:
        name, simplest = self.held_out.card.stage, next(each.name for each in self.candidates if not each.beaten_by)
        why = "the simplest that is not clearly beaten" if name == simplest else "as asked"
        return f"The verdict comes from {verdict_texts.stage(name)}: {why}."

    def summary(self) -> dict[str, Any]:
        stages = [{"stage": each.name, "beaten_by": each.beaten_by, **rates.to_dict()} for each, rates in self.compared]
        own = {"cross_validation": self.parts[-1][1].to_dict(), "stages": stages, "training": self.training}
        return self.shown.summary() | own | asdict(self.limits) | {"headline": self.headline}

    def tables(self) -> dict[str, pl.DataFrame]:
        folds = [(self.held_out, pl.lit(pl.Series(self.fold + 1).cast(pl.String))), (self.tested, pl.lit("test"))]
        frames = (
            audit.images.rename(lambda name: name_beside(name, ["fold"])).with_columns(fold=fold)
            for audit, fold in folds
            if audit
        )
        return {"images.csv": pl.concat(frames, how="diagonal_relaxed")}

    def write(self, folder: Path) -> None:
        super().write(folder)
        (folder / "inspector.onnx").write_bytes(self.inspector)

    def lines(self) -> Iterator[str]:
        yield from self.shown.account.lines(self.shown.reasons.causes.left_out)
        yield from (f"  {title}: {text}" for title, text in verdict_texts.model(self.shown.card).items())
        yield f"\n{self.headline}"
        for title, rates in self.parts:
            yield f"\n{title}"
            yield from (f"  {line}" for line in verdict_texts.rates(rates, True))
        yield f"\n{self.choice} In the folds, with nothing sent to a person:"
        for each, rates in self.compared:
            shares = (percent(rate.value) for rate in (rates.escapes, rates.false_rejects) if rates.escapes.rows)
            errors = "".join(
                f", {share} {noun}" for share, noun in zip(shares, ("escapes", "false rejects"), strict=False)
            )
            yield f"  {each.name}: {percent(rates.accuracy.value)} right{errors}"
        yield from (f"  {at}. {finding.text}" for at, finding in enumerate(self.shown.reasons.causes.findings, start=1))

    def to_html(self) -> str:
        from flawlens.report import page

        return page.render("classifier/train.html", result=self, audit=self.shown, **self.shown.page())


def _judged(audit: Audit) -> train_gate.Judged:
    assert audit.verdicts is not None
    return train_gate.Judged(audit.verdicts, (audit.images["verdict"] == "review").to_numpy(), audit.card.classes)


def _extent(audit: Audit) -> str:
    return f"{count(len(audit.images), 'image')} of {count(audit.images['group'].n_unique(), 'group')}"
