"""A detector's sign-off: its rates per part, the gate on them, and the detection curve."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from flawlens.detection import blindness, detection_curve, low_scores
from flawlens.detection.choices import PodSize
from flawlens.detection.detection_curve import DetectionCurve
from flawlens.detection.low_scores import LowScores
from flawlens.detection.operating_point import Basis
from flawlens.detection.run import Run, match_at
from flawlens.detection.tuning import tidy
from flawlens.features.catalogue import FEATURES
from flawlens.findings.limits import ErrorLimits
from flawlens.findings.parts import Claim, Point
from flawlens.gate import Check, Gate, Status
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate
from flawlens.words import at_most, count, percent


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
        escapes = self.point.escapes
        text = (
            f"{escapes.events:,} of {count(escapes.rows, 'bad part')} escape "
            f"({_with_bound(escapes)} with 95% confidence)."
        )
        if self.lucky:
            strict = self.point.escapes_without_luck
            text += (
                f" With the {self.lucky:,} that only a false alarm stops, "
                f"it is {strict.events:,} ({_with_bound(strict)})."
            )
        rejects = self.point.false_rejects
        if not rejects.rows:
            return f"{text} There are no good parts, so false rejects are unknown."
        return f"{text} {rejects.events:,} of {count(rejects.rows, 'good part')} are rejected ({_with_bound(rejects)})."

    def to_dict(self) -> dict[str, Any]:
        return self.point.to_dict() | {
            "escapes_by_class": {name: rate.to_dict() for name, rate in self.by_class.items()},
            "claims": [asdict(claim) for claim in self.claims],
            "curve": [point.to_dict() for point in self.curve],
            "max_escape": self.limits.max_escape,
            "max_false_reject": self.limits.max_false_reject,
            "chosen": self.chosen and self.chosen.to_dict(),
        }


def deployable(run: Run, limits: ErrorLimits) -> Run:
    """Where no threshold was stated, the run at the one that meets the limits, so that all figures are of that."""
    if not limits or not run.point.tuned:
        return run
    threshold = _threshold_that_passes(run, limits)
    if threshold is None:
        return run
    return match_at(run.detections, replace(run.point, thresholds=Thresholds(threshold), basis=Basis.LIMITS))


def sign_off(run: Run, limits: ErrorLimits) -> SignOff:
    parts = run.parts
    scores = run.scene.confidence
    held_out = run.point.basis is Basis.BEST_F1 and not limits  # a gate speaks of the report's own threshold
    if held_out:
        kept = run.scene.kept(_held_out_limits(run))
        threshold = None
    else:
        kept = run.kept
        threshold = run.point.thresholds.single if run.point.thresholds else None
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


def curve(run: Run, measure: PodSize, mm_per_pixel: float | None) -> DetectionCurve | None:
    """The probability of detection by size, at the thresholds of the sign-off."""
    feature = "size" if measure == "area" else "length"
    factor, unit = FEATURES[feature].scale(mm_per_pixel)
    size = factor * run.truth[feature].cast(pl.Float64).to_numpy()
    known = size > 0
    if not known.any():
        return None
    outcomes = run.outcomes_at(_held_out_limits(run)) if run.point.basis is Basis.BEST_F1 else run.outcomes
    found = outcomes.truth != "missed"
    group = run.dataset.images.group[run.scene.truth_image]
    return detection_curve.fit(size[known], found[known], group[known], measure=measure, unit=unit.strip())


def _with_bound(rate: Rate) -> str:
    return f"{percent(rate.value)}; at most {at_most(rate.high)}"


def _held_out_limits(run: Run) -> Array:
    """Bounds must not rest on the threshold with the best F1 on the same parts, so then other groups give it."""
    return run.tuner.held_out(run.tuner.single, run.dataset.images.group, run.dataset.inputs.seed)


def _gate(run: Run, limits: ErrorLimits) -> tuple[Gate, Point | None]:
    """The verdict at the run's thresholds, and the one threshold that best meets the limits, if any does."""
    point = run.parts.point(run.kept)
    on_limits = tuple(run.parts.checks(run.kept, limits))
    gate = Gate((*on_limits, *blindness.checks(run, limits)), remarks=_not_to_overlook(point, limits))
    scores = run.scene.confidence
    low = low_scores.of(run)
    if scores is None or low is None:
        return gate, point if gate.passed else None

    gate = replace(gate, where=f"at confidence {run.point.thresholds}")
    if limits.max_false_reject is not None:  # below a cut, escapes can only fall
        gate = _allowing_for_a_cut(gate, low)
    threshold = _threshold_that_passes(run, limits)
    if threshold is None:
        if run.point.tuned or not gate.passed:
            gate = _unproven(
                gate, "threshold", f"No single threshold passes, down to the file's lowest score, {low.end}."
            )
        return gate, None
    if not Gate(on_limits).passed:
        gate = _remarked(gate, f"At confidence {Thresholds(threshold)} the limits are met.")
    elif run.point.tuned and gate.passed:
        gate = _remarked(gate, "No threshold was stated: the claim holds for this one.")
    return gate, run.parts.point(scores >= threshold, threshold)


def _allowing_for_a_cut(gate: Gate, low: LowScores) -> Gate:
    return _unproven(gate, "scores", low.cut_text) if low.cut else _remarked(gate, *low.caveat)


def _unproven(gate: Gate, name: str, text: str) -> Gate:
    return replace(gate, checks=(*gate.checks, Check(name, Status.UNPROVEN, text)))


def _remarked(gate: Gate, *remarks: str) -> Gate:
    return replace(gate, remarks=(*gate.remarks, *remarks))


def _threshold_that_passes(run: Run, limits: ErrorLimits) -> float | None:
    """The one threshold that is likeliest to meet the limits, if it does."""
    scores = run.scene.confidence
    assert scores is not None
    threshold = tidy(run.parts.best_threshold(scores, limits), scores)
    return threshold if Gate(tuple(run.parts.checks(scores >= threshold, limits))).passed else None


def _not_to_overlook(point: Point, limits: ErrorLimits) -> tuple[str, ...]:
    """What a reader of the verdict must know: the luck that it counts, and the rate that has no limit."""
    remarks = []
    if point.lucky and limits.max_escape is not None:
        remarks.append(f"Among the escapes it counts {count(point.lucky, 'bad part')} that only a false alarm stops.")
    return (*remarks, *limits.without_limit(point.escapes_without_luck, point.false_rejects))
