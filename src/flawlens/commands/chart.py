"""`flawlens chart`."""

import flawlens
from flawlens.arguments import require
from flawlens.commands.call import command, reader_options
from flawlens.inputs import FilePath, ImagesLike, ReadingsLike
from flawlens.monitoring.kinds import ChartKind, EwmaLimits
from flawlens.options import DateOrder, Decimal

_LARGEST = 1e100  # its square is still a float


@command
def chart(
    table: ReadingsLike,
    column: str,
    *,
    kind: ChartKind | None = None,
    subgroup: str | int | None = None,
    baseline: int | FilePath | None = None,
    smoothing: float | None = None,
    target: float | None = None,
    sigma: float | None = None,
    width: float | None = None,
    limits: EwmaLimits | None = None,
    lsl: float | None = None,
    usl: float | None = None,
    size: str | int | None = None,
    failure: str | None = None,
    measurement: str | None = None,
    by: str | None = None,
    order: str | None = None,
    images: ImagesLike | None = None,
    fail_on_alarm: bool = False,
    out: FilePath | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Charts":
    """Draw a control chart of a column, with its alarms and the process's capability.

    Parameters
    ----------
    table
        CSV, Excel, Parquet or Q-DAS file, oldest row first. In Python, also a frame or a result of gauge.
    column
        Column to chart. Several, with commas between, are the readings of one subgroup.
    kind
        By default ewma. xbar takes the range for subgroups of up to 10, and else the standard deviation.
    subgroup
        Column whose equal values make one point, or a number of rows in a row.
    baseline
        How many of the first points set the limits, or the baseline.json of an earlier run. By default all do.
    smoothing
        The EWMA's weight on the newest point; by default 0.2.
    target
        The centre line, in place of the baseline's mean.
    sigma
        The standard deviation of one reading, in place of its estimate.
    width
        Standard errors from the centre to each limit; by default 3.
    limits
        The EWMA's limits: exact ones, which widen at first (the default), or the steady ones that they approach.
    lsl
        Lower specification limit; by default that of a Q-DAS file.
    usl
        Upper specification limit; by default that of a Q-DAS file.
    size
        For a p chart of counts: the column, or the number, of parts inspected.
    failure
        For a p chart of verdicts: the value that counts as a failure.
    measurement
        The one measurement to chart, from a table that holds several. By default each gets its own chart.
    by
        Column whose values each get their own chart, such as the machine.
    order
        Column to sort the rows by, such as the time.
    images
        Where the images that the table names are. For a table of gauge, by default where it read them.
    fail_on_alarm
        Exit with 1 if a point after the baseline raises an alarm, a reading is out of specification, the process
        is not capable, or the data cannot show otherwise.

    Returns
    -------
    Charts
        Its `points` have a row per point, with the `statistic`, its limits and whether it is an `alarm`.

    Examples
    --------
    >>> import numpy as np
    >>> import flawlens
    >>> bore = np.random.default_rng(1).uniform(9.9, 10.1, 60)
    >>> bore[45] = 10.6
    >>> result = flawlens.chart({"bore": bore}, "bore", kind="individuals", baseline=40)
    >>> result.points.filter("alarm")["point"].to_list()
    [46]
    """
    require(smoothing is None or 0 < smoothing <= 1, "--smoothing", "above 0 and at most 1", smoothing)
    for name, value in (("--sigma", sigma), ("--width", width)):
        require(value is None or 0 < value < _LARGEST, name, "above 0", value)
    for name, value in (("--target", target), ("--lsl", lsl), ("--usl", usl)):
        require(value is None or abs(value) < _LARGEST, name, "a number", value)
    from flawlens.monitoring import charting, points
    from flawlens.monitoring.options import ChartOptions

    layout = points.ChartColumns(
        column=column, subgroup=subgroup, size=size, failure=failure, measurement=measurement, by=by, order=order
    )
    given = ChartOptions(
        kind=kind,
        limits=limits,
        smoothing=_as_float(smoothing),
        width=_as_float(width),
        target=_as_float(target),
        sigma=_as_float(sigma),
        lsl=_as_float(lsl),
        usl=_as_float(usl),
    )
    result = charting.build(
        table, layout, given, baseline=baseline, images=images, gated=fail_on_alarm, options=reader_options()
    )
    result.save(out)
    return result


def _as_float(value: float | None) -> float | None:
    """NumPy's numbers cannot be written to baseline.json."""
    return None if value is None else float(value)
