"""The work on each image in the one pass of a classifier over a set of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from flawlens.classifier import overlays
from flawlens.classifier.attention import AreaShares, area_shares
from flawlens.classifier.inspector import Classification
from flawlens.classifier.true_areas import TrueAreas
from flawlens.features import texture
from flawlens.imaging import decoding, repeat_shots, thumbnails
from flawlens.imaging.samples import Sample
from flawlens.models.model import Inference
from flawlens.models.preprocessing import Recipe
from flawlens.runtime.arrays import Array

#: What is measured of each image, as a candidate cause of wrong verdicts.
TONES = ("brightness", "contrast", "sharpness")

_KEPT_HEATMAP = (16, 16)  # enough for a mean, and small enough to keep for a million images
_MEASURED_SIDE = 1024
_SAVED_SIDE = 1600


@dataclass(frozen=True, kw_only=True)
class InspectedImage:
    """What is kept of one image. Its heatmap is coarse."""

    classification: Classification
    shares: AreaShares | None  #: if it has a true area
    tones: Mapping[str, float]
    fingerprint: Array | None


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """The work for `ImageSet.visit`, with any model that gives a `Classification`."""

    classify: Inference[Classification]
    recipe: Recipe  #: the model's, which says where on an image its heatmap lies
    measure: bool  #: also measure the image, for its group and for the findings
    areas: TrueAreas = field(default_factory=TrueAreas)
    overlay_paths: Mapping[str, str] = field(default_factory=dict)  #: by image; by default its name and .jpg
    overlay_folder: Path | None = None

    def __call__(self, sample: Sample, pixels: Array) -> InspectedImage:
        classification = self.classify(sample, pixels)
        heatmap = classification.heatmap
        mask = self.areas.mask(sample.name, pixels)
        if self.overlay_folder:
            path = self.overlay_folder / self.overlay_paths.get(sample.name, f"{sample.name}.jpg")
            _save(path, overlays.draw(pixels, heatmap, self.recipe, mask, _SAVED_SIDE))
        coarse = cv2.resize(heatmap, _KEPT_HEATMAP, interpolation=cv2.INTER_LINEAR).astype(np.float16)
        return InspectedImage(
            classification=replace(classification, heatmap=coarse),
            shares=None if mask is None else area_shares(heatmap, self.recipe, mask),
            tones=_tones(pixels) if self.measure else {},
            fingerprint=repeat_shots.fingerprint(pixels) if self.measure else None,
        )

    def heatmap(self, sample: Sample, pixels: Array) -> Array:
        return self.classify(sample, pixels).heatmap

    def overlay(self, sample: Sample, pixels: Array, longest: int) -> Array:
        mask = self.areas.mask(sample.name, pixels)
        return overlays.draw(pixels, self.heatmap(sample, pixels), self.recipe, mask, longest)


def _tones(pixels: Array) -> dict[str, float]:
    grey = decoding.grey(thumbnails.shrink(pixels, _MEASURED_SIDE))
    return dict(zip(TONES, texture.tone(grey), strict=True))


def _save(path: Path, pixels: Array) -> None:
    _, data = cv2.imencode(".jpg", pixels)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.tobytes())
