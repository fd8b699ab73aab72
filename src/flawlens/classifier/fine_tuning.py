"""The part of `train` that needs PyTorch: from images to a network per fold, and one from all of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flawlens.classifier.disk_rows import DiskRows
from flawlens.classifier.inspector import Card
from flawlens.classifier.networks import backbones, learning
from flawlens.classifier.networks.assembly import RESERVED_NAMES, Blueprint
from flawlens.classifier.networks.backbones import Classifier
from flawlens.classifier.options import LearningOptions
from flawlens.classifier.splitting import TrainingSplit
from flawlens.classifier.train_sections import LearningRecord
from flawlens.classifier.training import FirstStage
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.models import conversion
from flawlens.models.network import Network
from flawlens.models.preprocessing import Recipe
from flawlens.models.resizer import resizer
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import progress, threads


def first_stage(options: LearningOptions, images: ImageSet, split: TrainingSplit, card: Card, seed: int) -> FirstStage:
    backbone = backbones.pretrained(options.network, options.weights)
    resized = _resized(images, split.learning.names, card.recipe)
    networks = learning.fit(
        backbone, resized, split.labels, split.subsets, options, seed=seed, threads=threads(images.workers)
    )
    *of_folds, of_all = networks
    inspectors = []
    for network in of_folds:
        inspectors.append(_blueprint(network, card).draft)
        progress.get()("Exporting", len(inspectors), len(networks))
    blueprint = _blueprint(of_all, card)
    progress.get()("Exporting", len(networks), len(networks))
    return FirstStage(
        blueprint=blueprint,
        held_out={name: inspectors[fold] for name, fold in zip(split.learning.names, split.fold, strict=True)},
        shares_layers=False,
        record=LearningRecord(options, options.steps(len(split.fold)), learning.device()),
    )


def _resized(images: ImageSet, names: Sequence[str], recipe: Recipe) -> DiskRows:
    resize = resizer(recipe)
    resized = DiskRows(len(names), (recipe.height, recipe.width, 3), np.uint8)
    row_of = {name: row for row, name in enumerate(names)}

    def keep(sample: Sample, pixels: Array) -> None:
        resized[row_of[sample.name]] = resize(pixels)

    images.revisit(keep, names, "Resizing")
    return resized


def _blueprint(network: Classifier, card: Card) -> Blueprint:
    exported = conversion.from_torch(network, 3, card.recipe.width, card.recipe.height)
    blueprint = Blueprint.of(Network.of(exported, "inspector.onnx", RESERVED_NAMES), card)
    return replace(blueprint, views=len(network.views))
