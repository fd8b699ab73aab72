"""The part of `train` that needs PyTorch: from images to a network per fold, and one from all of them."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from flawlens import arguments
from flawlens.classifier import class_labels, training
from flawlens.classifier.inspector import Card
from flawlens.classifier.networks import backbones, learning
from flawlens.classifier.networks.assembly import RESERVED_NAMES, Blueprint
from flawlens.classifier.networks.backbones import STRIDE, Classifier
from flawlens.classifier.options import FineTuningOptions, ImageInputs, ModelOptions, TrainingOptions
from flawlens.classifier.train_result import Trained
from flawlens.classifier.train_sections import FineTuningRecord
from flawlens.imaging.image_set import ImageSet
from flawlens.models import conversion
from flawlens.models.input_options import InputOptions
from flawlens.models.network import Network
from flawlens.models.preprocessing import Recipe
from flawlens.models.resizer import resizer
from flawlens.runtime.parallel import progress, threads

_USUAL_SIDE = 224  # that the backbones were trained on
_PAPER_SIZE = (128, 128)
_LEAST_SIDE = 2 * STRIDE  # a heatmap needs two cells each way
_HARMLESS_SHRINKING = 3  # times, each way


def with_pretrained_network(
    fine_tuning: FineTuningOptions, inputs: ImageInputs, description: ModelOptions, options: TrainingOptions
) -> Trained:
    images = inputs.image_set()
    labelling = inputs.labelling()
    recipe = _recipe(images, description.input, paper=fine_tuning.paper)
    split, resized = training.read(images, labelling, description.classes, options, resizer(recipe))
    good = class_labels.good_class(split.classes, description.good, images.account)
    card = Card(classes=split.classes, good=good, recipe=recipe)
    training.require_good_class(card, options)

    subsets = [np.flatnonzero(split.fold != number) for number in np.unique(split.fold)]
    subsets.append(np.arange(len(resized)))
    backbone = backbones.pretrained(fine_tuning.network, Path(fine_tuning.weights) if fine_tuning.weights else None)
    networks = learning.fit(
        backbone, resized, split.labels, subsets, fine_tuning, seed=options.seed, threads=threads(images.workers)
    )
    del resized  # the exports need the memory

    *of_folds, of_all = networks
    inspectors = []
    for network in of_folds:
        inspectors.append(_blueprint(network, card).build())
        progress.get()("Exporting", len(inspectors), len(networks))
    first = training.FirstStage(
        blueprint=_blueprint(of_all, card),
        shares_layers=False,
        held_out={name: inspectors[fold] for name, fold in zip(split.learning.names, split.fold, strict=True)},
        fine_tuning=FineTuningRecord(fine_tuning, fine_tuning.steps(len(split.fold)), learning.device()),
    )
    progress.get()("Exporting", len(networks), len(networks))
    return training.finish(first, images, split, options)


def input_size(width: int, height: int) -> tuple[int, int]:
    """The image's own shape, in whole cells of the feature map, with about as many pixels as 224 x 224 at most."""
    cells_per_pixel = min(1, _USUAL_SIDE / math.sqrt(width * height)) / STRIDE
    columns = round(width * cells_per_pixel)
    rows = round(height * cells_per_pixel)
    return max(_LEAST_SIDE, columns * STRIDE), max(_LEAST_SIDE, rows * STRIDE)


def _recipe(images: ImageSet, stated: InputOptions, *, paper: bool) -> Recipe:
    image_height, image_width = images.first().shape[:2]
    default = _PAPER_SIZE if paper else input_size(image_width, image_height)
    width, height = arguments.size(stated.size, "--size") or default
    shorter = min(width, height)
    arguments.require(shorter >= _LEAST_SIDE, "--size", f"{_LEAST_SIDE} or more each way", shorter)
    if image_width * image_height > _HARMLESS_SHRINKING**2 * width * height:
        images.account.add(
            f"Images of {image_width} x {image_height} are shrunk to {width} x {height}, which hides small flaws. "
            "Crop them with prepare, or raise --size.",
            warning=True,
        )
    resize = stated.resize or "stretch"
    return Recipe(width=width, height=height, mean=backbones.MEAN, std=backbones.STD, channels="rgb", resize=resize)


def _blueprint(network: Classifier, card: Card) -> Blueprint:
    exported = conversion.from_torch(network, 3, card.recipe.width, card.recipe.height)
    blueprint = Blueprint.of(Network.of(exported, "inspector.onnx", RESERVED_NAMES), card)
    return replace(blueprint, views=len(network.views))
