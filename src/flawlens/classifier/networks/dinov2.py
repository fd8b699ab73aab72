"""The first blocks of DINOv2 under a linear stage, written as an ONNX graph straight from the weights.

That needs no PyTorch, and the features that are learnt from are those of the file that ships.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import onnx
import safetensors.numpy
from onnx import helper, numpy_helper

from flawlens.classifier.networks.patch_stage import PatchStage
from flawlens.classifier.networks.weights import NAMES
from flawlens.classifier.options import FROZEN
from flawlens.errors import reading
from flawlens.models import graph
from flawlens.models.graph import FLOAT, Builder
from flawlens.runtime.arrays import Array

PATCH = 14  #: pixels each way
FEATURES = 384
BLOCKS = 8  #: of 12. The later ones tell objects apart, and find flaws no better.

PATCHES = "dinov2/patches"  #: the tensor with the features of each patch

_INPUT = "dinov2/pixels"
_LOGITS = "dinov2/logits"
_HEADS = 6
_EPSILON = 1e-6
_GRID = 37  # patches each way that the positions were learnt for


@dataclass(frozen=True)
class Dinov2:
    weights: Mapping[str, Array]
    where: str

    @classmethod
    def load(cls, path: Path) -> Self:
        where = f"{path}: not the weights of {NAMES[FROZEN]}"
        with reading(where, safetensors.SafetensorError):
            return cls(safetensors.numpy.load_file(path), where)

    def network(self, width: int, height: int, stage: PatchStage) -> onnx.ModelProto:
        """From normalised RGB of this size to logits."""
        rows, columns = grid(width, height)
        g = Builder("dinov2")
        pixels = _INPUT
        if (rows * PATCH, columns * PATCH) != (height, width):
            pixels = g.Resize(pixels, "", "", [rows * PATCH, columns * PATCH], axes=[2, 3], mode="linear")
        with reading(self.where, KeyError, ValueError):
            tokens = self._embedded(g, pixels, rows, columns)
            for number in range(BLOCKS):
                tokens = self._block(g, tokens, f"blocks.{number}")
        normalised = g.LayerNormalization(tokens, np.ones(FEATURES, np.float32), epsilon=_EPSILON)
        g.rename(g.Slice(normalised, [1], [1 + rows * columns], [1]), PATCHES)

        g.constants += [numpy_helper.from_array(values, name) for name, values in stage.tensors.items()]
        g.rename(stage.nodes(g, PATCHES, rows, columns), _LOGITS)
        image = helper.make_tensor_value_info(_INPUT, FLOAT, ["images", 3, height, width])
        return graph.model(g, [image], [helper.make_tensor_value_info(_LOGITS, FLOAT, ["images", len(stage.bias)])])

    def _embedded(self, g: Builder, pixels: str, rows: int, columns: int) -> str:
        """The class token, and then a token for each patch."""
        weights = self.weights
        positions = weights["pos_embed"].reshape(1 + _GRID**2, FEATURES)
        planes = positions[1:].T.reshape(1, FEATURES, _GRID, _GRID)
        places = g.Resize(
            planes,
            "",
            "",
            [rows, columns],
            axes=[2, 3],
            mode="cubic",
            cubic_coeff_a=-0.5,
            antialias=1,
            exclude_outside=1,
        )
        kernel = weights["patch_embed.proj.weight"]
        patches = g.Conv(pixels, kernel, weights["patch_embed.proj.bias"], strides=[PATCH, PATCH])
        tokens = g.Transpose(g.Reshape(g.Add(patches, places), [0, FEATURES, -1]), perm=[0, 2, 1])

        first = np.zeros((1 + rows * columns, FEATURES), np.float32)
        first[0] = weights["cls_token"].reshape(FEATURES) + positions[0]
        return g.Add(g.Pad(tokens, [0, 1, 0, 0, 0, 0]), first)

    def _block(self, g: Builder, tokens: str, name: str) -> str:
        attended = self._attention(g, self._norm(g, tokens, f"{name}.norm1"), name)
        tokens = g.Add(tokens, self._dense(g, attended, f"{name}.attn.proj", self.weights[f"{name}.ls1.gamma"]))
        wide = self._dense(g, self._norm(g, tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        gelu = g.Mul(g.Mul(wide, g.Add(g.Erf(g.Div(wide, 2**0.5)), 1.0)), 0.5)
        return g.Add(tokens, self._dense(g, gelu, f"{name}.mlp.fc2", self.weights[f"{name}.ls2.gamma"]))

    def _attention(self, g: Builder, tokens: str, name: str) -> str:
        per_head = FEATURES // _HEADS
        stacked = g.Reshape(self._dense(g, tokens, f"{name}.attn.qkv"), [0, 0, 3 * _HEADS, per_head])
        query, key, value = g.node("Split", [g.Transpose(stacked, perm=[0, 2, 1, 3])], 3, axis=1, num_outputs=3)
        shares = g.Softmax(g.Mul(g.MatMul(query, g.Transpose(key, perm=[0, 1, 3, 2])), per_head**-0.5))
        return g.Reshape(g.Transpose(g.MatMul(shares, value), perm=[0, 2, 1, 3]), [0, 0, FEATURES])

    def _norm(self, g: Builder, tokens: str, name: str) -> str:
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return g.LayerNormalization(tokens, scale, shift, epsilon=_EPSILON)

    def _dense(self, g: Builder, tokens: str, name: str, gain: Array | float = 1.0) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return g.Add(g.MatMul(tokens, weight.T * gain), bias * gain)


def grid(width: int, height: int) -> tuple[int, int]:
    """The rows and the columns of patches."""
    return round(height / PATCH), round(width / PATCH)
