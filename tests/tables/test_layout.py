"""Where a table lies in its file, and which of its rows are readings."""

import random
from statistics import mean, quantiles, stdev

import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table

VALUES = [round(10 + n * 37 % 101 / 1000, 3) for n in range(30)]
MEAN = f"{mean(VALUES):.3f}"
DEVIATION = f"{stdev(VALUES):.4f}"
QUARTILES = quantiles(VALUES, method="inclusive")
KEYS = {
    "numbers": [str(n + 1) for n in range(30)],
    "codes": [f"P{n}" for n in range(30)],
    "serials": [f"{n * 2654435761 % 2**24:06X}" for n in range(1, 31)],
    "days": [f"{n + 1} Mar 2024" for n in range(30)],
    "clock": [f"08:{n:02}" for n in range(30)],
}


def read(folder, *rows):
    (folder / "t.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    return read_table(folder / "t.csv", ReaderOptions())


def keyed(keys, extra=""):
    return [f"{key},{value}{extra}" for key, value in zip(keys, VALUES, strict=True)]


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([], [",", "Moyenne,10.1", "Ecart type,0.008"]),
        ([], ["平均,10.1", "最大,10.2"]),
        ([], ["Среднее,10.1", "", "3σ,0.1", "Cpk,1.4"]),
        ([], [f"Mean (n=30),{MEAN}"]),
        ([], [f",{MEAN}", f",{DEVIATION}"]),
        ([], ["", "Printed 14.03.2024 by QA"]),
        ([], ["", "Summary", "Statistic,Value", "n,30"]),
        (["nominal,10", "type,Diameter"], []),
        (["Jmenovitá,10", "Horní mez,10.5", "Dolní mez,9.5", ""], ["Průměr,10.1"]),
        (["Nr.,Durchmesser"], []),
    ],
)
def test_rows_over_and_under_the_readings_in_any_language(keys, above, below, tmp_path):
    clean = read(tmp_path, "Part,Dia", *keyed(KEYS[keys]))
    table = read(tmp_path, "Part,Dia", *above, *keyed(KEYS[keys]), *below)
    assert table.frame.equals(clean.frame)
    assert clean.notes == []
    assert ("above the readings" in " ".join(table.notes)) == bool(above)
    assert ("below the readings" in " ".join(table.notes)) == bool(below)


@pytest.mark.parametrize(
    "rows",
    [
        ["who,Dia", *keyed(["Ann", "Bob"] * 15), f"Ortalama,{MEAN}"],
        ["who,Dia", *keyed(["Ann", "Bob"] * 15), f"Kleinste,{min(VALUES)}", f"Grootste,{max(VALUES)}"],
        ["who,Dia", *keyed(["Ann", "Bob"] * 15), "", "Cpk,1.4"],
        ["who,Dia", "Nominal,10", *keyed(["Ann", "Bob"] * 15)],
        ["n,lot,Dia", *keyed(f"{n},A" for n in range(30)), ",Media,10.1"],
        ["n,Dia", *keyed(range(30)), "", "3s,0.1", "Cpk,1.4"],
        ["who,Dia", *keyed(["Ann", "Bob"] * 15), f"Max,{max(VALUES)}"],
        ["who,Dia", *keyed(["Ann", "Bob"] * 15), "Cp,1.5", "Cpk,1.4"],
        ["who,n,Dia", "Névleges,,10", *keyed(f"Ann,{n}" for n in range(30))],
        ["n,Dia", "-,-", *keyed(range(30))],
        ["# Exported 2024-03-14", "# Line 3", "Dia", *(f"{value:.3f}" for value in VALUES)],
        ["Dia", *(f"{value:.4E}" for value in VALUES)],
        ["lot,Dia", *keyed("A" * 30)[:9], f"A Summe,{sum(VALUES[:9]):.3f}", *keyed("B" * 30)[9:], "B Summe,9"],
        [
            "place,Dia",
            *keyed(f"hole {chr(945 + n % 24) * (1 + n // 24)}" for n in range(30)),
            f"Moy.,{MEAN}",
            f"s,{DEVIATION}",
        ],
        ["Dia,again", *keyed(VALUES), "", f"{MEAN},{MEAN}"],
        ["n,Dia", *keyed(range(30)), "", f",{MEAN},Keskiarvo"],
        ["Dia", *map(str, VALUES), "", "Mittel", MEAN],
        ["Dia", "mm", *map(str, VALUES)],
        ["Line 3", "", "Dia", *map(str, VALUES)],
        ["Machine,M7", "Operator,Ann", "Date,2024-03-14", "", "n,Dia", *keyed(range(30))],
        ["n,Dia", *keyed(range(30))[:9], "n,Dia", *keyed(range(30))[9:]],
        [
            "n,Dia",
            *keyed(range(30))[:9],
            f"Somme,{sum(VALUES[:9]):.3f}",
            *keyed(range(30))[9:20],
            "Somme,9",
            *keyed(range(30))[20:],
        ],
        ["Dia", *(str(value).replace(".", ",") for value in VALUES)],
        ["Dia", *map(str, VALUES), f"{mean(VALUES):.6f}"],
        ["Dia,name", *(f"{value},P{n}" for n, value in enumerate(VALUES)), f"{DEVIATION},Streuung"],
        ["lot,n,Dia", *keyed(f"A,{n}" for n in range(30)), f"A,Summa,{sum(VALUES):.3f}", "A,Antal,30"],
        ["n,Dia", *keyed(range(30)), *(f"Q{n},{value}" for n, value in enumerate(QUARTILES, 1))],
        ["n,Dia", *keyed(f"Probe {n}" for n in range(30)), f"x,{MEAN}", "+3s,10.2", "-3s,9.9"],
        ["n,Dia", *keyed(range(30)), "30 rows selected."],
        ["who,Dia", *keyed(["Ann", "Bob"] * 15), "*** Ende ***"],
        ["n,Dia", "Cíl,10", *keyed(range(30))[:9], "Strana 1 z 2", "n,Dia", "Cíl,10", *keyed(range(30))[9:]],
    ],
)
def test_other_layouts_give_the_readings_alone(rows, tmp_path):
    assert read(tmp_path, *rows).frame["Dia"].to_list() == VALUES


