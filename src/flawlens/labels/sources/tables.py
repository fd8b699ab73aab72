"""Telling the format of a table of labels from its columns."""

from pathlib import Path

import polars as pl

from flawlens.labels.formats import class_columns, makesense, rows, run_length, via
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources import split_lists
from flawlens.labels.sources.unknown import UnknownFormatError
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table
from flawlens.words import listing


def read(source: object, where: str, options: ReaderOptions) -> LabelSet:
    """Read a table's file, or a frame."""
    if isinstance(source, Path) and (labels := makesense.read_without_header(source, options)):
        return labels
    table = read_table(source, options, raw=True)
    frame = table.frame
    if "region_shape_attributes" in frame:
        labels = via.read_csv(frame, where, options)
    elif run_length.columns(frame):
        labels = run_length.read(frame, where)
    elif rows.has_places(_but_for_paths(frame)) and rows.names_images(frame.columns):
        labels = rows.read(read_table(source, options, of_labels=True).frame.iter_rows(named=True), where, options)
    elif rows.are_of_one_image(frame.columns) and isinstance(source, Path):
        labels = rows.read_one_image(
            read_table(source, options, of_labels=True).frame.iter_rows(named=True), where, options
        )
    elif class_columns.has_its_name(where) and class_columns.has_columns(frame):
        labels = class_columns.read(frame, where)
    else:
        raise UnknownFormatError(
            f"{where}: its columns ({listing(frame.columns)}) hold no labels. Expected VIA's columns, run lengths, "
            "or image, label, x, y, width and height."
        )
    labels.notes += table.notes
    labels.splits = split_lists.in_column(frame)
    return labels


def _but_for_paths(frame: pl.DataFrame) -> list[str]:
    """The columns, less one that names the files of masks."""
    return [name for name, kind in frame.schema.items() if name.lower() != "mask" or kind != pl.String]
