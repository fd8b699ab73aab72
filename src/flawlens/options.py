"""What the user settles where files are ambiguous. Each option is declared here, with its default, help and check."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, TypeAlias, TypeVar

from flawlens import arguments
from flawlens.inputs import Numbers

Crowd: TypeAlias = Literal["auto", "ignore", "defect"]
Unlabelled: TypeAlias = Literal["auto", "good", "skip"]
Decimal: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["day", "month"]
Decode: TypeAlias = Literal["yolo", "xyxy", "xywh", "cxcywh", "yxyx", "logits", "scores"]

T = TypeVar("T")

_SMALLEST_TILE = 16

#: From what the user gave and the option's flag, to the value. It raises `InputError` for one that cannot be used.
Parser: TypeAlias = Callable[[Any, str], object]


def option(default: T, description: str, parse: Parser = lambda given, _: given) -> T:
    return field(default=default, metadata={"help": description, "parse": parse})


def _from_to(low: float, high: float, whole: bool = False) -> Parser:
    def parse(given: float, flag: str) -> float:
        fits = low <= given <= high and not (whole and given % 1)
        arguments.require(fits, flag, f"from {low} to {high}", given)
        return given

    return parse


def _mask_value(given: object, flag: str) -> str:
    text = str(given).replace(" ", "")
    is_colour = re.fullmatch(r"\d+,\d+,\d+", text) and max(map(int, text.split(","))) <= 255
    arguments.require(bool(is_colour) or text.isdecimal(), flag, "a value such as 255, or a colour as R,G,B", given)
    return text


def _names(given: str | Sequence[str], _flag: str) -> list[str]:
    return arguments.names(given)


@dataclass(frozen=True, kw_only=True)
class _Options:
    """A command offers one of these by naming it in its signature."""

    @classmethod
    def among(cls, given: Mapping[str, object]) -> Self:
        """The options among a command's arguments, checked."""
        stated = [one for one in fields(cls) if one.metadata and given.get(one.name) is not None]
        return cls(**{one.name: one.metadata["parse"](given[one.name], arguments.flag(one.name)) for one in stated})

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        return {one.name: one.metadata["help"] for one in fields(cls) if one.metadata}

    def flags(self) -> list[str]:
        """Those that differ from their defaults, as they are typed."""
        words = []
        for one in fields(self):
            value = getattr(self, one.name)
            if one.metadata and value not in (one.default, [], ()):
                words += (
                    [arguments.flag(one.name)] if value is True else [arguments.flag(one.name), _typed(value, one.name)]
                )
        return words


def _typed(value: object, name: str) -> str:
    if isinstance(value, list | tuple):
        return ("x" if name in ("size", "tile", "image_size") else ",").join(map(str, value))
    return str(value)


@dataclass(frozen=True, kw_only=True)
class ReaderOptions(_Options):
    """How to read images, labels and tables."""

    classes: Sequence[str] = option(
        (),
        "Class names in the order of their ids, with commas between, for files and models that only number them.",
        parse=_names,
    )
    class_offset: int | None = option(None, "Number to add to the predictions' class ids.")
    class_field: str = option("", "The attribute that holds the class, in VIA files that have several.")
    stroke: float = option(5.0, "Width in pixels of labels that are drawn as lines.", parse=_from_to(1, 1000))
    crowd: Crowd = option("auto", "Whether COCO's iscrowd regions are ignored or are defects.")
    unlabelled: Unlabelled = option("auto", "Whether images that the truth does not mention are good or are skipped.")
    background: str | None = option(
        None, "The value, or R,G,B, that is no defect in masks that are mostly not black.", parse=_mask_value
    )
    split: str | None = option(None, "The split to judge, such as val or test, where the labels have several.")
    as_is: bool = option(False, "Go on although labels and predictions look mismatched.")
    image_size: tuple[int, int] | None = option(
        None, "The images' size as WxH, for labels that need it when there are no images.", parse=arguments.size
    )
    bits: int | None = option(
        None,
        "Bits that make full scale in 16-bit images; by default the fewest that hold every image.",
        parse=_from_to(8, 16, whole=True),
    )
    encoding: str | None = option(None, "Encoding of text files, such as cp1252.")
    decimal: Decimal | None = option(None, "Decimal mark in tables, where it is ambiguous.")
    date_order: DateOrder | None = option(None, "What comes first in dates such as 01/02/2024.")


def _tile(given: object, flag: str) -> tuple[int, int] | None:
    size = arguments.size(given, flag)
    arguments.require(size is None or min(size) >= _SMALLEST_TILE, flag, f"{_SMALLEST_TILE} pixels or more", given)
    return size


@dataclass(frozen=True, kw_only=True)
class Adaptations(_Options):
    """What is changed around a detector, without retraining it."""

    steps: Sequence[str] = option((), "Image steps before the model, as in prepare: level,clahe:clip=3.", parse=_names)
    scale: float = option(1.0, "Let the model see everything so many times as large.", parse=_from_to(0.05, 8))
    tile: tuple[int, int] | None = option(None, "Run the model on overlapping tiles of this size, as WxH.", parse=_tile)
    flips: bool = option(False, "Average the model's scores over each image and its three mirror images.")
    min_area: float = option(0.0, "Drop the model's regions of fewer pixels than this.", parse=_from_to(0, math.inf))


@dataclass(frozen=True, kw_only=True)
class ModelOptions(_Options):
    """How to run a detector. A model that describes itself needs none of these."""

    classes: Sequence[str] = option((), ReaderOptions.descriptions()["classes"], parse=_names)
    mean: Numbers | None = option(
        None, "What the model's training subtracted from pixels scaled to 0-1: one number, or one per channel."
    )
    std: Numbers | None = option(None, "What it then divided by.")
    size: tuple[int, int] | None = option(
        None, "The network's input as WxH, where the model leaves it open.", parse=arguments.size
    )
    resize: str | None = option(
        None, "How images were brought to the model's size. Needed when they have another size."
    )
    interpolation: str | None = option(
        None,
        "How to resize: antialias as Pillow's and torchvision's bilinear (the default), bicubic as theirs and timm's, "
        "linear as OpenCV and TensorFlow do, or nearest.",
    )
    channels: str | None = option(None, "The order of the model's colours. Needed for colour images.")
    output: str | None = option(None, "Tensor that holds the scores, if the model has several.")
    decode: Decode | None = option(
        None, "What a model gives, where that is ambiguous: a YOLO head, boxes in some order, or a map."
    )
    adaptations: Adaptations = Adaptations()
    threads: bool = False  #: a callable may be called from several at once

    @classmethod
    def among(cls, given: Mapping[str, object]) -> Self:
        threads = given.get("workers") is not None
        return replace(super().among(given), adaptations=Adaptations.among(given), threads=threads)

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        return super().descriptions() | Adaptations.descriptions()

    def flags(self) -> list[str]:
        return super().flags() + self.adaptations.flags()

    @property
    def input_flags(self) -> list[str]:
        """The names of those that were given to describe the pixels that the model takes."""
        names = ("mean", "std", "resize", "interpolation", "channels")
        return [arguments.flag(name) for name in names if getattr(self, name) is not None]
