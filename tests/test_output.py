import csv
import itertools
import json
import sys
from pathlib import Path

import polars as pl
import pytest

from flawlens import output
from flawlens.errors import InputError

EARLIER = {"report.html": "old", "charts/1.svg": "old", "charts/2.svg": "old", "notes.txt": "mine"}
RESULTS = {"report.html": "new", "charts/1.svg": "new", "defects.csv": "new"}
EARLIER[f"charts/{output.MANIFEST}"] = '["1.svg","2.svg"]'
LATER = RESULTS | {"notes.txt": "mine", f"charts/{output.MANIFEST}": '["1.svg"]'}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def content(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def run(out, inputs=(), error=None):
    with output.staged(out, inputs) as folder:
        fill(folder, RESULTS)
        if error:
            raise error


def failing_moves(monkeypatch, fails):
    calls, move = itertools.count(), Path.replace

    def replace(source, target):
        if fails(next(calls)):
            raise PermissionError(13, "Permission denied")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", replace)


def test_results_replace_earlier_ones_and_other_files_stay(tmp_path):
    run(fill(tmp_path, EARLIER))
    assert content(tmp_path) == LATER
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failed_run_leaves_no_trace(tmp_path, error):
    for out in (fill(tmp_path, EARLIER), tmp_path / "deep" / "er"):
        with pytest.raises(error):
            run(out, error=error)
    assert content(tmp_path) == EARLIER
    assert {path.name for path in tmp_path.iterdir()} == {"report.html", "charts", "notes.txt"}


def test_an_interrupt_before_any_line_leaves_the_old_results_or_the_new_and_never_a_mix(tmp_path):
    ends, before = [], sys.gettrace()
    for line in itertools.count():
        out, lines = fill(tmp_path / str(line), EARLIER), itertools.count(-line)

        def trace(frame, event, _, lines=lines):
            if event == "line" and next(lines) == 0:
                raise KeyboardInterrupt
            return trace if frame.f_code.co_filename == output.__file__ else None

        sys.settrace(trace)
        try:
            run(out)
            break
        except KeyboardInterrupt:
            ends.append({name: text for name, text in content(out).items() if not name.startswith(".flawlens-")})
        finally:
            sys.settrace(before)
    whole = ends.count(EARLIER)
    assert whole > 30
    assert ends[whole:] == [LATER] * (len(ends) - whole)


@pytest.mark.parametrize("move", range(5))
def test_a_move_that_fails_is_undone(tmp_path, monkeypatch, move):
    failing_moves(monkeypatch, lambda call: call == move)
    with pytest.raises(InputError, match="Permission denied"):
        run(fill(tmp_path, EARLIER))
    assert content(tmp_path) == EARLIER


def test_earlier_results_that_cannot_move_back_are_not_deleted(tmp_path, monkeypatch):
    failing_moves(monkeypatch, lambda call: call >= 1)
    with pytest.raises(InputError):
        run(fill(tmp_path, EARLIER))
    assert list(content(tmp_path).values()).count("old") == 3


@pytest.mark.parametrize("source", ["report.html", "charts/../charts/2.svg"])
def test_an_input_is_never_replaced(tmp_path, source):
    with pytest.raises(InputError, match="replace this input"):
        run(fill(tmp_path, EARLIER), [None, str(tmp_path / source)])
    assert content(tmp_path) == EARLIER


@pytest.mark.parametrize(
    ("name", "message"),
    [("out", "must be a folder"), ("out/charts", "in the way"), ("out/report.html/a", "in the way")],
)
def test_what_is_in_the_way_stays(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        run(fill(tmp_path, {name: "mine"}) / "out")
    assert content(tmp_path) == {name: "mine"}


def test_a_folder_that_holds_a_file_of_the_users_is_never_replaced(tmp_path):
    mixed = EARLIER | {"charts/deep/mine.svg": "mine"}
    with pytest.raises(InputError, match=r"deep/mine\.svg, which flawlens did not write"):
        run(fill(tmp_path, mixed))
    with output.staged(tmp_path, stale=["charts"]):
        pass
    assert content(tmp_path) == mixed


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
