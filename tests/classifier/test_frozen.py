"""The linear stage on frozen features, against timm and against a naive fit."""

import cv2
import numpy as np
import pytest
from scipy.optimize import approx_fprime

import flawlens
from flawlens.classifier.disk_rows import DiskRows
from flawlens.classifier.networks import patch_stage
from flawlens.models.session import session
from flawlens.simulation.plates import produce
from tests.conftest import optional


def drawn(count=90, patches=12, features=6):
    """Class k has one patch that stands out in feature k."""
    rng = np.random.default_rng(0)
    values = rng.normal(3, 1, (count, patches, features))
    labels = np.arange(count) % 3
    values[np.arange(count), rng.integers(patches, size=count), labels] += 15 * (labels > 0)
    rows = DiskRows(count, (patches, features), np.float32)
    for row in rng.permutation(count):
        rows[row] = values[row]
    return rows, values, labels


@pytest.mark.parametrize("good", [0, None])
def test_the_slopes_are_those_of_the_loss(good):
    rows, _, labels = drawn(12)
    loss = patch_stage._Loss(rows, labels, np.random.default_rng(0).random((12, 2)), good, 1)
    moved = np.random.default_rng(1).normal(0, 1, loss.shape)
    moved[:-1] *= loss.has_evidence
    free = moved.ravel() != 0
    expected = approx_fprime(moved.ravel(), lambda parameters: loss(parameters)[0], 1e-3)
    assert loss(moved.ravel())[1][free] == pytest.approx(expected[free], abs=0.01)


def test_one_patch_decides_and_a_stage_learns_only_from_its_own_rows():
    rows, values, labels = drawn()
    subsets = [np.arange(60), np.arange(90)]
    swapped = np.where(np.arange(90) < 60, labels, (labels + 1) % 3)
    honest, beside_wrong_labels = (
        patch_stage.fit(rows, given, subsets, good=0, threads=2)[0] for given in (labels, swapped)
    )
    logits = np.log(np.exp(values @ honest.weight + honest.shift).mean(axis=1)) / 4 + honest.bias
    assert (logits.argmax(axis=1) == labels)[60:].all()
    assert not honest.weight[:, 0].any()
    assert honest.weight == pytest.approx(beside_wrong_labels.weight, abs=0.01)


@pytest.mark.slow
def test_the_graph_gives_timms_features():
    timm, torch = optional("timm"), optional("torch")
    from flawlens.classifier import frozen
    from flawlens.classifier.networks import dinov2, weights

    path = weights.path_of("dinov2", None)
    reference = timm.create_model(weights.NAMES["dinov2"], checkpoint_path=path, dynamic_img_size=True).eval()
    pixels = np.random.default_rng(0).normal(size=(2, 3, 70, 98)).astype(np.float32)
    [tokens] = reference.forward_intermediates(
        torch.from_numpy(pixels), [dinov2.BLOCKS - 1], output_fmt="NLC", stop_early=True, intermediates_only=True
    )
    expected = torch.nn.functional.layer_norm(tokens, [384]).detach().numpy()

    model = dinov2.Dinov2.load(path).network(98, 70, patch_stage.PatchStage.blank(384, 2))
    [found] = session(frozen._cut(model, [], [dinov2.PATCHES])).run(None, {model.graph.input[0].name: pixels})
    assert np.abs(found - expected).max() < 1e-2


@pytest.mark.slow
def test_the_heat_is_centred_on_the_flaw_at_a_size_that_is_no_multiple_of_a_patch(tmp_path):
    optional("xgboost")
    folder = produce(tmp_path, 60)
    result = flawlens.train(folder / "images", size=96, folds=2).held_out
    offsets = []
    for name, heatmap in result.heatmaps(result.images.filter(label="NOK")["image"]).items():
        mask = cv2.imread(str(folder / "masks" / name.removeprefix("NOK/")), 0)
        centres = [np.argwhere(area).mean(axis=0) for area in (heatmap > 0.5, cv2.resize(mask, (96, 96)) > 127)]
        offsets.append(centres[0] - centres[1])
    assert np.abs(np.mean(offsets, axis=0)).max() < 2.5  # a patch is 14 px
    assert np.abs(offsets).max() < 14
