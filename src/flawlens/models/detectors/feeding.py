"""How a picture becomes a detector's input, and which part of the picture that input shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging.samples import Box
from flawlens.models.assumptions import Assumptions
from flawlens.models.detectors.moving import Move, Size, size_of
from flawlens.models.model import Model
from flawlens.models.preprocessing import Recipe
from flawlens.models.session import OnnxGraph
from flawlens.runtime.arrays import Array
from flawlens.words import listing

_TYPES = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(uint8)": "uint8"}
_GREY_OR_COLOUR = (1, 3)
_TARGET_SIZES = "orig_target_sizes"  # the second input of RT-DETR and its successors
_MARGIN_GREY = (114, 114, 114)  # what YOLO is trained to see beside a picture


@dataclass(frozen=True, kw_only=True)
class ImageInput:
    """A graph's input. A side is None where any will do."""

    name: str
    dtype: str
    batch: int | None  #: how many images it takes at once; None if it has no axis for them
    channels: int
    channels_last: bool
    width: int | None
    height: int | None
    takes_size: bool  #: a second input says in which size to give the boxes

    @classmethod
    def of(cls, graph: OnnxGraph, channels: int | None = None) -> Self:
        """`channels` is for a graph that leaves their number open."""
        images = [tensor for tensor in graph.inputs if tensor.name != _TARGET_SIZES]
        if len(images) != 1 or len(images[0].shape) not in (3, 4) or images[0].type not in _TYPES:
            found = listing(map(str, graph.inputs))
            raise InputError(f"{graph.where}: a model must have one input, of images. This has {found}.")
        [image] = images
        *batch, first, second, third = image.shape
        channels_last = third in _GREY_OR_COLOUR and first not in _GREY_OR_COLOUR
        stated, height, width = (third, first, second) if channels_last else (first, second, third)
        channels = stated or channels
        if channels not in _GREY_OR_COLOUR:
            raise InputError(f"{graph.where}: its input is {image}. Export it with 1 or 3 channels, first or last.")
        assert channels
        return cls(
            name=image.name,
            dtype=_TYPES[image.type],
            batch=(batch[0] or 1) if batch else None,
            channels=channels,
            channels_last=channels_last,
            width=width,
            height=height,
            takes_size=len(graph.inputs) > 1,
        )

    @property
    def size(self) -> Size | None:
        return (self.width, self.height) if self.width and self.height else None


class Framing(Protocol):
    """How an image is brought to the input's size."""

    def __call__(self, pixels: Array, /) -> Array: ...

    def view(self, image: Size, /) -> tuple[Size, Box]:
        """The input's size, and the window of the image that it shows. Padding lies outside the image."""


@dataclass(frozen=True)
class Unscaled:
    """For a network that takes any size, or any `multiple` of some pixels."""

    multiple: int = 1

    def __call__(self, pixels: Array) -> Array:
        width, height = size_of(pixels)
        if not (width % self.multiple or height % self.multiple):
            return pixels
        return cv2.copyMakeBorder(pixels, 0, -height % self.multiple, 0, -width % self.multiple, cv2.BORDER_REFLECT)

    def view(self, image: Size) -> tuple[Size, Box]:
        width, height = (side + -side % self.multiple for side in image)
        return (width, height), (0, 0, width, height)


@dataclass(frozen=True)
class Stretched:
    size: Size

    def __call__(self, pixels: Array) -> Array:
        return cv2.resize(pixels, self.size, interpolation=cv2.INTER_LINEAR)

    def view(self, image: Size) -> tuple[Size, Box]:
        return self.size, (0, 0, *image)


@dataclass(frozen=True)
class Letterbox:
    """YOLO's way: scaled to fit, between even grey margins. With a `stride`, these are only as wide as it needs."""

    size: Size
    stride: int | None = None

    def __call__(self, pixels: Array) -> Array:
        scaled, (spare_x, spare_y) = self._fit(size_of(pixels))
        if scaled != size_of(pixels):
            pixels = cv2.resize(pixels, scaled, interpolation=cv2.INTER_LINEAR)
        left = spare_x // 2
        top = spare_y // 2
        margins = top, spare_y - top, left, spare_x - left
        return cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_CONSTANT, value=_MARGIN_GREY) if any(margins) else pixels

    def view(self, image: Size) -> tuple[Size, Box]:
        scaled, (spare_x, spare_y) = self._fit(image)
        across = image[0] / scaled[0]
        down = image[1] / scaled[1]
        width = scaled[0] + spare_x
        height = scaled[1] + spare_y
        return (width, height), (-(spare_x // 2) * across, -(spare_y // 2) * down, width * across, height * down)

    def _fit(self, image: Size) -> tuple[Size, Size]:
        """The image's new size, and what is left beside it."""
        factor = min(self.size[0] / image[0], self.size[1] / image[1])
        width, height = (max(round(side * factor), 1) for side in image)
        spare = self.size[0] - width, self.size[1] - height
        return (width, height), (spare[0] % self.stride, spare[1] % self.stride) if self.stride else spare


@dataclass(frozen=True)
class ByRecipe:
    """As the user states it, and with the very resizing of a classifier."""

    recipe: Recipe
    resize: Model[Array]

    def __call__(self, pixels: Array) -> Array:
        resized = self.resize(pixels)
        return cv2.cvtColor(resized, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else resized[..., 0]

    def view(self, image: Size) -> tuple[Size, Box]:
        return (self.recipe.width, self.recipe.height), self.recipe.window(*image)


@dataclass(frozen=True, kw_only=True)
class Feed:
    """The preprocessing of an `OnnxModel`. The mean and the deviation apply to pixels scaled to 0-1."""

    input: ImageInput
    framing: Framing
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    bgr: bool = False
    assumptions: Assumptions = field(default_factory=Assumptions)

    def __call__(self, pixels: Array) -> Mapping[str, Array]:
        self.assumptions.check(pixels)
        if self.input.channels == 1 and pixels.ndim == 3:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
        picture = self.framing(pixels)
        tensor = self._scaled(self._planes(picture))
        if self.input.channels_last:
            tensor = np.moveaxis(tensor, 0, 2)
        if self.input.batch:
            tensor = np.broadcast_to(tensor, (self.input.batch, *tensor.shape))
        inputs = {self.input.name: np.ascontiguousarray(tensor, self.input.dtype)}
        if self.input.takes_size:
            inputs[_TARGET_SIZES] = np.array([size_of(picture)] * (self.input.batch or 1), np.int64)
        return inputs

    def back(self, image: Size, grid: Size | None = None) -> Move:
        """To the image from the input's pixels, or from those of a `grid` that covers the input."""
        size, window = self.framing.view(image)
        return Move.onto(window, grid or size, image)

    def _planes(self, picture: Array) -> list[Array]:
        if picture.ndim == 2:
            return [picture] * self.input.channels
        return list(cv2.split(picture))[:: 1 if self.bgr else -1]

    def _scaled(self, planes: list[Array]) -> Array:
        if self.input.dtype == "uint8":
            return np.stack(planes)
        tensor = np.stack(planes, dtype=np.float32)
        if any(self.mean):
            tensor -= 255 * np.array(self.mean, np.float32).reshape(-1, 1, 1)
        tensor /= 255 * np.array(self.std, np.float32).reshape(-1, 1, 1)
        return tensor
