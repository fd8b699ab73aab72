"""Segmenters, anomaly models, detectors of boxes and users' own functions."""

import threading
import time

import numpy as np
import onnx
import pytest

import flawlens
from flawlens import InputError
from flawlens.models.detectors.moving import bounds
from tests.models.graphs import PLAIN, constant, opened, plate, save, segmenter, with_external_weights

NAMED = {**PLAIN, "classes": "background,dent,glint"}
SPOTTED = plate((8, 8, 8, 16, 0), (40, 24, 16, 8, 255), size=(72, 40))
SPOTS = [("dent", (8, 8, 8, 16)), ("glint", (40, 24, 16, 8))]
SQUARE = (1, 3, 64, 64)


def places(regions):
    return sorted((region.label, tuple(np.round(bounds(region), 2).tolist())) for region in regions)


def sure(regions):
    return places(region for region in regions if region.confidence is None or region.confidence > 0.5)


@pytest.mark.parametrize(
    "then",
    [
        lambda g, logits: logits,
        lambda g, logits: g.Softmax(logits, axis=1),
        lambda g, logits: g.Transpose(g.Softmax(logits, axis=1), perm=[0, 2, 3, 1]),
        lambda g, logits: g.ArgMax(logits, axis=1, keepdims=0),
        lambda g, logits: g.Squeeze(logits, [0]),
        lambda g, logits: g.DepthToSpace(g.SpaceToDepth(logits, blocksize=16), blocksize=16),
    ],
    ids=["logits", "probabilities", "channels last", "class ids", "no batch", "needs a multiple of 16"],
)
def test_a_segmenter_gives_the_same_regions_in_every_form(tmp_path, then):
    assert sure(opened(segmenter(tmp_path / "m.onnx", then), **NAMED)(SPOTTED)) == SPOTS


def test_a_softmax_region_scores_its_mean_and_a_single_map_its_peak(tmp_path):
    pixels = plate((8, 8, 8, 8, 51), (8, 8, 8, 4, 0))
    dark, darker = 1 / (1 + np.exp([-1, -5]))
    [region] = opened(segmenter(tmp_path / "m.onnx"), **NAMED)(pixels)
    assert region.confidence == pytest.approx((dark + darker) / 2, abs=1e-4)
    for then in (lambda g, x: g.Gather(x, [1], axis=1), lambda g, x: g.Sigmoid(g.Gather(x, [1], axis=1))):
        [region] = opened(segmenter(tmp_path / "m.onnx", then), **PLAIN)(pixels)
        assert (bounds(region), region.confidence) == ((8, 8, 8, 8), pytest.approx(darker, abs=1e-4))


def test_channels_with_a_sigmoid_each(tmp_path):
    path = segmenter(tmp_path / "m.onnx", lambda g, logits: g.Gather(logits, [1, 2], axis=1))
    assert sure(opened(path, **PLAIN, classes="dent,glint")(SPOTTED)) == SPOTS


@pytest.mark.parametrize(("resize", "size"), [("stretch", (36, 40)), ("pad", (36, 36))])
def test_regions_come_back_from_the_stated_resizing(tmp_path, resize, size):
    path = segmenter(tmp_path / "m.onnx", shape=(1, 3, *size[::-1]))
    assert sure(opened(path, **NAMED, resize=resize, interpolation="nearest")(SPOTTED)) == SPOTS


def test_weights_in_a_file_of_their_own(tmp_path):
    assert sure(opened(with_external_weights(segmenter(tmp_path / "m.onnx")), **NAMED)(SPOTTED)) == SPOTS


