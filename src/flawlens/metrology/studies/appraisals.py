"""The figures of an attribute study: for each appraiser, between them, and against the reference."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from flawlens.metrology.studies.analysis import Analysis
from flawlens.runtime.arrays import Array
from flawlens.statistics import agreement
from flawlens.statistics.agreement import Kappa
from flawlens.statistics.intervals import Rate, rate

UNDECIDED = "review"  #: a model's verdict that neither passes nor rejects

_MOST_PAIRED = 8  # appraisers


@dataclass(frozen=True, kw_only=True)
class Appraisal:
    """The figures of one appraiser, or of all together. Each is None where the study cannot give it."""

    consistent: Rate | None  #: parts whose ratings are all the same
    fleiss_kappa: float | None
    right: Rate | None  #: parts whose ratings are all the reference's
    effectiveness: Rate | None  #: ratings that are the reference's
    cohen_kappa: Kappa | None
    misses: Rate | None  #: ratings of bad parts as good
    false_alarms: Rate | None


@dataclass(frozen=True, eq=False)
class Appraisals(Analysis):
    good: str | None  #: the rating that passes

    @cached_property
    def categories(self) -> list[str]:
        columns = self.of.rows.select(pl.selectors.by_name("rating", "reference", require_all=False))
        return sorted(pl.concat(columns).drop_nulls().unique())

    def _codes(self, name: str) -> Array:
        """-1 where there is none."""
        if name not in self.of.rows:
            return np.full(len(self.of.rows), -1)
        codes = self.of.rows[name].replace_strict(self.categories, range(len(self.categories)), default=-1)
        return codes.to_numpy().astype(np.int64)

    @cached_property
    def _rating(self) -> Array:
        return self._codes("rating")

    @cached_property
    def _reference(self) -> Array:
        return self._codes("reference")

    def _is(self, codes: Array, category: str | None) -> Array:
        return np.isin(codes, [code for code, name in enumerate(self.categories) if name == category])

    def _appraisal(self, rows: Array) -> Appraisal:
        part = self.of.parts.codes
        rating = self._rating
        counts = agreement.tally(rating[rows], part[rows])
        repeated = counts[counts.sum(axis=1) > 1]
        known = rows & (self._reference >= 0)
        right = rating == self._reference
        wrong_or_right = agreement.tally(right[known].astype(int), part[known])
        is_good = self._is(self._reference, self.good)
        passes = self._is(rating, self.good)
        sorted_out = known & (self.good is not None)

        def among(chosen: Array, event: Array) -> Rate | None:
            return rate(event[chosen], np.unique(part[chosen], return_inverse=True)[1]) if chosen.any() else None

        return Appraisal(
            consistent=_share(np.count_nonzero(repeated, axis=1) == 1),
            fleiss_kappa=agreement.fleiss_kappa(counts),
            right=_share(wrong_or_right[:, 0] == 0),
            effectiveness=among(known, right),
            cohen_kappa=agreement.cohen_kappa(rating[known], self._reference[known], part[known]),
            misses=among(sorted_out & ~is_good, passes),
            false_alarms=among(sorted_out & is_good, ~passes & ~self._is(rating, UNDECIDED)),
        )

    @cached_property
    def appraisers(self) -> dict[str, Appraisal]:
        names, codes = self.of.operators
        return {name or "appraiser": self._appraisal(codes == code) for code, name in enumerate(names)}

    @cached_property
    def together(self) -> Appraisal:
        return self._appraisal(np.ones(len(self.of.rows), bool))

    @cached_property
    def between(self) -> Appraisal | None:
        """On the parts that several appraisers rated."""
        part = self.of.parts.codes
        shared = np.count_nonzero(agreement.tally(self.of.operators.codes, part), axis=1) > 1
        return self._appraisal(shared[part]) if shared.any() else None

    @cached_property
    def pairs(self) -> dict[tuple[str, str], float]:
        """Cohen's kappa of each two appraisers, trial against trial."""
        rows = self.of.rows.select(part=self.of.parts.codes, operator=self.of.operators.codes, rating=self._rating)
        rows = rows.with_columns(trial=pl.int_range(pl.len()).over("part", "operator"))
        names = list(self.appraisers)
        found = {}
        for one, other in combinations(range(len(names) if len(names) <= _MOST_PAIRED else 0), 2):
            both = rows.filter(operator=one).join(rows.filter(operator=other), on=["part", "trial"])
            if kappa := agreement.cohen_kappa(*(both[name].to_numpy() for name in ("rating", "rating_right", "part"))):
                found[names[one], names[other]] = kappa.value
        return found

    @property
    def looks_swapped(self) -> bool:
        return len(self.appraisers) > len(self.of.parts.names)

    @property
    def parts_of_kind(self) -> Array:
        """How many parts are good and bad, or else of each category."""
        kinds = self._reference if self.together.right else self._rating
        if self.together.misses:
            kinds = np.where(kinds < 0, -1, self._is(kinds, self.good))
        known = kinds >= 0
        return np.asarray(np.count_nonzero(agreement.tally(kinds[known], self.of.parts.codes[known]), axis=0))

    @cached_property
    def disputed(self) -> pl.DataFrame:
        """The parts whose ratings differ from the reference or from one another, the worst first."""
        usual = pl.col("rating").mode().sort().first()
        aim = pl.col("reference").first().fill_null(usual) if "reference" in self.of.rows else usual
        by_part = self.of.rows.group_by("part", maintain_order=True).agg(
            "rating", aim=aim, ratings=pl.len(), departing=(pl.col("rating") != aim).sum()
        )
        share = pl.col("departing") / pl.col("ratings")
        return by_part.filter(share > 0).sort(share, descending=True, maintain_order=True)


def _share(events: Array) -> Rate | None:
    return rate(events, np.arange(len(events))) if len(events) else None
