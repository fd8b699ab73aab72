"""Tiny detectors, written by hand as ONNX graphs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from flawlens.models.detectors.opening import open_detector
from flawlens.models.graph import Builder
from flawlens.options import ModelOptions

PLAIN = {"mean": 0, "std": 1}


def opened(source, **options):
    return open_detector(source, ModelOptions.among(options))


def save(path, shape, answer, metadata=None, dtype=np.float32):
    """`answer` gets a builder and the input, and gives the outputs by name: tensors or constant arrays."""
    g = Builder("g")
    outputs = answer(g, "images")
    for name, tensor in outputs.items():
        g.rename(g.Identity(tensor), name)
    image = helper.make_tensor_value_info("images", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
    graph = helper.make_graph(
        g.nodes, "g", [image], list(map(helper.make_empty_tensor_value_info, outputs)), g.constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def constant(path, shape, metadata=None, dtype=np.float32, **outputs):
    arrays = {name: np.asarray(values) for name, values in outputs.items()}
    arrays = {name: np.float32(values) if values.dtype == float else values for name, values in arrays.items()}
    return save(path, shape, lambda g, _: arrays, metadata, dtype)


def described(task="detect", names=("dent", "crack"), size=(64, 64), **more):
    return {"task": task, "names": dict(enumerate(names)), "imgsz": list(size), "stride": 32, **more}


def spot_yolo(path, shape=(1, 3, 64, 64), dtype=np.float32):
    """A raw head of one class. Each cell of 8 px is a box, which scores how dark its first channel is."""

    def answer(g, image):
        first = g.Gather(g.Cast(image, to=onnx.TensorProto.FLOAT), [0], axis=1)
        cells = g.AveragePool(first, kernel_shape=[8, 8], strides=[8, 8])
        scores = g.Relu(g.Sub(1.0, g.Mul(cells, 2.5)))
        ones = g.Add(g.Mul(scores, 0.0), 1.0)
        x, y = (g.Sub(g.Mul(g.CumSum(ones, axis), 8.0), 4.0) for axis in (3, 2))
        side = g.Mul(ones, 8.0)
        return {"output0": g.Reshape(g.Concat(x, y, side, side, scores, axis=1), [0, 5, -1])}

    size = [side if isinstance(side, int) else 64 for side in shape[2:]]
    return save(path, shape, answer, described(names=["dent"], size=size), dtype)


def segmenter(path, then=lambda g, logits: logits, shape=("n", 3, "h", "w"), name="out"):
    """Logits of the background, of what is dark and of what is bright."""
    weights = np.float32([0, -20, 20]).reshape(3, 1, 1, 1).repeat(3, axis=1) / 3

    def answer(g, image):
        return {name: then(g, g.Conv(image, weights, np.float32([0, 5, -15])))}

    return save(path, shape, answer)


def plate(*spots, size=(64, 64)):
    """A grey picture. A spot is x, y, width, height and its value."""
    pixels = np.full(size[::-1], 128, np.uint8)
    for x, y, width, height, value in spots:
        pixels[y : y + height, x : x + width] = value
    return pixels


def with_external_weights(path):
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    onnx.save(model, path, save_as_external_data=True, location="weights.data", size_threshold=0)
    return path
