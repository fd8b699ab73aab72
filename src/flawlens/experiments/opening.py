"""Telling a classifier from a detector, and running it on the images as they are."""

from dataclasses import dataclass
from pathlib import Path

from flawlens.classifier.options import ImageInputs
from flawlens.classifier.options import ModelOptions as NetworkOptions
from flawlens.detection.operating_point import Criteria
from flawlens.detection.reading import Inputs
from flawlens.errors import InputError
from flawlens.experiments import classifiers, detectors
from flawlens.experiments.setup import Setup
from flawlens.inputs import ImagesLike, KerasModel, ModelLike, NetworkLike, TorchModule, is_model
from flawlens.models.detectors.detector import Detector
from flawlens.models.detectors.opening import is_inspector, open_detector
from flawlens.models.detectors.recognised import ClassifierError
from flawlens.models.input_options import InputOptions


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings:
    """What only a classifier takes."""

    label: str | None = None
    crop: float | None = None


def set_up(
    model: ModelLike | NetworkLike, images: ImagesLike, inputs: Inputs, criteria: Criteria, own: ClassifierSettings
) -> Setup:
    pictures = ImageInputs(
        images=images,
        metadata=inputs.metadata,
        label=own.label,
        group=inputs.group,
        reader=inputs.options,
        workers=inputs.workers,
    )
    detector = _as_detector(model, inputs)
    is_function = detector is not None and callable(model) and not isinstance(model, TorchModule)
    if detector and not (is_function and classifiers.gives_scores(model, pictures, inputs.model)):
        if own != ClassifierSettings():
            raise InputError(f"{detector.where} marks defects, and --label and --crop are for a classifier.")
        return detectors.set_up(detector, inputs, criteria)

    if flags := inputs.model.adaptations.flags():
        raise InputError(f"{flags[0]} is for a detector, and this model is a classifier. Leave it out.")
    if len(inputs.good) > 1:
        raise InputError("--good names several classes, and a classifier has one that passes.")
    if is_function:
        return classifiers.of_function(model, pictures, inputs, criteria.thresholds)
    return classifiers.of_network(model, pictures, inputs, criteria.thresholds, _described(inputs, own))


def _as_detector(model: object, inputs: Inputs) -> Detector | None:
    """None for a network that `audit` takes."""
    is_ultralytics = hasattr(model, "overrides")
    if isinstance(model, TorchModule | KerasModel) and not is_ultralytics:
        return None
    if isinstance(model, str | Path) and (not is_model(model) or is_inspector(model)):
        return None
    try:
        return open_detector(model, inputs.model)
    except ClassifierError:
        return None


def _described(inputs: Inputs, own: ClassifierSettings) -> NetworkOptions:
    stated = inputs.model
    pixels = InputOptions(
        mean=stated.mean,
        std=stated.std,
        size=stated.size and "x".join(map(str, stated.size)),
        resize=stated.resize,
        interpolation=stated.interpolation,
        crop=own.crop,
        channels=stated.channels,
    )
    good = next(iter(inputs.good), None)
    return NetworkOptions(classes=stated.classes, good=good, input=pixels, layer=None, output=stated.output)
