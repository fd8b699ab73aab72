"""A detector's sign-off: its rates per part, the gate on them, and the detection curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from flawlens.detection import blindness, detection_curve, low_scores
from flawlens.detection.assessment import BEST_F1, Run
from flawlens.detection.detection_curve import Curve
from flawlens.detection.tuning import Tuner, tidy
from flawlens.features.catalogue import FEATURES
from flawlens.findings.limits import ErrorLimits
from flawlens.findings.parts import Claim, Point
from flawlens.gate import Check, Gate, Status
from flawlens.labels import matching
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate
from flawlens.words import at_most, count, percent, rough

FOR_LIMITS = "chosen on this data to meet the limits"


@dataclass(frozen=True, kw_only=True)
class SignOff:
    point: Point
    held_out: bool  #: no threshold was stated, so each part was judged at one that was tuned on other groups
    by_class: dict[str, Rate]  #: escapes without luck
    groups: int  #: among the bad parts
    claims: list[Claim]
    curve: list[Point]
    limits: ErrorLimits
    chosen: Point | None  #: the one threshold that best meets the limits, if any does
    gate: Gate | None

    @property
    def lucky(self) -> int:
        return self.point.lucky

    @property
    def text(self) -> str:
        escapes, strict, rejects = self.point.escapes, self.point.escapes_without_luck, self.point.false_rejects
        sentences = [
            f"{escapes.events:,} of {count(escapes.rows, 'bad part')} escape "
            f"({percent(escapes.value)}; at most {at_most(escapes.high)} with 95% confidence)."
        ]
        if self.lucky:
            sentences.append(
                f"With the {self.lucky:,} that only a false alarm stops, it is {strict.events:,} "
                f"({percent(strict.value)}; at most {at_most(strict.high)})."
            )
        if not rejects.rows:
            return " ".join([*sentences, "There are no good parts, so false rejects are unknown."])
        sentences.append(
            f"{rejects.events:,} of {count(rejects.rows, 'good part')} are rejected "
            f"({percent(rejects.value)}; at most {at_most(rejects.high)})."
        )
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        return self.point.to_dict() | {
            "escapes_by_class": {name: rate.to_dict() for name, rate in self.by_class.items()},
            "claims": [vars(claim) for claim in self.claims],
            "curve": [point.to_dict() for point in self.curve],
            "max_escape": self.limits.max_escape,
            "max_false_reject": self.limits.max_false_reject,
            "chosen": self.chosen and self.chosen.to_dict(),
        }


def deployable(run: Run, limits: ErrorLimits) -> Run:
    """Where no threshold was stated, the run at the one that meets the limits, so that all figures are of that."""
    if not limits or not run.point.tuned:
        return run
    threshold, gate = _best_gate(run, limits)
    return run.at(Thresholds(threshold), FOR_LIMITS) if gate.passed else run


def sign_off(run: Run, limits: ErrorLimits) -> SignOff:
    parts, scores = run.parts, run.scene.confidence
    held_out = run.point.chosen == BEST_F1 and not limits  # a gate that fails speaks of the report's own threshold
    kept = run.scene.kept(_held_out_limits(run)) if held_out else run.kept
    threshold = None if held_out or run.point.thresholds is None else run.point.thresholds.single
    gate, chosen = _gate(run, limits) if limits else (None, None)
    return SignOff(
        point=parts.point(kept, threshold),
        held_out=held_out,
        by_class=parts.class_escapes(kept),
        groups=len(np.unique(parts.group[parts.bad])),
        claims=parts.claims(kept, limits.max_escape),
        curve=[] if scores is None else parts.curve(scores),
        limits=limits,
        chosen=chosen,
        gate=gate,
    )


def _held_out_limits(run: Run) -> Array:
    """Bounds must not rest on the threshold with the best F1 on the same parts, so then other groups give it."""
    tuner = Tuner(run.scene, run.point.iou, run.labelled.by_class)
    return tuner.held_out(tuner.single, run.dataset.images.group, run.dataset.inputs.seed)


def _gate(run: Run, limits: ErrorLimits) -> tuple[Gate, Point | None]:
    """The verdict at the run's thresholds, and the one threshold that best meets the limits, if any does."""
    scores, point, low = run.scene.confidence, run.parts.point(run.kept), low_scores.of(run)
    checks = [*run.parts.checks(run.kept, limits), *blindness.checks(run, limits)]
    remarks = _beside(point, limits)
    if scores is None or low is None:
        gate = Gate(tuple(checks), remarks=remarks)
        return gate, point if gate.passed else None

    threshold, best = _best_gate(run, limits)
    chosen = run.parts.point(scores >= threshold, threshold) if best.passed else None
    if limits.max_false_reject is not None and low.cut:  # escapes can only fall below a cut
        checks.append(Check("scores", Status.UNPROVEN, low.cut_text))
    elif limits.max_false_reject is not None:
        remarks += low.caveat
    if not chosen and (run.point.tuned or not Gate(tuple(checks)).passed):
        text = f"No single threshold passes, down to the file's lowest score, {low.end}."
        checks.append(Check("threshold", Status.UNPROVEN, text))
    elif chosen and not Gate(tuple(run.parts.checks(run.kept, limits))).passed:
        remarks += (f"At confidence {Thresholds(threshold)} the limits are met.",)
    elif run.point.tuned and Gate(tuple(checks)).passed:
        remarks += ("No threshold was stated: the claim holds for this one.",)
    return Gate(tuple(checks), f"at confidence {run.point.thresholds}", remarks), chosen


