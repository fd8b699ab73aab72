"""The lines of a Q-DAS ASCII transfer file, in the notation with keys and in that with separators."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from flawlens.errors import InputError

VALUE = "K0001"
ATTRIBUTE = "K0002"
TIME = "K0004"
BATCH = "K0006"
INSPECTED = "K0020"  # times 1,000
FAILURES = "K0021"

_BETWEEN_CHARACTERISTICS = "\x0f"
_BETWEEN_FIELDS = "\x14"
_KEY_LINE = re.compile(r"(K\d{4})(?:/(\d{1,9}))?(?:/(\d{1,9}))?(?:[ \t](.*))?")
_AFTER_VALUE = (ATTRIBUTE, TIME, "K0005", BATCH, "K0007", "K0008", "K0010", "K0011", "K0012")
_FIELDS_OF_MEASURED = (VALUE, *_AFTER_VALUE)
_FIELDS_OF_COUNTED = (INSPECTED, FAILURES, "", *_AFTER_VALUE)
#: Between separators, these hold until a later line changes them.
_CARRIED_OVER = (TIME, BATCH, "K0007", "K0008", "K0010", "K0012")
_COUNTED_TYPES = ("1", "5", "6")  # of K2004: attributes, and the two kinds of error log
#: A characteristic's number, name, nominal size, limits, allowances and unit. Joined files may differ in them.
_DEFINING = ("K2001", "K2002", "K2101", "K2110", "K2111", "K2112", "K2113", "K2142")
_ALL = 0  # as the number of a characteristic


@dataclass
class Characteristic:
    """What a file says of one thing that is measured, by key."""

    description: dict[str, str] = field(default_factory=dict)
    readings: list[dict[str, str]] = field(default_factory=list)

    @property
    def is_counted(self) -> bool:
        return self.description.get("K2004") in _COUNTED_TYPES


class LineReader:
    """It gathers the characteristics of a file, or of a description and its files of values."""

    def __init__(self) -> None:
        self.characteristics: defaultdict[int, Characteristic] = defaultdict(Characteristic)

    def read(self, lines: Iterable[str], where: str) -> None:
        for number, line in enumerate(lines, 1):
            try:
                self._read_line(line.strip(" \t\n\x1a"))
            except InputError as error:
                raise InputError(f"{where}, line {number:,}: {error}") from None

    def _read_line(self, line: str) -> None:
        if not line.startswith("K"):
            self._read_separated(line)
            return
        found = _KEY_LINE.fullmatch(line)
        if not found:
            raise InputError(f"'{line[:40]}' does not start with a Q-DAS key such as K2002/1.")
        key, characteristic, reading, content = found.groups("")
        contents = content.split(_BETWEEN_CHARACTERISTICS)
        for number, own in enumerate(contents, int(characteristic or 1)):
            if key.startswith("K2") and own.strip():
                self._describe(number, key, own.strip())
            elif key.startswith("K00"):
                self._record(number, key, own.strip(), int(reading or 0))

    def _describe(self, number: int, key: str, content: str) -> None:
        """What is said of all also holds for the characteristics that come later."""
        if number == _ALL:
            for characteristic in self.characteristics.values():
                characteristic.description[key] = content
        elif number not in self.characteristics:
            self.characteristics[number].description.update(self.characteristics[_ALL].description)
        described = self.characteristics[number]
        if described.readings and key in _DEFINING and described.description.get(key, content) != content:
            raise InputError(f"its {key} changes characteristic {number}, which has values. Export the parts apart.")
        described.description[key] = content

    def _described(self, number: int) -> Characteristic:
        if number == _ALL or number not in self.characteristics:
            raise InputError(f"it has a value of characteristic {number}, which no K2001 or K2002 line describes.")
        return self.characteristics[number]

    def _record(self, number: int, key: str, content: str, reading: int) -> None:
        """A value starts a reading. Other keys add to the one that they number, or else to the latest."""
        if number == _ALL and key != VALUE:
            for readings in self._latest_measured(reading):
                readings[reading - 1][key] = content
            return
        readings = self._described(number).readings
        is_count = key in (INSPECTED, FAILURES) and self._described(number).is_counted
        starts = key == VALUE or (is_count and (not readings or key in readings[-1]))
        if reading == len(readings) + 1 or (starts and not reading):
            readings.append({})
        if not readings or reading > len(readings):
            raise InputError(f"its {key} belongs to a value of characteristic {number} that has not been given.")
        readings[reading - 1][key] = content

    def _latest_measured(self, reading: int) -> list[list[dict[str, str]]]:
        """The readings of those characteristics that have got as far as the numbered one, or as any other."""
        lists = [characteristic.readings for characteristic in self.characteristics.values()]
        reached = reading or max(map(len, lists), default=0)
        return [readings for readings in lists if readings and len(readings) >= reached]

    def _read_separated(self, line: str) -> None:
        if not line:
            return
        for number, portion in enumerate(line.split(_BETWEEN_CHARACTERISTICS), 1):
            if not portion and number not in self.characteristics:
                continue  # a separator at the end of the line
            characteristic = self._described(number)
            keys = _FIELDS_OF_COUNTED if characteristic.is_counted else _FIELDS_OF_MEASURED
            before = characteristic.readings[-1] if characteristic.readings else {}
            reading = {key: before[key] for key in _CARRIED_OVER if key in before}
            given = zip(keys, map(str.strip, portion.split(_BETWEEN_FIELDS)), strict=False)
            reading.update((key, content) for key, content in given if content)
            characteristic.readings.append(reading)
