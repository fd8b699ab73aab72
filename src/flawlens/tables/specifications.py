"""Each characteristic's specification limits, as the user states them or its table declares them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from flawlens.arguments import LARGEST, require
from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.tables import readings, roles, vocabulary
from flawlens.tables.table import Specification, Table
from flawlens.words import listing, number, plain_name

T = TypeVar("T")

#: What the columns that hold each row's limits are called.
_LIMIT_COLUMNS = {
    "lsl": r"lsl|ltl|usg|utg|lower[ _-]?(spec(ification)?[ _-]?limit|spec|limit)",
    "usl": r"usl|utl|osg|otg|upper[ _-]?(spec(ification)?[ _-]?limit|spec|limit)",
}
_UNLIMITED = Specification(None, None)


@dataclass(frozen=True)
class Stated:
    """An option that gives one number, or one for each characteristic by its name."""

    option: str
    single: float | None
    by_name: Mapping[str, float]

    @classmethod
    def parse(cls, option: str, given: float | str | Mapping[str, float] | None) -> "Stated":
        """From a number, a mapping, or text such as `bore=9.9,length=40`."""
        if given is None:
            return cls(option, None, {})
        if isinstance(given, str) and "=" in given:
            pairs = (item.rpartition("=") for item in given.split(","))
            given = {name: value for name, _, value in pairs}  # type: ignore[misc]
        if isinstance(given, Mapping):
            require(all(given), option, "a number, or like bore=9.9,length=40", listing(given.values()))
            return cls(option, None, {plain_name(name): _number(option, value) for name, value in given.items()})
        require(not (isinstance(given, str) and "," in given), option, "like 9.9, or bore=9.9,length=40", given)
        return cls(option, _number(option, given), {})

    def __bool__(self) -> bool:
        return self.single is not None or bool(self.by_name)

    def of(self, name: str) -> float | None:
        return self.by_name.get(plain_name(name), self.single)

    def require_fit(self, names: Iterable[str]) -> None:
        """One number serves one characteristic, and a name must be that of one."""
        known = list(dict.fromkeys(names))
        if self.single is not None and len(known) > 1:
            raise InputError(
                f"{self.option} cannot hold for {listing(known)} alike. Choose one with --measurement, or give each "
                f'its own: {self.option} "{known[0]}={number(self.single)},{known[1]}=...".'
            )
        unknown = [name for name in self.by_name if name not in map(plain_name, known)]
        require(not unknown, self.option, f"for {listing(known, 12)}", listing(unknown))


def _number(option: str, given: float | str) -> float:
    try:
        value = float(given)
    except (TypeError, ValueError):
        value = math.nan
    require(abs(value) < LARGEST, option, "a number", given)
    return value


def declared(rows: Table, column: str, account: Account) -> Specification:
    """The limits that the file gives for a column, or that stand beside the readings of one characteristic."""
    if column in rows.specifications:
        return rows.specifications[column]
    sides = _limit_columns(rows)
    limits = {side: rows.frame[name].fill_nan(None).drop_nulls().unique() for side, name in sides.items()}
    if any(len(values) > 1 for values in limits.values()):
        account.add(f"The limits in {listing(sides.values())} vary within one series, and are not used.", warning=True)
        return _UNLIMITED
    found = _UNLIMITED._replace(**{side: float(values[0]) for side, values in limits.items() if len(values)})
    return found if _belong_to(column, found, rows.frame.drop(sides.values(), strict=False)) else _UNLIMITED


def _limit_columns(table: Table) -> dict[str, str]:
    numeric = table.frame.select(pl.selectors.numeric()).columns
    names = {side: vocabulary.first_called(numeric, pattern) for side, pattern in _LIMIT_COLUMNS.items()}
    return {side: name for side, name in names.items() if name}


def _belong_to(column: str, limits: Specification, frame: pl.DataFrame) -> bool:
    """A table may hold other numbers too, such as a temperature or a gauge's pixels."""
    if limits == _UNLIMITED or column not in frame.select(pl.selectors.numeric()):
        return False
    if value := roles.value_column(frame):
        return column == value
    if frame.select(pl.selectors.float()).columns == [column]:
        return True
    middle = np.nanmedian(frame[column].cast(pl.Float64).to_numpy()) if frame[column].count() else math.nan
    return limits.lsl is not None and limits.usl is not None and bool(limits.lsl <= middle <= limits.usl)


def listed(table: Table) -> dict[str, Specification]:
    """From a table with a row per characteristic, by the plain form of its name."""
    sides = _limit_columns(table)
    texts = table.frame.select(pl.selectors.string()).columns
    key = vocabulary.first_called(texts, *vocabulary.MEASUREMENTS, "name|column") or next(iter(texts), None)
    unread = vocabulary.first_called([name for name in texts if table.frame[name].count()], *_LIMIT_COLUMNS.values())
    if key is None or not sides or unread:
        raise InputError(f"{table.where}: --specs takes a column of names, and numbers in the columns lsl and usl.")
    rows = table.frame.drop_nulls(key).select(
        key, *(pl.col(name).cast(float).fill_nan(None) for name in sides.values())
    )
    found: dict[str, Specification] = {}
    for name, *limits in rows.iter_rows():
        own = _UNLIMITED._replace(**dict(zip(sides, limits, strict=True)))
        if found.setdefault(plain_name(name), own) != own:
            raise InputError(f"{table.where}: {name} has two rows with different limits. Keep one.")
    return found


def uncertainty(rows: Table, column: str) -> float | None:
    """The standard uncertainty that a gauge's calibration gives to its values: the largest of these rows'."""
    if column != "value" or "uncertainty" not in rows.frame or "status" not in rows.frame:
        return None
    values = readings.numbers(rows, "uncertainty")
    return None if np.isnan(values).all() else float(np.nanmax(values))


def in_folder(source: T, name: str = "measurements.csv") -> T | Path:
    """The table of that name, where the source is the folder that a command wrote it to."""
    if isinstance(source, str | Path) and Path(source, name).is_file():
        return Path(source, name)
    return source
