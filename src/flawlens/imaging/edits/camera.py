"""Changes to a whole image, as a camera or its lighting would make them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from flawlens.imaging import decoding, masks
from flawlens.imaging.samples import Region
from flawlens.imaging.steps.warps import Warp
from flawlens.runtime.arrays import Array

_LEVELS = np.arange(256)
_CUT = 0.1  # of a region
_INVENTED = 0.25  # a mark on an edge and its mirror image lies half on each


@dataclass(frozen=True, kw_only=True)
class CameraChange:
    """A change by an amount from `low` to `high`. Where `neutral` is one of these, it goes one way only."""

    name: str
    unit: str  #: follows the number, as in "1.5 px"
    meaning: str  #: what the amount is
    neutral: float
    low: float
    high: float
    change: Callable[[Array, float, int], Array | Warp]  #: of pixels, an amount and a seed
    needs_colour: bool = False
    moves_pixels: bool = False
    #: The camera sees colour, even in a picture that has none. Otherwise a grey picture stays grey.
    colour_camera: bool = False

    def apply(
        self, pixels: Array, regions: Sequence[Region], amount: float, seed: int = 0
    ) -> tuple[Array, list[Region | None]]:
        """The new pixels, and each region moved to match; None for one that left the picture."""
        if amount == self.neutral:
            return pixels, list(regions)
        if pixels.ndim == 3 and not (self.needs_colour or self.colour_camera or decoding.has_colour(pixels)):
            grey, moved = self.apply(decoding.grey(pixels), regions, amount, seed)
            return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), moved
        changed = self.change(pixels, amount, seed)
        if not isinstance(changed, Warp):
            return changed, list(regions)
        height, width = pixels.shape[:2]
        moved = [_moved(changed, region, width, height) for region in regions]
        return _warped(changed, pixels, regions), moved

    def framing(self, pixels: Array, amount: float) -> "Reframed | None":
        """None unless it moves the pixels."""
        warp = self.change(pixels, amount, 0) if self.moves_pixels else None
        return Reframed(warp, pixels.shape[1], pixels.shape[0]) if isinstance(warp, Warp) else None


@dataclass(frozen=True)
class Reframed:
    """What a warp does at the edges of a picture, which keeps its size."""

    warp: Warp
    width: int
    height: int

    @cached_property
    def new(self) -> Array:
        """The pixels that come into view."""
        return np.asarray(self.warp.pixels(np.ones((self.height, self.width), np.uint8), cv2.INTER_NEAREST) == 0)

    def cuts(self, region: Region) -> bool:
        """Whether a fair part of a region of the old picture leaves the frame."""
        patch = masks.rasterise(region, self.width, self.height)
        if not patch.area:
            return False
        points = self.warp.points(np.argwhere(patch.mask)[:, ::-1] + np.array([patch.x, patch.y], float))
        outside = ((points < -0.5) | (points > (self.width - 0.5, self.height - 0.5))).any(axis=1)
        return bool(outside.mean() > _CUT)

    def invents(self, region: Region) -> bool:
        """Whether a fair part of a region of the new picture lies on what came into view."""
        patch = masks.rasterise(region, self.width, self.height)
        left, top, right, bottom = patch.edges
        return bool(np.count_nonzero(self.new[top:bottom, left:right][patch.mask > 0]) > _INVENTED * patch.area)


def _warped(warp: Warp, pixels: Array, regions: Sequence[Region]) -> Array:
    """What comes into view is a mirror image, without the defects, which would have no label there.

    A border that repeats its last pixels would not do: models take its streaks for defects.
    """
    warped = warp.pixels(pixels, cv2.INTER_CUBIC)
    if not regions:
        return warped
    height, width = pixels.shape[:2]
    clean = pixels.copy()
    usual = np.median(pixels[::4, ::4], axis=(0, 1))
    for region in regions:
        patch = masks.rasterise(region, width, height)
        left, top, right, bottom = patch.edges
        clean[top:bottom, left:right][patch.mask > 0] = usual
    new = Reframed(warp, width, height).new
    warped[new] = warp.pixels(clean, cv2.INTER_CUBIC)[new]
    return warped


def _moved(warp: Warp, region: Region, width: int, height: int) -> Region | None:
    moved = warp.move(region, width, height)
    if moved is None:
        return None
    return moved if masks.rasterise(moved, width, height).area else None


def _amplified(pixels: Array, gains: Sequence[float]) -> Array:
    """Times one gain, or one for each channel."""
    table = np.rint(np.outer(_LEVELS, gains)).clip(0, 255).astype(np.uint8)
    return cv2.LUT(pixels, table[None])


def _exposure(pixels: Array, factor: float, seed: int) -> Array:
    return _amplified(pixels, [factor])


def _colour_cast(pixels: Array, percent: float, seed: int) -> Array:
    if pixels.ndim == 2:
        return pixels
    return _amplified(pixels, [1 - percent / 100, 1, 1 + percent / 100])


def _blur(pixels: Array, sigma: float, seed: int) -> Array:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def _noise(pixels: Array, deviation: float, seed: int) -> Array:
    noise = np.random.default_rng(seed).standard_normal(pixels.shape, dtype=np.float32)
    return cv2.addWeighted(pixels, 1, noise, deviation, 0, dtype=cv2.CV_8U)


def _compression(pixels: Array, quality: float, seed: int) -> Array:
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, round(quality)])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED))


def _scale(pixels: Array, factor: float, seed: int) -> Warp:
    return _about_the_centre(pixels, 0, factor)


def _rotation(pixels: Array, degrees: float, seed: int) -> Warp:
    return _about_the_centre(pixels, degrees, 1)


def _about_the_centre(pixels: Array, degrees: float, factor: float) -> Warp:
    """The frame keeps its size, as a camera's does. A model that resizes its input would undo a larger one."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, factor)

    def warp(picture: Array, interpolation: int) -> Array:
        is_mask = interpolation != cv2.INTER_CUBIC
        border = cv2.BORDER_CONSTANT if is_mask else cv2.BORDER_REFLECT
        return cv2.warpAffine(picture, matrix, (width, height), flags=interpolation, borderMode=border)

    return Warp(warp, lambda points: cv2.transform(points[None], matrix)[0])


_CHANGES = [
    CameraChange(
        name="exposure", unit="×", meaning="Factor on every grey level", neutral=1, low=0.25, high=4, change=_exposure
    ),
    CameraChange(name="blur", unit=" px", meaning="Sigma of a Gaussian", neutral=0, low=0, high=4, change=_blur),
    CameraChange(
        name="noise",
        unit=" grey levels",
        meaning="Deviation of added Gaussian noise",
        neutral=0,
        low=0,
        high=32,
        change=_noise,
    ),
    CameraChange(
        name="compression", unit="", meaning="JPEG quality", neutral=100, low=10, high=100, change=_compression
    ),
    CameraChange(
        name="scale",
        unit="×",
        meaning="Magnification about the centre, in the same frame",
        neutral=1,
        low=0.5,
        high=2,
        change=_scale,
        moves_pixels=True,
    ),
    CameraChange(
        name="rotation",
        unit="°",
        meaning="Anticlockwise turn about the centre",
        neutral=0,
        low=-20,
        high=20,
        change=_rotation,
        moves_pixels=True,
    ),
    CameraChange(
        name="colour_cast",
        unit="%",
        meaning="Gain of red, and loss of blue",
        neutral=0,
        low=-40,
        high=40,
        change=_colour_cast,
        needs_colour=True,
    ),
]
CAMERA_CHANGES = {change.name: change for change in _CHANGES}
