"""A user's network: its input, its logits and its feature maps, found by running it once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import helper, inliner, version_converter

from flawlens.classifier.networks import inspector
from flawlens.classifier.networks.derivative import RESHAPES, flowing
from flawlens.errors import InputError, reading
from flawlens.models import graph
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing

CHANNELS_FIRST, CHANNELS_LAST = (0, 1, 2, 3), (0, 3, 1, 2)  #: where batch, channel, row and column are

_SQUASHES = ("Softmax", "LogSoftmax", "Sigmoid")
_SLIDING = ("Conv", "MaxPool", "AveragePool", "FusedConv")
_RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")


@dataclass(frozen=True)
class Network:
    """A graph for inference, with one image as its only input."""

    model: onnx.ModelProto
    where: str
    layout: tuple[int, ...]
    shape: tuple[int | None, ...]  #: batch, channels, rows and columns; None where any will do
    takes_bytes: bool
    notes: tuple[str, ...]

    @classmethod
    def of(cls, model: onnx.ModelProto, where: str) -> "Network":
        with reading(where, RuntimeError, onnx.checker.ValidationError, version_converter.ConvertError):
            model = inliner.inline_local_functions(model) if model.functions else model
            if (
                max((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=0)
                < graph.OPSET
            ):
                model = version_converter.convert_version(model, graph.OPSET)
        weights = {each.name for each in model.graph.initializer}
        inputs = [each for each in model.graph.input if each.name not in weights]
        if len(inputs) != 1 or len(inputs[0].type.tensor_type.shape.dim) != 4:
            found = listing(f"{each.name} ({len(each.type.tensor_type.shape.dim)} axes)" for each in inputs)
            raise InputError(f"{where}: a classifier has one input, a batch of images with 4 axes. This has {found}.")
        kind = helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type)
        if kind not in (np.float32, np.uint8):
            raise InputError(f"{where}: its input is {kind}. Export the model for float32 or uint8 images.")
        sizes = [axis.dim_value if axis.dim_value > 0 else None for axis in inputs[0].type.tensor_type.shape.dim]
        if (sizes[1] in (1, 3)) == (sizes[3] in (1, 3)) or sizes[0] not in (None, 1):
            raise InputError(
                f"{where}: its input is {' x '.join(str(size or 'any') for size in sizes)}. Export it for a batch of 1 "
                "or any size, with 1 or 3 channels first or last."
            )
        layout = CHANNELS_FIRST if sizes[1] in (1, 3) else CHANNELS_LAST
        image = helper.make_value_info(inputs[0].name, inputs[0].type)
        if kind == np.uint8:
            model.graph.node.insert(
                0, helper.make_node("Cast", ["network/whole"], [image.name], to=onnx.TensorProto.UINT8)
            )
            model.graph.node.insert(0, helper.make_node("Round", ["network/bytes"], ["network/whole"]))
            image.name, image.type.tensor_type.elem_type = "network/bytes", graph.FLOAT
        for stale in (model.graph.input, model.graph.value_info, model.metadata_props):
            del stale[:]
        model.graph.input.append(image)
        model.ir_version = max(model.ir_version, 8)
        _avoid(model, {inspector.INPUT, *inspector.OUTPUTS})
        notes = ("It was saved in training mode, and is run in inference mode.",) * _stop_training(model)
        if random := {node.op_type for node in model.graph.node}.intersection(_RANDOM):
            raise InputError(f"{where}: it draws random numbers ({listing(random)}). Export it in inference mode.")
        return cls(model, where, layout, tuple(sizes[axis] for axis in layout), kind == np.uint8, notes)

    @property
    def input(self) -> str:
        return str(self.model.graph.input[0].name)


def _avoid(model: onnx.ModelProto, taken: set[str]) -> None:
    """Rename the tensors whose names an inspector needs for its own."""
    own = model.graph
    for names in (side for node in own.node for side in (node.input, node.output)):
        names[:] = [f"network/{name}" if name in taken else name for name in names]
    for tensor in (*own.input, *own.output, *own.initializer):
        tensor.name = f"network/{tensor.name}" if tensor.name in taken else tensor.name


def _stop_training(model: onnx.ModelProto) -> bool:
    """Switch off dropout and batch statistics, and say whether any was on."""
    on = False
    values = {each.name: each for each in model.graph.initializer}
    values |= {node.output[0]: node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"}
    for node in model.graph.node:
        if node.op_type == "Dropout":
            on |= any(name in values and bool(onnx.numpy_helper.to_array(values[name])) for name in node.input[2:])
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output[:1]))
        for mode in (each for each in node.attribute if each.name == "training_mode" and each.i):
            on, mode.i = True, 0
            del node.output[1:]
    return on


@dataclass(frozen=True)
class Anatomy:
    """What one run on an image of this size shows of a network."""

    network: Network
    width: int
    height: int

    @cached_property
    def nodes(self) -> list[onnx.NodeProto]:
        own = self.network.model.graph
        return graph.needed(own.node, (each.name for each in own.output))[0]

    @cached_property
    def trace(self) -> dict[str, Array]:
        """The value of every tensor."""
        network, model = self.network, self.network.model
        ends = len(model.graph.output)
        names = [name for node in self.nodes for name in node.output if name]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        data = model.SerializeToString()
        del model.graph.output[ends:]
        shape = np.array([1, network.shape[1], self.height, self.width])[np.argsort(network.layout)]
        image = np.random.default_rng(0).random(tuple(shape), dtype=np.float32)
        with reading(f"{network.where} uses something that ONNX Runtime lacks (is it float32 throughout?)", Exception):
            session = inspector.session(data, optimise=False)
        with reading(f"{network.where} cannot run on {self.width} x {self.height} pixels", Exception):
            values = session.run(names, {network.input: image})
        weights = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
        return weights | dict(zip(names, map(np.asarray, values), strict=True)) | {network.input: image}

    def logits(self, classes: int, wanted: str | None = None) -> tuple[str, str]:
        """The tensor of the logits, and the operator that the graph squashes them with, if any."""
        where, ends = self.network.where, [each.name for each in self.network.model.graph.output]
        wanted = f"network/{wanted}" if f"network/{wanted}" in self.trace else wanted
        if wanted and wanted not in self.trace:
            raise InputError(f"{where}: it has no tensor {wanted}. Its outputs are {listing(ends)}.")
        ends = [name for name in ([wanted] if wanted else ends) if self.trace[name].dtype.kind == "f"]
        fitting = [name for name in ends if self.trace[name].size in (classes, 1 if classes == 2 else 0)]
        found = dict(sorted(map(self._unsquashed, fitting)))
        if not found:
            sizes = listing(count(self.trace[name].size, "score") for name in ends) or "no scores"
            raise InputError(f"{where}: it gives {sizes} for an image, but --classes names {classes} classes.")
        if len(found) > 1:
            raise InputError(f"{where}: each of {listing(fitting)} could be the scores. Name one with --output.")
        name, squash = found.popitem()
        if inner := self._squashed_within(name, classes):
            raise InputError(
                f"{where}: {name} is made from probabilities in a way that flawlens cannot undo. "
                f"Name the logits with --output, probably {inner}, and give --classes in their order."
            )
        return name, squash

    @cached_property
    def _makers(self) -> dict[str, onnx.NodeProto]:
        return {node.output[0]: node for node in self.nodes}

    def _unsquashed(self, name: str) -> tuple[str, str]:
        """Go back past a final softmax or sigmoid, and past what only reshapes, clips or logs its result."""
        found, size = (name, ""), self.trace[name].size
        while (node := self._makers.get(name)) and node.input and self.trace[name := node.input[0]].size == size:
            if node.op_type in _SQUASHES:
                found = name, node.op_type
            elif node.op_type not in (*RESHAPES, "Identity", "Cast", "Clip", "Log", *("Gather", "Slice") * (size == 1)):
                break
            elif node.op_type in (*RESHAPES, "Identity") and node.output[0] == found[0]:
                found = name, found[1]
        return found

    def _squashed_within(self, name: str, classes: int) -> str | None:
        """The input of a softmax or sigmoid of the scores that lies between the last dense layer and this tensor."""
        node = self._makers.get(name)
        if node is None or node.op_type in ("Gemm", "MatMul", "Conv", "Shape") or self.trace[name].size > classes:
            return None
        if node.op_type in (*_SQUASHES, "Exp") and name in flowing(self.nodes, self.network.input, self.trace):
            return str(node.input[0])
        return next(filter(None, (self._squashed_within(source, classes) for source in node.input)), None)

    def layers(self, logits: str) -> dict[str, tuple[int, ...]]:
        """The feature maps over 1 x 1 through which every path to the logits passes, in order, with their layouts."""
        nodes, _ = graph.needed(self.nodes, [logits])
        active = flowing(nodes, self.network.input, self.trace)
        passed = {self.network.input: {self.network.input}}
        layouts, kept = {self.network.input: self.network.layout}, {}
        for node in nodes:
            sources = [name for name in node.input if name in active]
            for name in active.intersection(node.output):
                passed[name] = set.intersection(*(passed[source] for source in sources)) | {name}
                if self.trace[name].ndim == 4 and (layout := self._layout(node, sources, layouts)):
                    layouts[name] = layout
                    if node.op_type not in (*RESHAPES, "Transpose", "Identity") and self.size(name, layout)[1:] != (
                        1,
                        1,
                    ):
                        kept[name] = layout
        return {name: layout for name, layout in kept.items() if name in passed.get(logits, ())}

    def _layout(
        self, node: onnx.NodeProto, sources: Sequence[str], layouts: dict[str, tuple[int, ...]]
    ) -> tuple[int, ...] | None:
        if node.op_type in _SLIDING:
            return CHANNELS_FIRST
        shape = self.trace[node.output[0]].shape
        known = sorted((name for name in sources if name in layouts), key=lambda name: self.trace[name].shape != shape)
        if not known or (node.op_type in RESHAPES and self.trace[known[0]].shape != shape):
            return None
        order = graph.attributes(node).get("perm", CHANNELS_FIRST)
        return tuple(order.index(axis) for axis in layouts[known[0]])

    def size(self, name: str, layout: tuple[int, ...]) -> tuple[int, ...]:
        """A feature map's channels, rows and columns."""
        return tuple(self.trace[name].shape[axis] for axis in layout[1:])
