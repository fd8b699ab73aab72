"""What one effect shows, as a headline and the figures that bear it out. There is a function for each kind."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flawlens.exploration.salient.hypothesis import Effect, EffectKind
from flawlens.exploration.salient.patterns import FEWEST_IN_STRATUM
from flawlens.exploration.salient.study import Study
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing, number, percent, rough

_BORNE_OUT = 0.75  # the share of a difference of means that the medians must show
_ALIKE_STRATA = 0.6  # the share of the change within which the other strata lie, if one alone is odd
_STANDSTILL = 999  # a ratio of scatters at its cap: the narrower is none at all


class Statement(NamedTuple):
    headline: str
    evidence: list[str]


def state(study: Study, effect: Effect, rows: Array) -> Statement:
    """`rows` are those that stand out: the effect's own, and any of others with the same cause."""
    return _STATEMENTS[effect.kind](_Phrases(study, effect, rows))


class _Phrases:
    """The pieces that statements share. All figures are of the values that were tested."""

    def __init__(self, study: Study, effect: Effect, rows: Array) -> None:
        self.study = study
        self.effect = effect
        self.variable = study.variables[effect.variable]
        self.rows = rows
        self.present = np.flatnonzero(~np.isnan(effect.values))
        self.rest = np.setdiff1d(self.present, rows) if effect.against is None else effect.against

        self.title = self.variable.heading
        self.counted = count(len(rows), study.noun)
        change = abs(effect.change)
        self.change = f"{number(change, 2 if change < 10 else 3)}{self.variable.unit}"
        if self.variable.abstract and (usual := abs(np.median(effect.values[self.rest]))):
            self.change = percent(change / usual)
        elif self.variable.is_share:
            self.change = f"{number(change, 2)} points"
        self.size = number(effect.size, 2)
        noise = "what is left" if effect.against is None else "the baseline" if study.baseline else "the stretch before"
        self.against_noise = f"That is {self.size} times the standard deviation of {noise}."
        self.scatters_more = f"{self.title} scatters {number(effect.change, 2)} times as widely"

    def way(self, rising: str, falling: str) -> str:
        return rising if self.effect.change > 0 else falling

    def median(self, rows: Array) -> str:
        return self._amount(float(np.nanmedian(self.effect.values[rows])))

    def _amount(self, value: float) -> str:
        """With the digits that show the effect's change."""
        change = abs(self.effect.change)
        digits = 2 + math.ceil(math.log10(abs(value) / change)) if value and change else 0
        text = number(value, digits) if 3 < digits < 15 else rough(value)
        return f"{text}{self.variable.unit}"

    def means(self, first_rows: Array, second_rows: Array) -> str:
        """A sentence to follow two medians that differ by much less than the means, as coarse or skewed values' do."""
        first = self.effect.values[first_rows]
        second = self.effect.values[second_rows]
        first_mean = float(np.nanmean(first))
        second_mean = float(np.nanmean(second))
        of_medians = np.nanmedian(first) - np.nanmedian(second)
        if first_mean == second_mean or of_medians / (first_mean - second_mean) >= _BORNE_OUT:
            return ""
        return f" The means are {self._amount(first_mean)} and {self._amount(second_mean)}."

    def contrast(self) -> str:
        if self.variable.is_share:
            now, before = (percent(self.effect.values[rows].mean() / 100) for rows in (self.rows, self.rest))
            return f"It is {now} in these {self.counted}, and {before} in {self.others}."
        inside = f"{self.median(self.rows)} in these {self.counted}"
        return (
            f"The median is {inside}, and {self.median(self.rest)} in {self.others}.{self.means(self.rows, self.rest)}"
        )

    @property
    def since(self) -> str:
        """What follows "from" for the time of the rows."""
        first, last = self.rows[[0, -1]]
        lasts = self.present[-1] - last <= (self.present[-1] - first) / 10
        return f"{self.study.when(first)} on" if lasts else f"{self.study.when(first)} to {self.study.when(last)}"

    @property
    def others(self) -> str:
        if self.effect.against is None:
            return f"the other {len(self.rest):,}"
        return "the baseline" if self.study.baseline else f"the {len(self.rest):,} before"

    def strata(self) -> dict[str, Array]:
        """The rows of each level of the effect's factor."""
        factor = self.study.factors[self.effect.about]
        codes = factor.values[self.present]
        strata = {level: self.present[codes == code] for code, level in enumerate(factor.levels or ())}
        return {level: rows for level, rows in strata.items() if len(rows) >= FEWEST_IN_STRATUM}

    def odd_level(self) -> str:
        shared = {level: np.isin(rows, self.rows).sum() for level, rows in self.strata().items()}
        return max(shared, key=shared.__getitem__)


