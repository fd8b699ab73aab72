"""A sample of true and predicted boxes, on which to try what the predictions may have meant."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flawlens.imaging.masks import box_of, footprint
from flawlens.imaging.samples import Region, Sample
from flawlens.runtime.arrays import Array

_MOST_IMAGES = 200
_MOST_BOXES = 30  # of each image and side: the most confident
_MOST_PAIRS = 20_000


@dataclass(frozen=True, kw_only=True)
class Boxes:
    """Rows of x, y, width and height, in the order of their images."""

    true: Array
    true_image: Array
    predicted: Array
    predicted_image: Array
    frames: Array  #: each image's width, height, width and height

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Boxes":
        pairs = sum(min(len(one.truth), _MOST_BOXES) * min(len(one.predictions), _MOST_BOXES) for one in samples)
        chosen = samples[:: max(len(samples) // _MOST_IMAGES, pairs // _MOST_PAIRS) + 1]
        true = [_surest_boxes(sample.truth, sample) for sample in chosen]
        predicted = [_surest_boxes(sample.predictions, sample) for sample in chosen]
        images = np.arange(len(chosen))
        return cls(
            true=np.concatenate([np.zeros((0, 4)), *true]),
            true_image=np.repeat(images, list(map(len, true))),
            predicted=np.concatenate([np.zeros((0, 4)), *predicted]),
            predicted_image=np.repeat(images, list(map(len, predicted))),
            frames=np.array([[sample.width, sample.height] * 2 for sample in chosen], dtype=float).reshape(-1, 4),
        )

    @property
    def predicted_frames(self) -> Array:
        return np.asarray(self.frames[self.predicted_image])

    @property
    def possible_hits(self) -> int:
        sides = (np.bincount(image, minlength=len(self.frames)) for image in (self.true_image, self.predicted_image))
        return int(np.minimum(*sides).sum())

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """Every true box with every predicted one of its image."""
        true, predicted = np.nonzero(self.true_image[:, None] == self.predicted_image)
        return true, predicted

    def hits(self, predicted: Array, iou: float) -> int:
        """How many defects these boxes would find, if they stood in place of the predicted ones."""
        true_rows, predicted_rows = self.pairs
        ours = self.true[true_rows]
        theirs = predicted[predicted_rows]
        far_corner = np.minimum(ours[:, :2] + ours[:, 2:], theirs[:, :2] + theirs[:, 2:])
        shared = (far_corner - np.maximum(ours[:, :2], theirs[:, :2])).clip(0).prod(axis=1)
        union = ours[:, 2:].prod(axis=1) + theirs[:, 2:].prod(axis=1) - shared
        close = (shared > 0) & (shared >= iou * union)
        return min(len(np.unique(true_rows[close])), len(np.unique(predicted_rows[close])))

    def on_other_images(self, shift: int) -> "Boxes":
        """As if each image's predictions had been made on one further down the list."""
        image = (self.predicted_image + shift) % len(self.frames)
        return Boxes(
            true=self.true,
            true_image=self.true_image,
            predicted=self.predicted / self.predicted_frames * self.frames[image],
            predicted_image=image,
            frames=self.frames,
        )


def centres(boxes: Array) -> Array:
    return np.asarray(boxes[:, :2] + boxes[:, 2:] / 2)


def _surest_boxes(regions: list[Region], sample: Sample) -> Array:
    surest = sorted(regions, key=lambda region: -(region.confidence or 0))[:_MOST_BOXES]
    boxes = [region.box or box_of(region, footprint(region, sample.width, sample.height)) for region in surest]
    return np.array(boxes, dtype=float).reshape(-1, 4)
