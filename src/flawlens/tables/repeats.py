"""Finding the rows of a table that repeat one thing, where the user has not said which do."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from flawlens.runtime.arrays import Array, nested
from flawlens.tables.clashes import users_name
from flawlens.tables.columns import FEWEST_ROWS, codes_of

_THING = re.compile(r"(part|serial|sn|piece|specimen|sample|item|unit)[ _-]?(id|no|nr|number|serial)?\.?", re.I)
_FEWEST_THINGS, _MOST_ROWS_EACH = 30, 12
_FEWEST_VALUES = 5
_MOST_ROWS_TO_JUDGE = 5000
#: How much more the rows of different things differ than those of one: where they are alike, and near copies.
_ALIKE, _NEAR_COPIES = 1.5, 4.0


class Key(NamedTuple):
    """One or two columns, and the number of each row's values in them."""

    columns: tuple[str, ...]
    codes: Array


def named_as_things(name: str) -> bool:
    return bool(_THING.fullmatch(users_name(name)))


def many_things(column: pl.Series) -> bool:
    """Whether a column has many values with a few rows each, as serial numbers have."""
    return max(_FEWEST_THINGS, len(column) / _MOST_ROWS_EACH) <= column.n_unique() < 0.9 * column.count()


def orders(frame: pl.DataFrame) -> list[Array]:
    """Each row's place by each column along which failures may come in runs: times, and what may number things."""
    return [
        codes_of(column)
        for column in frame
        if column.dtype in (pl.Date, pl.Datetime)
        or ((column.dtype == pl.String or column.dtype.is_integer()) and (many_things(column) or _counts_rows(column)))
    ]


def _counts_rows(column: pl.Series) -> bool:
    return column.dtype.is_integer() and column.n_unique() == len(column)


def key(frame: pl.DataFrame, failed: Array) -> Key | None:
    """The columns whose values each stand for one thing with several rows, such as a part's number.

    Many things whose rows are near copies need no more evidence. A column that only looks like things, by its name
    or its values, may as well be a cause, such as a mould's cavity. It counts if its values have too few rows for
    that, or if the failures go by it throughout.
    """
    sample = np.random.default_rng(0).permutation(len(frame))[:_MOST_ROWS_TO_JUDGE]
    ranks = _ranks(frame[sample], pl.all())
    found = []
    for one in _keys(frame):
        things, first = int(one.codes.max()) + 1, frame[one.columns[0]]
        jump = _jump(ranks.drop(one.columns, strict=False), one.codes[sample])
        in_runs = np.count_nonzero(np.diff(one.codes)) < 1.05 * things
        named = named_as_things(first.name)
        looks_so = named or (first.dtype == pl.String and things >= _FEWEST_THINGS) or (many_things(first) and in_runs)
        alike = jump >= (_ALIKE if things >= 10 else _NEAR_COPIES)
        copies = jump >= _NEAR_COPIES and (named or things >= 20)
        too_small_for_causes = looks_so and len(frame) < FEWEST_ROWS * things
        if copies or too_small_for_causes or ((looks_so or alike) and _fail_together(one.codes, failed, 3) >= 1.5):
            found.append(one)
    # Of several, the one that matters is the one by which the rows fail together the most.
    return max(found, key=lambda one: _fail_together(one.codes, failed, 0), default=None)


def _keys(frame: pl.DataFrame) -> Iterator[Key]:
    """Each column whose values repeat. A part's number may start again in each lot, so it is tried with each too."""
    repeated = []
    for column in frame:
        names_rows = named_as_things(column.name) or column.dtype == pl.String
        if not column.dtype.is_nested() and 1 < column.n_unique() < (1 if names_rows else 0.9) * column.count():
            repeated.append(Key((column.name,), codes_of(column)))
    yield from (one for one in repeated if one.codes.max() + 1 >= _FEWEST_VALUES)
    for part in (one for one in repeated if named_as_things(one.columns[0])):
        for lot in (one for one in repeated if not frame[one.columns[0]].dtype.is_float()):
            both = nested(lot.codes, part.codes)
            if 1.5 * max(part.codes.max(), lot.codes.max()) < both.max() < 0.6 * len(frame):
                yield Key(part.columns + lot.columns, both)


def _jump(ranks: pl.DataFrame, codes: Array) -> float:
    """How much more rows differ between neighbouring values than within one. A measurement has no such jumps."""
    order = np.argsort(codes, kind="stable")
    same = np.diff(codes[order]) == 0
    if not ranks.width or not 10 <= same.sum() < len(same):
        return 1.0
    steps = _steps(ranks.to_numpy()[order])
    return float(steps[~same].mean() / max(steps[same].mean(), 1.0))


def _fail_together(codes: Array, failed: Array, most_aside: int) -> float:
    """By how many standard errors the rows of one value agree in their outcome.

    A single value that fails is a finding. So the worst can be set aside: one in twenty, up to `most_aside`.
    """
    rows, failures = np.bincount(codes), np.bincount(codes, failed)
    excess = (failures - rows * failed.mean()) / np.sqrt(rows)
    rest = np.argsort(excess, kind="stable")[: len(rows) - min(most_aside, max(1, len(rows) // 20))]
    rows, failures = rows[rest], failures[rest]
    rate = failures.sum() / rows.sum()
    pairs = np.square(failures - rows * rate) - failures * (1 - rate) ** 2 - (rows - failures) * rate**2
    return float(pairs.sum() / max(rate * (1 - rate) * np.sqrt(2.0 * rows @ (rows - 1)), 1e-9))


def runs_of_copies(frame: pl.DataFrame) -> Array | None:
    """Number the runs of rows that nearly repeat the one before, if the table is made of such runs.

    A series that only moves slowly has no breaks between them.
    """
    ranks = _ranks(frame, pl.selectors.numeric()).to_numpy()
    if ranks.shape[1] < 3 or len(ranks) < 20:
        return None
    steps = _steps(ranks) / max(2 * float(np.nansum(ranks.var(axis=0))), 1.0)  # 1 between any two rows
    breaks = steps > 0.25
    if breaks.sum() < 10 or breaks.mean() > 2 / 3 or np.median(steps[breaks]) < 0.7:
        return None
    return np.append(0, np.cumsum(breaks))


def _ranks(frame: pl.DataFrame, columns: pl.Expr) -> pl.DataFrame:
    """The columns on one scale."""
    usable = frame.select(name for name, kind in frame.schema.items() if not kind.is_nested() and kind != pl.Null)
    return usable.select(columns.rank().cast(pl.Float32).fill_null(strategy="mean"))


def _steps(ranks: Array) -> Array:
    """How far each row is from the one before."""
    return np.asarray(np.nansum(np.square(np.diff(ranks, axis=0)), axis=1))
