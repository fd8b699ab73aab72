"""Two detectors on the same truth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from flawlens.detection import assessment, defects, diagnosis, equal_thresholds, loading, low_scores, regression
from flawlens.detection.assessment import OperatingPoint, Run
from flawlens.detection.equal_thresholds import Choice
from flawlens.detection.loading import Labelled
from flawlens.detection.regression import Count, Fate, Measure, Regression
from flawlens.errors import InputError
from flawlens.features.catalogue import MODEL_COLUMNS
from flawlens.findings import candidates, defect_causes, evidence, wording
from flawlens.findings.defect_targets import COUNTED
from flawlens.findings.evidence import Finding
from flawlens.gate import Check, Gate, Status
from flawlens.labels import matching
from flawlens.labels.thresholds import Thresholds
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads
from flawlens.statistics.paired import Direction, Paired
from flawlens.words import count, listing, percent, sentence

_AS_CANDIDATE = {name: f"candidate_{name}" for name in MODEL_COLUMNS}


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(Result):
    """The result of `compare`."""

    old: Run
    new: Run
    regression: Regression
    findings: list[Finding]  #: where the new model is worse
    earlier: list[tuple[Finding, Fate]]  #: the old model's findings
    rows: dict[str, pl.DataFrame] = field(repr=False)
    left_out: dict[str, str]
    gated: bool

    @property
    def defects(self) -> pl.DataFrame:
        """A row per true defect with both outcomes, and one per unmatched prediction of either model."""
        return self.rows["all"].drop(defects.KEYS)

    @property
    def account(self) -> Account:
        return self.old.dataset.account

    @property
    def seed(self) -> int:
        return self.old.dataset.inputs.seed

    @property
    def gate(self) -> Gate | None:
        if not self.gated:
            return None
        where = ""
        if any(side.point.tuned for side in (self.old, self.new)) and self.new.point.thresholds:
            where = f"with the new model at confidence {self.new.point.thresholds}"
        gate, low = Gate(self._checks(), where), low_scores.of(self.new)
        return replace(gate, remarks=low.caveat) if low and gate.passed else gate

    def _slices(self) -> list[str]:
        return [wording.subject(finding.conditions, finding.terms, finding.broad) for finding in self.findings]

    def _checks(self) -> tuple[Check, ...]:
        """Where one file is cut and the other keeps lower scores, the two are not seen at the same threshold."""
        checks = list(self.regression.checks(self._slices()))
        old, new = low_scores.of(self.old), low_scores.of(self.new)
        for name, own, other in (("Old", old, new), ("New", new, old)):
            if own and own.cut and not (other and other.cut and abs(own.lowest - other.lowest) < 0.02):
                checks.append(Check("scores", Status.UNPROVEN, f"{name} model: {own.cut_text}"))
        return tuple(checks)

    @property
    def verdict(self) -> str:
        going = self.regression.going
        if self.regression.worse:
            return f"The new model is worse on {listing(going(Direction.WORSE) or self._slices())}"
        if not Gate(self._checks()).passed:
            return "This data cannot show that the new model is no worse"
        if all(change.verdict is Direction.SAME for change in self.regression.changes.values()):
            return "No change: both models have the same outcomes"
        text = "The new model is not clearly better or worse"
        if better := going(Direction.BETTER):
            text = f"The new model is better on {listing(better)}"
        if untested := going(Direction.WORSE_UNTESTED):
            text += f", but it loses on too few groups to test: {listing(untested, 3)}"
        return text

    @property
    def luck(self) -> str:
        """The bad parts that really pass, where they are not all of the escapes that are tested."""
        old, new = (side.parts.point(side.kept) for side in (self.old, self.new))
        if not old.lucky and not new.lucky:
            return ""
        return (
            f"Escapes go from {old.escapes.events:,} to {new.escapes.events:,}. Without luck, they also count the "
            f"bad parts that only a false alarm stops: {old.lucky:,} and {new.lucky:,}."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"defects.csv": self.defects}

    def summary(self) -> dict[str, Any]:
        missed = self.regression.overall["missed"]
        sides = {"old": self.old, "candidate": self.new}
        return {
            "command": "compare",
            "seed": self.seed,
            "operating_point": {name: side.point.kept for name, side in sides.items()}
            | {"overlap": self.old.point.matched},
            "thresholds": {name: side.point.to_dict() for name, side in sides.items()},
            "verdict": self.verdict,
            "regression": self.regression.worse,
            "counts": self.old.outcomes.counts(),
            "candidate_counts": self.new.outcomes.counts(),
            "parts": {
                name: side.parts.point(side.kept, side.point.confidence).to_dict() for name, side in sides.items()
            },
            "fixed": missed.better,
            "newly_missed": missed.worse,
            "changes": {name: change.to_dict() for name, change in self.regression.overall.items()},
            "classes": {name: change.to_dict() for name, change in self.regression.of(Measure.MISSED).items()},
            "classes_not_correct": {
                name: change.to_dict() for name, change in self.regression.of(Measure.NOT_CORRECT).items()
            },
            "findings": [finding.to_dict() for finding in self.findings],
            "old_findings": [finding.to_dict() | fate.to_dict() for finding, fate in self.earlier],
            "left_out": self.left_out,
            "read": self.account.to_dict(),
        }

    def lines(self) -> Iterator[str]:
        yield from self.account.lines()
        yield f"\nOld: {self.old.point.kept}. New: {self.new.point.kept}. {self.old.point.matched}."
        yield f"{self.verdict}."
        for name, change in self.regression.changes.items():
            moved = f"{change.old:,} to {change.new:,} ({change.better:,} fixed, {change.worse:,} new)"
            yield f"  {sentence(str(name))}: {moved}: {change.verdict}"
        if self.luck:
            yield f"  {self.luck}"
        yield from (f"  {at}. {finding.text}" for at, finding in enumerate(self.findings, start=1))
        for finding, fate in self.earlier:
            subject = wording.subject(finding.conditions, finding.terms, finding.broad)
            rates = f"{percent(finding.inside.value)} to {percent(fate.inside.value)}"
            yield f"  Old finding, {fate.status}: {subject} {finding.terms.verb}, {rates}."

    def to_html(self) -> str:
        from flawlens.detection import pictures
        from flawlens.report import page

        dataset = self.old.dataset
        galleries = [
            pictures.Gallery(side.samples, dataset.bits, dataset.inputs.workers) for side in (self.old, self.new)
        ]
        content = galleries[1].for_report(self.rows, self.findings, most=300)
        return page.render(
            "detection/compare.html", result=self, changed=pictures.changed(self.rows["all"], *galleries), **content
        )


def build(old: Run, source: Any, stated: Thresholds | None, mm_per_pixel: float | None, gated: bool) -> Comparison:
    """`stated` are the new model's thresholds."""
    old, new = _at_deployable_thresholds(old, *_read_candidate(old, source, stated))
    dataset, diagnosed = old.dataset, diagnosis.diagnose(old, mm_per_pixel)
    truth = _side_by_side(old.truth, new.truth)
    counted = truth.filter(COUNTED)
    missed = diagnosis.failures("missed", counted)
    problem, _ = diagnosis.target("missed", counted, dataset.images, diagnosed.metadata, mm_per_pixel).problem()
    counts = _counts(old, new.labelled, new.point.thresholds)
    examined = regression.examine(counts, problem, dataset.inputs.seed, threads(dataset.inputs.workers))

    found = counted.filter(~missed).with_columns(pl.col(own).alias(name) for name, own in _AS_CANDIDATE.items())
    findings = evidence.findings(examined.slices, defect_causes.terms("newly_missed", found, mm_per_pixel), found)
    rows = {"newly_missed": found}
    old_strays, new_strays = (side.predictions.filter(pl.col("label").is_null()) for side in (old, new))
    pieces = [
        diagnosis.mark(truth, findings, rows),
        old_strays.with_columns(_region=None),  # pictures are drawn from the new model's samples
        new_strays.rename(_AS_CANDIDATE),
    ]
    return Comparison(
        old=old,
        new=new,
        regression=examined,
        findings=findings,
        earlier=[(finding, _fate(finding, new)) for finding in diagnosed.causes.findings],
        rows=rows | {"all": pl.concat(pieces, how="diagonal_relaxed").sort("_sample", maintain_order=True)},
        left_out=diagnosed.causes.left_out,
        gated=gated,
    )


