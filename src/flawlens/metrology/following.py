"""Following a part that has shifted a little, by normalised correlation with its reference."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.imaging.decoding import grey, reduced
from flawlens.metrology import edge_points
from flawlens.metrology.caliper import Gap
from flawlens.metrology.correlation import Pattern
from flawlens.metrology.geometry import Box, Point, crop, dot, grown, inside
from flawlens.runtime.arrays import Array

# Normalised correlations.
SURE_MATCH = 0.9
LEAST_MATCH = 0.6
_DISTANCE_COST = 0.01  # taken off at the end of the search: along a plain gap, every place matches equally
_LEAST_FAR_MATCH = 0.8
_FAR_GAIN = 0.1  # over the best match within the search

_TEMPLATE_PIXELS = 96 * 96  # a larger template is matched at a smaller scale,
_MOST_REDUCTION = 4  # up to this,
_LEAST_REDUCED_SIDE = 16  # and while it keeps this many pixels a side
_VIEW_SIDE = 40  # pixels, at least, of a whole view when it is reduced


class Shift(NamedTuple):
    """How far the part has moved since the reference."""

    dx: int = 0
    dy: int = 0

    def of(self, box: Box) -> Box:
        x, y, width, height = box
        return x + self.dx, y + self.dy, width, height


@dataclass(frozen=True)
class Template:
    """A box of the reference."""

    box: Box
    levels: Array

    @cached_property
    def _scale(self) -> int:
        _, _, width, height = self.box
        wanted = round((width * height / _TEMPLATE_PIXELS) ** 0.5 + 0.25)
        return max(1, min(int(wanted), _MOST_REDUCTION, min(width, height) // _LEAST_REDUCED_SIDE))

    @cached_property
    def _pattern(self) -> Pattern:
        return Pattern(reduced(self.levels, self._scale))

    def locate(self, pixels: Array, search: int, about: Shift) -> tuple[float, Shift]:
        """Its best correlation within `search` of a shift, and where that is."""
        x, y, _, _ = expected = about.of(self.box)
        if not inside(expected, pixels):
            return 0.0, about
        left, top, _, _ = area = grown([expected], search, pixels)
        scale = self._scale
        levels = reduced(crop(pixels, area), scale)
        costs = _distance_cost(self._pattern.places_in(levels), (top - y, left - x), scale, search)
        best = self._pattern.match(levels, costs)
        return best.score, Shift(about.dx + left - x + best.column * scale, about.dy + top - y + best.row * scale)

    def match_beside(self, pixels: Array, gap: Gap, reference: Gap) -> float:
        """Its correlation once the image's gap is laid on the reference's, and stretched to that width."""
        x, y, width, height = self.box
        along = np.multiply(gap.direction, math.copysign(1, dot(gap.direction, reference.direction)))
        columns, rows = np.meshgrid(np.arange(width) + x + 0.5, np.arange(height) + y + 0.5)
        offsets = np.dstack([columns, rows]) - reference.middle
        across = offsets @ _normal(reference.direction)
        across += np.clip(across / reference.width, -0.5, 0.5) * (gap.width - reference.width)
        places = gap.middle + (offsets @ reference.direction)[..., None] * along + across[..., None] * _normal(along)
        where = (places - 0.5).astype(np.float32)
        laid = cv2.remap(pixels, where[..., 0], where[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return Pattern(reduced(self.levels, 2)).likeness(reduced(grey(laid), 2))


@dataclass(frozen=True)
class WholeView:
    """The whole reference, much reduced. It shows that a part has moved too far, when its like fills the box."""

    pattern: Pattern
    scale: int
    size: tuple[int, ...]

    @classmethod
    def of(cls, pixels: Array) -> "WholeView":
        scale = min(edge_points.scale_for(max(pixels.shape[:2]), _VIEW_SIDE), min(pixels.shape[:2]) // 4)
        return cls(Pattern(grey(edge_points.shrunk(pixels, scale))), scale, pixels.shape[:2])

    def far_shift(self, pixels: Array, search: int) -> Shift | None:
        """Where the view matches, if that is beyond the search and clearly better than within it."""
        if pixels.shape[:2] != self.size:
            return None
        levels = grey(edge_points.shrunk(pixels, self.scale))
        if self.pattern.likeness(levels) > 1 - _FAR_GAIN:
            return None
        down, across = (side // 2 for side in levels.shape)
        padded = cv2.copyMakeBorder(levels, down, down, across, across, cv2.BORDER_REPLICATE)
        costs = _distance_cost(self.pattern.places_in(padded), (-down, -across), 1, max(down, across))
        best = self.pattern.match(padded, costs)
        near = math.ceil(search / self.scale)
        within = best.scores[max(0, down - near) : down + near + 1, max(0, across - near) : across + near + 1]
        if best.score < max(_LEAST_FAR_MATCH, within.max() + _FAR_GAIN):
            return None
        return Shift((best.column - across) * self.scale, (best.row - down) * self.scale)


@cache
def _distance_cost(shape: tuple[int, int], first: tuple[int, int], scale: int, search: int) -> Array:
    down, across = (np.arange(side) * scale + start for side, start in zip(shape, first, strict=True))
    return np.asarray(_DISTANCE_COST * (down[:, None] ** 2 + across**2) / search**2)


def _normal(direction: Point | Array) -> Array:
    return np.array([direction[1], -direction[0]])
