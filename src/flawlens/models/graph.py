"""Adding nodes to an ONNX graph."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from flawlens.runtime.arrays import Array

OPSET = 18  #: the first with antialiased resizing
IR_VERSION = 8  #: the first with that operator set
STANDARD_DOMAINS = ("", "ai.onnx")
TREE_DOMAIN = "ai.onnx.ml"
_TREE_OPSET = 3

FLOAT = onnx.TensorProto.FLOAT
DOUBLE = onnx.TensorProto.DOUBLE
UINT8 = onnx.TensorProto.UINT8

#: A tensor's name, or a constant. Python's floats become float32, and its whole numbers int64.
Operand: TypeAlias = str | float | Sequence[float] | Array


class Builder:
    """`g.Mul(x, 2.0)` appends a node, and returns the name of its output. It is `g` wherever formulas are written."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, inputs: Iterable[Operand], outputs: int = 1, **attributes: Any) -> list[str]:
        name = f"{self.prefix}/{len(self.nodes)}/{operator}"
        input_names = [self._name(operand) for operand in inputs]
        output_names = [f"{name}:{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, input_names, output_names, name, **attributes))
        return output_names

    def __getattr__(self, operator: str) -> Callable[..., str]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *inputs, **attributes: self.node(operator, inputs, **attributes)[0]

    def rename(self, tensor: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [tensor], [name]))

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        values = np.asarray(operand)
        if not isinstance(operand, np.ndarray):
            values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        name = f"{self.prefix}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def tensors_read(nodes: Iterable[onnx.NodeProto]) -> set[str]:
    """The tensors that some nodes need, those of their branches included."""
    names: set[str] = set()
    for node in nodes:
        names.update(node.input)
        for attribute in node.attribute:
            names |= tensors_read(attribute.g.node)
    return names - {""}  # an optional input that is left out


def leading_to(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """The nodes, in order, that these outputs need."""
    wanted = set(outputs)
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted |= tensors_read([node])
            kept.append(node)
    return kept[::-1]


def model(
    g: Builder,
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    network: onnx.ModelProto | None = None,
) -> onnx.ModelProto:
    """The nodes that lead to these outputs. If some are a `network`'s, it gives their weights and their versions."""
    nodes = leading_to(g.nodes, (output.name for output in outputs))
    constants = list(g.constants)
    versions = {"": OPSET}
    if network:
        constants += network.graph.initializer
        versions |= {opset.domain: opset.version for opset in network.opset_import}
    versions[TREE_DOMAIN] = _TREE_OPSET

    used = tensors_read(nodes)
    domains = sorted({node.domain for node in nodes})
    return helper.make_model(
        helper.make_graph(nodes, g.prefix, inputs, outputs, [tensor for tensor in constants if tensor.name in used]),
        opset_imports=[helper.make_opsetid(domain, versions[domain]) for domain in domains],
        ir_version=network.ir_version if network else IR_VERSION,
    )
