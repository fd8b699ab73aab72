"""The work of `audit`."""

from dataclasses import replace

from flawlens.classifier import user_model
from flawlens.classifier.audit_result import Audit, Command
from flawlens.classifier.inspection import Inspection
from flawlens.classifier.judging import Auditor
from flawlens.classifier.options import ImageInputs, ModelOptions
from flawlens.classifier.true_areas import TrueAreas
from flawlens.imaging.samples import Region
from flawlens.inputs import LabelsLike, NetworkLike
from flawlens.labels.recognise import read_labels
from flawlens.models.model import Inference
from flawlens.output import check_ahead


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
) -> Audit:
    # --classes names the model's outputs, which are not the classes of the masks.
    truth = None if masks is None else read_labels(masks, replace(inputs.reader, classes=()), inputs.workers)
    images = inputs.image_set(skip=truth.files if truth else frozenset())
    loaded = user_model.load(model, description, images.first(), images.account)
    inspector = loaded.inspector
    check_ahead(classes=inspector.card.classes)

    areas = TrueAreas(everywhere=Region("", region) if region else None)
    if truth:
        areas = TrueAreas.from_labels(truth, images, inputs.reader)
    classify = Inference(inspector, loaded.assumptions)
    inspection = Inspection(classify=classify, recipe=inspector.card.recipe, measure=True, areas=areas)
    auditor = Auditor(
        command=Command.AUDIT, inspector=inspector, inspection=inspection, images=images, unseen=unseen, seed=seed
    )
    result = auditor.run(inputs.labelling())
    if not export:
        return result
    if loaded.blueprint and images.deep:  # only the pass has shown that the file needs a scale
        inspector = loaded.blueprint.build(bits=images.bits)
    return replace(result, export=inspector.graph.data)
