"""Heatmaps per second beside the grad-cam package, on the same network and threads, and beside plain inference."""

import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from pytorch_grad_cam import GradCAM

import flawlens
from benchmarks.timing import fastest
from flawlens.classifier.networks import backbones
from flawlens.models import conversion
from flawlens.models.session import session
from flawlens.runtime.parallel import threads

SIDE = 128
_ROUNDS = 5
#: timm's name and the layer of each network.
_NETWORKS = {
    "mobilenetv2": (backbones.NAMES["mobilenetv2"], "bn2"),
    "resnet50": (backbones.NAMES["resnet50"], "layer4"),
    "deit-tiny": ("deit_tiny_patch16_224.fb_in1k", "blocks.11.norm1"),
}


def as_maps(values):
    """The peer wants a transformer's patches as a feature map."""
    return values if values.ndim == 4 else values[:, 1:].transpose(1, 2).unflatten(2, (SIDE // 16, -1))


def rested(work, runs):
    time.sleep(0.3)  # the threads of the one before spin for a while
    return fastest(work, runs)


def row(name, layer, batch, network, data, plain):
    pixels = np.random.default_rng(0).integers(0, 256, (batch, SIDE, SIDE, 3), dtype=np.uint8)
    scaled = np.ascontiguousarray(np.float32(pixels / 255).transpose(0, 3, 1, 2))
    inspector = session(data, threads(None))
    bare = session(plain, threads(None))
    feed = {bare.get_inputs()[0].name: scaled}
    runs = 60 if batch == 1 else 3
    rounds = []
    with GradCAM(network, [network.get_submodule(layer)], as_maps) as peer:
        for _ in range(_ROUNDS):
            ours = rested(lambda: inspector.run(None, {"image": pixels}), runs)
            theirs = rested(lambda: peer(torch.from_numpy(scaled), None), runs // 10 + 1)
            floor = rested(lambda: bare.run(None, feed), runs)
            rounds.append((ours, theirs, floor))
    ours, theirs, floor = np.min(rounds, axis=0)
    cells = (f"{1000 * seconds / batch:.2f}" for seconds in (ours, theirs, floor))
    print(f"| {name} | {batch} | {' | '.join(cells)} | {theirs / ours:.1f}x | {ours / floor - 1:+.0%} |", flush=True)


def main():
    torch.set_num_threads(threads(None))
    print("| Network | Batch | flawlens (ms) | grad-cam (ms) | Plain inference (ms) | Faster | Heatmap's cost |")
    print("|---|---|---|---|---|---|---|")
    for name, (timm_name, layer) in _NETWORKS.items():
        size = {"img_size": SIDE} if "patch" in timm_name else {}
        network = timm.create_model(timm_name, pretrained=True, num_classes=2, **size).eval()
        plain = conversion.from_torch(network, 3, SIDE, SIDE).SerializeToString()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(plain)
            blank = {"blank": np.zeros((SIDE, SIDE), np.uint8)}
            data = flawlens.audit(path, blank, classes="OK,NOK", mean=0, std=1, export=True).export
        for batch in (1, 32):
            row(name, layer, batch, network, data, plain)


if __name__ == "__main__":
    main()
