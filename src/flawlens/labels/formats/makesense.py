"""The CSV of boxes from makesense.ai, whose older versions write no header."""

import csv
import re
from pathlib import Path

from flawlens.labels.formats import rows
from flawlens.labels.label_set import LabelSet
from flawlens.options import ReaderOptions
from flawlens.runtime.text import read_text

_COLUMNS = ("label", "bbox_x", "bbox_y", "bbox_width", "bbox_height", "image_name", "image_width", "image_height")
_NUMBER = r'\s*"?-?[\d.]+(?:[eE][+-]?\d+)?"?\s*'
#: A class, four numbers, a picture's name and two numbers, with one separator throughout.
_ROW = re.compile(rf"[^,;\t]*([,;\t])(?:{_NUMBER}\1){{4}}[^,;\t]+\.[^\W\d][^,;\t]+(?:\1{_NUMBER}){{2}}\1?")
_START_BYTES = 1000


def read_without_header(path: Path, options: ReaderOptions) -> LabelSet | None:
    """None if the file's first line is no such row. With its header, it is a table of regions like any other."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(_START_BYTES).replace(b"\0", b"").decode("latin-1")  # any encoding has ASCII's digits
    first = _ROW.fullmatch(next(iter(start.strip().splitlines()), ""))
    if first is None:
        return None
    text, _ = read_text(path, options.encoding)
    regions = []
    for number, cells in enumerate(csv.reader(text.splitlines(), delimiter=first[1], skipinitialspace=True), start=1):
        if not "".join(cells).strip():
            continue
        if len(cells) < len(_COLUMNS) or any(cells[len(_COLUMNS) :]):
            raise ValueError(f"line {number} has {len(cells)} cells, and makesense writes {len(_COLUMNS)}")
        regions.append(dict(zip(_COLUMNS, map(str.strip, cells), strict=False)))
    return rows.read(regions, str(path), options)