def _stratum(say: _Phrases) -> Statement:
    factor = say.effect.about
    strata = say.strata()
    fits = {level: float(say.effect.fitted[rows[0]]) for level, rows in strata.items()}
    odd = say.odd_level()
    others = [level for level in fits if level != odd]
    if np.ptp([fits[level] for level in others]) <= _ALIKE_STRATA * abs(say.effect.change):
        other = others[0] if len(others) == 1 else "any other"
        side = say.way("higher", "lower")
        headline = f"{say.title} is {say.change} {side} where {factor} is {odd} than where it is {other}."
        return Statement(headline, [say.contrast(), say.against_noise])

    medians = {level: f"{say.median(rows)} at {level}" for level, rows in strata.items()}
    lowest, *_, highest = sorted(fits, key=fits.__getitem__)
    headline = f"{say.title} changes with {factor}, from {medians[lowest]} to {medians[highest]}."
    return Statement(headline, [f"By {factor}, the medians are {listing(medians.values(), 8)}.", say.against_noise])


def _spread(say: _Phrases) -> Statement:
    headline = f"{say.scatters_more} where {say.effect.about} is {say.odd_level()}."
    return Statement(headline, [f"By the median deviation of these {say.counted}, against that of the rest."])


def _scatter(say: _Phrases) -> Statement:
    when = say.study.when
    if say.study.baseline:
        return _scatter_since_baseline(say)
    if say.effect.change > _STANDSTILL:
        headline = f"{say.title} stands still for {say.study.listed(say.rest)}."
    elif np.ptp(say.rows) < np.ptp(say.present):
        headline = f"{say.scatters_more} from around {when(say.rows[0])} to {when(say.rows[-1])}."
    else:
        headline = f"{say.scatters_more} outside the time from around {when(say.rest[0])} to {when(say.rest[-1])}."
    evidence = f"By the median deviation of these {say.counted}, against that of the other {len(say.rest):,}."
    return Statement(headline, [evidence])


def _scatter_since_baseline(say: _Phrases) -> Statement:
    how = f"{say.scatters_more} from around"
    if say.effect.change < 1 / _STANDSTILL:
        how = f"{say.title} stands still from"
    elif say.effect.change < 1:
        how = f"{say.title} scatters only {percent(say.effect.change)} as widely from around"
    now, before = (
        rough(float(np.std(say.effect.values[rows] - say.effect.values[rows[0]]))) for rows in (say.rows, say.rest)
    )
    evidence = f"Its standard deviation is {now} in these {say.counted}, and {before} in the baseline."
    return Statement(f"{how} {say.since}.", [evidence])


def _relation(say: _Phrases) -> Statement:
    headline = f"{say.title} no longer goes with the other measures from around {say.since}."
    evidence = f"It lies about {say.change} from where the others put it, {say.size} times as far as in the baseline."
    return Statement(headline, [evidence, "Each measure alone is still within what the baseline allows."])


def _missing(say: _Phrases) -> Statement:
    since = say.study.when(say.rows[0])
    before = np.isnan(say.effect.values[: say.study.baseline]).mean()
    evidence = f"That is {percent(say.effect.change)} of that time, against {percent(before)} of the baseline."
    return Statement(f"{say.title} has no reading in {say.counted}, from {since} on.", [evidence])


def _wander(say: _Phrases) -> Statement:
    low, high = map(rough, np.quantile(say.effect.values[say.present], (0.05, 0.95)).tolist())
    headline = f"{say.title} wanders, mostly between {low} and {high}{say.variable.unit}."
    evidence = "Each value follows the one before so closely that small random moves add up to this much."
    return Statement(headline, [evidence])


def _shift(say: _Phrases) -> Statement:
    headline = f"{say.title} steps {say.way('up', 'down')} by {say.change} at {say.study.when(say.rows[0])}."
    return Statement(headline, [say.contrast(), say.against_noise])


def _stretch(say: _Phrases) -> Statement:
    span = f"from {say.study.when(say.rows[0])} to {say.study.when(say.rows[-1])}"
    headline = f"{say.title} is {say.change} {say.way('higher', 'lower')} {span}."
    return Statement(headline, [say.contrast(), say.against_noise])


def _trend(say: _Phrases) -> Statement:
    if len(say.rows):
        span = f"from around {say.study.when(say.rows[0])} on"
    else:
        span = f"over the {count(len(say.present), say.study.noun)}"
    headline = f"{say.title} drifts {say.way('up', 'down')} by {say.change} {span}."
    if say.study.baseline:
        return Statement(headline, [say.contrast(), say.against_noise])
    first, *_, last = np.array_split(say.present, 5)
    ends = f"{say.median(first)} in the first fifth and {say.median(last)} in the last"
    evidence = f"In {say.study.order}, the median is {ends}.{say.means(first, last)}"
    return Statement(headline, [evidence, say.against_noise])


