"""`flawlens study`."""

import flawlens
from flawlens.commands.call import command, reader_options
from flawlens.commands.per_name import PerName
from flawlens.inputs import FilePath, ReadingsLike, TableLike
from flawlens.metrology.studies.kinds import StudyKind
from flawlens.options import DateOrder, Decimal


@command
def study(
    table: ReadingsLike,
    column: str | None = None,
    *,
    part: str | None = None,
    operator: str | None = None,
    reference: str | float | None = None,
    tolerance: PerName | None = None,
    lsl: PerName | None = None,
    usl: PerName | None = None,
    kind: StudyKind | None = None,
    names: str | None = None,
    measurement: str | None = None,
    good: str | None = None,
    model: TableLike | None = None,
    out: FilePath | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.MeasurementStudy":
    """Find out whether a gauge or an inspection can be trusted: gauge R&R, type 1, linearity or agreement.

    Parameters
    ----------
    table
        CSV, Excel, Parquet or Q-DAS file, or the folder that gauge wrote. In Python, also a frame or gauge's result.
    column
        Column of the readings or ratings; by default value. For a wide table, several with commas between.
    part
        Column that says which part was measured.
    operator
        Column that says who measured, or which camera or station. Without it, repeats alone are studied.
    reference
        The master's known size, or the column with each part's true size or rating.
    tolerance
        The upper specification limit less the lower. For several characteristics, write bore=0.1,length=0.4.
    lsl
        Lower specification limit, in place of --tolerance; by default the table's own.
    usl
        Upper specification limit, likewise.
    kind
        By default it follows from the columns. Ratings that are numbers need attribute.
    names
        How the parts' names, or a wide table's headers, give part and operator, such as {part}_{trial}.
    measurement
        The one measurement to study, from a table that holds several. By default each gets its own study.
    good
        The rating that passes. By default the one called OK, good, pass or the like.
    model
        The folder that predict wrote, or its images.csv. The model is then one more appraiser.

    Returns
    -------
    MeasurementStudy
        Its `verdict`, and in `to_dict()` every figure.

    Examples
    --------
    >>> import numpy as np
    >>> import flawlens
    >>> part = np.repeat(np.arange(10), 3)
    >>> bore = 20 + 0.01 * part + np.random.default_rng(1).normal(0, 0.001, 30)
    >>> print(flawlens.study({"part": part, "bore": bore}, "bore", part="part", tolerance=0.1).verdict)
    acceptable
    """
    from flawlens.metrology.studies import studying
    from flawlens.metrology.studies.layout import StudyColumns
    from flawlens.tables.specifications import Stated

    given = studying.StudyOptions(
        columns=StudyColumns(column=column, part=part, operator=operator, reference=reference, names=names),
        kind=kind,
        tolerance=Stated.parse("--tolerance", tolerance),
        lsl=Stated.parse("--lsl", lsl),
        usl=Stated.parse("--usl", usl),
        measurement=measurement,
        good=good,
        model=model,
    )
    result = studying.build(table, given, reader_options())
    result.save(out)
    return result
