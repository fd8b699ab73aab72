"""What `calibrate` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from flawlens.inputs import TableLike
from flawlens.metrology.calibration import Calibration
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.output import stored
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.tables import readings
from flawlens.tables.clashes import name_beside
from flawlens.tables.reading import read_table
from flawlens.words import number

if TYPE_CHECKING:
    from flawlens.report.svg import Chart

_OWN_COLUMNS = ("row", "fitted", "residual", "left_out_error", "leverage", "outlier")
_MOST_INPUT_CHARTS = 8


def residuals_column(name: str) -> str:
    """What residuals.csv calls one of the user's columns."""
    return name_beside(name, _OWN_COLUMNS)


@dataclass(frozen=True, repr=False, kw_only=True)
class CalibrationFit(Result):
    """The result of `calibrate`. `gauge` takes it as its `calibration`, and `apply` takes a table of readings.

    Attributes
    ----------
    calibration
        The content of calibration.json, with its `terms`, `unit`, `r_squared` and `leave_one_out_rms`.
    residuals
        The content of residuals.csv: a row for each one that was fitted.
    charts
        `fitted`, `left out`, and `residual by <input>` for each input.
    """

    calibration: Calibration
    residuals: pl.DataFrame
    source: str
    left_out_by: str  #: what was left out at a time: a row, or the column that names the pieces
    account: Account

    def apply(self, table: TableLike) -> pl.DataFrame:
        """The `value` of each row of a table of readings, and whether it is `in_range`."""
        given = read_table(table, ReaderOptions())
        columns = {name: readings.numbers(given, given.column(name, "input")) for name in self.calibration.inputs}
        values, in_range = self.calibration.apply(columns)
        return pl.DataFrame({"value": values, "in_range": in_range}, nan_to_null=True)

    @property
    def title(self) -> str:
        return "Calibration"

    @cached_property
    def sections(self) -> Sequence[Section]:
        return Accuracy(self), Residuals(self), Equation(self.calibration), WhatWasRead(self.account)

    def write(self, folder: Path) -> None:
        super().write(folder)
        stored.save(folder / "calibration.json", "calibration", self.calibration)


@dataclass(frozen=True)
class Accuracy(Section):
    """How well the equation will do on new parts."""

    template = "metrology/accuracy.html"
    anchor = "summary"
    link = "Summary"

    result: CalibrationFit

    def amount(self, value: float | None) -> str:
        return "unknown" if value is None else f"{number(value, 2)} {self.result.calibration.unit}".strip()

    @property
    def worst(self) -> float | None:
        """The largest error of a row that was left out."""
        errors = self.result.residuals["left_out_error"]
        return None if errors.has_nulls() else float(np.abs(errors.to_numpy()).max())

    @property
    def uncertainty(self) -> float | None:
        """The equation's own, where it is largest among the masters."""
        calibration = self.result.calibration
        inputs = {name: self.result.residuals[residuals_column(name)].to_numpy() for name in calibration.inputs}
        errors = calibration.uncertainty(inputs)
        return None if errors is None else float(errors.max())

    @property
    def freedom(self) -> int:
        return self.result.calibration.rows - len(self.result.calibration.terms)

    @property
    def headline(self) -> str:
        calibration = self.result.calibration
        error = calibration.leave_one_out_rms
        if calibration.is_scale:
            (term,) = calibration.terms
            within = f" ± {number(term.standard_error, 2)}" if term.standard_error else ""
            return f"The scale is {number(term.coefficient, 6)}{within} {calibration.unit} a pixel"
        if error is None:
            return f"The error of {calibration.reference} on new parts is unknown: too few pieces differ"
        return f"{calibration.reference} is predicted with a typical error of {self.amount(error)}"

    def summary(self) -> dict[str, Any]:
        return {"command": "calibrate", "leave_one_out_worst": self.worst, "uncertainty": self.uncertainty}

    def lines(self) -> Iterator[str]:
        calibration = self.result.calibration
        yield f"\n{self.headline}"
        yield f"  {calibration.equation()}"
        explained = "" if calibration.is_scale else f"; R² {number(calibration.r_squared, 6)}"
        yield (
            f"  Worst error when left out {self.amount(self.worst)}; "
            f"residual deviation {self.amount(calibration.residual_sd)}{explained}."
        )
        yield f"  Standard uncertainty of the equation itself: {self.amount(self.uncertainty)}."


@dataclass(frozen=True)
class Residuals(Section):
    template = "metrology/residuals.html"
    anchor = "errors"
    link = "Errors"

    result: CalibrationFit

    @property
    def shown(self) -> bool:
        return len(self.result.residuals) > 1

    @property
    def inputs(self) -> list[str]:
        """Those that get a chart."""
        return list(self.result.calibration.inputs)[:_MOST_INPUT_CHARTS]

    def summary(self) -> dict[str, Any]:
        return {"outliers": self.result.residuals.filter("outlier")["row"].to_list()}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"residuals.csv": self.result.residuals}

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.metrology.charts import fit_errors

        rows = self.result.residuals
        reference = self.result.calibration.reference
        truth = rows[residuals_column(reference)].alias(reference)
        fitted = rows["fitted"].alias("Calibrated")
        charts = {
            "fitted": fit_errors(rows, truth, fitted, about_diagonal=True),
            "left out": fit_errors(rows, fitted, rows["left_out_error"].alias("Reference less prediction")),
        }
        for name in self.inputs:
            values = rows[residuals_column(name)].alias(name)
            charts[f"residual by {name}"] = fit_errors(rows, values, rows["residual"].alias("Residual"))
        return charts


@dataclass(frozen=True)
class Equation(Section):
    template = "metrology/equation.html"
    anchor = "fit"
    link = "Equation"

    calibration: Calibration

    def summary(self) -> dict[str, Any]:
        content = msgspec.to_builtins(self.calibration)
        del content["bounds"], content["covariance_root"]
        coefficients = {term.name: term.coefficient for term in self.calibration.terms}
        return {"equation": self.calibration.equation(), "coefficients": coefficients, **content}
