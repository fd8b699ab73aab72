"""The derivative of a network's head, as ordinary ONNX nodes (reverse mode, one rule per operator)."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import onnx

from flawlens.models.graph import FLOAT, Builder, attributes
from flawlens.runtime.arrays import Array


class NoRuleError(Exception):
    """An operator, or a use of one, whose derivative is not known here."""


@dataclass(frozen=True)
class Step:
    """One node, with the gradient `d` of its output. A rule gives that of its input number `at`."""

    g: Builder
    node: onnx.NodeProto
    at: int
    d: str
    trace: Mapping[str, Array]  #: every tensor's value for one image
    last: bool  #: this input is the layer itself

    @property
    def x(self) -> str:
        return str(self.node.input[self.at])

    @property
    def y(self) -> str:
        return str(self.node.output[0])

    @property
    def other(self) -> str:
        return str(self.node.input[1 - self.at])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.trace[self.x].shape

    def get(self, attribute: str, default: Any = None) -> Any:
        return attributes(self.node).get(attribute, default)

    def given(self, at: int) -> str:
        """An optional input's name; empty if it is left out."""
        return str(self.node.input[at]) if at < len(self.node.input) else ""

    def where(self, condition: str) -> str:
        return str(self.g.Cast(condition, to=FLOAT))

    def between(self, tensor: str, low: Any, high: Any) -> str:
        return self.where(self.g.And(self.g.Greater(tensor, low), self.g.Less(tensor, high)))


def _gelu(s: Step) -> Any:
    g, square = s.g, s.g.Mul(s.x, s.x)
    if s.get("approximate") == b"tanh":
        scale = math.sqrt(2 / math.pi)
        bent = g.Tanh(g.Mul(s.x, g.Add(g.Mul(square, 0.044715 * scale), scale)))
        inner = g.Mul(g.Sub(1.0, g.Mul(bent, bent)), g.Add(g.Mul(square, 3 * 0.044715 * scale), scale))
        return g.Mul(g.Add(g.Add(bent, 1.0), g.Mul(s.x, inner)), 0.5)
    density = g.Mul(g.Exp(g.Mul(square, -0.5)), (2 * math.pi) ** -0.5)
    return g.Add(g.Mul(g.Add(g.Erf(g.Mul(s.x, 0.5**0.5)), 1.0), 0.5), g.Mul(s.x, density))


def _mish(s: Step) -> Any:
    bent = s.g.Tanh(s.g.Softplus(s.x))
    return s.g.Add(bent, s.g.Mul(s.g.Mul(s.x, s.g.Sigmoid(s.x)), s.g.Sub(1.0, s.g.Mul(bent, bent))))


def _swish(s: Step) -> Any:
    alpha = s.get("alpha", 1.0)
    gate = s.g.Sigmoid(s.g.Mul(s.x, alpha))
    return s.g.Add(gate, s.g.Mul(s.g.Mul(s.y, alpha), s.g.Sub(1.0, gate)))


def _selu(s: Step) -> Any:
    gamma = s.get("gamma", 1.050701)
    return s.g.Where(s.g.Greater(s.x, 0.0), gamma, s.g.Add(s.y, gamma * s.get("alpha", 1.6732632)))


def _batch_norm(s: Step) -> Any:
    scale, variance = (s.trace[s.node.input[at]] for at in (1, 4))
    return (scale / np.sqrt(variance + np.float32(s.get("epsilon", 1e-5)))).reshape(-1, *[1] * (len(s.shape) - 2))


def _chosen(s: Step) -> str:
    return s.where(s.g.Equal(s.x, s.y))


