"""Label Studio's rectangles, polygons, ellipses, vectors, brush strokes and bitmasks."""

from typing import Any, TypeAlias

import numpy as np

from flawlens.imaging.samples import Polygons, Runs
from flawlens.labels import shapes
from flawlens.labels.formats import reading_rules
from flawlens.labels.label_set import LabelSet, frame_size
from flawlens.labels.shapes import Geometry
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array

RegionValue: TypeAlias = dict[str, Any]  #: what a result says of its region
Size: TypeAlias = tuple[int, int]

_PLACE_KEYS = ("x", "y", "width", "height", "radiusX", "radiusY", "points", "vertices", "rle", "imageDataURL")
#: One key of each kind of shape. A keypoint has an x, a y and a width too.
_SHAPE_KEYS = frozenset({"height", "radiusX", "points", "vertices", "rle", "imageDataURL", "sequence"})
_CHANNELS = 4  # RGBA


def is_drawn(value: RegionValue) -> bool:
    return not _SHAPE_KEYS.isdisjoint(value)


def place(value: RegionValue) -> RegionValue:
    return {key: value[key] for key in _PLACE_KEYS if key in value}


def geometry(value: RegionValue, size: Size | None, labels: LabelSet, options: ReaderOptions) -> Geometry | None:
    """A box or a polygon in shares of the image, where the file has percent; or a mask."""
    if "sequence" in value or any(vertex.get("isBezier") for vertex in value.get("vertices", ())):
        reading_rules.pass_over_shape("video track" if "sequence" in value else "curve", labels, options)
        return None
    if "points" in value:
        return Geometry(shape=shapes.polygon((x / 100, y / 100) for x, y in value["points"]))
    if "height" in value and not value.get("rotation"):
        x, y, width, height = (value[key] / 100 for key in ("x", "y", "width", "height"))
        return Geometry(box=shapes.corners_box(x, y, x + width, y + height))
    if size is None:
        raise ValueError("a brush stroke or a turned shape has no original_width and original_height")
    if "rle" in value or "imageDataURL" in value:
        return Geometry(shape=_mask(value, size))
    outline = _vector(value, size, labels, options) if "vertices" in value else _turned_figure(value, size)
    return Geometry(shape=Polygons([(np.reshape(part, (-1, 2)) / size).ravel().tolist() for part in outline.parts]))


def _in_pixels(value: RegionValue, across: str, down: str, size: Size) -> tuple[float, float]:
    return value[across] / 100 * size[0], value[down] / 100 * size[1]


def _turned_figure(value: RegionValue, size: Size) -> Polygons:
    """An ellipse turns about its centre, and a rectangle about its top left corner."""
    x, y = _in_pixels(value, "x", "y", size)
    degrees = value.get("rotation") or 0
    if "radiusX" in value:
        across, down = _in_pixels(value, "radiusX", "radiusY", size)
        return shapes.ellipse(x, y, across, down, degrees)
    width, height = _in_pixels(value, "width", "height", size)
    return shapes.turned(shapes.box_corners((0, 0, width, height)), x, y, degrees)


def _vector(value: RegionValue, size: Size, labels: LabelSet, options: ReaderOptions) -> Polygons:
    """A closed vector is a polygon. An open one is a line, which may branch: each vertex names the one before it."""
    vertices = value["vertices"]
    points = [_in_pixels(vertex, "x", "y", size) for vertex in vertices]
    if value.get("closed"):
        return shapes.polygon(points)
    if not any(vertex.get("prevPointId") for vertex in vertices):
        return labels.stroke(points, options)
    by_id = {vertex["id"]: point for vertex, point in zip(vertices, points, strict=True)}
    parts = []
    for vertex, point in zip(vertices, points, strict=True):
        parts += shapes.stroke([by_id.get(vertex.get("prevPointId"), point), point], options.stroke).parts
    labels.strokes += 1
    return Polygons(parts)


def _mask(value: RegionValue, size: Size) -> Runs | None:
    if "rle" in value:
        alpha = unpack_brush(value["rle"], *frame_size(*size))
        return shapes.bitmap(alpha > alpha.max() // 2)
    mask = reading_rules.embedded_mask(value["imageDataURL"].rpartition(",")[2])
    if mask.shape != size[::-1]:
        raise ValueError(f"a bitmask does not have the image's size, {size[0]} x {size[1]}")
    return shapes.bitmap(mask)


class _Bits:
    """Reads numbers of any width from packed bytes."""

    def __init__(self, packed: list[int]) -> None:
        self._digits = format(int.from_bytes(bytes(packed), "big"), f"0{8 * len(packed)}b")
        self._position = 0

    def take(self, width: int) -> int:
        start = self._position
        self._position += width
        if self._position > len(self._digits):
            raise ValueError("a brush stroke's data ends early")
        return int(self._digits[start : self._position], 2)


def unpack_brush(packed: list[int], width: int, height: int) -> Array:
    """The alpha channel of a brush stroke, which is stored as bit-packed runs of RGBA values.

    The header gives the number of values (32 bits), the bits of a value (5) and four widths of a run's length
    (4 each). A run is a flag for repetition, which width it uses (2 bits), its length, and its value or values.
    """
    bits = _Bits(packed)
    total = bits.take(32)
    value_width = bits.take(5) + 1
    length_widths = [bits.take(4) + 1 for _ in range(4)]
    if total != _CHANNELS * width * height:
        raise ValueError(f"a brush stroke does not have the image's size, {width} x {height}")
    alpha = np.zeros(width * height, dtype=np.uint8)
    start = 0
    while start < total:
        repeats = bits.take(1)
        stop = start + 1 + bits.take(length_widths[bits.take(2)])
        pixels = slice(start // _CHANNELS, stop // _CHANNELS)
        if repeats:
            alpha[pixels] = bits.take(value_width)
        else:
            values = [bits.take(value_width) for _ in range(start, stop)]
            first_alpha = (_CHANNELS - 1 - start) % _CHANNELS
            alpha[pixels] = values[first_alpha::_CHANNELS]
        start = stop
    return alpha.reshape(height, width)
