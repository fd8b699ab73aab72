"""Each characteristic's specification limits, as the user states them or its table declares them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.tables import readings, vocabulary
from flawlens.tables.table import Specification, Table
from flawlens.words import listing, number, plain_name

#: What the columns that hold each row's limits are called.
LIMIT_COLUMNS = {
    "lsl": r"lsl|ltl|usg|utg|lower[ _-]?(spec(ification)?[ _-]?limit|spec|limit)",
    "usl": r"usl|utl|osg|otg|upper[ _-]?(spec(ification)?[ _-]?limit|spec|limit)",
}
_LARGEST = 1e100  # its square is still a float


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
    require(abs(value) < _LARGEST, option, "a number", given)
    return value


def declared(rows: Table, column: str) -> Specification:
    """The limits that the file gives for a column, or that stand beside the readings of one characteristic."""
    if column in rows.specifications:
        return rows.specifications[column]
    if "status" in rows.frame and column.startswith("pixels"):  # a gauge's limits are for its calibrated values
        return Specification(None, None)
    return Specification(_limit(rows, "lsl"), _limit(rows, "usl"))


def _limit(rows: Table, side: str) -> float | None:
    name = vocabulary.first_called(rows.frame.columns, LIMIT_COLUMNS[side])
    if name is None or not rows.frame[name].dtype.is_numeric():
        return None
    values = rows.frame[name].fill_nan(None) if rows.frame[name].dtype.is_float() else rows.frame[name]
    limits = values.drop_nulls().unique(maintain_order=True)
    if len(limits) > 1:
        raise InputError(
            f"{rows.where}: {name} is {listing(limits, 3)} for one characteristic. Keep unlike parts apart, "
            "or state --lsl and --usl."
        )
    return float(limits[0]) if len(limits) else None


def uncertainty(rows: Table, column: str) -> float | None:
    """The standard uncertainty that a gauge's calibration gives to its values: the largest of these rows'."""
    if column != "value" or "uncertainty" not in rows.frame or "status" not in rows.frame:
        return None
    values = readings.numbers(rows, "uncertainty")
    return None if np.isnan(values).all() else float(np.nanmax(values))


def in_folder(source: object, name: str = "measurements.csv") -> object:
    """The table of that name, where the source is the folder that a command wrote it to."""
    if isinstance(source, str | Path) and Path(source, name).is_file():
        return Path(source, name)
    return source
