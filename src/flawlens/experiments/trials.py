"""The rows of trials.csv."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

import polars as pl
from msgspec import Struct, structs

from flawlens.experiments.judging import Outcome
from flawlens.experiments.subject import Case

Experiment: TypeAlias = Literal["cause", "tolerance", "cure"]


class Trial(Struct, frozen=True, kw_only=True, gc=False):
    """One edit of one defect, or of a whole image, and the outcome before and after it."""

    experiment: Experiment
    change: str  #: such as contrast, blur or clahe
    amount: float | None = None
    sham: bool = False  #: it was made where there is no defect
    like: Literal["found", "missed"] | None = None  #: the defects whose value of the characteristic it was given
    image: str
    group: str
    defect: int | None = None  #: its place among the image's true regions; None for the whole image
    label: str | None = None
    misses_before: int  #: for one defect 0 or 1
    misses_after: int
    margin_before: float | None  #: the defect's score, or the image's highest, less the threshold
    margin_after: float | None
    false_alarms_before: int
    false_alarms_after: int
    rejected_before: bool
    rejected_after: bool


_COLUMNS = {
    **dict.fromkeys(Trial.__struct_fields__, pl.Int64),
    **dict.fromkeys(("experiment", "change", "like", "image", "group", "label"), pl.String),
    **dict.fromkeys(("amount", "margin_before", "margin_after"), pl.Float64),
    **dict.fromkeys(("sham", "rejected_before", "rejected_after"), pl.Boolean),
}


def of_image(case: Case, after: Outcome, *, experiment: Experiment, change: str, amount: float | None = None) -> Trial:
    before = case.outcome
    return Trial(
        experiment=experiment,
        change=change,
        amount=amount,
        image=case.name,
        group=case.group_name,
        misses_before=before.misses,
        misses_after=after.misses,
        margin_before=finite(before.highest),
        margin_after=finite(after.highest),
        false_alarms_before=before.false_alarms,
        false_alarms_after=after.false_alarms,
        rejected_before=before.rejected,
        rejected_after=after.rejected,
    )


def of_defect(case: Case, after: Outcome, defect: int, *, change: str, amount: float | None = None) -> Trial:
    """`after` must have the case's defects in their order."""
    return structs.replace(
        of_image(case, after, experiment="cause", change=change, amount=amount),
        defect=defect,
        label=case.defects[defect].label,
        misses_before=int(not case.outcome.found[defect]),
        misses_after=int(not after.found[defect]),
        margin_before=finite(case.outcome.margins[defect]),
        margin_after=finite(after.margins[defect]),
    )


def table(trials: Iterable[Trial]) -> pl.DataFrame:
    return pl.DataFrame([structs.astuple(trial) for trial in trials], schema=_COLUMNS, orient="row")


def finite(margin: float) -> float | None:
    return round(float(margin), 6) if math.isfinite(margin) else None
