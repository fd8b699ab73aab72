"""Findings in plain words and real units."""

from dataclasses import dataclass
from typing import Any

from flawlens.catalogue import FEATURES, Side
from flawlens.reasoning.findings import FEW_GROUPS, PROBE_SHARE, Finding, Search, testable
from flawlens.reasoning.rules import Condition, Rule
from flawlens.statistics.intervals import Rate
from flawlens.words import count, listing, number, percent, sentence

_FEW_FAILURES = 15


@dataclass(frozen=True)
class Voice:
    """The words for one target."""

    title: str
    noun: str  #: one row
    verb: str  #: what the failing rows do
    failures: str
    ours: bool = True  #: columns of the catalogue's names are the catalogue's


VOICES = {
    "missed": Voice("Missed defects", "defect", "are missed", "misses"),
    "misclassified": Voice("Wrong class", "found defect", "get the wrong class", "wrong classes"),
    "poorly_outlined": Voice("Poor outlines", "found defect", "are poorly outlined", "poor outlines"),
    "false_alarm": Voice("False alarms", "prediction", "are false alarms", "false alarms"),
}


def by_feature(rule: Rule) -> dict[str, Rule]:
    """A rule's conditions by their feature: a band's two stay together."""
    return {each.feature: tuple(other for other in rule if other.feature == each.feature) for each in rule}


def side(conditions: Rule) -> Side | None:
    """The end of a characteristic that its one threshold selects."""
    feature, op = FEATURES.get(conditions[0].feature), conditions[0].op
    return None if feature is None or len(conditions) > 1 or op == "==" else feature.low if op == "<=" else feature.high


def title(name: str, voice: Voice) -> str:
    """A column's name on a chart's axis."""
    if not voice.ours or name not in FEATURES:
        return "Class" if voice.ours and name in ("label", "predicted_label") else name
    feature = FEATURES[name]
    return sentence(feature.title) + (f" ({feature.unit.strip()})" if feature.unit else "")


def value_text(value: Any, unit: str = "") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.replace("T", " ") if unit == "time" else value if isinstance(value, str) else number(value) + unit


def _extent(conditions: Rule, unit: str) -> str:
    """`80 px or less`, `over 3`, `over 3 and up to 5`."""
    first = conditions[0]
    timed = isinstance(first.value, str) and first.op != "=="
    values = {each.op: value_text(each.value, "time" if timed else unit) for each in conditions}
    if first.op == "==":
        return values["=="]
    above, below = ("after", "earlier") if timed else ("over", "less")
    if len(values) == 2:
        return f"{above} {values['>'].removesuffix(unit)} and up to {values['<=']}"
    return f"{above} {values['>']}" if first.op == ">" else f"{values['<=']} or {below}"


def clause(conditions: Rule, voice: Voice) -> str:
    """What follows the noun for the conditions on one feature."""
    name, value = conditions[0].feature, conditions[0].value
    feature = FEATURES.get(name) if voice.ours else None
    if value is None:
        if feature and name == "nearest_distance":
            return "alone in their image"
        return f"with no {feature.title}" if feature else f"where {name} has no value"
    if voice.ours and name in ("label", "predicted_label"):
        return f"of class {value}"
    extent = _extent(conditions, feature.unit if feature else "")
    if feature is None:
        return f"where {name} is {extent}"
    return feature.phrase.format(extent if extent.startswith("over") else f"of {extent}")


def subject(rule: Rule, voice: Voice) -> str:
    """`faint defects with a contrast of 9 grey levels or less and an area of 80 px or less`."""
    parts = sorted(by_feature(rule).values(), key=lambda part: clause(part, voice)[:2] != "of")
    sides = [side(part) for part in parts if voice.ours]
    adjectives = dict.fromkeys(word for each in sides if each for word in each.adjective.split(", ") if word)
    first, *rest = (clause(part, voice) for part in parts)
    for second in rest:
        lead = second.split()[0]
        first += " " + second if first.startswith("of ") else " and " + second.removeprefix(f"{lead} " * first.startswith(lead))
    noun = voice.noun.removeprefix("found ")
    return f"{', '.join(adjectives)} {noun}s {first}".strip()


def tally(rate: Rate) -> str:
    return f"{count(rate.events, 'time')} in {rate.rows:,} ({percent(rate.value)})"


def interval(rate: Rate) -> str:
    return f"{percent(rate.low).rstrip('%')}–{percent(rate.high)}"


def headline(finding: Finding, voice: Voice) -> str:
    """The finding in two or three sentences."""
    text = f"{sentence(subject(finding.conditions, voice))} {voice.verb} {tally(finding.inside)}"
    rest, share = percent(finding.outside.value), f"That is {percent(finding.share)} of all {voice.failures}."
    if finding.first:
        return f"{text}, against {rest} for the rest. {share}"
    if finding.added.rows == finding.inside.rows:
        return f"{text}, against {rest} for those that no finding so far covers. {share}"
    return f"{text}. {share} Setting earlier findings aside, it is {tally(finding.added)}, against {rest}."


def remarks(finding: Finding, voice: Voice) -> list[str]:
    """Further steps, look-alike features, and what narrows the finding's reach."""
    lines = [
        f"A further step: among the others, those {' and '.join(clause(p, voice) for p in by_feature(step.conditions).values())} "
        f"{voice.verb} {tally(step.added)}, against {percent(step.outside.value)}."
        for step in finding.steps
    ]
    if finding.goes_with:
        others = listing(clause((condition,), voice) for condition in finding.goes_with)
        lines.append(f"Goes with: nearly the same {voice.noun}s are those {others}. Any of these could be the cause.")
    if finding.test == "within groups":
        lines.append("It holds inside the groups, each compared with its own rate.")
    if finding.groups < 5 and finding.groups < finding.inside.events:
        lines.append(f"Its failures come from only {count(finding.groups, 'group')}.")
    return lines


def reach(search: Search, voice: Voice) -> str:
    """What a search that found nothing, or nothing more, could have shown."""
    overall = search.overall
    basis = f"{overall.events:,} of {count(overall.rows, voice.noun)}"
    if not overall.events:
        return f"None among {count(overall.rows, voice.noun)}, so there is nothing to explain."
    if not testable(search.problem.failed):
        return f"With {basis}, there is too little to compare for any test."
    text = "No further pattern passed the test." if search.findings else f"No pattern found ({basis})."
    if search.detectable is None:
        text += " This much data could hardly have shown one."
    elif not search.findings:
        text += (
            f" A slice of {percent(PROBE_SHARE)} of them would have shown from a rate of about "
            f"{percent(search.detectable)}, against {percent(overall.value)} overall."
        )
    if search.groups < min(FEW_GROUPS, overall.rows):
        text += f" With {count(search.groups, 'group')}, what is the same throughout a group could hardly be tested."
    elif overall.events < _FEW_FAILURES and search.detectable is not None:
        text += f" With so few {voice.failures}, only a very strong pattern could pass."
    return text


def condition_text(condition: Condition) -> str:
    """A condition as a filter on the table's columns."""
    if condition.value is None:
        return f"{condition.feature} is empty"
    value = condition.value
    return f"{condition.feature} {condition.op} {number(value).replace(',', '') if isinstance(value, float) else value}"
