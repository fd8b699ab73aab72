"""Finding the effects in a study, with a probability of 5% of any false one in the whole search.

Each variable gives up its patterns one at a time: the one that describes it best is taken out, and the rest are tested
again on what is left. So a drift does not also pass for a lot, a correlation and a few outliers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flawlens.exploration.salient import levels, locations, patterns, scatters
from flawlens.exploration.salient.grouped import GroupedTests, Partition
from flawlens.exploration.salient.hypothesis import Effect
from flawlens.exploration.salient.residuals import ALPHA, LEAST_SIZE, MeasuredRows, Question, SearchResiduals, varies
from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array
from flawlens.statistics import outliers
from flawlens.statistics.rounding import resolution, rounding_variance
from flawlens.statistics.serial import normal_scores

_FAR = 4.0  # standard deviations of the rest, from which a value can be an outlier
_PARTNERS = 3
_CENTRAL_RANGE = 3.3  # standard deviations from the 5th to the 95th percentile


class _Boundary(NamedTuple):
    """Where outliers begin."""

    distance: float  #: from the middle
    p_value: float
    noise: float  #: the standard deviation of the values inside it


def search(study: Study, seed: int = 0) -> list[Effect]:
    residuals = SearchResiduals(study, seed)
    effects: list[Effect] = []
    for variable in residuals.variables:
        effects += _in_variable(residuals, variable)
    effects += locations.effects(residuals)
    if residuals.allowance[Question.PAIR]:
        effects += _correlations(residuals)
    return effects


def _in_variable(residuals: SearchResiduals, variable: Variable) -> Iterator[Effect]:
    """First its level, then its scatter about that, and last the values that neither explains."""
    measured = residuals.rows_of(variable)
    yield from levels.effects(residuals, variable, measured)
    if variable.outliers and varies(residuals.left[variable.name]):
        yield from scatters.by_stratum(residuals, variable, measured)
        yield from scatters.in_time(residuals, variable, measured)
        yield from _outliers(residuals, variable, measured)


def _outliers(residuals: SearchResiduals, variable: Variable, measured: MeasuredRows) -> Iterator[Effect]:
    """The values beyond a gap: those above the rest, and those below."""
    left = residuals.left[variable.name][measured.rows]
    middle = outliers.middle(left)
    gap = _innermost_gap(residuals, left, middle, measured.groups, step=resolution(variable.values[measured.rows]))
    if gap is None:
        return
    expected = variable.values[measured.rows] - left + middle
    for distances in (left - middle, middle - left):
        far = np.flatnonzero(distances >= gap.distance)
        if not len(far):
            continue
        far = far[np.argsort(-distances[far], kind="stable")]
        yield Effect(
            kind="outlier",
            variable=variable.name,
            p_value=gap.p_value,
            size=float(np.median(distances[far]) / gap.noise),
            values=variable.values,
            fitted=measured.in_study(expected),
            rows=measured.rows[far],
            change=float(np.median(left[far] - middle)),
        )


def _innermost_gap(
    residuals: SearchResiduals, values: Array, middle: float, groups: Partition, *, step: float
) -> _Boundary | None:
    """Of the gaps that pass their test and lie far out. A group counts once, by its farthest value.

    The `step` of a coarse gauge is no gap.
    """
    low = groups.reduce(values, np.minimum)
    high = groups.reduce(values, np.maximum)
    extremes = np.where(high - middle >= middle - low, high, low)
    passed = []
    for gap in outliers.widest_gaps(extremes, step, residuals.rng):
        p_value = gap.p_value * residuals.allowance[Question.OUTLIER]
        distance = float(np.abs(extremes[gap.beyond] - middle).min())
        rest = values[np.abs(values - middle) < distance]
        if p_value > ALPHA or not len(rest):
            continue
        noise = outliers.spread(rest) or min(outliers.spread(values), distance / _FAR)
        noise = max(noise, np.sqrt(rounding_variance(step)))
        if distance >= _FAR * noise:
            passed.append(_Boundary(distance, p_value, noise))
    return min(passed, default=None)


def _correlations(residuals: SearchResiduals) -> Iterator[Effect]:
    """Between what is left of each two variables."""
    left = {name: values for name, values in residuals.left.items() if varies(values)}
    terms = {name: patterns.tied_scores(values, residuals.rng) for name, values in left.items()}
    for name, others in _closest_partners(terms).items():
        rows = np.flatnonzero(~np.isnan(left[name]))
        scores = normal_scores(left[name][rows], residuals.rng)
        designs = np.array([[terms[other][rows]] for other in others])
        tests = GroupedTests(designs, Partition(residuals.study.groups[rows]))
        p_values = tests.p_values(scores) * residuals.allowance[Question.PAIR]
        for other, p_value in zip(others, p_values.tolist(), strict=True):
            if p_value > ALPHA:
                continue
            correlation = float(np.corrcoef(terms[other][rows], scores)[0, 1])
            if abs(correlation) >= LEAST_SIZE / 2:
                yield Effect(
                    kind="correlation",
                    variable=name,
                    about=other,
                    p_value=p_value,
                    size=_CENTRAL_RANGE * abs(correlation) / np.sqrt(max(1 - correlation**2, 1e-6)),
                    values=left[name],
                    fitted=left[other],
                    change=correlation,
                )


def _closest_partners(terms: dict[str, Array]) -> dict[str, list[str]]:
    """Each variable's few closest among the later ones. They join all that go together, and there are not all pairs."""
    names = list(terms)
    if len(names) < 2:
        return {}
    closeness = np.abs(np.corrcoef(list(terms.values())))
    return {
        name: [names[place + 1 + other] for other in np.argsort(-closeness[place, place + 1 :])[:_PARTNERS]]
        for place, name in enumerate(names[:-1])
    }
