"""The limits that the user knows, as typed and as they apply to a study's variables."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.exploration.salient.study import Study, Variable
from flawlens.inputs import Names
from flawlens.words import listing

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_LIMIT = re.compile(rf"(?P<name>.+?)\s*=\s*(?P<low>{_NUMBER})?\s*:\s*(?P<high>{_NUMBER})?\s*", re.IGNORECASE)


class Bounds(NamedTuple):
    """An open side is infinite."""

    low: float
    high: float


def parse_limits(given: Names) -> dict[str, Bounds]:
    limits = {}
    for text in arguments.names(given):
        parts = _LIMIT.fullmatch(text)
        if not parts or not (parts["low"] or parts["high"]):
            raise InputError(f"--limits must be like gap=3.5:4.5 or brightness=80:, with decimal points, not {text}.")
        low = float(parts["low"] or -math.inf)
        high = float(parts["high"] or math.inf)
        arguments.require(low <= high, f"--limits {parts['name']}", "the lower limit and then the upper", text)
        limits[parts["name"]] = Bounds(low, high)
    return limits


def by_variable(study: Study, given: Mapping[str, Bounds]) -> dict[str, Bounds]:
    """A name means a variable, or else all of a family. A variable's own limits come before its family's."""
    limits: dict[str, Bounds] = {}
    for name, bounds in given.items():
        named = [key for key in study.variables if key.lower() == name.lower()]
        family = [key for key, variable in study.variables.items() if _quantity(variable) == name.lower()]
        if named:
            limits |= dict.fromkeys(named, bounds)
        elif family:
            limits = dict.fromkeys(family, bounds) | limits
        else:
            raise InputError(f"--limits: {name} is not one of the measures ({listing(study.variables, 20)}).")
    return limits


def _quantity(variable: Variable) -> str:
    """`gap`, of the family `gap in mm`."""
    return (variable.family or "").partition(" in ")[0].lower()
