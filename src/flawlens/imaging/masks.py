"""Regions as pixels. A mask is cropped to its box, never as large as the image."""

import math
from typing import NamedTuple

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


class MaskError(ValueError):
    """Run lengths that describe no mask."""


class Patch(NamedTuple):
    """A 0/1 mask whose top left pixel is at `x`, `y`."""

    x: int
    y: int
    mask: Array

    @property
    def edges(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, the last two just outside."""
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


def meeting(edges: Array, box: tuple[int, int, int, int]) -> Array:
    """Which of the boxes with these `edges` share a pixel with another."""
    return np.asarray(((edges[:, :2] < box[2:]) & (edges[:, 2:] > box[:2])).all(axis=1))


def rasterise(region: Region, width: int, height: int) -> Patch:
    """The region's pixels inside an image of this size, by COCO's rule. The mask may be empty."""
    shape = region.shape
    if shape is None:
        assert region.box is not None
        x, y, box_width, box_height = region.box
        left, right = _pixel_span(x, box_width, width)
        top, bottom = _pixel_span(y, box_height, height)
        return Patch(left, top, np.ones((bottom - top, right - left), dtype=np.uint8))
    if isinstance(shape, Polygons):
        merged = coco_mask.merge(coco_mask.frPyObjects(shape.parts, height, width))
        shape = Runs(merged["counts"].decode(), height, width)
    patch = decode(shape)
    left, top, right, bottom = patch.edges
    if left < 0 or top < 0 or right > width or bottom > height:
        return crop(patch.window(0, 0, width, height), max(left, 0), max(top, 0))
    return patch


def _pixel_span(start: float, length: float, limit: int) -> tuple[int, int]:
    """The pixels whose centres an interval covers; the nearest one, if it is too thin to cover any."""
    first = math.floor(start + 0.5)
    stop = math.floor(start + length + 0.5)
    if first == stop:
        first = math.floor(start + length / 2)
        stop = first + 1
    return min(max(first, 0), limit), min(max(stop, 0), limit)


def box_of(region: Region, patch: Patch) -> Box:
    """The file's own box, or the mask's where the file gave none."""
    return region.box or (patch.x, patch.y, patch.mask.shape[1], patch.mask.shape[0])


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
    whole = crop(mask, x, y)
    if not whole.mask.size:
        return []
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(whole.mask, connectivity=8)
    patches = []
    for part in range(1, len(boxes)):  # part 0 is the background
        left, top, width, height, _ = boxes[part].tolist()
        own = numbers[top : top + height, left : left + width] == part
        patches.append(Patch(whole.x + left, whole.y + top, own.view(np.uint8)))
    return [encode(patch) for patch in sorted(patches, key=lambda patch: (patch.y, patch.x))]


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
    counts = _counts(runs)
    left, top, right, bottom, total = _bounds(counts, runs.height, runs.width)
    if total != runs.height * runs.width:
        raise MaskError(f"a mask's run lengths do not fill its {runs.width} x {runs.height} frame")
    mask = np.zeros((max(bottom - top, 0), max(right - left, 0)), dtype=np.uint8)
    _paint(counts, runs.height, left, top, mask)
    return Patch(runs.x + left, runs.y + top, mask)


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
def _paint(counts: Array, height: int, left: int, top: int, mask: Array) -> None:
    """Set the pixels of every second run, in a mask whose corner is at `left`, `top`."""
    start = 0
    for run in range(len(counts)):
        if run % 2 and counts[run]:
            column = start // height
            row = start % height
            for _ in range(counts[run]):
                mask[row - top, column - left] = 1
                row += 1
                if row == height:
                    column += 1
                    row = 0
        start += counts[run]
