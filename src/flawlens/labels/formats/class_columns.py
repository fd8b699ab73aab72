"""Roboflow's `_classes.csv`: a row for each image and a column of 0 and 1 for each class, with no outlines."""

from pathlib import Path

import polars as pl

from flawlens.imaging.samples import Region
from flawlens.labels.formats.reading_rules import image_name
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import Entry, LabelSet, class_name, find_column, plain_key

FILE_NAME = "_classes.csv"

_UNLABELLED = "unlabeled"  # the column in which Roboflow marks the images that nobody has given a class


def has_its_name(path: str | Path) -> bool:
    return Path(path).name.lower().endswith(FILE_NAME)


def has_columns(table: pl.DataFrame) -> bool:
    """Whether it has `filename`, and otherwise nothing but such columns."""
    image_column = find_column(table, "filename")
    if image_column is None or table.width < 2:
        return False
    return all(column.cast(pl.String).is_in(["0", "1"]).all(ignore_nulls=False) for column in table.drop(image_column))


def read(table: pl.DataFrame, where: str) -> LabelSet:
    """An image with no class is good, unless good images have a class of their own."""
    labels = LabelSet(where, "Roboflow's classes", [], lists_good=True, whole_images=True)
    image_column = find_column(table, "filename") or ""
    marks = table.drop(image_column).cast(pl.String)
    classes = [class_name(column) for column in marks.columns]
    has_good_class = any(map(sounds_good, classes))
    for name, cells in zip(table[image_column], marks.iter_rows(), strict=True):
        marked = [label for label, cell in zip(classes, cells, strict=True) if cell == "1"]
        if list(map(plain_key, marked)) == [_UNLABELLED] or (has_good_class and not marked):
            labels.skipped["images that nobody has labelled"] += 1
        else:
            labels.entries.append(Entry(image_name(name), [Region(label, None) for label in marked]))
    return labels
