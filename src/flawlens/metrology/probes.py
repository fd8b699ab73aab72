"""One camera's view of a location that has a box: following the part to it, and reading it."""

from dataclasses import KW_ONLY, dataclass, replace

import cv2
import numpy as np

from flawlens.imaging.decoding import grey, reduced
from flawlens.metrology import caliper
from flawlens.metrology.box_filters import pixel_noise
from flawlens.metrology.following import LEAST_MATCH, SURE_MATCH, Shift, Template
from flawlens.metrology.geometry import (
    WHITE,
    Box,
    NoReadingError,
    Pose,
    box_about,
    corners,
    crop,
    grey_step,
    grown,
    inside,
)
from flawlens.metrology.readings import ProbeReading, unread
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

_SURROUNDINGS = 16  # pixels about the boxes that make the template, where none is given
_LEAST_MATCH_BESIDE = 0.7  # with the template, once a gap's other width is allowed for
_AS_WELL = 0.05  # the difference of two matches that are equally good
_FAR_DOUBT = 16  # pixels, of a shift that the whole view gives


@dataclass(frozen=True)
class Probe:
    """Where to measure, and what the place looks like once it has been `taught`."""

    box: Box
    _: KW_ONLY
    kinds: tuple[str, ...] = ("gap",)  #: of gap, misalignment, grey and edge
    ends: tuple[Box, ...] = ()
    landmark: Box | None = None  #: a template that the user chose, which must then be found
    search: int = 24
    is_anchored: bool = False  #: the box keeps its place along the gap, which may then taper
    narrows: bool = True  #: its filter, at a lopsided edge
    template: Template | None = None
    reference_gap: caliper.Gap | None = None
    reference_side: caliper.Side | None = None

    def __str__(self) -> str:
        return f"the box {','.join(map(str, self.box))}"

    def lies_within(self, pixels: Array) -> bool:
        return all(inside(box, pixels) for box in (self.box, *self.ends, self.landmark or self.box))

    def taught(self, pixels: Array) -> "Probe":
        """Learn from an image on which the boxes are in place."""
        for reading in self._read_at(pixels, Shift())[0].values():
            if reading.status is not ReadingStatus.OK:
                raise NoReadingError(reading.status)
        gap = caliper.gap(pixels, self.box, narrows=self.narrows) if {"gap", "misalignment"} & set(self.kinds) else None
        side = caliper.side(pixels, self.box) if "edge" in self.kinds else None
        template_box = self.landmark or grown([self.box, *self.ends], _SURROUNDINGS, pixels)
        levels = crop(pixels, template_box).copy()
        if self.landmark and is_blank(levels):
            raise NoReadingError(ReadingStatus.PLAIN_TEMPLATE)
        follows = self.search and (gap or side or self.landmark) and not is_blank(levels)
        template = Template(template_box, levels) if follows else None
        return replace(self, template=template, reference_gap=gap, reference_side=side)

    def read(self, pixels: Array, far: Shift | None = None) -> dict[str, ProbeReading]:
        """By kind. `far` is where the whole view has gone, if that is beyond the search."""
        if self.template is None:
            return self._read_at(pixels, Shift())[0]
        match, shift = self.template.locate(pixels, self.search, Shift())
        if far and self.template.locate(pixels, _FAR_DOUBT, far)[0] > max(match - _AS_WELL, LEAST_MATCH):
            return self._not_found()
        if self.landmark or not self.reference_gap:
            return self._read_at(pixels, shift)[0] if match >= LEAST_MATCH else self._not_found()
        deciding = "gap" if "gap" in self.kinds else self.kinds[0]
        attempts = []
        for tried in _shifts_to_try(match, shift):
            readings, gap = self._read_at(pixels, tried)
            if readings[deciding].status is not ReadingStatus.OK:
                attempts.append(readings)
            elif self._is_the_references(gap, pixels, match):
                return readings
            else:
                attempts.append(self._not_found())
        return attempts[0]

    def read_turned(self, pixels: Array, pose: Pose) -> dict[str, ProbeReading]:
        """From the piece of the image that holds the boxes, turned to lie as in the reference."""
        boxes = (self.box, *self.ends)
        points = np.vstack([corners(box) for box in boxes])
        if not inside(box_about(pose.place(points)), pixels):
            return unread(self.kinds, ReadingStatus.OUTSIDE_IMAGE)
        left, top, width, height = box_about([points.min(axis=0) - _SURROUNDINGS, points.max(axis=0) + _SURROUNDINGS])
        of_piece = Pose(pose.linear, pose.place((left, top)))
        matrix = np.column_stack([pose.linear, of_piece.place((0.5, 0.5)) - 0.5])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        piece = cv2.warpAffine(pixels, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        readings, _ = self._read_at(piece, Shift(-left, -top))
        return {kind: reading.placed(of_piece) for kind, reading in readings.items()}

    def _not_found(self) -> dict[str, ProbeReading]:
        return unread(self.kinds, ReadingStatus.NOT_FOUND)

    def _is_the_references(self, gap: caliper.Gap | None, pixels: Array, match: float) -> bool:
        """Whether a gap lies within the search, among surroundings like those of the reference's."""
        reference = self.reference_gap
        if not (gap and reference and self.template):
            return True
        if gap.apart_from(reference) > self.search + abs(gap.width - reference.width) / 2 + 1:
            return False
        return match >= SURE_MATCH or self.template.match_beside(pixels, gap, reference) >= _LEAST_MATCH_BESIDE

    def _read_at(self, pixels: Array, shift: Shift) -> tuple[dict[str, ProbeReading], caliper.Gap | None]:
        """The readings, and the gap that they rest on."""
        box, *ends = map(shift.of, (self.box, *self.ends))
        readings = {}
        gap = None
        for kind in self.kinds:
            boxes = (box, *ends) if kind == "misalignment" else (box,)
            try:
                if kind == "grey":
                    readings[kind] = _grey_level(pixels, box)
                elif kind == "edge":
                    readings[kind] = self._side(pixels, box)
                else:
                    gap = gap or self._gap(pixels, box)
                    readings[kind] = self._width(box, gap) if kind == "gap" else self._step(pixels, boxes, gap)
            except NoReadingError as error:
                readings[kind] = ProbeReading(status=error.status, boxes=boxes)
        return readings, gap

    def _gap(self, pixels: Array, box: Box) -> caliper.Gap:
        gap = caliper.gap(pixels, box, narrows=self.narrows)
        if self.reference_gap:
            gap.require_like(self.reference_gap)
        return gap

    def _width(self, box: Box, gap: caliper.Gap) -> ProbeReading:
        if gap.converges and not (self.is_anchored or self.landmark):
            raise NoReadingError(ReadingStatus.NOT_PARALLEL)
        return ProbeReading(
            status=ReadingStatus.OK, pixels=gap.width, boxes=(box,), edges=gap.edges, remarks=gap.remarks
        )

    def _step(self, pixels: Array, boxes: tuple[Box, ...], gap: caliper.Gap) -> ProbeReading:
        """A misalignment."""
        ends = [caliper.side(pixels, box, narrows=self.narrows).edge for box in boxes[1:]]
        offset, points = caliper.misalignment(gap, ends)
        edges = (*gap.edges, *ends)
        return ProbeReading(status=ReadingStatus.OK, pixels=offset, boxes=boxes, edges=edges, corners=tuple(points))

    def _side(self, pixels: Array, box: Box) -> ProbeReading:
        side = caliper.side(pixels, box)
        side.require_like(self.reference_side or side)
        return ProbeReading(status=ReadingStatus.OK, boxes=(box,), edges=(side.edge,), remarks=side.remarks)


def _grey_level(pixels: Array, box: Box) -> ProbeReading:
    patch = crop(pixels, box)
    if np.count_nonzero((patch == 0) | (patch >= WHITE)) > caliper.MOST_CLIPPED * patch.size:
        raise NoReadingError(ReadingStatus.CLIPPED)
    return ProbeReading(status=ReadingStatus.OK, pixels=float(patch.mean(dtype=float)), boxes=(box,))


def _shifts_to_try(match: float, shift: Shift) -> list[Shift]:
    """The gap is part of the template, so a gap of quite another width matches poorly, or by one edge only."""
    as_drawn = Shift()
    if match >= SURE_MATCH or shift == as_drawn:
        return [shift]
    if match >= LEAST_MATCH:
        return [shift, as_drawn]
    if match >= LEAST_MATCH / 2:
        return [as_drawn, shift]
    return [as_drawn]


def is_blank(pixels: Array) -> bool:
    """Whether a frame holds nothing but one level and noise."""
    levels = grey(pixels)
    coarse = reduced(levels, 4)
    noise, _ = pixel_noise(levels)
    return float(coarse.max()) - float(coarse.min()) <= 4 * grey_step(levels) + 2.5 * noise
