"""A row per region, from a table or from Python: its image, class, confidence, and a box, polygon or mask."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from flawlens.imaging.samples import Box, Region, Shape
from flawlens.labels import shapes
from flawlens.labels.label_set import IMAGE_COLUMNS, Entry, LabelSet, class_name, plain_key

_LABELS = ("label", "class", "classname", "category", "classid", "categoryid")
_CORNERS = ("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom")
_SIZES = ("x", "y", "width", "height"), ("x", "y", "w", "h")


def describes_regions(names: Iterable[str]) -> bool:
    keys = set(map(plain_key, names))
    return bool(keys & set(IMAGE_COLUMNS)) and (
        bool(keys & {"box", "polygon", "mask"}) or any(keys >= set(box) for box in _CORNERS + _SIZES)
    )


def read(rows: Iterable[Mapping[str, Any]], where: str) -> LabelSet:
    """A row with an image and no geometry lists a good image."""
    entries: dict[str, Entry] = {}
    for given in rows:
        row = {plain_key(key): value for key, value in given.items() if value is not None}
        name = str(row[next((key for key in IMAGE_COLUMNS if key in row), "image")])
        entry = entries.setdefault(name, Entry(name, []))
        label = next((row[key] for key in _LABELS if key in row), None)
        score = next((float(row[key]) for key in ("confidence", "score", "conf") if key in row), None)
        box, shape = _box(row), _shape(row, entry)
        if box or shape or label is not None:
            entry.regions.append(Region(class_name(label), box, shape, score))
    labels = LabelSet(where, "table of regions", list(entries.values()))
    labels.numbered = all(label.isdecimal() for label in labels.labels())
    return labels


def _box(row: dict[str, Any]) -> Box | None:
    for keys in _CORNERS:
        if row.keys() >= set(keys):
            return shapes.corners_box(*(float(row[key]) for key in keys))
    given = next(([row[key] for key in keys] for keys in _SIZES if row.keys() >= set(keys)), row.get("box"))
    if given is None:
        return None
    x, y, width, height = map(float, given)
    return x, y, width, height


def _shape(row: dict[str, Any], entry: Entry) -> Shape | None:
    if "mask" in row:
        mask = np.asarray(row["mask"])
        if mask.ndim != 2:
            raise ValueError(f"a mask of {entry.name} has the shape {mask.shape}, not the image's rows and columns")
        entry.size = mask.shape[1], mask.shape[0]
        return shapes.bitmap(mask > (127 if mask.max() > 127 else 0.5))
    return shapes.polygon(np.asarray(row["polygon"], dtype=float).reshape(-1, 2).tolist()) if "polygon" in row else None
