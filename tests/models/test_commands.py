"""A model through `predict`, `explain` and `compare`."""

import hashlib
import json
import shlex

import cv2
import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

import flawlens
from flawlens import InputError, cli
from tests.conftest import notes, optional
from tests.models.graphs import PLAIN, constant, plate, segmenter, spot_yolo

NAMED = {**PLAIN, "classes": "background,dent,glint"}


@pytest.fixture
def plates(tmp_path):
    """A YOLO set without class names. Each split has 4 dark dents, 2 faint ones and 2 good plates."""
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (tmp_path / kind / split).mkdir(parents=True)
        for number, value in enumerate([0, 10, 20, 30, 110, 115, 128, 128]):
            x = 8 * (number % 6)
            cv2.imwrite(tmp_path / "images" / split / f"{number}.png", plate((x, 16, 8, 8, value)))
            row = f"0 {(x + 4) / 64} {20 / 64} 0.125 0.125" if value < 128 else ""
            (tmp_path / "labels" / split / f"{number}.txt").write_text(row)
    return {"images": tmp_path / "images", "truth": tmp_path / "labels"}


@pytest.mark.parametrize(("make", "options"), [(spot_yolo, {"classes": "dent"}), (segmenter, NAMED)])
def test_explain_gives_the_same_from_a_model_and_from_its_predictions(tmp_path, plates, make, options):
    model = make(tmp_path / "my model.onnx")
    direct = flawlens.explain(**plates, predictions=model, confidence=0.5, **options)
    flawlens.predict(model, plates["images"], out=tmp_path / "out", **options)
    saved = tmp_path / "out/predictions.json"
    from_file = flawlens.explain(**plates, predictions=saved, confidence=0.5, split="val", classes="dent,glint")
    assert direct.counts == from_file.counts
    assert (direct.counts["correct"], direct.counts["missed"], direct.counts["false_alarm"]) == (4, 2, 0)
    assert "(train), left out" in notes(direct)
    read = direct.to_dict()["read"]["predictions"]
    assert read["model"]["sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    assert shlex.split(read["probe_command"])[:2] == ["flawlens", "probe"]


def test_compare_takes_a_model_on_either_side(tmp_path, plates):
    model = spot_yolo(tmp_path / "m.onnx")
    result = flawlens.compare(
        **plates, predictions=model, candidate=lambda x: x < 120, mode="detection", confidence=0.5
    )
    assert result.defects["change"].value_counts().sort("count")["count"].to_list() == [2, 4]


def test_a_function_may_score_whole_images(plates):
    result = flawlens.explain(**plates, predictions=lambda image: 1 - image.min() / 128, confidence=0.5)
    assert result.point.whole_images
    assert (result.counts["correct"], result.counts["missed"]) == (4, 2)


def test_a_model_that_finds_nothing_misses_all(plates):
    assert flawlens.explain(**plates, predictions=lambda image: []).counts["missed"] == 6


def test_thresholds_per_class_give_verdicts(tmp_path):
    images = {"dent": plate((8, 8, 8, 8, 51)), "glint": plate((8, 8, 8, 8, 204)), "good": plate()}
    model = segmenter(tmp_path / "m.onnx")
    result = flawlens.predict(model, images, confidence="glint=0.9,0.5", out=tmp_path / "out", **NAMED)
    assert result.images["verdict"].to_list() == ["reject", "pass", "pass"]
    [row] = json.loads((tmp_path / "out/predictions.json").read_text())
    assert (row["file_name"], row["category_name"], row["category_id"], row["bbox"]) == (
        "dent",
        "dent",
        1,
        [8, 8, 8, 8],
    )
    with pytest.raises(InputError, match="the classes are"):
        flawlens.predict(model, images, confidence="glimt=0.9,0.5", **NAMED)


def test_class_ids_that_may_start_at_0_or_1_need_a_flag(tmp_path):
    model = constant(tmp_path / "m.onnx", (1, 3, 64, 64), boxes=[[8.0, 8, 16, 16]], labels=[1], scores=[0.9])
    with pytest.raises(InputError, match="--class-offset"):
        flawlens.predict(model, {"a": plate()}, classes="dent,glint", **PLAIN)
    result = flawlens.predict(model, {"a": plate()}, classes="dent,glint", class_offset=-1, **PLAIN)
    assert result.images["predicted_label"].to_list() == ["dent"]


@given(arrays(bool, (5, 7)))
def test_masks_are_written_as_pycocotools_reads_them(mask):
    rows = flawlens.predict(lambda image: mask, {"a": plate(size=(7, 5))}, workers=1).predictions
    assert np.array_equal(sum((coco_mask.decode(row["segmentation"]) for row in rows), np.zeros((5, 7))), mask)


def test_a_pickle_is_never_opened(tmp_path, plates, capsys):
    absent = str(tmp_path / "best.pt")
    out = ["--out", str(tmp_path / "out")]
    assert cli.main(["predict", absent, str(plates["images"]), *out]) == 2
    assert cli.main(["explain", str(plates["images"]), str(plates["truth"]), absent, *out]) == 2
    assert capsys.readouterr().err.count(f"yolo export model={absent} format=onnx") == 2


def test_options_that_would_do_nothing_are_refused(tmp_path, plates):
    with pytest.raises(InputError, match="--flips is about running a model"):
        flawlens.explain(**plates, predictions=plates["truth"], flips=True)
    with pytest.raises(InputError, match="needs the images"):
        flawlens.explain(truth=plates["truth"], predictions=spot_yolo(tmp_path / "m.onnx"), no_images=True)


def test_a_gpu_is_used_and_no_remote_provider(tmp_path, monkeypatch):
    def on_the_cpu(data, options, providers):
        asked.extend(provider if isinstance(provider, str) else provider[0] for provider in providers)
        return real(data, options, providers=["CPUExecutionProvider"])

    asked, real = [], onnxruntime.InferenceSession
    offered = ["AzureExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: offered)
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    flawlens.predict(spot_yolo(tmp_path / "m.onnx"), {"a": plate()})
    assert asked == offered[1:]


@pytest.mark.slow
def test_a_cluster_gives_what_threads_give(tmp_path, plates):
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with optional("distributed").LocalCluster(**settings) as cluster:
        for model in (spot_yolo(tmp_path / "m.onnx"), lambda image: image < 50):
            job = {"model": model, "images": plates["images"], "tile": 48, "flips": True, "steps": "median"}
            remote = flawlens.predict(**job, cluster=cluster.scheduler_address)
            assert remote.predictions == flawlens.predict(**job).predictions != []


@pytest.mark.slow
def test_the_segmenter_finds_what_its_reference_says(data):
    folder = data / "tiles"
    names = (folder / "segmenter-unseen.txt").read_text().split()
    images = {name: cv2.imread(folder / "images" / name, cv2.IMREAD_GRAYSCALE) for name in names}
    result = flawlens.explain(
        images,
        folder / "truth.json",
        folder / "segmenter.onnx",
        classes="background,blowhole,break,crack,fray,uneven",
        mean="0.485,0.456,0.406",
        std="0.229,0.224,0.225",
        confidence=0.8,
        mode="detection",
    )
    assert result.counts["correct"] == pytest.approx(134, abs=3)
    assert result.counts["false_alarm"] == pytest.approx(32, abs=3)
