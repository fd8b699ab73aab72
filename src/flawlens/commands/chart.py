"""`flawlens chart`."""

import flawlens
from flawlens.arguments import LARGEST, require
from flawlens.commands.call import command, reader_options
from flawlens.commands.per_name import PerName
from flawlens.inputs import FilePath, ImagesLike, ReadingsLike, TableLike
from flawlens.monitoring.kinds import ChartKind, EwmaLimits
from flawlens.options import DateOrder, Decimal


@command
def chart(
    table: ReadingsLike,
    column: str | None = None,
    *,
    kind: ChartKind | None = None,
    subgroup: str | int | None = None,
    baseline: int | FilePath | None = None,
    smoothing: float | None = None,
    target: float | None = None,
    sigma: float | None = None,
    width: float | None = None,
    limits: EwmaLimits | None = None,
    rules: str | None = None,
    independent: bool = False,
    lsl: PerName | None = None,
    usl: PerName | None = None,
    specs: TableLike | None = None,
    each: bool = False,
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
        CSV, Excel, Parquet or Q-DAS file, oldest row first, or the folder that gauge wrote. In Python, also a frame
        or gauge's result.
    column
        Column to chart; by default value, or all that have limits. Several, with commas between, get a chart each,
        but with --subgroup they are the readings of one.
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
    rules
        Run rules that raise alarms too: nelson for all eight, or some such as 2,5,6. They add false alarms.
    independent
        Keep the textbook's limits, although readings follow their neighbours or shares scatter more than by chance.
    lsl
        Lower specification limit; by default the table's own. For several characteristics, write bore=9.9,length=40.
    usl
        Upper specification limit, likewise.
    specs
        Table with a row per characteristic: its name, lsl and usl.
    each
        With --subgroup, give each of several columns its own chart.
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
        Exit with 1 if a point after the baseline raises an alarm that chance does not explain, a reading is out of
        specification, the process is not capable, or the data cannot show otherwise.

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
        require(value is None or 0 < value < LARGEST, name, "above 0", value)
    require(target is None or abs(target) < LARGEST, "--target", "a number", target)
    from flawlens.monitoring import charting, points
    from flawlens.monitoring.options import ChartOptions, nelson_rules
    from flawlens.monitoring.specified import Specified
    from flawlens.tables import specifications
    from flawlens.tables.reading import read_table

    specified = Specified(
        lsl=specifications.Stated.parse("--lsl", lsl),
        usl=specifications.Stated.parse("--usl", usl),
        listed={} if specs is None else specifications.listed(read_table(specs, reader_options(), of_labels=True)),
    )
    layout = points.ChartColumns(
        column=column,
        each=each,
        subgroup=subgroup,
        size=size,
        failure=failure,
        measurement=measurement,
        by=by,
        order=order,
    )
    given = ChartOptions(
        kind=kind,
        limits=limits,
        smoothing=_as_float(smoothing),
        width=_as_float(width),
        target=_as_float(target),
        sigma=_as_float(sigma),
        rules=nelson_rules(rules),
        independent=independent,
        specified=specified,
    )
    result = charting.build(
        table, layout, given, baseline=baseline, images=images, gated=fail_on_alarm, options=reader_options()
    )
    result.save(out)
    return result


def _as_float(value: float | None) -> float | None:
    """NumPy's numbers cannot be written to baseline.json."""
    return None if value is None else float(value)
