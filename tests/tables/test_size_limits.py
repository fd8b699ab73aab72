"""A small file that claims a huge table gets its chart or a refusal, in under a gigabyte."""

import struct
import subprocess
import sys

import polars as pl
import pytest
import xlsxwriter

from flawlens import InputError
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table
from tests.tables.workbook_files import ods, rewritten

ROWS = "".join(f"p{n},74.{n % 97}\n" for n in range(30_000))
CHART_EACH = """
import sys, flawlens
for path in sys.argv[1:]:
    try:
        flawlens.chart(path, "width")
    except flawlens.InputError as error:
        assert "past the limit" in str(error), error
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def workbook(path, stray="C1", text="x", times=1):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["width", *(74 + n % 7 / 10 for n in range(40))])
        sheet.write_column(stray, [text] * times)
        sheet.write_blank("XFD1048575", None, book.add_format({"bold": True}))
    return path


def text_file(path, long_row):
    path.write_text(f"part,width\n{long_row}\n{ROWS}")
    return path


def parquet(path, rows):
    pl.LazyFrame().select(width=pl.repeat(1, rows, dtype=pl.Int8)).sink_parquet(path, row_group_size=rows)
    return path


def repeated_cell(path):
    cell = '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="90"/>'
    return ods(path, [(1_000_000, cell)])


def extent_of_xls(path):
    path.write_bytes(b"\xd0\xcf\x11\xe0" + struct.pack("<HHIIHHH", 0x200, 14, 0, 65_536, 0, 256, 0))
    return path


CLAIMS = {
    "corner.xls": extent_of_xls,
    "corner.xlsx": lambda path: workbook(path, "XFD1048576"),
    "far.xlsx": lambda path: workbook(path, "ZZ100000"),
    "bomb.xlsx": lambda path: rewritten(workbook(path), "<sheetData>", "<sheetData>" + " " * 70_000_000),
    "one text.xlsx": lambda path: rewritten(workbook(path, text="long", times=3000), "long", "x" * 1_000_000),
    "repeated.ods": repeated_cell,
    "long.csv": lambda path: text_file(path, "p,74" + "," * 16_000 + "x"),
    "quoted.csv": lambda path: text_file(path, '"p",74' + "," * 16_000 + "x"),
    "rows.parquet": lambda path: parquet(path, 20_000_000),
}
HARMLESS = {
    "near.xlsx": lambda path: workbook(path, "Z5000"),
    "empty cells.csv": lambda path: text_file(path, "p,74" + "," * 16_000),
    "empty quoted.csv": lambda path: text_file(path, '"p",74' + "," * 16_000),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_what_claims_too_much_is_refused(name, tmp_path):
    with pytest.raises(InputError, match="past the limit"):
        read_table(CLAIMS[name](tmp_path / name), ReaderOptions())


@pytest.mark.parametrize("name", HARMLESS)
def test_stray_cells_that_cost_little_are_read_past(name, tmp_path):
    width = read_table(HARMLESS[name](tmp_path / name), ReaderOptions()).frame["width"]
    assert len(width) == width.count() >= 40


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_peak_memory(tmp_path):
    just_within = {
        "within.xlsx": lambda path: workbook(path, "AW100000"),
        "tall.xlsx": lambda path: workbook(path, "D1048576"),
        "within.csv": lambda path: text_file(path, "p,74" + "," * 160 + "x"),
        "within quoted.csv": lambda path: text_file(path, '"p",74' + "," * 160 + "x"),
        "within.parquet": lambda path: parquet(path, 1_600_000),
    }
    paths = [write(tmp_path / name) for name, write in (CLAIMS | HARMLESS | just_within).items()]
    ran = subprocess.run([sys.executable, "-c", CHART_EACH, *paths], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert int(ran.stdout) < 1024**2
