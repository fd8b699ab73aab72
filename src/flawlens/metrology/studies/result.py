"""What `study` returns, and the sections of its report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.metrology.studies.analysis import Analysis, Verdict
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.words import listing

if TYPE_CHECKING:
    from flawlens.report.svg import Chart

_MOST_CARDS = 24
_READING_COLUMNS = ("part", "operator", "trial", "value", "rating", "reference", "image")


@dataclass(frozen=True, repr=False, kw_only=True)
class MeasurementStudy(Result):
    """The result of `study`.

    Attributes
    ----------
    readings
        The content of readings.csv: a row per reading that was used.
    verdict
        The worst of all characteristics: `not_acceptable`, `unproven`, `marginal` or `acceptable`.
    headline
        That verdict and its reason, in one sentence.
    skipped
        The characteristics whose readings allow no study.
    charts
        The charts by name, such as `components`. With several studies, `bore components`.
    """

    studies: list[Analysis]
    skipped: list[str]
    source: str
    account: Account

    @cached_property
    def readings(self) -> pl.DataFrame:
        blocks = {}
        for study in self.studies:
            rows = study.of.rows
            cell = [name for name in ("part", "operator") if name in rows]
            trial = pl.int_range(1, pl.len() + 1)
            rows = rows.with_columns(trial=trial.over(cell) if cell else trial)
            columns = (name for name in _READING_COLUMNS if name in rows)
            blocks[study.of.name] = rows.select(pl.lit(study.of.name).alias("measurement"), *columns)
        return pl.concat(blocks.values(), how="diagonal_relaxed")

    @cached_property
    def worst_first(self) -> list[Analysis]:
        return sorted(self.studies, key=lambda study: study.judgement.verdict.rank)

    @property
    def verdict(self) -> Verdict:
        found = self.worst_first[0].judgement.verdict
        return Verdict.UNPROVEN if self.skipped and found is not Verdict.NOT_ACCEPTABLE else found

    @property
    def headline(self) -> str:
        characteristics = {study.of.name for study in self.studies} | set(self.skipped)
        if len(characteristics) == 1:
            return self.worst_first[0].headline
        names = dict.fromkeys(study.of.name for study in self.studies if study.judgement.verdict is self.verdict)
        if self.verdict is Verdict.UNPROVEN:
            names |= dict.fromkeys(self.skipped)
        share = f"{len(names):,} of {len(characteristics):,} characteristics"
        return f"The gauge is {self.verdict.words} for {share}: {listing(names, 3)}"

    @property
    def title(self) -> str:
        return "Measurement study"

    @cached_property
    def sections(self) -> Sequence[Section]:
        return StudyCards(self), WhatWasRead(self.account)


@dataclass(frozen=True)
class StudyCards(Section):
    """The verdict, and for each study its figures, advice, charts and tables."""

    template = "metrology/studies/cards.html"
    anchor = "summary"
    link = "Study"

    result: MeasurementStudy

    @property
    def is_single(self) -> bool:
        return len(self.result.studies) == 1

    @property
    def cards(self) -> list[Analysis]:
        return self.result.worst_first[:_MOST_CARDS]

    def summary(self) -> dict[str, Any]:
        """The studies of a single characteristic stand at the top as well."""
        result = self.result
        studies = [study.to_dict() for study in result.studies]
        content: dict[str, Any] = {"command": "study"}
        if len({study.of.name for study in result.studies}) == 1:
            content |= {key: value for study in studies for key, value in study.items()}
        verdict = {"verdict": result.verdict.value, "headline": result.headline}
        return content | verdict | {"studies": studies, "not_studied": result.skipped}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"readings.csv": self.result.readings}

    def lines(self) -> Iterator[str]:
        yield f"\n{self.result.headline}"
        for study in self.cards:
            if not self.is_single:
                yield f"\n{study.headline}"
            yield f"  {study.title}: {study.design}. Ranges are 95% intervals."
            for label, value, detail in study.figures():
                yield f"    {label}: {value} ({detail})"
            for advice in study.advice():
                yield f"  {advice}"

    @cached_property
    def drawings(self) -> "dict[Analysis, dict[str, Chart]]":
        return {study: study.draw() for study in self.cards}

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        return {
            name if self.is_single else f"{study.of.name} {name}": chart
            for study, drawn in self.drawings.items()
            for name, chart in drawn.items()
        }
