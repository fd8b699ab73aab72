"""Rows of a class's name, perhaps a score, and two corners in pixels, as the common mAP scripts take them."""

from collections.abc import Sequence

from flawlens.imaging.samples import Region
from flawlens.labels.formats.text_rows import TextRow, number

FORMAT = "text with corners"

_CORNERS = 4
_DIFFICULT = "difficult"  # as in Pascal VOC, such objects count
_LAYOUT = "a name, perhaps a score from 0 to 1, and left, top, right and bottom in pixels"


def regions(rows: Sequence[TextRow]) -> list[Region]:
    """A region for each row. A name may have spaces and numbers in it, so rows are read from their end."""
    cells = [row.cells[:-1] if row.cells[-1] == _DIFFICULT else row.cells for row in rows]
    endings = [[number(cell) for cell in own[1:][-_CORNERS - 1 :]] for own in cells]
    if all(ending and all(map(_is_score, ending)) for ending in endings):
        raise rows[0].error(f"its coordinates look like shares of the image. Expected {_LAYOUT}")
    score_place = _score_place(endings)
    return [_region(row, own, score_place) for row, own in zip(rows, cells, strict=True)]


def _score_place(endings: Sequence[list[float | None]]) -> int | None:
    """Where among the last five numbers most rows have a score: before the corners, after them, or nowhere."""
    scored = [ending for ending in endings if len(ending) > _CORNERS and None not in ending]
    for place in (_CORNERS, 0):
        if 2 * sum(_is_score(ending[place]) for ending in scored) > len(endings):
            return place
    return None


def _is_score(value: float | None) -> bool:
    return value is not None and 0 <= value <= 1


def _region(row: TextRow, cells: list[str], score_place: int | None) -> Region:
    expected = _CORNERS if score_place is None else _CORNERS + 1
    words = cells[:-expected]
    values = [value for value in map(number, cells[-expected:]) if value is not None]
    # A name may end in one number, as `type 2` does. But before bare corners, that could be a score in percent.
    numbers_in_name = sum(number(word) is not None for word in words[1:])
    if not words or len(values) < expected or numbers_in_name > expected - _CORNERS:
        raise row.error(f"expected {_LAYOUT}, found '{row.shown}'")
    score = None if score_place is None else values.pop(score_place)
    if score is not None and not _is_score(score):
        raise row.error(f"its score, {score:g}, is not from 0 to 1")
    left, top, right, bottom = values
    if right < left or bottom < top:
        raise row.error(f"its second corner lies before its first. Is that a width and a height? Expected {_LAYOUT}")
    return Region(" ".join(words), (left, top, right - left, bottom - top), None, score)
