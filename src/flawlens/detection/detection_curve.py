"""The probability of detection against a defect's size, as non-destructive testing fits it to hits and misses."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.distributions import logistic, t_quantile
from flawlens.statistics.intervals import Rate, rate

_FEWEST_EACH, _FEWEST_GROUPS, _BINS = 5, 10, 8
_LOGIT_90 = math.log(9)


@dataclass(frozen=True)
class Curve:
    """logit(POD) = intercept + slope * ln(size). A size that the data cannot support is None, and `why` says so."""

    measure: str
    unit: str
    bins: list[tuple[float, Rate]]  #: the median size of a range, and how many of its defects were found
    span: tuple[float, float]
    why: str = ""
    intercept: float | None = None
    slope: float | None = None
    a50: float | None = None
    a90: float | None = None
    a90_95: float | None = None
    covariances: tuple[Array, ...] = field(default=(), repr=False, compare=False)  #: by rows, and by groups
    reach: float = 0.0  #: standard errors to the one-sided 95% bound

    def probability(self, sizes: Array) -> tuple[Array, Array]:
        """The fitted POD at these sizes, and its lower bound by the wider of the two covariances."""
        design = np.column_stack([np.ones(len(sizes)), np.log(sizes)])
        line = design @ np.array([self.intercept, self.slope])
        variance = np.max([((design @ covariance) * design).sum(axis=1) for covariance in self.covariances], axis=0)
        return logistic(line), logistic(line - self.reach * np.sqrt(variance))

    def to_dict(self) -> dict[str, Any]:
        return {
            key: getattr(self, key) for key in ("measure", "unit", "intercept", "slope", "a50", "a90", "a90_95", "why")
        }


def fit(size: Array, found: Array, group: Array, measure: str = "area", unit: str = "px") -> Curve:
    edges = np.unique(np.quantile(size, np.linspace(0, 1, _BINS + 1))[1:-1])
    ranges = [rows for at in range(len(edges) + 1) if (rows := np.searchsorted(edges, size) == at).any()]
    bins = [(float(np.median(size[rows])), rate(found[rows], group[rows])) for rows in ranges]
    curve, groups = Curve(measure, unit, bins, (float(size.min()), float(size.max()))), len(np.unique(group))
    if min(found.sum(), (~found).sum()) < _FEWEST_EACH or groups < _FEWEST_GROUPS:
        return replace(
            curve, why=f"a curve needs {_FEWEST_EACH} hits, {_FEWEST_EACH} misses and {_FEWEST_GROUPS} groups"
        )
    if size[~found].min() >= size[found].max():
        return replace(curve, why="detection does not rise with size")
    if size[~found].max() <= size[found].min():
        return replace(curve, why="every miss is smaller than every hit, so no slope can be fitted")

    design, weights = np.column_stack([np.ones(len(size)), np.log(size)]), np.zeros(2)
    for _ in range(100):  # Newton's method
        chance = logistic(design @ weights)
        inverse = np.linalg.pinv(design.T * (chance * (1 - chance)) @ design)
        weights += (step := inverse @ design.T @ (found - chance))
        if np.abs(step).max() < 1e-10:
            break
    sums = np.column_stack([np.bincount(group, column * (found - chance)) for column in design.T])
    sandwich = inverse @ sums.T @ sums @ inverse * groups / (groups - 1) * (len(size) - 1) / (len(size) - 2)
    intercept, slope = weights.tolist()
    reach = t_quantile(groups - 1, 0.98)  # at 0.95 Wald's bound holds in only about 91% of grouped samples
    curve = replace(curve, intercept=intercept, slope=slope, covariances=(inverse, sandwich), reach=reach)
    if slope <= reach * math.sqrt(max(inverse[1, 1], sandwich[1, 1])):
        return replace(curve, why="detection does not clearly rise with size")

    def seen(log_size: float) -> float | None:
        return math.exp(log_size) if design[:, 1].min() <= log_size <= design[:, 1].max() else None

    curve = replace(curve, a50=seen(-intercept / slope), a90=seen((_LOGIT_90 - intercept) / slope))
    crossing = max(_crossing(weights, covariance, reach) for covariance in curve.covariances)
    if (limit := seen(max(crossing, design[:, 1].min()))) is None:
        return replace(curve, why="the bound does not reach 90% within the sizes seen")
    beyond = size >= (curve.a90 or limit)
    if found[size >= limit].mean() < 0.85 or rate(found[beyond], group[beyond], 0.05).high < 0.9:
        return replace(curve, why="large defects are missed more often than the curve allows")
    return replace(curve, a90_95=limit)


def _crossing(weights: Array, covariance: Array, reach: float) -> float:
    """The log size at which the line, less `reach` standard errors, is the logit of 0.9: a quadratic's upper root."""
    offset, slope, spread = weights[0] - _LOGIT_90, weights[1], reach**2 * covariance
    a, b, c = slope**2 - spread[1, 1], offset * slope - spread[0, 1], offset**2 - spread[0, 0]
    return float((-b + math.sqrt(max(b * b - a * c, 0))) / a)
