"""How a picture becomes a network's input."""

from typing import TYPE_CHECKING

import cv2
import numpy as np
from msgspec import Struct

from flawlens.runtime.arrays import Array
from flawlens.words import number

if TYPE_CHECKING:  # running an inspector does not load the onnx package
    from flawlens.models.graph import Builder

INPUT = "image"  #: of a graph that starts with the nodes of a recipe

_LUMA = (0.299, 0.587, 0.114)
_ROWS_AND_COLUMNS = [1, 2]
#: The attributes of ONNX's Resize for each of our words.
_ASPECT_POLICIES = {"stretch": "stretch", "crop": "not_smaller", "pad": "not_larger"}
_INTERPOLATIONS: dict[str, dict[str, object]] = {
    "antialias": {"mode": "linear", "antialias": 1},
    "linear": {"mode": "linear"},
    "nearest": {"mode": "nearest", "nearest_mode": "round_prefer_ceil"},
}


def image_batch(pixels: Array) -> dict[str, Array]:
    """From grey or BGR pixels to what a recipe's nodes take: a batch of one, grey or RGB, with channels last."""
    image = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels[..., None]
    return {INPUT: image[None]}


class Recipe(Struct, frozen=True, kw_only=True):
    """The mean and the deviation apply to pixels scaled to 0-1, in the network's order of channels."""

    width: int
    height: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    channels: str  #: rgb, bgr or grey
    resize: str = "stretch"  #: or crop, or pad
    interpolation: str = "antialias"
    crop: float = 1.0  #: the share of the short side that a crop keeps

    def __str__(self) -> str:
        kept = f" to {self.crop:g} of the short side" if self.crop < 1 else ""
        size = f"{self.width} x {self.height} px ({self.resize}{kept}, {self.interpolation})"
        channels = "grey" if self.channels == "grey" else self.channels.upper()
        mean = ", ".join(number(value, 6) for value in self.mean)
        std = ", ".join(number(value, 6) for value in self.std)
        return f"{size}, {channels}, scaled to 0-1, less {mean}, over {std}"

    @property
    def _shape_before_crop(self) -> tuple[int, int]:
        return int(self.height / self.crop), int(self.width / self.crop)

    def window(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The box (x, y, width, height) of an image that the input covers. Padding lies outside the image."""
        if self.resize == "stretch":
            return 0, 0, width, height
        rows, columns = self._shape_before_crop
        scales = rows / height, columns / width
        scale = max(scales) if self.resize == "crop" else min(scales)
        left = int((round(scale * width) - self.width) / 2)
        top = int((round(scale * height) - self.height) / 2)
        return left / scale, top / scale, self.width / scale, self.height / scale

    def resized(self, g: "Builder", image: str) -> str:
        """From bytes of any size, with channels last, to bytes of the input's size."""
        attributes = {"keep_aspect_ratio_policy": _ASPECT_POLICIES[self.resize], **_INTERPOLATIONS[self.interpolation]}
        image = g.Resize(image, "", "", self._shape_before_crop, axes=_ROWS_AND_COLUMNS, **attributes)
        if self.resize == "stretch":
            return image
        return g.CenterCropPad(image, [self.height, self.width], axes=_ROWS_AND_COLUMNS)

    def scaled(self, g: "Builder", image: str) -> str:
        """From grey or RGB values of 0-255 to the network's numbers, with channels first."""
        # Expanding also keeps the runtime from doing the arithmetic with channels last, which is 20 times slower.
        pixels = g.Expand(g.Transpose(image, perm=[0, 3, 1, 2]), [1, 3, 1, 1])
        if self.channels == "grey":
            pixels = g.ReduceSum(g.Mul(pixels, _per_channel(_LUMA)), [1])
        elif self.channels == "bgr":
            pixels = g.Gather(pixels, [2, 1, 0], axis=1)
        centred = g.Sub(pixels, 255 * _per_channel(self.mean))
        return g.Div(centred, 255 * _per_channel(self.std))


def _per_channel(values: tuple[float, ...]) -> Array:
    return np.array(values, np.float32).reshape(-1, 1, 1)
