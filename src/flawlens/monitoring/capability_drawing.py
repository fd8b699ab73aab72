"""A capability's histogram and probability plot, as SVG."""

import math

import numpy as np

from flawlens.monitoring.capability import Capability
from flawlens.report import series, svg
from flawlens.runtime.arrays import Array
from flawlens.statistics import shapes
from flawlens.statistics.rounding import step_of
from flawlens.words import number

_FEWEST_BARS = 5
_MOST_BARS = 40
_CURVE_POINTS = 160
_MOST_DOTS = 300
_HEIGHT = 250


def _edges(values: Array) -> Array:
    """Each bar holds a whole number of the gauge's steps, or the bars would go up and down in turn."""
    step = step_of(values)
    width = np.ptp(values) / np.clip(np.sqrt(len(values)), _FEWEST_BARS, _MOST_BARS)
    if step:
        width = step * math.ceil(width / step - 1e-9)
    start = values.min() - step / 2
    return np.asarray(start + width * np.arange((values.max() - start) // width + 2))


def histogram(found: Capability, title: str) -> svg.Chart:
    """The readings against the specification, under the distributions that the indices suppose."""
    specification = {"LSL": found.standard.lsl, "USL": found.standard.usl}
    limits = {name: value for name, value in specification.items() if value is not None}
    counts, edges = np.histogram(found.values, _edges(found.values))
    across = series.span(edges, list(limits.values()))
    reach = np.ptp(edges) / 2
    grid = np.linspace(max(across[0], edges[0] - reach), min(across[1], edges[-1] + reach), _CURVE_POINTS)
    supposed: dict[str, tuple[shapes.Shape, str]] = {"overall": (found.normal, "line")}
    if found.fitted:
        supposed = {"normal": (found.normal, "line bound"), found.fitted.shape.name: (found.fitted.shape, "line")}
    elif not found.standard.wander:
        supposed["short-term"] = (found.short_term, "line bound")
    per_bar = found.readings * (edges[1] - edges[0]) / (grid[1] - grid[0])
    curves = {kind: np.diff(shape.below(grid)) * per_bar for shape, kind in supposed.values()}
    top = min(1.5 * counts.max(), series.span(counts, *curves.values())[1])

    plot = svg.Plot(across, (0, top), height=_HEIGHT)
    floor = plot.y(0)
    parts = []
    for count, left, right in zip(counts, map(plot.x, edges[:-1]), map(plot.x, edges[1:]), strict=True):
        parts.append(svg.rect(left, plot.y(count), max(1, right - left - 1), floor - plot.y(count), "cool"))
    for kind, curve in curves.items():
        parts.append(svg.path(map(plot.x, (grid[1:] + grid[:-1]) / 2), map(plot.y, np.minimum(curve, top)), kind))
    for name, value in limits.items():
        x = plot.x(value)
        is_left = x < (plot.left + plot.right) / 2
        label = svg.text(x + (5 if is_left else -5), 32, f"{name} {number(value)}", "" if is_left else "end")
        parts += [svg.line(x, 22, x, floor, "trace limit"), label]
    key = "; ".join(f"{'dashed' if 'bound' in kind else 'line'}: {name}" for name, (_, kind) in supposed.items())
    return plot.draw(title, "Readings", [*parts, svg.text(plot.right, 10, key, "end")])


def probability_plot(found: Capability, title: str) -> svg.Chart:
    """Readings that follow the distribution lie on its line, which for the normal one is straight."""
    ordered = found.ordered
    ranks = (np.arange(len(ordered)) + 0.625) / (len(ordered) + 0.25)
    places = np.arange(len(ordered))
    if len(ordered) > _MOST_DOTS:
        lowest, highest = shapes.normal_scores(ranks[[0, -1]])
        evenly = np.linspace(lowest, highest, _MOST_DOTS)
        places = np.unique(np.searchsorted(ranks, shapes.Normal(0, 1).below(evenly)).clip(0, len(ordered) - 1))
    scores = shapes.normal_scores(ranks[places])
    shape = found.fitted.shape if found.fitted else found.normal
    line = shape.quantiles(ranks[places])

    plot = svg.Plot(series.span(ordered, line), series.span(scores), height=_HEIGHT)
    parts = [svg.dot(plot.x(x), plot.y(y), "soft", 3) for x, y in zip(ordered[places], scores, strict=True)]
    parts.append(svg.path(map(plot.x, line), map(plot.y, scores), "line"))
    return plot.draw(title, "Normal score", [*parts, svg.text(plot.right, 10, f"line: {shape.name}", "end")])
