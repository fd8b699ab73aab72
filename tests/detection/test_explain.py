"""The main job, on real tiles and on the demo."""

import contextlib
import io
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import flawlens
from benchmarks.tables import selected
from flawlens.features.catalogue import FEATURES, PAPER_FEATURES
from tests import writers
from tests.conftest import notes

FAINT = {name for name, feature in FEATURES.items() if feature.low.adjective == "faint"}


def about_faint_defects(finding):
    return finding.target == "missed" and any(c.feature in FAINT and c.op == "<=" for c in finding.conditions)


@pytest.mark.parametrize(
    ("file", "iou", "confidence", "published"),
    [
        ("predictions.json", 0.1, 0.8, 245),
        ("predictions.json", 0.5, 0.8, 192),
        ("predictions-levelled.json", 0.1, 0.8, 244),
        ("predictions.json", 0.27, 0.55, None),
        ("predictions-levelled.json", 0.73, 0.0, None),
    ],
)
@pytest.mark.slow
def test_counts_and_ap_equal_pycocotools(tiles, file, iou, confidence, published):
    predictions = tiles["truth"].with_name(file)
    result = flawlens.explain(None, tiles["truth"], predictions, iou=iou, confidence=confidence, no_images=True)
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(tiles["truth"])
        reference = COCOeval(truth, truth.loadRes(str(predictions)), "segm")
        reference.params.iouThrs = np.array([iou, *reference.params.iouThrs])
        reference.params.areaRng, reference.params.maxDets = [[0, 1e10]], [100]
        reference.evaluate()
        reference.accumulate()
    images = filter(None, reference.evalImgs)
    correct = sum(((each["dtMatches"][0] > 0) & (np.array(each["dtScores"]) >= confidence)).sum() for each in images)
    assert result.counts["correct"] == correct == (published or correct)
    assert result.to_dict()["average_precision"]["ap"] == pytest.approx(reference.eval["precision"][1:].mean())


@pytest.mark.slow
def test_the_tiles_fail_on_faint_defects_and_nothing_restates_the_truth(explained):
    result, _ = explained
    assert about_faint_defects(result.findings[0])
    assert set(result.left_out) == {"meta_label", "verdict", "frame"}
    assert not {"meta_label", "verdict", "iou", "confidence", "tile"} & {
        name for search in result.searches.values() for name in search.problem.columns
    }
    assert "4 images with no labelled defect" in notes(result)
    assert "colour" not in " ".join(line for case in result.findings for line in case.advice).replace(
        "another colour", ""
    )


@pytest.mark.slow
def test_the_finding_holds_without_the_specks(tiles):
    truth = json.loads(tiles["truth"].read_text())
    truth["annotations"] = [annotation for annotation in truth["annotations"] if annotation["area"] > 9]
    assert len(truth["annotations"]) == 462 - 20
    assert about_faint_defects(flawlens.explain(**tiles | {"truth": truth}).findings[0])


@pytest.mark.slow
def test_the_written_files_agree(explained):
    _, out = explained
    summary, table = json.loads((out / "summary.json").read_text()), pl.read_csv(out / "defects.csv")
    assert summary["schema"] == 1
    assert dict(table["outcome"].value_counts().rows()) == summary["counts"]
    assert {"image", "group", "label", "predicted_label", "detail", "iou", "confidence", "x", "height"} < set(
        table.columns
    )
    assert len(pl.read_csv(out / "kept-predictions.csv")) == 363
    finding, true = summary["findings"][0], table.filter(pl.col("label").is_not_null())
    inside = true.filter(selected(true, finding["conditions"]))
    assert (len(inside), (inside["outcome"] == "missed").sum()) == (finding["rows"], finding["failures"])
    assert (table["finding"] == 1).sum() == finding["failures"]
    for forest in summary["forest"].values():
        assert len(forest["features"]) + len(forest["skipped"]) == len(PAPER_FEATURES) == 38


