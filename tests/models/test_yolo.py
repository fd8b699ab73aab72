"""Ultralytics' exports: every head, and every way to take an image."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

import flawlens
from flawlens import InputError
from flawlens.imaging import masks
from flawlens.models.detectors import suppression
from flawlens.models.detectors.moving import bounds
from tests.models.graphs import constant, described, opened, plate, spot_yolo

SQUARE = (1, 3, 64, 64)
WIDE = plate(size=(128, 64))  # in the input it is halved, under a margin of 16 px


def found(regions):
    return [
        (region.label, pytest.approx(bounds(region), abs=0.01), pytest.approx(region.confidence)) for region in regions
    ]


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        (SQUARE, np.float32),
        ((4, 3, 64, 64), np.float32),
        (SQUARE, np.float16),
        ((1, 1, 64, 64), np.float32),
        ((1, 3, 32, 64), np.float32),
        (("batch", 3, "height", "width"), np.float32),
    ],
)
def test_a_box_comes_back_to_its_place_whatever_the_input(tmp_path, shape, dtype):
    model = opened(spot_yolo(tmp_path / "m.onnx", shape, dtype))
    assert found(model(plate((96, 16, 16, 16, 0), size=(128, 64)))) == [("dent", (96, 16, 16, 16), 1)]


def test_the_network_gets_red_first(tmp_path):
    pixels = np.full((64, 64, 3), 128, np.uint8)
    pixels[:8, :8, 2] = pixels[8:16, 8:16, 0] = 0
    assert found(opened(spot_yolo(tmp_path / "m.onnx"))(pixels)) == [("dent", (0, 0, 8, 8), 1)]


def test_a_raw_head_keeps_the_surest_box_of_each_class(tmp_path):
    anchors = [[20, 30, 10, 8, 0.6, 0], [20.5, 30, 10, 8, 0.9, 0.1], [20, 30, 10, 8, 0, 0.5], [50, 30, 4, 4, 0.005, 0]]
    model = opened(constant(tmp_path / "m.onnx", SQUARE, described(), output0=np.array(anchors).T[None]))
    assert found(model(WIDE)) == [("dent", (31, 20, 20, 16), 0.9), ("crack", (30, 20, 20, 16), 0.5)]


@pytest.mark.parametrize("stated", [{"end2end": True}, {"args": {"nms": True}}])
def test_a_final_head_is_taken_as_it_is_even_where_its_shape_fits_a_raw_one(tmp_path, stated):
    rows = [[15, 26, 25, 34, 0.9, 1], [15, 26, 25, 35, 0.8, 1]] + [[0] * 6] * 4
    model = opened(constant(tmp_path / "m.onnx", SQUARE, described(**stated), output0=[rows]))
    assert found(model(WIDE)) == [("crack", (30, 20, 20, 16), 0.9), ("crack", (30, 20, 20, 18), 0.8)]


@pytest.mark.parametrize(
    ("metadata", "row", "box"),
    [
        ({"stride": 32, "names": ["dent", "crack"]}, [20, 30, 10, 8, 0.8, 0, 0.5], (30, 20, 20, 16)),
        (described(head="RTDETRDecoder"), [0.5, 0.5, 0.25, 0.5, 0.4, 1], (48, 16, 32, 32)),
        (described("pose", kpt_shape=[1, 3], end2end=True), [15, 26, 25, 34, 0.4, 1, 9, 9, 1], (30, 20, 20, 16)),
    ],
    ids=["YOLOv5", "RT-DETR", "pose"],
)
def test_other_heads(tmp_path, metadata, row, box):
    model = opened(constant(tmp_path / "m.onnx", SQUARE, metadata, output0=[[row]]))
    assert found(model(WIDE)) == [("crack", box, 0.4)]


@pytest.mark.parametrize("final", [False, True])
def test_a_rotated_box_turns_clockwise_about_its_centre(tmp_path, final):
    row = [32, 32, 20, 2, *((0.7, 0) if final else (0.7, 0.1)), math.pi / 6]
    table = np.array([[row]]) if final else np.array([row]).T[None]
    [region] = opened(constant(tmp_path / "m.onnx", SQUARE, described("obb"), output0=table))(WIDE)
    corners = np.reshape(region.shape.parts[0], (4, 2))
    assert corners.mean(axis=0) == pytest.approx((64, 32))
    assert corners[1] - corners[0] == pytest.approx((40 * math.cos(math.pi / 6), 20))


def test_rotated_boxes_that_cross_are_both_kept():
    boxes = np.array([[0, 0, 40, 4]] * 3, float)
    kept = suppression.turned(boxes, np.array([0, 0.02, 1.5]), np.array([0.5, 0.9, 0.4]), np.zeros(3, int))
    assert kept.tolist() == [1, 2]


@pytest.mark.parametrize("final", [False, True])
def test_a_mask_is_its_prototypes_cut_to_its_box(tmp_path, final):
    prototypes = np.full((1, 2, 16, 16), -1.0)
    prototypes[0, 0, 6:8, :] = 1
    table = np.array([[[8, 20, 24, 40, 0.9, 0, 1, 0]]]) if final else np.array([[16, 30, 16, 20, 0.9, 0, 1, 0]]).T[None]
    path = constant(tmp_path / "m.onnx", SQUARE, described("segment"), output0=table, output1=prototypes)
    [region] = opened(path)(WIDE)
    patch = masks.decode(region.shape)
    assert (region.box, patch.edges, patch.mask.all()) == ((16, 8, 32, 40), (16, 16, 48, 32), True)


def test_a_head_without_metadata_needs_a_flag(tmp_path):
    anchors = np.zeros((1, 6, 21))
    anchors[0, :, 0] = 20, 30, 10, 8, 0, 0.5
    path = constant(tmp_path / "m.onnx", SQUARE, output0=anchors)
    for options in ({}, {"mean": 0, "std": 1, "classes": "dent,crack"}):
        with pytest.raises(InputError, match="--decode"):
            opened(path, **options)
    assert found(opened(path, decode="yolo", classes="dent,crack")(WIDE)) == [("crack", (30, 20, 20, 16), 0.5)]


def test_a_classifier_and_a_head_of_other_classes_are_refused(tmp_path):
    with pytest.raises(InputError, match="`audit`"):
        opened(constant(tmp_path / "m.onnx", SQUARE, described("classify"), output0=[[0.2, 0.8]]))
    with pytest.raises(InputError, match="no YOLO head with 2 classes"):
        opened(constant(tmp_path / "m.onnx", SQUARE, described(), output0=np.zeros((1, 9, 84))))


def test_a_score_that_is_no_number_is_no_pass(tmp_path):
    path = constant(tmp_path / "m.onnx", SQUARE, described(), output0=np.full((1, 6, 84), np.nan))
    for model in (path, lambda image: math.nan):
        with pytest.raises(InputError, match="NaN"):
            opened(model)(WIDE)


@pytest.mark.slow
def test_the_boxes_are_those_of_ultralytics(data):
    theirs = json.loads((data / "pcb/predictions.json").read_text())
    ours = flawlens.predict(data / "pcb/detector.onnx", data / "pcb/images/val").predictions
    assert len(ours) == len(theirs)
    by_image = {}
    for row in ours:
        by_image.setdefault((row["file_name"], row["category_name"]), []).append([*row["bbox"], 100 * row["score"]])
    for row in theirs:
        errors = np.abs(
            np.subtract(by_image[row["file_name"], row["category_name"]], [*row["bbox"], 100 * row["score"]])
        )
        assert errors.max(axis=1).min() < 0.05


ANCHORS = np.array([[[20, 30, 10, 8, 0.5, 0], [50, 30, 4, 4, 0, 0], [4, 4, 8, 8, 0, 0]]])


@pytest.mark.parametrize(
    "outputs",
    [
        {"out": ANCHORS},
        {"out": ANCHORS / [64, 64, 64, 64, 1, 1]},
        {"features": np.ones((1, 8, 4, 4)), "tokens": np.ones((1, 9, 9)), "out": ANCHORS.transpose(0, 2, 1)},
    ],
    ids=["transposed", "shares", "further outputs"],
)
def test_raw_heads_as_other_converters_give_them(tmp_path, outputs):
    for metadata, options in [(described(), {}), (None, {"decode": "yolo", "classes": "dent,crack"})]:
        model = opened(constant(tmp_path / "m.onnx", SQUARE, metadata, **outputs), **options)
        assert found(model(WIDE)) == [("dent", (30, 20, 20, 16), 0.5)]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [({"a": ANCHORS, "b": ANCHORS}, "--output: a and b"), ({"a": [[[0.4, 0.5, -0.3, 2, 0.9, 0.1, 0.8]]]}, "decoded")],
)
def test_a_head_that_would_give_wrong_boxes_is_refused(tmp_path, outputs, message):
    with pytest.raises(InputError, match=message):
        opened(constant(tmp_path / "m.onnx", SQUARE, **outputs), decode="yolo", classes="dent,crack")


@pytest.mark.parametrize(("confidence", "warned"), [(0.9, True), (0.05, False)])
def test_sure_boxes_beyond_the_most_are_not_lost_in_silence(tmp_path, confidence, warned):
    anchors = [[2 + 3 * x, 2 + 3 * y, 2, 2, confidence, 0] for x in range(20) for y in range(20)]
    model = constant(tmp_path / "m.onnx", SQUARE, described(), output0=np.array(anchors).T[None])
    result = flawlens.predict(model, {"a": WIDE[:, :64]})
    assert len(result.predictions) == 300
    assert ("more may be lost" in repr(result)) == warned


def test_a_detector_runs_without_loading_the_onnx_package(tmp_path):
    code = "import sys, numpy, flawlens; flawlens.predict(sys.argv[1], {'a': numpy.zeros((9, 9), 'uint8')});"
    code += "assert 'onnx' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code, spot_yolo(tmp_path / "m.onnx")], check=False).returncode == 0
