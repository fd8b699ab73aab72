"""An inspector: one ONNX file that takes a picture, and gives scores, a heatmap and a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np

from flawlens.errors import InputError, reading
from flawlens.models.preprocessing import Recipe
from flawlens.models.session import session as session
from flawlens.runtime.arrays import Array

FORMAT = 1
KEY = "flawlens"  #: of the card, in the file's metadata
INPUT = "image"
OUTPUTS = ("scores", "heatmap", "red_ratio", "predicted", "risk", "review", "brightness", "label")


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


class Reading(NamedTuple):
    """An inspector's outputs for one image."""

    scores: Array
    heatmap: Array
    red_ratio: float
    predicted: int
    risk: float  #: the best bad class's margin over the good one's
    review: bool
    brightness: float


@dataclass(frozen=True)
class Runner:
    """A graph that takes a picture."""

    data: bytes
    where: str

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return type(self), (self.data, self.where)

    @cached_property
    def _session(self) -> Any:
        """It has one thread: images are quicker side by side than each spread over the cores."""
        with reading(f"{self.where} is no ONNX file that can run", Exception):
            return session(self.data)

    def run(self, pixels: Array, outputs: Sequence[str] | None = None) -> list[Array]:
        """The outputs for grey or BGR pixels."""
        image = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels[..., None]
        return list(self._session.run(outputs, {INPUT: image[None]}))


class Inspector(Runner):
    @classmethod
    def load(cls, path: Path) -> "Inspector":
        with reading(path):
            inspector = cls(path.read_bytes(), str(path))
        inspector.card  # noqa: B018 - a file that is none fails here, not in a worker
        return inspector

    @cached_property
    def card(self) -> Card:
        text = self._session.get_modelmeta().custom_metadata_map.get(KEY)
        if text is None:
            raise InputError(
                f"{self.where}: it carries no classes or preprocessing, so it is no inspector. "
                "Make one from it with `audit --export` or `train --model`."
            )
        with reading(self.where, msgspec.MsgspecError, KeyError, TypeError):
            if (version := msgspec.json.decode(text)["format"]) > FORMAT:
                raise InputError(f"{self.where}: its format, {version}, is from a newer flawlens. Upgrade flawlens.")
            return msgspec.json.decode(text, type=Card)

    def read(self, pixels: Array) -> Reading:
        """Inspect grey or BGR pixels."""
        scores, heatmap, *rest = self.run(pixels, OUTPUTS[:-1])
        if not np.isfinite(scores).all():
            raise InputError(f"{self.where}: it gives scores that are no numbers. Check --mean and --std.")
        return Reading(scores[0], heatmap[0], *(values.item() for values in rest))
