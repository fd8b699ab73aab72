"""Trying each treatment on the same images, and judging all of them together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from flawlens.detection.tuning import tidy
from flawlens.experiments import trials
from flawlens.experiments.cures.cure import Cure, Cures, Errors, Flip, Treatment, Verdict
from flawlens.experiments.cures.equal_alarms import Difference, Scores, differences
from flawlens.experiments.independence import units_of
from flawlens.experiments.judging import Judge, Outcome
from flawlens.experiments.subject import Case, Subject
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array

_FLIPS_SHOWN = 3
_THRESHOLD_DECIMALS = 14


@dataclass(frozen=True)
class Tried:
    """A treatment, and its outcome on each case. Whatever was tuned was tuned without that case's group."""

    treatment: Treatment
    outcomes: Sequence[Outcome]


def run(subject: Subject, cases: Sequence[Case], treatments: Sequence[Treatment]) -> list[Tried]:
    judges = [treatment.judge for treatment in treatments]
    by_case = subject.visit(partial(_outcomes, judges), cases, "Trying cures")
    return list(map(Tried, treatments, zip(*by_case, strict=True)))


def _outcomes(judges: Sequence[Judge], case: Case, pixels: Array) -> list[Outcome]:
    return [judge(pixels, case.defects, bad=case.bad) for judge in judges]


def judged(cases: Sequence[Case], tried: Sequence[Tried], seed: int) -> Cures:
    group = units_of(cases)
    unchanged = Scores.of([case.outcome for case in cases], group)
    changed = [Scores.of(one.outcomes, group) for one in tried]
    at_equal_alarms = [(unchanged, own) for own in changed]
    at_equal_misses = [(unchanged.mirrored(), own.mirrored()) for own in changed]
    both = differences(at_equal_alarms + at_equal_misses, seed)

    cures = []
    for one, own, misses, false_alarms in zip(tried, changed, both[: len(tried)], both[len(tried) :], strict=True):
        cure = Cure(
            treatment=one.treatment,
            verdict=_verdict(unchanged, own, misses, false_alarms),
            misses=misses,
            false_alarms=false_alarms,
            same_threshold=_errors(one.outcomes),
            judge=one.treatment.judge,
            flips=(),
        )
        shift = _shift(unchanged, own, equal_misses=cure.saves_false_alarms) if cure.judge.thresholds else 0.0
        cures.append(replace(cure, judge=_raised(cure.judge, shift), flips=_flips(cure, cases, one.outcomes, shift)))
    return Cures(
        tried=sorted(cures, key=_rank),
        cases=cases,
        as_it_is=_errors([case.outcome for case in cases]),
        trials=pl.concat(_trials(cases, one) for one in tried),
    )


def _verdict(unchanged: Scores, changed: Scores, misses: Difference, false_alarms: Difference) -> Verdict:
    """A gain counts only if some threshold gives it: one cannot part predictions that tie."""
    if misses.low > 0:
        return Verdict.WORSE
    allowed = unchanged.false_alarms
    gained = unchanged.misses(allowed) - changed.misses(allowed)
    if (misses.high < 0 and gained > 0) or (false_alarms.high < 0 and gained >= 0):
        return Verdict.BETTER
    return Verdict.UNCLEAR


def _rank(cure: Cure) -> tuple[bool, bool, float, float]:
    return cure.verdict is not Verdict.BETTER, cure.verdict is Verdict.WORSE, cure.misses.value, cure.false_alarms.value


def _errors(outcomes: Sequence[Outcome]) -> Errors:
    return Errors(
        misses=sum(outcome.misses for outcome in outcomes),
        false_alarms=sum(outcome.false_alarms for outcome in outcomes),
    )


def _shift(unchanged: Scores, changed: Scores, *, equal_misses: bool) -> float:
    """Of the thresholds, in as few digits as keep the same predictions."""
    if equal_misses:
        shift = -changed.mirrored().shift(unchanged.mirrored().false_alarms)
    else:
        shift = changed.shift(unchanged.false_alarms)
    margins = np.append(changed.targets, changed.alarms)
    return 0.0 if np.array_equal(margins >= shift, margins >= 0) else tidy(shift, margins, digits=1)


def _raised(judge: Judge, shift: float) -> Judge:
    if judge.thresholds is None:
        return judge

    def raised(threshold: float) -> float:
        return round(threshold + shift, _THRESHOLD_DECIMALS)

    rest = judge.thresholds.rest
    by_class = {name: raised(own) for name, own in judge.thresholds.by_class.items()}
    return replace(judge, thresholds=Thresholds(None if rest is None else raised(rest), by_class))


def _flips(cure: Cure, cases: Sequence[Case], outcomes: Sequence[Outcome], shift: float) -> list[Flip]:
    """The first few, in the cases' random order."""
    flips = []
    for case, after in zip(cases, outcomes, strict=True):
        if cure.saves_false_alarms:
            if np.count_nonzero(after.alarms >= shift) < case.outcome.false_alarms:
                flips.append(Flip(case, None))
            continue
        wanted = cure.verdict is Verdict.BETTER
        if case.defects:
            flipped = np.flatnonzero((case.outcome.found != wanted) & ((after.margins >= shift) == wanted))
            flips += [Flip(case, defect) for defect in flipped[:1].tolist()]
        elif case.bad and case.outcome.rejected != wanted and (after.highest >= shift) == wanted:
            flips.append(Flip(case, None))
    return flips[:_FLIPS_SHOWN]


def _trials(cases: Sequence[Case], tried: Tried) -> pl.DataFrame:
    trial = partial(trials.of_image, experiment="cure", change=tried.treatment.change, amount=tried.treatment.amount)
    return trials.table(map(trial, cases, tried.outcomes))
