"""An event as effects: how far each reading that carries it has moved, in its own unit."""

from functools import partial

import numpy as np

from flawlens.exploration.changes.events import Alarm, Event
from flawlens.exploration.changes.signals import Aspect, Watch
from flawlens.exploration.salient import optics
from flawlens.exploration.salient.hypothesis import Effect, EffectKind
from flawlens.exploration.salient.ranking import weight
from flawlens.exploration.salient.scatters import PLAINLY_WIDER
from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array
from flawlens.statistics import outliers
from flawlens.statistics.outliers import SIGMAS_PER_MAD

_MOST_UNFITTING = 3  # readings named for an event that shows only in how they go together
_TO_THE_END = 0.9  # the share of the time since its start that a change must fill to be a lasting one
_FEWEST_FOR_TREND = 20
_STUCK = 2  # the size of a reading's coming to a standstill


def effects(study: Study, watch: Watch, event: Event) -> list[Effect]:
    """The weightiest first. Only if no reading moved, those that ceased to fit the others."""
    found: list[Effect | None] = []
    for alarm in (*event.alarms, *event.swept_along):
        if alarm.signal.aspect in (Aspect.LEVEL, Aspect.SCATTER):
            found.append(_moved(study, watch, event, alarm))
        elif alarm.signal.aspect is Aspect.GAPS:
            found.append(_missing(study, watch, alarm))
        elif alarm.signal.aspect is Aspect.SPIKES:
            found.append(_spiking(study, watch, alarm))
    if study.of_images:
        found = list(optics.name_odd_frames(study, list(filter(None, found))))
    moved = sorted(filter(None, found), key=lambda effect: -weight(study, effect))
    is_joint = any(alarm.signal.aspect.is_joint for alarm in event.alarms)
    if moved or study.of_images or not is_joint:  # how the numbers of one image go together tells nothing to the eye
        return moved
    return _unfitting(study, watch, event)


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
    swings = now.std() > max(PLAINLY_WIDER * noise, abs(change)) and variable.outliers
    of_steps = alarm.signal.aspect is Aspect.SCATTER
    if swings or of_steps:
        ratio = _ratio_of_scatter(now, usual, of_steps=of_steps)
        size = ratio - 1 if ratio > 1 else _STUCK * (1 - ratio)
        in_rows = np.isin(np.arange(study.size), rows).astype(float)
        return effect(kind="scatter", size=size, fitted=in_rows, change=ratio)
    kind, course = _course(study, variable, rows, usual.mean())
    fitted = np.full(study.size, usual.mean())
    fitted[rows] = course
    change = course[-1] - usual.mean()
    if abs(change) < variable.least_change:
        return None
    return effect(kind=kind, size=outliers.ratio(abs(change), noise), fitted=fitted, change=float(change))


def _known_in_baseline(study: Study, variable: Variable) -> Array:
    return np.flatnonzero(~np.isnan(variable.values[: study.baseline]))


def _ratio_of_scatter(now: Array, usual: Array, *, of_steps: bool) -> float:
    if not of_steps:
        return outliers.ratio(now.std(), usual.std())
    return outliers.ratio(np.abs(np.diff(now)).mean(), np.abs(np.diff(usual)).mean())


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


def _spiking(study: Study, watch: Watch, alarm: Alarm) -> Effect:
    variable = study.variables[alarm.signal.variable]
    calm = watch.levels[variable.name]
    expected = calm.values[watch.groups.codes]
    distances = variable.values - expected
    rows = rows_of(watch, alarm.groups)
    rows = rows[~np.isnan(distances[rows])]
    rows = rows[np.argsort(-np.abs(distances[rows]), kind="stable")]
    change = float(distances[rows[len(rows) // 2]])
    return Effect(
        kind="outlier",
        variable=variable.name,
        p_value=alarm.p_value,
        size=outliers.ratio(abs(change), outliers.spread(calm.baseline)),
        values=variable.values,
        fitted=expected,
        rows=rows,
        change=change,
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
