"""Where the table lies among a file's cells: under which header, and beside which titles and notes."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeAlias

import polars as pl

from flawlens.errors import InputError
from flawlens.tables.cells import NO_VALUE, is_number
from flawlens.tables.clashes import literal_name
from flawlens.tables.formats.grid import Grid
from flawlens.tables.summary_rows import is_unit
from flawlens.words import count, listing

Row: TypeAlias = Sequence[str | None]

_FIRST_ROWS = 60  # they decide the header
_ROW = "row"  # a grid's own columns are numbered


class Body(NamedTuple):
    """The rows under the header, in columns that have their names."""

    cells: pl.DataFrame
    numbers: pl.DataFrame | None  #: as in `Grid`
    follows_empty_row: pl.Series
    starts: list[int]  #: the rows that follow the header, each time that it comes
    notes: list[str]


def body_of(grid: Grid, path: Path) -> Body:
    cells = grid.cells.select(pl.all().str.strip_chars().replace("", None))
    cells = _without_empty_rows(cells.select(column for column in cells if column.count()).with_row_index(_ROW))
    if len(cells) < 2:
        raise InputError(f"{path}: it has no rows under a header.")
    first = _header_row(cells.head(_FIRST_ROWS))
    header = cells.row(first, named=True)
    header_row = header.pop(_ROW)
    notes = [f"{count(first, 'row')} above the header: taken as a title."] if first else []

    body = cells.slice(first + 1)
    beside = _columns_of_notes(body, header)
    _refuse_overflow(body, header, grid, header_row, path)
    notes += _note_on(body.select(beside))
    columns = [column for column, name in header.items() if name or (column not in beside and body[column].count())]
    body = _without_empty_rows(body.select(_ROW, *columns))
    is_header = body.select(pl.all_horizontal(pl.col(own).eq_missing(header[own]) for own in columns)).to_series()
    if is_header.any():
        notes.append(f"The header comes again in {count(int(is_header.sum()), 'row')}: left out.")
    steps = body[_ROW].diff().fill_null(1).filter(~is_header)
    starts = is_header.cum_sum().filter(~is_header).is_first_distinct().arg_true().to_list()
    if len(columns) == 1 and not is_header.any():
        body, steps = _with_gaps(body, header_row)
    else:
        body = body.filter(~is_header)
    if body.is_empty():
        raise InputError(f"{path}: it has no rows under a header.")

    above = cells.row(first - 1, named=True) if first else {}
    names = _names({column: header[column] for column in columns}, above, notes)
    numbers = None if grid.numbers is None else grid.numbers.select(columns)[body[_ROW]].rename(names)
    return Body(body.drop(_ROW).rename(names), numbers, steps > 1, starts, notes)


def require_names(columns: Sequence[str], path: Path) -> None:
    """In a file without a header, the first reading would be lost."""
    names = pl.Series(columns, dtype=pl.String)
    if all(map(_starts_with_digit, columns)) and (is_number(names) & names.str.contains("[.,]")).any():
        raise InputError(f"{path}: its first row holds readings ({listing(columns, 3)}). Add a row of names above it.")


def _without_empty_rows(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.filter(pl.any_horizontal(False, pl.exclude(_ROW).is_not_null()))


def _with_gaps(body: pl.DataFrame, header_row: int) -> tuple[pl.DataFrame, pl.Series]:
    """In a table of one column, an empty row is a missing reading, unless one follows every row.

    Also gives how far each row lies from the last filled one.
    """
    steps = body[_ROW].diff().fill_null(1)
    if len(body) < 2 or (steps.slice(1) > 1).all():
        return body, steps
    every_row = pl.int_range(header_row + 1, body[_ROW][-1] + 1, dtype=pl.UInt32, eager=True).to_frame(_ROW)
    filled = every_row.join(body.with_columns(step=steps), _ROW, "left", maintain_order="left")
    return filled.drop("step"), filled["step"].fill_null(1)


def _blocks(columns: Sequence[str]) -> list[list[str]]:
    """The runs of columns that no empty one parts."""
    runs = groupby(enumerate(columns), key=lambda placed: int(placed[1]) - placed[0])
    return [[column for _, column in run] for _, run in runs]


def _header_row(head: pl.DataFrame) -> int:
    """The first row as full as most, in the fullest block of columns."""
    blocks = _blocks(head.drop(_ROW).columns)
    rows = head.select(max(blocks, key=lambda block: sum(head[column].count() for column in block))).rows()
    if head.drop(_ROW).width == 1:
        return _header_of_one_column(head.drop(_ROW).to_series())
    filled = [sum(cell is not None for cell in row) for row in rows]
    usual = min(max(filled), max(2, sorted(filled)[len(filled) * 3 // 4]))
    first = next(place for place, number in enumerate(filled) if number >= usual)
    if first and filled[first - 1] >= max(2, usual / 2) and _lacks_a_name(rows[first - 1], rows[first : first + 2]):
        return first - 1
    follows_empty_row = (head[_ROW].diff() > 1).to_list()
    for place in range(first + 1, len(rows) // 2):
        if _starts_with_digit(rows[place][0]):
            break
        if follows_empty_row[place] and filled[place] >= usual and _names_numbers(rows[place], rows[place + 1]):
            return place  # what is above are pairs such as "Machine, M7"
    return first


def _header_of_one_column(cells: pl.Series) -> int:
    """The last name before the numbers, or else the first row."""
    numbers = is_number(cells)
    if not numbers.any() or numbers.sum() < len(cells) // 2:
        return 0
    has_no_value = cells.str.contains(NO_VALUE)
    above = range(numbers.arg_true()[0])
    return max((row for row in above if not has_no_value[row] and not is_unit(cells[row])), default=0)


def _starts_with_digit(cell: str | None) -> bool:
    return (cell or "").lstrip("+-−(")[:1].isdigit()


def _lacks_a_name(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is the header although it is not full: its first cell is empty, or readings follow at once."""
    digits = [[any(map(str.isdigit, cell or "")) for cell in own] for own in below]
    return row[0] is None or (any(map(_starts_with_digit, below[0])) and digits[0] == digits[-1])


