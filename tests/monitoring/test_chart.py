import json
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens import InputError, cli
from tests.conftest import notes

STEADY = np.random.default_rng(3).normal(10, 1, 60).round(3).tolist()


@pytest.fixture
def known(data):
    return json.loads((data / "statistics/published.json").read_text())


@pytest.fixture
def rings(data):
    return lambda **options: flawlens.chart(
        data / "statistics/qcc/pistonrings.csv", "diameter", subgroup="sample", baseline=25, **options
    )


def facts(result):
    return result.to_dict()["charts"][0]


def alarms(result):
    return result.points.filter("alarm")["point"].to_list()


def test_nists_ewma(data, known):
    path, nist = data / "statistics/nist_ewma.csv", known["nist_ewma"]
    points = flawlens.chart(path, "y", smoothing=0.3, target=50, sigma=nist["s"], limits="steady").points
    assert points["statistic"].to_list() == pytest.approx(pl.read_csv(path)["published_ewma"].to_list(), abs=0.0051)
    assert points.select("lower", "upper").to_numpy() == pytest.approx(
        np.tile([nist["LCL"], nist["UCL"]], (20, 1)), abs=1e-4
    )
    assert not points["alarm"].any()


def test_the_piston_rings_limits_and_capability(rings, known):
    book, result = known["pistonrings_first_25"], rings(kind="xbar", lsl=73.95, usl=74.05)
    found, last = facts(result), result.points.row(-1, named=True)
    assert (round(found["centre"], 5), round(found["sigma"], 9)) == (book["center"], book["sigma"])
    assert [round(last[key], 5) for key in ("lower", "upper")] == book["xbar_limits"]
    assert (last["spread_lower"], last["spread_upper"]) == pytest.approx((0, 0.04812533), abs=2e-7)
    assert {key: round(found["capability"][key], 2) for key in book if key[0] == "C"}.items() <= book.items()
    assert (alarms(result), found["first_alarm"]) == ([37, 38, 39], 37)
    assert found["capability_since"]["Ppk"] < 1.2 < found["capability"]["Ppk"]
    assert "the mean of the subgroups&#39; ranges over d2" in result.to_html()
    limits = rings().points.select(pl.col("lower", "upper").round(5))
    assert all(list(limits.row(int(at) - 1)) == pair for at, pair in book["ewma_lambda0.2_3sigma_limits"].items())


def test_the_s_chart_has_the_tables_factors(rings, data):
    deviation = pl.read_csv(data / "statistics/qcc/pistonrings.csv").head(125)["diameter"].to_numpy().reshape(25, 5)
    mean, row = deviation.std(axis=1, ddof=1).mean(), rings(kind="xbar-s").points.row(0, named=True)
    assert [(row["upper"] - row["centre"]) / mean, row["spread_upper"] / mean] == pytest.approx(
        [1.427, 2.089], abs=5e-4
    )


def test_qccs_individuals_and_p_chart(data):
    folder = data / "statistics/qcc"
    single = flawlens.chart(folder / "viscosity.csv", "viscosity", kind="individuals", baseline=20)
    assert single.points.select("lower", "upper").row(0) == pytest.approx((32.56504, 35.61096), abs=5e-6)
    assert (alarms(single), facts(single)["spread_alarms"]) == ([4], [4])
    juice = flawlens.chart(folder / "orangejuice.csv", "D", kind="p", size="size", baseline=30)
    assert juice.points.select("lower", "upper").row(0) == pytest.approx((0.05242755, 0.4102391), abs=5e-8)
    assert alarms(juice) == [15, 23, 41]


