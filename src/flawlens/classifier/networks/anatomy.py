"""A network's logits and feature maps, found by running it once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import numpy_helper

from flawlens.classifier.networks import places
from flawlens.classifier.networks.derivative import downstream
from flawlens.classifier.networks.operators import RESHAPES, WINDOWS
from flawlens.errors import InputError, reading
from flawlens.models import graph
from flawlens.models.network import CHANNELS_FIRST, PREFIX, AxisOrder, Network
from flawlens.models.session import session
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing

_SQUASHES = ("Softmax", "LogSoftmax", "Sigmoid")
_KEEP_VALUES = (*RESHAPES, "Identity")
_KEEP_RANKING = (*_KEEP_VALUES, "Cast", "Clip", "Log")
_PICKS = ("Gather", "Slice")


@dataclass(frozen=True, order=True)
class Logits:
    tensor: str
    squash: str = ""  #: the operator that turns them into the graph's own scores, if any


@dataclass(frozen=True, kw_only=True)
class FeatureMap:
    tensor: str
    axis_order: AxisOrder
    size: tuple[int, ...]  #: channels, rows and columns


@dataclass(frozen=True)
class Anatomy:
    """What one run on an image of this size shows of a network."""

    network: Network
    width: int
    height: int

    @cached_property
    def nodes(self) -> list[onnx.NodeProto]:
        return graph.leading_to(self.network.model.graph.node, self.network.outputs)

    @cached_property
    def producers(self) -> dict[str, onnx.NodeProto]:
        return {name: node for node in self.nodes for name in node.output}

    @cached_property
    def trace(self) -> dict[str, Array]:
        """The value of every tensor."""
        network = self.network
        names = [name for node in self.nodes for name in node.output if name]
        shape = np.array([1, network.channels, self.height, self.width])[network.from_channels_first]
        with reading(f"{network.where} uses something that ONNX Runtime lacks (is it float32 throughout?)", Exception):
            runtime = session(_with_outputs(network.model, names), optimise=False)
        with reading(f"{network.where} cannot run on {self.width} x {self.height} pixels", Exception):
            inputs = {network.input: np.random.default_rng(0).random(tuple(shape), dtype=np.float32)}
            values = runtime.run(names, inputs)
        weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in network.model.graph.initializer}
        return weights | dict(zip(names, map(np.asarray, values), strict=True)) | inputs

    @cached_property
    def active(self) -> set[str]:
        """The tensors that depend on the image."""
        return downstream(self.nodes, self.network.input, self.trace)

    @cached_property
    def places(self) -> dict[str, Array]:
        """Where in the image the numbers of a tensor belong, for the tensors that have places."""
        of_input = {self.network.input: places.of_input(self.network, self.width, self.height)}
        return places.Tracker(trace=self.trace, active=self.active, places=of_input).follow(self.nodes)

    def logits(self, classes: int, wanted: str | None = None) -> Logits:
        """The logits behind the one output that fits so many classes, or behind the tensor that is `wanted`."""
        where = self.network.where
        outputs = [self._tensor(wanted)] if wanted else self.network.outputs
        sizes = {name: self.trace[name].size for name in outputs if self.trace[name].dtype.kind == "f"}
        fitting_sizes = (1, 2) if classes == 2 else (classes,)
        fitting = [name for name, size in sizes.items() if size in fitting_sizes]
        if not fitting:
            given = listing(count(size, "score") for size in sizes.values()) or "no scores"
            raise InputError(f"{where}: it gives {given} for an image, but --classes names {classes} classes.")
        found = [self._unsquashed(name) for name in fitting]
        if len({logits.tensor for logits in found}) > 1:
            raise InputError(f"{where}: each of {listing(fitting)} could be the scores. Name one with --output.")
        logits = max(found)  # where a graph gives them both bare and squashed, the squashed
        inner = self._squashed_within(logits.tensor, classes)
        if inner:
            raise InputError(
                f"{where}: {logits.tensor} is made from probabilities in a way that flawlens cannot undo. "
                f"Name the logits with --output, probably {inner}, and give --classes in their order."
            )
        return logits

    def _tensor(self, users_name: str) -> str:
        for name in (PREFIX + users_name, users_name):
            if name in self.trace:
                return name
        outputs = listing(self.network.outputs)
        raise InputError(f"{self.network.where}: it has no tensor {users_name}. Its outputs are {outputs}.")

    def _unsquashed(self, output: str) -> Logits:
        """Go back past a final softmax or sigmoid, and past what only reshapes, clips or logs its result."""
        size = self.trace[output].size
        passable = (*_KEEP_RANKING, *_PICKS) if size == 1 else _KEEP_RANKING
        found = Logits(output)
        node = self.producers.get(output)
        while node and node.input and self.trace[node.input[0]].size == size:
            source = node.input[0]
            if node.op_type in _SQUASHES:
                found = Logits(source, node.op_type)
            elif node.op_type not in passable:
                break
            elif node.op_type in _KEEP_VALUES and node.output[0] == found.tensor:
                found = Logits(source, found.squash)
            node = self.producers.get(source)
        return found

    def _squashed_within(self, name: str, classes: int) -> str | None:
        """The input of a softmax or sigmoid of the scores that lies between the last dense layer and this tensor."""
        node = self.producers.get(name)
        if node is None or node.op_type in ("Gemm", "MatMul", "Conv", "Shape") or self.trace[name].size > classes:
            return None
        if node.op_type in (*_SQUASHES, "Exp") and name in self.active:
            return str(node.input[0])
        found = (self._squashed_within(source, classes) for source in node.input)
        return next(filter(None, found), None)

    def feature_maps(self, logits: str) -> list[FeatureMap]:
        """The feature maps over 1 x 1 through which every path to the logits passes, the last first."""
        nodes = graph.leading_to(self.nodes, [logits])
        active = self.active
        on_every_path = self._dominators(nodes, active).get(logits, set())
        axis_orders = {self.network.input: self.network.axis_order}
        maps = []
        for node in nodes:
            for name in active.intersection(node.output):
                axis_order = self._axis_order(node, axis_orders) if self.trace[name].ndim == 4 else None
                if axis_order is None:
                    continue
                axis_orders[name] = axis_order
                _, channels, rows, columns = (self.trace[name].shape[axis] for axis in axis_order)
                computes = node.op_type not in (*_KEEP_VALUES, "Transpose")
                if computes and rows * columns > 1 and name in on_every_path:
                    maps.append(FeatureMap(tensor=name, axis_order=axis_order, size=(channels, rows, columns)))
        return maps[::-1]

    def _dominators(self, nodes: Sequence[onnx.NodeProto], active: set[str]) -> dict[str, set[str]]:
        """For each tensor that depends on the image, the tensors that lie on every path to it."""
        dominators = {self.network.input: {self.network.input}}
        for node in nodes:
            of_sources = [dominators[name] for name in node.input if name in active]
            for name in active.intersection(node.output):
                dominators[name] = set.intersection(*of_sources) | {name}
        return dominators

    def _axis_order(self, node: onnx.NodeProto, known: Mapping[str, AxisOrder]) -> AxisOrder | None:
        """That of a node's output, if it follows from the operator or from an input."""
        if node.op_type in WINDOWS:
            return CHANNELS_FIRST
        shape = self.trace[node.output[0]].shape
        sources = [name for name in node.input if name in known]
        alike = [name for name in sources if self.trace[name].shape == shape]
        if not sources or (node.op_type in RESHAPES and not alike):
            return None
        source = (alike or sources)[0]
        permutation = graph.attributes(node).get("perm", CHANNELS_FIRST)
        return tuple(permutation.index(axis) for axis in known[source])


def _with_outputs(model: onnx.ModelProto, names: Sequence[str]) -> bytes:
    """The model's file with more outputs. They are added and taken away again, since a copy can be large."""
    original = len(model.graph.output)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    data = bytes(model.SerializeToString())
    del model.graph.output[original:]
    return data
