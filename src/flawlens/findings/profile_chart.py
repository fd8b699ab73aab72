"""The chart of a finding: the failure rate along one of its features."""

from collections.abc import Callable

from flawlens.findings.profiles import Bar, Profile
from flawlens.report import svg
from flawlens.statistics.intervals import Rate
from flawlens.words import percent

_WIDTH = 530
_LEFT = 122  # the labels lie left of the bars
_RIGHT = 372  # and the counts right of them
_TOP = 26
_ROW_HEIGHT = 27
_AXIS_ENDS = (0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)  # each has a round half


def draw(profile: Profile, overall: Rate) -> svg.Chart:
    """A row per range or category: its failure rate as a bar, with the interval and the counts."""
    bottom = _TOP + _ROW_HEIGHT * len(profile.bars)
    limit = _round_top(max(overall.value, *(bar.rate.high for bar in profile.bars)))
    x = svg.axis(0, limit, _LEFT, _RIGHT)
    parts = []
    for tick in (0, limit / 2, limit):
        parts.append(svg.line(x(tick), _TOP - 2, x(tick), bottom, "grid"))
        parts.append(svg.text(x(tick), bottom + 16, percent(tick), "middle"))
    for row, bar in enumerate(profile.bars):
        parts += _row(bar, x, y=_TOP + _ROW_HEIGHT * (row + 0.5))
    usual = x(overall.value)
    parts.append(svg.line(usual, _TOP - 8, usual, bottom, "reference"))
    parts.append(svg.text(usual, _TOP - 13, f"overall {percent(overall.value)}", "middle"))
    return svg.chart(_WIDTH, bottom + 22, f"Failure rate by {profile.title}", parts)


def _row(bar: Bar, x: Callable[[float], float], y: float) -> list[str]:
    style = "end strong" if bar.inside else "end"
    return [
        svg.text(_LEFT - 10, y + 4, bar.label, style, most=18),
        svg.rect(_LEFT, y - 9, x(bar.rate.value) - _LEFT, 18, "hot" if bar.inside else "cool"),
        svg.line(x(bar.rate.low), y, x(bar.rate.high), y, "whisker"),
        svg.text(_RIGHT + 46, y + 4, percent(bar.rate.value), style),
        svg.text(_RIGHT + 56, y + 4, f"{bar.rate.events:,} of {bar.rate.rows:,}"),
    ]


def _round_top(share: float) -> float:
    return next(top for top in _AXIS_ENDS if top >= min(share, 1))
