"""From the user's table of masters to a calibration, or to the reason why it cannot give one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.inputs import ReadingsLike
from flawlens.metrology import calibration_terms, least_squares, slope_error
from flawlens.metrology.calibration import MOST_SLOPE_ERROR, InputPower, Term
from flawlens.metrology.calibration_result import CalibrationFit, residuals_column
from flawlens.metrology.least_squares import LeastSquares, Masters
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array, encode
from flawlens.statistics import screening
from flawlens.tables import readings, roles, specifications
from flawlens.tables.clashes import name_beside
from flawlens.tables.reading import Table
from flawlens.words import listing, number, percent

_LENGTH_UNIT = r"(?i)(?:^|[_ (\[/])([nµμumc]m|microns?|in|inch(?:es)?|mils?|thou)[)\]]?$"
_MOST_SCALE_MISS = 0.05  # of a true size
_ADVISED_SPAN = 50  # times the scatter: five masters that span this much nearly always pass


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions:
    """What the user says of the table's columns."""

    reference: str | None
    size: float | None
    scale_only: bool
    uncertainty: float
    inputs: Sequence[str]
    terms: Sequence[str]
    unit: str | None
    measurement: str | None
    group: str | None


def build(source: ReadingsLike, given: CalibrationOptions, options: ReaderOptions) -> CalibrationFit:
    account = Account()
    read = readings.read(specifications.in_folder(source), options, account, timed=False)
    table = _one_measurement(read, given.measurement)
    if given.reference is None:
        reference = name_beside("size", table.frame.columns)
        table = table._replace(frame=table.frame.with_columns(pl.lit(given.size, pl.Float64).alias(reference)))
    else:
        reference = table.column(given.reference, "--reference")
    group = table.column(given.group, "--group") if given.group else None
    terms = calibration_terms.chosen(table, inputs=given.inputs, terms=given.terms, taken={reference, group})
    inputs = _inputs_of(terms, reference)
    account.add(f"The terms are {listing((term.name for term in terms), 12)} (--inputs or --terms overrides).")
    unit = _guessed_unit(table, reference, account) if given.unit is None else given.unit

    columns, rows = _whole_rows(table, [reference, *inputs], account)
    masters = Masters(
        reference=reference,
        unit=unit,
        truth=columns[reference],
        inputs={name: columns[name] for name in inputs},
        groups=_pieces(table.frame[group].gather(rows - 1)) if group else rows,
        uncertainty=given.uncertainty,
    )
    is_plain = terms == [Term.of(InputPower(inputs[0]))]
    scale_only = given.scale_only or given.size is not None or (is_plain and _is_one_size(masters))
    if scale_only and not is_plain:
        found = listing(term.name for term in terms)
        raise InputError(f"A scale takes one column of pixels, not {found}. Choose it with --inputs.")
    fitted = _scale(table, masters, account) if scale_only else least_squares.fit(terms, masters)
    outliers = fitted.outliers()
    account.name(_row_names(rows[outliers]), "row", "far from the fit to the others, yet kept in it")
    _require_no_error_code(table, columns, rows, outliers)
    if not scale_only:
        _require_sure_slope(table, fitted, masters, rows[outliers])
    return CalibrationFit(
        calibration=fitted.calibration,
        residuals=_residuals(fitted, columns, rows, outliers),
        source=Path(table.where).name,
        left_out_by=group or "row",
        account=account,
    )


def _is_one_size(masters: Masters) -> bool:
    """Grey levels are seldom in proportion to anything, so only pixels give a scale unasked."""
    return len(set(masters.truth)) == 1 and all(map(calibration_terms.holds_pixels, masters.inputs))


def _scale(table: Table, masters: Masters, account: Account) -> LeastSquares:
    fitted = least_squares.fit_scale(masters)
    worst = float(np.abs(fitted.residuals / masters.truth).max())
    if worst > _MOST_SCALE_MISS:
        raise InputError(
            f"{table.where}: no one scale fits its rows; one is off by {percent(worst)}. "
            "Check that each row's true size is that of its reading, or fit a line to masters of several sizes."
        )
    account.add(
        "A scale alone takes each edge to lie where it is seen. Overexposure moves edges, which makes outer sizes "
        "differ from inner ones: calibrate those apart, or check on a second known size."
    )
    if not masters.uncertainty:
        account.add("The true sizes are taken to be exact (--reference-uncertainty overrides).")
    return fitted


