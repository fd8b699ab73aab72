"""A gauge's boxes, edges and values, drawn on its images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from flawlens.imaging import thumbnails
from flawlens.metrology.circles import Circle
from flawlens.metrology.geometry import Point, corners
from flawlens.metrology.readings import ProbeReading
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

# In BGR.
_EDGE = (176, 224, 25)
_BOX = (28, 157, 255)
_FAILED = (32, 69, 235)
_PAPER = (43, 33, 23)
_INK = (255, 255, 255)

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_LINE_HEIGHT = 48  # pixels, at a font scale of 1
_CLEARANCE = 10  # pixels between a mark and its caption
_FRACTION_BITS = 4  # of a coordinate, so that edges are drawn between pixels
_CLOSE_UP_REACH = 0.62  # from the boxes' centre, in their longer side


class Mark(NamedTuple):
    reading: ProbeReading
    lines: Sequence[str] = ()  #: to write beside its box


def close_up(pixels: Array, reading: ProbeReading, side: int) -> Array:
    """A square about all that one reading looked at, with its edges."""
    height, width = pixels.shape[:2]
    low, _, high, _ = corners(reading.extent or (0, 0, width, height))
    centre = (low + high) / 2
    reach = _CLOSE_UP_REACH * (high - low).max()
    left, top = np.clip(centre - reach, 0, [width - 1, height - 1]).astype(int)
    right, bottom = np.ceil(centre + reach).astype(int)
    return drawn(pixels[top:bottom, left:right], [Mark(reading)], side, origin=(left, top))


def drawn(pixels: Array, marks: Sequence[Mark], longest: int, origin: Point = (0, 0)) -> Array:
    """The image in BGR at this size, with its marks. `origin` is where a crop lies in the whole image."""
    canvas = _Canvas(pixels, longest, origin)
    for mark in marks:
        canvas.outline(mark.reading)
    for mark in marks:
        canvas.caption(mark)
    return np.asarray(canvas.pixels)


class _Canvas:
    """A resized image, on which things are drawn by their places in the original."""

    def __init__(self, pixels: Array, longest: int, origin: Point) -> None:
        height, width = pixels.shape[:2]
        size = np.maximum(1, np.rint(np.array([width, height]) * longest / max(width, height))).astype(int)
        self.width, self.height = size.tolist()
        self.scale = size / [width, height]
        self.origin = origin
        if self.width < width:
            resized = thumbnails.shrink(pixels, longest)
        else:
            resized = cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_CUBIC)
        resized = cv2.convertScaleAbs(resized)
        self.pixels = cv2.cvtColor(resized, cv2.COLOR_GRAY2BGR) if resized.ndim == 2 else resized
        self.strips: list[tuple[int, int, int]] = []  #: the top, left and right of each line of text
        self.weight = max(1, longest // 900)
        self.font_scale = max(0.45, longest / 1700)

    def outline(self, reading: ProbeReading) -> None:
        colour = _BOX if reading.status is ReadingStatus.OK else _FAILED
        pen = (self.weight, cv2.LINE_AA, _FRACTION_BITS)
        for box in reading.turned_boxes or map(corners, reading.boxes):
            cv2.polylines(self.pixels, [np.array(self._fine(box))], True, colour, *pen)
        for circle in reading.circles:
            self._circle(circle, _EDGE if reading.status is ReadingStatus.OK else _FAILED)
        if reading.corners:
            start, end = reading.corners
            cv2.line(self.pixels, self._fine(start), self._fine(end), _BOX, *pen)
        for edge in reading.edges:
            cv2.line(self.pixels, self._fine(edge.start), self._fine(edge.end), _EDGE, *pen)
        for corner in reading.corners:
            cv2.circle(self.pixels, self._fine(corner), 4 * self.weight << _FRACTION_BITS, _EDGE, *pen)

    def _circle(self, circle: Circle, colour: tuple[int, int, int]) -> None:
        """With a cross at its centre, and dots where the edge was left out of the fit."""
        pen = (self.weight + 1, cv2.LINE_AA, _FRACTION_BITS)
        radius = round(circle.diameter / 2 * self.scale[0] * 2**_FRACTION_BITS)
        cv2.circle(self.pixels, self._fine(circle.centre), radius, colour, *pen)
        for arm in np.eye(2) * 5 * self.weight / self.scale:
            cv2.line(self.pixels, self._fine(circle.centre - arm), self._fine(circle.centre + arm), colour, *pen)
        for point in self._fine(circle.left_out):
            cv2.circle(self.pixels, point, 2 * self.weight << _FRACTION_BITS, _FAILED, cv2.FILLED, *pen[1:])

    def caption(self, mark: Mark) -> None:
        left, top = self._caption_place(mark)
        for line in mark.lines:
            top = self._write(line, left, max(0, top))

    def _caption_place(self, mark: Mark) -> tuple[int, int]:
        """Beside the first box or circle, or the middle of a distance. Where that has no room, inside or below."""
        reading = mark.reading
        widest = max((self._text_size(line)[0] for line in mark.lines), default=0)
        if len(reading.circles) + len(reading.edges) == len(reading.corners) == 2:  # from one feature to another
            x, y = self._whole(np.mean(reading.corners, axis=0))
            return x - widest // 2, y + _CLEARANCE
        x, y, width, height = reading.boxes[0] if reading.boxes else reading.extent or (0, 0, 0, 0)
        left, top = self._whole((x + width, y))
        if reading.circles and width * self.scale[0] > 1.5 * widest:
            left, top = self._whole(reading.circles[0].centre)
            return left - widest // 2, top + _CLEARANCE
        if left + widest > self.width:
            below_box = top + round(height * self.scale[1]) + 2
            top = min(below_box, self.height - round(_LINE_HEIGHT * self.font_scale * len(mark.lines)))
        return left, top

    def _whole(self, point: Point | Array) -> tuple[int, int]:
        x, y = self._fine(point)
        return x >> _FRACTION_BITS, y >> _FRACTION_BITS

    def _write(self, line: str, left: int, top: int) -> int:
        """One line on a dark strip. It returns the top of the next."""
        width, height, descent = self._text_size(line)
        start = max(0, min(left + 6, self.width - width - 6))
        tall = height + descent + 4
        for other_top, other_start, other_end in sorted(self.strips):  # go below those that it would cover
            if start < other_end and other_start < start + width and abs(top - other_top) < tall:
                top = other_top + tall + 1
        bottom = top + tall
        self.strips.append((top, start, start + width + 6))
        cv2.rectangle(self.pixels, (start, top), (start + width + 6, bottom), _PAPER, cv2.FILLED)
        place = (start + 3, top + height + 2)
        cv2.putText(self.pixels, line, place, _FONT, self.font_scale, _INK, self.weight, cv2.LINE_AA)
        return bottom + 1

    def _text_size(self, line: str) -> tuple[int, int, int]:
        (width, height), descent = cv2.getTextSize(line, _FONT, self.font_scale, self.weight)
        return width, height, descent

    def _fine(self, point: Point | Array) -> list[Any]:
        """In OpenCV's fixed point, in which a pixel's centre is a whole number."""
        place = np.subtract(point, self.origin) * self.scale - 0.5
        return list(np.rint(place * 2**_FRACTION_BITS).astype(int).tolist())
