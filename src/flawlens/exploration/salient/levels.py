"""Patterns in a variable's level: by factor, in time and over position."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flawlens.exploration.salient import fitting, patterns
from flawlens.exploration.salient.grouped import GroupedTests
from flawlens.exploration.salient.hypothesis import IN_TIME, NO_ROWS, Effect, EffectKind
from flawlens.exploration.salient.patterns import Pattern
from flawlens.exploration.salient.residuals import (
    ALPHA,
    LEAST_SIZE,
    MeasuredRows,
    PatternTests,
    Question,
    SearchResiduals,
)
from flawlens.exploration.salient.study import Variable
from flawlens.runtime.arrays import Array
from flawlens.statistics import outliers, steps
from flawlens.statistics.noises import wanders
from flawlens.statistics.serial import scores_in_time

_MOST_PATTERNS = 6  # in one variable
_NO_WALK = ALPHA / 10  # the pattern was chosen for fitting well, so it needs a margin
_BACK = 0.3  # of a step: a level so near to the one before the step is that again
_QUESTION_OF: dict[EffectKind, Question] = {
    "stratum": Question.FACTOR,
    "correlation": Question.FACTOR,
    "trend": Question.TIME,
    "shift": Question.TIME,
    "stretch": Question.TIME,
    "cycle": Question.CYCLE,
    "gradient": Question.POSITION,
    "region": Question.POSITION,
}


class _Source(NamedTuple):
    """What moves a variable. Patterns with one source, such as a trend and a shift, are rival descriptions of it."""

    question: Question
    about: str


_IN_TIME = _Source(Question.TIME, "")


def _source(pattern: Pattern) -> _Source:
    return _Source(_QUESTION_OF[pattern.kind], pattern.about)


@dataclass(frozen=True)
class _Description:
    pattern: Pattern
    fit: fitting.PatternFit
    p_value: float  #: the best of its source
    wanders: bool = False  #: a random walk would do the same


def effects(residuals: SearchResiduals, variable: Variable, measured: MeasuredRows) -> Iterator[Effect]:
    """Take the patterns out one by one, each time the one that describes what is left best."""
    left = residuals.left[variable.name]
    found: set[_Source] = set()
    for _ in range(_MOST_PATTERNS):
        values = left[measured.rows]
        if values.std() < 1e-6 * np.nanstd(variable.values):
            left[measured.rows] = np.nan  # the patterns were all of it, and rounding is no noise to test
            return
        best = _best_description(residuals, values, measured, found)
        if best is None:
            return
        found.add(_source(best.pattern))
        if best.pattern.places:
            yield from _steps(best, variable, values, measured)
        elif effect := _effect(best, variable, values, measured):
            yield replace(effect, kind="wander", rows=NO_ROWS) if best.wanders else effect
        fitted = best.fit.fitted
        left[measured.rows] -= fitted - fitted.mean()
        if best.pattern.kind in IN_TIME:
            residuals.steady[variable.name][measured.rows] -= fitted - fitted[0]


def _best_description(
    residuals: SearchResiduals, values: Array, measured: MeasuredRows, found: set[_Source]
) -> _Description | None:
    """Of the patterns whose source passes its test and is not yet `found`."""
    scores = scores_in_time(values, residuals.rng)
    p_value_of: dict[_Source, float] = {}
    tested = []
    for tests in _all_tests(scores, measured):
        source = _source(tests.pattern)
        if source in found:
            continue
        p_values = tests.p_values(scores) * residuals.allowance[source.question]
        p_value_of[source] = min(p_value_of.get(source, 1), p_values.min())
        tested.append((tests.pattern, tests.pattern.designs[p_values.argmin()]))
    descriptions = []
    for pattern, best_design in tested:
        p_value = p_value_of[_source(pattern)]
        if p_value <= ALPHA:
            descriptions.append(_Description(pattern, fitting.fit(pattern, best_design, values, scores), p_value))
    if _IN_TIME not in found and measured.fixed_in_time:
        descriptions = _with_steps(descriptions, residuals, values, scores, measured)
    return min(descriptions, key=lambda description: description.fit.criterion, default=None)


def _with_steps(
    descriptions: list[_Description], residuals: SearchResiduals, values: Array, scores: Array, measured: MeasuredRows
) -> list[_Description]:
    """Abrupt steps as one more description. Where there are none, the patterns in time may be mere wandering."""
    allowance = residuals.allowance[Question.STEPS]
    groups = measured.groups
    found = steps.find(groups.means(values), ALPHA / allowance)
    if not found:
        return [replace(one, wanders=_is_no_event(one, residuals, scores, measured)) for one in descriptions]
    places = sorted({int(np.argmax(groups.codes >= step.place)) for step in found} - {0})
    if not places:
        return descriptions
    pattern = patterns.at_steps(places, len(values))
    p_value = min(step.p_value for step in found) * allowance
    return [_Description(pattern, fitting.fit(pattern, pattern.designs[0], values, scores), p_value), *descriptions]


def _is_no_event(description: _Description, residuals: SearchResiduals, scores: Array, measured: MeasuredRows) -> bool:
    """Whether what a pattern in time leaves has a long memory, and the pattern fails its test if that is the noise."""
    pattern = description.pattern
    fitted = description.fit.fitted
    if pattern.kind not in IN_TIME | {"cycle"} or not fitted.var():
        return False
    slope = np.cov(fitted, scores, ddof=0)[0, 1] / fitted.var()
    left = measured.groups.means(scores - slope * fitted)
    if not wanders(left):
        return False
    if pattern.kind == "cycle":  # slow swings have a favourite period too, but keep to it loosely
        return bool(left.var() > measured.groups.means(scores).var() / 2)
    strict = GroupedTests(fitted[None, None], measured.groups)
    return bool(strict.p_values(scores)[0] * pattern.trials * residuals.allowance[Question.TIME] > _NO_WALK)


def _steps(description: _Description, variable: Variable, values: Array, measured: MeasuredRows) -> Iterator[Effect]:
    """Each step against the stretch before it. One that a later step undoes is a stretch, and the later one no news."""
    fitted = description.fit.fitted
    stretches = [np.arange(*edges) for edges in pairwise([0, *description.pattern.places, len(values)])]
    levels = [fitted[stretch[0]] for stretch in stretches]
    index = 1
    while index < len(stretches):
        before = stretches[index - 1]
        change = levels[index] - levels[index - 1]
        returns = index + 1 < len(levels) and abs(levels[index + 1] - levels[index - 1]) < _BACK * abs(change)
        size = outliers.ratio(abs(change), values[before].std())
        if size >= LEAST_SIZE and abs(change) >= variable.least_change:
            yield Effect(
                kind="stretch" if returns else "shift",
                variable=variable.name,
                p_value=description.p_value,
                size=size,
                values=measured.in_study(values),
                fitted=measured.in_study(fitted),
                rows=measured.rows[stretches[index]],
                against=measured.rows[before],
                change=float(change),
            )
        index += 2 if returns else 1


def _all_tests(scores: Array, measured: MeasuredRows) -> list[PatternTests]:
    """Those of the fixed patterns, and of the patterns in time that fit these scores best."""
    if not measured.fixed_in_time:
        return measured.fixed
    sought = patterns.best_shift(scores), patterns.best_stretch(scores), patterns.best_cycle(scores, measured.rows)
    return measured.fixed + [measured.tests_of(pattern) for pattern in sought]


def _effect(description: _Description, variable: Variable, values: Array, measured: MeasuredRows) -> Effect | None:
    """None if the change is too small to matter."""
    pattern = description.pattern
    fitted = description.fit.fitted
    # A few extreme values of its factor would overstate a correlation.
    ends = np.quantile(fitted, (0.05, 0.95)) if pattern.kind == "correlation" else fitted
    extent = np.ptp(ends)
    size = outliers.ratio(extent, outliers.scatter(values - fitted))
    if size < LEAST_SIZE or extent < variable.least_change:
        return None
    rows, change = _standing_out(pattern, fitted)
    return Effect(
        kind=pattern.kind,
        variable=variable.name,
        about=pattern.about,
        p_value=description.p_value,
        size=size,
        values=measured.in_study(values),
        fitted=measured.in_study(fitted),
        rows=measured.rows[rows],
        change=change,
        period=pattern.period,
    )


def _standing_out(pattern: Pattern, fitted: Array) -> tuple[Array, float]:
    """The rows that a fitted pattern sets apart, and its signed change."""
    match pattern.kind:
        case "shift" | "stretch":
            return _farthest_level(fitted, usual=fitted[0])
        case "stratum" | "region":
            return _farthest_level(fitted, usual=np.quantile(fitted, 0.5, method="lower"))  # a level that occurs
        case "cycle":
            return NO_ROWS, float(np.ptp(fitted))
        case "trend":
            moved = np.flatnonzero(fitted != fitted[0])
            starts_late = moved[0] > 1
            return (moved if starts_late else NO_ROWS), float(fitted[-1] - fitted[0])
        case _:
            sign = np.sign(np.corrcoef(pattern.designs[0, 0], fitted)[0, 1])
            return NO_ROWS, float(sign * np.ptp(fitted))


def _farthest_level(fitted: Array, usual: float) -> tuple[Array, float]:
    level = fitted[np.abs(fitted - usual).argmax()]
    rows = np.flatnonzero(np.abs(fitted - level) <= 1e-6 * np.ptp(fitted))
    return rows, float(level - usual)
