"""Joining the user's table to the images, by their names."""

from collections import Counter
from pathlib import Path

import polars as pl

from flawlens.errors import InputError
from flawlens.features.catalogue import OWN_COLUMNS
from flawlens.imaging.names import Index, Name
from flawlens.notes import Account
from flawlens.tables.clashes import name_beside
from flawlens.tables.columns import can_number_things
from flawlens.tables.reading import Table
from flawlens.words import listing

_PROBE = 2000  # names, which are enough to tell the column that holds them
_TITLES = ("image", "file", "name", "path", "img")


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
    index = Index(names)
    key = _name_column(table, index)
    rows_of, strays = _closest_rows(table, key, index)
    rest = _other_columns(table, key)
    chosen: list[int | None] = [None] * len(names)
    for image, rows in rows_of.items():
        if len(rows) > 1:
            _require_alike(rest[rows], names[image], table.where)
        chosen[image] = rows[0]
    title = Path(table.where).name
    unlisted = [name for image, name in enumerate(names) if image not in rows_of]
    account.add(f"{title} joins {len(rows_of):,} of the images by its column {key}. {' '.join(table.notes)}".strip())
    account.name(strays, "row", f"of {title} for images that are not evaluated", warning=False)
    account.name(unlisted, "image", f"without a row in {title}")
    return rest.select(pl.all().gather(pl.Series(chosen, dtype=pl.Int64))), chosen


def _closest_rows(table: Table, key: str, index: Index) -> tuple[dict[int, list[int]], list[str]]:
    """For each image, the rows that name it most closely; and the names of the rows that fit no image."""
    texts = table.frame[key].cast(pl.String)
    rows_of: dict[int, list[int]] = {}
    strays = []
    for row, text in enumerate(texts):
        image = None if text is None else index.find(text, table.where)
        if image is None:
            strays.append(text or "(no name)")
        else:
            rows_of.setdefault(image, []).append(row)
    for image, rows in rows_of.items():
        if len(rows) > 1:
            likeness = {row: Name.of(texts[row]).likeness(index.names[image]) for row in rows}
            best = max(likeness.values())
            rows_of[image] = [row for row in rows if likeness[row] == best]
    return rows_of, strays


def _other_columns(table: Table, key: str) -> pl.DataFrame:
    """The columns of plain values beside the names, as our tables call them."""
    columns = [column.alias(own_name(column.name)) for column in table.frame if column.name != key]
    uses = Counter(column.name for column in columns)
    if twice := [name for name in uses if uses[name] > 1]:
        raise InputError(f"{table.where}: two of its columns would be written as {twice[0]}. Rename one.")
    return pl.DataFrame([column for column in columns if not column.dtype.is_nested()])


def _require_alike(rows: pl.DataFrame, image: str, where: str) -> None:
    if differing := [column.name for column in rows if column.n_unique() > 1]:
        raise InputError(
            f"{where}: {image} has {len(rows)} rows that differ in {listing(differing)}. "
            "Metadata needs one row per image."
        )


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
        titled = any(word in column.name.lower() for word in _TITLES)
        # A row counter fits numbered files by chance, so numbers count for less unless the title agrees.
        weight = 2 if titled or column.dtype == pl.String else 1
        return weight * sum(bool(index.candidates(Name.of(value))) for value in probe), titled

    fits = {column.name: fit(column) for column in table.frame if can_number_things(column)}
    key = max(fits, key=fits.__getitem__, default=None)
    if key is None or not fits[key][0]:
        raise NoNameColumnError(
            f"{table.where}: none of its columns ({listing(table.frame.columns)}) holds the names of the images, "
            f"such as {index.texts[0]}."
        )
    return key
