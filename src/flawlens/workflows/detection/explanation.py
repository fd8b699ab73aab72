"""A detector's results on a labelled set, with the patterns in its failures."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from flawlens.account import Account
from flawlens.evaluation import Evaluation, evaluate
from flawlens.parallel import Workers, threads
from flawlens.quality.detection_curve import Curve
from flawlens.quality.parts import SignOff
from flawlens.reasoning import wording
from flawlens.reasoning.evidence import Case
from flawlens.reasoning.findings import Finding, Search
from flawlens.reasoning.forest import Forest, Settings
from flawlens.samples import Sample
from flawlens.words import count, percent
from flawlens.workflows.detection import acceptance, defects, diagnosis
from flawlens.workflows.detection.assessment import Assessment, OperatingPoint
from flawlens.workflows.result import Result


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    """The result of `explain`."""

    point: OperatingPoint
    evaluation: Evaluation
    cases: list[Case]  #: the findings with their words and evidence, strongest first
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

    @property
    def slices(self) -> pl.DataFrame:
        """For each finding the images that it covers, with how many of their rows it selects and how many fail."""
        covered = [
            self.rows[case.finding.target]
            .select(pl.lit(at, pl.Int64).alias("finding"), "image", failures=pl.Series(case.failures))
            .filter(case.finding.selected)
            for at, case in enumerate(self.cases, start=1)
        ]
        none = pl.DataFrame(schema={"finding": pl.Int64, "image": pl.String, "failures": pl.Boolean})
        by_image = pl.concat([none, *covered]).group_by("finding", "image", maintain_order=True)
        return by_image.agg(pl.len().alias("rows"), pl.sum("failures"))

    @property
    def gate_failed(self) -> bool:
        return self.sign_off.failed

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"defects.csv": self.defects, "kept-predictions.csv": self.predictions, "slices.csv": self.slices}

    def summary(self) -> dict[str, Any]:
        return {
            "command": "explain",
            "seed": self.seed,
            "operating_point": vars(self.point),
            "groups": self.groups,
            **self.evaluation.to_dict(),
            "findings": [case.to_dict() for case in self.cases],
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
        yield "\nSign-off" + " (at thresholds chosen on other groups)" * self.point.tuned
        yield from (f"  {text}" for text in self._sign_off_texts().values() if text)

    def _sign_off_texts(self) -> dict[str, str]:
        curve = acceptance.curve_text(self.detection_curve) if self.detection_curve else ""
        return {
            "rates": acceptance.rates_text(self.sign_off),
            "gate": acceptance.gate_text(self.sign_off),
            "curve": curve,
        }

    def to_html(self) -> str:
        from flawlens.report import page, pictures

        gallery = pictures.Gallery(self.samples, self.bits, self.workers)
        return page.render(
            "explain.html", result=self, texts=self._sign_off_texts(), **gallery.for_report(self.rows, self.cases)
        )


def build(assessed: Assessment, settings: Settings, grid: bool, max_escape: float | None, pod_size: str) -> Explanation:
    images, workers = assessed.images, assessed.inputs.workers
    return Explanation(
        assessed.point,
        evaluate(assessed.scene, assessed.outcomes, images.group, assessed.labelled.by_class),
        assessed.cases,
        assessed.searches,
        *diagnosis.forests(
            assessed.truth, images, assessed.point.mode, settings, grid, assessed.seed, threads(workers)
        ),
        *acceptance.judge(assessed, max_escape, pod_size),
        assessed.account,
        assessed.left_out,
        int(images.group.max()) + 1,
        assessed.inputs.part,
        assessed.seed,
        assessed.rows | {"all": defects.combined(assessed.truth, assessed.kept), "predictions": assessed.kept},
        assessed.samples,
        assessed.bits,
        workers,
    )
