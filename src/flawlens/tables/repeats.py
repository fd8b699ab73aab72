"""Finding the columns whose values each stand for one thing with several rows. Only `roles` asks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from flawlens.runtime.arrays import Array
from flawlens.tables import vocabulary
from flawlens.tables.columns import FEW_GROUPS, FEWEST_ROWS, MOST_REPEATS, can_number_things
from flawlens.tables.likeness import Jumps, fail_together, joint_codes
from flawlens.tables.vocabulary import is_called

#: Where no name says so, things are known by being many, with a few rows each.
_FEWEST_THINGS = 30
_MOST_UNNAMED_REPEATS = 12
#: With more values for each row than this, only the odd row is repeated.
_NEARLY_UNIQUE = 0.9
#: How much more the rows of different things differ than those of one: where they are alike, and near copies.
_ALIKE = 1.5
_NEAR_COPIES = 4.0
_FEWEST_VALUES = 5  # fewer are a category, whatever the outcome
_FEWEST_VALUES_TO_BE_ALIKE = 10  # the jump between fewer is too uncertain for anything but near copies
#: A part's number starts again if, with its lot, it gives so many times more things, yet no more for each row.
_RESTARTS = 1.5
_MOST_PAIRS = 0.6
_MOST_RUNS_EACH = 1.05
#: The standard errors by which rows must agree in their outcome, once so many of the worst values are aside.
_TOGETHER = 1.5
_MOST_ASIDE = 3


@dataclass(frozen=True, eq=False)
class Key:
    """A column whose values may stand for things, or a part's number and then the lot in which it counts."""

    frame: pl.DataFrame
    columns: tuple[str, ...]

    @property
    def column(self) -> pl.Series:
        return self.frame[self.columns[0]]

    @cached_property
    def codes(self) -> Array:
        """The number of each row's thing. A row with an empty cell is a thing by itself."""
        return joint_codes(self.frame, self.columns)

    @cached_property
    def things(self) -> int:
        filled = self.frame.select(list(dict.fromkeys(self.columns))).drop_nulls()
        values = filled.to_series() if filled.width == 1 else filled.hash_rows()
        return values.n_unique() + len(self.frame) - len(filled)

    @property
    def named(self) -> bool:
        return _named_as_part(self.column.name)

    @property
    def mostly_repeats(self) -> bool:
        return self.things < _NEARLY_UNIQUE * len(self.frame)

    def splits(self, other: "Key") -> bool:
        """Whether some rows of one of the other's things have different values here."""
        if self.things == len(self.frame):
            return other.things < self.things
        return Key(self.frame, (*self.columns, *other.columns)).things > other.things


def many_things(column: pl.Series) -> bool:
    """Whether a column has many values with a few rows each, as serial numbers have."""
    fewest = max(_FEWEST_THINGS, len(column) / _MOST_UNNAMED_REPEATS)
    return fewest <= column.n_unique() < _NEARLY_UNIQUE * column.count()


def _named_as_part(name: str) -> bool:
    return is_called(name, vocabulary.PART) or is_called(name, vocabulary.MAYBE_PART)


def plain_keys(singles: Iterable[Key], jumps: Jumps, measurements: int) -> list[Key]:
    """The keys that plainly stand for things, by their name or their structure, the surest first.

    In a long table a thing has a row for each of the `measurements`, and those are no repeats.
    """
    found = []
    for single in singles:
        column = single.column
        if _named_as_part(column.name) and (can_number_things(column) or column.dtype.is_float()):
            key = with_its_lot(single, jumps)
        elif can_number_things(column):
            key = single
        else:
            continue
        if _is_plain(key, len(column) / measurements, jumps):
            found.append(key)
    return sorted(found, key=_doubt)


def doubtful_keys(frame: pl.DataFrame) -> Iterator[Key]:
    """The keys that may stand for things if the images bear it out, and the number of a table's only part."""
    for column in filter(can_number_things, frame):
        only_part = _named_as_part(column.name) and column.n_unique() == 1 < column.count()
        if only_part or many_things(column):
            yield Key(frame, (column.name,))


