"""The pieces of a chart, as inline SVG, which needs no script and prints sharply."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from flawlens.report import page
from flawlens.words import number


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
        return Markup(
            f'<svg class="chart" viewBox="{box}" role="img" aria-label="{escape(self.title)}">{self.drawing}</svg>'
        )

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
    short = words if len(words) <= most else f"{words[: most - 1]}…"
    whole = f"<title>{escape(words)}</title>" if short != words else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" class="{kind}">{escape(short)}{whole}</text>'


def line(x0: float, y0: float, x1: float, y1: float, kind: str) -> str:
    return f'<path d="M{x0:.1f} {y0:.1f}L{x1:.1f} {y1:.1f}" class="{kind}"/>'


def rect(x: float, y: float, width: float, height: float, kind: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" class="{kind}"/>'


def path(xs: Iterable[float], ys: Iterable[float], kind: str) -> str:
    return f'<path d="M{"L".join(f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True))}" class="{kind}"/>'


def dot(x: float, y: float, kind: str, radius: float = 3.5, title: str = "", picture: str | None = None) -> str:
    """A point. A click on it opens the `picture` of that name, which the macro `pictures` puts in the page."""
    link = "" if picture is None else f' data-picture="{escape(picture)}"'
    opening = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" class="{kind}"{link}'
    return f"{opening}><title>{escape(title)}</title></circle>" if title else f"{opening}/>"


def axis(low: float, high: float, left: float, right: float, log: bool = False) -> Callable[[float], float]:
    bend = math.log if log else float
    return lambda value: (
        left + (right - left) * (bend(min(max(value, low), high)) - bend(low)) / (bend(high) - bend(low))
    )


def ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round values between two bounds."""
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(factor * power for factor in (1, 2, 5, 10) if (high - low) / (factor * power) <= most)
    return [at * step for at in range(math.ceil(low / step), math.floor(high / step) + 1)]


@dataclass(frozen=True)
class Plot:
    """A frame with two linear axes: `x` and `y` place a value, and `draw` adds the grid to what is plotted."""

    across: tuple[float, float]  #: the lowest and highest value to show
    up: tuple[float, float]
    width: int = 530
    height: int = 254

    def x(self, value: float) -> float:
        low, high = _padded(*self.across)
        return 62 + (self.width - 72) * (value - low) / (high - low)

    def y(self, value: float) -> float:
        low, high = _padded(*self.up)
        return self.height - 42 - (self.height - 60) * (value - low) / (high - low)

    def draw(
        self, x_title: str, y_title: str, parts: Iterable[str], marks: Sequence[tuple[float, str]] | None = None
    ) -> Chart:
        """`marks` label the horizontal axis, where round numbers would not: dates, or the names of strata."""
        if marks is None:
            marks = [(tick, number(tick)) for tick in ticks(*_padded(*self.across), self.width // 70)]
        frame = [text(self.x(at), self.height - 25, label, "middle", 18) for at, label in marks]
        for tick in ticks(*_padded(*self.up), 5):
            y = self.y(tick)
            frame += [line(62, y, self.width - 10, y, "grid"), text(54, y + 4, number(tick), "end")]
        frame += [text(self.width / 2 + 26, self.height - 6, x_title, "middle"), text(0, 10, y_title)]
        return chart(self.width, self.height, f"{y_title} by {x_title}", [*frame, *parts])


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.04 * (high - low) if high - low > 1e-12 * abs(high) else 0.05 * abs(high) or 1.0
    return low - margin, high + margin
