"""What one image tells of the camera's state. A drift of exposure, focus or noise moves one of these."""

import math

from flawlens.features import texture
from flawlens.imaging import decoding
from flawlens.runtime.arrays import Array

#: The measure that shows each change.
MEASURE_OF = {"exposure": "brightness", "blur": "sharpness", "noise": "noise"}


def measure(pixels: Array) -> dict[str, float]:
    """Of 8-bit pixels at their own size. The noise is the RMS of the finest diagonal detail, in grey levels."""
    grey = decoding.grey(pixels)
    brightness, _, sharpness = texture.tone(grey)
    *_, diagonal = texture.haar_norms(grey)
    details = math.prod(math.ceil(side / 2) for side in grey.shape)
    return {
        "brightness": brightness,
        "sharpness": 0.0 if math.isnan(sharpness) else sharpness,
        "noise": diagonal / math.sqrt(details),
    }
