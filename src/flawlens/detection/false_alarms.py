"""The second test of a finding about false alarms: that they do not simply fall anywhere.

Among a detector's predictions, false alarms are common wherever true defects are rare: on plain surface, on good
lots, in a rare class. That follows from the truth, and says nothing about the detector. So a cause must also draw
false alarms to itself: more than decoys at random places, than other images, or than an even share of the classes.
Large marks are the likelier to land on a defect, so a size must also stand out from correct shapes put anywhere.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import polars as pl

from flawlens.detection.assessment import Run
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.findings import candidates, defect_causes, significance
from flawlens.findings.rules import Columns, Rule, best_on, by_feature, narrowed, select
from flawlens.findings.search import ALPHA, Problem, testable
from flawlens.findings.significance import PermutationTest
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import odds_ratio, rate

_SHARE = 0.5  # of the target's chance of a false finding, for each of the controls
_SCATTERED, _LEAST_ODDS_RATIO = 2000, 2.0

Test = Callable[[Rule], float]  #: the p-value of the conditions on one feature, with `ALPHA` as the limit


def controlled(problem: Problem, run: Run, budget: float, workers: int) -> Problem:
    """The search, with its control, and without the columns on which no rule could pass that."""
    rng, share = np.random.default_rng(run.dataset.inputs.seed), budget * _SHARE
    place = [name for name in problem.columns if name in defect_causes.PLACE]
    whole_image = [
        name
        for name in problem.columns
        if name not in (*defect_causes.PLACE, *defect_causes.OWN_SIZE, "predicted_label")
    ]
    tests = _tests(_against_decoys(run, place), lambda _: 1.0, share, rng, workers)
    images = _images(run, whole_image)
    if testable(images.failed):
        trial = significance.across_groups(images.columns, images.failed, images.group, images.unit)
        tests |= _tests(replace(trial, kinds=significance.ONE_FEATURE), images.beyond_runs, share, rng, workers)
    scattered = _against_scattered_hits(problem, run, rng)
    tests |= dict.fromkeys(defect_causes.OWN_SIZE, scattered)
    if "predicted_label" in problem.columns:
        even = _against_an_even_share(problem, share)
        tests["predicted_label"] = lambda rule: max(even(rule), scattered(rule))

    def control(rule: Rule) -> dict[str, float]:
        return {name: tests[name](part) for name, part in by_feature(rule).items() if name in tests}

    columns = {name: column for name, column in problem.columns.items() if name in tests}
    # Among predictions, a stretch of good images is a run of false alarms. The controls see the true runs.
    return replace(problem, columns=columns, control=control, sequences=())


def _tests(
    trial: PermutationTest, credit: Callable[[Rule], float], share: float, rng: np.random.Generator, workers: int
) -> dict[str, Test]:
    """A test for each of the trial's columns that has any rule which passes."""
    verdict = (
        significance.judge(trial, ALPHA * share, rng, workers) if trial.columns and testable(trial.observed) else None
    )
    if verdict is None:
        return {}

    def test(rule: Rule) -> float:
        """Faint marks may draw false alarms though bare surface is fainter still, so a threshold may be narrowed."""
        bands = narrowed(rule, trial.columns, trial.outcome) if len(rule) == 1 and rule[0].op != "==" else []
        return min(verdict.p_value_of(one, credit(one)) for one in (rule, *bands)) / share

    leaders = [rule for rules in verdict.leaders.values() for rule in rules]
    if all(verdict.p_value_of(rule) > ALPHA * share for rule in leaders):
        return {}
    leaders += [rule for name in trial.columns for rule in best_on(name, (), trial.columns, trial.outcome)]
    return {rule[0].feature: test for rule in leaders if test(rule) <= ALPHA}


def _against_decoys(run: Run, names: list[str]) -> PermutationTest:
    """A decoy shares its false alarm's image, so a large lot's images may be swapped one by one."""
    images = run.dataset.images
    paired = (run.predictions["outcome"] == "false_alarm") & run.decoys["x"].is_not_null()
    table = pl.concat([side.filter(paired).select(*names, "x") for side in (run.predictions, run.decoys)])
    image = run.predictions["_sample"].filter(paired).to_numpy()
    cluster = np.unique(images.repeats[image], return_inverse=True)[1]
    real = np.arange(len(table)) < len(image)
    return significance.against_decoys(_columns(table, names), real, np.tile(cluster, 2))


def _images(run: Run, names: list[str]) -> Problem:
    """The search among images, where one fails if it has more false alarms than most.

    An image that is half covered by defects has little room for one, and is left out.
    """
    images = run.dataset.images
    alarms = run.predictions.filter(outcome="false_alarm")["_sample"].to_numpy()
    counts = np.bincount(alarms, minlength=len(images.group))
    brightness = pl.Series("image_brightness", [each.brightness for each in run.dataset.measured], nan_to_null=True)
    columns = _columns(images.table.with_columns(brightness.round(4)), names)
    problem = Problem(
        target="false_alarm",
        columns=columns,
        failed=counts > np.median(counts),
        group=images.repeats,
        unit=images.unit,
        sequences=images.sequences,
    )
    covered = np.bincount(run.truth["_sample"], run.truth["size"].fill_null(0), len(counts))
    roomy = 2 * covered < [sample.width * sample.height for sample in run.samples]
    order = np.lexsort((images.unit, images.repeats))
    return problem.take(order[roomy[order]])


def _against_scattered_hits(problem: Problem, run: Run, rng: np.random.Generator) -> Test:
    """Put the other predictions' boxes anywhere on the false alarms' images, and keep those that meet no defect."""
    rows = run.predictions.filter(pl.col("outcome") != "ignored")
    alarms = np.flatnonzero(problem.failed)
    shapes = rng.choice(np.flatnonzero(~problem.failed), _SCATTERED)
    images = rng.choice(rows["_sample"].to_numpy()[alarms], _SCATTERED)
    frames = np.array([(run.samples[at].width, run.samples[at].height) for at in images])
    sizes = rows.select("width", "height").to_numpy()[shapes]
    x, y = (rng.random(sizes.shape) * (frames - sizes)).T
    boxes = pl.DataFrame({"_sample": images, "left": x, "top": y, "right": x + sizes[:, 0], "bottom": y + sizes[:, 1]})
    meets = (
        (pl.col("left") < pl.col("x") + pl.col("width"))
        & (pl.col("x") < pl.col("right"))
        & (pl.col("top") < pl.col("y") + pl.col("height"))
        & (pl.col("y") < pl.col("bottom"))
    )
    landed = boxes.with_row_index().join(run.truth.select("_sample", *PLACE_COLUMNS), on="_sample").filter(meets)
    clear = np.delete(shapes, landed["index"].to_numpy())
    both = np.append(alarms, clear)

    def test(rule: Rule) -> float:
        is_alarm, inside = problem.failed[both], select(rule, problem.columns)[both]
        least = odds_ratio(is_alarm, inside, problem.group[both], np.zeros_like(both))[1]
        return 0.0 if least > _LEAST_ODDS_RATIO else 1.0

    return test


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
