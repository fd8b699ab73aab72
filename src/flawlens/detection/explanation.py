"""A detector's results on a labelled set, with the patterns in its failures."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from flawlens.detection import acceptance, class_thresholds, defects, diagnosis, forests, low_scores
from flawlens.detection.acceptance import SignOff
from flawlens.detection.assessment import OperatingPoint, Run
from flawlens.detection.class_thresholds import ClassThresholds
from flawlens.detection.detection_curve import Curve
from flawlens.detection.evaluation import Evaluation, evaluate
from flawlens.detection.low_scores import LowScores
from flawlens.findings import wording
from flawlens.findings.evidence import Finding
from flawlens.findings.forest import Forest, ForestSettings
from flawlens.findings.limits import ErrorLimits
from flawlens.findings.search import Search
from flawlens.gate import Gate
from flawlens.imaging.samples import Sample
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.runtime.parallel import Workers
from flawlens.statistics.intervals import interval_text
from flawlens.words import count, percent


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation(Result):
    """The result of `explain`."""

    point: OperatingPoint
    evaluation: Evaluation
    low_scores: LowScores | None
    class_thresholds: ClassThresholds | None
    findings: list[Finding]  #: the findings with their words and evidence, strongest first
    searches: dict[str, Search]
    forests: list[Forest]
    grid: list[dict[str, Any]] | None
    sign_off: SignOff
    detection_curve: Curve | None
    account: Account
    left_out: dict[str, str]
    groups: int
    parts_by: str | None
    seed: int
    rows: dict[str, pl.DataFrame]  #: each target's rows, and `all`: those of defects.csv
    samples: list[Sample] = field(repr=False)
    bits: int
    workers: Workers

    @property
    def counts(self) -> dict[str, int]:
        return self.evaluation.counts

    @property
    def defects(self) -> pl.DataFrame:
        """A row per true defect and per unmatched prediction."""
        return self.rows["all"].drop(defects.KEYS)

    @property
    def predictions(self) -> pl.DataFrame:
        """A row per kept prediction, measured without the truth."""
        return self.rows["predictions"].drop(*defects.KEYS, "detail", "dropped_confidence")

    @property
    def slices(self) -> pl.DataFrame:
        """For each finding the images that it covers, with how many of their rows it selects and how many fail."""
        covered = [
            self.rows[finding.target]
            .select(pl.lit(at, pl.Int64).alias("finding"), "image", failures=pl.Series(finding.failed_rows))
            .filter(finding.selected)
            for at, finding in enumerate(self.findings, start=1)
        ]
        none = pl.DataFrame(schema={"finding": pl.Int64, "image": pl.String, "failures": pl.Boolean})
        by_image = pl.concat([none, *covered]).group_by("finding", "image", maintain_order=True)
        return by_image.agg(pl.len().alias("rows"), pl.sum("failures"))

    @property
    def gate(self) -> Gate | None:
        return self.sign_off.gate

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"defects.csv": self.defects, "kept-predictions.csv": self.predictions, "slices.csv": self.slices}

    def summary(self) -> dict[str, Any]:
        return {
            "command": "explain",
            "seed": self.seed,
            "operating_point": self.point.to_dict(),
            "groups": self.groups,
            **self.evaluation.to_dict(),
            "scores": self.low_scores and self.low_scores.to_dict(),
            "class_thresholds": self.class_thresholds and self.class_thresholds.to_dict(),
            "findings": [finding.to_dict() for finding in self.findings],
            "targets": {name: search.to_dict() for name, search in self.searches.items()},
            "sign_off": self.sign_off.to_dict(),
            "detection_curve": self.detection_curve and self.detection_curve.to_dict(),
            "left_out": self.left_out,
            "forest": {forest.target: forest.to_dict() for forest in self.forests},
            "grid": self.grid,
            "read": self.account.to_dict(),
        }

    def lines(self) -> Iterator[str]:
        yield from self.account.lines(self.left_out)
        missed, counts = self.evaluation.overall.missed, self.counts
        yield f"\nAt {self.point}"
        yield (
            f"  {missed.events:,} of {count(missed.rows, 'defect')} missed ({percent(missed.value)}; 95% interval "
            f"{interval_text(missed)}), {counts['correct']:,} correct, {counts['misclassified']:,} misclassified; "
            f"{count(counts['false_alarm'], 'false alarm')}, {count(counts['duplicate'], 'duplicate')}"
        )
        if self.low_scores and self.low_scores.text:
            yield f"  {self.low_scores.text}"
        if self.class_thresholds:
            yield f"  {self.class_thresholds.text}"
        yield "\nFindings"
        yield from (f"  {at}. {finding.text}" for at, finding in enumerate(self.findings, start=1))
        for name, search in self.searches.items():
            if not search.associations and search.overall.events:
                yield f"  {wording.TERMS[name].title}: {wording.reach(search, wording.TERMS[name])}"
        if not any(search.overall.events for search in self.searches.values()):
            yield "  No failures, so there is nothing to explain."
        yield "\nSign-off (at thresholds chosen on other groups)" if self.sign_off.held_out else "\nSign-off"
        yield f"  {self.sign_off.text}"
        if self.detection_curve:
            yield f"  {acceptance.curve_text(self.detection_curve)}"

    def to_html(self) -> str:
        from flawlens.detection import pictures
        from flawlens.report import page

        content = pictures.Gallery(self.samples, self.bits, self.workers).for_report(self.rows, self.findings)
        return page.render("detection/explain.html", result=self, curve_text=acceptance.curve_text, **content)


def build(
    run: Run, limits: ErrorLimits, settings: ForestSettings, *, grid: bool, pod_size: str, mm_per_pixel: float | None
) -> Explanation:
    run = acceptance.deployable(run, limits)
    dataset, low = run.dataset, low_scores.of(run)
    if low and low.cut:
        dataset.account.add(low.cut_text, warning=True)
    diagnosed = diagnosis.diagnose(run, mm_per_pixel)
    truth, predictions = (
        diagnosis.mark(side, diagnosed.causes.findings, diagnosed.rows) for side in (run.truth, run.predictions)
    )
    grown, table_v = forests.grow(run, settings, grid)
    return Explanation(
        point=run.point,
        evaluation=evaluate(run.scene, run.outcomes, dataset.images.group, run.labelled.by_class),
        low_scores=low,
        class_thresholds=class_thresholds.suggest(run),
        findings=diagnosed.causes.findings,
        searches=diagnosed.causes.searches,
        forests=grown,
        grid=table_v,
        sign_off=acceptance.sign_off(run, limits),
        detection_curve=acceptance.curve(run, pod_size, mm_per_pixel),
        account=dataset.account,
        left_out=diagnosed.causes.left_out,
        groups=int(dataset.images.group.max()) + 1,
        parts_by=dataset.inputs.part,
        seed=dataset.inputs.seed,
        rows=diagnosed.rows
        | {"all": defects.combined(truth, predictions), "predictions": predictions.drop(diagnosed.restating)},
        samples=run.samples,
        bits=dataset.bits,
        workers=dataset.inputs.workers,
    )
