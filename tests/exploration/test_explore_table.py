import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks import studies
from flawlens import cli
from flawlens.simulation import gaps
from tests.conftest import notes

PLACE = pl.int_range(pl.len())


def told(result):
    return [(one.kind, one.cause, one.variables[0]) for one in result.hypotheses]


def planted(change, rows=300, **options):
    return flawlens.explore(studies.table(3, rows).with_columns(pl.col("length") + change), **options)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (2.0 * (pl.col("machine") == "B"), "stratum", "higher where machine is B"),
        (-2.0 * (pl.col("lot") == "L3"), "stratum", "lower where lot is L3"),
        (3 * (pl.col("length") - 0.5) * (pl.col("machine") == "C"), "spread", "as widely where machine is C"),
        (4.0 * (PLACE >= 170), "shift", "at row 171"),
        (4.0 * PLACE.is_between(70, 129), "stretch", "from row 71 to row 130"),
        (-PLACE / 100, "trend", "drifts down"),
        (PLACE.clip(165) / 30, "trend", "from around row 166"),
        ((PLACE * 2 * np.pi / 12).sin(), "cycle", "every 12 rows"),
        (1.0 * (PLACE % 2), "cycle", "every 2 rows"),
        (pl.col("temperature") * 2, "correlation", "rises as temperature rises"),
        (-pl.col("mass"), "correlation", "falls as mass rises"),
        (20.0 * PLACE.is_in([16, 200]), "outlier", "17 and 201"),
    ],
)
def test_one_cause_gives_one_hypothesis(change, kind, words, tmp_path):
    result = planted(change, out=tmp_path)
    assert told(result) == [(kind, "process", "length")]
    assert words in result.hypotheses[0].headline
    assert result.hypotheses[0].p_value <= 0.05
    assert all(words in (tmp_path / name).read_text() for name in ("report.html", "summary.json"))


def test_several_causes_in_one_reading_are_told_apart():
    result = planted(PLACE / 60 + 1.5 * (pl.col("machine") == "A") + 15.0 * (PLACE == 20))
    sizes = {one.kind: one.effect.change for one in result.hypotheses}
    assert sizes == pytest.approx({"trend": 5, "stratum": 1.5, "outlier": 15}, rel=0.2)


def test_a_shared_drift_is_one_hypothesis_and_no_correlation():
    (found,) = flawlens.explore(studies.table(3, 300).with_columns(pl.col("length", "mass") + PLACE / 60)).hypotheses
    assert (found.kind, sorted(found.variables)) == ("trend", ["length", "mass"])


NOISES = ["normal", "rounded", "AR(1) 0.9", "unnamed repeats"]


def false_reports(noise, runs):
    """It is true that the temperature wanders, and that serial noise does."""

    def is_false(found):
        return found.kind != "wander" or (found.variables != ["temperature"] and not noise.startswith("AR"))

    reports = (flawlens.explore(studies.table(seed, 90, noise)).hypotheses for seed in range(runs))
    return sum(any(map(is_false, found)) for found in reports)


def test_a_few_tables_without_structure_give_hardly_a_hypothesis():
    assert sum(false_reports(noise, 5) for noise in NOISES) <= 1


@pytest.mark.slow
def test_no_structure_seldom_gives_a_hypothesis():
    reports = [false_reports(noise, 100) for noise in NOISES]
    assert sum(reports) <= 0.05 * 400
    assert max(reports) <= 8


@pytest.mark.slow
def test_repeat_readings_count_once_and_show_what_differs_inside_them():
    tables = [studies.table(seed, 60, repeats=True).drop("temperature") for seed in range(12)]
    tables = [table.sample(fraction=1, shuffle=True, seed=0) for table in tables]
    assert sum(bool(flawlens.explore(table).hypotheses) for table in tables) <= 2
    assert sum(bool(flawlens.explore(table.drop("part")).hypotheses) for table in tables) >= 6
    result = flawlens.explore(tables[0].with_columns(pl.col("mass") + 0.5 * (pl.col("operator") == "X")))
    assert [(one.about, one.variables) for one in result.hypotheses] == [("operator", ["mass"])]


