"""Attribute agreement: its verdict, advice, tables and charts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from flawlens.metrology.studies.analysis import Figure, Judgement, Listing, Verdict
from flawlens.metrology.studies.appraisals import Appraisal, Appraisals
from flawlens.statistics.intervals import Rate, interval_text
from flawlens.words import at_most, count, listing, percent

if TYPE_CHECKING:
    from flawlens.report.svg import Chart

_FEWEST_PARTS = 20
_FEWEST_OF_A_KIND = 5  # good parts, and bad ones
_MOST_DISPUTED = 12


@dataclass(frozen=True, eq=False)
class AttributeAgreement(Appraisals):
    kind = "attribute"

    @property
    def title(self) -> str:
        return "Attribute agreement"

    @property
    def design(self) -> str:
        parts = count(len(self.of.parts.names), "part")
        return f"{count(len(self.of.rows), 'rating')} of {parts} by {count(len(self.appraisers), 'appraiser')}"

    @property
    def criteria(self) -> str:
        if self.together.misses:
            return (
                "Every appraiser must have 90% of the ratings right, miss at most 2% and raise at most 5% false "
                "alarms. 80%, 5% and 10% are marginal."
            )
        return "Every kappa must reach 0.9, and 0.75 is marginal."

    @property
    def headline(self) -> str:
        verdict, reason = self.judgement
        return f"The inspection is {verdict.words} for {self.of.name}: {reason}"

    def judgements(self) -> Iterator[Judgement]:
        if self.looks_swapped:
            yield Judgement(Verdict.UNPROVEN, "the part and operator columns look swapped")
            return
        found = list(self._by_errors() if self.together.misses else self._by_kappa())
        yield from (judgement for _, judgement in sorted(found, key=lambda item: -item[0]))
        if np.count_nonzero(self.parts_of_kind >= _FEWEST_OF_A_KIND) < 2:
            yield Judgement(Verdict.UNPROVEN, f"it takes {_FEWEST_OF_A_KIND} parts each of two kinds, good and bad")
        if len(self.of.parts.names) < _FEWEST_PARTS:
            yield Judgement(Verdict.UNPROVEN, f"under {_FEWEST_PARTS} parts are too few")
        if not self.together.right:
            yield Judgement(Verdict.UNPROVEN, "the ratings agree, but without --reference they may all be wrong")

    def _by_errors(self) -> Iterator[tuple[float, Judgement]]:
        """Each with how many times its allowance it is."""
        for name, own in self.appraisers.items():
            faults = (
                (own.misses, 0.02, 0.05, "passes {} of the bad parts"),
                (own.false_alarms, 0.05, 0.1, "rejects {} of the good parts"),
                (own.effectiveness, 0.1, 0.2, "departs from the reference in {} of the ratings"),
            )
            for found, acceptable, marginal, words in faults:
                if found is None:
                    continue
                share = 1 - found.value if found is own.effectiveness else found.value
                verdict = Verdict.of(share, acceptable=acceptable, marginal=marginal)
                reason = f"{name} {words.format(percent(share))}"
                if verdict is Verdict.ACCEPTABLE:
                    reason = "every appraiser is within the limits for misses and false alarms"
                yield share / acceptable, Judgement(verdict, reason)

    def _by_kappa(self) -> Iterator[tuple[float, Judgement]]:
        kappas = {"between the appraisers": self.between.fleiss_kappa if self.between else None}
        for name, own in self.appraisers.items():
            kappas[f"between the trials of {name}"] = own.fleiss_kappa
            kappas[f"between {name} and the reference"] = own.cohen_kappa.value if own.cohen_kappa else None
        for which, kappa in kappas.items():
            if kappa is not None:
                verdict = Verdict.of(1 - kappa, acceptable=0.1, marginal=0.25)
                yield 1 - kappa, Judgement(verdict, f"the lowest kappa is {kappa:.2f}, {which}")

    def figures(self) -> Iterator[Figure]:
        rates = {
            "Parts on which all agree": (self.between or self.together).consistent,
            "Parts that all get right": self.together.right,
            "Misses": self.together.misses,
            "False alarms": self.together.false_alarms,
        }
        for label, found in rates.items():
            if found:
                yield Figure(label, percent(found.value), f"{found.events:,} of {found.rows:,}; {interval_text(found)}")
        if self.together.cohen_kappa:
            value, low, high = self.together.cohen_kappa
            yield Figure("Kappa with the reference", f"{value:.2f}", f"{low:.2f} to {high:.2f}")

    def remedies(self) -> Iterator[str]:
        if self.looks_swapped:
            yield f"There are {self.design}. Swap --part and --operator."
            return
        doubted = self.disputed.filter(pl.col("departing") == pl.col("ratings"), pl.col("ratings") > 1)["part"]
        if len(doubted):
            yield f"Every rating of part {listing(doubted)} departs from the reference. Check the reference there."
        wavering = [name for name, own in self.appraisers.items() if own.consistent and own.consistent.value < 0.9]
        if wavering:
            yield (
                f"The trials of {listing(wavering)} differ on over 10% of the parts. Fix the light and the viewing "
                "time, and keep samples of the limit at the station."
            )
        if len(self.disputed) and self.judgement.verdict is not Verdict.ACCEPTABLE:
            yield (
                f"Go through the disputed parts together, first {listing(self.disputed['part'][:3])}, and write down "
                "where the limit lies. For a model, add such parts to its training."
            )
        misses = self.together.misses
        if misses and misses.value <= 0.05 < misses.high:
            yield f"With so few bad parts, up to {at_most(misses.high)} may be missed. More of them would narrow that."
        if self.together.right and self.good is None:
            yield f"Name the rating that passes with --good ({listing(self.categories)}) for misses and false alarms."

    def listings(self) -> Iterator[Listing]:
        remark = "In brackets, 95% intervals. A part counts only if all its ratings do."
        groups = self.appraisers | ({"Between appraisers": self.between} if self.between else {})
        rows = [(name, _rate_text(own.consistent), _kappa_text(own.fleiss_kappa)) for name, own in groups.items()]
        if self.together.consistent:
            yield Listing("Within and between appraisers", ("", "Parts rated alike", "Fleiss's kappa"), rows, remark)
        if self.together.right:
            yield self._against_reference(remark)
        if self.pairs:
            pairs = [(listing(names), _kappa_text(kappa)) for names, kappa in self.pairs.items()]
            yield Listing("Pairs of appraisers", ("", "Cohen's kappa"), pairs)
        if len(self.disputed):
            disputed = [
                (part, aim, f"{departing} of {ratings}", listing(sorted(set(given) - {aim})))
                for part, given, aim, ratings, departing in self.disputed.head(_MOST_DISPUTED).iter_rows()
            ]
            header = ("Part", "Reference" if self.together.right else "Usual rating", "Ratings that depart", "As")
            more = f"The first {_MOST_DISPUTED} of {len(self.disputed):,}; readings.csv has all."
            yield Listing("Disputed parts", header, disputed, more if len(self.disputed) > _MOST_DISPUTED else "")

    def _against_reference(self, remark: str) -> Listing:
        header = ["", "Parts right", "Ratings right", "Cohen's kappa", "Misses", "False alarms"]
        rows = []
        for name, own in (self.appraisers | ({"All": self.together} if len(self.appraisers) > 1 else {})).items():
            kappa = "{:.2f} ({:.2f} to {:.2f})".format(*own.cohen_kappa) if own.cohen_kappa else "–"
            errors = [_rate_text(own.misses), _rate_text(own.false_alarms)]
            rows.append([name, _rate_text(own.right), _rate_text(own.effectiveness), kappa, *errors])
        shown = 4 if self.good is None else len(header)
        return Listing("Against the reference", header[:shown], [row[:shown] for row in rows], remark)

    def facts(self) -> dict[str, Any]:
        appraisers = self.appraisers.items()
        between = self.between and self.between.consistent
        return {
            "parts": len(self.of.parts.names),
            "good": self.good,
            "within_appraiser": {name: own.consistent and own.consistent.events for name, own in appraisers},
            "against_reference": {name: own.right and own.right.events for name, own in appraisers},
            "between_appraisers": between and between.events,
            "all_against_reference": self.together.right and self.together.right.events,
            "cohen_kappa_against_reference": {
                name: own.cohen_kappa and own.cohen_kappa.value for name, own in appraisers
            },
            "fleiss_kappa_between": self.between and self.between.fleiss_kappa,
            "cohen_kappa_between": [{"appraisers": list(names), "kappa": kappa} for names, kappa in self.pairs.items()],
            "appraisers": {name: _to_dict(own) for name, own in appraisers},
            "all": _to_dict(self.together),
            "looks_swapped": self.looks_swapped,
        }

    def draw(self) -> "dict[str, Chart]":
        from flawlens.metrology.studies import drawing

        within = {name: own.consistent for name, own in self.appraisers.items() if own.consistent}
        right = {name: own.right for name, own in self.appraisers.items() if own.right}
        charts = {"within": (within, "Parts rated alike in every trial")}
        charts["reference"] = (right, "Parts rated as the reference in every trial")
        return {name: drawing.rates(rates, title) for name, (rates, title) in charts.items() if rates}


def _rate_text(found: Rate | None) -> str:
    return f"{found.events:,} of {found.rows:,} ({interval_text(found)})" if found else "–"


def _kappa_text(kappa: float | None) -> str:
    return "–" if kappa is None else f"{kappa:.2f}"


def _to_dict(appraisal: Appraisal) -> dict[str, Any]:
    rates = {name: value.to_dict() for name, value in vars(appraisal).items() if isinstance(value, Rate)}
    return vars(appraisal) | rates | {"cohen_kappa": appraisal.cohen_kappa and appraisal.cohen_kappa._asdict()}
