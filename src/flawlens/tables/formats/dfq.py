"""Q-DAS files (.dfq, or .dfd with .dfx) as a table with a column for each characteristic."""

import io
import math
from collections import Counter
from decimal import Decimal, InvalidOperation
from pathlib import Path

import polars as pl

from flawlens.errors import InputError
from flawlens.runtime.text import read_text
from flawlens.tables import times
from flawlens.tables.clashes import literal_name
from flawlens.tables.formats.dfq_lines import (
    ATTRIBUTE,
    BATCH,
    FAILURES,
    INSPECTED,
    TIME,
    VALUE,
    Characteristic,
    LineReader,
)
from flawlens.tables.formats.grid import is_too_sparse
from flawlens.tables.table import Specification, Table
from flawlens.words import count, listing

#: The columns that say when, where and on what a reading was taken.
_CIRCUMSTANCES = {
    TIME: "time",
    "K0014": "part",
    BATCH: "batch",
    "K0007": "cavity",
    "K0008": "operator",
    "K0010": "machine",
    "K0012": "gauge",
    "K0080": "subgroup",
}
_FROM_CATALOGUES = ("K0007", "K0008", "K0010", "K0012")  # where 0 is none
_VALID = "0"
_FILLER = "256"  # an attribute: it only keeps the characteristics of one line in step
_NO_LIMIT = {"0": "no limit", "2": "a natural boundary"}  # by the type of a limit
_ROW = "row"


def read(path: Path, encoding: str | None) -> Table:
    reader = LineReader()
    notes = []
    for file in _files(path):
        text, guessed = read_text(file, encoding)
        reader.read(io.StringIO(text, newline=None), str(file))
        notes += guessed
    named = _named({number: own for number, own in sorted(reader.characteristics.items()) if own.readings})
    if not named:
        raise InputError(f"{path}: it has no measured values.")
    lengths = [len(own.readings) for own in named.values()]
    if is_too_sparse(max(lengths) * len(lengths), sum(lengths)):
        raise InputError(f"{path}: its characteristics differ too much in their number of values. Export them apart.")

    frames = {name: _readings(name, own, path, notes) for name, own in named.items()}
    shared = _shared_circumstances(list(frames.values()))
    values = [frame.drop(_CIRCUMSTANCES.values()) for frame in frames.values()]
    for own in values:
        shared = shared.join(own, _ROW, "left", maintain_order="left")
    return Table(
        frame=_used_columns(shared, named),
        where=str(path),
        notes=list(dict.fromkeys(notes + _waived_limits(named))),
        units={name: own.description["K2142"] for name, own in named.items() if "K2142" in own.description},
        specifications={name: _specification(name, own, path) for name, own in named.items()},
        own_rows={name: _used_columns(_with_shared(frame, shared), named) for name, frame in frames.items()},
    )


def _files(path: Path) -> list[Path]:
    """A .dfq file, or a description and its values. Numbered .dfx files go with the last .dfd file before them."""
    if path.suffix.lower() == ".dfq" or not path.is_file():
        return [path]
    numbered = path.stem.isdecimal()
    related = [
        file
        for file in path.parent.iterdir()
        if file.suffix.lower() in (".dfd", ".dfx")
        and (file.stem.isdecimal() if numbered else file.stem.lower() == path.stem.lower())
    ]
    sets: list[list[Path]] = [[]]
    for file in sorted(related, key=lambda file: (len(file.name), file.name.lower())):
        if file.suffix.lower() == ".dfd":
            sets.append([])
        sets[-1].append(file)
    files = next((files for files in sets[1:] if path in files), [])
    if len(files) < 2:
        raise InputError(f"{path}: a .dfd file and its .dfx file go together. Put both in one folder, under one name.")
    return files


def _named(characteristics: dict[int, Characteristic]) -> dict[str, Characteristic]:
    """By description (K2002), else by number (K2001). A name that is taken gets the place in the file."""
    names = {
        number: own.description.get("K2002") or own.description.get("K2001") or str(number)
        for number, own in characteristics.items()
    }
    uses = Counter([*names.values(), *_CIRCUMSTANCES.values(), _ROW])
    distinct = {number: name if uses[name] == 1 else f"{name} ({number})" for number, name in names.items()}
    return {literal_name(distinct[number]): own for number, own in characteristics.items()}


