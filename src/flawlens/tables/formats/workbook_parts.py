"""A look inside a workbook, for what its reader would take too much memory on, or would not tell."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl
from defusedxml import ElementTree

from flawlens.errors import InputError
from flawlens.runtime.text import MOST_BYTES
from flawlens.tables.formats.grid import address, is_too_sparse

_UNPACKED_FOR_ANY_FILE = 64 * 1024**2
_UNPACKED_FOR_EACH_BYTE = 100  # real workbooks unpack to 5 to 30 times their size
_PIECE = 8 * 1024**2
_LONG_TEXT = 200  # bytes

_TAG = r"<(?:\w+:)?"
_FILLED_CELL = _TAG + r"c\s[^>]*[^/>]>"
_FORMULA_CELL = rf"{_FILLED_CELL}\s*{_TAG}f\b[^>]*>(?:[^<]*</(?:\w+:)?f>)?\s*(?:{_TAG}v>[^<]*)?"
_SHARED_TEXT = rf"""\st=["']s["'][^>]*>\s*{_TAG}v>\d+"""
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)((?:\s[^>]*)?)>")
_XLS_EXTENT = re.compile(rb"\x00\x02\x0e\x00..\0\0(..[\0\1]\0).\0(.[\0\1])\0\0", re.DOTALL)  # the record Dimensions
_XLSB_EXTENT = b"\x94\x01\x10"  # the type and length of the record BrtWsDim


class Span(NamedTuple):
    """Cells of one column that are merged into the top one, counted from 0."""

    column: int
    top: int
    bottom: int


@dataclass
class SheetFacts:
    """What the reader does not tell of a sheet."""

    spans: list[Span] = field(default_factory=list)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)  #: row and column of formulas with no result


def survey(content: bytes, path: Path) -> dict[int, SheetFacts]:
    """Refuse a workbook that claims too much. Else the facts of each sheet, by its place in the workbook."""
    if not content.startswith(b"PK"):
        _survey_xls(content, path)
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _require_modest_size(archive, len(content), path)
        names = archive.namelist()
        if "content.xml" in names:
            return _survey_ods(archive.read("content.xml"), path)
        if "xl/workbook.xml" in names:
            return _survey_xlsx(archive, path)
        for name in names:
            if re.fullmatch(r"xl/worksheets/[^/]+\.bin", name):
                _survey_xlsb_sheet(archive, name, path)
    return {}


def require_compact(*, last_row: int, last_column: int, held: int, where: str) -> None:
    """A sheet is read as one rectangle, however few of its cells are filled."""
    if is_too_sparse((last_row + 1) * (last_column + 1), held):
        raise InputError(
            f"{where} reaches to {address(last_row, last_column)} but is nearly empty, which is past the limit. "
            "Delete the stray cells: Ctrl+End leads to them."
        )


def _require_modest_size(archive: zipfile.ZipFile, packed: int, path: Path) -> None:
    unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > min(MOST_BYTES, max(_UNPACKED_FOR_ANY_FILE, _UNPACKED_FOR_EACH_BYTE * packed)):
        raise InputError(
            f"{path}: it unpacks to {unpacked >> 20:,} MB, which is past the limit for a file of this size. "
            "Save the table as CSV."
        )
    damaged = archive.testzip()  # this also finds a part that is longer than it says
    if damaged:
        raise zipfile.BadZipFile(f"{damaged} fails its checksum")


def _survey_xlsx(archive: zipfile.ZipFile, path: Path) -> dict[int, SheetFacts]:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {name.lower(): name for name in archive.namelist()}
    awaits_calculation = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    text_lengths = _text_lengths(archive, parts.get("xl/sharedstrings.xml"))
    facts = {}
    for place, sheet in enumerate(workbook.iterfind("{*}sheets/{*}sheet")):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        part = parts.get(str(PurePosixPath("/xl", targets.get(link, ""))).lstrip("/").lower())
        if part is None or sheet.get("state", "visible") != "visible":
            continue
        formulas = _survey_xlsx_sheet(_pieces(archive, part), text_lengths, f"{path}: sheet '{sheet.get('name')}'")
        facts[place] = SheetFacts(uncalculated=_uncalculated(formulas, awaits_calculation))
    return facts


def _text_lengths(archive: zipfile.ZipFile, part: str | None) -> dict[str, int]:
    """Of the long texts that cells share, by their number. The reader copies one for each cell that shows it."""
    texts = re.split(rb"<(?:\w+:)?si\b", archive.read(part))[1:] if part else []
    return {str(number): len(text) for number, text in enumerate(texts) if len(text) > _LONG_TEXT}


def _pieces(archive: zipfile.ZipFile, part: str) -> Iterator[pl.Series]:
    """A sheet's XML, a few megabytes of whole rows at a time."""
    rest = b""
    with archive.open(part) as stream:
        for piece in iter(lambda: stream.read(_PIECE), b""):
            whole_rows, end, rest = (rest + piece).rpartition(b"row>")
            yield pl.Series([(whole_rows + end).decode(errors="replace")])
    yield pl.Series([rest.decode(errors="replace")])


