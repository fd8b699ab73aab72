"""`flawlens predict`."""

import flawlens
from flawlens.arguments import names, require
from flawlens.commands.call import command, model_options, reader_options
from flawlens.commands.parameters import Channels, Interpolation, Resize
from flawlens.errors import InputError, extra
from flawlens.inputs import Confidence, FilePath, ImagesLike, ModelLike, Names, Numbers, TableLike, Workers
from flawlens.labels.thresholds import Thresholds
from flawlens.options import DateOrder, Decimal, Decode


@command
def predict(
    model: ModelLike,
    images: ImagesLike,
    *,
    confidence: Confidence | None = None,
    good: Names = (),
    overlays: bool = False,
    metadata: TableLike | None = None,
    label: str | None = None,
    out: FilePath | None = None,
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
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Result":
    """Run a detector or an inspector on a folder of images or on a video.

    Parameters
    ----------
    model
        A detector's ONNX file, or an inspector.onnx as train writes it. In Python, also a function of an image.
    images
        Folder of images, searched in depth, or a video.
    confidence
        Keep a detector's predictions that score this or more, and give each image a verdict. For a threshold per
        class and one for the rest, write crack=0.3,0.5. By default, low scores are kept too.
    good
        A detector's classes that are no defect. By default those called OK, good or the like; none for none.
    metadata
        For an inspector, a table with a row per image. Its columns are added to images.csv.
    overlays
        Also save every image under an inspector's heatmap, in the folder overlays.

    Returns
    -------
    Result
        For a detector `Predictions`, with the regions in `predictions`. For an inspector an `Audit`, whose
        `heatmaps()` gives arrays. Both have a row per image in `images`.

    Examples
    --------
    An inspector comes from `train` or, as here, from a network that `audit` exports:

    >>> import numpy as np
    >>> import onnx
    >>> import flawlens
    >>> darkest_spot = onnx.parser.parse_model('''
    ...     <ir_version: 8, opset_import: ["": 18]>
    ...     spots (float[1, 1, 32, 32] pixels) => (float[1, 1] logit) {
    ...         darkness = Neg(pixels)
    ...         maps = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(darkness)
    ...         darkest = GlobalMaxPool(maps)
    ...         logit = Flatten(darkest)
    ...     }''')
    >>> onnx.save(darkest_spot, "model.onnx")
    >>> plain = np.full((32, 32), 200, np.uint8)
    >>> spotted = plain.copy()
    >>> spotted[8:12, 8:12] = 0
    >>> _ = flawlens.audit("model.onnx", {"a": plain}, classes="OK,NOK", mean=0.5, std=0.1, export=True, out="made")
    >>> result = flawlens.predict("made/inspector.onnx", {"plain": plain, "spotted": spotted})
    >>> result.images.select("image", "verdict").rows()
    [('plain', 'pass'), ('spotted', 'reject')]
    """
    from flawlens.models.detectors.opening import is_inspector, open_detector

    reader = reader_options()
    thresholds = Thresholds.parse(confidence, "--confidence")
    if not is_inspector(model):
        from flawlens.detection import prediction
        from flawlens.imaging.image_set import ImageSet
        from flawlens.notes import Account

        detector = open_detector(model, model_options())
        for_inspectors = {"--overlays": overlays, "--metadata": metadata is not None, "--label": label}
        _refuse([flag for flag, given in for_inspectors.items() if given], "an inspector", "a detector")
        image_set = ImageSet.of(images, Account(), workers, bits)
        result = prediction.build(detector, image_set, thresholds=thresholds, good=names(good), reader=reader)
        result.save(out)
        return result

    for_detectors = [flag for flag, given in {"--confidence": thresholds, "--good": good}.items() if given]
    _refuse(for_detectors + model_options().flags(), "a detector", "an inspector, which holds its own settings")
    assert not callable(model)
    require(out is not None or not overlays, "out", "a folder, for the overlays", out)
    with extra("onnx"):
        from flawlens.classifier import predicting
    from flawlens.classifier.options import ImageInputs

    inputs = ImageInputs(images=images, metadata=metadata, label=label, group=None, reader=reader, workers=workers)
    return predicting.predict(model, inputs, overlays=overlays, out=out)


def _refuse(flags: list[str], meant_for: str, found: str) -> None:
    if flags:
        raise InputError(f"{flags[0]} is for {meant_for}, and this model is {found}.")
