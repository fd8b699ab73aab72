"""Signals that leave the baseline at about one time are one event, carried by the readings that move most."""

from dataclasses import dataclass, field

import numpy as np

from flawlens.exploration.changes.signals import Aspect, Signal, Watch
from flawlens.exploration.salient.residuals import ALPHA
from flawlens.exploration.salient.scatters import PLAINLY_WIDER
from flawlens.runtime.arrays import Array

_NEAR = 0.1  # of the later groups: a signal that leaves so soon after another does so for the same cause
_NEAREST, _FARTHEST = 10, 100
_ALONE = 5  # the allowance for a reading that is only asked whether it goes with an event
_MOST = 0.7
_WITNESSES = 3  # the first signals to show an event, which date it


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """One signal that left its baseline."""

    signal: Signal
    spans: list[Array]  #: the groups of each time that it was away
    noticed: int  #: the group at which it first passed its limit
    is_plain: bool = True
    p_value: float  #: allowing for all signals

    @property
    def groups(self) -> Array:
        return np.unique(np.concatenate(self.spans))

    @property
    def start(self) -> int:
        return int(self.groups[0])

    @property
    def main_groups(self) -> Array:
        """Those of the one span that holds most of the change, if there is one."""
        standardised = self.signal.standardised()
        squares = np.array([np.square(standardised[span]).sum() for span in self.spans])
        return self.spans[squares.argmax()] if squares.max() > _MOST * squares.sum() else self.groups


@dataclass(frozen=True)
class Event:
    alarms: list[Alarm]
    swept_along: list[Alarm] = field(default_factory=list)  #: they show it, but alone would not prove it

    @property
    def start(self) -> int:
        """One signal's start may be early by chance. Those that were noticed first know it best."""
        by_notice = sorted(self.alarms, key=lambda alarm: alarm.noticed)
        starts = [alarm.start for alarm in by_notice if alarm.start <= by_notice[0].noticed]
        return int(np.quantile(starts[:_WITNESSES], 0.5, method="higher"))

    @property
    def groups(self) -> Array:
        away = np.unique(np.concatenate([[self.start], *(alarm.groups for alarm in self.alarms)]))
        return np.asarray(away[away >= self.start])

    @property
    def p_value(self) -> float:
        return min(alarm.p_value for alarm in self.alarms)


def find(watch: Watch) -> list[Event]:
    """In the order of time."""
    alarms = [alarm for signal in watch.signals if (alarm := _alarm(signal, watch.allowance(signal.aspect)))]
    for signal, (groups, p_value) in watch.spikes:
        alarms.append(Alarm(signal=signal, spans=[groups], noticed=int(groups[0]), p_value=p_value))
    alarms.sort(key=lambda alarm: alarm.start)
    near = np.clip(_NEAR * (len(watch.groups.sizes) - watch.baseline_groups), _NEAREST, _FARTHEST)
    plain = _chained([alarm for alarm in alarms if alarm.is_plain], near)
    slight = _chained([alarm for alarm in alarms if not alarm.is_plain], near)
    apart = [event for event in slight if all(abs(event.start - other.start) > near for other in plain)]
    events = sorted([*plain, *apart], key=lambda event: event.start)
    return _with_swept_along(events, watch, near) if events else []


def _with_swept_along(events: list[Event], watch: Watch, near: float) -> list[Event]:
    """Once an event is proved, a reading that leaves at that time carries it, without allowing for all the others."""
    alarmed = {alarm.signal.variable for one in events for alarm in one.alarms if alarm.signal.aspect is Aspect.LEVEL}
    alarms = filter(None, (_alarm(level, _ALONE) for level in watch.steady if level.variable not in alarmed))
    for alarm in alarms:
        nearest = min(events, key=lambda event: abs(alarm.start - event.start))
        if -_NEAREST <= alarm.start - nearest.start <= near:
            nearest.swept_along.append(alarm)
    return events


def _chained(alarms: list[Alarm], near: float) -> list[Event]:
    events: list[Event] = []
    for alarm in alarms:
        if not events or alarm.start > events[-1].alarms[-1].start + near:
            events.append(Event([]))
        events[-1].alarms.append(alarm)
    return events


def _alarm(signal: Signal, allowance: float) -> Alarm | None:
    found = signal.departure(ALPHA / allowance)
    if found is None:
        return None
    later = signal.later
    spans = [later[span.start : span.stop] for span in found.spans]
    if not _matters(signal, np.concatenate(spans)):
        return None
    return Alarm(
        signal=signal,
        spans=spans,
        noticed=int(later[found.noticed]),
        is_plain=found.is_plain,
        p_value=found.p_value * allowance,
    )


def _matters(signal: Signal, groups: Array) -> bool:
    """It is no news that rows fit the baseline better than its own did, or that fewer readings are missing."""
    usual = signal.baseline.mean()
    now = signal.values[groups].mean()
    if signal.aspect is Aspect.SCATTER:  # the values are roots
        return bool(now**2 > PLAINLY_WIDER * usual**2 or now**2 < usual**2 / PLAINLY_WIDER)
    return bool(now > usual) or signal.aspect not in (Aspect.DISTANCE, Aspect.GAPS)
