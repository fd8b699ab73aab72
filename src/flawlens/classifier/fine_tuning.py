"""The part of `train` that needs PyTorch: from images to a network per fold, and one from all of them."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from flawlens.arguments import require
from flawlens.classifier import class_labels, training
from flawlens.classifier.class_labels import Known
from flawlens.classifier.inspection import Unstated
from flawlens.classifier.networks import assembly, backbones, finetune
from flawlens.classifier.networks.assembly import Plan
from flawlens.classifier.networks.finetune import Settings
from flawlens.classifier.networks.inspector import Card
from flawlens.classifier.networks.network import Network
from flawlens.classifier.trained import Trained
from flawlens.classifier.training import Wishes
from flawlens.imaging.image_set import ImageSet
from flawlens.models import conversion
from flawlens.models.preprocessing import Recipe
from flawlens.runtime.parallel import progress, threads

_STRIDE, _SIDE = 32, 224


def input_size(width: int, height: int) -> tuple[int, int]:
    """The image's own shape, in whole cells of the feature map, with about as many pixels as 224 x 224 at most."""
    scale = min(1, _SIDE / math.sqrt(width * height)) / _STRIDE
    return max(2, round(width * scale)) * _STRIDE, max(2, round(height * scale)) * _STRIDE


def build(
    pictures: ImageSet,
    known: Known,
    classes: Sequence[str],
    good: str | None,
    size: tuple[int, int] | None,
    resize: str,
    settings: Settings,
    weights: Path | None,
    wishes: Wishes,
) -> Trained:
    (height, width), account = pictures.first().shape[:2], pictures.account
    size = size or ((128, 128) if settings.paper else input_size(width, height))
    require(min(size) >= 2 * _STRIDE, "--size", "64 or more each way", min(size))
    if width * height > 9 * size[0] * size[1]:
        shrunk = f"Images of {width} x {height} are shrunk to {size[0]} x {size[1]}"
        account.add(f"{shrunk}, which hides small flaws. Crop them with prepare, or raise --size.", warning=True)
    recipe = Recipe(*size, backbones.MEAN, backbones.STD, "rgb", resize)
    split, images = training.read(pictures, known, classes, wishes, assembly.Resizer.of(recipe))
    card = Card(classes=split.classes, good=class_labels.good_class(split.classes, good, account), recipe=recipe)
    wishes.check(card)

    subsets = [*(np.flatnonzero(split.fold != at) for at in np.unique(split.fold)), np.arange(len(images))]
    backbone = backbones.pretrained(settings.network, weights)
    networks = finetune.fit(backbone, images, split.labels, subsets, settings, wishes.seed, threads(pictures.workers))
    del images
    inspectors = []
    for network in networks:
        plan = Plan.of(Network.of(conversion.from_torch(network, 3, *size), "inspector.onnx"), card)
        inspectors.append(plan.build())
        progress.get()("Exporting", len(inspectors), len(networks))
    held_out = {name: inspectors[fold] for name, fold in zip(split.names(split.rows), split.fold, strict=True)}
    facts = asdict(settings) | {
        "batch": settings.size,
        "steps": settings.steps(len(split.rows)),
        "device": finetune.device(),
    }
    return training.finish(plan, held_out, Unstated(), split, pictures, wishes, facts)
