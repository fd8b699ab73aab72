"""The false alarms that only one of two models raises."""

import numpy as np
import polars as pl

from flawlens.detection import defects
from flawlens.detection.run import Run

NEW = "new_false_alarm"
GONE = "false_alarm_gone"


def unmatched(run: Run, other: Run, change: str) -> pl.DataFrame:
    """A run's unmatched predictions. As many false alarms as an image has more than in the other run get the `change`.

    That is how the comparison counts them. Those whose box meets none of the other run's are taken first.
    """
    own = defects.unmatched(run.predictions)
    theirs = other.predictions.filter(outcome="false_alarm")
    pairs = _edges(own).join(_edges(theirs), on="_sample", suffix="_other")
    meeting = pairs.filter(
        pl.col("left") < pl.col("right_other"),
        pl.col("left_other") < pl.col("right"),
        pl.col("top") < pl.col("bottom_other"),
        pl.col("top_other") < pl.col("bottom"),
    )
    shared = np.isin(np.arange(len(own)), meeting["index"].to_numpy())
    is_alarm = (own["outcome"] == "false_alarm").to_numpy()
    sample = own["_sample"].to_numpy()
    images = len(run.samples)
    surplus = np.bincount(sample[is_alarm], minlength=images) - np.bincount(
        theirs["_sample"].to_numpy(), minlength=images
    )

    order = np.lexsort((shared, ~is_alarm, sample))
    changed = np.zeros(len(own), dtype=bool)
    place_in_image = np.arange(len(own)) - np.searchsorted(sample[order], sample[order])
    changed[order] = place_in_image < surplus[sample[order]]
    return own.with_columns(change=pl.when(pl.Series(changed)).then(pl.lit(change)))


def _edges(rows: pl.DataFrame) -> pl.DataFrame:
    right = pl.col("x") + pl.col("width")
    bottom = pl.col("y") + pl.col("height")
    return rows.select("_sample", left="x", top="y", right=right, bottom=bottom).with_row_index()
