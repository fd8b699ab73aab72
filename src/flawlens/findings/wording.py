"""Findings in plain words and real units."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from flawlens.features.catalogue import FEATURES, Side
from flawlens.findings.rules import Condition, Rule, by_feature
from flawlens.findings.search import PROBE_SHARE, Association, Search, testable
from flawlens.statistics.intervals import Rate
from flawlens.tables.columns import FEW_GROUPS
from flawlens.words import count, listing, number, percent, sentence

CLASS_COLUMNS = ("label", "predicted_label")

_FEW_FAILURES = 15
_LEADS = ("of", "with", "where")
_ABSENT = {"nearest_distance": "other one in the image", "orientation": "long axis"}
_HUES = {0: "red", 30: "orange", 60: "yellow", 120: "green", 180: "cyan", 230: "blue", 300: "magenta", 360: "red"}


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The words for one target."""

    title: str
    noun: str  #: one row
    verb: str  #: what the failing rows do
    failures: str
    ours: bool = True  #: columns of the catalogue's names are the catalogue's
    mm_per_pixel: float | None = None
    two_level: bool = False  #: the images are black and white, so no advice about light applies
    scored: bool = True  #: the predictions have confidences

    def scale(self, name: str) -> tuple[float, str]:
        return FEATURES[name].scale(self.mm_per_pixel) if self.ours and name in FEATURES else (1.0, "")


TERMS = {
    "missed": Terms(title="Missed defects", noun="defect", verb="are missed", failures="misses"),
    "misclassified": Terms(
        title="Wrong class", noun="found defect", verb="get the wrong class", failures="wrong classes"
    ),
    "poorly_outlined": Terms(
        title="Poor outlines", noun="found defect", verb="are poorly outlined", failures="poor outlines"
    ),
    "false_alarm": Terms(title="False alarms", noun="prediction", verb="are false alarms", failures="false alarms"),
    "newly_missed": Terms(
        title="Where the new model is worse", noun="defect", verb="are newly missed", failures="new misses"
    ),
}


def side(conditions: Rule) -> Side | None:
    """The end of a characteristic that its one threshold selects."""
    name, op = conditions[0].feature, conditions[0].op
    if name not in FEATURES or len(conditions) > 1 or op == "==":
        return None
    return FEATURES[name].low if op == "<=" else FEATURES[name].high


def title(name: str, terms: Terms) -> str:
    """A column's name on a chart's axis."""
    if not terms.ours or name not in FEATURES:
        return "class" if terms.ours and name in CLASS_COLUMNS else name
    unit = terms.scale(name)[1].strip()
    return FEATURES[name].title + (f" ({unit})" if unit else "")


def value_text(value: Any, unit: str = "") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.replace("T", " ") if unit == "time" else value if isinstance(value, str) else number(value) + unit


def _extent(conditions: Rule, factor: float, unit: str) -> str:
    """`up to 80 px`, `over 3`, `over 3 and up to 5`."""
    first = conditions[0]
    timed = isinstance(first.value, str) and first.op != "=="
    limits = {each.op: each.value for each in conditions}
    if factor != 1:
        limits = {op: float(f"{factor * float(limit or 0):.4g}") for op, limit in limits.items()}
    values = {op: value_text(limit, "time" if timed else unit) for op, limit in limits.items()}
    if len(values) == 2:
        values[">"] = values[">"].removesuffix(unit)
    leads = {">": "after " if timed else "over ", "<=": "up to ", "==": ""}
    return " and ".join(lead + values[op] for op, lead in leads.items() if op in values)


def _signed_contrast(limit: float, op: str) -> str:
    """A side that takes in both darker and brighter defects names both."""
    if not limit:
        return "a tone brighter than the surface" if op == ">" else "a tone no brighter than the surface"
    levels, tone = f"{number(abs(limit))} grey levels", "darker" if limit < 0 else "brighter"
    if (limit < 0) == (op == "<="):
        return f"a tone {'at least' if limit < 0 else 'over'} {levels} {tone} than the surface"
    return f"a tone {'brighter' if limit < 0 else 'darker'} than the surface or up to {levels} {tone}"


def _arc(conditions: Rule) -> str:
    """`from 340° to 20° (red)`: a range of hues, whichever column it was cut from."""
    start = -180.0 if conditions[0].feature.endswith("from_red") else 0.0
    limits = {">": start, "<=": start + 360} | {each.op: float(each.value or 0) for each in conditions}
    low, high = limits[">"], limits["<="]
    arc = f"from {number(low % 360)}° to {number(high % 360 or 360)}°"
    if high - low > 70:
        return f"{arc} (through red)" if low < 0 < high else arc
    return f"{arc} ({_HUES[min(_HUES, key=lambda hue: abs(hue - (low + high) / 2 % 360))]})"


def clause(conditions: Rule, terms: Terms) -> tuple[str, str]:
    """The conditions on one feature, after the word that leads them in: (`with`, `area up to 80 px`)."""
    name, value = conditions[0].feature, conditions[0].value
    feature = FEATURES.get(name) if terms.ours else None
    if value is None:
        absent = _ABSENT.get(name, feature and feature.title)
        return ("with", f"no {absent}") if feature else ("where", f"{name} has no value")
    if terms.ours and name in CLASS_COLUMNS:
        return "of", f"class {value}"
    if feature and name == "neighbour_distance" and len(conditions) == 1 and conditions[0].op != "==":
        factor, unit = terms.scale("length")
        reach = f"within {number(100 * factor)}{unit}" if float(value) < 1 else "in the image"
        return "with", f"{'another' if conditions[0].op == '<=' else 'no other'} one {reach}"
    if feature and name == "contrast" and len(conditions) == 1 and conditions[0].op != "==":
        return "with", _signed_contrast(float(value), conditions[0].op)
    if feature and name.endswith(("hue_mean", "hue_from_red")) and conditions[0].op != "==":
        return "with", f"{feature.title} {_arc(conditions)}"
    if feature is None:
        return "where", f"{name} is {_extent(conditions, 1, '')}"
    return "with", f"{feature.title} {_extent(conditions, *terms.scale(name))}"


