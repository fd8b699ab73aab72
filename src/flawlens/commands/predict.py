"""`flawlens predict`."""

from pathlib import Path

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
    """
    options = reader_options()
    require(out is not None or not overlays, "out", "a folder, for the overlays", out)
    with extra("onnx"):
        from flawlens.classifier.networks.inspector import Inspector
    from flawlens import output
    from flawlens.classifier import auditing
    from flawlens.classifier.class_labels import Known
    from flawlens.classifier.inspection import Look
    from flawlens.imaging.image_set import ImageSet
    from flawlens.notes import Account
    from flawlens.tables.reading import read_table

    inspector, pictures = Inspector.load(Path(model)), ImageSet.of(images, Account(), workers, bits)
    known = Known(images, None if metadata is None else read_table(metadata, options), label, None)
    if out is None:
        return auditing.build("predict", Look(inspector), pictures, known, False, 0)
    with output.staged(Path(out), output.current_job.get()) as folder:
        names = output.picture_names([sample.name for sample in pictures.samples], ".jpg") if overlays else {}
        look = Look(inspector, overlay_folder=folder / "overlays" if overlays else None, overlay_names=names)
        result = auditing.build("predict", look, pictures, known, False, 0)
        result.write(folder)
    return result
