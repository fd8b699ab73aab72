"""A user's ONNX graph, checked and made ready for inference."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import onnx
from onnx import helper, inliner, numpy_helper, version_converter

from flawlens.errors import InputError, reading
from flawlens.models import graph
from flawlens.words import listing

#: The axes of a tensor that hold the batch, the channels, the rows and the columns.
AxisOrder: TypeAlias = tuple[int, ...]
CHANNELS_FIRST: AxisOrder = (0, 1, 2, 3)
CHANNELS_LAST: AxisOrder = (0, 3, 1, 2)

PREFIX = "network/"  #: of the tensors that are added or renamed here

_GREY_OR_COLOUR = (1, 3)
_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


@dataclass(frozen=True, kw_only=True)
class Network:
    """A graph whose only input is a batch of images, as float32. A size is None where any will do."""

    model: onnx.ModelProto
    where: str
    axis_order: AxisOrder
    batch: int | None
    channels: int
    height: int | None
    width: int | None
    takes_bytes: bool  #: the user's graph does, so its input is rounded to them
    was_training: bool  #: it was saved with dropout or batch statistics on

    @classmethod
    def of(cls, model: onnx.ModelProto, where: str, reserved: Collection[str]) -> Self:
        """The model may be changed. None of its tensors keeps a `reserved` name."""
        _unzip_scores(model)
        model = _upgraded(model, where)
        image = _image_input(model, where)
        takes_bytes = _takes_bytes(image, where)
        sizes = [axis.dim_value if axis.dim_value > 0 else None for axis in image.type.tensor_type.shape.dim]
        axis_order = _axis_order(sizes, where)
        batch, channels, height, width = (sizes[axis] for axis in axis_order)
        assert channels

        if takes_bytes:
            _round_to_bytes(model, image)
        for stale in (model.graph.input, model.graph.value_info, model.metadata_props):
            del stale[:]
        model.graph.input.append(image)
        _rename(model, reserved)
        was_training = _stop_training(model)
        _refuse_randomness(model, where)
        return cls(
            model=model,
            where=where,
            axis_order=axis_order,
            batch=batch,
            channels=channels,
            height=height,
            width=width,
            takes_bytes=takes_bytes,
            was_training=was_training,
        )

    @property
    def input(self) -> str:
        return str(self.model.graph.input[0].name)

    @property
    def outputs(self) -> list[str]:
        return [output.name for output in self.model.graph.output]

    @property
    def from_channels_first(self) -> list[int]:
        """The permutation that turns a batch with channels first into this network's input."""
        return [int(axis) for axis in np.argsort(self.axis_order)]


def zipped_classes(model: onnx.ModelProto) -> list[str]:
    """The names, in order, under which a ZipMap gives the scores. Most models have none."""
    for node in model.graph.node:
        if node.op_type == "ZipMap":
            attributes = graph.attributes(node)
            texts = [name.decode(errors="replace") for name in attributes.get("classlabels_strings", ())]
            return texts or [str(number) for number in attributes.get("classlabels_int64s", ())]
    return []


def _unzip_scores(model: onnx.ModelProto) -> None:
    """Converters end a classifier with a ZipMap, which makes a dictionary of its scores. They stay a tensor."""
    for node in model.graph.node:
        if node.op_type == "ZipMap":
            node.CopyFrom(helper.make_node("Identity", node.input, node.output))
    for tensor in (*model.graph.output, *model.graph.value_info):
        if tensor.type.sequence_type.elem_type.HasField("map_type"):
            tensor.type.CopyFrom(helper.make_tensor_type_proto(graph.FLOAT, None))


def _upgraded(model: onnx.ModelProto, where: str) -> onnx.ModelProto:
    """The model with no functions of its own, and in versions that our nodes can join."""
    with reading(where, RuntimeError, onnx.checker.ValidationError, version_converter.ConvertError):
        if model.functions:
            model = inliner.inline_local_functions(model)
        versions = [opset.version for opset in model.opset_import if opset.domain in graph.STANDARD_DOMAINS]
        if max(versions, default=0) < graph.OPSET:
            model = version_converter.convert_version(model, graph.OPSET)
    model.ir_version = max(model.ir_version, graph.IR_VERSION)
    return model


def _image_input(model: onnx.ModelProto, where: str) -> onnx.ValueInfoProto:
    """A copy of the one input. Old files list their weights as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [tensor for tensor in model.graph.input if tensor.name not in weights]
    ranks = [len(tensor.type.tensor_type.shape.dim) for tensor in inputs]
    if ranks != [4]:
        found = listing(f"{tensor.name} ({rank} axes)" for tensor, rank in zip(inputs, ranks, strict=True))
        raise InputError(f"{where}: a model must have one input, a batch of images with 4 axes. This has {found}.")
    return helper.make_value_info(inputs[0].name, inputs[0].type)


def _takes_bytes(image: onnx.ValueInfoProto, where: str) -> bool:
    dtype = helper.tensor_dtype_to_np_dtype(image.type.tensor_type.elem_type)
    if dtype not in (np.float32, np.uint8):
        raise InputError(f"{where}: its input is {dtype}. Export the model for float32 or uint8 images.")
    return bool(dtype == np.uint8)


def _axis_order(sizes: list[int | None], where: str) -> AxisOrder:
    batch, second, _, last = sizes
    channels_first = second in _GREY_OR_COLOUR
    channels_last = last in _GREY_OR_COLOUR
    if channels_first == channels_last or batch not in (None, 1):
        shape = " x ".join(str(size or "any") for size in sizes)
        raise InputError(
            f"{where}: its input is {shape}. Export it for a batch of 1 or any size, "
            "with 1 or 3 channels first or last."
        )
    return CHANNELS_FIRST if channels_first else CHANNELS_LAST


def _round_to_bytes(model: onnx.ModelProto, image: onnx.ValueInfoProto) -> None:
    """Make the input one of floats, as a recipe gives them, and turn those into the bytes that the graph takes."""
    floats = f"{PREFIX}bytes"
    rounded = f"{PREFIX}whole"
    model.graph.node.insert(0, helper.make_node("Round", [floats], [rounded]))
    model.graph.node.insert(1, helper.make_node("Cast", [rounded], [image.name], to=graph.UINT8))
    image.name = floats
    image.type.tensor_type.elem_type = graph.FLOAT


def _rename(model: onnx.ModelProto, reserved: Collection[str]) -> None:
    def free(name: str) -> str:
        return PREFIX + name if name in reserved else name

    for node in model.graph.node:
        node.input[:] = [free(name) for name in node.input]
        node.output[:] = [free(name) for name in node.output]
    for tensor in (*model.graph.input, *model.graph.output, *model.graph.initializer):
        tensor.name = free(tensor.name)


def _stop_training(model: onnx.ModelProto) -> bool:
    """Switch off dropout and batch statistics, and say whether any was on."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"}
    was_on = False
    for node in model.graph.node:
        if node.op_type == "Dropout":
            switches = [constants[name] for name in node.input[2:] if name in constants]
            was_on |= any(numpy_helper.to_array(switch) for switch in switches)
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output[:1]))
        for attribute in node.attribute:
            if attribute.name == "training_mode" and attribute.i:
                was_on = True
                attribute.i = 0
                del node.output[1:]  # the running statistics
    return was_on


def _refuse_randomness(model: onnx.ModelProto, where: str) -> None:
    random = _RANDOM.intersection(node.op_type for node in model.graph.node)
    if random:
        raise InputError(f"{where}: it draws random numbers ({listing(random)}). Export it in inference mode.")
