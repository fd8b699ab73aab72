"""`flawlens compare`."""

from typing import TYPE_CHECKING

from flawlens.arguments import require
from flawlens.commands.parameters import (
    Crowd,
    DateOrder,
    Decimal,
    Folder,
    Mode,
    Names,
    Source,
    Unlabelled,
    Workers,
    command,
    reader_options,
)

if TYPE_CHECKING:
    from flawlens.workflows.detection.comparison import Comparison


@command
def compare(
    images: Source = None,
    truth: Source = None,
    predictions: Source = None,
    candidate: Source = None,
    *,
    iou: float = 0.1,
    confidence: float | None = None,
    candidate_confidence: float | None = None,
    fail_on_regression: bool = False,
    metadata: Source = None,
    group: str | None = None,
    mm_per_pixel: float | None = None,
    out: Folder = None,
    mode: Mode = "joint",
    no_images: bool = False,
    seed: int = 0,
    workers: Workers = None,
    cluster: str | None = None,
    classes: Names = (),
    class_offset: int | None = None,
    class_field: str = "",
    stroke: float = 5.0,
    crowd: Crowd = "auto",
    unlabelled: Unlabelled = "auto",
    image_size: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "Comparison":
    """Compare a new model with the old one, defect by defect.

    Parameters
    ----------
    predictions
        The old model's predictions.
    candidate
        The new model's predictions on the same images.
    confidence
        Keep predictions that score this or more. By default each model gets its best threshold from other groups.
    candidate_confidence
        The new model's threshold, where it differs from --confidence.
    fail_on_regression
        Exit with 1 if the new model is significantly worse, overall or on a slice.
    """
    options = reader_options(locals())
    from flawlens.workflows.detection import assessment, comparison, loading

    for option, source in (("--predictions", predictions), ("--candidate", candidate)):
        require(source is not None, option, "a file or a folder", "missing")
    inputs = loading.Inputs(images, truth, metadata, group, no_images, bits, options, workers)
    old = assessment.assess(inputs, predictions, iou, confidence, mode, mm_per_pixel, seed)
    stated = confidence if candidate_confidence is None else candidate_confidence
    result = comparison.build(old, candidate, stated, fail_on_regression)
    result.save(out, [images, truth, predictions, candidate, metadata])
    return result