#: Operators of one element at a time: the output's slope in that input.
_SLOPES: dict[str, Callable[[Step], Any]] = {
    "Abs": lambda s: s.g.Sign(s.x),
    "BatchNormalization": _batch_norm,
    "Clip": lambda s: s.between(s.x, s.given(1) or -math.inf, s.given(2) or math.inf),
    "Elu": lambda s: s.g.Where(s.g.Greater(s.x, 0.0), 1.0, s.g.Add(s.y, s.get("alpha", 1.0))),
    "Erf": lambda s: s.g.Mul(s.g.Exp(s.g.Neg(s.g.Mul(s.x, s.x))), 2 / math.sqrt(math.pi)),
    "Exp": lambda s: s.y,
    "Gelu": _gelu,
    "HardSigmoid": lambda s: s.g.Mul(s.between(s.y, 0.0, 1.0), s.get("alpha", 0.2)),
    "HardSwish": lambda s: s.g.Where(
        s.g.Less(s.x, 3.0), s.g.Mul(s.where(s.g.Greater(s.x, -3.0)), s.g.Add(s.g.Div(s.x, 3.0), 0.5)), 1.0
    ),
    "LeakyRelu": lambda s: s.g.Where(s.g.Greater(s.x, 0.0), 1.0, s.get("alpha", 0.01)),
    "Log": lambda s: s.g.Reciprocal(s.x),
    "Mish": _mish,
    "Neg": lambda s: -1.0,
    "Pow": lambda s: s.g.Mul(s.g.Pow(s.x, s.g.Sub(power := s.g.Cast(s.other, to=FLOAT), 1.0)), power),
    "PRelu": lambda s: s.g.Where(s.g.Greater(s.x, 0.0), 1.0, s.other),
    "Reciprocal": lambda s: s.g.Neg(s.g.Mul(s.y, s.y)),
    "Relu": lambda s: s.g.Sign(s.y),
    "Selu": _selu,
    "Sigmoid": lambda s: s.g.Mul(s.y, s.g.Sub(1.0, s.y)),
    "Softplus": lambda s: s.g.Sigmoid(s.x),
    "Softsign": lambda s: s.g.Pow(s.g.Add(s.g.Abs(s.x), 1.0), -2.0),
    "Sqrt": lambda s: s.g.Div(0.5, s.y),
    "Swish": _swish,
    "Tanh": lambda s: s.g.Sub(1.0, s.g.Mul(s.y, s.y)),
}
#: The same, where any input may depend on the layer and be broadcast.
_PAIRED: dict[str, Callable[[Step], Any]] = {
    "Add": lambda s: None,
    "Div": lambda s: s.g.Neg(s.g.Div(s.y, s.x)) if s.at else s.g.Reciprocal(s.other),
    "Max": _chosen,
    "Min": _chosen,
    "Mul": lambda s: s.other,
    "Sub": lambda s: -1.0 if s.at else None,
    "Sum": lambda s: None,
    "Where": lambda s: s.where(s.g.Not(s.given(0)) if s.at == 2 else s.given(0)),
}


def _paired(s: Step) -> Any:
    slope, wide = _PAIRED[s.node.op_type](s), s.trace[s.y].shape
    d, own = s.d if slope is None else s.g.Mul(s.d, slope), (1,) * (len(wide) - len(s.shape)) + s.shape
    if s.shape == wide:
        return d
    spread = [axis for axis, size in enumerate(own) if size < wide[axis]]
    return s.g.Reshape(s.g.ReduceSum(d, spread) if spread else d, s.g.Shape(s.x))


def _reduced(s: Step) -> Any:
    """Sums, means, maxima and norms along axes. Tied maxima share the gradient."""
    g, kind = s.g, s.node.op_type
    every = range(2 * kind.startswith("Global"), len(s.shape))
    axes = s.trace[s.given(1)].ravel().tolist() if s.given(1) else list(every)
    d, y = (each if s.get("keepdims", 1) else g.Unsqueeze(each, axes) for each in (s.d, s.y))
    if "Max" in kind:
        top = s.where(g.Equal(s.x, y))
        return g.Mul(top, g.Div(d, g.ReduceSum(top, axes)))
    if kind == "ReduceL2":
        return g.Mul(s.x, g.Div(d, g.Max(y, 1e-30)))
    if kind == "ReduceLogSumExp":
        return g.Mul(g.Exp(g.Sub(s.x, y)), d)
    share = 1.0 if kind == "ReduceSum" else s.trace[s.y].size / s.trace[s.x].size
    even = s.last and len(axes) == 2  # the same all over the layer's maps, whose mean is all that is needed
    return g.Mul(d, share) if even else g.Expand(g.Mul(d, share), g.Shape(s.x))


