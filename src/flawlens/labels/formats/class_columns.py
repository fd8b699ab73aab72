"""Roboflow's `_classes.csv`: a row for each image and a column of 0 and 1 for each class, with no outlines."""

import polars as pl

from flawlens.imaging.samples import Region
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import Entry, LabelSet, class_name, plain_key

FILE_NAME = "_classes.csv"

_UNLABELLED = "unlabeled"  # the column in which Roboflow marks the images that nobody has given a class


def has_columns(table: pl.DataFrame) -> bool:
    """Whether it is `filename` and then nothing but such columns."""
    if table.width < 2 or plain_key(table.columns[0]) != "filename":
        return False
    return all(column.cast(pl.String).is_in(["0", "1"]).all(ignore_nulls=False) for column in table[:, 1:])


def read(table: pl.DataFrame, where: str) -> LabelSet:
    """An image with no class is good, unless good images have a class of their own."""
    labels = LabelSet(where, "Roboflow's classes", [], lists_good=True, whole_images=True)
    classes = [class_name(column) for column in table.columns[1:]]
    has_good_class = any(map(sounds_good, classes))
    for name, *cells in table.cast(pl.String).iter_rows():
        marked = [label for label, cell in zip(classes, cells, strict=True) if cell == "1"]
        if list(map(plain_key, marked)) == [_UNLABELLED] or (has_good_class and not marked):
            labels.skipped["images that nobody has labelled"] += 1
        else:
            labels.entries.append(Entry(str(name), [Region(label, None) for label in marked]))
    return labels
