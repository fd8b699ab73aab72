"""Putting a good period before the rows that are compared with it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from flawlens.errors import InputError
from flawlens.exploration.salient.study import Study, Variable
from flawlens.exploration.subject import Subject
from flawlens.notes import Account, Note
from flawlens.runtime.arrays import Array
from flawlens.statistics.departures import FEWEST_IN_BASELINE, SHORTEST
from flawlens.words import count

PREFIX = "baseline/"  #: before the names of its images

Fetch: TypeAlias = Callable[[Collection[str]], dict[str, str]]


def leading_rows(given: object) -> int | None:
    """The number of rows, if that is how the baseline is given."""
    if isinstance(given, int | np.integer) or (isinstance(given, str) and given.lstrip("-").isdigit()):
        return int(given)
    return None


def is_same_file(good: object, source: object) -> bool:
    return _place(good) is not None and _place(good) == _place(source)


def holds(good: object, source: object) -> bool:
    """Whether the baseline is a folder in which the explored images lie."""
    inner = _place(source)
    return inner is not None and _place(good) in inner.parents


def _place(given: object) -> Path | None:
    return Path(given).resolve() if isinstance(given, str | Path) else None


def with_leading(subject: Subject, rows: int) -> Subject:
    return replace(subject, study=replace(subject.study, baseline=rows))


def require_enough(study: Study) -> None:
    if study.baseline < FEWEST_IN_BASELINE or study.size - study.baseline < SHORTEST:
        raise InputError(
            f"--baseline needs {FEWEST_IN_BASELINE} {study.noun}s or more, and {SHORTEST} to compare with it. "
            f"It has {study.baseline:,} of {study.size:,}."
        )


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


def fetch_both(of_baseline: Fetch, of_later: Fetch, names: Collection[str]) -> dict[str, str]:
    own = [name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX)]
    found = {PREFIX + name: picture for name, picture in of_baseline(own).items()}
    return found | of_later([name for name in names if not name.startswith(PREFIX)])
