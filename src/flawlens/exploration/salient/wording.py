"""A feature in words: what was seen, what may cause it, and the evidence."""

import math

import numpy as np

from flawlens.exploration.salient.facts import where
from flawlens.exploration.salient.search import IN_TIME
from flawlens.exploration.salient.study import Effect, Study
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing, number, percent, rough

_BORNE_OUT = 0.75  # the share of a difference of means that the medians must show

_PROCESS = {
    "stratum": "Something in how the parts are made differs by {about}. Compare material, tools and settings.",
    "spread": "The process is less well held there: look for play, a loose clamp or mixed material.",
    "shift": "Something was changed at that point: a setting, a tool or a batch of material. Check the line's log.",
    "stretch": "Something was different for a while: a batch of material, a crew or a stand-in tool. Check the log.",
    "trend": "Something accumulates and is not corrected: tool wear, a fixture that distorts, dirt or warming.",
    "cycle": "Something repeats with this period: a cavity, a pallet, a roller, a refill or a control loop.",
    "scatter": "The process is less well held in that time: look for play, wear, mixed material or a failing gauge.",
    "populations": "Two things are mixed: parts, tools, materials or ways of seating. Find what these have in common.",
    "location": "The cause is local: the fixture, clamp or die at this location, unless its nominal value differs.",
    "unsteady": "This location is less well held: look for play, a loose clamp or a part that springs.",
    "region": "The cause is local: look at the fixture, the nozzle or the heating at this place.",
    "gradient": "Something is uneven across the part: a tilt, a temperature or a feed from one side.",
    "correlation": "One drives the other, or they share a cause. Change one on purpose and watch the other.",
    "outlier": "A one-off cause: a damaged, wrong or badly seated part. Look at the pictures or the parts.",
}
_CAMERA = {
    "dark": "The light or the exposure failed for these, unless the parts themselves are darker.",
    "bright": "Stray light or a wrong exposure, unless the parts themselves are brighter.",
    "blurred": "The camera was out of focus or shaken, or the part moved, unless these parts have smoother faces.",
    "brightness": "The light or the exposure changes, unless the parts' own shade does. Photograph a reference part.",
    "setting": "The imaging differs by {about}, and the parts need not. Measure one reference part under each.",
    "sharpness": "The focus changes, or the lens is dirty or shaken. Photograph a reference part.",
}


def describe(study: Study, members: list[Effect], rows: Array, optical: str | None) -> tuple[str, str, list[str]]:
    """The headline, the suggestion and the evidence of features with one cause. The first shows it best.

    `optical` names what in the imaging explains them, if anything does.
    """
    lead = members[0]
    headline, evidence = _Words(study, lead, rows).say()
    suggestion = _PROCESS.get(lead.kind, "").format(about=lead.about)
    suggestion = _CAMERA[optical].format(about=lead.about) if optical else suggestion
    if study.of_images and lead.variable.endswith("_share") and not optical:
        suggestion += " Another lamp or white balance would look the same, so photograph a reference part."
    if lead.kind == "correlation" and lead.about in study.variables:
        pairs = [f"{_title(study, one.variable)} and {_title(study, one.about)} ({one.change:.2f})" for one in members]
        evidence += [f"These go together too: {listing(pairs[1:])}."] * (len(pairs) > 1)
    elif others := dict.fromkeys(_title(study, one.variable) for one in members if one.variable != lead.variable):
        evidence.append(f"It also shows in {listing(others, 6)}.")
    scatters = (one for one in members[1:] if one.kind in ("spread", "unsteady") and one.variable == lead.variable)
    evidence += [_Words(study, one, one.rows).say()[0] for one in scatters]
    return headline, suggestion, evidence + _coincidences(study, lead)


def _title(study: Study, name: str) -> str:
    return study.variables[name].title


def _coincidences(study: Study, feature: Effect) -> list[str]:
    """Where time and a stratum cannot be told apart."""
    rows = feature.rows
    if feature.kind == "stratum" and len(rows) >= 0.9 * (np.ptp(rows) + 1):
        return [f"These follow one another in {study.order}, so anything else that changed then would look the same."]
    if feature.kind not in IN_TIME or not len(rows):
        return []
    found = []
    for factor in study.factors.values():
        if factor.levels and len(codes := factor.values[rows][~np.isnan(factor.values[rows])]):
            code = np.bincount(codes.astype(int)).argmax()
            if np.sum(codes == code) >= 0.9 * max(len(rows), np.sum(factor.values == code)):
                found.append(f"This is when {factor.name} is {factor.levels[code]}.")
    return found


