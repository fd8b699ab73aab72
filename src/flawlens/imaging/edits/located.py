"""A defect in its image: its own pixels, what lies behind them, and a clean place that is like its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from flawlens.imaging import masks
from flawlens.imaging.edits import patterns, surface
from flawlens.imaging.edits.narrowing import narrowed
from flawlens.imaging.edits.surface import FRINGE, RIM
from flawlens.imaging.edits.windows import Mark, Window, distance_to
from flawlens.imaging.masks import Patch
from flawlens.imaging.samples import Region, Runs
from flawlens.imaging.steps.warps import Warp
from flawlens.runtime.arrays import Array

_SHAM_REACHES = (64, 384)  # pixels within which a sham's place is looked for, the nearer first


@dataclass(frozen=True, kw_only=True)
class Defect:
    """What an edit needs is worked out when first asked for, and then serves every edit of this defect."""

    pixels: Array  #: the unedited image
    two_level: bool
    region: Region
    labelled: Mark
    others: Sequence[Mark]
    outlined: bool  #: its label is taken for its own pixels

    @cached_property
    def own(self) -> Patch:
        """Its mask, or what stands out in its box."""
        patch = self.labelled if isinstance(self.labelled, Patch) else self.labelled.patch
        return patch if self.outlined else narrowed(self.pixels, patch, self.others, self.two_level)

    @cached_property
    def whole(self) -> "Defect":
        """With all of its box, so that no part is left behind. A pattern is mended best where least is replaced."""
        return self if self.outlined or self.two_level else replace(self, outlined=True)

    @cached_property
    def thickness(self) -> float:
        return 2 * float(distance_to(np.pad(self.own.mask, 1) == 0).max()) - 1

    @cached_property
    def fringe(self) -> int:
        """How far beyond its pixels it still shows."""
        return 1 if self.two_level else surface.fringe(self.pixels, self.own, self.others, round(self.thickness) + 1)

    @cached_property
    def window(self) -> Window:
        return Window(*self.own.edges).grown(max(self.fringe, FRINGE) + RIM, self.pixels)

    @cached_property
    def values(self) -> Array:
        return self.window.values(self.pixels)

    @cached_property
    def mask(self) -> Array:
        return self.window.mask([self.own])

    @cached_property
    def distance(self) -> Array:
        return distance_to(self.mask)

    @cached_property
    def hole(self) -> Array:
        """Its pixels and their fringe, less those of other defects."""
        return np.asarray(self.mask | ((self.distance <= self.fringe + 0.5) & ~self.window.mask(self.others)))

    @cached_property
    def rim(self) -> Array:
        """The surface around its hole."""
        return np.asarray((self.distance <= self.fringe + RIM + 0.5) & ~self.hole & ~self.window.mask(self.others))

    @cached_property
    def difference(self) -> Array:
        """Its mean less that of its surface, in each channel."""
        around = self.rim if self.rim.any() else self.mask
        return np.asarray(self.values[self.mask].mean(axis=0) - self.values[around].mean(axis=0))

    @cached_property
    def behind(self) -> Array:
        if self.two_level:
            return patterns.behind(self.values, self.hole)
        return surface.behind(self.pixels, self.window, self.hole, [self.own, *self.others])

    @cached_property
    def stand_in(self) -> "Defect | None":
        """Its shape on the likest clean surface."""
        taken = [self.labelled, *self.others]
        for reach in _SHAM_REACHES:
            place = self.likest_place(self.pixels, self.window.grown(reach, self.pixels), taken)
            if place:
                own = masks.crop(self.mask, place.left, place.top)
                return replace(self, region=self.moved(place, own), labelled=own, others=taken, outlined=True)
        return None

    def likest_place(self, pixels: Array, within: Window, taken: Sequence[Mark]) -> Window | None:
        """Where its window can lie, on the surface that is most like its own."""
        return surface.likest_place(pixels, within, self.behind, self.hole | self.rim, self.hole, taken)

    def moved(self, place: Window, own: Patch) -> Region:
        """Its label, when its window is stretched over `place`. A box stays a box, and a polygon a polygon."""
        if isinstance(self.region.shape, Runs):
            return structs.replace(self.region, box=None, shape=masks.encode(own))
        factors = np.divide(place.shape, self.window.shape)[::-1]
        origin = self.window.left, self.window.top

        def move(points: Array) -> Array:
            return np.asarray((points + 0.5 - origin) * factors + (place.left, place.top) - 0.5)

        height, width = self.pixels.shape[:2]
        moved = Warp(lambda picture, _: picture, move).move(self.region, width, height)
        assert moved is not None
        return moved


def locate(pixels: Array, regions: Sequence[Region]) -> list[Defect]:
    """One for each region. Those that cover no pixel cannot be edited."""
    height, width = pixels.shape[:2]
    two_level = patterns.is_two_level(pixels)
    drawn = [masks.footprint(region, width, height) for region in regions]
    return [
        Defect(
            pixels=pixels,
            two_level=two_level,
            region=region,
            labelled=drawn[place],
            others=drawn[:place] + drawn[place + 1 :],
            outlined=region.shape is not None,
        )
        for place, region in enumerate(regions)
    ]
