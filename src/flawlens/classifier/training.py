"""From labelled images to an inspector, with its figures on groups that it did not learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from flawlens import output
from flawlens.classifier import class_labels, selection, splitting, user_model
from flawlens.classifier.audit_result import Command
from flawlens.classifier.class_labels import Labelling
from flawlens.classifier.cross_fitting import CrossFitting
from flawlens.classifier.inspection import InspectedImage, Inspection
from flawlens.classifier.inspector import Card, Inspector
from flawlens.classifier.judging import Auditor
from flawlens.classifier.networks.assembly import Blueprint
from flawlens.classifier.networks.stage_names import NETWORK
from flawlens.classifier.options import ImageInputs, ModelOptions, TrainingOptions
from flawlens.classifier.splitting import TrainingSplit
from flawlens.classifier.train_result import Trained
from flawlens.classifier.train_sections import FineTuningRecord
from flawlens.classifier.verdicts import Verdicts
from flawlens.errors import InputError
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.repeat_shots import fingerprint
from flawlens.imaging.samples import Sample
from flawlens.inputs import NetworkLike
from flawlens.models.assumptions import Assumptions
from flawlens.models.model import Inference, Model
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads


@dataclass(frozen=True, kw_only=True)
class FirstStage:
    """The network that is shipped, and those that stand in for it on the images that it learnt from."""

    blueprint: Blueprint
    assumptions: Assumptions = field(default_factory=Assumptions)
    held_out: Mapping[str, Inspector] = field(default_factory=dict)  #: by image
    fine_tuning: FineTuningRecord | None = None


def with_own_network(
    model: NetworkLike, inputs: ImageInputs, description: ModelOptions, options: TrainingOptions
) -> Trained:
    """Fit only the second stage and the band."""
    images = inputs.image_set()
    labelling = inputs.labelling()
    loaded = user_model.load(model, description, images.first(), images.account)
    if loaded.blueprint is None:
        raise InputError(f"{model}: it is an inspector already. Give the network that it was made from.")
    require_good_class(loaded.blueprint.card, options)
    split, _ = read(images, labelling, description.classes, options)
    return finish(FirstStage(blueprint=loaded.blueprint, assumptions=loaded.assumptions), images, split, options)


def require_good_class(card: Card, options: TrainingOptions) -> None:
    if card.good is None and (options.limits or options.review):
        raise InputError(
            "--max-escape, --max-false-reject and --review need to know which class passes. Name it with --good."
        )


def read(
    images: ImageSet,
    labelling: Labelling,
    classes: Sequence[str],
    options: TrainingOptions,
    resize: Model[Array] | None = None,
) -> tuple[TrainingSplit, list[Array]]:
    """The split and, given `resize`, each image that is learnt from at the network's size."""
    visited = images.visit(partial(_fingerprint_and_resize, resize=resize), "Reading")
    fingerprints = {name: image_fingerprint for name, (image_fingerprint, _) in visited.items()}
    resized = {name: pixels for name, (_, pixels) in visited.items() if pixels is not None}
    labelled = class_labels.describe(labelling, fingerprints, images, classes)
    classes = splitting.classes_of(labelled, classes)
    if options.unseen:
        images.require_stated_bits()
    if options.unseen == "all":
        class_labels.refuse_training_folders(visited)
    output.check_ahead(classes=classes)
    split = splitting.split(labelled, classes, labelling.metadata, options, images.account)
    class_labels.warn_of_guessed_groups(labelled, images.account)
    return split, [resized[name] for name in split.learning.names if name in resized]


def _fingerprint_and_resize(_: Sample, pixels: Array, resize: Model[Array] | None) -> tuple[Array, Array | None]:
    return fingerprint(pixels), resize(pixels) if resize else None


def finish(first: FirstStage, images: ImageSet, split: TrainingSplit, options: TrainingOptions) -> Trained:
    """Choose the second stage and the band, from scores of images that their networks did not train on."""
    card = first.blueprint.card
    classify = Inference(first.blueprint.build(), first.assumptions, first.held_out)
    inspection = Inspection(classify=classify, recipe=card.recipe, measure=True)
    inspected = list(images.revisit(inspection, split.learning.names, "Judging held-out images").values())

    fitting = _cross_fitting(inspected, split, card, options.seed)
    candidates = selection.compare(fitting.every_stage(threads(images.workers)))
    tuning = selection.StageTuning(stage=options.stage, max_escape=options.limits.max_escape, review=options.review)
    stage, band = tuning.choose(candidates)
    inspector = first.blueprint.build(
        None if stage == NETWORK else fitting.fit(stage).nodes,
        stage=stage,
        band=band,
        bits=images.bits if images.deep else None,
        brightness=_usual_brightness(inspected),
    )

    inspection = replace(inspection, classify=replace(classify, model=inspector))
    auditor = Auditor(
        command=Command.TRAIN, inspector=inspector, inspection=inspection, images=images, unseen=True, seed=options.seed
    )
    verdicts, sent = tuning.judged_apart(candidates, split.fold)
    held_out = auditor.judge(_with_verdicts(inspected, verdicts, sent), split.learning)
    tested = None
    if split.test:
        on_test = images.revisit(inspection, split.test.names, "Testing")
        tested = auditor.judge(list(on_test.values()), split.test)
    return Trained(
        held_out=held_out,
        tested=tested,
        candidates=candidates,
        fold=split.fold,
        limits=options.limits,
        fine_tuning=first.fine_tuning,
    )


def _cross_fitting(inspected: Sequence[InspectedImage], split: TrainingSplit, card: Card, seed: int) -> CrossFitting:
    answers = [image.classification for image in inspected]
    network = Verdicts(
        labels=split.labels,
        predicted=np.array([answer.predicted for answer in answers]),
        risk=np.array([answer.risk for answer in answers], np.float32),
        group=split.learning.images.group,
        good=card.good,
    )
    return CrossFitting(
        network=network,
        scores=np.array([answer.scores for answer in answers], np.float32),
        red_ratio=np.array([answer.red_ratio for answer in answers], np.float32),
        fold=split.fold,
        card=card,
        seed=seed,
    )


def _usual_brightness(inspected: Sequence[InspectedImage]) -> tuple[float, float]:
    """From halfway between black and the darkest image, to halfway between the brightest and white."""
    levels = [image.classification.brightness for image in inspected]
    return min(levels) / 2, (max(levels) + 255) / 2


def _with_verdicts(inspected: Sequence[InspectedImage], verdicts: Verdicts, sent: Array) -> list[InspectedImage]:
    """The images, with these verdicts in place of the network's."""
    changed = []
    for row, image in enumerate(inspected):
        classification = replace(
            image.classification,
            predicted=int(verdicts.predicted[row]),
            risk=float(verdicts.risk[row]),
            review=bool(sent[row]),
        )
        changed.append(replace(image, classification=classification))
    return changed
