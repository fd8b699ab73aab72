"""The types and checks of the commands' parameters. It loads nothing heavy, so that `--help` is quick."""

import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, get_args

from flawlens.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from flawlens.formats.labels import Options

    Folder: TypeAlias = str | Path | None
    Workers: TypeAlias = int | Executor | None
    Names: TypeAlias = str | Sequence[str]
else:  # what the command line parses
    Folder, Workers, Names = Path | None, int | None, tuple[str, ...]

#: A path, or in Python also data held in memory.
Source: TypeAlias = Any
Mode: TypeAlias = Literal["joint", "detection", "classification"]
PodSize: TypeAlias = Literal["area", "length"]
Crowd: TypeAlias = Literal["auto", "ignore", "defect"]
Unlabelled: TypeAlias = Literal["auto", "good", "skip"]
Decimal: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["day", "month"]

_CHOICES = {
    "pod_size": PodSize,
    "mode": Mode,
    "crowd": Crowd,
    "unlabelled": Unlabelled,
    "decimal": Decimal,
    "date_order": DateOrder,
}

_RANGES = {
    "confidence": (-1e9, 1e9, "a number"),
    "candidate_confidence": (-1e9, 1e9, "a number"),
    "mm_per_pixel": (0, 1e6, "above 0"),
    "max_escape": (0, 1, "a share between 0 and 1, such as 0.02 for 2%"),
}

F = TypeVar("F", bound=Callable[..., Any])

_HELP = {
    "images": "Folder of images, searched in depth.",
    "truth": "The true labels: a file or a folder, in any supported format.",
    "predictions": "The model's predictions, in any supported format.",
    "metadata": "Table with a row per image (CSV, Excel or Parquet). Its columns become candidate causes.",
    "group": "Metadata column whose images fail together, such as the part or the lot. "
    "Without it, repeat shots are recognised from names, pixels and labels.",
    "confidence": "Keep predictions that score this or more. By default, the value with the best F1 on this data.",
    "mode": "Judge finding and naming the defects together, or only one of the two.",
    "mm_per_pixel": "The images' scale. Sizes are then given in millimetres.",
    "iou": "Least overlap at which a prediction finds a defect.",
    "out": "Folder for the results. From Python, nothing is written without it.",
    "no_images": "Work from the label files alone. The pixel columns are then empty.",
    "seed": "Seed of every random choice.",
    "workers": "Threads to use; by default one per core. In Python, also any Executor.",
    "classes": "Class names in the order of their ids, with commas between, for files that only number them.",
    "class_offset": "Number to add to the predictions' class ids.",
    "class_field": "The attribute that holds the class, in VIA files that have several.",
    "stroke": "Width in pixels of labels that are drawn as lines.",
    "crowd": "Whether COCO's iscrowd regions are ignored or are defects.",
    "unlabelled": "Whether images that the truth does not mention are good or are skipped.",
    "image_size": "The images' size as WxH, for labels that need it when there are no images.",
    "bits": "Bits that make full scale in 16-bit images; by default the fewest that hold every image.",
    "encoding": "Encoding of text files, such as cp1252.",
    "decimal": "Decimal mark in tables, where it is ambiguous.",
    "date_order": "What comes first in dates such as 01/02/2024.",
}


def documented(command: F) -> F:
    """End the docstring's list of parameters with those that several commands share."""
    own = inspect.cleandoc(command.__doc__ or "")
    shared = [name for name in inspect.signature(command).parameters if not re.search(f"^{name}$", own, re.M)]
    heading = "" if "Parameters\n" in own else "\n\nParameters\n----------"
    command.__doc__ = own + heading + "".join(f"\n{name}\n{textwrap.indent(_HELP[name], '    ')}" for name in shared)
    del command.__annotations__["return"]  # its class is loaded only when the command runs
    return command


def names(given: str | Sequence[str]) -> list[str]:
    """Names given one by one, or with commas between."""
    items = [given] if isinstance(given, str) else given
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def require(holds: bool, option: str, expected: str, found: object) -> None:
    if not holds:
        raise InputError(f"{option} must be {expected}, not {found}.")


def choice(option: str, value: object, kinds: object) -> None:
    require(value is None or value in get_args(kinds), option, " or ".join(get_args(kinds)), value)


def reader_options(given: dict[str, Any]) -> "Options":
    """Check a command's arguments, and pick those that settle how files are read."""
    from dataclasses import fields

    from flawlens.formats.labels import Options

    for name, kinds in _CHOICES.items():
        choice(f"--{name.replace('_', '-')}", given.get(name), kinds)
    require(given.get("seed", 0) >= 0, "--seed", "0 or more", given.get("seed"))
    require(0 < given.get("iou", 1) <= 1, "--iou", "above 0 and at most 1", given.get("iou"))
    require(given.get("bits") in (None, *range(8, 17)), "--bits", "from 8 to 16", given.get("bits"))
    require(1 <= given.get("stroke", 1) <= 1000, "--stroke", "from 1 to 1000", given.get("stroke"))
    for name, (low, high, expected) in _RANGES.items():
        value = given.get(name)
        require(value is None or low < value < high, f"--{name.replace('_', '-')}", expected, value)
    values = {field.name: given[field.name] for field in fields(Options) if field.name in given}
    if size := values.get("image_size"):
        require(bool(re.fullmatch(r"[1-9]\d*x[1-9]\d*", str(size))), "--image-size", "like 1600x256", size)
        values["image_size"] = tuple(map(int, size.split("x")))
    values["classes"] = names(given.get("classes", ()))
    return Options(**values)
