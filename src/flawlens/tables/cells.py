"""Columns of text as numbers, truth values and dates, however people spell them."""

from typing import NamedTuple

import polars as pl

from flawlens.errors import InputError
from flawlens.options import ReaderOptions
from flawlens.output import FORMULA
from flawlens.tables import times

#: Words for no value, dashes, and spreadsheets' errors in any language.
NO_VALUE = r"(?i)^(na|n/a|nan|null|none|[-–—]+|\?|#n/?[abdv]|#[¡¿]?[\p{L}/0_ ]+[!?])$"
_TRUE = ["true", "wahr", "vrai", "verdadero"]
_FALSE = ["false", "falsch", "faux", "falso"]
_CODE = r"^(0\d+|\d{16,})$"  # as a number it would lose digits
_BRACKETS_OR_LAST_MINUS = r"^\( ?(\d[^()]*|[.,]\d+)\)$|^([\d.,][^-]*?) ?-$"
_COMBINING_MARK = r"\p{M}"  # macOS stores ü as u and its dots
_FIRST_CELLS = 50  # they rule most types out, so that a long column is not tried as each
_FEWEST_READINGS = 10  # different values, for a column to be one of measurements
_MOSTLY = 0.9


def _number_pattern(decimal: str) -> str:
    """A number with this decimal mark, and perhaps its thousands grouped."""
    mark, other = ("\\.", ",") if decimal == "." else (",", "\\.")
    grouped = rf"[1-9]\d{{0,2}}([{other} '’]\d{{3}})+({mark}\d*)?"
    plain = rf"(\d+({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?"
    return rf"^[+-]?({plain}|{grouped}|(?i:inf(inity)?))$"


_NUMBER = {mark: _number_pattern(mark) for mark in ".,"}


class TypedColumns(NamedTuple):
    frame: pl.DataFrame  #: times with zones are as `times.parse` gives them
    notes: list[str]


class _Numerals(NamedTuple):
    """A column of numbers that is still text, and the decimal marks with which all of it can be read."""

    text: pl.Series
    marks: list[str]


def typed(
    frame: pl.DataFrame, where: str, options: ReaderOptions, *, separator: str = ",", stored: pl.DataFrame | None = None
) -> TypedColumns:
    """Give each column the type that all of its cells have. Codes with leading zeros stay text.

    `stored` has the cells that a workbook holds as numbers, which no decimal mark can change.
    """
    dot_may_group = separator != "," or options.decimal == ","
    columns = [
        _typed_column(column, None if stored is None else stored[column.name], where, options, dot_may_group)
        for column in frame
    ]
    marks_used = {column.marks[0] for column in columns if isinstance(column, _Numerals) and len(column.marks) == 1}
    if stored is None and any(isinstance(column, pl.Series) and column.dtype.is_float() for column in columns):
        marks_used.add(".")
    finished = []
    notes = []
    for column in columns:
        if isinstance(column, pl.Series):
            finished.append(column)
            continue
        mark = _decimal_mark(column, {options.decimal} if options.decimal else marks_used, separator, where)
        numbers = _numbers(column.text, mark)
        finished.append(numbers if stored is None else _whole_if_all_are(stored[numbers.name].fill_null(numbers)))
        if mark == ",":
            notes = ["Its numbers have decimal commas."]
    return TypedColumns(pl.DataFrame(finished), notes)


def is_number(text: pl.Series) -> pl.Series:
    """Whether each cell is a number in some spelling."""
    plain = _plain_signs(text.str.normalize("NFKC")).str.replace(_BRACKETS_OR_LAST_MINUS, "-$1$2")
    return plain.str.contains(_NUMBER["."]) | plain.str.contains(_NUMBER[","])


def _typed_column(
    column: pl.Series, stored: pl.Series | None, where: str, options: ReaderOptions, dot_may_group: bool
) -> pl.Series | _Numerals:
    has_stored = stored is not None and stored.count() > 0
    if not has_stored:
        plain = _plain_numbers(column, dot_may_group)
        if plain is not None:
            return plain
    text = _tidied(column)
    numerals = _numerals(text.set(stored.is_not_null(), None) if stored is not None else text)
    if numerals and text.count():
        return numerals
    for parsed in (_truth_values(text), times.parse(text, where, options.date_order)):
        if parsed is not None:
            return parsed
    _refuse_stray_text(text.drop_nulls(), where)
    if column.str.contains(_COMBINING_MARK).any():
        column = column.str.normalize("NFC")
    if column.str.contains(FORMULA).any():
        return column.str.replace(r"^'('*[=+\-@])", "$1")  # as we write text that a spreadsheet would run
    return column


