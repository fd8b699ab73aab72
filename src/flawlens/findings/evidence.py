"""What a reader needs to judge a finding: its words, the failure rate along its features, and examples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from flawlens.findings import advice, wording
from flawlens.findings.rules import Column, Rule, by_feature, select
from flawlens.findings.search import Association, Problem, Search
from flawlens.findings.wording import Terms
from flawlens.imaging.samples import SPECK
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, rate
from flawlens.words import number, rough

_BARS, _MOST_LEVELS, _EXAMPLES = 7, 8, 6
_LIKENESS = ("size", "aspect_ratio", "thickness", "background_brightness_mean", "contrast")


@dataclass(frozen=True)
class Bar:
    label: str
    rate: Rate
    inside: bool


@dataclass(frozen=True)
class Profile:
    """The failure rate along one feature, among the rows that meet the rule's other condition.

    The bars inside add up to the finding's rows, and the others to the rows that it is compared with.
    """

    title: str
    among: str
    bars: list[Bar]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Finding(Association):
    """A condition under which failures are more common, and which passed the test. It prints as its sentence.

    Attributes
    ----------
    target
        The kind of failure, such as `missed`.
    conditions
        One or two, each with a `feature`, an `op` and a `value`.
    rows, failures
        How many rows meet the conditions, and how many of those fail.
    p_value
        It allows for every rule and target tried, so 0.05 is the limit for all.
    inside, outside
        The failure rates, with their intervals, of those rows and of the rest.
    text, remarks, advice
        The finding in words, what qualifies it, and what to do.
    commands
        Each writes a changed copy of the images, to retrain on.
    rivals
        Other features that win on resamples, or at a nearby threshold.
    """

    terms: Terms
    overall: Rate
    failed_rows: Array  #: true for the searched rows that it covers and that fail
    text: str
    remarks: list[str]
    advice: list[str]
    commands: list[str]
    profiles: list[Profile]
    examples: list[tuple[int, int]]  #: rows of failures, each with a similar success

    @property
    def rows(self) -> int:
        return self.inside.rows

    @property
    def failures(self) -> int:
        return self.inside.events

    @property
    def subject(self) -> str:
        """The rows that it covers, in words."""
        return wording.subject(self.conditions, self.terms, self.broad)

    def to_dict(self) -> dict[str, Any]:
        words = {"text": self.text, "remarks": self.remarks, "advice": self.advice, "commands": self.commands}
        return super().to_dict() | words

    def __repr__(self) -> str:
        return self.text


def findings(
    search: Search, terms: Terms, rows: pl.DataFrame | None = None, *, command: Callable[[str], str] | None = None
) -> list[Finding]:
    """Put each association into words. `rows` is the searched table, where it has the columns of `explain`.

    `command` gives the command line for a step of `prepare`.
    """
    problem = search.problem

    def finding(found: Association) -> Finding:
        failed_rows = found.selected & problem.failed
        return Finding(
            **vars(found),
            terms=terms,
            overall=search.overall,
            failed_rows=failed_rows,
            text=wording.headline(found, terms),
            remarks=wording.remarks(found, terms),
            advice=advice.advise(found, terms, None if rows is None else rows.filter(failed_rows)),
            commands=[command(step) for step in advice.image_steps(found, terms)] if command else [],
            profiles=[_profile(problem, found, part, terms) for part in by_feature(found.conditions).values()],
            examples=[] if rows is None else _examples(problem, found, rows["outcome"].to_numpy()),
        )

    return [finding(found) for found in search.associations]


def _profile(problem: Problem, finding: Association, own: Rule, terms: Terms) -> Profile:
    others = tuple(condition for condition in finding.conditions if condition not in own)
    among = select(others, problem.columns) if others else np.ones(len(problem.failed), dtype=bool)
    name, inside = own[0].feature, select(own, problem.columns)
    column = problem.columns[name]
    absent = np.isnan(column.values)
    shown_rows = finding.selected | finding.compared
    if column.levels is None:
        slices = _ranges(
            replace(column, values=column.values * terms.scale(name)[0]), among & shown_rows & ~absent, inside
        )
    else:
        sizes = np.bincount(column.values[among & ~absent].astype(int), minlength=len(column.levels))
        chosen = set(column.values[inside & ~absent].astype(int).tolist())
        shown = sorted(range(len(sizes)), key=lambda level: (level not in chosen, -sizes[level]))[:_MOST_LEVELS]
        slices = [(wording.value_text(column.levels[level]), column.values == level) for level in shown]
        slices.append(("others", ~absent & ~np.isin(column.values, shown)))
    members = [(label, member & among) for label, member in [*slices, ("no value", absent)]]
    bars = [
        Bar(label, rate(problem.failed[rows], problem.group[rows]), bool(finding.selected[rows].all()))
        for label, member in [*members, ("all the rest", ~among)]
        if (rows := member & shown_rows).any()
    ]
    return Profile(wording.title(name, terms), wording.clauses(others, terms), bars)


def _ranges(column: Column, rows: Array, inside: Array) -> list[tuple[str, Array]]:
    """Ranges with about as many rows each, none of which straddles a threshold of the rule."""
    order = column.order[rows[column.order]]
    ranked = column.values[order]
    edges = [0, *(np.flatnonzero(np.diff(inside[order].astype(int))) + 1).tolist(), len(order)]
    cuts = set(edges)
    for start, stop in pairwise(edges if len(order) else []):
        parts = max(1, round(_BARS * (stop - start) / len(order)))
        targets = ranked[start + (stop - start) * np.arange(1, parts) // parts]
        cuts |= set(np.searchsorted(ranked, targets, "right").tolist())

    def ends(low: float, high: float) -> str:
        if column.times:
            return str(np.datetime64(int(low), "s").astype("M8[D]" if np.ptp(ranked) > 6e5 else "M8[m]"))[-11:].lstrip(
                "-"
            )
        narrow = np.ptp(ranked) < 0.05 * np.abs(ranked).max()
        first, last = (number(value, 7) if narrow else rough(value) for value in (low, high))
        if first == last:
            first, last = number(low, 7), number(high, 7)
        return first if low == high else f"{first} to {last}"

    spans = [(ranked[start], ranked[stop - 1]) for start, stop in pairwise(sorted(cuts))]
    return [(ends(low, high), (column.values >= low) & (column.values <= high)) for low, high in spans]


def _examples(problem: Problem, finding: Association, outcome: Array) -> list[tuple[int, int]]:
    """Failures from different groups across the slice, each beside the most similar success outside it."""
    own = {condition.feature for condition in finding.conditions}
    failing = np.flatnonzero(finding.selected & problem.failed)
    if "size" in problem.columns and (visible := problem.columns["size"].values[failing] > SPECK).any():
        failing = failing[visible]
    apart = failing[np.unique(problem.group[failing], return_index=True)[1]]
    failing = apart if len(apart) >= _EXAMPLES else failing
    failing = failing[np.argsort(problem.columns[finding.conditions[0].feature].values[failing], kind="stable")]
    shown = min(_EXAMPLES, len(failing))
    successes = ~problem.failed & ~finding.selected
    successes = successes if successes.any() else ~problem.failed
    axes = [np.zeros(len(successes))]
    for name, column in problem.columns.items():
        if name in _LIKENESS and name not in own:
            axes.append(np.searchsorted(column.values[column.order], column.values) / len(successes))
    kind = next((problem.columns[name].values for name in wording.CLASS_COLUMNS if name in problem.columns), axes[0])
    places, taken, pairs = (
        np.column_stack(axes),
        np.where(successes, 1.0 * (outcome != "correct") + 9 * (outcome == "missed"), np.inf),
        [],
    )
    for failure in failing[(2 * np.arange(shown) + 1) * len(failing) // (2 * shown)].tolist():
        distance = np.abs(places - places[failure]).sum(axis=1) + 2 * (kind != kind[failure]) + taken
        success = int(distance.argmin())
        taken[problem.group == problem.group[success]] += 1
        taken[success] += 10
        pairs.append((failure, success))
    return pairs
