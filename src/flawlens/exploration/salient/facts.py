"""Salient features that need no test: frames and readings that failed, and broken limits."""

import numpy as np

from flawlens.exploration.salient.study import Cause, Effect, Hypothesis, Study, Variable
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing, number, percent, rough

_BLACK, _LIT, _WHITE = 12, 40, 250  # grey levels
_STILL, _SHORTEST_FREEZE = 0.1, 3  # of the usual change between frames; frames
_ENOUGH, _QUIET = 5, 0.25  # frames that show what a sound one is like; grey levels of change


def blank(brightness: Array, contrast: Array) -> Array:
    """Frames that show nothing, in a set whose other frames do: black, white or of one grey."""
    top = max(0.9, 1 - (_ENOUGH - 1) / max(len(brightness) - 1, 1))
    light, varied = np.quantile(brightness, top), np.quantile(contrast, top) >= 2
    black = (brightness < min(_BLACK, 0.15 * light)) & (contrast < _BLACK / 2) & (light >= _LIT)
    white = (brightness > _WHITE) & (np.median(brightness) < 0.8 * _WHITE)
    return np.asarray(black | white | (contrast < 0.25) & varied | (brightness == 0) & (brightness == 0).all())


def frozen(digests: Array, probes: Array, compressed: bool) -> Array:
    """Frames that repeat the one before, where that is not the rule.

    In `compressed` video a repeat is not exact, and a still scene gives short ones, so it takes a run of frames whose
    sampled pixels, the `probes`, hardly change. Repeats are the rule if many pictures have them, however long one
    freeze lasts, or if they are many and the pictures have no noise, as drawn ones.
    """
    same = np.r_[False, digests[1:] == digests[:-1]]
    if compressed and len(same) > _SHORTEST_FREEZE:
        change = np.maximum(probes[1:], probes[:-1]) - np.minimum(probes[1:], probes[:-1])
        change = change.mean(axis=1)
        usual = np.quantile(_but_longest_pause(change), 0.3)
        still = np.r_[False, change < _STILL * usual] & (usual >= 0.5)
        window = np.ones(_SHORTEST_FREEZE)
        same = np.convolve(np.convolve(still, window, "valid") == len(window), window) > 0
    pictures, repeated = np.sum(~same), np.flatnonzero(same[1:] & ~same[:-1])
    noisy = len(repeated) and np.mean(probes[repeated, 1:] != probes[repeated, :-1]) > 0.5
    return np.asarray(same & (same.mean() < 0.3 or (noisy and len(repeated) <= max(1, 0.3 * pictures))))


def _but_longest_pause(change: Array) -> Array:
    """The changes between frames outside the longest time with none. A key frame alone does not end that time."""
    moving = np.r_[True, change >= _QUIET, True]
    ends = np.r_[-1, np.flatnonzero(moving[1:-1] & (moving[:-2] | moving[2:])), len(change)]
    at = np.diff(ends).argmax()
    rest = np.r_[change[: ends[at] + 1], change[ends[at + 1] :]]
    return rest if len(rest) >= _ENOUGH else change


def where(study: Study, rows: Array) -> str:
    """Some rows by name; a long run of them by its ends."""
    runs = np.split(rows := np.sort(rows), np.flatnonzero(np.diff(rows) > 1) + 1)
    named = [
        name
        for run in runs
        for name in (
            [f"{study.names[run[0]]} to {study.names[run[-1]]}"] if len(run) > 2 else [study.names[at] for at in run]
        )
    ]
    numbered = study.names[rows[0]].isdigit()  # a bare number would read as a value
    return (f"{study.noun}{'s' * (len(rows) > 1)} " if numbered else "") + listing(named, 4)


def fact(
    study: Study,
    *,
    kind: str,
    cause: Cause,
    rows: Array,
    headline: str,
    suggestion: str,
    evidence: str,
    shown: Variable,
    about: str = "",
) -> Hypothesis:
    feature = Effect(kind, shown.name, 0, 0, shown.values, np.full(len(study.names), np.nan), about, rows)
    items = [study.names[row] for row in rows]
    return Hypothesis(kind, cause, headline, suggestion, [evidence], [shown.name], rows, items, None, about, feature)


def failed_frames(study: Study, empty: Array, repeated: Array, brightness: Variable) -> list[Hypothesis]:
    left_out = "They are left out of the topics and of every test."
    kinds = {
        "black": (empty, "black or blank", "The camera, its trigger or the light failed. The parts were not seen."),
        "frozen": (
            repeated,
            "a repeat of the one before",
            "The camera or its driver delivered an old picture again, or a file was copied. Those parts were not seen.",
        ),
    }
    found = []
    for kind, (mask, state, suggestion) in kinds.items():
        if len(rows := np.flatnonzero(mask)):
            verb = "is" if len(rows) == 1 else "are each" if kind == "frozen" else "are"
            headline = f"{count(len(rows), study.noun)} {verb} {state}: {where(study, rows)}."
            evidence = f"{percent(mask.mean())} of all. {left_out}"
            found.append(
                fact(
                    study,
                    kind=kind,
                    cause="camera",
                    rows=rows,
                    headline=headline,
                    suggestion=suggestion,
                    evidence=evidence,
                    shown=brightness,
                )
            )
    return found


def broken_limit(study: Study, variable: Variable, low: float, high: float) -> list[Hypothesis]:
    below, above = variable.values < low, variable.values > high
    if not len(rows := np.flatnonzero(below | above)):
        return []
    sides = [
        f"{side.sum():,} {word} {number(limit)}{variable.unit}"
        for side, word, limit in ((below, "below", low), (above, "above", high))
        if side.any()
    ]
    rows = rows[np.argsort(-np.maximum(low - variable.values, variable.values - high)[rows], kind="stable")]
    measured = count(int(np.sum(~np.isnan(variable.values))), study.noun)
    words = (
        f"{variable.heading} breaks its limit in {len(rows):,} of {measured}: {listing(sides)}.",
        "The process does not hold this limit. If a shift, a stratum or an outlier is reported too, start there.",
        f"The first is {study.when(rows.min())}. The farthest is {study.when(rows[0])}, "
        f"at {rough(variable.values[rows[0]])}{variable.unit}.",
    )
    optical = study.of_images and variable.name in ("brightness", "sharpness")
    words = (words[0], "Check the light, the exposure and the focus.", words[2]) if optical else words
    return [
        fact(
            study,
            kind="limit",
            cause="camera" if optical else "process",
            rows=rows,
            headline=words[0],
            suggestion=words[1],
            evidence=words[2],
            shown=variable,
        )
    ]
