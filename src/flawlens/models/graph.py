"""Adding nodes to an ONNX graph."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from flawlens.runtime.arrays import Array

OPSET = 18  #: the first with antialiased resizing
TREES = "ai.onnx.ml"
FLOAT, DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE

#: A tensor's name, or a constant. Python's floats become float32, and its whole numbers int64.
Operand: TypeAlias = str | float | Sequence[float] | Array


class Builder:
    """`g.Mul(x, 2.0)` appends a node, and returns the name of its output."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, inputs: Iterable[Operand], outputs: int = 1, **attributes: Any) -> list[str]:
        name = f"{self.prefix}/{len(self.nodes)}/{operator}"
        names = [f"{name}:{at}" for at in range(outputs)]
        self.nodes.append(helper.make_node(operator, list(map(self._name, inputs)), names, name, **attributes))
        return names

    def __getattr__(self, operator: str) -> Any:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *inputs, **attributes: self.node(operator, inputs, **attributes)[0]

    def rename(self, tensor: str, name: str) -> str:
        self.nodes.append(helper.make_node("Identity", [tensor], [name]))
        return name

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        values = np.asarray(operand)
        if not isinstance(operand, np.ndarray):
            values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(values, f"{self.prefix}/constant{len(self.constants)}"))
        return self.constants[-1].name


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def reads(node: onnx.NodeProto) -> list[str]:
    """The tensors that a node needs, those of its branches included."""
    inner = [name for each in node.attribute for own in each.g.node for name in reads(own)]
    return [name for name in (*node.input, *inner) if name]


def needed(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes, in order, that lead to these outputs, and the tensors that they read."""
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(reads(node))
            kept.append(node)
    return kept[::-1], wanted


def model(
    g: Builder,
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    like: onnx.ModelProto | None = None,
) -> onnx.ModelProto:
    """The nodes that lead to these outputs, in the operator sets of a network that they hold."""
    nodes, used = needed(g.nodes, (each.name for each in outputs))
    own = helper.make_graph(nodes, g.prefix, inputs, outputs, [each for each in g.constants if each.name in used])
    versions = {"": OPSET} | {each.domain: each.version for each in (like.opset_import if like else ())} | {TREES: 3}
    sets = [helper.make_opsetid(name, versions[name]) for name in sorted({node.domain for node in nodes})]
    return helper.make_model(own, opset_imports=sets, ir_version=like.ir_version if like else 8)
