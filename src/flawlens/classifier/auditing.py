"""The work of `audit`."""

from dataclasses import replace

from flawlens.classifier import gating, user_model
from flawlens.classifier.audit_result import Audit, Command
from flawlens.classifier.familiar import Familiar
from flawlens.classifier.inspection import Inspection, keeps_fine_heat
from flawlens.classifier.judging import Auditor
from flawlens.classifier.networks.assembly import with_card
from flawlens.classifier.options import ImageInputs, ModelOptions
from flawlens.classifier.true_areas import TrueAreas
from flawlens.errors import InputError
from flawlens.findings.limits import ErrorLimits
from flawlens.imaging.samples import Region
from flawlens.inputs import LabelsLike, NetworkLike
from flawlens.labels.recognise import read_labels
from flawlens.models.model import Inference
from flawlens.output import check_ahead

_NO_GATE = ErrorLimits()
_KEEPS_ITS_GUARD = (
    "The model is an inspector already, so no guard is fitted on these images. "
    "For that, export the network that it was made from."
)


def audit(
    model: NetworkLike,
    inputs: ImageInputs,
    description: ModelOptions,
    *,
    masks: LabelsLike | None,
    region: tuple[int, int, int, int] | None,
    unseen: bool,
    export: bool,
    seed: int,
    limits: ErrorLimits = _NO_GATE,
) -> Audit:
    # --classes names the model's outputs, which are not the classes of the masks.
    truth = None if masks is None else read_labels(masks, replace(inputs.reader, classes=()), inputs.workers)
    images = inputs.image_set(skip=truth.files if truth else frozenset())
    loaded = user_model.load(model, description, images.first(), images.account)
    inspector = loaded.inspector
    check_ahead(classes=inspector.card.classes)
    if limits and inspector.card.good is None:
        raise InputError("--max-escape and --max-false-reject need to know which class passes. Name it with --good.")

    areas = TrueAreas(everywhere=Region("", region) if region else None)
    if truth:
        areas = TrueAreas.from_labels(truth, images, inputs.reader)
    classify = Inference(inspector, loaded.assumptions)
    inspection = Inspection(
        classify=classify, recipe=inspector.card.recipe, fine_heat=keeps_fine_heat(images), measure=True, areas=areas
    )
    auditor = Auditor(
        command=Command.AUDIT, inspector=inspector, inspection=inspection, images=images, unseen=unseen, seed=seed
    )
    inspected, labelled = auditor.inspect(inputs.labelling())
    if limits and not labelled.has_label.any():
        raise InputError("A gate needs labels. Put the images in a folder per class, or name a column with --label.")
    result = replace(auditor.judge(inspected, labelled), limits=limits)
    if not export:
        return result
    if loaded.blueprint:
        answers = [image.classification for image in inspected]
        inspector = Familiar(loaded.blueprint, answers, labelled, images).inspector()
    else:
        images.account.add(_KEEPS_ITS_GUARD, warning=True)
    if limits:
        inspector = with_card(inspector, target=gating.target(limits, result.gate))
    return replace(result, export=inspector.graph.data)
