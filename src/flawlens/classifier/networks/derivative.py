"""The derivative of a network's head, as ordinary ONNX nodes (reverse mode, one rule per operator)."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np
import onnx

from flawlens.classifier.networks import slopes
from flawlens.classifier.networks.backward_step import TINY, BackwardStep, NoRuleError, indicator
from flawlens.classifier.networks.operators import REDUCTIONS, RESHAPES, Window, reduced_axes
from flawlens.models.graph import STANDARD_DOMAINS, Builder, attributes
from flawlens.runtime.arrays import Array

_TO_THE_END = 2**62  # of a slice


def gradient(
    g: Builder, nodes: Sequence[onnx.NodeProto], trace: Mapping[str, Array], *, layer: str, output: str, seed: str
) -> str:
    """Add the nodes that give the gradient at `layer`, where `seed` is the gradient at `output`.

    It may have one row and one column, if it is the same in all.
    """
    active = downstream(nodes, layer, trace)
    contributions = defaultdict(list, {output: [seed]})  # to a tensor's gradient, from each node that reads it
    for node in reversed(nodes):
        if layer in node.output or not any(name in contributions for name in node.output):
            continue
        if node.op_type not in _RULES or node.domain not in STANDARD_DOMAINS:
            raise NoRuleError(node.op_type)
        dy = _arriving(g, node, contributions)
        for position, name in enumerate(node.input):
            if name in active:
                step = BackwardStep(node=node, position=position, dy=dy, trace=trace, reaches_layer=name == layer)
                contributions[name].append(_backward(g, step))
    return reduce(g.Add, contributions[layer])


def _arriving(g: Builder, node: onnx.NodeProto, contributions: Mapping[str, list[str]]) -> str:
    """The gradient at a node's output. The parts of a Split are joined again, with zeros for those not used."""
    if node.op_type != "Split":
        return reduce(g.Add, contributions[node.output[0]])
    parts = [reduce(g.Add, contributions.get(name) or [g.ConstantOfShape(g.Shape(name))]) for name in node.output]
    return g.Concat(*parts, axis=attributes(node).get("axis", 0))


def downstream(nodes: Sequence[onnx.NodeProto], source: str, trace: Mapping[str, Array]) -> set[str]:
    """The tensors of real numbers that depend on the values of `source`, and not only on its shape."""
    found = {source}
    for node in nodes:
        if found.intersection(_inputs_read_for_values(node)):
            found.update(name for name in node.output if name and trace[name].dtype != bool)
    return found


def _inputs_read_for_values(node: onnx.NodeProto) -> Sequence[str]:
    if node.op_type in ("Shape", "Size"):
        return ()
    if node.op_type == "CastLike":
        return list(node.input[:1])
    return list(node.input)


def _backward(g: Builder, step: BackwardStep) -> str:
    operator = step.node.op_type
    if step.position > 0 and operator not in (*slopes.BROADCASTING, "Concat", "MatMul"):
        raise NoRuleError(f"{operator} whose weights depend on the image")
    dtype = step.trace[step.x].dtype
    if dtype != np.float32:
        raise NoRuleError(f"{operator} on {dtype} numbers")
    return _RULES[operator](g, step)


def _unary(g: Builder, step: BackwardStep) -> str:
    return g.Mul(step.dy, slopes.UNARY[step.node.op_type](g, step))


def _broadcasting(g: Builder, step: BackwardStep) -> str:
    slope = slopes.BROADCASTING[step.node.op_type](g, step)
    dx = step.dy if slope is None else g.Mul(step.dy, slope)
    return _unspread(g, step, dx, step.trace[step.y].shape)


def _unspread(g: Builder, step: BackwardStep, dx: str, shape: tuple[int, ...]) -> str:
    """An input that was spread to a larger shape gets the sum of the gradient along those axes."""
    if step.x_shape == shape:
        return dx
    aligned_shape = (1,) * (len(shape) - len(step.x_shape)) + step.x_shape
    spread_axes = [axis for axis, size in enumerate(aligned_shape) if size < shape[axis]]
    if spread_axes:
        dx = g.ReduceSum(dx, spread_axes)
    return g.Reshape(dx, g.Shape(step.x))


