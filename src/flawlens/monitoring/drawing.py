"""A series' control charts, as SVG."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries
from flawlens.report import series, svg
from flawlens.runtime.arrays import Array
from flawlens.statistics.control import Track
from flawlens.words import number, sentence

_WIDTH = 1070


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
    """Every point of a short series, and only the alarms of a long one. A full red one opens its image, if any do."""
    dotted = np.isfinite(track.statistic)
    if len(dotted) > series.MOST_DOTS:
        dotted &= track.alarm
    pictured = [point for point in images if dotted[point]]
    for point in sorted({*series.thinned(np.flatnonzero(dotted)).tolist(), *pictured}, key=images.__contains__):
        value = track.statistic[point]
        kind, radius = ("hot", 4) if track.alarm[point] else ("dark", 2.6)
        if track.alarm[point] and images and point not in images:
            kind, radius = "shade3", 3
        title = f"{chart.series.labels[point]}: {number(value, 7)}"
        yield svg.dot(plot.x(point + 1), plot.y(value), kind, radius, title, images.get(point))
