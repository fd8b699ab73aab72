"""Tables whose columns already have types: Parquet files, and Polars or pandas frames."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, timedelta
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flawlens.errors import InputError, reading
from flawlens.options import ReaderOptions
from flawlens.runtime.text import read_bytes
from flawlens.tables.cells import typed
from flawlens.tables.clashes import literal_name
from flawlens.tables.formats.grid import is_too_sparse

IN_MEMORY = "The table"
_STANDARD_ERROR = 2
_CELLS_FOR_EACH_ROW = 2  # what is worked out for a row, besides its own cells


def read_parquet(path: Path) -> pl.DataFrame:
    content = read_bytes(path)
    try:
        with _without_rusts_backtrace():
            stated = pl.scan_parquet(content)
            rows = stated.select(pl.len()).collect().item()
            if is_too_sparse(rows * (len(stated.collect_schema()) + _CELLS_FOR_EACH_ROW), len(content)):
                raise InputError(f"{path}: it states {rows:,} rows, which is past the limit for a file of this size.")
            return _plain_columns(stated.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path}: this Parquet file is damaged, or is none. Export it again.") from error


@contextmanager
def _without_rusts_backtrace() -> Iterator[None]:
    """Polars panics on some damaged files, and prints that straight to the process's standard error."""
    with ExitStack() as restore:
        with suppress(OSError):  # a program without a console has no standard error
            kept = os.dup(_STANDARD_ERROR)
            restore.callback(os.close, kept)
            restore.callback(os.dup2, kept, _STANDARD_ERROR)
            os.dup2(restore.enter_context(Path(os.devnull).open("wb")).fileno(), _STANDARD_ERROR)
        yield


def take(source: Any, options: ReaderOptions) -> pl.DataFrame:
    """A frame, or anything that Polars makes one of."""
    with reading(IN_MEMORY, TypeError, ValueError, pl.exceptions.PolarsError):
        if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
            frame = source.reset_index() if any(source.index.names) else source
            source = [_from_pandas(str(name), column, options) for name, column in frame.items()]
        table = source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source, strict=False)
    return _plain_columns(table)


def _plain_columns(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_plain(column) for column in frame if column.dtype not in (pl.Binary, pl.Object)])


def _plain(column: pl.Series) -> pl.Series:
    column = column.alias(literal_name(column.name))
    if column.dtype == pl.Duration:
        return column.dt.total_milliseconds() / 1000
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return column.fill_nan(None) if column.dtype.is_float() else column


def _from_pandas(name: str, column: Any, options: ReaderOptions) -> pl.Series:
    """Polars' own conversion needs pyarrow for text, and fails on intervals and on cells of mixed types."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
        return pl.Series(name, column.to_numpy())
    values = [None if absent else value for value, absent in zip(column.tolist(), column.isna(), strict=True)]
    present = [value for value in values if value is not None]
    if any(all(isinstance(value, kind) for value in present) for kind in (str, Real, timedelta, list)):
        return pl.Series(name, values, strict=False)
    # Polars would turn times with a fixed offset into UTC, so those go by way of their text.
    if all(isinstance(value, date) and getattr(value, "tzinfo", None) is None for value in present):
        return pl.Series(name, values, strict=False)
    text = pl.DataFrame({name: [None if value is None else str(value) for value in values]})
    return typed(text, IN_MEMORY, options).frame.to_series()
