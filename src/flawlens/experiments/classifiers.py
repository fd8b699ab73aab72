"""A classifier as the subject of experiments: it marks the whole image, with the probability that it is bad."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs
from scipy.special import expit

from flawlens.arguments import require
from flawlens.classifier import class_labels
from flawlens.classifier.options import ImageInputs, ModelOptions
from flawlens.classifier.true_areas import TrueAreas
from flawlens.detection.operating_point import Basis, OperatingPoint
from flawlens.detection.reading import Inputs
from flawlens.errors import InputError, extra
from flawlens.experiments.judging import Judge
from flawlens.experiments.setup import Setup
from flawlens.experiments.subject import Case, Subject, in_turns
from flawlens.findings.evidence import Finding
from flawlens.imaging import repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Region, Sample, score
from flawlens.labels import good_classes
from flawlens.labels.formats.tensors import as_array
from flawlens.labels.label_set import NO_CLASS, LabelSet
from flawlens.labels.recognise import read_labels
from flawlens.labels.thresholds import Thresholds
from flawlens.models.detectors import callables
from flawlens.models.detectors.detector import Detector
from flawlens.models.model import Inference, Model
from flawlens.notes import Account
from flawlens.options import ModelOptions as RunOptions
from flawlens.runtime.arrays import Array
from flawlens.words import listing

_EVEN_ODDS = Thresholds(0.5)
_ROUNDING = 0.01  # of probabilities that add up to 1


@dataclass(frozen=True, kw_only=True)
class _Scored:
    """What a first pass has shown."""

    model: Detector
    images: ImageSet
    table: pl.DataFrame  #: image, group, bad and score. An image with no class is neither bad nor good.
    regions: Mapping[str, list[Region]]
    findings: Sequence[Finding] = ()


def of_network(
    model: Any, pictures: ImageInputs, inputs: Inputs, thresholds: Thresholds | None, description: ModelOptions
) -> Setup:
    """A model as `audit` takes it, with the audit's findings."""
    with extra("onnx"):
        from flawlens.classifier import auditing

    audit = auditing.audit(
        model, pictures, description, masks=inputs.truth, region=None, unseen=False, export=False, seed=inputs.seed
    )
    card = audit.card
    _require_good(card.good, card.classes)
    if card.band:
        audit.account.add("No image goes to a person here: each is passed or rejected by its risk alone.")
    name = Path(model).name if isinstance(model, str | Path) else type(model).__name__
    bad = pl.col("label") != card.good_name if "label" in audit.images else pl.lit(None, pl.Boolean)
    scores = pl.Series(expit(audit.images["risk"].to_numpy().astype(float)))
    scored = _Scored(
        model=Detector(model=_FromRisk(audit.inspector), name=name, kind="inspector", resizes=True),
        images=audit.image_set,
        table=audit.images.select("image", "group", bad=bad, score=scores),
        regions=audit.inspection.areas.by_image,
        findings=audit.findings,
    )
    return _set_up(scored, thresholds, inputs.seed)


@dataclass(frozen=True)
class _FromRisk:
    inspector: Model[Any]

    def __call__(self, pixels: Array) -> list[Region]:
        height, width = pixels.shape[:2]
        return [Region(NO_CLASS, (0, 0, width, height), confidence=float(expit(self.inspector(pixels).risk)))]


def gives_scores(function: Any, pictures: ImageInputs, options: RunOptions) -> bool:
    """Whether a function's answer to the first image is a number, or one for each class."""
    answers = []

    def noting(picture: Array) -> list[Region]:
        answers.append(function(picture))
        return []

    callables.detector(noting, options)(pictures.image_set().first())
    [answer] = answers
    if isinstance(answer, list | tuple):
        return bool(answer) and all(isinstance(item, Real) for item in answer)
    is_array = hasattr(answer, "shape") and hasattr(answer, "dtype")
    return isinstance(answer, Real) or (is_array and tuple(answer.shape[:-1]) in ((), (1,)) and 0 not in answer.shape)


def of_function(function: Any, pictures: ImageInputs, inputs: Inputs, thresholds: Thresholds | None) -> Setup:
    """A function that gives a score which is high for a bad image, or each class's probability."""
    classes = inputs.options.classes
    good = next(iter(inputs.good), None)
    truth = None if inputs.truth is None else read_labels(inputs.truth, replace(inputs.options, classes=()))
    images = pictures.image_set(skip=truth.files if truth else frozenset())
    passing = class_labels.good_class(classes, good, Account()) if classes else None
    name = getattr(function, "__name__", type(function).__name__)
    model = replace(callables.detector(_OneScore(function, len(classes), passing), inputs.model), name=name)

    seen = images.visit(partial(_score_and_fingerprint, model), "Running the model")
    images.require_stated_bits()
    scores = pl.Series([own for own, _ in seen.values()])
    if thresholds is None and not scores.is_between(0, 1).all():
        raise InputError(f"The scores of {name} are no probabilities. Give --confidence, from which it rejects.")
    fingerprints = {image: fingerprint for image, (_, fingerprint) in seen.items()}
    labelled = class_labels.describe(pictures.labelling(), fingerprints, images, classes)
    bad = pl.lit(None, pl.Boolean)
    if labelled.labels.count():
        known = list(classes) or labelled.labels.drop_nulls().unique().sort().to_list()
        bad = pl.lit(labelled.labels != known[_require_good(class_labels.good_class(known, good, Account()), known)])
    scored = _Scored(
        model=model,
        images=images,
        table=labelled.images.table.select("image", "group", bad=bad, score=scores),
        regions=_regions(truth, images, inputs) if truth else {},
    )
    return _set_up(scored, thresholds, inputs.seed)


