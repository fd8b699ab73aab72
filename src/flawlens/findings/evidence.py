"""What a reader needs to judge a finding: its words, the failure rate along its features, and examples."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from flawlens.findings import advice, wording
from flawlens.findings.rules import Column, Rule, by_feature, select
from flawlens.findings.search import Finding, Problem, Search
from flawlens.findings.wording import Voice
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


@dataclass(frozen=True)
class Case:
    """A finding, ready to be shown."""

    finding: Finding
    voice: Voice
    overall: Rate
    failures: Array = field(repr=False, compare=False)  #: true for the searched rows that it covers and that fail
    headline: str
    remarks: list[str]
    advice: list[str]
    commands: list[str]  #: each writes a changed copy of the images, to retrain on
    profiles: list[Profile]
    examples: list[tuple[int, int]]  #: rows of failures, each with a similar success

    def to_dict(self) -> dict[str, Any]:
        return self.finding.to_dict() | {
            "text": self.headline,
            "remarks": self.remarks,
            "advice": self.advice,
            "commands": self.commands,
        }


def cases(
    search: Search,
    voice: Voice,
    rows: pl.DataFrame | None = None,
    *,
    command: Callable[[str], str] | None = None,
) -> list[Case]:
    """Present each finding. `rows` is the searched table, where it has the columns of `explain`.

    `command` gives the command line for a step of `prepare`.
    """
    problem = search.problem
    return [
        Case(
            finding,
            voice,
            search.overall,
            finding.selected & problem.failed,
            wording.headline(finding, voice),
            wording.remarks(finding, voice),
            advice.advise(finding, voice, None if rows is None else rows.filter(finding.selected & problem.failed)),
            [command(step) for step in advice.image_steps(finding, voice)] if command else [],
            [_profile(problem, finding, part, voice) for part in by_feature(finding.conditions).values()],
            [] if rows is None else _examples(problem, finding, rows["outcome"].to_numpy()),
        )
        for finding in search.findings
    ]


def _profile(problem: Problem, finding: Finding, own: Rule, voice: Voice) -> Profile:
    others = tuple(condition for condition in finding.conditions if condition not in own)
    among = select(others, problem.columns) if others else np.ones(len(problem.failed), dtype=bool)
    name, inside = own[0].feature, select(own, problem.columns)
    column = problem.columns[name]
    absent = np.isnan(column.values)
    shown_rows = finding.selected | finding.compared
    if column.levels is None:
        slices = _ranges(
            replace(column, values=column.values * voice.scale(name)[0]), among & shown_rows & ~absent, inside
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
    return Profile(wording.title(name, voice), wording.clauses(others, voice), bars)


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


def _examples(problem: Problem, finding: Finding, outcome: Array) -> list[tuple[int, int]]:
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
