"""The names by which a column says what it stands for. Case and a clash with one of ours make no difference."""

import re
from collections.abc import Iterable

from flawlens.tables.clashes import users_name

_NUMBER = r"[ _-]?(id|no|nr|number|serial)?\.?"

GROUP = "group"
PART = rf"(part|serial|sn|piece|specimen){_NUMBER}"
#: These say one part even with many rows each, where a part_number may be a type of part.
ONE_PART = "part|serial|part[ _-]?id"
#: These may as well be a machine, a subgroup or a line of a drawing, so they count only with a few rows each.
MAYBE_PART = rf"(sample|item|unit){_NUMBER}"
LOT = rf"(lot|batch|charge){_NUMBER}"
IMAGE = "image"
#: One camera's image, or a file.
ANY_IMAGE = r"image(_.+)?|file(_?name)?"
COUNTER = "timestamp|time|frame|sequence|order"
TIME_OF_DAY = r"time( of day|[ _]?stamp)?|(uhr)?zeit|heure|h?ora"
#: What each row of a long table measures, the surest name first.
MEASUREMENTS = ("measurement", "feature", "characteristic", "dimension", "parameter", "merkmal")
#: The reading in each row of a long table, the surest name first.
VALUES = ("value", "actual", "reading", "result")
UNIT = "unit"
POSITIONS = (("x", "y"), ("position_x", "position_y"), ("pos_x", "pos_y"), ("column", "row"), ("position",))


def is_called(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, users_name(name), re.IGNORECASE) is not None


def first_called(names: Iterable[str], *patterns: str) -> str | None:
    """The name that fits the earliest of the patterns. One that was not renamed goes before one that was."""
    in_order = sorted(names, key=lambda name: name != users_name(name))
    return next((name for pattern in patterns for name in in_order if is_called(name, pattern)), None)
