"""Locations that differ from the others of their family, in level or in scatter. They are compared part by part."""

from collections.abc import Iterator

import numpy as np

from flawlens.exploration.salient.grouped import Partition
from flawlens.exploration.salient.hypothesis import Effect
from flawlens.exploration.salient.residuals import ALPHA, Question, SearchResiduals, varies
from flawlens.exploration.salient.scatters import FEWEST_FOR_SCATTER, PLAINLY_WIDER
from flawlens.runtime.arrays import Array
from flawlens.statistics import outliers
from flawlens.statistics.outliers import spread
from flawlens.statistics.serial import normal_scores, p_value_of_mean
from flawlens.tables.columns import FEWEST_ROWS

_LEAST_OFFSET = 1.0  # standard deviations; no two locations are quite alike
_CLIPPED_AT = 3  # standard deviations, so that one bad part does not make a location odd


def effects(residuals: SearchResiduals) -> Iterator[Effect]:
    families: dict[str, list[str]] = {}
    for variable in residuals.variables:
        if variable.family is not None:
            families.setdefault(variable.family, []).append(variable.name)
    for family, names in families.items():
        yield from _offsets(residuals, family, names)
        yield from _unsteady(residuals, family, [name for name in names if varies(residuals.left[name])])


def _offsets(residuals: SearchResiduals, family: str, names: list[str]) -> Iterator[Effect]:
    """Up to half of the locations, the oddest first, each against those that remain. Drifts do not count."""
    steady = residuals.steady
    medians = {name: float(np.nanmedian(steady[name])) for name in names}
    noise = float(np.median([spread(_present(steady[name])) for name in names]))
    for _ in range(len(names) // 2):
        odd = _farthest(medians)
        del medians[odd]
        level = float(np.median(list(medians.values())))
        usual = level + _mean_by_row([steady[name] - median for name, median in medians.items()])
        difference = steady[odd] - usual
        present = _present(difference)
        if len(present) < FEWEST_ROWS:
            continue
        change = float(np.median(present))
        limit = _CLIPPED_AT * spread(present)
        p_value = _p_value(residuals, difference.clip(change - limit, change + limit))
        if p_value <= ALPHA and abs(change) >= _LEAST_OFFSET * noise:
            yield Effect(
                kind="location",
                variable=odd,
                about=family,
                p_value=p_value,
                size=outliers.ratio(abs(change), noise),
                values=steady[odd],
                fitted=usual,
                change=change,
            )


def _farthest(medians: dict[str, float]) -> str:
    centre = float(np.median(list(medians.values())))
    return max(medians, key=lambda name: abs(medians[name] - centre))


def _unsteady(residuals: SearchResiduals, family: str, names: list[str]) -> Iterator[Effect]:
    """The location that scatters most, against the others."""
    if len(names) < 2:
        return
    left = [residuals.left[name] for name in names]
    scores = np.abs([values - np.nanmedian(values) for values in left])
    known = ~np.isnan(scores)
    scores[known] = normal_scores(scores[known], residuals.rng)
    scatters = np.array([outliers.scatter(_present(values)) for values in left])
    widest = int(scatters.argmax())
    ratio = outliers.ratio(scatters[widest], np.median(np.delete(scatters, widest)))
    difference = scores[widest] - _mean_by_row(np.delete(scores, widest, axis=0))
    if ratio < PLAINLY_WIDER or len(_present(difference)) < FEWEST_FOR_SCATTER:
        return
    p_value = _p_value(residuals, difference)
    if p_value <= ALPHA:
        yield Effect(
            kind="unsteady",
            variable=names[widest],
            about=family,
            p_value=p_value,
            size=ratio - 1,
            values=left[widest],
            fitted=left[widest],
            change=ratio,
        )


def _p_value(residuals: SearchResiduals, difference: Array) -> float:
    """Against a mean difference of 0. Each group counts once."""
    rows = np.flatnonzero(~np.isnan(difference))
    by_group = Partition(residuals.study.groups[rows]).means(difference[rows])
    return p_value_of_mean(by_group) * residuals.allowance[Question.LOCATION]


def _present(values: Array) -> Array:
    return np.asarray(values[~np.isnan(values)])


def _mean_by_row(locations: Array | list[Array]) -> Array:
    """Over the locations that have a value; NaN where none has."""
    return np.asarray(np.ma.masked_invalid(locations).mean(axis=0).filled(np.nan))
