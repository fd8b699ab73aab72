"""The examples of a finding: failures from across its slice, each beside the most similar success."""

import numpy as np

from flawlens.findings.association import Association
from flawlens.findings.problem import Problem
from flawlens.findings.terms import CLASS_COLUMNS
from flawlens.imaging.samples import SPECK
from flawlens.runtime.arrays import Array

_EXAMPLES = 6
_LIKENESS = ("size", "aspect_ratio", "thickness", "background_brightness_mean", "contrast")

# What counts against a success, where the whole range of one characteristic counts 1.
_NOT_CORRECT = 1.0
_GROUP_SHOWN = 1
_OTHER_CLASS = 2
_MISSED = 9
_ROW_SHOWN = 10


def examples(problem: Problem, finding: Association, outcome: Array) -> list[tuple[int, int]]:
    """Pairs of rows: a failure and a success. `outcome` is each row's, as `explain` names it."""
    ranks = _ranks(problem, finding)
    label = _labels(problem)
    penalty = np.where(outcome == "correct", 0.0, _NOT_CORRECT)
    penalty[outcome == "missed"] += _MISSED
    penalty[~_successes(problem, finding)] = np.inf
    pairs = []
    for failure in _failures(problem, finding).tolist():
        distance = np.abs(ranks - ranks[failure]).sum(axis=1)
        distance[label != label[failure]] += _OTHER_CLASS
        success = int((distance + penalty).argmin())
        penalty[problem.group == problem.group[success]] += _GROUP_SHOWN
        penalty[success] += _ROW_SHOWN
        pairs.append((failure, success))
    return pairs


def _failures(problem: Problem, finding: Association) -> Array:
    """Evenly spread along the finding's first feature: no specks, and each from another group, where that can be."""
    failing = np.flatnonzero(finding.selected & problem.failed)
    if "size" in problem.columns:
        visible = problem.columns["size"].values[failing] > SPECK
        if visible.any():
            failing = failing[visible]
    _, first_of_group = np.unique(problem.group[failing], return_index=True)
    if len(first_of_group) >= _EXAMPLES:
        failing = failing[first_of_group]
    values = problem.columns[finding.conditions[0].feature].values
    failing = failing[np.argsort(values[failing], kind="stable")]
    shown = min(_EXAMPLES, len(failing))
    middles = (2 * np.arange(shown) + 1) * len(failing) // (2 * shown)
    return np.asarray(failing[middles])


def _successes(problem: Problem, finding: Association) -> Array:
    """Those outside the slice, if there are any."""
    outside = ~problem.failed & ~finding.selected
    return np.asarray(outside if outside.any() else ~problem.failed)


def _ranks(problem: Problem, finding: Association) -> Array:
    """Each row's ranks, from 0 to 1, in the characteristics that an example should share with its failure."""
    own = {condition.feature for condition in finding.conditions}
    rows = len(problem.failed)
    ranks = [np.zeros(rows)]  # so that there is a column even without any of them
    for name, column in problem.columns.items():
        if name in _LIKENESS and name not in own:
            ranks.append(np.searchsorted(column.values[column.order], column.values) / rows)
    return np.column_stack(ranks)


def _labels(problem: Problem) -> Array:
    for name in CLASS_COLUMNS:
        if name in problem.columns:
            return problem.columns[name].values
    return np.zeros(len(problem.failed))
