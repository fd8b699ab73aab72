"""The pieces of a chart, as inline SVG, which needs no script and prints sharply."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

from markupsafe import Markup, escape

from flawlens.report import page
from flawlens.words import number, percent

HUES = 6  #: the colours that the style sheet has for series

# The room around a plot, for its labels.
_LEFT_MARGIN, _RIGHT_MARGIN, _TOP_MARGIN, _BOTTOM_MARGIN = 62, 10, 18, 42
_MARK_WIDTH = 70  # what a number on the horizontal axis needs
_WIDE = 400  # a chart of this width keeps its text legible on a phone, where it scrolls if it must
_MANY_DECADES = 300  # a log axis whose ends differ by more than this factor has marks only at powers of ten


@dataclass(frozen=True, repr=False)
class Chart:
    """One chart. It shows in a notebook.

    Attributes
    ----------
    title
        What it shows.
    """

    title: str
    width: float
    height: float
    drawing: str

    def __html__(self) -> Markup:
        box = f"0 0 {self.width} {self.height}"
        drawn = (
            f'<svg class="chart" viewBox="{box}" role="group" aria-label="{escape(self.title)}">{self.drawing}</svg>'
        )
        if self.width < _WIDE:
            return Markup(drawn)
        return Markup(f'<div class="plot" style="--width:{self.width:g}">{drawn}</div>')

    def __repr__(self) -> str:
        return f"<Chart: {self.title}>"

    def to_html(self) -> str:
        """The chart as a page that needs no other file."""
        return page.alone(self.__html__(), self.title)

    def _repr_html_(self) -> str:
        size = f"max-width:{1.3 * self.width:.0f}px;aspect-ratio:{self.width}/{self.height + 24}"
        return page.in_notebook(self.to_html(), size)


def chart(width: float, height: float, title: str, parts: Iterable[str]) -> Chart:
    return Chart(title=title, width=width, height=height, drawing="".join(parts))


def text(x: float, y: float, words: str, kind: str = "", most: int = 80) -> str:
    """Words that are wider than `most` letters are cut short, and show whole under the pointer."""
    short = _shortened(words, most)
    whole = f"<title>{escape(words)}</title>" if short != words else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" class="{kind}">{escape(short)}{whole}</text>'


def _shortened(words: str, most: int) -> str:
    """The cut is in the middle, since long names mostly differ at their ends. East Asian letters are twice as wide."""
    width = len(words) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in words)
    if width <= most:
        return words
    kept = max(2, (most - 1) * len(words) // width)
    return f"{words[: kept - kept // 2]}…{words[-(kept // 2) :]}"


def line(x0: float, y0: float, x1: float, y1: float, kind: str) -> str:
    return f'<path d="M{x0:.1f} {y0:.1f}L{x1:.1f} {y1:.1f}" class="{kind}"/>'


def rect(x: float, y: float, width: float, height: float, kind: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" class="{kind}"/>'


def path(xs: Iterable[float], ys: Iterable[float], kind: str) -> str:
    points = "L".join(f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True))
    return f'<path d="M{points}" class="{kind}"/>'


def dot(x: float, y: float, kind: str, radius: float = 3.5, title: str = "", picture: str | None = None) -> str:
    """A point. A click on it opens the `picture` of that name, which the macro `pictures` puts in the page."""
    link = "" if picture is None else f' data-picture="{escape(picture)}" tabindex="0" role="button"'
    opening = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" class="{kind}"{link}'
    return f"{opening}><title>{escape(title)}</title></circle>" if title else f"{opening}/>"


def axis(low: float, high: float, left: float, right: float, log: bool = False) -> Callable[[float], float]:
    """What places a value between `left` and `right`. One that is out of range lies at the nearer end."""
    scale = math.log if log else float

    def place(value: float) -> float:
        within = min(max(value, low), high)
        return left + (right - left) * (scale(within) - scale(low)) / (scale(high) - scale(low))

    return place


def ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round values between two bounds, at most `most` steps apart unless it takes more to get two."""
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(factor * power for factor in (1, 2, 5, 10) if (high - low) / (factor * power) <= most)
    values = [multiple * step for multiple in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return values if len(values) > 1 else ticks(low, high, most + 1)


def log_ticks(low: float, high: float) -> list[float]:
    """Round values between two positive bounds, for a log axis. Where there are not two, the bounds themselves."""
    factors = (1,) if high > _MANY_DECADES * low else (1, 2, 5)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = [factor * 10.0**power for power in powers for factor in factors]
    ticks = [value for value in values if low <= value <= high]
    return ticks if len(ticks) > 1 else [low, high]


@dataclass(frozen=True)
class Plot:
    """A frame with two axes: `x` and `y` place a value, and `draw` adds the grid to what is plotted."""

    across: tuple[float, float]  #: the lowest and highest value to show
    up: tuple[float, float]
    width: int = 530
    height: int = 254
    _: KW_ONLY
    log: bool = False  #: the horizontal axis is logarithmic
    shares: bool = False  #: the vertical axis is labelled in percent

    @property
    def left(self) -> int:
        return _LEFT_MARGIN

    @property
    def right(self) -> int:
        return self.width - _RIGHT_MARGIN

    @property
    def top(self) -> int:
        return _TOP_MARGIN

    @property
    def bottom(self) -> int:
        return self.height - _BOTTOM_MARGIN

    def x(self, value: float) -> float:
        scale = math.log if self.log else float
        low, high = _padded(*map(scale, self.across))
        return self.left + (self.right - self.left) * (scale(value) - low) / (high - low)

    def y(self, value: float) -> float:
        low, high = _padded(*self.up)
        return self.bottom - (self.bottom - self.top) * (value - low) / (high - low)

    def draw(
        self, x_title: str, y_title: str, parts: Iterable[str], marks: Sequence[tuple[float, str]] | None = None
    ) -> Chart:
        """`marks` label the horizontal axis, where round numbers would not: dates, or the names of strata."""
        if marks is None:
            marks = self._round_marks()
        frame = [text(self.x(value), self.bottom + 17, label, "middle", 18) for value, label in marks]
        for tick in ticks(*_padded(*self.up), 6 if self.shares else 5):
            y = self.y(tick)
            frame.append(line(self.left, y, self.right, y, "grid"))
            frame.append(text(self.left - 8, y + 4, percent(round(tick, 9)) if self.shares else number(tick), "end"))
        frame.append(text((self.left + self.right) / 2, self.height - 6, x_title, "middle"))
        frame.append(text(0, 10, y_title))
        return chart(self.width, self.height, f"{y_title} by {x_title}", [*frame, *parts])

    def _round_marks(self) -> list[tuple[float, str]]:
        if self.log:
            return [(tick, number(tick, 3)) for tick in log_ticks(*self.across)]
        return [(tick, number(tick)) for tick in ticks(*_padded(*self.across), self.width // _MARK_WIDTH)]


def _padded(low: float, high: float) -> tuple[float, float]:
    """A range with a little room at both ends. One that is a single value gets some width."""
    is_single_value = high - low <= 1e-12 * abs(high)
    margin = (0.05 * abs(high) or 1.0) if is_single_value else 0.04 * (high - low)
    return low - margin, high + margin
