"""For a model whose threshold was not stated, the one at which it costs the line what the other model does.

The cost is the false rejects or, where there are no good parts, the false alarms.
"""

from typing import NamedTuple

import numpy as np

from flawlens.detection.assessment import Run
from flawlens.detection.loading import Labelled
from flawlens.detection.tuning import Tuner, tidy
from flawlens.findings.parts import Parts
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array

_STANDARD_ERRORS = 2.0  # within so many, two costs cannot be told apart
_STEPS = 4


class Choice(NamedTuple):
    thresholds: Thresholds
    why: str


def choices(labelled: Labelled, other: Run) -> list[Choice]:
    """The threshold at equal cost, and then steps towards equal detection while the cost is equal within chance.

    With few good parts, one stray false alarm moves the first a long way. The others keep that from passing for
    a change in the model.
    """
    scene, iou = labelled.scene, other.point.iou
    assert scene.confidence is not None
    parts, tuner = other.dataset.parts(scene, iou), Tuner(scene, iou, labelled.by_class)
    what = "false rejects" if parts.good.any() else "false alarms"
    scores, group = _costs(parts, scene.confidence)
    others, other_group = _costs(other.parts, np.where(other.kept, 1.0, -np.inf))

    thresholds = np.unique(scene.confidence)
    excess = len(scores) - np.searchsorted(np.sort(scores), thresholds) - len(others)
    nearest = thresholds[excess == excess[::-1][np.abs(excess[::-1]).argmin()]]
    equal = tuner.best_between(float(nearest[0]), float(nearest[-1]))

    groups = int(parts.group.max()) + 1
    own, theirs = np.bincount(group[scores >= equal], minlength=groups), np.bincount(other_group, minlength=groups)
    one_more = max(1.0, float(theirs @ theirs) / max(len(others), 1))
    slack = _STANDARD_ERRORS * np.hypot(np.linalg.norm(own - theirs), one_more)
    alike = thresholds[np.abs(excess) <= max(slack, np.abs(excess).min())]
    hits = np.sort(scene.confidence[tuner.matched >= 0])
    gap = np.abs(len(hits) - np.searchsorted(hits, alike) - other.outcomes.counts()["correct"])
    best = alike[gap == gap.min()]
    start, stop = np.searchsorted(thresholds, [equal, best[np.abs(best - equal).argmin()]])
    steps = thresholds[np.linspace(start, stop, _STEPS + 1).round().astype(int)[1:]]

    first = Choice(Thresholds(equal), f"the nearest to equal {what}" if np.abs(excess).min() else f"equal {what}")
    later = dict.fromkeys(tidy(step, thresholds) for step in steps.tolist())
    return [first, *(Choice(Thresholds(step), f"equal {what}, within chance") for step in later if step != equal)]


def _costs(parts: Parts, scores: Array) -> tuple[Array, Array]:
    """The score and the group of everything that a low enough threshold would count as a cost."""
    if parts.good.any():
        scores, group = parts.highest(scores)[parts.good], parts.group[parts.good]
    else:
        scores, group = scores[~parts.on_defect], parts.group[parts.predicted_on[~parts.on_defect]]
    return scores[np.isfinite(scores)], group[np.isfinite(scores)]
