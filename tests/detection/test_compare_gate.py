import polars as pl
import pytest

import flawlens
from tests.detectors import BROKEN, Line
from tests.verdicts import verdict

STATED = ["--confidence", "0.5"]


@pytest.fixture
def gate(tmp_path, capsys):
    def run(line, old, new, *options):
        files = line.files(tmp_path, predictions=old, candidate=new)
        return verdict(["compare", *files, "--fail-on-regression", *options], tmp_path / "out", capsys)

    return run


@pytest.mark.parametrize("threshold", [STATED, []])
def test_an_equally_sound_model_passes(gate, threshold):
    line = Line()
    assert not gate(line, line.sound(), line.sound(), *threshold)["gate_failed"]


@pytest.mark.parametrize("threshold", [STATED, pytest.param([], marks=pytest.mark.slow)])
@pytest.mark.parametrize("how", BROKEN)
def test_a_broken_model_fails(gate, how, threshold):
    line = Line()
    summary = gate(line, line.sound(), line.broken(how), *threshold)
    assert summary["gate_failed"]
    assert summary["verdict"].startswith("The new model is worse")


def test_a_model_that_misnames_one_class_fails(gate):
    line = Line()
    misnamed = [row | {"category_id": 1} if row["category_id"] == 3 else row for row in line.sound()]
    assert "class void" in gate(line, line.sound(), misnamed, *STATED)["gate"]["text"]


@pytest.mark.parametrize("bad", [3, 12])
def test_too_little_data_fails_for_lack_of_evidence(gate, bad):
    line = Line(bad, 4)
    summary = gate(line, line.hits(), line.hits(), *STATED)
    assert "for lack of evidence" in summary["gate"]["text"]
    assert summary["verdict"].startswith("This data cannot show")


def test_a_large_loss_that_cannot_be_tested_does_not_pass(gate):
    line = Line(300, 4)
    assert gate(line, line.hits(), line.broken("blind to one class"), *STATED)["gate_failed"]
    assert gate(line, line.hits(), line.hits() + line.alarms(line.good_images), *STATED)["gate_failed"]


def test_false_rejects_fail_it_although_false_alarms_only_moved(gate):
    line = Line(100, 100)
    old, new = line.hits() + line.alarms(range(50)), line.hits() + line.alarms(line.good_images[:50])
    changes = gate(line, old, new, *STATED)["changes"]
    assert [changes["false_rejects"][key] for key in ("old", "new", "rows", "verdict")] == [0, 50, 100, "worse"]
    assert changes["false_alarms"]["verdict"] == "no clear change"


def noisy(line):
    return line.hits(low=0.3) + line.alarms(line.good_images, 0.0, 0.6)


@pytest.mark.parametrize("good", [0, 100])
def test_scores_on_another_scale_are_no_change(gate, good):
    line = Line(200, good)
    old = noisy(line) + line.alarms(range(100), 0.0, 0.6)
    summary = gate(line, old, [row | {"score": row["score"] ** 3 / 2} for row in old])
    assert summary["verdict"].startswith("No change")
    assert ("equal false rejects" if good else "equal false alarms") in summary["operating_point"]["candidate"]


def test_a_stated_threshold_of_the_new_model_is_kept(gate):
    line = Line(200, 100)
    summary = gate(line, noisy(line), noisy(line), "--candidate-confidence", "0.4")
    assert summary["thresholds"]["candidate"]["confidence"] == 0.4
    assert "equal false rejects" in summary["operating_point"]["old"]


def test_a_file_that_is_cut_is_not_set_against_one_that_is_not(gate):
    line = Line(400, 400)
    full = line.hits(low=0.3) + line.alarms(line.good_images, 0.0, 0.35)
    cut = [row for row in full if row["score"] >= 0.25]
    assert "stop short" in gate(line, full, cut, "--confidence", "0.1")["gate"]["text"]
    assert not gate(line, full, cut, "--confidence", "0.25")["gate_failed"]


@pytest.mark.parametrize("good", [15, 100])
@pytest.mark.slow
def test_equal_models_rarely_fail_at_thresholds_that_were_not_stated(good):
    failed = 0
    for seed in range(30):
        line = Line(150, good, seed)
        failed += flawlens.compare(
            None, line.truth, noisy(line), noisy(line), no_images=True, fail_on_regression=True
        ).gate_failed
    assert failed <= 3


def test_a_loss_in_a_few_lots_does_not_pass():
    line = Line(400, 0)
    lots = pl.DataFrame({"image": [f"p{at}.png" for at in range(400)], "lot": [at // 40 for at in range(400)]})
    new = line.hits(lambda defect: defect["image_id"] >= 160 or defect["image_id"] % 5)
    options = {"metadata": lots, "group": "lot", "confidence": 0.5, "no_images": True, "fail_on_regression": True}
    assert "may be much worse" in flawlens.compare(None, line.truth, line.hits(), new, **options).gate.text
    assert flawlens.compare(None, line.truth, line.hits(), line.hits(), **options).gate.passed


def test_a_large_loss_on_few_good_parts_is_not_asserted_and_says_what_would_settle_it(gate):
    line = Line(60, 15)
    old, new = (line.hits() + line.alarms(line.good_images[:rejected]) for rejected in (2, 5))
    text = gate(line, old, new, *STATED)["gate"]["text"]
    assert "may be much worse on false rejects (2 to 5 of 15)" in text
    assert "more good parts" in text


def test_a_better_model_keeps_its_gain_at_equal_false_rejects(gate):
    line = Line(300, 100)
    summary = gate(line, line.hits(lambda defect: defect["image_id"] % 3), line.sound())
    assert summary["verdict"].startswith("The new model is better")
    assert summary["changes"]["missed"]["new"] == 0


@pytest.mark.slow
def test_rare_classes_that_change_by_chance_are_no_large_loss():
    for seed in range(10):
        line = Line(300, 0, seed)
        for defect in line.defects:
            defect["category_id"] = 1 + defect["image_id"] % 100
        truth = line.truth | {"categories": [{"id": at, "name": f"c{at}"} for at in range(1, 101)]}
        old, new = (line.hits(lambda _, rng=line.rng: rng.random() < 0.85) for _ in range(2))
        result = flawlens.compare(None, truth, old, new, no_images=True, confidence=0.5, fail_on_regression=True)
        assert "large_loss" not in [check.name for check in result.gate.checks]
