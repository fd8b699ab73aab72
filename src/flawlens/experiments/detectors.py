"""A detector as the subject of experiments."""

from collections.abc import Mapping, Sequence

import polars as pl
from msgspec import structs

from flawlens.detection import diagnosis, loading
from flawlens.detection.operating_point import Criteria
from flawlens.detection.reading import Inputs
from flawlens.detection.retraining import training_set
from flawlens.detection.run import Run, match
from flawlens.experiments.judging import Judge
from flawlens.experiments.setup import Setup
from flawlens.experiments.subject import Case, Subject, in_turns
from flawlens.findings.evidence import Finding
from flawlens.models.detectors.detector import Detector


def set_up(model: Detector, inputs: Inputs, criteria: Criteria) -> Setup:
    """Run it as `explain` would, for the same operating point and the same findings."""
    detections = loading.load(inputs, predictions=model, criteria=criteria)
    run = match(detections, criteria)
    diagnosed = diagnosis.diagnose(run)
    return of_run(run, detections.labels.detector or model, diagnosed.causes.findings, diagnosed.rows)


def of_run(run: Run, model: Detector, findings: list[Finding], searched: Mapping[str, pl.DataFrame]) -> Setup:
    """`searched` has the rows behind the findings, by target."""
    labels = run.detections.labels
    inputs = run.dataset.inputs
    judge = Judge(
        model=model,
        thresholds=run.point.thresholds,
        iou=run.point.iou,
        whole_images=run.point.whole_images,
        good=labels.truth.good,
    )
    names = [sample.name for sample in labels.samples]
    subject = Subject(
        judge=judge,
        cases=in_turns(_cases(run, judge), inputs.seed),
        findings=findings,
        misses_of_findings=[_misses(finding, searched, names) for finding in findings],
        runs=0,
        seed=inputs.seed,
        workers=inputs.workers,
        bits=run.dataset.bits,
    )
    return Setup(
        subject=subject,
        model=model,
        point=run.point,
        account=run.dataset.account,
        run=run,
        training=training_set(inputs, labels),
    )


def _cases(run: Run, judge: Judge) -> list[Case]:
    labels = run.detections.labels
    images = run.dataset.images
    cases = []
    for sample, group, group_name in zip(labels.samples, images.group.tolist(), images.table["group"], strict=True):
        bad = any(not region.crowd for region in sample.truth)
        if labels.truth.whole_images:  # its regions only stand for the class
            sample = structs.replace(sample, truth=[])
        outcome = judge.outcome(sample.predictions, sample.truth, size=(sample.width, sample.height), bad=bad)
        cases.append(Case(sample=sample, group=group, group_name=str(group_name), bad=bad, outcome=outcome))
    return cases


def _misses(finding: Finding, searched: Mapping[str, pl.DataFrame], names: Sequence[str]) -> set[tuple[str, int]]:
    if finding.target != "missed":
        return set()
    covered = searched[finding.target].filter(finding.failed_rows).select("_sample", "_region")
    return {(names[sample], region) for sample, region in covered.rows()}
