"""The one reader of tables: CSV as people and spreadsheets save it, workbooks, Parquet, Q-DAS files and frames."""

from pathlib import Path

import polars as pl

from flawlens.errors import InputError, reading
from flawlens.options import ReaderOptions
from flawlens.runtime.text import read_bytes
from flawlens.tables import layout, summary_rows, times
from flawlens.tables.cells import typed
from flawlens.tables.formats import delimited, frames
from flawlens.tables.formats.grid import Grid
from flawlens.tables.table import Table
from flawlens.words import listing

__all__ = ["PARQUET", "QDAS", "WORKBOOKS", "Table", "has_types", "read_table", "without_summaries"]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
QDAS = (".dfq", ".dfd", ".dfx")

_START = 4096  # bytes, which hold a text's first row
_WORKBOOK_SIGNATURES = (b"PK\x03", b"\xd0\xcf")


def read_table(source: object, options: ReaderOptions, *, raw: bool = False, of_labels: bool = False) -> Table:
    """Read a file, or take a Polars or pandas frame.

    In a table `of_labels`, only a plain total is left out. With `raw`, such a file's cells also stay text.
    """
    if not isinstance(source, str | Path):
        return _on_one_clock(Table(frames.take(source, options), frames.IN_MEMORY, []))
    path = Path(source)
    suffix = path.suffix.lower()
    with reading(path, pl.exceptions.PolarsError):
        if suffix in PARQUET:
            return _on_one_clock(Table(frames.read_parquet(path), str(path), []))
        if suffix in QDAS:
            from flawlens.tables.formats import dfq

            return dfq.read(path, options.encoding)
        grid = _grid(path, options)
        body = layout.body_of(grid, path)
        table = Table(body.cells, str(path), grid.notes + body.notes)
        if of_labels or raw:
            readings = summary_rows.find_labels(body.cells)
        else:
            layout.require_names(body.cells.columns, path)
            readings = summary_rows.find(body.cells, body.follows_empty_row, body.starts)
        table = _only(readings, table)
        if raw:
            return table
        stored = None if body.numbers is None else body.numbers.filter(readings.rows)
        columns = typed(table.frame, table.where, options, separator=grid.separator, stored=stored)
        return _on_one_clock(table._replace(frame=columns.frame, notes=table.notes + columns.notes))


def has_types(source: object) -> bool:
    """Whether a table's columns come with their types, so that `read_table` leaves its rows as they are."""
    return not isinstance(source, str | Path) or Path(source).suffix.lower() in PARQUET


def without_summaries(table: Table, options: ReaderOptions) -> Table:
    """A frame that was made from a sheet, less the rows that `read_table` would have left out of the sheet."""
    flat = table.frame.select(column for column in table.frame if not column.dtype.is_nested())
    if pl.String not in flat.dtypes:
        return table
    readings = summary_rows.find(flat, pl.repeat(False, len(flat), eager=True))
    if readings.rows.all() and not readings.doubtful:
        return table
    table = _only(readings, table)
    retyped = typed(table.frame.select(pl.selectors.string()), table.where, options)  # titles made them text
    return _on_one_clock(table._replace(frame=table.frame.with_columns(retyped.frame)))


def _grid(path: Path, options: ReaderOptions) -> Grid:
    if path.suffix.lower() not in WORKBOOKS or _is_text_called_xls(path):
        return delimited.read(path, options.encoding)
    from flawlens.tables.formats import workbooks

    return workbooks.read(path)


def _is_text_called_xls(path: Path) -> bool:
    """Measuring machines call their text so, for Excel to open it."""
    if path.suffix.lower() != ".xls":
        return False
    start = read_bytes(path)[:_START].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \r\n")
    if start.startswith(b"<"):
        raise InputError(f"{path}: this is a web page or XML, not a workbook. Open it in Excel, and save it as .xlsx.")
    return b"\n" in start and not start.startswith(_WORKBOOK_SIGNATURES)


def _only(readings: summary_rows.Readings, table: Table) -> Table:
    if readings.doubtful:
        raise InputError(
            f"{table.where}: these rows are unlike the rest, and may be parts, or limits or statistics: "
            f"{listing(readings.doubtful, 6)}. Delete the rows that are no part's. If all are parts, add a first "
            "column that numbers them."
        )
    frame = table.frame.filter(readings.rows)
    return table._replace(frame=frame, units=readings.units, notes=table.notes + readings.notes)


def _on_one_clock(table: Table) -> Table:
    """Times with zones as plain timestamps, on the clock of their first row."""
    aware = [times.of_aware(column) for column in table.frame if getattr(column.dtype, "time_zone", None)]
    frame = table.frame.with_columns(aware)
    zoned = {column.name: column for column in frame if times.has_zones(column)}
    return table._replace(
        frame=frame.with_columns(map(times.on_one_clock, zoned.values())),
        notes=table.notes + [times.note_on_zones(column) for column in zoned.values()],
        zoned_times={**table.zoned_times, **zoned},
    )
