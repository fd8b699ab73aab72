"""A row of cells as it is written: its title, its numbers, and the shape of its names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from flawlens.tables.cells import NO_VALUE, is_number

ROWS_FOR_EACH_NAME = 5  # with fewer, a new name at the end is no surprise
_TELLING_COLUMNS = 3
FILE_NAME = re.compile(r".*\.(jpe?g|png|bmp|tiff?|webp|jp2|p[gp]m|npy)", re.IGNORECASE)
_PRECISE = re.compile(r"(?=.*[.,]).*[1-9]([.,]?\d){2}")  # a fraction of three significant digits


@dataclass(frozen=True, kw_only=True)
class Row:
    cells: Sequence[str | None]
    numeric: Sequence[bool | None]
    set_off: bool  #: by an empty row, on the side of the readings

    @property
    def numbers(self) -> dict[int, str]:
        return {column: cell for column, cell in enumerate(self.cells) if cell and self.numeric[column]}

    @property
    def fractions(self) -> dict[int, str]:
        """Its first numbers that are no counts, and have too many digits to be a statistic by chance."""
        with_decimals = [(column, cell) for column, cell in self.numbers.items() if _PRECISE.search(cell)]
        return dict(with_decimals[:_TELLING_COLUMNS])

    @property
    def is_one_cell(self) -> bool:
        return sum(map(bool, self.cells)) == 1 < len(self.cells)

    @property
    def title_column(self) -> int:
        return next((column for column, cell in enumerate(self.cells) if cell), 0)

    @property
    def title(self) -> str:
        """Its first cell, if that is words."""
        cell = self.cells[self.title_column] or ""
        is_words = not has_digit(cell) or (not cell[0].isdigit() and re.search("[ :=]", cell))
        return cell if is_words and not self.numeric[self.title_column] and not FILE_NAME.fullmatch(cell) else ""


def has_digit(cell: str | None) -> bool:
    return re.search(r"\d", cell or "") is not None


def shape(cell: str | None) -> str:
    """P17 has the shape of P1."""
    return re.sub(r"\d+", "0", cell or "")


def rough_shape(cell: str | None) -> str:
    """Lot B 1 has that of Lot A 30, and 1 Mar that of 29 Feb."""
    return re.sub(r"[^\W\d]+", "a", shape(cell)) if has_digit(cell) else shape(cell)


def rows_of(frame: pl.DataFrame, set_off: pl.Series | None = None) -> list[Row]:
    if set_off is None:
        set_off = pl.repeat(False, len(frame), eager=True)
    cells = pl.concat([column.cast(pl.String) for column in frame])
    cells = cells.set(cells.str.contains(NO_VALUE).fill_null(False), None)
    texts = cells.to_list()
    numeric = is_number(cells).to_list()
    height = len(frame)
    return [Row(cells=texts[row::height], numeric=numeric[row::height], set_off=set_off[row]) for row in range(height)]
