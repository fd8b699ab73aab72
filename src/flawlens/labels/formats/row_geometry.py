"""Where the region of a row lies: the spellings of a box, a polygon and a mask."""

import ast
from collections.abc import Mapping, Set
from functools import lru_cache
from typing import Any, TypeAlias

from flawlens.imaging.samples import Box, Polygons, Runs, Shape
from flawlens.labels import shapes
from flawlens.labels.formats.tensors import as_array
from flawlens.labels.label_set import size_of
from flawlens.labels.shapes import Geometry

#: Values by keys in lower case and without punctuation. An empty cell has no key.
RegionRow: TypeAlias = dict[str, Any]

_CORNERS = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"))
_CENTRE_AND_SIZE = tuple(
    (*centre, *size)
    for centre in (("xcenter", "ycenter"), ("xcentre", "ycentre"), ("centerx", "centery"), ("cx", "cy"))
    for size in (("width", "height"), ("w", "h"))
)
_CORNER_AND_SIZE = (
    ("bboxx", "bboxy", "bboxwidth", "bboxheight"),  # makesense's
    ("x", "y", "width", "height"),
    ("x", "y", "w", "h"),
    ("left", "top", "width", "height"),
)
_FOUR_CORNERS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
_LAYOUTS = {keys: frozenset(keys) for keys in (*_CORNERS, *_CORNER_AND_SIZE, *_CENTRE_AND_SIZE)}
_POSITIONS = frozenset(key for keys in _LAYOUTS for key in keys[:2])
_HALF_OF_8_BITS = 127


def is_stated(keys: Set[str]) -> bool:
    return bool(keys & {"box", "polygon", "mask"}) or any(keys >= layout for layout in _LAYOUTS.values())


def has_corner_and_size(row: RegionRow) -> bool:
    """Whether its box is an x, a y and a size, with no word of which point x and y are."""
    if "box" in row:
        return not isinstance(_parsed(row["box"]), dict)
    return _layout(row) in _CORNER_AND_SIZE


def geometry(row: RegionRow) -> Geometry:
    box = None
    places: Mapping[str, Any] = row
    if "box" in row:
        stated = _parsed(row["box"])
        if isinstance(stated, dict):  # Ultralytics'
            places = {key: value for key, value in stated.items() if value is not None}
        else:
            x, y, width, height = as_array(stated).astype(float).ravel().tolist()
            box = x, y, width, height
    if "x3" in places:
        return Geometry(shape=Polygons([[float(places[key]) for key in _FOUR_CORNERS]]))
    return Geometry(box or _box(places), _shape(row))


def refuse_part_of_a_box(row: RegionRow) -> None:
    """For a row that has no whole box. With no position at all, it only lists its image."""
    if not _POSITIONS.isdisjoint(row):
        raise ValueError("one of the four numbers of its box is missing")


def image_size(row: RegionRow, box: Box | None) -> tuple[int, int] | None:
    """The size of the image that the row was made on, if it says."""
    if "imagewidth" in row:
        return size_of(row["imagewidth"], row.get("imageheight"))
    if "mask" in row and not isinstance(row["mask"], Mapping):
        height, width = as_array(row["mask"]).shape[-2:]
        return width, height
    if not box or "width" not in row or _layout(row) not in _CORNERS:
        return None
    # Beside corners, as in TensorFlow's CSV, a width and a height are the image's, unless they are the box's own.
    x, y, width, height = box
    size = size_of(row["width"], row.get("height"))
    if size is None or (abs(size[0] - width) <= 2 and abs(size[1] - height) <= 2):
        return None
    return size if size[0] + 1 >= x + width and size[1] + 1 >= y + height else None


def _parsed(cell: object) -> Any:
    """A list or a dict, which a CSV file holds as text."""
    if not isinstance(cell, str):
        return cell
    try:
        return ast.literal_eval(cell)
    except (SyntaxError, ValueError, MemoryError):
        raise ValueError(f"'{cell[:40]}' is not a list of numbers") from None


def _layout(places: Mapping[str, Any]) -> tuple[str, ...] | None:
    return _layout_among(tuple(places))


@lru_cache(maxsize=256)  # the rows of a table have the same keys
def _layout_among(given: tuple[str, ...]) -> tuple[str, ...] | None:
    return next((keys for keys, layout in _LAYOUTS.items() if layout.issubset(given)), None)


def _box(places: Mapping[str, Any]) -> Box | None:
    keys = _layout(places)
    if keys is None:
        return None
    x, y, third, fourth = [float(places[key]) for key in keys]
    if keys in _CORNERS:
        return shapes.corners_box(x, y, third, fourth)
    if keys in _CENTRE_AND_SIZE:
        return shapes.centred_box(x, y, third, fourth)
    return x, y, third, fourth


def _shape(row: RegionRow) -> Shape | None:
    if "shape" in row and isinstance(row["shape"], Runs):  # already cut from its frame, to save memory
        return row["shape"]
    if "mask" in row:
        return mask_shape(row["mask"])
    if "polygon" in row:
        return Polygons([as_array(_parsed(row["polygon"])).astype(float).reshape(-1, 2).ravel().tolist()])
    segments = _parsed(row.get("segments"))
    if isinstance(segments, dict):  # Ultralytics'
        return shapes.polygon(zip(segments["x"], segments["y"], strict=True))
    return None


def mask_shape(mask: Any) -> Runs | None:
    """A mask as large as its image: on or off, probabilities, or COCO's run lengths."""
    if isinstance(mask, Mapping):
        counts = mask["counts"]
        height, width = mask["size"]
        return Runs(counts.decode() if isinstance(counts, bytes) else counts, int(height), int(width))
    values = as_array(mask)
    if values.ndim == 3 and len(values) == 1:  # torchvision keeps an axis for channels
        values = values[0]
    if values.ndim != 2:
        raise ValueError(f"a mask has the shape {values.shape}, not the image's rows and columns")
    if values.dtype == bool:
        return shapes.bitmap(values)
    return shapes.bitmap(values > (_HALF_OF_8_BITS if values.max() > _HALF_OF_8_BITS else 0.5))
