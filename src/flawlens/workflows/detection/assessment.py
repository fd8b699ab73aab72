"""One detector on one labelled set: its outcomes, their tables and the tested patterns in its failures."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flawlens import matching
from flawlens.account import Account
from flawlens.errors import InputError
from flawlens.evaluation import best_confidence
from flawlens.features.image import Measured
from flawlens.matching import Outcomes, Scene
from flawlens.parallel import threads
from flawlens.reasoning import evidence, wording
from flawlens.reasoning.evidence import Case
from flawlens.reasoning.findings import Search
from flawlens.samples import Sample
from flawlens.words import number
from flawlens.workflows.detection import defects, diagnosis, loading
from flawlens.workflows.detection.loading import Inputs, Labelled
from flawlens.workflows.grouping import Images


@dataclass(frozen=True)
class OperatingPoint:
    iou: float
    confidence: float | None
    tuned: bool  #: the confidence was chosen for the best F1 on this same data
    overlap: str  #: masks, boxes, or a mix
    mode: str

    @property
    def kept(self) -> str:
        if self.confidence is None:
            return "all predictions kept (they have no confidence)"
        tuned = " (tuned on this data for the best F1, which flatters the result)" * self.tuned
        return f"confidence {number(self.confidence)} or more{tuned}"

    @property
    def matched(self) -> str:
        return f"IoU {number(self.iou)} or more, of {self.overlap}" + ", classes aside" * (self.mode == "detection")

    def __str__(self) -> str:
        return f"{self.kept}; {self.matched}"


@dataclass(frozen=True)
class Assessment:
    inputs: Inputs
    seed: int
    mm_per_pixel: float | None
    account: Account
    labelled: Labelled
    samples: list[Sample]  #: with only the kept predictions
    measured: list[Measured]
    bits: int
    images: Images
    scene: Scene
    point: OperatingPoint
    outcomes: Outcomes
    truth: pl.DataFrame
    kept: pl.DataFrame
    metadata: list[str]  #: the columns that may be causes
    left_out: dict[str, str]
    rows: dict[str, pl.DataFrame]  #: those of each target
    searches: dict[str, Search]
    cases: list[Case]  #: strongest first


def assess(
    inputs: Inputs,
    predictions: Any,
    iou: float,
    confidence: float | None,
    mode: str,
    mm_per_pixel: float | None,
    seed: int,
) -> Assessment:
    account = Account()
    labelled = loading.read(inputs, predictions, account, by_class=mode != "detection")
    by_class, scene = labelled.by_class, labelled.scene
    if not by_class and mode == "classification":
        raise InputError("--mode classification needs classes in both the truth and the predictions.")
    while True:
        threshold = best_confidence(scene, iou, by_class) if confidence is None else confidence
        samples = [loading.keep(sample, threshold) for sample in labelled.samples]
        measured, bits = loading.measure(samples, inputs, account)
        if len(measured) == len(samples):
            break
        labelled = labelled.only(set(measured))
        loading.require_defects(labelled)
        scene, samples = labelled.scene, [sample for sample in samples if sample.name in measured]
        if confidence is not None or best_confidence(scene, iou, by_class) == threshold:
            break
    results = list(measured.values())
    samples = loading.with_pixels(samples, results)
    images = loading.describe(labelled.samples, results, inputs, account)
    point = operating_point(scene, iou, confidence, threshold, mode if by_class else "detection", account)
    outcomes = matching.outcomes(scene, iou, threshold, by_class)
    sides = [each.truth for each in results], [each.predictions for each in results]
    truth, kept = defects.with_outcomes(images.table, scene, outcomes, *sides)

    metadata, left_out = diagnosis.usable_metadata(images, truth, account)
    wanted = [name for name in diagnosis.TARGETS if name != "misclassified" or (by_class and len(scene.classes) > 1)]
    rows = {
        name: diagnosis.rows(name, truth, kept) for name in (["misclassified"] if mode == "classification" else wanted)
    }
    problems = [diagnosis.problem(name, rows[name], diagnosis.TARGETS[name][1], images, metadata) for name in rows]
    searches = dict(zip(rows, diagnosis.search_all(problems, seed, threads(inputs.workers)), strict=True))
    cases = [
        case
        for name, search in searches.items()
        for case in evidence.cases(
            search, voice(name, mm_per_pixel), rows[name], colour=diagnosis.has_colour(truth), command=_command(inputs)
        )
    ]
    cases.sort(key=lambda case: case.finding.p_value)
    truth, kept = (mark(table, cases, rows) for table in (truth, kept))
    read = inputs, seed, mm_per_pixel, account, labelled, samples, results, bits, images
    return Assessment(*read, scene, point, outcomes, truth, kept, metadata, left_out, rows, searches, cases)


def voice(target: str, mm_per_pixel: float | None) -> wording.Voice:
    return replace(wording.VOICES[target], mm_per_pixel=mm_per_pixel)


def operating_point(
    scene: Scene, iou: float, stated: float | None, threshold: float | None, mode: str, account: Account
) -> OperatingPoint:
    unscored = scene.confidence is None and bool(len(scene.prediction_class))
    if unscored and stated is not None:
        account.add("The confidence has no effect, since the predictions have none.", warning=True)
    if scene.confidence is not None and threshold is not None and threshold > scene.confidence.max():
        account.add(f"No prediction reaches the confidence; the highest is {number(scene.confidence.max())}.", True)
    sides = [account.sides[side] for side in ("truth", "predictions") if account.sides[side]["regions"]]
    overlap = "masks" if all(side["shapes"] == side["regions"] for side in sides) else "masks, or else boxes"
    overlap = overlap if all(side["shapes"] for side in sides) else "boxes"
    return OperatingPoint(iou, None if unscored else threshold, stated is None and threshold is not None, overlap, mode)


def _command(inputs: Inputs) -> Callable[[str], str] | None:
    """How to run a step of `prepare` on these same files."""
    if inputs.no_images or not all(isinstance(source, str | Path) for source in (inputs.images, inputs.truth)):
        return None
    words = ["flawlens", "prepare", str(inputs.images), "--truth", str(inputs.truth)]
    for name in ("classes", "class_field", "stroke", "crowd", "unlabelled", "encoding"):
        if (value := getattr(inputs.options, name)) and value != getattr(type(inputs.options), name):
            words += [f"--{name.replace('_', '-')}", ",".join(value) if name == "classes" else str(value)]
    return lambda step: shlex.join([*words, "--steps", step, "--out", f"prepared-{step}"])


def mark(table: pl.DataFrame, cases: list[Case], rows: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Add `finding`: the number of the strongest finding among whose failures a row is."""
    numbers, key = np.zeros(len(table), dtype=np.int64), pl.struct(defects.KEYS)
    for at, case in reversed(list(enumerate(cases, start=1))):
        covered = rows[case.finding.target].filter(case.failures).select(key).to_series()
        numbers[table.select(key.is_in(covered.implode())).to_series().to_numpy()] = at
    return table.clone().insert_column(table.columns.index("x"), pl.Series("finding", numbers).replace(0, None))
