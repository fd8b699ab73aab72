"""Running a detector on a large image tile by tile, and joining what the tiles' edges cut apart."""

import math
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from msgspec.structs import replace

from flawlens.imaging import masks
from flawlens.imaging.samples import Region
from flawlens.labels import shapes
from flawlens.models.detectors import moving
from flawlens.models.detectors.detector import score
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
    regions: list[Region]  #: on the image, surest first

    def holds(self, edges: Array) -> Array:
        """Which of these boxes it shows whole."""
        return np.asarray(((edges[:, :2] >= self.interior[:2]) & (edges[:, 2:] <= self.interior[2:])).all(axis=1))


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
        return _Tile(window=window, interior=interior, regions=sorted(regions, key=score, reverse=True))


def _starts(length: int, tile: int) -> list[int]:
    steps = math.ceil(max(length - tile, 0) / (tile * (1 - _LEAST_OVERLAP)))
    return [round(step * (length - tile) / steps) for step in range(steps + 1)] if steps else [0]


def _joined(tiles: list[_Tile], image: Size) -> list[Region]:
    """A piece that a tile cut off is dropped if another tile shows all of it. The rest are joined where they agree."""
    regions = [region for tile in tiles for region in tile.regions]
    edges = moving.edges(regions)
    labels = np.array([region.label for region in regions])
    owner = np.repeat(np.arange(len(tiles)), [len(tile.regions) for tile in tiles])
    whole = np.zeros(len(regions), dtype=bool)
    shown_whole = np.zeros(len(regions), dtype=bool)
    for number, tile in enumerate(tiles):
        held = tile.holds(edges)
        whole |= held & (owner == number)
        shown_whole |= held
    kept = whole | ~shown_whole
    of_tile = [np.flatnonzero(kept & (owner == number)) for number in range(len(tiles))]

    defect = np.arange(len(regions))
    for (first, ours), (second, theirs) in combinations(zip(tiles, of_tile, strict=True), 2):
        low = np.maximum(first.window[:2], second.window[:2])
        high = np.minimum(first.window[2:], second.window[2:])
        if (low >= high).any():
            continue
        shared = np.tile(low, 2), np.tile(high, 2)
        agree = moving.iou(edges[ours].clip(*shared), edges[theirs].clip(*shared)) >= _SAME_DEFECT
        for one, other in _pairs(agree & (labels[ours, None] == labels[theirs])):
            defect[defect == defect[theirs[other]]] = defect[ours[one]]

    sightings: dict[int, list[int]] = {}
    for place in np.flatnonzero(kept).tolist():
        sightings.setdefault(defect[place], []).append(place)
    return [_one([regions[place] for place in places], whole[places], image) for places in sightings.values()]


def _pairs(agree: Array) -> list[tuple[int, int]]:
    """Each row with the first column that agrees and is still free."""
    taken: dict[int, int] = {}
    for row, column in np.argwhere(agree).tolist():
        if row not in taken and column not in taken.values():
            taken[row] = column
    return list(taken.items())


def _one(sightings: list[Region], whole: Array, image: Size) -> Region:
    """The surest sighting if all are whole, and else their union with its score."""
    surest = max(sightings, key=score)
    if whole.all() or len(sightings) == 1:
        return surest
    edges = moving.edges(sightings)
    box = shapes.corners_box(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())
    if surest.shape is None:
        return replace(surest, box=box)
    drawn = [replace(region, shape=masks.encode(masks.rasterise(region, *image))) for region in sightings]
    [union] = shapes.merge_groups(((0, region) for region in drawn), image)
    return replace(surest, box=surest.box and box, shape=union.shape)
