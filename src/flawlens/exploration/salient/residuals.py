"""What all parts of the search share: what is left of each variable, and the allowance for testing so much."""

from collections import Counter
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from flawlens.exploration.salient import patterns
from flawlens.exploration.salient.grouped import GroupedTests, Partition
from flawlens.exploration.salient.hypothesis import IN_TIME
from flawlens.exploration.salient.patterns import Pattern
from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array
from flawlens.tables import unnamed_groups
from flawlens.tables.columns import FEWEST_ROWS

ALPHA = 0.05  #: the probability of any false effect in a whole search
LEAST_SIZE = 0.25  #: standard deviations; a smaller change is not reported, however sure it is


class Question(Enum):
    """The sets of tests among which `ALPHA` is divided."""

    FACTOR = auto()
    SPREAD = auto()
    TIME = auto()
    STEPS = auto()
    CYCLE = auto()
    SCATTER = auto()
    POSITION = auto()
    LOCATION = auto()
    PAIR = auto()
    OUTLIER = auto()


#: Each question's part of `ALPHA`, among those that a study allows. What is most often found has most.
_WEIGHTS = {
    Question.FACTOR: 6,
    Question.SPREAD: 1,
    Question.TIME: 6,
    Question.STEPS: 1,
    Question.CYCLE: 2,
    Question.SCATTER: 1,
    Question.POSITION: 3,
    Question.LOCATION: 2,
    Question.PAIR: 3,
    Question.OUTLIER: 2,
}


def varies(values: Array) -> bool:
    """Whether there are enough values to test, and they differ by more than rounding."""
    present = values[~np.isnan(values)]
    return len(present) >= FEWEST_ROWS and np.ptp(present) > 1e-9 * np.abs(present).max()


class PatternTests(NamedTuple):
    pattern: Pattern
    tests: GroupedTests

    def p_values(self, scores: Array) -> Array:
        """Of each alternative, allowing for the pattern's trials."""
        return self.tests.p_values(scores) * self.pattern.trials


class MeasuredRows:
    """The rows on which a variable has values, and the tests that it shares with all that have the same."""

    def __init__(self, study: Study, rows: Array, rng: np.random.Generator) -> None:
        self.rows = rows
        self.groups = Partition(study.groups[rows])
        self.factors = [replace(factor, values=factor.values[rows]) for factor in study.factors.values()]
        self._study_size = study.size
        self._runs_of: dict[str, Partition] = {}  # the rows of one may be repeats too faint to show in the readings
        for factor in self.factors if self.groups.trivial else ():
            if (runs := unnamed_groups.of_setting(factor.values)) is not None:
                self._runs_of[factor.name] = Partition(runs)
        fixed = [pattern for factor in self.factors for pattern in patterns.of_factor(factor, rng)]
        fixed += patterns.in_time(rows)
        if study.position:
            fixed += patterns.over_position(study.position, rows)
        #: The patterns that do not depend on the values.
        self.fixed = [self.tests_of(pattern) for pattern in fixed]
        self.fixed_in_time = [tests for tests in self.fixed if tests.pattern.kind in IN_TIME]

    def tests_of(self, pattern: Pattern) -> PatternTests:
        groups = self._runs_of.get(pattern.about, self.groups)
        return PatternTests(pattern, GroupedTests(pattern.designs, groups, in_time=pattern.kind in IN_TIME))

    def in_study(self, values: Array) -> Array:
        """Values of these rows in their places among all, with NaN between."""
        whole = np.full(self._study_size, np.nan)
        whole[self.rows] = values
        return whole


class SearchResiduals:
    """The state of a search. Each effect that is found is taken out of `left`, so that it is not found again."""

    def __init__(self, study: Study, seed: int) -> None:
        self.study = study
        self.rng = np.random.default_rng(seed)
        self.variables = [variable for variable in study.variables.values() if varies(variable.values)]
        #: Each variable, less all the patterns found so far.
        self.left = {variable.name: variable.values.copy() for variable in self.variables}
        #: Each variable, less only its patterns in time.
        self.steady = {variable.name: variable.values.copy() for variable in self.variables}
        #: Bonferroni's factor on a p-value of each question.
        self.allowance = _allowances(study, self.variables)
        self._rows_of_mask = lru_cache(maxsize=2)(self._measured_rows)  # a large study's designs take much memory

    def rows_of(self, variable: Variable) -> MeasuredRows:
        return self._rows_of_mask((~np.isnan(variable.values)).tobytes())

    def _measured_rows(self, mask: bytes) -> MeasuredRows:
        return MeasuredRows(self.study, np.flatnonzero(np.frombuffer(mask, bool)), self.rng)


def _allowances(study: Study, variables: list[Variable]) -> dict[Question, float]:
    number = len(variables)
    with_outliers = sum(variable.outliers for variable in variables)
    with_strata = sum(factor.levels is not None for factor in study.factors.values())
    family_sizes = Counter(variable.family for variable in variables if variable.family is not None)
    locations = sum(size for size in family_sizes.values() if size > 1)
    tests = {
        Question.FACTOR: number * len(study.factors),
        Question.SPREAD: with_outliers * with_strata,
        Question.TIME: number,
        Question.STEPS: number,
        Question.CYCLE: number,
        Question.SCATTER: with_outliers,
        Question.POSITION: number if study.position else 0,
        Question.LOCATION: 2 * locations,  # in level and in scatter
        Question.PAIR: 0 if study.related else number * (number - 1) // 2,
        Question.OUTLIER: with_outliers,
    }
    total_weight = sum(_WEIGHTS[question] for question in Question if tests[question])
    return {question: tests[question] * total_weight / _WEIGHTS[question] for question in Question}
