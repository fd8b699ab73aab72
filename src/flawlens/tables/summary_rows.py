"""Rows among a table's readings that are no part's: units and limits over them, and statistics under them.

They are told by their structure, so in any language: a title where the readings have a number, a time or a code.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from flawlens.runtime.arrays import Array
from flawlens.tables import doubtful_rows, summary_figures
from flawlens.tables.rows import FILE_NAME, ROWS_FOR_EACH_NAME, Row, has_digit, rough_shape, rows_of, shape
from flawlens.words import count, listing

_MOST_ROWS = 40  # at either end
_MOST_RUNS = 200  # under a header each; more would be slow to look through
_COMPARED_ROWS = 200  # of the readings next to them
_NEAREST_ROWS = 8  # these say what a column holds, since the other end may have titles of its own
_MOSTLY = 0.75
_FEWEST_READINGS = 2
_ROWS_AT_ANY_SIZE = 16  # a longer run of summaries is not longer than its readings
_MOST_BESIDE_FEW = 9  # summaries at one end, where there are far fewer readings
_MOST_BARE_ROWS = 6  # of statistics under no title
_UNIT = re.compile(
    r"[(\[].+[)\]]|([nµμumck]?(m|g|s|n|nm|pa|v|a|w|l|hz)|in|inch(es)?|mils?|microns?|px|pixels?|deg(rees?)?|rad"
    r"|°[cf]?|%|ppm|bar|psi|lbs?|rpm|sec|min|h|hr[bc]|pcs)[²³23]?(/\w+)?",
    re.IGNORECASE,
)
#: Structure cannot always tell these from the names of people or features in the same column.
_KNOWN_TITLE = re.compile(
    r"(nominal|target|[ul][sct]l|[+-]? ?tol(erance)?\.? ?[+-]?|nennma(ß|ss)|soll(wert)?|total|sum|mean|average):?",
    re.IGNORECASE,
)


class Readings(NamedTuple):
    rows: pl.Series  #: whether each row is a reading
    units: dict[str, str]  #: by column
    notes: list[str]
    doubtful: Sequence[str] = ()  #: the titles of kept rows that may as well be no part's


class _Run(NamedTuple):
    kept: Array
    units: dict[str, str]
    titles: dict[str, list[str]]  #: of the rows that are left out, by where they stand


def find(frame: pl.DataFrame, follows_empty_row: pl.Series, starts: Sequence[int] = (0,)) -> Readings:
    """Which rows of a table are its readings. Each run from one of the `starts` on has a header of its own."""
    if len(starts) > _MOST_RUNS:
        starts = (0,)
    spans = [slice(start, end) for start, end in pairwise([*starts, len(frame)])]
    runs = [_in_run(frame[span], follows_empty_row[span]) for span in spans]
    titles = {side: [title for run in runs for title in run.titles[side]] for side in runs[0].titles}
    notes = [_note(side, own) for side, own in titles.items() if own]
    first, last = (frame[spans[end]].filter(runs[end].kept) for end in (0, -1))
    doubtful = doubtful_rows.at_end(last) or doubtful_rows.at_start(first)
    kept = pl.Series(np.concatenate([run.kept for run in runs]))
    for own in (runs[0].titles["above"], runs[-1].titles["below"]):
        if len(own) > max(_MOST_BESIDE_FEW, 2 * kept.sum()):  # these may be the parts, and the rest their summary
            doubtful += own
    return Readings(kept, runs[0].units, notes, doubtful)


def _in_run(frame: pl.DataFrame, follows_empty_row: pl.Series) -> _Run:
    precedes_empty_row = follows_empty_row.shift(-1, fill_value=False)
    above = _last_rows(frame.reverse(), precedes_empty_row.reverse(), are_first=True)[::-1]
    below = _last_rows(frame.slice(len(above)), follows_empty_row.slice(len(above)), are_first=False)
    end = len(frame) - len(below)
    while frame.width == 1 and end > len(above) and frame.item(end - 1, 0) is None:
        end -= 1  # the empty rows before a summary are no missing readings
    subtotals = _subtotals(frame[len(above) : end])
    kept = np.zeros(len(frame), bool)
    kept[len(above) : end] = ~subtotals.to_numpy()
    titles = {
        "above": [row.title for row in above],
        "among": frame[len(above) : end].to_series().filter(subtotals).to_list(),
        "below": [row.title for row in below],
    }
    return _Run(kept, _units(above, frame.columns), titles)


def find_labels(frame: pl.DataFrame) -> Readings:
    """Which rows of a table of labels are no totals. An image may be called anything, so a title is not enough."""
    sample = frame.tail(_MOST_BARE_ROWS + _COMPARED_ROWS)
    rows = rows_of(sample)
    totals: list[Row] = []
    for start in range(max(_FEWEST_READINGS, len(rows) - _MOST_BARE_ROWS), len(rows)):
        block = _Block(rows=rows[start:], readings=rows[:start], all_readings=frame.head(start - len(rows)))
        if block.is_total_of_labels():
            totals = block.rows
            break
    notes = [_note("below", [row.title for row in totals])] if totals else []
    return Readings(pl.int_range(len(frame), eager=True) < len(frame) - len(totals), {}, notes)


def is_unit(cell: str) -> bool:
    return _UNIT.fullmatch(cell) is not None


def _note(side: str, titles: list[str]) -> str:
    names = listing(dict.fromkeys(title[:40] or "(no title)" for title in titles), 8)
    return f"{count(len(titles), 'row')} {side} the readings, left out as no part's: {names}".rstrip(".") + "."


def _units(above: list[Row], names: list[str]) -> dict[str, str]:
    """From the row with the most of them. A title in the first column may stand beside them."""

    def units_in(row: Row) -> dict[str, str]:
        units = {name: cell for name, cell in zip(names, row.cells, strict=True) if cell and is_unit(cell)}
        return {} if any(row.numeric) else {name: cell.strip("()[] ") for name, cell in units.items()}

    return max(map(units_in, above), key=len, default={})


def _last_rows(frame: pl.DataFrame, set_off: pl.Series, *, are_first: bool) -> list[Row]:
    """The longest run of summaries at the end of a table, which has been turned round if they `are_first`."""
    sampled = _MOST_ROWS + _COMPARED_ROWS
    rows = rows_of(frame.tail(sampled), set_off.tail(sampled))
    shapes = [shape(row.cells[0]) for row in rows]
    longest = min(_MOST_ROWS, max(_ROWS_AT_ANY_SIZE, len(frame) // 2))
    for start in range(max(_FEWEST_READINGS, len(rows) - longest), len(rows)):
        block = _Block(rows=rows[start:], readings=rows[:start], all_readings=frame.head(start - len(rows)))
        stands_apart = rows[start].set_off or set(shapes[start:]).isdisjoint(set(shapes[:start]) - {""})
        if stands_apart and (block.is_summary() or (are_first and block.is_second_header())):
            return block.rows
        if not are_first and block.is_worked_out():
            return block.rows
    return []


@dataclass(frozen=True, kw_only=True)
class _Block:
    """Some last rows, and the readings that would be left without them."""

    rows: list[Row]
    readings: list[Row]  #: the last of them
    all_readings: pl.DataFrame

    def is_summary(self) -> bool:
        first = self.rows[0]
        if not first.title and self._is_set_off and not self._has_keys_of_readings(first):
            return self._are_bare_statistics() or self._has_later_title()
        if not self._has_new_titles() or self._is_mostly_readings():
            return False
        if first.title:
            return self._is_titled_summary(first)
        if first.cells[0] and not first.numeric[0] and self._has_few_shapes_of_key:  # as 25%, Q1 or 30 rows
            return first.is_one_cell or (len(self.rows) > 1 and self._are_statistics())
        lacks_key = self._is_keyed and first.cells[0] is None
        return lacks_key and not self._has_labels(first) and _is_statistic(first, self.all_readings)

    def is_worked_out(self) -> bool:
        """Whether the figures alone show that the rows are statistics, wherever their titles stand."""
        if len(self.rows) > _MOST_BARE_ROWS or (self._is_keyed and self._has_keys_of_readings(self.rows[0])):
            return False
        if not summary_figures.is_no_reading(self.rows[0].fractions, self.all_readings.tail(_COMPARED_ROWS)):
            return False
        return _is_statistic(self.rows[0], self.all_readings) and self._are_statistics()

    def is_total_of_labels(self) -> bool:
        """A total by its title or its figures or, under the names of files, a row that lacks cells."""
        if any(row.cells[0] and not row.title for row in self.rows) or not self._has_new_titles():
            return False
        first = self.rows[0]
        if first.numbers and _KNOWN_TITLE.fullmatch(first.title):
            return True
        if _is_statistic(first, self.all_readings) and summary_figures.is_no_reading(first.numbers, self.all_readings):
            return True
        empty = [column for column, cell in enumerate(first.cells) if column and cell is None]
        lacks_a_cell = any(row.cells[column] for row in self.readings for column in empty)
        return lacks_a_cell and all(FILE_NAME.fullmatch(row.cells[0] or "") for row in self.readings)

    def _is_titled_summary(self, first: Row) -> bool:
        stands_out = self._never_has_new_words(first.title_column)
        if _KNOWN_TITLE.fullmatch(first.title) or (stands_out and (self._is_set_off or first.is_one_cell)):
            return True
        if self._has_labels(first):
            return False
        if has_digit(first.title) and any(first.numeric):  # as "Lot B 1" and "Mean (n=30)" both have
            return self._are_statistics() if self._is_keyed else self._are_plainly_statistics()
        if self._is_keyed:
            return True
        if not stands_out:
            return self._are_plainly_statistics()
        several_titles = len({row.title for row in self.rows} - {""}) > 1
        return several_titles or self._lacks_a_label(first) or self._starts_with_a_sure_statistic()

    def is_second_header(self) -> bool:
        """Words where the readings have numbers. One word alone must be a unit: it may be a gauge's error."""
        row = self.rows[0]
        if len(self.rows) == 1 and len(row.cells) > 1 and not any(row.cells):
            return True  # dashes for units
        if any(row.numeric) or (has_digit(row.cells[0]) and not row.title and not is_unit(row.cells[0] or "")):
            return False
        words = {cell for column, cell in enumerate(row.cells) if cell and self._holds_numbers(column)}
        return self._has_new_titles() and (len(words) > 1 or any(map(is_unit, words)))

    @property
    def _nearest(self) -> list[Row]:
        return self.readings[-_NEAREST_ROWS:]

    @property
    def _is_set_off(self) -> bool:
        """An empty row says nothing where the readings have them too."""
        return self.rows[0].set_off and not any(row.set_off for row in self._nearest[1:])

    @property
    def _is_keyed(self) -> bool:
        """Whether the first column numbers or dates the readings, and is none itself."""
        return len(self.rows[0].cells) > 1 and self._holds_digits(0) and not self._is_measured(0)

    @property
    def _has_few_shapes_of_key(self) -> bool:
        """Serial numbers that mix letters and digits have many, so that a new one says nothing."""
        shapes = Counter(rough_shape(row.cells[0]) for row in self.readings)
        return min(shapes.values()) >= ROWS_FOR_EACH_NAME

    def _is_measured(self, column: int) -> bool:
        return any(row.numeric[column] and re.search("[.,]", row.cells[column] or "") for row in self._nearest)

    def _holds_digits(self, column: int) -> bool:
        return sum(has_digit(row.cells[column]) for row in self._nearest) >= _MOSTLY * len(self._nearest)

    def _holds_numbers(self, column: int) -> bool:
        filled = [row for row in self._nearest if row.cells[column]]
        return sum(bool(row.numeric[column]) for row in filled) >= _MOSTLY * len(filled) > 0

    def _never_has_new_words(self, column: int) -> bool:
        """Whether a column has numbers, codes, or a few names again and again."""
        cells = [row.cells[column] for row in self.readings]
        return self._holds_digits(column) or len(set(cells)) * ROWS_FOR_EACH_NAME <= len(cells)

    def _has_keys_of_readings(self, row: Row) -> bool:
        if not self._is_keyed and row.numeric[row.title_column]:
            return False
        return rough_shape(row.cells[0]) in {rough_shape(reading.cells[0]) for reading in self.readings} - {""}

    def _has_new_titles(self) -> bool:
        """Whether no row is named as a reading is. A name that goes on for rows is a new lot or machine."""
        first = self.rows[0]
        column = first.title_column if first.title else 0
        if rough_shape(first.cells[column]) in {rough_shape(row.cells[column]) for row in self.readings} - {""}:
            return False
        if self._is_keyed and self._is_spelled_as_keys(first.title):
            return False
        known = {shape(row.cells[0]) for row in self.readings} - {""}
        if any(shape(row.cells[0]) in known for row in self.rows if self._is_keyed or not row.numeric[0]):
            return False
        titles = [shape(row.title) for row in self.rows if row.title]
        return 2 * len(set(titles)) > len(titles) or not titles

    def _is_mostly_readings(self) -> bool:
        """As after an empty row and a gauge's word for an error. Under a title of its own, one number is none."""
        return sum(map(self._looks_like_a_reading, self.rows)) > len(self.rows) / 2

    def _looks_like_a_reading(self, row: Row) -> bool:
        return bool(row.cells[0]) and not row.title and (bool(row.numeric[0]) or self._has_keys_of_readings(row))

    def _are_bare_statistics(self) -> bool:
        """A reading may happen to be the mean, but then those after it are no statistics."""
        like_readings = (row for row in self.rows if row.cells[0] and not row.title)
        are_statistics = (_is_statistic(row, self.all_readings, or_weaker=True) for row in like_readings)
        return _is_statistic(self.rows[0], self.all_readings) and all(are_statistics)

    def _are_statistics(self) -> bool:
        return all(_is_statistic(row, self.all_readings, or_weaker=True) for row in self.rows)

    def _are_plainly_statistics(self) -> bool:
        """Where the titles may be parts' names, every row must be one, and one must be no likely reading."""
        are_no_readings = (summary_figures.is_no_reading(row.numbers, self.all_readings) for row in self.rows)
        return self._are_statistics() and (
            self._is_set_off or (self._starts_with_a_sure_statistic() and any(are_no_readings))
        )

    def _starts_with_a_sure_statistic(self) -> bool:
        return summary_figures.is_statistic_beyond_chance(self.rows[0].numbers, self.all_readings)

    def _has_later_title(self) -> bool:
        """As in a block that starts with 3s or 95%."""
        if not self._is_keyed or self.rows[0].cells[0] is None or self._is_mostly_readings():
            return False
        return not any(map(self._has_keys_of_readings, self.rows))

    def _is_spelled_as_keys(self, title: str) -> bool:
        """Among serial numbers such as 0A7F and C3E1, one may happen to have no digit."""
        keys = [row.cells[0] or "" for row in self.readings]
        return {len(key) for key in keys[-_NEAREST_ROWS:]} == {len(title)} and set(title) <= set("".join(keys))

    def _has_labels(self, row: Row) -> bool:
        """Whether a row has a lot, a time or a verdict as the readings do, so that it is a part with an odd name."""
        later = range(row.title_column + 1, len(row.cells))
        return any(
            rough_shape(row.cells[column]) in {rough_shape(reading.cells[column]) for reading in self.readings}
            for column in later
            if row.cells[column] and not self._holds_numbers(column)
        )

    def _lacks_a_label(self, row: Row) -> bool:
        """Whether a row leaves a number, time or name empty that every reading has."""
        empty = (column for column, cell in enumerate(row.cells) if cell is None and not self._is_measured(column))
        return any(all(reading.cells[column] for reading in self._nearest) for column in empty)


