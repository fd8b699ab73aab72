"""What to do to each defect, so that in one characteristic it is like the found ones, or like the missed ones.

No edit goes beyond what the defects at hand show. Enough fading makes any model fail, and enough contrast makes
most of them fire, but neither says why these defects are missed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from flawlens.experiments.causes.editing import Edit
from flawlens.experiments.causes.survey import Key, Surveyed
from flawlens.imaging.edits.defects import ALONE
from flawlens.runtime.arrays import Array
from flawlens.statistics.ranking import auroc

FAINTEST = 1.0  #: grey levels; less is no contrast that can be scaled

_FEWEST_IN_CLASS = 5  # with fewer, the defects of all classes are the pattern
_LEAST_FACTOR = 1.05  # so that a defect which has the wanted value is disturbed all the same
_MOST_CONTRAST = 8.0  # factors beyond these make pictures that no camera takes
_MOST_SIZE = 4.0
_WITHOUT_PATTERN = 2.0  # the factor where no defect is found
_GREY = 2.0  # grey levels of tint, under which a defect has its surface's colour
_POLARITY_MATTERS = 0.3  # by so much the shares of bright ones must differ, among the missed and the found
_HARDLY_ANY = 0.1
_FOUND_ARE_LESS = 0.4  # the AUROC under which a repair lowers a value. Without a sign of that, more is better
_NEAREST_SHARE = 0.1  # of the defects, by which one is seen to lie among misses or not
_FEWEST_NEAREST = 5
_MOST_PATTERNS = 500  # of the found defects, and of the missed
_PLACES_TRIED = 4
_CLOSEST_GAP = 4.0  # pixels; a copy that lay closer would merge with its defect


class Trait(StrEnum):
    """A characteristic that can be edited. summary.json calls it the `change`."""

    CONTRAST = "contrast"
    SIZE = "size"
    COLOUR = "colour"
    POSITION = "position"
    NEIGHBOURS = "neighbours"


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Two edits of each defect, which differ only in the value that they give it."""

    trait: Trait
    like_found: dict[Key, Edit]
    like_missed: dict[Key, Edit]


def plans(defects: Sequence[Surveyed], *, whole_images: bool, seed: int) -> list[Plan]:
    """One for each trait in which these defects can differ; none if all are found."""
    found = _found(defects)
    if found.all():
        return []
    rng = np.random.default_rng(seed)
    shaded = [defect for defect in defects if not defect.two_level]
    made = [_contrast(defects)] if shaded else []
    made.append(_size(defects))
    if found.any() and any(abs(defect.tint) * defect.contrast > _GREY for defect in shaded):
        made.append(_colour(defects, rng))
    if found.any():
        made.append(_position(defects, rng))
    if not whole_images and any(math.isfinite(defect.gap) for defect in defects if not defect.found):
        made.append(_neighbours(defects))
    return made


def _found(defects: Sequence[Surveyed]) -> Array:
    return np.array([defect.found for defect in defects], dtype=bool)


def _contrast(defects: Sequence[Surveyed]) -> Plan:
    """Where many misses are dark and hardly a found defect is, or the same for bright, that is changed too."""
    contrast = np.array([max(defect.contrast, FAINTEST) for defect in defects])
    to_found, to_missed = _factors(defects, contrast, _MOST_CONTRAST)
    found = _found(defects)
    bright = np.array([defect.bright for defect in defects])
    lead = bright[found].mean() - bright[~found].mean() if found.any() else 0.0
    if abs(lead) >= _POLARITY_MATTERS and np.mean(bright[found] != (lead > 0)) <= _HARDLY_ANY:
        as_found = np.where(bright == (lead > 0), 1, -1)
        to_found *= as_found
        to_missed *= -as_found
    return _by_factors(Trait.CONTRAST, defects, to_found, to_missed)


def _size(defects: Sequence[Surveyed]) -> Plan:
    """By area, length or thickness, whichever best tells the missed from the found."""
    found = _found(defects)
    measures = np.array([(math.sqrt(defect.area), defect.length, defect.thickness) for defect in defects]).T
    size = max(measures, key=lambda values: abs(auroc(values, found) - 0.5)) if found.any() else measures[0]
    return _by_factors(Trait.SIZE, defects, *_factors(defects, size, _MOST_SIZE))


