"""`flawlens measure`."""

import flawlens
from flawlens.arguments import names
from flawlens.commands.call import command, reader_options
from flawlens.inputs import FilePath, ImagesLike, LabelsLike, Names, TableLike, Workers
from flawlens.options import Crowd, DateOrder, Decimal, Unlabelled


@command
def measure(
    images: ImagesLike | None = None,
    truth: LabelsLike | None = None,
    *,
    metadata: TableLike | None = None,
    group: str | None = None,
    good: Names = (),
    out: FilePath | None = None,
    no_images: bool = False,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
    classes: Names = (),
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
) -> "flawlens.Measurement":
    """Measure the colour, shape and context of every labelled defect.

    Parameters
    ----------
    good
        Classes that are no defect, with commas between. By default those called OK, good or the like; none for none.

    Returns
    -------
    Measurement
        Its `defects` is a Polars frame with a row per defect.

    Examples
    --------
    >>> import numpy as np
    >>> import flawlens
    >>> plate = np.full((40, 40), 200, np.uint8)
    >>> plate[10:16, 10:30] = 80
    >>> result = flawlens.measure({"plate.png": plate}, {"plate.png": plate < 100})
    >>> result.defects.select("size", "contrast").row(0)
    (120, -120.0)
    """
    from flawlens.detection import measurement
    from flawlens.detection.reading import Inputs

    inputs = Inputs(
        images=images,
        truth=truth,
        options=reader_options(),
        metadata=metadata,
        group=group,
        good=names(good),
        no_images=no_images,
        seed=seed,
        workers=workers,
    )
    result = measurement.build(inputs)
    result.save(out)
    return result
