"""Which pictures go inside the page. Decoding takes time and pictures take room, so each has a budget.

The list's first images are embedded whole. The next ones give only a crop for each row. The rest are left to their
files, which the page loads if it can reach them.
"""

import base64
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple

import cv2

from flawlens.imaging import decoding, headers, thumbnails
from flawlens.imaging.samples import Box, Sample
from flawlens.report.outlines import Window
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each, threads

WHOLE_SIDE = 1024  #: of a whole image in the page, at most
CROP_SIDE = 144
WHOLE_BYTES = 7_000_000

_CROP_BYTES = 5_000_000
_MOST_CROPS = 800


class Whole(NamedTuple):
    """An image as a `data:` address, with the size that it had before it was shrunk."""

    source: str
    width: int
    height: int
    overlay: str = ""  #: the same under its heatmap

    @classmethod
    def of(cls, pixels: Array) -> "Whole":
        height, width = pixels.shape[:2]
        return cls(thumbnails.inline(pixels, WHOLE_SIDE), width, height)


def lossless(pixels: Array) -> str:
    """Grey or BGR pixels as a `data:` address."""
    _, data = cv2.imencode(".png", pixels)
    return f"data:image/png;base64,{base64.b64encode(data.tobytes()).decode()}"


class Crop(NamedTuple):
    source: str
    window: Window


class Spot(NamedTuple):
    """What a row of the list shows: a box in a sample, or for None all of it."""

    sample: int
    box: Box | None


@dataclass(frozen=True)
class Embedded:
    wholes: dict[int, Whole] = field(default_factory=dict)  #: by sample
    crops: dict[Spot, Crop] = field(default_factory=dict)
    extras: dict[int, Any] = field(default_factory=dict)  #: the results of the caller's own work, by sample


def embed(
    samples: Sequence[Sample],
    spots: Sequence[Spot],
    *,
    bits: int,
    workers: Workers,
    extra_work: Mapping[int, Callable[[Array], object]] | None = None,
) -> Embedded:
    """Pictures for the first spots. `extra_work` is done on its samples' pixels, so that none is decoded twice."""
    extra_work = extra_work or {}
    boxes = _affordable(samples, spots, extra_work.keys())
    cropped = set([spot for spot in spots if spot.sample in boxes][:_MOST_CROPS])
    embedded = Embedded()

    def draw(index: int, whole: bool) -> Embedded:
        pixels = pixels_of(samples[index], bits)
        drawn = Embedded()
        if pixels is None:
            return drawn
        if whole:
            drawn.wholes[index] = Whole.of(pixels)
        if not whole or max(pixels.shape[:2]) > WHOLE_SIDE:
            drawn.crops.update({spot: _crop(pixels, spot.box) for spot in boxes[index] if spot in cropped})
        if index in extra_work:
            drawn.extras[index] = extra_work[index](pixels)
        return drawn

    def drawing(indices: Iterator[int], whole: bool) -> closing[Any]:
        # As a stream, so that little is drawn ahead and then not used.
        return closing(
            each(lambda index: draw(index, whole), indices, threads(workers), "Drawing pictures", len(boxes))
        )

    done = spent = 0
    with drawing(iter(boxes), whole=True) as images:
        for drawn in images:
            _add(embedded, drawn)
            done += 1
            spent += sum(len(whole.source) for whole in drawn.wholes.values())
            if spent > WHOLE_BYTES:
                break
    wanted = {spot.sample for spot in cropped}.union(extra_work)
    with drawing((index for index in list(boxes)[done:] if index in wanted), whole=False) as images:
        for drawn in images:
            _add(embedded, drawn)
    return replace(embedded, crops=_within_budget(embedded.crops, spots))


def _within_budget(crops: Mapping[Spot, Crop], spots: Sequence[Spot]) -> dict[Spot, Crop]:
    in_order = [spot for spot in spots if spot in crops]
    spent = accumulate(len(crops[spot].source) for spot in in_order)
    return {spot: crops[spot] for spot, total in zip(in_order, spent, strict=True) if total <= _CROP_BYTES}


def _affordable(samples: Sequence[Sample], spots: Sequence[Spot], needed: Collection[int]) -> dict[int, list[Spot]]:
    """The spots by sample: of the first samples while the spare pixels last, and of those that are needed anyway."""
    by_sample: dict[int, list[Spot]] = {}
    for spot in spots:
        by_sample.setdefault(spot.sample, []).append(spot)
    affordable = {}
    to_decode = thumbnails.SPARE_PIXELS
    for index, own in by_sample.items():
        sample = samples[index]
        if sample.file and index not in needed:
            to_decode -= _area(sample)
        if index in needed or (sample.image is not None and (to_decode >= 0 or not sample.file)):
            affordable[index] = own
    return affordable | {index: [] for index in needed if index not in affordable}


def _area(sample: Sample) -> int:
    """A sample that has no regions may not know its size."""
    return sample.width * sample.height or WHOLE_SIDE**2 // 4


def pixels_of(sample: Sample, bits: int) -> Array | None:
    if sample.image is None:
        return None
    try:
        pixels, _ = decoding.read(sample.image, bits, sample.undo)
    except headers.UnreadableImageError:
        return None
    return pixels


def _crop(pixels: Array, box: Box | None) -> Crop:
    height, width = pixels.shape[:2]
    window = Window.around(box, pixels) if box else Window(0, 0, width, height)
    return Crop(thumbnails.inline(window.cut(pixels), CROP_SIDE), window)


def _add(embedded: Embedded, more: Embedded) -> None:
    embedded.wholes.update(more.wholes)
    embedded.crops.update(more.crops)
    embedded.extras.update(more.extras)
