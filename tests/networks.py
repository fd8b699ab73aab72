"""Small networks written by hand as ONNX graphs, and images for them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

PLAIN = {"mean": 0, "std": 1, "channels": "rgb"}


def pictures(count=3, side=24, colour=True, seed=0):
    rng = np.random.default_rng(seed)
    shape = (side, side, 3) if colour else (side, side)
    return {f"{number}.png": rng.integers(0, 256, shape, dtype=np.uint8) for number in range(count)}


def layer(operator, *weights, **attributes):
    return operator, weights, attributes


def sequential(path, shape, layers, opset=17, kind=onnx.TensorProto.FLOAT):
    """Save layers that each take the output of the one before. `shape` is one image's; the tensors are t1, t2..."""
    nodes = []
    constants = []
    tensor = "image"
    for number, (operator, weights, attributes) in enumerate(layers, start=1):
        names = [f"w{number}_{place}" for place in range(len(weights))]
        for name, values in zip(names, map(np.asarray, weights), strict=True):
            constants.append(numpy_helper.from_array(np.float32(values) if values.dtype == float else values, name))
        nodes.append(helper.make_node(operator, [tensor, *names], [f"t{number}"], f"layer{number}", **attributes))
        tensor = f"t{number}"
    inputs = [helper.make_tensor_value_info("image", kind, ["batch", *shape])]
    outputs = [helper.make_tensor_value_info(tensor, onnx.TensorProto.FLOAT, ["batch", "classes"])]
    graph = helper.make_graph(nodes, "network", inputs, outputs, constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8), path)
    return path


def body(channels=3):
    """Two layers that give 8 maps of 6 x 6 from 24 px."""
    weights = np.random.default_rng(0).normal(0, 0.4, (8, channels, 4, 4))
    return [layer("Conv", weights, strides=[4, 4]), layer("Tanh")]


def dense(inputs, outputs):
    return layer("Gemm", np.random.default_rng(1).normal(0, inputs**-0.5, (inputs, outputs)))


def small(path):
    """Random weights, from 24 px in colour to 3 classes."""
    return sequential(path, (3, 24, 24), [*body(), layer("GlobalAveragePool"), layer("Flatten"), dense(8, 3)])


def spot_finder(path, weight=-1.0):
    """A network set by hand that rejects a dark spot, or with a positive `weight` a bright mark. Its input is 64 px."""
    bias = 0.35 if weight < 0 else -0.7
    layers = [
        layer("Conv", np.full((1, 1, 4, 4), weight / 16), [bias], strides=[4, 4]),
        layer("Relu"),
        layer("GlobalMaxPool"),
        layer("Flatten"),
        layer("Gemm", [[200.0]], [-2.0]),
    ]
    return sequential(path, (1, 64, 64), layers)


def grey_scorer(path, classes):
    """From 8 px of grey. The second class's logit is (grey - 128) / 10, and a third is never predicted."""
    layers = [
        layer("Conv", np.full((1, 1, 4, 4), 255 / 16), [-128.0], strides=[4, 4]),
        layer("GlobalAveragePool"),
        layer("Flatten"),
        layer("Gemm", [[0.0, 0.1, 0.1][:classes]], [0.0, 0.0, -1.0][:classes]),
    ]
    return sequential(path, (1, 8, 8), layers)
