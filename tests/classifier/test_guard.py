"""A frame that is unlike those which an inspector was made from goes to a person."""

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import flawlens
from flawlens.classifier import guard
from flawlens.models import graph
from flawlens.models.session import session
from flawlens.simulation.plates import produce
from tests import networks
from tests.conftest import notes
from tests.networks import layer

STATED = {"classes": "OK,NOK", "mean": 0.5, "std": 0.25}


def passes_everything(path):
    """Three layers of random weights, under a head that always says OK."""
    rng = np.random.default_rng(0)
    layers = []
    for before, after in ((1, 8), (8, 12), (12, 16)):
        layers += [layer("Conv", rng.normal(0, 0.4, (after, before, 3, 3)), strides=[2, 2]), layer("Tanh")]
    head = [layer("GlobalAveragePool"), layer("Flatten"), layer("Gemm", np.full((16, 1), 0.01), [-5.0])]
    return networks.sequential(path, (1, 64, 64), layers + head)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = produce(tmp_path_factory.mktemp("plates"), 60)
    model = passes_everything(folder / "model.onnx")
    flawlens.audit(model, folder / "images", **STATED, export=True, out=folder / "out")
    return folder / "out/inspector.onnx"


def foreign_frames():
    rng = np.random.default_rng(1)
    ramp = np.tile(np.arange(64.0), (64, 1))
    plate = rng.normal(125, 4, (64, 64))
    frames = {
        "grey": np.full((64, 64), 125),
        "black": np.zeros((64, 64)),
        "noise": rng.uniform(0, 255, (64, 64)),
        "ramp": 4 * ramp,
        "stripes": plate + 25 * np.sin(ramp),
        "out of focus": cv2.GaussianBlur(plate, (0, 0), 2),
        "half covered": plate * (ramp > 32),
    }
    return {name: pixels.astype(np.uint8) for name, pixels in frames.items()}


def test_foreign_frames_go_to_a_person_whatever_the_score(exported):
    result = flawlens.predict(exported, foreign_frames())
    assert set(result.images["predicted_label"]) == {"OK"}
    assert set(result.images["verdict"]) == {"review"}
    assert result.images["novelty"].min() > 1
    assert "7 images unlike those that the inspector learnt from" in notes(result)


def test_new_parts_of_the_same_line_do_not(exported, tmp_path):
    images = flawlens.predict(exported, produce(tmp_path, 200, seed=7) / "images").images
    assert (images.filter(label="OK")["verdict"] == "review").mean() <= 0.02


def test_a_batch_in_bare_onnxruntime_is_guarded_too(exported):
    frames = foreign_frames()
    onnx.checker.check_model(exported, full_check=True)
    batch = {"image": np.stack(list(frames.values()))[..., None]}
    novelty, review = onnxruntime.InferenceSession(exported).run(["novelty", "review"], batch)
    assert review.all()
    assert novelty == pytest.approx(flawlens.predict(exported, frames).images["novelty"].to_numpy(), rel=1e-3)


def test_too_few_images_give_no_guard_and_both_commands_say_so(tmp_path):
    images = networks.pictures(3, 64, colour=False)
    made = flawlens.audit(passes_everything(tmp_path / "m.onnx"), images, **STATED, export=True, out=tmp_path / "out")
    used = flawlens.predict(tmp_path / "out/inspector.onnx", images)
    assert "has no guard" in notes(made)
    assert "has no guard" in notes(used)
    assert set(used.images["verdict"]) == {"pass"}


def drawn_moments(rng, groups, per_group, channels=20):
    """Channels that go together, and groups that differ as much as the images of one do."""
    mixing = np.random.default_rng(0).normal(size=(5, 2 * channels))
    causes = rng.normal(size=(groups, 1, 5)) + rng.normal(size=(groups, per_group, 5))
    rows = causes.reshape(-1, 5) @ mixing + rng.normal(size=(groups * per_group, 2 * channels))
    means, logs = np.split(rows / 10, 2, axis=1)
    return np.stack([means, means**2 + np.exp(logs)], axis=1).astype(np.float32)


def test_the_nodes_give_the_mahalanobis_distance():
    rng = np.random.default_rng(0)
    known, new = drawn_moments(rng, 200, 1), drawn_moments(rng, 5, 1)
    fitted = guard.Guard.fit(known, np.zeros(20, int))
    g = graph.Builder("guard")
    outputs = [helper.make_empty_tensor_value_info(fitted.nodes(g, "moments"))]
    model = graph.model(g, [helper.make_tensor_value_info("moments", graph.FLOAT, None)], outputs)
    [found] = session(model.SerializeToString()).run(None, {"moments": new})

    rows, new_rows = (np.hstack([m[:, 0], np.log(m[:, 1] - m[:, 0] ** 2 + fitted.floor)]) for m in (known, new))
    standard = (new_rows - rows.mean(axis=0)) / rows.std(axis=0)
    precision = np.linalg.inv(np.corrcoef(rows.T) / guard._SHRINKAGE + np.eye(40))
    assert found == pytest.approx(np.sqrt(np.einsum("ij,jk,ik->i", standard, precision, standard)), rel=1e-3)
    assert found == pytest.approx(fitted.novelty(new), rel=1e-3)


@pytest.mark.parametrize(("groups", "per_group", "named"), [(12, 1, True), (4, 6, True), (20, 20, False)])
def test_at_most_2_percent_of_new_groups_are_over_the_limit(groups, per_group, named):
    rng = np.random.default_rng(0)
    count = groups * per_group
    names = [f"{number:04d}.png" for number in range(count)]
    group = np.arange(count) // (per_group if named else 1)
    shares = []
    for _ in range(20):
        known = drawn_moments(rng, groups, per_group)
        tuned = guard.tune(known, np.zeros(20, int), names=names, group=group, bad=np.zeros(count, bool))
        shares.append(np.mean(tuned.guard.novelty(drawn_moments(rng, 300, 1)) > 1))
    assert np.mean(shares) <= 0.02
