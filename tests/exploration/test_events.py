"""Without a baseline, events come first, gross ones are never wandering, and wandering is no event."""

import numpy as np
import pytest

import flawlens
from flawlens.statistics.rounding import resolution


def explored(**columns):
    return flawlens.explore(columns, columns=list(columns)).hypotheses


def test_a_step_that_rings():
    after = np.arange(800)
    ringing = 19 * (1 - np.exp(-after / 70) * np.cos(after / 12))
    first = explored(feed=np.r_[np.zeros(160), ringing] + np.random.default_rng(0).normal(size=960))[0]
    assert first.kind in ("shift", "stretch")
    assert 161 <= int(first.items[0]) <= 170
    assert first.size > 15


def test_each_of_several_steps_is_found():
    found = explored(grey=np.repeat([0, 3, -2, 5], 150) + np.random.default_rng(0).normal(size=600))
    assert sorted(int(one.items[0]) for one in found) == pytest.approx([151, 301, 451], abs=3)
    assert sorted(one.change for one in found) == pytest.approx([-5, 3, 7], abs=0.4)


def test_a_random_walk_is_seldom_an_event():
    found = [explored(level=np.random.default_rng(seed).normal(size=300).cumsum()) for seed in range(20)]
    kinds = [one.kind for own in found for one in own]
    assert kinds.count("wander") >= 5
    assert len(kinds) - kinds.count("wander") <= 2


def test_an_event_comes_before_a_closer_correlation():
    flow, noise, heat = np.random.default_rng(0).normal(size=(3, 200))
    found = explored(flow=flow, valve=flow + noise / 100, heat=heat + 2 * (np.arange(200) >= 90))
    assert [(one.kind, one.standing) for one in found] == [("shift", False), ("correlation", True)]


@pytest.mark.parametrize("jitter", [0, 0.001, 0.01])
def test_a_gauges_steps_are_no_populations(jitter):
    rng = np.random.default_rng(0)
    flow = rng.normal(32, 0.55, 500).round() + rng.normal(0, jitter, 500)
    assert resolution(flow) == pytest.approx(1, abs=0.06)
    assert not explored(flow=flow)
    flow[77] = 45
    assert [one.items for one in explored(flow=flow)] == [["78"]]


def test_true_populations_are_no_steps_of_a_gauge():
    rng = np.random.default_rng(0)
    assert explored(gap=rng.normal(4, 0.005, 200) + 0.5 * (rng.random(200) < 0.3))[0].kind == "populations"


@pytest.mark.parametrize("run", [5, 7, 9, 11])
def test_the_pumps_valve_leads(run, data):
    for baseline in (None, 400):
        result = flawlens.explore(data / f"pump/valve_{run}.csv", exclude="anomaly,changepoint", baseline=baseline)
        first = result.hypotheses[0]
        assert first.variables[0] == "Volume Flow RateRMS"
        assert first.change < -2
        assert 570 <= int(first.items[0]) <= 640


def test_a_models_verdicts_are_no_cause_of_its_scores():
    rng = np.random.default_rng(0)
    line = rng.choice(["east", "west"], 300)
    bad = rng.random(300) < np.where(line == "east", 0.6, 0.05)
    score = np.where(bad, 0.9, 0.1) + rng.normal(0, 0.02, 300)
    results = {
        "image": [f"{at}.png" for at in range(300)],
        "predicted_label": np.where(bad, "NOK", "OK"),
        "verdict": np.where(bad, "reject", "pass"),
        "score_OK": 1 - score,
        "score_NOK": score,
        "risk": score,
    }
    assert not flawlens.explore(results).hypotheses
    assert [one.about for one in flawlens.explore(results | {"line": line}).hypotheses] == ["line"]


def test_a_verdict_is_a_cause_unless_limits_gave_it():
    gap, luck = np.random.default_rng(0).normal(size=(2, 300))
    assert not flawlens.explore({"gap": gap, "result": np.where(gap > 1, "NOK", "OK")}).hypotheses
    [found] = flawlens.explore({"gap": gap, "result": np.where(gap + luck > 1, "NOK", "OK")}).hypotheses
    assert found.about == "result"


def test_repeats_in_runs_of_unequal_length_invent_nothing():
    def report(seed):
        rng = np.random.default_rng(seed)
        part = np.repeat(range(50), rng.integers(1, 7, 50))
        gap, flush = rng.normal(size=(2, 50))[:, part] + rng.normal(0, 0.2, (2, len(part)))
        return flawlens.explore({"gap": gap, "flush": flush, "machine": rng.choice(["A", "B"], 50)[part]})

    assert sum(bool(report(seed).hypotheses) for seed in range(12)) <= 1
