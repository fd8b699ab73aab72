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
        The class names in the order of the model's outputs, with commas between.
    masks
        Where the defects are: a folder of masks, or labels in any supported format.
    region
        Where the model should look in every image, as X,Y,W,H.
    unseen
        The model did not train on these images, so their rates get bounds.
    export
        Also write inspector.onnx: the model with its preprocessing and its heatmap.
    """
    options = reader_options()
    require(masks is None or region is None, "--region", "left out when --masks is given", region)
    with extra("onnx"):
        from flawlens.classifier import auditing, inspection, user_model
    from dataclasses import replace

    from flawlens.classifier import true_areas
    from flawlens.classifier.class_labels import Known
    from flawlens.imaging.image_set import ImageSet
    from flawlens.imaging.samples import Region
    from flawlens.labels.recognise import read_labels
    from flawlens.notes import Account
    from flawlens.output import check_ahead
    from flawlens.tables.reading import read_table

    area = None if region is None else Region("", box(region, "--region"))
    truth = None if masks is None else read_labels(masks, replace(options, classes=()), workers)
    pictures = ImageSet.of(images, Account(), workers, bits, truth.files if truth else frozenset())
    stated = user_model.Stated(
        options.classes, mean, std, size, resize, interpolation, crop, channels, layer, output, good
    )
    loaded = user_model.load(model, stated, pictures.first(), pictures.account)
    look = inspection.Look(loaded[0].build(), loaded[1]) if isinstance(loaded, tuple) else inspection.Look(loaded)
    check_ahead(classes=look.inspector.card.classes)
    look = replace(look, areas=true_areas.join(truth, pictures, options) if truth else {}, region=area)
    known = Known(images, None if metadata is None else read_table(metadata, options), label, group)
    result = auditing.build("audit", look, pictures, known, unseen, seed)
    if export:
        own = loaded[0].build(bits=pictures.bits if pictures.deep else None) if isinstance(loaded, tuple) else loaded
        result = replace(result, export=own.data)
    result.save(out)
    return result
