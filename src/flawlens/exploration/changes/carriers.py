"""An event as effects: how far each reading that carries it has moved, in its own unit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from flawlens.exploration.changes.events import Alarm, Event
from flawlens.exploration.changes.signals import Aspect, Watch
from flawlens.exploration.salient import fitting
from flawlens.exploration.salient.hypothesis import Effect, EffectKind
from flawlens.exploration.salient.ranking import weight
from flawlens.exploration.salient.scatters import PLAINLY_WIDER
from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array
from flawlens.statistics.outliers import SIGMAS_PER_MAD

_MOST_UNFITTING = 3  # readings named for an event that shows only in how they go together
_TO_THE_END = 0.9  # the share of the time since its start that a change must fill to be a lasting one
_FEWEST_FOR_TREND = 20
_JUST_BEFORE = 20  # groups
_FAR = 3  # standard deviations


def effects(study: Study, watch: Watch, event: Event, others: list[Event]) -> list[Effect]:
    """The weightiest first. Only if no reading moved, those that ceased to fit the others."""
    found: list[Effect | None] = []
    for alarm in (*event.alarms, *_swept_along(watch, event, others)):
        if alarm.signal.aspect in (Aspect.LEVEL, Aspect.SCATTER):
            found.append(_moved(study, watch, event, alarm))
        elif alarm.signal.aspect is Aspect.GAPS:
            found.append(_missing(study, watch, alarm))
    moved = sorted(filter(None, found), key=lambda effect: -weight(study, effect))
    is_joint = any(alarm.signal.aspect in (Aspect.RELATION, Aspect.DISTANCE) for alarm in event.alarms)
    return moved or (_unfitting(study, watch, event) if is_joint else [])


def _swept_along(watch: Watch, event: Event, others: list[Event]) -> Iterator[Alarm]:
    """Steady readings that go far out with the event, though alone they would not have proved it."""
    alarms = [alarm for one in (event, *others) for alarm in one.alarms]
    alarmed = {alarm.signal.variable for alarm in alarms if alarm.signal.aspect is Aspect.LEVEL}
    groups = event.groups
    for level in watch.steady:
        distances = np.abs(level.standardised())
        far = groups[distances[groups] > _FAR]
        was_calm = np.mean(distances[: event.start][-_JUST_BEFORE:] > _FAR / 2) < 0.5
        if level.variable not in alarmed and was_calm and len(far) > len(groups) / 4:
            own = groups[(far[0] <= groups) & (groups <= far[-1])]
            yield Alarm(signal=level, spans=[own], noticed=int(far[0]), p_value=event.p_value)


def rows_of(watch: Watch, groups: Array) -> Array:
    return np.flatnonzero(np.isin(watch.groups.codes, groups))


def _moved(study: Study, watch: Watch, event: Event, alarm: Alarm) -> Effect | None:
    """None if the change is too small to matter."""
    level = watch.levels[alarm.signal.variable]
    variable = study.variables[level.variable]
    rows = rows_of(watch, alarm.main_groups[alarm.main_groups >= event.start])
    rows = rows[~np.isnan(variable.values[rows])]
    if len(rows) < 2:
        return None
    before = _known_in_baseline(study, variable)
    usual = variable.values[before]
    now = variable.values[rows]
    noise = usual.std() or level.baseline.std()
    change = now.mean() - usual.mean()
    effect = partial(
        Effect,
        variable=variable.name,
        p_value=alarm.p_value,
        values=variable.values,
        rows=rows,
        against=before,
    )
    swings = now.std() > max(PLAINLY_WIDER * noise, abs(change)) and not variable.is_share
    of_steps = alarm.signal.aspect is Aspect.SCATTER
    if swings or of_steps:
        ratio = _ratio_of_scatter(now, usual, of_steps=of_steps)
        in_rows = np.isin(np.arange(study.size), rows).astype(float)
        return effect(
            kind="scatter", size=fitting.ratio(max(ratio, 1), min(ratio, 1)) - 1, fitted=in_rows, change=ratio
        )
    kind, course = _course(study, variable, rows, usual.mean())
    fitted = np.full(study.size, usual.mean())
    fitted[rows] = course
    change = course[-1] - usual.mean()
    if abs(change) < variable.least_change:
        return None
    return effect(kind=kind, size=fitting.ratio(abs(change), noise), fitted=fitted, change=float(change))


def _known_in_baseline(study: Study, variable: Variable) -> Array:
    return np.flatnonzero(~np.isnan(variable.values[: study.baseline]))


def _ratio_of_scatter(now: Array, usual: Array, *, of_steps: bool) -> float:
    if not of_steps:
        return fitting.ratio(now.std(), usual.std())
    return fitting.ratio(np.abs(np.diff(now)).mean(), np.abs(np.diff(usual)).mean())


def _course(study: Study, variable: Variable, rows: Array, usual: float) -> tuple[EffectKind, Array]:
    """A level of its own or, where that fits plainly better, a ramp from the usual one."""
    now = variable.values[rows]
    level = np.full(len(rows), now.mean())
    since = np.sum(~np.isnan(variable.values[rows[0] :]))
    if len(rows) < _TO_THE_END * since:
        return "stretch", level
    if len(rows) >= _FEWEST_FOR_TREND:
        slope, start = np.polyfit(rows - rows[0], now, 1)
        ramp = start + slope * (rows - rows[0])
        if abs(start - usual) < abs(ramp[-1] - usual) / 3:
            return "trend", ramp
    return "shift", level


def _missing(study: Study, watch: Watch, alarm: Alarm) -> Effect:
    variable = study.variables[alarm.signal.variable]
    rows = rows_of(watch, alarm.groups)
    return Effect(
        kind="no_reading",
        variable=variable.name,
        p_value=alarm.p_value,
        size=float(alarm.signal.standardised()[alarm.groups].mean()),
        values=variable.values,
        fitted=np.full(study.size, np.nan),
        rows=rows[np.isnan(variable.values[rows])],
        change=float(np.isnan(variable.values[rows]).mean()),
    )


def _unfitting(study: Study, watch: Watch, event: Event) -> list[Effect]:
    """The readings that lie farthest from where the others put them."""
    found = []
    for signal in watch.signals:
        if signal.aspect is not Aspect.RELATION:
            continue
        variable = study.variables[signal.variable]
        residuals = signal.standardised()[event.groups]
        size = SIGMAS_PER_MAD * float(np.nanmedian(np.abs(residuals)))
        unit = watch.levels[signal.variable].baseline.std()
        effect = Effect(
            kind="relation",
            variable=variable.name,
            p_value=event.p_value,
            size=size,
            values=variable.values,
            fitted=variable.values - unit * signal.values[watch.groups.codes],
            rows=rows_of(watch, event.groups),
            against=_known_in_baseline(study, variable),
            change=float(size * signal.baseline.std() * unit),
        )
        found.append(effect)
    return sorted(found, key=lambda effect: -effect.size)[:_MOST_UNFITTING]
