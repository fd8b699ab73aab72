"""Findings for any table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flawlens.detection import diagnosis
from flawlens.errors import InputError
from flawlens.features.catalogue import FEATURES, OUTCOME_COLUMNS, PAPER_FEATURES, PLACE_COLUMNS, VERDICT_COLUMNS
from flawlens.findings import candidates, defect_causes, evidence, wording
from flawlens.findings.evidence import Case
from flawlens.findings.search import FEW_GROUPS, Finding, Problem, Search, search
from flawlens.labels.label_set import Options
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.runtime import arguments
from flawlens.runtime.arrays import Array, nested
from flawlens.runtime.parallel import Workers, threads
from flawlens.tables import metadata as image_metadata
from flawlens.tables import repeats
from flawlens.tables.grouping import name_orders
from flawlens.tables.reading import Table, read_table
from flawlens.tables.roles import failed_rows, group_columns
from flawlens.words import count, listing, percent

_OUR_COLUMNS = {"image", "label", *PAPER_FEATURES, "length", "thickness", "contrast_magnitude", "clipped_share"}
_BUDGET = 0.8  # groups that were guessed are never quite right, so some of the 5% is held back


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
        key = table.column("image", "to join --metadata, the column")
        table = image_metadata.attach(table, key, read_table(metadata, options), account)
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

    ours = set(table.frame.columns) >= _OUR_COLUMNS
    frame, failed = table.frame, failed_rows(table, target, failure, diagnosis.TARGETS)
    voice = wording.Voice(target, "row", "fail" if failure is None else f"have {target} {failure}", "failures", ours)
    if ours:
        left_out |= dict.fromkeys(PLACE_COLUMNS, "the characteristics describe place and size")
        if "outcome" in frame:
            frame, failed, voice = _own_rows(
                table, failed, str(failure) if target == "outcome" else "", voice, left_out
            )
        voice = defect_causes.fitted(voice, frame)
        of_predictions = "outcome" in frame and "detail" not in frame
        supported = defect_causes.characteristics(frame, of_predictions)
        if of_predictions:
            supported = [name for name in supported if name in defect_causes.OWN_SIZE]
            account.add(
                "Of a prediction's characteristics only its size is tried. The others need the images: explain."
            )
        frame = frame.drop(FEATURES.keys() - {*supported, target, group}, strict=False)
    if failed.has_nulls():
        account.add(f"{count(failed.null_count(), 'row')} with no value for {target}: left out.", warning=True)
        frame, failed = frame.filter(failed.is_not_null()), failed.drop_nulls()
    outcome = failed.to_numpy().astype(bool)

    groups, units, taken = _groups(Table(frame, table.where, []), group, {target, *left_out}, outcome, account)
    names = [name for name in frame.columns if name not in {target, *taken, *left_out}]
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
    sequences: tuple[Array, ...] = (np.arange(len(frame)), *repeats.orders(frame.drop(*FEATURES, strict=False)))
    if frame.schema.get("image") == pl.String:
        sequences += name_orders(frame["image"].fill_null("").to_list())
    problem = Problem(target, columns, outcome, groups, units, sequences, defect_causes.OBSCURITY if ours else {})
    found = search(problem, _BUDGET, seed, threads(workers))
    cases = evidence.cases(found, voice)
    return TableFindings(Path(table.where).name, found, voice, cases, left_out, account, seed)


def _groups(
    table: Table, asked: str | None, unused: set[str], failed: Array, account: Account
) -> tuple[Array, Array, set[str]]:
    """Each row's group and its unit inside that, and the columns that do nothing but name them."""
    frame, rows = table.frame, np.arange(len(table.frame))
    by, inner = group_columns(table, asked, unused)
    stated = by if asked or (by or "").lower() in ("group", "image") else None
    columns = frame.drop(unused, strict=False)
    key = None if stated and (inner or frame[stated].n_unique() >= FEW_GROUPS) else repeats.key(columns, failed)
    if stated and key and not asked and nested(candidates.codes(frame[stated]), key.codes).max() > key.codes.max():
        stated = None  # it cuts through the things, so it is a category that happens to have that name
    taken = {name for name in key.columns[:1] if frame[name].dtype == pl.String} if key else set()
    units = rows
    if stated:
        groups, how = candidates.codes(frame[stated]), f"by {stated}"
        taken |= {stated, inner or stated}
        units = candidates.codes(frame[inner]) if inner else key.codes if key else rows
    elif key:
        groups, how = key.codes, f"by {listing(key.columns)}"
    elif (runs := repeats.runs_of_copies(columns)) is not None:
        groups, how = runs, "one for each run of near copies (--group overrides)"
    else:
        groups, how = rows, "one each: rows are taken as independent (--group names those that fail together)"
    account.add(f"The rows form {count(len(np.unique(groups)), 'group')}, {how}.")
    return groups, nested(groups, units), taken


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
