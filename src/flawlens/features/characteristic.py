"""What the catalogue knows of each characteristic of a defect."""

from dataclasses import dataclass
from enum import Enum, auto

from flawlens.words import rough

GREY_LEVELS = " grey levels"


class Remedy(Enum):
    """The kinds of trouble for which `findings.advice` has a remedy."""

    FAINT = auto()
    SOFT = auto()
    SMALL = auto()
    LARGE = auto()
    THIN = auto()
    RAGGED = auto()
    DARK = auto()
    BRIGHT = auto()
    CLIPPED = auto()
    POLARITY = auto()  #: darker or brighter than the surface
    BACKGROUND = auto()
    BORDER = auto()
    POSITION = auto()
    ORIENTATION = auto()
    CROWDED = auto()
    SHAPE = auto()
    COVERAGE = auto()  #: nothing more particular than too few examples in the training set
    COLOUR = auto()
    SAME_COLOUR = auto()  #: the defect has the colour of its surface


@dataclass(frozen=True)
class Side:
    """How to speak of the defects at one end of a characteristic."""

    remedy: Remedy = Remedy.COVERAGE
    adjective: str = ""


@dataclass(frozen=True, kw_only=True)
class Characteristic:
    name: str  #: of its column
    group: str  #: colour, shape and meta are the paper's; context is ours
    title: str  #: as in "defects with ... up to 80 px"
    unit: str = ""  #: as it follows a number
    definition: str
    paper: str = ""  #: its name in the paper's Table I
    low: Side = Side()
    high: Side = Side()
    whole: bool = False  #: its values are whole numbers
    levels: tuple[str, ...] = ()  #: the words for 0, 1 and so on, where its values are codes

    def text(self, value: float, mm_per_pixel: float | None = None) -> str:
        """A value as a reader sees it. Grey levels go without saying."""
        if self.levels:
            return self.levels[round(value)]
        factor, unit = self.scale(mm_per_pixel)
        return rough(factor * value) + ("" if self.unit == GREY_LEVELS else unit)

    def scale(self, mm_per_pixel: float | None) -> tuple[float, str]:
        """What to multiply its values by for a reader, and the unit that they then have."""
        if self.unit == "%":
            return 100.0, self.unit
        if not mm_per_pixel or self.unit != " px":
            return 1.0, self.unit
        if self.name == "size":
            return mm_per_pixel**2, " mm²"
        return mm_per_pixel, " mm"
