"""An inspector: one ONNX file that takes a picture, and gives scores, a heatmap and a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from flawlens.errors import InputError, reading
from flawlens.models.onnx_model import OnnxModel
from flawlens.models.preprocessing import Recipe
from flawlens.models.session import OnnxGraph
from flawlens.runtime.arrays import Array

FORMAT = 2  #: since 2, a file has the output novelty
CARD_KEY = "flawlens"  #: in the file's metadata


class Target(msgspec.Struct, frozen=True, kw_only=True):
    """The limits that a file was asked to meet, and the verdict of that gate."""

    max_escape: float | None
    max_false_reject: float | None
    met: bool
    text: str


class Card(msgspec.Struct, frozen=True, kw_only=True):
    """What the file says of itself."""

    format: int = FORMAT
    classes: tuple[str, ...]
    good: int | None  #: the class that passes
    recipe: Recipe
    bits: int | None = None  #: what made full scale in the 16-bit images that it was fitted on
    layer: str = ""
    layer_size: tuple[int, ...] = ()  #: channels, rows and columns
    stage: str = "network"
    band: tuple[float, float] | None = None  #: risks from the first to the second go to a person
    brightness: tuple[float, float] | None = None  #: and so do images that are darker or brighter than this
    guard_images: int = 0  #: how many images the guard was fitted on; 0 if there is none
    target: Target | None = None

    @property
    def good_name(self) -> str | None:
        return None if self.good is None else self.classes[self.good]


@dataclass(frozen=True, kw_only=True)
class Classification:
    """An inspector's answer for one image."""

    scores: Array
    heatmap: Array
    red_ratio: float
    predicted: int
    risk: float  #: the best bad class's margin over the good one's
    review: bool  #: a person must decide
    brightness: float
    novelty: float | None = None  #: over 1, the image is unlike those that the guard knows
    embedding: Array | None = None  #: what a guard is fitted on; only a draft gives it


@dataclass(frozen=True)
class ClassificationDecoder:
    graph: OnnxGraph

    @cached_property
    def outputs(self) -> list[str]:
        wanted = {field.name for field in fields(Classification)}
        return [output.name for output in self.graph.outputs if output.name in wanted]

    def __call__(self, outputs: Mapping[str, Array], _image_size: tuple[int, int]) -> Classification:
        if not np.isfinite(outputs["scores"]).all():
            raise InputError(f"{self.graph.where}: it gives scores that are no numbers. Check --mean and --std.")
        return Classification(
            scores=outputs["scores"][0],
            heatmap=outputs["heatmap"][0],
            red_ratio=outputs["red_ratio"].item(),
            predicted=outputs["predicted"].item(),
            risk=outputs["risk"].item(),
            review=outputs["review"].item(),
            brightness=outputs["brightness"].item(),
            novelty=outputs["novelty"].item() if "novelty" in outputs else None,
            embedding=np.array(outputs["embedding"][0]) if "embedding" in outputs else None,
        )


class Inspector(OnnxModel[Classification]):
    """A `Model` whose file carries its preprocessing and its card."""

    @classmethod
    def of(cls, data: bytes, where: str) -> Self:
        graph = OnnxGraph(data, where)
        return cls(graph=graph, decode=ClassificationDecoder(graph))

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading(path):
            inspector = cls.of(path.read_bytes(), str(path))
        inspector.card  # noqa: B018 - a file that is none fails here, not in a worker
        return inspector

    @cached_property
    def card(self) -> Card:
        where = self.graph.where
        text = self.graph.metadata.get(CARD_KEY)
        if text is None:
            raise InputError(
                f"{where}: it carries no classes or preprocessing, so it is no inspector. "
                "Make one from it with `audit --export` or `train --model`."
            )
        with reading(where, msgspec.MsgspecError, KeyError, TypeError):
            version = msgspec.json.decode(text)["format"]
            if version > FORMAT:
                raise InputError(f"{where}: its format, {version}, is from a newer flawlens. Upgrade flawlens.")
            return msgspec.json.decode(text, type=Card)
