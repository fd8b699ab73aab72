"""Heatmaps from ONNX graphs equal autograd's."""

import numpy as np
import onnx
import onnxruntime
import pytest

import flawlens
from flawlens.errors import InputError
from tests.conftest import optional
from tests.networks import PLAIN, pictures

pytestmark = pytest.mark.slow
torch = optional("torch")
timm = optional("timm")
optional("captum")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from flawlens.classifier.networks import backbones, centres  # noqa: E402
from flawlens.classifier.networks.weights import MEAN, STD  # noqa: E402
from tests.classifier.torch_networks import export, grad_cam, small, tensor  # noqa: E402


@pytest.fixture(autouse=True)
def upright_filters(monkeypatch):
    """The reference leaves each cell at its window's centre. test_heat_places.py checks the filters' lean."""
    monkeypatch.setattr(centres, "_lean", lambda *_: 0)


class Do(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def check(model, network, target, images, pixels=None, classes="a,b,c", **options):
    result = flawlens.audit(model, images, classes=classes, **PLAIN | options)
    maps, scores = grad_cam(network, target, tensor(images) if pixels is None else pixels)
    assert maps.max() == 1
    assert np.abs(np.array(list(result.heatmaps().values())) - maps).max() < 1e-3
    assert np.allclose(result.images.select("^score_.*$").to_numpy(), scores, atol=1e-4)
    assert np.allclose(result.images["red_ratio"], 100 * (maps >= 160 / 255).mean((1, 2)), atol=0.2)
    return result


def dense(*middle):
    return nn.Flatten(), nn.Linear(288, 8), *middle, nn.Linear(8, 3)


def pooled(function, width=8):
    return Do(function), nn.Linear(width, 3)


ACTIVATIONS = "ReLU ReLU6 LeakyReLU ELU SELU GELU SiLU Mish Hardswish Hardsigmoid Sigmoid Tanh Softplus Softsign PReLU"
HEADS = {
    **{name: dense(getattr(nn, name)()) for name in ACTIVATIONS.split()},
    "GELU by tanh": dense(nn.GELU("tanh")),
    "in place": dense(nn.ReLU(inplace=True), nn.Linear(8, 8), nn.SiLU(inplace=True)),
    "batch norm": dense(nn.ReLU(), nn.BatchNorm1d(8), nn.Dropout()),
    "layer norm": dense(nn.LayerNorm(8)),
    "unit length": dense(Do(functional.normalize)),
    "residual": dense(Do(lambda x, own: x + own(x).relu(), nn.Linear(8, 8))),
    "softmax inside": dense(nn.Softmax(1)),
    "some columns": dense(Do(lambda x: torch.cat([x[:, 5:], -x[:, :5].abs()], 1))),
    "max": (nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 3)),
    "mean and max": pooled(lambda x: torch.cat([x.mean((2, 3)), x.amax((2, 3))], 1), 16),
    "generalised mean": pooled(lambda x: x.clamp(min=1e-6).pow(3).mean((2, 3)).pow(1 / 3)),
    "log-sum-exp": pooled(lambda x: x.flatten(2).logsumexp(2)),
    "tokens": (Do(lambda x: x.flatten(2).transpose(1, 2)), nn.Linear(8, 3), Do(lambda x: x.sum(1))),
    "convolutions": (nn.AvgPool2d(6), nn.Conv2d(8, 8, 1), nn.Hardswish(), nn.Conv2d(8, 3, 1), nn.Flatten()),
    "whole window": (nn.Conv2d(8, 3, 6), nn.Flatten()),
}


@pytest.mark.parametrize(
    ("name", "opset"),
    [*((name, 17) for name in HEADS), ("GELU", 20), ("GELU by tanh", 20), ("Mish", 18), ("layer norm", 13)],
)
def test_heads(name, opset, tmp_path):
    network = small(*HEADS[name])
    layer = "3" if name == "generalised mean" else None  # its clamp and its power are feature maps too
    check(export(network, tmp_path / "m.onnx", opset_version=opset), network, network[0], pictures(6), layer=layer)


