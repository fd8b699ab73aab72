"""Charts of readings in order: a gauge's values and pixels, control charts, and a calibration's errors."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from flawlens.report import svg
from flawlens.runtime.arrays import Array, starts
from flawlens.words import number

_MOST_DOTS = 400


def span(*arrays: Array | Sequence[float]) -> tuple[float, float]:
    values = np.concatenate([np.asarray(array, dtype=float) for array in arrays])
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)


def _few(places: Array, most: int = _MOST_DOTS) -> Array:
    """The first of the places in each of so many stretches, so that a lone one is never dropped."""
    return places if len(places) <= most else places[starts(places * most // (places[-1] + 1))[:-1]]


def trace(plot: svg.Plot, values: Array, kind: str, stepped: bool = False) -> list[str]:
    """A line that breaks where a value is missing. A long one keeps the extremes of each column of the picture."""
    places = np.flatnonzero(np.isfinite(values))
    if len(places) > 2 * plot.width:
        columns = np.array_split(places, plot.width // 2)
        runs = [np.unique([[at[values[at].argmin()], at[values[at].argmax()]] for at in columns])]
    else:
        runs = [places] if stepped else np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    sides = (0.5, 1.5) if stepped else (1.0,)
    return [
        svg.path(
            (plot.x(at + by) for at in run for by in sides),
            (plot.y(values[at]) for at in run.tolist() for _ in sides),
            kind,
        )
        for run in runs
        if len(run)
    ]


def _crosses(plot: svg.Plot, missing: Array, labels: Sequence[str], kind: str = "hot") -> list[str]:
    """Missing readings, below the axis: they have no place on it."""
    shown = _few(np.flatnonzero(missing), 150).tolist()
    return [svg.dot(plot.x(at + 1), plot.height - 41, f"none {kind}", 3, f"{labels[at]}: no reading") for at in shown]


def marks(labels: Sequence[str], width: int) -> list[tuple[float, str]]:
    longest = min(18, max(len(labels[at]) for at in (0, len(labels) // 2, -1)))
    most = max(2, (width - 72) // (8 * longest + 36))
    places = [round(tick) for tick in svg.ticks(0, max(len(labels), most), most) if 1 <= tick <= len(labels)] or [1]
    return [(at, labels[at - 1]) for at in places]


def readings(lines: Mapping[str, Array], labels: Sequence[str], unit: str) -> svg.Chart:
    """One line for a measurement, or one for each camera."""
    plot, parts = svg.Plot((1, len(labels)), span(*lines.values()), height=220), []
    for at, values in enumerate(lines.values()):
        parts += trace(plot, values, f"trace hue{at % 6}") + _crosses(plot, np.isnan(values), labels, f"hue{at % 6}")
        for place in np.flatnonzero(np.isfinite(values)).tolist() if len(labels) * len(lines) <= _MOST_DOTS else ():
            title = f"{labels[place]}: {number(values[place], 5)}"
            parts.append(svg.dot(plot.x(place + 1), plot.y(values[place]), f"point hue{at % 6}", 1.8, title))
    return plot.draw("Part", unit, parts, marks(labels, plot.width))


def control(
    track: Sequence[Array],
    labels: Sequence[str],
    titles: tuple[str, str],
    baseline: int,
    *,
    behind: Array | None = None,
    pictures: Mapping[int, str] | None = None,
    codes: Mapping[int, float] | None = None,
    gaps: bool = True,
    height: int = 300,
) -> svg.Chart:
    """A statistic between its limits. `track` holds the statistic, the centre, both limits and the alarms.

    Error `codes` lie below the axis, as do points with no statistic if `gaps` are to be shown.
    """
    pictures = pictures or {}
    statistic, centre, lower, upper, alarm = track
    few = len(labels) <= _MOST_DOTS
    readings = behind if behind is not None and few else np.array([])
    plot = svg.Plot((1, len(labels)), span(statistic, lower, upper, readings), 1070, height)
    parts = []
    if 0 < baseline < len(labels):
        parts += [svg.rect(62, 18, plot.x(baseline + 0.5) - 62, height - 60, "baseline"), svg.text(68, 32, "baseline")]
    parts += [svg.dot(plot.x(at + 1), plot.y(y), "cool", 2) for at, y in enumerate(readings) if np.isfinite(y)]
    for values, kind in ((centre, "centre"), (lower, "limit"), (upper, "limit")):
        parts += trace(plot, values, f"trace {kind}", stepped=True)
    parts += trace(plot, statistic, "trace hue0")
    parts += _crosses(plot, np.isnan(statistic), labels, "") if gaps else []
    for at, code in list((codes or {}).items())[:_MOST_DOTS]:
        title = f"{labels[at]}: error code {number(code, 7)}"
        parts.append(svg.dot(plot.x(at + 1), height - 41, "none code", 4, title, pictures.get(at)))
    placed = np.isfinite(statistic)
    dotted = np.flatnonzero(placed) if few else _few(np.flatnonzero(alarm & placed))
    for at in dotted.tolist():
        kind, title = "hot" if alarm[at] else "dark", f"{labels[at]}: {number(statistic[at], 7)}"
        radius = 4 if alarm[at] else 2.6
        parts.append(svg.dot(plot.x(at + 1), plot.y(statistic[at]), kind, radius, title, pictures.get(at)))
    return plot.draw(*titles, parts, marks(labels, plot.width))


def scatter(xs: Array, ys: Array, titles: tuple[str, str], odd: Container[int], level: bool) -> svg.Chart:
    """Points about a `level` line at zero, or else about the diagonal."""
    low, high = span(xs)
    plot = svg.Plot((low, high), span(ys, [0] if level else [low, high]))
    ends = (0, 0) if level else (low, high)
    parts = [svg.line(plot.x(low), plot.y(ends[0]), plot.x(high), plot.y(ends[1]), "reference")]
    step = len(xs) // 1500 + 1
    for at in (at for at in range(len(xs)) if (at % step == 0 or at in odd) and np.isfinite(ys[at])):
        parts.append(svg.dot(plot.x(xs[at]), plot.y(ys[at]), "hot" if at in odd else "dark", 3, f"row {at + 1}"))
    return plot.draw(*titles, parts)


def histogram(values: Array, given: Mapping[str, float | None], title: str) -> svg.Chart:
    """The readings against the specification's limits."""
    values, limits = values[~np.isnan(values)], {name: one for name, one in given.items() if one is not None}
    low, high = span(values, list(limits.values()))
    counts, edges = np.histogram(values, int(np.clip(np.sqrt(len(values)), 5, 40)))
    plot = svg.Plot((low, high), (0, float(counts.max())), height=220)
    parts = []
    for count, left, right in zip(counts, map(plot.x, edges[:-1]), map(plot.x, edges[1:]), strict=True):
        parts.append(svg.rect(left, plot.y(count), max(1, right - left - 1), plot.y(0) - plot.y(count), "cool"))
    for name, x in ((name, plot.x(value)) for name, value in limits.items()):
        parts += [svg.line(x, 26, x, plot.y(0), "trace limit"), svg.text(x, 22, name, "middle")]
    return plot.draw(title, "Readings", parts)