@dataclass(frozen=True)
class _OneScore:
    """Of several classes, the likeliest bad one is held against the good one, as in an inspector's risk."""

    function: Callable[[Array], object]
    classes: int
    good: int | None

    def __call__(self, picture: Array) -> float:
        scores = np.asarray(as_array(self.function(picture)), dtype=float).ravel()
        if not np.isfinite(scores).all():
            raise InputError("The model gives a score that is no number.")
        if len(scores) == 1:
            return float(scores[0])
        if len(scores) != self.classes or self.good is None:
            raise InputError(
                f"The model gives {len(scores)} scores. Name their classes in order with --classes, "
                "and the one that passes with --good."
            )
        if scores.min() < 0 or abs(scores.sum() - 1) > _ROUNDING:
            raise InputError("The model's scores for the classes are no probabilities. Return their softmax.")
        best_bad = np.delete(scores, self.good).max()
        return float(best_bad / (best_bad + scores[self.good]))


def _score_and_fingerprint(model: Detector, sample: Sample, pixels: Array) -> tuple[float, Array]:
    [marked] = Inference(model)(sample, pixels)
    return score(marked), repeat_shots.fingerprint(pixels)


def _regions(truth: LabelSet, images: ImageSet, inputs: Inputs) -> Mapping[str, list[Region]]:
    good_classes.remove([truth], (), images.account)
    return TrueAreas.from_labels(truth, images, inputs.options).by_image


def _require_good(good: int | None, classes: Sequence[str]) -> int:
    require(good is not None, "--good", f"the one of {listing(classes, 20)} that passes", "missing")
    assert good is not None
    return good


def _set_up(scored: _Scored, thresholds: Thresholds | None, seed: int) -> Setup:
    thresholds = thresholds or _EVEN_ODDS
    require(thresholds.single is not None, "--confidence", "one number, for a classifier", thresholds.typed)
    judge = Judge(model=scored.model, thresholds=thresholds, whole_images=True)
    cases = _cases(scored, judge)
    subject = Subject(
        judge=judge,
        cases=in_turns(cases, seed),
        findings=list(scored.findings),
        misses_of_findings=[_escapes(finding, cases) for finding in scored.findings],
        runs=0,
        classifier=True,
        seed=seed,
        workers=scored.images.workers,
        bits=scored.images.bits,
    )
    point = OperatingPoint(
        iou=judge.iou,
        thresholds=thresholds,
        basis=Basis.STATED,
        overlap="whole images",
        whole_images=True,
        mode="detection",
    )
    return Setup(subject=subject, model=scored.model, point=point, account=scored.images.account)


def _cases(scored: _Scored, judge: Judge) -> list[Case]:
    """The images that have a class. Where none has, those with a true region are the bad ones."""
    require(not scored.images.video, "IMAGES", "a folder of labelled images", "a video")
    table = scored.table
    if not table["bad"].count() and scored.regions:
        table = table.with_columns(bad=pl.col("image").is_in(list(scored.regions)))
    table = table.drop_nulls("bad")
    if not table["bad"].any():
        raise InputError(
            "No image is labelled as bad, so there is nothing to measure. Put the images in folders that are named "
            "after the classes, or give --metadata with --label, or --truth."
        )
    samples = {sample.name: sample for sample in scored.images.samples}
    groups: dict[object, int] = {}
    cases = []
    for name, group_name, bad, confidence in table.rows():
        defects = scored.regions.get(name, []) if bad else []
        marked = [Region(NO_CLASS, (0, 0, 1, 1), confidence=confidence)]
        case = Case(
            sample=structs.replace(samples[name], truth=defects),
            group=groups.setdefault(group_name, len(groups)),
            group_name=str(group_name),
            bad=bad,
            outcome=judge.outcome(marked, defects, size=(1, 1), bad=bad),
        )
        cases.append(case)
    return cases


def _escapes(finding: Finding, cases: Sequence[Case]) -> set[tuple[str, int]]:
    """Its rows are the bad images, in order."""
    if finding.target != "escape":
        return set()
    rows = zip((case for case in cases if case.bad), finding.failed_rows, strict=True)
    return {(case.name, place) for case, covered in rows if covered for place in range(len(case.defects))}