def _names_numbers(row: Row, below: Row) -> bool:
    are_names = not any(map(_starts_with_digit, row)) and not is_unit(row[-1] or "")
    return are_names and any(map(_starts_with_digit, below))


def _columns_of_notes(body: pl.DataFrame, header: dict[str, str | None]) -> list[str]:
    """Those without a name that are mostly empty, to the right of the table or parted from it."""
    last_named = max(int(column) for column, name in header.items() if name)
    unnamed_blocks = [block for block in _blocks(list(header)) if not any(header[column] for column in block)]
    parted = {column for block in unnamed_blocks for column in block}
    outside = [column for column in header if column in parted or int(column) > last_named]
    return [column for column in outside if 0 < body[column].count() <= len(body) / 2]


def _refuse_overflow(
    body: pl.DataFrame, header: dict[str, str | None], grid: Grid, header_row: int, path: Path
) -> None:
    """In a text file, a separator inside a cell pushes the rest of its row one column on."""
    last = max((column for column, name in header.items() if name), key=int)
    beyond = str(int(last) + 1)
    if grid.fields is None or beyond not in body:
        return
    rows = body.filter(pl.col(beyond).is_not_null())
    is_numeric = is_number(rows[beyond])
    if grid.fields[header_row] > int(beyond):  # the header has a cell there, without a name
        rows = rows.filter(rows[beyond].str.contains(r"^\d+$")) if len(rows) < len(body) else rows.clear()
    else:
        rows = rows.filter(is_numeric | ~is_number(rows[last]).fill_null(False))
    if len(rows):
        cells = listing((cell for cell in rows.drop(_ROW).row(0) if cell), 3)
        raise InputError(
            f"{path}: row {rows[_ROW][0] + 1:,}, with {cells}, has more cells than the header "
            f"('{rows[beyond][0]}' is left over)."
        )


def _note_on(beside: pl.DataFrame) -> list[str]:
    if not beside.width:
        return []
    texts = pl.concat([column.drop_nulls() for column in beside])
    return [f"{count(len(texts), 'cell')} beside the table, such as '{texts[0][:40]}': taken as notes."]


def _names(header: dict[str, str | None], above: dict[str, str | None], notes: list[str]) -> dict[str, str]:
    """Each column's name. One that was added on the right may have its name a row higher."""
    last_named = max(int(column) for column, name in header.items() if name)
    names = {}
    for place, (column, name) in enumerate(header.items(), 1):
        higher = above.get(column) if int(column) > last_named else None
        lines = (name or higher or f"column_{place}").splitlines()
        names[column] = literal_name(" ".join(line.strip() for line in lines))
    uses = Counter(names.values())
    repeated = [name for name, number in uses.items() if number > 1]
    if repeated:
        notes.append(f"Columns that share a name are numbered: {listing(repeated, 3)}.")
    numbered: Counter[str] = Counter()
    for column, name in names.items():
        while names[column] in uses and uses[name] > 1:
            numbered[name] += 1
            names[column] = f"{name}_{numbered[name]}"
    return names
