"""The main job on generated pictures: its counts, findings, tables, sign-off and report, and `compare`."""

import contextlib
import io
import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import flawlens
from benchmarks.tables import selected
from flawlens.commands.prepare import command_line
from flawlens.detection import diagnosis, loading, run
from flawlens.detection.operating_point import Criteria
from flawlens.detection.reading import Inputs
from flawlens.labels.thresholds import Thresholds
from flawlens.options import ReaderOptions
from tests.detection.conftest import FAINT, PARTS
from tests.detection.test_explain import about_faint_defects


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def faint_defects(generated):
    return sum(defect["depth"] < FAINT for defect in read(generated["truth"])["annotations"])


@pytest.mark.parametrize(("iou", "confidence"), [(0.1, 0.5), (0.5, 0.25), (0.8, 0.0)])
def test_counts_and_ap_equal_pycocotools(generated, iou, confidence):
    result = flawlens.explain(**generated | {"images": None, "confidence": confidence}, iou=iou, no_images=True)
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(generated["truth"])
        reference = COCOeval(truth, truth.loadRes(str(generated["predictions"])), "bbox")
        reference.params.iouThrs = np.array([iou, *reference.params.iouThrs])
        reference.params.areaRng, reference.params.maxDets = [[0, 1e10]], [100]
        reference.evaluate()
        reference.accumulate()
    images = filter(None, reference.evalImgs)
    hits = [(image["dtMatches"][0] > 0) & (np.array(image["dtScores"]) >= confidence) for image in images]
    assert result.counts["correct"] == np.concatenate(hits).sum()
    assert result.evaluation.overall.ap == pytest.approx(reference.eval["precision"][1:].mean())


def test_every_outcome_is_counted_as_it_was_planted(generated, generated_report):
    result, _ = generated_report
    kept = [row for row in read(generated["predictions"]) if row["score"] >= 0.5]
    alarms = sum(row["bbox"][1] == 80 for row in kept)
    found = len(read(generated["truth"])["annotations"]) - faint_defects(generated)
    counts = result.counts
    assert (counts["missed"], counts["false_alarm"]) == (faint_defects(generated), alarms)
    assert (counts["correct"] + counts["misclassified"], counts["duplicate"]) == (found, len(kept) - found - alarms)
    assert min(counts.values()) > 0
    assert result.evaluation.miss_kinds["low_confidence"] == counts["missed"]


def test_the_planted_cause_is_found_and_prints_as_its_sentence(generated, generated_report):
    result, _ = generated_report
    [finding] = [finding for finding in result.findings if finding.target == "missed"]
    assert about_faint_defects(finding)
    assert finding.rows == finding.failures == faint_defects(generated)
    assert finding.p_value <= 0.05
    assert str(finding) == finding.text
    assert finding.text in repr(finding)
    assert f"1. {finding}" in repr(result)
    assert {"target", "conditions", "rows", "failures", "p_value", "rivals"} <= finding.to_dict().keys()


def test_the_written_files_agree(generated_report):
    result, out = generated_report
    summary = read(out / "summary.json")
    table = pl.read_csv(out / "defects.csv")
    assert dict(table["outcome"].value_counts().rows()) == summary["counts"] == result.counts
    assert len(pl.read_csv(out / "kept-predictions.csv")) == len(table) - result.counts["missed"]
    finding = summary["findings"][0]
    true = table.filter(pl.col("label").is_not_null())
    inside = true.filter(selected(true, finding["conditions"]))
    assert (len(inside), (inside["outcome"] == "missed").sum()) == (finding["rows"], finding["failures"])
    assert (table["finding"] == 1).sum() == finding["failures"]
    slices = pl.read_csv(out / "slices.csv").filter(finding=1)
    assert (set(slices["image"]), slices["failures"].sum()) == (set(inside["image"]), finding["failures"])


def test_the_sign_off_equals_a_count_by_hand(generated, generated_report):
    bad = {defect["image_id"] for defect in read(generated["truth"])["annotations"]}
    kept = [row for row in read(generated["predictions"]) if row["score"] >= 0.5]
    stopped = {row["image_id"] for row in kept}
    detected = {row["image_id"] for row in kept if row["bbox"][1] != 80}
    point = generated_report[0].sign_off.point
    assert (point.escapes.events, point.escapes.rows) == (len(bad - stopped), len(bad))
    assert point.escapes_without_luck.events == len(bad - detected)
    assert (point.false_rejects.events, point.false_rejects.rows) == (len(stopped - bad), PARTS - len(bad))


def test_a_gate_names_a_threshold_that_then_passes(generated):
    options = generated | {"images": None, "no_images": True, "max_escape": 0.1}
    strict = flawlens.explain(**options)
    assert strict.gate_failed
    again = flawlens.explain(**options | {"confidence": strict.sign_off.chosen.threshold})
    assert again.gate.passed
    assert again.sign_off.point == strict.sign_off.chosen


