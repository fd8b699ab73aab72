"""Grad-CAM, its counterpart for transformers, and the red ratio, as nodes of the network's own graph."""

from typing import TypeAlias

import numpy as np

from flawlens.classifier.networks import tokens
from flawlens.classifier.networks.anatomy import Anatomy, FeatureMap
from flawlens.classifier.networks.backward_step import TINY, NoRuleError
from flawlens.classifier.networks.centres import of_cells
from flawlens.classifier.networks.derivative import gradient
from flawlens.classifier.networks.tokens import Patches
from flawlens.errors import InputError
from flawlens.models.graph import FLOAT, Builder
from flawlens.models.preprocessing import Recipe
from flawlens.runtime.arrays import Array
from flawlens.words import listing

Layer: TypeAlias = FeatureMap | Patches

_RED = 160 / 255  # from here on, red is the jet colour map's largest channel
_MOST_LISTED = 40


def choose_layer(anatomy: Anatomy, logits: str, wanted: str | None) -> Layer:
    """The layer that is `wanted` by its name, its node's name or its number from the last; else the last."""
    order = {name: position for position, name in enumerate(anatomy.producers)}
    maps: list[Layer] = [*anatomy.feature_maps(logits), *tokens.read_by_attention(anatomy, logits)]
    maps.sort(key=lambda layer: order.get(layer.tensor, -1), reverse=True)
    if not maps:
        where = anatomy.network.where
        raise InputError(f"{where}: no feature map lies on every path to its scores, as Grad-CAM needs.")
    if wanted is None:
        return maps[0]
    by_tensor = {layer.tensor: layer for layer in maps}
    output_of_node = {node.name: node.output[0] for node in anatomy.nodes}
    for tensor in (wanted, output_of_node.get(wanted)):
        if tensor in by_tensor:
            return by_tensor[tensor]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(maps):
        return maps[int(wanted) - 1]
    choices = [
        f"{number} {layer.tensor} ({' x '.join(map(str, layer.size))})" for number, layer in enumerate(maps, start=1)
    ]
    raise InputError(f"--layer must be a name, or a number from the last, of these: {listing(choices, _MOST_LISTED)}.")


def centres_of(anatomy: Anatomy, layer: Layer, recipe: Recipe) -> Array:
    """The pixel that each of the layer's rows and columns speaks of."""
    return layer.centres if isinstance(layer, Patches) else of_cells(anatomy, layer, recipe)


def heatmap(g: Builder, anatomy: Anatomy, layer: Layer, centres: Array, logits: str, chosen: str) -> str:
    """What speaks for the chosen class, from 0 to 1 and at the size of the input.

    `chosen` holds each logit's weight in what is to be explained.
    """
    seed = g.Reshape(chosen, g.Shape(logits))
    try:
        slopes = gradient(g, anatomy.nodes, anatomy.trace, layer=layer.tensor, output=logits, seed=seed)
    except NoRuleError as error:
        raise InputError(
            f"{anatomy.network.where}: between {layer.tensor} and the scores it uses {error}, which flawlens cannot "
            "differentiate. Export the head without it, or choose a later --layer."
        ) from None
    coarse = _by_patch(g, layer, slopes) if isinstance(layer, Patches) else _by_cell(g, layer, slopes)
    # Bilinear resizing as two matrix products, which is several times quicker than the Resize operator.
    widened = g.MatMul(g.Relu(coarse), _spreading(centres.real.mean(0), anatomy.width).T)
    fine = g.MatMul(_spreading(centres.imag.mean(1), anatomy.height), widened)
    return g.Div(fine, g.Max(g.ReduceMax(fine, [1, 2]), TINY))


def _by_cell(g: Builder, layer: FeatureMap, slopes: str) -> str:
    """Grad-CAM: the feature maps, weighted by the mean gradient in each."""
    maps = g.Transpose(layer.tensor, perm=layer.axis_order)
    slopes = g.Transpose(slopes, perm=layer.axis_order)
    channels, rows, columns = layer.size
    weights = g.Reshape(g.GlobalAveragePool(slopes), [-1, 1, channels])
    weighted = g.MatMul(weights, g.Reshape(maps, [-1, channels, rows * columns]))
    return g.Reshape(weighted, [-1, rows, columns])


def _by_patch(g: Builder, layer: Patches, slopes: str) -> str:
    """What the logit would lose, to first order, if a patch's token were the mean of the image's patches.

    Grad-CAM's mean gradient does not suit attention, which gives each token a gradient of its own.
    """
    *others, channels = layer.shape
    shape = [-1, int(np.prod(others)), channels]

    def of_patches(tensor: str) -> str:
        return g.Gather(g.Reshape(g.Transpose(tensor, perm=layer.batch_first), shape), layer.grid, axis=1)

    patches = of_patches(layer.tensor)
    own = g.Sub(patches, g.ReduceMean(patches, [1, 2]))
    return g.ReduceSum(g.Mul(own, of_patches(slopes)), [3], keepdims=0)


def red_ratio(g: Builder, heatmap: str) -> str:
    """The percentage of a heatmap that looks red."""
    is_red = g.Cast(g.GreaterOrEqual(heatmap, _RED), to=FLOAT)
    return g.Mul(g.ReduceMean(is_red, [1, 2], keepdims=0), 100.0)


def _spreading(centres: Array, length: int) -> Array:
    """The matrix that takes values at these centres to every pixel along a side, linearly between them.

    The outer cells also stand for one step beyond their centres. What lies further out was cropped, and fades.
    """
    pixels = np.arange(length)
    shares = np.stack([np.interp(pixels, centres, cell) for cell in np.eye(len(centres))], axis=1)
    step = np.diff(centres).mean() if len(centres) > 1 else length
    beyond = np.abs(pixels - pixels.clip(centres[0], centres[-1])) / step
    return np.asarray(shares * (2 - beyond).clip(0, 1)[:, None], np.float32)
