"""Workbooks are read as typed cells."""

import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from flawlens import InputError
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table
from tests.tables.workbook_files import ods, rewritten


def read(path, **options):
    return read_table(path, ReaderOptions(**options))


def columns(path, **options):
    return read(path, **options).frame.to_dict(as_series=False)


@pytest.mark.parametrize("decimal", [None, ","])
def test_stored_numbers_are_read_exactly(decimal, tmp_path):
    stored = {
        "leak": [2.01082045575e-10, 4e-300],
        "large": [1.5e22, 2e16],
        "like thousands": [1.234, 5.678],
        "count": [3, -4],
        "passed": [True, False],
        "lot": ["007", "008"],
    }
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for place, (name, values) in enumerate({**stored, "typed in": [1.234, "2,5"]}.items()):
            sheet.write_column(0, place, [name, *values])
        sheet.write_column("H1", ["scrap", 0.052, 1], book.add_format({"num_format": "0.0%"}))
    table = read(tmp_path / "t.xlsx", decimal=decimal)
    assert table.frame.to_dict(as_series=False) == stored | {"typed in": [1.234, 2.5], "scrap": [0.052, 1]}
    assert table.frame["count"].dtype == pl.Int64


@pytest.mark.parametrize("from_1904", [False, True])
def test_dates_times_and_durations(from_1904, tmp_path):
    stamps = [datetime(2024, 2, 1), datetime(2024, 2, 1, 6, 30, 15, 250000)]
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["stamp", "day", "clock", "took"])
        sheet.write_column("A2", stamps, book.add_format({"num_format": "m/d/yy h:mm"}))
        sheet.write_column("B2", [date(2024, 1, 2)] * 2, book.add_format({"num_format": "mmm-yy"}))
        sheet.write_column("C2", [time(6), time(18, 30)], book.add_format({"num_format": "hh:mm"}))
        sheet.write_column("D2", [1.5, 0.25], book.add_format({"num_format": "[h]:mm"}))
    assert columns(tmp_path / "t.xlsx") == {
        "stamp": stamps,
        "day": [datetime(2024, 1, 2)] * 2,
        "clock": ["06:00:00", "18:30:00"],
        "took": [36 * 3600, 6 * 3600],
    }


def formulas(path, results):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["n", "x"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, "=1/A2", None, result)
    return path


def test_formulas_give_their_results_and_errors_are_counted(tmp_path):
    path = formulas(tmp_path / "t.xlsx", [1.5, 0, "#DIV/0!", "#NAME?", 2.5])
    assert columns(path)["x"] == [1.5, 0, None, None, 2.5]
    assert read(path).notes == ["2 cells with an error such as #DIV/0!, from B4 on: taken as empty."]
    shared = rewritten(path, "<f>1/A2</f>", '<f t="shared" si="0"/>')
    assert columns(shared)["x"] == [1.5, 0, None, None, 2.5]


def test_formulas_that_were_never_calculated_are_no_zeros(tmp_path):
    zeros = formulas(tmp_path / "t.xlsx", [0, 0, 0])
    for path in (zeros, rewritten(zeros, "<v>0</v>", "<v/>")):
        assert columns(path)["x"] == [None] * 3
        assert "3 cells with a formula" in read(path).notes[0]


def test_merged_cells_hold_for_their_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:D2", "Inspection log")
        sheet.merge_range("B3:B4", "lot")
        sheet.write_row("C3", ["bore", "remark"])
        sheet.write("C4", "mm")
        sheet.merge_range("B5:B7", "A")
        sheet.merge_range("B8:B9", "B")
        sheet.write_column("C5", [1.5, 2.5, 3.5, 4.5, 5.5, 6.5])
    table = read(tmp_path / "t.xlsx")
    assert table.frame["lot"].to_list() == ["A", "A", "A", "B", "B", None]
    assert table.units == {"bore": "mm"}


def test_the_fullest_visible_sheet_is_read_and_the_others_are_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        cover = book.add_worksheet("Cover")
        cover.write("A1", "Report")
        cover.write("Z90", "Signed")
        book.add_worksheet("Log").write_column("A1", ["x", 1, 2])
        old = book.add_worksheet("Old")
        old.write_column("A1", ["x", *range(50)])
        old.hide()
    assert columns(tmp_path / "t.xlsx") == {"x": [1, 2]}
    assert "not 'Cover' and 'Old'" in read(tmp_path / "t.xlsx").notes[0]


def test_opendocument_with_merged_and_repeated_cells(tmp_path):
    def text(value, more=""):
        return f'<table:table-cell office:value-type="string"{more}><text:p>{value}</text:p></table:table-cell>'

    def number(value):
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    padding = '<table:table-cell table:number-columns-repeated="1022"/>'
    rows = [
        (1, text("lot") + text("leak") + padding),
        (1, text("A", ' table:number-rows-spanned="3"') + number(2e-10)),
        (2, "<table:covered-table-cell/>" + number(3e-10)),
        (1_048_000, padding),
    ]
    assert columns(ods(tmp_path / "t.ods", rows)) == {"lot": ["A"] * 3, "leak": [2e-10, 3e-10, 3e-10]}


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods", ".parquet"])
def test_damaged_files_are_refused(suffix, tmp_path, capfd):
    whole = tmp_path / f"whole{suffix}"
    if suffix == ".parquet":
        pl.DataFrame({"x": [n / 7 for n in range(40)]}).write_parquet(whole)
    else:
        formulas(whole, [1.5] * 40)
    content = whole.read_bytes()
    middle = len(content) // 3
    for damaged in (b"", content[:middle], content[:8] + bytes(middle) + content[middle + 8 :], b"x"):
        (tmp_path / f"t{suffix}").write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            read(tmp_path / f"t{suffix}")
    assert capfd.readouterr().err == ""


def test_an_archive_that_is_no_workbook_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook")
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / "t.xlsx")
