"""The second test of a finding about false alarms: that they do not simply fall anywhere.

Among a detector's predictions, false alarms are common wherever true defects are rare: on plain surface, on good
lots, in a rare class. That follows from the truth, and says nothing about the detector. So a cause must also draw
false alarms to itself: more than decoys at random places, than other images, or than an even share of the classes.
Large marks are the likelier to land on a defect, so a size must also stand out from correct shapes put anywhere.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flawlens.detection.run import Run
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.findings import candidates, defect_causes, permutations, significance
from flawlens.findings.permutations import PermutationTest
from flawlens.findings.problem import ALPHA, Problem, testable
from flawlens.findings.rules import Columns, Rule, best_on, by_feature, narrowed, select
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import odds_ratio, rate

_SHARE = 0.5  # of the target's significance level, for each of the controls
_SCATTERED = 2000  # boxes that are put at random places
_LEAST_ODDS_RATIO = 2.0  # by which false alarms must differ from those

Control = Callable[[Rule], float]  #: the p-value of the conditions on one feature, with `ALPHA` as the limit


def controlled(problem: Problem, budget: float, *, run: Run, workers: int) -> Problem:
    """The search, with its control, and without the columns on which no rule could pass that."""
    rng = np.random.default_rng(run.dataset.inputs.seed)
    shuffles = _ShuffleControls(share=budget * _SHARE, rng=rng, workers=workers)
    of_region = (*defect_causes.PLACE, *defect_causes.OWN_SIZE, "predicted_label")
    of_place = [name for name in problem.columns if name in defect_causes.PLACE]
    of_image = [name for name in problem.columns if name not in of_region]

    controls = shuffles.by_feature(_against_decoys(run, of_place))
    images = _among_images(run, of_image)
    if testable(images.failed):
        test = permutations.across_groups(images.columns, images.failed, images.group, images.unit)
        controls |= shuffles.by_feature(replace(test, kinds=permutations.ONE_FEATURE), images.beyond_runs)
    scattered = _against_scattered_hits(problem, run, rng)
    controls |= dict.fromkeys(defect_causes.OWN_SIZE, scattered)
    if "predicted_label" in problem.columns:
        even = _against_an_even_share(problem, shuffles.share)
        controls["predicted_label"] = lambda rule: max(even(rule), scattered(rule))

    def control(rule: Rule) -> dict[str, float]:
        return {name: controls[name](part) for name, part in by_feature(rule).items() if name in controls}

    columns = {name: column for name, column in problem.columns.items() if name in controls}
    # Among predictions, a stretch of good images is a run of false alarms. The controls see the true runs.
    return replace(problem, columns=columns, control=control, sequences=())


@dataclass(frozen=True, kw_only=True)
class _ShuffleControls:
    share: float  #: of `ALPHA`
    rng: np.random.Generator
    workers: int

    def by_feature(self, test: PermutationTest, credit: Callable[[Rule], float] = lambda _: 1.0) -> dict[str, Control]:
        """A control for each of the test's columns that has any rule which passes."""
        if not test.columns or not testable(test.observed):
            return {}
        null = significance.judge(test, ALPHA * self.share, self.rng, self.workers)
        if null is None:
            return {}

        def control(rule: Rule) -> float:
            """Faint marks may draw false alarms though bare surface is fainter still, so a band may stand in."""
            is_one_threshold = len(rule) == 1 and rule[0].op != "=="
            bands = narrowed(rule, test.columns, test.outcome) if is_one_threshold else []
            return min(null.p_value_of(tried, credit(tried)) for tried in (rule, *bands)) / self.share

        leaders = [rule for rules in null.leaders.values() for rule in rules]
        if all(null.p_value_of(rule) > ALPHA * self.share for rule in leaders):
            return {}
        leaders += [rule for name in test.columns for rule in best_on(name, (), test.columns, test.outcome)]
        return {rule[0].feature: control for rule in leaders if control(rule) <= ALPHA}


