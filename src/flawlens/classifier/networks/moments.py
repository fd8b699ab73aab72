"""What the guard sees of an image: the mean and the mean square of channels in a network's early and middle layers.

The last layers will not do, since all that is no flaw looks alike there.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from flawlens.classifier.networks.anatomy import Anatomy
from flawlens.models import graph
from flawlens.models.graph import Builder
from flawlens.models.network import CHANNELS_FIRST
from flawlens.runtime.arrays import Array

_MOST_LAYERS = 4
_MOST_CHANNELS = 64  # of a feature map
_MOST_FEATURES = 384  # of a token
_BLOCKS = 8
_TOKEN_AXES = (0, 2, 1)  # of the batch, the channels and the places


@dataclass(frozen=True, kw_only=True)
class _Layer:
    tensor: str
    axis_order: tuple[int, ...]
    views: int  #: how many copies of an image, such as mirrored ones, the network has stacked here
    channels: int

    @classmethod
    def of(cls, anatomy: Anatomy, tensor: str, axis_order: tuple[int, ...]) -> Self:
        shape = anatomy.trace[tensor].shape
        return cls(tensor=tensor, axis_order=axis_order, views=shape[axis_order[0]], channels=shape[axis_order[1]])

    @property
    def kept(self) -> Array:
        most = _MOST_FEATURES if self.axis_order == _TOKEN_AXES else _MOST_CHANNELS
        return np.linspace(0, self.channels - 1, min(self.channels, most)).astype(np.int64)

    def means(self, g: Builder, values: str) -> str:
        """Of each channel in `values`, which are shaped as the layer is, as maps of one cell."""
        if self.axis_order == _TOKEN_AXES:  # a product is several times quicker than a mean over a middle axis
            places = g.Shape(values, start=1, end=2)
            weights = g.Expand(g.Reciprocal(g.Cast(places, to=graph.FLOAT)), places)
            means = g.Unsqueeze(g.MatMul(weights, values), [2, 3])
        elif self.axis_order == CHANNELS_FIRST:  # an idle Transpose would make the runtime leave its quick layout
            means = g.GlobalAveragePool(values)
        else:
            means = g.GlobalAveragePool(g.Transpose(values, perm=self.axis_order))
        if self.views > 1:
            means = g.ReduceMean(g.Reshape(means, [self.views, -1, self.channels, 1, 1]), [0], keepdims=0)
        return means


@dataclass(frozen=True)
class Moments:
    layers: list[_Layer]

    @classmethod
    def of(cls, anatomy: Anatomy, logits: str, views: int) -> Self:
        """`views` is how many copies of each image the network may stack, one whole batch after the other."""
        tokens = [layer for layer in _between_blocks(anatomy, logits) if layer.views == 1]
        usable = tokens or [layer for layer in _one_of_each_size(anatomy, logits) if layer.views in (1, views)]
        pixels = _Layer.of(anatomy, anatomy.network.input, anatomy.network.axis_order)
        return cls([*usable, pixels][:_MOST_LAYERS])  # few layers may be blind to much

    @property
    def layer_of_channel(self) -> Array:
        return np.concatenate([np.full(len(layer.kept), number) for number, layer in enumerate(self.layers)])

    def nodes(self, g: Builder) -> str:
        """For each image a row of means, and one of mean squares."""
        means = [layer.means(g, layer.tensor) for layer in self.layers]
        squares = [layer.means(g, g.Mul(layer.tensor, layer.tensor)) for layer in self.layers]
        starts = np.cumsum([0, *(layer.channels for layer in self.layers)])
        kept = np.concatenate([start + layer.kept for start, layer in zip(starts, self.layers, strict=False)])
        return g.Gather(g.Flatten(g.Concat(*means, *squares, axis=1)), np.stack([kept, starts[-1] + kept]), axis=1)


def _between_blocks(anatomy: Anatomy, logits: str) -> list[_Layer]:
    """A transformer's tokens after its eighth block, or its last. Each block normalises them twice."""
    nodes = graph.leading_to(anatomy.nodes, [logits])
    entering = [node.input[0] for node in nodes if node.op_type == "LayerNormalization"]
    shapes = {name: anatomy.trace[name].shape for name in entering if name in anatomy.active}
    tokens = [name for name, shape in shapes.items() if len(shape) == 3 and shape[1] > 1]
    return [_Layer.of(anatomy, name, _TOKEN_AXES) for name in tokens[: 2 * _BLOCKS + 1][-1:]]


def _one_of_each_size(anatomy: Anatomy, logits: str) -> list[_Layer]:
    """At each of the first resolutions, the last of the narrowest feature maps. Wider ones have idle channels."""
    maps = [found for found in anatomy.feature_maps(logits) if anatomy.trace[found.tensor].dtype == np.float32]
    by_size = groupby(maps, key=lambda found: found.size[1:])
    narrowest = [min(alike, key=lambda found: found.size[0]) for _, alike in by_size]
    return [_Layer.of(anatomy, found.tensor, found.axis_order) for found in narrowest[-_MOST_LAYERS:]]
