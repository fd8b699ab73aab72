"""Finding the salient features of a study, with one chance of a false one for the whole search.

Each variable gives up its patterns one at a time: the one that describes it best is taken out, and the rest are tested
again on what is left. So a drift does not also pass for a lot, a correlation and a few outliers.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from flawlens.exploration.salient import patterns
from flawlens.exploration.salient.grouped import Partition, Tests
from flawlens.exploration.salient.patterns import Pattern
from flawlens.exploration.salient.study import Effect, Study, StudyFactor, Variable
from flawlens.runtime.arrays import Array
from flawlens.statistics import outliers
from flawlens.statistics.outliers import spread
from flawlens.statistics.serial import chance_of_mean, normal_scores

ALPHA = 0.05
FEWEST_ROWS = 8
IN_TIME = ("trend", "shift", "stretch")

#: How the chance of a false feature is shared among the searches that a study allows.
_SHARES = {"factor": 6, "spread": 1, "time": 7, "cycle": 2, "position": 3, "location": 2, "pair": 3, "outlier": 2}
_SHARES["scatter"] = 1
_SEARCH_OF = dict.fromkeys(IN_TIME, "time") | {"cycle": "cycle", "gradient": "position", "region": "position"}
_TRIFLE, _ODD_LOCATION, _FAR = 0.25, 1.0, 4.0  # standard deviations
_MOST_STEPS, _FOR_SPREAD = 6, 10


def search(study: Study, seed: int = 0) -> list[Effect]:
    return list(_Search(study, seed).run())


def _scatter(values: Array) -> float:
    """A standard deviation that neither a few outliers nor a majority of near zeros can move far."""
    away = np.sort(np.abs(values - np.sort(values)[len(values) // 2]))
    return max(1.4826 * float(away[len(away) // 2]), 1.25 * float(away.clip(max=away[-1 - len(away) // 16]).mean()))


def _fit(values: Array, terms: Array) -> Array:
    """Huber's regression, with an intercept."""
    centred = (terms - terms.mean(axis=1, keepdims=True)) / np.maximum(terms.std(axis=1, keepdims=True), 1e-300)
    solve, kept = np.linalg.pinv(centred @ centred.T, 1e-8, hermitian=True), values
    for _ in range(8):
        fitted = kept.mean() + solve @ (centred @ kept) @ centred
        middle, limit = np.median(values - fitted), 2.5 * _scatter(values - fitted)
        kept = fitted + (values - fitted).clip(middle - limit, middle + limit)
    return np.asarray(fitted)


class _Rows:
    """The rows on which a variable has values, and the tests that it shares with all that have the same."""

    def __init__(self, study: Study, rows: Array, rng: np.random.Generator) -> None:
        self.rows, self.groups = rows, Partition(study.groups[rows])
        self.factors = [replace(factor, values=factor.values[rows]) for factor in study.factors.values()]
        found = [pattern for factor in self.factors for pattern in patterns.of_factor(factor, rng)]
        found += [*patterns.in_time(rows), *(patterns.over_position(study.position, rows) if study.position else ())]
        self.fixed = [self.prepared(pattern) for pattern in found]

    def prepared(self, pattern: Pattern) -> tuple[Pattern, Tests]:
        return pattern, Tests(pattern.designs, self.groups, pattern.kind in IN_TIME)


