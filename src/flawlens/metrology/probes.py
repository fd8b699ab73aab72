"""One camera's view of one location: finding it by template, and reading it."""

import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.imaging.decoding import grey, reduced
from flawlens.metrology import caliper
from flawlens.metrology.caliper import Box, Edge, NoReadingError, Point
from flawlens.runtime.arrays import Array

OK, FAILED, FROZEN = "ok", "failed", "frozen"

_SURE_MATCH, _LEAST_MATCH = 0.9, 0.6
_SURROUNDINGS = 16  # pixels about the boxes that make the template, where none is given
_TEMPLATE_PIXELS = 96 * 96  # a larger template is matched at a smaller scale


class Reading(NamedTuple):
    """What a probe gives for one kind of measurement. Without the status `ok` it has no number."""

    status: str
    pixels: float | None = None
    boxes: tuple[Box, ...] = ()
    edges: tuple[Edge, ...] = ()
    corners: tuple[Point, ...] = ()
    glare: bool = False  #: a side of the gap is at the sensor's limit
    grain: int | None = None  #: see `grain`


@dataclass(frozen=True)
class Probe:
    """Where to measure, and what the place looks like once it has been `taught`."""

    box: Box
    kinds: tuple[str, ...] = ("gap",)  #: of gap, misalignment and grey
    ends: tuple[Box, ...] = ()
    landmark: Box | None = None  #: a template that the user chose, which must then be found
    search: int = 24
    template: Array | None = None
    origin: Box = (0, 0, 0, 0)
    model: caliper.Gap | None = None
    size: tuple[int, ...] | None = None  #: of the reference image, where others must match it

    def taught(self, pixels: Array, strict: bool) -> "Probe":
        """Learn from an image on which the boxes are in place. A `strict` reference also fixes the images' size."""
        for reading in self._read(pixels, 0, 0).values():
            if reading.status != OK:
                raise NoReadingError(reading.status)
        model = None if self.kinds == ("grey",) else caliper.gap(pixels, self.box)
        origin = self.landmark or _grown([self.box, *self.ends], _SURROUNDINGS, pixels)
        template = caliper.crop(pixels, origin).copy()
        if self.landmark and is_blank(template):
            raise NoReadingError("plain_template")
        follow = self.search and (model or self.landmark) and not is_blank(template)
        size = pixels.shape[:2] if strict else None
        return replace(self, template=template if follow else None, origin=origin, model=model, size=size)

    def read(self, pixels: Array) -> dict[str, Reading]:
        if self.size and pixels.shape[:2] != self.size:
            return dict.fromkeys(self.kinds, Reading("other_size"))
        match, dx, dy = self._locate(pixels)
        if self.landmark and self.template is not None:
            found = match >= _LEAST_MATCH
            return self._read(pixels, dx, dy) if found else dict.fromkeys(self.kinds, Reading("not_found"))
        # The gap is part of this template, so a gap of quite another width matches poorly, or by one edge only.
        moves = [(dx, dy)] * (match >= _LEAST_MATCH) + [(0, 0)] * (match < _SURE_MATCH)
        moves += [(dx, dy)] * (match >= _LEAST_MATCH / 2)
        tried = []
        for move in dict.fromkeys(moves):
            tried.append(self._read(pixels, *move))
            if tried[-1].get("gap", tried[-1][self.kinds[0]]).status == OK:
                return tried[-1]
        return tried[0]

    def _locate(self, pixels: Array) -> tuple[float, int, int]:
        """The template's best normalised correlation, and how far the part has moved."""
        if self.template is None or not caliper.inside(self.origin, pixels):
            return 0.0, 0, 0
        x, y, width, height = self.origin
        area = _grown([self.origin], self.search, pixels)
        scale = max(1, min(round((width * height / _TEMPLATE_PIXELS) ** 0.5 + 0.25), 4, min(width, height) // 16))
        scores = cv2.matchTemplate(
            reduced(caliper.crop(pixels, area), scale), reduced(self.template, scale), cv2.TM_CCOEFF_NORMED
        )
        down = np.arange(scores.shape[0]) * scale + area[1] - y
        across = np.arange(scores.shape[1]) * scale + area[0] - x
        # Along a plain gap every place matches equally: the nearest is taken.
        cost = 0.01 * (down[:, None] ** 2 + across**2) / self.search**2
        row, column = divmod(int((scores - cost).argmax()), len(across))
        return float(scores[row, column]), int(across[column]), int(down[row])

    def _read(self, pixels: Array, dx: int, dy: int) -> dict[str, Reading]:
        box, *ends = [(x + dx, y + dy, width, height) for x, y, width, height in (self.box, *self.ends)]
        readings = {}
        for kind in self.kinds:
            boxes = (box, *ends) if kind == "misalignment" else (box,)
            try:
                readings[kind] = self._measure(kind, pixels, boxes)
            except NoReadingError as error:
                readings[kind] = Reading(str(error), boxes=boxes)
        return readings

    def _measure(self, kind: str, pixels: Array, boxes: tuple[Box, ...]) -> Reading:
        patch = caliper.crop(pixels, boxes[0])
        if kind == "grey":
            if np.count_nonzero((patch == 0) | (patch == 255)) > 0.05 * patch.size:
                raise NoReadingError("clipped")
            return Reading(OK, float(patch.mean()), boxes)
        gap = caliper.gap(pixels, boxes[0])
        if self.model:
            gap.require_like(self.model)
        if kind == "gap":
            return Reading(
                OK, gap.width, boxes, gap.edges, glare=bool(np.count_nonzero(patch == 255) > patch.size / 20)
            )
        ends = [caliper.edge(pixels, box) for box in boxes[1:]]
        offset, corners = caliper.misalignment(gap, ends)
        return Reading(OK, offset, boxes, (*gap.edges, *ends), tuple(corners))


def read_frame(probes: dict[str, Probe], pixels: Array) -> dict[tuple[str, str], Reading]:
    """Every reading of one image, by location and kind. A black or blank frame fails them all."""
    readings = {(name, kind): one for name, probe in probes.items() for kind, one in probe.read(pixels).items()}
    if any(one.edges or one.status == "too_narrow" for one in readings.values()):
        return readings
    only_grey = all(kind == "grey" for _, kind in readings)  # an even surface may fill such a camera's view
    if is_black(pixels) or (not only_grey and is_blank(pixels)):
        return dict.fromkeys(readings, Reading(FAILED))
    return readings


def grain(pixels: Array, boxes: tuple[Box, ...]) -> int | None:
    """A checksum of the first box, if it shows a sensor's noise, which no two exposures share."""
    if not boxes or not caliper.inside(boxes[0], pixels):
        return None
    patch = caliper.crop(pixels, boxes[0])
    twists = np.diff(np.diff(patch, axis=0), axis=1)
    return zlib.crc32(patch.tobytes()) if np.count_nonzero(twists) > twists.size / 3 else None


def is_black(pixels: Array) -> bool:
    """Whether a frame is dark all over, but for hot pixels or a time stamp."""
    coarse = reduced(grey(pixels), 4)
    return bool(np.count_nonzero(coarse > 12) < 0.02 * coarse.size)


def is_blank(pixels: Array) -> bool:
    """Whether a frame holds nothing but one level and noise."""
    levels = grey(pixels)
    coarse, noise = reduced(levels, 4), cv2.norm(levels[1:], levels[:-1], cv2.NORM_L1) / levels.size
    return int(coarse.max()) - int(coarse.min()) <= 4 + 2.5 * noise


def _grown(boxes: list[Box], margin: int, pixels: Array) -> Box:
    """The box about some boxes, with a margin as far as the image goes."""
    left, top = (max(0, min(box[side] for box in boxes) - margin) for side in (0, 1))
    right, bottom = (min(pixels.shape[1 - side], max(b[side] + b[side + 2] for b in boxes) + margin) for side in (0, 1))
    return left, top, right - left, bottom - top
