"""A table of readings as `gauge` writes it and `calibrate` and `chart` take it: its order, numbers and measurements."""

import polars as pl

from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.tables import roles, time_order
from flawlens.tables.cells import typed
from flawlens.tables.reading import Table, read_table
from flawlens.words import count, listing

#: A gauge's statuses that blame a camera, and those of a gap that has closed or opened beyond what it can read.
CAMERA_FAULT = r"^camera(_.+)?_(failed|missing|unreadable|frozen)$"
BEYOND_GAUGE = ("outside_calibration", "too_narrow", "one_edge", "no_edge", "other_feature")

_SUMS = r"(grand |sub)?totals?|sum|average|avg|mean|median|(st|std|standard)[. ]*dev[\w.]*|summe|gesamt|mittelwert"
_OTHER_TITLES = (  # in a later column, these may be an operator or a verdict
    r"count|n|x-?bar|range|variance|sigma|sd|std|(min|max)(imum)?|[cp]p[km]?|nominal|target|[ul][sct]l"
    r"|[+-]? ?tol(erance)?\.? ?[+-]?|(upper|lower) (spec|tol|limit).*"
    r"|anzahl|spannweite|standardabweichung|nennma(ß|ss)|soll(wert)?|[ou][gt]w|[ou][st]g"
)
_MOST_SUMMARIES = 30
_ROWS_FOR_EACH_TITLE = 3  # of a block of summaries, a third or more have a title that we know
_LARGEST = 1e100  # beyond it, squares overflow


def read(source: object, options: ReaderOptions, account: Account, *, timed: bool = True) -> Table:
    """A file, a frame, or the result of `gauge`, less any summary rows. If `timed`, its oldest row comes first."""
    if hasattr(source, "tables"):
        source = getattr(source, "measurements", source)
    table = read_table(source, options)
    if table.frame.is_empty():
        raise InputError(f"{table.where}: it has no rows.")
    size = f"{count(table.frame.height, 'row')} and {count(table.frame.width, 'column')}."
    account.add(" ".join([size, *table.notes]))
    frame = _without_summaries(table, options, account)
    if timed:
        frame, note = time_order.oldest_first(time_order.with_times_of_day(frame, account))
        if note:
            account.add(note)
    return table._replace(frame=frame)


def _without_summaries(table: Table, options: ReaderOptions, account: Account) -> pl.DataFrame:
    """Leave out the rows that a spreadsheet has under its readings, such as the mean, or over them, as the limits."""
    frame = table.frame
    titled = set()
    for side, step in (("below", 1), ("above", -1)):
        for name in frame.select(pl.selectors.string()).columns:
            turned = frame[::step]  # so that this side is at the end
            size = _summaries(turned, name)
            if not size:
                continue
            titles = turned[name].tail(size)[::step].fill_null("(no title)").to_list()
            account.name(titles, "row", f"{side} the readings, left out as no part's", warning=False)
            frame = turned.head(-size)[::step]
            titled.add(name)
    return frame.with_columns(typed(frame.select(titled), table.where, ",", options, []))  # titles made them text


def _summaries(frame: pl.DataFrame, name: str) -> int:
    """How many of the last rows a spreadsheet adds to the readings: from a known title on, none is named as a part."""
    last = frame.tail(min(_MOST_SUMMARIES, len(frame) - 1))
    earlier_columns = frame.columns[: frame.get_column_index(name)]
    leads_its_row = pl.all_horizontal(True, *(pl.col(earlier).is_null() for earlier in earlier_columns))
    is_title = _is_one_of(name, _SUMS) | (_is_one_of(name, _OTHER_TITLES) & leads_its_row)
    known = last.select(is_title).to_series().fill_null(False)
    if not known.any():
        return 0
    shapes = frame[name].fill_null("").str.replace_all(r"\d+", "0")  # P17 has the shape of P1
    for start in known.arg_true():
        size = len(known) - start
        well_titled = _ROWS_FOR_EACH_TITLE * known.tail(size).sum() >= size
        if well_titled and not shapes.tail(size).is_in(shapes.head(-size).implode()).any():
            return int(size)
    return 0


def _is_one_of(name: str, titles: str) -> pl.Expr:
    return pl.col(name).str.contains(f"(?i)^({titles}) ?[.:]?$")


def numbers(table: Table, name: str) -> Array:
    """A column as floats, with NaN where a cell is empty."""
    column = table.frame[name]
    if column.dtype.is_nested() or column.dtype.is_temporal():
        raise InputError(f"{table.where}: column {name} holds {column.drop_nulls().first()!s}, which is no number.")
    values = column.cast(pl.Float64, strict=False)
    unread = values.is_null() & column.is_not_null()
    stray = column.filter(unread | (values.abs() > _LARGEST))
    if len(stray):
        # Numbers with a decimal comma stay text only because of some other cell, which is the one to name.
        with_comma = stray.cast(pl.String).str.contains(r"^[+-]?\d+,\d+$")
        culprit = stray.filter(~with_comma).first() or stray[0]
        raise InputError(f"{table.where}: column {name} holds '{culprit!s}', which is no number. Correct or empty it.")
    return values.to_numpy()


def only(table: Table, wanted: str) -> Table:
    """The rows of one measurement."""
    name = roles.measurement_column(table.frame)
    if name is None:
        raise InputError(
            f"{table.where}: --measurement needs a column called measurement or feature, with each row's name."
        )
    column = table.frame[name]
    chosen = column == wanted
    if not chosen.any():
        chosen = column.str.to_lowercase() == wanted.strip().lower()
    if column.filter(chosen).n_unique() != 1:
        known = listing(column.unique(maintain_order=True), 12)
        raise InputError(f"{table.where}: --measurement {wanted} is not one of its measurements ({known}).")
    return table._replace(frame=table.frame.filter(chosen))
