"""`flawlens compare`."""

from collections.abc import Sequence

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
    SeveralConfidences,
    SeveralModels,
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
    candidate: LabelsLike | ModelLike | SeveralModels | None = None,
    *,
    iou: float = 0.1,
    confidence: Confidence | None = None,
    candidate_confidence: Confidence | SeveralConfidences | None = None,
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
) -> "flawlens.Comparison | flawlens.Shortlist":
    """Compare a new model, or several, with the old one, defect by defect.

    Parameters
    ----------
    predictions
        The old model's predictions, or its ONNX file.
    candidate
        The new model's predictions on the same images, or its ONNX file. Repeat it for up to 10 models; in Python,
        give a list.
    confidence
        Keep predictions that score this or more. For a threshold per class and one for the rest, write
        crack=0.3,0.5. By default the old model gets its best, and the new one that with as many false rejects.
    candidate_confidence
        The new model's threshold, where it differs from --confidence. With several models, give one for all or
        repeat it for each.
    fail_on_regression
        Exit with 1 if a new model is worse, overall, in a class or on a slice, or if the data is too little to tell.
    good
        Classes that are no defect, with commas between. By default those called OK, good or the like; none for none.

    Returns
    -------
    Comparison or Shortlist
        Its `verdict`, the changes in its `regression`, its `findings` and its table of `defects`. For several new
        models, a Shortlist has one of these for each in `candidates`.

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
    from flawlens.detection import comparison, loading, regression
    from flawlens.detection.operating_point import Criteria
    from flawlens.detection.reading import Inputs
    from flawlens.detection.shortlist import Shortlist
    from flawlens.labels.sources import several

    require(predictions is not None, "--predictions", "a file or a folder", "missing")
    require(candidate is not None, "--candidate", "a file or a folder", "missing")
    assert predictions is not None
    sources = several.apart(candidate)
    most = regression.MOST_CANDIDATES
    require(len(sources) <= most, "--candidate", f"given at most {most} times", len(sources))
    thresholds = Thresholds.parse(confidence, "--confidence")
    inputs = Inputs(
        images=images,
        truth=truth,
        options=reader_options(),
        model=model_options(predictions, *sources),
        metadata=metadata,
        group=group,
        part=part,
        good=names(good),
        no_images=no_images,
        seed=seed,
        workers=workers,
    )
    if any(map(is_model, sources)):
        inputs = loading.without_background(inputs)
    stated = _for_each(candidate_confidence, len(sources))
    candidates = [
        comparison.Candidate(source, Thresholds.parse(own, "--candidate-confidence") or thresholds)
        for source, own in zip(sources, stated, strict=True)
    ]
    criteria = Criteria(iou=iou, thresholds=thresholds, mode=mode)
    options = comparison.CompareOptions(
        gated=fail_on_regression,
        mm_per_pixel=mm_per_pixel,
        prepare_command=None if no_images else command_line(reader_options()),
    )
    each = comparison.build(inputs, predictions=predictions, candidates=candidates, criteria=criteria, options=options)
    result = each[0] if len(each) == 1 else Shortlist(candidates=each)
    result.save(out)
    return result


def _for_each(given: Confidence | SeveralConfidences | None, candidates: int) -> list[Confidence | None]:
    stated = [given] if isinstance(given, str) or not isinstance(given, Sequence) else list(given)
    expected = "given once, or once for each --candidate"
    require(len(stated) in (1, candidates), "--candidate-confidence", expected, f"{len(stated)} for {candidates}")
    return [*stated] * (candidates // len(stated))
