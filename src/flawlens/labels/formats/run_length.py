"""Run-length CSV, as in Severstal's contest: pairs of a start and a length, down the columns, counted from 1."""

from collections import defaultdict

import numpy as np
import polars as pl

from flawlens.imaging.samples import Region, Runs
from flawlens.labels.label_set import IMAGE_COLUMNS, Entry, LabelSet, class_name, find_column


def columns(table: pl.DataFrame) -> list[str]:
    """The columns of run lengths."""
    found = [c.name for c in table if c.dtype == pl.String and c.str.contains(r"^\d+\s+\d+(\s|$)").any()]
    return found or [name for name in table.columns if name.lower() in ("encodedpixels", "rle")]


def read(table: pl.DataFrame, where: str) -> LabelSet:
    encoded = columns(table)
    named = find_column(table, *IMAGE_COLUMNS) or table.drop(encoded).columns[0]
    kind = find_column(table, "classid", "class", "label", "categoryid", "category")
    score = find_column(table, "confidence", "score")
    joined = named.lower().replace("_", "") == "imageidclassid"
    regions: dict[str, list[Region]] = defaultdict(list)
    for number, row in enumerate(table.iter_rows(named=True), start=1):
        name, _, suffix = str(row[named]).rpartition("_") if joined else (str(row[named]), "", "")
        found = regions[name]
        for column in encoded:
            label = column if len(encoded) > 1 or column.isdecimal() else suffix or (kind and row[kind])
            if counts := _counts(str(row[column] or ""), f"row {number} ({name})"):
                confidence = float(row[score]) if score and row[score] is not None else None
                found.append(Region(class_name(label), None, Runs(counts, 0, 0), confidence))
    labels = LabelSet(where, "run-length CSV", [Entry(name, found) for name, found in regions.items()])
    labels.numbered = all(label.isdecimal() for label in labels.labels())
    return labels


def _counts(text: str, where: str) -> list[int]:
    """Alternate lengths of background and defect, up to the last defect pixel."""
    cells = [] if text.strip().lower() in ("-1", "nan", "0") else text.split()
    if len(cells) % 2 or not all(cell.isdecimal() and len(cell) < 12 for cell in cells):
        raise ValueError(f"{where} does not hold pairs of a start and a length")
    pairs = np.array(cells, dtype=np.int64).reshape(-1, 2)
    pairs = pairs[pairs[:, 1] > 0]
    if (pairs[:, 0] < 1).any():
        raise ValueError(f"{where} has a run that starts at 0, but pixels are counted from 1")
    starts, lengths = pairs[np.argsort(pairs[:, 0])].T
    edges = np.maximum.accumulate(np.column_stack([starts - 1, starts - 1 + lengths]).ravel())
    counts: list[int] = np.diff(edges, prepend=0).tolist()
    return counts
