"""The charts of a detector's results."""

from collections.abc import Callable, Sequence

import numpy as np

from flawlens.detection.detection_curve import Curve
from flawlens.findings.parts import Point
from flawlens.report import svg
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate
from flawlens.statistics.paired import Change
from flawlens.words import number, percent, rough


def interval(rate: Rate) -> svg.Chart:
    """A rate and its interval, small enough for a table's cell."""
    low, middle, high = (4 + 112 * share for share in (rate.low, rate.value, rate.high))
    parts = [
        svg.line(4, 7, 116, 7, "track"),
        svg.line(low, 7, high, 7, "span"),
        svg.dot(middle, 7, "hot"),
    ]
    return svg.chart(120, 14, f"{percent(rate.low)} to {percent(rate.high)}", parts)


def difference(change: Change, limit: float) -> svg.Chart:
    """A change and its interval about zero, on a scale that ends at `limit` on both sides."""
    x = svg.axis(-limit, limit, 4, 116)
    dot = svg.dot(x(change.value), 7, "hot" if change.value > 0 else "dark")
    parts = [
        svg.line(4, 7, 116, 7, "track"),
        svg.line(x(change.low), 7, x(change.high), 7, "span plain"),
        svg.line(60, 0, 60, 14, "whisker"),
    ]
    return svg.chart(120, 14, f"{change.low:.3f} to {change.high:.3f}", [*parts, dot])


def _plot(
    x: Callable[[float], float], ticks: Sequence[float], title: str
) -> tuple[Callable[[float], float], list[str]]:
    """The frame of a chart of rates: where a rate lies, and the grid with its labels."""

    def y(share: float) -> float:
        return 212 - 200 * share

    parts = [
        svg.text(285, 248, title, "middle"),
        *(svg.text(x(tick), 229, number(tick, 3), "middle") for tick in ticks),
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts += [svg.line(50, y(share), 520, y(share), "grid"), svg.text(42, y(share) + 4, percent(share), "end")]
    return y, parts


def trade_off(curve: Sequence[Point], used: float | None, chosen: Point | None) -> svg.Chart:
    """Escapes without luck and false rejects, each with its upper bound, as the threshold moves."""
    limits = [point.threshold or 0.0 for point in curve]
    x = svg.axis(limits[0], limits[-1], 50, 520)
    y, parts = _plot(x, np.linspace(limits[0], limits[-1], 5).tolist(), "Confidence threshold")
    for name, kind in (("false_rejects", "line dark"), ("escapes_without_luck", "line hot")):
        if (rates := [getattr(point, name) for point in curve])[0].rows:
            parts.append(svg.path(map(x, limits), (y(rate.value) for rate in rates), kind))
            parts.append(svg.path(map(x, limits), (y(rate.high) for rate in rates), f"{kind} bound"))
    marks = {used: ("at", 4), chosen.threshold if chosen else None: ("meets the limits:", 26)}
    for threshold, (label, height) in marks.items():
        if threshold is not None and limits[0] <= threshold <= limits[-1]:
            at, text = x(threshold), f"{label} {number(threshold, 3)}"
            parts += [svg.line(at, height + 4, at, 212, "reference"), svg.text(at, height, text, "middle")]
    return svg.chart(530, 254, "Escapes and false rejects by threshold", parts)


def detection(curve: Curve) -> svg.Chart:
    """The share found in each range of sizes, and the fitted curve with its lower bound."""
    low, high = curve.span[0] / 1.1, curve.span[1] * 1.1
    x = svg.axis(low, high, 50, 520, log=True)
    steps = (1,) if high > 300 * low else (1, 2, 5)
    ticks = [step * 10.0**power for power in range(-9, 12) for step in steps if low <= step * 10.0**power <= high]
    y, parts = _plot(x, ticks or curve.span, f"Defect {curve.measure} ({curve.unit}, log scale)")
    parts.append(svg.line(50, y(0.9), 520, y(0.9), "reference"))
    if curve.slope is not None:
        sizes = np.geomspace(*curve.span, 50)
        for shares, kind in zip(curve.probability(sizes), ("line dark", "line dark bound"), strict=True):
            parts.append(svg.path(map(x, sizes), map(y, shares), kind))
    for size, rate in curve.bins:
        parts.append(svg.line(x(size), y(rate.low), x(size), y(rate.high), "whisker"))
        parts.append(svg.dot(x(size), y(rate.value), "hot", 4))
    if curve.a90_95:
        parts += [
            svg.line(x(curve.a90_95), y(0.9), x(curve.a90_95), 212, "reference"),
            svg.text(x(curve.a90_95) - 5, 205, "a90/95", "end"),
        ]
    return svg.chart(530, 254, "Probability of detection by size", parts)


def effective_range(values: Array, outcome: Array, span: tuple[float, float] | None, label: str) -> svg.Chart:
    """A characteristic's histogram, with the target's rows in colour and its effective range shaded."""
    present = ~np.isnan(values)
    values, outcome = values[present], outcome[present]
    low, high = float(values.min()), float(values.max())
    log = low > 0 and high > 200 * low and high > 400
    bins, pad = 24, 0.0
    if high == low or (high - low < bins and (values == np.rint(values)).all()):
        bins, pad = round(high - low) + 1, 0.5
    left, right, top, bottom = 4, 236, 4, 58
    x = svg.axis(low - pad, high + pad, left, right, log)
    bent, ends = (np.log(values), np.log([low, high])) if log else (values, np.array([low - pad, high + pad]))
    place = np.minimum((bent - ends[0]) * (bins / (ends[1] - ends[0])), bins - 1).astype(int)
    every, hit = np.bincount(place, minlength=bins), np.bincount(place, outcome, minlength=bins)
    parts = []
    if span:
        start, stop = x(span[0] - pad), x(span[1] + pad)
        parts.append(svg.rect(start - 1, 0, stop - start + 2, bottom, "band"))
    for counts, kind in ((every, "cool"), (hit, "hot")):
        heights = (bottom - (bottom - top) * counts / every.max()).tolist()
        steps = "".join(f"V{height:.1f}h{(right - left) / bins:.2f}" for height in heights)
        parts.append(f'<path d="M{left} {bottom}{steps}V{bottom}z" class="{kind}"/>')
    parts += [
        svg.line(left, bottom, right, bottom, "grid"),
        svg.text(left, 72, rough(low)),
        svg.text(right, 72, rough(high), "end"),
    ]
    return svg.chart(240, 76, label, [*parts, svg.text(120, 72, "log scale", "middle") * log])
