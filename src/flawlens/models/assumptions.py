"""What the user left open about a model's input. That does no harm until an image needs it."""

from dataclasses import dataclass

from flawlens.errors import InputError
from flawlens.imaging.decoding import has_colour
from flawlens.runtime.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What every image must be like for the verdicts not to rest on a guess."""

    size: tuple[int, int] | None = None  #: its width and height, where the way to resize is unknown
    colourless: bool = False  #: where the order of the channels is unknown

    def check(self, pixels: Array) -> None:
        height, width = pixels.shape[:2]
        if self.size and self.size != (width, height):
            model_width, model_height = self.size
            raise InputError(
                f"it is {width} x {height}, and the model takes {model_width} x {model_height}. "
                "Say how its training images were resized: --resize stretch, crop or pad."
            )
        if self.colourless and has_colour(pixels):
            raise InputError(
                "it is in colour, so the order of the model's channels matters. Add --channels rgb "
                "(as Pillow, torchvision and Keras load images) or --channels bgr (as OpenCV does)."
            )
