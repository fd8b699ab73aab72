"""Q-DAS files, and the charts of their characteristics."""

from datetime import datetime

import pytest

import flawlens
from flawlens import InputError
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table

KEYED = [
    *("K0100 2", "K1001 4711", "K2142/0 mm"),
    *("K2001/1 1", "K2002/1 Länge", "K2110/1 9.9", "K2111/1 10.1"),
    *("K2001/2 2", "K2002/2 Runout", "K2110/2 0", "K2111/2 0,05", "K2120/2 2", "K2121/2 1"),
]
SEPARATED = ["K0100 2", "K2002 Länge|Runout", "K2142 mm|mm", "K2101 10|0", "K2112/1 -0.1", "K2113 0.1|0.05"]
VALUE_LINES = ["10.01~0~01.02.2024/06:00:00~~#L1|0.01", "0~255~01.02.2024/07:00:00|0.02", "1.002E+0001~0~~~#L2|0.03"]
VALUE_KEYS = [
    *("K0001/1 10.01", "K0001/2 0.01", "K0004/0 2/1/24/6:00", "K0006/0 L1"),
    *("K0001 0|0.02", "K0002/1 255", "K0004/0 24-02-01/07:00:00", "K0006/0 L1"),
    *("K0001/1 10,02", "K0001/2 0.03", "K0004/1/3 1.2.24/7", "K0006/1 L2"),
]
EXPECTED = {
    "time": [datetime(2024, 2, 1, hour) for hour in (6, 7, 7)],
    "batch": ["L1", "L1", "L2"],
    "Länge": [10.01, None, 10.02],
    "Runout": [0.01, 0.02, 0.03],
}


def saved(path, lines):
    path.write_bytes("\r\n".join([*lines, ""]).replace("|", "\x0f").replace("~", "\x14").encode("cp1252"))
    return path


def read(path):
    return read_table(path, ReaderOptions())


@pytest.mark.parametrize("description", [KEYED, SEPARATED])
@pytest.mark.parametrize("values", [VALUE_LINES, VALUE_KEYS])
def test_each_notation_gives_one_table(description, values, tmp_path):
    table = read(saved(tmp_path / "t.dfq", description + values))
    assert table.frame.to_dict(as_series=False) == EXPECTED
    assert table.units == {"Länge": "mm", "Runout": "mm"}
    assert table.specifications == {"Länge": (9.9, 10.1), "Runout": (None, 0.05)}
    assert "1 value of Länge marked invalid (255): taken as empty." in table.notes


def test_a_description_and_its_values_are_read_together(tmp_path):
    description = saved(tmp_path / "t.DFD", KEYED)
    with pytest.raises(InputError, match="go together"):
        read(description)
    for path in (saved(tmp_path / "t.dfx", VALUE_LINES), description):
        assert read(path).frame.to_dict(as_series=False) == EXPECTED
    numbered = {"1.dfd": KEYED, "1.dfx": VALUE_LINES[:1], "2.dfx": VALUE_LINES[1:], "3.dfd": KEYED, "3.dfx": ["9|9"]}
    for name, lines in numbered.items():
        saved(tmp_path / f"000{name}", lines)
    assert read(tmp_path / "0002.dfx").frame.to_dict(as_series=False) == EXPECTED


def test_chart_takes_the_files_limits_unless_others_are_given(tmp_path):
    path = saved(tmp_path / "t.dfq", KEYED + [f"{10 + n % 5 / 100}|0.01" for n in range(30)] + ["10.2|0.01"])

    def limits(**given):
        standard = flawlens.chart(path, "länge", **given).baseline.series[""]
        return standard.lsl, standard.usl

    assert limits() == (9.9, 10.1)
    assert limits(usl=10.3) == (9.9, 10.3)


def test_a_characteristic_is_charted_with_its_own_times_and_without_fillers(tmp_path):
    own = ["0.01~0~01.02.2024/09:00", "0~256", "0.03~0~01.02.2024/11:00", "0.02~0~01.02.2024/12:00"]
    path = saved(tmp_path / "t.dfq", KEYED + [f"10~0~01.02.2024/0{hour}:00|{rest}" for hour, rest in enumerate(own)])
    points = flawlens.chart(path, "Runout").points
    assert points["value"].to_list() == [0.01, 0.03, 0.02]
    assert [label[11:13] for label in points["label"]] == ["09", "11", "12"]


@pytest.mark.parametrize(
    "values", [["50000~2~0~0", "40000~1~0~0"], ["K0020 50000", "K0021 2", "K0020 40000", "K0021 1"]]
)
def test_a_counted_characteristic_makes_a_p_chart(values, tmp_path):
    path = saved(tmp_path / "t.dfq", ["K2002 Burr", "K2004 1", *values])
    assert flawlens.chart(path, "Burr", kind="p", size="Burr inspected").points["value"].to_list() == [0.04, 0.025]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([], "no measured values"),
        (["10|0.1|7"], "line 14: it has a value of characteristic 3"),
        (["ten|0.1"], "'ten', which is no number"),
        (["10~0~yesterday|0.1"], "times that cannot"),
        (["K0001/1/900000000 10"], "has not been given"),
        (["K2111/1 high", "10|0.1"], "limit of Länge"),
    ],
)
def test_faulty_files_are_refused(lines, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path / "t.dfq", KEYED + lines))


def test_joined_files_of_different_parts_are_refused(tmp_path):
    (tmp_path / "t.dfq").write_text("K2002/1 bore\n10.01\nK2002/1 length\n20.01\n")
    with pytest.raises(InputError, match="changes characteristic 1"):
        read_table(tmp_path / "t.dfq", ReaderOptions())
