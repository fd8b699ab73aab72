"""Columns of text as numbers, truth values and dates, however people spell them."""

import polars as pl

from flawlens.errors import InputError
from flawlens.options import ReaderOptions
from flawlens.output import FORMULA

_NULLS = [
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "-",
    "--",
    "–",
    "—",
    "?",
    "#div/0!",
    "#value!",
    "#ref!",
    "#num!",
]
_TRUE, _FALSE = ["true", "wahr", "vrai", "verdadero"], ["false", "falsch", "faux", "falso"]
_ISO = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%B %d, %Y", "%d. %B %Y"]
_ORDERS = {"day": "%d{0}%m{0}%{1}", "month": "%m{0}%d{0}%{1}"}
_TIMES = [
    "",
    " %H:%M:%S%.f",
    "T%H:%M:%S%.f",
    " %H:%M",
    "T%H:%M",
    " %I:%M %p",
    " %I:%M:%S %p",
    "T%H:%M:%S%.f%#z",
]


def _pattern(decimal: str) -> str:
    """A number with this decimal mark, and perhaps its thousands grouped."""
    mark, other = ("\\.", ",") if decimal == "." else (",", "\\.")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)"
    return rf"^[+-]?(({whole}({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?|(?i:inf(inity)?))$"


def typed(frame: pl.DataFrame, where: str, separator: str, options: ReaderOptions, notes: list[str]) -> pl.DataFrame:
    """Give each column the type that all of its cells have. Codes with leading zeros stay text."""
    columns, pending, evidence = {}, {}, set()
    for column in frame:
        name = column.name
        if (number := _plain_number(column, separator, options)) is not None:
            columns[name] = number
            evidence |= {"."} if number.dtype.is_float() else set()
            continue
        lower = column.str.to_lowercase()
        text = column.set(lower.is_in(_NULLS).fill_null(False), None).str.normalize("NFKC").str.replace("−", "-")
        present = text.drop_nulls()
        marks = [mark for mark in ".," if present.str.contains(_pattern(mark)).all()]
        if len(present) and lower.is_in(_TRUE + _FALSE).sum() == len(present):
            columns[name] = lower.is_in(_TRUE).set(text.is_null(), None)
        elif len(present) and marks and not present.str.contains(r"^(0\d+|\d{16,})$").any():
            columns[name], pending[name] = text, marks
            evidence |= set(marks) if len(marks) == 1 else set()
        elif (dates := _dates(text, where, options)) is not None:
            columns[name] = dates
        else:
            _refuse_stray_text(present, where)
            columns[name] = column.str.replace(r"^'('*[=+\-@])", "$1") if column.str.contains(FORMULA).any() else column
    for name, marks in pending.items():
        text = columns[name]
        if len(marks) > 1 and (doubtful := text.filter(text.str.contains("[.,]"))).len():
            marks = [options.decimal] if options.decimal else list(evidence)
            if len(marks) != 1 and (separator == ";") == ("," in doubtful[0]):
                marks = ["," if separator == ";" else "."]
            if len(marks) != 1:
                raise InputError(
                    f"{where}: '{doubtful[0]}' in column {name} could have a decimal mark or a thousands mark. "
                    "Name the decimal mark with --decimal . or --decimal ,"
                )
        plain = text.str.replace_all(rf"[^\w+\-{marks[0]}]", "").str.replace(",", ".", literal=True)
        whole = plain.cast(pl.Int64, strict=False)
        columns[name] = whole if whole.null_count() == plain.null_count() else plain.cast(pl.Float64)
        if marks == [","]:
            notes += [note for note in ["Its numbers have decimal commas."] if note not in notes]
    return pl.DataFrame(columns)


def _plain_number(column: pl.Series, separator: str, options: ReaderOptions) -> pl.Series | None:
    """The column as numbers, if it is written the way programs write them and can mean nothing else."""
    number = column.cast(pl.Float64, strict=False)
    if number.null_count() > column.null_count() or not column.count():
        return None
    if (whole := column.cast(pl.Int64, strict=False)).null_count() == column.null_count():
        return None if column.str.contains(r"^0\d").any() else whole
    grouped = (separator != "," or options.decimal == ",") and column.str.contains(_pattern(",")).all()
    return None if grouped or column.str.contains(r"^\d{16,}$").all() else number.fill_nan(None)


def _refuse_stray_text(present: pl.Series, where: str) -> None:
    """A few words in a column of measurements would silently turn every number into a category."""
    numeric = present.str.contains(_pattern(".")) | present.str.contains(_pattern(","))
    numbers = present.filter(numeric)
    measured = numbers.str.contains("[.,]").sum() > len(numbers) / 2 and numbers.n_unique() > 10
    if measured and len(numbers) >= 0.9 * len(present):
        stray = present.filter(~numeric if len(numbers) < len(present) else ~present.str.contains(_pattern(".")))
        if len(stray):
            raise InputError(
                f"{where}: column {present.name} holds numbers such as {numbers[0]}, but also '{stray[0]}'. "
                "Correct or empty such cells."
            )


def time_of_day(column: pl.Series) -> pl.Series | None:
    """The column as times, if it holds nothing else. A spreadsheet keeps them on the day before its calendar starts."""
    present = column.drop_nulls()
    if column.dtype == pl.Time or (column.dtype == pl.Datetime and len(present) and (present.dt.year() < 1900).all()):
        return column.cast(pl.Time)
    if column.dtype != pl.String or not len(present) or not present.str.contains(r"^\d\d?:\d\d").all():
        return None
    text = pl.lit(column).str.normalize("NFKC").str.replace(r"(?i) ?([ap])\.?m\.?$", " ${1}M").str.to_uppercase()
    tries = [text.str.to_time(layout[1:], strict=False) for layout in _TIMES if layout.startswith(" ")]
    parsed = pl.select(pl.coalesce(tries).alias(column.name)).to_series()
    return parsed if parsed.count() == len(present) else None


def _dates(text: pl.Series, where: str, options: ReaderOptions) -> pl.Series | None:
    present = text.drop_nulls()
    shape = r"^(\d{1,4}[-/. ]+(\d{1,2}|[A-Za-z]+)[-/. ]\d{1,4}|[A-Za-z]+ \d{1,2}, \d{4})([ T]\d{1,2}:.*)?$"
    if not len(present) or not present.str.contains(shape).all():
        return None
    year = "Y" if present.str.contains(r"\d{4}").all() else "y"
    readings = {}
    for order, layout in _ORDERS.items():
        days = [layout.format(mark, year) for mark in ("/.-" if order == "day" else "/-")]
        days = [day for day in _ISO if ("%Y" in day) == (year == "Y")] + days
        # Where the year comes first it has four digits: a short first number is never one.
        years_first = text.str.contains(r"^\d{4}")
        tries = [
            pl.when(pl.lit(years_first) == day.startswith("%Y")).then(
                pl.lit(text).str.to_datetime(day + time, strict=False, time_unit="us").dt.replace_time_zone(None)
            )
            for day in days
            for time in (_TIMES if present.str.contains(":").any() else [""])
        ]
        parsed = pl.select(pl.coalesce(tries).alias(text.name)).to_series()
        if parsed.null_count() == text.null_count():
            readings[order] = parsed
    if len(readings) == 2 and not readings["day"].equals(readings["month"]):
        if options.date_order not in readings:
            example = text.filter(readings["day"] != readings["month"])[0]
            raise InputError(
                f"{where}: '{example}' in column {text.name} could start with the day or the month. "
                "Settle it with --date-order day or --date-order month."
            )
        return readings[options.date_order]
    return next(iter(readings.values()), None)
