"""The choices, ranges and help of the parameters that several commands share."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

from flawlens.arguments import choice, flag, require
from flawlens.options import ModelOptions, ReaderOptions

Resize: TypeAlias = Literal["stretch", "crop", "pad"]
Interpolation: TypeAlias = Literal["antialias", "bicubic", "linear", "nearest"]
Channels: TypeAlias = Literal["rgb", "bgr"]
Backbone: TypeAlias = Literal["dinov2", "mobilenetv2", "mobilenetv3", "resnet50"]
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

#: What each number must be, and that in words.
_RANGES: dict[str, tuple[Callable[[float], bool], str]] = {
    "seed": (lambda seed: seed >= 0, "0 or more"),
    "iou": (lambda iou: 0 < iou <= 1, "above 0 and at most 1"),
    "epochs": (lambda epochs: 0 < epochs < 1e6, "1 or more"),
    "batch": (lambda batch: 1 < batch < 1e5, "2 or more"),
    "learning_rate": (lambda rate: 0 < rate < 10, "above 0 and under 10"),
    "crop": (lambda share: 0.1 < share <= 1, "a share above 0.1 and at most 1"),
    "review": (lambda share: 0 < share < 1, "a share between 0 and 1, such as 0.2 for 20%"),
    "mm_per_pixel": (lambda scale: 0 < scale < 1e6, "above 0"),
    "max_escape": (lambda share: 0 < share < 1, "a share between 0 and 1, such as 0.02 for 2%"),
    "max_false_reject": (lambda share: 0 < share < 1, "a share between 0 and 1, such as 0.05 for 5%"),
}

_DESCRIPTIONS = ModelOptions.descriptions() | ReaderOptions.descriptions()
_DESCRIPTIONS |= {
    "images": "Folder of images, searched in depth.",
    "truth": "The true labels: a file or a folder, in any supported format.",
    "predictions": "The model's predictions, in any supported format; or the model itself, as an ONNX file.",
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
    "workers": "Cores to use; by default all. In Python, also any Executor.",
    "cluster": "Address of a Dask scheduler, such as tcp://host:8786, whose workers do the work on each image.",
    "label": "Metadata column that holds each image's class.",
    "good": "The class that passes. By default the one called OK, good, pass or the like.",
    "crop": "With --resize crop, the share of the short side that is kept, such as 0.875 for 224 of 256.",
    "layer": "Feature map or tokens for the heatmap, by name or counted from the last. By default 1, the last.",
}


def accepted(parameter: inspect.Parameter) -> tuple[object, ...]:
    """The types that a parameter takes, one by one."""
    annotation = parameter.annotation
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def check(signature: inspect.Signature, arguments: Mapping[str, Any]) -> None:
    """Refuse a word that is not among its parameter's choices, and a number outside its range."""
    for name, value in arguments.items():
        kind = accepted(signature.parameters[name])[0]
        if get_origin(kind) is Literal:
            choice(flag(name), value, kind)
        if name in _RANGES and value is not None:
            holds, expected = _RANGES[name]
            require(holds(value), flag(name), expected, value)


def documented(function: Callable[..., object]) -> str:
    """A command's docstring with all of its parameters, in order. Its own description of one goes before the shared."""
    parts = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(function) or "")
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    own = dict(re.findall(r"^(\w+)\n((?: {4}.*\n?)+)", sections.pop("Parameters", ""), re.MULTILINE))
    entries = []
    for name in inspect.signature(function).parameters:
        description = own[name] if name in own else _DESCRIPTIONS[name]
        entries.append(f"{name}\n{_wrapped(description)}")
    sections = {"Parameters": "\n".join(entries)} | sections
    return "\n\n".join([parts[0], *(f"{title}\n{'-' * len(title)}\n{text}" for title, text in sections.items())])


@cache
def _wrapped(description: str) -> str:
    lines = textwrap.fill(" ".join(description.split()), 100, break_on_hyphens=False)
    return textwrap.indent(lines, "    ")
