"""`flawlens measure`."""

from typing import TYPE_CHECKING

from flawlens.commands.parameters import (
    Crowd,
    DateOrder,
    Decimal,
    Folder,
    Names,
    Source,
    Unlabelled,
    Workers,
    command,
    reader_options,
)
from flawlens.runtime.arguments import names

if TYPE_CHECKING:
    from flawlens.detection.measurement import Measurement


@command
def measure(
    images: Source = None,
    truth: Source = None,
    *,
    metadata: Source = None,
    group: str | None = None,
    good: Names = (),
    out: Folder = None,
    no_images: bool = False,
    seed: int = 0,
    workers: Workers = None,
    cluster: str | None = None,
    classes: Names = (),
    class_field: str = "",
    stroke: float = 5.0,
    crowd: Crowd = "auto",
    unlabelled: Unlabelled = "auto",
    image_size: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "Measurement":
    """Measure the colour, shape and context of every labelled defect.

    Parameters
    ----------
    good
        Classes that are no defect, with commas between. By default those called OK, good or the like; none for none.
    """
    options = reader_options(locals())
    from flawlens.detection import loading, measurement

    inputs = loading.Inputs(images, truth, metadata, group, no_images, bits, options, workers, good=names(good))
    result = measurement.build(inputs)
    result.save(out)
    return result
