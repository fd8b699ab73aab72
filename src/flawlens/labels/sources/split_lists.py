"""Splits that labels declare beside their regions: in files' names, Pascal VOC's ImageSets or a table's column."""

import re
from pathlib import Path, PurePosixPath

import polars as pl

from flawlens.imaging.names import SPLITS, Name
from flawlens.labels.label_set import IMAGE_COLUMNS, LabelSet, find_column
from flawlens.runtime.text import read_unicode

#: The lists that may hold each split, the first choice first.
_LISTS = {"train": ("train.txt", "trainval.txt"), "val": ("val.txt", "valid.txt"), "test": ("test.txt",)}


def folder_of(name: str, labels: LabelSet) -> PurePosixPath:
    """Where the images of a label file go in a merged set. Those of `instances_val.json` go under val."""
    path = PurePosixPath(name)
    if len(labels.entries) == 1 and not labels.lists_good:  # it is named after its image
        return path.parent
    named = {SPLITS[word] for word in re.split(r"[\W_]+", path.stem.casefold()) if word in SPLITS}
    if len(named) != 1 or Name.of(name).split:
        return path.parent
    return path.parent / named.pop()


def in_column(table: pl.DataFrame) -> dict[str, list[str]]:
    """The names of each split's images, if a table has a column of splits."""
    split_column = find_column(table, "split", "subset")
    image_column = find_column(table, *IMAGE_COLUMNS)
    splits: dict[str, list[str]] = {}
    if split_column and image_column:
        pairs = table.select(split_column, image_column).drop_nulls().cast(pl.String).unique(maintain_order=True)
        for split, name in pairs.iter_rows():
            splits.setdefault(split, []).append(name)
    return splits


def image_sets(folder: Path, *, of_masks: bool, encoding: str | None) -> dict[str, list[str]]:
    """The names of each split's images, from the lists in or beside a folder of labels."""
    tasks = ("Segmentation", "Main", "") if of_masks else ("Main", "")
    for home in (folder, folder.resolve().parent):
        for task in tasks:
            if splits := _read_lists(home / "ImageSets" / task, encoding):
                return splits
    return {}


def _read_lists(folder: Path, encoding: str | None) -> dict[str, list[str]]:
    splits = {}
    for split, files in _LISTS.items():
        path = next((folder / file for file in files if (folder / file).is_file()), None)
        lines = read_unicode(path, encoding).splitlines() if path else []
        if names := [line.strip() for line in lines if line.strip()]:
            splits[split] = names
    return splits
