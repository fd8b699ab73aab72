"""The probability of detection against a defect's size, as non-destructive testing fits it to hits and misses."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.distributions import logistic, t_quantile
from flawlens.statistics.intervals import Rate, rate
from flawlens.words import rough

TARGET_POD = 0.9

_TARGET_LOGIT = math.log(9)
_FEWEST_EACH = 5  # of hits, and of misses
_FEWEST_GROUPS = 10
_BINS = 8
_BOUND_LEVEL = 0.98  # at 0.95, Wald's bound holds in only about 91% of grouped samples
_LEAST_FOUND = 0.85  # of the defects from a90/95 on; fewer would belie the curve
_NEWTON_STEPS = 100
_NEWTON_TOLERANCE = 1e-10


class SizeBin(NamedTuple):
    median_size: float
    found: Rate


@dataclass(frozen=True, kw_only=True)
class DetectionCurve:
    """logit(POD) = intercept + slope * ln(size). A size that the data cannot support is None, and `why` says so."""

    measure: str
    unit: str
    bins: list[SizeBin]
    smallest: float
    largest: float
    why: str = ""
    intercept: float | None = None
    slope: float | None = None
    a50: float | None = None
    a90: float | None = None
    a90_95: float | None = None
    covariances: tuple[Array, ...] = field(default=(), repr=False, compare=False)  #: by rows, and by groups
    critical_value: float = 0.0  #: standard errors to the one-sided 95% bound

    def probability(self, sizes: Array) -> tuple[Array, Array]:
        """The fitted POD at these sizes, and its lower bound by the wider of the two covariances."""
        design = _design(sizes)
        logit = design @ np.array([self.intercept, self.slope])
        variance = np.max([((design @ covariance) * design).sum(axis=1) for covariance in self.covariances], axis=0)
        return logistic(logit), logistic(logit - self.critical_value * np.sqrt(variance))

    @property
    def text(self) -> str:
        sizes = {"a50": self.a50, "a90": self.a90, "a90/95": self.a90_95}
        known = ", ".join(f"{name} {rough(size)} {self.unit}" for name, size in sizes.items() if size is not None)
        opening = f"By {self.measure}: {known}. " if known else ""
        if self.a90_95 is None:
            return f"{opening}No a90/95 is given: {self.why}."
        return f"{opening}From {rough(self.a90_95)} {self.unit} on, 90% of defects are found, with 95% confidence."

    def to_dict(self) -> dict[str, Any]:
        keys = ("measure", "unit", "intercept", "slope", "a50", "a90", "a90_95", "why")
        return {key: getattr(self, key) for key in keys}


def fit(size: Array, found: Array, group: Array, *, measure: str = "area", unit: str = "px") -> DetectionCurve:
    curve = DetectionCurve(
        measure=measure,
        unit=unit,
        bins=_bins(size, found, group),
        smallest=float(size.min()),
        largest=float(size.max()),
    )
    groups = len(np.unique(group))
    obstacle = _obstacle_to_fitting(size, found, groups)
    if obstacle:
        return replace(curve, why=obstacle)

    weights, covariances = _logistic_regression(_design(size), found, group, groups)
    intercept, slope = weights.tolist()
    critical_value = t_quantile(groups - 1, _BOUND_LEVEL)
    curve = replace(curve, intercept=intercept, slope=slope, covariances=covariances, critical_value=critical_value)
    slope_error = math.sqrt(max(covariance[1, 1] for covariance in covariances))
    if slope <= critical_value * slope_error:
        return replace(curve, why="detection does not clearly rise with size")

    log_size = np.log(size)
    a50 = _size_if_seen(-intercept / slope, log_size)
    a90 = _size_if_seen((_TARGET_LOGIT - intercept) / slope, log_size)
    curve = replace(curve, a50=a50, a90=a90)
    crossing = max(_crossing(intercept, slope, critical_value**2 * covariance) for covariance in covariances)
    a90_95 = _size_if_seen(max(crossing, log_size.min()), log_size)
    if a90_95 is None:
        return replace(curve, why="the bound does not reach 90% within the sizes seen")
    large = size >= (a90 or a90_95)
    if found[size >= a90_95].mean() < _LEAST_FOUND or rate(found[large], group[large], 0.05).high < TARGET_POD:
        return replace(curve, why="large defects are missed more often than the curve allows")
    return replace(curve, a90_95=a90_95)


def _design(size: Array) -> Array:
    return np.column_stack([np.ones(len(size)), np.log(size)])


def _bins(size: Array, found: Array, group: Array) -> list[SizeBin]:
    """Ranges of size that hold about equally many defects."""
    edges = np.unique(np.quantile(size, np.linspace(0, 1, _BINS + 1))[1:-1])
    place = np.searchsorted(edges, size)
    ranges = [place == index for index in np.unique(place)]
    return [SizeBin(float(np.median(size[rows])), rate(found[rows], group[rows])) for rows in ranges]


def _obstacle_to_fitting(size: Array, found: Array, groups: int) -> str:
    if min(found.sum(), (~found).sum()) < _FEWEST_EACH or groups < _FEWEST_GROUPS:
        return f"a curve needs {_FEWEST_EACH} hits, {_FEWEST_EACH} misses and {_FEWEST_GROUPS} groups"
    if size[~found].min() >= size[found].max():
        return "detection does not rise with size"
    if size[~found].max() <= size[found].min():
        return "every miss is smaller than every hit, so no slope can be fitted"
    return ""


def _logistic_regression(design: Array, found: Array, group: Array, groups: int) -> tuple[Array, tuple[Array, Array]]:
    """The weights by Newton's method, and their covariance for independent rows and for independent groups."""
    weights = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        pod = logistic(design @ weights)
        by_rows = np.linalg.pinv(design.T * (pod * (1 - pod)) @ design)
        step = by_rows @ design.T @ (found - pod)
        weights += step
        if np.abs(step).max() < _NEWTON_TOLERANCE:
            break
    gradients = np.column_stack([np.bincount(group, column * (found - pod)) for column in design.T])
    small_sample_correction = groups / (groups - 1) * (len(found) - 1) / (len(found) - 2)
    by_groups = by_rows @ gradients.T @ gradients @ by_rows * small_sample_correction
    return weights, (by_rows, by_groups)


def _size_if_seen(log_size: float, log_sizes: Array) -> float | None:
    """Nothing is claimed beyond the sizes in the data."""
    return math.exp(log_size) if log_sizes.min() <= log_size <= log_sizes.max() else None


def _crossing(intercept: float, slope: float, spread: Array) -> float:
    """The log size at which the lower bound reaches 90%. `spread` is the covariance times the critical value squared.

    It is the upper root of a x² + 2 b x + c.
    """
    offset = intercept - _TARGET_LOGIT
    a = slope**2 - spread[1, 1]
    b = offset * slope - spread[0, 1]
    c = offset**2 - spread[0, 0]
    return float((-b + math.sqrt(max(b * b - a * c, 0))) / a)
