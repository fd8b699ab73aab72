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
    with GradCAM(network, [getattr(network, layer)]) as peer:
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
    for name, layer in (("mobilenetv2", "bn2"), ("resnet50", "layer4")):
        network = timm.create_model(backbones.NAMES[name], pretrained=True, num_classes=2).eval()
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
