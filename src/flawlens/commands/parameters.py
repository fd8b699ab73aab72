"""The types, help and ranges of the commands' parameters. It loads nothing heavy, so that `--help` is quick."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast

from flawlens.commands.guard import guarded
from flawlens.runtime.arguments import choice, names, require, size

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from flawlens.labels.label_set import Options

    Folder: TypeAlias = str | Path | None
    Workers: TypeAlias = int | Executor | None
    Names: TypeAlias = str | Sequence[str]
    Confidence: TypeAlias = float | str | Mapping[str, float] | None
else:  # what the command line parses
    Folder, Workers, Names = Path | None, int | None, tuple[str, ...]
    Confidence = str | None

#: A path, or in Python also data held in memory.
Source: TypeAlias = Any
Mode: TypeAlias = Literal["joint", "detection", "classification"]
PodSize: TypeAlias = Literal["area", "length"]
Crowd: TypeAlias = Literal["auto", "ignore", "defect"]
Unlabelled: TypeAlias = Literal["auto", "good", "skip"]
Decimal: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["day", "month"]
Resize: TypeAlias = Literal["stretch", "crop", "pad"]
Interpolation: TypeAlias = Literal["antialias", "linear", "nearest"]
Channels: TypeAlias = Literal["rgb", "bgr"]
Backbone: TypeAlias = Literal["mobilenetv2", "mobilenetv3", "resnet50"]
SecondStage: TypeAlias = Literal[
    "auto",
    "network",
    "linear",
    "tree",
    "poly",
    "xgboost",
    "linear+heatmap",
    "tree+heatmap",
    "poly+heatmap",
    "xgboost+heatmap",
]

_CHOICES = {
    "network": Backbone,
    "stage": SecondStage,
    "resize": Resize,
    "interpolation": Interpolation,
    "channels": Channels,
    "pod_size": PodSize,
    "mode": Mode,
    "crowd": Crowd,
    "unlabelled": Unlabelled,
    "decimal": Decimal,
    "date_order": DateOrder,
}

_RANGES = {
    "epochs": (0, 1e6, "1 or more"),
    "batch": (1, 1e5, "2 or more"),
    "learning_rate": (0, 10, "above 0 and under 10"),
    "crop": (0.1, 1.0001, "a share above 0.1 and at most 1"),
    "review": (0, 1, "a share between 0 and 1, such as 0.2 for 20%"),
    "mm_per_pixel": (0, 1e6, "above 0"),
    "max_escape": (0, 1, "a share between 0 and 1, such as 0.02 for 2%"),
    "max_false_reject": (0, 1, "a share between 0 and 1, such as 0.05 for 5%"),
}

F = TypeVar("F", bound=Callable[..., Any])

_HELP = {
    "images": "Folder of images, searched in depth.",
    "truth": "The true labels: a file or a folder, in any supported format.",
    "predictions": "The model's predictions, in any supported format.",
    "metadata": "Table with a row per image (CSV, Excel or Parquet). Its columns become candidate causes.",
    "group": "Metadata column whose images fail together, such as the part or the lot. "
    "Without it, repeat shots are recognised from names, pixels and labels.",
    "confidence": "Keep predictions that score this or more. For a threshold per class and one for the rest, write "
    "crack=0.3,0.5. By default, the value with the best F1 on this data.",
    "part": "Metadata column whose images show one part. By default each image is a part.",
    "max_false_reject": "Exit with 1 unless at most this share of good parts is rejected, with 95% confidence.",
    "mode": "Judge finding and naming the defects together, or only one of the two.",
    "mm_per_pixel": "The images' scale. Sizes are then given in millimetres.",
    "iou": "Least overlap at which a prediction finds a defect.",
    "out": "Folder for the results. From Python, nothing is written without it.",
    "no_images": "Work from the label files alone. The pixel columns are then empty.",
    "seed": "Seed of every random choice.",
    "workers": "Threads to use; by default one per core. In Python, also any Executor.",
    "cluster": "Address of a Dask scheduler, such as tcp://host:8786, whose workers do the work on each image.",
    "classes": "Class names in the order of their ids, with commas between, for files that only number them.",
    "class_offset": "Number to add to the predictions' class ids.",
    "class_field": "The attribute that holds the class, in VIA files that have several.",
    "stroke": "Width in pixels of labels that are drawn as lines.",
    "crowd": "Whether COCO's iscrowd regions are ignored or are defects.",
    "unlabelled": "Whether images that the truth does not mention are good or are skipped.",
    "image_size": "The images' size as WxH, for labels that need it when there are no images.",
    "bits": "Bits that make full scale in 16-bit images; by default the fewest that hold every image.",
    "label": "Metadata column that holds each image's class.",
    "good": "The class that passes. By default the one called OK, good, pass or the like.",
    "mean": "What the model's training subtracted from pixels scaled to 0-1: one number, or one per channel.",
    "std": "What it then divided by.",
    "resize": "How images were brought to the model's size. Needed when they have another size.",
    "channels": "The order of the model's colours. Needed for colour images.",
    "interpolation": "How to resize: antialias as Pillow and torchvision do (the default), linear as OpenCV and "
    "TensorFlow do, or nearest.",
    "crop": "With --resize crop, the share of the short side that is kept, such as 0.875 for 224 of 256.",
    "size": "The network's input as WxH, where the model leaves it open.",
    "layer": "Feature map for the heatmap, by name or counted from the last. By default 1, the last.",
    "output": "Tensor that holds the scores, if the model has several.",
    "encoding": "Encoding of text files, such as cp1252.",
    "decimal": "Decimal mark in tables, where it is ambiguous.",
    "date_order": "What comes first in dates such as 01/02/2024.",
}


def command(function: F) -> F:
    """Complete a command: its help for the parameters that several share, and the connection for `cluster`."""
    own = inspect.cleandoc(function.__doc__ or "")
    shared = [name for name in inspect.signature(function).parameters if not re.search(f"^{name}$", own, re.M)]
    heading = "" if "Parameters\n" in own else "\n\nParameters\n----------"
    function.__doc__ = own + heading + "".join(f"\n{name}\n{textwrap.indent(_HELP[name], '    ')}" for name in shared)
    del function.__annotations__["return"]  # its class is loaded only when the command runs

    @functools.wraps(function)
    def run(*given: Any, **named: Any) -> Any:
        if not named.get("cluster"):
            return function(*given, **named)
        from flawlens.runtime.cluster import connected

        require(named.get("workers") is None, "--workers", "left out when --cluster is given", named.get("workers"))
        with connected(named["cluster"]) as executor:
            return function(*given, **named | {"workers": executor})

    return cast(F, guarded(run))


def reader_options(given: dict[str, Any]) -> "Options":
    """Check a command's arguments, and pick those that settle how files are read."""
    from dataclasses import fields

    from flawlens.labels.label_set import Options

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
    values["image_size"] = size(values.get("image_size"), "--image-size")
    values["classes"] = names(given.get("classes", ()))
    return Options(**values)