@pytest.mark.parametrize(
    "rows",
    [
        keyed([*range(29), "29b"], ","),
        keyed([f"Lot A {n}" for n in range(27)] + ["Lot B 1", "Lot B 2", "Lot B 3"], ","),
        keyed(["M1"] * 25 + ["manual"] * 5, ","),
        keyed([f"{n}.png" for n in range(29)] + ["golden.png"], ","),
        keyed(["master", *range(28), "rework"], ",night"),
        keyed(["Ann"] * 29 + ["Max"], ","),
        keyed([*range(29), ""], ","),
        [*keyed(range(30), ",")[:25], "", *keyed(range(30), ",")[25:]],
        [*keyed(KEYS["serials"], ",")[:29], "", *keyed(KEYS["serials"], ",")[29:]],
    ],
)
def test_parts_with_odd_names_stay(rows, tmp_path):
    assert read(tmp_path, "Part,Dia,shift", *rows).frame["Dia"].to_list() == VALUES


NAMES = [f"{first}{last}" for first in ("An", "Bo", "Cy", "Di", "Ed") for last in ("a", "ne", "ra", "lo", "vi", "um")]


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (["Cote nominale,10.061", *keyed(["Ann", "Bob"] * 15)], "Cote nominale"),
        (["Horní mez,10.5", *keyed(["Ann", "Bob"] * 15)], "Horní mez"),
        ([*keyed(["Ann", "Bob"] * 15), "Cpk,1.41"], "Cpk"),
        (["Hedef,10.5", *keyed(NAMES)[::-1]], "Hedef"),
        ([*keyed(NAMES), f"Gem,{MEAN}", f"Kleinste,{min(VALUES)}", f"Grootste,{max(VALUES)}"], "Gem, Kleinste and"),
        ([*keyed(NAMES)[:12], "Q1,10.02", "Q2,10.04", "Q3,10.07"], "Ana, Anne"),
        ([*keyed(NAMES), f"Media,{MEAN}", f"Scarto,{DEVIATION}", "Cpk,1.41"], "Media, Scarto and Cpk"),
    ],
)
def test_rows_that_may_be_parts_or_not_are_refused_until_they_are_numbered(rows, named, tmp_path):
    with pytest.raises(flawlens.InputError, match=named):
        read(tmp_path, "who,Dia", *rows)
    assert len(read(tmp_path, "n,who,Dia", *(f"{n},{row}" for n, row in enumerate(rows))).frame) == len(rows)


def test_a_new_name_with_the_commonest_reading_is_not_lost(tmp_path):
    rows = [f"Ann,{value}" for value in (10.2, 10.3, 10.3, 10.3, 10.4) * 4]
    with pytest.raises(flawlens.InputError, match="Zoe"):
        read(tmp_path, "who,Dia", *rows, "Zoe,10.3")