def _is_plain(key: Key, rows: float, jumps: Jumps) -> bool:
    column = key.column
    if key.named:
        if column.min() == column.max() or key.things == len(column):
            return False
        if rows <= MOST_REPEATS * key.things and not _has_fractions(column):
            return True
        return key.things >= _FEWEST_VALUES and jumps.of(key.columns) >= _NEAR_COPIES
    values = key.things - column.null_count()
    if values == column.count() or values < max(_FEWEST_THINGS, rows / _MOST_UNNAMED_REPEATS):
        return False
    if column.dtype == pl.String:
        return True
    # Whole numbers may as well be readings.
    return values < _NEARLY_UNIQUE * column.count() and jumps.of(key.columns) >= _NEAR_COPIES


def _has_fractions(column: pl.Series) -> bool:
    return column.dtype.is_float() and bool((column % 1 != 0).any())


def _doubt(key: Key) -> tuple[bool, int, int]:
    """Of columns called so, the finest is the part and the others are its types. Of the rest, the coarsest is safe."""
    seldom_repeats = not key.mostly_repeats
    if is_called(key.column.name, vocabulary.PART):
        return seldom_repeats, 0, -key.things
    if key.named:
        return seldom_repeats, 1, -key.things
    return seldom_repeats, 2, key.things


def with_its_lot(alone: Key, jumps: Jumps) -> Key:
    """A part's number, together with its lot if it starts again in each.

    No part is in two lots, but it may be under two cameras. So a column with another name than a lot's counts
    only if it takes both to make the rows alike.
    """
    if not alone.mostly_repeats:
        return alone
    for pair in _pairs(alone):
        is_lot = is_called(pair.columns[1], vocabulary.LOT)
        if not is_lot and (jumps.of(pair.columns) < _NEAR_COPIES or jumps.of(alone.columns) >= _ALIKE):
            continue
        if _restarts(alone, pair):
            return pair
    return alone


def _pairs(part: Key) -> Iterator[Key]:
    """A part's number with each column that could be its lot."""
    for lot in part.frame.drop(part.columns):
        if not lot.dtype.is_float() and not lot.dtype.is_nested():
            yield Key(part.frame, (*part.columns, lot.name))


def _restarts(part: Key, pair: Key) -> bool:
    lots = pair.frame[pair.columns[1]].n_unique()
    fewest = _RESTARTS * max(part.things, lots)
    most = _MOST_PAIRS * len(pair.frame)
    return lots > 1 and fewest < most and fewest < pair.things < most


def key_by_outcome(frame: pl.DataFrame, failed: Array, plain: Key | None) -> Key | None:
    """The key by which the rows fail together the most. It never parts the rows of a `plain` key's things."""
    jumps = Jumps(frame)
    found = [plain] if plain else []
    for key in _repeated(frame):
        if plain and (key.things >= plain.things or key.splits(plain)):
            continue
        if _stands_for_things(key, jumps.of(key.columns), failed):
            found.append(key)
    return max(found, key=lambda key: fail_together(key.codes, failed), default=None)


def _repeated(frame: pl.DataFrame) -> Iterator[Key]:
    """Each column whose values repeat, and each part's number with what may be its lot."""
    parts = []
    for column in frame:
        named = _named_as_part(column.name)
        most = 1 if named or column.dtype == pl.String else _NEARLY_UNIQUE
        if column.dtype.is_nested() or not 1 < column.n_unique() < most * column.count():
            continue
        key = Key(frame, (column.name,))
        if key.things >= _FEWEST_VALUES:
            yield key
        if named:
            parts.append(key)
    for part in parts:
        yield from (pair for pair in _pairs(part) if _restarts(part, pair))


def _stands_for_things(key: Key, jump: float, failed: Array) -> bool:
    """Many things whose rows are near copies need no more evidence.

    A column that only looks like things may as well be a cause, such as a mould's cavity. It counts if its values
    have too few rows for that, or if the failures go by it throughout.
    """
    if jump >= _NEAR_COPIES and (key.named or key.things >= FEW_GROUPS):
        return True
    looks_so = _looks_like_things(key)
    if looks_so and len(key.frame) < FEWEST_ROWS * key.things:
        return True
    alike = jump >= (_ALIKE if key.things >= _FEWEST_VALUES_TO_BE_ALIKE else _NEAR_COPIES)
    return (looks_so or alike) and fail_together(key.codes, failed, _MOST_ASIDE) >= _TOGETHER


def _looks_like_things(key: Key) -> bool:
    if key.named or (key.column.dtype == pl.String and key.things >= _FEWEST_THINGS):
        return True
    in_runs = np.count_nonzero(np.diff(key.codes)) < _MOST_RUNS_EACH * key.things
    return many_things(key.column) and bool(in_runs)
