"""A detector's results on a labelled set, with the patterns in its failures."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from flawlens import matching
from flawlens.errors import InputError
from flawlens.evaluation import Evaluation, best_confidence, evaluate
from flawlens.formats.dataset import Account
from flawlens.parallel import Workers, threads
from flawlens.reasoning import evidence, wording
from flawlens.reasoning.evidence import Case
from flawlens.reasoning.findings import Finding, Search
from flawlens.reasoning.forest import Forest, Settings
from flawlens.samples import Sample
from flawlens.words import count, number, percent
from flawlens.workflows import defects, diagnosis, loading
from flawlens.workflows.result import Result

_GREY = 8  # mean saturation below which images have no colour to speak of


@dataclass(frozen=True)
class OperatingPoint:
    iou: float
    confidence: float | None
    tuned: bool  #: the confidence was chosen for the best F1 on this same data
    overlap: str  #: masks, boxes, or a mix
    mode: str

    def __str__(self) -> str:
        kept = "all predictions kept (they have no confidence)"
        if self.confidence is not None:
            kept = f"confidence {number(self.confidence)} or more"
            kept += " (tuned on this data for the best F1, which flatters the result)" * self.tuned
        classes = ", classes aside" * (self.mode == "detection")
        return f"{kept}; IoU {number(self.iou)} or more, of {self.overlap}{classes}"


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    """The result of `explain`."""

    point: OperatingPoint
    evaluation: Evaluation
    cases: list[Case]  #: the findings with their words and evidence, strongest first
    searches: dict[str, Search]
    forests: list[Forest]
    grid: list[dict[str, Any]] | None
    account: Account
    left_out: dict[str, str]
    groups: int
    seed: int
    rows: dict[str, pl.DataFrame]  #: each target's rows, and `all`: those of defects.csv
    samples: list[Sample] = field(repr=False)
    bits: int
    workers: Workers

    @property
    def counts(self) -> dict[str, int]:
        return self.evaluation.counts

    @property
    def findings(self) -> list[Finding]:
        return [case.finding for case in self.cases]

    @property
    def defects(self) -> pl.DataFrame:
        """A row per true defect and per unmatched prediction."""
        return self.rows["all"].drop(defects.KEYS)

    @property
    def predictions(self) -> pl.DataFrame:
        """A row per kept prediction, measured without the truth."""
        restating = [name for name, why in self.left_out.items() if "restates" in why]
        return self.rows["predictions"].drop(*defects.KEYS, "detail", *restating)

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"defects.csv": self.defects, "predictions.csv": self.predictions}

    def summary(self) -> dict[str, Any]:
        return {
            "command": "explain",
            "seed": self.seed,
            "operating_point": vars(self.point),
            "groups": self.groups,
            **self.evaluation.to_dict(),
            "findings": [case.to_dict() for case in self.cases],
            "targets": {name: search.to_dict() for name, search in self.searches.items()},
            "left_out": self.left_out,
            "forest": {forest.target: forest.to_dict() for forest in self.forests},
            "grid": self.grid,
            "read": self.account.to_dict(),
        }

    def lines(self) -> Iterator[str]:
        yield from loading.account_lines(self.account)
        yield from (f"  Not a candidate cause: {name}, since {why}." for name, why in self.left_out.items())
        missed, counts = self.evaluation.overall.missed, self.counts
        yield f"\nAt {self.point}"
        yield (
            f"  {missed.events:,} of {count(missed.rows, 'defect')} missed ({percent(missed.value)}; 95% interval "
            f"{wording.interval(missed)}), {counts['correct']:,} correct, {counts['misclassified']:,} misclassified; "
            f"{count(counts['false_alarm'], 'false alarm')}, {count(counts['duplicate'], 'duplicate')}"
        )
        yield "\nFindings"
        yield from (f"  {at}. {case.headline}" for at, case in enumerate(self.cases, start=1))
        for name, search in self.searches.items():
            if not search.findings and search.overall.events:
                yield f"  {wording.VOICES[name].title}: {wording.reach(search, wording.VOICES[name])}"
        if not any(search.overall.events for search in self.searches.values()):
            yield "  No failures, so there is nothing to explain."

    def to_html(self) -> str:
        from flawlens.report import page, pictures

        gallery = pictures.Gallery(self.samples, self.bits, self.workers)
        return page.render("explain.html", result=self, **gallery.for_report(self.rows, self.cases))


def build(
    inputs: loading.Inputs,
    predictions: Any,
    iou: float,
    confidence: float | None,
    mode: str,
    settings: Settings,
    grid: bool,
    seed: int,
) -> Explanation:
    account, cores = Account(), threads(inputs.workers)
    labelled = loading.read(inputs, predictions, account, by_class=mode != "detection")
    by_class, scene = labelled.by_class, labelled.scene()
    if not by_class and mode == "classification":
        raise InputError("--mode classification needs classes in both the truth and the predictions.")
    if confidence is not None and scene.confidence is None and len(scene.prediction_class):
        account.add("--confidence has no effect, since the predictions have no confidences.", warning=True)
    while True:
        threshold = best_confidence(scene, iou, by_class) if confidence is None else confidence
        samples = [loading.keep(sample, threshold) for sample in labelled.samples]
        measured, bits = loading.measure(samples, inputs, account)
        if len(measured) == len(samples):
            break
        labelled = labelled.only(set(measured))
        loading.require_defects(labelled, account.sides["truth"]["path"])
        scene, samples = labelled.scene(), [sample for sample in samples if sample.name in measured]
        if confidence is not None or best_confidence(scene, iou, by_class) == threshold:
            break
    if scene.confidence is not None and threshold is not None and threshold > scene.confidence.max():
        account.add(f"No prediction reaches the confidence; the highest is {number(scene.confidence.max())}.", True)
    results = list(measured.values())
    images = loading.describe(labelled.samples, results, inputs, account)
    outcomes = matching.outcomes(scene, iou, threshold, by_class)
    truth, kept = defects.with_outcomes(
        images.table,
        scene,
        outcomes,
        [each.truth for each in results],
        [each.predictions for each in results],
    )
    mode = mode if by_class else "detection"
    metadata, left_out = diagnosis.usable_metadata(images, truth, account)
    wanted = [name for name in diagnosis.TARGETS if name != "misclassified" or (by_class and len(scene.classes) > 1)]
    rows, problems = {}, []
    for name in ["misclassified"] if mode == "classification" else wanted:
        among, failed = diagnosis.TARGETS[name]
        rows[name] = (kept if name == "false_alarm" else truth).filter(among)
        problems.append(diagnosis.problem(name, rows[name], failed, images, metadata))
    searches = dict(zip(rows, diagnosis.search_all(problems, seed, cores), strict=True))
    colour = bool((truth["saturation_mean"] > _GREY).any() or (truth["background_saturation_mean"] > _GREY).any())
    cases = [
        case
        for name, search in searches.items()
        for case in evidence.cases(search, wording.VOICES[name], rows[name], colour=colour)
    ]
    cases.sort(key=lambda case: case.finding.p_value)
    truth, kept = (_mark(table, cases, rows) for table in (truth, kept))
    scored = scene.confidence is not None or (confidence is not None and not len(scene.prediction_class))
    return Explanation(
        OperatingPoint(iou, threshold if scored else None, scored and confidence is None, _overlap(account), mode),
        evaluate(scene, outcomes, images.group, by_class),
        cases,
        searches,
        *diagnosis.forests(truth, images, mode, settings, grid, seed, cores),
        account,
        left_out,
        int(images.group.max()) + 1,
        seed,
        rows | {"all": defects.combined(truth, kept), "predictions": kept},
        samples,
        bits,
        inputs.workers,
    )


def _overlap(account: Account) -> str:
    sides = [account.sides[side] for side in ("truth", "predictions") if account.sides[side]["regions"]]
    if not all(side["shapes"] for side in sides):
        return "boxes"
    return (
        "masks" if all(side["shapes"] == side["regions"] for side in sides) else "masks, or boxes where there is none"
    )


def _mark(table: pl.DataFrame, cases: list[Case], rows: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Add `finding`: the number of the strongest finding among whose failures a row is."""
    number, key = np.zeros(len(table), dtype=np.int64), pl.struct(defects.KEYS)
    for at, case in reversed(list(enumerate(cases, start=1))):
        _, failed = diagnosis.TARGETS[case.finding.target]
        covered = rows[case.finding.target].filter(case.finding.selected).filter(failed).select(key).to_series()
        number[table.select(key.is_in(covered.implode())).to_series().to_numpy()] = at
    return table.clone().insert_column(
        table.columns.index("confidence") + 1, pl.Series("finding", number).replace(0, None)
    )