def _best_gate(run: Run, limits: ErrorLimits) -> tuple[float, Gate]:
    """The one threshold with the best chance to meet the limits, and whether it does."""
    scores = run.scene.confidence
    assert scores is not None
    threshold = tidy(run.parts.best_threshold(scores, limits), scores)
    return threshold, Gate(tuple(run.parts.checks(scores >= threshold, limits)))


def _beside(point: Point, limits: ErrorLimits) -> tuple[str, ...]:
    """What a reader of the verdict must not overlook: the luck that it counts, and the rate that has no limit."""
    escapes, rejects = point.escapes_without_luck, point.false_rejects
    if limits.max_escape is None:
        return (f"Escapes have no limit, and are {percent(escapes.value)}.",)
    remarks = []
    if point.lucky:
        remarks.append(f"Among the escapes it counts {count(point.lucky, 'bad part')} that only a false alarm stops.")
    if limits.max_false_reject is None:
        remarks.append(f"False rejects have no limit, and are {percent(rejects.value) if rejects.rows else 'unknown'}.")
    return tuple(remarks)


def curve(run: Run, measure: str, mm_per_pixel: float | None) -> Curve | None:
    """The probability of detection by size, at the thresholds of the sign-off."""
    name = "size" if measure == "area" else "length"
    factor, unit = FEATURES[name].scale(mm_per_pixel)
    size = factor * run.truth[name].cast(pl.Float64).to_numpy()
    if not (known := size > 0).any():
        return None
    outcomes = run.outcomes
    if run.point.chosen == BEST_F1:
        outcomes = matching.outcomes(run.scene, run.point.iou, _held_out_limits(run), run.labelled.by_class)
    found, group = outcomes.truth != "missed", run.dataset.images.group[run.scene.truth_image]
    return detection_curve.fit(size[known], found[known], group[known], measure, unit.strip())


def curve_text(curve: Curve) -> str:
    sizes = {"a50": curve.a50, "a90": curve.a90, "a90/95": curve.a90_95}
    known = ", ".join(f"{name} {rough(size)} {curve.unit}" for name, size in sizes.items() if size is not None)
    text = f"By {curve.measure}: {known}. " if known else ""
    if curve.a90_95 is None:
        return f"{text}No a90/95 is given: {curve.why}."
    return f"{text}From {rough(curve.a90_95)} {curve.unit} on, 90% of defects are found, with 95% confidence."
