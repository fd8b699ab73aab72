"""A finding names the plain cause, and nothing that follows from the outcome or from the truth."""

import json

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens import InputError
from tests import writers
from tests.conftest import notes
from tests.detectors import Line


def explain(line, predictions, **options):
    return flawlens.explain(None, line.truth, predictions, no_images=True, **{"confidence": 0.5} | options)


def features(result):
    return [[condition.feature for condition in finding.conditions] for finding in result.findings]


def anywhere(line, images):
    return [{"image_id": int(at), "category_id": 1 + at % 2, "bbox": line.box(), "score": 0.9} for at in images]


@pytest.mark.slow
def test_random_false_alarms_give_no_finding_though_defects_keep_to_one_place_and_lot():
    found = 0
    for seed in range(10):
        line = Line(200, 200, seed)
        for defect in line.defects:
            defect["bbox"][0] //= 5
        lot = np.where(line.rng.random(400) < np.repeat([0.7, 0.3], 200), "A", "B")
        metadata = pl.DataFrame({"image": [f"p{at}.png" for at in range(400)], "lot": lot})
        alarms = anywhere(line, line.rng.integers(400, size=150).tolist())
        found += bool(explain(line, line.hits() + alarms, metadata=metadata).findings)
    assert found <= 1


def test_false_alarms_at_one_place_are_found_there():
    line = Line(200, 200)
    [[feature]] = features(explain(line, line.hits() + line.alarms(range(0, 400, 4))))
    assert feature in ("position_x", "position_y")


@pytest.mark.parametrize("log", ["verdict", "score", "count"])
def test_the_lines_log_of_the_model_is_no_cause(log):
    line = Line(300, 100)
    rows = line.hits(lambda _: line.rng.random() < 0.6) + anywhere(line, line.rng.integers(400, size=60).tolist())
    image, score = np.array([(row["image_id"], row["score"]) for row in rows]).T
    count, highest = np.bincount(image.astype(int), minlength=400), np.zeros(400)
    np.maximum.at(highest, image.astype(int), score)
    column = {"verdict": np.where(count, "stop", "go"), "score": highest.round(2), "count": count}[log]
    result = explain(line, rows, metadata=pl.DataFrame({"image": [f"p{at}.png" for at in range(400)], "log": column}))
    assert (result.findings, list(result.left_out)) == ([], ["log"])


@pytest.mark.parametrize("good", [0, 40, 300])
def test_a_camera_that_sees_nothing_is_a_cause(good):
    line = Line(300, good)
    camera = line.rng.choice(["A", "B"], 300 + good)
    metadata = pl.DataFrame({"image": [f"p{at}.png" for at in range(300 + good)], "camera": camera})
    result = explain(line, line.hits(lambda defect: camera[defect["image_id"]] == "A"), metadata=metadata)
    assert features(result) == [["camera"]]


@pytest.mark.slow
def test_a_uniform_loss_is_no_slice_and_a_lost_class_is():
    line = Line(400, 0)
    old = line.hits()

    def slices(keep):
        result = flawlens.compare(None, line.truth, old, list(filter(keep, old)), no_images=True, confidence=0.5)
        assert result.regression.worse
        return features(result)

    assert sum(bool(slices(lambda _: line.rng.random() > 0.2)) for _ in range(10)) <= 1
    assert slices(lambda row: line.rng.random() > (0.7 if row["category_id"] == 2 else 0.15)) == [["label"]]


def painted(colours, ground=(120, 120, 120), seed=0):
    """An image for each colour with one blob of it; the truth, as polygons; and an exact prediction of each."""
    rng, images, rows = np.random.default_rng(seed), {}, []
    for at, colour in enumerate(colours):
        pixels, centre = np.full((64, 64, 3), ground, np.uint8), rng.integers(20, 44, 2).tolist()
        outline = cv2.ellipse2Poly(centre, rng.integers(4, 14, 2).tolist(), int(rng.integers(180)), 0, 360, 30)
        images[f"{at}.png"] = cv2.fillPoly(pixels, [outline], colour)
        rows.append({"image": f"{at}.png", "label": "mark", "polygon": (outline + 0.5).tolist()})
    return images, rows


def own_groups(images):
    return {"metadata": pl.DataFrame({"image": list(images), "id": range(len(images))}), "group": "id"}