@pytest.mark.parametrize(
    ("options", "pixels", "flag"),
    [
        ({}, plate(), "--mean and --std"),
        (PLAIN, plate(), "3 channels, and --classes names none"),
        (PLAIN | {"classes": "steel,dent,glint"}, plate(), "steel is on .* call it background"),
        (NAMED, SPOTTED, "--resize"),
        (NAMED, np.dstack([plate(), plate(), plate() + 1]), "--channels"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_flag(tmp_path, options, pixels, flag):
    with pytest.raises(InputError, match=flag):
        opened(segmenter(tmp_path / "m.onnx", shape=SQUARE), **options)(pixels)


def test_one_of_several_maps_must_be_named(tmp_path):
    path = save(tmp_path / "m.onnx", (1, 1, 64, 64), lambda g, image: {"a": image, "b": g.Sub(1.0, image)})
    with pytest.raises(InputError, match="--output: a and b"):
        opened(path, **PLAIN)
    assert places(opened(path, **PLAIN, output="b")(plate((8, 8, 4, 4, 0)))) == [("defect", (8, 8, 4, 4))]


def test_an_anomaly_model_rejects_the_images_that_its_own_score_rejects(tmp_path):
    def answer(g, image):
        darkness = g.Sub(1.0, g.AveragePool(g.ReduceMean(image, [1]), kernel_shape=[4, 4], strides=[4, 4]))
        score = g.Mul(g.ReduceMax(darkness, [2, 3], keepdims=0), 0.6)
        return {"pred_score": score, "pred_label": g.Greater(score, 0.5), "anomaly_map": darkness}

    model = opened(save(tmp_path / "m.onnx", SQUARE, answer))
    regions = model(plate((16, 16, 16, 8, 0), (80, 40, 16, 8, 51), size=(128, 64)))
    assert [(bounds(region), region.confidence) for region in regions] == [
        ((16, 16, 16, 8), pytest.approx(0.6)),
        ((80, 40, 16, 8), pytest.approx(0.48)),
    ]
    assert sure(model(plate(size=(128, 64)))) == []
    assert sure(model(plate((0, 0, 64, 64, 0)))) == [("defect", (0, 0, 64, 64))]


@pytest.mark.parametrize(
    ("outputs", "options"),
    [
        ({"boxes": [[8.0, 16, 24, 48]], "labels": [2], "scores": [0.7]}, {}),
        ({"a": [[8.0, 16, 24, 48]], "b": [0.7], "c": [2]}, {}),
        ({"a": [[[8.0, 16, 24, 48]]], "b": [[0.7]], "c": [[2]]}, {}),
        ({"dets": [[[8, 16, 24, 48, 0.7]]], "labels": [[2]]}, {}),
        ({"detection_boxes": [[[0.25, 0.125, 0.75, 0.375]]], "detection_classes": [[2.0]], "scores": [[0.7]]}, {}),
        ({"out": [[[16, 32, 16, 32, 0.7, 2]]]}, {"decode": "cxcywh"}),
        ({"boxes": [[40.0, 16, 16, 32]], "labels": [2], "scores": [0.7]}, {"decode": "xywh"}),
        ({"boxes": [[0.125, 0.25, 0.375, 0.75]], "labels": [2], "scores": [0.7]}, {"decode": "xyxy"}),
    ],
)
def test_boxes_labels_and_scores(tmp_path, outputs, options):
    path = constant(tmp_path / "m.onnx", SQUARE, **outputs)
    [region] = opened(path, **NAMED, **options)(plate())
    assert (region.label, region.box[1:], region.confidence) == ("glint", (16, 16, 32), 0.7)
    if options:
        with pytest.raises(InputError, match="--decode"):
            opened(path, **NAMED)(plate())


def test_bytes_with_channels_last_need_no_scaling(tmp_path):
    def answer(g, image):
        return {"mask": g.Cast(g.Less(g.Cast(image, to=onnx.TensorProto.FLOAT), 50.0), to=onnx.TensorProto.UINT8)}

    path = save(tmp_path / "m.onnx", (1, "h", "w", 1), answer, dtype=np.uint8)
    assert places(opened(path, classes="dent")(SPOTTED)) == SPOTS[:1]


@pytest.mark.parametrize(
    "function",
    [
        lambda image: image < 50,
        lambda image: np.uint8(image < 50) * 255,
        lambda image: np.int64(image < 50)[None],
        lambda image: 1 - np.minimum(image, 128) / 128,
        lambda image: (1 - np.minimum(image, 128) / 128)[::2, ::2],
        lambda image: [{"label": "dent", "box": [8, 8, 8, 16], "confidence": 0.9}],
        lambda image: [{"label": "dent", "bbox": [8, 8, 8, 16], "score": 0.9}],
        lambda image: [{"label": "dent", "xmin": 8 / 72, "ymin": 0.2, "xmax": 16 / 72, "ymax": 0.6}],
        lambda image: [{"label": "dent", "mask": image < 50}],
        lambda image: {"boxes": np.array([[8, 8, 16, 24]]), "text_labels": ["dent"], "scores": [0.9]},
    ],
)
def test_a_function_may_answer_in_any_form(function):
    assert places(opened(function, classes="dent")(SPOTTED)) == SPOTS[:1]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(None, "empty list"), (np.ones((3, 4)), "several ways"), (np.full((40, 72), np.nan), "NaN"), ("dent", "str")],
)
def test_an_answer_that_cannot_be_read_names_its_image(answer, cause):
    with pytest.raises(InputError, match=f"a.png: .*{cause}"):
        flawlens.predict(lambda image: answer, {"a.png": SPOTTED})


def test_a_function_gets_its_own_copy_of_the_image_as_the_user_holds_it():
    def spoil(image):
        seen.append(image[0, 0].tolist())
        image[:] = 0
        return []

    images = {"colour": np.full((8, 8, 3), (1, 2, 3), np.uint8), "grey": np.full((8, 8), 9, np.uint8)}
    for channels, expected in ((None, [[1, 2, 3], 9]), ("bgr", [[3, 2, 1], [9, 9, 9]])):
        seen = []
        flawlens.predict(spoil, images, channels=channels, workers=1)
        assert seen == expected


def test_a_function_is_called_by_one_thread_at_a_time():
    busy = threading.Lock()

    def fragile(image):
        assert busy.acquire(blocking=False)
        time.sleep(0.002)
        busy.release()
        return []

    assert len(flawlens.predict(fragile, dict.fromkeys("abcdefgh", SPOTTED)).images) == 8


@pytest.mark.parametrize("shape", [SQUARE, (1, 3, "h", "w")])
def test_a_map_of_a_crop_inside_the_graph_comes_back_to_its_place(tmp_path, shape):
    def answer(g, image):
        resized = g.Resize(image, "", "", [1, 3, 32, 32], mode="linear")
        crop = g.Slice(g.Slice(g.Sub(resized, 0.5), [4], [28], [2]), [4], [28], [3])
        return {"anomaly_map": g.Relu(g.Neg(g.ReduceMean(crop, [1])))}

    model = opened(save(tmp_path / "m.onnx", shape, answer))
    assert places(model(plate((24, 8, 16, 8, 0), size=(128, 64)))) == [("defect", (24, 8, 16, 8))]
    assert "crops" in model.notes[0].text


def test_tensorflows_names_do_not_settle_the_order_of_pixels(tmp_path):
    path = constant(tmp_path / "m.onnx", SQUARE, detection_boxes=[[[8.0, 16, 24, 48]]], detection_scores=[[0.7]])
    with pytest.raises(InputError, match="--decode xyxy or yxyx"):
        opened(path, **PLAIN)(plate())
    assert places(opened(path, **PLAIN, decode="xyxy")(plate())) == [("defect", (8, 16, 16, 32))]


def test_a_table_with_four_axes_is_no_map(tmp_path):
    with pytest.raises(InputError, match="could mean several things"):
        opened(constant(tmp_path / "m.onnx", SQUARE, out=np.ones((1, 1, 200, 7))), **PLAIN)


def test_a_softmax_has_one_scale_whether_it_is_run_or_saved():
    def model(image):
        dark = 1 - np.minimum(image, 128) / 128
        return np.stack([1 - dark, dark])

    pixels = plate((8, 8, 8, 8, 32), (8, 8, 8, 4, 0))
    truth = {"a": [{"label": "dent", "box": [8, 8, 8, 8]}]}
    for predictions in (model, {"a": model(pixels)}):
        result = flawlens.explain({"a": pixels}, truth, predictions, classes="background,dent", confidence=0.5)
        assert result.predictions["confidence"].to_list() == [0.875]
