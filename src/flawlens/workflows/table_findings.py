"""Findings for any table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flawlens.account import Account
from flawlens.arrays import nested
from flawlens.catalogue import FEATURES, OUTCOME_COLUMNS, PLACE_COLUMNS, VERDICT_COLUMNS
from flawlens.errors import InputError
from flawlens.formats import metadata as image_metadata
from flawlens.formats.labels import Options
from flawlens.formats.tables import Table, read_table
from flawlens.parallel import Workers, threads
from flawlens.reasoning import candidates, evidence, wording
from flawlens.reasoning.evidence import Case
from flawlens.reasoning.findings import Finding, Problem, Search, search
from flawlens.words import count, listing, percent
from flawlens.workflows import arguments, diagnosis
from flawlens.workflows.result import Result

_FEWEST_THINGS, _MOST_ROWS_EACH = 30, 12


@dataclass(frozen=True, repr=False)
class TableFindings(Result):
    """The result of `reason`."""

    source: str
    search: Search
    voice: wording.Voice
    cases: list[Case]
    left_out: dict[str, str]
    account: Account
    seed: int

    @property
    def findings(self) -> list[Finding]:
        return list(self.search.findings)

    def summary(self) -> dict[str, Any]:
        return {
            "command": "reason",
            "seed": self.seed,
            "groups": self.search.groups,
            "findings": [case.to_dict() for case in self.cases],
            "targets": {self.search.problem.target: self.search.to_dict()},
            "left_out": self.left_out,
            "read": self.account.to_dict(),
        }

    def lines(self) -> Iterator[str]:
        yield from self.account.lines(self.left_out)
        overall = self.search.overall
        rows = count(overall.rows, self.voice.noun)
        yield f"\n{overall.events:,} of {rows} {self.voice.verb} ({percent(overall.value)})"
        yield from (f"  {at}. {case.headline}" for at, case in enumerate(self.cases, start=1))
        yield f"  {wording.reach(self.search, self.voice)}"

    def to_html(self) -> str:
        from flawlens.report import page

        return page.render("reason.html", result=self)


def build(
    source: object,
    target: str,
    failure: object,
    group: str | None,
    exclude: str | Sequence[str],
    metadata: object,
    options: Options,
    seed: int,
    workers: Workers,
) -> TableFindings:
    table, account = read_table(source, options), Account()
    account.add(
        f"{count(len(table.frame), 'row')} and {count(table.frame.width, 'column')}. {' '.join(table.notes)}".strip()
    )
    if metadata is not None:
        table = _with_metadata(table, read_table(metadata, options), account)
    target = table.column(target, "--target")
    given = [exclude] if isinstance(exclude, str) else exclude
    listed = [name for item in given for name in ([item] if item in table.frame else arguments.names(item))]
    left_out = {table.column(name, "--exclude"): "it was excluded" for name in listed}
    left_out |= {
        name: "it follows from the outcome" for name in OUTCOME_COLUMNS if name in table.frame and name != target
    }

    if {"predicted_label", "red_ratio"} <= set(table.frame.columns):
        given = [name for name in table.frame.columns if name in VERDICT_COLUMNS or name.startswith("score_")]
        left_out |= {name: "it follows from the outcome" for name in given if name != target}

    ours = {"image", "label", *FEATURES} <= set(table.frame.columns)
    frame, failed = table.frame, _failed(table, target, failure)
    voice = wording.Voice(target, "row", "fail" if failure is None else f"have {target} {failure}", "failures", ours)
    if ours:
        left_out |= dict.fromkeys(PLACE_COLUMNS, "the characteristics describe place and size")
        if "outcome" in frame:
            frame, failed, voice = _own_rows(
                table, failed, str(failure) if target == "outcome" else "", voice, left_out
            )
    if failed.has_nulls():
        account.add(f"{count(failed.null_count(), 'row')} with no value for {target}: left out.", warning=True)
        frame, failed = frame.filter(failed.is_not_null()), failed.drop_nulls()
    outcome = failed.to_numpy().astype(bool)

    by, inner = _grouping(Table(frame, table.where, []), group, {target, *left_out})
    groups = candidates.codes(frame[by]) if by else np.arange(len(frame))
    units = nested(groups, candidates.codes(frame[inner])) if inner else np.arange(len(frame))
    how = f"by {by}" if by else "one each: rows are taken as independent (--group names those that fail together)"
    account.add(f"The rows form {count(len(np.unique(groups)), 'group')}, {how}.")
    names = [name for name in frame.columns if name not in {target, by, inner, *left_out}]
    columns, unusable = candidates.choose(frame, names, len(np.unique(groups)))
    left_out |= unusable
    for name, column in columns.items():
        if ours and name in wording.CLASS_COLUMNS:
            continue
        if ours and column.levels and candidates.restates(column, candidates.codes(frame["label"].fill_null(""))):
            left_out[name] = "it restates the truth"
        elif candidates.mirrors(column, outcome):
            left_out[name] = "it is the target under another name"
            account.add(f"{name} matches {target} row for row: a copy of it, or else its whole cause.", warning=True)
    columns = {name: column for name, column in columns.items() if name not in left_out}
    if not columns and not left_out and outcome.any():
        raise InputError(f"{table.where}: no column that varies is left to explain {target} with.")
    found = search(Problem(target, columns, outcome, groups, units), seed=seed, workers=threads(workers))
    colour = not ours or diagnosis.has_colour(frame)
    cases = evidence.cases(found, voice, colour=colour)
    return TableFindings(Path(table.where).name, found, voice, cases, left_out, account, seed)


def _with_metadata(table: Table, extra: Table, account: Account) -> Table:
    names = table.frame[table.column("image", "to join --metadata, the column")].cast(pl.String).fill_null("")
    joined = image_metadata.join(extra, names.unique().sort().to_list(), account)[candidates.codes(names)]
    return table._replace(
        frame=table.frame.with_columns(joined.rename(lambda n: f"meta_{n}" if n in table.frame else n))
    )


def _failed(table: Table, target: str, failure: object) -> pl.Series:
    """True where a row fails, and null where its target has no value."""
    column = table.frame[target]
    if not column.count() or column.dtype.is_nested():
        raise InputError(f"{table.where}: its column {target} holds no plain values.")
    binary = column.dtype == pl.Boolean or (
        column.dtype.is_numeric() and column.cast(pl.Float64).is_in([0.0, 1.0]).all()
    )
    text = column.cast(pl.Int8) if binary else column
    text = text.cast(pl.String).str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d+)\.0$", "$1")
    values = listing(column.drop_nulls().unique(maintain_order=True))
    if failure is None and not binary:
        raise InputError(
            f"{table.where}: {target} holds {values}, not true/false or 0/1. Name the failing value with --failure."
        )
    wanted = "1" if failure is None else str(failure).strip().lower()
    wanted = {"true": "1", "false": "0"}.get(wanted, wanted) if binary else wanted
    failed = text.is_in([wanted, wanted.removesuffix(".0")])
    if not failed.any() and not (binary and wanted in ("0", "1")) and wanted not in diagnosis.TARGETS:
        raise InputError(f"{table.where}: no row has {target} {failure}. Its values are {values}.")
    return failed


def _own_rows(
    table: Table, failed: pl.Series, failure: str, voice: wording.Voice, left_out: dict[str, str]
) -> tuple[pl.DataFrame, pl.Series, wording.Voice]:
    """In a table of `explain`, only the rows that could have had this outcome."""
    of_predictions = "detail" not in table.frame
    if failure in ("false_alarm", "duplicate") and not of_predictions:
        raise InputError(
            f"{table.where}: it mixes true defects with predictions, so any difference between the two would pass "
            "for a cause. Use kept-predictions.csv beside it."
        )
    if of_predictions:
        left_out.pop("predicted_label", None)
        left_out["label"] = "it follows from the outcome"
    target = "false_alarm" if of_predictions else failure if failure in diagnosis.TARGETS else "missed"
    among = table.frame.select(diagnosis.TARGETS[target][0]).to_series()
    return table.frame.filter(among), failed.filter(among), wording.VOICES.get(failure, voice)


def _grouping(table: Table, asked: str | None, taken: set[str]) -> tuple[str | None, str | None]:
    """The column of the groups, and the column of the images or parts inside them."""
    frame = table.frame
    named = [
        name for wanted in ("group", "image") for name in frame.columns if name.lower() == wanted and name not in taken
    ]
    things = sorted(
        (column.n_unique(), column.name)
        for column in frame
        if column.name not in taken
        and column.dtype == pl.String
        and max(_FEWEST_THINGS, len(frame) / _MOST_ROWS_EACH) <= column.n_unique() < 0.9 * column.count()
    )
    levels = [*named, *(name for _, name in things)]
    by = table.column(asked, "--group") if asked else next(iter(levels), None)
    if by and asked and not frame[by].count():
        raise InputError(f"{table.where}: --group {asked} is empty.")
    inside = (
        name
        for name in levels
        if by
        and name != by
        and frame[by].n_unique() < frame.select(by, name).n_unique() <= 1.05 * frame[name].n_unique()
    )
    return by, next(inside, None)
