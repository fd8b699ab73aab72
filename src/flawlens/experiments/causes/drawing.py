"""The chart of the effects, and strips of edited pictures with the model's answer under each."""

import math
from collections.abc import Sequence
from functools import partial
from statistics import mode

import numpy as np

from flawlens.detection.detection_curve import TARGET_POD
from flawlens.experiments import strips
from flawlens.experiments.causes import erasure, repairs
from flawlens.experiments.causes.editing import Picture
from flawlens.experiments.causes.inquiry import Inquiry
from flawlens.experiments.causes.limits import Edge, Limit, Scale
from flawlens.experiments.causes.plans import Plan, Trait
from flawlens.experiments.causes.repairs import Response
from flawlens.experiments.causes.survey import Key
from flawlens.experiments.causes.verdicts import MATTERS, Cause, Effect, Proof
from flawlens.experiments.judging import Judge
from flawlens.experiments.subject import Case, Subject
from flawlens.imaging.edits.located import locate
from flawlens.imaging.samples import Region
from flawlens.report import svg
from flawlens.report.gallery import Gallery, Tile
from flawlens.runtime.arrays import Array
from flawlens.words import number, percent, rough, sentence

_WIDTH = 530
_NAMES_WIDTH = 100
_ROW_HEIGHT = 34
_CURVE_POINTS = 80
_ROOM = 1.5  # times the highest value at which a defect was needed, up to which a curve goes


def effects(causes: Sequence[Cause]) -> svg.Chart:
    """Each repair and each spoiling, less its control, with its interval."""
    x = svg.axis(-0.25, 1, _NAMES_WIDTH, _WIDTH - 20)
    bottom = _ROW_HEIGHT * len(causes) + 6
    parts = [svg.line(x(MATTERS), 0, x(MATTERS), bottom, "reference")]
    for tick in (0, 0.25, 0.5, 0.75, 1):
        parts.append(svg.line(x(tick), 0, x(tick), bottom, "grid"))
        parts.append(svg.text(x(tick), bottom + 15, percent(tick), "middle"))
    for row, cause in enumerate(causes):
        middle = _ROW_HEIGHT * (row + 0.5)
        parts.append(svg.text(0, middle + 4, sentence(cause.trait), "strong"))
        for effect, y, kind in ((cause.repair, middle - 5, "hot"), (cause.spoiling, middle + 6, "dark")):
            if effect:
                parts.append(svg.line(x(effect.change.low), y, x(effect.change.high), y, "whisker"))
                parts.append(svg.dot(x(effect.change.value), y, kind, 4, percent(max(effect.change.value, 0))))
    title = "Outcomes that the edit flips, beyond its control"
    parts.append(svg.text(x(0.375), bottom + 34, title, "middle"))
    return svg.chart(_WIDTH, bottom + 40, title, parts)


def cause_strip(inquiry: Inquiry, cause: Cause) -> Gallery:
    """A miss with its repair, control and sham; then a found defect, spoilt."""
    subject = inquiry.subject
    plan = next(plan for plan in inquiry.plans if plan.trait is cause.trait)
    tiles = []
    for effect in filter(None, [cause.repair, cause.spoiling]):
        key = _example(effect, confirmed=cause.verdict is Proof.CONFIRMED).key
        [own] = subject.revisit(partial(_edited, subject.judge, plan, key.place), [_case(subject, key.image)])
        tiles += own
    return Gallery(tiles)


