"""From images to an inspector, by way of a pretrained network that is either frozen or fine-tuned."""

import math

from flawlens import arguments
from flawlens.classifier import class_labels, frozen, training
from flawlens.classifier.inspector import Card
from flawlens.classifier.networks import dinov2, weights
from flawlens.classifier.options import ImageInputs, LearningOptions, ModelOptions, TrainingOptions
from flawlens.classifier.train_result import Trained
from flawlens.errors import extra
from flawlens.imaging.image_set import ImageSet
from flawlens.models.input_options import InputOptions
from flawlens.models.preprocessing import Recipe

_USUAL_SIDE = 224  # that the networks were trained on
_PAPER_SIZE = (128, 128)
_STRIDE = 32  # pixels per cell of a fine-tuned network's last feature map
_LEAST_SIDE = 2 * _STRIDE  # a heatmap needs two cells each way
_HARMLESS_SHRINKING = 3  # times, each way


def train(
    learning: LearningOptions, inputs: ImageInputs, description: ModelOptions, options: TrainingOptions
) -> Trained:
    first_stage = frozen.first_stage
    if not learning.frozen:
        with extra("train"):
            from flawlens.classifier import fine_tuning
        first_stage = fine_tuning.first_stage
    images = inputs.image_set()
    labelling = inputs.labelling()
    recipe = _recipe(images, description.input, learning)
    split = training.read(images, labelling, description.classes, options)
    good = class_labels.good_class(split.classes, description.good, images.account)
    card = Card(classes=split.classes, good=good, recipe=recipe)
    training.require_good_class(card, options)
    return training.finish(first_stage(learning, images, split, card, options.seed), images, split, options)


def input_size(width: int, height: int, cell: int) -> tuple[int, int]:
    """The image's own shape, in whole cells of the feature map, with about as many pixels as 224 x 224 at most."""
    cells_per_pixel = min(1, _USUAL_SIDE / math.sqrt(width * height)) / cell
    fewest = math.ceil(_LEAST_SIDE / cell)
    columns = max(fewest, round(width * cells_per_pixel))
    rows = max(fewest, round(height * cells_per_pixel))
    return columns * cell, rows * cell


def _recipe(images: ImageSet, stated: InputOptions, learning: LearningOptions) -> Recipe:
    image_height, image_width = images.first().shape[:2]
    cell = dinov2.PATCH if learning.frozen else _STRIDE
    default = _PAPER_SIZE if learning.paper else input_size(image_width, image_height, cell)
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
    return Recipe(width=width, height=height, mean=weights.MEAN, std=weights.STD, channels="rgb", resize=resize)