def test_a_few_large_lots_still_show_a_machine():
    result = planted(1.5 * (pl.col("machine") == "B"), group="lot")
    assert [one.about for one in result.hypotheses] == ["machine"]
    assert "With 6 independent groups" in notes(result)


def test_an_odd_region_and_a_slope():
    rng = np.random.default_rng(0)
    table = studies.table(3, 400).with_columns(x=rng.integers(8, size=400), y=rng.integers(8, size=400))
    corner = (pl.col("x") >= 6) & (pl.col("y") <= 1)
    result = flawlens.explore(table.with_columns(pl.col("length") + 4 * corner, pl.col("mass") + pl.col("y") / 3))
    assert sorted(told(result)) == [("gradient", "process", "mass"), ("region", "process", "length")]
    assert "where x is 6 to 7 and y is 0 to 1" in repr(result)
    assert 'id="position"' in result.to_html()


def test_dates_give_the_order():
    stamps = pl.Series("made", [datetime(2026, 3, 1) + timedelta(hours=at) for at in range(300)])
    table = studies.table(3, 300).with_columns(stamps, pl.col("length") + 5 * (PLACE >= 170))
    result = flawlens.explore(table.sample(fraction=1, shuffle=True, seed=0))
    assert [one.kind for one in result.hypotheses] == ["shift"]
    assert "(2026-03-08 02:00)" in result.hypotheses[0].headline


def test_a_stratum_called_camera_is_the_cameras():
    table = studies.table(3, 300).with_columns(pl.col("length") + 2 * (pl.col("machine") == "B"))
    assert told(flawlens.explore(table.rename({"machine": "camera_id"}))) == [("stratum", "camera", "length")]


THREE = [("camera_failure", "camera", "gap_A"), ("location", "process", "gap_A"), ("trend", "process", "flush_C2")]


def test_a_gauges_table_needs_no_flags(tmp_path):
    studies.gauged(0).rename(str.title).write_csv(tmp_path / "m.csv", separator=";", decimal_comma=True)
    result = flawlens.explore(tmp_path / "m.csv")
    assert sorted(told(result)) == THREE
    assert (result.hypotheses[0].about.lower(), result.hypotheses[0].items) == ("left", ["14"])


def test_a_camera_that_reads_zero_is_not_a_bad_part():
    """As in the paper: two cameras give 0 pixels, and the calibration makes that -12 mm."""
    dead = pl.col("part") == 14
    table = studies.gauged(1, 48, planted=False).drop("status")
    table = table.with_columns(
        pl.when(dead).then(0).otherwise(pl.col("pixels_left", "pixels_right")).name.keep(),
        value=pl.when(dead).then(-12).otherwise("value"),
    )
    found = flawlens.explore(table).hypotheses
    assert [(one.cause, one.about, one.items) for one in found] == [
        ("camera", side, ["14"]) for side in ("left", "right")
    ]


def test_a_verdict_beside_a_value_is_no_failed_reading():
    verdict = pl.when(pl.col("value").is_null()).then("status").when(measurement="gap_A").then(pl.lit("NOK"))
    assert sorted(told(flawlens.explore(studies.gauged(0).with_columns(status=verdict)))) == THREE


def test_numbers_in_another_form_are_refused_and_not_passed_over():
    with pytest.raises(flawlens.InputError, match="column mass holds"):
        flawlens.explore(studies.table(0, 30).with_columns(mass=pl.format("{} kg", "mass")))


def test_a_location_that_scatters_more():
    wide = pl.when(measurement="gap_C2").then(4 * pl.col("value") - 12).otherwise("value")
    assert told(flawlens.explore(studies.gauged(1, planted=False).with_columns(value=wide))) == [
        ("unsteady", "process", "gap_C2")
    ]


