"""A user's own Python function as a model."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Real
from typing import Any

import cv2
import numpy as np

from flawlens.errors import InputError, reading
from flawlens.imaging.samples import Region
from flawlens.inputs import TorchModule
from flawlens.labels.formats import mask_values, single_map
from flawlens.labels.formats.bitmaps import Bitmap
from flawlens.labels.formats.tensors import as_array
from flawlens.labels.frames import Frame
from flawlens.labels.geometry import Placer
from flawlens.labels.label_set import NO_CLASS
from flawlens.labels.sources import objects
from flawlens.labels.sources.unknown import DAMAGE
from flawlens.models.detectors import maps
from flawlens.models.detectors.detector import LOWEST_SCORE, Detector
from flawlens.models.detectors.moving import Move, Size, size_of
from flawlens.options import ModelOptions, ReaderOptions
from flawlens.runtime.arrays import Array

#: Many libraries' models give wrong answers when two threads call them at once.
_ONE_AT_A_TIME = threading.RLock()
_READER = ReaderOptions()


def detector(function: Any, options: ModelOptions) -> Detector:
    name = getattr(function, "__name__", type(function).__name__)
    if all(hasattr(function, attribute) for attribute in ("predict", "task", "overrides")):
        model = CallableModel(function=_Ultralytics(function), where=name, channels="bgr")
        return Detector(model=model, name=name, kind="Ultralytics model", classes=dict(function.names), resizes=True)
    if isinstance(function, TorchModule):
        raise InputError(
            f"{name} is a PyTorch module, which takes tensors. Give a function that takes an image array, "
            "prepares it as in training and calls the module; or export the module to ONNX."
        )
    model = CallableModel(
        function=function, where=name, channels=options.channels, names=options.classes, threads=options.threads
    )
    return Detector(model=model, name=name, kind="Python callable")


@dataclass(frozen=True)
class _Ultralytics:
    model: Any

    def __call__(self, pixels: Array) -> object:
        return self.model.predict(pixels, conf=LOWEST_SCORE, verbose=False)


@dataclass(frozen=True, kw_only=True)
class CallableModel:
    """The function gets its own copy of the pixels: grey or RGB as the image is, or three stated `channels`."""

    function: Callable[[Array], object]
    where: str
    channels: str | None = None
    names: Sequence[str] = ()
    threads: bool = False  #: it may be called from several at once

    def __call__(self, pixels: Array) -> list[Region]:
        picture = self._picture(pixels)
        with nullcontext() if self.threads else _ONE_AT_A_TIME:
            answer = self.function(picture)
            with reading(f"The answer of {self.where}", *DAMAGE):  # it may lie in a buffer that the next call fills
                return self._regions(answer, size_of(pixels))

    def _picture(self, pixels: Array) -> Array:
        if pixels.ndim == 2:
            return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if self.channels else pixels.copy()
        return pixels.copy() if self.channels == "bgr" else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)

    def _regions(self, answer: Any, image: Size) -> list[Region]:
        if answer is None:
            raise ValueError("it is None. Where nothing is found, return an empty list")
        if isinstance(answer, list | tuple) and all(isinstance(item, Region) for item in answer):
            return list(answer)
        if isinstance(answer, Real) or getattr(answer, "shape", None) in ((), (1,)):
            return [Region(NO_CLASS, (0, 0, *image), confidence=float(as_array(answer).item()))]
        if hasattr(answer, "shape") and not objects.is_frame(answer) and not hasattr(answer, "xyxy"):
            return self._from_bitmap(as_array(answer), image)
        if isinstance(answer, list | tuple):
            answer = [_with_box(item) for item in answer]
        where = f"The answer of {self.where}"
        entries = objects.read_named({"an image": answer}, where, _READER).entries
        return Placer(where).place(entries, "an image", Frame(*image, has_picture=True))

    def _from_bitmap(self, values: Array, image: Size) -> list[Region]:
        if values.ndim == 2 and values.shape[1] in (4, 5, 6) and values.shape[::-1] != image:
            raise ValueError(
                f"an array of shape {values.shape} could hold boxes in several ways. "
                'Return {"boxes": corners, "labels": ids, "scores": scores}'
            )
        on_or_off = values.dtype == bool
        values = Bitmap(source=values, where=f"The answer of {self.where}").read().values
        planes = maps.as_planes(mask_values.without_idle_channels(values))
        if planes.dtype.kind == "f":
            regions = self._from_floats(planes)
        elif len(planes) > 1:
            raise ValueError(f"a mask has one channel, and this has {len(planes)}. Return class ids, or floats")
        elif planes.dtype == np.uint8 and mask_values.is_graded(planes[0]):
            regions = single_map.from_scores(planes / np.float32(255), self.names, probabilities=False)
        else:
            regions = single_map.from_ids(planes[0] > 0 if on_or_off else planes[0], self.names)
        size = size_of(planes[0])
        return regions if size == image else Move.onto((0, 0, *image), size, image).regions(regions)

    def _from_floats(self, planes: Array) -> list[Region]:
        if len(planes) > 1 and not 0 <= planes.min() <= planes.max() <= 1:
            raise ValueError("its channels hold values outside 0 to 1, which may be logits. Return the probabilities")
        if single_map.add_up_to_one(planes) and self.names and single_map.background_of(self.names) is None:
            raise ValueError("its channels add up to 1, so one is no defect. Call that one background in --classes")
        return single_map.from_scores(planes, self.names, probabilities=len(planes) > 1)


def _with_box(row: object) -> object:
    """COCO's name for a row's box is `bbox`."""
    return {"box": row["bbox"], **row} if isinstance(row, Mapping) and "bbox" in row else row