@pytest.mark.parametrize(("centre", "name"), [(0, "red"), (180, "cyan")])
def test_hue_is_cut_around_the_circle(centre, name):
    hues = np.random.default_rng(0).uniform(0, 360, 300)
    hsv = np.column_stack([hues, np.full((300, 2), 0.8)]).astype(np.float32)
    images, rows = painted((255 * cv2.cvtColor(hsv[None], cv2.COLOR_HSV2RGB)[0]).tolist())
    missed = np.abs((hues - centre + 180) % 360 - 180) < 25
    found = [row for row, miss in zip(rows, missed, strict=True) if not miss]
    [case] = flawlens.explain(images, rows, found, **own_groups(images)).findings
    assert abs(case.inside.events - missed.sum()) <= 2
    assert f"({name})" in case.text
    assert "background" not in case.text


def test_a_range_of_hues_ends_at_the_defects_that_it_selects():
    blue = np.arange(80) % 4 == 0
    images, rows = painted([(40, 60, 200) if is_blue else (200, 50, 50) for is_blue in blue])
    found = [row for row, is_blue in zip(rows, blue, strict=True) if not is_blue]
    [case] = flawlens.explain(images, rows, found, **own_groups(images)).findings
    assert "mean hue from 230° to 240° (blue)" in case.text


@pytest.mark.slow
def test_a_size_is_named_before_the_proxies_that_follow_it():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        images, rows = painted([(60, 60, 60)] * 300, seed=seed)
        images = {name: cv2.add(image, rng.integers(0, 60, image.shape, np.uint8)) for name, image in images.items()}
        size = flawlens.measure(images, rows).defects["size"].to_numpy()
        missed = rng.random(300) < np.where(size < np.quantile(size, 0.3), 0.6, 0.1)
        result = flawlens.explain(images, rows, [rows[at] for at in np.flatnonzero(~missed)], **own_groups(images))
        assert features(result)[0] in (["size"], ["length"], ["thickness"])


def test_a_twin_that_would_win_on_a_resample_is_named():
    rng = np.random.default_rng(0)
    speed = rng.random(400)
    table = pl.DataFrame({"speed": speed, "feed": speed + rng.normal(0, 0.01, 400), "other": rng.random(400)})
    table = table.with_columns(failed=rng.random(400) < np.where(speed > 0.7, 0.5, 0.1))
    [case] = flawlens.reason(table, "failed").findings
    assert {case.conditions[0].feature, case.rivals[0].conditions[0].feature} == {"speed", "feed"}
    assert "On resamples" in " ".join(case.remarks)
    assert not flawlens.reason(table.drop("feed"), "failed").findings[0].rivals


def test_a_feature_that_wins_at_a_nearby_threshold_is_named():
    line = Line(600, 0)
    long = np.array([max(defect["bbox"][2:]) for defect in line.defects]) > 84
    large = np.array([np.prod(defect["bbox"][2:]) for defect in line.defects]) > 5600
    scores = np.select([large, long], [0.1, 0.45], 0.9) + line.rng.uniform(0, 0.04, 600)
    result = explain(line, [defect | {"score": score} for defect, score in zip(line.defects, scores, strict=True)])
    assert features(result)[0] == ["length"]
    assert any(rival.at and rival.conditions[0].feature != "length" for rival in result.findings[0].rivals)


@pytest.mark.slow
def test_boxes_and_two_level_images_offer_only_what_they_can_support(data):
    folder = data / "pcb"
    result = flawlens.explain(folder / "images", folder / "data.yaml", folder / "predictions.json", confidence=0.25)
    assert "label" in features(result)[0]
    tried = {name for search in result.searches.values() for name in search.problem.columns}
    assert not any(word in name for name in tried for word in ("bright", "clipped", "contrast", "sharp", "edge"))
    assert "light" not in " ".join(line for case in result.findings for line in case.advice).lower()


