"""How far ratings agree beyond chance. Ratings, parts and categories are numbered from 0."""

from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import rate


class Kappa(NamedTuple):
    value: float
    low: float  #: of its 95% interval
    high: float


def tally(rating: Array, part: Array) -> Array:
    """How often each part got each rating, for the parts that got any."""
    _, part = np.unique(part, return_inverse=True)
    counts = np.zeros((part.max(initial=-1) + 1, rating.max(initial=0) + 1))
    np.add.at(counts, (part, rating), 1)
    return counts


def fleiss_kappa(counts: Array) -> float | None:
    """Among the ratings of each part, from their tally. None where no part has two, or all are the same."""
    counts = counts[counts.sum(axis=1) > 1]
    if np.count_nonzero(counts.sum(axis=0)) < 2:
        return None
    ratings = counts.sum(axis=1)
    agreeing = ((counts * (counts - 1)).sum(axis=1) / (ratings * (ratings - 1))).mean()
    by_chance = np.square((counts / ratings[:, None]).mean(axis=0)).sum()
    return float((agreeing - by_chance) / (1 - by_chance))


def cohen_kappa(rating: Array, reference: Array, part: Array) -> Kappa | None:
    """Against a reference. None where that has one category, which leaves nothing to tell apart.

    Kappa is 1 less the disagreement over that by chance. So its interval follows from that of the share that
    disagrees, which allows for the ratings of one part going wrong together and has a width even when none does.
    """
    if len(np.unique(reference)) < 2:
        return None
    categories = max(rating.max(), reference.max()) + 1
    agreeing = np.bincount(rating, minlength=categories) @ np.bincount(reference, minlength=categories)
    by_chance = 1 - float(agreeing) / len(rating) ** 2
    wrong = rate(rating != reference, np.unique(part, return_inverse=True)[1])
    return Kappa(1 - wrong.value / by_chance, max(-1.0, 1 - wrong.high / by_chance), 1 - wrong.low / by_chance)