def _readings(name: str, characteristic: Characteristic, path: Path, notes: list[str]) -> pl.DataFrame:
    """One characteristic's rows. A value whose attribute is not 0 is no valid reading, and is left empty."""
    keys = [VALUE, ATTRIBUTE, INSPECTED, FAILURES, *_CIRCUMSTANCES]
    cells = pl.DataFrame(characteristic.readings, dict.fromkeys(keys, pl.String)).with_row_index(_ROW)
    cells = cells.with_columns(pl.col(BATCH).str.strip_prefix("#"), pl.col(_FROM_CATALOGUES).replace("0", None))
    cells = cells.with_columns(pl.col(keys).replace("", None)).filter(pl.col(ATTRIBUTE).ne_missing(_FILLER))
    invalid = cells[ATTRIBUTE].fill_null(_VALID) != _VALID
    if invalid.any():
        attributes = listing(cells[ATTRIBUTE].filter(invalid).unique(maintain_order=True), 3)
        notes.append(f"{count(int(invalid.sum()), 'value')} of {name} marked invalid ({attributes}): taken as empty.")
    where = f"{path}: {name}"
    if characteristic.is_counted:
        inspected = _numbers(cells[INSPECTED], where) / 1000
        values = {name: _numbers(cells[FAILURES].set(invalid, None), where), f"{name} inspected": inspected}
    else:
        values = {name: _numbers(cells[VALUE].set(invalid, None), where)}
    circumstances = cells.with_columns(_times(cells[TIME], where)).select(_ROW, *_CIRCUMSTANCES)
    return circumstances.rename(_CIRCUMSTANCES).hstack(pl.DataFrame(values))


def _numbers(cells: pl.Series, where: str) -> pl.Series:
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    unread = cells.filter(numbers.is_null()).drop_nulls()
    if len(unread):
        raise InputError(f"{where} has the value '{unread[0][:40]}', which is no number.")
    return numbers.fill_nan(None)


def _times(cells: pl.Series, where: str) -> pl.Series:
    """The format fixes the order: day first with dots, month first with slashes, and year first with dashes."""
    spaced = cells.str.replace(r"^(\d+[./-]\d+[./-]\d+)[/.]", "$1 ").str.replace(r"^(\d\d-)", "20$1")
    spaced = spaced.str.replace(r"(?i)(\d) ?([ap])m?$", "$1 ${2}M").str.replace(r" (\d+)( [apAP]M)?$", " $1:00$2")
    spaced = spaced.str.replace(r"^(\d+)/(\d+)/", "$2.$1.")
    parsed = times.parse(spaced, where, "day") if cells.count() else cells.cast(pl.Datetime)
    if parsed is None:
        raise InputError(f"{where} has times that cannot all be read. The first is '{cells.drop_nulls()[0]}'.")
    return times.on_one_clock(parsed)


def _shared_circumstances(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """For each place in the order of readings, what the first characteristic that has any says."""
    stacked = pl.concat(frame.select(_ROW, *_CIRCUMSTANCES.values()) for frame in frames)
    return stacked.group_by(_ROW).agg(pl.all().drop_nulls().first()).sort(_ROW)


def _with_shared(frame: pl.DataFrame, shared: pl.DataFrame) -> pl.DataFrame:
    """Many programs write the time and the batch beside the first characteristic alone."""
    unsaid = [name for name in _CIRCUMSTANCES.values() if not frame[name].count()]
    return frame.update(shared.select(_ROW, *unsaid), on=_ROW) if unsaid else frame


def _used_columns(frame: pl.DataFrame, named: dict[str, Characteristic]) -> pl.DataFrame:
    return frame.select(column for column in frame.drop(_ROW) if column.count() or column.name in named)


def _specification(name: str, characteristic: Characteristic, path: Path) -> Specification:
    description = characteristic.description
    try:
        lsl = _limit(description, limit="K2110", allowance="K2112", kind="K2120")
        usl = _limit(description, limit="K2111", allowance="K2113", kind="K2121")
    except InvalidOperation:
        raise InputError(f"{path}: a specification limit of {name} is no number.") from None
    if lsl == usl:  # as written for a characteristic that has none
        return Specification(None, None)
    return Specification(lsl, usl)


def _limit(description: dict[str, str], *, limit: str, allowance: str, kind: str) -> float | None:
    """As stated, or else the nominal size (K2101) and its allowance."""
    terms = [limit] if limit in description else ["K2101", allowance]
    if description.get(kind) in _NO_LIMIT or any(key not in description for key in terms):
        return None
    value = float(sum(Decimal(description[key].replace(",", ".")) for key in terms))
    return value if math.isfinite(value) else None


def _waived_limits(named: dict[str, Characteristic]) -> list[str]:
    """Notes on the figures that stand where a limit would, but are declared to be none."""
    notes = []
    for side, limit, kind in (("lower", "K2110", "K2120"), ("upper", "K2111", "K2121")):
        for code, meaning in _NO_LIMIT.items():
            described = ((name, own.description) for name, own in named.items())
            names = [name for name, keys in described if limit in keys and keys.get(kind) == code]
            if names:
                notes.append(f"The {side} limit of {listing(names, 3)} is declared to be {meaning}, and is not used.")
    return notes
