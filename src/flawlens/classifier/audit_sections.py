"""The summary of an audit, and the facts of its model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from flawlens.classifier import image_table, wording
from flawlens.classifier.attention import Focus
from flawlens.classifier.inspector import Card
from flawlens.report.section import Section

if TYPE_CHECKING:
    from flawlens.classifier.audit_result import Audit

_BANNER_STYLES = {Focus.ON_TARGET: "", Focus.ELSEWHERE: "bad", Focus.UNCLEAR: "open"}


@dataclass(frozen=True)
class AuditSummary(Section):
    template = "classifier/audit_summary.html"
    anchor = "summary"
    link = "Summary"

    audit: "Audit"

    @property
    def headline(self) -> str:
        return wording.headline(self.audit.images, self.audit.rates)

    @property
    def figures(self) -> list[wording.RateFigure]:
        """On images that the model may know, an interval would bound nothing."""
        return wording.figures(self.audit.rates, bounds=self.audit.unseen) if self.audit.rates else []

    @property
    def next_steps(self) -> list[str]:
        return wording.next_steps(self.audit.rates, self.audit.attention, self.audit.card)

    @property
    def about_bounds(self) -> str:
        return wording.WITH_BOUNDS if self.audit.unseen else wording.WITHOUT_BOUNDS

    @property
    def attention(self) -> str:
        return wording.attention(self.audit.attention) if self.audit.attention else ""

    @property
    def attention_style(self) -> str:
        return _BANNER_STYLES[self.audit.attention.verdict] if self.audit.attention else ""

    def for_the_record(self) -> dict[str, str]:
        return {"Result": f"{self.headline}."}

    def summary(self) -> dict[str, Any]:
        audit = self.audit
        return {
            "command": audit.command.value,
            "seed": audit.seed,
            "images": len(audit.images),
            "counts": image_table.counts(audit.images),
            "unseen": audit.unseen,
            "rates": audit.rates and audit.rates.to_dict(bounds=audit.unseen),
            "attention": audit.attention and audit.attention.to_dict(),
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"images.csv": self.audit.images}

    def lines(self) -> Iterator[str]:
        yield f"\n{self.headline}"
        for figure in self.figures:
            yield f"  {figure.line}"
        if self.audit.rates and not self.audit.unseen:
            yield f"  {wording.WITHOUT_BOUNDS}"
        if self.attention:
            yield f"  {self.attention}"


@dataclass(frozen=True)
class ModelFacts(Section):
    """In the terminal, its lines go on from those of what was read."""

    template = "classifier/model.html"
    anchor = "model"
    link = "Model"
    fold = "The model"
    opens_terminal = True

    card: Card

    @property
    def facts(self) -> dict[str, str]:
        return wording.model_facts(self.card)

    def summary(self) -> dict[str, Any]:
        return {"model": msgspec.to_builtins(self.card)}

    def lines(self) -> Iterator[str]:
        for title, text in wording.model_facts(self.card).items():
            yield f"  {title}: {text}"
