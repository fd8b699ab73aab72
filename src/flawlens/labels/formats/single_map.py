"""One mask or score map as regions, without the rest of its set: a model is asked about one image at a time."""

from collections.abc import Sequence

import numpy as np

from flawlens.imaging import masks
from flawlens.imaging.samples import Region
from flawlens.labels.formats import mask_legend, peaks
from flawlens.labels.formats.mask_values import FULL
from flawlens.labels.label_set import NO_CLASS
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing

_MOST_PEAKS = 300
_ROUNDING = 0.02  # of shares that add up to 1


def add_up_to_one(planes: Array) -> bool:
    """Whether these channels are the shares of a softmax."""
    some = planes[:, ::3, ::3]
    return len(planes) > 1 and bool(some.min() >= 0 and np.abs(some.sum(axis=0) - 1).max() <= _ROUNDING)


def background_of(names: Sequence[str]) -> int | None:
    return mask_legend.background_among(dict(enumerate(names)))


def defect_classes(names: Sequence[str]) -> dict[int, str]:
    """The names by their ids, less the background."""
    background = background_of(names)
    return {place: name for place, name in enumerate(names) if place != background}


def from_scores(planes: Array, names: Sequence[str], *, probabilities: bool) -> list[Region]:
    """From a plane for each class, or from one alone. `probabilities` are known to run from 0 to 1."""
    if not np.isfinite(planes).all():
        raise ValueError("its map holds NaN or infinity")
    background = background_of(names)
    if len(planes) == 1:
        defects = list(defect_classes(names).values())
        return _peaks(planes[0], defects[0] if len(defects) == 1 else NO_CLASS, probabilities)
    if len(names) != len(planes):
        named = f"{count(len(names), 'class', 'classes')} ({listing(names)})" if names else "none"
        raise ValueError(
            f"its map has {len(planes)} channels, and --classes names {named}. Name them all in order, "
            "with background for the one of no defect"
        )
    if background is None or not add_up_to_one(planes):
        by_class = (_peaks(planes[place], name, probabilities) for place, name in defect_classes(names).items())
        return [region for regions in by_class for region in regions]
    return _from_shares(planes, names, background)


def _from_shares(planes: Array, names: Sequence[str], background: int) -> list[Region]:
    regions = []
    for _, patch in _found(1 - planes[background], probabilities=True):
        channel, score = peaks.of_softmax(planes, patch, background)
        regions.append(_region(names[channel], score, patch))
    return regions


def from_ids(ids: Array, names: Sequence[str]) -> list[Region]:
    """Each connected part of each class. Unless a class is called background, 0 is, and the names start at 1."""
    if names and background_of(names) is None:
        names = ["background", *names]
    background = background_of(names) or 0
    regions = []
    for value in np.flatnonzero(np.bincount(ids.ravel())).tolist():
        if value != background:
            label = _class_of(value, names, on_or_off=ids.dtype == bool or str(value) == FULL)
            regions += [Region(label, None, part) for part in masks.parts(ids == value)]
    return regions


def _class_of(value: int, names: Sequence[str], *, on_or_off: bool) -> str:
    if on_or_off:
        return names[1] if len(names) == 2 else NO_CLASS
    if names and value >= len(names):
        raise ValueError(f"its mask holds the value {value}, and --classes names only {listing(names)}")
    return names[value] if names else str(value)


def _peaks(scores: Array, label: str, probabilities: bool) -> list[Region]:
    return [_region(label, score, patch) for score, patch in _found(scores, probabilities=probabilities)]


def _found(scores: Array, *, probabilities: bool) -> list[tuple[float, masks.Patch]]:
    """The background is the map's median, unless most of the map is a defect."""
    lowest = float(scores.min())
    highest = float(scores.max())
    if lowest == highest:
        return [(highest, masks.Patch(0, 0, np.ones(scores.shape, np.uint8)))] if highest > 0 else []
    if probabilities:
        return peaks.regions(scores, 0.0, floor=peaks.FLOOR, most=_MOST_PEAKS)
    background = min(float(np.median(scores[::3, ::3])), (lowest + highest) / 2)
    return peaks.regions(scores, background, floor=background + peaks.FLOOR * (highest - background), most=_MOST_PEAKS)


def _region(label: str, score: float, patch: masks.Patch) -> Region:
    """Its score is written without the error of 32 bits, so that a map's 0.7 reaches a threshold of 0.7."""
    return Region(label, None, masks.encode(patch), float(str(np.float32(score))))
