"""Dates, times and their zones, however people spell them."""

import re

import polars as pl

from flawlens.errors import InputError
from flawlens.options import DateOrder
from flawlens.tables import calendar_names
from flawlens.words import listing

_YEAR_FIRST = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%b-%d", "%Y年%m月%d日")
_MONTH_NAMED = ("%d %b {year}", "%d-%b-{year}", "%d/%b/{year}", "%d. %b {year}", "%b %d, {year}", "%b %d {year}")
_BY_ORDER = {"day": ("%d/%m/{year}", "%d.%m.{year}", "%d-%m-{year}"), "month": ("%m/%d/{year}", "%m-%d-{year}")}
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M %p", "%I:%M:%S%.f %p")
_ENGLISH_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

_DAY = r"(\d{1,4}[-/. 年]+(\d{1,2}|\p{L}+\.?)[-/. 月]\d{1,4}日?|\p{L}+\.? \d{1,2},? \d{4})"
_DATED = rf"^(\p{{L}}+\.?,? )?{_DAY}(,?( +|T)\d{{1,2}}:.*)?$"
#: Other spellings, each as a pattern and what takes its place, in this order.
_RESPELLINGS = (
    (r"^(?:\p{L}+ )?(\p{L}+) +(\d\d?) (\d\d?:[\d:.]+)( \S+)? (\d{4})$", "$2 $1 $5 $3$4"),  # Sat Nov 25 09:05:00 2023
    (r"^(\d\d?:[\d:.]+(?i: ?[ap]m)?),? +(\d.*)$", "$2 $1"),  # the clock first
    (r"(\d)(?:st|nd|rd|th|er)\b| Uhr$", "$1"),
    (r"^(\d+) de (\p{L}+) de ", "$1 $2 "),
    (r"^(\d\d?)(\p{L}{3})(\d{4}|\d\d)\b", "$1 $2 $3"),  # 25NOV23
    (r"^(\d+)\. ?(\d\d?)\. ?(\d+)\.?( |$)", "$1.$2.$3$4"),  # 25. 11. 2023 and 2023. 11. 25.
    (r"^(\d+[-/. ]\w+[-/. ]\d+)(?: - |:| )(\d\d?)[:.h](\d\d)", "$1 $2:$3"),  # 09.05 and 09h05
    (r"( \d\d?:\d\d)\.(\d\d)\b", "$1:$2"),
    (r"(:\d\d:\d\d):(\d{3})$", "$1.$2"),
    (r" ?(?:上午|午前|오전) ?(\d[\d:]+)$", " $1 AM"),
    (r" ?(?:下午|午後|오후) ?(\d[\d:]+)$", " $1 PM"),
)
_UP_TO_ZONE = r"^(.*?\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?i: ?[ap]\.?m\b\.?)?)"
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d{1,2}?):?(\d\d)?(?!\d).*")
_ZONE_NAME = re.compile(r"\(?([Zz]|[A-Z]{2,5}|[A-Z]\w+/[\w/+-]+)\)?")
#: Hours east of Greenwich. They matter only where a column has several zones, as when summer time starts.
_HOURS_EAST = {
    **dict.fromkeys(("Z", "UTC", "GMT", "WET"), 0),
    **dict.fromkeys(("BST", "WEST", "CET", "MEZ"), 1),
    **dict.fromkeys(("CEST", "MESZ", "EET"), 2),
    "EEST": 3,
    "EDT": -4,
    **dict.fromkeys(("EST", "CDT"), -5),
    **dict.fromkeys(("CST", "MDT"), -6),
    **dict.fromkeys(("MST", "PDT"), -7),
    "PST": -8,
}