@pytest.mark.slow
def test_the_body_in_white_study_from_images_to_hypotheses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gaps.produce(".")
    for kind in ("gap", "flush"):
        flawlens.calibrate("calibration.csv", reference=kind, out=kind)
    gauged = flawlens.gauge("images", spec="gauge.toml", out="gauged")
    result = flawlens.explore("gauged/measurements.csv", out="explored")
    assert sorted(told(result)) == sorted(told(flawlens.explore(gauged))) == THREE
    failure, *others = result.hypotheses
    assert (failure.about, failure.items) == ("left", ["door_013", "door_014"])
    assert {one.kind: one.effect.change for one in others} == pytest.approx({"location": -1.1, "trend": 0.4}, abs=0.08)
    assert 'data-picture="door_013_left.png"' in (tmp_path / "explored/report.html").read_text()


def test_limits():
    table = studies.gauged(0, planted=False)
    found = flawlens.explore(table, limits="gap=3.75:, gap_C1=:4.2").hypotheses
    low = (pl.col("value") < 3.75) & pl.col("measurement").is_in(["gap_A", "gap_C2", "gap_C3"])
    outside = table.filter(low | (pl.col("value") > 4.2) & (pl.col("measurement") == "gap_C1"))
    assert len(outside) > 2
    assert {(one.variables[0], item) for one in found if one.kind == "limit" for item in one.items} == {
        (name, str(part)) for name, part in outside.select("measurement", "part").rows()
    }


