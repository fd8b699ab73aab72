"""A frame that is unlike those which an inspector was made from goes to a person."""

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from scipy.spatial.distance import cdist

import flawlens
from flawlens.classifier import guard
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


def test_the_grain_tells_a_smooth_part_from_an_empty_frame_that_the_network_cannot(tmp_path):
    """This network sees only a blur of its input."""
    layers = [layer("Conv", np.full((2, 1, 16, 16), 1 / 256), strides=[16, 16]), layer("Tanh")]
    head = [layer("GlobalAveragePool"), layer("Flatten"), layer("Gemm", np.full((2, 1), 0.01), [-5.0])]
    model = networks.sequential(tmp_path / "m.onnx", (1, 64, 64), layers + head)
    rng = np.random.default_rng(0)

    def ramps(count, grain):
        shading = rng.uniform(80, 140, (count, 1, 1)) + rng.random((count, 1, 1)) * np.arange(64)
        noise = [cv2.GaussianBlur(rng.normal(size=(64, 64)), (0, 0), grain) for _ in range(count)]
        return {f"{number}.png": np.uint8(shading[number] + 2 * one / one.std()) for number, one in enumerate(noise)}

    flawlens.audit(model, ramps(40, grain=1), **STATED, export=True, out=tmp_path / "out")
    parts, empty = (flawlens.predict(tmp_path / "out/inspector.onnx", ramps(20, grain)).images for grain in (1, 0.1))
    assert (parts["verdict"] == "pass").sum() >= 19
    assert set(empty["verdict"]) == {"review"}


LAYER = np.zeros(40, int)
STRANGERS = np.random.default_rng(1).normal(0, 6, (30, 40)).astype(np.float32)


def drawn(rng, groups, per_group=1):
    """Numbers that go together, and groups that differ as much as the images of one do."""
    mixing = np.random.default_rng(0).normal(size=(5, 40))
    causes = rng.normal(size=(groups, 1, 5)) + rng.normal(size=(groups, per_group, 5))
    return np.float32(causes.reshape(-1, 5) @ mixing + rng.normal(size=(groups * per_group, 40)))


def fitted(embeddings, per_group=1, bad=False):
    rows = np.arange(len(embeddings))
    bad = np.broadcast_to(bad, len(rows))
    names = [f"{row:04d}.png" for row in rows]
    known = guard.KnownImages(embeddings=embeddings, names=names, group=rows // per_group, bad=bad, rejected=bad)
    return guard.Guard.fit(known, STRANGERS, LAYER)


def passes(made, embeddings):
    return made.strangeness(embeddings) <= made.limits[0]


def test_the_nodes_give_the_distances_to_the_nearest_three():
    rng = np.random.default_rng(0)
    known, new = drawn(rng, 200), drawn(rng, 5)
    squares = (cdist(new, rows, "seuclidean", V=known.var(axis=0)) ** 2 / 40 for rows in (known, STRANGERS))
    to_known, to_strangers = (np.sqrt(np.sort(square)[:, :3].mean(axis=1)) for square in squares)
    found = guard.Strangeness.fit(known, STRANGERS, LAYER)(new)
    assert found == pytest.approx(to_known / np.sqrt(to_strangers), rel=0.01)


def test_what_lies_between_two_kinds_of_part_does_not_pass():
    rng = np.random.default_rng(0)
    made = fitted(drawn(rng, 200) + np.float32(rng.choice([-10, 10], (200, 1))))
    assert not passes(made, drawn(rng, 100)).any()
    assert passes(made, drawn(rng, 100) + 10).mean() > 0.95


def test_neither_varied_flaws_nor_one_stray_image_open_the_way_to_a_pass():
    rng = np.random.default_rng(0)
    bad = np.arange(150) % 3 == 0
    known = drawn(rng, 150)
    known[bad] += rng.normal(0, 5, (50, 40))
    known[1] += rng.normal(0, 5, 40)
    made = fitted(known, bad=bad)
    assert passes(made, drawn(rng, 200) + np.float32(rng.normal(0, 5, (200, 40)))).mean() < 0.02
    assert np.mean(made.held_out[bad] > 1) <= 0.1


@pytest.mark.parametrize(("groups", "per_group", "named"), [(12, 1, True), (8, 6, True), (20, 20, False)])
def test_few_images_of_new_groups_are_over_the_limit(groups, per_group, named):
    rng = np.random.default_rng(0)
    guards = (fitted(drawn(rng, groups, per_group), per_group if named else 1) for _ in range(15))
    assert np.mean([~passes(made, drawn(rng, 300)) for made in guards]) <= 0.03
