"""Erasing the defects that are found. A model that still fires is using something else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from msgspec.structs import replace

from flawlens.experiments import trials
from flawlens.experiments.causes.editing import Edit, Picture
from flawlens.experiments.causes.survey import Key
from flawlens.experiments.causes.units import units
from flawlens.experiments.causes.verdicts import Proof, common
from flawlens.experiments.judging import Judge
from flawlens.experiments.subject import Case, Subject
from flawlens.experiments.trials import Trial
from flawlens.imaging.edits.defects import Canvas
from flawlens.imaging.edits.located import locate
from flawlens.imaging.samples import Region
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, rate

RUNS_PER_IMAGE = 2
#: The share of erased defects that must still be found, beyond the sham. A label seldom covers all that shows.
MATTERS = 0.2
_KEPT_LEAD = 0.25  # of a bad image's lead over the good ones, which it must keep to look suspect
_SUREST = 1e-6  # a trial holds no probability nearer to 0 or 1 than this


@dataclass(frozen=True, kw_only=True)
class Left:
    """How often something holds after a defect is erased, and after clean surface is."""

    erased: Rate
    sham: Rate

    @property
    def verdict(self) -> Proof:
        if self.erased.low - self.sham.value >= MATTERS and self.erased.low > self.sham.high:
            return Proof.CONFIRMED
        return Proof.REFUTED if self.erased.high - self.sham.value < MATTERS else Proof.UNCLEAR

    def to_dict(self) -> dict[str, Any]:
        return {"erased": self.erased.to_dict(), "sham": self.sham.to_dict()}


@dataclass(frozen=True, kw_only=True)
class Erasure:
    found: Left
    #: Of a model that scores whole images. A shortcut may raise the score, and yet not reach the threshold alone.
    suspect: Left | None
    trials: list[Trial]

    @property
    def verdict(self) -> Proof:
        """On the claim that the model uses something other than the defects."""
        return common({left.verdict for left in (self.found, self.suspect) if left})

    def to_dict(self) -> dict[str, Any]:
        suspect = self.suspect.to_dict() if self.suspect else None
        return {"verdict": self.verdict.value, "still_found": self.found.to_dict(), "still_suspect": suspect}


def run(subject: Subject, cases: Sequence[Case]) -> Erasure | None:
    """`cases` have found defects. None if not one of them can be erased."""
    judge = subject.judge
    made = _flat(subject.visit(partial(_erase, judge), cases, "Erasing defects"))
    erased = [trial for trial in made if not trial.sham]
    if not erased:
        return None
    still_found = _rate([not trial.misses_after for trial in erased], erased)
    if not judge.whole_images:
        shams = [trial for trial in made if trial.sham]
        found = Left(erased=still_found, sham=_rate([not trial.misses_after for trial in shams], shams))
        return Erasure(found=found, suspect=None, trials=made)

    good = [case for case in subject.cases if not case.bad][: len(cases)]
    borrowed = {case.name: lender.defects for case, lender in zip(good, cycle(cases))}
    shams = subject.visit(partial(_sham_on_good_image, judge, borrowed), good, "Making shams")
    found = Left(erased=still_found, sham=_rate([trial.rejected_after for trial in shams], shams))
    return Erasure(found=found, suspect=_suspect(judge, erased, shams), trials=erased + shams)


def pictures(case: Case, pixels: Array) -> tuple[Picture, Picture]:
    """With all of its defects erased, and with as much clean surface erased beside them."""
    defects = locate(pixels, case.defects)
    edits = {Key(case.name, place): Edit("erase") for place in range(len(defects))}
    return Picture(case, pixels, defects, edits), Picture(case, pixels, defects, {}, shams=edits)


def _flat(by_case: Sequence[list[Trial]]) -> list[Trial]:
    return [trial for own in by_case for trial in own]


def _rate(events: Sequence[bool] | Array, rows: Sequence[Trial]) -> Rate:
    unit = units([row.group for row in rows], [row.image for row in rows], range(len(rows)))
    return rate(np.array(events, dtype=bool), unit)


def _erase(judge: Judge, case: Case, pixels: Array) -> list[Trial]:
    erased, sham = pictures(case, pixels)
    places = [place for place in erased.edited if case.outcome.found[place] and not case.defects[place].crowd]
    outcome = erased.judged(judge)
    made = [erased.trial(outcome, place, "erase") for place in places]
    if judge.whole_images:  # a bad image stays rejected whatever is done beside its defect
        return made[:1]
    outcome = sham.judged(judge)
    return made + [sham.sham_trial(outcome, place, "erase") for place in places if place in sham.shams]


def _sham_on_good_image(judge: Judge, borrowed: Mapping[str, list[Region]], case: Case, pixels: Array) -> Trial:
    canvas = Canvas(pixels, locate(pixels, borrowed[case.name]))
    for place in range(len(canvas.defects)):
        canvas.edit(place, "erase")
    return replace(trials.of_image(case, judge(canvas.pixels, []), experiment="cause", change="erase"), sham=True)


def _suspect(judge: Judge, erased: Sequence[Trial], shams: Sequence[Trial]) -> Left | None:
    """Which images outscore the median good one by a fair part of the lead that the bad ones had."""
    margins = [trial.margin_before for trial in erased] + [trial.margin_after for trial in (*erased, *shams)]
    if not shams or None in margins or judge.thresholds is None or judge.thresholds.single is None:
        return None
    scores = _log_odds(np.array(margins) + judge.thresholds.single)
    before, after, good = np.split(scores, [len(erased), 2 * len(erased)])
    usual = np.median(good)
    limit = usual + _KEPT_LEAD * (np.median(before) - usual)
    return Left(erased=_rate(after > limit, erased), sham=_rate(good > limit, shams))


def _log_odds(scores: Array) -> Array:
    """Evidence adds up in them. Scores that are no probabilities stay as they are."""
    if scores.min() < -_SUREST or scores.max() > 1 + _SUREST:
        return scores
    shares = scores.clip(_SUREST, 1 - _SUREST)
    return np.asarray(np.log(shares / (1 - shares)))
