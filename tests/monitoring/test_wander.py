"""Limits for readings that follow their neighbours, and for shares that scatter more than a binomial's."""

import json

import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks.chart import alarm_share, scattered_counts, wandering
from tests.conftest import notes

WANDERING = 2700 + wandering(np.random.default_rng(0), 0.9, 800)


def alarms(values, **options):
    return flawlens.chart({"x": values}, "x", **options).points["alarm"].to_numpy()


@pytest.mark.parametrize("options", [{}, {"kind": "individuals"}, {"kind": "xbar", "subgroup": 5}])
@pytest.mark.parametrize("correlation", [0.5, 0.9])
def test_a_steady_process_that_wanders_seldom_alarms(options, correlation):
    rng = np.random.default_rng(1)
    baseline = 300 // options.get("subgroup", 1)
    series = [wandering(rng, correlation, 1000) for _ in range(6)]
    assert np.mean([alarm_share(values, baseline, **options) for values in series]) < 0.012
    assert alarm_share(series[0], baseline, independent=True, **options) > 0.02


def test_a_step_still_alarms_and_the_report_says_why_the_limits_are_wide(tmp_path):
    stepped = WANDERING + 6 * (np.arange(800) >= 500)
    result = flawlens.chart({"x": stepped}, "x", baseline=300, lsl=2690, usl=2720, out=tmp_path)
    assert 501 <= result.to_dict()["charts"][0]["first_alarm"] <= 510
    assert "follow their neighbours" in repr(result)
    assert alarms(stepped).any()


@pytest.mark.parametrize("change", [np.repeat([0, 2], 60), np.repeat([0, 3, 0], 40), np.linspace(0, 4, 120)])
@pytest.mark.parametrize("baseline", [None, 120])
def test_a_change_in_independent_readings_is_no_wander(change, baseline):
    values = np.random.default_rng(2).normal(size=120) + change
    assert (alarms(values, baseline=baseline) == alarms(values, independent=True)).all()


@pytest.mark.parametrize("points", [40, 200])
def test_trial_limits_take_no_drift_or_hump_for_wander(points):
    noise = np.random.default_rng(2).normal(size=points)
    time = np.linspace(0, 1, points)
    for change in (10 * np.maximum(time - 0.6, 0), 3 * np.sin(np.pi * time)):
        assert (alarms(noise + change) == alarms(noise + change, independent=True)).all()
        assert alarms(noise + change).any()


def test_a_saved_baseline_keeps_its_wander_for_any_kind(tmp_path):
    first = flawlens.chart({"x": WANDERING}, "x", baseline=300, out=tmp_path).points["upper"][-1]
    assert flawlens.chart({"x": WANDERING}, "x", baseline=tmp_path).points["upper"][-1] == first
    assert alarms(WANDERING, baseline=tmp_path, kind="individuals").mean() < 0.01
    assert alarms(WANDERING, baseline=tmp_path, independent=True).mean() > 0.3


def test_a_baseline_of_release_0_1_keeps_its_limits_and_its_content(tmp_path):
    standard = {"centre": 2700, "sigma": 0.3, "estimator": "x", "readings": 160, "freedom": 96}
    standard |= {"lsl": None, "usl": None, "target": None}
    content = {"schema": 1, "format": "flawlens baseline", "column": "x", "series": {"": standard}}
    content |= {"kind": "individuals", "smoothing": 0.2, "width": 3, "limits": "exact"}
    (tmp_path / "old.json").write_text(json.dumps(content))
    result = flawlens.chart({"x": WANDERING}, "x", baseline=tmp_path / "old.json", out=tmp_path / "out")
    assert result.points["upper"][0] == pytest.approx(2700.9)
    assert json.loads((tmp_path / "out/baseline.json").read_text()) == content


def test_a_wandering_process_is_judged_by_ppk():
    result = flawlens.chart({"x": WANDERING}, "x", baseline=400, lsl=2697.5, usl=2702.5)
    assert result.to_dict()["charts"][0]["capability"]["Cpk"] > 1.5
    assert "not capable: Ppk" in result.headline


def test_a_baseline_of_one_swing_proves_nothing():
    values = np.sin(np.arange(90) / 12) + wandering(np.random.default_rng(0), 0.9, 90) / 20
    result = flawlens.chart({"x": values}, "x", baseline=60, fail_on_alarm=True)
    assert "little_data" in [check.name for check in result.gate.checks]
    assert "longer baseline" in notes(result)


def test_scattered_shares_get_laneys_limits():
    counts = scattered_counts(np.random.default_rng(3), 3, 60)
    points = flawlens.chart({"x": counts}, "x", kind="p", size=2000).points
    moving_range = np.abs(np.diff(counts / 2000)).mean()
    assert points["upper"][0] == pytest.approx(counts.mean() / 2000 + 3 * moving_range / 1.128)
    assert alarms(counts, kind="p", size=2000, independent=True).sum() > 10


def test_a_few_bad_lots_do_not_widen_a_p_chart():
    counts = scattered_counts(np.random.default_rng(3), 1, 40)
    counts[[5, 17, 30]] = 145
    assert np.flatnonzero(alarms(counts, kind="p", size=2000)).tolist() == [5, 17, 30]


def test_the_plant_is_quiet_until_its_fault(data):
    columns = ",".join(pl.read_csv(data / "plant/baseline.csv").columns)
    saved = flawlens.chart(data / "plant/baseline.csv", columns, baseline=500)
    assert flawlens.chart(data / "plant/no_fault.csv", columns, baseline=saved).points["alarm"].mean() < 0.02
    cooling = flawlens.chart(data / "plant/fault_04.csv", "xmv_10", each=True, baseline=saved).points["alarm"]
    assert cooling[:160].mean() < 0.02 < 0.98 < cooling[160:].mean()


@pytest.mark.parametrize("baseline", [400, None])
def test_the_pumps_closed_valve_alarms(data, baseline):
    for path in data.glob("pump/*.csv"):
        closed = pl.read_csv(path, separator=";")["anomaly"] == 1
        points = flawlens.chart(path, "Volume Flow RateRMS", baseline=baseline).points
        assert points["alarm"].filter(closed).mean() > 0.6
