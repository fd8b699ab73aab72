"""What `explain` does and returns: a detector's results on a labelled set, with the patterns in its failures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import polars as pl

from flawlens.detection import (
    acceptance,
    class_thresholds,
    defects,
    diagnosis,
    forests,
    loading,
    low_scores,
    pool,
    ranking,
)
from flawlens.detection.acceptance import SignOff
from flawlens.detection.checking import of_run
from flawlens.detection.checking.leaks import Leaks
from flawlens.detection.checking.of_run import SuspectFailures
from flawlens.detection.choices import PodSize
from flawlens.detection.class_thresholds import ClassThresholds
from flawlens.detection.crops import Cropper
from flawlens.detection.detection_curve import DetectionCurve
from flawlens.detection.evaluation import Evaluation, evaluate
from flawlens.detection.low_scores import LowScores
from flawlens.detection.operating_point import Criteria, OperatingPoint
from flawlens.detection.pool import Pool
from flawlens.detection.pool_images import PoolImages, PoolSource
from flawlens.detection.ranking import Ranking
from flawlens.detection.reading import Inputs
from flawlens.detection.retraining import PrepareCommand
from flawlens.detection.run import match
from flawlens.detection.sections.classes import ResultsByClass
from flawlens.detection.sections.defect_list import DefectList
from flawlens.detection.sections.findings import DetectorFindings
from flawlens.detection.sections.forests import Characteristics
from flawlens.detection.sections.illustrations import Illustrations
from flawlens.detection.sections.label_doubts import LabelDoubts
from flawlens.detection.sections.next_step import NextStep
from flawlens.detection.sections.pool import PoolSection
from flawlens.detection.sections.ranking import RankingSection
from flawlens.detection.sections.sign_off import SignOffSection
from flawlens.detection.sections.summary import DetectorSummary
from flawlens.findings import section
from flawlens.findings.causes import Causes
from flawlens.findings.evidence import Finding
from flawlens.findings.forest import Forest, ForestSettings
from flawlens.findings.limits import ErrorLimits
from flawlens.findings.search import Search
from flawlens.gate import Gate
from flawlens.inputs import LabelsLike, ModelLike
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.runtime.aside import aside
from flawlens.runtime.parallel import threads


@dataclass(frozen=True, kw_only=True)
class ExplainOptions:
    """What to judge and to show, once the predictions are matched."""

    limits: ErrorLimits = field(default_factory=ErrorLimits)
    forest: ForestSettings = field(default_factory=ForestSettings)
    grid: bool = False
    pod_size: PodSize = "area"
    mm_per_pixel: float | None = None
    prepare_command: PrepareCommand | None = None
    pool: PoolSource | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation(Result):
    """The result of `explain` and of `demo`.

    Attributes
    ----------
    counts
        How many are `correct`, `misclassified`, `missed`, `duplicate` and `false_alarm`.
    findings
        The conditions under which the detector fails more often, strongest first. Each prints as its sentence.
    defects
        A Polars frame with a row per true defect and per unmatched prediction, as in defects.csv.
    predictions
        A row per kept prediction, measured without the truth.
    slices
        For each finding the images that it covers, with how many of their rows it selects and how many fail.
    point
        The operating point: its `iou` and `confidence`, and whether that was `tuned` on this data.
    evaluation
        The rates and the AP, `overall` and for each of the `classes`, and the `confusion` matrix.
    ranking
        The `image_auroc`, and for score maps the `aupro`; each is None where the data does not give it.
    sign_off
        The escapes and the false rejects per part, with their bounds.
    detection_curve
        The probability of detection by size, with `a50`, `a90` and `a90_95`; None where no size is known.
    class_thresholds
        A `suggested` threshold for each class, and whether that is `better`; None where it cannot be tested.
    forests
        The published method's ranking of the characteristics, for each of its targets.
    left_out
        The columns that were no candidate causes, each with why.
    pool
        With `pool`, the images there that fit each finding, best first, as in pool.csv.
    """

    point: OperatingPoint
    evaluation: Evaluation
    ranking: Ranking
    low_scores: LowScores | None
    class_thresholds: ClassThresholds | None
    causes: Causes
    forests: list[Forest]
    grid: list[dict[str, Any]] | None
    sign_off: SignOff
    detection_curve: DetectionCurve | None
    suspect_failures: SuspectFailures | None
    leak_search: Leaks | None
    pooled: Pool | None
    account: Account
    groups: int
    part_column: str | None
    seed: int
    # These tables still have the columns that lead from a row to its region.
    searched_rows: dict[str, pl.DataFrame]  #: by target
    defect_rows: pl.DataFrame
    prediction_rows: pl.DataFrame
    cropper: Cropper

    @property
    def counts(self) -> dict[str, int]:
        return self.evaluation.counts

    @property
    def findings(self) -> list[Finding]:
        return self.causes.findings

    @property
    def searches(self) -> dict[str, Search]:
        return self.causes.searches

    @property
    def left_out(self) -> dict[str, str]:
        return self.causes.left_out

    @property
    def defects(self) -> pl.DataFrame:
        return self.defect_rows.drop(defects.KEYS)

    @property
    def predictions(self) -> pl.DataFrame:
        return self.prediction_rows.drop(*defects.KEYS, "detail", "dropped_confidence")

    @property
    def slices(self) -> pl.DataFrame:
        return defects.slices(self.findings, self.searched_rows)

    @property
    def pool(self) -> pl.DataFrame | None:
        return self.pooled.table if self.pooled else None

    @property
    def gate(self) -> Gate | None:
        return self.sign_off.gate

    @property
    def title(self) -> str:
        return "Why the detector fails"

    @property
    def footer(self) -> str:
        return section.footer(self.seed)

    @cached_property
    def sections(self) -> Sequence[Section]:
        pictures = Illustrations(
            cropper=self.cropper,
            findings=self.findings,
            searched=self.searched_rows,
            rows=self.defect_rows,
            doubted=self.suspect_failures.regions if self.suspect_failures else None,
        )
        return (
            DetectorSummary(self),
            DetectorFindings.of(self.causes, pictures),
            NextStep(self.account),
            *([PoolSection(self.pooled)] if self.pooled else []),
            LabelDoubts(self.suspect_failures, self.leak_search),
            SignOffSection(self),
            RankingSection(self.ranking),
            ResultsByClass(self),
            Characteristics(self.forests, self.grid),
            DefectList(pictures=pictures, beside={"kept-predictions.csv": self.predictions}),
            WhatWasRead(self.account, self.left_out),
        )


def build(
    inputs: Inputs, *, predictions: LabelsLike | ModelLike, criteria: Criteria, options: ExplainOptions
) -> Explanation:
    detections = loading.load(inputs, predictions=predictions, criteria=criteria)
    run = acceptance.deployable(match(detections, criteria), options.limits)
    dataset = run.dataset
    low = low_scores.of(run)
    if low and low.cut:
        dataset.account.add(low.cut_text, warning=True)
    diagnosed = diagnosis.diagnose(run, mm_per_pixel=options.mm_per_pixel, prepare_command=options.prepare_command)

    with aside(partial(forests.grow, run, options.forest, options.grid), threads(inputs.workers)) as grown_forests:
        truth = defects.with_findings(run.truth, diagnosed.causes.findings, diagnosed.rows)
        kept = defects.with_findings(run.predictions, diagnosed.causes.findings, diagnosed.rows)
        evidence = of_run.evidence(run)
        pooled = None
        if options.pool:
            pooled = pool.apply(diagnosed.causes.findings, run, PoolImages(options.pool, run, evidence))
        outlined = not run.point.whole_images
        evaluation = evaluate(run.scene, run.outcomes, dataset.images.group, run.by_class, outlined=outlined)
        ranked = ranking.of(run)
        by_class = class_thresholds.suggest(run)
        sign_off = acceptance.sign_off(run, options.limits)
        sized = not detections.labels.truth.whole_images
        curve = acceptance.curve(run, options.pod_size, options.mm_per_pixel) if sized else None
        suspect_failures = of_run.suspect_failures(run, evidence)
        leak_search = of_run.warn_of_leaks(run)
        grown, table_v = grown_forests()
    return Explanation(
        point=run.point,
        evaluation=evaluation,
        ranking=ranked,
        low_scores=low,
        class_thresholds=by_class,
        causes=diagnosed.causes,
        forests=grown,
        grid=table_v,
        sign_off=sign_off,
        detection_curve=curve,
        suspect_failures=suspect_failures,
        leak_search=leak_search,
        pooled=pooled,
        account=dataset.account,
        groups=int(dataset.images.group.max()) + 1,
        part_column=inputs.part,
        seed=inputs.seed,
        searched_rows=diagnosed.rows,
        defect_rows=defects.combined(truth, defects.unmatched(kept)),
        prediction_rows=kept.drop(diagnosed.restating),
        cropper=Cropper.of(run),
    )