def test_a_p_chart_of_verdicts_equals_one_of_counts():
    counts, sizes = [2, 0, 3, 9], [20, 10, 40, 10]
    verdicts = [word for bad, size in zip(counts, sizes, strict=True) for word in ["NOK"] * bad + ["OK"] * (size - bad)]
    table = {"verdict": verdicts, "lot": np.repeat(range(4), sizes), "image": [f"{at}.png" for at in range(80)]}
    parts = flawlens.chart(table, "verdict", kind="p", subgroup="lot", failure="nok", baseline=3)
    whole = flawlens.chart({"bad": counts, "of": sizes}, "bad", kind="p", size="of", baseline=3)
    assert parts.points.drop("label", "images").equals(whole.points.drop("label"))
    assert whole.points["upper"][1] == pytest.approx(5 / 70 + 3 * (5 / 70 * 65 / 70 / 10) ** 0.5)
    assert facts(parts)["alarms"][0]["images"] == [f"{at}.png" for at in range(70, 79)]


@pytest.mark.parametrize("options", [{}, {"kind": "individuals"}, {"kind": "xbar", "subgroup": 2}])
def test_limits_never_move_when_rows_are_added(options):
    before = flawlens.chart({"x": STEADY}, "x", baseline=20, **options).points
    after = flawlens.chart({"x": STEADY + [30.0] * 9}, "x", baseline=20, **options).points
    assert after.head(len(before)).equals(before)
    assert after["alarm"][-1]


def test_a_saved_baseline_and_the_gate(tmp_path):
    for name, values in {"old": STEADY, "same": STEADY[::-1], "new": [*STEADY[:10], 15]}.items():
        pl.DataFrame({"x": values}).write_csv(tmp_path / f"{name}.csv")

    def run(name, *words):
        return cli.main(["chart", f"{tmp_path}/{name}.csv", "--column", "x", "--out", str(tmp_path / "out"), *words])

    assert run("old", "--kind", "individuals", "--usl", "14", "--width", "4.5") == 0
    saved, first = (tmp_path / "out/baseline.json").read_text(), pl.read_csv(tmp_path / "out/points.csv")
    reuse = "--baseline", str(tmp_path / "out/baseline.json"), "--fail-on-alarm"
    assert (run("same", *reuse), run("new", *reuse)) == (0, 1)
    assert pl.read_csv(tmp_path / "out/points.csv")["upper"][0] == first["upper"][0]
    found = json.loads((tmp_path / "out/summary.json").read_text())["charts"][0]
    assert (found["limits_from"], found["capability"]["outside"], "Cp" in found["capability"]) == ("saved", 1, False)
    assert (tmp_path / "out/baseline.json").read_text() == saved


def test_a_baseline_of_the_first_format_opens(tmp_path):
    (path := tmp_path / "b.json").write_text(
        '{"schema": 1, "format": "flawlens baseline", "column": "x", "kind": "ewma", "smoothing": 0.5, "width": 3,'
        '"limits": "exact", "series": {"": {"centre": 10, "sigma": 2, "estimator": "stated"}}}'
    )
    assert flawlens.chart({"x": [12]}, "x", baseline=path).points.select("statistic", "upper").row(0) == (11, 13)
    with pytest.raises(InputError, match="baseline is of x, not y"):
        flawlens.chart({"y": [12]}, "y", baseline=path)
    with pytest.raises(InputError, match="no limits for gap"):
        flawlens.chart({"x": [1, 2], "measurement": ["gap"] * 2}, "x", baseline=path)


def test_measurements_are_never_mixed():
    table = pl.DataFrame({"measurement": ["gap", "flush"] * 30, "value": np.add(STEADY, [0, 50] * 30)})
    result = flawlens.chart(table, "value", baseline=20)
    alone = flawlens.chart(table[1::2].select("value"), "value", baseline=20).points
    assert result.points.filter(measurement="flush").drop("measurement").equals(alone)
    assert flawlens.chart(table, "value", baseline=20, measurement="Flush").points.drop("measurement").equals(alone)
    one_part = table.head(2).with_columns(status=pl.lit("ok"))
    assert flawlens.chart(one_part, "value", baseline=result).points["centre"].to_list() == pytest.approx(
        [10, 60], abs=1
    )
    with pytest.raises(InputError, match="cannot hold for gap and flush alike"):
        flawlens.chart(table, "value", usl=70)
    dead = table.with_columns(value=pl.when(measurement="gap").then("value"))
    assert flawlens.chart(dead, "value", fail_on_alarm=True).to_dict().items() >= {"gate_failed": True}.items()