def _example(effect: Effect, *, confirmed: bool) -> Response:
    """One that shows a confirmed effect, or else does what most do. Its amount is typical among those."""
    flips = confirmed or 2 * effect.change.new > effect.change.rows
    rows = [row for row in effect.rows if row.flipped == flips and not row.flipped_anyway] or effect.rows
    return sorted(rows, key=lambda row: row.amount or 0)[len(rows) // 2]


def _case(subject: Subject, image: str) -> Case:
    return next(case for case in subject.cases if case.name == image)


def _tile(
    judge: Judge, picture: Picture, place: int, title: str, frame: Region | None = None, *, clean: bool = False
) -> Tile:
    canvas = picture.canvas
    name = "" if picture.edited or picture.shams else picture.case.name  # it is said once, under the unedited image
    return strips.tile(
        judge, canvas.pixels, canvas.regions, title=title, defect=place, image=name, frame=frame, clean=clean
    )


def _edited(judge: Judge, plan: Plan, place: int, case: Case, pixels: Array) -> list[Tile]:
    defects = locate(pixels, case.defects)
    better, worse = repairs.pictures(plan, case, pixels, defects)
    frame = _frame(plan.trait, place, [better, worse])

    def tile(picture: Picture, title: str) -> Tile:
        factor = picture.edited[place].amount if place in picture.edited else None
        if factor and plan.trait is not Trait.NEIGHBOURS:
            title += f" × {number(factor, 2)}"
        return _tile(judge, picture, place, title, frame)

    unedited = Picture(case, pixels, defects, {})
    if case.outcome.found[place]:
        return [tile(unedited, "A found defect"), tile(worse, "Spoilt")]
    tiles = [tile(unedited, "A miss"), tile(better, "Repaired"), tile(worse, "Control")]
    if place in worse.shams and not judge.whole_images:  # there the control's verdict is the sham's too
        tiles.append(_tile(judge, worse, worse.shams[place], "Sham", clean=True))
    return tiles


def _frame(trait: Trait, place: int, pictures: Sequence[Picture]) -> Region:
    """What shows the change: the whole image, or the defect at its largest."""
    if trait in (Trait.POSITION, Trait.NEIGHBOURS):
        height, width = pictures[0].canvas.pixels.shape[:2]
        return Region("", (0, 0, width, height))
    largest = max(pictures, key=lambda picture: picture.edited[place].amount or 0)
    grown = (largest.edited[place].amount or 0) > 1
    return largest.canvas.regions[place] if grown else largest.case.defects[place]


def erasure_strip(inquiry: Inquiry) -> Gallery:
    """The highest score after erasing, and a typical one."""
    assert inquiry.erasure
    subject = inquiry.subject
    erased = [trial for trial in inquiry.erasure.trials if not trial.sham]
    highest = max(erased, key=lambda trial: (trial.margin_after is not None, trial.margin_after or 0))
    areas = {defect.key: defect.area for defect in inquiry.defects}
    usual = mode(trial.misses_after for trial in erased)
    typical = [trial for trial in erased if trial.misses_after == usual]
    typical.sort(key=lambda trial: areas.get(Key(trial.image, trial.defect or 0), 0))
    tiles = []
    for trial in dict.fromkeys([highest, typical[len(typical) // 2]]):
        [own] = subject.revisit(partial(_erased, subject.judge, trial.defect or 0), [_case(subject, trial.image)])
        tiles += own
    return Gallery(tiles, columns=4 if subject.judge.whole_images else 6)


def _erased(judge: Judge, place: int, case: Case, pixels: Array) -> list[Tile]:
    erased, sham = erasure.pictures(case, pixels)
    unedited = Picture(case, pixels, erased.canvas.defects, {})
    frame = _frame(Trait.POSITION, place, [erased]) if judge.whole_images else None
    tiles = [_tile(judge, unedited, place, "As it is", frame), _tile(judge, erased, place, "Erased", frame, clean=True)]
    if place in sham.shams and not judge.whole_images:
        tiles.append(_tile(judge, sham, sham.shams[place], "Sham", clean=True))
    return tiles


def limit_curve(limit: Limit) -> svg.Chart:
    """The share of the defects that is still found at each value, and its lower bound."""
    least = min(edge.lost for edge in limit.edges)
    values = np.geomspace(least, _ROOM * max(edge.found for edge in limit.edges), _CURVE_POINTS)
    plot = svg.Plot((values[0], values[-1]), (0, 1), log=True, shares=True)
    xs = list(map(plot.x, values))
    middles = np.array([edge.middle for edge in limit.edges])
    target = plot.y(TARGET_POD)
    parts = [
        svg.line(plot.left, target, plot.right, target, "reference"),
        svg.path(xs, [plot.y(np.mean(middles <= value)) for value in values], "line hot"),
        svg.path(xs, [plot.y(limit.found_at(value).low) for value in values], "line hot bound"),
        svg.dot(plot.x(limit.value or least), target, "dark", 4),
    ]
    return plot.draw(f"{sentence(limit.scale.measure)} ({limit.scale.unit}, log scale)", "Share still found", parts)


def limit_strip(inquiry: Inquiry, limit: Limit) -> Gallery:
    """A typical defect: as it is, then step by step to where it was last found, and where it was lost."""
    subject = inquiry.subject
    quarter = len(limit.edges) // 4
    typical = sorted(limit.edges, key=lambda edge: edge.middle)[quarter:-quarter]
    edge = max(typical, key=lambda edge: limit.scale.of(edge.defect) / edge.middle)  # it shows the steps best
    work = partial(_weakened, subject.judge, limit.scale, edge)
    [tiles] = subject.revisit(work, [_case(subject, edge.defect.key.image)])
    return Gallery(tiles, columns=4)


def _weakened(judge: Judge, scale: Scale, edge: Edge, case: Case, pixels: Array) -> list[Tile]:
    defects = locate(pixels, case.defects)
    key = edge.defect.key
    own = scale.of(edge.defect)
    tiles = []
    for value in dict.fromkeys([own, math.sqrt(own * edge.found), edge.found, edge.lost]):
        picture = Picture(case, pixels, defects, {key: scale.edit(edge.defect, value)} if value < own else {})
        if picture.edited or value == own:
            tiles.append(_tile(judge, picture, key.place, f"{rough(value)} {scale.unit}", case.defects[key.place]))
    return tiles
