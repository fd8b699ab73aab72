"""Columns that are answers and no causes: verdicts, and what a model said of each image."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from flawlens.exploration.salient.study import Variable
from flawlens.runtime.arrays import Array
from flawlens.words import plain_name

_OUTCOMES = ("verdict", "part_verdict", "predicted_label", "result", "outcome", "status")
_FAILED = frozenset(
    {"nok", "ng", "nio", "fail", "failed", "reject", "rejected", "bad", "scrap", "defect", "true", "false"}
)
_PASSED = frozenset({"ok", "io", "pass", "passed", "good"})  # their share is the rest
_MOST_VERDICTS = 30

#: Of what `predict` writes, the numbers that are worth exploring.
_MODEL_READINGS = ("risk", "novelty", "score", "predictions")
_MODEL_ANSWERS = ("label", "meta_label", "predicted_label", "verdict", "outcome", "red_ratio")
#: Good and bad parts lie apart in these by design, so their outliers and scatter tell nothing.
TWO_HUMPED = ("risk", "score")


def model_readings(columns: Collection[str]) -> list[str]:
    """Empty unless these are the columns of a model's results."""
    is_of_model = "image" in columns and "predicted_label" in columns
    return [name for name in _MODEL_READINGS if name in columns] if is_of_model else []


def of_model(columns: Collection[str]) -> dict[str, str]:
    """Those of a model's results that restate its readings, each with why it is no cause."""
    restating = [name for name in columns if name in _MODEL_ANSWERS or name.startswith("score_")]
    return dict.fromkeys(restating, "the model's scores go with it by design")


def from_limits(frame: pl.DataFrame, readings: Collection[Variable]) -> dict[str, str]:
    """The verdicts that limits on the readings give, each with why it is no cause."""
    found = {}
    for column in _verdicts(frame):
        passed = column.is_in([level for level in _levels(column) if plain_name(level) in _PASSED])
        good = passed.fill_null(False).to_numpy()
        bad = (~passed).fill_null(False).to_numpy()
        if good.any() and bad.any() and np.any([_outside(one.values, good) for one in readings], axis=0)[bad].all():
            found[column.name] = "it only says whether the readings are within limits"
    return found


def _outside(values: Array, good: Array) -> Array:
    """Whether each value is missing, or lies outside the range of the good ones."""
    known = values[good & ~np.isnan(values)]
    return np.asarray(~((known.min(initial=np.inf) <= values) & (values <= known.max(initial=-np.inf))))


def shares_of_verdicts(frame: pl.DataFrame) -> dict[str, Variable]:
    """For each column of verdicts, the share of each that is no pass."""
    shares = {}
    for column in _verdicts(frame):
        for level in _levels(column)[:_MOST_VERDICTS]:
            if plain_name(level) not in _PASSED:
                name = f"{column.name} {level}"
                values = 100.0 * (column == level).fill_null(False).to_numpy()
                shares[name] = Variable(
                    name, values, title=f"share of {name}", unit="%", is_share=True, outliers=False, prose=True
                )
    return shares


def _verdicts(frame: pl.DataFrame) -> Iterator[pl.Series]:
    for column in (column.cast(pl.String) for column in frame if not column.dtype.is_numeric()):
        if column.name.lower() in _OUTCOMES or not _FAILED.isdisjoint(map(plain_name, _levels(column))):
            yield column


def _levels(column: pl.Series) -> list[str]:
    return column.drop_nulls().unique().sort().to_list()
