"""All characteristics of the regions of one image, from one decoding."""

import zlib
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.features import colour, context, shape
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.imaging.masks import Patch, box_of, meeting, rasterise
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


def measure_image(
    sample: Sample, pixels: Array | None, keep: int = 0, seed: int = 0, with_truth: bool = True
) -> Measured:
    """Measure the truth, and apart from it the predictions: what is true must not shape their numbers.

    Pixels of up to `keep` bytes are returned too. What is known already is spared without `with_truth`.
    """
    brightness, look = np.nan, None
    if pixels is not None:
        if pixels.shape[:2] != (sample.height, sample.width):
            raise InputError(f"{sample.name}: its pixels do not have the size that its header states. Save it again.")
        look = fingerprint(pixels) if with_truth else None
        brightness = _brightness(pixels)
    true_patches, predicted_patches = (
        [rasterise(region, sample.width, sample.height) for region in side]
        for side in (sample.truth, sample.predictions)
    )
    truth = _measure(sample.truth if with_truth else [], true_patches, sample, pixels, brightness)
    predicted = _measure(sample.predictions, predicted_patches, sample, pixels, brightness)
    decoys = _decoys(predicted_patches, true_patches, sample, pixels, seed)
    boxes = np.hstack([truth[:, :2], truth[:, :2] + truth[:, 2:4]])
    if sample.frame != "known":
        unknown = [NAMES.index(name) for name in _UNKNOWN[sample.frame]]
        truth[:, unknown] = predicted[:, unknown] = decoys[:, unknown] = np.nan
    if pixels is None or pixels.nbytes > keep or not (sample.truth or sample.predictions):
        return Measured(truth, predicted, decoys, boxes, brightness, look, None)
    return Measured(
        truth, predicted, decoys, boxes, brightness, look, pixels[..., ::-1] if pixels.ndim == 3 else pixels
    )


def _brightness(pixels: Array) -> float:
    if pixels.ndim == 2:
        return float(cv2.mean(pixels)[0])
    total = 0.0
    for top in range(0, len(pixels), 64):  # strips stay in the processor's cache
        blue, green, red = cv2.split(pixels[top : top + 64])
        total += cv2.sumElems(cv2.max(cv2.max(blue, green), red))[0]
    return total / (pixels.size // 3)


def _measure(
    regions: list[Region], patches: list[Patch], sample: Sample, pixels: Array | None, brightness: float
) -> Array:
    """A row of `NAMES` per region. A crowd region has only its place, and is no one's neighbour."""
    table = np.full((len(regions), len(NAMES)), np.nan)
    if not regions:
        return table
    single = [patch for region, patch in zip(regions, patches, strict=True) if not region.crowd]
    places = iter(context.measure(single, sample.width, sample.height))
    edges = np.array([patch.edges for patch in patches])
    for row, region, patch in zip(table, regions, patches, strict=True):
        values = list(box_of(region, patch))
        if not region.crowd:
            values += shape.measure_box(patch.mask) if region.shape is None else shape.measure(patch.mask)
            values += next(places)
            if pixels is not None:
                values += [*colour.measure(pixels, patch, patches, edges), brightness]
        row[: len(values)] = values
        if region.shape is None:  # a box's edge is not the defect's
            row[_SHARPNESS] = np.nan
    return table


def _decoys(predicted: list[Patch], truth: list[Patch], sample: Sample, pixels: Array | None, seed: int) -> Array:
    """What false alarms would measure if they fell anywhere. A row without a decoy is empty."""
    table = np.full((len(predicted), len(NAMES)), np.nan)
    defects = np.array([patch.edges for patch in truth]).reshape(-1, 4)
    clear = [at for at, patch in enumerate(predicted) if not meeting(defects, patch.edges).any()]
    if not clear:
        return table
    rng = np.random.default_rng([seed, zlib.crc32(sample.name.encode(errors="replace"))])
    edges = np.array([patch.edges for patch in predicted])
    for at in clear:
        rows, columns = predicted[at].mask.shape
        corners = rng.integers((sample.width - columns + 1, sample.height - rows + 1), size=(_DECOY_TRIES, 2))
        tries = (Patch(x, y, predicted[at].mask) for x, y in corners.tolist())
        if (decoy := next((one for one in tries if not meeting(defects, one.edges).any()), None)) is None:
            continue
        values = [decoy.x, decoy.y, columns, rows, *[np.nan] * len(shape.NAMES)]
        values += context.measure([decoy], sample.width, sample.height)[0]
        if pixels is not None:
            values += colour.measure(pixels, decoy, predicted, edges)
        table[at, : len(values)] = values
    return table