def _reduction(g: Builder, step: BackwardStep) -> str:
    """Sums, means, maxima and norms along axes. Tied maxima share the gradient."""
    operator = step.node.op_type
    axes = reduced_axes(step.node, step.trace)
    dy = step.dy
    y = step.y
    if not step.attribute("keepdims", 1):
        dy = g.Unsqueeze(dy, axes)
        y = g.Unsqueeze(y, axes)
    if operator in ("GlobalMaxPool", "ReduceMax"):
        is_top = indicator(g, g.Equal(step.x, y))
        return g.Mul(is_top, g.Div(dy, g.ReduceSum(is_top, axes)))
    if operator == "ReduceL2":
        return g.Mul(step.x, g.Div(dy, g.Max(y, TINY)))
    if operator == "ReduceLogSumExp":
        return g.Mul(g.Exp(g.Sub(step.x, y)), dy)
    share = 1.0 if operator == "ReduceSum" else step.trace[step.y].size / step.trace[step.x].size
    dx = g.Mul(dy, share)
    if step.reaches_layer and len(axes) == 2:  # the same all over the layer's maps, whose mean is all that is needed
        return dx
    return g.Expand(dx, g.Shape(step.x))


def _transposed_window(step: BackwardStep) -> dict[str, list[int]]:
    """The attributes of the transposed convolution that undoes a sliding window."""
    if len(step.x_shape) != 4:
        raise NoRuleError(f"{step.node.op_type} that is not two-dimensional")
    window = Window.of(step.node, step.trace)
    return {
        "strides": window.strides.tolist(),
        "dilations": window.dilations.tolist(),
        "pads": [*window.before.tolist(), *window.after.clip(0).tolist()],
        "output_padding": (-window.after).clip(0).tolist(),
    }


def _convolution(g: Builder, step: BackwardStep) -> str:
    return g.ConvTranspose(step.dy, step.other, group=step.attribute("group", 1), **_transposed_window(step))


def _average_pool(g: Builder, step: BackwardStep) -> str:
    kernel = step.attribute("kernel_shape")
    window = _transposed_window(step)
    _, channels, rows, columns = step.x_shape
    kernels = np.ones((channels, 1, *kernel), np.float32)
    # Each output's divisor, whatever the padding and rounding: its mean of ones, over how many pixels it covers.
    ones = np.ones((1, 1, rows, columns), np.float32)
    covered = g.Conv(ones, kernels[:1], strides=window["strides"], dilations=window["dilations"], pads=window["pads"])
    share = g.Div(g.AveragePool(ones, **attributes(step.node)), covered)
    return g.ConvTranspose(g.Mul(step.dy, share), kernels, group=channels, **window)


def _scattered(g: Builder, values: str, places: str, length: str) -> str:
    """A vector of zeros, with the values added at their places."""
    zeros = g.ConstantOfShape(g.Reshape(length, [1]))
    return g.ScatterElements(zeros, g.Reshape(places, [-1]), g.Reshape(values, [-1]), reduction="add")


def _max_pool(g: Builder, step: BackwardStep) -> str:
    _, places = g.node("MaxPool", [step.x], outputs=2, **attributes(step.node))
    return g.Reshape(_scattered(g, step.dy, places, g.Size(step.x)), g.Shape(step.x))


def _picking(g: Builder, step: BackwardStep) -> str:
    """Operators that only pick elements: the same pick from their numbers says where each gradient goes."""
    length = g.Add(g.Size(step.x), 1)  # number 0 is left for padding
    numbers = g.Reshape(g.Range(1, length, 1), g.Shape(step.x))
    inputs = [numbers, *step.node.input[1:]]
    if step.node.op_type == "Pad" and step.input(2):
        inputs[2] = ""  # the value to pad with, which is then 0
    (places,) = g.node(step.node.op_type, inputs, **attributes(step.node))
    dx = g.Slice(_scattered(g, step.dy, places, length), [1], [_TO_THE_END])
    return g.Reshape(dx, g.Shape(step.x))


