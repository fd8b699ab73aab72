"""The result of `train`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flawlens.arrays import Array
from flawlens.classify.selection import Candidate
from flawlens.classify.verdicts import Rates
from flawlens.quality.parts import claim
from flawlens.words import at_most, count, number, percent
from flawlens.workflows.classification import verdict_texts
from flawlens.workflows.classification.auditing import Audit
from flawlens.workflows.result import Result


@dataclass(frozen=True, repr=False)
class Trained(Result):
    held_out: Audit  #: each fold, judged by a network and a second stage that learnt from the other folds
    tested: Audit | None  #: the inspector itself, on the images of --test
    candidates: list[Candidate]
    fold: Array
    max_escape: float | None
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
        groups, folds = self.held_out.images["group"].n_unique(), int(self.fold.max()) + 1
        crossed = f"{count(groups, 'group')} in {folds} folds, each judged after learning from the others"
        found = [(crossed, self.held_out.rates)]
        if self.tested:
            groups = self.tested.images["group"].n_unique()
            found.insert(0, (f"The inspector itself, on the {count(groups, 'group')} of --test", self.tested.rates))
        return [(title, rates) for title, rates in found if rates]

    @property
    def gate_failed(self) -> bool:
        if self.max_escape is None:
            return False
        return max(self.parts[-1][1].escapes.high, self.parts[0][1].escapes.value) > self.max_escape

    @property
    def gate_text(self) -> str | None:
        if self.max_escape is None:
            return None
        rates, wanted = self.parts[-1][1], f"{number(100 * self.max_escape)}%"
        sent = f"with {percent(rates.review.value)} of the images sent to a person"
        if not self.gate_failed:
            groups = count(self.held_out.images["group"].n_unique(), "group")
            return f"If the {groups} fail independently, escapes are at most {wanted} with 95% confidence, {sent}."
        if rates.escapes.high <= self.max_escape:
            tested = percent(self.parts[0][1].escapes.value)
            return f"The band holds escapes to {wanted} in the folds, but {tested} escape in --test."
        verdicts = self.candidates[0].verdicts
        sizes = np.unique(verdicts.group[verdicts.bad], return_counts=True)[1]
        more = claim(np.zeros(len(sizes)), sizes, self.max_escape).groups
        return (
            f"These groups cannot show that escapes are at most {wanted}. The band holds those seen to "
            f"{percent(rates.escapes.value)}, {sent}, but the bound is {at_most(rates.escapes.high)}."
        ) + (f" It would take at least {count(more, 'more group')} with bad images." if more else "")

    @property
    def choice(self) -> str:
        name, simplest = self.held_out.card.stage, next(each.name for each in self.candidates if not each.beaten_by)
        why = "the simplest that is not clearly beaten" if name == simplest else "as asked"
        return f"The verdict comes from {verdict_texts.stage(name)}: {why}."

    def summary(self) -> dict[str, Any]:
        stages = [{"stage": each.name, "beaten_by": each.beaten_by, **rates.to_dict()} for each, rates in self.compared]
        own = {"cross_validation": self.parts[-1][1].to_dict(), "stages": stages, "training": self.training}
        return self.shown.summary() | own | {"max_escape": self.max_escape, "gate_failed": self.gate_failed}

    def tables(self) -> dict[str, pl.DataFrame]:
        folds = [(self.held_out, pl.lit(pl.Series(self.fold + 1).cast(pl.String))), (self.tested, pl.lit("test"))]
        frames = (
            audit.images.rename({"fold": "meta_fold"}, strict=False).with_columns(fold=fold)
            for audit, fold in folds
            if audit
        )
        return {"images.csv": pl.concat(frames, how="diagonal_relaxed")}

    def write(self, folder: Path) -> None:
        super().write(folder)
        (folder / "inspector.onnx").write_bytes(self.inspector)

    def lines(self) -> Iterator[str]:
        yield from self.shown.account.lines(self.shown.reasons.left_out)
        yield from (f"  {title}: {text}" for title, text in verdict_texts.model(self.shown.card).items())
        for title, rates in self.parts:
            yield f"\n{title}"
            yield from (f"  {line}" for line in verdict_texts.rates(rates, True))
        yield f"\n{self.choice}"
        for each, rates in self.compared:
            shares = (percent(rate.value) for rate in (rates.escapes, rates.false_rejects) if rates.escapes.rows)
            errors = "".join(
                f", {share} {noun}" for share, noun in zip(shares, ("escapes", "false rejects"), strict=False)
            )
            yield f"  {each.name}: {percent(rates.accuracy.value)} right{errors}"
        yield from (f"  {at}. {case.headline}" for at, case in enumerate(self.shown.reasons.cases, start=1))
        yield from [f"\n{self.gate_text}"] * bool(self.gate_text)

    def to_html(self) -> str:
        from flawlens.report import page

        return page.render("train.html", result=self, audit=self.shown, **self.shown.page())
