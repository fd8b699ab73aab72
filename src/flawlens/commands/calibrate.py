"""`flawlens calibrate`."""

import math

import flawlens
from flawlens.arguments import names, require
from flawlens.commands.call import command, reader_options
from flawlens.inputs import FilePath, Names, ReadingsLike
from flawlens.options import DateOrder, Decimal


@command
def calibrate(
    table: ReadingsLike,
    reference: str | None = None,
    *,
    size: float | None = None,
    scale_only: bool = False,
    reference_uncertainty: float = 0.0,
    inputs: Names = (),
    terms: Names = (),
    unit: str | None = None,
    measurement: str | None = None,
    group: str | None = None,
    out: FilePath | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.CalibrationFit":
    """Fit the equation that turns pixels into millimetres, or grey levels into a physical quantity.

    Parameters
    ----------
    table
        CSV, Excel or Parquet file with a row per known piece. In Python, also a frame or a result of gauge.
    reference
        Column of the true values.
    size
        The one true size of all rows, in place of --reference. It gives a scale alone.
    scale_only
        Fit a scale with no offset, which is right when the masters are alike.
    reference_uncertainty
        Standard uncertainty of the true values: half of a certificate's, at k = 2.
    inputs
        Columns of the readings, with commas between. By default those called pixels or pixels_<camera>, or else
        the other columns of numbers, if they are named alike.
    terms
        The equation's terms, such as x,x^2 or left,right,left*right or log(grey). A constant is always fitted.
        By default each input, and for three the product of the first and the last.
    unit
        Unit of the true values. By default the one that their column states, as gap_um does, or else mm.
    measurement
        The measurement to take, from a table of gauge that holds several.
    group
        Column that names the piece, where pieces were read several times. A piece is then left out whole.

    Returns
    -------
    CalibrationFit
        Its `calibration` holds the equation and its error, and `apply` turns new readings into values.

    Examples
    --------
    >>> import flawlens
    >>> masters = {"pixels": [10.02, 19.97, 30.01, 40.03, 49.98], "gap": [2, 4, 6, 8, 10]}
    >>> fit = flawlens.calibrate(masters, "gap")
    >>> values = fit.apply({"pixels": [25, 90]})
    >>> values["value"].round(1).to_list(), values["in_range"].to_list()
    ([5.0, 18.0], [True, False])
    """
    found = "neither" if size is None else "both"
    require((reference is None) != (size is None), "The truth", "given by --reference COLUMN or by --size N", found)
    require(size is None or 0 < size < math.inf, "--size", "above 0", size)
    require(0 <= reference_uncertainty < math.inf, "--reference-uncertainty", "0 or more", reference_uncertainty)
    from flawlens.metrology import calibrating

    given = calibrating.CalibrationOptions(
        reference=reference,
        size=size,
        scale_only=scale_only,
        uncertainty=reference_uncertainty,
        inputs=names(inputs),
        terms=names(terms),
        unit=unit,
        measurement=measurement,
        group=group,
    )
    result = calibrating.build(table, given, reader_options())
    result.save(out)
    return result
