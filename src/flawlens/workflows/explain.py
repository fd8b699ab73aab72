"""`flawlens explain`."""

from typing import TYPE_CHECKING

from flawlens.workflows.arguments import (
    Crowd,
    DateOrder,
    Decimal,
    Folder,
    Mode,
    Names,
    Source,
    Unlabelled,
    Workers,
    documented,
    names,
    reader_options,
    require,
)

if TYPE_CHECKING:
    from flawlens.workflows.explanation import Explanation


@documented
def explain(
    images: Source = None,
    truth: Source = None,
    predictions: Source = None,
    *,
    iou: float = 0.1,
    confidence: float | None = None,
    metadata: Source = None,
    group: str | None = None,
    out: Folder = None,
    mode: Mode = "joint",
    no_images: bool = False,
    seed: int = 0,
    workers: Workers = None,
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
    confidence
        Keep predictions that score this or more. By default, the value with the best F1 on this data.
    mode
        Judge finding and naming the defects together, or only one of the two.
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
    from flawlens.workflows import explanation, loading

    require(predictions is not None, "--predictions", "a file or a folder", "missing")
    require(confidence is None or abs(confidence) < 1e9, "--confidence", "a number", confidence)
    settings = Settings(max_depth, min_split, min_leaf, tuple(names(feature_groups)))
    inputs = loading.Inputs(images, truth, metadata, group, no_images, bits, options, workers)
    result = explanation.build(inputs, predictions, iou, confidence, mode, settings, grid, seed)
    result.save(out, [images, truth, predictions, metadata])
    return result
