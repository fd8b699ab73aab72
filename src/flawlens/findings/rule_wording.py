"""Rules in plain words and real units."""

import math
from collections.abc import Collection
from enum import IntEnum

from flawlens.features.catalogue import FEATURES, NEAR
from flawlens.features.characteristic import Characteristic, Side
from flawlens.findings.rules import Level, Rule, by_feature, is_threshold
from flawlens.findings.terms import HUE_COLUMNS, Terms
from flawlens.words import number


class About(IntEnum):
    """What the conditions on one feature speak of, in the order in which a sentence names them."""

    CLASS = 0
    CHARACTERISTIC = 1
    OTHER_COLUMN = 2


_LEADS = {About.CLASS: "of", About.CHARACTERISTIC: "with", About.OTHER_COLUMN: "where"}
_ABSENT = {"nearest_distance": "other one in the image", "orientation": "long axis"}  # what a null means there is no
_HUES = {0: "red", 30: "orange", 60: "yellow", 120: "green", 180: "cyan", 230: "blue", 300: "magenta", 360: "red"}
_EDGES = {"position_x": ("left", "right"), "position_y": ("top", "bottom")}
_HUE_STEP = 10  # degrees
_WIDEST_HUE = 70  # degrees: a wider arc has no one name


def about(conditions: Rule, terms: Terms) -> About:
    name = conditions[0].feature
    if terms.characteristic(name):
        return About.CHARACTERISTIC
    if terms.is_class(name) and conditions[0].value is not None:
        return About.CLASS
    return About.OTHER_COLUMN


def side(conditions: Rule) -> Side | None:
    """The end of a characteristic that its one threshold selects."""
    characteristic = FEATURES.get(conditions[0].feature)
    if characteristic is None or not is_threshold(conditions):
        return None
    return characteristic.low if conditions[0].op == "<=" else characteristic.high


def title(name: str, terms: Terms) -> str:
    """A column's name on a chart's axis."""
    characteristic = terms.characteristic(name)
    if characteristic is None:
        return "class" if terms.is_class(name) else name
    _, unit = terms.scale(name)
    return f"{characteristic.title} ({unit.strip()})" if unit else characteristic.title


def value_text(value: float | Level, unit: str = "") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value
    return number(value) + unit


def subject(rule: Rule, terms: Terms, broad: Collection[str] = ()) -> str:
    """`faint, small defects (contrast up to 9 grey levels, area up to 80 px)`. `broad` features get no adjective."""
    measured = {name: part for name, part in by_feature(rule).items() if about(part, terms) is About.CHARACTERISTIC}
    ends = [side(part) for name, part in measured.items() if name not in broad]
    adjectives = ", ".join(dict.fromkeys(end.adjective for end in ends if end and end.adjective))
    if not adjectives:
        return f"{terms.plural} {clauses(rule, terms)}"
    others = tuple(condition for condition in rule if condition.feature not in measured)
    limits = ", ".join(_clause(part, terms) for part in measured.values())
    return " ".join(filter(None, [adjectives, terms.plural, clauses(others, terms), f"({limits})"]))


def clauses(rule: Rule, terms: Terms) -> str:
    """`of class crack with area up to 80 px`, `where shift is night and speed is over 3`."""
    words = []
    previous = None
    for part in sorted(by_feature(rule).values(), key=lambda part: about(part, terms)):
        current = about(part, terms)
        words.append("and" if current is previous else _LEADS[current])
        words.append(_clause(part, terms))
        previous = current
    return " ".join(words)


def _clause(conditions: Rule, terms: Terms) -> str:
    """The conditions on one feature, without the word that leads them in: `area up to 80 px`."""
    name = conditions[0].feature
    value = conditions[0].value
    characteristic = terms.characteristic(name)
    if characteristic:
        return _characteristic_clause(characteristic, conditions, terms)
    if value is None:
        return f"{name} has no value"
    if terms.is_class(name):
        return f"class {value}"
    return f"{name} is {_extent(conditions)}"