def _is_statistic(row: Row, readings: pl.DataFrame, *, or_weaker: bool = False) -> bool:
    return summary_figures.is_statistic(row.numbers, readings, or_weaker=or_weaker)


def _subtotals(frame: pl.DataFrame) -> pl.Series:
    """Whether each row has the title of one that is a statistic of the first group of readings."""
    keys = frame.to_series().cast(pl.String).fill_null("")
    # A spreadsheet's own are called by the group and a word, as "A Total" is, and end with "Grand Total".
    first_keys = keys.head(_COMPARED_ROWS).unique(maintain_order=True)
    if len(first_keys) > 1 and first_keys[1].startswith(first_keys[0] + " "):
        word = first_keys[1].removeprefix(first_keys[0])
        is_titled = keys.str.ends_with(word)
    else:
        is_titled = ~keys.str.contains(r"\d|^$")
    nothing = pl.repeat(False, len(frame), eager=True)
    if not 0 < is_titled.sum() < len(frame) / 2:
        return nothing
    start = is_titled.arg_true()[0]
    length = is_titled.slice(start).rle().struct.field("len")[0]
    rows = rows_of(frame.slice(start, min(length, _MOST_ROWS)))
    last_words = keys.str.extract(r"(\S+)$")
    has_same_title = is_titled & last_words.is_in(last_words.slice(start, length).implode())
    comes_again = has_same_title.sum() > length
    return has_same_title if comes_again and any(_is_statistic(row, frame.head(start)) for row in rows) else nothing
