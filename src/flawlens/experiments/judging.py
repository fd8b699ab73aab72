"""Running the model on some pixels and judging its answer, in one way for detectors and classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from flawlens.imaging.masks import rasterise
from flawlens.imaging.samples import Region, Sample
from flawlens.labels.matching import UNMATCHED, Scene, overlap
from flawlens.labels.thresholds import Thresholds
from flawlens.models.model import Model
from flawlens.runtime.arrays import Array
from flawlens.words import plain_name

#: The margin of a defect that no prediction fits, at any score.
NEVER = -np.inf


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What the model made of one picture. It holds no pixels and no shapes, so many can be kept.

    A margin is a score less the threshold of its class: from 0 up, the prediction is kept.
    """

    #: For each defect that was given, in order, the margin of the prediction that finds it, whatever its class.
    #: Where images are judged whole, as a classifier's are, each defect has the image's margin.
    margins: Array
    #: The margins of what should be found: the defects or, where images are judged whole, the image if it is bad.
    targets: Array
    #: The margins of the predictions on no defect or, where images are judged whole, of the image if it is good.
    alarms: Array
    highest: float  #: of all predictions

    @property
    def found(self) -> Array:
        """For each defect that was given."""
        return np.asarray(self.margins >= 0)

    @property
    def misses(self) -> int:
        return int(np.count_nonzero(self.targets < 0))

    @property
    def false_alarms(self) -> int:
        return int(np.count_nonzero(self.alarms >= 0))

    @property
    def rejected(self) -> bool:
        return self.highest >= 0


@dataclass(frozen=True, kw_only=True)
class Judge:
    """A model at its operating point. It can be pickled, and called from several threads.

    A classifier is a model that gives one region, the whole image, with its risk as the confidence.
    """

    model: Model[list[Region]]
    thresholds: Thresholds | None  #: None keeps every prediction
    iou: float = 0.1
    whole_images: bool = False  #: the answer is about the image, and says nothing of places
    good: frozenset[str] = field(default_factory=frozenset)  #: predicted classes that are no defect

    def __call__(self, pixels: Array, defects: Sequence[Region], *, bad: bool | None = None) -> Outcome:
        """One run of the model on 8-bit pixels, grey or BGR, whose true regions are `defects`.

        `bad` is needed only for a bad image that has no regions.
        """
        return self.outcome(self.model(pixels), defects, size=(pixels.shape[1], pixels.shape[0]), bad=bad)

    def outcome(
        self,
        predictions: Sequence[Region],
        defects: Sequence[Region],
        *,
        size: tuple[int, int],
        bad: bool | None = None,
    ) -> Outcome:
        """Judge an answer that is at hand, for a picture of this width and height."""
        scored = [replace(region, confidence=self.margin(region)) for region in predictions]
        highest = max(map(self.margin, predictions), default=NEVER)
        if self.whole_images:
            is_bad = bool(defects) if bad is None else bad
            return Outcome(
                margins=np.full(len(defects), highest),
                targets=np.array([highest] if is_bad else []),
                alarms=np.array([] if is_bad else [highest]),
                highest=highest,
            )
        margins, alarms = self._matched(scored, defects, size)
        counted = np.array([not defect.crowd for defect in defects], dtype=bool)
        return Outcome(margins=margins, targets=margins[counted], alarms=alarms, highest=highest)

    def margin(self, prediction: Region) -> float:
        if prediction.label in self.good:
            return NEVER
        if prediction.confidence is None:
            return 0.0
        return prediction.confidence - self.threshold(prediction.label)

    def threshold(self, label: str) -> float:
        """The truth may spell a class otherwise than the model does."""
        if self.thresholds is None:
            return 0.0
        spelling = {plain_name(name): name for name in self.thresholds.by_class}
        return self.thresholds.of(spelling.get(plain_name(label), label))

    def kept(self, predictions: Sequence[Region]) -> list[Region]:
        """Those that reach their threshold, as a picture shows them."""
        return [region for region in predictions if self.margin(region) >= 0]

    def _matched(self, scored: list[Region], defects: Sequence[Region], size: tuple[int, int]) -> tuple[Array, Array]:
        """The defects' margins and the false alarms'. The surest prediction chooses first, so all thresholds agree."""
        width, height = size
        margins = np.full(len(defects), NEVER)
        if not scored:
            return margins, np.zeros(0)
        in_view = np.flatnonzero([_covers_a_pixel(defect, width, height) for defect in defects])
        truth = [defects[index] for index in in_view.tolist()]
        drawn = overlap(Sample(name="", image=None, width=width, height=height, truth=truth, predictions=scored))
        scene = Scene.of([drawn.sample], [drawn.pairs])
        if scene.confidence is None:
            return margins, np.zeros(0)
        matched = scene.assign(self.iou, np.ones(len(scene.pairs.iou), dtype=bool))
        won = matched >= 0
        margins[in_view[scene.pairs.truth[matched[won]]]] = scene.confidence[won]
        return margins, scene.confidence[(matched == UNMATCHED) & ~scene.on_defect(self.iou)]


def _covers_a_pixel(defect: Region, width: int, height: int) -> bool:
    """As matching sees it, where a box stands in for a shape that covers none."""
    if defect.box and rasterise(replace(defect, shape=None), width, height).mask.size:
        return True
    return bool(rasterise(defect, width, height).mask.size)
