"""The charts of a detector's results."""

from collections.abc import Iterator, Sequence

import numpy as np

from flawlens.detection.detection_curve import TARGET_POD, DetectionCurve
from flawlens.features.characteristic import Characteristic
from flawlens.findings.parts import Point
from flawlens.report import svg
from flawlens.report.filters import address
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate
from flawlens.statistics.paired import Change
from flawlens.words import number

# A chart in a table's cell.
_CELL_WIDTH, _CELL_HEIGHT = 120, 14
_TRACK_LEFT, _TRACK_RIGHT, _TRACK_Y = 4, 116, 7

_MOST_STRIPS = 50

# A characteristic's histogram.
_LEFT, _RIGHT, _TOP, _BOTTOM, _LABEL_Y = 4, 236, 4, 58, 72
_BINS = 24
_WIDE_RATIO = 200  # values whose largest is so many times their smallest get a log scale,
_LARGE_VALUE = 400  # unless all are under this, as shares and grey levels are


def difference(change: Change, limit: float) -> svg.Chart:
    """A change and its interval about zero, on a scale that ends at `limit` on both sides."""
    x = svg.axis(-limit, limit, _TRACK_LEFT, _TRACK_RIGHT)
    parts = [
        _along_track(_TRACK_LEFT, _TRACK_RIGHT, "track"),
        _along_track(x(change.low), x(change.high), "span plain"),
        svg.line(x(0), 0, x(0), _CELL_HEIGHT, "whisker"),
        svg.dot(x(change.value), _TRACK_Y, "hot" if change.value > 0 else "dark"),
    ]
    return svg.chart(_CELL_WIDTH, _CELL_HEIGHT, f"{change.low:.3f} to {change.high:.3f}", parts)


def trade_off(curve: Sequence[Point], used: float | None, chosen: float | None, linked_from: float | None) -> svg.Chart:
    """Escapes without luck and false rejects, each with its upper bound, as the threshold moves.

    A click sets the viewer's slider, at the thresholds from `linked_from` on.
    """
    thresholds = [point.threshold or 0.0 for point in curve]
    plot = svg.Plot((thresholds[0], thresholds[-1]), (0, 1), shares=True)
    xs = [plot.x(threshold) for threshold in thresholds]
    parts = [
        *_rate_and_bound(plot, xs, [point.false_rejects for point in curve], "line dark"),
        *_rate_and_bound(plot, xs, [point.escapes_without_luck for point in curve], "line hot"),
    ]
    if used != chosen:
        parts += _threshold_mark(plot, used, "at", label_y=22)
    parts += _threshold_mark(plot, chosen, "meets the limits:", label_y=44)
    if linked_from is not None:
        parts += _slider_links(plot, linked_from)
    return plot.draw("Confidence threshold", "Share of parts", parts)


def detection(curve: DetectionCurve) -> svg.Chart:
    """The share found in each range of sizes, and the fitted curve with its lower bound."""
    plot = svg.Plot((curve.smallest, curve.largest), (0, 1), log=True, shares=True)
    target_y = plot.y(TARGET_POD)
    parts = [svg.line(plot.left, target_y, plot.right, target_y, "reference")]
    if curve.slope is not None:
        sizes = np.geomspace(curve.smallest, curve.largest, 50)
        fitted, lower_bound = curve.probability(sizes)
        parts.append(svg.path(map(plot.x, sizes), map(plot.y, fitted), "line dark"))
        parts.append(svg.path(map(plot.x, sizes), map(plot.y, lower_bound), "line dark bound"))
    for size, found in curve.bins:
        x = plot.x(size)
        parts.append(svg.line(x, plot.y(found.low), x, plot.y(found.high), "whisker"))
        parts.append(svg.dot(x, plot.y(found.value), "hot", 4))
    if curve.a90_95:
        x = plot.x(curve.a90_95)
        parts.append(svg.line(x, target_y, x, plot.y(0), "reference"))
        parts.append(svg.text(x - 5, plot.y(0) - 7, "a90/95", "end"))
    return plot.draw(f"Defect {curve.measure} ({curve.unit}, log scale)", "Share found", parts)


