from datetime import datetime, timedelta

import polars as pl
import pytest
import xlsxwriter

import flawlens
from flawlens import InputError
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.tables import readings

VALUES = [10 + at * 7 % 40 / 100 for at in range(40)]
STAMPS = [datetime(2026, 3, 13, 6) + timedelta(minutes=70 * at) for at in range(40)]


def read(source):
    return readings.read(source, ReaderOptions(), Account()).frame


def saved(folder, *rows):
    (path := folder / "table.csv").write_text("\n".join(rows), encoding="utf-8")
    return path


@pytest.mark.parametrize("label", ["P{0}", "{0}", "{1:%Y-%m-%d %H:%M}"])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([], [",", "Mean,10.2", "StDev,0.1", "Min,10", "Max,10.4"]),
        ([], ["Average,10.2", "Range,0.4", "Mean + 3s,10.5", "Scrap,0"]),
        (["Nominal,10", "USL,10.5", "LSL,9.5"], ["Total,400"]),
        ([",mm"], []),
        (["Unit,[µm]", "Target,10"], []),
    ],
)
def test_units_and_summaries_are_no_readings(label, above, below, tmp_path):
    rows = [f"{label.format(at + 1, STAMPS[at])},{value}" for at, value in enumerate(VALUES)]
    clean = read(saved(tmp_path, "Part,Dia", *rows))
    assert read(saved(tmp_path, "Part,Dia", *above, *rows, *below)).equals(clean)


def test_readings_that_only_look_like_summaries_stay(tmp_path):
    table = {
        "x": VALUES,
        "operator": ["Ann"] * 39 + ["Max"],
        "feature": ["Bore", "Range"] * 20,
        "remark": [None] * 37 + ["target", None, None],
    }
    assert read(table).equals(pl.DataFrame(table))
    with pytest.raises(InputError, match="'ERR'"):
        read(saved(tmp_path, "Part,Dia", "first,ERR", *(f"P,{value}" for value in VALUES)))


@pytest.mark.parametrize("clock", ["%H:%M:%S", "%H:%M", "%I:%M %p"])
def test_dates_and_times_give_one_order(clock, tmp_path):
    rows = [f"{stamp:%d.%m.%Y},{stamp:{clock}},{value}" for stamp, value in zip(STAMPS, VALUES, strict=True)]
    for some in (rows, rows[::-1], sorted(rows, key=lambda row: row[:2], reverse=True)):
        assert read(saved(tmp_path, "Date,Time,x", *some))["Time"].to_list() == STAMPS
    mixed = saved(tmp_path, "Date,Time,x", *rows[1::2], *rows[::2])
    for order in ("Date", "Time"):
        assert flawlens.chart(mixed, "x", order=order).points["value"].to_list() == VALUES
    one_day = saved(tmp_path, "Time,x", *sorted(row.partition(",")[2] for row in rows[:15]))
    assert flawlens.chart(one_day, "x", order="Time").points["value"].to_list() == VALUES[:15]


def test_a_workbooks_times_are_joined_and_durations_are_not(tmp_path):
    table = pl.DataFrame({"Date": [one.date() for one in STAMPS], "Time": [one.time() for one in STAMPS]})
    table = table.with_columns(cycle=pl.Series(["1:30", "1:10"] * 20))
    with xlsxwriter.Workbook(tmp_path / "table.xlsx") as book:
        table.reverse().write_excel(book)
    assert read(tmp_path / "table.xlsx").select("Time", "cycle").rows() == list(
        zip(STAMPS, table["cycle"], strict=True)
    )