def test_charts_and_galleries_show_in_a_notebook(generated_report):
    result, _ = generated_report
    assert {"threshold", "probability of detection", "undetected by size"} <= result.charts.keys()
    assert "&lt;svg class=&quot;chart&quot;" in result.charts["threshold"]._repr_html_()
    bars = next(chart for name, chart in result.charts.items() if name.startswith("finding 1"))._repr_html_()
    assert "&lt;table class=&quot;rates&quot;" in bars
    assert "href=&quot;#view" not in bars  # alone, it has no viewer
    for name in ("finding 1 failures", "finding 1 successes"):
        assert result.galleries[name]._repr_html_().count("data:image/jpeg") == 6
    missed = set(result.defects.filter(outcome="missed")["image"])
    assert {tile.image for tile in result.galleries["finding 1 failures"].tiles} <= missed
    assert result._repr_html_().startswith("<iframe")


def test_every_link_in_the_report_leads_somewhere(generated_report):
    result, out = generated_report
    page = (out / "report.html").read_text(encoding="utf-8")
    assert f"The detector misses {result.counts['missed']} of" in page
    links = set(re.findall(r'href="#([\w-]+)"', page))
    assert {"summary", "findings", "finding-1", "sign-off", "results", "defects", "read"} <= links
    assert links <= set(re.findall(r' id="([\w-]+)"', page))


def test_the_three_steps_compose_and_any_threshold_can_follow_one_load(generated, generated_report):
    result, _ = generated_report
    files = {key: generated[key] for key in ("images", "truth", "metadata", "group")}
    high = Criteria(iou=0.1, thresholds=Thresholds(0.9))
    inputs = Inputs(**files, options=ReaderOptions(), workers=1)
    detections = loading.load(inputs, predictions=generated["predictions"], criteria=high)
    matched = run.match(detections, replace(high, thresholds=Thresholds(0.5)))
    assert matched.outcomes.counts() == result.counts
    assert matched.predictions["contrast"].equals(result.predictions["contrast"])
    assert diagnosis.diagnose(matched).causes.findings == result.findings


@pytest.mark.parametrize("mode", ["detection", "classification"])
def test_the_other_modes_search_their_own_targets(generated, mode):
    result = flawlens.explain(**generated | {"images": None}, no_images=True, mode=mode, mm_per_pixel=0.1)
    assert len(result.forests) == 2
    assert ("missed" in result.searches) == (mode == "detection")
    assert ("misclassified" in result.searches) == (mode == "classification")
    assert "mm²" in result.to_html()


def test_a_findings_command_repeats_the_reader_options_that_prepare_takes():
    options = ReaderOptions(classes=["a b", "c"], bits=12, as_is=True, decimal=",")
    words = shlex.split(command_line(options)(None, "clahe"))
    assert words[:7] == ["flawlens", "prepare", "TRAINING_IMAGES", "--steps", "clahe", "--truth", "TRAINING_LABELS"]
    assert {"--classes", "a b,c", "--bits", "12"} == set(words[7:-2])


def test_compare_counts_and_pictures_what_changed(generated, generated_report, tmp_path):
    """The new model finds the faint defects, and loses all else that it calls a crack."""
    old = read(generated["predictions"])
    raised = [row | {"score": 0.6} for row in old if row["score"] < 0.5 and row["bbox"][1] != 80]
    new = raised + [row for row in old if row["score"] >= 0.5 and row["category_id"] == 1]
    result = flawlens.compare(**generated, candidate=new, fail_on_regression=True, out=tmp_path)
    summary = read(tmp_path / "summary.json")
    table = pl.read_csv(tmp_path / "defects.csv")
    assert summary["counts"] == generated_report[0].counts
    assert dict(table["candidate_outcome"].drop_nulls().value_counts().rows()) == summary["candidate_counts"]
    assert summary["fixed"] == len(table.filter(change="fixed")) == faint_defects(generated)
    assert summary["newly_missed"] == len(table.filter(change="newly_missed")) == summary["candidate_counts"]["missed"]
    assert result.gate_failed
    assert [condition.value for condition in result.findings[0].conditions] == ["crack"]
    assert result.earlier[0].status == "gone"
    assert {len(result.galleries[name]) for name in ("fixed old", "newly missed new", "finding 1 failures")} == {6}


@pytest.mark.parametrize("confidence", [0.5, None])
def test_a_model_against_itself_shows_no_change(generated, confidence):
    options = generated | {"images": None, "confidence": confidence, "no_images": True, "fail_on_regression": True}
    result = flawlens.compare(**options, candidate=generated["predictions"])
    assert result.verdict.startswith("No change")
    assert (result.findings, result.gate_failed, result.defects["change"].count()) == ([], False, 0)


@pytest.mark.slow
def test_nothing_of_the_page_is_loaded_without_out():
    code = """
import sys, flawlens
truth = [{"image": f"{n}.png", "label": "dent", "box": [5, 5, 5 + n, 9]} for n in range(30)]
print(flawlens.explain(None, truth, truth[::2], no_images=True))
print(flawlens.compare(None, truth, truth, truth, no_images=True))
assert "jinja2" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
