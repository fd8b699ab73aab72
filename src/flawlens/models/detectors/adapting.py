"""What can be changed around a detector without retraining it. Each wrapper is a `Model` and can be pickled."""

from collections import Counter
from dataclasses import dataclass, replace

import cv2
import msgspec
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import masks
from flawlens.imaging.samples import Region, score
from flawlens.imaging.steps.chain import Chain
from flawlens.imaging.steps.warps import WARPS
from flawlens.models.detectors import moving
from flawlens.models.detectors.detector import Detector
from flawlens.models.detectors.moving import Move, size_of
from flawlens.models.detectors.tiling import Tiled
from flawlens.models.model import Model
from flawlens.options import Adaptations
from flawlens.runtime.arrays import Array

_MIRRORINGS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
_SAME_DEFECT = 0.25  # the IoU of two boxes


def adapted(detector: Detector, adaptations: Adaptations) -> Detector:
    """With these instead of any earlier ones. An image is filtered, scaled, tiled and mirrored, in this order."""
    model = plain = detector.plain.model
    if adaptations.flips:
        model = Mirrored(model)
    if adaptations.tile:
        model = Tiled(model, adaptations.tile)
    if adaptations.scale != 1:
        model = Scaled(model, adaptations.scale, keep_frame=detector.resizes and not adaptations.tile)
    if adaptations.steps:
        model = Filtered(model, Chain(adaptations.steps))
    if adaptations.min_area:
        model = WithoutSmall(model, adaptations.min_area)
    return replace(detector, model=model, unadapted=plain, adaptations=adaptations)


@dataclass(frozen=True)
class Filtered:
    model: Model[list[Region]]
    chain: Chain

    def __post_init__(self) -> None:
        if any(text.split(":")[0].lower() in WARPS for text in self.chain.texts):
            raise InputError(
                "--steps: before a model, only steps that move no pixels can be used. "
                "Apply the others to the images and their labels with `prepare`."
            )

    def __call__(self, pixels: Array) -> list[Region]:
        filtered, _ = self.chain.apply(pixels, [])
        return self.model(filtered)


@dataclass(frozen=True)
class Scaled:
    """The model sees everything `factor` times as large.

    One that brings each picture to its own size would undo that, so it gets frames as large as the image was.
    """

    model: Model[list[Region]]
    factor: float
    keep_frame: bool = False

    def __call__(self, pixels: Array) -> list[Region]:
        image = size_of(pixels)
        width, height = (max(round(side * self.factor), 1) for side in image)
        interpolation = cv2.INTER_AREA if self.factor < 1 else cv2.INTER_LINEAR
        scaled = cv2.resize(pixels, (width, height), interpolation=interpolation)
        model = Tiled(self.model, image) if self.keep_frame else self.model
        if self.keep_frame and self.factor < 1:
            scaled = cv2.copyMakeBorder(scaled, 0, image[1] - height, 0, image[0] - width, cv2.BORDER_REFLECT)
        return Move.onto((0, 0, *image), (width, height), image).regions(model(scaled))


@dataclass(frozen=True)
class Mirrored:
    """A defect scores its mean over the image and its three mirror images, with 0 where it is not seen."""

    model: Model[list[Region]]

    def __call__(self, pixels: Array) -> list[Region]:
        seen = [
            (view, region)
            for view, (across, down) in enumerate(_MIRRORINGS)
            for region in self._regions(pixels, across, down)
        ]
        seen.sort(key=lambda pair: -score(pair[1]))
        views = np.array([view for view, _ in seen], dtype=int)
        regions = [region for _, region in seen]
        edges = moving.edges(regions)
        free = np.ones(len(regions), dtype=bool)
        averaged = []
        for place in range(len(regions)):
            if not free[place]:
                continue
            alike = free & (moving.iou(edges[place, None], edges)[0] >= _SAME_DEFECT)
            alike[place] = True
            _, surest_of_view = np.unique(views[alike], return_index=True)
            members = np.sort(np.flatnonzero(alike)[surest_of_view])
            free[members] = False
            averaged.append(_mean([regions[member] for member in members]))
        return averaged

    def _regions(self, pixels: Array, across: int, down: int) -> list[Region]:
        width, height = size_of(pixels)
        left = width if across < 0 else 0
        top = height if down < 0 else 0
        back = Move(image=(width, height), across=across, down=down, left=left, top=top)
        return back.regions(self.model(np.ascontiguousarray(pixels[::down, ::across])))


def _mean(sightings: list[Region]) -> Region:
    """It has the outline of the first, and the class that scores most in all."""
    totals: Counter[str] = Counter()
    for region in sightings:
        totals.update({region.label: score(region)})
    [(label, _)] = totals.most_common(1)
    return msgspec.structs.replace(sightings[0], label=label, confidence=round(totals.total() / len(_MIRRORINGS), 6))


@dataclass(frozen=True)
class WithoutSmall:
    model: Model[list[Region]]
    least_area: float  #: in pixels

    def __call__(self, pixels: Array) -> list[Region]:
        size = size_of(pixels)
        return [region for region in self.model(pixels) if masks.rasterise(region, *size).area >= self.least_area]
