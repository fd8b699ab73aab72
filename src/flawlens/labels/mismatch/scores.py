"""Scores that cannot be held to one threshold: each map on its own scale, or a score that falls with the risk."""

from collections.abc import Sequence

import numpy as np

from flawlens.errors import InputError
from flawlens.imaging.samples import Sample
from flawlens.labels.mismatch.doubt import Doubts
from flawlens.labels.thresholds import Thresholds
from flawlens.statistics.ranking import auroc, auroc_error_by_chance
from flawlens.words import number

_FEWEST_MAPS = 3


def check_scale(samples: Sequence[Sample], where: str, doubts: Doubts) -> None:
    maps = [score_map for sample in samples for score_map in sample.maps]
    if len(maps) < _FEWEST_MAPS:
        return
    # Where every part is bad, a sure model also reaches the top in every map, but from a background of nothing.
    could_be_sure = all(sample.truth for sample in samples) and not maps[0].background
    all_reach_the_top = len({score_map.highest for score_map in maps}) == 1 and maps[0].highest in (1, 255)
    pointed = np.mean([score_map.pointed for score_map in maps]) > 0.5
    if all_reach_the_top and pointed and not could_be_sure:
        doubts.stop(
            f"{where}: every map peaks at full scale, as if each was stretched on its own. No threshold then tells "
            "good parts from bad ones. Save all maps on one scale."
        )
    elif any(0 < one.highest <= 1 for one in maps) and any(one.median > 2 for one in maps):
        doubts.stop(f"{where}: some maps lie between 0 and 1, and others far above. Save all maps on one scale.")


def check_direction(samples: Sequence[Sample], where: str, doubts: Doubts) -> None:
    """For scores of whole images or of all pixels, which every image has."""
    bad = np.array([bool(sample.truth) for sample in samples])
    if bad.all() or not bad.any():
        return
    area = auroc(np.array([highest_score(sample) for sample in samples]), bad)
    if area < 0.5 - 2.5 * auroc_error_by_chance(bad):
        doubts.stop(
            f"{where}: good images score higher than bad ones (AUROC {area:.2f}). A score must rise with the chance "
            "of a defect, and in the truth 1 must mean a defect."
        )


def highest_score(sample: Sample) -> float:
    scores = [score_map.highest for score_map in sample.maps]
    scores += [region.confidence for region in sample.predictions if region.confidence is not None]
    return max(scores, default=-np.inf)


def require_usable_thresholds(samples: Sequence[Sample], thresholds: Thresholds, where: str) -> None:
    """A threshold on another scale than the maps would keep every pixel, or none."""
    maps = [score_map for sample in samples for score_map in sample.maps]
    if not maps:
        return
    background = maps[0].background
    highest = max(score_map.highest for score_map in maps)
    full_scale = maps[0].full_scale
    stated = [value for value in (thresholds.rest, *thresholds.by_class.values()) if value is not None]
    scale = f"Its scores run from about {number(background, 3)} to {number(highest, 3)}"
    scale += f", where a value of {full_scale:,} scores 1." if full_scale > 1 else "."
    if np.float32(min(stated)) <= np.float32(background):
        raise InputError(f"{where}: most of every map reaches a confidence of {number(min(stated))}. {scale}")
    past_full_scale = full_scale > 1 and max(stated) > 1
    few_bits_used = full_scale > 255 and highest < min(min(stated), 1 / 15)
    if past_full_scale or few_bits_used:
        raise InputError(f"{where}: no map can reach a confidence of {number(max(stated))}. {scale}")