def test_gaps_carry_the_state_and_break_moving_ranges():
    result = flawlens.chart({"x": [1, 2, None, 50, 53, float("nan")]}, "x", kind="individuals")
    assert result.points["spread"].to_list() == [None, 1, None, None, 3, None]
    assert facts(result)["sigma"] == pytest.approx(2 / 1.128)
    assert "2 readings missing" in notes(result)
    stated = {"target": 10, "sigma": 1}
    holed = flawlens.chart({"x": [None, *STEADY[:5], None, None, *STEADY[5:]]}, "x", **stated).points
    columns = "statistic", "lower", "upper", "alarm"
    assert (
        holed.drop_nulls().select(columns).equals(flawlens.chart({"x": STEADY}, "x", **stated).points.select(columns))
    )
    assert holed.select(columns).row(6) == (None, None, None, False)


def test_unequal_subgroups_and_a_subgroup_of_one():
    result = flawlens.chart({"x": [1, 3, 9, 2, 3, 4, 5], "g": list("aabcccc")}, "x", kind="xbar", subgroup="g")
    sigma = (2 / 1.128 + 3 / 2.059) / 2
    assert result.points["upper"].to_list() == pytest.approx([27 / 7 + 3 * sigma / n**0.5 for n in (2, 1, 4)])
    assert result.points["spread"].to_list() == [2, None, 3]
    ones = flawlens.chart({"x": STEADY}, "x", kind="xbar-r", subgroup=1)
    assert ones.points.equals(flawlens.chart({"x": STEADY}, "x", kind="individuals").points)
    assert "charted as individuals" in notes(ones)


@pytest.mark.parametrize("options", [{}, {"kind": "individuals"}, {"kind": "xbar-s", "subgroup": 3}])
def test_a_constant_series(options, tmp_path):
    result = flawlens.chart({"x": [0.1] * 31}, "x", lsl=0, usl=1, out=tmp_path, **options)
    assert (facts(result)["capability"], result.headline) == (None, "No alarm in x")
    assert "does not vary" in notes(result)
    with pytest.raises(InputError, match="State --sigma"):
        flawlens.chart({"x": [0.1] * 30 + [0.2]}, "x", baseline=10, **options)


