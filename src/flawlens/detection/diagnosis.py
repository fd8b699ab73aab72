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
from flawlens.findings import defect_causes
from flawlens.findings.causes import Causes, Target, find_causes
from flawlens.findings.defect_targets import TARGETS
from flawlens.findings.evidence import Finding
from flawlens.labels import matching
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads
from flawlens.tables.grouping import Images

_NEARBY = 0.1  # a nearby threshold keeps this share of predictions more, or fewer


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    metadata: list[str]  #: the columns that may be causes
    restating: list[str]  #: those that record the truth or the model's answer
    rows: dict[str, pl.DataFrame]  #: those of each target
    causes: Causes


def diagnose(run: Run, mm_per_pixel: float | None) -> Diagnosis:
    dataset = run.dataset
    workers = threads(dataset.inputs.workers)
    metadata, unusable, restating = defect_causes.metadata(dataset.images, run.truth, run.predictions, dataset.account)
    targets = {name: target(name, rows(name, run), dataset.images, metadata, mm_per_pixel) for name in _targets(run)}
    if "missed" in targets:
        targets["missed"] = replace(targets["missed"], main=True, nearby=_nearby_misses(run))
    if "false_alarm" in targets:
        targets["false_alarm"] = replace(
            targets["false_alarm"],
            controlled=lambda problem, share: false_alarms.controlled(problem, run, share, workers),
        )
    causes = find_causes(
        list(targets.values()),
        dataset.account,
        left_out=unusable | restating,
        seed=dataset.inputs.seed,
        threads=workers,
        command=_prepare_command(dataset.inputs),
    )
    return Diagnosis(
        metadata=metadata,
        restating=list(restating),
        rows={name: one.rows for name, one in targets.items()},
        causes=causes,
    )


def rows(target: str, run: Run) -> pl.DataFrame:
    return (run.predictions if target == "false_alarm" else run.truth).filter(TARGETS[target].at_risk)


def failures(target: str, table: pl.DataFrame) -> Array:
    return table.select(TARGETS[target].failed).to_series().to_numpy().astype(bool)


def target(
    name: str, table: pl.DataFrame, images: Images, metadata: Iterable[str], mm_per_pixel: float | None
) -> Target:
    """`metadata` has been checked against the truth and the model's answers, so all candidates are vouched for."""
    of_predictions = name == "false_alarm"
    class_column = "predicted_label" if of_predictions else "label"
    candidates = [class_column, *defect_causes.characteristics(table, of_predictions), *metadata]
    image = table["_sample"].to_numpy()
    return Target(
        name=name,
        terms=defect_causes.terms(name, table, mm_per_pixel),
        rows=table,
        failed=failures(name, table),
        candidates=candidates,
        vouched_for=candidates,
        group=images.group[image],
        unit=images.unit[image],
        sequences=tuple(places[image] for places in images.sequences),
        obscurity=defect_causes.OBSCURITY,
        of_detector=True,
    )


def mark(table: pl.DataFrame, findings: list[Finding], searched: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Add `findings`, the numbers of those among whose failures a row is, and `finding`, the strongest of them."""
    key = pl.struct(defects.KEYS)
    numbers = [pl.lit(None, pl.Int64)]
    for number, finding in enumerate(findings, start=1):
        covered = searched[finding.target].filter(finding.failed_rows).select(key).to_series()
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
