"""The outputs of semantic segmenters and anomaly models, as regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np
from msgspec.structs import replace

from flawlens.errors import reading
from flawlens.imaging.samples import Region, score
from flawlens.labels.formats import single_map
from flawlens.labels.label_set import NO_CLASS
from flawlens.models.detectors.feeding import Feed
from flawlens.models.detectors.moving import Move, Size, size_of
from flawlens.runtime.arrays import Array

ANOMALY_MAP = "anomaly_map"
IMAGE_SCORE = "pred_score"


class Meaning(Enum):
    """Of a map's numbers."""

    LOGITS = auto()  #: of a softmax if one of several channels is the background, else each of a sigmoid
    SCORES = auto()
    IDS = auto()


def as_planes(values: Array) -> Array:
    """Channels, rows and columns, from one image's map with its channels first, last or absent."""
    if values.ndim == 2:
        return values[None]
    return np.moveaxis(values, 2, 0) if values.shape[2] < values.shape[0] else values


def planes_of(output: Array, feed: Feed) -> Array:
    """The same from a graph's output, which may lack the axis of its batch."""
    batched = output.ndim == 4 or (output.ndim == 3 and len(output) == feed.input.batch)
    return as_planes(output[0] if batched else output)


@dataclass(frozen=True, kw_only=True)
class MapDecoder:
    feed: Feed
    where: str
    outputs: Sequence[str]
    meaning: Meaning
    names: Sequence[str]

    def __call__(self, outputs: Mapping[str, Array], image: Size) -> list[Region]:
        planes = planes_of(outputs[self.outputs[0]], self.feed)
        if self.meaning is Meaning.LOGITS:
            planes = self._probabilities(self._at_input_size(planes.astype(np.float32), image))
        planes, back = _without_margins(planes, self.feed.back(image, size_of(planes[0])))
        with reading(self.where, ValueError):
            if self.meaning is Meaning.IDS:
                regions = single_map.from_ids(planes[0], self.names)
            else:
                planes = np.asarray(planes, np.float32)
                regions = single_map.from_scores(planes, self.names, probabilities=self.meaning is Meaning.LOGITS)
        return regions if back == Move(image=image) else back.regions(regions)

    def _at_input_size(self, logits: Array, image: Size) -> Array:
        """A coarse map is enlarged before the softmax, as in training."""
        size, _ = self.feed.framing.view(image)
        if size_of(logits[0]) == size:
            return logits
        return np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR) for plane in logits])

    def _probabilities(self, logits: Array) -> Array:
        if len(logits) == 1 or single_map.background_of(self.names) is None:
            return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
        logits -= logits.max(axis=0)
        shares = np.exp(logits, out=logits)
        shares /= shares.sum(axis=0)
        return np.asarray(shares)


def _without_margins(planes: Array, back: Move) -> tuple[Array, Move]:
    """What a model sees in the padding around an image is nothing in the image."""
    left = max(round(-back.left / back.across), 0)
    top = max(round(-back.top / back.down), 0)
    right = max(round((back.image[0] - back.left) / back.across), left + 1)
    bottom = max(round((back.image[1] - back.top) / back.down), top + 1)
    inner = planes[:, top:bottom, left:right]
    width, height = size_of(inner[0])
    window = back.left + left * back.across, back.top + top * back.down, width * back.across, height * back.down
    return inner, Move.onto(window, (width, height), back.image)


@dataclass(frozen=True, kw_only=True)
class AnomalyDecoder:
    """anomalib rejects a part by the image's score, which has a scale of its own. The highest region gets that score.

    The others keep their proportion to it. Without a map, the whole image is the region.
    """

    map: MapDecoder | None

    @property
    def outputs(self) -> list[str]:
        return [IMAGE_SCORE, *(self.map.outputs if self.map else ())]

    def __call__(self, outputs: Mapping[str, Array], image: Size) -> list[Region]:
        of_image = round(float(outputs[IMAGE_SCORE].ravel()[0]), 6)
        regions = self.map(outputs, image) if self.map else []
        highest = max(map(score, regions), default=0)
        if highest > 0 and of_image >= 0:
            return [replace(region, confidence=of_image * (score(region) / highest)) for region in regions]
        if regions:  # scores that were not normalised can be negative
            return [replace(region, confidence=of_image + (score(region) - highest)) for region in regions]
        return [Region(NO_CLASS, (0, 0, *image), confidence=of_image)] if of_image or not self.map else []
