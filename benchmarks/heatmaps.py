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
from flawlens.classifier.networks import backbones, inspector
from flawlens.models import conversion
from flawlens.runtime.parallel import threads

SIDE, _ROUNDS = 128, 5


def rested(work, runs):
    time.sleep(0.3)  # the threads of the one before spin for a while
    return fastest(work, runs)


def row(name, layer, batch, network, data, plain):
    pixels = np.random.default_rng(0).integers(0, 256, (batch, SIDE, SIDE, 3), dtype=np.uint8)
    scaled = np.ascontiguousarray(np.float32(pixels / 255).transpose(0, 3, 1, 2))
    ours, bare = (inspector.session(model, threads(None)) for model in (data, plain))
    feed, runs = {bare.get_inputs()[0].name: scaled}, 60 if batch == 1 else 3
    with GradCAM(network, [getattr(network, layer)]) as peer:
        works = (
            (lambda: ours.run(None, {"image": pixels}), runs),
            (lambda: peer(torch.from_numpy(scaled), None), runs // 10 + 1),
            (lambda: bare.run(None, feed), runs),
        )
        own, theirs, floor = np.min([[rested(*work) for work in works] for _ in range(_ROUNDS)], axis=0)
    cells = (f"{1000 * seconds / batch:.2f}" for seconds in (own, theirs, floor))
    print(f"| {name} | {batch} | {' | '.join(cells)} | {theirs / own:.1f}x | {own / floor - 1:+.0%} |", flush=True)


def main():
    torch.set_num_threads(threads(None))
    print("| Network | Batch | flawlens (ms) | grad-cam (ms) | Plain inference (ms) | Faster | Heatmap's cost |")
    print("|---|---|---|---|---|---|---|")
    for name, layer in (("mobilenetv2", "bn2"), ("resnet50", "layer4")):
        network = timm.create_model(backbones.NAMES[name], pretrained=True, num_classes=2).eval()
        plain = conversion.from_torch(network, 3, SIDE, SIDE).SerializeToString()
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model.onnx")).write_bytes(plain)
            blank = {"blank": np.zeros((SIDE, SIDE), np.uint8)}
            data = flawlens.audit(path, blank, classes="OK,NOK", mean=0, std=1, export=True).export
        for batch in (1, 32):
            row(name, layer, batch, network, data, plain)


if __name__ == "__main__":
    main()
