"""One camera's view of one location: finding it by template, and reading it."""

import zlib
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from flawlens.imaging.decoding import grey, reduced
from flawlens.metrology import caliper
from flawlens.metrology.box_scan import pixel_noise
from flawlens.metrology.geometry import Box, Edge, NoReadingError, Point, crop, inside
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

# Normalised correlations with the template.
_SURE_MATCH = 0.9
_LEAST_MATCH = 0.6
_DISTANCE_COST = 0.01  # taken off at the end of the search: along a plain gap, every place matches equally

_SURROUNDINGS = 16  # pixels about the boxes that make the template, where none is given
_TEMPLATE_PIXELS = 96 * 96  # a larger template is matched at a smaller scale,
_MOST_REDUCTION = 4  # up to this,
_LEAST_REDUCED_SIDE = 16  # and while it keeps this many pixels a side

_MOST_CLIPPED = 0.05  # of a box
_BLACK_LEVEL = 12
_MOST_LIT = 0.02  # of a black frame: hot pixels or a time stamp
_WITH_TWO_EDGES = (ReadingStatus.TOO_NARROW, ReadingStatus.TOO_NOISY)


class ReadingKey(NamedTuple):
    """One reading among those of an image."""

    location: str
    kind: str


@dataclass(frozen=True, kw_only=True, slots=True)
class ProbeReading:
    """What a probe gives for one kind of measurement. Without the status `ok` it has no number."""

    status: ReadingStatus
    pixels: float | None = None
    boxes: tuple[Box, ...] = ()
    edges: tuple[Edge, ...] = ()
    corners: tuple[Point, ...] = ()
    glare: bool = False  #: a side of the gap is at the sensor's limit
    noise_checksum: int | None = None


ImageReadings: TypeAlias = dict[ReadingKey, ProbeReading]


class _Shift(NamedTuple):
    """How far the part has moved since the reference."""

    dx: int = 0
    dy: int = 0