def parse(text: pl.Series, where: str, order: DateOrder | None) -> pl.Series | None:
    """A column as timestamps, if it holds nothing else.

    With zones, each is a struct: the `local` time, its `zone`, and the `time` on the clock of the first row.
    """
    first = text.drop_nulls().head(1)
    if not len(first) or not re.search(r"\d\D.*\d", first[0]) or not _respelled(first).str.contains(_DATED).all():
        return None
    plain = _timestamps(text, where, order)
    if plain is not None:
        return plain
    text = _respelled(text)
    if not text.str.contains(_DATED).all():
        return None
    zones = text.str.replace(rf"{_UP_TO_ZONE}\s*|^.*", "").replace("", None)
    without_zones = text.str.replace(_UP_TO_ZONE + ".*", "$1")
    local = _timestamps(_in_english(without_zones), where, order)
    if local is None or not zones.count():
        return local
    return _with_zones(local, zones, where)


def of_aware(column: pl.Series) -> pl.Series:
    """A column of Polars' that has a time zone, in the form that `parse` gives."""
    if not column.count():
        return column.dt.replace_time_zone(None)
    zoned = _with_zones(column.dt.replace_time_zone(None), column.dt.to_string("%:z"), column.name)
    return column if zoned is None else zoned


def has_zones(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.Struct) and list(column.struct.fields) == ["time", "local", "zone"]


def on_one_clock(parsed: pl.Series) -> pl.Series:
    """What `parse` gave as plain timestamps, in their true order."""
    return parsed.struct.field("time").alias(parsed.name) if has_zones(parsed) else parsed


def note_on_zones(zoned: pl.Series) -> str:
    zones = zoned.struct.field("zone").drop_nulls().unique(maintain_order=True)
    if len(zones) == 1:
        return f"The times in {zoned.name} are in the zone {zones[0]}."
    return f"The times in {zoned.name} are in the zones {listing(zones, 3)}, and are compared in the first."


def written(stamps: pl.Series, zoned: pl.Series | None) -> pl.Series:
    """Timestamps as text, no finer than they are. With `zoned`, each is as the file gives it."""
    if zoned is None:
        return stamps.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    known = zoned.struct.unnest().unique("time", keep="first")
    found = stamps.to_frame("time").join(known, "time", "left", maintain_order="left")
    local = found["local"].cast(pl.String).str.replace(r"\.0+$", "")
    return (local + found["zone"].str.replace(r"^(\w)", " $1").fill_null("")).alias(stamps.name)


def time_of_day(column: pl.Series) -> pl.Series | None:
    """The column as times, if it holds nothing else. A spreadsheet keeps them on the day before its calendar starts."""
    present = column.drop_nulls()
    if column.dtype == pl.Time or (column.dtype == pl.Datetime and len(present) and (present.dt.year() < 1900).all()):
        return column.cast(pl.Time)
    if column.dtype != pl.String or not len(present) or not present.str.contains(r"^\d\d?:\d\d").all():
        return None
    text = pl.lit(_with_plain_am_pm(column.str.normalize("NFKC")))
    tries = [text.str.to_time(layout, strict=False) for layout in _CLOCKS]
    parsed = pl.select(pl.coalesce(tries).alias(column.name)).to_series()
    return parsed if parsed.count() == len(present) else None


def _respelled(text: pl.Series) -> pl.Series:
    for pattern, usual in _RESPELLINGS:
        text = text.str.replace(pattern, usual)
    return text


def _with_plain_am_pm(text: pl.Series) -> pl.Series:
    return text.str.replace(r"(?i) ?a\.?m\.?$", " AM").str.replace(r"(?i) ?p\.?m\.?$", " PM")


def _in_english(text: pl.Series) -> pl.Series:
    """Without the weekday, with English months, and with the clock spelled as in `_CLOCKS`."""
    text = text.str.replace(rf"^\p{{L}}+\.?,? ({_DAY})", "$1").str.replace(r",? +(\d+:)", " $1")
    text = _with_plain_am_pm(text.str.replace(r"(:\d\d),(\d)", "$1.$2"))
    words = text.str.extract(r"(\p{L}{3,})")
    month_of = calendar_names.months(words.drop_nulls().unique().to_list())
    if not month_of:
        return text
    english = words.replace_strict({word: _ENGLISH_MONTHS[month] for word, month in month_of.items()}, default="")
    return pl.select(pl.lit(text).str.replace(r"\p{L}{3,}\.?", pl.lit(english))).to_series()


