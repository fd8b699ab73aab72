"""A gauge's boxes, edges and values, drawn on its images."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawlens.metrology.caliper import Point
from flawlens.metrology.probes import OK, Reading
from flawlens.runtime.arrays import Array

_EDGE, _BOX, _FAILED = (176, 224, 25), (28, 157, 255), (32, 69, 235)
_FINE = 4  # bits of a coordinate after the point


def close_up(pixels: Array, reading: Reading, side: int) -> Array:
    """A square about one reading's boxes, with its edges."""
    height, width = pixels.shape[:2]
    boxes = np.array(reading.boxes or [(0, 0, width, height)])
    low, high = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    reach = 0.62 * (high - low).max()
    left, top = np.clip((low + high) / 2 - reach, 0, [width - 1, height - 1]).astype(int)
    right, bottom = np.ceil((low + high) / 2 + reach).astype(int)
    return drawn(pixels[top:bottom, left:right], [(reading, [])], side, (left, top))


def drawn(pixels: Array, marks: Sequence[tuple[Reading, list[str]]], longest: int, origin: Point = (0, 0)) -> Array:
    """The image in BGR at this size, with each reading and its lines of text."""
    height, width = pixels.shape[:2]
    size = np.maximum(1, np.rint(np.array([width, height]) * longest / max(width, height))).astype(int)
    scale = size / [width, height]
    canvas = cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA if scale[0] < 1 else cv2.INTER_CUBIC)
    canvas = cv2.cvtColor(canvas, cv2.COLOR_GRAY2BGR) if canvas.ndim == 2 else canvas
    weight, font = max(1, longest // 900), max(0.45, longest / 1700)

    def at(point: Point) -> list[int]:
        return list(np.rint(((np.subtract(point, origin)) * scale - 0.5) * 2**_FINE).astype(int).tolist())

    for reading, lines in marks:
        colour = _BOX if reading.status == OK else _FAILED
        for x, y, across, down in reading.boxes:
            cv2.rectangle(canvas, at((x, y)), at((x + across, y + down)), colour, weight, cv2.LINE_AA, _FINE)
        for edge in reading.edges:
            cv2.line(canvas, at(edge.start), at(edge.end), _EDGE, weight, cv2.LINE_AA, _FINE)
        for corner in reading.corners:
            cv2.circle(canvas, at(corner), 4 * weight << _FINE, _EDGE, weight, cv2.LINE_AA, _FINE)
        x, y, across, down = reading.boxes[0] if reading.boxes else (0, 0, 0, 0)
        left, top = (value >> _FINE for value in at((x + across, y)))
        if any(left + cv2.getTextSize(one, cv2.FONT_HERSHEY_SIMPLEX, font, weight)[0][0] > size[0] for one in lines):
            top = min(top + round(down * scale[1]) + 2, size[1] - round(48 * font * len(lines)))  # clear of the edges
        for words in lines:
            (wide, tall), below = cv2.getTextSize(words, cv2.FONT_HERSHEY_SIMPLEX, font, weight)
            start, top = max(0, min(left + 6, size[0] - wide - 6)), max(0, top)
            cv2.rectangle(canvas, (start, top), (start + wide + 6, top + tall + below + 4), (43, 33, 23), -1)
            place = (start + 3, top + tall + 2)
            cv2.putText(canvas, words, place, cv2.FONT_HERSHEY_SIMPLEX, font, (255, 255, 255), weight, cv2.LINE_AA)
            top += tall + below + 5
    return np.asarray(canvas)
