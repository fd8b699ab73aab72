"""A tolerance's curve, and its strip of pictures."""

from collections.abc import Iterator, Mapping
from functools import partial

from flawlens.experiments import strips
from flawlens.experiments.subject import Case, Subject
from flawlens.experiments.tolerances.ladders import amount_text
from flawlens.experiments.tolerances.search import Setting, changed
from flawlens.experiments.tolerances.tolerance import Example, Tolerance
from flawlens.report import svg
from flawlens.report.gallery import Gallery, Tile
from flawlens.runtime.arrays import Array
from flawlens.statistics.paired import Change

_COLUMNS = 4


def curve(tolerance: Tolerance) -> svg.Chart:
    """The rise of each kind of error with its 95% interval, the margin, and the range shaded."""
    change = tolerance.change
    amounts = _amounts(tolerance)
    misses = {level.amount: level.misses for level in tolerance.levels}
    false_rejects = {level.amount: level.false_rejects for level in tolerance.levels}
    measured = [errors for errors in (*misses.values(), *false_rejects.values()) if errors.rows]
    lowest = min([0, *(errors.low for errors in measured)])
    highest = max([tolerance.margin, *(errors.high for errors in measured)])
    plot = svg.Plot((amounts[0], amounts[-1]), (100 * lowest, 100 * highest))
    left = plot.x(tolerance.low)
    margin_y = plot.y(100 * tolerance.margin)
    parts = [
        svg.rect(left - 1, plot.top, plot.x(tolerance.high) - left + 2, plot.bottom - plot.top, "baseline"),
        svg.line(plot.left, margin_y, plot.right, margin_y, "reference"),
        *_rise(plot, false_rejects, change.neutral, "dark"),
        *_rise(plot, misses, change.neutral, "hot"),
    ]
    unit = f" ({change.unit.strip()})" if change.unit else ""
    return plot.draw(f"{change.meaning}{unit}", "Rise, in percentage points", parts)


def _amounts(tolerance: Tolerance) -> list[float]:
    return sorted([tolerance.change.neutral, *(level.amount for level in tolerance.levels)])


def _rise(plot: svg.Plot, by_amount: Mapping[float, Change], neutral: float, colour: str) -> Iterator[str]:
    measured = {amount: errors for amount, errors in by_amount.items() if errors.rows}
    if not measured:
        return
    amounts = sorted([neutral, *measured])
    for figure, kind in (("low", "bound"), ("high", "bound"), ("value", "")):
        rises = [getattr(measured[amount], figure) if amount in measured else 0 for amount in amounts]
        yield svg.path(map(plot.x, amounts), (plot.y(100 * rise) for rise in rises), f"line {colour} {kind}")
    for amount, errors in measured.items():
        counts = f"{errors.old:,} before and {errors.new:,} after, of {errors.rows:,}"
        yield svg.dot(plot.x(amount), plot.y(100 * errors.value), colour, title=counts)


def strip(subject: Subject, tolerance: Tolerance) -> Gallery:
    """One image at each amount that was tried on the side that does more harm. Empty if no image is spoilt."""
    spoiling = [level for level in tolerance.beyond or tolerance.levels if level.example]
    if not spoiling:
        return Gallery([])
    worst = max(spoiling, key=lambda level: level.rise)
    assert worst.example is not None
    neutral = tolerance.change.neutral
    on_its_side = [amount for amount in _amounts(tolerance) if (amount - neutral) * (worst.amount - neutral) >= 0]
    amounts = sorted(on_its_side, key=lambda amount: abs(amount - neutral))
    (tiles,) = subject.revisit(partial(_tiles, subject, tolerance, worst.example, amounts), [worst.example.case])
    return Gallery(tiles, columns=_COLUMNS)


def _tiles(
    subject: Subject, tolerance: Tolerance, example: Example, amounts: list[float], case: Case, pixels: Array
) -> list[Tile]:
    change = tolerance.change
    tiles = []
    for amount in amounts:
        edited, moved = changed(case, pixels, Setting(change, amount), subject.seed)
        in_view = {index: region for index, region in enumerate(moved) if region}
        if example.defect is not None and example.defect not in in_view:
            break
        unchanged = amount == change.neutral
        tile = strips.tile(
            subject.judge,
            edited,
            list(in_view.values()),
            title="As it is" if unchanged else amount_text(change, amount),
            defect=None if example.defect is None else list(in_view).index(example.defect),
            bad=case.bad,
            image=case.name if unchanged else "",
        )
        tiles.append(tile)
    return tiles
