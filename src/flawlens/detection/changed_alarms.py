"""The false alarms that only one of two models raises."""

import polars as pl

from flawlens.detection import defects
from flawlens.detection.run import Run
from flawlens.features.catalogue import MODEL_COLUMNS

NEW = "new_false_alarm"
GONE = "false_alarm_gone"


def with_unmatched(table: pl.DataFrame, old: Run, new: Run) -> pl.DataFrame:
    """The true defects, and the unmatched predictions of either model."""
    as_candidate = {name: f"candidate_{name}" for name in MODEL_COLUMNS}
    return defects.combined(table, _unmatched(old, new, GONE), _unmatched(new, old, NEW).rename(as_candidate))


def _unmatched(run: Run, other: Run, change: str) -> pl.DataFrame:
    """A run's unmatched predictions. A false alarm whose box meets none of the other run's gets the `change`."""
    own = defects.unmatched(run.predictions)
    theirs = _edges(other.predictions.filter(outcome="false_alarm"))
    shared = _edges(own).join(theirs, on="_sample", suffix="_other").filter(
        pl.col("left") < pl.col("right_other"),
        pl.col("left_other") < pl.col("right"),
        pl.col("top") < pl.col("bottom_other"),
        pl.col("top_other") < pl.col("bottom"),
    )  # fmt: skip
    is_alone = ~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(shared["index"].cast(pl.UInt32).implode())
    return own.with_columns(change=pl.when(is_alone, outcome="false_alarm").then(pl.lit(change)))


def _edges(rows: pl.DataFrame) -> pl.DataFrame:
    right = pl.col("x") + pl.col("width")
    bottom = pl.col("y") + pl.col("height")
    return rows.select("_sample", left="x", top="y", right=right, bottom=bottom).with_row_index()