def _read_candidate(old: Run, source: Any, stated: Thresholds | None) -> tuple[Labelled, OperatingPoint]:
    """The new predictions on exactly the old model's images."""
    own, names, account = Account(), {sample.name for sample in old.samples}, old.dataset.account
    labelled = loading.read(old.dataset.inputs, source, own, by_class=old.labelled.by_class, truth=old.labelled.truth)
    labelled = labelled.only(names)
    if absent := sorted(names - {sample.name for sample in labelled.samples}):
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
    point = assessment.operating_point(labelled, old.point.iou, stated, old.point.mode, own)
    account.sides["candidate"] = own.sides["predictions"]
    account.notes += [note for note in own.notes if note not in account.notes]
    return labelled, point


def _at_deployable_thresholds(old: Run, labelled: Labelled, point: OperatingPoint) -> tuple[Run, Run]:
    """A threshold that was not stated is set to cost what the other model's does. If neither was, the old leads."""
    seed = old.dataset.inputs.seed
    if point.tuned:
        choices = equal_thresholds.choices(labelled, old)
        choice = _fairest(choices, lambda one: _counts(old, labelled, one.thresholds), seed)
        point = replace(point, thresholds=choice.thresholds, chosen=choice.why)
    new = assessment.rerun(old.dataset, labelled, point)
    if old.point.tuned and not point.tuned and len(new.predictions):
        choices = equal_thresholds.choices(old.labelled, new)
        old = old.at(*_fairest(choices, lambda one: _swapped(_counts(new, old.labelled, one.thresholds)), seed))
    return old, new


