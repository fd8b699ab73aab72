"""The terms of a calibration's equation: as the user wrote them, or from the columns that hold readings."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from flawlens.errors import InputError
from flawlens.metrology.calibration import InputPower, Term
from flawlens.tables.reading import Table
from flawlens.words import listing

_PIXELS = r"(?i)(^|[_ (])(pixels?|px)($|[_ )])"
_IDENTIFIER = (
    r"(?i)^(.*[_ ])?(id|no\.?|nr\.?|number|index|row|part|piece|sample|serial|master|block|lot|day|run|#|column_1)$"
)
_PLACES = r"left|right|mid(dle)?|cent(re|er|ral)|top|bottom|upper|lower|front|rear|back|inner|outer|links|rechts|mitte"
#: What tells one camera's column from another's: a place, a lone letter, a number or a mark.
_CAMERA_MARKS = rf"{_PLACES}|(?<![a-z])[a-z](?![a-z])|[\W\d_]"
_MIDDLE = r"(?i)mid|cent"
_POWER = r"(.+?)\s*\^\s*(-?\d+(?:\.\d+)?)"
_LOGARITHM = r"(?i)(?:log|ln)\((.+)\)"


def chosen(table: Table, *, inputs: Sequence[str], terms: Sequence[str], taken: Collection[str | None]) -> list[Term]:
    """The terms but for the constant. The `taken` columns have other roles, so they are never guessed to be inputs."""
    if inputs and terms:
        raise InputError("--terms names its own columns, so give it without --inputs.")
    written = [_parsed(text, table) for text in terms if text != "1"]
    if written:
        return written
    named = list(dict.fromkeys(table.column(name, "--inputs") for name in inputs))
    return _default_terms(named or _guessed_inputs(table, taken))


def holds_pixels(column: str) -> bool:
    return bool(re.search(_PIXELS, column))


def _default_terms(inputs: list[str]) -> list[Term]:
    """Each input; and for three, the product of the outer two (equation 3)."""
    factors = [InputPower(name) for name in inputs]
    terms = [Term.of(factor) for factor in factors]
    if len(factors) == 3:
        terms.append(Term.of(factors[0], factors[-1]))
    return terms


def _guessed_inputs(table: Table, taken: Collection[str | None]) -> list[str]:
    """The columns of pixels, or else those of numbers. Of three, one called middle goes between the others."""
    columns = [column for column in table.frame if column.name not in taken and column.count()]
    names = [column.name for column in columns if holds_pixels(column.name)]
    if not names:
        names = [column.name for column in columns if _holds_readings(column)]
        _require_named_alike(table, names)
    middle = [name for name in names if re.search(_MIDDLE, name)]
    if len(names) == 3 and len(middle) == 1:
        names.remove(middle[0])
        names.insert(1, middle[0])
    return names


def _holds_readings(column: pl.Series) -> bool:
    is_counter = column.dtype.is_integer() and column[0] in (0, 1) and (column.diff().drop_nulls() == 1).all()
    if is_counter or re.match(_IDENTIFIER, column.name) or column.n_unique() == 1:
        return False
    if column.dtype == pl.String:  # a typing slip makes readings text. They are then refused by that slip's name.
        return bool(column.str.contains(r"^[+-]?[\d.,]+$").sum() > column.count() / 2)
    return column.dtype.is_numeric()


def _require_named_alike(table: Table, names: list[str]) -> None:
    """A column with another kind of name may be a second true value, which would flatter the fit."""
    if not names:
        columns = listing(table.frame.columns, 12)
        raise InputError(f"{table.where}: none of its columns ({columns}) holds readings. Name them with --inputs.")
    stems = {re.sub(_CAMERA_MARKS, "", name.lower()) for name in names}
    if len(stems) > 1:
        raise InputError(f"{table.where}: which of {listing(names, 12)} are the readings? Name them with --inputs.")


def _parsed(text: str, table: Table) -> Term:
    """A product such as `left*right`, `x^2` or `log(grey)`. A column's own name is never taken apart."""
    pieces = [text] if text in table.frame else text.replace("**", "^").replace("²", "^2").split("*")
    return Term.of(*(_parsed_factor(piece.strip(), table) for piece in pieces))


def _parsed_factor(name: str, table: Table) -> InputPower:
    power = 1.0
    raised = re.fullmatch(_POWER, name)
    if raised and name not in table.frame:
        name = raised[1]
        power = float(raised[2])
    log = False
    logarithm = re.fullmatch(_LOGARITHM, name)
    if logarithm and name not in table.frame:
        name = logarithm[1].strip()
        log = True
    return InputPower(table.column(name, "in --terms,"), power=power, log=log)
