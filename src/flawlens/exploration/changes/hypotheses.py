"""What has changed since the baseline, in words, in the order of time. Minor changes come last."""

from dataclasses import replace
from typing import NamedTuple

from flawlens.exploration.changes import carriers, events
from flawlens.exploration.changes.signals import Aspect, Watch
from flawlens.exploration.salient import ranking
from flawlens.exploration.salient.hypothesis import Effect, Hypothesis
from flawlens.exploration.salient.study import Study
from flawlens.runtime.arrays import Array

_AN_ECHO = 0.5  # an event within another is part of that, unless it has so much of its weight
_MINOR = 0.25  # of the weightiest change


class _Change(NamedTuple):
    event: events.Event
    effects: list[Effect]
    weight: float

    def follows_from(self, earlier: "_Change") -> bool:
        if self.event.start > earlier.event.groups[-1]:
            return False
        lead = self.effects[0]
        is_again = (lead.variable, lead.kind) == (earlier.effects[0].variable, earlier.effects[0].kind)
        return is_again or lead.kind == "relation" or self.weight < _AN_ECHO * earlier.weight


def find(study: Study, watch: Watch) -> list[Hypothesis]:
    found: list[_Change] = []
    for event in events.find(watch):
        effects = carriers.effects(study, watch, event)
        if not effects:
            continue
        change = _Change(event, effects, ranking.weight(study, effects[0]))
        cause = next(filter(change.follows_from, found), None)
        if cause is None:
            found.append(change)
        elif effects[0].kind != "relation" and cause.effects[0].kind != "relation":
            known = {effect.variable for effect in cause.effects}
            cause.effects.extend(effect for effect in effects if effect.variable not in known)
    weightiest = max((change.weight for change in found), default=0)
    found.sort(key=lambda change: change.weight < _MINOR * weightiest)
    return [_hypothesis(study, watch, change.event, change.effects) for change in found]


def _hypothesis(study: Study, watch: Watch, event: events.Event, effects: list[Effect]) -> Hypothesis:
    """Its rows are all that the event touches, of which its largest carrier may have only the later ones."""
    hypothesis = ranking.hypothesis(study, effects)
    rows = carriers.rows_of(watch, event.groups)
    headline = hypothesis.headline
    if hypothesis.rows.min() > rows[0] + 2:
        first = _where(study, min(event.alarms, key=lambda alarm: abs(alarm.start - event.start)))
        headline = f"The change begins at {study.when(rows[0])}, in {first}, and is plainest later: {headline}"
    evidence = [*hypothesis.evidence, _lasting(study, event, rows, hypothesis.rows.max())]
    return replace(
        hypothesis,
        headline=headline,
        evidence=evidence,
        rows=rows,
        items=[study.names[row] for row in rows],
        p_value=event.p_value,
    )


def _lasting(study: Study, event: events.Event, rows: Array, lead_ends: int) -> str:
    """The headline gives the span of one measure, so a change that outlasts it must say in which other."""
    margin = (study.size - rows[0]) / 20
    end = "lasts to the end" if study.size - 1 - rows[-1] <= margin else f"is last seen at {study.when(rows[-1])}"
    if rows[-1] - lead_ends <= margin:
        return f"It {end}."
    last = _where(study, max(event.alarms, key=lambda alarm: alarm.groups[-1]))
    return f"That is the plainest part of the change. In {last}, it {end}."


def _where(study: Study, alarm: events.Alarm) -> str:
    signal = alarm.signal
    if signal.aspect.is_joint:
        return "how the measures go together"
    title = study.variables[signal.variable].title
    return f"the scatter of {title}" if signal.aspect is Aspect.SCATTER else title
