"""Numbers and lists as they are written in sentences."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import ROUND_FLOOR, Context, Decimal


def count(number: int, singular: str, plural: str = "") -> str:
    """`1 image`, `1,200 images`."""
    plural = plural or f"{singular}s"
    return f"{number:,} {singular if number == 1 else plural}"


def listing(items: Iterable[object], most: int = 5) -> str:
    """`a, b and c`, or the first few and how many more."""
    names = [str(item) for item in items]
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def percent(share: float) -> str:
    """A share in percent. Only none reads 0%, and only all reads 100%."""
    distance = 100 * min(share, 1 - share)  # from the nearer end, in percent
    if 0 < distance < 0.05:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{100 * share:.1f}%" if 0 < distance < 2 else f"{100 * share:.0f}%"


def at_most(share: float) -> str:
    """An upper bound in percent, rounded up so that it stays one."""
    if share >= 0.1:
        steps = 100
    elif share >= 0.01:
        steps = 1000
    else:
        steps = 10_000
    return f"{100 * math.ceil(share * steps - 1e-9) / steps:g}%"


def number(value: float, digits: int = 10) -> str:
    """A number to at most `digits` significant digits, with thousands marked."""
    rounded = float(f"{value:.{digits}g}") + 0  # adding 0 turns -0.0 into 0.0
    return f"{rounded:,.15g}"


def rounded_down(value: float, digits: int) -> float:
    """For a score that must still read as under its threshold, or a threshold that must still keep its score."""
    return float(Context(digits, ROUND_FLOOR).plus(Decimal(str(value))))


def score_range(scores: Sequence[float]) -> str:
    """`0.601 to 0.799`, from scores in rising order."""
    lowest = number(rounded_down(scores[0], 3))
    highest = number(rounded_down(scores[-1], 3))
    return lowest if lowest == highest else f"{lowest} to {highest}"


def rough(value: float) -> str:
    """Three significant digits, but never fewer than the whole part has."""
    return number(value, max(3, len(f"{abs(value):.0f}")))


def sentence(text: str) -> str:
    """The text with a capital first, and its other letters as they are."""
    return text[:1].upper() + text[1:]


def plain_name(name: str) -> str:
    """A key under which two spellings of a class's name are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def natural(text: str) -> list[int | str]:
    """A key that puts part 9 before part 10."""
    pieces = re.split(r"(\d+)", text.casefold())  # every second one is a number
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def shown(value: float | None, spread: float | None = None) -> str:
    """A value to the third digit of its spread."""
    if value is None:
        return "–"
    if not spread:
        return number(value, 5)
    if spread < 1e-6 and abs(value) < 1e-3:  # as leak rates are, of which six decimals would show nothing
        return number(value, 4)
    decimals = min(6, max(0, 2 - math.floor(math.log10(spread))))
    return f"{value:,.{decimals}f}"
