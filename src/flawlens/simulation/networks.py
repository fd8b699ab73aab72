"""Tiny networks that stand for a user's own, for the plates. They take grey pixels scaled to 0-1."""

from pathlib import Path

import numpy as np
from onnx import helper

from flawlens.models import graph
from flawlens.models.graph import FLOAT, Builder
from flawlens.simulation.plates import SIDE

_INPUT = "image"


def classifier(path: str | Path) -> Path:
    """Write one that has learnt the shortcut: it rejects a bright mark. It gives the logits of OK and NOK."""
    g = Builder("classifier")
    marks = g.Relu(g.Conv(_INPUT, np.full((1, 1, 8, 8), 1 / 64, np.float32), [-0.65], strides=[2, 2]))
    logits = g.Gemm(g.Flatten(g.GlobalMaxPool(marks)), [[0.0, 40.0]], [2.0, 0.0])
    return _write(path, g, logits, [1, 2])


def segmenter(path: str | Path) -> Path:
    """Write one that marks dark spots. It gives each pixel's logits of background and spot."""
    g = Builder("segmenter")
    smooth = g.AveragePool(_INPUT, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    darkness = g.Sub(g.GlobalAveragePool(_INPUT), smooth)
    logits = g.Conv(darkness, np.array([0, 60], np.float32).reshape(2, 1, 1, 1), [6.0, 0.0])
    return _write(path, g, logits, [1, 2, SIDE, SIDE])


def _write(path: str | Path, g: Builder, logits: str, shape: list[int]) -> Path:
    g.rename(logits, "logits")
    image = helper.make_tensor_value_info(_INPUT, FLOAT, [1, 1, SIDE, SIDE])
    model = graph.model(g, [image], [helper.make_tensor_value_info("logits", FLOAT, shape)])
    with Path(path).open("xb") as file:  # never over a real model
        file.write(model.SerializeToString())
    return Path(path)