@pytest.mark.parametrize("rule", ["weibull", "hazen", "inverted_cdf", "median_unbiased", "nearest"])
def test_quartiles_by_any_rule(rule, tmp_path):
    quartiles = [f"Q{n},{value:.3f}" for n, value in enumerate(np.percentile(VALUES, [25, 50, 75], method=rule), 1)]
    assert read(tmp_path, "n,Dia", *keyed(range(30)), *quartiles).frame["Dia"].to_list() == VALUES


def test_a_frame_loses_its_summaries_as_its_file_does():
    frame = pl.DataFrame({"n": [*KEYS["numbers"], "Promedio"], "Dia": [*VALUES, 10.1]})
    assert flawlens.chart(frame, "Dia").points["value"].to_list() == VALUES


def test_no_box_is_taken_for_a_summary(tmp_path):
    rows = [f"{name},1,1,5,5" for name in ("front", "p1", "p2", "p3", "p4", "rear")]
    read(tmp_path, "image,x,y,width,height", *rows)
    assert len(flawlens.measure(truth=tmp_path / "t.csv", no_images=True).defects) == 6


@pytest.mark.parametrize(
    ("header", "plain", "noted"),
    [
        ("n,Dia,,", "{},,", "{},,Channel 2"),
        ("n,Dia", "{}", "{},,USL,10.5"),
        ("n,Dia,", "{},", "{},measured again"),
        ("n,Dia", "{}", "{},measured again"),
        (",,n,Dia", ",,{}", "Line 3,,{}"),
    ],
)
def test_notes_beside_the_table(header, plain, noted, tmp_path):
    rows = [(noted if n < 12 else plain).format(row) for n, row in enumerate(keyed(range(30)))]
    table = read(tmp_path, header, *rows)
    assert table.frame.to_dict(as_series=False) == {"n": list(range(30)), "Dia": VALUES}
    assert "beside the table" in table.notes[0]


@pytest.mark.parametrize("empty", ["", '""'])
def test_an_empty_row_of_one_column_is_a_missing_reading(empty, tmp_path):
    assert read(tmp_path, "v", "1.5", empty, "2.5", "3.5", "", "").frame["v"].to_list() == [1.5, None, 2.5, 3.5]
    assert read(tmp_path, "v", empty, "1.5", empty, "2.5").frame["v"].to_list() == [1.5, 2.5]


def test_readings_after_a_gap_are_no_summaries(tmp_path):
    readings = list(map(str, VALUES))
    assert read(tmp_path, "v", *readings, "", MEAN, *readings[:9]).frame["v"].count() == 40
    with pytest.raises(flawlens.InputError, match="'ERR'"):
        read(tmp_path, "v", *readings, "", "ERR", *readings[:9])


@pytest.mark.parametrize("seed", range(6))
def test_no_reading_passes_for_a_statistic_by_chance(seed, tmp_path):
    draw = random.Random(seed)
    words = ["".join(draw.choices("aeilnrst", k=6)) for _ in range(15)]
    serials = [f"{draw.getrandbits(16):04X}" for _ in range(39)] + ["FACE"]
    for names in (words, serials):
        rows = [f"{name},{draw.gauss(10, 0.1):.1f}" for name in names]
        assert len(read(tmp_path, "name,v", *rows).frame) == len(names)


def test_a_last_outlier_that_rounds_as_the_deviation_stays(tmp_path):
    assert len(read(tmp_path, "v", "10", "10.2", "9.9", "10", "10", "10", "10", "0.1").frame) == 8


def test_a_file_without_a_header_loses_no_reading(tmp_path):
    with pytest.raises(flawlens.InputError, match="row of names"):
        read(tmp_path, *keyed(range(30)))


def test_text_that_is_called_xls(tmp_path):
    (tmp_path / "t.xls").write_text("\n".join(["n,Dia", *keyed(range(30))]).replace(",", "\t"), encoding="utf-16")
    assert read_table(tmp_path / "t.xls", ReaderOptions()).frame["Dia"].to_list() == VALUES


def test_columns_of_one_name_are_numbered(tmp_path):
    table = read(tmp_path, "a,a,a_1,b", "1,2,3,4")
    assert table.frame.rows(named=True) == [{"a_2": 1, "a_3": 2, "a_1": 3, "b": 4}]


def test_accents_are_one_however_they_are_stored(tmp_path):
    table = read(tmp_path, "Pru\u0308fer,v", "Mu\u0308ller,1", "Müller,2")
    assert table.frame[table.column("Prüfer", "--group")].to_list() == ["Müller", "Müller"]
