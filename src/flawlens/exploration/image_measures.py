"""The one pass of `explore` over the images: all that it takes from each."""

import math
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.exploration.image_topics import on_grid
from flawlens.exploration.subject import MOST_POINTS, PICTURE_SIDE
from flawlens.features import camera, texture
from flawlens.imaging import decoding, repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.imaging.steps.chain import Chain
from flawlens.imaging.thumbnails import inline
from flawlens.imaging.videos import frame_name
from flawlens.runtime.arrays import Array

_GRID_PIXELS = 1024
_MOST_GRID_PIXELS = 65_536
_IMAGES_FOR_SHAPE = 8
_PROBE_SIDE = 32


@dataclass(frozen=True, kw_only=True)
class ImageMeasures:
    numbers: list[float]  #: those of `texture.NAMES`
    colours: list[float]  #: those of `texture.COLOURS`
    camera: dict[str, float]  #: of the pixels as the camera gave them, if they are held to tolerances
    shape: tuple[int, ...]
    counts: Array  #: the image on the topics' grid
    probe: Array  #: some pixels as the camera gave them
    digest: int  #: of all those pixels
    fingerprint: Array | None  #: by which repeat shots are recognised; a video's frames have none
    picture: str | None  #: for the page, if it is among those that charts draw


def usual_size(images: ImageSet, chain: Chain | None) -> tuple[float, float]:
    """The width and height, from a few images."""
    some = images.samples[:: len(images.samples) // _IMAGES_FOR_SHAPE + 1]
    names = [sample.name for sample in some] or [frame_name(0)]
    sizes = list(images.revisit(partial(_size, chain=chain), names, "").values())
    width, height = np.median(sizes or [(32, 32)], axis=0)  # none, if those few cannot be decoded
    return width, height


def choose_grid(typed: str | None, size: tuple[float, float]) -> tuple[int, int]:
    """The topics' width and height: as typed, or in the shape of the images' usual size."""
    grid = arguments.size(typed, "--grid")
    if grid:
        fits = 4 <= math.prod(grid) <= _MOST_GRID_PIXELS
        arguments.require(fits, "--grid", f"of 4 to {_MOST_GRID_PIXELS:,} pixels", typed)
        return grid
    width, height = size
    shrink = min(1, (_GRID_PIXELS / (width * height)) ** 0.5)
    return max(2, round(width * shrink)), max(2, round(height * shrink))


def measure(
    images: ImageSet, chain: Chain | None, grid: tuple[int, int], *, of_camera: bool
) -> dict[str, ImageMeasures]:
    """Of each image that can be decoded, by name."""
    total = images.video.length if images.video else len(images.samples)
    draw_every = 1 + max(0, total - 1) // MOST_POINTS
    work = partial(
        _measure, chain=chain, grid=grid, draw_every=draw_every, fingerprinted=not images.video, of_camera=of_camera
    )
    measures = images.measure(work, "Measuring")
    if not measures:
        raise InputError("There are no images to explore.")
    return measures


def pictures(
    names: Collection[str], *, measures: dict[str, ImageMeasures], images: ImageSet, chain: Chain | None
) -> dict[str, str]:
    """Those that the first pass did not draw are decoded again."""
    drawn = {}
    for name in names:
        picture = measures[name].picture
        if picture:
            drawn[name] = picture
    return drawn | images.revisit(partial(_picture, chain=chain), set(names) - drawn.keys(), "Drawing")


def _measure(
    sample: Sample,
    raw: Array,
    *,
    chain: Chain | None,
    grid: tuple[int, int],
    draw_every: int,
    fingerprinted: bool,
    of_camera: bool,
) -> ImageMeasures:
    pixels = _prepared(raw, chain)
    grey = decoding.grey(pixels)
    probe = cv2.resize(raw, (_PROBE_SIDE, _PROBE_SIDE), interpolation=cv2.INTER_NEAREST)
    drawn = zlib.crc32(sample.name.encode(errors="replace")) % draw_every == 0  # a worker knows only the name
    return ImageMeasures(
        numbers=texture.measure(grey),
        colours=texture.colours(pixels),
        camera=camera.measure(raw) if of_camera else {},
        shape=grey.shape,
        counts=on_grid(grey, grid),
        probe=decoding.grey(probe).ravel(),
        digest=zlib.crc32(np.ascontiguousarray(raw).data),
        fingerprint=repeat_shots.fingerprint(grey) if fingerprinted else None,
        picture=inline(pixels, PICTURE_SIDE) if drawn else None,
    )


def _prepared(pixels: Array, chain: Chain | None) -> Array:
    if chain:
        pixels, _ = chain.apply(pixels, [])
    return np.ascontiguousarray(pixels)


def _size(_: Sample, pixels: Array, chain: Chain | None) -> tuple[int, int]:
    height, width = _prepared(pixels, chain).shape[:2]
    return width, height


def _picture(_: Sample, pixels: Array, chain: Chain | None) -> str:
    return inline(_prepared(pixels, chain), PICTURE_SIDE)
