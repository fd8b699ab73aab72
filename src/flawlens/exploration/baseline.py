"""Putting a good period before the rows that are compared with it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.exploration.changes.departures import FEWEST_IN_BASELINE, SHORTEST
from flawlens.exploration.salient.study import Study, Variable
from flawlens.exploration.subject import Subject
from flawlens.notes import Account, Note
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing, plain_name

PREFIX = "baseline/"  #: before the names of its images
_OUTCOMES = ("verdict", "part_verdict", "predicted_label", "result", "outcome", "status")
_FAILED = frozenset(
    {"nok", "ng", "nio", "fail", "failed", "reject", "rejected", "bad", "scrap", "defect", "true", "false"}
)
_PASSED = frozenset({"ok", "io", "pass", "passed", "good"})  # their share is the rest
_MOST_VERDICTS = 30

Fetch: TypeAlias = Callable[[Collection[str]], dict[str, str]]


def leading_rows(given: object) -> int | None:
    """The number of rows, if that is how the baseline is given."""
    if isinstance(given, int | np.integer) or (isinstance(given, str) and given.lstrip("-").isdigit()):
        return int(given)
    return None


def with_leading(subject: Subject, rows: int) -> Subject:
    return replace(subject, study=replace(subject.study, baseline=rows))


def require_enough(study: Study) -> None:
    if study.baseline < FEWEST_IN_BASELINE or study.size - study.baseline < SHORTEST:
        raise InputError(
            f"--baseline needs {FEWEST_IN_BASELINE} {study.noun}s or more, and {SHORTEST} to compare with it. "
            f"It has {study.baseline:,} of {study.size:,}."
        )


def shares_of_verdicts(frame: pl.DataFrame) -> dict[str, Variable]:
    """For each column of verdicts, the share of each that is no pass."""
    shares = {}
    for column in (column.cast(pl.String) for column in frame if not column.dtype.is_numeric()):
        levels = column.drop_nulls().unique().sort().to_list()
        if column.name.lower() not in _OUTCOMES and _FAILED.isdisjoint(map(plain_name, levels)):
            continue
        for level in levels[:_MOST_VERDICTS]:
            if plain_name(level) not in _PASSED:
                name = f"{column.name} {level}"
                values = 100.0 * (column == level).fill_null(False).to_numpy()
                shares[name] = Variable(name, values, title=f"share of {name}", unit="%", is_share=True, prose=True)
    return shares


def joined_rows(good: Study, later: Study, names: list[str]) -> Study:
    """The rows of both, with these names for the baseline's. They have no factors, and as yet no variables."""
    clock = good.clock + later.clock if good.clock and later.clock else None
    groups = np.r_[good.groups, later.groups + good.groups.max() + 1]
    return replace(
        later,
        names=names + later.names,
        variables={},
        groups=groups,
        factors={},
        position=(),
        clock=clock,
        baseline=good.size,
    )


def joined_tables(good: Subject, later: Subject) -> Subject:
    """Of two tables with the same readings."""
    before = good.study
    after = later.study
    for name in before.variables.keys() & after.variables.keys():
        units = [study.variables[name].unit.strip() for study in (before, after)]
        if all(units) and units[0] != units[1]:
            raise InputError(f"{name} is in {units[0]} in the baseline, and in {units[1]} now. Convert one of them.")
    study = joined_rows(before, after, [f"{name} of the baseline" for name in before.names])
    variables = {
        name: replace(variable, values=np.r_[_values(before, variable), _values(after, variable)])
        for name, variable in (before.variables | after.variables).items()
    }
    account = later.account
    account.add(f"The baseline is {good.source}, with {count(before.size, before.noun)}.")
    account.notes += warnings(good.account)
    links = {
        variable: [name and PREFIX + name for name in good.links.get(variable, [None] * before.size)] + names
        for variable, names in later.links.items()
    }
    return replace(
        later,
        study=replace(study, variables=variables),
        facts=[fact.moved(before.size) for fact in later.facts],
        links=links,
        fetch=partial(fetch_both, good.fetch, later.fetch),
        shown=np.r_[good.shown, later.shown + before.size],
        grouped=good.grouped and later.grouped,
    )


def warnings(account: Account) -> list[Note]:
    return [replace(note, text=f"Baseline: {note.text}") for note in account.notes if note.warning]


def _values(study: Study, variable: Variable) -> Array:
    """A verdict that one table never has is a share of 0."""
    return study.variables[variable.name].values if variable.name in study.variables else np.zeros(study.size)


def shared_readings(good: Subject, later: Subject) -> list[str]:
    """What is a reading in either table, since one that stands still in the other is none there."""
    lost = [name for name in readings(good) if name not in later.columns]
    if lost:
        raise InputError(f"{later.source} lacks {listing(lost)}, which the baseline has. Name them in --exclude.")
    return list(dict.fromkeys([*readings(good), *filter(good.columns.__contains__, readings(later))]))


def readings(subject: Subject) -> list[str]:
    return [name for name, variable in subject.study.variables.items() if not variable.is_share]


def fetch_both(of_baseline: Fetch, of_later: Fetch, names: Collection[str]) -> dict[str, str]:
    own = [name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX)]
    found = {PREFIX + name: picture for name, picture in of_baseline(own).items()}
    return found | of_later([name for name in names if not name.startswith(PREFIX)])
