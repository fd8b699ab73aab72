"""The quick part of `check` that `explain` does: from what it has measured already, and within a budget."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from flawlens.detection import defects
from flawlens.detection.checking import leaks, suspects
from flawlens.detection.checking.evidence import Evidence
from flawlens.detection.checking.leaks import Leaks
from flawlens.detection.run import Run
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.imaging.thumbnails import SPARE_PIXELS
from flawlens.notes import Note
from flawlens.words import count, listing

_MOST_SPARE_IMAGES = 1000
_SHARE_OF_JUDGED = 0.1  # or this many more images are decoded, if that is more


@dataclass(frozen=True, kw_only=True)
class SuspectFailures:
    failures: int
    suspects: dict[str, int]  #: the failures that may be the labels' fault, by outcome
    regions: pl.DataFrame  #: the `defects.KEYS` of those


def evidence(run: Run) -> Evidence:
    samples = run.detections.labels.samples
    measured = run.dataset.truth
    return Evidence(
        samples=samples,
        scene=run.scene,
        by_class=run.by_class,
        modelled=np.ones(len(samples), dtype=bool),
        boxes=measured.select(PLACE_COLUMNS).to_numpy(),
        areas=measured["size"].cast(pl.Float64).to_numpy(),
    )


def suspect_failures(run: Run, evidence: Evidence) -> SuspectFailures | None:
    """None where whole images are judged."""
    if run.point.whole_images:
        return None
    scene = run.scene
    labels = np.zeros(len(scene.truth_class), dtype=bool)
    predictions = np.zeros(len(scene.prediction_class), dtype=bool)
    for kind in suspects.region_kinds(evidence):
        for suspect in kind.find():
            if suspect.score >= suspects.LIKELY and suspect.defect is not None:
                labels[np.searchsorted(scene.truth_image, suspect.image) + suspect.defect] = True
            if suspect.score >= suspects.LIKELY and suspect.prediction is not None:
                predictions[np.searchsorted(scene.prediction_image, suspect.image) + suspect.prediction] = True
    doubted = {
        "missed": labels[run.outcomes.truth == "missed"],
        "misclassified": labels[run.outcomes.truth == "misclassified"],
        "false_alarm": predictions[run.outcomes.prediction == "false_alarm"],
    }
    of_labels = run.truth.filter(pl.Series(labels), pl.col("outcome").is_in(["missed", "misclassified"]))
    of_predictions = run.predictions.filter(pl.Series(predictions[run.kept]), outcome="false_alarm")
    return SuspectFailures(
        regions=pl.concat([of_labels.select(defects.KEYS), of_predictions.select(defects.KEYS)]),
        failures=sum(map(len, doubted.values())),
        suspects={outcome: int(failures.sum()) for outcome, failures in doubted.items()},
    )


def warn_of_leaks(run: Run) -> Leaks | None:
    dataset = run.dataset
    labels = run.detections.labels
    if not leaks.has_splits(labels, dataset.images.table):
        return None
    judged = labels.samples
    sides = leaks.sides(dataset.inputs, labels, dataset.images.table)
    names = {sample.name for sample in judged}
    sides = leaks.Sides(training=sides.training, held_out=[one for one in sides.held_out if one.name in names])
    known = {}
    if dataset.fingerprints is not None:
        known = {sample.name: own for sample, own in zip(judged, dataset.fingerprints, strict=True)}
    pixels = max(1, judged[0].width * judged[0].height)
    most = max(min(2 * SPARE_PIXELS // pixels, _MOST_SPARE_IMAGES), int(_SHARE_OF_JUDGED * len(judged)))
    found = leaks.find(sides, dataset.inputs, known, bits=dataset.bits, most=most)
    if found and len(found.table):
        copies = found.table["image"].to_list()
        text = f"{found.text} flawlens check lists and shows them: {listing(copies, 3)}."
        dataset.account.notes.insert(0, Note(text, warning=True, items=tuple(copies)))
    elif found and 0 < found.compared < len(sides.training):
        compared = f"{found.compared:,} of the {count(len(sides.training), 'training image')}"
        dataset.account.add(f"No judged image is a copy of {compared}. flawlens check compares them all.")
    return found
