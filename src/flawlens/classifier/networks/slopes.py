"""The slopes dy/dx of the operators that work on one element at a time."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from flawlens.classifier.networks.backward_step import BackwardStep, between, indicator
from flawlens.models.graph import FLOAT, Builder, Operand

Slope: TypeAlias = Callable[[Builder, BackwardStep], Operand]

_GELU_CUBIC = 0.044715  # the cubic term in GELU's approximation by tanh


def _tanh_slope(g: Builder, tanh: str) -> str:
    return g.Sub(1.0, g.Mul(tanh, tanh))


def _gelu(g: Builder, step: BackwardStep) -> str:
    x = step.x
    square = g.Mul(x, x)
    if step.attribute("approximate") == b"tanh":
        scale = math.sqrt(2 / math.pi)
        tanh = g.Tanh(g.Mul(x, g.Add(g.Mul(square, _GELU_CUBIC * scale), scale)))
        inner = g.Mul(_tanh_slope(g, tanh), g.Add(g.Mul(square, 3 * _GELU_CUBIC * scale), scale))
        return g.Mul(g.Add(g.Add(tanh, 1.0), g.Mul(x, inner)), 0.5)
    density = g.Mul(g.Exp(g.Mul(square, -0.5)), (2 * math.pi) ** -0.5)
    cumulative = g.Mul(g.Add(g.Erf(g.Mul(x, 0.5**0.5)), 1.0), 0.5)
    return g.Add(cumulative, g.Mul(x, density))


def _mish(g: Builder, step: BackwardStep) -> str:
    gate = g.Tanh(g.Softplus(step.x))
    return g.Add(gate, g.Mul(g.Mul(step.x, g.Sigmoid(step.x)), _tanh_slope(g, gate)))


def _swish(g: Builder, step: BackwardStep) -> str:
    alpha = step.attribute("alpha", 1.0)
    gate = g.Sigmoid(g.Mul(step.x, alpha))
    return g.Add(gate, g.Mul(g.Mul(step.y, alpha), g.Sub(1.0, gate)))


def _hard_swish(g: Builder, step: BackwardStep) -> str:
    ramp = g.Mul(indicator(g, g.Greater(step.x, -3.0)), g.Add(g.Div(step.x, 3.0), 0.5))
    return g.Where(g.Less(step.x, 3.0), ramp, 1.0)


def _selu(g: Builder, step: BackwardStep) -> str:
    gamma = step.attribute("gamma", 1.050701)
    alpha = step.attribute("alpha", 1.6732632)
    return g.Where(g.Greater(step.x, 0.0), gamma, g.Add(step.y, gamma * alpha))


def _power(g: Builder, step: BackwardStep) -> str:
    exponent = g.Cast(step.other, to=FLOAT)
    return g.Mul(g.Pow(step.x, g.Sub(exponent, 1.0)), exponent)


def _batch_norm(_: Builder, step: BackwardStep) -> Operand:
    _x, scale, _bias, _mean, variance = (step.trace[name] for name in step.node.input)
    per_channel = scale / np.sqrt(variance + np.float32(step.attribute("epsilon", 1e-5)))
    later_axes = tuple(range(1, len(step.x_shape) - 1))
    return np.expand_dims(per_channel, later_axes)


def _extreme(g: Builder, step: BackwardStep) -> str:
    return indicator(g, g.Equal(step.x, step.y))


def _division(g: Builder, step: BackwardStep) -> str:
    is_divisor = step.position == 1
    return g.Neg(g.Div(step.y, step.x)) if is_divisor else g.Reciprocal(step.other)


def _where(g: Builder, step: BackwardStep) -> str:
    condition = step.input(0)
    is_else_branch = step.position == 2
    return indicator(g, g.Not(condition) if is_else_branch else condition)


#: Operators of which only the first input may depend on the image. Attributes have ONNX's defaults.
UNARY: dict[str, Slope] = {
    "Abs": lambda g, step: g.Sign(step.x),
    "BatchNormalization": _batch_norm,
    "Clip": lambda g, step: between(g, step.x, step.input(1) or -math.inf, step.input(2) or math.inf),
    "Elu": lambda g, step: g.Where(g.Greater(step.x, 0.0), 1.0, g.Add(step.y, step.attribute("alpha", 1.0))),
    "Erf": lambda g, step: g.Mul(g.Exp(g.Neg(g.Mul(step.x, step.x))), 2 / math.sqrt(math.pi)),
    "Exp": lambda g, step: step.y,
    "Gelu": _gelu,
    "HardSigmoid": lambda g, step: g.Mul(between(g, step.y, 0.0, 1.0), step.attribute("alpha", 0.2)),
    "HardSwish": _hard_swish,
    "LeakyRelu": lambda g, step: g.Where(g.Greater(step.x, 0.0), 1.0, step.attribute("alpha", 0.01)),
    "Log": lambda g, step: g.Reciprocal(step.x),
    "Mish": _mish,
    "Neg": lambda g, step: -1.0,
    "Pow": _power,
    "PRelu": lambda g, step: g.Where(g.Greater(step.x, 0.0), 1.0, step.other),
    "Reciprocal": lambda g, step: g.Neg(g.Mul(step.y, step.y)),
    "Relu": lambda g, step: g.Sign(step.y),
    "Selu": _selu,
    "Sigmoid": lambda g, step: g.Mul(step.y, g.Sub(1.0, step.y)),
    "Softplus": lambda g, step: g.Sigmoid(step.x),
    "Softsign": lambda g, step: g.Pow(g.Add(g.Abs(step.x), 1.0), -2.0),
    "Sqrt": lambda g, step: g.Div(0.5, step.y),
    "Swish": _swish,
    "Tanh": lambda g, step: _tanh_slope(g, step.y),
}

#: Operators of which any input may depend on the image, and be broadcast. None stands for 1, which needs no node.
BROADCASTING: dict[str, Callable[[Builder, BackwardStep], Operand | None]] = {
    "Add": lambda g, step: None,
    "Div": _division,
    "Max": _extreme,
    "Min": _extreme,
    "Mul": lambda g, step: step.other,
    "Sub": lambda g, step: -1.0 if step.position == 1 else None,
    "Sum": lambda g, step: None,
    "Where": _where,
}
