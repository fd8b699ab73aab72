"""The charts of `gauge` and `calibrate`: readings part by part, roundness, and a fit's errors."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from flawlens.metrology.limits import Limits
from flawlens.report import series, svg
from flawlens.runtime.arrays import Array
from flawlens.words import number

if TYPE_CHECKING:
    from flawlens.metrology.circles import Circle

_MOST_ERROR_DOTS = 1500

# Of a roundness plot, in its own units.
_POLAR_SIDE = 300
_POLAR_RADIUS = 98
_POLAR_REACH = 36  # of the largest deviation
_POLAR_CLIP = 1.35  # times that, for dust
_LEAST_REACH = 0.25  # pixels of the image, so that noise does not pass for form
_MOST_POLAR_POINTS = 720


def hue(line: int) -> str:
    """The CSS class that colours a line."""
    return f"hue{line % svg.HUES}"


def readings(lines: Mapping[str, Array], parts: Sequence[str], unit: str, limits: Limits) -> svg.Chart:
    """One line for a measurement, or one for each camera."""
    plot = svg.Plot((1, len(parts)), series.span(*lines.values(), limits), height=220)
    dotted = len(parts) * len(lines) <= series.MOST_DOTS
    shapes = [svg.line(plot.left, plot.y(y), plot.right, plot.y(y), "trace limit") for y in limits if math.isfinite(y)]
    for line, values in enumerate(lines.values()):
        shapes += series.trace(plot, values, f"trace {hue(line)}")
        shapes += series.missing_rings(plot, np.isnan(values), parts, hue(line))
        outside = (values < limits.low) | (values > limits.high)
        for part in series.thinned(np.flatnonzero(np.isfinite(values) if dotted else outside)).tolist():
            title = f"{parts[part]}: {number(values[part], 6)}"
            kind, radius = ("hot", 3) if outside[part] else (f"point {hue(line)}", 1.8)
            shapes.append(svg.dot(plot.x(part + 1), plot.y(values[part]), kind, radius, title))
    return plot.draw("Part", unit, shapes, series.marks(parts, plot.width))


def roundness(circles: Sequence[tuple[str, "Circle"]], scale: float, unit: str) -> list[svg.Chart]:
    """A polar plot of each edge about its circle, as it lies in the image. All are magnified alike."""
    profiles = [circle.profile() * scale for _, circle in circles]
    low, high = series.span([0], *profiles)
    reach = max(-low, high, _LEAST_REACH * scale)
    magnification = _POLAR_REACH / reach
    middle = _POLAR_SIDE / 2
    charts = []
    for (title, circle), profile in zip(circles, profiles, strict=True):
        valley, peak = series.span(profile)
        rings = {"trace centre": [0.0], "trace limit": [valley, peak]}
        shapes = [
            svg.dot(middle, middle, kind, round(_POLAR_RADIUS + level * magnification, 1))
            for kind, levels in rings.items()
            for level in levels
        ]
        unfiltered = np.clip(circle.deviations * scale, -_POLAR_CLIP * reach, _POLAR_CLIP * reach)
        shapes += _polar(unfiltered * magnification, "trace hue4") + _polar(profile * magnification, "trace hue0")
        zone = "edge broken" if np.isnan(profile).any() else f"{number(peak - valley, 3)} {unit}"
        shapes.append(svg.text(middle, middle + 4, zone, "middle strong"))
        shapes.append(svg.text(middle, _POLAR_SIDE + 10, title, "middle", 46))
        charts.append(svg.chart(_POLAR_SIDE, _POLAR_SIDE + 18, f"Roundness. {title}", shapes))
    return charts


def _polar(offsets: Array, kind: str) -> list[str]:
    """A closed line about the plot's circle, which breaks where there is no value."""
    offsets = offsets[:: len(offsets) // _MOST_POLAR_POINTS + 1]
    angles = np.linspace(0, 2 * math.pi, len(offsets) + 1)
    radii = _POLAR_RADIUS + np.append(offsets, offsets[0])
    xs = _POLAR_SIDE / 2 + radii * np.cos(angles)
    ys = _POLAR_SIDE / 2 + radii * np.sin(angles)
    found = np.flatnonzero(np.isfinite(radii))
    runs = np.split(found, np.flatnonzero(np.diff(found) > 1) + 1)
    return [svg.path(xs[run], ys[run], kind) for run in runs if len(run)]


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
