"""A calibration, from the user's table to its file and report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.metrology.calibration import MOST_SLOPE_ERROR, Calibration, Factor, Term, default_terms, fit, slope_doubt
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.output import stored
from flawlens.report.result import Result
from flawlens.runtime.arrays import Array, encode
from flawlens.statistics import screening
from flawlens.tables import readings as readings_table
from flawlens.tables.clashes import name_beside
from flawlens.tables.reading import Table, read_table
from flawlens.words import listing, number, percent

_OURS = ("row", "fitted", "residual", "left_out_error", "leverage", "outlier")
_LABELS = (
    r"(?i)^(.*[_ ])?(id|no\.?|nr\.?|number|index|row|part|piece|sample|serial|master|block|lot|day|run|#|column_1)$"
)
_PLACES = r"left|right|mid(dle)?|cent(re|er|ral)|top|bottom|upper|lower|front|rear|back|inner|outer|links|rechts|mitte"
_LENGTH = r"(?i)(?:^|[_ (\[/])([nµμumc]m|microns?|in|inch(?:es)?|mils?|thou)[)\]]?$"


@dataclass(frozen=True, repr=False)
class CalibrationFit(Result):
    """The result of `calibrate`."""

    calibration: Calibration
    residuals: pl.DataFrame
    source: str
    left_out_by: str
    account: Account

    def apply(self, table: object) -> pl.DataFrame:
        """The `value` of each row of a table of readings, and whether it is `in_range`."""
        given = read_table(table, ReaderOptions())
        columns = {name: readings_table.numbers(given, given.column(name, "input")) for name in self.calibration.inputs}
        values, covered = self.calibration.apply(columns)
        return pl.DataFrame({"value": values, "in_range": covered}, nan_to_null=True)

    def amount(self, value: float | None) -> str:
        return "unknown" if value is None else f"{number(value, 2)} {self.calibration.unit}".strip()

    @property
    def worst(self) -> float | None:
        errors = self.residuals["left_out_error"]
        return None if errors.has_nulls() else float(np.abs(errors.to_numpy()).max())

    @property
    def headline(self) -> str:
        name, error = self.calibration.reference, self.calibration.leave_one_out_rms
        if error is None:
            return f"The error of {name} on new parts is unknown: too few pieces differ"
        return f"{name} is predicted with a typical error of {self.amount(error)}"

    def summary(self) -> dict[str, Any]:
        return {
            "command": "calibrate",
            "equation": self.calibration.equation(),
            "coefficients": {term.name: term.coefficient for term in self.calibration.terms},
            **{key: value for key, value in msgspec.to_builtins(self.calibration).items() if key != "bounds"},
            "leave_one_out_worst": self.worst,
            "outliers": self.residuals.filter("outlier")["row"].to_list(),
            "read": self.account.to_dict(),
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"residuals.csv": self.residuals}

    def write(self, folder: Path) -> None:
        super().write(folder)
        stored.save(folder / "calibration.json", "calibration", self.calibration)

    def lines(self) -> Iterator[str]:
        yield from self.account.lines()
        yield f"\n{self.headline}"
        yield f"  {self.calibration.equation()}"
        spread, share = self.amount(self.calibration.residual_sd), number(self.calibration.r_squared, 6)
        yield f"  Worst error when left out {self.amount(self.worst)}; residual deviation {spread}; R² {share}."

    def to_html(self) -> str:
        from flawlens.report import page, series

        rows = {column.name: column.to_numpy() for column in self.residuals}
        return page.render(
            "metrology/calibrate.html",
            result=self,
            series=series,
            columns={name: rows[_own(name)] for name in self.calibration.inputs},
            truth=rows[_own(self.calibration.reference)],
            fitted=rows["fitted"],
            residuals=rows["residual"],
            left_out=rows["left_out_error"],
            odd=set(np.flatnonzero(rows["outlier"]).tolist()),
        )


def build(
    source: object,
    reference: str,
    inputs: str | Sequence[str],
    written: str | Sequence[str],
    unit: str | None,
    measurement: str | None,
    group: str | None,
    options: ReaderOptions,
) -> CalibrationFit:
    account = Account()
    table = readings_table.read(source, options, account, timed=False)
    table = readings_table.only(table, measurement) if measurement else table
    if (long := readings_table.measurement_column(table)) and table.frame[long].n_unique() > 1:
        known = listing(table.frame[long].unique(maintain_order=True), 12)
        raise InputError(f"{table.where}: it holds several measurements ({known}). Choose one with --measurement.")
    reference, group = table.column(reference, "--reference"), group and table.column(group, "--group")
    if inputs and written:
        raise InputError("--terms names its own columns, so give it without --inputs.")
    named = [table.column(name, "--inputs") for name in arguments.names(inputs)]
    terms = [_term(text, table) for text in arguments.names(written) if text != "1"]
    terms = terms or default_terms(list(dict.fromkeys(named)) or _inputs(table, {reference, group}))
    names = list(dict.fromkeys(factor.input for term in terms for factor in term.factors))
    if reference in names:
        raise InputError(f"{reference} is the reference, so it cannot also be an input.")
    account.add(f"The terms are {listing((term.name for term in terms), 12)} (--inputs or --terms overrides).")
    if unit is None:
        unit = table.units.get(reference) or next(iter(re.findall(_LENGTH, reference)), "mm").lower()
        account.add(f"{reference} is taken to be in {unit} (--unit overrides).")

    columns = {name: readings_table.numbers(table, name) for name in [reference, *names]}
    whole = np.asarray(np.isfinite(list(columns.values())).all(axis=0))
    account.name([f"row {at + 1}" for at in np.flatnonzero(~whole)], "row", "with an empty cell, left out")
    columns, rows = {name: values[whole] for name, values in columns.items()}, np.flatnonzero(whole) + 1
    pieces = table.frame[group].filter(whole).cast(pl.String).to_list() if group else []
    groups = encode(at if piece is None else piece for at, piece in enumerate(pieces)) if group else rows
    truth = columns[reference]
    readings = {name: columns[name] for name in names}
    found = fit(terms, readings, truth, groups, reference, unit)
    odd = np.isin(np.arange(len(rows)), found.outliers())
    account.name([f"row {at}" for at in rows[odd]], "row", "far from the fit to the others, yet kept in it")
    _require_no_code(table, columns, rows, odd)
    if doubt := slope_doubt(found, readings, truth):
        raise InputError(f"{table.where}: {_refusal(found.calibration, doubt, truth, rows[odd])}")
    figures = rows, truth - found.residuals, found.residuals, found.left_out, found.leverage, odd
    listed = {"row": rows} | {_own(name): values for name, values in columns.items()}
    residuals = pl.DataFrame(listed | dict(zip(_OURS, figures, strict=True)), nan_to_null=True)
    return CalibrationFit(found.calibration, residuals, Path(table.where).name, group or "row", account)


def _require_no_code(table: Table, columns: dict[str, Array], rows: Array, odd: Array) -> None:
    """A row of error codes lies so far out that the line goes through it, and the fit then looks perfect.

    A master may truly have such a value, so the row must also be `odd`, or hold a code other than 0 throughout.
    """
    codes = {name: screening.error_codes(values) for name, values in columns.items()}
    throughout = np.all([codes[name] & (values != 0) for name, values in columns.items()], axis=0)
    for name, values in columns.items():
        if (coded := codes[name] & (odd | throughout)).any():
            found = f"{name} holds {number(values[coded][0], 7)} in row {rows[coded][0]}"
            raise InputError(f"{table.where}: {found}, which looks like an error code. Correct or empty it.")


def _refusal(calibration: Calibration, doubt: float, truth: Array, odd_rows: Array) -> str:
    off = f"its slope could be off by {percent(doubt) if doubt < 1 else 'over 100%'}"
    allowed = f"{off}, and {percent(MOST_SLOPE_ERROR)} is allowed"
    span, scatter = float(np.ptp(truth)), calibration.residual_sd
    unit = f" {calibration.unit}".rstrip()
    if len(odd_rows):
        rows = listing((f"row {at}" for at in odd_rows), 3)
        return f"with {rows} far from the others, {allowed}. Correct that, or add masters that span more."
    return (
        f"the masters span too little to fix a slope. {calibration.reference} spans {number(span, 3)}{unit} and "
        f"scatters by {number(scatter, 2)}{unit} about the fit, so {allowed}. Measure five or more masters that span "
        f"at least {number(max(50 * scatter, 2 * span), 2)}{unit}, beyond the tolerance on both sides. "
        "If the scatter is no noise, check the columns, or give a curve with --terms."
    )


def _own(name: str) -> str:
    return name_beside(name, _OURS)


def _inputs(table: Table, taken: set[str | None]) -> list[str]:
    """The columns of readings. Of three, one called middle or centre goes between the others."""
    others = [column for column in table.frame if column.name not in taken and column.count()]
    names = [column.name for column in others if re.search(r"(?i)(^|[_ (])(pixels?|px)($|[_ )])", column.name)]
    guessed = not names
    for column in others if guessed else ():
        counter = column.dtype.is_integer() and column[0] in (0, 1) and (column.diff().drop_nulls() == 1).all()
        if counter or re.match(_LABELS, column.name) or column.n_unique() == 1:
            continue
        # A column of readings with a typing slip is text. It is an input still, and is refused by that slip's name.
        numeric = column.dtype == pl.String and column.str.contains(r"^[+-]?[\d.,]+$").sum() > column.count() / 2
        names += [column.name] * (numeric or column.dtype.is_numeric())
    if not names:
        columns = listing(table.frame.columns, 12)
        raise InputError(f"{table.where}: none of its columns ({columns}) holds readings. Name them with --inputs.")
    stems = {re.sub(rf"{_PLACES}|(?<![a-z])[a-z](?![a-z])|[\W\d_]", "", name.lower()) for name in names}
    if guessed and len(stems) > 1:  # one may be a second true value, which would flatter the fit
        raise InputError(f"{table.where}: which of {listing(names, 12)} are the readings? Name them with --inputs.")
    middle = [name for name in names if re.search(r"(?i)mid|cent", name)]
    if len(names) == 3 and len(middle) == 1:
        names.remove(middle[0])
        names.insert(1, middle[0])
    return names


def _term(text: str, table: Table) -> Term:
    """A product such as `left*right`, `x^2` or `log(grey)`. A column's own name is never taken apart."""
    factors = []
    for piece in [text] if text in table.frame else text.replace("**", "^").replace("²", "^2").split("*"):
        name, power, log = piece.strip(), 1.0, False
        if name not in table.frame and (match := re.fullmatch(r"(.+?)\s*\^\s*(-?\d+(?:\.\d+)?)", name)):
            name, power = match[1], float(match[2])
        if name not in table.frame and (match := re.fullmatch(r"(?i)(?:log|ln)\((.+)\)", name)):
            name, log = match[1].strip(), True
        factors.append(Factor(table.column(name, "in --terms,"), power, log))
    return Term.of(*factors)
