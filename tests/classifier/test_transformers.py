"""Heatmaps of vision transformers equal autograd's."""

from functools import partial

import numpy as np
import pytest

import flawlens
from flawlens.models.session import session
from tests.classifier.spreading import spread
from tests.conftest import optional
from tests.networks import PLAIN, pictures

pytestmark = pytest.mark.slow
torch = optional("torch")
timm = optional("timm")
torchvision = optional("torchvision")
optional("captum")

from tests.classifier.torch_networks import export, tensor  # noqa: E402

SHAPE = (32, 48)
VIT = partial(timm.create_model, img_size=SHAPE, patch_size=8, embed_dim=16, depth=2, num_heads=2, num_classes=3)
SWIN = {"img_size": SHAPE, "embed_dim": 8, "depths": (1, 2), "num_heads": (2, 2), "window_size": 2, "num_classes": 3}
#: How to make each, and the layer that its last attention reads.
NETWORKS = {
    "class token": (lambda: VIT("vit_tiny_patch16_224"), "blocks.1.norm1"),
    "pooled": (lambda: VIT("vit_tiny_patch16_224", global_pool="avg"), "blocks.1.norm1"),
    "attention pool": (lambda: VIT("vit_tiny_patch16_224", global_pool="map", class_token=False), "norm"),
    "registers": (lambda: VIT("vit_small_patch14_reg4_dinov2", init_values=1), "blocks.1.norm1"),
    "distilled": (lambda: VIT("deit_tiny_distilled_patch16_224"), "blocks.1.norm1"),
    "swin": (lambda: timm.create_model("swin_tiny_patch4_window7_224", **SWIN), "layers.1.blocks.1.norm1"),
    "torchvision": (
        lambda: torchvision.models.VisionTransformer(32, 8, 2, 2, 16, 16, num_classes=3),
        "encoder.layers.encoder_layer_1.ln_1",
    ),
}


def randomised(network):
    torch.manual_seed(0)
    for weights in network.parameters():
        if weights.ndim > 1:
            weights.data.normal_(0, 0.3)
    return network.eval()


def by_autograd(network, layer, pixels):
    """For patches of 8 px, which come after all other tokens."""
    seen = []
    with network.get_submodule(layer).register_forward_hook(lambda _module, _inputs, output: seen.append(output)):
        logits = network(pixels)
    (slopes,) = torch.autograd.grad(logits.amax(1).sum(), seen)
    rows, columns = (side // 8 for side in pixels.shape[2:])
    patches, slopes = (values.flatten(1, -2)[:, -rows * columns :] for values in (seen[0].detach(), slopes))
    maps = ((patches - patches.mean(1, keepdim=True)) * slopes).sum(2).relu().view(-1, rows, columns)
    return spread(maps.numpy(), pixels.shape[2:], (3.5, 8))


def check(model, network, target, shape=SHAPE, **options):
    images = {name: pixels[: shape[0], : shape[1]] for name, pixels in pictures(3, 48).items()}
    result = flawlens.audit(model, images, classes="a,b,c", **PLAIN | options)
    expected = by_autograd(network, target, tensor(images))
    assert expected.max() == 1
    assert np.abs(np.array(list(result.heatmaps().values())) - expected).max() < 2e-3
    (in_a_batch,) = session(result.inspector.graph.data).run(["heatmap"], {"image": np.stack(list(images.values()))})
    assert np.abs(in_a_batch - expected).max() < 2e-3


@pytest.mark.parametrize(("name", "opset"), [*((name, 17) for name in NETWORKS), ("class token", 20)])
def test_traced_exports(name, opset, tmp_path):
    make, layer = NETWORKS[name]
    network = randomised(make())
    shape = (32, 32) if name == "torchvision" else SHAPE
    check(export(network, tmp_path / "m.onnx", (3, *shape), opset_version=opset), network, layer, shape)


def test_a_module_and_an_earlier_block():
    """The newer exporter writes Split and Reshape where tracing writes Gather."""
    network = randomised(NETWORKS["class token"][0]())
    check(network, network, "blocks.0.norm1", layer="2")
