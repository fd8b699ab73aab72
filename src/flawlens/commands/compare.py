"""`flawlens compare`."""

import flawlens
from flawlens.arguments import names, require
from flawlens.commands.call import command, model_options, reader_options
from flawlens.commands.parameters import Channels, Interpolation, Resize
from flawlens.commands.prepare import command_line
from flawlens.detection.choices import Mode
from flawlens.inputs import (
    Confidence,
    FilePath,
    ImagesLike,
    LabelsLike,
    ModelLike,
    Names,
    Numbers,
    TableLike,
    Workers,
    is_model,
)
from flawlens.labels.thresholds import Thresholds
from flawlens.options import Crowd, DateOrder, Decimal, Decode, Unlabelled


@command
def compare(
    images: ImagesLike | None = None,
    truth: LabelsLike | None = None,
    predictions: LabelsLike | ModelLike | None = None,
    candidate: LabelsLike | ModelLike | None = None,
    *,
    iou: float = 0.1,
    confidence: Confidence | None = None,
    candidate_confidence: Confidence | None = None,
    fail_on_regression: bool = False,
    metadata: TableLike | None = None,
    group: str | None = None,
    part: str | None = None,
    good: Names = (),
    mm_per_pixel: float | None = None,
    out: FilePath | None = None,
    mode: Mode = "joint",
    no_images: bool = False,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    size: str | None = None,
    resize: Resize | None = None,
    interpolation: Interpolation | None = None,
    channels: Channels | None = None,
    output: str | None = None,
    decode: Decode | None = None,
    steps: Names = (),
    scale: float = 1.0,
    tile: str | int | None = None,
    flips: bool = False,
    min_area: float = 0.0,
    classes: Names = (),
    class_offset: int | None = None,
    class_field: str = "",
    stroke: float = 5.0,
    crowd: Crowd = "auto",
    unlabelled: Unlabelled = "auto",
    background: str | int | None = None,
    split: str | None = None,
    as_is: bool = False,
    image_size: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Comparison":
    """Compare a new model with the old one, defect by defect.

    Parameters
    ----------
    predictions
        The old model's predictions, or its ONNX file.
    candidate
        The new model's predictions on the same images, or its ONNX file.
    confidence
        Keep predictions that score this or more. For a threshold per class and one for the rest, write
        crack=0.3,0.5. By default the old model gets its best, and the new one that with as many false rejects.
    candidate_confidence
        The new model's threshold, where it differs from --confidence.
    fail_on_regression
        Exit with 1 if the new model is worse, overall, in a class or on a slice, or if the data is too little to tell.
    good
        Classes that are no defect, with commas between. By default those called OK, good or the like; none for none.

    Returns
    -------
    Comparison
        Its `verdict`, the changes in its `regression`, its `findings` and its table of `defects`.

    Examples
    --------
    >>> import flawlens
    >>> truth = [{"image": f"{n}.png", "label": "dent", "box": [50, 50, 5 + n, 30]} for n in range(60)]
    >>> result = flawlens.compare(truth=truth, predictions=truth, candidate=truth[::2], no_images=True)
    >>> result.verdict
    'The new model is worse on escapes without luck and misses'
    >>> len(result.defects.filter(change="newly_missed"))
    30
    """
    from flawlens.detection import comparison, loading
    from flawlens.detection.operating_point import Criteria
    from flawlens.detection.reading import Inputs

    require(predictions is not None, "--predictions", "a file or a folder", "missing")
    require(candidate is not None, "--candidate", "a file or a folder", "missing")
    assert predictions is not None and candidate is not None
    thresholds = Thresholds.parse(confidence, "--confidence")
    inputs = Inputs(
        images=images,
        truth=truth,
        options=reader_options(),
        model=model_options(predictions, candidate),
        metadata=metadata,
        group=group,
        part=part,
        good=names(good),
        no_images=no_images,
        seed=seed,
        workers=workers,
    )
    if is_model(candidate):
        inputs = loading.without_background(inputs)
    criteria = Criteria(iou=iou, thresholds=thresholds, mode=mode)
    options = comparison.CompareOptions(
        candidate_thresholds=Thresholds.parse(candidate_confidence, "--candidate-confidence") or thresholds,
        gated=fail_on_regression,
        mm_per_pixel=mm_per_pixel,
        prepare_command=None if no_images else command_line(reader_options()),
    )
    result = comparison.build(inputs, predictions=predictions, candidate=candidate, criteria=criteria, options=options)
    result.save(out)
    return result
