"""Putting a good period before the rows that are compared with it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from flawlens.errors import InputError
from flawlens.exploration.changes.departures import FEWEST_IN_BASELINE, SHORTEST
from flawlens.exploration.salient.study import Study, Variable
from flawlens.exploration.subject import Subject
from flawlens.notes import Account, Note
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing

PREFIX = "baseline/"  #: before the names of its images
_OUTCOMES = ("verdict", "part_verdict", "predicted_label")  # columns of words whose shares are watched
_PASSED = ("pass", "OK")  # their share is the rest

Fetch: TypeAlias = Callable[[Collection[str]], dict[str, str]]


def leading_rows(given: object) -> int | None:
    """The number of rows, if that is how the baseline is given."""
    if isinstance(given, int | np.integer) or (isinstance(given, str) and given.lstrip("-").isdigit()):
        return int(given)
    return None


def with_leading(subject: Subject, rows: int) -> Subject:
    return replace(subject, study=replace(with_outcomes(subject.study), baseline=rows))


def require_enough(study: Study) -> None:
    if study.baseline < FEWEST_IN_BASELINE or study.size - study.baseline < SHORTEST:
        raise InputError(
            f"--baseline needs {FEWEST_IN_BASELINE} {study.noun}s or more, and {SHORTEST} to compare with it. "
            f"It has {study.baseline:,} of {study.size:,}."
        )


def with_outcomes(study: Study) -> Study:
    """The shares of a deployed model's verdicts are watched as readings are."""
    shares = {}
    for factor in (study.factors[name] for name in _OUTCOMES if name in study.factors):
        for code, level in enumerate(factor.levels or ()):
            if level in _PASSED:
                continue
            name = f"{factor.name} {level}"
            values = np.where(np.isnan(factor.values), np.nan, 100.0 * (factor.values == code))
            shares[name] = Variable(name, values, title=f"share of {name}", unit="%", is_share=True, prose=True)
    return replace(study, variables=study.variables | shares)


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
    before = with_outcomes(good.study)
    after = with_outcomes(later.study)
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
    lost = [name for name in good.study.variables if name not in later.columns]
    if lost:
        raise InputError(f"{later.source} lacks {listing(lost)}, which the baseline has. Name them in --exclude.")
    return list(dict.fromkeys([*good.study.variables, *filter(good.columns.__contains__, later.study.variables)]))


def fetch_both(of_baseline: Fetch, of_later: Fetch, names: Collection[str]) -> dict[str, str]:
    own = [name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX)]
    found = {PREFIX + name: picture for name, picture in of_baseline(own).items()}
    return found | of_later([name for name in names if not name.startswith(PREFIX)])