def effective_range(
    values: Array, outcome: Array, span: tuple[float, float] | None, feature: Characteristic
) -> svg.Chart:
    """A characteristic's histogram, with the target's rows in colour and its effective range shaded."""
    present = ~np.isnan(values)
    values = values[present]
    low = float(values.min())
    high = float(values.max())
    log = low > 0 and high > _WIDE_RATIO * low and high > _LARGE_VALUE
    bin_per_value = high == low or (high - low < _BINS and (values == np.rint(values)).all())
    bins = round(high - low) + 1 if bin_per_value else _BINS
    pad = 0.5 if bin_per_value else 0.0
    place = _bin_of(np.log(values), bins, 0.0) if log else _bin_of(values, bins, pad)
    of_all = np.bincount(place, minlength=bins)
    of_target = np.bincount(place, outcome[present], minlength=bins)

    parts = []
    if span:
        x = svg.axis(low - pad, high + pad, _LEFT, _RIGHT, log)
        first, last = span
        start = x(first - pad) - 1
        parts.append(svg.rect(start, 0, x(last + pad) + 1 - start, _BOTTOM, "band"))
    parts += [
        _bars(of_all / of_all.max(), "cool"),
        _bars(of_target / of_all.max(), "hot"),
        svg.line(_LEFT, _BOTTOM, _RIGHT, _BOTTOM, "grid"),
        svg.text(_LEFT, _LABEL_Y, feature.text(low)),
        svg.text(_RIGHT, _LABEL_Y, feature.text(high), "end"),
    ]
    if log:
        parts.append(svg.text((_LEFT + _RIGHT) / 2, _LABEL_Y, "log scale", "middle"))
    return svg.chart(_LEFT + _RIGHT, _LABEL_Y + 4, feature.title, parts)


def _along_track(start: float, stop: float, kind: str) -> str:
    return svg.line(start, _TRACK_Y, stop, _TRACK_Y, kind)


def _rate_and_bound(plot: svg.Plot, xs: list[float], rates: list[Rate], kind: str) -> Iterator[str]:
    if rates[0].rows:
        yield svg.path(xs, (plot.y(rate.value) for rate in rates), kind)
        yield svg.path(xs, (plot.y(rate.high) for rate in rates), f"{kind} bound")


def _slider_links(plot: svg.Plot, lowest: float) -> Iterator[str]:
    """A strip about each round threshold. By keyboard the slider itself is quicker."""
    low, high = plot.across
    steps = svg.ticks(low, high, _MOST_STRIPS) if high > low else []
    for threshold in (float(f"{step:.12g}") for step in steps if step >= lowest):
        width = plot.x(steps[1]) - plot.x(steps[0])
        strip = svg.rect(plot.x(threshold) - width / 2, plot.top, width, plot.bottom - plot.top, "strip")
        title = f"<title>Try {threshold}</title>"
        yield f'<a href="{address(confidence_at=threshold)}" tabindex="-1" aria-hidden="true">{title}{strip}</a>'


def _threshold_mark(plot: svg.Plot, threshold: float | None, label: str, label_y: float) -> Iterator[str]:
    lowest, highest = plot.across
    if threshold is not None and lowest <= threshold <= highest:
        x = plot.x(threshold)
        yield svg.line(x, label_y + 4, x, plot.y(0), "reference")
        yield svg.text(x, label_y, f"{label} {number(threshold, 3)}", "middle")


def _bin_of(values: Array, bins: int, pad: float) -> Array:
    start = values.min() - pad
    stop = values.max() + pad
    return np.asarray(np.minimum((values - start) * (bins / (stop - start)), bins - 1).astype(int))


def _bars(shares: Array, kind: str) -> str:
    """One stepped shape, which is far smaller in the page than a rectangle per bin."""
    width = (_RIGHT - _LEFT) / len(shares)
    steps = "".join(f"V{y:.1f}h{width:.2f}" for y in (_BOTTOM - (_BOTTOM - _TOP) * shares).tolist())
    return f'<path d="M{_LEFT} {_BOTTOM}{steps}V{_BOTTOM}z" class="{kind}"/>'
