"""Run-length CSV, as in Severstal's contest: pairs of a start and a length, down the columns, counted from 1."""

from typing import Any

import numpy as np
import polars as pl

from flawlens.imaging.samples import Region, Runs
from flawlens.labels.formats import reading_rules
from flawlens.labels.label_set import IMAGE_COLUMNS, Entry, LabelSet, class_name, find_column, plain_key, size_of

_EMPTY = ("-1", "nan", "0")
_MOST_DIGITS = 11  # past any image, and well within 64 bits
_OTHER_NUMBERS = ("box", "polygon")  # columns so named hold coordinates, which look much the same


def columns(table: pl.DataFrame) -> list[str]:
    """The columns of run lengths."""
    found = [
        column.name
        for column in table
        if column.dtype == pl.String
        and column.str.contains(r"^\d+\s+\d+(\s|$)").any()
        and not any(word in column.name.lower() for word in _OTHER_NUMBERS)
    ]
    return found or [name for name in table.columns if name.lower() in ("encodedpixels", "rle")]


def read(table: pl.DataFrame, where: str) -> LabelSet:
    labels = LabelSet(where, "run-length CSV", [])
    encoded = columns(table)
    image_column = find_column(table, *IMAGE_COLUMNS) or table.drop(encoded).columns[0]
    class_column = find_column(table, "classid", "class", "label", "categoryid", "category") or ""
    confidence_column = find_column(table, *reading_rules.CONFIDENCE_KEYS) or ""
    size_columns = [find_column(table, f"image{side}", side) or "" for side in ("width", "height")]
    entries: dict[str, Entry] = {}
    for number, row in enumerate(table.iter_rows(named=True), start=1):
        name, row_class = _image_and_class(row, image_column, class_column)
        entry = entries.setdefault(name, Entry(name, [], size_of(*map(row.get, size_columns))))
        for column in encoded:
            if counts := _counts(str(row[column] or ""), f"row {number} ({name})"):
                label = column if len(encoded) > 1 or column.isdecimal() else row_class
                confidence = reading_rules.confidence(row.get(confidence_column), labels)
                entry.regions.append(Region(class_name(label), None, Runs(counts, 0, 0), confidence))
    labels.entries = list(entries.values())
    labels.numbered = all(label.isdecimal() for label in labels.labels())
    return labels


def _image_and_class(row: dict[str, Any], image_column: str, class_column: str) -> tuple[str, object]:
    """Severstal's first files have both in one cell, as `a.jpg_3`."""
    cell = reading_rules.image_name(row[image_column])
    if plain_key(image_column) != "imageidclassid":
        stated = row.get(class_column)  # beside empty cells, pandas writes the id 1 as 1.0
        return cell, stated.removesuffix(".0") if isinstance(stated, str) else stated
    name, _, label = cell.rpartition("_")
    return name, label


def _counts(text: str, where: str) -> list[int]:
    """Alternate lengths of background and defect, up to the last defect pixel."""
    cells = [] if text.strip().lower() in _EMPTY else text.split()
    if len(cells) % 2 or not all(cell.isdecimal() and len(cell) <= _MOST_DIGITS for cell in cells):
        raise ValueError(f"{where} does not hold pairs of a start and a length")
    pairs = np.array(cells, dtype=np.int64).reshape(-1, 2)
    pairs = pairs[pairs[:, 1] > 0]
    if (pairs[:, 0] < 1).any():
        raise ValueError(f"{where} has a run that starts at 0, but pixels are counted from 1")
    starts, lengths = pairs[np.argsort(pairs[:, 0])].T
    edges = np.maximum.accumulate(np.column_stack([starts - 1, starts - 1 + lengths]).ravel())  # runs may overlap
    counts: list[int] = np.diff(edges, prepend=0).tolist()
    return counts
