"""What a rule of the derivative is given: one node, and the gradient of its output."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import onnx

from flawlens.models.graph import FLOAT, Builder, Operand, attributes
from flawlens.runtime.arrays import Array

TINY = 1e-30  #: keeps a divisor from being 0


class NoRuleError(Exception):
    """An operator, or a use of one, whose derivative is not known here."""


@dataclass(frozen=True, kw_only=True)
class BackwardStep:
    """A node y = f(x, ...) and the gradient `dy` at its output. A rule gives the gradient at `x`."""

    node: onnx.NodeProto
    position: int  #: of `x` among the node's inputs
    dy: str
    trace: Mapping[str, Array]  #: every tensor's value for one image
    reaches_layer: bool  #: `x` is the layer whose gradient is sought

    @property
    def x(self) -> str:
        return self.input(self.position)

    @property
    def y(self) -> str:
        return str(self.node.output[0])

    @property
    def other(self) -> str:
        """Of two inputs, the one that is not `x`."""
        return self.input(1 - self.position)

    @property
    def x_shape(self) -> tuple[int, ...]:
        return self.trace[self.x].shape

    def input(self, position: int) -> str:
        """An input's name; empty for an optional one that is left out."""
        return str(self.node.input[position]) if position < len(self.node.input) else ""

    def attribute(self, name: str, default: Any = None) -> Any:
        return attributes(self.node).get(name, default)


def indicator(g: Builder, condition: str) -> str:
    """1 where the condition holds, else 0."""
    return g.Cast(condition, to=FLOAT)


def between(g: Builder, tensor: str, low: Operand, high: Operand) -> str:
    """1 where the tensor lies strictly between the bounds, else 0."""
    return indicator(g, g.And(g.Greater(tensor, low), g.Less(tensor, high)))
