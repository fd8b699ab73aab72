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
    circle: float | None = None,
    spec: FilePath | None = None,
    limits: str | Sequence[float] | None = None,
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
    """Measure diameters, roundness, distances, gaps and flush in images, to a fraction of a pixel.

    Parameters
    ----------
    images
        Folder of images, searched in depth; or one image, or a video.
    box
        X,Y,W,H in pixels. The gap that crosses this box is measured.
    circle
        A diameter in pixels. The round edge of about this size is measured, wherever it lies.
    spec
        TOML file with the cameras, the locations, their limits and their calibrations, in place of --box or --circle.
    limits
        LOW,HIGH for --box or --circle, in the unit of the values. Each part then gets OK or NOK.
    calibration
        The calibration.json that turns pixels into a value, where the spec names none.
    reference
        The part, or the image, on which the boxes were drawn. By default the first in which they can be read.
    uncalibrated
        Pass over every calibration and give pixels, as for the pieces that a calibration is fitted to.
    draw
        Also write every image with its edges and values, into drawn/.
    metadata
        Table with a row per part or per image. Its columns are added to measurements.csv.

    Returns
    -------
    Measurements
        Its `measurements` have a row per part and measurement, with a `value`, or a `status` that says why not.

    Examples
    --------
    >>> import numpy as np
    >>> import flawlens
    >>> door = np.full((80, 100), 180, np.uint8)
    >>> door[:, 40:60] = 50
    >>> result = flawlens.gauge({"door": door, "dark": 0 * door}, box=(20, 10, 60, 60), mm_per_pixel=0.2)
    >>> result.measurements["status"].to_list()
    ['camera_failed', 'ok']
    >>> round(result.measurements["value"][1], 2)
    4.0
    """
    ways = sum(way is not None for way in (box, circle, spec))
    found = "several" if ways else "none"
    require(ways == 1, "The gauge", "set by one of --box X,Y,W,H, --circle D and --spec FILE.toml", found)
    require(limits is None or spec is None, "--limits", "left out with --spec, whose locations have their own", limits)
    require(calibration is None or mm_per_pixel is None, "The scale", "--calibration or --mm-per-pixel", "both")
    from flawlens.metrology import gauge_setup, gauging

    given = gauge_setup.GaugeOptions(
        box=box,
        circle=circle,
        limits=limits,
        spec=spec,
        calibration=calibration,
        mm_per_pixel=mm_per_pixel,
        reference=reference,
        uncalibrated=uncalibrated,
    )
    setup = gauge_setup.build(given)
    result = gauging.build(images, setup, metadata=metadata, draw=draw, options=reader_options(), workers=workers)
    result.save(out, setup.files)
    return result
