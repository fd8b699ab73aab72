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
    "group norm": [layer("GroupNormalization", SCALE, SCALE, num_groups=2), layer("Tanh"), *FLAT, dense(8, 3)],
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
    path = sequential(tmp_path / "m.onnx", (3, 24, 24), layers + ending, 21 if name == "group norm" else 17)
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


def blur(size, stride, **attributes):
    return layer("Conv", np.full((1, 1, size, size), size**-2.0), strides=[stride] * 2, **attributes)


def pool(operator, size, **attributes):
    return layer(operator, kernel_shape=[size] * 2, strides=[2, 2], **attributes)


PADDED = {"pads": [1] * 4}
STRIDES = {
    "as ResNet": [blur(7, 2, pads=[3] * 4), pool("MaxPool", 3, **PADDED), blur(3, 2, **PADDED)],
    "as MobileNet": [blur(3, 2, **PADDED)] * 3,
    "as Keras pads": [layer("Pad", [0, 0, 0, 0, 0, 0, 1, 1]), blur(3, 2)] * 3,
    "as TensorFlow pads": [blur(3, 2, auto_pad="SAME_UPPER")] * 3,
    "as VGG": [blur(3, 1, **PADDED), pool("AveragePool", 2)] * 3,
    "filters that lean": [layer("Conv", np.full((1, 1, 3, 3), 1 / 6) * [0, 1, 1], strides=[2, 2], **PADDED)] * 3,
    "unpadded": [blur(5, 2), blur(3, 1, dilations=[2, 2]), blur(3, 2), blur(3, 2)],
    "resized inside": [layer("Resize", np.zeros(0), [1, 1, 0.5, 0.5], mode="linear"), *[blur(3, 2, **PADDED)] * 2],
    "cropped inside": [layer("Slice", [10, 3], [90, 80], [2, 3]), *[blur(3, 2, **PADDED)] * 3],
}


@pytest.mark.parametrize("name", STRIDES)
def test_heat_is_centred_on_a_planted_spot(name, tmp_path):
    """Cells are 8 px apart, so tiling the image with them would be wrong by 3.5 px where strides are padded."""
    head = [layer("GlobalAveragePool"), layer("Flatten"), layer("Gemm", [[0.0, 1.0]])]
    path = sequential(tmp_path / "m.onnx", (1, 96, 112), [*STRIDES[name], *head])
    rows, columns = np.indices((96, 112))
    spots = {f"{number}.png": (40 + 3 * number, 55 - 5 * number) for number in range(4)}
    images = {
        image: np.uint8(255 * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 50))
        for image, (row, column) in spots.items()
    }
    for image, heat in flawlens.audit(path, images, classes="OK,NOK", mean=0, std=1).heatmaps().items():
        centre = np.average(rows, weights=heat), np.average(columns, weights=heat)
        assert centre == pytest.approx(spots[image], abs=0.3)


def test_what_a_network_crops_away_gets_no_heat(tmp_path):
    layers = [layer("Slice", [40, 40], [64, 64], [2, 3]), blur(4, 4), layer("GlobalAveragePool"), layer("Flatten")]
    path = sequential(tmp_path / "m.onnx", (1, 64, 64), layers)
    white = {"white.png": np.full((64, 64), 255, np.uint8)}
    heat = flawlens.audit(path, white, classes="OK,NOK", mean=0, std=1).heatmaps()["white.png"]
    assert heat[40:, 40:].min() > 0.99
    assert not heat[:32].any() and not heat[:, :32].any()


@pytest.mark.parametrize("opset", [17, 21])
def test_heat_is_on_the_patch_that_a_class_token_attends_to(opset, tmp_path):
    """Two tokens that belong nowhere, and then patches in 3 rows of 5. Attention goes to the brightest."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": {opset}]>
        attention (float[1, 1, 24, 40] image) => (float[1, 1] logit)
        <float[1, 2, 1] others = {{1, 0}}, float[1, 1] weight = {{3}},
         int64[3] flat = {{1, 15, 1}}, int64 first = {{0}}>
        {{
            patches = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(image)
            in_line = Reshape(patches, flat)
            tokens = Concat<axis = 1>(others, in_line)
            normed = Tanh(tokens)
            values = MatMul(normed, weight)
            keys = Transpose<perm = [0, 2, 1]>(values)
            affinities = MatMul(values, keys)
            shares = Softmax(affinities)
            fetched = MatMul(shares, values)
            mixed = Add(tokens, fetched)
            logit = Gather<axis = 1>(mixed, first)
        }}""")
    onnx.save(model, tmp_path / "m.onnx")
    spotted = np.zeros((24, 40), np.uint8)
    spotted[8:16, 24:32] = 255
    result = flawlens.audit(tmp_path / "m.onnx", {"spotted.png": spotted}, classes="OK,NOK", mean=0, std=1)
    assert (result.card.layer, result.card.layer_size) == ("normed", (1, 3, 5))
    assert np.argwhere(result.heatmaps()["spotted.png"] > 0.99).mean(0) == pytest.approx([11.5, 27.5])


def test_the_mean_of_mirrored_views_is_centred(tmp_path):
    """As `train` joins them: both views in one batch, through padded strides and a gate from each view's mean."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 18]>
        views (float[1, 1, 64, 64] image) => (float[1, 1] logit)
        <int64[2] last = {-1, -1}, int64[2] past = {-99, -99}, int64[2] axes = {2, 3}>
        {
            turned = Slice(image, last, past, axes, last)
            both = Concat<axis = 0>(image, turned)
            cells = AveragePool<kernel_shape = [15, 15], strides = [8, 8], pads = [7, 7, 7, 7]>(both)
            gate = GlobalAveragePool(cells)
            gated = Mul(cells, gate)
            plain, other = Split<axis = 0, num_outputs = 2>(gated)
            turned_back = Slice(other, last, past, axes, last)
            maps = Add(plain, turned_back)
            pooled = GlobalAveragePool(maps)
            logit = Flatten(pooled)
        }""")
    onnx.save(model, tmp_path / "m.onnx")
    spotted = np.zeros((64, 64), np.uint8)
    spotted[20:28, 36:44] = 255
    result = flawlens.audit(tmp_path / "m.onnx", {"spotted.png": spotted}, classes="OK,NOK", mean=0, std=1)
    heat = result.heatmaps()["spotted.png"]
    assert [np.average(axis, weights=heat) for axis in np.indices(heat.shape)] == pytest.approx([23.5, 39.5], abs=0.3)
