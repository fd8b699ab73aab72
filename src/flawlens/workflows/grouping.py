"""What is known of each image beside its pixels: its metadata, its group and its part."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from flawlens.account import Account
from flawlens.arrays import Array, nested
from flawlens.errors import InputError
from flawlens.formats import metadata
from flawlens.formats.tables import Table
from flawlens.reasoning import candidates
from flawlens.statistics import groups
from flawlens.words import count


@dataclass(frozen=True)
class Images:
    """What is known of each image, in the order of the samples."""

    table: pl.DataFrame  #: image, group, then the metadata
    group: Array
    unit: Array  #: inside a large group, the images that show the same thing
    grouped_by: str | None
    part: Array
    parts_by: str | None


def describe(
    names: list[str],
    given: Table | None,
    by: str | None,
    parts: str | None,
    find_repeats: Callable[[], Array],
    account: Account,
    told: bool = True,
) -> Images:
    """Join the metadata, and group the images `by` one of its columns, or else as `find_repeats` numbers them.

    Groups that play no part need not be `told` to the user.
    """
    table = pl.DataFrame({"image": names})
    if given:
        table = table.hstack(metadata.join(given, names, account))
    parts_by = column_of(given, table, parts, "--part")
    column = column_of(given, table, by, "--group") or parts_by
    unit: Array = np.arange(len(names))
    group, part = [candidates.codes(table[name]) if name else unit for name in (column, parts_by)]
    titles = table[column].cast(pl.String) if column else pl.Series([None] * len(names), dtype=pl.String)
    sizes = np.bincount(group)
    if titles.has_nulls() or sizes.max() > 16:
        repeats = find_repeats()
        unknown = titles.is_null().to_numpy()
        group = np.unique(np.where(unknown, len(names) + repeats, group), return_inverse=True)[1]
        unit = np.where(~unknown & (np.bincount(group)[group] > 16), len(names) + repeats, unit)
        unit = nested(group, unit)
        titles = titles.fill_null(table["image"].gather(np.unique(group, return_index=True)[1][group]))
    if parts_by:  # a part's images belong together, whatever their groups
        first = np.unique(part, return_index=True)[1][part]
        group = groups.connect(int(group.max()) + 1, np.column_stack([group, group[first]]))[group]
        titles = titles.gather(np.unique(group, return_index=True)[1][group])
    how = f"by {by or parts}" if column else "by likeness of names, pixels and labels (--group overrides)"
    if told:
        account.add(f"The {count(len(names), 'image')} form {count(group.max() + 1, 'group')}, {how}.")
    return Images(table.insert_column(1, titles.alias("group")), group, unit, column, part, parts_by)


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
