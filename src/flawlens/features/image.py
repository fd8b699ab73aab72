"""All characteristics of the regions of one image, from one decoding."""

import zlib
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.features import colour, context, shape
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.imaging import decoding
from flawlens.imaging.masks import Cover, Footprint, box_of, footprint, meeting
from flawlens.imaging.repeat_shots import fingerprint
from flawlens.imaging.samples import Region, Sample
from flawlens.runtime.arrays import Array

NAMES = [*PLACE_COLUMNS, *shape.NAMES, *context.NAMES, *colour.NAMES, "image_brightness"]

#: What cannot be known when the image's size is a stand-in.
_UNKNOWN = {
    "open": ["position_x", "position_y", "border_distance"],
    "nominal": [name for name in NAMES if name not in ("position_x", "position_y", "defects_in_image")],
}
_SHARPNESS = NAMES.index("sharpness")
_DECOY_TRIES = 20
_STRIP = 64  # rows of pixels that stay in the processor's cache


class Measured(NamedTuple):
    """A row of `NAMES` per true defect and per prediction, and a fingerprint of the image."""

    truth: Array
    predictions: Array
    #: For each prediction clear of the true defects, its shape at a random place that is clear of them too.
    decoys: Array
    boxes: Array  #: the edges of each true defect
    brightness: float
    fingerprint: Array | None
    pixels: Array | None  #: grey or RGB, if the image has regions and is small enough to keep for their pictures


class _Side:
    """The true regions of an image, or the predicted ones."""

    def __init__(self, regions: list[Region], sample: Sample) -> None:
        self.regions = regions
        self.sample = sample
        self.footprints = [footprint(region, sample.width, sample.height) for region in regions]

    @cached_property
    def cover(self) -> Cover:
        return Cover(self.footprints, self.sample.width, self.sample.height)


def measure_image(
    sample: Sample, pixels: Array | None, keep: int = 0, seed: int = 0, with_truth: bool = True
) -> Measured:
    """Measure the truth, and apart from it the predictions: what is true must not shape their numbers.

    Pixels of up to `keep` bytes are returned too. What is known already is spared without `with_truth`.
    """
    if pixels is not None and pixels.shape[:2] != (sample.height, sample.width):
        raise InputError(f"{sample.name}: its pixels do not have the size that its header states. Save it again.")
    if pixels is not None and pixels.ndim == 3 and not _has_colour(pixels):
        pixels = cv2.extractChannel(pixels, 0)  # it measures the same, sooner, and more images can be kept
    brightness = np.nan if pixels is None else _brightness(pixels)
    true_side = _Side(sample.truth, sample)
    predicted_side = _Side(sample.predictions, sample)
    truth = _measure(true_side, pixels, brightness) if with_truth else np.zeros((0, len(NAMES)))
    predicted = _measure(predicted_side, pixels, brightness)
    decoys = _decoys(predicted_side, true_side, pixels, seed)
    corners = truth[:, :2]
    boxes = np.hstack([corners, corners + truth[:, 2:4]])
    if sample.frame != "known":
        unknown = [NAMES.index(name) for name in _UNKNOWN[sample.frame]]
        for table in (truth, predicted, decoys):
            table[:, unknown] = np.nan
    return Measured(
        truth=truth,
        predictions=predicted,
        decoys=decoys,
        boxes=boxes,
        brightness=brightness,
        fingerprint=fingerprint(pixels) if pixels is not None and with_truth else None,
        pixels=_kept_pixels(sample, pixels, keep),
    )


def _has_colour(pixels: Array) -> bool:
    """In most photos the middle row tells."""
    return decoding.has_colour(pixels[len(pixels) // 2][None]) or decoding.has_colour(pixels)


def _kept_pixels(sample: Sample, pixels: Array | None, most_bytes: int) -> Array | None:
    if pixels is None or pixels.nbytes > most_bytes or not (sample.truth or sample.predictions):
        return None
    return pixels[..., ::-1] if pixels.ndim == 3 else pixels


def _brightness(pixels: Array) -> float:
    """The mean of each pixel's highest channel, which is the V of HSV."""
    if pixels.ndim == 2:
        return float(cv2.mean(pixels)[0])
    total = 0.0
    for top in range(0, len(pixels), _STRIP):
        blue, green, red = cv2.split(pixels[top : top + _STRIP])
        total += cv2.sumElems(cv2.max(cv2.max(blue, green), red))[0]
    return total / (pixels.size // 3)


def _measure(side: _Side, pixels: Array | None, brightness: float) -> Array:
    """A row of `NAMES` per region. A crowd region has only its place, and is no one's neighbour."""
    table = np.full((len(side.regions), len(NAMES)), np.nan)
    single = [drawn for region, drawn in zip(side.regions, side.footprints, strict=True) if not region.crowd]
    places = iter(context.measure(single, side.sample.width, side.sample.height))
    for row, region, drawn in zip(table, side.regions, side.footprints, strict=True):
        values = list(box_of(region, drawn))
        if not region.crowd:
            is_box = region.shape is None
            values += shape.measure_box(drawn.width, drawn.height) if is_box else shape.measure(drawn.patch.mask)
            values += next(places)
            if pixels is not None:
                values += [*colour.measure(pixels, drawn, side.cover), brightness]
        row[: len(values)] = values
        if region.shape is None:  # a box's edge is not the defect's
            row[_SHARPNESS] = np.nan
    return table


def _decoys(predicted: _Side, truth: _Side, pixels: Array | None, seed: int) -> Array:
    """What false alarms would measure if they fell anywhere. A row without a decoy is empty."""
    sample = predicted.sample
    table = np.full((len(predicted.regions), len(NAMES)), np.nan)
    defects = np.array([drawn.edges for drawn in truth.footprints]).reshape(-1, 4)
    clear = [place for place, drawn in enumerate(predicted.footprints) if not meeting(defects, drawn.edges).any()]
    if not clear:
        return table
    rng = np.random.default_rng([seed, zlib.crc32(sample.name.encode(errors="replace"))])
    for place in clear:
        decoy = _put_anywhere(predicted.footprints[place], defects, sample, rng)
        if decoy is None:
            continue
        values: list[float] = [decoy.left, decoy.top, decoy.width, decoy.height]
        values += [np.nan] * len(shape.NAMES)  # its shape is the prediction's own
        values += context.measure([decoy], sample.width, sample.height)[0]
        if pixels is not None:
            values += colour.measure(pixels, decoy, predicted.cover)
        table[place, : len(values)] = values
    return table


def _put_anywhere(drawn: Footprint, defects: Array, sample: Sample, rng: np.random.Generator) -> Footprint | None:
    """The shape at a random place in the image that is clear of the boxes with the edges `defects`, if one turns up."""
    room = sample.width - drawn.width + 1, sample.height - drawn.height + 1
    for left, top in rng.integers(room, size=(_DECOY_TRIES, 2)).tolist():
        moved = drawn.moved_to(left, top)
        if not meeting(defects, moved.edges).any():
            return moved
    return None
