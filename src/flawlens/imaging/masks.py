"""Regions as pixels. A mask is cropped to its box, never as large as the image."""

import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from flawlens.imaging.samples import Box, Polygons, Region, Runs
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

# COCO writes a count as characters of six bits each.
_FIRST_CHARACTER = ord("0")
_VALUE_BITS = 0b011111
_SIGN_BIT = 0b010000
_MORE_BIT = 0b100000

_BAND_PIXELS = 2**21
_SMALL_PIXELS = 2**16  # of a box that is not worth cutting up
_WIDE_GAP = 16  # empty rows or columns

#: Left, top, right and bottom, the last two just outside.
Edges: TypeAlias = tuple[int, int, int, int]


class MaskError(ValueError):
    """Run lengths that describe no mask."""


class Patch(NamedTuple):
    """A 0/1 mask whose top left pixel is at `x`, `y`."""

    x: int
    y: int
    mask: Array

    @property
    def edges(self) -> Edges:
        return self.x, self.y, self.x + self.mask.shape[1], self.y + self.mask.shape[0]

    def window(self, left: int, top: int, right: int, bottom: int) -> Array:
        """A view of the part of the mask that lies between these edges of the image."""
        rows = slice(max(top - self.y, 0), max(bottom - self.y, 0))
        columns = slice(max(left - self.x, 0), max(right - self.x, 0))
        return self.mask[rows, columns]

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def shared_area(self, other: "Patch") -> int:
        return int(np.count_nonzero(self.window(*other.edges) & other.window(*self.edges)))


class Footprint(NamedTuple):
    """Which pixels a region has, without an array of them: any number of footprints can be held at once."""

    left: int
    top: int
    right: int
    bottom: int
    counts: Array | None = None  #: run lengths down the columns of a frame; none for a box
    frame: tuple[int, int, int] = (0, 0, 0)  #: its left, top and height

    @property
    def edges(self) -> Edges:
        return self.left, self.top, self.right, self.bottom

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def empty(self) -> bool:
        return not self.width * self.height

    @property
    def area(self) -> int:
        return self.width * self.height if self.counts is None else int(self.counts[1::2].sum())

    @property
    def patch(self) -> Patch:
        return Patch(self.left, self.top, self.within(*self.edges))

    def within(self, left: int, top: int, right: int, bottom: int) -> Array:
        """The 0/1 mask of all that lies between these edges of the image."""
        mask = np.zeros((bottom - top, right - left), dtype=np.uint8)
        if self.counts is None:
            rows = slice(max(self.top - top, 0), max(self.bottom - top, 0))
            columns = slice(max(self.left - left, 0), max(self.right - left, 0))
            mask[rows, columns] = 1
        else:
            x, y, height = self.frame
            _paint(self.counts, height, left - x, top - y, mask)
        return mask

    def shared_area(self, other: "Footprint") -> int:
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        if left >= right or top >= bottom:
            return 0
        if self.counts is None and other.counts is None:
            return (right - left) * (bottom - top)
        return _shared_area(*self._runs(), *other._runs())

    def _runs(self) -> tuple[Array, int, int, int]:
        """Its run lengths and their frame. A box is one run."""
        if self.counts is None:
            return np.array([0, self.area], dtype=np.int64), self.left, self.top, self.height
        return self.counts, *self.frame

    def moved_to(self, left: int, top: int) -> "Footprint":
        x, y, height = self.frame
        frame = x + left - self.left, y + top - self.top, height
        return Footprint(left, top, left + self.width, top + self.height, self.counts, frame)


