"""The third step: the ways in which a run fails, and the tested findings for each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from flawlens.detection import false_alarms
from flawlens.detection.retraining import PrepareCommand, training_set
from flawlens.detection.run import Run
from flawlens.detection.tuning import tidy
from flawlens.findings import defect_causes
from flawlens.findings.causes import Causes, Target, find_causes
from flawlens.findings.defect_targets import TARGETS
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads

_NEARBY = 0.1  # a nearby threshold keeps this share of predictions more, or fewer


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    causes: Causes
    rows: dict[str, pl.DataFrame]  #: those that were searched, by target
    metadata: list[str]  #: the columns that may be causes
    restating: list[str]  #: those that record the truth or the model's answer


def diagnose(
    run: Run, *, mm_per_pixel: float | None = None, prepare_command: PrepareCommand | None = None
) -> Diagnosis:
    """Search for the causes of every kind of failure."""
    dataset = run.dataset
    workers = threads(dataset.inputs.workers)
    metadata, unusable, restating = defect_causes.metadata(dataset.images, run.truth, run.predictions, dataset.account)
    targets = {name: target(name, run, metadata, mm_per_pixel) for name in _target_names(run)}
    if "missed" in targets:
        targets["missed"] = replace(targets["missed"], main=True, nearby=_nearby_misses(run))
    if "false_alarm" in targets:
        controlled = partial(false_alarms.controlled, run=run, workers=workers)
        targets["false_alarm"] = replace(targets["false_alarm"], controlled=controlled)
    command = None
    if prepare_command:
        command = partial(prepare_command, training_set(dataset.inputs, run.detections.labels))
    causes = find_causes(
        list(targets.values()),
        dataset.account,
        left_out=unusable | restating,
        seed=dataset.inputs.seed,
        threads=workers,
        command=command,
    )
    return Diagnosis(
        causes=causes,
        rows={name: searched.rows for name, searched in targets.items()},
        metadata=metadata,
        restating=list(restating),
    )


def rows_at_risk(target: str, run: Run) -> pl.DataFrame:
    table = run.predictions if target == "false_alarm" else run.truth
    return table.filter(TARGETS[target].at_risk)


def failures(target: str, rows: pl.DataFrame) -> Array:
    return rows.select(TARGETS[target].failed).to_series().to_numpy().astype(bool)


def target(name: str, run: Run, metadata: Iterable[str], mm_per_pixel: float | None) -> Target:
    """`metadata` has been checked against the truth and the model's answers, so all candidates are vouched for."""
    rows = rows_at_risk(name, run)
    of_predictions = name == "false_alarm"
    class_column = "predicted_label" if of_predictions else "label"
    candidates = [class_column, *defect_causes.characteristics(rows, of_predictions), *metadata]
    images = run.dataset.images
    image = rows["_sample"].to_numpy()
    return Target(
        name=name,
        terms=defect_causes.terms(name, rows, mm_per_pixel),
        rows=rows,
        failed=failures(name, rows),
        candidates=candidates,
        vouched_for=candidates,
        group=images.group[image],
        unit=images.unit[image],
        sequences=tuple(places[image] for places in images.sequences),
        obscurity=defect_causes.OBSCURITY,
        of_detector=True,
    )


def _target_names(run: Run) -> list[str]:
    if run.point.mode == "classification":
        return ["misclassified"]
    if run.point.whole_images:
        return ["missed"]
    has_classes = run.by_class and len(run.scene.classes) > 1
    return [name for name in TARGETS if name != "misclassified" or has_classes]


def _nearby_misses(run: Run) -> dict[str, Array]:
    """The misses at a threshold a little lower and at one a little higher, by that threshold's words."""
    scene = run.scene
    thresholds = run.point.thresholds
    if scene.confidence is None or thresholds is None or thresholds.single is None or not run.kept.any():
        return {}
    scores = np.sort(scene.confidence)[::-1]
    nearby = {}
    for share in (1 + _NEARBY, 1 - _NEARBY):
        rank = min(int(share * run.kept.sum()), len(scores) - 1)
        threshold = tidy(float(scores[rank]), scores, digits=2)
        missed = run.outcomes_at(threshold).truth == "missed"
        if not np.array_equal(missed, run.outcomes.truth == "missed"):
            nearby[f"confidence {Thresholds(threshold)}"] = missed[~scene.crowd]
    return nearby
