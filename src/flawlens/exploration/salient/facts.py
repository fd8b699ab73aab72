"""Hypotheses that need no test: frames and readings that failed, and broken limits."""

import numpy as np

from flawlens.exploration.salient.hypothesis import Cause, Effect, EffectKind, Hypothesis
from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing, number, percent, rough

_CAMERA_LIMIT = "Check the light, the exposure and the focus."
_PROCESS_LIMIT = (
    "The process does not hold this limit. If a shift, a stratum or an outlier is reported too, start there."
)


def fact(
    study: Study,
    *,
    kind: EffectKind,
    cause: Cause,
    rows: Array,
    headline: str,
    suggestion: str,
    evidence: str,
    shown: Variable,
    about: str = "",
) -> Hypothesis:
    """Its chart marks the `rows` in the variable that is `shown`."""
    effect = Effect(
        kind=kind,
        variable=shown.name,
        about=about,
        p_value=0,
        size=0,
        values=shown.values,
        fitted=np.full(study.size, np.nan),
        rows=rows,
    )
    return Hypothesis(
        cause=cause,
        headline=headline,
        suggestion=suggestion,
        evidence=[evidence],
        variables=[shown.name],
        rows=rows,
        items=[study.names[row] for row in rows],
        effect=effect,
    )


def failed_frames(study: Study, blank: Array, frozen: Array, brightness: Variable) -> list[Hypothesis]:
    """From the masks of the blank and of the frozen frames."""

    def failure(kind: EffectKind, failed: Array, state: str, suggestion: str) -> Hypothesis:
        rows = np.flatnonzero(failed)
        return fact(
            study,
            kind=kind,
            cause="camera",
            rows=rows,
            headline=f"{count(len(rows), study.noun)} {state}: {study.listed(rows)}.",
            suggestion=suggestion,
            evidence=f"{percent(failed.mean())} of all. They are left out of the topics and of every test.",
            shown=brightness,
        )

    found = []
    if blank.any():
        verb = "is" if blank.sum() == 1 else "are"
        suggestion = "The camera, its trigger or the light failed. The parts were not seen."
        found.append(failure("black", blank, f"{verb} black or blank", suggestion))
    if frozen.any():
        verb = "is" if frozen.sum() == 1 else "are each"
        suggestion = (
            "The camera or its driver delivered an old picture again, or a file was copied. Those parts were not seen."
        )
        if study.noun == "frame":
            suggestion = "The camera delivered an old picture again, unless the line stood still. Check the line's log."
        found.append(failure("frozen", frozen, f"{verb} a repeat of the one before", suggestion))
    return found


def broken_limit(study: Study, variable: Variable, low: float, high: float) -> Hypothesis | None:
    """None if every value keeps to its limits."""
    values = np.where(np.arange(study.size) >= study.baseline, variable.values, np.nan)
    below = values < low
    above = values > high
    rows = np.flatnonzero(below | above)
    if not len(rows):
        return None
    excess = np.maximum(low - values, values - high)
    rows = rows[np.argsort(-excess[rows], kind="stable")]

    sides = []
    if below.any():
        sides.append(f"{below.sum():,} below {number(low)}{variable.unit}")
    if above.any():
        sides.append(f"{above.sum():,} above {number(high)}{variable.unit}")
    measured = count(int(np.sum(~np.isnan(values))), study.noun)
    farthest = f"{study.when(rows[0])}, at {rough(values[rows[0]])}{variable.unit}"
    optical = study.of_images and variable.name in ("brightness", "sharpness")
    return fact(
        study,
        kind="limit",
        cause="camera" if optical else "process",
        rows=rows,
        headline=f"{variable.heading} breaks its limit in {len(rows):,} of {measured}: {listing(sides)}.",
        suggestion=_CAMERA_LIMIT if optical else _PROCESS_LIMIT,
        evidence=f"The first is {study.when(rows.min())}. The farthest is {farthest}.",
        shown=variable,
    )
