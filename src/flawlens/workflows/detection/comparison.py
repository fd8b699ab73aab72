"""Two detectors on the same truth."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from flawlens import matching
from flawlens.account import Account
from flawlens.arrays import Array
from flawlens.catalogue import OUTCOME_COLUMNS
from flawlens.errors import InputError
from flawlens.evaluation import held_out_confidences
from flawlens.features.image import NAMES
from flawlens.parallel import threads
from flawlens.reasoning import candidates, evidence, regression, wording
from flawlens.reasoning.evidence import Case
from flawlens.reasoning.findings import Finding
from flawlens.reasoning.regression import Fate, Regression
from flawlens.samples import Sample
from flawlens.statistics.paired import Change
from flawlens.words import count, listing, number, percent
from flawlens.workflows.detection import assessment, defects, diagnosis, loading
from flawlens.workflows.detection.assessment import Assessment
from flawlens.workflows.detection.loading import Labelled
from flawlens.workflows.result import Result

TITLES = {"missed": "Missed defects", "not_correct": "Missed or wrongly named", "false_alarms": "False alarms"}
_OWN = OUTCOME_COLUMNS[:5]


@dataclass(frozen=True)
class Side:
    """One model's outcomes."""

    kept: str  #: its threshold, in words
    counts: dict[str, int]
    truth: pl.DataFrame
    predictions: pl.DataFrame
    samples: list[Sample]


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """The result of `compare`."""

    old: Side
    new: Side
    regression: Regression
    cases: list[Case]  #: where the new model is worse
    earlier: list[tuple[Case, Fate]]  #: the old model's findings
    rows: dict[str, pl.DataFrame]
    gated: bool
    assessed: Assessment = field(repr=False)

    @property
    def findings(self) -> list[Finding]:
        return [case.finding for case in self.cases]

    @property
    def defects(self) -> pl.DataFrame:
        """A row per true defect with both outcomes, and one per unmatched prediction of either model."""
        return self.rows["all"].drop(defects.KEYS)

    @property
    def account(self) -> Account:
        return self.assessed.account

    @property
    def seed(self) -> int:
        return self.assessed.seed

    @property
    def gate_failed(self) -> bool:
        return self.gated and self.regression.worse

    @property
    def verdict(self) -> str:
        changes = self._named_changes()
        if self.regression.worse:
            worse = [name for name, change in changes.items() if change.verdict == "worse"]
            return f"The new model is worse on {listing(worse or ['a slice of the defects'])}"
        if not any(change.worse or change.better for change in changes.values()):
            return "No change: both models have the same outcomes"
        better = [name for name, change in changes.items() if change.verdict == "better"]
        text = (
            f"The new model is better on {listing(better)}"
            if better
            else "The new model is not clearly better or worse"
        )
        return text + (f", but it loses on too few groups to test: {listing(self.untested)}" if self.untested else "")

    @property
    def untested(self) -> list[str]:
        return [name for name, change in self._named_changes().items() if change.verdict.startswith("worse,")]

    def _named_changes(self) -> dict[str, Change]:
        words = {"missed": "misses", "not_correct": "correct detections", "false_alarms": "false alarms"}
        classes = {f"class {name}": change for name, change in self.regression.classes.items()}
        return {words[name]: change for name, change in self.regression.overall.items()} | classes

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"defects.csv": self.defects}

    def summary(self) -> dict[str, Any]:
        missed = self.regression.overall["missed"]
        return {
            "command": "compare",
            "seed": self.seed,
            "operating_point": {
                "old": self.old.kept,
                "candidate": self.new.kept,
                "overlap": self.assessed.point.matched,
            },
            "verdict": self.verdict,
            "regression": self.regression.worse,
            "counts": self.old.counts,
            "candidate_counts": self.new.counts,
            "fixed": missed.better,
            "newly_missed": missed.worse,
            "changes": {name: change.to_dict() for name, change in self.regression.overall.items()},
            "classes": {name: change.to_dict() for name, change in self.regression.classes.items()},
            "findings": [case.to_dict() for case in self.cases],
            "old_findings": [case.to_dict() | fate.to_dict() for case, fate in self.earlier],
            "left_out": self.assessed.left_out,
            "read": self.account.to_dict(),
        }

    def lines(self) -> Iterator[str]:
        yield from self.account.lines()
        yield f"\nOld: {self.old.kept}. New: {self.new.kept}. {self.assessed.point.matched}."
        yield f"{self.verdict}."
        changes = {TITLES[name]: change for name, change in self.regression.overall.items()}
        for name, change in (changes | {f"Missed {n}": c for n, c in self.regression.classes.items()}).items():
            moved = f"{change.better:,} fixed, {change.worse:,} new"
            yield f"  {name}: {change.old:,} to {change.new:,} ({moved}): {change.verdict}"
        yield from (f"  {at}. {case.headline}" for at, case in enumerate(self.cases, start=1))
        for case, fate in self.earlier:
            subject = wording.subject(case.finding.conditions, case.voice, case.finding.broad)
            rates = f"{percent(case.finding.inside.value)} to {percent(fate.inside.value)}"
            yield f"  Old finding, {fate.status}: {subject} {case.voice.verb}, {rates}."

    def to_html(self) -> str:
        from flawlens.report import page, pictures

        galleries = [
            pictures.Gallery(side.samples, self.assessed.bits, self.assessed.inputs.workers)
            for side in (self.old, self.new)
        ]
        content = galleries[1].for_report(self.rows, self.cases, most=300)
        return page.render(
            "compare.html",
            result=self,
            titles=TITLES,
            changed=pictures.changed(self.rows["all"], *galleries),
            **content,
        )


