"""Charts that are small enough for a table's cell."""

from flawlens.report import svg
from flawlens.statistics.intervals import Rate
from flawlens.words import percent

_WIDTH = 120
_HEIGHT = 14
_MARGIN = 4  # room for a dot at either end


def interval(rate: Rate) -> svg.Chart:
    """A rate and its interval, on a track from 0 to 1."""
    x = svg.axis(0, 1, _MARGIN, _WIDTH - _MARGIN)
    y = _HEIGHT / 2
    parts = [
        svg.line(x(0), y, x(1), y, "track"),
        svg.line(x(rate.low), y, x(rate.high), y, "span"),
        svg.dot(x(rate.value), y, "hot"),
    ]
    return svg.chart(_WIDTH, _HEIGHT, f"{percent(rate.low)} to {percent(rate.high)}", parts)
