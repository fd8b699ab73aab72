"""What the user settles where files are ambiguous. Each option is declared here, with its default, help and check."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypeAlias, TypeVar

from flawlens import arguments

Crowd: TypeAlias = Literal["auto", "ignore", "defect"]
Unlabelled: TypeAlias = Literal["auto", "good", "skip"]
Decimal: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["day", "month"]

T = TypeVar("T")

#: From what the user gave and the option's flag, to the value. It raises `InputError` for one that cannot be used.
Parser: TypeAlias = Callable[[Any, str], object]


def option(default: T, description: str, parse: Parser = lambda given, _: given) -> T:
    return field(default=default, metadata={"help": description, "parse": parse})


def _from_to(low: int, high: int, whole: bool = False) -> Parser:
    def parse(given: float, flag: str) -> float:
        fits = given in range(low, high + 1) if whole else low <= given <= high
        arguments.require(fits, flag, f"from {low} to {high}", given)
        return given

    return parse


def _mask_value(given: object, flag: str) -> str:
    text = str(given).replace(" ", "")
    is_colour = re.fullmatch(r"\d+,\d+,\d+", text) and max(map(int, text.split(","))) <= 255
    arguments.require(bool(is_colour) or text.isdecimal(), flag, "a value such as 255, or a colour as R,G,B", given)
    return text


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """A command offers one of these by naming it in its signature."""

    classes: Sequence[str] = option(
        (),
        "Class names in the order of their ids, with commas between, for files that only number them.",
        parse=lambda given, _: arguments.names(given),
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

    @classmethod
    def among(cls, given: Mapping[str, object]) -> Self:
        """The options among a command's arguments, checked."""
        stated = [one for one in fields(cls) if given.get(one.name) is not None]
        return cls(**{one.name: one.metadata["parse"](given[one.name], arguments.flag(one.name)) for one in stated})

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        return {one.name: one.metadata["help"] for one in fields(cls)}
