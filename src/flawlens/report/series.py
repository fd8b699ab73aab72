"""The pieces of a chart of readings in order: its range, its line, its missing readings and its labels."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from flawlens.report import svg
from flawlens.runtime.arrays import Array, starts

MOST_DOTS = 400  #: a longer series is drawn as a line alone
_MOST_RINGS = 150

# In the chart's own units.
_ABOVE_FOOT = 41  # where the horizontal axis lies
_SIDE_MARGINS = 72
_LETTER_WIDTH = 8
_LABEL_GAP = 36
_LONGEST_LABEL = 18  # letters; `svg.Plot` cuts longer ones


def span(*arrays: Array | Sequence[float]) -> tuple[float, float]:
    """The lowest and highest finite value."""
    values = np.concatenate([np.asarray(array, dtype=float) for array in arrays])
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)


def thinned(places: Array, most: int = MOST_DOTS) -> Array:
    """The first of the places in each of so many stretches, so that a lone one is never dropped."""
    if len(places) <= most:
        return places
    stretch_of = places * most // (places[-1] + 1)
    return np.asarray(places[starts(stretch_of)[:-1]])


def trace(plot: svg.Plot, values: Array, kind: str, stepped: bool = False) -> list[str]:
    """A line that breaks where a value is missing. A `stepped` one is level over each place, and does not break."""
    places = np.flatnonzero(np.isfinite(values))
    if len(places) > 2 * plot.width:
        runs = [_extremes(values, places, plot.width // 2)]
    elif stepped:
        runs = [places]
    else:
        runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    offsets = (0.5, 1.5) if stepped else (1.0,)  # the axis counts from 1
    paths = []
    for run in filter(len, runs):
        xs = (plot.x(place + offset) for place in run.tolist() for offset in offsets)
        ys = (plot.y(values[place]) for place in run.tolist() for _ in offsets)
        paths.append(svg.path(xs, ys, kind))
    return paths


def _extremes(values: Array, places: Array, columns: int) -> Array:
    """The places of the lowest and highest value in each column of the picture, which is all that it can show."""
    stretches = np.array_split(places, columns)
    return np.unique([[stretch[values[stretch].argmin()], stretch[values[stretch].argmax()]] for stretch in stretches])


def foot(plot: svg.Plot) -> float:
    """The height at which to mark a reading that has no place on the vertical axis."""
    return plot.height - _ABOVE_FOOT


def missing_rings(plot: svg.Plot, missing: Array, labels: Sequence[str] | pl.Series, kind: str = "") -> list[str]:
    places = thinned(np.flatnonzero(missing), _MOST_RINGS).tolist()
    return [
        svg.dot(plot.x(place + 1), foot(plot), f"none {kind}", 3, f"{labels[place]}: no reading") for place in places
    ]


def marks(labels: Sequence[str] | pl.Series, width: int) -> list[tuple[float, str]]:
    """As many labels for the horizontal axis as fit, at round places."""
    sampled = (labels[0], labels[len(labels) // 2], labels[-1])
    letters = min(_LONGEST_LABEL, max(map(len, sampled)))
    most = max(2, (width - _SIDE_MARGINS) // (_LETTER_WIDTH * letters + _LABEL_GAP))
    ticks = svg.ticks(0, max(len(labels), most), most)
    places = [round(tick) for tick in ticks if 1 <= tick <= len(labels)]
    if len(places) < 2:
        places = sorted({1, *places})  # one mark alone gives no scale
    return [(place, labels[place - 1]) for place in places]
