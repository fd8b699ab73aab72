"""The table for a control plan, with each change's curve and strip."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.experiments import independence
from flawlens.experiments.subject import Subject
from flawlens.experiments.tolerances import wording
from flawlens.experiments.tolerances.ladders import title
from flawlens.experiments.tolerances.readings import Readings
from flawlens.experiments.tolerances.tolerance import Tolerance, Tolerances
from flawlens.report.section import Section
from flawlens.words import sentence

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart


@dataclass(frozen=True, kw_only=True)
class _PlanRow:
    """A tolerance as the table shows it."""

    name: str
    title: str
    meaning: str
    range: str
    rise: str
    bound: str
    support: str
    narrow: bool
    beyond: str


@dataclass(frozen=True, kw_only=True)
class ToleranceSection(Section):
    template = "experiments/tolerances.html"
    anchor = "tolerances"
    link = "Tolerances"

    subject: Subject
    tolerances: Tolerances
    readings: Mapping[str, Readings]

    @property
    def answer(self) -> str:
        return wording.answer(self.tolerances)

    @property
    def error_names(self) -> tuple[str, str]:
        return wording.error_names(self.tolerances)

    @property
    def method(self) -> str:
        images = independence.extent(self.tolerances.cases)
        errors = " and ".join(self.error_names)
        return f"Within each range, {errors} rose by less than {wording.points(self.tolerances.margin)} on {images}."

    @property
    def caveats(self) -> list[str]:
        return list(wording.caveats(self.tolerances))

    def rows(self) -> Iterator[_PlanRow]:
        for name, tolerance in self.tolerances.by_change.items():
            yield _PlanRow(
                name=name,
                title=sentence(title(tolerance.change)),
                meaning=tolerance.change.meaning,
                range=wording.range_text(tolerance),
                rise=wording.rise_text(tolerance.rise),
                bound=wording.bound_text(tolerance.bound),
                support=self.tolerances.support(tolerance),
                narrow=tolerance.narrow,
                beyond=wording.beyond_text(self.tolerances, tolerance),
            )

    def summary(self) -> dict[str, Any]:
        records = {}
        for name, tolerance in self.tolerances.by_change.items():
            records[name] = self._record(tolerance) | {
                "readings": self.readings.get(name),
                "levels": [level.to_dict() for level in tolerance.levels],
            }
        return {"tolerances": records}

    @property
    def table(self) -> pl.DataFrame:
        rows = [{"change": name} | self._record(own) for name, own in self.tolerances.by_change.items()]
        numbers = ("neutral", "low", "high", "rise", "bound", "fails_below", "fails_above")
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(numbers, pl.Float64))

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"tolerances.csv": self.table}

    def lines(self) -> Iterator[str]:
        yield f"\nTolerances. {self.method}"
        yield f"  {'':12}{'Keep within':24}{'Rise':>6}{'Bound':>7}"
        for row in self.rows():
            remarks = f"{row.support}, narrow" if row.narrow else row.support
            yield f"  {row.title:12}{row.range:24}{row.rise:>6}{row.bound:>7}  {remarks}"
        yield from (f"  {line}" for line in self.caveats)

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.experiments.tolerances import drawing

        return {f"{name} tolerance": drawing.curve(own) for name, own in self.tolerances.by_change.items()}

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.experiments.tolerances import drawing

        by_change = self.tolerances.by_change
        return {f"{name} tolerance": drawing.strip(self.subject, own) for name, own in by_change.items()}

    def _record(self, tolerance: Tolerance) -> dict[str, Any]:
        return {
            "meaning": tolerance.change.meaning,
            "unit": tolerance.change.unit.strip(),
            "neutral": tolerance.change.neutral,
            "low": tolerance.low,
            "high": tolerance.high,
            "margin": tolerance.margin,
            "rise": tolerance.rise,
            "bound": tolerance.bound,
            "support": self.tolerances.support(tolerance).value,
            "narrow": tolerance.narrow,
            "fails_below": tolerance.fails_below,
            "fails_above": tolerance.fails_above,
        }
