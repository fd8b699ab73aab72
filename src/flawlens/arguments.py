"""Checks on what users type, and its forms: lists, sizes and boxes."""

import re
from collections.abc import Sequence
from typing import Any, get_args

from flawlens.errors import InputError

LARGEST = 1e100  #: of any number that is read; beyond it, squares overflow


def names(given: str | Sequence[str]) -> list[str]:
    """Names given one by one, or with commas between."""
    items = [given] if isinstance(given, str) else given
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def flag(parameter: str) -> str:
    """A parameter's name on the command line."""
    return f"--{parameter.replace('_', '-')}"


def require(holds: bool, option: str, expected: str, found: object) -> None:
    if not holds:
        raise InputError(f"{option} must be {expected}, not {found}.")


def choice(option: str, value: object, kinds: object) -> None:
    require(value is None or value in get_args(kinds), option, " or ".join(get_args(kinds)), value)


def size(given: object, option: str) -> tuple[int, int] | None:
    """Width and height, from WxH or from one number for both."""
    if given is None:
        return None
    found = re.fullmatch(r"([1-9]\d*)(?:[x×]([1-9]\d*))?", str(given).lower().replace(" ", ""))
    require(bool(found), option, "like 1600x256", given)
    assert found
    return int(found[1]), int(found[2] or found[1])


def box(given: Any, option: str, least: int = 1) -> tuple[int, int, int, int]:
    try:
        numbers = re.split(r"[,;\s]+", given.strip("()[] ")) if isinstance(given, str) else given
        x, y, width, height = (round(float(one)) for one in numbers)
    except (ValueError, TypeError, OverflowError):
        x = y = width = height = 0
    expected = f"X,Y,W,H in pixels from the top left, with sides of {least} or more"
    require(min(x, y) >= 0 and min(width, height) >= least, option, expected, given)
    return x, y, width, height
