"""What is known of each image beside its pixels: its metadata, its group and its part."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.runtime.arrays import Array, nested
from flawlens.tables import metadata, roles, time_order
from flawlens.tables.clashes import users_name
from flawlens.tables.columns import MOST_REPEATS
from flawlens.tables.likeness import joined
from flawlens.tables.reading import Table
from flawlens.words import count, listing


@dataclass(frozen=True, kw_only=True)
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
        return nested(self.group, np.where(_in_large(self.group), self.unit, 0))

    @cached_property
    def sequences(self) -> tuple[Array, ...]:
        """Each image's place in the orders in which they may have been taken."""
        by_name = time_order.places_by_name(self.table["image"].to_list())
        as_listed = [] if self.metadata_row is None else [self.metadata_row]
        return (*by_name, *as_listed, *roles.sequences(self.table.drop("image", "group")))


def describe(
    names: list[str],
    given: Table | None,
    by: str | None,
    parts: str | None,
    find_repeats: Callable[[], Array],
    account: Account,
    *,
    told: bool = True,
) -> Images:
    """Join the metadata, and group the images `by` one of its columns, by its roles, or as `find_repeats` numbers them.

    Groups that play no part need not be `told` to the user.
    """
    find_alike = cache(find_repeats)
    table = pl.DataFrame({"image": names})
    metadata_row = None
    if given:
        columns, rows = metadata.join_in_order(given, names, account)
        table = table.hstack(columns)
        metadata_row = np.array([row or 0 for row in rows])
    parts_by = column_of(given, table, parts, "--part")
    found, settled = _roles(table, column_of(given, table, by, "--group"), parts_by, find_alike)
    if given:
        found.record(account)

    titles = roles.titles(table, found.group)
    group, unit = _groups(roles.group_codes(table, found.group), titles.is_null().to_numpy(), find_alike)
    if found.group and not settled:
        group = joined(group, find_alike())
    part = roles.group_codes(table, (parts_by,) if parts_by else ())
    if parts_by:  # a part's images belong together, whatever their groups
        group = joined(group, part)
    first_images = np.unique(group, return_index=True)[1]
    titles = titles.fill_null(table["image"]).gather(first_images[group])
    if told:
        how = by or parts or _guessed(found.group, settled)
        account.add(f"The {count(len(names), 'image')} form {count(group.max() + 1, 'group')}, by {how}.")
    return Images(
        table=table.insert_column(1, titles.alias("group")),
        group=group,
        unit=unit,
        grouped_by=next(iter(found.group), None),
        part=part,
        parts_by=parts_by,
        metadata_row=metadata_row,
    )


def _roles(
    table: pl.DataFrame, by: str | None, parts_by: str | None, find_alike: Callable[[], Array]
) -> tuple[roles.Roles, bool]:
    """The roles in the metadata, and whether its groups need no help from likeness."""
    stated = by or parts_by
    if not stated:
        return roles.of_images(table.drop("image"), find_alike)
    found = replace(roles.find(table.drop("image")), group=(stated,))
    if parts_by:
        found = replace(found, part=(parts_by,))
    return found, True


def _groups(codes: Array, unknown: Array, find_alike: Callable[[], Array]) -> tuple[Array, Array]:
    """Each image's group and unit. Likeness groups the images with no value, and cuts large groups into units."""
    alone = np.arange(len(codes))
    if not unknown.any() and not _in_large(codes).any():
        return codes, alone
    alike = len(codes) + find_alike()  # past all the other numbers
    group = np.unique(np.where(unknown, alike, codes), return_inverse=True)[1]
    unit = np.where(~unknown & _in_large(group), alike, alone)
    return group, nested(group, unit)


def _in_large(group: Array) -> Array:
    """Whether each image is in a group that is a lot, and not the shots of one thing."""
    return np.bincount(group)[group] > MOST_REPEATS


def _guessed(columns: tuple[str, ...], settled: bool) -> str:
    sources = [users_name(name) for name in columns]
    if not settled:
        sources.append("likeness" if columns else "likeness of names, pixels and labels")
    return f"{listing(sources)} (--group overrides)"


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
