"""From a table to the studies that its columns allow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.metrology.gauge_spec import DEVIATIONS
from flawlens.metrology.studies import layout
from flawlens.metrology.studies.analysis import Analysis, Characteristic
from flawlens.metrology.studies.kinds import StudyKind
from flawlens.metrology.studies.layout import StudyColumns
from flawlens.metrology.studies.result import MeasurementStudy
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.statistics import screening, variance_components
from flawlens.tables import readings, roles, specifications, vocabulary
from flawlens.tables.specifications import Stated
from flawlens.tables.table import Table
from flawlens.words import count, number

_MOST_OPERATORS = 200


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    columns: StudyColumns
    kind: StudyKind | None
    tolerance: Stated
    lsl: Stated
    usl: Stated
    measurement: str | None
    good: str | None
    model: object


class NoStudyError(InputError):
    """A characteristic whose readings allow none."""


def build(source: object, given: StudyOptions, options: ReaderOptions) -> MeasurementStudy:
    account = Account()
    named = given.columns.column
    table = readings.read(specifications.in_folder(source), options, account, timed=False, column=named or "")
    table = layout.without_statistics(table, account)
    columns = layout.value_columns(table, named)
    _note_unused_operators(table, given.columns, account)
    characteristics = _by_measurement(table, columns, given)
    for stated in (given.tolerance, given.lsl, given.usl):
        stated.require_fit(characteristics)

    analyses: list[Analysis] = []
    skipped = {}
    for name, own in characteristics.items():
        try:
            if _holds_ratings(own, columns, given):
                analyses.append(_of_ratings(name, own, columns, given, options, account))
            else:
                analyses += _analyses(_measured(name, own, columns, given, account), given.kind)
        except NoStudyError as error:
            skipped[name] = f"{name}: {error}"
    if not analyses:
        raise InputError(f"{table.where}, {next(iter(skipped.values()))}")
    for reason in skipped.values():
        account.add(f"No study of {reason}", warning=True)
    account.notes[:] = dict.fromkeys(account.notes)
    return MeasurementStudy(studies=analyses, skipped=list(skipped), source=Path(table.where).name, account=account)


def _note_unused_operators(table: Table, given: StudyColumns, account: Account) -> None:
    column = vocabulary.first_called(table.frame.columns, layout.OPERATOR)
    if column is None or given.operator == column:
        return
    if given.part and table.column(given.part, "--part") == column:
        account.add(f"--part is {column}, so the part and operator columns look swapped.", warning=True)
    elif not given.operator and table.frame[column].n_unique() > 1:
        account.add(f"Readings by different people count as repeats. --operator {column} parts them.", warning=True)


def _by_measurement(table: Table, columns: list[str], given: StudyOptions) -> dict[str, Table]:
    """Each characteristic's rows, by its name."""
    if given.measurement:
        table = readings.only(table, given.measurement)
    key = roles.measurement_column(table.frame)
    in_use = [name.lower() for name in (*columns, given.columns.part, given.columns.operator) if name]
    if key is None or key.lower() in in_use:
        return {columns[0] if len(columns) == 1 else f"{columns[0]} to {columns[-1]}": table}
    frames = table.frame.partition_by(key, maintain_order=True)
    if table.frame[key].has_nulls():
        raise InputError(f"{table.where}: {key} is empty in some rows. Fill it in on every row.")
    if len(frames) > 1 and given.columns.reference is not None and _is_number(given.columns.reference):
        raise InputError(f"One --reference cannot hold for all of {key}. Choose one with --measurement.")
    return {frame[key][0]: table._replace(frame=frame) for frame in frames}


def _is_number(given: str | float) -> bool:
    return pl.Series([str(given)]).cast(pl.Float64, strict=False).count() == 1


