"""`flawlens probe`."""

import flawlens
from flawlens.arguments import names, require
from flawlens.commands import repeating
from flawlens.commands.call import command, given_arguments, model_options, reader_options
from flawlens.commands.parameters import Channels, Interpolation, Resize
from flawlens.commands.predict import predict
from flawlens.commands.prepare import prepare
from flawlens.inputs import (
    Confidence,
    FilePath,
    ImagesLike,
    LabelsLike,
    ModelLike,
    Names,
    NetworkLike,
    Numbers,
    TableLike,
    Workers,
)
from flawlens.labels.thresholds import Thresholds
from flawlens.options import Crowd, DateOrder, Decimal, Decode, Unlabelled

_QUESTIONS = ("causes", "tolerances", "cures")
_FEWEST_RUNS = 300


@command
def probe(
    model: ModelLike | NetworkLike,
    images: ImagesLike,
    truth: LabelsLike | None = None,
    *,
    confidence: Confidence | None = None,
    iou: float = 0.1,
    only: Names = (),
    runs: int = 12_000,
    margin: float = 0.05,
    metadata: TableLike | None = None,
    group: str | None = None,
    label: str | None = None,
    good: Names = (),
    out: FilePath | None = None,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
    classes: Names = (),
    mean: Numbers | None = None,
    std: Numbers | None = None,
    size: str | None = None,
    resize: Resize | None = None,
    interpolation: Interpolation | None = None,
    crop: float | None = None,
    channels: Channels | None = None,
    output: str | None = None,
    decode: Decode | None = None,
    steps: Names = (),
    scale: float = 1.0,
    tile: str | int | None = None,
    flips: bool = False,
    min_area: float = 0.0,
    class_offset: int | None = None,
    class_field: str = "",
    stroke: float = 5.0,
    crowd: Crowd = "auto",
    unlabelled: Unlabelled = "auto",
    background: str | int | None = None,
    split: str | None = None,
    as_is: bool = False,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Experiments":
    """Experiment on a model: why it misses, what the camera can get away with, and what helps today.

    Parameters
    ----------
    model
        A detector's ONNX file, an inspector, or a classifier as audit takes it. In Python, also a function of an image.
    images
        Folder of images that the model did not train on. For a classifier, folders named after the classes give the
        labels.
    truth
        The true labels, in any supported format. A classifier needs them only for its causes.
    confidence
        Keep predictions that score this or more. For a threshold per class and one for the rest, write
        crack=0.3,0.5. By default a detector gets the value with the best F1 on this data, and a classifier 0.5.
    only
        Ask only some of causes, tolerances and cures, with commas between. They then get all the runs.
    runs
        The most runs of the model on edited images. More give closer bounds, and fewer are quicker.
    margin
        Within a tolerance, misses and false rejects rise by less than this: 0.05 is 5 percentage points.
    good
        Classes that are no defect, with commas between. By default those called OK, good or the like.

    Returns
    -------
    Experiments
        Its `causes`, `tolerances` and `cures`, and a row for each edit in `trials`.

    Examples
    --------
    A detector that marks all that is darker than 100 cannot bear much more light:

    >>> import numpy as np
    >>> import flawlens
    >>> images = {f"part{n}": np.random.default_rng(n).integers(150, 170, (32, 32), np.uint8) for n in range(12)}
    >>> for plate in images.values():
    ...     plate[10:20, 10:20] = 80
    >>> truth = {name: [{"label": "dent", "box": [10, 10, 10, 10]}] for name in images}
    >>> result = flawlens.probe(lambda pixels: pixels < 100, images, truth, only="tolerances")
    >>> exposure = result.tolerances["exposure"]
    >>> exposure.high, exposure.narrow
    (1.2, True)
    """
    questions = names(only) or _QUESTIONS
    require(set(questions) <= set(_QUESTIONS), "--only", "some of causes, tolerances and cures", ",".join(questions))
    require(runs >= _FEWEST_RUNS, "--runs", f"{_FEWEST_RUNS} or more", runs)
    require(0 < margin < 1, "--margin", "a share between 0 and 1, such as 0.05 for 5 points", margin)
    from flawlens.detection.operating_point import Criteria
    from flawlens.detection.reading import Inputs
    from flawlens.experiments import opening, probing
    from flawlens.experiments.commands import Commands

    criteria = Criteria(iou=iou, thresholds=Thresholds.parse(confidence, "--confidence"))
    inputs = Inputs(
        images=images,
        truth=truth,
        options=reader_options(),
        model=model_options(),
        metadata=metadata,
        group=group,
        good=names(good),
        seed=seed,
        workers=workers,
    )
    setup = opening.set_up(model, images, inputs, criteria, opening.ClassifierSettings(label=label, crop=crop))
    given = given_arguments()
    commands = Commands(
        setup=setup,
        predict=lambda changed: repeating.line(predict, {**given, **changed}),
        prepare=lambda changed: repeating.line(prepare, {**given, **changed}),
    )
    result = probing.probe(setup, probing.ProbeOptions(questions=questions, runs=runs, margin=margin), commands)
    result.save(out)
    return result
