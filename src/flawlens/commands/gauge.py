"""`flawlens gauge`."""

from typing import TYPE_CHECKING

from flawlens.commands.parameters import DateOrder, Decimal, Folder, Source, Workers, command, reader_options
from flawlens.runtime.arguments import require

if TYPE_CHECKING:
    from flawlens.metrology.gauge_result import Measurements


@command
def gauge(
    images: Source,
    *,
    box: Source = None,
    spec: Source = None,
    calibration: Source = None,
    mm_per_pixel: float | None = None,
    reference: str | None = None,
    uncalibrated: bool = False,
    draw: bool = False,
    metadata: Source = None,
    out: Folder = None,
    workers: Workers = None,
    cluster: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "Measurements":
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
    options = reader_options(locals())
    given = "both" if box is not None else "neither"
    require((box is None) != (spec is None), "The gauge", "set by --box X,Y,W,H or by --spec FILE.toml", given)
    require(calibration is None or mm_per_pixel is None, "The scale", "--calibration or --mm-per-pixel", "both")
    from flawlens.metrology import gauge_setup, gauging

    setup = gauge_setup.build(box, spec, calibration, mm_per_pixel, reference, uncalibrated)
    result = gauging.build(images, setup, metadata, options, workers, bits, draw)
    result.save(out, setup.files)
    return result