def _holds_ratings(table: Table, columns: list[str], given: StudyOptions) -> bool:
    """Words are ratings, and so are 0 and 1 alone, unless they have a tolerance."""
    if given.kind:
        return given.kind == "attribute"
    if given.good is not None or given.model is not None:
        return True
    cells = pl.concat([table.frame[name].cast(pl.String, strict=False).alias("") for name in columns]).drop_nulls()
    are_words = cells.str.contains(r"^\s*[-+]?[\d.,]").sum() < len(cells) / 2
    are_bits = set(cells.cast(pl.Float64, strict=False).unique()) == {0, 1}
    return are_words or (are_bits and not (given.tolerance or given.lsl or given.usl))


def _of_ratings(
    name: str, table: Table, columns: list[str], given: StudyOptions, options: ReaderOptions, account: Account
) -> Analysis:
    from flawlens.metrology.studies import ratings
    from flawlens.metrology.studies.attribute import AttributeAgreement

    for stated in (given.tolerance, given.lsl, given.usl):
        if stated:
            raise InputError(f"{table.where}: {name} holds ratings, to which {stated.option} does not apply.")
    rows = layout.long_rows(table, columns, given.columns, account)
    if "part" not in rows:
        raise InputError(f"{table.where}: {name} holds ratings. Name the column of their parts with --part.")
    rows = rows.with_columns(rating=layout.cells(table, rows, columns))
    rows = ratings.tidied(_present(rows, "rating", name, table, account), table.where, account)
    good = ratings.good_rating(rows, given.good, account)
    if given.model is not None:
        rows = ratings.with_model(rows, given.model, good, options, account)
    if "reference" not in rows and rows["part"].is_unique().all():
        raise NoStudyError("no part is rated twice, and there is no --reference to compare with.")
    return AttributeAgreement(Characteristic(name=name, rows=rows), good)


def _present(rows: pl.DataFrame, column: str, name: str, table: Table, account: Account) -> pl.DataFrame:
    """The rows that have a reading, and a place in the study."""
    missing = rows[column].null_count()
    if missing == len(rows):
        raise NoStudyError("it has no reading.")
    if missing:
        account.add(f"{count(missing, 'reading')} of {name} missing. The study rests on the others.", warning=True)
    rows = layout.named_rows(rows.drop_nulls(column), table.where, account)
    if "operator" in rows and rows["operator"].n_unique() > _MOST_OPERATORS:
        raise InputError(
            f"{table.where}: there are over {_MOST_OPERATORS} operators. Are --part and --operator swapped?"
        )
    return rows


def _measured(name: str, table: Table, columns: list[str], given: StudyOptions, account: Account) -> Characteristic:
    if given.good is not None or given.model is not None:
        raise InputError(f"--good and --model are for ratings, and do not go with --kind {given.kind}.")
    rows = layout.long_rows(table, columns, given.columns, account)
    values = np.column_stack([readings.numbers(table, column) for column in columns]).ravel()
    codes = screening.error_codes(values)
    if "reference" in rows:
        references = readings.numbers(table._replace(frame=rows), "reference")
        codes &= screening.gross(values - references)  # a master of 0 reads 0
        rows = rows.with_columns(reference=pl.Series(references, nan_to_null=True))
    account.name([number(code) for code in values[codes]], "reading", f"of {name} left out as an error code")
    rows = rows.with_columns(value=pl.Series(np.where(codes, np.nan, values), nan_to_null=True))
    unread = rows["value"].null_count() if "status" in table.frame else int(codes.sum())
    rows = _present(rows, "value", name, table, account)
    if "reference" in rows:
        rows = _with_references(rows, account)
    return Characteristic(
        name=name,
        rows=rows,
        unit=roles.unit_of(table, columns[0]),
        tolerance=_tolerance(name, table, columns[0], given, account),
        uncertainty=specifications.uncertainty(table, columns[0]),
        unread=unread,
    )


def _with_references(rows: pl.DataFrame, account: Account) -> pl.DataFrame:
    """A part's reference may be written on one of its rows alone."""
    reference = pl.col("reference")
    if "part" in rows:
        only = pl.when(reference.drop_nulls().n_unique() == 1).then(reference.max())
        rows = rows.with_columns(reference.fill_null(only.over("part")))
    if lacking := rows["reference"].null_count():
        account.add(f"{count(lacking, 'reading')} with no reference left out of the bias.", warning=True)
    return rows