def _characteristic_clause(characteristic: Characteristic, conditions: Rule, terms: Terms) -> str:
    name = characteristic.name
    first = conditions[0]
    if first.value is None:
        return f"no {_ABSENT.get(name, characteristic.title)}"
    if name == "neighbour_distance" and is_threshold(conditions):
        return _neighbours(float(first.value), terms, present=first.op == "<=")
    if name == "contrast" and is_threshold(conditions):
        return _signed_contrast(float(first.value), above=first.op == ">")
    if name in _EDGES and first.op != "==":
        return _place(conditions, *_EDGES[name])
    if name in HUE_COLUMNS and first.op != "==":
        return f"{characteristic.title} {_arc(conditions, terms)}"
    return f"{characteristic.title} {_extent(conditions, *terms.scale(name))}"


def _extent(conditions: Rule, factor: float = 1, unit: str = "") -> str:
    """`night`, `up to 80 px`, `over 3 and up to 5`, `after 2026-01-05`."""
    limits = {condition.op: condition.value for condition in conditions if condition.value is not None}
    if factor != 1:
        limits = {op: float(f"{factor * float(limit):.4g}") for op, limit in limits.items()}
    if "==" in limits:
        return value_text(limits["=="], unit)
    words = []
    if ">" in limits:
        lead = "after" if isinstance(limits[">"], str) else "over"
        unit_here = "" if "<=" in limits else unit  # a band names its unit once
        words.append(f"{lead} {_limit_text(limits['>'], unit_here)}")
    if "<=" in limits:
        words.append(f"up to {_limit_text(limits['<='], unit)}")
    return " and ".join(words)


def _limit_text(limit: float | Level, unit: str) -> str:
    """A limit that is text is a point in time, in ISO 8601."""
    return limit.replace("T", " ") if isinstance(limit, str) else value_text(limit, unit)


def _neighbours(limit: float, terms: Terms, *, present: bool) -> str:
    """The paper's neighbour class is 0 for one that is near, 1 for one that is far and 2 for none."""
    factor, unit = terms.scale("length")
    reach = f"within {number(NEAR * factor)}{unit}" if limit < 1 else "in the image"
    return f"another one {reach}" if present else f"no other one {reach}"


def _place(conditions: Rule, start: str, end: str) -> str:
    """`their centre in the left 41% of the image`."""
    limits = {condition.op: 100 * float(condition.value or 0) for condition in conditions}
    if ">" not in limits:
        return f"their centre in the {start} {number(limits['<='])}% of the image"
    if "<=" not in limits:
        return f"their centre in the {end} {number(100 - limits['>'])}% of the image"
    return f"their centre {number(limits['>'])}% to {number(limits['<='])}% of the way from {start} to {end}"


def _signed_contrast(limit: float, *, above: bool) -> str:
    """A side that takes in both darker and brighter defects names both."""
    if limit == 0:
        return "a tone brighter than the surface" if above else "a tone no brighter than the surface"
    levels = f"{number(abs(limit))} grey levels"
    if limit < 0 and above:
        return f"a tone brighter than the surface or up to {levels} darker"
    if limit < 0:
        return f"a tone at least {levels} darker than the surface"
    if above:
        return f"a tone over {levels} brighter than the surface"
    return f"a tone darker than the surface or up to {levels} brighter"


def _arc(conditions: Rule, terms: Terms) -> str:
    """`from 340° to 20° (red)`: a range of hues, whichever column it was cut from.

    A limit may lie anywhere in a stretch of the circle that no row has, so the range ends at the rows that it selects.
    """
    start = -180.0 if conditions[0].feature.endswith("from_red") else 0.0
    limits = {condition.op: float(condition.value or 0) for condition in conditions}
    low = limits.get(">", start)
    high = limits.get("<=", start + 360)
    hues = terms.hues.get(conditions[0].feature)
    if hues is not None and len(selected := hues[(hues > limits.get(">", -math.inf)) & (hues <= high)]):
        low = max(low, _HUE_STEP * (math.ceil(selected.min() / _HUE_STEP) - 1))
        high = min(high, _HUE_STEP * (math.floor(selected.max() / _HUE_STEP) + 1))
    arc = f"from {number(low % 360)}° to {number(high % 360 or 360)}°"
    if high - low > _WIDEST_HUE:
        return f"{arc} (through red)" if low < 0 < high else arc
    middle = (low + high) / 2 % 360
    nearest = min(_HUES, key=lambda hue: abs(hue - middle))
    return f"{arc} ({_HUES[nearest]})"
