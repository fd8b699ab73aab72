"""The charts of the measurement studies, as SVG."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from flawlens.metrology.studies.analysis import Characteristic, Estimate, Levels
from flawlens.report import series, svg
from flawlens.runtime.arrays import Array
from flawlens.statistics.control import Track
from flawlens.statistics.intervals import Rate
from flawlens.words import number, percent

_FULL_WIDTH = 1070
_MOST_NAMED = 12  # on an axis
_MOST_DOTS = 1500
_BAR_KINDS = ("dark", "shade1", "shade3")


def _spaced(total: int) -> list[int]:
    """The places of as many readings as a chart can hold."""
    return list(series.thinned(np.arange(total), _MOST_DOTS).tolist())


def _level(plot: svg.Plot, value: float, kind: str, title: str) -> Iterator[str]:
    yield svg.line(plot.left, plot.y(value), plot.right, plot.y(value), f"trace {kind}")
    yield svg.text(plot.right, plot.y(value) - 5, title, "end")


def _category_plot(total: int, up: tuple[float, float], *, shares: bool = False) -> svg.Plot:
    return svg.Plot((0.5, total + 0.5), up, shares=shares)


def _named(names: Sequence[str], width: int) -> list[tuple[float, str]]:
    """Every name if all fit."""
    if len(names) > _MOST_NAMED:
        return series.marks(names, width)
    most = max(3, 62 // len(names))
    return [(place, name if len(name) <= most else f"…{name[1 - most :]}") for place, name in enumerate(names, 1)]


def _legend(plot: svg.Plot, entries: Mapping[str, str]) -> Iterator[str]:
    """Above the plot, from the right: each name with the kind of its dot."""
    right = float(plot.right)
    for name, kind in reversed(list(entries.items())):
        yield svg.text(right, 10, name, "end", 15)
        right -= 6.5 * min(len(name), 15) + 14
        yield svg.dot(right, 6, kind, 4)
        right -= 12


def run_chart(of: Characteristic, centre: Mapping[str, float], limits: Mapping[str, float]) -> svg.Chart:
    values = of.values
    plot = svg.Plot((1, len(values)), series.span(values, [*centre.values(), *limits.values()]), _FULL_WIDTH, 300)
    shapes = series.trace(plot, values, "trace hue0")
    for kind, levels in (("centre", centre), ("limit", limits)):
        for title, value in levels.items():
            shapes += _level(plot, value, kind, title)
    for place in _spaced(len(values)):
        shapes.append(svg.dot(plot.x(place + 1), plot.y(values[place]), "dark", 2.6, number(values[place])))
    return plot.draw("Reading", of.titled(of.name), shapes)


def bias_chart(
    of: Characteristic, references: Array, errors: Array, line: Mapping[float, Estimate], means: Mapping[float, float]
) -> svg.Chart:
    fitted, low, high = np.array(list(line.values())).T
    plot = svg.Plot(series.span(references), series.span(errors, low, high, [0]), _FULL_WIDTH, 320)
    shapes = list(_level(plot, 0, "centre", "no bias"))
    shapes += [svg.dot(plot.x(references[at]), plot.y(errors[at]), "soft", 3) for at in _spaced(len(errors))]
    for values, kind in ((fitted, "line"), (low, "line bound"), (high, "line bound")):
        shapes.append(svg.path(map(plot.x, line), map(plot.y, values), kind))
    shapes += [svg.dot(plot.x(size), plot.y(bias), "hot", 4.5, number(bias, 3)) for size, bias in means.items()]
    shapes += _legend(plot, {"reading": "soft"} | ({"mean": "hot"} if means else {}))
    return plot.draw(of.titled("Reference"), of.titled("Reading less reference, with the line's 95% band"), shapes)


def components(sources: Sequence[str], bars: Mapping[str, Sequence[float]]) -> svg.Chart:
    plot = _category_plot(len(sources), (0, max(1, *map(max, bars.values()))), shares=True)
    width = 0.75 / len(bars)
    shapes = list(_legend(plot, dict(zip(bars, _BAR_KINDS, strict=False))))
    for order, (shares, kind) in enumerate(zip(bars.values(), _BAR_KINDS, strict=False)):
        for place, share in enumerate(shares, 1):
            left, right = (plot.x(place - 0.375 + width * edge) for edge in (order, order + 1))
            shapes.append(svg.rect(left, plot.y(share), right - left - 2, plot.y(0) - plot.y(share), kind))
    return plot.draw("Source of variation", "Share", shapes, list(enumerate(sources, 1)))


def readings_by(of: Characteristic, levels: Levels, title: str) -> svg.Chart:
    names, codes = levels
    plot = _category_plot(len(names), series.span(of.values))
    shapes = [svg.dot(plot.x(codes[at] + 1), plot.y(of.values[at]), "soft", 3) for at in _spaced(len(codes))]
    shapes += series.trace(plot, np.bincount(codes, of.values) / np.bincount(codes), "line")
    return plot.draw(title, of.titled("Readings and their mean"), shapes, _named(names, plot.width))


def cell_chart(of: Characteristic, track: Track, title: str, name: Callable[[int], str], *, warn: bool) -> svg.Chart:
    """A control chart of the parts, operator after operator. Points outside the limits are red if that is bad."""
    parts = len(of.parts.names)
    operators = of.operators.names
    plot = _category_plot(len(track.statistic), series.span(track.statistic, track.lower, track.upper))
    shapes = series.trace(plot, track.centre, "trace centre", stepped=True)
    for limit in (track.lower, track.upper):
        shapes += series.trace(plot, limit, "trace limit", stepped=True)
    operator_of = np.arange(len(track.statistic)) // parts
    for operator in range(len(operators)):
        own = np.where(operator_of == operator, track.statistic, np.nan)
        shapes += series.trace(plot, own, f"trace hue{operator % svg.HUES}")
    for cell in series.thinned(np.flatnonzero(np.isfinite(track.statistic))).tolist():
        value = track.statistic[cell]
        kind, radius = ("hot", 4) if warn and track.alarm[cell] else ("dark", 2.4)
        shapes.append(svg.dot(plot.x(cell + 1), plot.y(value), kind, radius, f"{name(cell)}: {number(value, 6)}"))
    hint = "should lie inside the limits" if warn else "should mostly lie outside the limits"
    if len(operators) == 1:
        return plot.draw("Part", f"{of.titled(title)}: {hint}", shapes, _named(of.parts.names, plot.width))
    marks = [((place - 0.5) * parts + 0.5, label) for place, label in _named(operators, plot.width)]
    return plot.draw("Parts, by operator", f"{of.titled(title)}: {hint}", shapes, marks)


def interaction(of: Characteristic, cell_means: Array) -> svg.Chart:
    """Less each part's mean, since the parts' own differences would hide the operators'."""
    operators = of.operators.names
    means = cell_means.reshape(len(operators), -1)
    offsets = means - np.nanmean(means, axis=0)
    plot = _category_plot(len(of.parts.names), series.span(offsets.ravel()))
    shapes = []
    for place, own in enumerate(offsets):
        shapes += series.trace(plot, own, f"trace hue{place % svg.HUES}")
    if len(operators) <= 3:
        shapes += _legend(plot, {name: f"point hue{place}" for place, name in enumerate(operators)})
    return plot.draw("Part", "Off the part's mean", shapes, _named(of.parts.names, plot.width))


def rates(by_appraiser: Mapping[str, Rate], title: str) -> svg.Chart:
    lowest = min(rate.low for rate in by_appraiser.values())
    plot = svg.Plot((0.5, len(by_appraiser) + 0.5), (min(lowest, 0.5), 1), shares=True)
    shapes = []
    for place, rate in enumerate(by_appraiser.values(), 1):
        x = plot.x(place)
        shapes.append(svg.line(x, plot.y(rate.low), x, plot.y(rate.high), "whisker"))
        shapes.append(svg.dot(x, plot.y(rate.value), "dark", 5, percent(rate.value)))
    return plot.draw("Appraiser", title, shapes, _named(list(by_appraiser), plot.width))
