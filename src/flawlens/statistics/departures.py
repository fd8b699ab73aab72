"""When one series leaves the course of its baseline: its moving means of every length against their forecast."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.forecast import of_means
from flawlens.statistics.spikes import without_spikes

FEWEST_IN_BASELINE = 5
SHORTEST = 3  #: values in a row; fewer are outliers, and no change

_LEAST_CHANGE = 0.5  # standard deviations; no line is so steady that less would be news
_PLAIN = 1.5
_SPIKE = 3  # standard deviations from its neighbours, beyond which a lone value counts no further
_OVERLAP = 4  # tests that the moving means of one length stand for, in each stretch of that length
_RISING = 1.5  # standard deviations, from which the foot of a ramp belongs to it
_MOST_SPANS = 12
_NOTABLE = 3  # standard errors, were the values independent; a mean that is nearer needs no forecast


class Span(NamedTuple):
    start: int
    stop: int


@dataclass(frozen=True, kw_only=True)
class Departure:
    spans: list[Span]  #: of the later values, the earliest first
    noticed: int  #: the last value of the first mean that passed its limit
    is_plain: bool  #: else it is slight, and its start is known only roughly
    p_value: float  #: allowing for every length and place


def departure(
    baseline: Array, later: Array, alpha: float, shortest: int = SHORTEST, lots: int | None = None
) -> Departure | None:
    """None unless its p-value is under `alpha`. The baseline must vary, and no value may be missing."""
    if len(baseline) < FEWEST_IN_BASELINE or len(later) < shortest:
        return None
    if shortest > 1:
        reach = _SPIKE * baseline.std()
        baseline = without_spikes(baseline, reach)
        later = without_spikes(later, reach)
    deviations = (later - baseline.mean()) / baseline.std()
    lengths = _lengths(shortest, len(later))
    farthest = np.array([np.abs(_means(deviations, length)).max() for length in lengths])
    if (farthest < np.maximum(_NOTABLE / np.sqrt(lengths), _LEAST_CHANGE)).all():
        return None
    # A slight change must not date a plain one that follows it. And a faint wander can give it, so it needs more proof.
    for least in (_PLAIN, _LEAST_CHANGE):
        is_plain = least == _PLAIN
        forecast = of_means(
            baseline / baseline.std(), lengths, _trials(len(later), lengths), wary=not is_plain, lots=lots
        )
        p_value = float(forecast.p_values(farthest).min())
        if p_value > alpha:
            return None
        limits = dict(zip(lengths.tolist(), forecast.limits(alpha).clip(least).tolist(), strict=True))
        if first := _first_alarm(deviations, limits):
            spans = _spans(deviations, limits)
            return Departure(spans=spans, noticed=first.stop - 1, is_plain=is_plain, p_value=p_value)
    return None


def least_shown(baseline: Array, later: int, alpha: float, shortest: int, lots: int | None) -> float:
    """The smallest change, in standard deviations, that would show if it lasted through so many later values."""
    lengths = _lengths(shortest, later)
    plain, slight = (
        of_means(baseline / baseline.std(), lengths, _trials(later, lengths), wary=wary, lots=lots).limits(alpha).min()
        for wary in (False, True)
    )
    return float(min(max(plain, _PLAIN), max(slight, _LEAST_CHANGE)))


def _lengths(shortest: int, size: int) -> Array:
    """Each about twice the last, up to all."""
    return np.unique(np.geomspace(shortest, size, 1 + round(np.log2(size / shortest))).round().astype(int))


def _trials(size: int, lengths: Array) -> Array:
    places = size - lengths + 1
    return np.asarray(len(lengths) * np.minimum(places, 1 + _OVERLAP * (places - 1) / lengths))


def _means(values: Array, length: int) -> Array:
    sums = np.r_[0, np.cumsum(values)]
    return np.asarray((sums[length:] - sums[:-length]) / length)


def _spans(deviations: Array, limits: dict[int, float]) -> list[Span]:
    """Each span is taken out as it is found, so that a long mean over its end is not another."""
    deviations = deviations.copy()
    spans: list[Span] = []
    while len(spans) < _MOST_SPANS and (alarm := _first_alarm(deviations, limits)):
        span = _best_span(deviations, alarm)
        deviations[span.start : span.stop] = 0
        spans.append(span)
    return spans


def _first_alarm(deviations: Array, limits: dict[int, float]) -> Span | None:
    """Of the means beyond their limits, that which ends first."""
    alarms = []
    for length, limit in limits.items():
        beyond = np.abs(_means(deviations, length)) > limit
        if beyond.any():
            start = int(beyond.argmax())
            alarms.append(Span(start, start + length))
    return min(alarms, key=lambda alarm: (alarm.stop, -alarm.start), default=None)


def _best_span(deviations: Array, alarm: Span) -> Span:
    """The span about an alarm that a level of its own describes best. Its start is judged by what soon follows."""
    away = deviations * np.sign(deviations[alarm.start : alarm.stop].sum())
    sums = np.r_[0, np.cumsum(away)]
    length = alarm.stop - alarm.start
    starts = np.arange(alarm.stop)
    soon = np.unique(np.minimum(alarm.stop + np.array([0, length // 4, length // 2, length]), len(deviations)))
    gains = (sums[soon, None] - sums[starts]) / np.sqrt(soon[:, None] - starts)
    start = int(gains.max(axis=0).argmax())
    while start and _RISING < away[start - 1] < away[start]:
        start -= 1
    stops = np.arange(alarm.stop, len(deviations) + 1)
    return Span(start, int(stops[((sums[stops] - sums[start]) / np.sqrt(stops - start)).argmax()]))
