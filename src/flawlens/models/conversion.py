"""Networks in any supported form, as ONNX."""

import copy
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

import onnx

from flawlens.errors import InputError, extra, reading
from flawlens.inputs import PICKLES
from flawlens.models.graph import OPSET, Builder

if TYPE_CHECKING:
    import keras
    import tensorflow as tf
    import torch

_TENSORFLOW_FILES = (".pb", ".keras", ".h5", ".hdf5")
_TENSORFLOW_LOGGERS = ("tf2onnx", "tensorflow")


def from_file(path: Path) -> onnx.ModelProto:
    suffix = path.suffix.lower()
    if suffix in PICKLES:
        raise InputError(
            f"{path}: a PyTorch file needs the code that built it. Export it with torch.onnx.export, "
            "or pass the module itself to the Python function."
        )
    if not path.exists():
        raise InputError(f"{path}: no such file.")
    if not path.is_file() or path.name == "saved_model.pb":
        raise InputError(f"{path}: a SavedModel or a folder. Give an .onnx, frozen .pb, .keras or .h5 file.")
    if suffix in _TENSORFLOW_FILES:
        return _from_tensorflow_file(path)
    with reading(f"{path} is no whole ONNX file", Exception):
        return onnx.load(path, format="protobuf")


def from_memory(network: object, width: int, height: int) -> onnx.ModelProto:
    """A PyTorch module, which is exported for images of this size, or a Keras model."""
    if hasattr(network, "named_modules"):
        module = cast("torch.nn.Module", network)
        return from_torch(module, _input_channels(module), width, height)
    if hasattr(network, "inputs"):
        return from_keras(network)
    kind = type(network).__name__
    raise InputError(f"The model must be a file, a PyTorch module or a built Keras model, not a {kind}.")


def from_torch(module: "torch.nn.Module", channels: int, width: int, height: int) -> onnx.ModelProto:
    """The module itself stays as it is: its mode, its device and its hooks."""
    with extra("train"):
        import onnxscript  # noqa: F401
        import torch

    example = torch.zeros(2, channels, height, width)  # a batch of 1 would be taken as fixed
    any_batch = {0: torch.export.Dim.AUTO}
    failure = f"The module cannot be exported for {channels} channels of {width} x {height} pixels"
    with reading(failure, Exception), _quiet("torch.onnx", "onnxscript", "onnx_ir"):
        copied = copy.deepcopy(module).to("cpu", torch.float32).eval()
        program = torch.onnx.export(
            copied, (example,), dynamic_shapes=(any_batch,), opset_version=OPSET, dynamo=True, verbose=False
        )
    assert program
    model: onnx.ModelProto = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return model


def _input_channels(module: "torch.nn.Module") -> int:
    """Those of the first convolution; colour if there is none."""
    for layer in module.modules():
        if type(layer).__name__.startswith("Conv2d"):
            return cast("torch.Tensor", layer.weight).shape[1]
    return 3


def from_keras(model: "keras.Model") -> onnx.ModelProto:
    with extra("tensorflow"):
        import tensorflow as tf
        import tf2onnx  # noqa: F401
        from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    specs = [tf.TensorSpec(tensor.shape, tensor.dtype, f"input_{index}") for index, tensor in enumerate(model.inputs)]
    infer = tf.function(lambda *given: model(given if len(given) > 1 else given[0], training=False))
    with reading(f"{model.name} cannot be converted", Exception), _quiet(*_TENSORFLOW_LOGGERS):
        # The converter's own freezing takes the constants of a Normalization layer for inputs.
        frozen = convert_variables_to_constants_v2(infer.get_concrete_function(*specs), aggressive_inlining=True)
        inputs = [tensor.name for tensor in frozen.inputs]
        outputs = [tensor.name for tensor in frozen.outputs]
        return _from_graph_def(frozen.graph.as_graph_def(), inputs, outputs)


def _from_tensorflow_file(path: Path) -> onnx.ModelProto:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with extra("tensorflow"):
        import tf2onnx  # noqa: F401
    with reading(f"{path} cannot be converted", Exception), _quiet(*_TENSORFLOW_LOGGERS):
        if path.suffix.lower() == ".pb":
            return _from_frozen_graph(path)
        return from_keras(_load_keras(path))


def _from_frozen_graph(path: Path) -> onnx.ModelProto:
    """Its inputs are its placeholders, and its outputs what no other node reads."""
    import tensorflow as tf

    frozen = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    for node in frozen.node:
        if node.op == "Placeholder" and node.attr["dtype"].type == tf.bool:  # the switch for training
            with tf.Graph().as_default():
                node.CopyFrom(tf.constant(False, name=node.name).op.node_def)
    read = {name.lstrip("^").partition(":")[0] for node in frozen.node for name in node.input}
    inputs = [f"{node.name}:0" for node in frozen.node if node.op == "Placeholder"]
    outputs = [f"{node.name}:0" for node in frozen.node if node.name not in read and node.input and node.op != "NoOp"]
    return _from_graph_def(frozen, inputs, outputs)


def _load_keras(path: Path) -> "keras.Model":
    """Neither loader may run the code that a file can hold."""
    import keras

    if path.suffix.lower() == ".keras":
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    import h5py
    import tf_keras

    with h5py.File(path) as file:
        version = str(file.attrs.get("keras_version", "2"))
        layers = str(file.attrs.get("model_config", ""))
    if not layers or '"Lambda"' in layers:
        holds = "a Lambda layer, which is code" if layers else "only weights"
        raise InputError(f"{path}: it holds {holds}. Load it in Python, and pass the model itself to the function.")
    loader = keras.saving if version.startswith("3") else tf_keras.models
    return loader.load_model(str(path), compile=False)


def _from_graph_def(frozen: "tf.compat.v1.GraphDef", inputs: list[str], outputs: list[str]) -> onnx.ModelProto:
    import tf2onnx

    model, _ = tf2onnx.convert.from_graph_def(frozen, None, inputs, outputs, opset=OPSET)
    return _without_erfc(model)


def _without_erfc(model: onnx.ModelProto) -> onnx.ModelProto:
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


@contextmanager
def _quiet(*logger_names: str) -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, logger_names)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
