"""The ways in which a detector fails, in the tables that `explain` writes."""

from typing import NamedTuple

import polars as pl

FOUND = pl.col("outcome").is_in(["correct", "misclassified"])
COUNTED = pl.col("outcome") != "ignored"


class Failure(NamedTuple):
    at_risk: pl.Expr  #: the rows that could fail in this way
    failed: pl.Expr  #: those of them that do


#: `false_alarm` is among predictions, the others among true defects.
TARGETS = {
    "missed": Failure(at_risk=FOUND | (pl.col("outcome") == "missed"), failed=pl.col("outcome") == "missed"),
    "misclassified": Failure(at_risk=FOUND, failed=pl.col("outcome") == "misclassified"),
    "poorly_outlined": Failure(at_risk=FOUND, failed=pl.col("iou") < 0.5),
    "false_alarm": Failure(at_risk=COUNTED, failed=pl.col("outcome") == "false_alarm"),
}
