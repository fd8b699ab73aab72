"""Each image's class, from its folders or from the metadata, and which class passes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import polars as pl

from flawlens.classifier import class_table
from flawlens.errors import InputError
from flawlens.imaging import repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.names import SPLITS, Name
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import class_name, find_column
from flawlens.notes import Account
from flawlens.runtime.arrays import Array, renumbered
from flawlens.tables import grouping
from flawlens.tables.reading import Table
from flawlens.words import count, listing

#: A class for each image, or None where it has none.
_Labels: TypeAlias = list[str | None]


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """Where the images' classes and groups are found."""

    root: str | None  #: the name of the folder that was given, which may be that of a class
    metadata: Table | None
    marks: class_table.Marks
    label: str | None  #: the column that --label names
    group: str | None


@dataclass(frozen=True)
class LabelledImages:
    images: grouping.Images
    labels: pl.Series
    column: str | None  #: the metadata's column of labels

    @property
    def has_label(self) -> Array:
        return self.labels.is_not_null().to_numpy()

    @property
    def names(self) -> list[str]:
        return self.images.table["image"].to_list()

    def codes(self, classes: Sequence[str]) -> Array:
        """Each image's class as a number; -1 where it has none."""
        return self.labels.cast(pl.Enum(classes)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()

    def take(self, rows: Array) -> Self:
        images = replace(
            self.images,
            table=self.images.table[rows],
            group=renumbered(self.images.group[rows]),
            unit=renumbered(self.images.unit[rows]),
            part=self.images.part[rows],
        )
        return replace(self, images=images, labels=self.labels[rows])


def describe(
    labelling: Labelling, fingerprints: Mapping[str, Array | None], images: ImageSet, classes: Sequence[str]
) -> LabelledImages:
    """The metadata, the group and the class of these images. With no fingerprints, their groups play no part."""
    names = list(fingerprints)
    groups_matter = fingerprints[names[0]] is not None

    def find_repeats() -> Array:
        if images.video:  # the frames of one video are never independent
            return np.zeros(len(names), dtype=np.int64)
        if not groups_matter:
            return np.arange(len(names))
        return repeat_shots.infer(names, np.array(list(fingerprints.values())), workers=images.workers)

    described = grouping.describe(
        names, labelling.metadata, labelling.group, None, find_repeats, images.account, told=groups_matter
    )
    labels, column = _read_labels(labelling, described.table, classes, images.account)
    return LabelledImages(described, labels, column)


def warn_of_guessed_groups(labelled: LabelledImages, account: Account) -> None:
    if not labelled.images.grouped_by:
        account.add(
            "Without --group, images that do not look alike count as independent. "
            "If they share a part, a lot or a day, the figures flatter and the bounds are too tight.",
            warning=True,
        )


def refuse_training_folders(names: Iterable[str]) -> None:
    for name in names:
        if Name.of(name).split == "train":
            raise InputError(f"--unseen: {name} lies in a folder of training images. Give only the other folders.")


def good_class(classes: Sequence[str], wanted: str | None, account: Account) -> int | None:
    if wanted is not None:
        keys = [_key(name) for name in classes]
        if _key(wanted) not in keys:
            raise InputError(f"--good must be one of {listing(classes, 20)}, not {wanted}.")
        return keys.index(_key(wanted))
    candidates = [code for code, name in enumerate(classes) if sounds_good(name)]
    if len(candidates) == 1:
        return candidates[0]
    account.add(
        "No escape rate is given, since no one class is plainly the good one. Name it with --good.", warning=True
    )
    return None


def _key(name: str) -> str:
    return name.strip().casefold()


def _spellings(classes: Iterable[str]) -> dict[str, str]:
    """Each class by its key. Of two spellings, the later one counts."""
    return {_key(name): name for name in classes}


def _read_labels(
    labelling: Labelling, table: pl.DataFrame, classes: Sequence[str], account: Account
) -> tuple[pl.Series, str | None]:
    """Each image's class, spelt as in `classes` if those are known, and the metadata's column of classes, if any.

    A column that is asked for comes first, then Roboflow's table, then folders, then a column called label or class.
    """
    names = table["image"]
    if labelling.marks:
        return _marked_labels(labelling.marks, names, classes, account), None
    folders = [name.replace("\\", "/").split("/")[:-1] for name in names]
    spellings = _spellings(classes)
    labels: _Labels = []
    if not labelling.label:
        spellings = spellings or _spellings(_folder_classes(folders))
        root = [labelling.root] if classes and labelling.root is not None else []
        labels = [_nearest_class([*root, *path], spellings) for path in folders]
    source = "their folders"

    title = labelling.label or (labelling.metadata and find_column(labelling.metadata.frame, "label", "class"))
    column = grouping.column_of(labelling.metadata, table, title, "--label")
    if title and column:
        written = [None if value is None else class_name(value) for value in table[column]]
        if any(labels):
            _ClassColumn(title, written).check_against_folders(names, labels, spellings, classes_stated=bool(classes))
        else:
            labels = _ClassColumn(title, written).labels(classes)
            source = f"the metadata's {title}"

    series = pl.Series("label", labels, dtype=pl.String)
    if series.count():
        _note_labels(series, names, source, account)
    elif classes and any(folders):
        innermost = sorted({path[-1] for path in folders if path})
        account.add(f"No image has a label: the folders ({listing(innermost)}) are not named after the classes.")
    return series, column


def _marked_labels(marks: class_table.Marks, names: pl.Series, classes: Sequence[str], account: Account) -> pl.Series:
    written = class_table.classes_of(names.to_list(), marks, classes, account)
    series = pl.Series("label", _ClassColumn("_classes.csv", written).labels(classes), dtype=pl.String)
    _note_labels(series, names, "_classes.csv", account)
    return series


@dataclass(frozen=True)
class _ClassColumn:
    title: str
    written: _Labels

    def labels(self, classes: Sequence[str]) -> _Labels:
        texts = sorted(set(filter(None, self.written)))
        spellings = _spellings(classes or reversed(texts))
        foreign = [text for text in texts if _key(text) not in spellings]
        if foreign:
            raise InputError(
                f"The metadata's {self.title} holds {listing(foreign)}; the classes are {listing(classes, 20)}."
            )
        return [text and spellings[_key(text)] for text in self.written]

    def check_against_folders(
        self, names: Iterable[str], by_folder: _Labels, spellings: Mapping[str, str], *, classes_stated: bool
    ) -> None:
        """Beside folders that give the classes, the column must agree with them, or plainly be about something else."""
        if not any(_key(text or "") in spellings for text in self.written):
            if classes_stated:
                return
            raise InputError(
                f"The classes could be the folders ({listing(spellings.values())}) or the metadata's {self.title}. "
                f"Settle it with --label {self.title}, or with --classes."
            )
        rows = zip(names, by_folder, self.written, strict=True)
        conflicts = [name for name, folder, text in rows if folder and text and spellings.get(_key(text)) != folder]
        if conflicts:
            raise InputError(
                f"The folder and the metadata's {self.title} give different classes for {listing(conflicts, 3)}. "
                f"Correct one, or take the column with --label {self.title}."
            )


def _note_labels(labels: pl.Series, names: pl.Series, source: str, account: Account) -> None:
    sizes = [f"{size:,} {name}" for name, size in labels.drop_nulls().value_counts().sort("label").rows()]
    account.add(f"{count(labels.count(), 'image')} labelled by {source}: {listing(sizes, 12)}.")
    account.name(names.filter(labels.is_null()).to_list(), "image", "with no class, left out of the rates")


def _nearest_class(path: Sequence[str], spellings: Mapping[str, str]) -> str | None:
    """The class of the innermost folder that is named after one."""
    return next((spellings[_key(folder)] for folder in reversed(path) if _key(folder) in spellings), None)


def _folder_classes(folders: Sequence[Sequence[str]]) -> list[str]:
    """The names at the level of folders that holds a good class, or else at the only one that varies."""
    paths = [[folder for folder in path if folder.casefold() not in SPLITS] for path in folders]
    deepest = max(map(len, paths))
    levels = [{path[depth] for path in paths if len(path) > depth} for depth in range(deepest)]
    varying = [sorted(level) for level in levels if len(level) > 1]
    likely = [level for level in varying if any(map(sounds_good, level))] or varying
    if not likely:
        return []
    if any(level != likely[0] for level in likely):
        choices = " or the folders ".join(listing(level, 3) for level in likely[:2])
        raise InputError(f"The classes could be the folders {choices}. Name them with --classes.")
    return likely[0][::-1]  # so that of two spellings the first in the alphabet counts