def _standardising(g: Builder, step: BackwardStep, x: str, dy: str, axes: list[int]) -> str:
    """The gradient through taking off the mean along these axes, and dividing by the deviation."""
    centred = g.Sub(x, g.ReduceMean(x, axes))
    variance = g.Add(g.ReduceMean(g.Mul(centred, centred), axes), step.attribute("epsilon", 1e-5))
    along_centred = g.Mul(centred, g.Div(g.ReduceMean(g.Mul(dy, centred), axes), variance))
    return g.Div(g.Sub(g.Sub(dy, g.ReduceMean(dy, axes)), along_centred), g.Sqrt(variance))


def _layer_norm(g: Builder, step: BackwardStep) -> str:
    rank = len(step.x_shape)
    axes = list(range(step.attribute("axis", -1) % rank, rank))
    return _standardising(g, step, step.x, g.Mul(step.dy, step.other), axes)


def _group_norm(g: Builder, step: BackwardStep) -> str:
    """In instance normalisation each channel is a group. Before opset 21 the scale is per group, not per channel."""
    scale = step.trace[step.other]
    scaled = g.Mul(g.Reshape(step.dy, [0, scale.size, -1]), scale[:, None])
    by_group = [0, step.attribute("num_groups", scale.size), -1]
    dx = _standardising(g, step, g.Reshape(step.x, by_group), g.Reshape(scaled, by_group), [2])
    return g.Reshape(dx, g.Shape(step.x))


def _gemm(g: Builder, step: BackwardStep) -> str:
    if step.attribute("transA"):
        raise NoRuleError("Gemm with transA")
    return g.Gemm(step.dy, step.other, transB=1 - step.attribute("transB", 0), alpha=step.attribute("alpha", 1.0))


def _matmul(g: Builder, step: BackwardStep) -> str:
    """Either factor may depend on the image, as both do in attention."""
    rank = step.trace[step.other].ndim
    if min(rank, len(step.x_shape)) < 2:
        raise NoRuleError("MatMul with a vector")
    transposed = g.Transpose(step.other, perm=[*range(rank - 2), rank - 1, rank - 2])
    dx = g.MatMul(transposed, step.dy) if step.position else g.MatMul(step.dy, transposed)
    return _unspread(g, step, dx, step.trace[step.y].shape[:-2] + step.x_shape[-2:])


def _concat(g: Builder, step: BackwardStep) -> str:
    axis = step.attribute("axis")
    start = sum(step.trace[name].shape[axis] for name in step.node.input[: step.position])
    return g.Slice(step.dy, [start], [start + step.x_shape[axis]], [axis])


def _softmax(g: Builder, step: BackwardStep) -> str:
    expected = g.ReduceSum(g.Mul(step.dy, step.y), [step.attribute("axis", -1)])
    return g.Mul(step.y, g.Sub(step.dy, expected))


def _transpose(g: Builder, step: BackwardStep) -> str:
    permutation = step.attribute("perm", range(len(step.x_shape))[::-1])
    return g.Transpose(step.dy, perm=np.argsort(permutation).tolist())


#: By operator, what gives the gradient at one of its inputs.
_RULES: dict[str, Callable[[Builder, BackwardStep], str]] = {
    **dict.fromkeys(slopes.UNARY, _unary),
    **dict.fromkeys(slopes.BROADCASTING, _broadcasting),
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(RESHAPES, lambda g, step: g.Reshape(step.dy, g.Shape(step.x))),
    **dict.fromkeys(("Cast", "CastLike", "Identity", "Split"), lambda g, step: step.dy),
    **dict.fromkeys(("GroupNormalization", "InstanceNormalization"), _group_norm),
    **dict.fromkeys(("Expand", "Gather", "Pad", "Slice"), _picking),
    "AveragePool": _average_pool,
    "Concat": _concat,
    "Conv": _convolution,
    "Gemm": _gemm,
    "LayerNormalization": _layer_norm,
    "MatMul": _matmul,
    "MaxPool": _max_pool,
    "Softmax": _softmax,
    "Transpose": _transpose,
}
