"""From what a user states of a model's input to a recipe. Nothing that changes the answers is guessed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flawlens import arguments
from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.inputs import Numbers
from flawlens.models.assumptions import Assumptions
from flawlens.models.preprocessing import Recipe
from flawlens.notes import Account
from flawlens.runtime.arrays import Array

if TYPE_CHECKING:
    from flawlens.models.network import Network

_LARGEST_SCALED = 2  # a mean or a deviation above this was meant for pixels of 0-255
_ROUNDING = 0.002  # how far from 1/255 a typed deviation may be, as a share
_MOST_INPUT_PIXELS = 4096 * 4096  # the first layer of a small network then takes gigabytes


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """The options that describe a model's input, as they were typed. None stands for one that was left out."""

    mean: Numbers | None = None
    std: Numbers | None = None
    size: str | None = None
    resize: str | None = None
    interpolation: str | None = None
    crop: float | None = None
    channels: str | None = None

    @property
    def given(self) -> list[str]:
        """The flags of those that were not left out."""
        return [arguments.flag(name) for name, value in vars(self).items() if value is not None]

    def normalisation(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The mean and the deviation."""
        mean = _numbers(self.mean, "--mean")
        std = _numbers(self.std, "--std")
        require(min(std) > 0, "--std", "above 0", min(std))
        if max(*mean, *std) > _LARGEST_SCALED:
            raise InputError(
                "--mean and --std apply to pixels scaled to 0-1. "
                f"If yours are for 0-255, give --mean {_over_255(mean)} --std {_over_255(std)}."
            )
        return mean, std

    def wanted_size(self, first_image: Array) -> tuple[int, int]:
        """The input's width and height, for a model that leaves them open."""
        height, width = first_image.shape[:2]
        stated = arguments.size(self.size, "--size")
        if stated:
            _require_possible(*stated, "--size")
        return stated or (width, height)

    def recipe(self, network: "Network", first_image: Array, account: Account) -> Recipe:
        width, height = self._size(network, first_image, account)
        mean, std = self.normalisation()
        per_channel = f"1 number or one per channel ({network.channels})"
        for values in (mean, std):
            require(len(values) in (1, network.channels), "--mean and --std", per_channel, len(values))
        require(self.crop is None or self.resize == "crop", "--resize", "crop, for --crop", self.resize)
        if network.takes_bytes and not _gives_bytes(mean, std):
            raise InputError(
                f"{network.where}: it takes bytes and scales them itself, so give --mean 0 --std 0.00392157."
            )
        return Recipe(
            width=width,
            height=height,
            mean=mean,
            std=std,
            channels="grey" if network.channels == 1 else self.channels or "rgb",
            resize=self.resize or "stretch",
            interpolation=self.interpolation or "antialias",
            crop=self.crop or 1,
        )

    def assumptions(self, recipe: Recipe) -> Assumptions:
        """What the images must be like, so that the recipe's defaults make no difference."""
        return Assumptions(
            size=(recipe.width, recipe.height) if self.resize is None else None,
            colourless=self.channels is None and recipe.channels != "grey",
        )

    def _size(self, network: "Network", first_image: Array, account: Account) -> tuple[int, int]:
        wanted_width, wanted_height = self.wanted_size(first_image)
        width = network.width or wanted_width
        height = network.height or wanted_height
        if network.width or network.height:
            _require_possible(width, height, network.where)
        if self.size is not None:
            agrees = (width, height) == (wanted_width, wanted_height)
            require(agrees, "--size", f"the model's own, {width}x{height}", self.size)
        elif not (network.width and network.height):
            require(self.resize is None, "--size", "given with --resize, for a model that takes any size", "missing")
            account.add(
                "The model takes any size, so it gets the images as they are. "
                f"If it learnt from another size than {width} x {height}, add --size.",
                warning=True,
            )
        return width, height


def _require_possible(width: int, height: int, where: str) -> None:
    if width * height > _MOST_INPUT_PIXELS:
        raise InputError(
            f"{where}: an input of {width:,} x {height:,} pixels is past the limit of 4,096 x 4,096 in all. "
            "Use the model on a smaller size, or on tiles."
        )


def _numbers(given: Numbers | None, option: str) -> tuple[float, ...]:
    texts = [str(given)]
    if isinstance(given, Iterable) and not isinstance(given, str):
        texts = [str(item) for item in given]
    try:
        values = tuple(float(text) for text in arguments.names(texts))
    except ValueError:
        values = ()
    usable = len(values) in (1, 3) and all(map(math.isfinite, values))
    require(usable, option, "1 or 3 numbers, such as 0.5,0.5,0.5", given)
    return values


def _over_255(values: tuple[float, ...]) -> str:
    return ",".join(f"{value / 255:.6g}" for value in values)


def _gives_bytes(mean: tuple[float, ...], std: tuple[float, ...]) -> bool:
    """Whether this normalisation turns pixels of 0-1 back into 0-255."""
    return not any(mean) and abs(255 * max(std) - 1) + abs(255 * min(std) - 1) <= _ROUNDING
