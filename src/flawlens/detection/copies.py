"""Edited copies of training images, with their labels."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawlens.detection.variations import Variation
from flawlens.errors import InputError
from flawlens.imaging.edits import defects
from flawlens.imaging.edits.camera import CAMERA_CHANGES
from flawlens.imaging.samples import Region, Sample
from flawlens.labels.splits import TRAIN
from flawlens.runtime.arrays import Array


class Copy(NamedTuple):
    pixels: Array
    regions: list[Region]


@dataclass(frozen=True, kw_only=True)
class Copier:
    """Makes the copies of one image. They depend on the seed and on its name, and on no other image."""

    variations: Sequence[Variation]
    copies: int
    seed: int

    def __call__(self, sample: Sample, pixels: Array) -> Iterator[Copy]:
        """The variations take turns. One that changes nothing, as one of defects on a good part, gives no copy."""
        rng = np.random.default_rng([self.seed, zlib.crc32(sample.name.encode(errors="replace"))])
        first = rng.integers(len(self.variations))
        for turn in range(first, first + self.copies):
            variation = self.variations[turn % len(self.variations)]
            vary = _with_defects_edited if variation.of_defects else _with_camera_changed
            copy = vary(variation, pixels, sample.truth, rng)
            if not np.array_equal(copy.pixels, pixels):
                yield copy


def for_training(samples: Sequence[Sample]) -> frozenset[str]:
    """The names of the images that are in the train split and in no other; all, if the set has no splits."""
    has_splits = any(sample.splits for sample in samples)
    names = frozenset(sample.name for sample in samples if sample.splits == {TRAIN} or not has_splits)
    if not names:
        raise InputError(
            "--toward copies training images only, and none of these is in the train split alone. "
            "A model that learns copies of val or test images cannot be judged on them."
        )
    return names


def _with_camera_changed(variation: Variation, pixels: Array, regions: list[Region], rng: np.random.Generator) -> Copy:
    amount = rng.uniform(variation.low, variation.high)
    changed, moved = CAMERA_CHANGES[variation.change].apply(pixels, regions, amount, int(rng.integers(2**32)))
    return Copy(changed, [region for region in moved if region])


def _with_defects_edited(variation: Variation, pixels: Array, regions: list[Region], rng: np.random.Generator) -> Copy:
    """Each defect by an amount of its own. One that cannot be edited stays as it is."""
    for index in range(len(regions)):
        if regions[index].crowd:
            continue
        amount: defects.Amount = rng.uniform(variation.low, variation.high)
        if variation.change == "position":
            amount = rng.random(), rng.random()
        edited = defects.edit(variation.change, pixels, regions[index], regions[:index] + regions[index + 1 :], amount)
        if edited:
            pixels = edited.pixels
            regions = [*edited.others[:index], edited.region, *edited.others[index:]]
    return Copy(pixels, regions)
