"""What the guard sees of an image: a network's early and middle layers, and the pixels' own grain.

The last layers will not do, since all that is no flaw looks alike there. And a network may have learnt to ignore the
grain, which is often all that tells a smooth part from an empty frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from flawlens.classifier.networks.anatomy import Anatomy, FeatureMap
from flawlens.models import graph
from flawlens.models.graph import Builder
from flawlens.models.network import CHANNELS_FIRST
from flawlens.runtime.arrays import Array

_MOST_MAPS = 4
_MOST_CHANNELS = 64  # of a feature map
_MOST_FEATURES = 384  # of a token
_BLOCK_OF_PATCHES = 8
_BLOCKS_OF_CLASS_TOKEN = (6, 8)

_TAPS = np.array([[1, 2, 1], [1, 0, -1], [1, -2, 1]]) / 4  # level, edge and line
_FILTERS = np.einsum("ay,bx->abyx", _TAPS, _TAPS).reshape(9, 1, 3, 3)  # the first only smooths
_TINTS = np.array([[1, -1, 0], [0, -1, 1]]).reshape(2, 3, 1, 1) * _FILTERS[0]
_OCTAVES = 4
#: In squared grey levels. The grain's is less than rounding to bytes gives; the colour's is more than JPEG adds.
_LEAST_ENERGIES = np.repeat(np.array([1, 4e-4], np.float32), [len(_TINTS), _OCTAVES * len(_FILTERS)])


@dataclass(frozen=True)
class _MapMeans:
    """The means of a feature map's channels."""

    layer: FeatureMap
    copies: int  #: of an image, such as mirrored ones, that the network has stacked here

    @property
    def sizes(self) -> tuple[int, int]:
        """How many numbers it gives, and how many of them are kept."""
        return self.layer.size[0], min(self.layer.size[0], _MOST_CHANNELS)

    def nodes(self, g: Builder) -> str:
        values = self.layer.tensor
        if self.layer.axis_order != CHANNELS_FIRST:  # an idle Transpose would make the runtime leave its quick layout
            values = g.Transpose(values, perm=self.layer.axis_order)
        means = g.GlobalAveragePool(values)
        if self.copies == 1:
            return means
        return g.ReduceMean(g.Reshape(means, [self.copies, -1, self.layer.size[0], 1, 1]), [0], keepdims=0)


@dataclass(frozen=True)
class _Tokens:
    """A weighted mean of a transformer's tokens."""

    tensor: str
    weights: Array
    features: int

    @property
    def sizes(self) -> tuple[int, int]:
        return self.features, min(self.features, _MOST_FEATURES)

    def nodes(self, g: Builder) -> str:
        return g.Unsqueeze(g.MatMul(self.weights.astype(np.float32), self.tensor), [2, 3])


@dataclass(frozen=True)
class Embedding:
    layers: Sequence[_MapMeans | _Tokens]
    shape: tuple[int, int]  #: the rows and columns of the network's input

    @classmethod
    def of(cls, anatomy: Anatomy, logits: str, copies: int) -> Self:
        """`copies` is how many of each image the network may stack, one whole batch after the other."""
        layers = _of_transformer(anatomy, logits) or _of_each_size(anatomy, logits, copies)
        return cls(layers, (anatomy.height, anatomy.width))

    @property
    def source(self) -> Array:
        """For each of its numbers, which layer it comes from.

        The grain is one more beside a transformer's. Feature maps tell less, so there each octave counts as a layer.
        """
        sizes = [layer.sizes[1] for layer in self.layers]
        octaves = [len(_TINTS) + len(_FILTERS)] + [len(_FILTERS)] * (_OCTAVES - 1)
        sizes += [sum(octaves)] if any(isinstance(layer, _Tokens) for layer in self.layers) else octaves
        return np.repeat(np.arange(len(sizes)), sizes)

    def nodes(self, g: Builder, pixels: str) -> str:
        """A row for each image. `pixels` are the resized ones, from 0 to 255, with channels last."""
        rows = [self._grain(g, pixels)]
        if self.layers:
            kept = []
            start = 0
            for given, wanted in (layer.sizes for layer in self.layers):
                kept += np.linspace(start, start + given - 1, wanted, dtype=int).tolist()
                start += given
            means = g.Flatten(g.Concat(*(layer.nodes(g) for layer in self.layers), axis=1))
            rows.insert(0, g.Gather(means, kept, axis=1))
        return g.Concat(*rows, axis=1)

    def _grain(self, g: Builder, pixels: str) -> str:
        """The log energy of Laws' texture filters in each octave, and of the colour."""
        maps = g.Expand(g.Transpose(pixels, perm=[0, 3, 1, 2]), [1, 3, 1, 1])
        filters = np.concatenate([_TINTS, np.repeat(_FILTERS / 3, 3, axis=1)])
        shape = np.array(self.shape)
        energies = []
        for _ in range(_OCTAVES):
            lacking = (3 - shape).clip(0)  # of a filter's size
            answers = g.Conv(maps, filters.astype(np.float32), strides=[2, 2], pads=[0, 0, *lacking.tolist()])
            energies.append(g.GlobalAveragePool(g.Mul(answers, answers)))
            maps = g.Gather(answers, [-len(_FILTERS)], axis=1)
            shape = (shape + lacking - 1) // 2
            filters = _FILTERS
        return g.Log(g.Add(g.Flatten(g.Concat(*energies, axis=1)), _LEAST_ENERGIES))


def _of_transformer(anatomy: Anatomy, logits: str) -> list[_Tokens]:
    """The mean token after the eighth block, or the last; and the class token, if there is one."""
    nodes = graph.leading_to(anatomy.nodes, [logits])
    entering = [node.input[0] for node in nodes if node.op_type == "LayerNormalization"]
    shapes = {name: anatomy.trace[name].shape for name in entering if name in anatomy.active}
    tokens: list[str] = [name for name, shape in shapes.items() if len(shape) == 3 and shape[0] == 1 and shape[1] > 1]
    if not tokens:
        return []

    def after(blocks: int) -> str:
        return tokens[: 2 * blocks + 1][-1]  # each block normalises them twice

    name = after(_BLOCK_OF_PATCHES)
    _, count, features = shapes[name]
    layers = [_Tokens(name, np.full(count, 1 / count), features)]
    for name in dict.fromkeys(map(after, _BLOCKS_OF_CLASS_TOKEN)):
        _, count, features = shapes[name]
        first_is_a_patch = name in anatomy.places and anatomy.places[name].flat[0].real >= 0
        if not first_is_a_patch:
            layers.append(_Tokens(name, np.arange(count) == 0, features))
    return layers


def _of_each_size(anatomy: Anatomy, logits: str, copies: int) -> list[_MapMeans]:
    """At each of the first resolutions, the last of the narrowest feature maps. Wider ones have idle channels."""
    maps = [found for found in anatomy.feature_maps(logits) if anatomy.trace[found.tensor].dtype == np.float32]
    by_size = groupby(maps, key=lambda found: found.size[1:])
    narrowest = [min(alike, key=lambda found: found.size[0]) for _, alike in by_size][-_MOST_MAPS:]
    layers = [_MapMeans(found, anatomy.trace[found.tensor].shape[found.axis_order[0]]) for found in narrowest]
    return [layer for layer in layers if layer.copies in (1, copies)]