def _against_decoys(run: Run, names: list[str]) -> PermutationTest:
    """A decoy shares its false alarm's image, so a large lot's images may be swapped one by one."""
    _, has_decoy, decoys = run.measured
    paired = (run.predictions["outcome"] == "false_alarm") & pl.Series(has_decoy)
    sides = run.predictions.filter(paired), decoys.filter(paired.filter(has_decoy))
    table = pl.concat([side.select(*names, "x") for side in sides])
    image = run.predictions["_sample"].filter(paired).to_numpy()
    _, cluster = np.unique(run.dataset.images.repeats[image], return_inverse=True)
    is_real = np.arange(len(table)) < len(image)
    return permutations.against_decoys(_columns(table, names), is_real, np.tile(cluster, 2))


def _among_images(run: Run, names: list[str]) -> Problem:
    """The search among images, where one fails if it has more false alarms than most.

    An image that is half covered by defects has little room for one, and is left out.
    """
    images = run.dataset.images
    alarm_image = run.predictions.filter(outcome="false_alarm")["_sample"].to_numpy()
    alarms = np.bincount(alarm_image, minlength=len(images.group))
    brightness = pl.Series("image_brightness", run.dataset.brightness, nan_to_null=True)
    problem = Problem(
        target="false_alarm",
        columns=_columns(images.table.with_columns(brightness.round(4)), names),
        failed=alarms > np.median(alarms),
        group=images.repeats,
        unit=images.unit,
        sequences=images.sequences,
    )
    covered = np.bincount(run.truth["_sample"], run.truth["size"].fill_null(0), len(alarms))
    roomy = 2 * covered < [sample.width * sample.height for sample in run.samples]
    order = np.lexsort((images.unit, images.repeats))
    return problem.take(order[roomy[order]])


def _against_scattered_hits(problem: Problem, run: Run, rng: np.random.Generator) -> Control:
    rows = np.append(np.flatnonzero(problem.failed), _scattered_hits(problem, run, rng))

    def control(rule: Rule) -> float:
        inside = select(rule, problem.columns)[rows]
        _, low, _ = odds_ratio(problem.failed[rows], inside, problem.group[rows], np.zeros_like(rows))
        return 0.0 if low > _LEAST_ODDS_RATIO else 1.0

    return control


def _scattered_hits(problem: Problem, run: Run, rng: np.random.Generator) -> Array:
    """Put the other predictions' boxes anywhere on the false alarms' images, and keep those that meet no defect."""
    predictions = run.predictions.filter(pl.col("outcome") != "ignored")
    hits = rng.choice(np.flatnonzero(~problem.failed), _SCATTERED)
    images = rng.choice(predictions["_sample"].to_numpy()[problem.failed], _SCATTERED)
    frames = np.array([(run.samples[image].width, run.samples[image].height) for image in images])
    sizes = predictions.select("width", "height").to_numpy()[hits]
    left, top = (rng.random(sizes.shape) * (frames - sizes)).T
    width, height = sizes.T
    boxes = pl.DataFrame({"_sample": images, "left": left, "top": top, "right": left + width, "bottom": top + height})
    meets = (
        (pl.col("left") < pl.col("x") + pl.col("width"))
        & (pl.col("x") < pl.col("right"))
        & (pl.col("top") < pl.col("y") + pl.col("height"))
        & (pl.col("y") < pl.col("bottom"))
    )
    landed = boxes.with_row_index().join(run.truth.select("_sample", *PLACE_COLUMNS), on="_sample").filter(meets)
    return np.delete(hits, landed["index"].to_numpy())


def _against_an_even_share(problem: Problem, share: float) -> Control:
    classes = len(problem.columns["predicted_label"].levels or ())

    def control(rule: Rule) -> float:
        of_class: Array = select(rule, problem.columns)[problem.failed]
        least = rate(of_class, problem.unit[problem.failed], ALPHA * share / classes).low
        return 0.0 if least > 1 / classes else 1.0

    return control


def _columns(table: pl.DataFrame, names: Collection[str]) -> Columns:
    varying = {name: candidates.to_column(table[name]) for name in names if table[name].n_unique() > 1}
    return {name: column for name, column in varying.items() if column}
