"""What is explored, and what is found in it."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.words import sentence

Cause = Literal["camera", "process"]

#: The principle that each kind of hypothesis follows.
PRINCIPLES = {
    **dict.fromkeys(("stratum", "spread"), "D1"),
    **dict.fromkeys(("shift", "stretch", "trend", "cycle", "scatter"), "D2"),
    **dict.fromkeys(("location", "unsteady", "region", "gradient"), "D3"),
    "correlation": "D4",
    **dict.fromkeys(("outlier", "limit", "dark", "bright", "blurred", "black", "frozen"), "D5"),
    **dict.fromkeys(("populations", "camera_failure", "no_reading"), "D5"),
}


@dataclass(frozen=True)
class Variable:
    """A number per row, NaN where there is none."""

    name: str
    values: Array
    _: KW_ONLY
    title: str
    unit: str = ""
    family: str | None = None  #: what it measures, if other variables measure the same at other locations
    outliers: bool = True  #: whether a value far from the rest means something
    least: float = 0.0  #: the smallest change that is worth a word
    prose: bool = False  #: whether the title is our words, and not the user's name for a column

    @property
    def heading(self) -> str:
        return sentence(self.title) if self.prose else self.title


@dataclass(frozen=True)
class StudyFactor:
    """A possible cause: a number per row, or with `levels` the code of a stratum. NaN where it is unknown."""

    name: str
    values: Array
    levels: tuple[str, ...] | None = None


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
    of_images: bool = False  #: the variables come from the same pixels, so they go together by construction
    tones: tuple[Array, ...] = ()  #: the grey of each image's darkest and of its brightest parts

    def when(self, row: int) -> str:
        """A row, as a sentence names it."""
        name = self.names[row] if self.of_images else f"{self.noun} {self.names[row]}"
        return f"{name} ({self.clock[row]})" if self.clock else name


@dataclass(frozen=True)
class Effect:
    """A pattern in one variable that has passed its test."""

    kind: str
    variable: str
    chance: float  #: the p-value, allowing for all that was looked at
    size: float  #: how far it moves the variable, in standard deviations of what is left
    values: Array  #: the variable, less the stronger patterns
    fitted: Array  #: the pattern's own values, row by row
    about: str = ""  #: the factor, the other variable or the family
    rows: Array = field(default_factory=lambda: np.zeros(0, dtype=int))  #: those that stand out
    change: float = 0.0  #: signed, in the variable's unit
    period: float = 0.0

    def adjusted(self, variable: Variable) -> bool:
        """Whether its values are no longer the readings."""
        return not np.array_equal(self.values, variable.values, equal_nan=True)


@dataclass(frozen=True)
class Hypothesis:
    """A salient feature in words. One with no `p_value` is a plain fact, such as a black frame."""

    kind: str
    cause: Cause
    headline: str
    suggestion: str
    evidence: list[str]
    variables: list[str]  #: the one that shows it best comes first
    rows: Array
    items: list[str]  #: the names of those rows
    p_value: float | None = None
    about: str = ""
    effect: Effect | None = None

    @property
    def principle(self) -> str:
        return PRINCIPLES[self.kind]

    def to_dict(self) -> dict[str, Any]:
        keys = "kind principle cause headline suggestion evidence variables p_value items"
        sizes = {key: None if self.p_value is None else float(getattr(self.effect, key)) for key in ("change", "size")}
        period = {"period": self.effect.period} if self.effect and self.effect.period else {}
        return {key: getattr(self, key) for key in keys.split()} | {"about": self.about or None} | sizes | period
