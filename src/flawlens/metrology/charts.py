"""The charts of `gauge` and `calibrate`: readings part by part, and a fit's errors."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from flawlens.report import series, svg
from flawlens.runtime.arrays import Array
from flawlens.words import number

_HUES = 6  # that the style sheet has
_MOST_ERROR_DOTS = 1500


def hue(line: int) -> str:
    """The CSS class that colours a line."""
    return f"hue{line % _HUES}"


def readings(lines: Mapping[str, Array], parts: Sequence[str], unit: str) -> svg.Chart:
    """One line for a measurement, or one for each camera."""
    plot = svg.Plot((1, len(parts)), series.span(*lines.values()), height=220)
    dotted = len(parts) * len(lines) <= series.MOST_DOTS
    shapes = []
    for line, values in enumerate(lines.values()):
        shapes += series.trace(plot, values, f"trace {hue(line)}")
        shapes += series.missing_rings(plot, np.isnan(values), parts, hue(line))
        if not dotted:
            continue
        for part in np.flatnonzero(np.isfinite(values)).tolist():
            title = f"{parts[part]}: {number(values[part], 5)}"
            shapes.append(svg.dot(plot.x(part + 1), plot.y(values[part]), f"point {hue(line)}", 1.8, title))
    return plot.draw("Part", unit, shapes, series.marks(parts, plot.width))


def fit_errors(residuals: pl.DataFrame, across: pl.Series, up: pl.Series, *, about_diagonal: bool = False) -> svg.Chart:
    """A dot for each row of `residuals`, about a level line at zero or the diagonal. The series name the axes."""
    xs = across.to_numpy()
    ys = up.to_numpy()
    low, high = series.span(xs)
    start, end = (low, high) if about_diagonal else (0, 0)
    plot = svg.Plot((low, high), series.span(ys, [start, end]))
    shapes = [svg.line(plot.x(low), plot.y(start), plot.x(high), plot.y(end), "reference")]

    outliers = residuals["outlier"].to_numpy()
    rows = residuals["row"].to_numpy()
    sampled = np.arange(len(xs)) % (len(xs) // _MOST_ERROR_DOTS + 1) == 0
    for index in np.flatnonzero((sampled | outliers) & np.isfinite(ys)):
        kind = "hot" if outliers[index] else "dark"
        shapes.append(svg.dot(plot.x(xs[index]), plot.y(ys[index]), kind, 3, f"row {rows[index]}"))
    return plot.draw(across.name, up.name, shapes)