DEEPER = {
    "strided": nn.Conv2d(8, 8, 3, 2),
    "grouped and dilated": nn.Conv2d(8, 8, 2, 1, 1, dilation=2, groups=4),
    "padded the same": nn.Conv2d(8, 8, 4, padding="same"),
    "mirrored padding": nn.Conv2d(8, 8, 3, padding=1, padding_mode="reflect"),
    "max pool": nn.MaxPool2d(3, 2, 1),
    "average pool": nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
    "average pool with padding": nn.AvgPool2d(3, 2, 1),
    "batch norm": nn.BatchNorm2d(8),
    "group norm": nn.Sequential(nn.GroupNorm(2, 8), nn.ReLU()),
    "squeeze and excite": Do(lambda x, gate: x * gate(x.mean((2, 3), keepdim=True)).sigmoid(), nn.Conv2d(8, 8, 1)),
}


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("name", DEEPER)
def test_an_earlier_layer(name, tmp_path):
    network = small(DEEPER[name], nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3))
    path = export(network, tmp_path / "m.onnx")
    check(
        path,
        network,
        network[0],
        pictures(6),
        layer=next(n.name for n in onnx.load(path).graph.node if n.op_type == "Tanh"),
    )


@pytest.mark.parametrize(("name", "layer"), [("mobilenetv2", "bn2"), ("mobilenetv3", "blocks"), ("resnet50", "layer4")])
def test_pretrained_networks(name, layer, tmp_path):
    network = timm.create_model(backbones.NAMES[name], num_classes=3)
    network.load_state_dict(backbones.pretrained(name, None).state_dict(), strict=False)
    images, scale = pictures(2, 96), {"mean": MEAN, "std": STD}
    path = export(network.eval(), tmp_path / "m.onnx", (3, 96, 96))
    result = check(path, network, getattr(network, layer), images, tensor(images, **scale), **scale)
    assert result.card.layer_size[1:] == (3, 3)


@pytest.mark.parametrize(
    ("outputs", "squash"), [(1, nn.Identity()), (1, nn.Sigmoid()), (2, nn.Softmax(1)), (2, nn.LogSoftmax(1))]
)
def test_the_logit_is_used_whatever_squashes_it(outputs, squash, tmp_path):
    network, images = small(nn.Flatten(), nn.Linear(288, outputs)), pictures(12)
    network[2].bias.data -= network(tensor(images)).mean(0)
    result = check(
        export(nn.Sequential(network, squash), tmp_path / "m.onnx"), network, network[0], images, classes="OK,NOK"
    )
    assert set(result.images["predicted_label"]) == {"OK", "NOK"}


def test_channels_last_grey_and_bgr(tmp_path):
    network, images = small(), pictures()
    last = nn.Sequential(Do(lambda x: x.permute(0, 3, 1, 2)), network)
    check(export(last, tmp_path / "m.onnx", (24, 24, 3)), network, network[0], images)
    check(export(network, tmp_path / "m.onnx"), network, network[0], images, tensor(images).flip(1), channels="bgr")
    grey, single = pictures(colour=False), small(channels=1)
    check(tmp_path / "m.onnx", network, network[0], grey, tensor(grey).expand(-1, 3, -1, -1), channels=None)
    luma = (tensor(images) * torch.tensor([0.299, 0.587, 0.114]).view(3, 1, 1)).sum(1, keepdim=True)
    check(export(single, tmp_path / "m.onnx", (1, 24, 24)), single, single[0], images, luma, channels=None)


def test_a_feature_map_with_channels_last(tmp_path):
    turned = nn.Sequential(Do(lambda x: x.permute(0, 2, 3, 1)), nn.LayerNorm(8))
    back = Do(lambda x: x.permute(0, 3, 1, 2))
    network = small(turned, back, Do(lambda x: x.amax((2, 3))), nn.Linear(8, 3))
    check(export(network, tmp_path / "m.onnx"), network, back, pictures())


def test_a_fixed_batch_of_one_and_several_outputs(tmp_path):
    network = small(Do(lambda x: x.reshape(1, 288) if len(x) == 1 else x.flatten(1)), nn.Linear(288, 3))
    several = Do(lambda x, own: (own[0](x), own(x), own(x).softmax(1), own(x).argmax(1)), network)
    check(export(several, tmp_path / "m.onnx", batch=False), network, network[0], pictures())
    path = export(
        Do(lambda x, own: (own(x), -own(x)), network), tmp_path / "two.onnx", output_names=["scores", "others"]
    )
    with pytest.raises(InputError, match="--output"):
        flawlens.audit(path, pictures(), classes="a,b,c", **PLAIN)
    check(path, network, network[0], pictures(), output="scores")


