"""From a user's model, and what the user states of it, to an inspector."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx

from flawlens import arguments
from flawlens.arguments import require
from flawlens.classifier import class_labels
from flawlens.classifier.inspector import CARD_KEY, Card, Inspector
from flawlens.classifier.networks.assembly import RESERVED_NAMES, Blueprint
from flawlens.classifier.options import ModelOptions
from flawlens.errors import InputError
from flawlens.inputs import NetworkLike
from flawlens.models import conversion
from flawlens.models.assumptions import Assumptions
from flawlens.models.input_options import InputOptions
from flawlens.models.network import Network, zipped_classes
from flawlens.models.ultralytics_metadata import UltralyticsMetadata
from flawlens.notes import Account
from flawlens.runtime.arrays import Array


@dataclass(frozen=True, kw_only=True)
class UserModel:
    """A model that is ready to run."""

    inspector: Inspector
    assumptions: Assumptions = field(default_factory=Assumptions)
    blueprint: Blueprint | None = None  #: to build it with another stage or card; None if it came as an inspector


def load(model: NetworkLike, options: ModelOptions, first_image: Array, account: Account) -> UserModel:
    """A file, a Keras model or a PyTorch module. One of our own inspectors comes as it is."""
    if not isinstance(model, str | Path):
        where = type(model).__name__
        _require_description(options, where)
        converted = conversion.from_memory(model, *options.input.wanted_size(first_image))
        return _described(converted, where, options, first_image, account)

    converted = conversion.from_file(Path(model))
    if CARD_KEY in _metadata(converted):
        if options.given:
            raise InputError(f"{model}: an inspector carries its own settings, so leave out {options.given[0]}.")
        return UserModel(inspector=Inspector.load(Path(model)))
    ultralytics = UltralyticsMetadata(_metadata(converted), str(model))
    if ultralytics.present and "task" in ultralytics.entries:
        options = _as_ultralytics_runs_it(ultralytics, options, account)
    _require_description(options, str(model))
    return _described(converted, str(model), options, first_image, account)


def _as_ultralytics_runs_it(metadata: UltralyticsMetadata, options: ModelOptions, account: Account) -> ModelOptions:
    """Its preprocessing fills in for the options that were left out."""
    task = metadata.entries["task"]
    if task != "classify":
        raise InputError(f"{metadata.where}: its task is {task}, so it is no classifier. Judge it with `explain`.")
    width, height = arguments.size(options.input.size, "--size") or metadata.size
    resize = "crop" if width == height else "stretch"
    its_own = InputOptions(mean=0, std=1, size=f"{width}x{height}", resize=resize, channels="rgb")
    stated = {name: value for name, value in vars(options.input).items() if value is not None}
    account.add(
        f"{Path(metadata.where).name}: An Ultralytics classifier. What no option states is as Ultralytics has it."
    )
    return replace(options, classes=options.classes or metadata.names, input=replace(its_own, **stated))


def _require_description(options: ModelOptions, where: str) -> None:
    missing = [flag for flag in ("--classes", "--mean", "--std") if flag not in options.given]
    if missing:
        raise InputError(
            f"{where}: a model does not say how it was trained, and a guess gives wrong verdicts. "
            f"Add {' '.join(missing)}: for example --classes OK,NOK (in the order of its outputs) "
            "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225, or --mean 0 --std 1 for pixels scaled to 0-1."
        )
    classes = options.classes
    different = len({name.casefold() for name in classes})
    require(different == len(classes) and different > 1, "--classes", "two or more different names", ",".join(classes))
    options.input.normalisation()  # a slip in these should not wait for a slow export


def _described(
    model: onnx.ModelProto, where: str, options: ModelOptions, first_image: Array, account: Account
) -> UserModel:
    _check_class_order(model, options.classes, where)
    network = Network.of(model, where, RESERVED_NAMES)
    recipe = options.input.recipe(network, first_image, account)
    if network.was_training:
        account.add(f"{Path(where).name}: It was saved in training mode, and is run in inference mode.")
    good = class_labels.good_class(options.classes, options.good, account)
    card = Card(classes=tuple(options.classes), good=good, recipe=recipe)
    blueprint = Blueprint.of(network, card, layer=options.layer, output=options.output)
    return UserModel(inspector=blueprint.draft, assumptions=options.input.assumptions(recipe), blueprint=blueprint)


def _metadata(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def _check_class_order(model: onnx.ModelProto, classes: Sequence[str], where: str) -> None:
    """Ultralytics stores its classes as {0: 'a', 1: 'b'}, and converters in a ZipMap."""
    names = re.findall(r"\d+: '(.*?)'", _metadata(model).get("names", "")) or zipped_classes(model)
    stored = [name.casefold() for name in names]
    given = [name.casefold() for name in classes]
    if stored != given and sorted(stored) == sorted(given):
        raise InputError(f"{where}: it stores its classes in another order than --classes: {','.join(names)[:200]}.")