@pytest.mark.slow
def test_any_workers_give_the_same_result(tiles, explained):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for workers in (1, pool):
            again = flawlens.explain(**tiles, workers=workers)
            assert again.to_dict() == explained[0].to_dict()
            assert again.defects.equals(explained[0].defects)


@pytest.mark.slow
def test_false_alarms_are_measured_without_the_truth(tiles, explained):
    truth = json.loads(tiles["truth"].read_text())
    truth["annotations"] = truth["annotations"][::7]
    fewer = flawlens.explain(**tiles | {"truth": truth})
    assert fewer.predictions.select(*FEATURES).equals(explained[0].predictions.select(*FEATURES))


@pytest.mark.slow
def test_the_threshold_is_tuned_only_when_not_given(tiles):
    tuned = flawlens.explain(None, tiles["truth"], tiles["predictions"], no_images=True)
    assert tuned.point.tuned
    assert "tuned on this data" in tuned.to_html().partition('id="findings"')[0].partition("<main>")[2][:900]
    stated = flawlens.explain(
        None, tiles["truth"], tiles["predictions"], no_images=True, confidence=tuned.point.confidence
    )
    assert (stated.counts, stated.point.tuned) == (tuned.counts, False)


@pytest.mark.parametrize(
    ("mode", "forests", "targets"),
    [
        ("joint", 4, ["missed", "misclassified", "poorly_outlined", "false_alarm"]),
        ("detection", 2, ["missed", "poorly_outlined", "false_alarm"]),
        ("classification", 2, ["misclassified"]),
    ],
)
@pytest.mark.slow
def test_the_papers_three_modes_and_its_grid(mode, forests, targets, tiles):
    result = flawlens.explain(**tiles, mode=mode, grid=True)
    assert (len(result.forests), list(result.searches)) == (forests, targets)
    assert len(result.forests[0].outcome) == (278 if mode == "classification" else 462)
    assert (result.counts["misclassified"] == 0) == (mode == "detection")
    scores = [row["scores"]["colour+shape+meta"] for row in result.grid]
    assert len(scores) == 8
    assert scores[:4] == sorted(scores[:4])
    assert scores[0] < 0.55 < 0.99 < scores[3]
    assert "Table V" in result.to_html()


def test_a_perfect_model_is_a_valid_report(labels, images, tmp_path):
    result = flawlens.explain(
        images, writers.coco(tmp_path, labels), writers.yolo(tmp_path, labels), out=tmp_path / "out"
    )
    assert not result.findings
    assert "misses none of 15 defects" in (tmp_path / "out/report.html").read_text()


@pytest.mark.slow
def test_the_demo_explains_a_real_detectors_mistakes(demo):
    result, out = demo
    data = out / "demo-data"
    again = flawlens.explain(data / "images", data / "truth.json", data / "predictions.json", confidence=0.25)
    assert again.counts == result.counts
    assert all(result.counts[name] > 10 for name in ("correct", "missed", "misclassified", "false_alarm"))
    assert result.groups == 240
    assert about_faint_defects(result.findings[0])
    assert len({tuple(case.advice) for case in result.findings}) == len(result.findings) > 2
    assert result.findings[0].advice[0].startswith("Only under the threshold")


def test_the_demos_page_links_its_images_where_they_come_to_lie(tmp_path):
    flawlens.demo(parts=12, out=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert '"folder":"demo-data/images"' in page
    assert ".flawlens-" not in page


def test_the_demo_follows_its_seed_and_spares_other_files(tmp_path):
    first, second = (flawlens.demo(parts=12, seed=seed) for seed in (1, 2))
    assert not first.defects.equals(second.defects)
    assert "data:image/jpeg" in first._repr_html_()
    writers.save(tmp_path / "demo-data/mine.txt", "mine")
    with pytest.raises(flawlens.InputError, match="did not write"):
        flawlens.demo(parts=12, out=tmp_path)
