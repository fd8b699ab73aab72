"""Each image's class, from its folders or from the metadata, and which class passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.imaging import repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.names import SPLITS, Name
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import class_name, find_column
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables import grouping
from flawlens.tables.reading import Table
from flawlens.words import count, listing


@dataclass(frozen=True)
class Known:
    """The arguments that say what is known of the images."""

    source: object
    metadata: Table | None
    label: str | None
    group: str | None


@dataclass(frozen=True)
class Labelled:
    images: grouping.Images
    labels: pl.Series
    column: str | None  #: the metadata's column of labels

    def codes(self, classes: Sequence[str]) -> Array:
        """Each image's class as a number; -1 where it has none."""
        return self.labels.cast(pl.Enum(classes)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()

    def take(self, rows: Array) -> "Labelled":
        own = self.images
        group, unit = (np.unique(codes[rows], return_inverse=True)[1] for codes in (own.group, own.unit))
        images = replace(own, table=own.table[rows], group=group, unit=unit, part=own.part[rows])
        return Labelled(images, self.labels[rows], self.column)


def describe(known: Known, prints: Mapping[str, Array | None], pictures: ImageSet, classes: Sequence[str]) -> Labelled:
    """The metadata, the group and the class of the images with these fingerprints."""
    names, looks = list(prints), list(prints.values())

    def repeats() -> Array:
        if pictures.video:  # the frames of one video are never independent
            return np.zeros(len(names), dtype=np.int64)
        if looks[0] is None:
            return np.arange(len(names))
        return repeat_shots.infer(names, np.array(looks))

    images = grouping.describe(
        names, known.metadata, known.group, None, repeats, pictures.account, told=looks[0] is not None
    )
    return Labelled(images, *_read(known.source, images.table, known.metadata, known.label, classes, pictures.account))


def doubt_groups(labelled: Labelled, account: Account) -> None:
    if not labelled.images.grouped_by:
        account.add(
            "Without --group, images that do not look alike count as independent. "
            "If they share a part, a lot or a day, the figures flatter and the bounds are too tight.",
            warning=True,
        )


def require_new(names: Sequence[str]) -> None:
    if seen := [name for name in names if Name.of(name).split == "train"]:
        raise InputError(f"--unseen: {seen[0]} lies in a folder of training images. Give only the other folders.")


def good_class(classes: Sequence[str], wanted: str | None, account: Account) -> int | None:
    if wanted is not None:
        if _key(wanted) not in (keys := list(map(_key, classes))):
            raise InputError(f"--good must be one of {listing(classes, 20)}, not {wanted}.")
        return keys.index(_key(wanted))
    named = [at for at, name in enumerate(classes) if sounds_good(name)]
    if len(named) != 1:
        account.add("No escape rate is given, since no one class is plainly the good one. Name it with --good.", True)
    return named[0] if len(named) == 1 else None


def _key(name: str) -> str:
    return name.strip().casefold()


def _read(
    source: object,
    table: pl.DataFrame,
    given: Table | None,
    wanted: str | None,
    classes: Sequence[str],
    account: Account,
) -> tuple[pl.Series, str | None]:
    """Each image's class, spelt as in `classes` if those are known, and the column that it came from, if one.

    A column that is asked for comes first, then folders, then a column called label or class.
    """
    home = (Path(source).resolve().name,) * bool(classes) if isinstance(source, str | Path) else ()
    paths = [(*home, *name.replace("\\", "/").split("/")[:-1]) for name in table["image"]]
    known = {_key(name): name for name in classes or (() if wanted else _folder_classes(paths))}
    by_folder = [next((known[_key(part)] for part in path[::-1] if _key(part) in known), None) for path in paths]
    titled = wanted or (given and find_column(given.frame, "label", "class"))
    column = grouping.column_of(given, table, titled, "--label")
    written = [None if value is None else class_name(value) for value in table[column]] if column else []
    if column and not wanted and any(by_folder):
        of_classes = any(_key(text or "") in known for text in written)
        if not classes and not of_classes:
            raise InputError(
                f"The classes could be the folders ({listing(known.values())}) or the metadata's {titled}. "
                f"Settle it with --label {titled}, or with --classes."
            )
        pairs = zip(table["image"], by_folder, written, strict=True)
        odd = [name for name, own, text in pairs if own and text and known.get(_key(text)) != own]
        if odd and of_classes:
            raise InputError(
                f"The folder and the metadata's {titled} give different classes for {listing(odd, 3)}. "
                f"Correct one, or take the column with --label {titled}."
            )
        labels, how = by_folder, "their folders"
    elif column:
        if not classes:
            known = {_key(text): text for text in sorted(filter(None, written), reverse=True)}
        if foreign := sorted({text for text in written if text and _key(text) not in known}):
            raise InputError(
                f"The metadata's {titled} holds {listing(foreign)}; the classes are {listing(classes, 20)}."
            )
        labels, how = [text and known[_key(text)] for text in written], f"the metadata's {titled}"
    else:
        labels, how = by_folder, "their folders"
    series = pl.Series("label", labels, dtype=pl.String)
    if series.count():
        sizes = (f"{size:,} {name}" for name, size in series.drop_nulls().value_counts().sort("label").rows())
        account.add(f"{count(series.count(), 'image')} labelled by {how}: {listing(sizes, 12)}.")
        account.name(table["image"].filter(series.is_null()).to_list(), "image", "with no class, left out of the rates")
    elif classes and (folders := sorted({path[-1] for path in paths if len(path) > len(home)})):
        account.add(f"No image has a label: the folders ({listing(folders)}) are not named after the classes.")
    return series, column


def _folder_classes(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """The names at the level of folders that holds a good class, or else at the only one that varies."""
    own = [[part for part in path if part.casefold() not in SPLITS] for path in paths]
    levels = [{path[depth] for path in own if len(path) > depth} for depth in range(max(map(len, own)))]
    varying = [sorted(level, reverse=True) for level in levels if len(level) > 1]
    likely = [level for level in varying if any(map(sounds_good, level))] or varying
    if len({frozenset(level) for level in likely}) > 1:
        choices = " or the folders ".join(listing(level[::-1], 3) for level in likely[:2])
        raise InputError(f"The classes could be the folders {choices}. Name them with --classes.")
    return likely[0] if likely else []