def _fairest(choices: list[Choice], counts: Callable[[Choice], dict[Count, Paired]], seed: int) -> Choice:
    """Exactly equal cost, unless the new model loses there and does not at a cost that is equal within chance."""

    def loses(choice: Choice) -> bool:
        changes = regression.count_changes(counts(choice), seed)
        worse = any(change.verdict is Direction.WORSE for change in changes.values())
        return worse or bool(regression.large_losses(changes))

    return next((choice for choice in choices if not loses(choice)), choices[0])


def _swapped(counts: dict[Count, Paired]) -> dict[Count, Paired]:
    return {name: Paired(paired.new, paired.old, paired.group) for name, paired in counts.items()}


def _counts(old: Run, labelled: Labelled, thresholds: Thresholds | None) -> dict[Count, Paired]:
    """Every count that the two models are compared on, row by row."""
    scene, images = labelled.scene, old.dataset.images
    outcomes = matching.outcomes(scene, old.point.iou, scene.limits(thresholds), labelled.by_class)
    parts, kept = old.dataset.parts(scene, old.point.iou), outcomes.prediction != "dropped"

    def among(rows: Array, paired: Paired) -> Paired:
        return Paired(*(column[rows] for column in paired))

    def alarms(image: Array, outcome: Array) -> Array:
        return np.bincount(image[outcome == "false_alarm"], minlength=len(images.group))

    escaped = Paired(old.parts.undetected(old.kept), parts.undetected(kept), parts.group)
    rejected = Paired(old.parts.having(old.kept), parts.having(kept), parts.group)
    before, after, group = old.outcomes.truth, outcomes.truth, images.group[scene.truth_image]
    by_defect = {Measure.MISSED: Paired(before == "missed", after == "missed", group)}
    if labelled.by_class and max(len(scene.classes), len(old.scene.classes)) > 1:
        by_defect[Measure.NOT_CORRECT] = Paired(before != "correct", after != "correct", group)
    counts = {
        Count(Measure.ESCAPES): among(parts.bad, escaped),
        Count(Measure.FALSE_REJECTS): among(parts.good, rejected),
        **{Count(measure): among(~scene.crowd, paired) for measure, paired in by_defect.items()},
        Count(Measure.FALSE_ALARMS): Paired(
            alarms(old.scene.prediction_image, old.outcomes.prediction),
            alarms(scene.prediction_image, outcomes.prediction),
            images.group,
        ),
    }
    for label in parts.has_class if len(parts.has_class) > 1 else ():
        rows = ~scene.crowd & (scene.truth_class == scene.classes.index(label))
        counts[Count(Measure.MISSED, label)] = among(rows, by_defect[Measure.MISSED])
        if (before[rows] == "misclassified").any() or (after[rows] == "misclassified").any():
            counts[Count(Measure.NOT_CORRECT, label)] = among(rows, by_defect[Measure.NOT_CORRECT])
    return counts


def _side_by_side(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The true defects with both models' outcomes, and their `change`."""
    was, now = pl.col("outcome"), pl.col("candidate_outcome")
    change = pl.when(was == now).then(None).when(was == "missed").then(pl.lit("fixed")).otherwise("newly_" + now)
    place = old.columns.index("x")
    table = pl.DataFrame([*old[:, :place], *new.select(MODEL_COLUMNS).rename(_AS_CANDIDATE), *old[:, place:]])
    return table.insert_column(place + len(MODEL_COLUMNS), change.alias("change"))


def _fate(finding: Finding, new: Run) -> Fate:
    rows = diagnosis.rows(finding.target, new)
    columns = {
        each.feature: column for each in finding.conditions if (column := candidates.to_column(rows[each.feature]))
    }
    group = new.dataset.images.group[rows["_sample"].to_numpy()]
    return regression.fate(finding, columns, diagnosis.failures(finding.target, rows), group)
