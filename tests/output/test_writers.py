import csv
import json

import polars as pl
import pytest

from flawlens import output


@pytest.mark.parametrize("kind", ["text", "categorical", "enum"])
def test_formulas_stay_text_in_csv(tmp_path, kind):
    formulas, plain = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "'=1", "-1\n=1"], ["-5", "+1.5", "a=b", "é"]
    dtype = {"text": pl.String, "categorical": pl.Categorical, "enum": pl.Enum(formulas + plain)}[kind]
    table = pl.DataFrame({"=name": pl.Series([*formulas, *plain, None], dtype=dtype), "^n$": [-1.5] * 13})
    output.write_csv(tmp_path / "a.csv", table)
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        text, numbers = zip(*csv.reader(file), strict=True)
    assert text == ("'=name", *("'" + formula for formula in formulas), *plain, "")
    assert numbers == ("^n$", *["-1.5"] * 13)


def test_json_has_null_for_what_is_not_finite(tmp_path):
    output.write_json(tmp_path / "a.json", {"é": [float("nan"), float("inf"), 0.1]})
    assert json.loads((tmp_path / "a.json").read_bytes()) == {"é": [None, None, 0.1]}
