"""Findings on tables with a known answer: a quick, seeded part of benchmarks/findings.py."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import flawlens
from benchmarks.real import wander
from benchmarks.tables import generate, jaccard, selected
from flawlens import InputError
from tests.conftest import notes


def findings(table, seed=0):
    return flawlens.reason(table.frame, "failed", group=table.group, seed=seed).to_dict()["findings"]


@pytest.mark.slow
def test_tables_without_a_pattern_rarely_give_a_finding():
    layouts = ["rows", "groups", "repeats", "lots", "giant", "crowded"] * 30
    found = [findings(generate(seed, "none", layout, nulls=seed % 5 == 0), seed) for seed, layout in enumerate(layouts)]
    assert sum(map(bool, found)) <= 0.075 * len(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "layout", "least"),
    [
        *((pattern, layout, 8) for pattern in ("single", "pair", "band") for layout in ("rows", "groups")),
        *(("within", "groups", 9), ("within", "lots", 9), ("single", "giant", 8)),
        *(("rare", "groups", 9), ("null", "groups", 9), ("crowd", "crowded", 5)),
    ],
)
def test_planted_rules_are_recovered(pattern, layout, least):
    recovered = 0
    for seed in range(10):
        table = generate(seed, pattern, layout)
        for finding in findings(table)[:1]:
            rows = selected(table.frame, finding["conditions"])
            assert (rows.sum(), table.frame["failed"].filter(rows).sum()) == (finding["rows"], finding["failures"])
            assert finding["p_value"] <= 0.05
            recovered += jaccard(rows, table.truth) >= 0.7
    assert recovered >= least


def test_a_planted_pair_is_found_and_noise_is_not():
    table = generate(0, "pair", "groups")
    assert jaccard(selected(table.frame, findings(table)[0]["conditions"]), table.truth) >= 0.7
    assert not findings(generate(0, "none", "groups"))


def test_a_smooth_effect_is_one_finding_with_steps():
    (finding,) = findings(generate(0, "smooth", rows=3000))
    assert [(each["feature"], each["op"]) for each in finding["conditions"]] == [("f0", ">")]
    limits = [step["conditions"][0]["value"] for step in [finding, *finding["steps"]]]
    assert len(limits) > 1
    assert limits == sorted(limits, reverse=True)


@pytest.mark.slow
def test_large_tables_find_pairs_but_no_trifles():
    table = generate(1, "pair", "groups", rows=12_000)
    assert jaccard(selected(table.frame, findings(table)[0]["conditions"]), table.truth) > 0.95
    rng = np.random.default_rng(0)
    x = rng.random(60_000)
    frame = pl.DataFrame({"x": x, "z": rng.random(len(x)), "failed": rng.random(len(x)) < 0.2 + 0.04 * (x > 0.5)})
    assert not flawlens.reason(frame, "failed").findings


def log(rows=400):
    rng = np.random.default_rng(0)
    days, camera = rng.integers(0, 60, rows), rng.integers(1, 4, rows)
    columns = {"day": [date(2024, 1, 1) + timedelta(int(day)) for day in days], "camera": camera}
    return pl.DataFrame(columns | {"speed": rng.random(rows), "noise": rng.random(rows)})


def test_dates_and_single_values_read_as_such():
    table = log().with_columns(late=(pl.col("day") > date(2024, 2, 14)) & (pl.col("noise") < 0.9)).drop("noise")
    assert "where day is after 2024-02-14" in flawlens.reason(table, "late").findings[0].text
    table = log().with_columns(bad=(pl.col("camera") == 2) & (pl.col("noise") < 0.9)).drop("noise")
    assert flawlens.reason(table, "bad").to_dict()["findings"][0]["conditions"] == [
        {"feature": "camera", "op": "==", "value": 2}
    ]


def test_two_causes_and_a_lookalike():
    table = log().with_columns(twin=pl.col("speed") * 60, bad=(pl.col("speed") > 0.8) | (pl.col("noise") < 0.1))
    first, second = flawlens.reason(table, "bad").findings
    assert {first.conditions[0].feature, first.goes_with[0].feature} == {"speed", "twin"}
    assert second.conditions[0].feature == "noise"


def test_targets_of_every_kind():
    table = log().with_columns(bad=pl.col("speed") > 0.8)
    expected = flawlens.reason(table, "bad").findings
    worded = table.with_columns(bad=pl.when("bad").then(pl.lit("NOK")).otherwise(pl.lit("OK")))
    assert flawlens.reason(table.cast({"bad": pl.Float64}), "bad").findings == expected
    assert flawlens.reason(pd.DataFrame(worded.to_dict(as_series=False)), "bad", failure="nok").findings == expected
    with pytest.raises(InputError, match="--failure"):
        flawlens.reason(worded, "bad")
    with pytest.raises(InputError, match="no row has bad scrap"):
        flawlens.reason(worded, "bad", failure="scrap")
    assert "left out" in notes(
        flawlens.reason(table.with_columns(bad=pl.when(pl.col("noise") > 0.1).then("bad")), "bad")
    )
    assert not flawlens.reason(table, "bad", exclude="speed").findings


def test_no_candidate_restates_the_outcome():
    table = log().with_columns(bad=pl.Series(np.random.default_rng(1).random(400) < 0.2))
    result = flawlens.reason(table.with_columns(status=pl.col("bad").cast(pl.String), iou=1.0 - pl.col("bad")), "bad")
    assert (result.findings, set(result.left_out)) == ([], {"status", "iou"})
    assert "would have to fail about" in repr(result)


def test_rows_of_one_part_are_grouped_without_being_asked():
    table = generate(3, "none", "repeats").frame.rename({"group_id": "serial"})
    assert "61 groups, by serial" in notes(flawlens.reason(table, "failed"))


@pytest.mark.slow
def test_our_own_tables(explained):
    result, out = explained
    again = flawlens.reason(out / "defects.csv", "outcome", failure="missed")
    assert again.search.overall.to_dict() == pytest.approx(result.searches["missed"].overall.to_dict())
    assert again.findings[0].conditions == result.findings[0].conditions
    with pytest.raises(InputError, match=r"kept-predictions\.csv"):
        flawlens.reason(out / "defects.csv", "outcome", failure="false_alarm")
    alarms = flawlens.reason(out / "kept-predictions.csv", "outcome", failure="false_alarm")
    assert not {"label", "meta_label", "verdict", "iou"} & set(alarms.search.problem.columns)
    assert (alarms.search.overall.events, alarms.search.overall.rows) == (81, 363)


def repeats(seed, parts=40):
    """Six near copies of each part, whose luck they share."""
    rng = np.random.default_rng(seed)
    part = np.repeat(np.arange(parts), 6)
    values = rng.normal(size=(parts, 10))[part] + rng.normal(0, 0.05, (len(part), 10))
    failed = rng.random(len(part)) < rng.beta(0.3, 0.7, parts)[part]
    return pl.DataFrame(values.round(3)).with_columns(failed=failed), rng.permutation(parts)[part], rng


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), [("part", pl.Int64), ("Teil", pl.Int64), ("nr", pl.Float64), (None, None)])
def test_repeats_give_no_finding_however_they_are_named(name, kind):
    found = 0
    for seed in range(20):
        table, part, rng = repeats(seed)
        if name:
            table = table.with_columns(pl.Series(name, part, kind))[rng.permutation(len(part))]
        result = flawlens.reason(table, "failed")
        assert not name or f"40 groups, by {name}" in notes(result)
        found += bool(result.findings)
    assert found <= 2


def test_a_whole_numbered_measurement_is_a_cause_and_no_group():
    rng = np.random.default_rng(0)
    speed = rng.integers(40, size=400)
    table = pl.DataFrame({"speed": speed, "heat": speed + rng.normal(0, 4, 400)})
    result = flawlens.reason(table.with_columns(failed=rng.random(400) < np.where(speed > 30, 0.7, 0.1)), "failed")
    assert "400 groups" in notes(result)
    assert result.findings[0].conditions[0].feature == "speed"


@pytest.mark.slow
def test_a_step_in_a_sorted_log_is_found_and_a_drift_is_no_finding():
    rng = np.random.default_rng(0)
    step = pl.DataFrame({"hour": np.arange(400.0), "failed": rng.random(400) < np.repeat([0.1, 0.5], 200)})
    assert flawlens.reason(step, "failed").findings
    found = 0
    for _ in range(20):
        table = pl.DataFrame({f"x{at}": wander(rng, 400) for at in range(6)})
        found += bool(flawlens.reason(table.with_columns(failed=wander(rng, 400) < 0.3), "failed").findings)
    assert found <= 2


@pytest.mark.parametrize("layout", ["whole readings", "numbered in each lot", "beside a coarser column", "nine parts"])
def test_the_parts_are_found_in_tables_as_plants_keep_them(layout):
    table, part, rng = repeats(0, 9 if layout == "nine parts" else 40)
    table = {
        "whole readings": table.with_columns((pl.selectors.float() * 100).cast(pl.Int64), board=part),
        "numbered in each lot": table.with_columns(part=part % 8, lot=part // 8),
        "beside a coarser column": table.with_columns(part=part, sample=rng.integers(10, size=len(part))),
        "nine parts": table.with_columns(part=part),
    }[layout]
    assert flawlens.reason(table[rng.permutation(len(part))], "failed").search.groups == part.max() + 1


def test_one_cavity_that_fails_is_a_cause_whatever_its_column_is_called():
    rng = np.random.default_rng(1)
    unit = rng.integers(12, size=1000)
    table = pl.DataFrame(
        {"unit": unit, "x": rng.random(1000), "failed": rng.random(1000) < np.where(unit == 4, 0.8, 0.05)}
    )
    assert flawlens.reason(table, "failed").to_dict()["findings"][0]["conditions"] == [
        {"feature": "unit", "op": "==", "value": 4}
    ]


def test_the_parts_number_wins_over_a_reading_that_some_repeats_share():
    table, part, rng = repeats(0)
    twice = np.arange(len(part)) // 2
    noisy = table.with_columns(pl.selectors.float() + pl.Series(rng.normal(0, 0.3, 120)[twice]))
    table = noisy.with_columns(part=part, gap=rng.random(120)[twice])
    assert "40 groups, by part" in notes(flawlens.reason(table[rng.permutation(len(part))], "failed"))