def test_a_model_saved_in_training_mode(tmp_path):
    network = small(*dense(nn.BatchNorm1d(8), nn.Dropout()))
    state = {name: values.clone() for name, values in network.state_dict().items()}
    with pytest.warns():
        torch.onnx.export(
            network,
            (tensor(pictures()),),
            tmp_path / "m.onnx",
            input_names=["x"],
            dynamic_axes={"x": [0]},
            dynamo=False,
            training=torch.onnx.TrainingMode.TRAINING,
            do_constant_folding=False,
        )
    network.load_state_dict(state)
    model = onnx.load(tmp_path / "m.onnx")
    for weights in model.graph.initializer:  # tracing moved the batch statistics
        weights.CopyFrom(onnx.numpy_helper.from_array(state[weights.name].numpy(), weights.name))
    onnx.save(model, tmp_path / "m.onnx")
    assert "training mode" in repr(check(tmp_path / "m.onnx", network, network[0], pictures()))


def test_a_module_is_taken_as_it_is_and_left_so():
    network = small(*dense(nn.ReLU(inplace=True), nn.BatchNorm1d(8), nn.Dropout())).train()
    result = flawlens.audit(network, pictures(), classes="a,b,c", **PLAIN)
    assert all(module.training and not module._forward_hooks for module in network.modules())
    maps, _ = grad_cam(network, network[0], tensor(pictures()))
    assert np.abs(np.array(list(result.heatmaps().values())) - maps).max() < 1e-3
    assert b"site-packages" not in result.inspector.graph.data


@pytest.mark.parametrize("name", ["max", "layer norm", "some columns"])
def test_a_batch_in_bare_onnxruntime_gives_what_single_images_give(name, tmp_path):
    images = pictures(5)
    result = flawlens.audit(
        export(small(*HEADS[name]), tmp_path / "m.onnx"),
        images,
        classes="a,b,c",
        **PLAIN,
        export=True,
        out=tmp_path / "out",
    )
    onnx.checker.check_model(tmp_path / "out/inspector.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "out/inspector.onnx")
    heatmaps, labels = session.run(["heatmap", "label"], {"image": np.stack(list(images.values()))})
    assert np.allclose(heatmaps, list(result.heatmaps().values()), atol=1e-4)
    assert list(labels) == list(result.images["predicted_label"])


def test_a_head_that_cannot_be_differentiated_is_refused_by_name(tmp_path):
    path = export(small(*dense(Do(lambda x: x.cumsum(1)))), tmp_path / "m.onnx")
    with pytest.raises(InputError, match="CumSum"):
        flawlens.audit(path, pictures(), classes="a,b,c", **PLAIN)


def test_an_empty_heatmap_has_ratio_zero_and_is_counted(tmp_path):
    network = small(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2))
    network[-1].weight.data.fill_(-1)
    result = flawlens.audit(export(network, tmp_path / "m.onnx"), pictures(), classes="a,b", **PLAIN)
    assert result.images["red_ratio"].to_list() == [0] * 3 and result.to_dict()["empty_heatmaps"] == 3


@pytest.mark.parametrize("ending", [lambda z: z.sigmoid()[:, 0], lambda z: z.sigmoid().clamp(1e-6, 1).double()])
def test_a_probability_that_is_picked_or_clipped_is_still_undone(ending, tmp_path):
    network = small(nn.Flatten(), nn.Linear(288, 1))
    check(
        export(nn.Sequential(network, Do(ending)), tmp_path / "m.onnx"), network, network[0], pictures(6), classes="a,b"
    )


@pytest.mark.parametrize(
    "ending", [lambda z: z.softmax(1)[:, 1], lambda z: 100 * z.softmax(1), lambda z: z.exp() / z.exp().sum(1, True)]
)
def test_a_probability_is_never_taken_for_a_logit(ending, tmp_path):
    network = small(nn.Flatten(), nn.Linear(288, 2))
    path = export(nn.Sequential(network, Do(ending)), tmp_path / "m.onnx")
    with pytest.raises(InputError, match="--output, probably") as error:
        flawlens.audit(path, pictures(), classes="a,b", **PLAIN)
    check(
        path,
        network,
        network[0],
        pictures(6),
        classes="a,b",
        output=str(error.value).split("probably ")[1].split(",")[0],
    )


def test_an_input_of_bytes(tmp_path):
    network = small()
    with pytest.warns():
        example = (torch.zeros(1, 3, 24, 24, dtype=torch.uint8),)
        torch.onnx.export(
            nn.Sequential(Do(lambda x: x.float() / 255), network), example, tmp_path / "m.onnx", dynamo=False
        )
    check(tmp_path / "m.onnx", network, network[0], pictures(), std=0.00392157)
    with pytest.raises(InputError, match="takes bytes"):
        flawlens.audit(tmp_path / "m.onnx", pictures(), classes="a,b,c", **PLAIN)
