"""Rows at a table's end that may be parts, or limits and statistics: the name is new, and the numbers are odd.

Structure cannot settle these, since the parts themselves are called by words. So the user is asked.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from flawlens.tables import summary_figures
from flawlens.tables.rows import ROWS_FOR_EACH_NAME, Row, rough_shape, rows_of

_MOST_ROWS = 12
_FEWEST_READINGS = 5
_COMPARED_ROWS = 200
_TELLING_COLUMNS = 8
_SIGNS = 4  # each row has about so many ways to look odd, which makes it that much likelier
_ODD = 0.1  # the chance at which a row's numbers raise doubt, if its name is new among a few others
_VERY_ODD = 0.005  # and that for all rows together, where each part has a name of its own
#: Coarse readings are often equal to their own statistics, so the title must help. It never decides alone.
_LIKE_A_STATISTIC = re.compile(
    r"m[ií]n|m[aá]x|med|moy|mit|gem|prom|av|st\.?d|range|[cp]pk?\b|[pq]\d|\d+ ?%", re.IGNORECASE
)
_NAMED_SO = 0.02  # the chance that a part has such a name


def at_end(readings: pl.DataFrame) -> list[str]:
    """The titles of the last rows, if those are in doubt."""
    if not _ends_with_a_name(readings):
        return []
    rows = rows_of(readings.tail(_MOST_ROWS + _COMPARED_ROWS))
    doubtful: Sequence[Row] = []
    for length in range(1, min(_MOST_ROWS, len(rows) // 2, len(rows) - _FEWEST_READINGS) + 1):
        last, earlier = rows[-length:], rows[:-length]
        if not all(_has_only_a_new_name(row, earlier) for row in last) or _is_numbered(last[0], earlier):
            continue
        if _are_odd(last, readings.head(-length), among_few_names=_have_few_names(earlier)):
            doubtful = last
    return [row.cells[0] or "" for row in doubtful]


def at_start(readings: pl.DataFrame) -> list[str]:
    """The same for the first rows. Limits stand there, and may be written just as a reading is.

    So one number cannot clear a name that never comes again among a few that do. At the end it can, since a log
    that grows has such a row whenever a new person starts.
    """
    if not _ends_with_a_name(readings.head(1)):
        return []
    doubtful = at_end(readings.reverse())[::-1]
    if doubtful or len(readings) <= _FEWEST_READINGS:
        return doubtful
    first, *later = rows_of(readings.head(_COMPARED_ROWS))
    is_alone = _has_only_a_new_name(first, later) and _have_few_names(later)
    return [first.cells[0] or ""] if is_alone and len(first.numbers) == 1 else []


def _ends_with_a_name(readings: pl.DataFrame) -> bool:
    """A quick test, which most tables fail."""
    return len(readings) > 0 and readings.width > 1 and not str(readings.item(-1, 0)).replace(".", "").isdecimal()


def _has_only_a_new_name(row: Row, earlier: Sequence[Row]) -> bool:
    """A part also has what the others have beside their numbers: a lot, a time or a verdict."""
    if not row.cells[0] or row.numeric[0] or not row.numbers:
        return False
    words = (column for column, cell in enumerate(row.cells) if cell and not row.numeric[column])
    return not any(
        rough_shape(row.cells[column]) == rough_shape(other.cells[column]) for column in words for other in earlier
    )


def _is_numbered(row: Row, earlier: Sequence[Row]) -> bool:
    """Whether a column counts the rows, on to this one."""
    columns = ([other.cells[column] or "" for other in (*earlier[-_FEWEST_READINGS:], row)] for column in row.numbers)
    counts = (map(float, cells) for cells in columns if all(map(str.isdecimal, cells)))
    return any({later - earlier for earlier, later in pairwise(count)} in ({1}, {-1}) for count in counts)


def _have_few_names(rows: Sequence[Row]) -> bool:
    return all(row.title for row in rows) and len({row.title for row in rows}) * ROWS_FOR_EACH_NAME <= len(rows)


def _are_odd(rows: Sequence[Row], readings: pl.DataFrame, *, among_few_names: bool) -> bool:
    """Whether each row is odd, and all together more so than parts are by chance."""
    if among_few_names:
        is_statistic = summary_figures.is_statistic(rows[0].numbers, readings, or_weaker=False)
        return is_statistic or all(_chance(row, readings) <= _ODD for row in rows)
    together = 1.0
    for row in rows:
        chance = _chance(row, readings) * (_NAMED_SO if _LIKE_A_STATISTIC.match(row.cells[0] or "") else 1)
        if chance >= _ODD:
            return False
        together *= _SIGNS * chance
    return together <= _VERY_ODD


def _chance(row: Row, readings: pl.DataFrame) -> float:
    return summary_figures.chance_of_reading(dict(list(row.numbers.items())[:_TELLING_COLUMNS]), readings)
