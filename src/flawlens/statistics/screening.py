"""Readings that no limits may be built on: error codes, gross outliers, and those of a gauge that is stuck."""

import math

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.outliers import FEW, spread
from flawlens.statistics.rounding import step_of

_NINES = [round(10.0**whole - 10.0**-decimals, decimals) for whole in range(2, 12) for decimals in range(5)]
_WORD_LIMITS = [2.0**bits - below for bits in (15, 16, 31, 32) for below in (0, 1)]
_OVERFLOW = 1e15
_PLAUSIBLE_CODES = (0.0, -1.0)  # where most readings have such a value, it is the process's own

GROSS = 6.0  #: standard deviations
_RARE_SCORE = 4.0  # the normal score of a chance of 6 in 100,000
_RARE_RUN = 1e-4  # the p-value under which a run is no accident
_FEW_OUTLIERS = 4  # in any series, however short


def error_codes(readings: Array) -> Array:
    """Which readings have a value that instruments write for "no result", and lie far beyond all the others."""
    size = np.abs(readings)
    suspect = (size >= _OVERFLOW) | np.isin(size, _NINES + _WORD_LIMITS)
    present = ~np.isnan(readings)
    for code in _PLAUSIBLE_CODES:
        if 2 * np.sum(readings == code) <= present.sum():
            suspect |= readings == code
    others = readings[present & ~suspect]
    if not suspect.any() or len(others) < 2:
        return np.zeros_like(suspect)

    beyond = np.maximum(others.min() - readings, readings - others.max())
    of_another_size = beyond > size / 2  # 99.9 among readings of 95 is a reading
    return np.asarray(suspect & of_another_size & (beyond > _reach(np.array(len(others))) * _scale(others)))


def _scale(readings: Array) -> float:
    """Their spread, or where they have none, their size."""
    if np.ptp(readings):
        return max(spread(readings), step_of(readings))
    return float(abs(readings[0])) or 1.0


def gross(values: Array, least_sigma: float = 0.0) -> Array:
    """Which values lie so far from the others that they would set a chart's limits by themselves.

    From the half of the values that is nearest the median, each next one is compared with all that are nearer. So
    several outliers do not hide one another, as they do in a standard deviation of all. The long tail of a skewed
    process reaches as far, but it leaves no wide gap, and ends soon after.
    """
    kept = values[~np.isnan(values)]
    while len(kept) > 3:
        distance = np.abs(kept - np.quantile(kept, 0.5, method="lower"))
        ordered = np.sort(distance)
        nearer = np.arange((len(kept) + 1) // 2, len(kept))
        sigma = np.sqrt(np.cumsum(np.square(ordered))[nearer - 1] / (nearer - 1))
        sigma = np.maximum(sigma, max(least_sigma, step_of(kept) / 2))
        reach = _reach(nearer) * sigma
        no_tail = (ordered[nearer] > 2 * ordered[nearer - 1]) | (ordered[-1] > 2 * reach)
        apart = (ordered[nearer] > reach) & no_tail
        if not apart.any():
            break
        kept = kept[distance < ordered[nearer[apart.argmax()]]]
    return np.asarray((values < kept.min(initial=np.inf)) | (values > kept.max(initial=-np.inf)))


def left_out(readings: Array, far: Array) -> Array:
    """Which of the `far` readings the limits leave out.

    Where they are many, or all that varies, they may be the next step of a coarse gauge. Then only those of another
    size are left out.
    """
    if not far.any():
        return far
    others = readings[~far & ~np.isnan(readings)]
    many = far.sum() > max(_FEW_OUTLIERS, FEW * (len(others) + far.sum()))
    if many or not np.ptp(others):
        return np.asarray(far & gross(readings, least_sigma=abs(float(np.median(others))) / 10))
    return far


def gross_shares(shares: Array, sizes: Array) -> Array:
    """The same for shares of failures. In the arcsine of its root, a share's binomial noise depends on size alone."""
    angles = np.arcsin(np.sqrt(shares))
    return gross(2 * np.sqrt(sizes) * (angles - np.nanmedian(angles)), least_sigma=1.0)


def _reach(others: Array) -> Array:
    """How many standard deviations of so many `others` make a gross outlier. Few need more: it is Student's t."""
    return np.asarray(np.maximum(GROSS, np.sqrt((others - 1) * np.expm1(_RARE_SCORE**2 / (others - 1)))))


def repeats(values: Array) -> int:
    """How often a reading is the same as the last, or else as the commonest."""
    values = values[~np.isnan(values)]
    return int(max(np.sum(np.diff(values) == 0), np.unique(values, return_counts=True)[1].max(initial=1) - 1))


def stuck(readings: Array, earlier: tuple[int, int] = (0, 0)) -> Array:
    """The places of the longest run of equal readings, if the gauge's rounding cannot explain it.

    The other readings show how often one repeats the last, or has this value. By Laplace's rule of succession, that
    gives the chance of the whole run. `earlier` holds a baseline's `repeats` and its number of readings, which
    stand in where there are few others.
    """
    places = np.flatnonzero(~np.isnan(readings))
    values = readings[places]
    edges = np.r_[0, np.flatnonzero(np.diff(values)) + 1, len(values)]
    longest = np.diff(edges).argmax()
    start, stop = edges[longest : longest + 2]
    others = np.r_[values[:start], values[stop:]]
    repeated = max(np.sum(np.diff(others) == 0), np.sum(others == values[start]))
    known = len(others)
    if known < earlier[1]:
        repeated += earlier[0]
        known += earlier[1]
    if not known:
        return places[:0]

    repeats_in_run = np.arange(stop - start - 1)
    log_p = np.log((repeated + 1 + repeats_in_run) / (known + 2 + repeats_in_run)).sum()
    return places[start:stop] if _is_rare(log_p, runs=len(edges) - 1) else places[:0]


def _is_rare(log_p: float, *, runs: int) -> bool:
    """Whether a run with this log probability is no accident, as the longest of so many."""
    return log_p + math.log(runs) < math.log(_RARE_RUN)


def without_failures(shares: Array, sizes: Array, usual_share: float, usual_parts: float) -> Array:
    """The places of the longest run of points with no failure, if `usual_share` of `usual_parts` makes it too rare.

    A p chart's lower limit is often 0, so it cannot show an inspection that has stopped rejecting. The chance is
    the negative binomial's, which allows for the error of the usual share.
    """
    places = np.flatnonzero(sizes)
    clean = shares[places] == 0
    if not clean.any():
        return places[:0]
    run_of = np.cumsum(~clean)[clean]
    parts = np.bincount(run_of, sizes[places[clean]])
    log_p = -usual_share * usual_parts * math.log1p(parts.max() / usual_parts)
    return places[clean][run_of == parts.argmax()] if _is_rare(log_p, runs=len(parts)) else places[:0]