class _Search:
    def __init__(self, study: Study, seed: int) -> None:
        self.study, self.rng = study, np.random.default_rng(seed)
        self.variables = [one for one in study.variables.values() if self._varies(one.values)]
        self.left = {one.name: one.values.copy() for one in self.variables}  # less the patterns found so far
        self.steady = {one.name: one.values.copy() for one in study.variables.values()}  # less those in time
        self.rows = lru_cache(2)(lambda mask: _Rows(study, np.flatnonzero(np.frombuffer(mask, bool)), self.rng))
        families = Counter(one.family for one in self.variables if one.family is not None)
        number, strata = len(self.variables), sum(one.levels is not None for one in study.factors.values())
        tests = {
            "factor": number * len(study.factors),
            "spread": number * strata,
            "time": number,
            "cycle": number,
            "scatter": sum(one.outliers for one in self.variables),
            "position": number * bool(study.position),
            "location": 2 * sum(size for size in families.values() if size > 1),
            "pair": 0 if study.of_images else number * (number - 1) // 2,
            "outlier": sum(one.outliers for one in self.variables),
        }
        whole = sum(_SHARES[name] for name in tests if tests[name])
        self.times = {name: tests[name] * whole / _SHARES[name] for name in tests}  # Bonferroni's factors

    @staticmethod
    def _varies(values: Array) -> bool:
        present = values[~np.isnan(values)]
        return len(present) >= FEWEST_ROWS and np.ptp(present) > 1e-9 * np.abs(present).max()

    def run(self) -> Iterator[Effect]:
        for variable in self.variables:
            on = self.rows((~np.isnan(variable.values)).tobytes())
            yield from self._levels(variable, on)
            if self._varies(self.left[variable.name]):
                yield from self._spreads(variable, on)
                yield from self._scatter_in_time(variable, on) if variable.outliers else ()
                yield from self._outliers(variable, on) if variable.outliers else ()
        for family in dict.fromkeys(one.family for one in self.variables if one.family is not None):
            names = [one.name for one in self.variables if one.family == family]
            yield from self._odd_locations(family, names.copy())
            yield from self._unsteady_location(family, [name for name in names if self._varies(self.left[name])])
        yield from self._pairs() if self.times["pair"] else ()

    def _spaced(self, values: Array, on: _Rows) -> Array:
        whole = np.full(len(self.study.names), np.nan)
        whole[on.rows] = values
        return whole

    def _levels(self, variable: Variable, on: _Rows) -> Iterator[Effect]:
        """Patterns in a variable's level: by factor, in time and over position."""
        left, taken = self.left[variable.name], set[tuple[str, str]]()
        for _ in range(_MOST_STEPS):
            values = left[on.rows]
            if values.std() < 1e-6 * np.nanstd(variable.values):
                left[on.rows] = np.nan  # the patterns were all of it, and rounding is no noise to test
                return
            scores, options, period = normal_scores(values, self.rng), list(on.fixed), 0.0
            if any(pattern.kind == "shift" for pattern, _ in options):
                cycle, period = patterns.best_cycle(scores, on.rows)
                options += map(on.prepared, (patterns.best_shift(scores), patterns.best_stretch(scores), cycle))
            tried, chance = [], dict[tuple[str, str], float]()
            for pattern, tests in options:
                key = (name := _SEARCH_OF.get(pattern.kind, "factor"), pattern.about)
                if key not in taken and (pattern.kind, "") not in taken:
                    chances = tests.chances(scores) * pattern.trials * self.times[name]
                    chance[key] = min(chance.get(key, 1), chances.min())
                    tried.append((key, pattern, pattern.designs[chances.argmin()]))
            described = [
                (*self._describe(pattern, best, values, scores), key, pattern)
                for key, pattern, best in tried
                if chance[key] <= ALPHA
            ]
            if not described:
                return
            _, fitted, key, pattern = min(described, key=lambda option: option[0])
            taken.add(key)
            low, high = (
                np.quantile(fitted, (0.05, 0.95)) if pattern.kind == "correlation" else (min(fitted), max(fitted))
            )
            size = float((high - low) / max(_scatter(values - fitted), 1e-3 * (high - low), 1e-300))
            if size >= _TRIFLE and high - low >= variable.least:
                rows, change = _standing_out(pattern, fitted)
                both = self._spaced(values, on), self._spaced(fitted, on)
                turn = period * (pattern.kind == "cycle")
                yield Effect(
                    pattern.kind, variable.name, chance[key], size, *both, pattern.about, on.rows[rows], change, turn
                )
            left[on.rows] -= fitted - fitted.mean()
            if key[0] == "time":
                self.steady[variable.name][on.rows] -= fitted - fitted[0]

    @staticmethod
    def _describe(pattern: Pattern, best: Array, values: Array, scores: Array) -> tuple[float, Array]:
        """Schwarz's criterion of a pattern, and its fitted values."""
        terms = pattern.whole if pattern.whole is not None else best
        terms = pattern.refine(scores, best) if pattern.refine else terms
        fitted = _fit(values, terms)
        error = np.abs(values - fitted).clip(max=4 * (_scatter(values) or values.std())).mean() + 1e-9 * values.std()
        cost = (1 if pattern.kind == "correlation" else len(terms)) + pattern.cost
        return 2 * len(values) * np.log(error) + cost * np.log(len(values)), fitted

    def _spreads(self, variable: Variable, on: _Rows) -> Iterator[Effect]:
        """Strata that scatter more than the rest: Fligner and Killeen's scores, in the same tests."""
        left = self.left[variable.name]
        for factor in on.factors:
            values, codes = left[on.rows], np.nan_to_num(factor.values, nan=-1)
            large = [code for code in range(len(factor.levels or ())) if np.sum(codes == code) >= _FOR_SPREAD]
            if len(large) < 2:
                continue
            members = codes == np.array(large)[:, None]
            # Deviations from each stratum's own middle would be small in a run of like values, whatever its spread.
            away = np.abs(values - np.median(values))
            tests = [tests for pattern, tests in on.fixed if pattern.about == factor.name and pattern.kind == "stratum"]
            chances = tests[0].chances(normal_scores(away, self.rng))
            if (chance := chances.min() * len(chances) * self.times["spread"]) > ALPHA:
                continue
            scales = np.array([spread(values[member]) for member in members])
            widest = members[scales.argmax()]
            if (ratio := scales.max() / max(spread(values[~widest]), 1e-3 * scales.max(), 1e-300)) >= 1 + _TRIFLE:
                both = self._spaced(values, on), self._spaced(np.full(len(values), np.median(values)), on)
                yield Effect("spread", variable.name, chance, ratio - 1, *both, factor.name, on.rows[widest], ratio)
                for member, scale in zip(members, scales.clip(1e-3 * scales.max()), strict=True):
                    left[on.rows[member]] += (values[member] - np.median(values)) * (spread(values) / scale - 1)

    def _scatter_in_time(self, variable: Variable, on: _Rows) -> Iterator[Effect]:
        """A time in which the scatter is wider than in the rest, by the scores of `_spreads`."""
        left, fixed = self.left[variable.name], [one for one in on.fixed if one[0].kind in IN_TIME]
        if len(values := left[on.rows]) < 2 * _FOR_SPREAD:
            return
        scores = normal_scores(np.abs(centred := values - np.median(values)), self.rng)
        best = patterns.best_shift(scores), patterns.best_stretch(scores)
        tried = (tests.chances(scores).min() * one.trials for one, tests in (*fixed, *map(on.prepared, best)))
        if (chance := min(tried) * self.times["scatter"]) > ALPHA:
            return
        pattern = min(best, key=lambda one: self._describe(one, one.designs[0], scores, scores)[0])
        wide = pattern.designs[0, 0] > 0
        wide ^= scores[wide].mean() < 0
        # A level that wanders lies far from the median for a while too, but its steps are no larger then.
        scales = [_scatter(np.diff(values[side])) for side in (wide, ~wide)]
        if scales[0] <= (1 + 2 * _TRIFLE) * scales[1] or min(wide.sum(), (~wide).sum()) < _FOR_SPREAD // 2:
            return
        ratio = _scatter(values[wide]) / max(_scatter(values[~wide]), 1e-3 * _scatter(values[wide]), 1e-300)
        if ratio >= 1 + 2 * _TRIFLE:
            both = self._spaced(values, on), self._spaced(wide, on)
            yield Effect("scatter", variable.name, chance, ratio - 1, *both, "", on.rows[wide], ratio)
            near = np.convolve(wide, np.ones(2 * _FOR_SPREAD - 1), "same") > 0  # its ends are known only roughly
            left[on.rows[near]] += centred[near] * (1 / ratio - 1)

    def _outliers(self, variable: Variable, on: _Rows) -> Iterator[Effect]:
        own, left = variable.values[on.rows], self.left[variable.name][on.rows]
        middle = outliers.middle(left)
        low, high = (on.groups.reduce(left, how) for how in (np.minimum, np.maximum))
        extremes = np.where(high - middle >= middle - low, high, low)
        gaps = []
        for beyond, chance in outliers.farthest(extremes, self.rng):
            least = float(np.abs(extremes[beyond] - middle).min())
            if (chance := chance * self.times["outlier"]) <= ALPHA and len(rest := left[np.abs(left - middle) < least]):
                gaps.append((least, chance, spread(rest) or min(spread(left), least / _FAR)))
        least, chance, scale = min((gap for gap in gaps if gap[0] >= _FAR * gap[2]), default=(np.inf, 1, 1))
        for side in (left - middle, middle - left):
            if len(far := np.flatnonzero(side >= least)):
                far = far[np.argsort(-side[far], kind="stable")]
                both = variable.values, self._spaced(own - left + middle, on)
                size, change = float(np.median(side[far]) / scale), float(np.median(left[far] - middle))
                yield Effect("outlier", variable.name, chance, size, *both, "", on.rows[far], change)

    def _odd_locations(self, family: str, names: list[str]) -> Iterator[Effect]:
        """A location that differs from the others of its family, part by part, before any drift."""
        middles = {name: float(np.nanmedian(self.steady[name])) for name in names}
        noise = float(np.median([spread(own[~np.isnan(own)]) for own in map(self.steady.__getitem__, names)]))
        for _ in range(len(names) // 2):
            centre = float(np.median([middles[name] for name in names]))
            odd = max(names, key=lambda name: abs(middles[name] - centre))
            names.remove(odd)
            level = float(np.median([middles[name] for name in names]))
            others = np.ma.masked_invalid([self.steady[name] - middles[name] for name in names]).mean(axis=0)
            usual = level + others.filled(np.nan)
            rows = np.flatnonzero(~np.isnan(apart := self.steady[odd] - usual))
            if len(rows) < FEWEST_ROWS:
                continue
            change, scatter = float(np.median(apart[rows])), 3 * spread(apart[rows])
            series = Partition(self.study.groups[rows]).means(apart[rows].clip(change - scatter, change + scatter))
            chance = chance_of_mean(series) * self.times["location"]
            if chance <= ALPHA and abs(change) >= _ODD_LOCATION * noise:
                size = abs(change) / max(noise, 1e-3 * abs(change))
                yield Effect("location", odd, chance, size, self.steady[odd], usual, family, change=change)

    def _unsteady_location(self, family: str, names: list[str]) -> Iterator[Effect]:
        """The location that scatters most, against the others part by part."""
        if len(names) < 2:
            return
        away = np.abs([self.left[name] - np.nanmedian(self.left[name]) for name in names])
        scales, known = (
            np.array([_scatter(self.left[name][~np.isnan(self.left[name])]) for name in names]),
            ~np.isnan(away),
        )
        away[known] = normal_scores(away[known], self.rng)
        widest = int(scales.argmax())
        others = np.ma.masked_invalid(np.delete(away, widest, axis=0)).mean(axis=0).filled(np.nan)
        rows = np.flatnonzero(~np.isnan(apart := away[widest] - others))
        ratio = float(scales[widest] / max(np.median(np.delete(scales, widest)), 1e-3 * scales[widest], 1e-300))
        if len(rows) >= _FOR_SPREAD and ratio >= 1 + 2 * _TRIFLE:
            chance = chance_of_mean(Partition(self.study.groups[rows]).means(apart[rows])) * self.times["location"]
            if chance <= ALPHA:
                values = self.left[names[widest]]
                yield Effect("unsteady", names[widest], chance, ratio - 1, values, values, family, change=ratio)

    def _pairs(self) -> Iterator[Effect]:
        """Correlations between what is left of the variables."""
        left = {name: values for name, values in self.left.items() if self._varies(values)}
        terms = {name: patterns.of_factor(StudyFactor(name, values), self.rng)[0] for name, values in left.items()}
        for at, name in enumerate(list(left)[:-1]):
            rows, others = np.flatnonzero(~np.isnan(left[name])), list(left)[at + 1 :]
            designs = np.array([terms[other].designs[0][:, rows] for other in others])
            scores = normal_scores(left[name][rows], self.rng)
            chances = Tests(designs, Partition(self.study.groups[rows])).chances(scores) * self.times["pair"]
            for other, design, chance in zip(others, designs, chances.tolist(), strict=True):
                if chance <= ALPHA and abs(r := float(np.corrcoef(design[0], scores)[0, 1])) >= _TRIFLE / 2:
                    size = 3.3 * abs(r) / np.sqrt(max(1 - r**2, 1e-6))  # from the 5th to the 95th percentile
                    yield Effect("correlation", name, chance, size, left[name], left[other], other, change=r)


def _standing_out(pattern: Pattern, fitted: Array) -> tuple[Array, float]:
    """The rows that a fitted pattern sets apart, and its signed change."""
    if pattern.kind in ("shift", "stretch", "region", "stratum"):
        usual = fitted[0] if pattern.kind in IN_TIME else np.quantile(fitted, 0.5, method="lower")  # a real level
        odd = fitted[np.abs(fitted - usual).argmax()]
        return np.flatnonzero(np.abs(fitted - odd) <= 1e-6 * np.ptp(fitted)), float(odd - usual)
    if pattern.kind == "cycle":
        return np.zeros(0, dtype=int), float(np.ptp(fitted))
    if pattern.kind == "trend":
        moved = np.flatnonzero(fitted != fitted[0])
        return moved[: len(moved) * (moved[0] > 1)], float(fitted[-1] - fitted[0])
    r = np.corrcoef(pattern.designs[0, 0], fitted)[0, 1]
    return np.zeros(0, dtype=int), float(np.sign(r) * np.ptp(fitted))
