"""The gate of `audit` against a family of broken models and data, painted into grey images as in test_train_gate.py."""

import cv2
import numpy as np
import pytest

import flawlens
from flawlens.errors import InputError
from flawlens.simulation.plates import produce
from tests import networks
from tests.conftest import notes
from tests.verdicts import verdict

ESCAPES, FALSE_REJECTS = {"max_escape": 0.05}, {"max_false_reject": 0.05}
BOTH = ESCAPES | FALSE_REJECTS
GOOD = {"OK": [-4] * 70, "crack": [4] * 70}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {size: networks.grey_scorer(tmp_path_factory.mktemp("model") / "model.onnx", size) for size in (2, 3)}


def painted(scores):
    return {
        f"{name}/{name}{number}.png": np.full((8, 8), round(128 + 10 * score), np.uint8)
        for name, values in scores.items()
        for number, score in enumerate(values)
    }


def audit(models, scores, *, groups=1000, **options):
    images = painted(scores)
    metadata = {"image": list(images), "serial": [number % groups for number in range(len(images))]}
    known = {"classes": list(scores), "mean": 0, "std": 1, "metadata": metadata, "group": "serial", "unseen": True}
    return flawlens.audit(models[len(scores)], images, **known | options)


def faults(result):
    return {check.name: check.status for check in result.gate.checks if check.status != "passed"}


def slow(*values, name):
    return pytest.param(*values, id=name, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("scores", "options", "expected"),
    [
        pytest.param(GOOD, BOTH, {}, id="good"),
        pytest.param(GOOD, BOTH | {"unseen": False}, {"basis": "unproven"}, id="on its own training images"),
        pytest.param(GOOD | {"OK": [4] * 70}, ESCAPES, {"false_rejects": "failed"}, id="rejects all"),
        slow(GOOD | {"crack": [-4] * 70}, FALSE_REJECTS, {"escapes": "failed", "class crack": "failed"}, name="passes"),
        slow({"OK": [4] * 70, "crack": [-4] * 70}, BOTH, None, name="inverted"),
        slow({"OK": [1, -1] * 35, "crack": [1, -1] * 35}, BOTH, None, name="guesses"),
        slow(GOOD | {"OK": [-4] * 55 + [4] * 15}, BOTH, {"false_rejects": "failed"}, name="worse on good parts"),
        slow(GOOD | {"crack": [4] * 60 + [-1] * 10}, BOTH, {"escapes": "failed"}, name="worse on bad parts"),
        slow(GOOD | {"crack": [4] * 200, "dent": [-4] * 3}, ESCAPES, {"class dent": "failed"}, name="blind to a class"),
        slow(GOOD | {"dent": []}, ESCAPES, {"classes": "unproven"}, name="a class is absent"),
        slow(GOOD | {"OK": []}, ESCAPES, {"classes": "unproven"}, name="no good image"),
        slow(GOOD | {"crack": [4] * 20}, ESCAPES, {"escapes": "unproven"}, name="too little data"),
        slow(GOOD, ESCAPES | {"groups": 4}, {"escapes": "unproven"}, name="lucky in a few lots"),
    ],
)
def test_each_fault_fails_its_own_check(models, scores, options, expected):
    found = faults(audit(models, scores, **options))
    assert "failed" in found.values() if expected is None else found == expected


def test_a_model_that_is_right_for_the_wrong_reason_fails(tmp_path):
    folder = produce(tmp_path, 40, shortcut=True)
    model = networks.spot_finder(tmp_path / "model.onnx", 1.0)
    known = {"classes": "OK,NOK", "mean": 0, "std": 1, "masks": folder / "masks", "unseen": True}
    assert faults(flawlens.audit(model, folder / "images", **known, max_escape=0.4)) == {"attention": "failed"}


@pytest.mark.parametrize(("limit", "met"), [(0.4, True), (0.01, False)])
def test_the_file_records_its_target_and_predict_tells_of_a_miss(models, limit, met, tmp_path, capsys):
    for name, pixels in painted({"OK": np.linspace(-5, -3, 12), "crack": np.linspace(3, 5, 12)}).items():
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / "images" / name), pixels)
    arguments = ["audit", models[2], tmp_path / "images", "--classes", "OK,crack", "--mean", 0, "--std", 1]
    summary = verdict([*arguments, "--unseen", "--export", "--max-escape", limit], tmp_path / "out", capsys)
    used = flawlens.predict(tmp_path / "out/inspector.onnx", tmp_path / "images")
    assert summary["gate"]["passed"] is used.card.target.met is met
    assert ("did not meet its target of at most 1% escapes" in notes(used)) is not met


def test_a_gate_needs_labels_and_a_good_class(models):
    with pytest.raises(InputError, match="--good"):
        audit(models, {"a": [-4], "b": [4]}, **ESCAPES)
    with pytest.raises(InputError, match="needs labels"):
        flawlens.audit(models[2], painted({"new": [1]}), classes="OK,crack", mean=0, std=1, **ESCAPES)
