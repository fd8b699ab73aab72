import numpy as np
import polars as pl
import pytest

import flawlens
from tests.detectors import BROKEN, Line
from tests.verdicts import verdict

LIMITS = ["--max-escape", "0.02", "--max-false-reject", "0.05"]
STATED = ["--confidence", "0.5"]


@pytest.fixture
def gate(tmp_path, capsys):
    def run(line, predictions, *options):
        return verdict(["explain", *line.files(tmp_path, predictions=predictions), *options], tmp_path / "out", capsys)

    return run


@pytest.mark.parametrize("threshold", [STATED, []])
def test_a_sound_model_passes(gate, threshold):
    line = Line()
    summary = gate(line, line.sound(), *LIMITS, *threshold)
    assert summary["gate"]["passed"]
    assert summary["sign_off"]["threshold"] == summary["operating_point"]["confidence"]
    assert f"at confidence {summary['operating_point']['confidence']}." in summary["gate"]["text"]


@pytest.mark.parametrize("threshold", [STATED, pytest.param([], marks=pytest.mark.slow)])
@pytest.mark.parametrize("how", BROKEN)
def test_a_broken_model_fails(gate, how, threshold):
    line = Line()
    assert gate(line, line.broken(how), *LIMITS, *threshold)["gate_failed"]


@pytest.mark.parametrize(("bad", "good"), [(100, 200), (800, 30), (800, 0)])
def test_too_little_data_fails_for_lack_of_evidence(gate, bad, good):
    line = Line(bad, good)
    assert "for lack of evidence" in gate(line, line.hits(), *LIMITS, *STATED)["gate"]["text"]


@pytest.mark.parametrize(
    ("how", "good", "limit"),
    [
        ("rejecting everything", 200, "--max-escape"),
        ("rejecting everything", 0, "--max-escape"),
        ("blind", 200, "--max-false-reject"),
    ],
)
def test_one_limit_is_not_met_by_not_looking(gate, how, good, limit):
    line = Line(good=good)
    assert gate(line, line.broken(how), limit, "0.02", *STATED)["gate_failed"]
    assert not gate(line, line.sound(), limit, "0.02", *STATED)["gate_failed"]


def test_the_stated_threshold_is_judged_and_one_that_passes_is_named(gate):
    line = Line()
    predictions = line.hits(low=0.3, high=0.9)
    summary = gate(line, predictions, "--max-escape", "0.02", "--confidence", "0.6")
    assert summary["gate_failed"]
    assert summary["sign_off"]["escapes"]["events"] == sum(row["score"] < 0.6 for row in predictions)
    chosen = str(summary["sign_off"]["chosen"]["threshold"])
    assert f"At confidence {chosen} the limits are met" in summary["gate"]["text"]
    assert not gate(line, predictions, "--max-escape", "0.02", "--confidence", chosen)["gate_failed"]


def test_luck_counts_for_the_gate_and_both_figures_are_shown():
    line = Line()
    result = flawlens.explain(None, line.truth, line.broken("lucky"), confidence=0.5, max_escape=0.02, no_images=True)
    sign_off = result.to_dict()["sign_off"]
    assert (sign_off["escapes"]["events"], sign_off["escapes_without_luck"]["events"]) == (0, 400)
    assert "0 of 800 bad parts escape" in repr(result)
    assert "With the 400 that only a false alarm stops, it is 400" in repr(result)


def test_the_false_reject_limit_alone_takes_the_lowest_threshold_that_meets_it(gate):
    line = Line()
    alarms = line.alarms(line.good_images, 0.0, 0.7)
    summary = gate(line, line.hits() + alarms, "--max-false-reject", "0.05")
    # 4 of 200 are bounded by 4.5%, and 5 by 5.2%.
    assert summary["sign_off"]["false_rejects"]["events"] == 4
    assert summary["sign_off"]["threshold"] > sorted(row["score"] for row in alarms)[-5]


def test_nothing_is_claimed_of_false_rejects_below_a_cut(gate):
    line = Line()
    full = line.hits(low=0.26) + line.alarms(line.good_images, 0.1, 0.24) + line.alarms(range(40), 0.1, 0.3)
    cut = [row for row in full if row["score"] >= 0.25]
    assert "stop short at 0.25" in gate(line, cut, *LIMITS, "--confidence", "0.1")["gate"]["text"]
    assert gate(line, full, *LIMITS, "--confidence", "0.1")["gate_failed"]
    assert not gate(line, cut, *LIMITS, "--confidence", "0.25")["gate_failed"]


def test_thresholds_per_class_are_judged(gate):
    line = Line()
    cracks = line.hits(lambda defect: defect["category_id"] == 2, 0.2, 0.4)
    predictions = (
        cracks + line.hits(lambda defect: defect["category_id"] != 2) + line.alarms(line.good_images, 0.2, 0.4)
    )
    assert gate(line, predictions, *LIMITS)["gate_failed"]
    summary = gate(line, predictions, *LIMITS, "--confidence", "Crack=0.2,0.5")
    assert not summary["gate_failed"]
    assert summary["operating_point"]["confidence_by_class"] == {"crack": 0.2}
    suggestion = summary["class_thresholds"]
    assert suggestion["better"]
    assert not gate(line, predictions, *LIMITS, "--confidence", suggestion["confidence"])["gate_failed"]


@pytest.mark.slow
def test_thresholds_per_class_are_not_praised_on_the_data_that_tuned_them():
    better = 0
    for seed in range(20):
        line = Line(60, 60, seed)
        alarms = [row | {"category_id": 1 + at % 2} for at, row in enumerate(line.alarms(line.good_images, 0.1, 0.7))]
        result = flawlens.explain(None, line.truth, line.hits(low=0.3) + alarms, no_images=True)
        better += result.to_dict()["class_thresholds"]["better"]
    assert better <= 2


@pytest.mark.slow
def test_a_model_just_over_the_limit_rarely_passes():
    passed = 0
    for seed in range(40):
        line = Line(150, 0, seed)
        predictions = line.hits(lambda _, rng=line.rng: rng.random() > 0.1)
        passed += not flawlens.explain(None, line.truth, predictions, no_images=True, max_escape=0.099).gate_failed
    assert passed <= np.ceil(0.05 * 40) + 1


def test_one_box_that_hits_every_large_defect_does_not_pass(gate):
    line = Line(200, 0)
    for defect in line.defects:
        defect["bbox"] = [*line.rng.integers(0, 300, 2).tolist(), 300, 300]
    fixed = [row | {"bbox": [0, 0, 640, 640]} for row in line.hits()]
    assert "other images" in gate(line, fixed, "--max-escape", "0.02", *STATED)["gate"]["text"]
    assert not gate(line, line.hits(), "--max-escape", "0.02", *STATED)["gate_failed"]


def test_a_gate_that_no_threshold_passes_speaks_of_the_reports_own(gate):
    line = Line()
    summary = gate(line, line.broken("half blind"), "--max-escape", "0.02")
    assert f"at confidence {summary['operating_point']['confidence']}." in summary["gate"]["text"]
    assert summary["sign_off"]["threshold"] == summary["operating_point"]["confidence"]


@pytest.mark.parametrize(("images_each", "groups"), [(4, 100), (40, 400)])
def test_only_a_column_of_a_few_shots_each_is_taken_for_the_groups(images_each, groups):
    line = Line(400, 0)
    metadata = pl.DataFrame({"image": [f"p{at}.png" for at in range(400)], "unit": np.arange(400) // images_each})
    result = flawlens.explain(None, line.truth, line.hits(), metadata=metadata, no_images=True)
    assert result.groups == pytest.approx(groups, rel=0.1)
