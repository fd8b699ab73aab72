"""Running a detector on a large image tile by tile, and joining what the tiles' edges cut apart."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from msgspec.structs import replace

from flawlens.imaging import masks
from flawlens.imaging.samples import Region, score
from flawlens.labels import shapes
from flawlens.models.detectors import moving
from flawlens.models.detectors.moving import Move, Size, size_of
from flawlens.models.model import Model
from flawlens.runtime.arrays import Array

_LEAST_OVERLAP = 0.2  # of a tile's side
_NEAR_EDGE = 0.01  # of a tile's side: a region that comes so near may go on beyond it
_SAME_DEFECT = 0.3  # the IoU of two boxes, within what both tiles show


@dataclass(frozen=True, kw_only=True)
class _Tile:
    window: Array  #: left, top, right, bottom
    interior: Array  #: the same, without the rims along which the tile cuts the image
    regions: list[Region]  #: on the image

    def holds(self, edges: Array) -> Array:
        """Which of these boxes it shows whole."""
        return np.asarray(((edges[:, :2] >= self.interior[:2]) & (edges[:, 2:] <= self.interior[2:])).all(axis=1))


@dataclass(frozen=True, eq=False)
class _Sighting:
    region: Region
    cut: bool  #: by the edge of its tile


@dataclass(frozen=True)
class Tiled:
    """Tiles overlap by a fifth or more, and none reaches past the image."""

    model: Model[list[Region]]
    size: Size

    def __call__(self, pixels: Array) -> list[Region]:
        image = size_of(pixels)
        corners = list(product(*map(_starts, image, self.size)))
        if len(corners) == 1:
            return self.model(pixels)
        return _joined([self._tile(pixels, left, top) for left, top in corners], image)

    def _tile(self, pixels: Array, left: int, top: int) -> _Tile:
        image = size_of(pixels)
        picture = np.ascontiguousarray(pixels[top : top + self.size[1], left : left + self.size[0]])
        regions = Move(image=image, left=left, top=top).regions(self.model(picture))
        width, height = size_of(picture)
        window = np.array([left, top, left + width, top + height], dtype=float)
        inwards = np.array([1, 1, -1, -1])
        rims = np.maximum(_NEAR_EDGE * np.array([width, height, width, height]), 1)
        interior = np.where(window == (0, 0, *image), -inwards * np.inf, window + inwards * rims)
        return _Tile(window=window, interior=interior, regions=regions)


def _starts(length: int, tile: int) -> list[int]:
    steps = math.ceil(max(length - tile, 0) / (tile * (1 - _LEAST_OVERLAP)))
    return [round(step * (length - tile) / steps) for step in range(steps + 1)] if steps else [0]


def _joined(tiles: list[_Tile], image: Size) -> list[Region]:
    """A piece that a tile cut off is dropped if another tile shows all of it. The rest are joined where they agree."""
    seen = [_sightings(tile, tiles) for tile in tiles]
    everything = [sighting for of_tile in seen for sighting in of_tile]
    defects = {sighting: [sighting] for sighting in everything}
    for (first, ours), (second, theirs) in combinations(zip(tiles, seen, strict=True), 2):
        low = np.maximum(first.window[:2], second.window[:2])
        high = np.minimum(first.window[2:], second.window[2:])
        if (low >= high).any():
            continue
        for one, other in _alike(ours, theirs, (np.tile(low, 2), np.tile(high, 2)), image):
            if defects[one] is not defects[other]:
                joined = defects[one] + defects[other]
                defects.update(dict.fromkeys(joined, joined))
    return [_one(defects[sighting], image) for sighting in everything if defects[sighting][0] is sighting]


def _sightings(tile: _Tile, tiles: list[_Tile]) -> list[_Sighting]:
    edges = moving.edges(tile.regions)
    whole = tile.holds(edges)
    shown_whole = np.any([other.holds(edges) for other in tiles], axis=0)
    return [_Sighting(tile.regions[place], cut=not whole[place]) for place in np.flatnonzero(whole | ~shown_whole)]


def _alike(
    ours: list[_Sighting], theirs: list[_Sighting], shared: tuple[Array, Array], image: Size
) -> Iterator[tuple[_Sighting, _Sighting]]:
    """Boxes pair off, the best fit first. Masks that were both cut belong together if they share a pixel."""
    fits = moving.iou(*(moving.edges([one.region for one in side]).clip(*shared) for side in (ours, theirs)))
    taken: set[_Sighting] = set()
    for row, column in sorted(np.argwhere(fits).tolist(), key=lambda pair: -fits[pair[0], pair[1]]):
        one, other = ours[row], theirs[column]
        both_cut = one.cut and other.cut
        if one.region.label != other.region.label:
            continue
        if both_cut and one.region.shape and other.region.shape:
            if masks.rasterise(one.region, *image).shared_area(masks.rasterise(other.region, *image)):
                yield one, other
        elif (both_cut or fits[row, column] >= _SAME_DEFECT) and taken.isdisjoint((one, other)):
            taken.update((one, other))
            yield one, other


def _one(sightings: list[_Sighting], image: Size) -> Region:
    """The surest if none was cut, and else their union with its score."""
    regions = [sighting.region for sighting in sightings]
    surest = max(regions, key=score)
    if len(regions) == 1 or not any(sighting.cut for sighting in sightings):
        return surest
    edges = moving.edges(regions)
    box = shapes.corners_box(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())
    if surest.shape is None:
        return replace(surest, box=box)
    drawn = [replace(region, shape=masks.encode(masks.rasterise(region, *image))) for region in regions]
    [union] = shapes.merge_groups(((0, region) for region in drawn), image)
    return replace(surest, box=surest.box and box, shape=union.shape)
