"""From labelled images to an inspector, with its figures on groups that it did not learn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from flawlens import output
from flawlens.classifier import class_labels, gating, selection, splitting, user_model
from flawlens.classifier.audit_result import Command
from flawlens.classifier.class_labels import Labelling
from flawlens.classifier.cross_fitting import CrossFitting
from flawlens.classifier.familiar import Familiar
from flawlens.classifier.inspection import Appearance, InspectedImage, Inspection, keeps_fine_heat
from flawlens.classifier.inspector import Card, Classification
from flawlens.classifier.judging import Auditor
from flawlens.classifier.networks.assembly import Blueprint, with_card
from flawlens.classifier.networks.stage_names import NETWORK
from flawlens.classifier.options import ImageInputs, ModelOptions, TrainingOptions
from flawlens.classifier.splitting import TrainingSplit
from flawlens.classifier.train_result import Trained
from flawlens.classifier.train_sections import LearningRecord
from flawlens.classifier.verdicts import Verdicts
from flawlens.errors import InputError
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.inputs import NetworkLike
from flawlens.models.assumptions import Assumptions
from flawlens.models.model import Inference, Model
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each, threads


@dataclass(frozen=True, kw_only=True)
class FirstStage:
    """The network that is shipped, and those that stand in for it on the images that it learnt from."""

    blueprint: Blueprint
    assumptions: Assumptions = field(default_factory=Assumptions)
    held_out: Mapping[str, Model[Classification]] = field(default_factory=dict)  #: by image
    recall: Callable[[str], Classification] | None = None  #: their answer by an image's name, without decoding it
    shares_layers: bool = True  #: those differ from it only in their last layer
    record: LearningRecord | None = None

    @cached_property
    def classify(self) -> Inference[Classification]:
        return Inference(self.blueprint.draft, self.assumptions)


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
    split = read(images, labelling, description.classes, options)
    return finish(FirstStage(blueprint=loaded.blueprint, assumptions=loaded.assumptions), images, split, options)


def require_good_class(card: Card, options: TrainingOptions) -> None:
    if card.good is None and (options.limits or options.review):
        raise InputError(
            "--max-escape, --max-false-reject and --review need to know which class passes. Name it with --good."
        )


def read(images: ImageSet, labelling: Labelling, classes: Sequence[str], options: TrainingOptions) -> TrainingSplit:
    appearances = images.visit(Appearance.of, "Reading")
    fingerprints = {name: appearance.fingerprint for name, appearance in appearances.items()}
    labelled = class_labels.describe(labelling, fingerprints, images, classes)
    classes = splitting.classes_of(labelled, classes)
    if options.unseen:
        images.require_stated_bits()
    if options.unseen == "all":
        class_labels.refuse_training_folders(fingerprints)
    output.check_ahead(classes=classes)
    split = splitting.split(labelled, appearances, classes, labelling.metadata, options, images.account)
    class_labels.warn_of_guessed_groups(labelled, images.account)
    return split


def finish(first: FirstStage, images: ImageSet, split: TrainingSplit, options: TrainingOptions) -> Trained:
    """Choose the second stage and the band, from scores of images that their networks did not train on."""
    card = first.blueprint.card
    classify = replace(first.classify, held_out=first.held_out)
    inspection = Inspection(classify=classify, recipe=card.recipe, fine_heat=keeps_fine_heat(images))
    by_name = _with_appearances(_held_out(first, inspection, images, split.learning.names), split)
    inspected = list(by_name.values())
    familiar = _familiar(first, by_name, images, split)

    fitting = _cross_fitting(inspected, split, card, options.seed)
    candidates = selection.compare(fitting.every_stage(threads(images.workers)))
    tuning = selection.StageTuning(stage=options.stage, max_escape=options.limits.max_escape, review=options.review)
    stage, band = tuning.choose(candidates)
    inspector = familiar.inspector(None if stage == NETWORK else fitting.fit(stage).nodes, stage=stage, band=band)

    inspection = replace(inspection, classify=replace(classify, model=inspector))
    auditor = Auditor(
        command=Command.TRAIN, inspector=inspector, inspection=inspection, images=images, unseen=True, seed=options.seed
    )
    verdicts, sent = tuning.judged_apart(candidates, split.fold)
    novelty = familiar.held_out_novelty(split.learning.names)
    held_out = auditor.judge(_with_verdicts(inspected, verdicts, sent, novelty), split.learning)
    tested = None
    if split.test:
        on_test = _with_appearances(images.revisit(inspection, split.test.names, "Testing"), split)
        tested = auditor.judge(list(on_test.values()), split.test)
    trained = Trained(
        held_out=held_out,
        tested=tested,
        candidates=candidates,
        fold=split.fold,
        limits=options.limits,
        record=first.record,
    )
    return _with_target(trained) if options.limits else trained


def _held_out(
    first: FirstStage, inspection: Inspection, images: ImageSet, names: Sequence[str]
) -> dict[str, InspectedImage]:
    step = "Judging held-out images"
    if not (recall := first.recall):
        return images.revisit(inspection, names, step)
    answers = each(lambda name: inspection.kept(recall(name)), names, threads(images.workers), step)
    return {name: InspectedImage(classification=answer) for name, answer in zip(names, answers, strict=True)}


def _with_appearances(inspected: Mapping[str, InspectedImage], split: TrainingSplit) -> dict[str, InspectedImage]:
    return {name: replace(image, appearance=split.appearances[name]) for name, image in inspected.items()}


def _familiar(
    first: FirstStage, judged: Mapping[str, InspectedImage], images: ImageSet, split: TrainingSplit
) -> Familiar:
    """The guard is fitted on the layers of the network that is shipped, which those of the folds may not share."""
    answers = {name: image.classification for name, image in judged.items()} if first.shares_layers else {}
    lacking = [name for name in split.familiar.names if name not in answers]
    if lacking:
        answers |= images.revisit(partial(_without_heatmap, first.classify), lacking, "Fitting the guard")
    return Familiar(first.blueprint, [answers[name] for name in split.familiar.names], split.familiar, images)


def _without_heatmap(classify: Inference[Classification], sample: Sample, pixels: Array) -> Classification:
    return replace(classify(sample, pixels), heatmap=np.empty(0))


def _with_target(trained: Trained) -> Trained:
    inspector = with_card(trained.held_out.inspector, target=gating.target(trained.limits, trained.gate))
    tested = trained.tested and replace(trained.tested, inspector=inspector)
    return replace(trained, held_out=replace(trained.held_out, inspector=inspector), tested=tested)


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


def _with_verdicts(
    inspected: Sequence[InspectedImage], verdicts: Verdicts, sent: Array, novelty: Array
) -> list[InspectedImage]:
    """The images, with these verdicts in place of the network's."""
    changed = []
    for row, image in enumerate(inspected):
        classification = replace(
            image.classification,
            predicted=int(verdicts.predicted[row]),
            risk=float(verdicts.risk[row]),
            review=bool(sent[row] or novelty[row] > 1),
            novelty=float(novelty[row]),
        )
        changed.append(replace(image, classification=classification))
    return changed
