"""`flawlens reason`."""

from typing import TYPE_CHECKING

from flawlens.commands.parameters import DateOrder, Decimal, Folder, Names, Source, Workers, command, reader_options

if TYPE_CHECKING:
    from flawlens.findings.table_findings import TableFindings


@command
def reason(
    table: Source,
    target: str,
    *,
    failure: Source = None,
    group: str | None = None,
    exclude: Names = (),
    metadata: Source = None,
    out: Folder = None,
    seed: int = 0,
    workers: Workers = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "TableFindings":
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
    """
    options = reader_options(locals())
    from flawlens.findings import table_findings

    result = table_findings.build(table, target, failure, group, exclude, metadata, options, seed, workers)
    result.save(out, [table, metadata])
    return result
