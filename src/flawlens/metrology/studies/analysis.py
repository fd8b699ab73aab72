"""What every kind of study has: a verdict, its leading figures, advice, tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from flawlens.runtime.arrays import Array
from flawlens.statistics.rounding import step_of
from flawlens.words import natural, number, percent

if TYPE_CHECKING:
    from flawlens.report.svg import Chart

SIGMAS = 6  #: standard deviations that count as the whole of a variation
_COARSEST = 0.05  # of the tolerance, for a gauge's step


class Verdict(StrEnum):
    """The worst first."""

    NOT_ACCEPTABLE = "not_acceptable"
    UNPROVEN = "unproven"
    MARGINAL = "marginal"
    ACCEPTABLE = "acceptable"

    @property
    def words(self) -> str:
        return "not proven" if self is Verdict.UNPROVEN else self.replace("_", " ")

    @property
    def rank(self) -> int:
        return list(Verdict).index(self)

    @classmethod
    def of(cls, fault: float, *, acceptable: float, marginal: float) -> "Verdict":
        """By a figure that should be small, and the most that it may be."""
        if fault <= acceptable + 1e-12:
            return cls.ACCEPTABLE
        return cls.MARGINAL if fault <= marginal + 1e-12 else cls.NOT_ACCEPTABLE


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str  #: a clause


def worst(*judgements: Judgement) -> Judgement:
    return min(judgements, key=lambda judgement: judgement.verdict.rank)


class Estimate(NamedTuple):
    value: float
    low: float  #: of its 95% interval
    high: float

    @property
    def interval(self) -> list[float]:
        return [self.low, self.high]

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(*(factor * figure for figure in self))

    def between(self, form: str) -> str:
        """The interval in words, with each bound in this format."""
        return f"{self.low:{form}} to {self.high:{form}}"

    def text(self, form: str) -> str:
        return f"{self.value:{form}} ({self.between(form)})"


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


class Figure(NamedTuple):
    label: str
    value: str
    detail: str


class Listing(NamedTuple):
    """A table in the report."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    remark: str = ""


class Levels(NamedTuple):
    """The parts, or the operators."""

    names: list[str]
    codes: Array  #: each reading's, from 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Characteristic:
    """The readings of one thing that is measured or rated."""

    name: str
    rows: pl.DataFrame  #: `value` or `rating`, and where they are known `part`, `operator` and `reference`
    unit: str = ""
    tolerance: float | None = None
    uncertainty: float | None = None  #: standard, of the calibration
    unread: int = 0  #: how often the gauge was tried and gave no value

    @cached_property
    def values(self) -> Array:
        return self.rows["value"].to_numpy()

    @cached_property
    def step(self) -> float:
        return step_of(self.values)

    @cached_property
    def parts(self) -> Levels:
        return self._levels("part")

    @cached_property
    def operators(self) -> Levels:
        return self._levels("operator")

    def _levels(self, role: str) -> Levels:
        if role not in self.rows:
            return Levels([""], np.zeros(len(self.rows), np.int64))
        names = sorted(self.rows[role].unique(maintain_order=True), key=natural)
        return Levels(names, self.rows[role].replace_strict(names, range(len(names))).to_numpy().astype(np.int64))

    def is_nothing(self, scatter: float) -> bool:
        """Whether it is no more than the error of floating point."""
        return bool(scatter <= 1e-12 * np.abs(self.values).max())

    def amount(self, value: float, digits: int = 3) -> str:
        return f"{number(value, digits)} {self.unit}".rstrip()

    def titled(self, title: str) -> str:
        return f"{title} ({self.unit})" if self.unit else title


@dataclass(frozen=True, eq=False)
class Analysis:
    """One study of one characteristic."""

    kind: ClassVar[str]

    of: Characteristic

    @property
    def title(self) -> str:
        raise NotImplementedError

    @property
    def design(self) -> str:
        """How much was read, in words."""
        raise NotImplementedError

    @property
    def criteria(self) -> str:
        """What the verdict goes by, in sentences."""
        raise NotImplementedError

    def judgements(self) -> Iterator[Judgement]:
        raise NotImplementedError

    def figures(self) -> Iterator[Figure]:
        raise NotImplementedError

    def remedies(self) -> Iterator[str]:
        raise NotImplementedError

    def listings(self) -> Iterator[Listing]:
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        """Its own keys in summary.json."""
        raise NotImplementedError

    def draw(self) -> "dict[str, Chart]":
        raise NotImplementedError

    @cached_property
    def judgement(self) -> Judgement:
        """The readings that a gauge fails on may be its hardest, so many of those leave it unproven."""
        judgements = list(self.judgements())
        tries = len(self.of.rows) + self.of.unread
        if self.of.unread > 0.1 * tries:
            judgements.append(Judgement(Verdict.UNPROVEN, f"it gave no value in {self.of.unread} of {tries} tries"))
        return worst(*judgements)

    @property
    def headline(self) -> str:
        verdict, reason = self.judgement
        return f"The gauge is {verdict.words} for {self.of.name}: {reason}"

    def advice(self) -> Iterator[str]:
        yield from self.remedies()
        of = self.of
        if of.tolerance and of.step > _COARSEST * of.tolerance * (1 + 1e-9):
            yield (
                f"The readings go in steps of {of.amount(of.step)}, which is {percent(of.step / of.tolerance)} of the "
                "tolerance. Keep more digits, or use a gauge with steps of 5% at most."
            )
        if of.uncertainty:
            share = f", or {percent(4 * of.uncertainty / of.tolerance)} of the tolerance" if of.tolerance else ""
            yield (
                f"The calibration leaves every reading uncertain by ±{of.amount(2 * of.uncertainty, 2)} (95%){share}. "
                "Repeats do not show that error; better masters lessen it."
            )

    def to_dict(self) -> dict[str, Any]:
        of = self.of
        return {
            "name": of.name,
            "kind": self.kind,
            "verdict": self.judgement.verdict.value,
            "headline": self.headline,
            "advice": list(self.advice()),
            "readings": len(of.rows),
            "unit": of.unit or None,
            "tolerance": of.tolerance,
            "calibration_uncertainty": of.uncertainty,
        } | self.facts()


EQUAL_REPEATS = (
    "No repeat differs from another, so the gauge's scatter is hidden, not absent. Keep more digits or use a finer "
    "gauge. With a camera, take the part out and photograph it anew for every repeat."
)
