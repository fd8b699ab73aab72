"""Pictures of blue painted cover plates under a fixed camera, with their true defects."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.runtime.arrays import Array

WIDTH, HEIGHT = 448, 320
HOLES = [(72, 68, 13), (376, 68, 13), (72, 252, 13), (376, 252, 13), (224, 160, 38)]  #: x, y and radius

_PAINT = np.array([158, 104, 52], dtype=np.float32)  # blue, green, red
_FINE = 4  # shapes are drawn this many times finer, for smooth edges
_KIND_SHARES = [0.36, 0.2, 0.22, 0.22]  # in the order of `KINDS`
_LABELLED_COVER = 0.35  # a pixel that a defect covers by more is in its mask
_FEWEST_PIXELS = 9  # of a defect that gets a label

Random = np.random.Generator


class Part(NamedTuple):
    pixels: Array
    defects: list[tuple[str, Array]]  #: each one's class and mask


class Flaw(NamedTuple):
    cover: Array  #: how much of each pixel it covers
    colour: Array
    opacity: float


def _noise(rng: Random, across: float, down: float) -> Array:
    """Smooth noise of unit strength, with a grain of about so many pixels."""
    coarse = rng.standard_normal((int(HEIGHT / down) + 2, int(WIDTH / across) + 2), dtype=np.float32)
    return np.asarray(cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC))


def plate(inset: int = 0) -> Array:
    """How much of each pixel the plate covers, `inset` pixels in from all of its edges."""
    canvas = np.zeros((HEIGHT * _FINE, WIDTH * _FINE), dtype=np.uint8)
    corners = np.array([(56, 52), (392, 52), (392, 268), (56, 268)]) * _FINE
    cv2.fillPoly(canvas, [corners], 255)
    cv2.polylines(canvas, [corners], isClosed=True, color=255, thickness=2 * (26 - inset) * _FINE)
    for x, y, radius in HOLES:
        cv2.circle(canvas, (x * _FINE, y * _FINE), (radius + inset) * _FINE, 0, -1)
    return np.asarray(cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA) / np.float32(255))


def _blob(rng: Random, x: int, y: int, radius: float, *, ragged: float, soft: float) -> Array:
    """The cover of an ellipse whose edge is `ragged` by a share of its radius, and `soft` over so many pixels."""
    rows, columns = (offsets.astype(np.float32) for offsets in np.ogrid[-y : HEIGHT - y, -x : WIDTH - x])
    angle = rng.uniform(0, np.pi)
    stretch = rng.uniform(1, 1.5)
    cosine = np.float32(np.cos(angle))
    sine = np.float32(np.sin(angle))
    distance = cv2.magnitude((columns * cosine + rows * sine) / stretch, (rows * cosine - columns * sine) * stretch)
    edge = radius * (1 + ragged * _noise(rng, radius, radius).clip(-1.5, 1.5))
    return np.asarray(np.clip((edge - distance) / soft + 0.5, 0, 1))


def _scratch(rng: Random, x: int, y: int) -> Flaw:
    heading = rng.uniform(0, np.pi) + np.cumsum(rng.normal(0, 0.05, 12))
    path = np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]) * rng.uniform(2, 7), axis=0)
    points = np.rint((path - path.mean(axis=0) + (x, y)) * 16).astype(np.int32)
    canvas = np.zeros((HEIGHT, WIDTH), dtype=np.uint8)
    cv2.polylines(canvas, [points], False, 255, int(rng.integers(1, 3)), cv2.LINE_AA, shift=4)
    opacity = float(np.exp(rng.uniform(-2.6, -0.3)))
    return Flaw(cover=canvas / np.float32(255), colour=np.array([225, 215, 205]), opacity=opacity)


def _chip(rng: Random, x: int, y: int) -> Flaw:
    metal = np.array([190, 188, 184]) + 14 * _noise(rng, 2, 2)[..., None]
    cover = _blob(rng, x, y, rng.uniform(2.5, 9), ragged=0.3, soft=1)
    return Flaw(cover=cover, colour=metal, opacity=rng.uniform(0.7, 1))


def _rust(rng: Random, x: int, y: int) -> Flaw:
    oxide = np.array([32, 72, 142]) * (1 + 0.2 * _noise(rng, 2.5, 2.5)[..., None])
    cover = _blob(rng, x, y, rng.uniform(4, 13), ragged=0.35, soft=3)
    return Flaw(cover=cover, colour=oxide, opacity=rng.uniform(0.2, 0.95))


def _oil(rng: Random, x: int, y: int) -> Flaw:
    cover = _blob(rng, x, y, rng.uniform(7, 17), ragged=0.15, soft=5)
    return Flaw(cover=cover, colour=np.array([42, 38, 26]), opacity=rng.uniform(0.08, 0.5))


#: Each draws a defect at a place.
KINDS: dict[str, Callable[[Random, int, int], Flaw]] = {
    "scratch": _scratch,
    "chip": _chip,
    "rust": _rust,
    "oil": _oil,
}


class Camera:
    """Photographs one part after another. Each has its own grain, place and light."""

    def __init__(self) -> None:
        self.cover = plate()
        self.places = np.argwhere(plate(inset=9) == 1)
        relief = cv2.GaussianBlur(self.cover, (0, 0), 2.2)
        self.bevel = 0.22 * (cv2.Sobel(relief, -1, 1, 0) + cv2.Sobel(relief, -1, 0, 1))
        self.shadow = 1 - 0.6 * np.roll(cv2.GaussianBlur(self.cover, (0, 0), 5), (5, 4), (0, 1))
        rows, columns = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
        self.light = (1.06 - 0.14 * (columns + 0.2) ** 2 - 0.08 * rows**2).astype(np.float32)

    def photograph(self, rng: Random, defects: int, exposure: float) -> Part:
        grain = 0.012 * _noise(rng, 2, 2) + 0.012 * _noise(rng, 50, 2.5) + 0.008 * _noise(rng, 60, 60)
        paint = (1 + grain + self.bevel)[..., None] * (_PAINT * rng.normal(1, 0.012, 3).astype(np.float32))
        drawn = self._add_defects(rng, paint, defects)
        self._add_dust(rng, paint)
        belt = (44 + 4 * _noise(rng, 3, 3) + 3 * _noise(rng, 80, 4)) * self.shadow
        scene = cv2.blendLinear(paint, cv2.merge([belt, belt, belt]), self.cover, 1 - self.cover)
        pose: Array = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), rng.normal(0, 0.25), 1)
        pose[:, 2] += rng.normal(0, 2, 2)

        def moved(picture: Array) -> Array:
            return np.asarray(cv2.warpAffine(picture, pose, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT))

        noise = 1.6 * rng.standard_normal((HEIGHT, WIDTH, 1), dtype=np.float32)
        pixels = moved(scene) * (exposure * self.light)[..., None] + noise
        masks = [(kind, (moved(cover) > _LABELLED_COVER).view(np.uint8)) for kind, cover in drawn]
        labelled = [(kind, mask) for kind, mask in masks if mask.sum() >= _FEWEST_PIXELS]
        return Part(pixels.clip(0, 255).astype(np.uint8), labelled)

    def _add_defects(self, rng: Random, paint: Array, defects: int) -> list[tuple[str, Array]]:
        """Each one's class and cover. One that would come close to another is not drawn."""
        drawn: list[tuple[str, Array]] = []
        for kind in rng.choice(list(KINDS), defects, p=_KIND_SHARES).tolist():
            flaw = KINDS[kind](rng, *self._anywhere(rng))
            cover = flaw.cover * self.cover
            crowded = any(cv2.dilate(earlier, np.ones((13, 13)))[cover > 0].any() for _, earlier in drawn)
            if not crowded:
                _blend(paint, cover * flaw.opacity, flaw.colour)
                drawn.append((kind, cover.astype(np.float32)))
        return drawn

    def _add_dust(self, rng: Random, paint: Array) -> None:
        """Dust and droplets are no defects, but draw false alarms."""
        for _ in range(rng.poisson(0.35)):
            x, y = self._anywhere(rng)
            speck = _blob(rng, x, y, rng.uniform(1.2, 3), ragged=0.1, soft=1.5)
            _blend(paint, speck * rng.uniform(0.3, 0.7), 215.0)

    def _anywhere(self, rng: Random) -> tuple[int, int]:
        y, x = self.places[rng.integers(len(self.places))].tolist()
        return x, y


def _blend(paint: Array, alpha: Array, colour: Array | float) -> None:
    touched = alpha > 0
    paint[touched] += alpha[touched, None] * (np.broadcast_to(colour, paint.shape)[touched] - paint[touched])
