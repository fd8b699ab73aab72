"""All characteristics of the regions of one image, from one decoding."""

import zlib
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.features import colour, context, shape
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.imaging import decoding
from flawlens.imaging.masks import Edges, Footprint, box_of, footprint
from flawlens.imaging.repeat_shots import fingerprint
from flawlens.imaging.samples import Region, Sample
from flawlens.runtime.arrays import Array

NAMES = [*PLACE_COLUMNS, *shape.NAMES, *context.NAMES, *colour.NAMES, "image_brightness"]

#: What cannot be known when the image's size is a stand-in.
_UNKNOWN = {
    "open": ["position_x", "position_y", "border_distance"],
    "nominal": [name for name in NAMES if name not in ("position_x", "position_y", "defects_in_image")],
}
_COLOURS = slice(NAMES.index(colour.NAMES[0]), NAMES.index(colour.NAMES[-1]) + 1)
_SHARPNESS = NAMES.index("sharpness")
_DECOY_TRIES = 20
_NO_ROWS = np.zeros((0, len(NAMES)))  # most images have no region, and they all share these
_NO_BOXES = np.zeros((0, 4))
_STRIP = 64  # rows of pixels that stay in the processor's cache


class Measured(NamedTuple):
    """A row of `NAMES` per true defect and per prediction, and a fingerprint of the image."""

    truth: Array
    predictions: Array
    #: For each prediction clear of the true defects, its shape at a random place that is clear of them too.
    #: If none is clear, it has no rows.
    decoys: Array
    boxes: Array  #: the x, y, width and height of each true defect, even where its rows may not tell them
    brightness: float
    fingerprint: Array | None
    pixels: Array | None  #: grey or RGB, if the image has regions and is small enough to keep for their pictures


def measure_image(
    sample: Sample,
    pixels: Array | None,
    keep: int = 0,
    seed: int = 0,
    with_truth: bool = True,
    fingerprinted: bool = False,
) -> Measured:
    """Measure the truth, and apart from it the predictions: what is true must not shape their numbers.

    Pixels of up to `keep` bytes are returned too. What is known already is spared without `with_truth`.
    """
    if pixels is not None and pixels.shape[:2] != (sample.height, sample.width):
        raise InputError(f"{sample.name}: its pixels do not have the size that its header states. Save it again.")
    if pixels is not None and pixels.ndim == 3 and not _has_colour(pixels):
        pixels = cv2.extractChannel(pixels, 0)  # it measures the same, sooner, and more images can be kept
    brightness = np.nan if pixels is None else _brightness(pixels)
    true_drawn = [footprint(region, sample.width, sample.height) for region in sample.truth]
    predicted_drawn = [footprint(region, sample.width, sample.height) for region in sample.predictions]
    truth = _measure(sample.truth, true_drawn, sample, pixels, brightness) if with_truth else _NO_ROWS
    predicted = _measure(sample.predictions, predicted_drawn, sample, pixels, brightness)
    decoys = _decoys(predicted_drawn, true_drawn, sample, pixels, seed)
    boxes = truth[:, :4].copy() if len(truth) else _NO_BOXES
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
        fingerprint=fingerprint(pixels) if pixels is not None and fingerprinted else None,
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


def _measure(
    regions: list[Region], footprints: list[Footprint], sample: Sample, pixels: Array | None, brightness: float
) -> Array:
    """A row of `NAMES` per region of one side. A crowd region has only its place, and is no one's neighbour."""
    if not regions:
        return _NO_ROWS
    table = np.full((len(regions), len(NAMES)), np.nan)
    if pixels is not None:
        table[:, _COLOURS] = colour.measure(pixels, footprints)
        table[:, -1] = brightness
    single = [drawn for region, drawn in zip(regions, footprints, strict=True) if not region.crowd]
    places = iter(context.measure(single, sample.width, sample.height))
    for row, region, drawn in zip(table, regions, footprints, strict=True):
        if region.crowd:
            row[:] = np.nan
            row[: len(PLACE_COLUMNS)] = box_of(region, drawn)
            continue
        outline = shape.measure_box(drawn.width, drawn.height) if region.shape is None else shape.measure(drawn)
        row[: _COLOURS.start] = [*box_of(region, drawn), *outline, *next(places)]
        if region.shape is None:  # a box's edge is not the defect's
            row[_SHARPNESS] = np.nan
    return table


def _decoys(
    predicted: list[Footprint], truth: list[Footprint], sample: Sample, pixels: Array | None, seed: int
) -> Array:
    """What false alarms would measure if they fell anywhere. A row without a decoy is empty."""
    defects = [drawn.edges for drawn in truth]
    clear = [place for place, drawn in enumerate(predicted) if not _meets_any(drawn.edges, defects)]
    if not clear:
        return _NO_ROWS
    table = np.full((len(predicted), len(NAMES)), np.nan)
    rng = np.random.default_rng([seed, zlib.crc32(sample.name.encode(errors="replace"))])
    decoys = {place: decoy for place in clear if (decoy := _put_anywhere(predicted[place], defects, sample, rng))}
    for place, decoy in decoys.items():
        outline = [np.nan] * len(shape.NAMES)  # its shape is the prediction's own
        [position] = context.measure([decoy], sample.width, sample.height)
        table[place, : _COLOURS.start] = [decoy.left, decoy.top, decoy.width, decoy.height, *outline, *position]
    if pixels is not None and decoys:
        table[list(decoys), _COLOURS] = colour.measure(pixels, list(decoys.values()), beside=predicted)
    return table


def _put_anywhere(drawn: Footprint, defects: list[Edges], sample: Sample, rng: np.random.Generator) -> Footprint | None:
    """The shape at a random place in the image that is clear of the boxes with the edges `defects`, if one turns up."""
    room = sample.width - drawn.width + 1, sample.height - drawn.height + 1
    for left, top in rng.integers(room, size=(_DECOY_TRIES, 2)).tolist():
        moved = drawn.moved_to(left, top)
        if not _meets_any(moved.edges, defects):
            return moved
    return None


def _meets_any(box: Edges, others: list[Edges]) -> bool:
    left, top, right, bottom = box
    return any(other[0] < right and other[1] < bottom and other[2] > left and other[3] > top for other in others)
