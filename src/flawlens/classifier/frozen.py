"""Training on frozen features: the network sees each image once, and only a linear stage learns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import onnx
from onnx import helper

from flawlens.classifier.disk_rows import DiskRows
from flawlens.classifier.inspector import Card, Classification, Inspector
from flawlens.classifier.networks import dinov2, patch_stage, weights
from flawlens.classifier.networks.assembly import EMBEDDING, RESERVED_NAMES, Blueprint
from flawlens.classifier.networks.dinov2 import PATCHES, Dinov2
from flawlens.classifier.networks.patch_stage import PatchStage
from flawlens.classifier.options import LearningOptions
from flawlens.classifier.splitting import TrainingSplit
from flawlens.classifier.train_sections import LearningRecord
from flawlens.classifier.training import FirstStage
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.models import graph
from flawlens.models.network import Network
from flawlens.models.preprocessing import image_batch
from flawlens.models.session import OnnxGraph
from flawlens.output.job import INSPECTOR
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads


def first_stage(options: LearningOptions, images: ImageSet, split: TrainingSplit, card: Card, seed: int) -> FirstStage:
    """Nothing is drawn at random, so the seed plays no part."""
    backbone = Dinov2.load(weights.path_of(options.network, options.weights))
    blank = PatchStage.blank(dinov2.FEATURES, len(card.classes))
    draft = _blueprint(backbone, blank, card).draft_model()
    features = _Features.of(
        OnnxGraph(_cut(draft, [], [PATCHES, EMBEDDING]), INSPECTOR), images, split.learning.names, card
    )
    *of_folds, of_all = patch_stage.fit(
        features.patches, split.labels, split.subsets, good=card.good, threads=threads(images.workers)
    )

    outputs = [output.name for output in draft.graph.output]
    head = Inspector.of(_cut(draft, [PATCHES, EMBEDDING, *blank.tensors], outputs), INSPECTOR)
    held_out = {
        name: partial(features.classify, head, of_folds[fold], row)
        for row, (name, fold) in enumerate(zip(split.learning.names, split.fold, strict=True))
    }
    return FirstStage(blueprint=_blueprint(backbone, of_all, card), held_out=held_out, record=LearningRecord(options))


def _blueprint(backbone: Dinov2, stage: PatchStage, card: Card) -> Blueprint:
    model = backbone.network(card.recipe.width, card.recipe.height, stage)
    blueprint = Blueprint.of(Network.of(model, INSPECTOR, RESERVED_NAMES), card)
    return replace(blueprint, good_has_evidence=card.good is None)


@dataclass(frozen=True)
class _Features:
    """What the backbone gave for each image."""

    patches: DiskRows
    embeddings: Sequence[Array]

    @classmethod
    def of(cls, backbone: OnnxGraph, images: ImageSet, names: Sequence[str], card: Card) -> "_Features":
        rows, columns = dinov2.grid(card.recipe.width, card.recipe.height)
        patches = DiskRows(len(names), (rows * columns, dinov2.FEATURES), np.float16)
        row_of = {name: row for row, name in enumerate(names)}

        def keep(sample: Sample, pixels: Array) -> Array:
            found = backbone.run(image_batch(pixels), [PATCHES, EMBEDDING])
            patches[row_of[sample.name]] = found[PATCHES][0]
            return np.array(found[EMBEDDING])

        return cls(patches, list(images.revisit(keep, names, "Computing features").values()))

    def classify(self, head: Inspector, stage: PatchStage, row: int, pixels: Array) -> Classification:
        """What an inspector with this stage says of the image in this row, without running the backbone again."""
        kept = {PATCHES: self.patches[row][None].astype(np.float32), EMBEDDING: self.embeddings[row]} | stage.tensors
        return replace(head, preprocess=partial(_with_image, kept))(pixels)


def _with_image(inputs: Mapping[str, Array], pixels: Array) -> dict[str, Array]:
    return {**inputs, **image_batch(pixels)}


def _cut(model: onnx.ModelProto, given: Collection[str], outputs: Sequence[str]) -> bytes:
    """The part of a graph that leads to these outputs from the image and from the tensors that are `given`."""
    g = graph.Builder(model.graph.name)
    g.nodes = [node for node in model.graph.node if node.output[0] not in given]
    g.constants = [tensor for tensor in model.graph.initializer if tensor.name not in given]
    inputs = [*model.graph.input, *(helper.make_tensor_value_info(name, graph.FLOAT, None) for name in given)]
    ends = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return bytes(graph.model(g, inputs, ends).SerializeToString())