def test_a_box_stored_as_a_polygon_has_no_outline():
    line = Line(60, 0)
    for defect in line.defects:
        x, y, width, height = defect["bbox"]
        defect["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    assert "edge_ratio" not in explain(line, line.hits()[::2]).searches["missed"].problem.columns


@pytest.mark.slow
def test_findings_charts_and_tables_agree(demo):
    result, _ = demo
    for number, case in enumerate(result.findings, start=1):
        listed = result.defects["findings"].str.split(" ").list.contains(str(number)).sum()
        assert listed == case.inside.events
        for profile in case.profiles:
            for inside, rate in ((True, case.inside), (False, case.outside)):
                bars = [bar.rate for bar in profile.bars if bar.inside is inside]
                assert (sum(bar.events for bar in bars), sum(bar.rows for bar in bars)) == (rate.events, rate.rows)


def test_misses_under_the_threshold_come_first_and_nothing_is_claimed_below_a_cut():
    line = Line(120, 0)
    small = line.hits(lambda defect: defect["image_id"] < 30, 0.2, 0.22)
    large = line.hits(lambda defect: defect["image_id"] >= 30, 0.5, 0.9)
    full, cut = explain(line, small + large, confidence=0.4), explain(line, large, confidence=0.1)
    assert "30 of 30 misses are only under the threshold, scoring 0.2" in repr(full)
    assert full.defects["dropped_confidence"].drop_nulls().to_list() == [row["score"] for row in small]
    assert "what lower thresholds would find is unknown" in repr(cut)
    assert "as if the file was cut" in notes(cut)
    assert "Lower the threshold" not in cut.to_html()


def welds(good_name):
    truth = {
        f"{at}.png": [{"label": "Defect" if at < 20 else good_name, "box": [at, 5, 20, 20]}] for at in range(40)
    }  # fmt: skip
    calls_all_good = {name: [rows[0] | {"label": good_name, "confidence": 0.9}] for name, rows in truth.items()}
    return {"truth": truth, "predictions": calls_all_good, "no_images": True, "confidence": 0.5}


@pytest.mark.parametrize(
    ("name", "good", "bad_parts"),
    [
        *((name, (), 20) for name in ("Good Weld", "OK", "weld_ok", "GoodPart", "no-defect")),
        *((name, (), 40) for name in ("No Good", "not_ok", "NOK", "hook crack", "root pass", "goodness")),
        ("Sound", "sound", 20),
        ("Good Weld", "none", 40),
    ],
)
def test_a_good_class_is_no_defect(name, good, bad_parts):
    point = flawlens.explain(**welds(name), good=good).sign_off.point
    assert (point.escapes.rows, point.false_rejects.rows) == (bad_parts, 40 - bad_parts)
    assert point.escapes.events == (20 if bad_parts == 20 else 0)


def test_a_good_class_must_exist():
    with pytest.raises(InputError, match="--good must be among Defect and Sound"):
        flawlens.explain(**welds("Sound"), good="Suond")


@pytest.mark.parametrize("mirrored", [True, False])
def test_masks_filed_like_their_images_take_no_class_from_the_folder(tmp_path, mirrored):
    mask = np.pad(np.full((8, 8), 255, np.uint8), 12)
    for at in range(12):
        kind = ("cut", "hole", "good")[at % 3]
        files = {f"test/{kind}/{at}.png": mask // 2, f"pred/{kind if mirrored else 'cut'}/{at}.png": mask}
        for name, pixels in (files | ({} if kind == "good" else {f"truth/{kind}/{at}_mask.png": mask})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(tmp_path / name), pixels)
    result = flawlens.explain(*(tmp_path / name for name in ("test", "truth", "pred")))
    assert result.point.mode == ("detection" if mirrored else "joint")
    assert (result.counts["false_alarm"], result.counts["misclassified"]) == (4, 0 if mirrored else 4)


def test_the_cap_of_average_precision_is_said(tmp_path):
    boxes = [{"label": "dot", "box": [10 * (at % 15), 10 * (at // 15), 6, 6]} for at in range(150)]
    result = flawlens.explain(None, {"a": boxes}, {"a": [box | {"confidence": 0.9} for box in boxes]}, no_images=True)
    page = result.to_html()
    assert "leaves out 50" in page
    assert 'class="figure bad"' not in page


def test_a_model_with_no_predictions_gets_a_report_that_makes_sense(tmp_path):
    line = Line(30, 10)
    page = explain(line, writers.save(tmp_path / "none.json", [])).to_html().partition('id="forest"')[0]
    assert not any(words in page for words in ("0% of 0", "Lower the threshold", "only under"))
    assert json.dumps(explain(line, []).to_dict()["scores"]) == "null"


def test_compare_takes_a_good_class_that_only_the_truth_has():
    truth = welds("Sound")["truth"]
    found = {name: rows for name, rows in truth.items() if rows[0]["label"] == "Defect"}
    result = flawlens.compare(None, truth, found, found, good="sound", no_images=True)
    assert result.to_dict()["changes"]["false_rejects"]["rows"] == 20


def test_a_logged_verdict_is_no_cause_without_good_parts_either():
    line = Line(200, 0)
    found = line.rng.random(200) < 0.7
    log = pl.DataFrame({"image": [f"p{at}.png" for at in range(200)], "result": np.where(found, "NOK", "OK")})
    assert not explain(line, line.hits(lambda defect: found[defect["image_id"]]), metadata=log).findings
