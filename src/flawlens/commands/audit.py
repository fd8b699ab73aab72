"""`flawlens audit`."""

from collections.abc import Sequence

import flawlens
from flawlens.arguments import box, require
from flawlens.commands.call import command, reader_options
from flawlens.commands.parameters import Channels, Interpolation, Resize
from flawlens.errors import extra
from flawlens.inputs import FilePath, ImagesLike, LabelsLike, Names, NetworkLike, Numbers, TableLike, Workers
from flawlens.options import DateOrder, Decimal


@command
def audit(
    model: NetworkLike,
    images: ImagesLike,
    *,
    classes: Names = (),
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: Resize | None = None,
    channels: Channels | None = None,
    masks: LabelsLike | None = None,
    region: str | Sequence[int] | None = None,
    unseen: bool = False,
    max_escape: float | None = None,
    max_false_reject: float | None = None,
    metadata: TableLike | None = None,
    label: str | None = None,
    group: str | None = None,
    good: str | None = None,
    out: FilePath | None = None,
    export: bool = False,
    layer: str | None = None,
    output: str | None = None,
    size: str | None = None,
    interpolation: Interpolation | None = None,
    crop: float | None = None,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Audit":
    """Show where a classifier looks, and when its verdicts are wrong.

    Parameters
    ----------
    model
        An .onnx, frozen .pb, .keras or .h5 file. In Python, also a PyTorch module or a Keras model.
    images
        Folder of images, or a video. Folders named after the classes give the labels.
    classes
        The class names in the order of the model's outputs, with commas between. An Ultralytics export brings its own.
    masks
        Where the defects are: a folder of masks, or labels in any supported format.
    region
        Where the model should look in every image, as X,Y,W,H.
    unseen
        The model did not train on these images, so their rates get bounds.
    max_escape
        Exit with 1 unless at most this share of bad images passes, with 95% confidence. It needs --unseen.
    export
        Also write inspector.onnx: the model with its preprocessing, its heatmap, and a guard that sends frames
        unlike these images to a person.

    Returns
    -------
    Audit
        It has a row per image in `images`, the `rates`, the `attention` and the `findings`. `heatmaps()` gives arrays.

    Examples
    --------
    A network that rejects an image with a dark spot:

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
    >>> images = {"OK/plain.png": plain, "NOK/spotted.png": spotted}
    >>> result = flawlens.audit("model.onnx", images, classes="OK,NOK", mean=0.5, std=0.1)
    >>> result.rates.accuracy.value
    1.0
    >>> heatmap = result.heatmaps()["NOK/spotted.png"]
    >>> float(heatmap[10, 10]), float(heatmap[30, 30])
    (1.0, 0.0)
    """
    require(masks is None or region is None, "--region", "left out when --masks is given", region)
    with extra("onnx"):
        from flawlens.classifier import auditing
    from flawlens.classifier.options import ImageInputs, ModelOptions
    from flawlens.findings.limits import ErrorLimits
    from flawlens.models.input_options import InputOptions

    reader = reader_options()
    inputs = ImageInputs(images=images, metadata=metadata, label=label, group=group, reader=reader, workers=workers)
    description = ModelOptions(
        classes=reader.classes,
        good=good,
        input=InputOptions(
            mean=mean, std=std, size=size, resize=resize, interpolation=interpolation, crop=crop, channels=channels
        ),
        layer=layer,
        output=output,
    )
    area = None if region is None else box(region, "--region")
    limits = ErrorLimits(max_escape, max_false_reject)
    result = auditing.audit(
        model, inputs, description, masks=masks, region=area, unseen=unseen, limits=limits, export=export, seed=seed
    )
    result.save(out)
    return result