def _survey_xlsx_sheet(pieces: Iterator[pl.Series], text_lengths: dict[str, int], where: str) -> pl.Series:
    """Check a sheet's extent, and give the XML of its cells with formulas."""
    held = 0
    last_row = 0
    last_column = 0
    copied_text = 0
    formulas = []
    for piece in pieces:
        places = _places(piece.str.extract_all(_FILLED_CELL).explode())
        held += len(places)
        if len(places):
            last_row = max(last_row, places.select(pl.max("row")).item())
            last_column = max(last_column, places.select(pl.max("column")).item())
        if text_lengths:
            shown = piece.str.extract_all(_SHARED_TEXT).explode().str.extract(r"(\d+)$")
            copied_text += int(shown.replace_strict(text_lengths, default=0).sum())
        if piece.str.contains(_TAG + r"f\b").item():
            formulas.append(piece.str.extract_all(_FORMULA_CELL).explode().drop_nulls())
    require_compact(last_row=last_row, last_column=last_column, held=held, where=where)
    if copied_text > _UNPACKED_FOR_ANY_FILE + _LONG_TEXT * held:
        raise InputError(f"{where} shows {copied_text >> 20:,} MB of text, which is past the limit for its size.")
    return pl.concat(formulas) if formulas else pl.Series(dtype=pl.String)


def _places(cells: pl.Series) -> pl.DataFrame:
    """The row and column, counted from 0, in the XML of each cell that states them."""
    stated = cells.str.extract_groups(r"""\sr=["'](?<letters>[A-Za-z]{1,7})(?<row>\d{1,10})""").struct.unnest()
    stated = stated.drop_nulls()
    columns = {letters: _column_of(letters) for letters in stated["letters"].unique()}
    return stated.select(
        row=pl.col("row").cast(pl.Int64) - 1, column=pl.col("letters").replace_strict(columns, return_dtype=pl.Int64)
    )


def _column_of(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _uncalculated(formulas: pl.Series, awaits_calculation: bool) -> list[tuple[int, int]]:
    """Programs that write formulas leave their results out, or put 0 for all and ask the spreadsheet to calculate."""
    results = formulas.str.extract(r"v>([^<]*)$").fill_null("")
    if awaits_calculation and (results == "0").all():
        return _places(formulas).rows()
    gives_empty_text = formulas.str.contains('t="str"', literal=True)
    return _places(formulas.filter((results == "") & ~gives_empty_text)).rows()


def _survey_ods(xml: bytes, path: Path) -> dict[int, SheetFacts]:
    """One tag may stand for any number of like rows or cells. The reader takes in every sheet at once."""
    sheets: list[SheetFacts] = []
    held = xml.count(b"value-type=")
    top = 0
    next_row = 0
    next_column = 0
    last_column = 0
    for tag, attributes in (found.groups() for found in _ODS_TAG.finditer(xml)):
        if tag == b"table":
            sheets.append(SheetFacts())
            next_row = 0
            last_column = 0
        elif tag == b"table-row":
            top = next_row
            next_row += _ods_count(attributes, b"rows-repeated")
            next_column = 0
        else:
            column = next_column
            next_column += _ods_count(attributes, b"columns-repeated")
            if b"value-type=" not in attributes:
                continue
            last_column = max(last_column, next_column - 1)
            where = f"{path}: sheet {len(sheets)}"
            require_compact(last_row=next_row - 1, last_column=last_column, held=held, where=where)
            if b"rows-spanned" in attributes:
                sheets[-1].spans.append(Span(column, top, top + _ods_count(attributes, b"rows-spanned") - 1))
    return dict(enumerate(sheets))


def _ods_count(attributes: bytes, name: bytes) -> int:
    found = re.search(rb"""number-%s=["'](\d+)""" % name, attributes) if name in attributes else None
    return int(found[1]) if found else 1


def _survey_xls(content: bytes, path: Path) -> None:
    """Each sheet states its extent. The reader takes in every sheet at once."""
    for stated in _XLS_EXTENT.finditer(content):
        rows, columns = (int.from_bytes(number, "little") for number in stated.groups())
        require_compact(last_row=rows - 1, last_column=columns - 1, held=len(content), where=f"{path}: a sheet")


def _survey_xlsb_sheet(archive: zipfile.ZipFile, part: str, path: Path) -> None:
    """A binary sheet states its extent near its start."""
    with archive.open(part) as stream:
        _, found, extent = stream.read(1024).partition(_XLSB_EXTENT)
    if found:
        _, last_row, _, last_column = struct.unpack_from("<4I", extent)
        held = archive.getinfo(part).file_size
        require_compact(last_row=last_row, last_column=last_column, held=held, where=f"{path}: a sheet")
