"""`flawlens predict`."""

import flawlens
from flawlens.arguments import require
from flawlens.commands.call import command, reader_options
from flawlens.errors import extra
from flawlens.inputs import FilePath, ImagesLike, TableLike, Workers
from flawlens.options import DateOrder, Decimal


@command
def predict(
    model: FilePath,
    images: ImagesLike,
    *,
    overlays: bool = False,
    metadata: TableLike | None = None,
    label: str | None = None,
    out: FilePath | None = None,
    workers: Workers | None = None,
    cluster: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Audit":
    """Run an inspector on a folder of images or on a video.

    Parameters
    ----------
    model
        An inspector.onnx, as train writes it.
    images
        Folder of images, searched in depth, or a video.
    metadata
        Table with a row per image. Its columns are added to images.csv.
    overlays
        Also save every image under its heatmap, in the folder overlays.

    Returns
    -------
    Audit
        It has a row per image in `images`, with its `verdict` and its scores. `heatmaps()` gives arrays.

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
    require(out is not None or not overlays, "out", "a folder, for the overlays", out)
    with extra("onnx"):
        from flawlens.classifier import predicting
    from flawlens.classifier.options import ImageInputs

    reader = reader_options()
    inputs = ImageInputs(images=images, metadata=metadata, label=label, group=None, reader=reader, workers=workers)
    return predicting.predict(model, inputs, overlays=overlays, out=out)