def build(old: Assessment, source: Any, confidence: float | None, gated: bool) -> Comparison:
    labelled = _read_candidate(old, source, confidence)
    before = Side(
        old.point.kept, old.outcomes.counts(), old.truth.drop("finding"), old.kept.drop("finding"), old.samples
    )
    before = _side(old, old.labelled, None) if old.point.tuned else before
    after = _side(old, labelled, confidence)

    renamed = {name: f"candidate_{name}" for name in _OWN}
    was, now = pl.col("outcome"), pl.col("candidate_outcome")
    lost = pl.when(was == now).then(None).when(now == "missed").then(pl.lit("newly_missed"))
    kinds = lost.when(was == "missed").then(pl.lit("fixed")).otherwise("newly_" + now)
    place = before.truth.columns.index("x")
    truth = pl.DataFrame(
        [*before.truth[:, :place], *after.truth.select(_OWN).rename(renamed), *before.truth[:, place:]]
    )
    truth = truth.insert_column(place + len(_OWN), kinds.alias("change"))
    counted = truth.filter(was != "ignored")

    def both(test: str, *, equal: bool = True) -> regression.Pair:
        first, second = ((counted[name] == test).to_numpy() == equal for name in ("outcome", "candidate_outcome"))
        return first, second

    def alarms(side: Side) -> Array:
        return np.bincount(side.predictions.filter(outcome="false_alarm")["_sample"], minlength=len(side.samples))

    problem = diagnosis.problem("missed", counted, was == "missed", old.images, old.metadata)
    named = both("correct", equal=False) if labelled.by_class and counted["label"].n_unique() > 1 else None
    pairs = both("missed"), named, (alarms(before), alarms(after))
    examined = regression.examine(
        problem, counted["label"].to_numpy(), *pairs, old.images.group, old.seed, threads(old.inputs.workers)
    )
    voice = assessment.voice("newly_missed", old.mm_per_pixel)
    rows = {
        "newly_missed": counted.filter((was != "missed") | (now != "missed")).with_columns(
            pl.col(new).alias(name) for name, new in renamed.items()
        )
    }
    cases = evidence.cases(examined.slices, voice, rows["newly_missed"], colour=diagnosis.has_colour(truth))

    strays = [side.predictions.filter(pl.col("label").is_null()) for side in (before, after)]
    strays[0] = strays[0].with_columns(_region=None)  # pictures are drawn from the new model's samples
    table = pl.concat(
        [assessment.mark(truth, cases, rows), strays[0], strays[1].rename(renamed)], how="diagonal_relaxed"
    )
    earlier = [(case, _fate(case.finding, after, old)) for case in old.cases]
    return Comparison(
        before, after, examined, cases, earlier, rows | {"all": table.sort("_sample", maintain_order=True)}, gated, old
    )


def _read_candidate(old: Assessment, source: Any, confidence: float | None) -> Labelled:
    """The new predictions on exactly the old model's images."""
    own, names = Account(), [sample.name for sample in old.samples]
    labelled = loading.read(old.inputs, source, own, by_class=old.labelled.by_class, truth=old.labelled.truth)
    labelled = labelled.only(set(names))
    if absent := sorted(set(names) - {sample.name for sample in labelled.samples}):
        raise InputError(
            f"{own.sides['predictions']['path']}: it leaves out {count(len(absent), 'image')} that the old model was "
            f"run on ({listing(absent, 3)}). Run both on the same images, or give a narrower IMAGES."
        )
    if old.labelled.by_class and not labelled.by_class:
        raise InputError(
            f"{own.sides['predictions']['path']}: it has one class or none, where the old model tells classes apart. "
            "To compare them on detection alone, use --mode detection."
        )
    loading.count_regions(labelled.samples, own)
    assessment.operating_point(labelled.scene, old.point.iou, confidence, confidence, old.point.mode, own)
    old.account.sides["candidate"] = own.sides["predictions"]
    old.account.notes += [note for note in own.notes if note not in old.account.notes]
    return labelled


def _side(old: Assessment, labelled: Labelled, confidence: float | None) -> Side:
    """Match one model and measure its kept predictions. The truth is not measured again."""
    scene, iou = labelled.scene, old.point.iou
    limits = None if confidence is None else np.full(len(old.samples), confidence)
    kept = replace(old.point, confidence=confidence if scene.confidence is not None else None, tuned=False).kept
    if (
        limits is None
        and (limits := held_out_confidences(scene, iou, labelled.by_class, old.images.group, old.seed)) is not None
    ):
        span = " to ".join(dict.fromkeys(number(limit, 3) for limit in (limits.min(), limits.max())))
        kept = f"confidence {span} or more (the best F1 on other groups)"
    outcomes = matching.outcomes(scene, iou, limits, labelled.by_class)
    samples = [
        loading.keep(sample, None if limits is None else limits[at]) for at, sample in enumerate(labelled.samples)
    ]
    samples = loading.with_pixels(samples, old.measured)
    marked = [msgspec.structs.replace(sample, truth=[]) for sample in samples if sample.predictions]
    measured, _ = loading.measure(marked, replace(old.inputs, bits=old.bits), Account())
    predicted = [np.zeros((0, len(NAMES))), *(each.predictions for each in measured.values())]
    tables = defects.with_outcomes(old.images.table, scene, outcomes, [each.truth for each in old.measured], predicted)
    return Side(kept, outcomes.counts(), *tables, samples)


def _fate(finding: Finding, new: Side, old: Assessment) -> Fate:
    rows = diagnosis.rows(finding.target, new.truth, new.predictions)
    columns = {
        each.feature: column for each in finding.conditions if (column := candidates.to_column(rows[each.feature]))
    }
    failed = rows.select(diagnosis.TARGETS[finding.target][1]).to_series().to_numpy().astype(bool)
    return regression.fate(finding, columns, failed, old.images.group[rows["_sample"].to_numpy()])
