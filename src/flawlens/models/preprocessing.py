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
_DOUBLE = np.zeros((), np.float64)
_SLACK = 1e-9  # so that a whole number which division left a little short is not rounded down
_AS_PILLOW = {"antialias": 1, "exclude_outside": 1}
#: The attributes of ONNX's Resize for each of our words.
_INTERPOLATIONS: dict[str, dict[str, object]] = {
    "antialias": {"mode": "linear", **_AS_PILLOW},
    "bicubic": {"mode": "cubic", "cubic_coeff_a": -0.5, **_AS_PILLOW},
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

    @property
    def _rounding(self) -> float:
        """Added before the longer side is rounded down. For an input that is no square, timm takes the nearest."""
        return _SLACK if self.width == self.height else 0.5

    def window(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The box (x, y, width, height) of an image that the input covers. Padding lies outside the image."""
        if self.resize == "stretch":
            return 0, 0, width, height
        image = np.array([height, width])
        size = np.array([self.height, self.width])
        if self.resize == "crop":
            scaled = np.floor(image * np.max(self._shape_before_crop / image) + self._rounding)
            corner = np.round((scaled - size) / 2)
        else:
            scaled = np.round(image * np.min(size / image)).clip(1)
            corner = np.trunc((scaled - size) / 2)
        top, left = (corner * image / scaled).tolist()
        rows, columns = (size * image / scaled).tolist()
        return left, top, columns, rows

    def resized(self, g: "Builder", image: str) -> str:
        """From bytes of any size, with channels last, to bytes of the input's size."""
        size = [self.height, self.width]
        attributes = {"axes": _ROWS_AND_COLUMNS, **_INTERPOLATIONS[self.interpolation]}
        if self.resize == "stretch":
            return g.Resize(image, "", "", size, **attributes)
        if self.resize == "pad":
            image = g.Resize(image, "", "", size, keep_aspect_ratio_policy="not_larger", **attributes)
            return g.CenterCropPad(image, size, axes=_ROWS_AND_COLUMNS)
        scaled, corner = self._crop(g, image)
        image = g.Resize(image, "", "", scaled, **attributes)
        return g.Slice(image, corner, g.Add(corner, size), _ROWS_AND_COLUMNS)

    def _crop(self, g: "Builder", image: str) -> tuple[str, str]:
        """The resized image's shape and the crop's corner in it, as in `window`. A half goes to the even side."""
        shape = g.CastLike(g.Shape(image, start=1, end=3), _DOUBLE)
        scale = g.ReduceMax(g.Div(np.array(self._shape_before_crop, float), shape))
        scaled = g.Floor(g.Add(g.Mul(shape, scale), np.array(self._rounding)))
        margins = g.Sub(scaled, np.array([self.height, self.width], float))
        corner = g.Round(g.Mul(margins, np.array(0.5)))
        return g.CastLike(scaled, 0), g.CastLike(corner, 0)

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
