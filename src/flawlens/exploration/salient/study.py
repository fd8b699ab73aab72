"""What is explored: rows in time order, their variables and the factors that may move them."""

from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.words import listing, sentence


@dataclass(frozen=True)
class Variable:
    """A number per row, NaN where there is none."""

    name: str
    values: Array
    _: KW_ONLY
    title: str
    unit: str = ""
    family: str | None = None  #: what it measures, if other variables measure the same at other locations
    outliers: bool = True  #: whether its scatter, or a value far from the rest, means something
    least_change: float = 0.0  #: the smallest that is worth a word
    is_share: bool = False  #: it is 100 for the rows of some kind, and else 0
    abstract: bool = False  #: its number means nothing to the eye, so a change is told as a share of it
    looks: tuple[str, str] | None = None  #: how pictures look when it is lower, and when it is higher
    prose: bool = False  #: whether the title is our words, and not the user's name for a column

    @property
    def heading(self) -> str:
        return sentence(self.title) if self.prose else self.title

    @property
    def empty(self) -> bool:
        return bool(np.isnan(self.values).all())


@dataclass(frozen=True)
class StudyFactor:
    """A possible cause: a number per row, or with `levels` the code of a stratum. NaN where it is unknown."""

    name: str
    values: Array
    levels: tuple[str, ...] | None = None


class Tones(NamedTuple):
    """The grey of each image's darkest and of its brightest parts."""

    dark: Array
    bright: Array


@dataclass(frozen=True, kw_only=True)
class Study:
    """Rows in time order."""

    noun: str  #: what a row is: image, frame, part or row
    names: list[str]
    variables: dict[str, Variable]
    groups: Array  #: rows with one number are not independent
    factors: dict[str, StudyFactor] = field(default_factory=dict)
    position: tuple[StudyFactor, ...] = ()  #: one or two coordinates
    order: str = "row order"  #: what the order is by
    clock: list[str] | None = None  #: each row's time, where it is known
    of_images: bool = False
    related: bool = False  #: the variables go together by construction, as those of the same pixels do
    tones: Tones | None = None
    baseline: int = 0  #: so many rows at the start are of a good period, with which the others are compared
    lots: int | None = None  #: about how many the baseline falls into, where no column names them

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def group_count(self) -> int:
        return len(np.unique(self.groups))

    @property
    def families(self) -> dict[str, list[Variable]]:
        """The variables that measure one thing at several locations, by that thing's name."""
        members: dict[str, list[Variable]] = {}
        for variable in self.variables.values():
            if variable.family:
                members.setdefault(variable.family, []).append(variable)
        return {family: variables for family, variables in members.items() if len(variables) > 1}

    def when(self, row: int) -> str:
        """A row, as a sentence names it."""
        name = self.names[row] if self.of_images else f"{self.noun} {self.names[row]}"
        return f"{name} ({self.clock[row]})" if self.clock else name

    def listed(self, rows: Array) -> str:
        """Some rows by name; a long run of them by its ends."""
        rows = np.sort(rows)
        names = []
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
            if len(run) > 2:
                names.append(f"{self.names[run[0]]} to {self.names[run[-1]]}")
            else:
                names += [self.names[row] for row in run]
        if self.names[rows[0]].isdigit():  # a bare number would read as a value
            noun = self.noun if len(rows) == 1 else f"{self.noun}s"
            return f"{noun} {listing(names, 4)}"
        return listing(names, 4)