@pytest.mark.parametrize(
    "table",
    [
        {"a": [1.5]},
        {"a": [1.5, 2.5, None, 3.5]},
        {"a": [1.5] * 3 + [None] * 40 + [2.5, 0.1], "b": np.linspace(0, 1, 45) ** 2},
        {"a": np.r_[np.zeros(57), 0.1, 0.2, 0.3, 0.4], "lot": ["x"] * 60 + [None]},
        {"a": np.arange(40) * 0.1, "b": np.arange(40) * 0.2, "group": ["g"] * 40},
        {"a": np.random.default_rng(0).normal(1e9, 1e-2, 30), "part": ["p", "q"] * 15},
        {"measurement": ["m"] * 20, "value": [None] * 20, "status": ["no_edge"] * 20},
        {"measurement": ["A", "B"] * 20, "value": [1.0, 2.0] * 20, "part": [None, 1] * 20},
    ],
)
def test_thin_and_degenerate_tables_give_a_report(table, tmp_path):
    result = flawlens.explore(table, out=tmp_path)
    assert result.headline in (tmp_path / "report.html").read_text()
    assert " nan" not in repr(result) + " ".join(line for one in result.hypotheses for line in one.evidence)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--topics 3", "--topics is for images"),
        ("--limits length=3,5:4", "--limits must be like"),
        ("--limits length=5:4", "the lower limit and then the upper"),
        ("--limits height=1:2", "height is not one of the measures"),
        ("--columns machine", "which is no number"),
        ("--position lot", "columns of numbers"),
        ("--time when", "--time when is not one of its columns"),
        ("--exclude length,width,mass,temperature", "none of its columns holds readings"),
    ],
)
def test_bad_options_are_named(words, message, tmp_path, capsys):
    studies.table(0, 30).write_csv(tmp_path / "t.csv")
    assert cli.main(["explore", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("first", "last"), [(150, 299), (0, 99), (100, 179)])
def test_scatter_that_changes_in_time(first, last):
    result = planted(5 * (pl.col("length") - 0.5) * PLACE.is_between(first, last))
    assert told(result) == [("scatter", "process", "length")]
    (found,) = result.hypotheses
    assert found.rows[[0, -1]] == pytest.approx([first, last], abs=9)
    assert found.effect.change == pytest.approx(6, rel=0.25)
    assert found.headline in result.to_html()


@pytest.mark.parametrize("number", [60, 100, 150])
def test_two_populations(number):
    apart = np.random.default_rng(0).permutation(300) < number
    (found,) = planted(pl.Series(15.0 * apart)).hypotheses
    assert (found.kind, len(found.rows), len(set(apart[found.rows]))) == ("populations", number, 1)
    assert abs(found.effect.change) == pytest.approx(15, abs=0.5)


def test_whole_microns_are_readings_and_numbered_settings_are_not():
    rng = np.random.default_rng(0)
    result = flawlens.explore(
        {
            "runout": (rng.normal(50, 1, 200) + 3 * (np.arange(200) >= 120)).round().astype(int),
            "machine": rng.choice(5, 200, p=[0.05, 0.3, 0.3, 0.3, 0.05]) + 1,
            "cavity": np.arange(200) % 8,
            "heat": rng.choice([180, 190, 200, 210], 200, p=[0.05, 0.45, 0.45, 0.05]),
        }
    )
    assert told(result) == [("shift", "process", "runout")]
    assert result.to_dict()["factors"] == ["machine", "cavity", "heat"]


@pytest.mark.parametrize(
    ("status", "kind", "cause"),
    [(f"camera{name}_frozen", "camera_failure", "camera") for name in ("", "_left")]
    + [(status, "no_reading", "process") for status in ("outside_calibration", "too_narrow", "one_edge")],
)
def test_a_missing_reading_is_given_its_cause(status, kind, cause):
    lost = pl.when((pl.col("part") > 65) & (pl.col("measurement") == "gap_A"))
    table = studies.gauged(1, planted=False)
    result = flawlens.explore(
        table.with_columns(
            status=lost.then(pl.lit(status)).otherwise("status"), value=lost.then(None).otherwise("value")
        )
    )
    assert told(result) == [(kind, cause, "gap_A")]
    assert result.hypotheses[0].items == [str(part) for part in range(66, 81)]
    assert ">no reading</text>" in result.to_html()


@pytest.mark.parametrize("difference", [0.5, -0.5])
def test_two_equally_used_machines_differ_by_the_whole_difference(difference):
    rng = np.random.default_rng(0)
    second = rng.permutation(120) % 2
    table = {"machine": np.array(["M1", "M2"])[second], "gap": rng.normal(4 + difference * second, 0.03)}
    [found] = flawlens.explore(table).to_dict()["hypotheses"]
    assert abs(found["change"]) == pytest.approx(0.5, abs=0.02)


def test_evidence_bears_out_a_step_that_a_larger_pattern_hides():
    rng, late = np.random.default_rng(0), np.arange(200) >= 100
    second = rng.random(200) < np.where(late, 0.1, 0.9)
    gap = rng.normal(74 + 0.1 * second + 0.02 * late, 0.004)
    result = flawlens.explore({"machine": np.array(["M1", "M2"])[1 * second], "gap": gap})
    step = next(one for one in result.to_dict()["hypotheses"] if one["kind"] == "shift")
    inside, outside = map(float, re.findall(r"7\d\.\d+", step["evidence"][0]))
    assert "steps up" in step["headline"]
    assert inside - outside == pytest.approx(step["change"], abs=0.003)
    assert "gap, less the stronger patterns" in result.to_html()


def test_means_bear_out_a_change_that_the_medians_of_a_coarse_gauge_hide():
    values = np.random.default_rng(0).normal(np.repeat([73.7, 74.3], 300), 0.7).round()
    change = flawlens.explore({"bore": values}, columns="bore").hypotheses[0]
    assert re.search(r"median is 74 .* 74 in", change.evidence[0])
    means = map(float, re.search(r"The means are (\S+) and (\S+)\.$", change.evidence[0]).groups())
    assert sorted(means) == pytest.approx([73.7, 74.3], abs=0.15)
