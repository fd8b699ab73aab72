"""What a count asks of the page's viewer, so that it lists the rows that were counted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias
from urllib.parse import urlencode

#: By column, the wanted value, or several of which any will do.
Filter: TypeAlias = Mapping[str, object]

#: Keeps the first row of each part, for a count of parts.
PER_PART: Filter = {"_per_part": 1}


class Selection(NamedTuple):
    """Rows that no filter on columns could name. The viewer is given them by a key."""

    text: str
    rows: Sequence[int]  #: their places in its list


def selected(key: str) -> Filter:
    return {"_rows": key}


def address(**wanted: object) -> str:
    """The link that shows the rows with these values. A list stands for any of its values."""
    return f"#view?{urlencode(wanted, doseq=True)}"
