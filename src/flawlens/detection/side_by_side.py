"""The table of defects with two models' outcomes."""

import polars as pl

from flawlens.detection import changed_alarms, defects
from flawlens.detection.run import Run
from flawlens.features.catalogue import MODEL_COLUMNS
from flawlens.findings.defect_targets import FOUND

_AS_CANDIDATE = {name: f"candidate_{name}" for name in MODEL_COLUMNS}


def truth(old: Run, new: Run) -> pl.DataFrame:
    """The true defects with both models' outcomes, and their `change`."""
    was = old.truth["outcome"]
    now = pl.col("candidate_outcome")
    change = pl.when(now == was).then(None).when(was == "missed").then(pl.lit("fixed")).otherwise("newly_" + now)
    candidate = new.truth.select(MODEL_COLUMNS).rename(_AS_CANDIDATE).with_columns(change=change)
    return defects.with_outcome_columns(old.truth, candidate)


def found_by_old(table: pl.DataFrame) -> pl.DataFrame:
    """The defects that could be newly missed, with the new model's outcomes under the usual names."""
    return as_the_new_model_saw(table.filter(FOUND))


def as_the_new_model_saw(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col(candidate).alias(name) for name, candidate in _AS_CANDIDATE.items())


def with_unmatched(table: pl.DataFrame, old: Run, new: Run) -> pl.DataFrame:
    """The true defects, and the unmatched predictions of either model."""
    of_old = changed_alarms.unmatched(old, new, changed_alarms.GONE)
    of_new = changed_alarms.unmatched(new, old, changed_alarms.NEW).rename(_AS_CANDIDATE)
    return defects.combined(table, of_old, of_new)
