"""`flawlens gauge`."""

from collections.abc import Sequence

import flawlens
from flawlens.arguments import require
from flawlens.commands.call import command, reader_options
from flawlens.inputs import FilePath, ImagesLike, TableLike, Workers
from flawlens.options import DateOrder, Decimal


@command
def gauge(
    images: ImagesLike,
    *,
    box: str | Sequence[int] | None = None,
    spec: FilePath | None = None,
    calibration: FilePath | None = None,
    mm_per_pixel: float | None = None,
    reference: str | None = None,
    uncalibrated: bool = False,
    draw: bool = False,
    metadata: TableLike | None = None,
    out: FilePath | None = None,
    workers: Workers | None = None,
    cluster: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Measurements":
    """Measure gap, flush and misalignment in images, to a fraction of a pixel.

    Parameters
    ----------
    images
        Folder of images, searched in depth; or one image, or a video.
    box
        X,Y,W,H in pixels. The gap that crosses this box is measured.
    spec
        TOML file with the cameras, the locations and their calibrations, in place of --box.
    calibration
        The calibration.json that turns a gap's pixels into a value, where the spec names none.
    reference
        The part, or the image, on which the boxes were drawn. By default the first in which they can be read.
    uncalibrated
        Pass over every calibration and give pixels, as for the pieces that a calibration is fitted to.
    draw
        Also write every image with its edges and values, into drawn/.
    metadata
        Table with a row per part or per image. Its columns are added to measurements.csv.
    """
    options = reader_options()
    given = "both" if box is not None else "neither"
    require((box is None) != (spec is None), "The gauge", "set by --box X,Y,W,H or by --spec FILE.toml", given)
    require(calibration is None or mm_per_pixel is None, "The scale", "--calibration or --mm-per-pixel", "both")
    from flawlens.metrology import gauge_setup, gauging

    setup = gauge_setup.build(box, spec, calibration, mm_per_pixel, reference, uncalibrated)
    result = gauging.build(images, setup, metadata, options, workers, bits, draw)
    result.save(out, setup.files)
    return result