def clauses(rule: Rule, terms: Terms) -> str:
    """`of class crack with area up to 80 px`, `where shift is night and speed is over 3`."""
    parts = sorted((clause(part, terms) for part in by_feature(rule).values()), key=lambda p: _LEADS.index(p[0]))
    pairs = zip(["", *(lead for lead, _ in parts)], parts, strict=False)
    return " ".join(f"{'and' if lead == last else lead} {text}" for last, (lead, text) in pairs)


def subject(rule: Rule, terms: Terms, broad: Collection[str] = ()) -> str:
    """`faint, small defects (contrast up to 9 grey levels, area up to 80 px)`. `broad` features get no adjective."""
    measured = [part for part in by_feature(rule).values() if clause(part, terms)[0] == "with"]
    ends = [side(part) for part in measured if part[0].feature not in broad]
    adjectives = ", ".join(dict.fromkeys(end.adjective for end in ends if end and end.adjective))
    noun = terms.noun.removeprefix("found ") + "s"
    if not adjectives:
        return f"{noun} {clauses(rule, terms)}"
    others = tuple(condition for condition in rule if not any(condition in part for part in measured))
    limits = ", ".join(clause(part, terms)[1] for part in measured)
    return " ".join(filter(None, [adjectives, noun, clauses(others, terms), f"({limits})"]))


def tally(rate: Rate) -> str:
    return f"{count(rate.events, 'time')} in {rate.rows:,} ({percent(rate.value)})"


def headline(finding: Association, terms: Terms) -> str:
    """The finding in two or three sentences."""
    text = f"{sentence(subject(finding.conditions, terms, finding.broad))} {terms.verb} {tally(finding.inside)}"
    rest, share = percent(finding.outside.value), f"That is {percent(finding.share)} of all {terms.failures}."
    if finding.first:
        return f"{text}, against {rest} for the rest. {share}"
    if finding.added.rows == finding.inside.rows:
        return f"{text}, against {rest} for those that no finding so far covers. {share}"
    return f"{text}. {share} Setting earlier findings aside, it is {tally(finding.added)}, against {rest}."


def remarks(finding: Association, terms: Terms) -> list[str]:
    """Further steps, look-alike features, and what narrows the finding's reach."""
    lines = [
        f"A further step: among the others, those {clauses(step.conditions, terms)} "
        f"{terms.verb} {tally(step.added)}, against {percent(step.outside.value)}."
        for step in finding.steps
    ]
    if finding.goes_with:
        others = listing(clauses((condition,), terms) for condition in finding.goes_with)
        lines.append(f"Goes with: nearly the same {terms.noun}s are those {others}. Any of these could be the cause.")
    if resampled := [rival for rival in finding.rivals if rival.share]:
        others = "; ".join(
            f"those {clauses(rival.conditions, terms)}, in {percent(rival.share)}" for rival in resampled
        )
        lines.append(f"On resamples of these groups another feature would win: {others}.")
    for rival in (rival for rival in finding.rivals if rival.at):
        lines.append(f"At {listing(rival.at)} another feature would win: those {clauses(rival.conditions, terms)}.")
    if finding.test == "within groups":
        lines.append("It holds inside the groups, each compared with its own rate.")
    if finding.groups < 5 and finding.groups < finding.inside.events:
        lines.append(f"Its failures come from only {count(finding.groups, 'group')}.")
    return lines


def reach(search: Search, terms: Terms) -> str:
    """What a search that found nothing, or nothing more, could have shown."""
    overall = search.overall
    basis = f"{overall.events:,} of {count(overall.rows, terms.noun)}"
    if not overall.rows:
        return f"There are no {terms.noun}s, so there is nothing to explain."
    if not overall.events:
        return f"None among {count(overall.rows, terms.noun)}, so there is nothing to explain."
    if overall.events == overall.rows:
        return f"All {count(overall.rows, terms.noun)} {terms.verb}, so there is nothing to compare them with."
    if not testable(search.problem.failed):
        return f"With {basis}, there is too little to compare for any test."
    text = "No further pattern passed the test." if search.associations else f"No pattern found ({basis})."
    if search.detectable is None:
        text += " This much data could hardly have shown one."
    elif not search.associations and search.problem.control is None:
        text += (
            f" To show in this much data, {percent(PROBE_SHARE)} of them would have to fail about "
            f"{percent(search.detectable)} of the time, against {percent(overall.value)} overall."
        )
    if search.groups < min(FEW_GROUPS, overall.rows):
        text += f" With {count(search.groups, 'group')}, what is the same throughout a group could hardly be tested."
    elif overall.events < _FEW_FAILURES and search.detectable is not None:
        text += f" With so few {terms.failures}, only a very strong pattern could pass."
    return text


def condition_text(condition: Condition) -> str:
    """A condition as a filter on the table's columns."""
    if condition.value is None:
        return f"{condition.feature} is empty"
    value = condition.value
    return f"{condition.feature} {condition.op} {number(value).replace(',', '') if isinstance(value, float) else value}"
