"""A table of readings as `gauge` writes it and `calibrate` and `chart` take it: its order, numbers and measurements."""

import re

import polars as pl

from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.tables.cells import time_of_day, typed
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
_FEATURES = ("feature", "characteristic", "dimension", "parameter", "merkmal")
_CLOCK = r"(?i)time( of day|[ _]?stamp)?|(uhr)?zeit|heure|h?ora"


def read(source: object, options: ReaderOptions, account: Account, *, timed: bool = True) -> Table:
    """A file, a frame, or the result of `gauge`, less any summary rows. If `timed`, its oldest row comes first."""
    table = read_table(getattr(source, "measurements", source) if hasattr(source, "tables") else source, options)
    if not len(frame := table.frame):
        raise InputError(f"{table.where}: it has no rows.")
    account.add(" ".join([f"{count(len(frame), 'row')} and {count(frame.width, 'column')}.", *table.notes]))
    titled = set()
    for side, step in (("below", 1), ("above", -1)):
        for name in frame.select(pl.selectors.string()).columns:
            if size := _summaries(frame[::step], name):
                titles = frame[name][::step][-size:][::step].fill_null("(no title)").to_list()
                account.name(titles, "row", f"{side} the readings, left out as no part's", warning=False)
                frame = frame.head(-size) if step == 1 else frame.tail(-size)
                titled.add(name)
    frame = frame.with_columns(typed(frame.select(titled), table.where, ",", options, []))  # titles made them text
    if timed:
        frame, note = oldest_first(_with_times(frame, account))
        if note:
            account.add(note)
    return table._replace(frame=frame)


def _summaries(frame: pl.DataFrame, name: str) -> int:
    """How many of the last rows a spreadsheet adds to the readings: from a known title on, none is named as a part."""
    last, titles = frame.tail(min(_MOST_SUMMARIES, len(frame) - 1)), frame[name]
    sums, others = (pl.col(name).str.contains(f"(?i)^({words}) ?[.:]?$") for words in (_SUMS, _OTHER_TITLES))
    leads = pl.all_horizontal(True, *(pl.nth(at).is_null() for at in range(frame.get_column_index(name))))
    known = last.select(sums | (others & leads)).to_series().fill_null(False)
    if not known.any():
        return 0
    shapes = titles.fill_null("").str.replace_all(r"\d+", "0")
    for size in (len(known) - at for at in known.arg_true()):
        if 3 * known.tail(size).sum() >= size and not shapes.tail(size).is_in(shapes.head(-size).implode()).any():
            return int(size)
    return 0


def _with_times(frame: pl.DataFrame, account: Account) -> pl.DataFrame:
    """Times of day as times. Beside a column of days they become whole timestamps, and the days stay as they are."""
    clocks = [clock for column in frame if (clock := time_of_day(column)) is not None]
    days = [one for one in times(frame.with_columns(clocks)) if one.dtype != pl.Time]
    days = [one for one in days if one.cast(pl.Datetime).dt.time().drop_nulls().to_physical().max() == 0]
    for clock in clocks:
        stamps = pl.select(pl.lit(days[0]).dt.combine(pl.lit(clock))).to_series().alias(clock.name) if days else clock
        known = stamps.drop_nulls()
        # Under another name and in no order, 1:30 may be how long something took.
        if re.fullmatch(_CLOCK, clock.name) or known.is_sorted() or known.is_sorted(descending=True):
            frame = frame.with_columns(stamps)
            if days:
                account.add(f"{clock.name} is read together with {days[0].name}.")
    return frame


def times(frame: pl.DataFrame) -> list[pl.Series]:
    """The columns of dates and times, the finest first."""
    found = (one for one in frame if one.dtype in (pl.Date, pl.Datetime, pl.Time) and one.count())
    return sorted(found, key=lambda one: -one.n_unique())


def oldest_first(frame: pl.DataFrame) -> tuple[pl.DataFrame, str | None]:
    """Many programs export the newest row first, which would turn every trend round. If so, also a note."""
    varying = [one.drop_nulls() for one in times(frame) if one.drop_nulls().n_unique() > 1]
    falling = [one.name for one in varying if one.is_sorted(descending=True)]
    if not falling or any(one.is_sorted() for one in varying):
        return frame, None
    keys = list(dict.fromkeys([falling[0], varying[0].name]))  # the newest day may be first, and its oldest hour
    frame = frame.reverse().sort(pl.col(keys).backward_fill().forward_fill(), maintain_order=True)
    return frame, f"The rows run from newest to oldest by {falling[0]}, so they are taken, and counted, in reverse."


def numbers(table: Table, name: str) -> Array:
    """A column as floats, with NaN where a cell is empty."""
    column = table.frame[name]
    if column.dtype.is_nested() or column.dtype.is_temporal():
        raise InputError(f"{table.where}: column {name} holds {column.drop_nulls().first()!s}, which is no number.")
    values = column.cast(pl.Float64, strict=False)
    if len(stray := column.filter((values.is_null() & column.is_not_null()) | (values.abs() > 1e100))):
        commas = stray.cast(pl.String).str.contains(r"^[+-]?\d+,\d+$")
        culprit = stray.filter(~commas).first() or stray[0]
        raise InputError(f"{table.where}: column {name} holds '{culprit!s}', which is no number. Correct or empty it.")
    return values.to_numpy()


def measurement_column(table: Table) -> str | None:
    """The column that says what each row of a long table measures, as `gauge` writes it."""
    named = {one.name.lower(): one for one in reversed(table.frame.get_columns()) if one.dtype == pl.String}
    if "measurement" in named and "status" in table.frame:  # one part's rows all differ
        return named["measurement"].name
    found = (named[name] for name in ("measurement", *_FEATURES) if name in named)
    return next((one.name for one in found if not one.drop_nulls().is_unique().all()), None)  # else it numbers the rows


def only(table: Table, wanted: str) -> Table:
    """The rows of one measurement."""
    if not (name := measurement_column(table)):
        raise InputError(
            f"{table.where}: --measurement needs a column called measurement or feature, with each row's name."
        )
    column = table.frame[name]
    chosen = column == wanted if (column == wanted).any() else column.str.to_lowercase() == wanted.strip().lower()
    if column.filter(chosen).n_unique() != 1:
        known = listing(column.unique(maintain_order=True), 12)
        raise InputError(f"{table.where}: --measurement {wanted} is not one of its measurements ({known}).")
    return table._replace(frame=table.frame.filter(chosen))