def test_other_layouts_give_the_same_points():
    days = [date(2025, 1, 1) + timedelta(at // 3) for at in range(60)]
    table, columns = pl.DataFrame({"day": days, "x": STEADY}), ["statistic", "lower", "spread"]
    named = table.select("x", lot=pl.format("lot {}", pl.int_range(60) // 3))
    wide = pl.DataFrame(np.reshape(STEADY, (20, 3)), ["a", "b", "c"])
    runs = [
        flawlens.chart(source, column, kind="xbar", baseline=8, **options).points.select(columns).to_numpy()
        for source, column, options in [
            (table, "x", {"subgroup": "day"}),
            (table.reverse(), "x", {"subgroup": "day"}),
            (named.sort("x"), "x", {"subgroup": "lot", "order": "lot"}),
            (table, "x", {"subgroup": "3"}),
            (wide, "a,b,c", {"subgroup": 1}),
        ]
    ]
    assert all(run == pytest.approx(runs[0]) for run in runs)


def test_a_total_row_is_no_reading_and_a_dead_gauge_fails_the_gate():
    table = {"part": [*map(str, range(60)), "Total", "Average:"], "x": [*STEADY, sum(STEADY), 10]}
    assert flawlens.chart(table, "x").points["value"].to_list() == STEADY
    assert flawlens.chart({"x": [*STEADY, None]}, "x", baseline=60, fail_on_alarm=True).gate_failed
    with pytest.raises(InputError, match="GAP and gap"):
        flawlens.chart({"measurement": ["gap"] * 59 + ["GAP"], "x": STEADY}, "x")


@pytest.mark.parametrize("status", ["outside_calibration", "too_narrow", "one_edge", "no_edge"])
def test_parts_beyond_the_gauge_are_never_no_alarm(status):
    table = {"value": STEADY[:45] + [None] * 15, "status": ["ok"] * 45 + [status] * 15, "unit": ["mm"] * 60}
    result = flawlens.chart(table, "value", baseline=30, lsl=0, usl=20, width=4, fail_on_alarm=True)
    assert (result.headline, result.gate_failed) == ("value: 15 points beyond what the gauge can read", True)
    assert (facts(result)["capability"]["outside"], facts(result)["capability_since"]) == (0, None)
    assert facts(result)["beyond_gauge"] == list(range(46, 61))
    assert all(words in result.to_html() for words in ("since the baseline: unknown", "EWMA (mm)"))


def test_a_value_beside_a_cameras_fault_is_no_reading_but_one_beside_a_verdict_is():
    table = {"value": [*STEADY, -12, 9, 11], "status": ["ok"] * 60 + ["camera_left_failed", "camera_frozen", "NOK"]}
    result = flawlens.chart(table, "value", width=4, fail_on_alarm=True)
    assert (result.points["value"][60:].to_list(), result.gate_failed) == ([None, None, 11], False)


def test_unlike_features_are_never_pooled():
    table = pl.DataFrame({"Feature": ["Bore", "Length"] * 30, "Actual": np.add(STEADY, [0, 50] * 30)})
    assert [one["name"] for one in flawlens.chart(table, "Actual").to_dict()["charts"]] == ["Bore", "Length"]
    with pytest.raises(InputError, match="--by Item"):
        flawlens.chart(table.rename({"Feature": "Item"}), "Actual")
    lots = table.rename({"Feature": "Lot"}).sort("Lot", maintain_order=True)  # a step between lots is a change
    assert alarms(flawlens.chart(lots, "Actual", kind="individuals", baseline=30, width=5)) == list(range(31, 61))


def test_sample_numbers_that_start_again_are_new_subgroups():
    def means(source, column, subgroup):
        return flawlens.chart(source, column, kind="xbar", subgroup=subgroup).points["value"].to_list()

    rows = np.reshape(STEADY, (20, 3))
    daily = {"x": STEADY, "sample": np.arange(60) // 3 % 5}
    wide = pl.DataFrame(rows, ["a", "b", "c"]).with_columns(sample=pl.int_range(20) % 5)
    stacked = {"x": rows.T.ravel(), "sample": np.arange(60) % 20}
    for source, column in ((daily, "x"), (wide, "a,b,c"), (stacked, "x")):
        assert means(source, column, "sample") == pytest.approx(rows.mean(axis=1))


def test_trial_limits_never_replace_a_saved_baseline(tmp_path):
    def run(values, **options):
        flawlens.chart({"x": values}, "x", out=tmp_path, **options)
        return {path.name: json.loads(path.read_text())["series"][""]["centre"] for path in tmp_path.glob("baseline*")}

    assert run([1, 3]) == run([1, 3]) == {"baseline.json": 2}
    assert run([5, 7]) == {"baseline.json": 2, "baseline.new.json": 6}
    assert run([8, 10, 0], baseline=2) == {"baseline.json": 9}


def test_a_long_series_keeps_its_one_spike_in_a_small_page():
    values = np.random.default_rng(0).uniform(size=200_000)
    values[123_456] = 9
    page = flawlens.chart({"<i>x": values}, "<i>x", kind="individuals", width=5).to_html()
    assert len(page) < len(flawlens.chart({"x": STEADY}, "x").to_html()) + 150_000
    assert "<title>123457: 9</title>" in page
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (STEADY, {"baseline": 61}, "fewer than --baseline 61"),
        (STEADY, {"baseline": 1}, "2 or more"),
        (STEADY, {"smoothing": 0}, "--smoothing"),
        (STEADY, {"sigma": float("nan")}, "--sigma"),
        (STEADY, {"lsl": 2, "usl": 1}, "below --usl"),
        (STEADY, {"kind": "xbar"}, "needs --subgroup"),
        (STEADY, {"kind": "individuals", "smoothing": 0.1}, "does not go with"),
        (STEADY, {"kind": "p", "size": 50}, "must count failures"),
        (STEADY, {"images": "."}, "needs a column called image"),
        ([3, 4], {"kind": "p"}, "needs --size"),
        (["OK", "NOK"], {"kind": "p", "subgroup": 2}, "--failure"),
        ([1.0], {}, "State it with --sigma"),
        ([None, None], {}, "no reading"),
        (["1.5", "2", "ERR"], {}, "'ERR'"),
        ([1, float("inf")], {}, "'inf'"),
        ([1, None, 2], {"subgroup": "x"}, "merged cells"),
    ],
)
def test_bad_input_is_named(values, options, cause):
    with pytest.raises(InputError, match=cause):
        flawlens.chart({"x": values}, "x", **options)


def test_single_charts_are_known_by_name_and_a_measurement_keeps_its_own():
    assert list(flawlens.chart({"x": STEADY}, "x", kind="individuals", usl=20).charts) == [
        "x",
        "x spread",
        "x capability",
    ]
    table = {"measurement": ["x"] * 60 + ["x spread"] * 60, "value": STEADY * 2}
    result = flawlens.chart(table, "value", kind="individuals")
    assert result.charts["x spread"].title == "Individuals by Point"
    assert result.to_html().count('aria-label="Moving range by Point"') == 2


def test_not_capable_comes_first(rings):
    assert rings(lsl=73.99, usl=74.01).headline == "diameter is not capable: Cpk in the baseline is 0.30"


def test_each_limit_is_credited_to_its_source():
    def basis(**options):
        return flawlens.chart({"x": STEADY}, "x", **options).series[0].basis

    assert basis(target=10).startswith("Trial limits: centre 10.00 from the target; sigma")
    assert basis(target=10, baseline=20).endswith("from the first 20 points.")
    assert basis(sigma=1, baseline=20).endswith("from the first 20 points; sigma 1 (stated).")


@pytest.mark.parametrize("odd", [{47: 19}, {47: 2}, {47: -9999}, {47: 14.5, 45: 6.5}])
def test_an_alarm_opens_the_part_that_caused_it(odd):
    values = [odd.get(at, value) for at, value in enumerate(STEADY)]
    images = {f"{at}.png": np.full((8, 8), at, np.uint8) for at in range(60)}
    table = {"x": values, "image": list(images)}
    page = flawlens.chart(table, "x", kind="xbar", subgroup=10, target=10, sigma=0.8, images=images).to_html()
    assert 'data-picture="47.png"' in page
    assert 'data-picture="40.png"' not in page


def test_every_red_point_opens_an_image():
    rng = np.random.default_rng(0)
    names = [f"{at}.png" for at in range(1800)]
    table = {"x": rng.normal(0, 3, 1800), "measurement": np.repeat(list("abcdef"), 300), "image": names}
    saved = flawlens.chart(table | {"x": rng.normal(0, 1, 1800)}, "x", kind="xbar", subgroup=3)
    images = dict.fromkeys(names, np.zeros((4, 4), np.uint8))
    page = flawlens.chart(table, "x", subgroup=3, baseline=saved, images=images).to_html()
    red = re.findall(r'<circle [^>]*class="hot"[^>]*>', page)
    assert len(red) > 200
    assert all("data-picture" in point for point in red)
