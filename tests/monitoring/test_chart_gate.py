"""`chart --fail-on-alarm` against a family of broken processes, gauges and baselines."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import flawlens
from benchmarks import chart as benchmark
from flawlens import cli
from tests.verdicts import verdict

KINDS = {"ewma": 1, "individuals": 1, "xbar-r": 4, "xbar-s": 4}
SPECIFIED = ["--lsl", 9.5, "--usl", 10.5]
CODES = [-9999, 9999, 0, -1, 999.9, 65535, 1e30, -9.9e37]
every_kind = pytest.mark.parametrize("kind", KINDS)


def steady(kind="ewma", points=60):
    """Readings of sigma 0.07 that raise no alarm on any kind of chart."""
    return np.random.default_rng(21).normal(10, 0.07, points * KINDS[kind]).round(3)


def shifted(kind):
    values = steady(kind)
    values[40 * KINDS[kind] :] += 0.25
    return values


@pytest.fixture
def judge(tmp_path, capsys):
    """The checks that did not pass, and the summary of the first chart."""

    def run(values, kind="ewma", *options, baseline=30):
        table = values if isinstance(values, dict) else {"part": np.arange(len(values)) + 1, "x": values}
        pl.DataFrame(table, nan_to_null=True).write_csv(tmp_path / "t.csv")
        arguments = ["chart", tmp_path / "t.csv", "--column", "x", "--kind", kind, "--decimal", ".", *options]
        arguments += ["--fail-on-alarm"]
        arguments += ["--subgroup", KINDS[kind]] if kind.startswith("xbar") else []
        arguments += ["--baseline", baseline] if baseline else []
        summary = verdict(arguments, tmp_path / "out", capsys)
        assert summary["headline"].startswith("No alarm") is summary["gate"]["passed"]
        faults = {check["name"] for check in summary["gate"]["checks"] if check["status"] != "passed"}
        return faults, summary["charts"][0]

    return run


@pytest.fixture
def saved(tmp_path):
    """A baseline.json with these figures, as any release may have written it."""

    def write(centre, sigma, **more):
        standard = {"centre": centre, "sigma": sigma, "estimator": "moving range", "readings": 30, "freedom": 17.5}
        content = {"schema": 1, "format": "flawlens baseline", "column": "x", "series": {"": standard | more}}
        (tmp_path / "saved.json").write_text(json.dumps(content))
        return tmp_path / "saved.json"

    return write


@every_kind
@pytest.mark.parametrize("baseline", [30, None])
def test_a_steady_capable_process_passes(judge, kind, baseline):
    assert judge(steady(kind), kind, *SPECIFIED, baseline=baseline)[0] == set()


@pytest.mark.parametrize("kind", benchmark.KINDS)
def test_steady_processes_seldom_fail(kind):
    rng = np.random.default_rng(0)
    gates = [benchmark.gate(benchmark.steady(rng, kind), kind, lsl=9.5, usl=10.5) for _ in range(100)]
    assert sum(gate.passed for gate in gates) >= 88


@pytest.mark.parametrize("readings", [1, 2, 5])
def test_a_few_good_parts_pass_against_known_limits(judge, saved, readings):
    assert judge(steady()[:readings], "individuals", *SPECIFIED, baseline=saved(10, 0.07))[0] == set()
    assert judge([10.0] * readings, "ewma", "--target", 10, "--sigma", 0.07, baseline=None)[0] == set()


def test_a_coarse_gauge_is_not_stuck(judge):
    assert judge(steady().round(1), "ewma", *SPECIFIED)[0] == set()


@every_kind
def test_a_shift_fails(judge, kind):
    assert judge(shifted(kind), kind)[0] == {"alarms"}


def test_an_alarm_in_the_baseline_alone_passes_and_the_headline_agrees(judge):
    values = steady()
    values[7] = 10.32
    faults, chart = judge(values, "individuals")
    assert (faults, chart["first_alarm"]) == (set(), 8)


@every_kind
@pytest.mark.parametrize("place", [5, -5])
def test_one_reading_out_of_specification_fails_with_no_alarm(judge, kind, place):
    values = steady(kind)
    values[place] = 10.33
    faults, chart = judge(values, kind, "--usl", 10.32, "--width", 9)
    assert (faults, chart["alarm_count"]) == ({"specification"}, 0)


def test_a_reading_on_its_limit_is_within_it(judge):
    values = steady()
    values[5] = 10.3
    assert judge(values, "ewma", "--usl", 10.3)[0] == set()


def test_a_steady_process_that_is_not_capable_fails_before_it_makes_a_bad_part(judge, saved):
    values = np.random.default_rng(0).uniform(9.9, 10.1, 60)
    assert judge(values, "individuals", "--lsl", 9.89, "--usl", 10.11)[0] == {"not_capable"}
    assert judge([10.0], baseline=saved(10, 0.07, usl=10.1))[0] == {"not_capable"}


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize("code", CODES)
def test_an_error_code_hides_no_shift(judge, kind, code):
    values, blank = shifted(kind), shifted(kind)
    values[12], blank[12] = code, np.nan
    (faults, chart), (_, clean) = judge(values, kind), judge(blank, kind)
    assert faults == {"alarms", "error_codes"}
    assert all(chart[key] == clean[key] for key in ("centre", "sigma", "alarms"))
    assert chart["error_codes"] == [12 // KINDS[kind] + 1]


@every_kind
@pytest.mark.parametrize("baseline", [30, None])
@pytest.mark.parametrize("places", [[0], [3, 4, 5, 6], list(range(10, 28)), [2, 45, -1], list(range(1, 20, 2))])
def test_several_error_codes_anywhere(judge, kind, baseline, places):
    values = steady(kind)
    values[places] = np.resize([-9999, 0, 1e30], len(places))
    faults, chart = judge(values, kind, baseline=baseline)
    assert "error_codes" in faults
    assert (chart["centre"], chart["sigma"]) == pytest.approx((10, 0.07), abs=0.035)


@every_kind
@pytest.mark.parametrize("wild", [-9999, 0, 7777, 11])
def test_a_wild_reading_after_the_baseline_raises_an_alarm(judge, kind, wild):
    values = steady(kind)
    values[44 * KINDS[kind]] = wild
    faults, chart = judge(values, kind)
    assert "alarms" in faults
    assert {"point": 45, "side": "above" if wild > 10 else "below"}.items() <= chart["alarms"][0].items()


@every_kind
@pytest.mark.parametrize("wild", [[100.2], [1.002], [11], [7777, 11, -5, 12]])
def test_gross_outliers_raise_alarms_but_never_the_limits(judge, kind, wild):
    values, points = steady(kind), 3 + 5 * np.arange(len(wild))
    values[points * KINDS[kind]] = wild
    faults, chart = judge(values, kind)
    assert "outliers" in faults
    assert (chart["outliers"], chart["first_alarm"]) == ((points + 1).tolist(), 4)
    assert (chart["centre"], chart["sigma"]) == pytest.approx((10, 0.07), abs=0.025)


@pytest.mark.parametrize("values", [np.arange(60) % 3, 99 + steady() - 10, np.r_[steady()[:59] + 85, 99.9]])
def test_readings_that_only_look_like_codes_are_kept(judge, values):
    assert judge(values.round(1))[1]["error_codes"] == []


@every_kind
@pytest.mark.parametrize(("centre", "sigma"), [(-323.6, 612), (9.95, 0.3), (3e28, 6e28)])
def test_a_saved_baseline_that_was_blown_up(judge, saved, kind, centre, sigma):
    assert "wide_limits" in judge(shifted(kind), kind, baseline=saved(centre, sigma))[0]


def test_a_saved_baseline_that_was_blown_up_by_what_still_goes_on(judge, saved):
    values = steady()
    values[::4] = 7777
    assert judge(values, "individuals", baseline=saved(1950, 3400))[0] == {"wide_limits"}


def test_a_stated_sigma_that_no_change_could_pass(judge):
    assert judge(shifted("ewma"), "ewma", "--target", 10, "--sigma", 7, baseline=None)[0] == {"wide_limits"}


@every_kind
@pytest.mark.parametrize("where", [slice(-12, None), slice(5, 15), slice(None)])
def test_a_stuck_gauge(judge, kind, where):
    values = steady(kind)
    values[where] = 10.003
    assert "stuck" in judge(values, kind, *SPECIFIED)[0]


def test_a_gauge_that_is_stuck_throughout_against_known_limits(judge, saved):
    assert judge([10.003] * 30, baseline=saved(10, 0.07))[0] == {"stuck"}


@pytest.mark.parametrize("where", [slice(30, None), slice(31, 59), slice(-5, None)])
def test_a_gauge_that_reads_nothing(judge, where):
    values = steady()
    values[where] = np.nan
    assert judge(values)[0] == {"unread"}


@pytest.mark.parametrize(("kind", "points", "baseline"), [("ewma", 3, None), ("ewma", 12, 8), ("xbar-r", 6, None)])
def test_too_little_data(judge, kind, points, baseline):
    assert "little_data" in judge(steady(kind, points), kind, baseline=baseline)[0]


def test_a_saved_baseline_of_too_little_data(judge, saved):
    assert judge(steady(), baseline=saved(10, 0.08, readings=4, freedom=1.8))[0] == {"little_data"}


def test_one_bad_machine_among_several(judge):
    table = {"x": np.r_[steady(), steady(), shifted("ewma")], "machine": np.repeat(["A", "B", "C"], 60)}
    assert judge(table, "ewma", "--by", "machine")[0] == {"alarms"}
    assert judge({key: values[:125] for key, values in table.items()}, "ewma", "--by", "machine")[0] == {"not_charted"}


def test_shares_of_failures(judge):
    failures = np.resize([8, 5, 11, 7, 9, 4, 12], 60)
    assert judge(failures, "p", "--size", 200)[0] == set()
    failures[[4, 9]], failures[50] = 200, 24
    faults, chart = judge(failures, "p", "--size", 200)
    assert (faults, [alarm["point"] for alarm in chart["alarms"]]) == ({"alarms", "outliers"}, [5, 10, 51])
    assert judge([200] * 60, "p", "--size", 200)[0] == {"wide_limits"}
    assert judge([0, 1] * 15 + [2] * 30, "p", "--size", 2)[0] == {"wide_limits"}


def test_the_steps_of_a_coarse_gauge_that_jitters_stay_in_the_limits_but_prove_nothing(judge):
    values = np.resize([32, 32, 31.01, 32, 31.99, 32, 32, 32.98, 32, 32], 60) + steady() / 10 - 1
    faults, chart = judge(values, "individuals")
    assert (faults, chart["alarm_count"]) == ({"outliers"}, 0)
    assert judge(values, "individuals", "--target", 32, "--sigma", 0.45, baseline=None)[0] == set()


@pytest.mark.parametrize("wild", [12, 7777])
@pytest.mark.parametrize("baseline", [30, None])
def test_so_many_wild_readings_that_none_would_stand_out(judge, wild, baseline):
    values = steady()
    values[::3] = wild
    assert "outliers" in judge(values, "individuals", baseline=baseline)[0]


def test_readings_that_leave_no_limits_are_refused_by_name(tmp_path, capsys):
    pl.DataFrame({"x": steady() + np.resize([0, 50], 60)}).write_csv(tmp_path / "t.csv")
    assert cli.main(["chart", f"{tmp_path}/t.csv", "--column", "x", "--fail-on-alarm", "--out", str(tmp_path)]) == 2
    assert "another level at point 2, 4, 6" in capsys.readouterr().err


def test_without_the_gate_the_headline_still_names_limits_that_hide_everything(saved):
    result = flawlens.chart({"x": shifted("ewma")}, "x", baseline=saved(-323.6, 612))
    assert (result.gate, result.headline) == (None, "The limits of x are too wide to judge by")


@pytest.mark.parametrize("subgroup", [1, 5])
def test_an_ewma_does_not_average_a_wild_reading_away(judge, subgroup):
    values = np.tile([9.95, 10.05, 10.0, 10.08, 9.92], 12 * subgroup)
    options = ["ewma", "--subgroup", subgroup, "--smoothing", 0.05]
    assert judge(values, *options)[0] == set()
    values[50 * subgroup] = 10.5
    assert judge(values, *options)[0] == {"outliers"}


def test_subgroups_that_lack_most_readings_do_not_pass(judge):
    values = steady("xbar-r")
    values[120:].reshape(-1, 4)[:, 1:] = np.nan
    assert "unread" in judge(values, "xbar-r")[0]


def test_an_inspection_that_stops_rejecting_does_not_pass_a_p_chart():
    def faults(later, **options):
        table = {"x": [3, 5, 4, 2, 6] * 6 + later}
        gate = flawlens.chart(table, "x", kind="p", size=50, fail_on_alarm=True, **options).gate
        return [check.name for check in gate.checks if check.status != "passed"]

    assert faults([0] * 10, baseline=30) == ["stuck"]
    assert faults([0, 4, 0, 0, 3], baseline=30) == []
    assert faults([0] * 10, target=0.08) == []


def test_a_measurement_that_is_no_longer_taken_does_not_pass():
    table = pl.DataFrame({"feature": ["gap"] * 60 + ["flush"] * 60, "x": np.tile(steady(), 2)})
    options = {"baseline": flawlens.chart(table, "x"), "fail_on_alarm": True}
    assert flawlens.chart(table, "x", **options).gate.passed
    assert "no chart of flush" in flawlens.chart(table[:60], "x", **options).gate.text
    assert flawlens.chart(table[:60], "x", measurement="gap", **options).gate.passed


def test_the_long_tail_of_a_skewed_process_holds_no_outliers():
    tables = ({"x": np.random.default_rng(seed).lognormal(0, 0.5, 1000)} for seed in range(20))
    assert sum(len(flawlens.chart(table, "x").series[0].outliers.points) > 0 for table in tables) <= 2


def test_the_alarms_to_expect_allow_for_a_skewed_process(tmp_path):
    values = np.random.default_rng(0).gamma(2, size=20_000)
    flawlens.chart({"x": values[:2000]}, "x", kind="individuals", out=tmp_path)
    result = flawlens.chart({"x": values[2000:]}, "x", baseline=tmp_path / "baseline.json")
    assert result.to_dict()["alarms_by_chance"] == pytest.approx(result.points["alarm"].sum(), rel=0.3)


def test_garbage_that_leaves_no_gap_is_still_found(judge):
    values = steady()
    values[1:21:2] = 10 + 0.2 * 1.6 ** np.arange(10)
    assert "outliers" in judge(values)[0]


def test_a_few_equal_readings_do_not_pass_against_a_saved_baseline(judge, saved, tmp_path):
    assert judge([10.0] * 8, baseline=saved(10, 0.07))[0] == {"stuck"}
    flawlens.chart({"x": steady()}, "x", out=tmp_path / "fine")
    flawlens.chart({"x": steady().round(1)}, "x", out=tmp_path / "coarse")
    assert judge([10.02, 9.97, *[10.0] * 6], baseline=tmp_path / "fine")[0] == {"stuck"}
    assert judge([10.0] * 8, baseline=tmp_path / "coarse")[0] == set()


@pytest.mark.parametrize(
    ("odd", "passes"),
    [
        ({10: 2.0, 11: -2.0}, True),  # a moving range alone
        ({10: 3.2}, True),  # one of 30 is that far out in a fifth of runs, with so short a baseline
        ({28: 3.2}, False),  # nothing shows yet that it has come back
        ({10: 4.6}, False),
        ({10: 3.2} | dict(zip(range(11, 27), [0.9, 1.5, 2.0, 1.2] * 4, strict=True)), False),  # the mean has moved
        ({10: 3.2} | dict(zip(range(11, 27), [-2.0, 1.9, 2.2, -2.1] * 4, strict=True)), False),  # the scatter has grown
    ],
)
def test_only_alarms_that_chance_explains_pass(judge, saved, odd, passes):
    scores = [odd.get(at, score) for at, score in enumerate(np.resize([0.7, -0.8, 0.1, 1.5, -1.3], 30))]
    faults, chart = judge(10 + 0.07 * np.array(scores), "individuals", baseline=saved(10, 0.07))
    assert chart["alarms"] or chart["spread_alarms"]
    assert faults == (set() if passes else {"alarms"})


def test_every_alarm_fails_in_a_short_run_or_by_the_users_own_width(judge, saved):
    values = 10 + 0.07 * np.resize([0.7, -0.8, 0.1, 1.5, -1.3], 30)
    values[0] = 10 + 0.07 * 3.4
    assert judge(values, "individuals", baseline=saved(10, 0.07))[0] == set()
    assert judge(values, "individuals", "--width", 3, baseline=saved(10, 0.07))[0] == {"alarms"}
    assert judge(values[:5], "individuals", baseline=saved(10, 0.07))[0] == {"alarms"}


def test_no_alarm_passes_stated_limits(judge):
    values = steady()
    values[10] = 10.22
    assert judge(values, "individuals", "--target", 10, "--sigma", 0.07, baseline=None)[0] == {"alarms"}


def long_run(seed, points=300):
    return np.random.default_rng(seed).normal(10, 0.07, points)


def passes(values, **options):
    return flawlens.chart({"x": values}, "x", fail_on_alarm=True, **options).gate.passed


@pytest.mark.parametrize("kind", ["ewma", "individuals"])
@pytest.mark.parametrize(
    ("where", "sigmas"), [(slice(150, 165), 3), (slice(285, 297), 3), (slice(60, 290, 40), 5)], ids=str
)
def test_chance_explains_no_excursion_in_a_long_run(kind, where, sigmas):
    for seed in range(4):
        values = long_run(seed)
        values[where] += 0.07 * sigmas
        assert not passes(values, kind=kind, baseline=30)


def test_an_ewma_does_not_average_more_scatter_away(judge):
    values = steady(points=120)
    values[30:] = 10 + (values[30:] - 10) / 2 + 0.14 * (-1) ** np.arange(90)
    assert judge(values)[0] == {"scatter"}


def test_a_random_walk_does_not_pass_as_usual_wander():
    walks = (np.cumsum(long_run(seed, 150) - 10) + 10 for seed in range(20))
    assert sum(passes(walk) for walk in walks) <= 1


def test_a_plain_shift_fails_although_no_point_is_outside_its_limits(judge, saved):
    values = 10 + 0.07 * np.resize([0.7, -0.8, 0.1, 1.2, -1.3], 60)
    values[44:] += 0.07 * 1.7
    assert judge(values, "individuals", baseline=saved(10, 0.07))[0] == {"shift"}
    assert judge(values, "individuals", "--width", 3, baseline=saved(10, 0.07))[0] == set()


def test_the_usual_wander_of_a_steady_process_is_no_excursion():
    runs = (10 + lfilter([1], [1, -0.6], long_run(seed) - 10) for seed in range(20))
    assert sum(passes(values, kind="individuals", baseline=100) for values in runs) >= 11


def test_the_short_side_of_a_skewed_process_is_no_excursion():
    runs = (10 + np.random.default_rng(seed).lognormal(0, 0.5, 300) for seed in range(20))
    assert sum(passes(values, baseline=100) for values in runs) >= 13