def _timestamps(text: pl.Series, where: str, order: DateOrder | None) -> pl.Series | None:
    """With the day first and with the month first. Where both fit and differ, `order` decides."""
    day_first = _fitted(text, _BY_ORDER["day"])
    if not text.str.contains(r"^\d\d?[/-]\d").any():
        return day_first
    month_first = _fitted(text, _BY_ORDER["month"])
    if day_first is None or month_first is None:
        return month_first if day_first is None else day_first
    if order is None and not day_first.equals(month_first):
        example = text.filter(day_first != month_first)[0]
        raise InputError(
            f"{where}: '{example}' in column {text.name} could start with the day or the month. "
            "Settle it with --date-order day or --date-order month."
        )
    return month_first if order == "month" else day_first


def _fitted(text: pl.Series, numbered_days: tuple[str, ...]) -> pl.Series | None:
    """Each round finds the layout of the first cell that is left, and reads all that have it."""
    parsed = pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True).alias(text.name)
    left = text
    while left.count():
        first = left.drop_nulls().head(1)
        layouts = _layouts(first[0], numbered_days)
        layout = next((layout for layout in layouts if _read_as(first, layout).count()), None)
        if layout is None:
            return None
        read = _read_as(left, layout)
        parsed = parsed.fill_null(read)
        left = left.set(read.is_not_null(), None)
    return parsed


def _read_as(text: pl.Series, layout: str) -> pl.Series:
    """%Y would also take a short number, which is a day or a year of this century."""
    read = text.str.to_datetime(layout, strict=False, time_unit="us")
    return read.set((read.dt.year() < 1000).fill_null(False), None)


def _layouts(cell: str, numbered_days: tuple[str, ...]) -> list[str]:
    year = "%Y" if re.search(r"(?<![\d.])\d{4}|\.\d{4}(?!\S)", cell.partition(":")[0]) else "%y"
    days = _YEAR_FIRST if cell[:4].isdecimal() else numbered_days + _MONTH_NAMED
    clocks = [between + clock for between in " T" for clock in _CLOCKS] if ":" in cell else [""]
    return [day.format(year=year) + clock for day in days for clock in clocks]


def _with_zones(local: pl.Series, spelled: pl.Series, where: str) -> pl.Series | None:
    """A time that has no zone beside others that do is taken to be in the first."""
    spellings = spelled.drop_nulls().unique(maintain_order=True).to_list()
    if not all(_OFFSET.fullmatch(spelling) or _ZONE_NAME.fullmatch(spelling) for spelling in spellings):
        return None
    east = {spelling: _minutes_east(spelling) for spelling in spellings}
    if len(east) > 1 and None in east.values():
        raise InputError(
            f"{where}: column {local.name} has times in {listing(spellings, 3)}, whose difference is not known. "
            "Write them as offsets, such as +01:00."
        )
    first = east[spellings[0]] or 0
    ahead = spelled.replace_strict({spelling: (minutes or 0) - first for spelling, minutes in east.items()}, default=0)
    zone = spelled.replace({spelling: _zone_name(spelling) for spelling in spellings})
    time = pl.lit(local) - pl.duration(minutes=pl.lit(ahead))
    return pl.select(pl.struct(time=time, local=pl.lit(local), zone=pl.lit(zone)).alias(local.name)).to_series()


def _minutes_east(spelling: str) -> int | None:
    offset = _OFFSET.fullmatch(spelling)
    if offset:
        sign, hours, minutes = offset.groups("0")
        return int(sign + hours) * 60 + int(sign + minutes)
    known = _HOURS_EAST.get(spelling.strip("()").upper())
    return None if known is None else known * 60


def _zone_name(spelling: str) -> str:
    offset = _OFFSET.fullmatch(spelling)
    if offset:
        sign, hours, minutes = offset.groups("00")
        return f"{sign}{hours:0>2}:{minutes}"
    return "UTC" if spelling in "Zz" else spelling.strip("()")
