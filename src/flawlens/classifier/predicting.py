"""The work of `predict`. It needs ONNX Runtime alone."""

from dataclasses import replace
from pathlib import Path

from flawlens import output
from flawlens.classifier.audit_result import Audit, Command
from flawlens.classifier.inspection import Inspection, keeps_fine_heat
from flawlens.classifier.inspector import Inspector
from flawlens.classifier.judging import Auditor
from flawlens.classifier.options import ImageInputs
from flawlens.inputs import FilePath
from flawlens.models.model import Inference


def predict(model: FilePath, inputs: ImageInputs, *, overlays: bool, out: FilePath | None) -> Audit:
    """It saves its own results, since the overlays are written during the pass."""
    inspector = Inspector.load(Path(model))
    images = inputs.image_set()
    labelling = inputs.labelling()
    inspection = Inspection(
        classify=Inference(inspector), recipe=inspector.card.recipe, fine_heat=keeps_fine_heat(images)
    )
    auditor = Auditor(command=Command.PREDICT, inspector=inspector, inspection=inspection, images=images)
    if out is None:
        return auditor.run(labelling)
    with output.staged(Path(out), output.current_job.get()) as folder:
        if overlays:
            paths = output.picture_names([sample.name for sample in images.samples], ".jpg")
            inspection = replace(inspection, overlay_folder=folder / "overlays", overlay_paths=paths)
        result = replace(auditor, inspection=inspection).run(labelling)
        result.write(folder)
    return result