def _by_factors(trait: Trait, defects: Sequence[Surveyed], to_found: Array, to_missed: Array) -> Plan:
    def edits(factors: Array) -> dict[Key, Edit]:
        pairs = zip(defects, factors.tolist(), strict=True)
        return {defect.key: Edit(trait.value, [factor]) for defect, factor in pairs}

    return Plan(trait=trait, like_found=edits(to_found), like_missed=edits(to_missed))


def _factors(defects: Sequence[Surveyed], values: Array, most: float) -> tuple[Array, Array]:
    """What takes each value to the found ones' far quartile, and to the missed ones' on the other side."""
    found = _found(defects)
    if not found.any():
        return np.full(len(values), _WITHOUT_PATTERN), np.full(len(values), _LEAST_FACTOR)
    labels = np.array([defect.label for defect in defects])

    def towards(pattern: Array, quartile: float) -> Array:
        wanted = np.full(len(values), np.quantile(values[pattern], quartile))
        for label in np.unique(labels):
            of_class = pattern & (labels == label)
            if of_class.sum() >= _FEWEST_IN_CLASS:
                wanted[labels == label] = np.quantile(values[of_class], quartile)
        ratio = wanted / values
        raised = ratio.clip(_LEAST_FACTOR, most)
        return np.asarray(np.where(ratio >= 1, raised, ratio.clip(1 / most, 1 / _LEAST_FACTOR)))

    quartile = 0.25 if auroc(values, found) < _FOUND_ARE_LESS else 0.75
    return towards(found, quartile), towards(~found, 1 - quartile)


def _colour(defects: Sequence[Surveyed], rng: np.random.Generator) -> Plan:
    def edit(defect: Surveyed, patterns: Sequence[Surveyed]) -> Edit:
        return Edit("tint", [patterns[int(rng.integers(len(patterns)))].tint])

    return _by_patterns(Trait.COLOUR, defects, np.array([defect.tint for defect in defects]), edit)


def _position(defects: Sequence[Surveyed], rng: np.random.Generator) -> Plan:
    def edit(defect: Surveyed, patterns: Sequence[Surveyed]) -> Edit:
        drawn = rng.integers(len(patterns), size=_PLACES_TRIED).tolist()
        return Edit("position", [patterns[index].position for index in drawn])

    return _by_patterns(Trait.POSITION, defects, np.array([complex(*defect.position) for defect in defects]), edit)


def _by_patterns(
    trait: Trait, defects: Sequence[Surveyed], points: Array, edit: Callable[[Surveyed, Sequence[Surveyed]], Edit]
) -> Plan:
    """For a trait with no order: copy it from a found defect that lies among found ones, or a miss among misses."""
    found = _found(defects)
    pool = np.sort(np.concatenate([np.flatnonzero(kind)[:_MOST_PATTERNS] for kind in (found, ~found)]))
    found = found[pool]
    points = points[pool]
    nearest = max(_FEWEST_NEAREST, round(_NEAREST_SHARE * len(pool)))
    found_nearby = np.array([found[np.argsort(np.abs(points - point))[:nearest]].mean() for point in points])

    def edits(typical: Array) -> dict[Key, Edit]:
        patterns = [defects[index] for index in pool[typical]]
        return {defect.key: edit(defect, patterns) for defect in defects}

    return Plan(
        trait=trait,
        like_found=edits(found & (found_nearby >= np.median(found_nearby[found]))),
        like_missed=edits(~found & (found_nearby <= np.median(found_nearby[~found]))),
    )


def _neighbours(defects: Sequence[Surveyed]) -> Plan:
    """Only one defect of an image can be left alone in it: a miss, if it has one."""
    gaps = [defect.gap for defect in defects if not defect.found and math.isfinite(defect.gap)]
    gap = max(float(np.quantile(gaps, 0.25)), _CLOSEST_GAP)
    misses_last = sorted(defects, key=lambda defect: not defect.found)
    chosen = {defect.key.image: defect.key for defect in misses_last}.values()
    return Plan(
        trait=Trait.NEIGHBOURS,
        like_found=dict.fromkeys(chosen, Edit("neighbours", [ALONE])),
        like_missed=dict.fromkeys(chosen, Edit("neighbours", [gap])),
    )
