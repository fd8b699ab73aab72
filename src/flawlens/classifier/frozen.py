"""Training on frozen features: the network sees each image once, and only a linear stage learns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import onnx
from onnx import helper

from flawlens.classifier.disk_rows import DiskRows
from flawlens.classifier.inspector import Card, Classification, ClassificationDecoder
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

_AS_THEY_ARE = (EMBEDDING, "brightness")  # the outputs that no stage changes


def first_stage(options: LearningOptions, images: ImageSet, split: TrainingSplit, card: Card, seed: int) -> FirstStage:
    """Nothing is drawn at random, so the seed plays no part."""
    backbone = Dinov2.load(weights.path_of(options.network, options.weights))
    blank = PatchStage.blank(dinov2.FEATURES, len(card.classes))
    draft = _blueprint(backbone, blank, card).draft_model()
    backbone_alone = OnnxGraph(_cut(draft, [], [PATCHES, *_AS_THEY_ARE]), INSPECTOR)
    features = _Features.of(backbone_alone, images, split.learning.names, card)
    *of_folds, of_all = patch_stage.fit(
        features.patches, split.labels, split.subsets, good=card.good, threads=threads(images.workers)
    )

    outputs = [output.name for output in draft.graph.output if output.name != "novelty"]
    head = OnnxGraph(_cut(draft, [PATCHES, *_AS_THEY_ARE, *blank.tensors], outputs), INSPECTOR)
    folds = dict(zip(split.learning.names, split.fold, strict=True))

    def recall(name: str) -> Classification:
        """What an inspector with its fold's stage says of this image, without running the backbone again."""
        inputs = features.of_image(name) | of_folds[folds[name]].tensors
        return ClassificationDecoder(head)(head.run(inputs, outputs), (0, 0))

    return FirstStage(
        blueprint=_blueprint(backbone, of_all, card),
        held_out={name: partial(_ignoring_pixels, recall, name) for name in folds},
        recall=recall,
        record=LearningRecord(options),
    )


def _ignoring_pixels(recall: Callable[[str], Classification], name: str, _pixels: Array) -> Classification:
    return recall(name)


def _blueprint(backbone: Dinov2, stage: PatchStage, card: Card) -> Blueprint:
    model = backbone.network(card.recipe.width, card.recipe.height, stage)
    blueprint = Blueprint.of(Network.of(model, INSPECTOR, RESERVED_NAMES), card)
    return replace(blueprint, good_has_evidence=card.good is None)


@dataclass(frozen=True)
class _Features:
    """What the backbone gave for each image."""

    patches: DiskRows
    row_of: Mapping[str, int]
    others: Mapping[str, dict[str, Array]]

    @classmethod
    def of(cls, backbone: OnnxGraph, images: ImageSet, names: Sequence[str], card: Card) -> "_Features":
        rows, columns = dinov2.grid(card.recipe.width, card.recipe.height)
        patches = DiskRows(len(names), (rows * columns, dinov2.FEATURES), np.float16)
        row_of = {name: row for row, name in enumerate(names)}

        def keep(sample: Sample, pixels: Array) -> dict[str, Array]:
            found = backbone.run(image_batch(pixels), [PATCHES, *_AS_THEY_ARE])
            patches[row_of[sample.name]] = found[PATCHES][0]
            return {name: np.array(found[name]) for name in _AS_THEY_ARE}

        return cls(patches, row_of, images.revisit(keep, names, "Computing features"))

    def of_image(self, name: str) -> dict[str, Array]:
        return {PATCHES: self.patches[self.row_of[name]][None].astype(np.float32), **self.others[name]}


def _cut(model: onnx.ModelProto, given: Collection[str], outputs: Sequence[str]) -> bytes:
    """The part of a graph that leads to these outputs from the tensors that are `given`, or else from the image."""
    g = graph.Builder(model.graph.name)
    g.nodes = [node for node in model.graph.node if node.output[0] not in given]
    g.constants = [tensor for tensor in model.graph.initializer if tensor.name not in given]
    inputs = [helper.make_tensor_value_info(name, graph.FLOAT, None) for name in given] or list(model.graph.input)
    ends = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return bytes(graph.model(g, inputs, ends).SerializeToString())
