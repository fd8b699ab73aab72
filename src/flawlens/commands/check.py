"""`flawlens check`."""

import flawlens
from flawlens.arguments import names, require
from flawlens.commands.call import command, model_options, reader_options
from flawlens.commands.parameters import Channels, Interpolation, Resize
from flawlens.inputs import FilePath, ImagesLike, LabelsLike, ModelLike, Names, Numbers, TableLike, Workers
from flawlens.options import Crowd, DateOrder, Decimal, Decode, Unlabelled


@command
def check(
    images: ImagesLike | None = None,
    truth: LabelsLike | None = None,
    predictions: LabelsLike | ModelLike | None = None,
    *,
    train: ImagesLike | None = None,
    metadata: TableLike | None = None,
    good: Names = (),
    out: FilePath | None = None,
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
) -> "flawlens.LabelCheck":
    """Rank the labels that may be wrong, and find test images that are copies of training images.

    Parameters
    ----------
    truth
        The labels to check: a file or a folder, in any supported format. Without it, each image's folder is its class.
    predictions
        A model's predictions, a detector's ONNX file, or a classifier's table of scores. Without any, less is found.
    train
        Folder of the training images, where IMAGES holds only those for testing.
    metadata
        Table with a row per image. Its label or verdict tells of bad parts with no label, and its split of leaks.
    good
        Classes that are no defect, with commas between. By default those called OK, good or the like; none for none.

    Returns
    -------
    LabelCheck
        Its `suspects` and its `leaks` are Polars frames.

    Examples
    --------
    The model finds a dent in every image, and one of them has no label:

    >>> import flawlens
    >>> found = [{"image": f"{n}.png", "label": "dent", "box": [n, 50, 20, 30], "confidence": 0.9} for n in range(40)]
    >>> truth = [{"image": dent["image"], "label": "dent", "box": dent["box"]} for dent in found[1:]]
    >>> result = flawlens.check(truth=truth, predictions=found, no_images=True)
    >>> result.suspects.select("image", "kind", "suggested").rows()
    [('0.png', 'missing', 'dent')]
    """
    from flawlens.detection.checking import result
    from flawlens.detection.reading import Inputs

    require(train is None or not no_images, "--train", "left out with --no-images", train)
    inputs = Inputs(
        images=images,
        truth=truth,
        options=reader_options(),
        model=model_options(predictions),
        metadata=metadata,
        good=names(good),
        no_images=no_images,
        seed=seed,
        workers=workers,
    )
    checked = result.build(inputs, predictions=predictions, train=train)
    checked.save(out)
    return checked
