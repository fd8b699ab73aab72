"""The cells of a text file or a sheet before any is known to be a header, and how many a file may claim."""

from dataclasses import dataclass, field

import polars as pl

MOST_COLUMNS = 16_384  # as in Excel
_CELLS_FOR_ANY_FILE = 5_000_000  # at some 100 bytes each on their way in, half a gigabyte
_CELLS_FOR_EACH_HELD = 10  # a real table is not emptier than that


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Rows and columns as the file has them, the empty ones too."""

    cells: pl.DataFrame  #: as text
    numbers: pl.DataFrame | None = None  #: of a workbook: the same cells, where they are stored as numbers
    fields: pl.Series | None = None  #: of a text file: how many each row has
    separator: str = ","
    notes: list[str] = field(default_factory=list)


def is_too_sparse(claimed_cells: int, held: int) -> bool:
    """Whether a table would take far more memory than the cells, or the bytes, that its file holds."""
    return claimed_cells > max(_CELLS_FOR_ANY_FILE, _CELLS_FOR_EACH_HELD * held)


def address(row: int, column: int) -> str:
    """A cell as a spreadsheet names it, from its row and column counted from 0."""
    letters = ""
    remaining = column + 1
    while remaining:
        remaining, letter = divmod(remaining - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"
