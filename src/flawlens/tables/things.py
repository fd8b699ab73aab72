"""What the rows of a table are rows of: its parts and its groups, by names and structure. Only `roles` asks."""

import polars as pl

from flawlens.tables import repeats, vocabulary
from flawlens.tables.columns import FEW_GROUPS, can_number_things
from flawlens.tables.likeness import Jumps
from flawlens.tables.repeats import Key
from flawlens.tables.vocabulary import first_called, is_called

_MOST_GROUPS_EACH = 1.05  # a thing lies inside a group, give or take a slip in the records
_FIRST_ROWS = 10_000


class Things:
    """The keys of one table. `measurement` is its column of measurements, if it is a long one."""

    def __init__(self, frame: pl.DataFrame, measurement: str | None) -> None:
        self.frame = frame
        measurements = 1
        if measurement:
            self.frame = frame.drop(_of_measurement(frame, measurement))
            measurements = frame[measurement].n_unique()
        self._singles = {name: Key(self.frame, (name,)) for name in self.frame.columns}
        self._jumps = Jumps(self.frame)
        self.keys = repeats.plain_keys(self._singles.values(), self._jumps, measurements)
        self.plain = next(iter(self.keys), None)

    def called(self, pattern: str) -> Key | None:
        usable = (column.name for column in self.frame if not column.dtype.is_nested() and column.count())
        name = first_called(usable, pattern)
        return self._singles[name] if name else None

    def part(self) -> Key | None:
        """A column that is called so, the one with a few rows each first; else many things under another name."""
        if self.plain and is_called(self.plain.column.name, vocabulary.PART):
            return self.plain
        if one_part := self.called(vocabulary.ONE_PART):
            return repeats.with_its_lot(one_part, self._jumps)
        called = self.called(vocabulary.PART)
        if called and not called.mostly_repeats:
            return called
        return next((key for key in self.keys if not is_called(key.column.name, vocabulary.ANY_IMAGE)), None)

    def group(self) -> Key | None:
        """A column called group or image whose values repeat; else the things with several rows each."""
        labelled = self.labelled()
        if labelled and labelled.things < len(self.frame):
            return labelled
        return self.plain

    def labelled(self) -> Key | None:
        """The column called group, or else image, unless it is only a category or a view of the things."""
        for pattern in (vocabulary.GROUP, vocabulary.IMAGE):
            key = self.called(pattern)
            if key and not self._gives_way(key):
                return key
        return None

    def _gives_way(self, key: Key) -> bool:
        if not self.plain or not key.splits(self.plain):
            return False
        return self.plain.named or key.things == len(self.frame) or self.may_be_category(key)

    def may_be_category(self, key: Key) -> bool:
        return key.things < FEW_GROUPS and not self.inside(key)

    def inside(self, group: Key) -> Key | None:
        """The images, or else the things, of which each group holds several."""
        for key in filter(None, [self.called(vocabulary.IMAGE), *self.keys]):
            both = group.frame.n_unique(list(dict.fromkeys([*group.columns, *key.columns])))
            if group.column.n_unique() < both <= _MOST_GROUPS_EACH * key.things:
                return key
        return None


def _of_measurement(frame: pl.DataFrame, measurement: str) -> list[str]:
    """The columns that describe the measurement and not the part, as its unit does."""
    measurements = frame[measurement].n_unique()
    few_valued = [column.name for column in frame if can_number_things(column)]
    few_valued = [name for name in few_valued if name != measurement and _has_at_most(frame[name], measurements)]
    return [measurement, *(name for name in few_valued if frame.n_unique([measurement, name]) == measurements)]


def _has_at_most(column: pl.Series, values: int) -> bool:
    """The first rows mostly settle it."""
    return column.head(_FIRST_ROWS).n_unique() <= values and column.n_unique() <= values
