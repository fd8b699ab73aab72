"""Heatmaps of graphs written by hand equal those from finite differences. test_heatmaps.py checks against autograd."""

import cv2
import numpy as np
import onnx
import pytest
from onnx.utils import Extractor

import flawlens
from flawlens.errors import InputError
from flawlens.models.session import session
from tests.networks import PLAIN, body, dense, layer, pictures, sequential

FLAT = [layer("Flatten"), dense(288, 8)]
MAPS = np.random.default_rng(2).normal(0, 0.3, (8, 8, 3, 3))
SCALE = np.linspace(0.5, 2, 8)
HEADS = {
    **{name: [*FLAT, layer(name), dense(8, 3)] for name in ("Elu", "HardSwish", "Selu", "Softmax", "Softplus")},
    "mean": [layer("GlobalAveragePool"), layer("Flatten"), dense(8, 3)],
    "layer norm": [*FLAT, layer("LayerNormalization", SCALE), dense(8, 3)],
    "batch norm": [layer("BatchNormalization", SCALE, SCALE, SCALE, SCALE), *FLAT, dense(8, 3)],
    "convolution": [layer("Conv", MAPS, strides=[2, 2]), layer("Flatten"), dense(32, 3)],
    "average pool": [layer("AveragePool", kernel_shape=[3, 3], pads=[1] * 4), *FLAT, dense(8, 3)],
    "some columns": [*FLAT, layer("Slice", [2], [5], [1])],
}


def part(path, start, end):
    """A function from one of the graph's tensors to a later one."""
    model = Extractor(onnx.shape_inference.infer_shapes(onnx.load(path))).extract_model([start], [end])
    runtime = session(model.SerializeToString())
    return lambda values: runtime.run(None, {start: np.float32(values)})[0]


def by_differences(path, logits, pixels):
    """Grad-CAM at t2. Raising a whole map gives the sum of its gradients, which is all that is needed."""
    maps = part(path, "image", "t2")(pixels.transpose(2, 0, 1)[None] / 255)
    head = part(path, "t2", logits)
    steps = 0.003 * np.eye(8)[:, :, None, None]
    weights = (head(maps + steps) - head(maps - steps))[:, head(maps).argmax()]
    fine = cv2.resize(np.tensordot(weights, maps[0], 1).clip(0), (24, 24))
    return fine / fine.max()


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize("ending", [[], [layer("Softmax")]], ids=["logits", "softmax"])
def test_heads(name, ending, tmp_path):
    layers = [*body(), *HEADS[name]]
    path = sequential(tmp_path / "m.onnx", (3, 24, 24), layers + ending)
    images = pictures(2)
    heatmaps = flawlens.audit(path, images, classes="a,b,c", **PLAIN, layer="t2").heatmaps()
    for image, pixels in images.items():
        assert np.abs(heatmaps[image] - by_differences(path, f"t{len(layers)}", pixels)).max() < 0.02


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ([layer("CumSum", 1), dense(8, 3)], "CumSum"),
        ([dense(8, 3), layer("Softmax"), layer("Mul", 100.0)], "--output, probably t5"),
    ],
)
def test_what_cannot_be_explained_is_refused(head, message, tmp_path):
    path = sequential(tmp_path / "m.onnx", (3, 24, 24), [*body(), *FLAT, *head])
    with pytest.raises(InputError, match=message):
        flawlens.audit(path, pictures(), classes="a,b,c", **PLAIN)


def test_channels_last_and_bytes_give_the_same_scores(tmp_path):
    layers = [*body(), *HEADS["mean"]]
    plain = sequential(tmp_path / "plain.onnx", (3, 24, 24), layers)
    start = [layer("Cast", to=onnx.TensorProto.FLOAT), layer("Div", 255.0), layer("Transpose", perm=[0, 3, 1, 2])]
    other = sequential(tmp_path / "other.onnx", (24, 24, 3), start + layers, kind=onnx.TensorProto.UINT8)
    expected = flawlens.audit(plain, pictures(), classes="a,b,c", **PLAIN).images
    found = flawlens.audit(other, pictures(), classes="a,b,c", **PLAIN | {"std": 1 / 255}).images
    assert np.allclose(found["score_a", "red_ratio"], expected["score_a", "red_ratio"], atol=1e-4)
