"""`prepare --decisions`. The file is made here from what a report gives its script; tests/report has the browser."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import flawlens
from tests.report.conftest import content

TRUTH = [
    {"image": "a.jpg", "label": "ok", "box": [0, 0, 5, 5]},
    {"image": "a.jpg", "label": "dent", "box": [10, 10, 8, 8]},
    {"image": "a.jpg", "label": "dent", "box": [30, 10, 8, 8]},
    {"image": "b.tif", "label": "crack", "box": [10, 30, 8, 8]},
    {"image": "b.tif", "label": "crack", "box": [30, 30, 8, 8]},
]
MARKS = [
    {"image": "a.jpg", "verdict": "wrong", "defect": 0},
    {"image": "a.jpg", "verdict": "wrong", "defect": 1, "label": "crack"},
    {"image": "b.tif", "verdict": "wrong", "defect": 0, "box": [12, 32, 8, 8]},
    {"image": "b.tif", "verdict": "right", "defect": 1},
    {"image": "b.tif", "verdict": "missing", "label": "dent", "box": [1, 2, 4, 6], "polygons": [[1, 2, 5, 2, 5, 8]]},
]
CORRECTED = [
    ("a.jpg", "ok", 0, 0, 5, 5),
    ("a.jpg", "crack", 30, 10, 8, 8),
    ("b.tif", "crack", 12, 32, 8, 8),
    ("b.tif", "crack", 30, 30, 8, 8),
    ("b.tif", "dent", 1, 2, 4, 6),
]


def marks_file(images, truth, marks):
    given = content(flawlens.explain(images, truth, TRUTH[1:]).to_html())
    checksums = {photo["name"]: photo["checksum"] for photo in given["photos"]}
    path = images.parent / "decisions.json"
    path.write_text(
        json.dumps(given["marksFile"] | {"classes": given["trueClasses"], "checksums": checksums, "marks": marks})
    )
    return path


@pytest.fixture
def decisions(images):
    images.mkdir()
    rng = np.random.default_rng(0)
    cv2.imwrite(str(images / "a.jpg"), rng.integers(0, 255, (50, 50), np.uint8))
    cv2.imwrite(str(images / "b.tif"), rng.integers(0, 4095, (50, 50), np.uint16))
    return marks_file(images, TRUTH, MARKS)


def regions(images, truth):
    table = flawlens.measure(images, truth, good="none").defects
    rows = table.select("image", "label", "x", "y", "width", "height").rows()
    return [(image, label, *np.round(box, 3)) for image, label, *box in rows]


def test_the_corrections_are_written_as_coco_and_yolo_beside_the_same_images(images, decisions, tmp_path):
    before = {path.name: path.read_bytes() for path in images.iterdir()}
    out = tmp_path / "new"
    result = flawlens.prepare(images, truth=TRUTH, decisions=decisions, out=out)
    assert result.corrections == {"added": 1, "removed": 1, "relabelled": 1, "moved": 1, "confirmed": 1}
    for labels in ("truth.json", "data.yaml"):
        assert regions(out / "images", out / labels) == CORRECTED
    for folder in (images, out / "images"):
        assert {path.name: path.read_bytes() for path in folder.glob("[!.]*")} == before


def test_steps_follow_the_corrections(images, decisions, tmp_path):
    flawlens.prepare(images, "stretch", truth=TRUTH, decisions=decisions, out=tmp_path / "new")
    assert [row[1:] for row in regions(tmp_path / "new/images", tmp_path / "new/truth.json")] == [
        row[1:] for row in CORRECTED
    ]


def test_a_mask_in_two_pieces_keeps_both_in_yolo(images, decisions, tmp_path):
    mask = np.zeros((50, 50), bool)
    mask[10:20, 10:20] = mask[10:20, 30:40] = True
    truth = [{"image": "a.jpg", "label": "dent", "mask": mask}, *TRUTH[3:]]
    flawlens.prepare(images, truth=truth, decisions=marks_file(images, truth, MARKS[3:]), out=tmp_path / "new")
    for labels in ("truth.json", "data.yaml"):
        sizes = flawlens.measure(tmp_path / "new/images", tmp_path / "new" / labels).defects["size"]
        assert sizes[0] == pytest.approx(200, abs=5)
        assert sizes[-1] == pytest.approx(12, abs=3)  # among outlines, the added label keeps its triangle


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        ([*TRUTH[:4], TRUTH[4] | {"box": [31, 30, 8, 8]}], r"1 image differ \(b.tif\)"),
        ([TRUTH[0], TRUTH[2], TRUTH[1], *TRUTH[3:]], r"1 image differ \(a.jpg\)"),
        ([row | {"label": str(len(row["label"]))} for row in TRUTH], "--classes"),
    ],
)
def test_marks_made_for_other_labels_are_refused(images, decisions, tmp_path, truth, cause):
    with pytest.raises(flawlens.InputError, match=f"made for other labels.*{cause}"):
        flawlens.prepare(images, truth=truth, decisions=decisions, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_marks_cannot_be_applied_twice(images, decisions, tmp_path):
    flawlens.prepare(images, truth=TRUTH, decisions=decisions, out=tmp_path / "new")
    with pytest.raises(flawlens.InputError, match="made for other labels"):
        flawlens.prepare(
            tmp_path / "new/images", truth=tmp_path / "new/truth.json", decisions=decisions, out=tmp_path / "b"
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"schema": 2}, "Upgrade flawlens"),
        ({"format": "flawlens baseline"}, "not a decisions.json"),
        ({"marks": [MARKS[0] | {"defect": 2}]}, "but it has 2"),
        ({"marks": [MARKS[0], MARKS[0]]}, "Keep one"),
        ({"marks": [MARKS[4] | {"box": None}]}, "lacks its `label` or its `box`"),
        ({"marks": [MARKS[4] | {"box": [60, 60, 5, 5]}]}, "outside"),
        ({"marks": [MARKS[0] | {"image": "c.jpg"}]}, "lacks 1 image"),
    ],
)
def test_a_spoilt_file_is_refused(images, decisions, tmp_path, change, message):
    decisions.write_text(json.dumps(json.loads(decisions.read_text()) | change))
    with pytest.raises(flawlens.InputError, match=message):
        flawlens.prepare(images, truth=TRUTH, decisions=decisions, out=tmp_path / "new")


def test_a_file_of_format_1_still_applies(images, decisions, tmp_path):
    stored = Path(__file__).parents[1] / "stored/1/decisions.json"
    flawlens.prepare(images, truth=TRUTH, decisions=stored, out=tmp_path / "new")
    assert regions(tmp_path / "new/images", tmp_path / "new/truth.json") == CORRECTED
