"""The work on each image in the one pass of a classifier over a set of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import cv2

from flawlens.classifier import overlays
from flawlens.classifier.attention import AreaShares, area_shares
from flawlens.classifier.inspector import Classification
from flawlens.classifier.true_areas import TrueAreas
from flawlens.features import texture
from flawlens.imaging import decoding, repeat_shots, thumbnails
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.models.model import Inference
from flawlens.models.preprocessing import Recipe
from flawlens.runtime.arrays import Array

#: What is measured of each image, as a candidate cause of wrong verdicts.
TONES = ("brightness", "contrast", "sharpness")

_COARSE_SIDE = 16  # of a kept heatmap: enough for a mean, and small enough for a million images
_FINE_SIDE = 112  # enough for a report's overlays, which then need no second run of the network
_MOST_FINE = 5000  # images
_MEASURED_SIDE = 1024
_SAVED_SIDE = 1600


@dataclass(frozen=True)
class Appearance:
    """What is measured of an image, for the findings and for its group."""

    tones: Mapping[str, float]
    fingerprint: Array

    @classmethod
    def of(cls, _: Sample, pixels: Array) -> Self:
        grey = decoding.grey(thumbnails.shrink(pixels, _MEASURED_SIDE))
        return cls(dict(zip(TONES, texture.tone(grey), strict=True)), repeat_shots.fingerprint(pixels))


@dataclass(frozen=True, kw_only=True)
class InspectedImage:
    """What is kept of one image. Its heatmap is smaller, and in bytes."""

    classification: Classification
    shares: AreaShares | None = None  #: if it has a true area
    appearance: Appearance | None = None

    @property
    def fingerprint(self) -> Array | None:
        return self.appearance.fingerprint if self.appearance else None


def keeps_fine_heat(images: ImageSet) -> bool:
    return 0 < (images.video.length if images.video else len(images.samples)) <= _MOST_FINE


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """The work for `ImageSet.visit`, with any model that gives a `Classification`."""

    classify: Inference[Classification]
    recipe: Recipe  #: the model's, which says where on an image its heatmap lies
    fine_heat: bool
    measure: bool = False  #: each image's appearance
    areas: TrueAreas = field(default_factory=TrueAreas)
    overlay_paths: Mapping[str, str] = field(default_factory=dict)  #: by image; by default its name and .jpg
    overlay_folder: Path | None = None

    def __call__(self, sample: Sample, pixels: Array) -> InspectedImage:
        classification = self.classify(sample, pixels)
        heatmap = classification.heatmap
        mask = self.areas.mask(sample.name, pixels)
        if self.overlay_folder:
            path = self.overlay_folder / self.overlay_paths.get(sample.name, f"{sample.name}.jpg")
            _save(path, overlays.draw(pixels, overlays.in_bytes(heatmap), self.recipe, mask, _SAVED_SIDE))
        return InspectedImage(
            classification=self.kept(classification),
            shares=None if mask is None else area_shares(heatmap, self.recipe, mask),
            appearance=Appearance.of(sample, pixels) if self.measure else None,
        )

    def kept(self, classification: Classification) -> Classification:
        heat = overlays.in_bytes(classification.heatmap)
        side = _FINE_SIDE if self.fine_heat else _COARSE_SIDE
        rows, columns = heat.shape
        return replace(classification, heatmap=cv2.resize(heat, (min(columns, side), min(rows, side))))

    def heatmap(self, sample: Sample, pixels: Array) -> Array:
        return self.classify(sample, pixels).heatmap

    def overlay(self, sample: Sample, pixels: Array, kept_heat: Array, longest: int) -> Array:
        heat = kept_heat if self.fine_heat else overlays.in_bytes(self.heatmap(sample, pixels))
        return overlays.draw(pixels, heat, self.recipe, self.areas.mask(sample.name, pixels), longest)


def _save(path: Path, pixels: Array) -> None:
    _, data = cv2.imencode(".jpg", pixels)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.tobytes())
