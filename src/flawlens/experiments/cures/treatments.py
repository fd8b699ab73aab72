"""What is tried around the model: changes to the images, and other ways to run it."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from flawlens.experiments.cures.cure import Treatment
from flawlens.experiments.glimpses import Glimpse
from flawlens.experiments.setup import Setup
from flawlens.experiments.subject import Case
from flawlens.imaging.steps.chain import Chain
from flawlens.labels.thresholds import Thresholds
from flawlens.models.detectors.adapting import adapted
from flawlens.options import Adaptations
from flawlens.runtime.arrays import Array

_LARGER = 1.5
_SMALLER = 0.75
_LARGE_IMAGE = 1600  # pixels along its longer side
_MAJORITY = Thresholds(0.5)  # of the mirror images, for a model that gives no scores


class _Tiling(NamedTuple):
    share: float  #: of the image's sides
    tiles: int


_HALVES = _Tiling(0.6, 4)
_QUARTERS = _Tiling(0.3, 16)


def offered(setup: Setup, glimpses: Sequence[Glimpse]) -> list[Treatment]:
    """Those that the model can take. One that needs a picture of one size cannot take all."""
    treatments = [*_of_images(setup, glimpses), *_of_running(setup, glimpses)]
    (refusals,) = setup.subject.revisit(partial(_refusals, treatments), setup.subject.cases[:1])
    for treatment, refusal in zip(treatments, refusals, strict=True):
        if refusal:
            setup.account.add(f"Not tried as a cure: {treatment.title}, which the model fails on ({refusal}).")
    return [treatment for treatment, refusal in zip(treatments, refusals, strict=True) if not refusal]


def adapting(setup: Setup, adaptations: Adaptations, *, change: str, title: str, runs: int = 1) -> Treatment:
    judge = replace(setup.subject.judge, model=adapted(setup.model, adaptations))
    return Treatment(change=change, title=title, adaptations=adaptations, judge=judge, runs=runs)


def _of_images(setup: Setup, glimpses: Sequence[Glimpse]) -> Iterator[Treatment]:
    def filtering(step: str, title: str) -> Treatment:
        adaptations = replace(setup.model.adaptations, steps=[step, *setup.model.adaptations.steps])
        treatment = adapting(setup, adaptations, change=step.split(":")[0], title=title)
        return replace(treatment, steps=Chain([step]))

    usual = max(1, round(statistics.median(glimpse.brightness for glimpse in glimpses)))
    yield filtering(f"level:mean={usual}", "levelling the brightness")
    yield filtering("clahe", "CLAHE")
    yield filtering("sharpen", "sharpening")
    yield filtering("blur:sigma=0.7", "smoothing")
    if any(glimpse.colour for glimpse in glimpses):
        yield filtering("normalise_colour", "balancing the colour")


def _of_running(setup: Setup, glimpses: Sequence[Glimpse]) -> Iterator[Treatment]:
    """A run on a larger picture counts as several."""
    own = setup.model.adaptations
    if not own.flips:
        mirrored = adapting(setup, replace(own, flips=True), change="flips", title="averaging over flips", runs=4)
        yield replace(mirrored, judge=replace(mirrored.judge, thresholds=mirrored.judge.thresholds or _MAJORITY))
    if setup.subject.classifier:
        return

    resizes = setup.model.resizes
    for factor, verb, runs in ((_LARGER, "enlarging", 4 if resizes else 2), (_SMALLER, "shrinking", 1)):
        title = f"{verb} by {factor:g}×"
        scaled = adapting(setup, replace(own, scale=own.scale * factor), change="scale", title=title, runs=runs)
        yield replace(scaled, amount=factor)
    if not own.tile:
        sides = [statistics.median(glimpse.size[axis] for glimpse in glimpses) * own.scale for axis in (0, 1)]
        tiling = _QUARTERS if max(sides) >= _LARGE_IMAGE else _HALVES
        width, height = (max(16, round(tiling.share * side + 1)) for side in sides)
        tiled = replace(own, tile=(width, height))
        title = f"cutting into tiles of {width} × {height}"
        yield adapting(setup, tiled, change="tile", title=title, runs=tiling.tiles if resizes else 2)


def _refusals(treatments: Sequence[Treatment], _: Case, pixels: Array) -> list[str]:
    return [_refusal(treatment, pixels) for treatment in treatments]


def _refusal(treatment: Treatment, pixels: Array) -> str:
    try:
        treatment.judge.model(pixels)
    except Exception as error:  # a user's function can raise anything
        return " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
    return ""
