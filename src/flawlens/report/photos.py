"""An image as the page's script gets it: its size, its outlines, and where its pixels are."""

import heapq
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from flawlens.imaging import orientations
from flawlens.imaging.masks import box_of, footprint
from flawlens.imaging.samples import Region, Sample
from flawlens.report import outlines

_BROWSERS_SHOW = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp"})
_BITS_AS_BROWSERS_SCALE = (8, 16)
_MOST_TRACED = 4000  # shapes in a page; later ones are drawn as their boxes
_MOST_POINTS = 200_000  # of those
_TRACED_UNDER_THRESHOLD = 1  # in each image, the most confident


class Thresholds(Protocol):
    """The score from which a prediction is kept: its class's own, or else that of the rest."""

    @property
    def rest(self) -> float | None: ...
    @property
    def by_class(self) -> Mapping[str, float]: ...
    def of(self, label: str) -> float: ...


class Outline(Struct, array_like=True, gc=False):
    label: int  #: its place among the page's classes
    box: list[float]
    score: float | None
    polygons: list[list[int]]  #: empty for a box
    crowd: int


class Photo(Struct, omit_defaults=True, kw_only=True, gc=False):
    sample: int
    name: str
    width: int
    height: int
    truth: list[Outline] = []
    predictions: list[Outline] = []
    earlier: list[Outline] = []  #: an older model's predictions
    source: str = ""
    overlay: str = ""
    folder: str = ""  #: that of its file, from the report's
    file: str = ""  #: its path in that folder, if that is not its name
    checksum: str = ""  #: of its labels


class Tracer:
    """Turns regions into outlines, in the order of the list, while its budget lasts."""

    def __init__(self, classes: Sequence[str], thresholds: Thresholds | None) -> None:
        self._numbers = {name: number for number, name in enumerate(classes)}
        self._thresholds = thresholds
        self._shapes_left = _MOST_TRACED
        self._points_left = _MOST_POINTS

    def outlines(self, regions: Sequence[Region], sample: Sample) -> list[Outline]:
        return [self._outline(region, sample, traced=True) for region in regions]

    def predictions(self, sample: Sample, listed: Collection[int]) -> list[Outline]:
        """Of the many under the threshold, only the best and those that a row is about are traced."""
        boxed = self._far_under_threshold(sample.predictions).difference(listed)
        return [
            self._outline(region, sample, traced=place not in boxed) for place, region in enumerate(sample.predictions)
        ]

    def _far_under_threshold(self, regions: Sequence[Region]) -> set[int]:
        if self._thresholds is None:
            return set()
        under = {
            place: region.confidence
            for place, region in enumerate(regions)
            if region.shape and region.confidence is not None and region.confidence < self._thresholds.of(region.label)
        }
        return under.keys() - heapq.nlargest(_TRACED_UNDER_THRESHOLD, under, key=under.__getitem__)

    def _outline(self, region: Region, sample: Sample, traced: bool) -> Outline:
        polygons = []
        if region.shape and traced and min(self._shapes_left, self._points_left) > 0:
            drawn = footprint(region, sample.width, sample.height)
            box = box_of(region, drawn)
            polygons = outlines.polygons(drawn)
            self._shapes_left -= 1
            self._points_left -= sum(map(len, polygons)) // 2
        else:
            box = outlines.box(region, sample)
        return Outline(
            label=self._numbers[region.label],
            box=[round(float(edge), 1) for edge in box],
            score=region.confidence,
            polygons=polygons,
            crowd=int(region.crowd),
        )


def original(sample: Sample, bits: int, report_folder: Path | None) -> tuple[str, str]:
    """The `folder` and `file` of an image that a browser would show as it was read; else both are empty.

    The folder is relative, since a report gets passed on and should not tell where its maker keeps things.
    """
    image = sample.image
    as_read = sample.undo == orientations.UPRIGHT and bits in _BITS_AS_BROWSERS_SCALE
    if (
        report_folder is None
        or not isinstance(image, Path)
        or image.suffix.lower() not in _BROWSERS_SHOW
        or not as_read
    ):
        return "", ""
    path = image.as_posix()
    if path.endswith(f"/{sample.name}"):
        return _relative(path.removesuffix(sample.name), report_folder.absolute()), ""
    return _relative(str(image.parent), report_folder.absolute()), image.name


@lru_cache(maxsize=64)
def _relative(folder: str, start: Path) -> str:
    with suppress(ValueError):  # they are on two drives
        return Path(os.path.relpath(folder, start)).as_posix()
    return ""
