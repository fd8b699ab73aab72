"""Joining the user's table to the images, by their names."""

from collections import Counter, defaultdict
from pathlib import Path

import polars as pl

from flawlens.errors import InputError
from flawlens.features.catalogue import OWN_COLUMNS
from flawlens.imaging.names import Index, Name
from flawlens.notes import Account
from flawlens.tables.clashes import name_beside
from flawlens.tables.reading import Table
from flawlens.words import listing

_PROBE = 2000


class NoNameColumnError(InputError):
    """No column of the table names any of the images."""


def own_name(column: str) -> str:
    """A metadata column's name in our tables, which keep some beginnings for themselves."""
    is_private = column[:1] in ("_", "")
    return name_beside(column, [column] if is_private else OWN_COLUMNS)


def join(table: Table, names: list[str], account: Account) -> pl.DataFrame:
    """A row for each image, with the columns that do not hold its name; nulls where the table has no row."""
    return join_in_order(table, names, account)[0]


def join_in_order(table: Table, names: list[str], account: Account) -> tuple[pl.DataFrame, list[int | None]]:
    """The same, and the number of each image's row in the table."""
    index, frame, title = Index(names), table.frame, Path(table.where).name
    key = _name_column(table, index)
    rows, lost = defaultdict(list), []
    for row, text in enumerate(frame[key].cast(pl.String)):
        if text is not None and (at := index.find(text, table.where)) is not None:
            rows[at].append((Name.of(text).likeness(index.names[at]), row))
        else:
            lost.append(text or "(no name)")
    columns = [column.alias(own_name(column.name)) for column in frame if column.name != key]
    if twice := [name for name, uses in Counter(column.name for column in columns).items() if uses > 1]:
        raise InputError(f"{table.where}: two of its columns would be written as {twice[0]}. Rename one.")
    rest = pl.DataFrame([column for column in columns if not column.dtype.is_nested()])
    chosen: list[int | None] = [None] * len(names)
    for at, claims in rows.items():
        closest = [row for likeness, row in claims if likeness == max(claims)[0]]
        if differing := [column.name for column in rest if len(closest) > 1 and column[closest].n_unique() > 1]:
            raise InputError(
                f"{table.where}: {names[at]} has {len(closest)} rows that differ in {listing(differing)}. "
                "Metadata needs one row per image."
            )
        chosen[at] = closest[0]
    account.add(f"{title} joins {len(rows):,} of the images by its column {key}. {' '.join(table.notes)}".strip())
    account.name(lost, "row", f"of {title} for images that are not evaluated", False)
    account.name([name for at, name in enumerate(names) if at not in rows], "image", f"without a row in {title}")
    return rest.select(pl.all().gather(pl.Series(chosen, dtype=pl.Int64))), chosen


def beside(own: pl.DataFrame, extra: pl.DataFrame) -> pl.DataFrame:
    """Our columns, and then the user's, renamed where ours have the name."""
    return own.hstack(extra.rename(lambda name: name_beside(name, own.columns)))


def attach(table: Table, key: str, extra: Table, account: Account) -> Table:
    """A table whose column `key` names images or parts, with the metadata of each row."""
    names = table.frame[key].cast(pl.String).fill_null("")
    joined = join(extra, names.unique().sort().to_list(), account)
    return table._replace(frame=beside(table.frame, joined[names.rank("dense") - 1]))


def _name_column(table: Table, index: Index) -> str:
    """The column that names the most images. Among equals, the one whose title says so."""

    def fit(column: pl.Series) -> tuple[int, bool]:
        values = column.unique(maintain_order=True).drop_nulls().cast(pl.String)
        probe = values.gather_every(len(table.frame) // _PROBE + 1)
        titled = any(word in column.name.lower() for word in ("image", "file", "name", "path", "img"))
        # A row counter fits numbered files by chance, so numbers count for less unless the title agrees.
        weight = 2 if titled or column.dtype == pl.String else 1
        return weight * sum(bool(index.candidates(Name.of(value))) for value in probe), titled

    fits = {c.name: fit(c) for c in table.frame if c.dtype == pl.String or c.dtype.is_integer()}
    key = max(fits, key=fits.__getitem__, default=None)
    if key is None or not fits[key][0]:
        raise NoNameColumnError(
            f"{table.where}: none of its columns ({listing(table.frame.columns)}) holds the names of the images, "
            f"such as {index.texts[0]}."
        )
    return key
