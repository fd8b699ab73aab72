"""`flawlens reason`."""

import flawlens
from flawlens.commands.call import command, reader_options
from flawlens.inputs import FilePath, Names, TableLike, Workers
from flawlens.options import DateOrder, Decimal


@command
def reason(
    table: TableLike,
    target: str,
    *,
    failure: str | float | bool | None = None,
    group: str | None = None,
    exclude: Names = (),
    metadata: TableLike | None = None,
    out: FilePath | None = None,
    seed: int = 0,
    workers: Workers | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.TableFindings":
    """Find the conditions under which the rows of any table fail.

    Parameters
    ----------
    table
        CSV, Excel or Parquet file. In Python, also a Polars or pandas frame.
    target
        Column to explain: true/false or 0/1, unless --failure names a value.
    failure
        The target's value that counts as a failure.
    group
        Column whose rows fail together, such as the part or the lot. By default a column called group or
        image, or one that names or numbers things with several rows each.
    exclude
        Columns that may not be causes, with commas between.

    Returns
    -------
    TableFindings
        Its `findings` print as sentences, and have `conditions`, `rows`, `failures` and `p_value`.

    Examples
    --------
    >>> import numpy as np
    >>> import flawlens
    >>> rng = np.random.default_rng(0)
    >>> heat = rng.normal(200, 5, 400)
    >>> scrapped = rng.random(400) < np.where(heat > 205, 0.7, 0.05)
    >>> result = flawlens.reason({"heat": heat, "speed": rng.random(400), "scrapped": scrapped}, "scrapped")
    >>> [condition.feature for condition in result.findings[0].conditions]
    ['heat']
    """
    from flawlens.findings import any_table

    result = any_table.build(
        table,
        target,
        failure=failure,
        group=group,
        exclude=exclude,
        metadata=metadata,
        options=reader_options(),
        seed=seed,
        workers=workers,
    )
    result.save(out)
    return result
