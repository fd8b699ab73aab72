"""How a picture becomes a network's input."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from flawlens.words import number

if TYPE_CHECKING:  # running an inspector does not load the onnx package
    from flawlens.models.graph import Builder

_LUMA = (0.299, 0.587, 0.114)
_MODES: dict[str, dict[str, object]] = {
    "antialias": {"antialias": 1},
    "linear": {},
    "nearest": {"mode": "nearest", "nearest_mode": "round_prefer_ceil"},
}


class Recipe(Struct, frozen=True):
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
        kept = f" to {self.crop:g} of the short side" * (self.crop < 1)
        mean, std = (", ".join(number(value, 6) for value in values) for values in (self.mean, self.std))
        resized = f"{self.width} x {self.height} px ({self.resize}{kept}, {self.interpolation})"
        return f"{resized}, {self.channels.upper().replace('GREY', 'grey')}, scaled to 0-1, less {mean}, over {std}"

    @property
    def _fitted(self) -> tuple[int, int]:
        return int(self.height / self.crop), int(self.width / self.crop)

    def window(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The box (x, y, width, height) of an image that the input covers. Padding lies outside the image."""
        if self.resize == "stretch":
            return 0, 0, width, height
        scale = (max if self.resize == "crop" else min)(self._fitted[0] / height, self._fitted[1] / width)
        x, y = (int((round(scale * side) - own) / 2) for side, own in ((width, self.width), (height, self.height)))
        return x / scale, y / scale, self.width / scale, self.height / scale

    def resized(self, g: "Builder", image: str) -> str:
        """From bytes of any size, with channels last, to bytes of the input's size."""
        policy = {"stretch": "stretch", "crop": "not_smaller", "pad": "not_larger"}[self.resize]
        mode = {"mode": "linear", **_MODES[self.interpolation]}
        image = g.Resize(image, "", "", self._fitted, axes=[1, 2], keep_aspect_ratio_policy=policy, **mode)
        return (
            image if self.resize == "stretch" else str(g.CenterCropPad(image, [self.height, self.width], axes=[1, 2]))
        )

    def scaled(self, g: "Builder", image: str) -> str:
        """From grey or RGB values of 0-255 to the network's numbers, with channels first."""
        # Expanding also keeps the runtime from doing the arithmetic with channels last, which is 20 times slower.
        pixels = g.Expand(g.Transpose(image, perm=[0, 3, 1, 2]), [1, 3, 1, 1])
        if self.channels == "grey":
            pixels = g.ReduceSum(g.Mul(pixels, np.array(_LUMA, np.float32).reshape(3, 1, 1)), [1])
        elif self.channels == "bgr":
            pixels = g.Gather(pixels, [2, 1, 0], axis=1)
        mean, std = (255 * np.array(values, np.float32).reshape(-1, 1, 1) for values in (self.mean, self.std))
        return str(g.Div(g.Sub(pixels, mean), std))
