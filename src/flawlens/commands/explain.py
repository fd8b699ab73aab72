"""`flawlens explain`."""

import flawlens
from flawlens.arguments import names, require
from flawlens.commands import repeating
from flawlens.commands.call import command, given_arguments, model_options, reader_options
from flawlens.commands.parameters import Channels, Interpolation, Resize
from flawlens.commands.prepare import command_line
from flawlens.commands.probe import probe
from flawlens.detection.choices import Mode, PodSize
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
def explain(
    images: ImagesLike | None = None,
    truth: LabelsLike | None = None,
    predictions: LabelsLike | ModelLike | None = None,
    *,
    iou: float = 0.1,
    confidence: Confidence | None = None,
    metadata: TableLike | None = None,
    group: str | None = None,
    part: str | None = None,
    good: Names = (),
    max_escape: float | None = None,
    max_false_reject: float | None = None,
    mm_per_pixel: float | None = None,
    pod_size: PodSize = "area",
    pool: ImagesLike | None = None,
    pool_truth: LabelsLike | None = None,
    pool_predictions: LabelsLike | None = None,
    out: FilePath | None = None,
    mode: Mode = "joint",
    no_images: bool = False,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
    grid: bool = False,
    max_depth: int | None = None,
    min_split: int = 2,
    min_leaf: int = 1,
    feature_groups: Names = ("colour", "shape", "meta"),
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
) -> "flawlens.Explanation":
    """Find which defects a detector gets wrong, and why.

    Parameters
    ----------
    good
        Classes that are no defect, with commas between. By default those called OK, good or the like; none for none.
    max_escape
        Exit with 1 unless at most this share of bad parts escapes at --confidence, with 95% confidence.
        Without --confidence, the highest threshold that meets it is taken.
    pod_size
        The size against which the probability of detection is fitted.
    pool
        Folder of training or unlabelled images. pool.csv lists those that fit each finding, to label or to train on.
    pool_truth
        The pool's labels, where --truth does not have them as its train split.
    pool_predictions
        The model's predictions on an unlabelled pool, where --predictions is not the model itself.
    grid
        Also give the forest's learning score for each setting of the paper's Table V.
    max_depth
        Deepest level of the forest's trees; by default unlimited.
    min_split
        Fewest defects in a node that the forest splits.
    min_leaf
        Fewest defects in a leaf of the forest.
    feature_groups
        Characteristics that the forest uses: colour, shape, meta.

    Returns
    -------
    Explanation
        Its `counts`, its `findings`, which print as sentences, its table of `defects` and its `sign_off`.

    Examples
    --------
    A detector that finds only the dents that are over 20 pixels wide:

    >>> import flawlens
    >>> truth = [{"image": f"{n}.png", "label": "dent", "box": [50, 50, 5 + n % 40, 30]} for n in range(200)]
    >>> found = [dent for dent in truth if dent["box"][2] > 20]
    >>> result = flawlens.explain(truth=truth, predictions=found, no_images=True)
    >>> result.counts["missed"]
    80
    >>> finding = result.findings[0]
    >>> finding.target, finding.rows, finding.failures
    ('missed', 80, 80)
    """
    from flawlens.detection import explanation
    from flawlens.detection.operating_point import Criteria
    from flawlens.detection.pool_images import PoolSource
    from flawlens.detection.reading import Inputs
    from flawlens.findings.forest import ForestSettings
    from flawlens.findings.limits import ErrorLimits

    require(predictions is not None, "--predictions", "a file, a folder or a model", "missing")
    assert predictions is not None
    has_pool_labels = pool_truth is not None or pool_predictions is not None
    require(pool is not None or not has_pool_labels, "--pool", "the folder of the pool's images", "missing")
    criteria = Criteria(iou=iou, thresholds=Thresholds.parse(confidence, "--confidence"), mode=mode)
    inputs = Inputs(
        images=images,
        truth=truth,
        options=reader_options(),
        model=model_options(predictions),
        metadata=metadata,
        group=group,
        part=part,
        good=names(good),
        no_images=no_images,
        seed=seed,
        workers=workers,
    )
    options = explanation.ExplainOptions(
        limits=ErrorLimits(max_escape=max_escape, max_false_reject=max_false_reject),
        forest=ForestSettings(
            max_depth=max_depth, min_split=min_split, min_leaf=min_leaf, groups=tuple(names(feature_groups))
        ),
        grid=grid,
        pod_size=pod_size,
        mm_per_pixel=mm_per_pixel,
        prepare_command=None if no_images else command_line(reader_options()),
        pool=None if pool is None else PoolSource(images=pool, truth=pool_truth, predictions=pool_predictions),
    )
    result = explanation.build(inputs, predictions=predictions, criteria=criteria, options=options)
    if is_model(predictions):
        kept_from = result.point.thresholds
        given = {**given_arguments(), "model": predictions, "confidence": kept_from and kept_from.typed}
        result.account.sides["predictions"]["probe_command"] = repeating.line(probe, given)
    result.save(out)
    return result
