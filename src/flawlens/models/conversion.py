"""Networks in any supported form, as ONNX."""

import copy
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx

from flawlens.errors import InputError, extra, reading
from flawlens.models.graph import OPSET, Builder

_PICKLES = (".pt", ".pth", ".ckpt", ".pkl")


def from_file(path: Path) -> onnx.ModelProto:
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        raise InputError(
            f"{path}: a PyTorch file needs the code that built it. Export it with torch.onnx.export, "
            "or pass the module itself to the Python function."
        )
    if not path.is_file() or path.name == "saved_model.pb":
        problem = (
            "a SavedModel or a folder. Give an .onnx, frozen .pb, .keras or .h5 file"
            if path.exists()
            else "no such file"
        )
        raise InputError(f"{path}: {problem}.")
    if suffix in (".pb", ".keras", ".h5", ".hdf5"):
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        with extra("tensorflow"):
            import tf2onnx  # noqa: F401
        with reading(f"{path} cannot be converted", Exception), _quiet("tf2onnx", "tensorflow"):
            return _frozen(path) if suffix == ".pb" else from_keras(_keras(path))
    with reading(f"{path} is no whole ONNX file", Exception):
        return onnx.load(path, format="protobuf")


def _frozen(path: Path) -> onnx.ModelProto:
    import tensorflow as tf
    import tf2onnx

    frozen = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    read = {name.lstrip("^").partition(":")[0] for node in frozen.node for name in node.input}
    ends = [node.name for node in frozen.node if node.name not in read and node.input and node.op != "NoOp"]
    for node in frozen.node:
        if node.op == "Placeholder" and node.attr["dtype"].type == tf.bool:  # the switch for training
            with tf.Graph().as_default():
                node.CopyFrom(tf.constant(False, name=node.name).op.node_def)
    inputs = [f"{node.name}:0" for node in frozen.node if node.op == "Placeholder"]
    return _mended(tf2onnx.convert.from_graph_def(frozen, None, inputs, [f"{name}:0" for name in ends], opset=OPSET)[0])


def _keras(path: Path) -> Any:
    """Neither loader may run the code that a file can hold."""
    import keras

    if path.suffix.lower() == ".keras":
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    import h5py
    import tf_keras

    with h5py.File(path) as file:
        version, layers = str(file.attrs.get("keras_version", "2")), str(file.attrs.get("model_config", ""))
    if not layers or '"Lambda"' in layers:
        holds = "a Lambda layer, which is code" if layers else "only weights"
        raise InputError(f"{path}: it holds {holds}. Load it in Python, and pass the model itself to the function.")
    return (keras.saving if version.startswith("3") else tf_keras.models).load_model(str(path), compile=False)


def from_keras(model: Any) -> onnx.ModelProto:
    with extra("tensorflow"):
        import tensorflow as tf
        import tf2onnx
        from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    inputs = [tf.TensorSpec(each.shape, each.dtype, f"input_{at}") for at, each in enumerate(model.inputs)]
    infer = tf.function(lambda *given: model(given if len(given) > 1 else given[0], training=False))
    with reading(f"{model.name} cannot be converted", Exception), _quiet("tf2onnx", "tensorflow"):
        # The converter's own freezing takes the constants of a Normalization layer for inputs.
        frozen = convert_variables_to_constants_v2(infer.get_concrete_function(*inputs), aggressive_inlining=True)
        ends = ([tensor.name for tensor in side] for side in (frozen.inputs, frozen.outputs))
        return _mended(tf2onnx.convert.from_graph_def(frozen.graph.as_graph_def(), None, *ends, opset=OPSET)[0])


def _mended(model: onnx.ModelProto) -> onnx.ModelProto:
    """TensorFlow's GELU uses Erfc, which ONNX lacks and the converter leaves as it is."""
    g = Builder("erfc")
    for node in model.graph.node:
        if node.op_type == "Erfc":
            g.rename(g.Sub(1.0, g.Erf(node.input[0])), node.output[0])
        else:
            g.nodes.append(copy.copy(node))
    del model.graph.node[:]
    model.graph.node.extend(g.nodes)
    model.graph.initializer.extend(g.constants)
    return model


def from_torch(module: Any, channels: int, width: int, height: int) -> Any:
    """The module itself stays as it is: its mode, its device and its hooks."""
    with extra("train"):
        import onnxscript  # noqa: F401
        import torch

    example, any_batch = torch.zeros(2, channels, height, width), ({0: torch.export.Dim.AUTO},)
    failure = f"The module cannot be exported for {channels} channels of {width} x {height} pixels"
    with reading(failure, Exception), _quiet("torch.onnx", "onnxscript", "onnx_ir"):
        own = copy.deepcopy(module).to("cpu", torch.float32).eval()
        program = torch.onnx.export(
            own, (example,), dynamic_shapes=any_batch, opset_version=OPSET, dynamo=True, verbose=False
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return model


@contextmanager
def _quiet(*names: str) -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
