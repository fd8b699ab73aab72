"""Charts as inline SVG, which needs no script and prints sharply."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from markupsafe import Markup, escape

from flawlens.arrays import Array
from flawlens.reasoning.evidence import Profile
from flawlens.statistics.intervals import Rate
from flawlens.words import percent, rough


def _svg(width: float, height: float, label: str, parts: Sequence[str]) -> Markup:
    opening = f'<svg class="chart" viewBox="0 0 {width} {height}" role="img" aria-label="{escape(label)}">'
    return Markup(f"{opening}{''.join(parts)}</svg>")


def _text(x: float, y: float, text: str, kind: str = "", most: int = 80) -> str:
    short = text if len(text) <= most else f"{text[: most - 1]}…"
    whole = f"<title>{escape(text)}</title>" if short != text else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" class="{kind}">{escape(short)}{whole}</text>'


def _line(x0: float, y0: float, x1: float, y1: float, kind: str) -> str:
    return f'<path d="M{x0:.1f} {y0:.1f}L{x1:.1f} {y1:.1f}" class="{kind}"/>'


def _rect(x: float, y: float, width: float, height: float, kind: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" class="{kind}"/>'


def _ceiling(share: float) -> float:
    """A round top for an axis of rates."""
    return next(top for top in (0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0) if top >= min(share, 1))


def profile(data: Profile, overall: Rate) -> Markup:
    """A row per range or category: its failure rate as a bar, with the interval and the counts."""
    left, right, step, top = 122, 372, 27, 26
    bottom = top + step * len(data.bars)
    limit = _ceiling(max(overall.value, *(bar.rate.high for bar in data.bars)))

    def x(share: float) -> float:
        return left + (right - left) * share / limit

    parts = []
    for tick in (0, limit / 2, limit):
        parts += [
            _line(x(tick), top - 2, x(tick), bottom, "grid"),
            _text(x(tick), bottom + 16, percent(tick), "middle"),
        ]
    for at, bar in enumerate(data.bars):
        y, rate, strong = top + step * (at + 0.5), bar.rate, " strong" * bar.inside
        parts += [
            _text(left - 10, y + 4, bar.label, f"end{strong}", 18),
            _rect(left, y - 9, x(rate.value) - left, 18, "hot" if bar.inside else "cool"),
            _line(x(rate.low), y, x(rate.high), y, "whisker"),
            _text(right + 46, y + 4, percent(rate.value), f"end{strong}"),
            _text(right + 56, y + 4, f"{rate.events:,} of {rate.rows:,}"),
        ]
    usual = x(overall.value)
    parts += [
        _line(usual, top - 8, usual, bottom, "reference"),
        _text(usual, top - 13, f"overall {percent(overall.value)}", "middle"),
    ]
    return _svg(530, bottom + 22, f"Failure rate by {data.title}", parts)


def interval(rate: Rate) -> Markup:
    """A rate and its interval, small enough for a table's cell."""
    low, middle, high = (4 + 112 * share for share in (rate.low, rate.value, rate.high))
    parts = [
        _line(4, 7, 116, 7, "track"),
        _line(low, 7, high, 7, "span"),
        f'<circle cx="{middle:.1f}" cy="7" r="3.5" class="hot"/>',
    ]
    return _svg(120, 14, f"{percent(rate.low)} to {percent(rate.high)}", parts)


def _axis(low: float, high: float, left: float, right: float, log: bool) -> Callable[[float], float]:
    bend = math.log if log else float
    return lambda value: (
        left + (right - left) * (bend(min(max(value, low), high)) - bend(low)) / (bend(high) - bend(low))
    )


def effective_range(values: Array, outcome: Array, span: tuple[float, float] | None, label: str) -> Markup:
    """A characteristic's histogram, with the target's rows in colour and its effective range shaded."""
    present = ~np.isnan(values)
    values, outcome = values[present], outcome[present]
    low, high = float(values.min()), float(values.max())
    log = low > 0 and high > 200 * low and high > 400
    bins, pad = 24, 0.0
    if high == low or (high - low < bins and (values == np.rint(values)).all()):
        bins, pad = round(high - low) + 1, 0.5
    left, right, top, bottom = 4, 236, 4, 58
    x = _axis(low - pad, high + pad, left, right, log)
    bent, ends = (np.log(values), np.log([low, high])) if log else (values, np.array([low - pad, high + pad]))
    place = np.minimum((bent - ends[0]) * (bins / (ends[1] - ends[0])), bins - 1).astype(int)
    every, hit = np.bincount(place, minlength=bins), np.bincount(place, outcome, minlength=bins)
    parts = []
    if span:
        start, stop = x(span[0] - pad), x(span[1] + pad)
        parts.append(_rect(start - 1, 0, stop - start + 2, bottom, "band"))
    for counts, kind in ((every, "cool"), (hit, "hot")):
        heights = (bottom - (bottom - top) * counts / every.max()).tolist()
        steps = "".join(f"V{height:.1f}h{(right - left) / bins:.2f}" for height in heights)
        parts.append(f'<path d="M{left} {bottom}{steps}V{bottom}z" class="{kind}"/>')
    parts += [
        _line(left, bottom, right, bottom, "grid"),
        _text(left, 72, rough(low)),
        _text(right, 72, rough(high), "end"),
    ]
    return _svg(240, 76, label, [*parts, _text(120, 72, "log scale", "middle") * log])
