"""A series' control charts and its histogram, as SVG."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries
from flawlens.report import series, svg
from flawlens.runtime.arrays import Array
from flawlens.statistics.control import Track
from flawlens.words import number, sentence

_WIDTH = 1070
_FEWEST_BARS = 5
_MOST_BARS = 40


def level(chart: ChartedSeries, images: Mapping[int, str]) -> svg.Chart:
    """The main chart. A click on a point opens its image. An EWMA shows its readings too, if they are few."""
    track = chart.marked
    labels = chart.series.labels
    shows_readings = chart.kind == "ewma" and len(labels) <= series.MOST_DOTS
    readings = chart.series.points.mean if shows_readings else np.array([])
    plot = _plot(track, readings, height=300)
    shapes = [
        *_baseline_shade(plot, chart),
        *_reading_dots(plot, readings),
        *_lines(plot, track),
        *series.missing_rings(plot, np.isnan(track.statistic), labels),
        *_error_codes(plot, chart, images),
        *_statistic_dots(plot, chart, track, images),
    ]
    return _framed(plot, chart, chart.title, shapes)


def spread(chart: ChartedSeries, track: Track, images: Mapping[int, str]) -> svg.Chart:
    plot = _plot(track, np.array([]), height=190)
    shapes = [*_baseline_shade(plot, chart), *_lines(plot, track), *_statistic_dots(plot, chart, track, images)]
    return _framed(plot, chart, sentence(chart.spread_by), shapes)


def _plot(track: Track, readings: Array, height: int) -> svg.Plot:
    up = series.span(track.statistic, track.lower, track.upper, readings)
    return svg.Plot((1, len(track.statistic)), up, width=_WIDTH, height=height)


def _framed(plot: svg.Plot, chart: ChartedSeries, title: str, shapes: list[str]) -> svg.Chart:
    labels = chart.series.labels
    return plot.draw(sentence(labels.name), chart.with_unit(title), shapes, series.marks(labels, plot.width))


def _baseline_shade(plot: svg.Plot, chart: ChartedSeries) -> Iterator[str]:
    if chart.first_judged:
        left = 62  # the frame's corner
        top = 18
        yield svg.rect(left, top, plot.x(chart.baseline + 0.5) - left, series.foot(plot) - top - 1, "baseline")
        yield svg.text(left + 6, top + 14, "baseline")


def _reading_dots(plot: svg.Plot, readings: Array) -> Iterator[str]:
    for point in np.flatnonzero(np.isfinite(readings)).tolist():
        yield svg.dot(plot.x(point + 1), plot.y(readings[point]), "cool", 2)


def _lines(plot: svg.Plot, track: Track) -> Iterator[str]:
    yield from series.trace(plot, track.centre, "trace centre", stepped=True)
    yield from series.trace(plot, track.lower, "trace limit", stepped=True)
    yield from series.trace(plot, track.upper, "trace limit", stepped=True)
    yield from series.trace(plot, track.statistic, "trace hue0")


def _error_codes(plot: svg.Plot, chart: ChartedSeries, images: Mapping[int, str]) -> Iterator[str]:
    for point, code in islice(chart.series.codes.items(), series.MOST_DOTS):
        title = f"{chart.series.labels[point]}: error code {number(code, 7)}"
        yield svg.dot(plot.x(point + 1), series.foot(plot), "none code", 4, title, images.get(point))


def _statistic_dots(plot: svg.Plot, chart: ChartedSeries, track: Track, images: Mapping[int, str]) -> Iterator[str]:
    """Every point of a short series, and only the alarms of a long one."""
    dotted = np.isfinite(track.statistic)
    if len(dotted) > series.MOST_DOTS:
        dotted &= track.alarm
    for point in series.thinned(np.flatnonzero(dotted)).tolist():
        value = track.statistic[point]
        kind, radius = ("hot", 4) if track.alarm[point] else ("dark", 2.6)
        title = f"{chart.series.labels[point]}: {number(value, 7)}"
        yield svg.dot(plot.x(point + 1), plot.y(value), kind, radius, title, images.get(point))


def histogram(chart: ChartedSeries) -> svg.Chart:
    """The readings against the specification's limits."""
    readings = chart.series.readings[~np.isnan(chart.series.readings)]
    specification = {"LSL": chart.standard.lsl, "USL": chart.standard.usl}
    limits = {name: value for name, value in specification.items() if value is not None}
    counts, edges = np.histogram(readings, int(np.clip(np.sqrt(len(readings)), _FEWEST_BARS, _MOST_BARS)))
    plot = svg.Plot(series.span(readings, list(limits.values())), (0, float(counts.max())), height=220)
    floor = plot.y(0)
    shapes = []
    for count, left, right in zip(counts, map(plot.x, edges[:-1]), map(plot.x, edges[1:]), strict=True):
        shapes.append(svg.rect(left, plot.y(count), max(1, right - left - 1), floor - plot.y(count), "cool"))
    for name, value in limits.items():
        x = plot.x(value)
        shapes += [svg.line(x, 26, x, floor, "trace limit"), svg.text(x, 22, name, "middle")]
    return plot.draw(chart.with_unit(chart.name), "Readings", shapes)
