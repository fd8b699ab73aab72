"""Strata and times in which a variable scatters more: Fligner and Killeen's scores, in the tests of levels."""

from collections.abc import Iterator

import numpy as np

from flawlens.exploration.salient import fitting, patterns
from flawlens.exploration.salient.hypothesis import Effect
from flawlens.exploration.salient.patterns import Pattern
from flawlens.exploration.salient.residuals import ALPHA, LEAST_SIZE, MeasuredRows, Question, SearchResiduals
from flawlens.exploration.salient.study import StudyFactor, Variable
from flawlens.runtime.arrays import Array
from flawlens.statistics import outliers
from flawlens.statistics.noises import wanders
from flawlens.statistics.outliers import spread
from flawlens.statistics.rounding import resolution
from flawlens.statistics.serial import normal_scores

FEWEST_FOR_SCATTER = 10  #: rows
PLAINLY_WIDER = 1 + 2 * LEAST_SIZE  #: the least ratio of two scatters, where the wider was sought out
_WIDER = 1 + LEAST_SIZE  # the same for a stratum, which was named beforehand


def _scores(values: Array, readings: Array, rng: np.random.Generator) -> Array:
    values = values + resolution(readings) * rng.uniform(-0.5, 0.5, len(values))  # rounding undone
    # Deviations from each stratum's own middle would be small in a run of like values, whatever its spread.
    return normal_scores(np.abs(values - np.median(values)), rng)


def by_stratum(residuals: SearchResiduals, variable: Variable, measured: MeasuredRows) -> Iterator[Effect]:
    """For each factor, the stratum that scatters most. What is left is then brought to one scatter."""
    left = residuals.left[variable.name]
    for factor in measured.factors:
        strata = _large_strata(factor)
        if len(strata) < 2:
            continue
        values = left[measured.rows]
        p_value = _p_value_of_strata(
            residuals, _scores(values, variable.values[measured.rows], residuals.rng), factor, measured
        )
        if p_value > ALPHA:
            continue
        spreads = np.array([spread(values[stratum]) for stratum in strata])
        widest = strata[spreads.argmax()]
        ratio = outliers.ratio(spreads.max(), spread(values[~widest]))
        if ratio < _WIDER:
            continue
        middle = np.median(values)
        yield Effect(
            kind="spread",
            variable=variable.name,
            about=factor.name,
            p_value=p_value,
            size=ratio - 1,
            values=measured.in_study(values),
            fitted=measured.in_study(np.full(len(values), middle)),
            rows=measured.rows[widest],
            change=ratio,
        )
        for stratum, own_spread in zip(strata, spreads.clip(1e-3 * spreads.max()), strict=True):
            left[measured.rows[stratum]] += (values[stratum] - middle) * (spread(values) / own_spread - 1)


def _large_strata(factor: StudyFactor) -> list[Array]:
    """A mask of rows for each stratum that is large enough to have a scatter."""
    strata = (factor.values == code for code in range(len(factor.levels or ())))
    return [stratum for stratum in strata if stratum.sum() >= FEWEST_FOR_SCATTER]


def _p_value_of_strata(residuals: SearchResiduals, scores: Array, factor: StudyFactor, measured: MeasuredRows) -> float:
    """Of the stratum that differs most from the rest."""
    one_by_one = next(
        tests for pattern, tests in measured.fixed if pattern.kind == "stratum" and pattern.about == factor.name
    )
    p_values = one_by_one.p_values(scores)
    return float(p_values.min() * len(p_values) * residuals.allowance[Question.SPREAD])


def in_time(residuals: SearchResiduals, variable: Variable, measured: MeasuredRows) -> Iterator[Effect]:
    """A time in which the scatter is wider than in the rest. What is left is then narrowed there."""
    left = residuals.left[variable.name]
    values = left[measured.rows]
    if len(values) < 2 * FEWEST_FOR_SCATTER:
        return
    scores = _scores(values, variable.values[measured.rows], residuals.rng)
    sought = [patterns.best_shift(scores), patterns.best_stretch(scores)]
    all_tests = measured.fixed_in_time + [measured.tests_of(pattern) for pattern in sought]
    p_value = min(tests.p_values(scores).min() for tests in all_tests) * residuals.allowance[Question.SCATTER]
    if p_value > ALPHA:
        return
    wide = _wider_side(sought, scores)
    if min(wide.sum(), (~wide).sum()) < FEWEST_FOR_SCATTER // 2:
        return
    ratio = _ratio_in_time(values, wide)
    if ratio < PLAINLY_WIDER:
        return
    yield Effect(
        kind="scatter",
        variable=variable.name,
        p_value=p_value,
        size=ratio - 1,
        values=measured.in_study(values),
        fitted=measured.in_study(wide),
        rows=measured.rows[wide],
        change=ratio,
    )
    near = np.convolve(wide, np.ones(2 * FEWEST_FOR_SCATTER - 1), "same") > 0  # its ends are known only roughly
    left[measured.rows[near]] += (values[near] - np.median(values)) * (1 / ratio - 1)


def _wider_side(sought: list[Pattern], scores: Array) -> Array:
    """The mask of the rows with the higher scores, by the shift or the stretch that describes them best."""
    best = min(sought, key=lambda pattern: fitting.fit(pattern, pattern.designs[0], scores, scores).criterion)
    inside: Array = best.designs[0, 0] > 0
    return ~inside if scores[inside].mean() < 0 else inside


def _ratio_in_time(values: Array, wide: Array) -> float:
    """A level that wanders lies far from the median for a while too, but its steps are no larger then."""
    of_values = outliers.ratio(outliers.scatter(values[wide]), outliers.scatter(values[~wide]))
    of_steps = outliers.ratio(outliers.scatter(np.diff(values[wide])), outliers.scatter(np.diff(values[~wide])))
    if wanders(values):
        return of_steps if of_steps > PLAINLY_WIDER**2 else 1.0
    return of_values if of_steps > PLAINLY_WIDER else 1.0
