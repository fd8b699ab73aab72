"""The targets of a detector's report, and the tested findings for each."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from flawlens.detection import defects, false_alarms
from flawlens.detection.assessment import Run
from flawlens.detection.loading import Inputs
from flawlens.detection.tuning import tidy
from flawlens.findings import candidates, defect_causes, evidence
from flawlens.findings import search as findings
from flawlens.findings.evidence import Case
from flawlens.findings.search import Problem, Search
from flawlens.labels import matching
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each, threads
from flawlens.tables.grouping import Images

FOUND = pl.col("outcome").is_in(["correct", "misclassified"])
COUNTED = pl.col("outcome") != "ignored"

#: Each target's rows, and which of them fail. `false_alarm` is among predictions, the others among defects.
TARGETS = {
    "missed": (FOUND | (pl.col("outcome") == "missed"), pl.col("outcome") == "missed"),
    "misclassified": (FOUND, pl.col("outcome") == "misclassified"),
    "poorly_outlined": (FOUND, pl.col("iou") < 0.5),
    "false_alarm": (COUNTED, pl.col("outcome") == "false_alarm"),
}

_NEARBY = 0.1  # a nearby threshold keeps this share of predictions more, or fewer


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    metadata: list[str]  #: the columns that may be causes
    restating: list[str]  #: those that record the truth or the model's answer
    left_out: dict[str, str]
    rows: dict[str, pl.DataFrame]  #: those of each target
    searches: dict[str, Search]
    cases: list[Case]  #: strongest first


def diagnose(run: Run, mm_per_pixel: float | None) -> Diagnosis:
    dataset, inputs = run.dataset, run.dataset.inputs
    metadata, unusable, restating = defect_causes.metadata(dataset.images, run.truth, run.predictions, dataset.account)
    tables = {target: rows(target, run) for target in _targets(run)}
    problems = {
        target: problem(target, table, failures(target, table), dataset.images, metadata)
        for target, table in tables.items()
    }
    if "missed" in problems:
        problems["missed"] = replace(problems["missed"], nearby=_nearby_misses(run))
    budgets, workers = _budgets(problems), threads(inputs.workers)

    def search(one: Problem) -> Search:
        if one.target == "false_alarm" and findings.testable(one.failed):
            one = false_alarms.controlled(one, run, budgets[one.target], workers)
        return findings.search(one, budgets[one.target], inputs.seed, workers)

    searches = dict(zip(problems, each(search, list(problems.values()), workers, "Testing patterns"), strict=True))
    cases = [
        case
        for target, table in tables.items()
        for case in evidence.cases(
            searches[target], defect_causes.voice(target, table, mm_per_pixel), table, command=_prepare_command(inputs)
        )
    ]
    cases.sort(key=lambda case: case.finding.p_value)
    return Diagnosis(
        metadata=metadata,
        restating=list(restating),
        left_out=unusable | restating,
        rows=tables,
        searches=searches,
        cases=cases,
    )


def rows(target: str, run: Run) -> pl.DataFrame:
    return (run.predictions if target == "false_alarm" else run.truth).filter(TARGETS[target][0])


def failures(target: str, table: pl.DataFrame) -> Array:
    return table.select(TARGETS[target][1]).to_series().to_numpy().astype(bool)


def problem(target: str, table: pl.DataFrame, failed: Array, images: Images, metadata: Iterable[str]) -> Problem:
    of_predictions = target == "false_alarm"
    names = ["predicted_label" if of_predictions else "label", *defect_causes.characteristics(table, of_predictions)]
    columns, _ = candidates.choose(table, [*names, *metadata], groups=2 * len(table))
    image = table["_sample"].to_numpy()
    return Problem(
        target=target,
        columns=columns,
        failed=failed,
        group=images.group[image],
        unit=images.unit[image],
        sequences=tuple(places[image] for places in images.sequences),
        obscurity=defect_causes.OBSCURITY,
    )


def mark(table: pl.DataFrame, cases: list[Case], searched: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Add `findings`, the numbers of those among whose failures a row is, and `finding`, the strongest of them."""
    key = pl.struct(defects.KEYS)
    numbers = [pl.lit(None, pl.Int64)]
    for number, case in enumerate(cases, start=1):
        covered = searched[case.finding.target].filter(case.failures).select(key).to_series()
        numbers.append(pl.when(key.is_in(covered.implode())).then(pl.lit(number, pl.Int64)))
    every = pl.concat_str(numbers, separator=" ", ignore_nulls=True).replace("", None)
    marked = table.with_columns(finding=pl.coalesce(numbers), findings=every)
    place = table.columns.index("x")
    return marked[[*table.columns[:place], "finding", "findings", *table.columns[place:]]]


def _targets(run: Run) -> list[str]:
    if run.point.mode == "classification":
        return ["misclassified"]
    has_classes = run.labelled.by_class and len(run.scene.classes) > 1
    return [target for target in TARGETS if target != "misclassified" or has_classes]


def _budgets(problems: dict[str, Problem]) -> dict[str, float]:
    """Half of the 5% chance of a false finding goes to the misses, and the other targets share the rest."""
    others = sum(findings.testable(one.failed) for target, one in problems.items() if target != "missed")
    rest = 0.5 if "missed" in problems else 1.0
    return {target: 0.5 if target == "missed" else rest / max(others, 1) for target in problems}


def _nearby_misses(run: Run) -> dict[str, Array]:
    """The misses at a threshold a little lower and at one a little higher, by that threshold's words."""
    scene, thresholds = run.scene, run.point.thresholds
    if scene.confidence is None or thresholds is None or thresholds.single is None or not run.kept.any():
        return {}
    scores, kept = np.sort(scene.confidence)[::-1], int(run.kept.sum())
    nearby = {}
    for share in (1 + _NEARBY, 1 - _NEARBY):
        threshold = tidy(float(scores[min(int(share * kept), len(scores) - 1)]), scores, digits=2)
        missed = matching.outcomes(scene, run.point.iou, threshold, run.labelled.by_class).truth == "missed"
        if not np.array_equal(missed, run.outcomes.truth == "missed"):
            nearby[f"confidence {Thresholds(threshold)}"] = missed[~scene.crowd]
    return nearby


def _prepare_command(inputs: Inputs) -> Callable[[str], str] | None:
    """How to run a step of `prepare` on these same files."""
    if inputs.no_images or not all(isinstance(source, str | Path) for source in (inputs.images, inputs.truth)):
        return None
    words = ["flawlens", "prepare", str(inputs.images), "--truth", str(inputs.truth)]
    for name in ("classes", "class_field", "stroke", "crowd", "unlabelled", "encoding"):
        if (value := getattr(inputs.options, name)) and value != getattr(type(inputs.options), name):
            words += [f"--{name.replace('_', '-')}", ",".join(value) if name == "classes" else str(value)]
    return lambda step: shlex.join([*words, "--steps", step, "--out", f"prepared-{step}"])