def _cycle(say: _Phrases) -> Statement:
    period = say.effect.period
    headline = f"{say.title} rises and falls by {say.change} every {number(period, 3)} {say.study.noun}s."
    evidence = f"It repeats {say.study.size / period:,.0f} times in {say.study.order}."
    return Statement(headline, [evidence, say.against_noise])


def _location(say: _Phrases) -> Statement:
    family = say.study.families[say.effect.about]
    others = [variable.title for variable in family if variable is not say.variable]
    other = others[0] if len(others) == 1 else "the other locations"
    headline = f"{say.title} is {say.change} {say.way('larger', 'smaller')} than {other}."
    measured = [variable for variable in family if not variable.empty]
    medians = [f"{variable.title} {rough(float(np.nanmedian(variable.values)))}" for variable in measured]
    against_noise = f"That is {say.size} times the standard deviation at one location."
    return Statement(headline, [f"Medians: {listing(medians, 8)}.", against_noise])


def _unsteady(say: _Phrases) -> Statement:
    headline = f"{say.scatters_more} as the other locations."
    return Statement(headline, ["By the median deviation, without any drift or other pattern."])


def _region(say: _Phrases) -> Statement:
    bounds = []
    for coordinate in say.study.position:
        ends = np.unique(coordinate.values[say.rows])[[0, -1]]
        span = " to ".join(dict.fromkeys(map(rough, ends)))
        bounds.append(f"{coordinate.name} is {span}")
    headline = f"{say.title} is {say.change} {say.way('higher', 'lower')} where {listing(bounds)}."
    return Statement(headline, [say.contrast(), say.against_noise])


def _gradient(say: _Phrases) -> Statement:
    way = say.way("rises", "falls")
    headline = f"{say.title} {way} by {say.change} from one end of {say.effect.about} to the other."
    return Statement(headline, [say.against_noise])


def _correlation(say: _Phrases) -> Statement:
    other = say.effect.about
    headline = f"{say.title} {say.way('rises', 'falls')} as {other} rises."
    if say.effect.is_pair(say.study):
        return Statement(headline, [f"Their rank correlation is {say.effect.change:.2f}, without the other patterns."])
    values = say.study.factors[other].values
    known = say.present[~np.isnan(values[say.present])]
    rising = known[np.argsort(values[known], kind="stable")]
    low, *_, high = np.array_split(rising, min(4, len(rising)))
    ends = f"{say.median(low)} in the lowest quarter of {other} and {say.median(high)} in the highest"
    return Statement(headline, [f"The median is {ends}.{say.means(low, high)}", say.against_noise])


def _populations(say: _Phrases) -> Statement:
    these = f"{say.counted} ({percent(len(say.rows) / len(say.present))})"
    side = say.way("above", "below")
    headline = f"{say.title} falls into two populations: {these} lie {say.change} {side} the rest."
    gap = f"That is {say.size} standard deviations of the rest, with an empty gap between."
    return Statement(headline, [say.contrast(), gap, f"They are {say.study.listed(say.rows)}."])


def _outlier(say: _Phrases) -> Statement:
    if say.study.baseline:
        headline = f"{say.title} spikes in {say.counted}, from {say.study.when(say.rows.min())} on."
        return Statement(headline, [*_how_far(say), f"They are {say.study.listed(say.rows)}."])
    verb = "stands" if len(say.rows) == 1 else "stand"
    headline = f"{say.counted} {verb} far apart in {say.variable.title}: {say.study.listed(say.rows)}."
    return Statement(headline, _how_far(say))


def _odd_frames(say: _Phrases) -> Statement:
    verb = "is" if len(say.rows) == 1 else "are"
    return Statement(f"{say.counted} {verb} {say.effect.kind}: {say.study.listed(say.rows)}.", _how_far(say))


def _how_far(say: _Phrases) -> list[str]:
    rows = say.effect.rows  # the farthest first
    usual = say.median(np.setdiff1d(say.present, rows))
    size = say.size if len(rows) == 1 else f"typically {say.size}"
    why = "beyond a gap that the tail of the others does not explain"
    if say.study.baseline:
        why = "and it happens more often than before"
    return [
        f"{say.title} is {say.median(rows[:1])} for {say.study.when(rows[0])}, against a usual {usual}.",
        f"That is {size} standard deviations away, {why}.",
    ]


_STATEMENTS: dict[EffectKind, Callable[[_Phrases], Statement]] = {
    "stratum": _stratum,
    "spread": _spread,
    "scatter": _scatter,
    "wander": _wander,
    "relation": _relation,
    "no_reading": _missing,
    "shift": _shift,
    "stretch": _stretch,
    "trend": _trend,
    "cycle": _cycle,
    "location": _location,
    "unsteady": _unsteady,
    "region": _region,
    "gradient": _gradient,
    "correlation": _correlation,
    "populations": _populations,
    "outlier": _outlier,
    "dark": _odd_frames,
    "bright": _odd_frames,
    "blurred": _odd_frames,
}