def bands(left: int, top: int, right: int, bottom: int) -> Iterator[Edges]:
    """A box cut across into parts whose masks take little memory."""
    rows = max(_BAND_PIXELS // max(right - left, 1), 1)
    for start in range(top, bottom, rows):
        yield left, start, right, min(start + rows, bottom)


def rasterise(region: Region, width: int, height: int) -> Patch:
    """The region's pixels inside an image of this size, by COCO's rule. The mask may be empty."""
    return footprint(region, width, height).patch


def footprint(region: Region, width: int, height: int) -> Footprint:
    """Which pixels `rasterise` would set."""
    shape = region.shape
    if shape is None:
        assert region.box is not None
        x, y, box_width, box_height = region.box
        left, right = _pixel_span(x, box_width, width)
        top, bottom = _pixel_span(y, box_height, height)
        return Footprint(left, top, right, bottom)
    if isinstance(shape, Polygons):
        merged = coco_mask.merge(coco_mask.frPyObjects(shape.parts, height, width))
        shape = Runs(merged["counts"].decode(), height, width)
    whole = _of_runs(shape)
    left, top, right, bottom = whole.edges
    if left >= 0 and top >= 0 and right <= width and bottom <= height:
        return whole
    left, top = max(left, 0), max(top, 0)
    inside = crop(whole.within(left, top, max(min(right, width), left), max(min(bottom, height), top)), left, top)
    return _of_runs(encode(inside)) if inside.mask.size else Footprint(*inside.edges)


def _pixel_span(start: float, length: float, limit: int) -> tuple[int, int]:
    """The pixels whose centres an interval covers; the nearest one, if it is too thin to cover any."""
    first = math.floor(start + 0.5)
    stop = math.floor(start + length + 0.5)
    if first == stop:
        first = math.floor(start + length / 2)
        stop = first + 1
    return min(max(first, 0), limit), min(max(stop, 0), limit)


def box_of(region: Region, drawn: Patch | Footprint) -> Box:
    """The file's own box, or the mask's where the file gave none."""
    left, top, right, bottom = drawn.edges
    return region.box or (left, top, right - left, bottom - top)


def crop(mask: Array, x: int = 0, y: int = 0) -> Patch:
    """The smallest patch that holds every set pixel of a mask whose corner is at `x`, `y`."""
    mask = np.ascontiguousarray(mask, dtype=np.uint8)
    left, top, width, height = cv2.boundingRect(mask) if mask.size else (0, 0, 0, 0)
    return Patch(x + left, y + top, mask[top : top + height, left : left + width].copy())


def encode(patch: Patch) -> Runs:
    """A patch as compressed run lengths, which take little memory."""
    counts = coco_mask.encode(np.asfortranarray(patch.mask))["counts"].decode()
    height, width = patch.mask.shape
    return Runs(counts=counts, height=height, width=width, x=patch.x, y=patch.y, whole=False)


def parts(mask: Array, x: int = 0, y: int = 0) -> list[Runs]:
    """The 8-connected parts of a mask, from the top down."""
    patches: list[Patch] = []
    for left, top, right, bottom in islands(mask):
        island = np.ascontiguousarray(mask[top:bottom, left:right], dtype=np.uint8)
        patches += _connected(Patch(x + left, y + top, island))
    return [encode(patch) for patch in sorted(patches, key=lambda patch: (patch.y, patch.x))]


def _connected(whole: Patch) -> Iterator[Patch]:
    """Of a patch that fills its box from edge to edge. The parts' boxes take longer to find than their number."""
    if cv2.connectedComponents(whole.mask, connectivity=8)[0] == 2:
        yield whole
        return
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(whole.mask, connectivity=8)
    for part in range(1, len(boxes)):  # part 0 is the background
        left, top, width, height, _ = boxes[part].tolist()
        own = numbers[top : top + height, left : left + width] == part
        yield Patch(whole.x + left, whole.y + top, own.view(np.uint8))


def extent(values: Array) -> Edges | None:
    """The smallest box around all pixels with a value over 0, in any of their channels."""
    samples = values.reshape(len(values), -1)
    channels = samples.shape[1] // values.shape[1]
    marked = samples if samples.dtype in (np.uint8, bool) else samples > 0
    left, top, width, height = cv2.boundingRect(marked.view(np.uint8))
    return (left // channels, top, math.ceil((left + width) / channels), top + height) if width else None


def islands(values: Array, x: int = 0, y: int = 0) -> Iterator[Edges]:
    """Tight boxes that hold the whole `extent` and cut no part, so that the empty space between them costs nothing."""
    box = extent(values) if values.size else None
    if box is None:
        return
    left, top, right, bottom = box
    window = values[top:bottom, left:right]
    is_large = window.size > _SMALL_PIXELS
    if is_large and len(rows := _stretches(window)) > 1:
        for stretch in rows:
            yield from islands(window[stretch], x + left, y + top + stretch.start)
    elif is_large and len(columns := _stretches(window.max(axis=0))) > 1:
        for stretch in columns:
            yield from islands(window[:, stretch], x + left + stretch.start, y + top)
    else:
        yield x + left, y + top, x + right, y + bottom


def _stretches(values: Array) -> list[slice]:
    """Along the first axis, between wide gaps."""
    marked = np.flatnonzero(values.reshape(len(values), -1).max(axis=1))
    return [
        slice(some[0].item(), some[-1].item() + 1)
        for some in np.split(marked, 1 + np.flatnonzero(np.diff(marked) > _WIDE_GAP))
    ]


def bounding_area(region: Region, width: int, height: int) -> float:
    """About how many pixels a region's patch would hold in an image of this size, without building it."""
    if isinstance(region.shape, Runs):
        left, top, right, bottom, _ = _bounds(_counts(region.shape), region.shape.height, region.shape.width)
        return max(right - left, 0) * max(bottom - top, 0)
    if region.shape:
        xs = [x for part in region.shape.parts for x in part[::2]]
        ys = [y for part in region.shape.parts for y in part[1::2]]
        return min(max(xs) - min(xs), width) * min(max(ys) - min(ys), height)
    assert region.box is not None
    return min(region.box[2], width) * min(region.box[3], height)


def decode(runs: Runs) -> Patch:
    """Run lengths as a patch, without ever building their whole frame."""
    return _of_runs(runs).patch


def _of_runs(runs: Runs) -> Footprint:
    counts = _counts(runs)
    left, top, right, bottom, total = _bounds(counts, runs.height, runs.width)
    if total != runs.height * runs.width:
        raise MaskError(f"a mask's run lengths do not fill its {runs.width} x {runs.height} frame")
    x, y = runs.x, runs.y
    return Footprint(x + left, y + top, x + max(right, left), y + max(bottom, top), counts, (x, y, runs.height))


def _counts(runs: Runs) -> Array:
    """The run lengths as numbers. Damaged ones come out as counts that fill no frame."""
    if isinstance(runs.counts, str):
        counts = np.empty(len(runs.counts), dtype=np.int64)
        filled = _expand(np.frombuffer(runs.counts.encode(), dtype=np.uint8), counts)
        return counts[:filled]
    fits = max(map(abs, runs.counts), default=0) < 2**63
    return np.array(runs.counts if fits else [-1], dtype=np.int64)


@kernel
def _expand(text: Array, counts: Array) -> int:
    """Read COCO's compressed counts: signed 5-bit groups, from the fourth count on as differences.

    Return how many there are; none if the text is damaged.
    """
    filled = value = shift = 0
    for place in range(len(text)):
        code = text[place] - _FIRST_CHARACTER
        if code < 0 or code > 63 or shift > 50:
            return 0
        value |= (code & _VALUE_BITS) << shift
        shift += 5
        if not code & _MORE_BIT:
            if code & _SIGN_BIT:
                value -= 1 << shift
            counts[filled] = value + (counts[filled - 2] if filled > 2 else 0)
            filled += 1
            value = shift = 0
    return 0 if shift else filled


@kernel
def _bounds(counts: Array, height: int, width: int) -> tuple[int, int, int, int, int]:
    """The edges of the set pixels, and the sum of the counts (-1 if one is impossible)."""
    left = width
    top = height
    right = bottom = start = 0
    for run in range(len(counts)):
        if counts[run] < 0 or counts[run] > height * width - start:
            return 0, 0, 0, 0, -1
        if run % 2 and counts[run]:
            last = start + counts[run] - 1
            wraps = last // height > start // height  # into the next column
            left = min(left, start // height)
            right = last // height + 1
            top = min(top, 0 if wraps else start % height)
            bottom = max(bottom, height if wraps else last % height + 1)
        start += counts[run]
    return left, top, right, bottom, start


@kernel
def _shared_area(
    first: Array, x: int, y: int, height: int, second: Array, other_x: int, other_y: int, other_height: int
) -> int:
    """Walk down the columns of two frames at once, a column's stretch of a run at a time."""
    shared = 0
    run = other_run = -1
    start = stop = other_start = other_stop = 0  # of what is left of the two runs
    while True:
        while start == stop:
            run += 2
            if run >= len(first):
                return shared
            start = stop + first[run - 1]
            stop = start + first[run]
        while other_start == other_stop:
            other_run += 2
            if other_run >= len(second):
                return shared
            other_start = other_stop + second[other_run - 1]
            other_stop = other_start + second[other_run]
        column, row = divmod(start, height)
        other_column, other_row = divmod(other_start, other_height)
        length = min(stop - start, height - row)
        other_length = min(other_stop - other_start, other_height - other_row)
        ahead = x + column - other_x - other_column
        if ahead == 0:
            bottom, other_bottom = y + row + length, other_y + other_row + other_length
            shared += max(min(bottom, other_bottom) - max(y + row, other_y + other_row), 0)
            ahead = bottom - other_bottom
        if ahead < 0:
            start += length
        else:
            other_start += other_length


@kernel
def _paint(counts: Array, height: int, left: int, top: int, mask: Array) -> None:
    """Set those pixels of every second run that lie in a mask whose corner is at `left`, `top`."""
    rows, columns = mask.shape
    start = 0
    for run in range(len(counts)):
        stop = start + counts[run]
        if run % 2 and counts[run]:
            for column in range(max(start // height, left), min((stop - 1) // height + 1, left + columns)):
                first = max(start - column * height, 0, top)
                for row in range(first, min(stop - column * height, height, top + rows)):
                    mask[row - top, column - left] = 1
        start = stop