def _one_measurement(table: Table, measurement: str | None) -> Table:
    if measurement:
        table = readings.only(table, measurement)
    column = roles.measurement_column(table.frame)
    if column and table.frame[column].n_unique() > 1:
        names = listing(table.frame[column].unique(maintain_order=True), 12)
        raise InputError(f"{table.where}: it holds several measurements ({names}). Choose one with --measurement.")
    return table


def _inputs_of(terms: Sequence[Term], reference: str) -> list[str]:
    inputs = list(dict.fromkeys(factor.input for term in terms for factor in term.factors))
    if reference in inputs:
        raise InputError(f"{reference} is the reference, so it cannot also be an input.")
    return inputs


def _guessed_unit(table: Table, reference: str, account: Account) -> str:
    in_name = re.search(_LENGTH_UNIT, reference)
    unit = table.units.get(reference) or (in_name[1].lower() if in_name else "mm")
    account.add(f"{reference} is taken to be in {unit} (--unit overrides).")
    return unit


def _whole_rows(table: Table, names: list[str], account: Account) -> tuple[dict[str, Array], Array]:
    """These columns without the rows that have an empty cell, and the numbers from 1 of the rows that stay."""
    columns = {name: readings.numbers(table, name) for name in names}
    whole = np.asarray(np.isfinite(list(columns.values())).all(axis=0))
    account.name(_row_names(np.flatnonzero(~whole) + 1), "row", "with an empty cell, left out")
    return {name: values[whole] for name, values in columns.items()}, np.flatnonzero(whole) + 1


def _row_names(rows: Array) -> list[str]:
    return [f"row {row}" for row in rows]


def _pieces(names: pl.Series) -> Array:
    """A number for each piece. A row that names none is a piece of its own."""
    return encode(row if name is None else name for row, name in enumerate(names.cast(pl.String)))


def _require_no_error_code(table: Table, columns: dict[str, Array], rows: Array, outliers: Array) -> None:
    """A row of error codes lies so far out that the line goes through it, and the fit then looks perfect.

    A master may truly have such a value, so the row must also be an outlier, or hold a code other than 0 throughout.
    """
    codes = {name: screening.error_codes(values) for name, values in columns.items()}
    throughout = np.all([codes[name] & (values != 0) for name, values in columns.items()], axis=0)
    for name, values in columns.items():
        coded = codes[name] & (outliers | throughout)
        if coded.any():
            found = f"{name} holds {number(values[coded][0], 7)} in row {rows[coded][0]}"
            raise InputError(f"{table.where}: {found}, which looks like an error code. Correct or empty it.")


def _require_sure_slope(table: Table, fitted: LeastSquares, masters: Masters, outlying_rows: Array) -> None:
    error = slope_error.excess(fitted, masters)
    if error is None:
        return
    size = percent(error) if error < 1 else "over 100%"
    doubt = f"its slope could be off by {size}, and {percent(MOST_SLOPE_ERROR)} is allowed"
    if len(outlying_rows):
        rows = listing(_row_names(outlying_rows), 3)
        raise InputError(
            f"{table.where}: with {rows} far from the others, {doubt}. Correct that, or add masters that span more."
        )
    span = float(np.ptp(masters.truth))
    scatter = fitted.calibration.residual_sd or 0
    advised = max(_ADVISED_SPAN * scatter, 2 * span)
    unit = f" {masters.unit}".rstrip()
    raise InputError(
        f"{table.where}: the masters span too little to fix a slope. {masters.reference} spans {number(span, 3)}{unit} "
        f"and scatters by {number(scatter, 2)}{unit} about the fit, so {doubt}. Measure five or more masters that span "
        f"at least {number(advised, 2)}{unit}, beyond the tolerance on both sides. "
        "For masters that are alike, take the scale from their size with --scale-only. "
        "If the scatter is no noise, check the columns, or give a curve with --terms."
    )


def _residuals(fitted: LeastSquares, columns: dict[str, Array], rows: Array, outliers: Array) -> pl.DataFrame:
    content = {
        "row": rows,
        **{residuals_column(name): values for name, values in columns.items()},
        "fitted": columns[fitted.calibration.reference] - fitted.residuals,
        "residual": fitted.residuals,
        "left_out_error": fitted.left_out,
        "leverage": fitted.leverage,
        "outlier": outliers,
    }
    return pl.DataFrame(content, nan_to_null=True)