def _window(s: Step, kernel: Sequence[int]) -> dict[str, Any]:
    """The attributes of the transposed convolution that undoes a sliding window."""
    strides, dilations = (np.array(s.get(name, [1, 1])) for name in ("strides", "dilations"))
    if len(s.shape) != 4:
        raise NoRuleError(f"{s.node.op_type} that is not two-dimensional")
    extra = (np.array(s.trace[s.y].shape[2:]) - 1) * strides + (np.array(kernel) - 1) * dilations + 1 - s.shape[2:]
    same = {b"SAME_UPPER": extra.clip(0) // 2, b"SAME_LOWER": (extra.clip(0) + 1) // 2}
    before = same.get(s.get("auto_pad"), np.array(s.get("pads", [0] * 4)[:2]))
    pads, short = [*before.tolist(), *(extra - before).clip(0).tolist()], (before - extra).clip(0)
    return {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads, "output_padding": short}


def _average_pool(s: Step) -> Any:
    kernel, channels = s.get("kernel_shape"), s.shape[1]
    window, ones = _window(s, kernel), np.ones((channels, 1, *kernel), np.float32)
    # Each output's divisor, whatever the padding and rounding: its mean of ones, over how many pixels it covers.
    flat = np.ones((1, 1, *s.shape[2:]), np.float32)
    covered = s.g.Conv(flat, ones[:1], **{key: window[key] for key in ("strides", "dilations", "pads")})
    share = s.g.Div(s.g.AveragePool(flat, **attributes(s.node)), covered)
    return s.g.ConvTranspose(s.g.Mul(s.d, share), ones, group=channels, **window)


def _max_pool(s: Step) -> Any:
    g = s.g
    _, places = g.node("MaxPool", [s.x], 2, **attributes(s.node))
    zeros, places = g.ConstantOfShape(g.Reshape(g.Size(s.x), [1])), g.Reshape(places, [-1])
    return g.Reshape(g.ScatterElements(zeros, places, g.Reshape(s.d, [-1]), reduction="add"), g.Shape(s.x))


def _normalised(s: Step) -> Any:
    """Layer and instance normalisation."""
    g, rank, scale = s.g, len(s.shape), s.trace[s.node.input[1]]
    axes = list(range(s.get("axis", -1) % rank, rank))
    if s.node.op_type == "InstanceNormalization":
        axes, scale = list(range(2, rank)), scale.reshape(-1, *[1] * (rank - 2))
    centred, d = g.Sub(s.x, g.ReduceMean(s.x, axes)), g.Mul(s.d, scale)
    variance = g.Add(g.ReduceMean(g.Mul(centred, centred), axes), s.get("epsilon", 1e-5))
    along = g.Mul(centred, g.Div(g.ReduceMean(g.Mul(d, centred), axes), variance))
    return g.Div(g.Sub(g.Sub(d, g.ReduceMean(d, axes)), along), g.Sqrt(variance))


def _gemm(s: Step) -> Any:
    if s.get("transA"):
        raise NoRuleError("Gemm with transA")
    return s.g.Gemm(s.d, s.other, transB=1 - s.get("transB", 0), alpha=s.get("alpha", 1.0))


def _matmul(s: Step) -> Any:
    if s.trace[s.other].ndim != 2:
        raise NoRuleError("MatMul whose weights are no matrix")
    return s.g.MatMul(s.d, s.g.Transpose(s.other))


def _concat(s: Step) -> Any:
    axis = s.get("axis")
    start = sum(s.trace[name].shape[axis] for name in s.node.input[: s.at])
    return s.g.Slice(s.d, [start], [start + s.shape[axis]], [axis])


def _picked(s: Step) -> Any:
    """Operators that only pick elements: the same pick from their numbers says where each gradient goes."""
    g, flat = s.g, s.g.Reshape(s.g.Size(s.x), [1])
    numbers = g.Reshape(g.Range(1, g.Add(g.Size(s.x), 1), 1), g.Shape(s.x))  # 0 is left for padding
    rest = ["" if (s.node.op_type, at) == ("Pad", 1) else name for at, name in enumerate(s.node.input[1:])]
    places = g.Reshape(g.node(s.node.op_type, [numbers, *rest], **attributes(s.node))[0], [-1])
    spread = g.ScatterElements(g.ConstantOfShape(g.Add(flat, 1)), places, g.Reshape(s.d, [-1]), reduction="add")
    return g.Reshape(g.Slice(spread, [1], [2**62]), g.Shape(s.x))


def _softmax(s: Step) -> Any:
    return s.g.Mul(s.y, s.g.Sub(s.d, s.g.ReduceSum(s.g.Mul(s.d, s.y), [s.get("axis", -1)])))


_REDUCTIONS = "GlobalAveragePool GlobalMaxPool ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceSum"
RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
_RULES: dict[str, Callable[[Step], Any]] = {
    **dict.fromkeys(_SLOPES, lambda s: s.g.Mul(s.d, _SLOPES[s.node.op_type](s))),
    **dict.fromkeys(_PAIRED, _paired),
    **dict.fromkeys(_REDUCTIONS.split(), _reduced),
    **dict.fromkeys(RESHAPES, lambda s: s.g.Reshape(s.d, s.g.Shape(s.x))),
    **dict.fromkeys(("Cast", "Identity"), lambda s: s.d),
    **dict.fromkeys(("InstanceNormalization", "LayerNormalization"), _normalised),
    **dict.fromkeys(("Expand", "Gather", "Pad", "Slice"), _picked),
    "AveragePool": _average_pool,
    "Concat": _concat,
    "Conv": lambda s: s.g.ConvTranspose(
        s.d, s.other, group=s.get("group", 1), **_window(s, s.trace[s.other].shape[2:])
    ),
    "Gemm": _gemm,
    "MatMul": _matmul,
    "MaxPool": _max_pool,
    "Softmax": _softmax,
    "Transpose": lambda s: s.g.Transpose(s.d, perm=np.argsort(s.get("perm", range(len(s.shape))[::-1])).tolist()),
}


def flowing(nodes: Sequence[onnx.NodeProto], source: str, trace: Mapping[str, Array]) -> set[str]:
    """The tensors of real numbers that depend on the values of `source`, and not only on its shape."""
    found = {source}
    for node in nodes:
        if node.op_type not in ("Shape", "Size") and found.intersection(
            node.input[: 1 if node.op_type == "CastLike" else None]
        ):
            found.update(name for name in node.output if name and trace[name].dtype != bool)
    return found


def gradient(
    g: Builder, nodes: Sequence[onnx.NodeProto], trace: Mapping[str, Array], layer: str, output: str, seed: str
) -> str:
    """Add the nodes that give the gradient at `layer`, where `seed` is the gradient at `output`.

    It may have one row and one column, if it is the same in all.
    """
    active, parts = flowing(nodes, layer, trace), defaultdict(list, {output: [seed]})
    for node in reversed(nodes):
        if layer in node.output or not any(name in parts for name in node.output):
            continue
        if node.op_type not in _RULES or node.domain not in ("", "ai.onnx"):
            raise NoRuleError(node.op_type)
        d = reduce(g.Add, parts[node.output[0]])
        for at, name in enumerate(node.input):
            if name in active:
                if at and node.op_type not in (*_PAIRED, "Concat"):
                    raise NoRuleError(f"{node.op_type} whose weights depend on the image")
                if trace[name].dtype != np.float32:
                    raise NoRuleError(f"{node.op_type} on {trace[name].dtype} numbers")
                parts[name].append(_RULES[node.op_type](Step(g, node, at, d, trace, name == layer)))
    return str(reduce(g.Add, parts[layer]))
