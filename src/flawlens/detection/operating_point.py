"""What counts as found: the criteria that the user gave, and the operating point that follows from them."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from flawlens.detection.choices import Mode
from flawlens.detection.reading import JoinedLabels
from flawlens.detection.tuning import Tuner
from flawlens.labels.mismatch.scores import require_usable_thresholds
from flawlens.labels.thresholds import Thresholds
from flawlens.notes import Account
from flawlens.words import number


@dataclass(frozen=True, kw_only=True)
class Criteria:
    iou: float
    thresholds: Thresholds | None  #: None takes the one with the best F1
    mode: Mode = "joint"

    def thresholds_for(self, labels: JoinedLabels) -> Thresholds | None:
        """The stated thresholds under the set's own class names, or the best one. None where there are no scores."""
        scene = labels.scene
        if self.thresholds is None:
            return None if scene.confidence is None else Tuner(scene, self.iou, labels.by_class).single()
        if scene.confidence is None and len(scene.prediction_class):
            return None
        predicted = [scene.classes[index] for index in np.unique(scene.prediction_class).tolist()]
        return self.thresholds.fitted({*scene.classes, *labels.truth.classes.values()}, predicted)


class Basis(Enum):
    """Where the thresholds come from. All but the first were chosen on the data that they are judged on."""

    STATED = auto()
    BEST_F1 = auto()
    LIMITS = auto()
    EQUAL_COST = auto()
    NEAREST_COST = auto()
    COST_WITHIN_CHANCE = auto()


_BASIS_WORDS = {
    Basis.BEST_F1: "tuned on this data for the best F1, which flatters the result",
    Basis.LIMITS: "chosen on this data to meet the limits",
    Basis.EQUAL_COST: "equal {cost}",
    Basis.NEAREST_COST: "the nearest to equal {cost}",
    Basis.COST_WITHIN_CHANCE: "equal {cost}, within chance",
}


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    iou: float
    thresholds: Thresholds | None  #: None where the predictions have no scores
    basis: Basis
    cost: str = ""  #: what was made equal to another model's, such as `false rejects`
    overlap: str  #: masks, boxes, or a mix
    whole_images: bool = False
    mode: Mode

    @property
    def confidence(self) -> float | None:
        """The threshold of every class that has none of its own."""
        return self.thresholds.rest if self.thresholds else None

    @property
    def tuned(self) -> bool:
        return self.basis is not Basis.STATED

    @property
    def kept_text(self) -> str:
        if self.thresholds is None:
            return "all predictions kept (they have no confidence)"
        text = f"confidence {self.thresholds}"
        if not self.thresholds.by_class:
            text += " or more"
        if self.tuned:
            text += f" ({_BASIS_WORDS[self.basis].format(cost=self.cost)})"
        return text

    @property
    def overlap_text(self) -> str:
        if self.whole_images:
            return "each image as a whole"
        classes = ", classes aside" if self.mode == "detection" else ""
        return f"IoU {number(self.iou)} or more, of {self.overlap}{classes}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "iou": self.iou,
            "confidence": self.confidence,
            "confidence_by_class": dict(self.thresholds.by_class) if self.thresholds else {},
            "tuned": self.tuned,
            "overlap": self.overlap,
            "mode": self.mode,
        }

    def __str__(self) -> str:
        return f"{self.kept_text}; {self.overlap_text}"


def choose(labels: JoinedLabels, criteria: Criteria, account: Account) -> OperatingPoint:
    """The operating point under these criteria, with a warning where a threshold keeps all or nothing."""
    scene = labels.scene
    thresholds = criteria.thresholds_for(labels)
    if criteria.thresholds is not None:
        require_usable_thresholds(labels.samples, criteria.thresholds, account.sides["predictions"]["path"])
    if thresholds is None and criteria.thresholds is not None:
        account.add("The confidence has no effect, since the predictions have none.", warning=True)
    if scene.confidence is not None and not scene.kept(scene.limits(thresholds)).any():
        highest = number(scene.confidence.max())
        account.add(f"No prediction reaches the confidence; the highest is {highest}.", warning=True)
    tuned = thresholds is not None and criteria.thresholds is None
    return OperatingPoint(
        iou=criteria.iou,
        thresholds=thresholds,
        basis=Basis.BEST_F1 if tuned else Basis.STATED,
        overlap="whole images" if labels.whole_images else _what_overlaps(account),
        whole_images=labels.whole_images,
        mode=criteria.mode if labels.by_class else "detection",
    )


def _what_overlaps(account: Account) -> str:
    """Two regions are compared as masks only where both have a shape."""
    sides = [account.sides[side] for side in ("truth", "predictions") if account.sides[side]["regions"]]
    if not all(side["shapes"] for side in sides):
        return "boxes"
    if all(side["shapes"] == side["regions"] for side in sides):
        return "masks"
    return "masks, or else boxes"
