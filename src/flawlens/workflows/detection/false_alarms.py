"""The second test of a finding about false alarms: that they do not simply fall anywhere.

Among a detector's predictions, false alarms are common wherever true defects are rare: on plain surface, on good
lots, in a rare class. That follows from the truth, and says nothing about the detector. So a cause must also draw
false alarms to itself: more than decoys at random places, than other images, or than an even share of the classes.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import polars as pl

from flawlens.arrays import Array
from flawlens.reasoning import candidates, significance
from flawlens.reasoning.findings import ALPHA, Problem
from flawlens.reasoning.rules import Columns, Rule, best_on, by_feature, select
from flawlens.reasoning.significance import Trial
from flawlens.statistics.intervals import rate
from flawlens.workflows.detection import causes
from flawlens.workflows.detection.assessment import Run

_SHARE = 0.5  # of the target's chance of a false finding, for each of the controls

Test = Callable[[Rule], float]  #: the p-value of the conditions on one feature, with `ALPHA` as the limit


def controlled(problem: Problem, run: Run, budget: float, workers: int) -> Problem:
    """The search, with its control, and without the columns on which no rule could pass that."""
    rng, share = np.random.default_rng(run.dataset.inputs.seed), budget * _SHARE
    place = [name for name in problem.columns if name in causes.PLACE]
    whole_image = [name for name in problem.columns if name not in (*causes.PLACE, *causes.OWN_SIZE, "predicted_label")]
    tests: dict[str, Test] = {}
    for trial in (_against_decoys(run, place), _against_other_images(run, whole_image)):
        tests |= _tests(trial, share, rng, workers)
    if "predicted_label" in problem.columns:
        tests["predicted_label"] = _against_an_even_share(problem, share)

    def control(rule: Rule) -> dict[str, float]:
        return {name: tests[name](part) for name, part in by_feature(rule).items() if name in tests}

    columns = {name: column for name, column in problem.columns.items() if name in tests or name in causes.OWN_SIZE}
    return replace(problem, columns=columns, control=control)


def _tests(trial: Trial, share: float, rng: np.random.Generator, workers: int) -> dict[str, Test]:
    """A test for each of the trial's columns that has any rule which passes."""
    verdict = significance.judge(trial, ALPHA * share, rng, workers) if trial.columns else None
    if verdict is None:
        return {}

    def test(rule: Rule) -> float:
        return verdict.p_value_of(rule) / share

    leaders = [rule for rules in verdict.leaders.values() for rule in rules]
    if all(test(rule) > ALPHA for rule in leaders):
        return {}
    leaders += [rule for name in trial.columns for rule in best_on(name, (), trial.columns, trial.outcome)]
    return {rule[0].feature: test for rule in leaders if test(rule) <= ALPHA}


def _against_decoys(run: Run, names: list[str]) -> Trial:
    """A decoy shares its false alarm's image, so a large lot's images may be swapped one by one."""
    images = run.dataset.images
    paired = (run.predictions["outcome"] == "false_alarm") & run.decoys["x"].is_not_null()
    table = pl.concat([side.filter(paired).select(*names, "x") for side in (run.predictions, run.decoys)])
    image = run.predictions["_sample"].filter(paired).to_numpy()
    cluster = np.unique(images.repeats[image], return_inverse=True)[1]
    real = np.arange(len(table)) < len(image)
    return significance.against_decoys(_columns(table, names), real, np.tile(cluster, 2))


def _against_other_images(run: Run, names: list[str]) -> Trial:
    """An image fails if it has more false alarms than most."""
    images = run.dataset.images
    alarms = run.predictions.filter(outcome="false_alarm")["_sample"].to_numpy()
    counts = np.bincount(alarms, minlength=len(images.group))
    brightness = pl.Series("image_brightness", [each.brightness for each in run.dataset.measured], nan_to_null=True)
    order = np.lexsort((images.unit, images.repeats))
    columns = _columns(images.table.with_columns(brightness.round(4))[order], names)
    failed = counts[order] > np.median(counts)
    trial = significance.across_groups(columns, failed, images.repeats[order], images.unit[order])
    return replace(trial, kinds=significance.ONE_FEATURE)


def _against_an_even_share(problem: Problem, share: float) -> Test:
    classes = len(problem.columns["predicted_label"].levels or ())

    def test(rule: Rule) -> float:
        own: Array = select(rule, problem.columns)[problem.failed]
        least = rate(own, problem.unit[problem.failed], ALPHA * share / classes).low
        return 0.0 if least > 1 / classes else 1.0

    return test


def _columns(table: pl.DataFrame, names: Collection[str]) -> Columns:
    return {
        name: column for name in names if table[name].n_unique() > 1 and (column := candidates.to_column(table[name]))
    }
