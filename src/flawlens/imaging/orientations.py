"""The eight ways in which a file may say that its picture is to be shown, numbered as in EXIF."""

import numpy as np

from flawlens.runtime.arrays import Array

UPRIGHT = 1
TAG = 0x0112  #: in EXIF and in TIFF

_FIRST_QUARTER_TURN = 5
#: The direction in which the shown rows and the shown columns run through the stored pixels.
_STEPS = {1: (1, 1), 2: (1, -1), 3: (-1, -1), 4: (-1, 1), 5: (1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}


def stated(tag: object) -> int:
    """That of the EXIF or TIFF tag. One in XMP does not count: browsers and OpenCV pass it over, so labels do too."""
    return int(tag) if isinstance(tag, int) and tag in _STEPS else UPRIGHT


def of_exif(data: bytes) -> int:
    """Viewers, too, pass over EXIF data that they cannot parse. Pillow's `getexif` would add what XMP says."""
    if not data:
        return UPRIGHT
    from flawlens.imaging.formats import pillow

    return stated(pillow.exif_tag(data, TAG))


def swaps_sides(orientation: int) -> bool:
    return orientation >= _FIRST_QUARTER_TURN


def shown(stored: Array, orientation: int) -> Array:
    if orientation == UPRIGHT:
        return stored
    down, across = _STEPS[orientation]
    swapped = stored.swapaxes(0, 1) if swaps_sides(orientation) else stored
    return np.ascontiguousarray(swapped[::down, ::across])


def undone(shown: Array, orientation: int) -> Array:
    """The stored pixels of a picture that has been turned for showing."""
    down, across = _STEPS[orientation]
    flipped = shown[::down, ::across]
    return np.ascontiguousarray(flipped.swapaxes(0, 1) if swaps_sides(orientation) else flipped)
