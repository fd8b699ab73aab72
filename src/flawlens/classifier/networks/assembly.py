"""Joining preprocessing, a network, its heatmap and a second stage into one graph."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
import onnx
from onnx import helper

from flawlens.classifier.networks import inspector
from flawlens.classifier.networks.derivative import NoRuleError, gradient
from flawlens.classifier.networks.inspector import Card, Inspector, Runner
from flawlens.classifier.networks.network import Anatomy, Network
from flawlens.errors import InputError
from flawlens.models import graph
from flawlens.models.graph import FLOAT, Builder
from flawlens.models.preprocessing import Recipe
from flawlens.runtime.arrays import Array
from flawlens.version import __version__
from flawlens.words import listing

RED = 160 / 255  #: from here on, red is the jet colour map's largest channel

#: Adds the nodes that give each class's margin from the scores and the red ratio.
Stage = Callable[[Builder, str, str], str]


@dataclass(frozen=True)
class Plan:
    """A network whose logits and layer are settled."""

    anatomy: Anatomy
    card: Card
    logits: str
    squash: str
    layers: dict[str, tuple[int, ...]]

    @classmethod
    def of(cls, network: Network, card: Card, layer: str | None = None, output: str | None = None) -> "Plan":
        anatomy = Anatomy(network, card.recipe.width, card.recipe.height)
        logits, squash = anatomy.logits(len(card.classes), output)
        if not (layers := anatomy.layers(logits)):
            raise InputError(f"{network.where}: no feature map lies on every path to its scores, as Grad-CAM needs.")
        names = list(layers)[::-1]
        if layer is not None and layer not in layers:
            made = {node.name: node.output[0] for node in anatomy.nodes}.get(layer)
            back = int(layer) if layer.isdecimal() else 0
            layer = made if made in layers else names[back - 1] if 0 < back <= len(names) else ""
            if not layer:
                sized = (f"{at} {name} ({size(anatomy.size(name, layers[name]))})" for at, name in enumerate(names, 1))
                raise InputError(f"--layer must be a name, or a number from the last, of these: {listing(sized, 40)}.")
        layer = layer or names[0]
        card = msgspec.structs.replace(card, layer=layer, layer_size=anatomy.size(layer, layers[layer]))
        return cls(anatomy, card, logits, squash, layers)

    def build(self, stage: Stage | None = None, /, **facts: object) -> Inspector:
        """The inspector. `facts` change its card."""
        card, network, g = msgspec.structs.replace(self.card, **facts), self.anatomy.network, Builder("flawlens")
        pixels = g.Cast(card.recipe.resized(g, inspector.INPUT), to=FLOAT)
        scaled, brightness = card.recipe.scaled(g, pixels), g.ReduceMean(pixels, [1, 2, 3], keepdims=0)
        g.rename(g.Transpose(scaled, perm=np.argsort(network.layout).tolist()), network.input)
        g.nodes += graph.needed(self.anatomy.nodes, [self.logits])[0]

        single = self.anatomy.trace[self.logits].size == 1
        logits = g.Reshape(self.logits, [-1, 1 if single else len(card.classes)])
        margins = g.Pad(logits, [0, 1, 0, 0]) if single else logits
        scores = g.Sigmoid(logits) if self.squash == "Sigmoid" and not single else g.Softmax(margins)
        chosen = g.Hardmax(margins)
        heatmap = self._heatmap(g, g.MatMul(chosen, np.array([[-1], [1]], np.float32)) if single else chosen)
        red_ratio = g.Mul(g.ReduceMean(g.Cast(g.GreaterOrEqual(heatmap, RED), to=FLOAT), [1, 2], keepdims=0), 100.0)

        predicted, risk = verdict(g, stage(g, scores, red_ratio) if stage else margins, card)
        low, high = card.band or (np.inf, np.inf)
        review = g.And(g.GreaterOrEqual(risk, float(low)), g.LessOrEqual(risk, float(high)))
        if card.brightness:  # a camera that has failed must not pass parts
            review = g.Or(
                review, g.Or(g.Less(brightness, card.brightness[0]), g.Greater(brightness, card.brightness[1]))
            )
        label = g.Gather(np.array(card.classes, dtype=object), predicted)
        for name, tensor in zip(
            inspector.OUTPUTS, (scores, heatmap, red_ratio, predicted, risk, review, brightness, label), strict=True
        ):
            g.rename(tensor, name)
        return Inspector(self._file(g, card), network.where)

    def _heatmap(self, g: Builder, seed: str) -> str:
        """Grad-CAM: the feature maps, weighted by the mean of the chosen logit's gradient in each."""
        anatomy, layer, recipe = self.anatomy, self.card.layer, self.card.recipe
        try:
            slopes = gradient(
                g, anatomy.nodes, anatomy.trace, layer, self.logits, g.Reshape(seed, g.Shape(self.logits))
            )
        except NoRuleError as error:
            raise InputError(
                f"{anatomy.network.where}: between {layer} and the scores it uses {error}, which flawlens cannot "
                "differentiate. Export the head without it, or choose a later --layer."
            ) from None
        maps, slopes = (g.Transpose(tensor, perm=self.layers[layer]) for tensor in (layer, slopes))
        channels, rows, columns = self.card.layer_size
        weights = g.Reshape(g.GlobalAveragePool(slopes), [-1, 1, channels])
        coarse = g.Relu(
            g.Reshape(g.MatMul(weights, g.Reshape(maps, [-1, channels, rows * columns])), [-1, rows, columns])
        )
        # Bilinear resizing as two matrix products, which is several times quicker than the Resize operator.
        fine = g.MatMul(_bilinear(rows, recipe.height), g.MatMul(coarse, _bilinear(columns, recipe.width).T))
        return str(g.Div(fine, g.Max(g.ReduceMax(fine, [1, 2]), 1e-30)))

    def _file(self, g: Builder, card: Card) -> bytes:
        network, kinds = self.anatomy.network, onnx.TensorProto
        used, batch = graph.needed(g.nodes, inspector.OUTPUTS)[1], network.shape[0] or "images"
        shapes = [[len(card.classes)], [card.recipe.height, card.recipe.width], *[[]] * 6]
        types = (FLOAT, FLOAT, FLOAT, kinds.INT64, FLOAT, kinds.BOOL, FLOAT, kinds.STRING)
        model = graph.model(
            g,
            [helper.make_tensor_value_info(inspector.INPUT, kinds.UINT8, [batch, "rows", "columns", "channels"])],
            [
                helper.make_tensor_value_info(name, kind, [batch, *shape])
                for name, kind, shape in zip(inspector.OUTPUTS, types, shapes, strict=True)
            ],
            network.model,
        )
        model.graph.initializer.extend(each for each in network.model.graph.initializer if each.name in used)
        model.producer_name, model.producer_version = "flawlens", __version__
        helper.set_model_props(model, {inspector.KEY: msgspec.json.encode(card).decode()})
        return bytes(model.SerializeToString())


