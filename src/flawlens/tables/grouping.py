"""What is known of each image beside its pixels: its metadata, its group and its part."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.imaging import repeat_shots
from flawlens.notes import Account
from flawlens.runtime.arrays import Array, nested
from flawlens.tables import metadata
from flawlens.tables.columns import codes_of
from flawlens.tables.reading import Table
from flawlens.tables.repeats import many_things, named_as_things, orders
from flawlens.words import count, natural

_LARGE = 16  # images in a group that is a lot, and not the shots of one thing


@dataclass(frozen=True)
class Images:
    """What is known of each image, in the order of the samples."""

    table: pl.DataFrame  #: image, group, then the metadata
    group: Array
    unit: Array  #: inside a large group, the images that show the same thing
    grouped_by: str | None
    part: Array
    parts_by: str | None
    metadata_row: Array | None = None

    @cached_property
    def repeats(self) -> Array:
        """The groups, with a large one cut into its units."""
        large = np.bincount(self.group)[self.group] > _LARGE
        return nested(self.group, np.where(large, self.unit, 0))

    @cached_property
    def sequences(self) -> tuple[Array, ...]:
        """Each image's place in the orders in which they may have been taken."""
        listed = [] if self.metadata_row is None else [self.metadata_row]
        return (*name_orders(self.table["image"].to_list()), *listed, *orders(self.table.drop("image", "group")))


def name_orders(names: list[str]) -> tuple[Array, ...]:
    """Each image's place by name, and by the last number in its name."""
    keys = [natural(name) for name in names]
    by_name = sorted(range(len(keys)), key=keys.__getitem__)
    by_number = sorted(by_name, key=lambda at: keys[at][-2:-1])
    return tuple(np.argsort(order) for order in (by_name, by_number))


def describe(
    names: list[str],
    given: Table | None,
    by: str | None,
    parts: str | None,
    find_repeats: Callable[[], Array],
    account: Account,
    told: bool = True,
    guess: bool = False,
) -> Images:
    """Join the metadata, and group the images `by` one of its columns, or else as `find_repeats` numbers them.

    Groups that play no part need not be `told` to the user. To `guess` is to take a column that numbers repeats.
    """
    table = pl.DataFrame({"image": names})
    find_repeats, metadata_row = cache(find_repeats), None
    if given:
        joined, rows = metadata.join_in_order(given, names, account)
        table, metadata_row = table.hstack(joined), np.array([row or 0 for row in rows])
    parts_by = column_of(given, table, parts, "--part")
    column = column_of(given, table, by, "--group") or parts_by
    guessed = _shots_column(table.drop("image"), find_repeats) if guess and not column else None
    column = column or guessed
    unit: Array = np.arange(len(names))
    group, part = [codes_of(table[name]) if name else unit for name in (column, parts_by)]
    titles = table[column].cast(pl.String) if column else pl.Series([None] * len(names), dtype=pl.String)
    sizes = np.bincount(group)
    if titles.has_nulls() or sizes.max() > _LARGE:
        repeats = find_repeats()
        unknown = titles.is_null().to_numpy()
        group = np.unique(np.where(unknown, len(names) + repeats, group), return_inverse=True)[1]
        unit = np.where(~unknown & (np.bincount(group)[group] > _LARGE), len(names) + repeats, unit)
        unit = nested(group, unit)
        titles = titles.fill_null(table["image"].gather(np.unique(group, return_index=True)[1][group]))
    if parts_by:  # a part's images belong together, whatever their groups
        first = np.unique(part, return_index=True)[1][part]
        group = repeat_shots.connect(int(group.max()) + 1, np.column_stack([group, group[first]]))[group]
        titles = titles.gather(np.unique(group, return_index=True)[1][group])
    how = f"by {by or parts or guessed}" if column else "by likeness of names, pixels and labels"
    how += "" if by or parts else " (--group overrides)"
    if told:
        account.add(f"The {count(len(names), 'image')} form {count(group.max() + 1, 'group')}, {how}.")
    return Images(table.insert_column(1, titles.alias("group")), group, unit, column, part, parts_by, metadata_row)


def _shots_column(table: pl.DataFrame, find_repeats: Callable[[], Array]) -> str | None:
    """A column with a few images for each value, if it is called so or if those are the images that look alike.

    Groups widen every bound, so a column that may as well be a lot or a cause is left to the user.
    """
    found = []
    for column in (column for column in table if column.dtype == pl.String or column.dtype.is_integer()):
        codes = codes_of(column)
        things = int(codes.max()) + 1
        if named_as_things(column.name):
            fits = things < len(codes) and np.bincount(codes).max() <= _LARGE
        else:  # over half of its repeats are also joined by likeness
            fits = many_things(column) and nested(codes, find_repeats()).max() < (len(codes) + things) / 2
        if fits:
            found.append((things, column.name))
    return max(found)[1] if found else None


def column_of(given: Table | None, table: pl.DataFrame, wanted: str | None, option: str) -> str | None:
    """The joined table's name for the metadata column that an option asks for."""
    if not wanted:
        return None
    if given is None:
        raise InputError(f"{option} {wanted} names a column of the metadata. Give that table with --metadata.")
    name = metadata.own_name(given.column(wanted, option))
    name = name if name in table else "image"  # it was the column that names the images
    if not table[name].count():
        raise InputError(f"{option} {wanted}: that column is empty for all of these images.")
    return name
