"""Where in the image each number of each tensor belongs: the centre of the pixels that it is made from.

A place is a complex number, column + row * 1j, in the input's pixels. It is NaN for what belongs nowhere, such as a
class token. A tensor's places broadcast to its shape. A tensor that speaks of the whole image has none.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

from flawlens.classifier.networks import operators
from flawlens.models import graph
from flawlens.models.graph import Builder, attributes
from flawlens.models.network import Network
from flawlens.models.session import session
from flawlens.runtime.arrays import Array

SAME = 0.01  #: places that are fewer pixels apart than this are one

_NOWHERE = np.complex64(complex(np.nan, np.nan))


def of_input(network: Network, width: int, height: int) -> Array:
    rows, columns = np.indices((height, width))
    return np.asarray(columns + 1j * rows, np.complex64)[None, None].transpose(network.from_channels_first)


@dataclass(frozen=True, kw_only=True)
class Tracker:
    """Follows places through a graph, one rule per kind of operator."""

    trace: Mapping[str, Array]
    active: Collection[str]  #: the tensors that depend on the image
    places: dict[str, Array]  #: at first, those of the input
    #: How many terms a tensor is the sum of, so that all count alike in a sum of sums.
    summands: dict[str, int] = field(default_factory=dict)

    def follow(self, nodes: Sequence[onnx.NodeProto]) -> dict[str, Array]:
        for node in nodes:
            rule = _RULES.get(node.op_type, _elementwise)
            sources = node.input if rule in (_elementwise, _joining) else node.input[:1]
            if self.places.keys().isdisjoint(sources) or node.output[0] not in self.active:
                continue
            for name, places in zip(node.output, rule(self, node), strict=False):
                if _are_several(places):
                    self.places[name] = places
        return self.places

    def in_full(self, name: str) -> Array:
        return np.broadcast_to(self.places.get(name, _NOWHERE), self.trace[name].shape)

    def shape_after(self, node: onnx.NodeProto) -> tuple[int, ...]:
        return self.trace[node.output[0]].shape


def _are_several(places: Array) -> bool:
    first = places.flat[np.isfinite(places).argmax()] if places.size else _NOWHERE
    return bool((np.abs(places - first) > SAME).any())


def _mean(places: Array, axes: int | tuple[int, ...]) -> Array:
    """In double precision, so that the mean of many equal places is that place."""
    return np.asarray(places.mean(axes, np.complex128, keepdims=True), np.complex64)


def _at(places: Array, axis: int, positions: Array) -> Array:
    """The places between and beyond those along an axis."""
    length = places.shape[axis]
    if length == 1:
        return places
    before = np.floor(positions).astype(int).clip(0, length - 2)
    later_axes = tuple(range(1, places.ndim - axis))
    share = np.expand_dims(np.float32(positions - before), later_axes)
    first = places.take(before, axis)
    return np.asarray(first + share * (places.take(before + 1, axis) - first))


def _broadcasts(shape: tuple[int, ...], larger: tuple[int, ...]) -> bool:
    return len(shape) == len(larger) and all(size in (1, full) for size, full in zip(shape, larger, strict=True))


def _elementwise(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    """The mean place of the inputs that broadcast to the output. It also serves for normalisations."""
    shape = tracker.shape_after(node)
    sources = [name for name in node.input if name in tracker.places and _broadcasts(tracker.trace[name].shape, shape)]
    if not sources:
        return []
    # A gate that is spread over a whole map, as in squeeze and excite, does not move it.
    sources = [name for name in sources if tracker.trace[name].shape == shape] or sources
    weights = [tracker.summands.get(name, 1) for name in sources]
    if node.op_type in ("Add", "Sum"):
        tracker.summands[node.output[0]] = sum(weights)
    places = [tracker.places[name] for name in sources]
    if all(other is places[0] for other in places):
        return places[:1]
    return [np.asarray(sum(one * (weight / sum(weights)) for one, weight in zip(places, weights, strict=True)))]


def _window(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    """Padding on one side only, or none after the last window, moves all centres."""
    places = tracker.places[node.input[0]]
    if node.op_type in operators.CONVOLUTIONS:
        places = _mean(places, 1)
    window = operators.Window.of(node, tracker.trace)
    for axis, cells in enumerate(tracker.shape_after(node)[2:]):
        first = (window.span[axis] - 1) / 2 - window.before[axis]
        places = _at(places, 2 + axis, first + window.strides[axis] * np.arange(cells))
    return [places]


def _padding(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    places = tracker.places[node.input[0]]
    pads, _value, axes = (tracker.trace.get(name) for name in [*node.input, "", ""][1:4])
    assert pads is not None
    for axis, before in zip(range(places.ndim) if axes is None else axes % places.ndim, pads, strict=False):
        places = _at(places, axis, np.arange(tracker.shape_after(node)[axis]) - before)
    return [places]


def _resizing(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    places = tracker.places[node.input[0]]
    for axis, new in enumerate(tracker.shape_after(node)):
        old = tracker.trace[node.input[0]].shape[axis]
        places = _at(places, axis, (np.arange(new) + 0.5) * old / new - 0.5)
    return [places]


def _dense(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    """Attention, whose two factors both depend on the image, may fetch from anywhere."""
    if node.input[1] in tracker.active:
        return []
    return [_mean(tracker.places[node.input[0]], -1)]


def _reduction(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    axes = operators.reduced_axes(node, tracker.trace)
    places = _mean(tracker.places[node.input[0]], tuple(axes))
    return [places if attributes(node).get("keepdims", 1) else places.squeeze(tuple(axes))]


def _reshaping(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    return [tracker.in_full(node.input[0]).reshape(tracker.shape_after(node))]


def _transposing(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    return [tracker.places[node.input[0]].transpose(attributes(node).get("perm"))]


def _joining(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    return [np.concatenate([tracker.in_full(name) for name in node.input], attributes(node)["axis"])]


def _picking(tracker: Tracker, node: onnx.NodeProto) -> list[Array]:
    """The operator itself picks from the elements' numbers."""
    places = tracker.in_full(node.input[0])
    g = Builder("places")
    numbers = np.arange(places.size, dtype=np.int32).reshape(places.shape)
    settings = [tracker.trace.get(name, "") for name in node.input[1:]]
    picked = g.node(node.op_type, ["numbers", *settings], len(node.output), **attributes(node))
    given = helper.make_tensor_value_info("numbers", onnx.TensorProto.INT32, places.shape)
    model = graph.model(g, [given], [helper.make_empty_tensor_value_info(name) for name in picked])
    runtime = session(model.SerializeToString(), optimise=False)
    return [places.take(chosen) for chosen in runtime.run(picked, {"numbers": numbers})]


_RULES: dict[str, Callable[[Tracker, onnx.NodeProto], list[Array]]] = {
    **dict.fromkeys(operators.WINDOWS, _window),
    **dict.fromkeys(operators.REDUCTIONS, _reduction),
    **dict.fromkeys(operators.RESHAPES, _reshaping),
    **dict.fromkeys(operators.PICKS, _picking),
    **dict.fromkeys(operators.DENSE, _dense),
    "Attention": lambda _tracker, _node: [],
    "Concat": _joining,
    "Pad": _padding,
    "Resize": _resizing,
    "Transpose": _transposing,
}
