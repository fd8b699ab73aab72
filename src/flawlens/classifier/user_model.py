"""From a user's model, and what the user states of it, to a plan for an inspector."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flawlens import arguments
from flawlens.arguments import require
from flawlens.classifier import class_labels
from flawlens.classifier.inspection import Unstated
from flawlens.classifier.networks.assembly import Plan
from flawlens.classifier.networks.inspector import KEY, Card, Inspector
from flawlens.classifier.networks.network import Network
from flawlens.errors import InputError
from flawlens.models import conversion
from flawlens.models.preprocessing import Recipe
from flawlens.notes import Account
from flawlens.runtime.arrays import Array


@dataclass(frozen=True)
class Stated:
    """The arguments that describe a model."""

    classes: Sequence[str]
    mean: Any
    std: Any
    size: str | None
    resize: str | None
    interpolation: str | None
    crop: float | None
    channels: str | None
    layer: str | None
    output: str | None
    good: str | None

    @property
    def given(self) -> list[str]:
        return [f"--{name}" for name, value in vars(self).items() if value is not None and value != () and value != []]


def load(model: Any, stated: Stated, first: Array, account: Account) -> tuple[Plan, Unstated] | Inspector:
    """A file, a Keras model or a PyTorch module. `first` is an image. One of our own inspectors comes as it is."""
    where, proto = type(model).__name__, None
    if isinstance(model, str | Path):
        where, proto = str(model), conversion.from_file(Path(model))
        if any(each.key == KEY for each in proto.metadata_props):
            if stated.given:
                raise InputError(f"{where}: an inspector carries its own settings, so leave out {stated.given[0]}.")
            return Inspector.load(Path(model))
    if missing := [option for option in ("--classes", "--mean", "--std") if option not in stated.given]:
        raise InputError(
            f"{where}: a model does not say how it was trained, and a guess gives wrong verdicts. "
            f"Add {' '.join(missing)}: for example --classes OK,NOK (in the order of its outputs) "
            "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225, or --mean 0 --std 1 for pixels scaled to 0-1."
        )
    require(
        len({name.casefold() for name in stated.classes}) == len(stated.classes) > 1,
        "--classes",
        "two or more different names",
        ",".join(stated.classes),
    )
    mean, std = _numbers(stated.mean, "--mean"), _numbers(stated.std, "--std")
    require(min(std) > 0, "--std", "above 0", min(std))
    if max(*mean, *std) > 2:
        scaled = (",".join(f"{value / 255:.6g}" for value in values) for values in (mean, std))
        raise InputError(
            "--mean and --std apply to pixels scaled to 0-1. If yours are for 0-255, give --mean {} --std {}.".format(
                *scaled
            )
        )
    size = arguments.size(stated.size, "--size") or (first.shape[1], first.shape[0])
    if hasattr(model, "named_modules"):
        kernels = (each.weight for each in model.modules() if type(each).__name__.startswith("Conv2d"))
        proto = conversion.from_torch(model, next((each.shape[1] for each in kernels), 3), *size)
    elif hasattr(model, "inputs"):
        proto = conversion.from_keras(model)
    elif proto is None:
        raise InputError(f"The model must be a file, a PyTorch module or a built Keras model, not a {where}.")

    _check_order(proto, stated.classes, where)
    network = Network.of(proto, where)
    _, depth, height, width = network.shape
    own = width or size[0], height or size[1]
    require(stated.size is None or own == size, "--size", f"the model's own, {own[0]}x{own[1]}", stated.size)
    require(
        {len(mean), len(std)} <= {1, depth}, "--mean and --std", f"1 number or one per channel ({depth})", len(mean)
    )
    require(stated.crop is None or stated.resize == "crop", "--resize", "crop, for --crop", stated.resize)
    if network.takes_bytes and (any(mean) or abs(255 * max(std) - 1) + abs(255 * min(std) - 1) > 0.002):
        raise InputError(f"{where}: it takes bytes and scales them itself, so give --mean 0 --std 0.00392157.")
    if not ((width and height) or stated.size):
        require(stated.resize is None, "--size", "given with --resize, for a model that takes any size", "missing")
        account.add(
            f"The model takes any size, so it gets the images as they are. "
            f"If it learnt from another size than {own[0]} x {own[1]}, add --size.",
            True,
        )
    channels = "grey" if depth == 1 else stated.channels or "rgb"
    recipe = Recipe(
        *own, mean, std, channels, stated.resize or "stretch", stated.interpolation or "antialias", stated.crop or 1
    )
    for note in network.notes:
        account.add(f"{Path(where).name}: {note}")
    card = Card(
        classes=tuple(stated.classes), good=class_labels.good_class(stated.classes, stated.good, account), recipe=recipe
    )
    unstated = Unstated(stated.resize is None, depth == 3 and stated.channels is None)
    return Plan.of(network, card, stated.layer, stated.output), unstated


def _check_order(model: Any, classes: Sequence[str], where: str) -> None:
    """Ultralytics stores its classes as {0: 'a', 1: 'b'}."""
    text = next((each.value for each in model.metadata_props if each.key == "names"), "")
    stored, given = ([name.casefold() for name in names] for names in (re.findall(r"\d+: '(.*?)'", text), classes))
    if stored != given and sorted(stored) == sorted(given):
        raise InputError(f"{where}: it stores its classes in another order than --classes: {text[:200]}.")


def _numbers(given: Any, option: str) -> tuple[float, ...]:
    items = given if isinstance(given, str) else map(str, given if hasattr(given, "__len__") else [given])
    try:
        values = tuple(map(float, arguments.names(items if isinstance(items, str) else list(items))))
    except ValueError:
        values = ()
    require(
        len(values) in (1, 3) and all(map(math.isfinite, values)), option, "1 or 3 numbers, such as 0.5,0.5,0.5", given
    )
    return values