@dataclass(frozen=True)
class Probe:
    """Where to measure, and what the place looks like once it has been `taught`."""

    box: Box
    _: KW_ONLY
    kinds: tuple[str, ...] = ("gap",)  #: of gap, misalignment and grey
    ends: tuple[Box, ...] = ()
    landmark: Box | None = None  #: a template that the user chose, which must then be found
    search: int = 24
    template: Array | None = None
    template_box: Box = (0, 0, 0, 0)
    reference_gap: caliper.Gap | None = None
    image_size: tuple[int, ...] | None = None  #: of the reference image, where others must match it

    def lies_within(self, pixels: Array) -> bool:
        return all(inside(box, pixels) for box in (self.box, *self.ends, self.landmark or self.box))

    def taught(self, pixels: Array, *, strict: bool) -> "Probe":
        """Learn from an image on which the boxes are in place. A `strict` reference also fixes the images' size."""
        for reading in self._read_at(pixels, _Shift()).values():
            if reading.status is not ReadingStatus.OK:
                raise NoReadingError(reading.status)
        gap = None if self.kinds == ("grey",) else caliper.gap(pixels, self.box)
        template_box = self.landmark or _grown([self.box, *self.ends], _SURROUNDINGS, pixels)
        template = crop(pixels, template_box).copy()
        if self.landmark and _is_blank(template):
            raise NoReadingError(ReadingStatus.PLAIN_TEMPLATE)
        follows = self.search and (gap or self.landmark) and not _is_blank(template)
        return replace(
            self,
            template=template if follows else None,
            template_box=template_box,
            reference_gap=gap,
            image_size=pixels.shape[:2] if strict else None,
        )

    def read(self, pixels: Array) -> dict[str, ProbeReading]:
        """By kind."""
        if self.image_size and pixels.shape[:2] != self.image_size:
            return self._unread(ReadingStatus.OTHER_SIZE)
        match, shift = self._locate(pixels)
        if self.landmark and self.template is not None:
            return self._read_at(pixels, shift) if match >= _LEAST_MATCH else self._unread(ReadingStatus.NOT_FOUND)
        deciding = "gap" if "gap" in self.kinds else self.kinds[0]
        attempts = []
        for tried in _shifts_to_try(match, shift):
            readings = self._read_at(pixels, tried)
            if readings[deciding].status is ReadingStatus.OK:
                return readings
            attempts.append(readings)
        return attempts[0]

    def _unread(self, status: ReadingStatus) -> dict[str, ProbeReading]:
        return dict.fromkeys(self.kinds, ProbeReading(status=status))

    def _locate(self, pixels: Array) -> tuple[float, _Shift]:
        """The template's best normalised correlation, and where that is."""
        if self.template is None or not inside(self.template_box, pixels):
            return 0.0, _Shift()
        x, y, width, height = self.template_box
        area = _grown([self.template_box], self.search, pixels)
        left, top, _, _ = area
        wanted_scale = round((width * height / _TEMPLATE_PIXELS) ** 0.5 + 0.25)
        scale = max(1, min(wanted_scale, _MOST_REDUCTION, min(width, height) // _LEAST_REDUCED_SIDE))
        searched = reduced(crop(pixels, area), scale)
        scores = cv2.matchTemplate(searched, reduced(self.template, scale), cv2.TM_CCOEFF_NORMED)
        down = np.arange(scores.shape[0]) * scale + top - y
        across = np.arange(scores.shape[1]) * scale + left - x
        cost = _DISTANCE_COST * (down[:, None] ** 2 + across**2) / self.search**2
        row, column = divmod(int((scores - cost).argmax()), len(across))
        return float(scores[row, column]), _Shift(int(across[column]), int(down[row]))

    def _read_at(self, pixels: Array, shift: _Shift) -> dict[str, ProbeReading]:
        box, *ends = [(x + shift.dx, y + shift.dy, width, height) for x, y, width, height in (self.box, *self.ends)]
        readings = {}
        for kind in self.kinds:
            boxes = (box, *ends) if kind == "misalignment" else (box,)
            try:
                readings[kind] = self._measure(kind, pixels, boxes)
            except NoReadingError as error:
                readings[kind] = ProbeReading(status=error.status, boxes=boxes)
        return readings

    def _measure(self, kind: str, pixels: Array, boxes: tuple[Box, ...]) -> ProbeReading:
        box, *end_boxes = boxes
        patch = crop(pixels, box)
        if kind == "grey":
            if np.count_nonzero((patch == 0) | (patch == 255)) > _MOST_CLIPPED * patch.size:
                raise NoReadingError(ReadingStatus.CLIPPED)
            return ProbeReading(status=ReadingStatus.OK, pixels=float(patch.mean()), boxes=boxes)
        gap = caliper.gap(pixels, box)
        if self.reference_gap:
            gap.require_like(self.reference_gap)
        if kind == "gap":
            glare = bool(np.count_nonzero(patch == 255) > _MOST_CLIPPED * patch.size)
            return ProbeReading(status=ReadingStatus.OK, pixels=gap.width, boxes=boxes, edges=gap.edges, glare=glare)
        ends = [caliper.edge(pixels, end_box) for end_box in end_boxes]
        offset, corners = caliper.misalignment(gap, ends)
        edges = (*gap.edges, *ends)
        return ProbeReading(status=ReadingStatus.OK, pixels=offset, boxes=boxes, edges=edges, corners=tuple(corners))


def _shifts_to_try(match: float, shift: _Shift) -> list[_Shift]:
    """The gap is part of the template, so a gap of quite another width matches poorly, or by one edge only."""
    as_drawn = _Shift()
    if match >= _SURE_MATCH or shift == as_drawn:
        return [shift]
    if match >= _LEAST_MATCH:
        return [shift, as_drawn]
    if match >= _LEAST_MATCH / 2:
        return [as_drawn, shift]
    return [as_drawn]


def read_frame(probes: dict[str, Probe], pixels: Array) -> ImageReadings:
    """Every reading of one image, from the probes by location. A black or blank frame fails them all."""
    readings = {
        ReadingKey(location, kind): reading
        for location, probe in probes.items()
        for kind, reading in probe.read(pixels).items()
    }
    if any(reading.edges or reading.status in _WITH_TWO_EDGES for reading in readings.values()):
        return readings
    only_grey = all(key.kind == "grey" for key in readings)  # an even surface may fill such a camera's view
    if _is_black(pixels) or (not only_grey and _is_blank(pixels)):
        return dict.fromkeys(readings, ProbeReading(status=ReadingStatus.FAILED))
    return readings


def noise_checksum(pixels: Array, boxes: tuple[Box, ...]) -> int | None:
    """A checksum of the first box, if it shows a sensor's noise, which no two exposures share."""
    if not boxes or not inside(boxes[0], pixels):
        return None
    patch = crop(pixels, boxes[0])
    twists = np.diff(np.diff(patch, axis=0), axis=1)
    is_noisy = np.count_nonzero(twists) > twists.size / 3
    return zlib.crc32(patch.tobytes()) if is_noisy else None


def _is_black(pixels: Array) -> bool:
    coarse = reduced(grey(pixels), 4)
    return bool(np.count_nonzero(coarse > _BLACK_LEVEL) < _MOST_LIT * coarse.size)


def _is_blank(pixels: Array) -> bool:
    """Whether a frame holds nothing but one level and noise."""
    levels = grey(pixels)
    coarse = reduced(levels, 4)
    return int(coarse.max()) - int(coarse.min()) <= 4 + 2.5 * pixel_noise(levels).level


def _grown(boxes: list[Box], margin: int, pixels: Array) -> Box:
    """The box about some boxes, with a margin as far as the image goes."""
    image_height, image_width = pixels.shape[:2]
    left = max(0, min(x for x, _, _, _ in boxes) - margin)
    top = max(0, min(y for _, y, _, _ in boxes) - margin)
    right = min(image_width, max(x + width for x, _, width, _ in boxes) + margin)
    bottom = min(image_height, max(y + height for _, y, _, height in boxes) + margin)
    return left, top, right - left, bottom - top
