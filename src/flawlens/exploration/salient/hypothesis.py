"""What is found in a study: effects that passed their tests, and the hypotheses that put them in words."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array

Cause: TypeAlias = Literal["camera", "process"]

#: What in the imaging explains an effect.
Imaging: TypeAlias = Literal["dark", "bright", "blurred", "brightness", "sharpness", "setting"]

#: The kinds by the paper's principles: by stratum, in time, over position, by correlation, and single rows.
_D1: TypeAlias = Literal["stratum", "spread"]
_D2: TypeAlias = Literal["shift", "stretch", "trend", "cycle", "scatter", "wander"]
_D3: TypeAlias = Literal["location", "unsteady", "region", "gradient"]
_D4: TypeAlias = Literal["correlation", "relation"]
_D5: TypeAlias = Literal[
    "outlier",
    "populations",
    "dark",
    "bright",
    "blurred",
    "limit",
    "tolerance",
    "black",
    "frozen",
    "camera_failure",
    "no_reading",
]
EffectKind: TypeAlias = _D1 | _D2 | _D3 | _D4 | _D5

_KINDS_OF_PRINCIPLE = {"D1": _D1, "D2": _D2, "D3": _D3, "D4": _D4, "D5": _D5}
_PRINCIPLE_OF = {kind: principle for principle, kinds in _KINDS_OF_PRINCIPLE.items() for kind in get_args(kinds)}

#: The level moves and does not come back by a rule.
IN_TIME: frozenset[EffectKind] = frozenset({"trend", "shift", "stretch"})
#: The scatter differs, and not the level.
OF_SCATTER: frozenset[EffectKind] = frozenset({"spread", "unsteady", "scatter"})
#: One location differs from the others of its family.
OF_LOCATION: frozenset[EffectKind] = frozenset({"location", "unsteady"})
#: Single rows stand apart.
OF_SINGLE_ROWS: frozenset[EffectKind] = frozenset(get_args(_D5))

NO_ROWS: Array = np.zeros(0, dtype=int)


@dataclass(frozen=True, kw_only=True)
class Effect:
    """A pattern in one variable that has passed its test: a salient feature, in the paper's words."""

    kind: EffectKind
    variable: str
    p_value: float  #: allowing for all that was looked at
    size: float  #: how far it moves the variable, in standard deviations of what is left
    values: Array  #: the variable, less the stronger patterns
    fitted: Array  #: the pattern's own values, row by row
    about: str = ""  #: the factor, the other variable or the family
    rows: Array = field(default_factory=NO_ROWS.copy)  #: those that stand out
    #: The rows that those are compared with, if not all the others: the baseline, or the stretch before a step.
    against: Array | None = None
    change: float = 0.0  #: signed, in the variable's unit; for scatter a ratio, and for two variables their correlation
    period: float = 0.0  #: of a cycle, in rows

    def is_pair(self, study: Study) -> bool:
        """Whether it is a correlation of two variables, and not of a variable with a factor."""
        return self.kind == "correlation" and self.about in study.variables

    def adjusted(self, variable: Variable) -> bool:
        """Whether its values are no longer the readings."""
        return not np.array_equal(self.values, variable.values, equal_nan=True)


@dataclass(frozen=True, repr=False, kw_only=True)
class Hypothesis:
    """Something that stands out, and what may cause it. It prints as its headline.

    Attributes
    ----------
    kind
        The pattern, such as `shift`, `stratum` or `outlier`.
    cause
        `camera` or `process`.
    headline, suggestion, evidence
        What was seen, what may cause it, and the sentences that bear it out.
    variables
        The measures that show it, the plainest first.
    about
        The stratum's column, the other measure or the camera; empty if there is none.
    rows, items
        The rows that stand out, by their places in time order and by name.
    change, size
        How far the measure moves, in its own unit and in standard deviations.
    p_value
        Allowing for all that was searched. It is None for a plain fact, such as a black frame; so are the last two.
    standing
        True for what is always so, and no event: readings that go together, or one that wanders.
    """

    cause: Cause
    headline: str
    suggestion: str
    evidence: list[str]
    variables: list[str]
    rows: Array
    items: list[str]
    effect: Effect  #: the one that shows it best
    p_value: float | None = None
    standing: bool = False

    @property
    def kind(self) -> EffectKind:
        return self.effect.kind

    @property
    def about(self) -> str:
        return self.effect.about

    @property
    def principle(self) -> str:
        return _PRINCIPLE_OF[self.kind]

    @property
    def change(self) -> float | None:
        return None if self.p_value is None else float(self.effect.change)

    @property
    def size(self) -> float | None:
        return None if self.p_value is None else float(self.effect.size)

    def moved(self, rows: int) -> "Hypothesis":
        """The same in a study that has so many more rows at its start."""
        before = np.full(rows, np.nan)
        effect = replace(
            self.effect,
            values=np.r_[before, self.effect.values],
            fitted=np.r_[before, self.effect.fitted],
            rows=self.effect.rows + rows,
        )
        return replace(self, rows=self.rows + rows, effect=effect)

    def to_dict(self) -> dict[str, Any]:
        period = {"period": self.effect.period} if self.effect.period else {}
        return {
            "kind": self.kind,
            "principle": self.principle,
            "cause": self.cause,
            "headline": self.headline,
            "suggestion": self.suggestion,
            "evidence": self.evidence,
            "variables": self.variables,
            "p_value": self.p_value,
            "items": self.items,
            "about": self.about or None,
            "change": self.change,
            "size": self.size,
            "standing": self.standing,
            **period,
        }

    def __repr__(self) -> str:
        return self.headline
