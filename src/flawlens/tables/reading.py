"""The one reader of tables: CSV as people and spreadsheets save it, Excel workbooks, Parquet and frames."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flawlens.errors import InputError, reading
from flawlens.options import ReaderOptions
from flawlens.runtime.text import read_bytes, read_text
from flawlens.tables.cells import typed
from flawlens.tables.clashes import name_beside
from flawlens.words import count, listing

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = ",;\t|"
_UNIT = (
    r"(?i)[(\[]\D+[)\]]|([nµμumck]?(m|g|s|n|nm|pa|v|a|w|l|hz)|in|inch(es)?|mils?|microns?|px|pixels?|deg(rees?)?|rad"
    r"|°[cf]?|%|ppm|bar|psi|lbs?|rpm|sec|min|h|hr[bc]|pcs)[²³]?(/\w+)?"
)
_HEAD = 60  # rows that decide the separator and the header


class Table(NamedTuple):
    frame: pl.DataFrame
    where: str
    notes: list[str]
    units: Mapping[str, str] = {}  #: by column, from a row under the header

    def column(self, wanted: str, option: str) -> str:
        """The name of the column that an option asks for, in any case."""
        names = self.frame.columns
        found = [name for name in names if name == wanted] or [n for n in names if n.lower() == wanted.strip().lower()]
        if len(found) != 1:
            raise InputError(f"{self.where}: {option} {wanted} is not one of its columns ({listing(names, 12)}).")
        return found[0]


def read_table(source: object, options: ReaderOptions, *, raw: bool = False) -> Table:
    """Read a file, or take a Polars or pandas frame. With `raw`, the cells of a text file stay text."""
    if not isinstance(source, str | Path):
        return Table(_held(source, options), "The table", [])
    path, notes = Path(source), list[str]()
    with reading(path, pl.exceptions.PolarsError, csv.Error):
        if path.suffix.lower() in (".parquet", ".pq"):
            return Table(_held(pl.read_parquet(read_bytes(path)), options), str(path), notes)
        cells, separator = _sheet(path, notes) if path.suffix.lower() in WORKBOOKS else _text(path, options, notes)
        frame = _below_header(cells, path, notes)
        if units := _units(frame.head(_HEAD)):
            notes.append("The row under the header: taken as units.")
            frame = frame.slice(1)
        return Table(frame if raw else typed(frame, str(path), separator, options, notes), str(path), notes, units)


def _held(source: Any, options: ReaderOptions) -> pl.DataFrame:
    with reading("The table", TypeError, ValueError, pl.exceptions.PolarsError):
        if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
            frame = source.reset_index() if any(source.index.names) else source
            source = [_from_pandas(str(name), column, options) for name, column in frame.items()]
        table = source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source, strict=False)
    return pl.DataFrame([_plain(column) for column in table if column.dtype not in (pl.Binary, pl.Object)])


def _plain(column: pl.Series) -> pl.Series:
    column = column.alias(_literal(column.name))
    if column.dtype == pl.Duration:
        return column.dt.total_milliseconds() / 1000
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return column.fill_nan(None) if column.dtype.is_float() else column


def _literal(name: str) -> str:
    """A column's name, changed if Polars would take it for a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return name_beside(name, [name]) if is_pattern else name


