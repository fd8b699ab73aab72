"""Dates, time zones, and the order of months and weekdays."""

from datetime import datetime

import pandas as pd
import polars as pl
import pytest

import flawlens
from flawlens import InputError
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table


def saved(folder, times):
    pl.DataFrame({"time": times, "x": [float(n % 3) for n in range(len(times))]}).write_csv(folder / "t.csv")
    return folder / "t.csv"


def labels(source, **options):
    return flawlens.chart(source, "x", **options).points["label"].to_list()


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-14 18:05",
        "14 März 2024 18:05",
        "14-Mrz-24 18:05:00",
        "14 mars 2024, 18:05",
        "Thu, 14 Mar 2024 18:05:00 +0100",
        "Thursday, March 14, 2024 6:05 p.m.",
        "3/14/24 6:05:00 PM",
        "14.03.24 18:05",
        "2024-03-14 18:05:00,000",
        "2024年3月14日 18:05",
        "Thu Mar 14 18:05:00 CET 2024",
        "18:05 14.03.2024",
        "14. 3. 2024 18.05 Uhr",
        "14MAR24:18:05:00",
        "March 14th, 2024 6:05 PM",
        "14 de marzo de 2024 18h05",
        "2024/3/14 下午 6:05:00",
    ],
)
def test_one_moment_in_each_spelling(spelling, tmp_path):
    assert read_table(saved(tmp_path, [spelling]), ReaderOptions()).frame["time"][0] == datetime(2024, 3, 14, 18, 5)


@pytest.mark.parametrize(
    ("spelling", "shown"),
    [
        *((offset, "+08:00") for offset in ("+08:00", "+0800", "+08", " +08:00", " UTC+8", "+08:00[Asia/Shanghai]")),
        (" GMT-0330 (Newfoundland)", "-03:30"),
        ("Z", " UTC"),
        (" UTC", " UTC"),
        (" JST", " JST"),
        (" Europe/Berlin", " Europe/Berlin"),
    ],
)
@pytest.mark.parametrize("clock", ["T{:02}:00:00", " {:02}:00"])
def test_times_are_shown_in_their_own_zone(clock, spelling, shown, tmp_path):
    path = saved(tmp_path, [f"2024-03-01{clock.format(hour)}{spelling}" for hour in range(4)])
    assert labels(path) == [f"2024-03-01 {hour:02}:00:00{shown}" for hour in range(4)]


@pytest.mark.parametrize(("summer", "winter"), [("+02:00", "+01:00"), (" CEST", " CET")])
def test_the_hour_that_comes_twice_keeps_its_order(summer, winter, tmp_path):
    times = [f"2024-10-27 02:{minute}:00{zone}" for zone in (summer, winter) for minute in (10, 40)]
    assert labels(saved(tmp_path, [times[n] for n in (2, 0, 3, 1)]), order="time") == times


def test_zones_of_unknown_difference_are_refused(tmp_path):
    with pytest.raises(InputError, match="offsets"):
        labels(saved(tmp_path, ["2024-03-01 06:00 IST", "2024-03-01 07:00 CET"]))


def test_frames_and_parquet_keep_their_zones(tmp_path):
    times = [f"2024-03-01 {hour:02}:00:00+08:00" for hour in range(6, 9)]
    stamps = pl.Series(times).str.to_datetime("%F %T%:z", time_zone="Asia/Shanghai")
    pl.DataFrame({"time": stamps, "x": [1.0, 2, 4]}).write_parquet(tmp_path / "t.parquet")
    assert labels(tmp_path / "t.parquet") == times
    assert labels(pd.DataFrame({"time": pd.to_datetime(times), "x": [1.0, 2, 4]})) == times


@pytest.mark.parametrize(
    "names",
    [
        ["Jan-25", "Feb-25", "Mar-25", "Apr-25"],
        ["Nov 24", "Dec 24", "Jan 25", "Feb 25"],
        ["Dezember 2023", "März 2024", "Mai 2024", "Januar 2025"],
        ["janv.", "févr.", "mars", "août"],
        ["NOV", "DEC", "JAN", "FEB"],
        ["30-Jan", "31-Jan", "1-Feb", "10-Feb"],
        ["Mar 14", "Mar 15", "Apr 01", "Apr 14"],
        ["11/2024", "12/2024", "01/2025", "02/2025"],
        ["Q3 2024", "Q4 2024", "Q1 2025", "Q2 2025"],
        ["Mon", "Tue", "Wed", "Fri"],
        ["Mo", "Di", "Mi", "Do"],
        ["run 9", "run 10", "run 11", "run 20"],
    ],
)
def test_names_of_times_are_ordered_by_the_calendar(names, tmp_path):
    assert labels(saved(tmp_path, names), order="time") == names
    assert labels(saved(tmp_path, [names[n] for n in (2, 0, 3, 1)]), order="time") == names


@pytest.mark.parametrize("names", [["tammi-25", "helmi-25", "maalis-25"], ["early", "night", "late"]])
def test_other_words_are_not_sorted_by_the_alphabet(names, tmp_path):
    with pytest.raises(InputError, match="alphabet"):
        labels(saved(tmp_path, names), order="time")


def test_days_without_a_year_are_not_sorted_as_text(tmp_path):
    with pytest.raises(InputError, match="only the alphabet"):
        labels(saved(tmp_path, ["30/01", "31/01", "01/02", "02/02"]), order="time")
