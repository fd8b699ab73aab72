"""`flawlens explain`."""

from typing import TYPE_CHECKING

from flawlens.arguments import names, require
from flawlens.commands.parameters import (
    Crowd,
    DateOrder,
    Decimal,
    Folder,
    Mode,
    Names,
    PodSize,
    Source,
    Unlabelled,
    Workers,
    command,
    reader_options,
)

if TYPE_CHECKING:
    from flawlens.workflows.detection.explanation import Explanation


@command
def explain(
    images: Source = None,
    truth: Source = None,
    predictions: Source = None,
    *,
    iou: float = 0.1,
    confidence: float | None = None,
    metadata: Source = None,
    group: str | None = None,
    part: str | None = None,
    max_escape: float | None = None,
    mm_per_pixel: float | None = None,
    pod_size: PodSize = "area",
    out: Folder = None,
    mode: Mode = "joint",
    no_images: bool = False,
    seed: int = 0,
    workers: Workers = None,
    cluster: str | None = None,
    grid: bool = False,
    max_depth: int | None = None,
    min_split: int = 2,
    min_leaf: int = 1,
    feature_groups: Names = ("colour", "shape", "meta"),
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
) -> "Explanation":
    """Find which defects a detector gets wrong, and why.

    Parameters
    ----------
    part
        Metadata column whose images show one part. By default each image is a part.
    max_escape
        Find the highest threshold at which the escape rate is at most this share, with 95% confidence.
        Exit with 1 if this data cannot show that for any.
    pod_size
        The size against which the probability of detection is fitted.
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
    """
    options = reader_options(locals())
    from flawlens.reasoning.forest import Settings
    from flawlens.workflows.detection import assessment, explanation, loading

    require(predictions is not None, "--predictions", "a file or a folder", "missing")
    settings = Settings(max_depth, min_split, min_leaf, tuple(names(feature_groups)))
    inputs = loading.Inputs(images, truth, metadata, group, no_images, bits, options, workers, part)
    assessed = assessment.assess(inputs, predictions, iou, confidence, mode, mm_per_pixel, seed)
    result = explanation.build(assessed, settings, grid, max_escape, pod_size)
    result.save(out, [images, truth, predictions, metadata])
    return result
