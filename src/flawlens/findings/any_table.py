"""Findings for any table: the work of `reason`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.features.catalogue import FEATURES, OUTCOME_COLUMNS, PAPER_FEATURES, PLACE_COLUMNS, VERDICT_COLUMNS
from flawlens.findings import candidates, defect_causes
from flawlens.findings.causes import Target, find_causes
from flawlens.findings.defect_targets import TARGETS
from flawlens.findings.rules import Column
from flawlens.findings.table_result import TableFindings
from flawlens.findings.terms import CLASS_COLUMNS, TERMS, Terms
from flawlens.inputs import Names, TableLike, Workers
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads
from flawlens.tables import metadata as image_metadata
from flawlens.tables import roles, time_order
from flawlens.tables.columns import codes_of, listed_names
from flawlens.tables.outcomes import failed_rows
from flawlens.tables.reading import Table, read_table
from flawlens.words import count, listing

#: A table with all of these is one that `explain` or `measure` wrote.
_DEFECT_COLUMNS = {"image", "label", *PAPER_FEATURES, "length", "thickness", "contrast_magnitude", "clipped_share"}
_BUDGET = 0.8  # groups that were guessed are never quite right, so some of the 5% is held back
_CONSEQUENCE = "it follows from the outcome"


@dataclass(frozen=True, kw_only=True)
class _Rows:
    """The rows that could fail, whether each does, and the words for that."""

    frame: pl.DataFrame
    failed: pl.Series
    terms: Terms

    def where(self, chosen: pl.Series) -> "_Rows":
        return replace(self, frame=self.frame.filter(chosen), failed=self.failed.filter(chosen))


def build(
    source: TableLike,
    target: str,
    *,
    failure: object,
    group: str | None,
    exclude: Names,
    metadata: TableLike | None,
    options: ReaderOptions,
    seed: int,
    workers: Workers | None,
) -> TableFindings:
    account = Account()
    table = _read(source, metadata, options, account)
    target = table.column(target, "--target")
    left_out = _excluded(table, exclude) | _consequences(table.frame.columns, target)
    of_defects = set(table.frame.columns) >= _DEFECT_COLUMNS
    verb = "fail" if failure is None else f"have {target} {failure}"
    rows = _Rows(
        frame=table.frame,
        failed=failed_rows(table, target, failure, TARGETS),
        terms=Terms(title=target, noun="row", verb=verb, failures="failures", ours=of_defects),
    )
    if of_defects:
        left_out |= dict.fromkeys(PLACE_COLUMNS, "the characteristics describe place and size")
        if "outcome" in rows.frame:
            rows = _at_risk(rows, str(failure) if target == "outcome" else "", table.where)
        if _of_predictions(rows.frame):
            left_out.pop("predicted_label", None)
            left_out["label"] = _CONSEQUENCE
        rows = _with_supported_characteristics(rows, {target, group}, account)
    if unknown := rows.failed.null_count():
        account.add(f"{count(unknown, 'row')} with no value for {target}: left out.", warning=True)
        rows = rows.where(rows.failed.is_not_null())

    frame = rows.frame
    failed = rows.failed.to_numpy().astype(bool)
    groups = _groups(Table(frame, table.where, []), group, {target, *left_out}, failed, account)
    names = [name for name in frame.columns if name not in {target, *groups.labels, *left_out}]
    columns, unusable = candidates.choose(frame, names, len(np.unique(groups.group)))
    left_out |= unusable
    if of_defects:
        left_out |= dict.fromkeys(_restating_the_class(columns, frame), "it restates the truth")
    if not columns and not left_out and failed.any():
        raise InputError(f"{table.where}: no column that varies is left to explain {target} with.")
    searched = Target(
        name=target,
        terms=rows.terms,
        rows=frame,
        failed=failed,
        candidates=[name for name in columns if name not in left_out],
        vouched_for=CLASS_COLUMNS if of_defects else (),
        group=groups.group,
        unit=groups.unit,
        sequences=_sequences(frame),
        obscurity=defect_causes.OBSCURITY if of_defects else {},
    )
    causes = find_causes([searched], account, left_out=left_out, seed=seed, threads=threads(workers), budget=_BUDGET)
    return TableFindings(source=Path(table.where).name, target=target, causes=causes, account=account, seed=seed)


def _read(source: TableLike, metadata: TableLike | None, options: ReaderOptions, account: Account) -> Table:
    table = read_table(source, options)
    size = f"{count(table.frame.height, 'row')} and {count(table.frame.width, 'column')}."
    account.add(" ".join([size, *table.notes]))
    if metadata is None:
        return table
    key = table.column("image", "to join --metadata, the column")
    return image_metadata.attach(table, key, read_table(metadata, options), account)


def _excluded(table: Table, exclude: Names) -> dict[str, str]:
    return {table.column(name, "--exclude"): "it was excluded" for name in listed_names(table.frame, exclude)}


def _groups(table: Table, asked: str | None, unused: set[str], failed: Array, account: Account) -> roles.RowGroups:
    stated = roles.stated_group(table, asked) if asked else None
    groups = roles.with_outcome(table.frame.drop(unused - {stated}, strict=False), failed, stated)
    groups.roles.record(account)
    if groups.by:
        how = f"by {listing(groups.by)}"
    elif groups.by_runs:
        how = "one for each run of near copies (--group overrides)"
    else:
        how = "one each: rows are taken as independent (--group names those that fail together)"
    account.add(f"The rows form {count(len(np.unique(groups.group)), 'group')}, {how}.")
    return groups


def _consequences(columns: Sequence[str], target: str) -> dict[str, str]:
    """The columns in which one of our commands recorded a model's answer."""
    answers = [name for name in OUTCOME_COLUMNS if name in columns]
    if {"predicted_label", "red_ratio"} <= set(columns):
        answers += [name for name in columns if name in VERDICT_COLUMNS or name.startswith("score_")]
    return {name: _CONSEQUENCE for name in answers if name != target}


