"""From a detector's outcomes to the figures per part and the detection curve."""

import numpy as np
import polars as pl

from flawlens import matching
from flawlens.arrays import Array
from flawlens.catalogue import FEATURES
from flawlens.evaluation import held_out_confidences
from flawlens.quality import detection_curve, parts
from flawlens.quality.detection_curve import Curve
from flawlens.quality.parts import SignOff
from flawlens.words import at_most, count, number, percent, rough
from flawlens.workflows.detection.assessment import Assessment


def judge(assessed: Assessment, max_escape: float | None, measure: str) -> tuple[SignOff, Curve | None]:
    """Bounds must not rest on a threshold tuned on the same parts, so then each part gets one from other groups."""
    scene, images, point, outcomes = assessed.scene, assessed.images, assessed.point, assessed.outcomes
    if point.tuned:
        by_class = assessed.labelled.by_class
        thresholds = held_out_confidences(scene, point.iou, by_class, images.group, assessed.seed)
        outcomes = matching.outcomes(scene, point.iou, thresholds, by_class)

    def have(image: Array) -> Array:
        return np.bincount(images.part[image], minlength=images.part.max() + 1) > 0

    kept, score = outcomes.prediction != "dropped", None
    if scene.confidence is not None:
        score = np.full(images.part.max() + 1, -np.inf)
        np.maximum.at(score, images.part[scene.prediction_image], scene.confidence)
    every = parts.Parts(
        have(scene.truth_image[~scene.crowd]),
        have(scene.prediction_image[kept]),
        have(scene.prediction_image[kept & (outcomes.prediction != "false_alarm")]),
        score,
        images.group[np.unique(images.part, return_index=True)[1]],
    )
    sign_off = parts.sign_off(every, None if point.tuned else point.confidence, max_escape)

    name = "size" if measure == "area" else "length"
    factor, unit = FEATURES[name].scale(assessed.mm_per_pixel)
    size = factor * assessed.truth[name].cast(pl.Float64).to_numpy()
    if not (known := size > 0).any():
        return sign_off, None
    found, group = outcomes.truth != "missed", images.group[scene.truth_image]
    return sign_off, detection_curve.fit(size[known], found[known], group[known], measure, unit.strip())


def rates_text(result: SignOff) -> str:
    escapes, rejects = result.point.escapes, result.point.false_rejects
    text = f"{escapes.events:,} of {count(escapes.rows, 'bad part')} escape ({percent(escapes.value)}; "
    text += f"at most {at_most(escapes.high)} with 95% confidence). "
    if not rejects.rows:
        return f"{text}There are no good parts, so false rejects are unknown."
    text += f"{rejects.events:,} of {count(rejects.rows, 'good part')} are rejected ({percent(rejects.value)}; "
    return f"{text}at most {at_most(rejects.high)})."


def gate_text(result: SignOff) -> str:
    """The answer to --max-escape."""
    if result.max_escape is None:
        return ""
    wanted, chosen = f"{number(100 * result.max_escape)}%", result.chosen
    if chosen is None:
        best = result.best.escapes
        return (
            f"This data cannot show that at most {wanted} of bad parts escape. Even with every prediction kept, "
            f"{best.events:,} of {best.rows:,} escape, and the bound is {at_most(best.high)}."
        )
    where = "" if chosen.threshold is None else f" at confidence {number(chosen.threshold)} or any lower threshold"
    text = f"At most {wanted} of bad parts escape{where}, with 95% confidence."
    if (rejects := chosen.false_rejects).rows:
        good = count(rejects.rows, "good part")
        text += f" There, {rejects.events:,} of {good} are rejected (at most {at_most(rejects.high)})."
    if (stated := result.point.threshold) is not None and chosen.threshold is not None and stated > chosen.threshold:
        text += f" The stated confidence, {number(stated)}, is too high for this claim."
    return text


def curve_text(curve: Curve) -> str:
    sizes = {"a50": curve.a50, "a90": curve.a90, "a90/95": curve.a90_95}
    known = ", ".join(f"{name} {rough(size)} {curve.unit}" for name, size in sizes.items() if size is not None)
    text = f"By {curve.measure}: {known}. " if known else ""
    if curve.a90_95 is None:
        return f"{text}No a90/95 is given: {curve.why}."
    return f"{text}From {rough(curve.a90_95)} {curve.unit} on, 90% of defects are found, with 95% confidence."
