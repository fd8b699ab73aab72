"""Telling the format of a table of labels from its columns."""

from flawlens.labels.formats import rows, run_length, via
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources.unknown import UnknownFormatError
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table
from flawlens.words import listing


def read(source: object, where: str, options: ReaderOptions) -> LabelSet:
    """Read a table's file, or a frame."""
    table = read_table(source, options, raw=True)
    frame = table.frame
    if "region_shape_attributes" in frame:
        labels = via.read_csv(frame, where, options)
    elif run_length.columns(frame):
        labels = run_length.read(frame, where)
    elif rows.describes_regions(frame.columns):
        labels = rows.read(read_table(source, options).frame.iter_rows(named=True), where)
    else:
        raise UnknownFormatError(
            f"{where}: its columns ({listing(frame.columns)}) hold no labels. Expected VIA's columns, run lengths, "
            "or image, label, x, y, width and height."
        )
    labels.notes += table.notes
    return labels
