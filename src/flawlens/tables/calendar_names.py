"""The names of months and weekdays, and the order of a column that holds them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.runtime.arrays import Array
from flawlens.words import listing, natural

_MONTHS = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "jänner feber mrz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "januari februari mars april maj juni juli augusti september oktober november december",
    "januari februari mrt april mei juni juli augustus september oktober november december",
)
_WEEKDAYS = (
    "monday tuesday wednesday thursday friday saturday sunday",
    "montag dienstag mittwoch donnerstag freitag samstag sonntag",
    "lundi mardi mercredi jeudi vendredi samedi dimanche",
    "lunes martes miércoles jueves viernes sábado domingo",
    "lunedì martedì mercoledì giovedì venerdì sabato domenica",
    "segunda terça quarta quinta sexta sábado domingo",
    "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag",
)
_SHORTEST_MONTH = 3  # letters
_SHORTEST_WEEKDAY = 2

#: A word, with any day before it and any year or day after it. 01/2025 and Q1 2025 have a number in its place.
_NAMED = r"^(?:(?<before>\d{1,4})[-/. ]+)?(?<word>\p{L}{2,})\.?(?:[-/. ',]+(?<after>\d{1,4}))?$"
_NUMBERED = r"^\p{L}{0,4} ?(?<period>\d{1,2})[-/. ]+(?<year>(?:19|20)\d\d)$"
#: Dates that could not be read, and whose text does not sort as they do.
_YEAR_NOT_FIRST = r"^\d\d?[./]\d\d?\b|^(\p{L}+\W+)*\d\d?\D.*\b(19|20)\d\d\b"
_MOST_NAMES = 12
_DAYS = 31
_SPARSEST = 3  # months that a column spans for each that it names; beyond that, 25 in Jan-25 is a day


@cache
def _languages(calendars: tuple[str, ...], shortest: int) -> list[dict[str, int]]:
    """For each language, the place of each name and of each abbreviation that fits only one."""
    languages = []
    for calendar in calendars:
        names = calendar.split()
        starts = {name[:length] for name in names for length in range(shortest, len(name) + 1)}
        fitting = {start: [place for place, name in enumerate(names) if name.startswith(start)] for start in starts}
        languages.append({start: places[0] for start, places in fitting.items() if len(places) == 1})
    return languages


def _places(words: Sequence[str], calendars: tuple[str, ...], shortest: int) -> dict[str, int] | None:
    for language in _languages(calendars, shortest):
        if all(word.lower() in language for word in words):
            return {word: language[word.lower()] for word in words}
    return None


def months(words: Sequence[str]) -> dict[str, int] | None:
    """Each word's month, from 0, if one language has them all."""
    return _places(words, _MONTHS, _SHORTEST_MONTH)


def weekdays(words: Sequence[str]) -> dict[str, int] | None:
    """Each word's day of the week, from 0 for Monday, if one language has them all."""
    return _places(words, _WEEKDAYS, _SHORTEST_WEEKDAY)


def in_calendar(names: pl.Series) -> Array | None:
    """Where in time each of some distinct texts lies, given in the order in which they first appear.

    None if they name no times. Other words are refused, since the alphabet says nothing of when.
    """
    if names.is_empty():
        return None
    if names.str.contains(_NUMBERED).all():
        numbered = names.str.extract_groups(_NUMBERED).struct.unnest().cast(pl.Int64)
        return (numbered["year"] * 100 + numbered["period"]).to_numpy()
    if not names.str.contains(_NAMED).all():
        if names.str.contains(_YEAR_NOT_FIRST).all() and names.to_list() != sorted(names, key=natural):
            raise _only_the_alphabet(names)
        return None
    parts = names.str.extract_groups(_NAMED).struct.unnest()
    words = parts["word"].unique(maintain_order=True).to_list()
    month_of = months(words)
    if month_of:
        return _dated(parts.with_columns(month=pl.col("word").replace_strict(month_of)))
    weekday_of = weekdays(words)
    if weekday_of and len(words) == len(names):
        return _from_start_of_cycle(parts["word"].replace_strict(weekday_of).to_numpy(), 7)
    are_codes = all(word.isupper() for word in words) and len(words) < len(names)
    if 1 < len(words) <= _MOST_NAMES and not are_codes and not parts["word"].is_sorted():
        raise _only_the_alphabet(names)
    return None


def _only_the_alphabet(names: pl.Series) -> InputError:
    return InputError(
        f"{names.name} holds {listing(names, 3)}, which only the alphabet would put in order. "
        "Give --order a column of dates with their years or of numbers, or leave it out to take the rows as they stand."
    )


def _dated(parts: pl.DataFrame) -> Array:
    """Months with a year, with a day, or alone."""
    month = parts["month"].to_numpy()
    before = parts["before"].cast(pl.Int64).fill_null(0).to_numpy()
    after = parts["after"].cast(pl.Int64).fill_null(0).to_numpy()
    number = np.maximum(before, after)
    with_year: Array = number * 12 + month
    is_year = number.max() > _DAYS or (after.all() and np.ptp(with_year) < _SPARSEST * len(month))
    if is_year:
        return with_year
    with_day: Array = _from_start_of_cycle(month, 12) * (_DAYS + 1) + number
    return with_day


def _from_start_of_cycle(places: Array, length: int) -> Array:
    """November, December and January run on into a new year, as do twelve months that are listed from April."""
    from_first: Array = (places - places[0]) % length
    if (np.diff(from_first) >= 0).all():
        return from_first
    present = np.unique(places)
    gaps_before = (present - np.roll(present, 1)) % length
    from_longest_gap: Array = (places - present[gaps_before.argmax()]) % length
    return from_longest_gap
