"""How well a model's scores rank images and pixels, at any threshold: image AUROC, and AUPRO for score maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.detection.run import Run
from flawlens.imaging.masks import islands, rasterise
from flawlens.imaging.samples import Sample
from flawlens.labels.mismatch.scores import highest_score
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.runtime.parallel import Workers, each
from flawlens.statistics.ranking import auroc, partial_area

#: AUPRO ends where this share of the good pixels is marked, as in MVTec's benchmark.
PRO_LIMIT = 0.3
#: Scores are counted in bins: the leading bits of their height over the background. So 8-bit maps are exact, and any
#: other is resolved to 0.1% of that height.
_DROPPED_BITS = 13
_BINS = 2 ** (32 - _DROPPED_BITS)


@dataclass(frozen=True, kw_only=True)
class Ranking:
    image_auroc: float | None  #: None without scores, or without good images
    aupro: float | None  #: None without score maps, or without true outlines
    of_every_image: bool  #: every image has a score, so these are the figures by which such models are compared


def of(run: Run) -> Ranking:
    labels = run.detections.labels
    samples = [sample for sample in labels.samples if not sample.truth or not all(one.crowd for one in sample.truth)]
    bad = np.array([bool(sample.truth) for sample in samples])
    scores = np.array([highest_score(sample) for sample in samples])
    outlined = not labels.whole_images and all(region.shape for sample in samples for region in sample.truth)
    every_pixel = all(sample.maps and sample.frame == "known" for sample in samples)
    return Ranking(
        image_auroc=auroc(scores, bad) if np.isfinite(scores).any() and not bad.all() else None,
        aupro=_aupro(samples, run.dataset.inputs.workers) if outlined and every_pixel else None,
        of_every_image=labels.from_maps or labels.whole_images,
    )


class _PixelCounts(NamedTuple):
    """Of one image: the bins that its good pixels fall in and those of its defects, with what each holds."""

    good_bins: Array
    good_pixels: Array
    defect_bins: Array
    overlap: Array  #: a defect's pixels weigh 1 in all, however many they are


def _aupro(samples: Sequence[Sample], workers: Workers) -> float | None:
    """The mean share of each defect that is marked, as more and more good pixels are (Bergmann and others)."""
    good_pixels = np.zeros(_BINS)
    overlap = np.zeros(_BINS)
    for counts in each(_count_pixels, samples, workers, "Ranking pixels"):
        np.add.at(good_pixels, counts.good_bins, counts.good_pixels)
        overlap[counts.defect_bins] += counts.overlap
    if not good_pixels.any():
        return None
    used = np.flatnonzero(good_pixels + overlap)[::-1]
    false_share = np.cumsum(good_pixels[used]) / good_pixels.sum()
    return partial_area(false_share, np.cumsum(overlap[used]) / overlap.sum(), PRO_LIMIT)


def _count_pixels(sample: Sample) -> _PixelCounts:
    scores = reduce(np.maximum, [score_map.read() for score_map in sample.maps])
    heights: Array = cv2.resize(scores, (sample.width, sample.height), interpolation=cv2.INTER_LINEAR)
    heights -= np.float32(sample.maps[0].background)
    defect = _painted(sample, crowd=False)
    left_out = _painted(sample, crowd=True) | defect

    counts, seen = np.zeros((2, _BINS), dtype=np.uint32)
    seen = seen[: _tally(heights.view(np.uint32).ravel(), left_out.ravel(), counts, seen)]
    good_bins = _bins((seen << _DROPPED_BITS).view(np.float32))
    return _PixelCounts(good_bins, counts[seen].astype(float), *_overlap_by_bin(heights, defect))


@kernel
def _tally(bits: Array, left_out: Array, counts: Array, seen: Array) -> int:
    """Count the pixels by their leading bits, list those that occur, and return how many these are."""
    distinct = 0
    for pixel in range(len(bits)):
        if not left_out[pixel]:
            leading = bits[pixel] >> _DROPPED_BITS
            if not counts[leading]:
                seen[distinct] = leading
                distinct += 1
            counts[leading] += 1
    return distinct


def _overlap_by_bin(heights: Array, defect: Array) -> tuple[Array, Array]:
    inside, weights = [np.zeros(0, np.float32)], [np.zeros(0)]
    for left, top, right, bottom in islands(defect):
        parts: Array = cv2.connectedComponents(defect[top:bottom, left:right], connectivity=8)[1]
        part = parts[parts > 0]
        inside.append(heights[top:bottom, left:right][parts > 0])
        weights.append(1 / np.bincount(part)[part])
    bins, places = np.unique(_bins(np.concatenate(inside)), return_inverse=True)
    return bins, np.bincount(places, np.concatenate(weights))


def _bins(heights: Array) -> Array:
    """The bits of a positive float rise with it, so the leading ones number bins that keep the order."""
    steps = np.abs(heights).view(np.int32) >> _DROPPED_BITS
    return np.asarray(_BINS // 2 + np.where(heights < 0, -steps, steps))


def _painted(sample: Sample, *, crowd: bool) -> Array:
    whole = np.zeros((sample.height, sample.width), dtype=np.uint8)
    for region in sample.truth:
        if region.crowd == crowd:
            patch = rasterise(region, sample.width, sample.height)
            left, top, right, bottom = patch.edges
            whole[top:bottom, left:right] |= patch.mask
    return whole