def _from_pandas(name: str, column: Any, options: ReaderOptions) -> pl.Series:
    """Polars' own conversion needs pyarrow for text, and fails on intervals and on cells of mixed types."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
        return pl.Series(name, column.to_numpy())
    values = [None if absent else value for value, absent in zip(column.tolist(), column.isna(), strict=True)]
    present = [value for value in values if value is not None]
    if any(all(isinstance(value, kind) for value in present) for kind in (str, Real, date, timedelta, list)):
        return pl.Series(name, values, strict=False)
    text = pl.DataFrame({name: [None if value is None else str(value) for value in values]})
    return typed(text, "The table", ",", options, []).to_series()


def _sheet(path: Path, notes: list[str]) -> tuple[pl.DataFrame, str]:
    """The cells of the largest sheet, as text."""
    import fastexcel

    with reading(path, fastexcel.FastExcelError):
        book = fastexcel.read_excel(read_bytes(path))
        sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
        sheet = max(sheets, key=lambda sheet: (sheet.visible == "visible", sheet.height * sheet.width))
        if len(sheets) > 1:
            notes.append(f"Of its {len(sheets)} sheets the largest, '{sheet.name}', was read.")
        return pl.DataFrame(sheet), ","


def _text(path: Path, options: ReaderOptions, notes: list[str]) -> tuple[pl.DataFrame, str]:
    text, encoding = read_text(path, options.encoding)
    notes.append(f"Its text is {encoding.replace('_', '-')} (--encoding overrides).")
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if text[:4].lower() == "sep=":
        text = text.partition("\n")[2]
    csv.field_size_limit(2**31 - 1)

    def rows(separator: str, start: str) -> "csv.Reader":  # type: ignore[name-defined]
        return csv.reader(io.StringIO(start), delimiter=separator, skipinitialspace=True, strict=start is text)

    def fit(separator: str) -> tuple[int, bool, int]:
        widths = Counter(len(row) for row in islice(rows(separator, text[:500_000] + "\n"), _HEAD) if len(row) > 1)
        width, agreeing = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        return agreeing, separator != ",", width

    separator = max(_SEPARATORS, key=fit)
    if '"' in text:
        parsed = list(rows(separator, text))
        width = max(map(len, parsed), default=0)
        padded = [row + [""] * (width - len(row)) for row in parsed]
        return pl.DataFrame(padded, dict.fromkeys(map(str, range(width)), pl.String), orient="row"), separator
    width = 1 + max(line.count(separator) for line in text.split("\n"))
    heading = separator.join(map(str, range(width)))
    return pl.read_csv(f"{heading}\n{text}".encode(), separator=separator, infer_schema=False), separator


def _below_header(cells: pl.DataFrame, path: Path, notes: list[str]) -> pl.DataFrame:
    """Drop empty rows and columns and any title, and name the columns by the first full row."""
    if cells.width:
        cells = cells.select(pl.all().cast(pl.String).str.strip_chars().replace("", None))
        cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
        cells = cells.select(column for column in cells if column.null_count() < len(column))
    if len(cells) < 2:
        raise InputError(f"{path}: it has no rows under a header.")
    first = _header_row(cells.head(_HEAD).rows())
    if first:
        notes.append(f"{count(first, 'row')} above the header: taken as a title.")
    header, body = cells.row(first), cells.slice(first + 1)
    body = body.filter(~pl.all_horizontal(pl.nth(at).eq_missing(name) for at, name in enumerate(header)))
    last = max(at for at, name in enumerate(header) if name)
    for column in body.get_columns()[last + 1 :]:
        if 0 < len(values := column.drop_nulls()) < len(body):
            row = listing((cell for cell in body.filter(column.is_not_null()).row(0) if cell), 3)
            raise InputError(f"{path}: the row with {row} has more cells than the header ('{values[0]}' is left over).")
    names = [_literal(name or f"column_{at + 1}") for at, name in enumerate(header)]
    if twice := [name for name, number in Counter(names).items() if number > 1]:
        raise InputError(f"{path}: two columns are called '{twice[0]}'. Rename one.")
    body.columns = names
    return body.select(body[name] for name, given in zip(names, header, strict=True) if given or body[name].count())


def _units(rows: pl.DataFrame) -> dict[str, str]:
    """The first row, if it holds no digit, and nothing but units above the columns of numbers."""
    if len(rows) < 2 or any(re.search(r"\d", cell or "") for cell in rows.row(0)):
        return {}
    cells = {one.name: one[0] for one in rows if one[0] and one[1:].str.contains(r"^[+-]?[\d.,]+$").mean() == 1}
    cells = {name: cell for name, cell in cells.items() if not re.fullmatch(r"(?i)(units?|einheit):?|-", cell)}
    known = all(re.fullmatch(_UNIT, cell) for cell in cells.values())
    return {name: cell.strip("()[] ") for name, cell in cells.items() if known}


def _header_row(rows: list[tuple[str | None, ...]]) -> int:
    """The first row as full as most, or the one above it where a column has no name."""
    filled = [sum(cell is not None for cell in row) for row in rows]
    usual = min(max(filled), max(2, sorted(filled)[len(filled) * 3 // 4]))
    first = next(at for at, number in enumerate(filled) if number >= usual)
    if first and filled[first - 1] >= max(2, usual / 2):
        numbers = [[any(map(str.isdigit, cell or "")) for cell in row] for row in rows[first : first + 2]]
        if rows[first - 1][0] is None or (any(numbers[0]) and numbers[0] == numbers[-1]):
            return first - 1
    return first
