"""CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from flawlens.errors import InputError, reading
from flawlens.runtime.text import read_text
from flawlens.tables.formats.grid import MOST_COLUMNS, Grid, is_too_sparse

_SEPARATORS = ",;\t|"
_FIRST_ROWS = 60  # they decide the separator
_FIRST_CHARACTERS = 500_000
_LONGEST_CELL = 2**31 - 1
_DECIMAL_COMMA = r" *[-+−(]?[\d.]+,\d+([eE][+-]?\d+)?[-)]? *"
_END_OF_FILE = "\x1a"  # as DOS marks it


def read(path: Path, encoding: str | None) -> Grid:
    text, notes = read_text(path, encoding)
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip(_END_OF_FILE)
    csv.field_size_limit(_LONGEST_CELL)
    with reading(path, csv.Error):
        declared = re.match(r'(?i)"?sep=(.)"?.*\n', text)
        if declared:
            text = "\n" + text[declared.end() :]  # the rows keep their numbers
        separator = declared[1] if declared else _separator(text[:_FIRST_CHARACTERS])
        split = _split_quoted if '"' in text else _split_plain
        cells, fields = split(text, separator, path)
    return Grid(cells=cells, fields=fields, separator=separator, notes=notes)


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(start: str) -> str:
    """The one that cuts most rows alike. In a tie a comma loses, since it may be a decimal mark."""
    if _is_column_of_decimal_commas(start):
        return ";"

    def fit(separator: str) -> tuple[int, bool, int]:
        rows = islice(_rows(start + "\n", separator, strict=False), _FIRST_ROWS)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        return widths[width], separator != ",", width

    return max((separator for separator in _SEPARATORS if separator in start), key=fit, default=",")


def _is_column_of_decimal_commas(start: str) -> bool:
    """One name over numbers such as 10,02."""
    header, *lines = start.strip().split("\n", _FIRST_ROWS)[:_FIRST_ROWS]
    if any(separator in header for separator in _SEPARATORS):
        return False
    with_comma = [line for line in lines if "," in line]
    return bool(with_comma) and all(re.fullmatch(_DECIMAL_COMMA, line) for line in with_comma)


def _split_plain(text: str, separator: str, path: Path) -> tuple[pl.DataFrame, pl.Series]:
    """The cells, and each row's number of fields."""
    lines = pl.Series([text.rstrip("\n")]).str.split("\n").explode()
    fields = lines.str.count_matches(separator, literal=True) + 1
    used = lines.str.strip_chars_end(separator + " ").str.count_matches(separator, literal=True) + 1
    names = _column_names(used, len(text), path)
    content = f"{separator.join(names)}\n{text}".encode()
    cells = pl.read_csv(content, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    return cells.head(len(lines)), fields


def _split_quoted(text: str, separator: str, path: Path) -> tuple[pl.DataFrame, pl.Series]:
    """As `_split_plain`. Polars' own reader takes no space before a quote, and no quote inside a cell."""
    rows = list(_rows(text, separator, strict=True))
    fields = pl.Series([len(row) for row in rows])
    for row in rows:
        while row and not row[-1]:
            row.pop()
    names = _column_names(pl.Series([len(row) or 1 for row in rows]), len(text), path)
    for row in rows:
        row.extend([""] * (len(names) - len(row)))
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row"), fields


def _column_names(used: pl.Series, characters: int, path: Path) -> list[str]:
    """A name for each column of the longest row, given how far each row is `used`."""
    longest = used.arg_max() or 0
    width = used[longest]
    if width > MOST_COLUMNS or is_too_sparse(width * len(used), characters):
        raise InputError(
            f"{path}: row {longest + 1:,} has {width:,} cells, which is past the limit for a file of this size. "
            "Delete the stray cells at its end."
        )
    return [str(column) for column in range(width)]
