"""What Python gives the page's script."""

import base64
import json
import re
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens.detection import browsing
from flawlens.imaging.samples import Region, Sample
from flawlens.report import embedding
from flawlens.report.filters import address
from flawlens.report.viewer import Viewer
from tests.report.conftest import content

TEMPLATES = Path(flawlens.__file__).parent / "report/templates"


def column(given, name):
    [found] = [column for column in given["columns"] if column["name"] == name]
    return [cell if cell is None or "values" not in found else found["values"][cell] for cell in found["cells"]]


def test_the_page_holds_every_module():
    page = flawlens.report.page.alone("", "")
    modules = json.loads(re.search('type="importmap">(.*?)</script>', page, re.DOTALL)[1])["imports"]
    assert modules.keys() == {f"viewer/{path.name}" for path in TEMPLATES.glob("viewer/*.js")}


@pytest.mark.parametrize("most", [25_000, 10])
def test_each_row_leads_to_its_own_label_and_prediction(line, monkeypatch, most):
    monkeypatch.setattr(browsing, "_MOST_UNDER_THRESHOLD", most)
    given = content(flawlens.explain(**line).to_html())
    photos = {photo["sample"]: photo for photo in given["photos"]}
    names = ("x", "y", "width", "height", "confidence", "dropped_confidence")
    rows = zip(given["links"], *(column(given, name) for name in names), strict=True)
    too_low = 0
    for (sample, defect, prediction, *_), *box, score, dropped_score in rows:
        photo = photos[sample]
        assert (photo["predictions"][prediction] if defect is None else photo["truth"][defect])[1] == box
        if score or (dropped_score or -1) >= given["slider"]["lowest"]:
            assert photo["predictions"][prediction][2] == (score or dropped_score)
            too_low += not score
    assert too_low
    under = [one for photo in photos.values() for one in photo.get("predictions", []) if one[2] < 0.5]
    assert 0 < len(under) <= most


def test_the_page_links_the_originals_from_where_it_is_saved_and_tells_no_other_path(line, line_report, tmp_path):
    result, out = line_report
    result.save(tmp_path / "deeper/report")
    for folder in (out, tmp_path / "deeper/report"):
        page = (folder / "report.html").read_text(encoding="utf-8")
        for photo in content(page)["photos"]:
            assert (folder / photo["folder"] / photo["name"]).samefile(line["images"] / photo["name"])
            assert not Path(photo["folder"]).is_absolute()
    assert not any("folder" in photo for photo in content(result.to_html())["photos"])


def noisy_viewer(images, side):
    pixels = np.random.default_rng(0).integers(0, 255, (side, side), np.uint8)
    truth = [Region("dent", (100, 100, 30, 30))]
    samples = [Sample(str(at), pixels, side, side, truth, []) for at in range(images)]
    return Viewer(rows=pl.DataFrame({"_sample": range(images), "_defect": 0}), samples=samples, name="list")


def test_past_the_budget_for_whole_images_each_row_has_a_crop(monkeypatch):
    monkeypatch.setattr(embedding, "WHOLE_BYTES", 200_000)
    given = noisy_viewer(12, 200).content()
    wholes = [len(photo.source) for photo in given["photos"]]
    assert 200_000 < sum(wholes) <= 200_000 + max(wholes)
    assert [bool(size) for size in wholes] == sorted((crop is None for crop in given["crops"]), reverse=True)
    assert given["crops"][-1].window == (91, 91, 48, 48)


def test_a_large_image_is_reduced_and_keeps_a_sharp_crop():
    given = noisy_viewer(1, 1500).content()
    [photo] = given["photos"]
    data = np.frombuffer(base64.b64decode(photo.source.split(",")[1]), np.uint8)
    assert cv2.imdecode(data, cv2.IMREAD_GRAYSCALE).shape == (1024, 1024)
    assert (photo.width, given["crops"][0].window.width) == (1500, 48)


def test_a_link_is_the_same_from_python_and_from_a_template():
    macros = flawlens.report.page._environment().get_template("report/macros.html").module
    wanted = {"label": ["a & b", "割れ"], "size.min": 4}
    assert (
        macros.view(**wanted).unescape()
        == address(**wanted)
        == "#view?label=a+%26+b&label=%E5%89%B2%E3%82%8C&size.min=4"
    )


def test_a_miss_that_only_scored_too_low_is_drawn_with_that_prediction(line):
    compared = flawlens.compare(**line, candidate=line["predictions"], candidate_confidence=0.8)
    tiles = compared.galleries["newly missed new"].tiles
    assert tiles
    assert all(tile.pictures[0].dropped and tile.remark.startswith("only scored") for tile in tiles)


def test_changed_false_alarms_are_marked_as_the_comparison_counts_them(line, tmp_path):
    old = json.loads(line["predictions"].read_text())
    added = [{"image_id": image, "category_id": 1, "bbox": [2, 100, 9, 9], "score": 0.9} for image in range(0, 60, 4)]
    (tmp_path / "new.json").write_text(
        json.dumps([one for one in old if one["bbox"][0] != 95 or one["image_id"] % 3] + added)
    )
    compared = flawlens.compare(**line, candidate=tmp_path / "new.json", candidate_confidence=0.5)
    counted = compared.regression.overall["false_alarms"]
    new = compared.defects.filter(change="new_false_alarm")
    assert (len(new), len(compared.defects.filter(change="false_alarm_gone"))) == (counted.worse, counted.better)
    assert counted.better
    assert set(new["x"]) == {2}
    assert len(compared.galleries["new false alarms new"]) == 6


@pytest.mark.parametrize("classes", [12, 50])
def test_the_confusion_matrix_is_whole_and_in_natural_order(classes):
    truth = [{"image": f"{at}.png", "label": f"class {at + 1}", "box": [5, 5, 9, 9]} for at in range(classes)]
    found = [row | {"label": "class 1"} if at % 5 == 4 else row for at, row in enumerate(truth)]
    page = flawlens.explain(None, truth, found, no_images=True).to_html()
    assert re.findall(r"<th>(class \d+)</th>", page)[:3] == ["class 1", "class 2", "class 3"]
    wrong = re.findall(r'href="#view\?label=class\+(\d+)&amp;predicted_label=class\+1">1<', page)
    assert {str(at) for at in range(5, classes + 1, 5)} <= set(wrong)


def test_without_classes_the_matrix_has_only_the_detectors_own_columns():
    truth = [{"image": f"{at}.png", "label": f"class {at}", "box": [5, 5, 9, 9]} for at in range(12)]
    found = [{"image": row["image"], "box": row["box"]} for row in truth[:8]]
    matrix = flawlens.explain(None, truth, found, no_images=True).to_html().partition('<table class="matrix')[2]
    head, _, body = matrix.partition("</table>")[0].partition("</thead>")
    assert re.findall(r">([^<>]+)</th>", head) == ["defect", "missed"]
    assert re.findall(r"<th>([^<>]+)</th>", body) == [*(f"class {at}" for at in range(12)), "no defect"]
