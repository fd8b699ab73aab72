"""Grad-CAM and its red ratio, as nodes of the network's own graph."""

import numpy as np

from flawlens.classifier.networks.anatomy import Anatomy, FeatureMap
from flawlens.classifier.networks.backward_step import TINY, NoRuleError
from flawlens.classifier.networks.derivative import gradient
from flawlens.errors import InputError
from flawlens.models.graph import FLOAT, Builder
from flawlens.runtime.arrays import Array
from flawlens.words import listing

_RED = 160 / 255  # from here on, red is the jet colour map's largest channel
_MOST_LISTED = 40


def choose_layer(anatomy: Anatomy, logits: str, wanted: str | None) -> FeatureMap:
    """The feature map that is `wanted` by its name, its node's name or its number from the last; else the last."""
    maps = anatomy.feature_maps(logits)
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


def heatmap(g: Builder, anatomy: Anatomy, layer: FeatureMap, logits: str, chosen: str) -> str:
    """The feature maps, weighted by the mean gradient in each, from 0 to 1 and at the size of the input.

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
    maps = g.Transpose(layer.tensor, perm=layer.axis_order)
    slopes = g.Transpose(slopes, perm=layer.axis_order)
    channels, rows, columns = layer.size
    weights = g.Reshape(g.GlobalAveragePool(slopes), [-1, 1, channels])
    weighted = g.MatMul(weights, g.Reshape(maps, [-1, channels, rows * columns]))
    coarse = g.Relu(g.Reshape(weighted, [-1, rows, columns]))
    # Bilinear resizing as two matrix products, which is several times quicker than the Resize operator.
    widened = g.MatMul(coarse, _bilinear(columns, anatomy.width).T)
    fine = g.MatMul(_bilinear(rows, anatomy.height), widened)
    return g.Div(fine, g.Max(g.ReduceMax(fine, [1, 2]), TINY))


def red_ratio(g: Builder, heatmap: str) -> str:
    """The percentage of a heatmap that looks red."""
    is_red = g.Cast(g.GreaterOrEqual(heatmap, _RED), to=FLOAT)
    return g.Mul(g.ReduceMean(is_red, [1, 2], keepdims=0), 100.0)


def _bilinear(old: int, new: int) -> Array:
    """The matrix that resizes `old` values to `new` ones, with pixels' centres aligned."""
    places = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    distances = np.abs(places[:, None] - np.arange(old))
    return np.asarray((1 - distances).clip(0), np.float32)