def _tolerance(name: str, table: Table, column: str, given: StudyOptions, account: Account) -> float | None:
    tolerance = given.tolerance.of(name)
    lsl = given.lsl.of(name)
    usl = given.usl.of(name)
    if tolerance is not None:
        require(tolerance > 0, "--tolerance", "above 0", tolerance)
        require(lsl is None and usl is None, "--tolerance", "left out when limits are given", tolerance)
        return tolerance
    if lsl is None or usl is None:
        declared = specifications.declared(table, column, account)
        lsl = declared.lsl if lsl is None else lsl
        usl = declared.usl if usl is None else usl
    if lsl is None and usl is not None and "kind" in table.frame and table.frame["kind"][0] in DEVIATIONS:
        lsl = 0.0
    if lsl is None or usl is None:
        if lsl is not None or usl is not None:
            account.add(f"{name} has one limit, which gives no tolerance. Where 0 is the other, state --lsl 0.")
        return None
    require(lsl < usl, "--lsl", f"below --usl {usl}", lsl)
    account.add(f"The limits of {name} are {number(lsl)} and {number(usl)}.")
    return float(f"{usl - lsl:.12g}")


def _analyses(of: Characteristic, kind: StudyKind | None) -> Iterator[Analysis]:
    """Those that were asked for, or else all that the columns allow."""
    has_reference = "reference" in of.rows
    referenced = replace(of, rows=of.rows.drop_nulls("reference")) if has_reference else of
    sizes = referenced.rows["reference"].n_unique() if has_reference else 0
    is_one_part = sizes == 1 or (not sizes and "part" in of.rows and len(of.parts.names) == 1)
    if kind == "type1" or (kind is None and is_one_part):
        yield _type_one(referenced, sizes)
        return
    if kind == "linearity" or (kind is None and has_reference):
        yield _linearity(referenced, sizes)
    if kind == "rr" or (kind is None and (not has_reference or len(of.operators.names) > 1)):
        yield _gauge_rr(of)


def _type_one(of: Characteristic, sizes: int) -> Analysis:
    from flawlens.metrology.studies.type_one import TypeOne

    if sizes > 1 or 1 < len(of.parts.names) < len(of.rows) / 2:
        raise NoStudyError("a type 1 study is of one part with one reference, and here are several.")
    if len(of.rows) < 2:
        raise NoStudyError("it has under two readings, so there is no scatter to study.")
    return TypeOne(of)


def _linearity(of: Characteristic, sizes: int) -> Analysis:
    from flawlens.metrology.studies.linearity import Linearity

    if sizes < 2 or len(of.rows) < 3:
        raise NoStudyError("linearity takes a --reference column with two sizes or more, and three readings.")
    return Linearity(of)


def _gauge_rr(of: Characteristic) -> Analysis:
    from flawlens.metrology.studies.gauge_rr import GaugeRR

    if "part" not in of.rows:
        raise NoStudyError(
            'say which readings are of one part: with --part, or for images such as p3_1.png with --names "{part}_'
            '{trial}". If all are of one master, give its size as --reference.'
        )
    counts = variance_components.counts_of(of.parts.codes, of.operators.codes)
    parts, operators = counts.shape
    if parts < 2:
        raise NoStudyError("gauge R&R takes two parts or more.")
    if not variance_components.is_connected(counts):
        raise NoStudyError(
            "the operators did not measure the same parts, so they cannot be told from them. "
            "Leave out --operator to study the repeats alone."
        )
    if len(of.rows) < parts + operators:
        raise NoStudyError(
            "no part is measured twice. Name the column that is the same for all repeats of a part as --part, or "
            'for images such as p3_1.png give --names "{part}_{trial}".'
        )
    if not np.ptp(of.values):
        raise NoStudyError("all its readings are equal, so the gauge is stuck or too coarse for these parts.")
    return GaugeRR(of)