class _Words:
    def __init__(self, study: Study, feature: Effect, rows: Array) -> None:
        self.study, self.feature, self.rows = study, feature, rows
        self.variable = study.variables[feature.variable]
        self.title, self.rising = self.variable.heading, feature.change > 0
        self.present = np.flatnonzero(~np.isnan(feature.values))
        self.by = f"{number(abs(feature.change), 2 if abs(feature.change) < 10 else 3)}{self.variable.unit}"
        self.size = f"That is {number(feature.size, 2)} times the standard deviation of what is left."

    def say(self) -> tuple[str, list[str]]:
        kind = self.feature.kind
        words: tuple[str, list[str]] = getattr(self, kind if kind in _PROCESS else "outlier")()
        says_so = kind in ("location", "unsteady") or self.feature.about in self.study.variables
        if self.feature.adjusted(self.variable) and not says_so:
            words[1].append("These figures are of what is left once the stronger patterns are taken out.")
        return words

    def _middle(self, rows: Array) -> str:
        """A median of the values that were tested."""
        return self._amount(float(np.nanmedian(self.feature.values[rows])))

    def _amount(self, value: float) -> str:
        """With the digits that show the feature's change."""
        change = abs(self.feature.change)
        digits = 2 + math.ceil(math.log10(abs(value) / change)) if value and change else 0
        return f"{number(value, digits) if 3 < digits < 15 else rough(value)}{self.variable.unit}"

    def _means(self, first: Array, second: Array) -> str:
        """A sentence to follow two medians that differ by much less than the means, as coarse or skewed values' do."""
        values = self.feature.values[first], self.feature.values[second]
        medians, means = ([float(average(own)) for own in values] for average in (np.nanmedian, np.nanmean))
        if means[0] == means[1] or (medians[0] - medians[1]) / (means[0] - means[1]) >= _BORNE_OUT:
            return ""
        return f" The means are {self._amount(means[0])} and {self._amount(means[1])}."

    def _contrast(self) -> str:
        rest = np.setdiff1d(self.present, self.rows)
        inside = f"{self._middle(self.rows)} in these {count(len(self.rows), self.study.noun)}"
        outside = f"{self._middle(rest)} in the other {len(rest):,}"
        return f"The median is {inside}, and {outside}.{self._means(self.rows, rest)}"

    def _strata(self) -> dict[str, Array]:
        factor = self.study.factors[self.feature.about]
        strata = {name: self.present[factor.values[self.present] == at] for at, name in enumerate(factor.levels or ())}
        return {name: rows for name, rows in strata.items() if len(rows) >= 3}

    def _level(self) -> str:
        shared = {name: np.isin(rows, self.rows).sum() for name, rows in self._strata().items()}
        return max(shared, key=shared.__getitem__)

    def stratum(self) -> tuple[str, list[str]]:
        about, strata = self.feature.about, self._strata()
        fits = {name: float(self.feature.fitted[rows[0]]) for name, rows in strata.items()}
        odd, order = self._level(), sorted(fits, key=fits.__getitem__)
        rest = [fit for name, fit in fits.items() if name != odd]
        if np.ptp(rest) <= 0.6 * abs(self.feature.change):
            others = next(name for name in fits if name != odd) if len(fits) == 2 else "any other"
            side = "higher" if self.rising else "lower"
            return f"{self.title} is {self.by} {side} where {about} is {odd} than where it is {others}.", [
                self._contrast(),
                self.size,
            ]
        low, high = (f"{self._middle(strata[name])} at {name}" for name in (order[0], order[-1]))
        medians = listing((f"{self._middle(strata[name])} at {name}" for name in strata), 8)
        return f"{self.title} changes with {about}, from {low} to {high}.", [
            f"By {about}, the medians are {medians}.",
            self.size,
        ]

    def spread(self) -> tuple[str, list[str]]:
        times = number(self.feature.change, 2)
        return f"{self.title} scatters {times} times as widely where {self.feature.about} is {self._level()}.", [
            f"By the median deviation of these {count(len(self.rows), self.study.noun)}, against that of the rest."
        ]

    def scatter(self) -> tuple[str, list[str]]:
        rest, when = np.setdiff1d(self.present, self.rows), self.study.when
        inner = self.rows if np.ptp(self.rows) < np.ptp(self.present) else rest
        span = f"{'outside the time ' * (inner is rest)}from around {when(inner[0])} to {when(inner[-1])}"
        headline = f"{self.title} scatters {number(self.feature.change, 2)} times as widely {span}."
        if self.feature.change > 999:
            headline = f"{self.title} stands still for {where(self.study, rest)}."
        these = count(len(self.rows), self.study.noun)
        return headline, [f"By the median deviation of these {these}, against that of the other {len(rest):,}."]

    def populations(self) -> tuple[str, list[str]]:
        these = f"{count(len(self.rows), self.study.noun)} ({percent(len(self.rows) / len(self.present))})"
        side = "above" if self.rising else "below"
        return f"{self.title} falls into two populations: {these} lie {self.by} {side} the rest.", [
            self._contrast(),
            f"That is {number(self.feature.size, 2)} standard deviations of the rest, with an empty gap between.",
            f"They are {where(self.study, self.rows)}.",
        ]

    def shift(self) -> tuple[str, list[str]]:
        way = "up" if self.rising else "down"
        return f"{self.title} steps {way} by {self.by} at {self.study.when(self.rows[0])}.", [
            self._contrast(),
            self.size,
        ]

    def stretch(self) -> tuple[str, list[str]]:
        span = f"from {self.study.when(self.rows[0])} to {self.study.when(self.rows[-1])}"
        return f"{self.title} is {self.by} {'higher' if self.rising else 'lower'} {span}.", [
            self._contrast(),
            self.size,
        ]

    def trend(self) -> tuple[str, list[str]]:
        first, *_, last = np.array_split(self.present, 5)
        over = f"over the {count(len(self.present), self.study.noun)}"
        over = f"from around {self.study.when(self.rows[0])} on" if len(self.rows) else over
        return f"{self.title} drifts {'up' if self.rising else 'down'} by {self.by} {over}.", [
            f"In {self.study.order}, the median is {self._middle(first)} in the first fifth "
            f"and {self._middle(last)} in the last.{self._means(first, last)}",
            self.size,
        ]

    def cycle(self) -> tuple[str, list[str]]:
        period, turns = number(self.feature.period, 3), len(self.study.names) / self.feature.period
        return f"{self.title} rises and falls by {self.by} every {period} {self.study.noun}s.", [
            f"It repeats {turns:,.0f} times in {self.study.order}.",
            self.size,
        ]

    def location(self) -> tuple[str, list[str]]:
        family = [one for one in self.study.variables.values() if one.family == self.feature.about]
        medians = (
            f"{one.title} {rough(float(np.nanmedian(one.values)))}" for one in family if not np.isnan(one.values).all()
        )
        others = (
            next(one.title for one in family if one is not self.variable) if len(family) == 2 else "the other locations"
        )
        return f"{self.title} is {self.by} {'larger' if self.rising else 'smaller'} than {others}.", [
            f"Medians: {listing(medians, 8)}.",
            f"That is {number(self.feature.size, 2)} times the standard deviation at one location.",
        ]

    def unsteady(self) -> tuple[str, list[str]]:
        return f"{self.title} scatters {number(self.feature.change, 2)} times as widely as the other locations.", [
            "By the median deviation, without any drift or other pattern."
        ]

    def region(self) -> tuple[str, list[str]]:
        ends = {one.name: np.unique(one.values[self.rows])[[0, -1]] for one in self.study.position}
        place = listing(f"{name} is {' to '.join(dict.fromkeys(map(rough, span)))}" for name, span in ends.items())
        side = "higher" if self.rising else "lower"
        return f"{self.title} is {self.by} {side} where {place}.", [self._contrast(), self.size]

    def gradient(self) -> tuple[str, list[str]]:
        way = "rises" if self.rising else "falls"
        return f"{self.title} {way} by {self.by} from one end of {self.feature.about} to the other.", [self.size]

    def correlation(self) -> tuple[str, list[str]]:
        about = self.feature.about
        headline = f"{self.title} {'rises' if self.rising else 'falls'} as {about} rises."
        if about in self.study.variables:
            return headline, [f"Their rank correlation is {self.feature.change:.2f}, without the other patterns."]
        values = self.study.factors[about].values
        known = self.present[~np.isnan(values[self.present])]
        low, *_, high = np.array_split(known[np.argsort(values[known], kind="stable")], min(4, len(known)))
        ends = f"{self._middle(low)} in the lowest quarter of {about} and {self._middle(high)} in the highest"
        return headline, [f"The median is {ends}.{self._means(low, high)}", self.size]

    def outlier(self) -> tuple[str, list[str]]:
        kind, own, one = self.feature.kind, self.feature.rows, len(self.rows) == 1
        state = f"{'stands' if one else 'stand'} far apart in {self.variable.title}"
        state = state if kind == "outlier" else f"{'is' if one else 'are'} {kind}"
        usual = self._middle(np.setdiff1d(self.present, own))
        return f"{count(len(self.rows), self.study.noun)} {state}: {where(self.study, self.rows)}.", [
            f"{self.title} is {self._middle(own[:1])} for {self.study.when(own[0])}, against a usual {usual}.",
            f"That is {'' if len(own) == 1 else 'typically '}{number(self.feature.size, 2)} standard deviations away, "
            "beyond a gap that the tail of the others does not explain.",
        ]
