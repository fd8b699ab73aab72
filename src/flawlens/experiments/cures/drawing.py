"""The cures' intervals, and their strips of pictures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from flawlens.experiments import strips
from flawlens.experiments.cures.cure import Cure, Cures, Flip, Verdict
from flawlens.experiments.judging import Judge
from flawlens.experiments.subject import Case, Subject
from flawlens.report import svg
from flawlens.report.gallery import Gallery, Tile
from flawlens.runtime.arrays import Array
from flawlens.words import number, sentence

_WIDTH = 200
_HEIGHT = 16


def interval(cure: Cure, cures: Cures) -> svg.Chart:
    """The change in misses about a line at none. All cures share one scale."""
    lowest = min(-1, *(one.misses.low for one in cures.tried))
    highest = max(1, *(one.misses.high for one in cures.tried))
    place = svg.axis(lowest, highest, 5, _WIDTH - 5)
    middle = _HEIGHT / 2
    harmful = cure.verdict is Verdict.WORSE
    parts = [
        svg.line(place(cure.misses.low), middle, place(cure.misses.high), middle, "span" if harmful else "span plain"),
        svg.line(place(0), 0, place(0), _HEIGHT, "whisker"),
        svg.dot(place(cure.misses.value), middle, "hot" if harmful else "dark"),
    ]
    return svg.chart(_WIDTH, _HEIGHT, f"Change with {cure.treatment.title}, and its interval", parts)


def before_and_after(subject: Subject, cure: Cure) -> Gallery:
    """Images on which it changes the answer."""
    defect_of = {flip.case.name: flip.defect for flip in cure.flips}

    def pair(case: Case, pixels: Array) -> list[Tile]:
        return _tiles(subject.judge, [cure], defect_of[case.name], case, pixels)

    return Gallery([tile for own in subject.revisit(pair, [flip.case for flip in cure.flips]) for tile in own])


def under_each(subject: Subject, cures: Cures) -> Gallery:
    """One error of the model, with every change that runs it anew."""
    error = _first_error(cures.cases)
    if error is None:
        return Gallery([])
    shown = [cure for cure in cures.tried if cure.treatment.runs]
    (tiles,) = subject.revisit(partial(_tiles, subject.judge, shown, error.defect), [error.case])
    return Gallery(tiles)


def _first_error(cases: Sequence[Case]) -> Flip | None:
    """A miss, if there is one."""
    for case in cases:
        if case.outcome.misses:
            missed = [not (found or own.crowd) for found, own in zip(case.outcome.found, case.defects, strict=True)]
            return Flip(case, missed.index(True) if any(missed) else None)
    return next((Flip(case, None) for case in cases if case.outcome.false_alarms), None)


def _tiles(judge: Judge, cures: Sequence[Cure], defect: int | None, case: Case, pixels: Array) -> list[Tile]:
    tile = partial(strips.tile, defects=case.defects, defect=defect, bad=case.bad)
    tiles = [tile(judge, pixels, title="As it is", image=case.name)]
    for cure in cures:
        title = sentence(cure.treatment.title)
        if cure.treatment.steps:  # so that the picture shows what the model sees
            changed, _ = cure.treatment.steps.apply(pixels, [])
            treated = tile(replace(cure.judge, model=judge.model), changed, title=title)
        else:
            treated = tile(cure.judge, pixels, title=title)
        thresholds = cure.judge.thresholds
        if thresholds and thresholds != judge.thresholds and thresholds.single is not None:
            treated = replace(treated, details=[*treated.details, f"its threshold is {number(thresholds.single, 3)}"])
        tiles.append(treated)
    return tiles