def _of_predictions(frame: pl.DataFrame) -> bool:
    """Whether a table of ours is kept-predictions.csv."""
    return "outcome" in frame and "detail" not in frame


def _at_risk(rows: _Rows, outcome: str, where: str) -> _Rows:
    """In a table of `explain`, only the rows that could have had this outcome."""
    if _of_predictions(rows.frame):
        target = "false_alarm"
    elif outcome in ("false_alarm", "duplicate"):
        raise InputError(
            f"{where}: it mixes true defects with predictions, so any difference between the two would pass "
            "for a cause. Use kept-predictions.csv beside it."
        )
    else:
        target = outcome if outcome in TARGETS else "missed"
    at_risk = rows.frame.select(TARGETS[target].at_risk).to_series()
    return replace(rows.where(at_risk), terms=TERMS.get(outcome, rows.terms))


def _with_supported_characteristics(rows: _Rows, needed: set[str | None], account: Account) -> _Rows:
    of_predictions = _of_predictions(rows.frame)
    supported = defect_causes.characteristics(rows.frame, of_predictions)
    if of_predictions:
        supported = [name for name in supported if name in defect_causes.OWN_SIZE]
        account.add("Of a prediction's characteristics only its size is tried. The others need the images: explain.")
    frame = rows.frame.drop(FEATURES.keys() - {*supported, *needed}, strict=False)
    return replace(rows, frame=frame, terms=defect_causes.fitted(rows.terms, rows.frame))


def _restating_the_class(columns: dict[str, Column], frame: pl.DataFrame) -> list[str]:
    true_class = codes_of(frame["label"].fill_null(""))
    return [
        name
        for name, column in columns.items()
        if name not in CLASS_COLUMNS and column.levels and candidates.restates(column, true_class)
    ]


def _sequences(frame: pl.DataFrame) -> tuple[Array, ...]:
    """Each row's place in the orders in which the rows may have been made."""
    sequences = (np.arange(len(frame)), *roles.sequences(frame.drop(*FEATURES, strict=False)))
    if frame.schema.get("image") == pl.String:
        return sequences + time_order.places_by_name(frame["image"].fill_null("").to_list())
    return sequences
