"""The kinds of ONNX operator, and what their attributes come to for one image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx

from flawlens.models.graph import attributes
from flawlens.runtime.arrays import Array

RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
PICKS = ("Expand", "Gather", "Slice", "Split")
DENSE = ("Gemm", "MatMul")
CONVOLUTIONS = ("Conv", "FusedConv")
WINDOWS = (*CONVOLUTIONS, "AveragePool", "MaxPool")
_GLOBAL_POOLS = ("GlobalAveragePool", "GlobalMaxPool")
REDUCTIONS = (*_GLOBAL_POOLS, "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceSum")


def reduced_axes(node: onnx.NodeProto, trace: Mapping[str, Array]) -> list[int]:
    if any(node.input[1:]):
        return list(trace[node.input[1]].ravel().tolist())
    first = 2 if node.op_type in _GLOBAL_POOLS else 0
    return list(range(first, trace[node.input[0]].ndim))


@dataclass(frozen=True, kw_only=True)
class Window:
    """How a convolution or a pool slides along each axis."""

    strides: Array
    dilations: Array
    span: Array  #: from its first tap to its last
    before: Array  #: the padding
    after: Array  #: the padding that is reached; negative where the last window stops short of the edge

    @classmethod
    def of(cls, node: onnx.NodeProto, trace: Mapping[str, Array]) -> Self:
        stated = attributes(node)
        kernel = np.array(stated.get("kernel_shape") or trace[node.input[1]].shape[2:])
        ones = np.ones_like(kernel)
        strides = np.array(stated.get("strides", ones))
        dilations = np.array(stated.get("dilations", ones))
        span = (kernel - 1) * dilations + 1
        cells = np.array(trace[node.output[0]].shape[2:])
        overhang = (cells - 1) * strides + span - trace[node.input[0]].shape[2:]

        before = np.array(stated.get("pads", 0 * ones)[: len(kernel)])
        if stated.get("auto_pad") == b"SAME_UPPER":
            before = overhang.clip(0) // 2
        elif stated.get("auto_pad") == b"SAME_LOWER":
            before = (overhang.clip(0) + 1) // 2
        return cls(strides=strides, dilations=dilations, span=span, before=before, after=overhang - before)
