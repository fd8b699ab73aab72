"""What a report has room for: which hypotheses, variables and rows it shows."""

from typing import NamedTuple

import numpy as np

from flawlens.exploration.salient.hypothesis import NO_ROWS, OF_LOCATION, OF_SCATTER, OF_SINGLE_ROWS, Hypothesis
from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array

MOST_CARDS = 20
MOST_CHARTS = 24  #: of one display
_MOST_MARKED = 40  # rows of one hypothesis
_EXAMPLES = 6
_END = 0.1  # the share of a pattern's range that counts as one of its ends


class ExampleRows(NamedTuple):
    name: str  #: for `galleries`
    title: str
    rows: Array


def charted_variables(study: Study, hypotheses: list[Hypothesis]) -> list[Variable]:
    """Those that show a hypothesis come first."""
    names = [hypothesis.variables[0] for hypothesis in hypotheses]
    if study.of_images:
        names += ["topic_1", "brightness"]
    names += study.variables
    variables = [study.variables[name] for name in dict.fromkeys(names) if name in study.variables]
    return [variable for variable in variables if not variable.empty][:MOST_CHARTS]


def marked_rows(hypotheses: list[Hypothesis]) -> Array:
    """The single rows that stand out."""
    rows = [hypothesis.rows[:_MOST_MARKED] for hypothesis in hypotheses if hypothesis.kind in OF_SINGLE_ROWS]
    return np.concatenate([NO_ROWS, *rows])


def examples(hypothesis: Hypothesis, candidates: Array) -> list[ExampleRows]:
    """Rows that show a hypothesis, and rows to compare them with. Typical rows are taken from the `candidates`."""
    values = hypothesis.effect.values
    candidates = candidates[~np.isnan(values[candidates])]
    if hypothesis.effect.against is not None:
        after = _typical(np.intersect1d(candidates, hypothesis.effect.rows), values)
        before = _typical(np.intersect1d(candidates, hypothesis.effect.against), values)
        title = "During the stretch" if hypothesis.kind == "stretch" else "After the change"
        return [ExampleRows("after", title, after), ExampleRows("before", "Before it", before)]
    if hypothesis.kind in OF_LOCATION | OF_SCATTER | {"wander"}:  # no one picture shows these
        return []
    if hypothesis.kind in OF_SINGLE_ROWS:
        usual = _typical(np.setdiff1d(candidates, hypothesis.rows), values)
        return [ExampleRows("these", "These", hypothesis.rows[:_EXAMPLES]), ExampleRows("usual", "Usual ones", usual)]

    candidates = candidates[~np.isnan(hypothesis.effect.fitted[candidates])]
    if not len(candidates):
        return []
    fitted = hypothesis.effect.fitted[candidates]
    low, high = np.quantile(fitted, (0.1, 0.9) if hypothesis.kind == "correlation" else (0, 1))
    margin = _END * (high - low)
    return [
        ExampleRows("low", "Typical of the low end", _typical(candidates[fitted <= low + margin], values)),
        ExampleRows("high", "Typical of the high end", _typical(candidates[fitted >= high - margin], values)),
    ]


def _typical(rows: Array, values: Array) -> Array:
    """The few that lie nearest to their median."""
    if not len(rows):
        return rows
    distances = np.abs(values[rows] - np.median(values[rows]))
    return rows[np.argsort(distances, kind="stable")[:_EXAMPLES]]
