"""Joining preprocessing, a network, its heatmap, a second stage and a guard into one graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import msgspec
import numpy as np
import onnx
from onnx import TensorProto, helper

from flawlens.classifier.guard import Guard
from flawlens.classifier.inspector import CARD_KEY, Card, Inspector
from flawlens.classifier.networks import grad_cam
from flawlens.classifier.networks.anatomy import Anatomy, Logits
from flawlens.classifier.networks.embedding import Embedding
from flawlens.models import graph
from flawlens.models.graph import FLOAT, UINT8, Builder
from flawlens.models.network import Network
from flawlens.models.preprocessing import INPUT
from flawlens.runtime.arrays import Array
from flawlens.version import __version__

#: An inspector's outputs, in the file's order, with their types.
_OUTPUTS = {
    "scores": FLOAT,
    "heatmap": FLOAT,
    "red_ratio": FLOAT,
    "predicted": TensorProto.INT64,
    "risk": FLOAT,
    "review": TensorProto.BOOL,
    "brightness": FLOAT,
    "label": TensorProto.STRING,
    "novelty": FLOAT,
}
EMBEDDING = "embedding"  #: a draft's further output
RESERVED_NAMES = frozenset({INPUT, EMBEDDING, *_OUTPUTS})  #: a network's own tensors may not have these

#: Adds the nodes that give each class's margin from the scores and the red ratio.
StageNodes: TypeAlias = Callable[[Builder, str, str], str]


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """A network whose logits and layer are settled, from which inspectors are built."""

    anatomy: Anatomy
    card: Card
    logits: Logits
    layer: grad_cam.Layer
    centres: Array  #: of the layer's cells
    views: int = 1  #: how many copies of each image the network stacks
    good_has_evidence: bool = True  #: if not, the heatmap of a pass is that of the likeliest bad class

    @classmethod
    def of(cls, network: Network, card: Card, *, layer: str | None = None, output: str | None = None) -> Self:
        anatomy = Anatomy(network, card.recipe.width, card.recipe.height)
        logits = anatomy.logits(len(card.classes), output)
        chosen = grad_cam.choose_layer(anatomy, logits.tensor, layer)
        card = msgspec.structs.replace(card, layer=chosen.tensor, layer_size=chosen.size)
        centres = grad_cam.centres_of(anatomy, chosen, card.recipe)
        return cls(anatomy=anatomy, card=card, logits=logits, layer=chosen, centres=centres)

    @cached_property
    def embedding(self) -> Embedding:
        return Embedding.of(self.anatomy, self.logits.tensor, self.views)

    @cached_property
    def draft(self) -> Inspector:
        """The network alone, which also gives the embedding that a guard is fitted on."""
        return self._inspector(self.draft_model())

    def draft_model(self) -> onnx.ModelProto:
        return self._model(self._nodes(self.card, None, None), self.card, [EMBEDDING])

    def finished(self, guard: Guard | None, stage_nodes: StageNodes | None = None, **card_changes: object) -> Inspector:
        """The file that is shipped."""
        card = msgspec.structs.replace(self.card, **card_changes)
        return self._inspector(self._model(self._nodes(card, stage_nodes, guard), card, []))

    def _inspector(self, model: onnx.ModelProto) -> Inspector:
        return Inspector.of(bytes(model.SerializeToString()), self.anatomy.network.where)

    def _nodes(self, card: Card, stage_nodes: StageNodes | None, guard: Guard | None) -> Builder:
        g = Builder("flawlens")
        pixels = self._forward(g)
        brightness = g.ReduceMean(pixels, [1, 2, 3], keepdims=0)
        scores, margins = self._scores_and_margins(g)
        heatmap = self._heatmap(g, margins)
        red_ratio = grad_cam.red_ratio(g, heatmap)
        if stage_nodes:
            margins = stage_nodes(g, scores, red_ratio)
        predicted, risk = class_and_risk(g, margins, card)
        g.rename(self.embedding.nodes(g, pixels), EMBEDDING)
        passes = g.Equal(predicted, card.good or 0)
        novelty = guard.nodes(g, EMBEDDING, passes) if guard else g.Mul(brightness, np.nan)
        review = _review(g, risk, brightness, card)
        if guard:  # a novelty that is no number is not within the limit either
            review = g.Or(review, g.Not(g.LessOrEqual(novelty, 1.0)))

        g.rename(scores, "scores")
        g.rename(heatmap, "heatmap")
        g.rename(red_ratio, "red_ratio")
        g.rename(predicted, "predicted")
        g.rename(risk, "risk")
        g.rename(review, "review")
        g.rename(brightness, "brightness")
        g.rename(g.Gather(np.array(card.classes, dtype=object), predicted), "label")
        g.rename(novelty, "novelty")
        return g

    @property
    def _one_logit(self) -> bool:
        """Whether the network has a single output, which scores the second of two classes."""
        return self.anatomy.trace[self.logits.tensor].size == 1

    def _forward(self, g: Builder) -> str:
        """Add the preprocessing and the network up to its logits. Returns the resized image."""
        network = self.anatomy.network
        recipe = self.card.recipe
        pixels = g.Cast(recipe.resized(g, INPUT), to=FLOAT)
        g.rename(g.Transpose(recipe.scaled(g, pixels), perm=network.from_channels_first), network.input)
        g.nodes += graph.leading_to(self.anatomy.nodes, [self.logits.tensor])
        return pixels

    def _scores_and_margins(self, g: Builder) -> tuple[str, str]:
        if self._one_logit:
            margins = against_zero(g, g.Reshape(self.logits.tensor, [-1, 1]))
            return g.Softmax(margins), margins
        margins = g.Reshape(self.logits.tensor, [-1, len(self.card.classes)])
        scores = g.Sigmoid(margins) if self.logits.squash == "Sigmoid" else g.Softmax(margins)
        return scores, margins

    def _heatmap(self, g: Builder, margins: str) -> str:
        """That of the class which the network chooses."""
        if not self.good_has_evidence:
            is_good = np.arange(len(self.card.classes)) == self.card.good
            margins = g.Where(is_good, -np.inf, margins)
        chosen = g.Hardmax(margins)
        if self._one_logit:  # what speaks for the first class lowers it
            chosen = g.MatMul(chosen, np.array([[-1], [1]], np.float32))
        return grad_cam.heatmap(g, self.anatomy, self.layer, self.centres, self.logits.tensor, chosen)

    def _model(self, g: Builder, card: Card, further_outputs: list[str]) -> onnx.ModelProto:
        network = self.anatomy.network
        batch = network.batch or "images"
        image = helper.make_tensor_value_info(INPUT, UINT8, [batch, "rows", "columns", "channels"])
        shapes = {"scores": [len(card.classes)], "heatmap": [card.recipe.height, card.recipe.width]}
        outputs = [
            helper.make_tensor_value_info(name, dtype, [batch, *shapes.get(name, [])])
            for name, dtype in _OUTPUTS.items()
        ]
        outputs += [helper.make_tensor_value_info(name, FLOAT, None) for name in further_outputs]
        model = graph.model(g, [image], outputs, network.model)
        model.producer_name = "flawlens"
        model.producer_version = __version__
        _set_card(model, card)
        return model


def with_card(inspector: Inspector, **card_changes: object) -> Inspector:
    """The same graph, which says more of itself."""
    model = onnx.load_from_string(inspector.graph.data)
    _set_card(model, msgspec.structs.replace(inspector.card, **card_changes))
    return Inspector.of(bytes(model.SerializeToString()), inspector.graph.where)


def _set_card(model: onnx.ModelProto, card: Card) -> None:
    helper.set_model_props(model, {CARD_KEY: msgspec.json.encode(card).decode()})


def against_zero(g: Builder, margin: str) -> str:
    """From the second class's margin alone to both: the first class gets 0."""
    return g.Pad(margin, [0, 1, 0, 0])


def class_and_risk(g: Builder, margins: str, card: Card) -> tuple[str, str]:
    """The class with the highest margin, and the risk: by how much the best bad class beats the good one."""
    good = card.good or 0
    bad_classes = [code for code in range(len(card.classes)) if code != good]
    best_bad = g.ReduceMax(g.Gather(margins, bad_classes, axis=1), [1], keepdims=0)
    risk = g.Sub(best_bad, g.Gather(margins, good, axis=1))
    return g.ArgMax(margins, axis=1, keepdims=0), risk


def _review(g: Builder, risk: str, brightness: str, card: Card) -> str:
    """Whether a person must decide."""
    low, high = card.band or (np.inf, np.inf)
    in_band = g.And(g.GreaterOrEqual(risk, float(low)), g.LessOrEqual(risk, float(high)))
    if not card.brightness:
        return in_band
    darkest, brightest = card.brightness
    camera_failed = g.Or(g.Less(brightness, darkest), g.Greater(brightness, brightest))
    return g.Or(in_band, camera_failed)
