"""Generated scenes in which size and contrast go together, and detectors that are built to fail for one reason.

A model sees only pixels. A `Planted` one finds every blob, measures it, and then drops it by its rule. A `Filter`
is a few lines of ordinary machine vision, whose cause is a consequence of how it works.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

SIDE = 160
TOGETHER = 0.85  # the correlation of log size and log contrast
_REDDISH = np.array([1.0, -0.42, -0.45])  # neither changes the brightness
_BLUISH = np.array([-0.3, -0.04, 1.0])
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_Y, _X = np.mgrid[:SIDE, :SIDE].astype(np.float32)
_TERMS = np.dstack([np.ones_like(_X), _X / SIDE, _Y / SIDE])


@dataclass(frozen=True, kw_only=True)
class Scene:
    images: int = 60
    good_every: int = 6
    most: int = 3  #: defects in an image
    boxes: bool = False
    colour: bool = False
    bright: float = 0.0  #: the share of defects that are brighter than the surface
    blur: float = 0.6  #: of their edges
    noise: float = 2.0
    form: str = "disc"  #: or "soft", a Gaussian that is labelled at half of its peak, or "scratch"
    texture: float = 0.0  #: the deviation of the surface's streaks
    groups: int = 0  #: if any, the images are dealt out to so many
    marked: float = 0.0  #: the share of bad images that have a bright mark in a corner, as a shortcut
    marked_good: float = 0.0
    gap: int = 42  #: the least distance between their centres

    def draw(self, seed):
        """Images and their labels, by name."""
        rng = np.random.default_rng(seed)
        images = {}
        truth = {}
        for number in range(self.images):
            name = f"part_{number:03d}"
            surface = rng.uniform(115, 140) + rng.normal(0, 6) * _X / SIDE + rng.normal(0, 6) * _Y / SIDE
            pixels = np.dstack([surface] * 3) + rng.normal(0, self.noise, (SIDE, SIDE, 1))
            if self.texture:
                streaks = cv2.GaussianBlur(rng.normal(size=(SIDE, SIDE)), (0, 0), 1, sigmaY=4)
                pixels += self.texture * (streaks / streaks.std())[..., None]
            count = rng.integers(1, self.most + 1) if number % self.good_every else 0
            truth[name] = [self._add_defect(pixels, place, rng) for place in self._places(count, rng)]
            if self.marked and rng.random() < (self.marked if count else self.marked_good):
                pixels[:5, :5] += 60
            pixels = pixels.round().clip(0, 255).astype(np.uint8)
            images[name] = pixels if self.colour else pixels[..., 0].copy()
        return images, truth

    def _places(self, count, rng):
        places = []
        while len(places) < count:
            place = rng.uniform(14, SIDE - 14, 2)
            if all(np.hypot(*(place - other)) > self.gap for other in places):
                places.append(place)
        return places

    def _add_defect(self, pixels, place, rng):
        largeness = np.clip(rng.normal(), -2, 2)
        strength = np.clip(TOGETHER * largeness + np.sqrt(1 - TOGETHER**2) * rng.normal(), -2, 2)
        radius = 5 * np.exp(0.3 * largeness)
        stretch = rng.uniform(1, 1.4)
        angle = rng.uniform(0, np.pi)
        along = (_X - place[0]) * np.cos(angle) + (_Y - place[1]) * np.sin(angle)
        across = (_Y - place[1]) * np.cos(angle) - (_X - place[0]) * np.sin(angle)
        if self.form == "scratch":
            stretch += 1.2
        reach = np.hypot(along / stretch, across * stretch) / radius
        mask = reach <= 1
        profile = 0.5 ** (reach**2) if self.form == "soft" else mask
        shade = np.full(3, 42 * np.exp(0.4 * strength) * (1 if rng.random() < self.bright else -1))
        if self.colour:
            shade += 22 * (_BLUISH if rng.random() < 0.35 else _REDDISH)
        pixels += cv2.GaussianBlur(profile.astype(np.float32), (0, 0), self.blur)[..., None] * shade
        if self.boxes:
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            return {"label": "spot", "box": [x - 1, y - 1, width + 2, height + 2]}
        return {"label": "spot", "mask": mask}


@dataclass(kw_only=True)
class Blob:
    box: tuple
    area: float
    length: float
    mean: float  #: of its contrast, signed
    peak: float
    blueness: float  #: blue less red, against the surface
    x: float
    y: float
    nearest: float = np.inf
    luck: float  #: from 0 to 1, drawn anew by any change to its pixels


def blobs(rgb, *, level=None):
    """Each blob, outlined at half of its peak, or at a fixed `level`, where a stronger blob looks larger."""
    pixels = np.atleast_3d(rgb).astype(np.float32) * np.ones(3, np.float32)
    grey = pixels @ _LUMA
    difference = cv2.GaussianBlur(grey - _surface(grey), (0, 0), 0.7)
    count, numbers, boxes, _ = cv2.connectedComponentsWithStats((np.abs(difference) > (level or 7)).view(np.uint8))
    found = []
    for number in range(1, count):
        x, y, width, height, area = boxes[number].tolist()
        if area < 6:
            continue
        window = np.s_[y : y + height, x : x + width]
        own = difference[window] * (numbers[window] == number)
        peak = float(np.abs(own).max())
        mask = np.abs(own) > (level or peak / 2)
        rows, columns = np.nonzero(mask)
        red, _, blue = pixels[window][mask].mean(axis=0)
        blob = Blob(
            box=(x, y, width, height),
            area=len(rows),
            length=4 * np.sqrt(np.linalg.eigvalsh(np.cov(rows, columns, bias=True))[-1]),
            mean=float(own[mask].mean()),
            peak=peak,
            blueness=blue - red,
            x=x + columns.mean(),
            y=y + rows.mean(),
            luck=zlib.crc32(pixels[window].tobytes()) / 2**32,
        )
        found.append(blob)
    for blob in found:
        distances = [np.hypot(blob.x - other.x, blob.y - other.y) for other in found if other is not blob]
        blob.nearest = min(distances, default=np.inf)
    return found


def _surface(grey):
    """The plane through the pixels that lie near the median."""
    sampled = grey[::5, ::5]
    usual = np.abs(sampled - np.median(sampled)) < 14
    weights, *_ = np.linalg.lstsq(_TERMS[::5, ::5][usual], sampled[usual], rcond=None)
    return _TERMS @ weights


@dataclass(frozen=True, kw_only=True)
class Planted:
    """A detector whose score is 0.5 where its `margin` is 0."""

    cause: str | None
    margin: Callable[[Blob], float]
    scene: Scene = Scene()
    soft: float = 0.0  #: the spread of the noise that is added to the margin
    random_misses: float = 0.0
    level: float | None = None
    also: str | None = None  #: a second cause

    def __call__(self, rgb):
        rows = []
        for blob in blobs(rgb, level=self.level):
            wobble = (blob.luck * 997) % 1
            margin = self.margin(blob) + self.soft * 0.55 * np.log((wobble + 1e-9) / (1 - wobble))
            score = 0.2 if blob.luck < self.random_misses else expit(4 * margin)
            rows.append({"label": "spot", "box": list(blob.box), "confidence": float(score)})
        return rows


def _over(value, limit):
    return np.log(max(value, 1e-6) / limit)


def _border(blob):
    return min(blob.x, blob.y, SIDE - blob.x, SIDE - blob.y)


_BOXES = Scene(boxes=True)
_COLOUR = Scene(colour=True)
_MIXED = Scene(bright=0.35)

#: Those that the verdicts' rules were built on.
BUILT_ON = {
    "mean contrast": Planted(cause="contrast", margin=lambda blob: _over(abs(blob.mean), 31)),
    "peak contrast, soft, boxes": Planted(
        cause="contrast", margin=lambda blob: _over(blob.peak, 38), soft=0.15, scene=_BOXES
    ),
    "bright ones": Planted(cause="contrast", margin=lambda blob: -blob.mean / 40, scene=_MIXED),
    "area": Planted(cause="size", margin=lambda blob: _over(blob.area, 62)),
    "area at a fixed level, blurred": Planted(
        cause="size", margin=lambda blob: _over(blob.area, 105), level=9, scene=Scene(blur=1.2)
    ),
    "too long, random misses": Planted(cause="size", margin=lambda blob: -_over(blob.length, 14), random_misses=0.1),
    "near a border": Planted(cause="position", margin=lambda blob: _over(_border(blob), 28)),
    "on the left, soft, boxes": Planted(
        cause="position", margin=lambda blob: (blob.x - 58) / 40, soft=0.2, scene=_BOXES
    ),
    "blue ones": Planted(cause="colour", margin=lambda blob: -blob.blueness / 20, scene=_COLOUR),
    "crowded": Planted(cause="neighbours", margin=lambda blob: _over(blob.nearest, 60), scene=Scene(gap=30, most=4)),
    "random misses alone": Planted(cause=None, margin=lambda blob: 1.0, random_misses=0.3),
}

#: Those that they are judged on.
JUDGED_ON = {
    "peak contrast, random misses, colour": Planted(
        cause="contrast", margin=lambda blob: _over(blob.peak, 37), random_misses=0.1, scene=_COLOUR
    ),
    "mean contrast at a fixed level, soft": Planted(
        cause="contrast", margin=lambda blob: _over(abs(blob.mean), 27), soft=0.1, level=9, scene=Scene(blur=1.0)
    ),
    "too strong, boxes": Planted(cause="contrast", margin=lambda blob: -_over(blob.peak, 52), scene=_BOXES),
    "dark ones, boxes": Planted(
        cause="contrast", margin=lambda blob: blob.mean / 40, scene=Scene(bright=0.65, boxes=True)
    ),
    "length, soft, boxes": Planted(cause="size", margin=lambda blob: _over(blob.length, 11), soft=0.1, scene=_BOXES),
    "area, random misses, noisy": Planted(
        cause="size", margin=lambda blob: _over(blob.area, 64), random_misses=0.1, scene=Scene(noise=4, bright=0.5)
    ),
    "too large, colour, boxes": Planted(
        cause="size", margin=lambda blob: -_over(blob.area, 100), scene=Scene(colour=True, boxes=True)
    ),
    "too small or too large": Planted(cause="size", margin=lambda blob: 0.55 - abs(_over(blob.area, 78))),
    "the box's side, one to an image": Planted(
        cause="size", margin=lambda blob: _over(max(blob.box[2:]), 12.5), scene=Scene(most=1, images=100)
    ),
    "at the bottom, random misses": Planted(
        cause="position", margin=lambda blob: (102 - blob.y) / 40, random_misses=0.1
    ),
    "in the middle, colour": Planted(
        cause="position", margin=lambda blob: _over(np.hypot(blob.x - 80, blob.y - 80), 46), scene=_COLOUR
    ),
    "near a border, soft, boxes": Planted(
        cause="position", margin=lambda blob: _over(_border(blob), 27), soft=0.15, scene=_BOXES
    ),
    "red ones, boxes": Planted(
        cause="colour", margin=lambda blob: blob.blueness / 20, scene=Scene(colour=True, boxes=True)
    ),
    "blue ones, soft, random misses": Planted(
        cause="colour", margin=lambda blob: -blob.blueness / 20, soft=0.5, random_misses=0.1, scene=_COLOUR
    ),
    "scores near the threshold": Planted(cause=None, margin=lambda blob: 0.02, soft=0.1, scene=_COLOUR),
    "random misses alone, boxes": Planted(cause=None, margin=lambda blob: 1.0, random_misses=0.35, scene=_BOXES),
}


def _depth(rgb, sigma=0.8, weights=_LUMA):
    """How much darker each pixel is than the surface."""
    grey = (np.atleast_3d(rgb) * np.ones(3, np.float32)) @ np.float32(weights)
    return cv2.GaussianBlur(_surface(grey) - grey, (0, 0), sigma)


@dataclass(frozen=True, kw_only=True)
class Filter:
    """A detector that reports the connected parts of a mask."""

    cause: str | None
    mask: Callable[[np.ndarray], np.ndarray]
    keep: Callable[[int, int, int], bool] = lambda width, height, area: area >= 2
    scene: Scene = Scene()
    also: str | None = None  #: a second cause

    def __call__(self, rgb):
        _, _, boxes, _ = cv2.connectedComponentsWithStats(np.uint8(self.mask(rgb)))
        kept = [box[:4] for box in boxes[1:].tolist() if self.keep(*box[2:])]
        return [{"label": "spot", "box": box, "confidence": 0.9} for box in kept]


def _opened(rgb):
    return cv2.morphologyEx(np.uint8(_depth(rgb) > 11), cv2.MORPH_OPEN, np.ones((8, 8), np.uint8))


def _red(rgb):
    return cv2.GaussianBlur(rgb[..., 0].astype(np.float32) - rgb[..., 2], (0, 0), 1) > 10


def _at_least(least):
    return lambda width, height, area: area >= least


_SOFT = Scene(form="soft", gap=50)
_STREAKED = Scene(texture=4, boxes=True)

FILTERS = {
    "threshold, soft spots": Filter(cause="contrast", mask=lambda rgb: _depth(rgb) > 34, scene=_SOFT),
    "threshold, scratches": Filter(cause="contrast", mask=lambda rgb: _depth(rgb) > 35, scene=Scene(form="scratch")),
    "threshold after a wide blur": Filter(cause="contrast", mask=lambda rgb: _depth(rgb, 2) > 35),
    "threshold, streaks, boxes": Filter(cause="contrast", mask=lambda rgb: _depth(rgb) > 40, scene=_STREAKED),
    "threshold, colour": Filter(cause="contrast", mask=lambda rgb: _depth(rgb) > 38, scene=_COLOUR),
    "threshold, 3 groups": Filter(cause="contrast", mask=lambda rgb: _depth(rgb) > 38, scene=Scene(groups=3)),
    "threshold, 24 images": Filter(cause="contrast", mask=lambda rgb: _depth(rgb) > 38, scene=Scene(images=24, most=2)),
    "threshold, few misses": Filter(cause="contrast", mask=lambda rgb: _depth(rgb) > 25),
    "least area, soft spots": Filter(cause="size", mask=lambda rgb: _depth(rgb) > 12, keep=_at_least(125), scene=_SOFT),
    "least area, streaks, boxes": Filter(
        cause="size", mask=lambda rgb: _depth(rgb) > 14, keep=_at_least(75), scene=_STREAKED
    ),
    "least area, 5 groups": Filter(
        cause="size", mask=lambda rgb: _depth(rgb) > 10, keep=_at_least(85), scene=Scene(groups=5, colour=True)
    ),
    "opening": Filter(cause="size", mask=_opened),
    "window, soft spots": Filter(cause="position", mask=lambda rgb: (_depth(rgb) > 10) & (_X < 105), scene=_SOFT),
    "round window, streaks, boxes": Filter(
        cause="position", mask=lambda rgb: (_depth(rgb) > 14) & (np.hypot(_X - 80, _Y - 80) < 58), scene=_STREAKED
    ),
    "red less blue": Filter(cause="colour", mask=_red, scene=_COLOUR),
    "red less blue, soft spots, boxes": Filter(
        cause="colour", mask=_red, scene=Scene(colour=True, form="soft", boxes=True, gap=50)
    ),
    "upright scratches": Filter(
        cause=None,
        mask=lambda rgb: _depth(rgb) > 10,
        keep=lambda width, height, area: height > width,
        scene=Scene(form="scratch"),
    ),
    "threshold and least area": Filter(
        cause="contrast",
        also="size",
        mask=lambda rgb: (_depth(rgb) > 10) * (cv2.dilate(_depth(rgb), np.ones((21, 21))) > 38),
        keep=_at_least(90),
    ),
}


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """Its log odds rise with the deepest spot, and by `shortcut` if the corner is marked."""

    cause: str | None = "contrast"
    also: str | None = None
    shortcut: float = 0.0
    limit: float = 36  #: the depth from which a spot alone is rejected
    scene: Scene

    def __call__(self, rgb):
        depth = _depth(rgb)
        marked = depth[:4, :4].mean() < -30
        return float(expit((depth.max() - self.limit) / 4 + self.shortcut * marked))


def _parts(**more):
    return Scene(images=100, good_every=2, most=1, **more)


CLASSIFIERS = {
    "honest": Classifier(scene=_parts()),
    "honest, soft spots, marks that it ignores": Classifier(scene=_parts(form="soft", marked=1)),
    "honest, streaks, boxes": Classifier(scene=_parts(texture=4, boxes=True)),
    "honest, keen, soft spots": Classifier(cause=None, limit=9, scene=_parts(form="soft")),
    "the spot or a mark": Classifier(cause="erase", shortcut=12, scene=_parts(marked=1)),
    "the spot or a mark on half": Classifier(cause="erase", also="contrast", shortcut=12, scene=_parts(marked=0.5)),
    "the spot and a mark together": Classifier(cause="erase", shortcut=6, limit=40, scene=_parts(marked=1)),
    "the spot and a mark that some good parts have": Classifier(
        cause="erase", shortcut=7, limit=40, scene=_parts(marked=0.95, marked_good=0.15)
    ),
}