def _plain_numbers(column: pl.Series, dot_may_group: bool) -> pl.Series | None:
    """The column as numbers, if it is written the way programs write them and can mean nothing else."""
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count() or not column.count():
        return None
    whole = column.cast(pl.Int64, strict=False)
    if whole.null_count() == column.null_count():
        return None if column.str.contains(r"^0\d").any() else whole
    if _all_match(column, r"^\d{16,}$") or (dot_may_group and _all_match(column, _NUMBER[","])):
        return None
    return numbers.fill_nan(None)


def _all_match(text: pl.Series, pattern: str) -> bool:
    return text.head(_FIRST_CELLS).str.contains(pattern).all() and text.str.contains(pattern).all()


def _tidied(column: pl.Series) -> pl.Series:
    text = column.set(column.str.contains(NO_VALUE).fill_null(False), None)
    if text.str.contains(r"[^\x00-\x7f]").any():
        return _plain_signs(text.str.normalize("NFKC"))
    return text


def _plain_signs(text: pl.Series) -> pl.Series:
    return text.str.replace_all("[−–‐‑‒]", "-")


def _numerals(text: pl.Series) -> _Numerals | None:
    if not is_number(text.head(_FIRST_CELLS)).all() or text.str.contains(_CODE).any():
        return None
    if text.count() and _all_match(text, r"^\(\d+\)$"):
        return None  # (1), (2) and (3) number things
    if text.str.contains(r"[)-]$").any():
        text = text.str.replace(_BRACKETS_OR_LAST_MINUS, "-$1$2")
    marks = [mark for mark, pattern in _NUMBER.items() if _all_match(text, pattern)]
    return _Numerals(text, marks) if marks else None


def _truth_values(text: pl.Series) -> pl.Series | None:
    if not text.count() or not _all_match(text, f"(?i)^({'|'.join(_TRUE + _FALSE)})$"):
        return None
    return text.str.to_lowercase().is_in(_TRUE)


def _decimal_mark(numerals: _Numerals, marks_used: set[str], separator: str, where: str) -> str:
    """The column's own; else the one of the table's other columns; else the one that goes with the separator."""
    if len(numerals.marks) == 1:
        return numerals.marks[0]
    doubtful = numerals.text.filter(numerals.text.str.contains("[.,]"))
    if doubtful.is_empty():
        return "."
    if len(marks_used) == 1:
        return next(iter(marks_used))
    usual = "," if separator == ";" else "."
    if usual in doubtful[0]:
        return usual
    raise InputError(
        f"{where}: '{doubtful[0]}' in column {numerals.text.name} could have a decimal mark or a thousands mark. "
        "Name the decimal mark with --decimal . or --decimal ,"
    )


def _numbers(text: pl.Series, mark: str) -> pl.Series:
    plain = text.str.replace_all(rf"[^\w+\-{mark}]", "").str.replace(",", ".", literal=True)
    whole = plain.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == plain.null_count() else plain.cast(pl.Float64)


def _whole_if_all_are(numbers: pl.Series) -> pl.Series:
    """A workbook stores every number as a float, which holds whole ones exactly up to 2**53."""
    are_whole = ((numbers % 1 == 0) & (numbers.abs() <= 2**53)).all()
    return numbers.cast(pl.Int64) if are_whole else numbers


def _refuse_stray_text(present: pl.Series, where: str) -> None:
    """A few words in a column of measurements would silently turn every number into a category."""
    if present.str.contains(r"^\W?\d*[.,]\d").sum() <= _MOSTLY * len(present) / 2:
        return
    numeric = is_number(present)
    numbers = present.filter(numeric)
    if numbers.n_unique() <= _FEWEST_READINGS or len(numbers) < _MOSTLY * len(present):
        return
    stray = present.filter(~numeric if len(numbers) < len(present) else ~present.str.contains(_NUMBER["."]))
    if len(stray):
        raise InputError(
            f"{where}: column {present.name} holds numbers such as {numbers[0]}, but also '{stray[0]}'. "
            "Correct or empty such cells."
        )
