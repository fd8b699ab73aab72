"""Excel and OpenDocument workbooks, each cell as what it is stored as."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from flawlens.errors import InputError
from flawlens.runtime.text import read_bytes
from flawlens.tables.formats import workbook_parts
from flawlens.tables.formats.grid import Grid, address
from flawlens.tables.formats.workbook_parts import SheetFacts, Span
from flawlens.words import count, listing

#: What unpacking and parsing raise on bytes that are not what they should be.
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError)
_MALFORMED = (SyntaxError, ValueError, LookupError, RuntimeError, OverflowError)


class _Sheet(NamedTuple):
    place: int
    cells: CalamineSheet
    filled: int


def read(path: Path) -> Grid:
    """The visible sheet with the most filled cells."""
    content = read_bytes(path)
    with _refusing_damage(path):
        facts = workbook_parts.survey(content, path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        is_ods = b"opendocument" in content[:100]
        sheet = max(_visible_sheets(book, is_ods, path), key=lambda sheet: sheet.filled, default=None)
        if sheet is None or not sheet.filled:
            raise InputError(f"{path}: it has no rows on any visible sheet.")
        rows = sheet.cells.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        own = facts.get(sheet.place, SheetFacts())
        spans = own.spans if is_ods else _spans(sheet.cells)
    columns = [list(column) for column in zip(*rows, strict=True)]
    notes = _other_sheets(book, sheet.cells.name) + _empty_failed_cells(columns, own.uncalculated)
    notes += _fill_merged_cells(columns, spans)
    numbers = pl.DataFrame({str(place): _numbers(column) for place, column in enumerate(columns)})
    cells = pl.DataFrame([_texts(column, stored) for column, stored in zip(columns, numbers, strict=True)])
    return Grid(cells=cells, numbers=numbers, notes=notes)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PasswordError as error:
        raise InputError(f"{path}: this workbook has a password. Save a copy without one.") from error
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # Rust's, which cannot be imported
        if not is_panic and not isinstance(error, _DAMAGE + _MALFORMED):
            raise
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: this workbook is damaged, or is none ({cause}). Save it again.") from error


def _visible_sheets(book: CalamineWorkbook, is_ods: bool, path: Path) -> Iterator[_Sheet]:
    for place, about in enumerate(book.sheets_metadata):
        if about.visible != SheetVisibleEnum.Visible or about.typ != SheetTypeEnum.WorkSheet:
            continue
        cells = book.get_sheet_by_index(place, load_merged_cells=not is_ods)
        if cells.end is None:
            continue
        filled = sum(len(row) - row.count("") for row in cells.iter_rows())
        last_row, last_column = cells.end
        where = f"{path}: sheet '{about.name}'"
        workbook_parts.require_compact(last_row=last_row, last_column=last_column, held=filled, where=where)
        yield _Sheet(place, cells, filled)


def _other_sheets(book: CalamineWorkbook, chosen: str) -> list[str]:
    others = [f"'{name}'" for name in book.sheet_names if name != chosen]
    if not others:
        return []
    return [f"Of its {len(others) + 1} sheets the largest visible one, '{chosen}', was read, not {listing(others, 3)}."]


def _spans(sheet: CalamineSheet) -> list[Span]:
    """Cells that are merged across columns stay in the first: a title is no header, and a reading counts once."""
    return [Span(left, top, bottom) for (top, left), (bottom, _) in sheet.merged_cell_ranges]


def _empty_failed_cells(columns: Sequence[list[object]], uncalculated: list[tuple[int, int]]) -> list[str]:
    """Empty the errors, and the formulas that were never calculated. Gives a note on each kind."""
    errors = [
        (row, place)
        for place, column in enumerate(columns)
        if CellError in set(map(type, column))
        for row, cell in enumerate(column)
        if isinstance(cell, CellError)
    ]
    notes = []
    kinds = {"an error such as #DIV/0!": errors, "a formula that no spreadsheet has calculated yet": uncalculated}
    for kind, places in kinds.items():
        for row, place in places:
            if place < len(columns) and row < len(columns[place]):
                columns[place][row] = None
        if places:
            notes.append(f"{count(len(places), 'cell')} with {kind}, from {address(*places[0])} on: taken as empty.")
    return notes


def _fill_merged_cells(columns: Sequence[list[object]], spans: list[Span]) -> list[str]:
    """Give a merged cell's value to each row that it covers."""
    tall = [span for span in spans if span.column < len(columns) and span.top < span.bottom]
    for span in tall:
        column = columns[span.column]
        covered = len(column[span.top : span.bottom + 1])
        column[span.top : span.bottom + 1] = column[span.top : span.top + 1] * covered
    return [f"{count(len(tall), 'merged cell')}: taken to hold for each row covered."] if tall else []


def _numbers(column: list[object]) -> pl.Series:
    """The cells that are stored as numbers, and durations in seconds."""
    values = [cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in column]
    numbers = [value if type(value) in (float, int) else None for value in values]
    return pl.Series(np.array(numbers, dtype=float), nan_to_null=True)


def _texts(column: list[object], numbers: pl.Series) -> pl.Series:
    """Each cell as a program would write it, with dates and times in ISO 8601."""
    others = [None if cell is None or type(cell) in (float, int, timedelta) else str(cell) for cell in column]
    written = numbers.cast(pl.String).str.strip_suffix(".0")
    return written.fill_null(pl.Series(others, dtype=pl.String))