@dataclass(frozen=True)
class Resizer(Runner):
    """An inspector's first step alone, so that a network learns from the very pixels that it will be given."""

    @classmethod
    def of(cls, recipe: Recipe) -> "Resizer":
        g, image = Builder("resize"), helper.make_tensor_value_info(inspector.INPUT, onnx.TensorProto.UINT8, [None] * 4)
        model = graph.model(g, [image], [helper.make_empty_tensor_value_info(recipe.resized(g, inspector.INPUT))])
        return cls(model.SerializeToString(), "The resizing")

    def __call__(self, pixels: Array) -> Array:
        return np.array(self.run(pixels)[0][0])


def verdict(g: Builder, margins: str, card: Card) -> tuple[str, str]:
    """The class with the highest margin, and the risk: by how much the best bad class beats the good one."""
    good = card.good or 0
    bad = g.ReduceMax(g.Gather(margins, [at for at in range(len(card.classes)) if at != good], axis=1), [1], keepdims=0)
    return g.ArgMax(margins, axis=1, keepdims=0), g.Sub(bad, g.Gather(margins, good, axis=1))


def size(sizes: tuple[int, ...]) -> str:
    return " x ".join(map(str, sizes))


def _bilinear(old: int, new: int) -> Array:
    """The matrix that resizes `old` values to `new` ones, with pixels' centres aligned."""
    places = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    return np.asarray((1 - np.abs(places[:, None] - np.arange(old))).clip(0), np.float32)
