"""The labelled defects, each measured in the terms in which it can be edited."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.experiments.subject import Case, Subject
from flawlens.imaging.edits.located import Defect, locate
from flawlens.imaging.edits.shades import contrast_of, tint_of
from flawlens.runtime.arrays import Array


class Key(NamedTuple):
    image: str
    place: int  #: among the image's true regions


@dataclass(frozen=True, kw_only=True)
class Surveyed:
    """One defect. A box is measured by what stands out in it."""

    key: Key
    label: str
    group: int
    found: bool
    two_level: bool
    contrast: float  #: in grey levels
    bright: bool  #: against its surface
    tint: complex
    area: float
    length: float
    thickness: float
    position: tuple[float, float]  #: of its centre, as shares of the image
    gap: float  #: to the box of the nearest other defect; infinite if there is none


def survey(subject: Subject, cases: Sequence[Case]) -> list[Surveyed]:
    return [defect for defects in subject.visit(_of_image, cases, "Measuring defects") for defect in defects]


def _of_image(case: Case, pixels: Array) -> list[Surveyed]:
    return [
        _measured(case, place, defect)
        for place, defect in enumerate(locate(pixels, case.defects))
        if defect.labelled.area and not defect.region.crowd
    ]


def _measured(case: Case, place: int, defect: Defect) -> Surveyed:
    height, width = defect.pixels.shape[:2]
    left, top, right, bottom = defect.own.edges
    return Surveyed(
        key=Key(case.name, place),
        label=defect.region.label,
        group=case.group,
        found=bool(case.outcome.found[place]),
        two_level=defect.two_level,
        contrast=contrast_of(defect),
        bright=bool(defect.difference.mean() > 0),
        tint=tint_of(defect),
        area=defect.own.area,
        length=max(cv2.minAreaRect(cv2.findNonZero(defect.own.mask))[1]) + 1,
        thickness=defect.thickness,
        position=((left + right) / 2 / width, (top + bottom) / 2 / height),
        gap=_gap(defect),
    )


def _gap(defect: Defect) -> float:
    own = np.array(defect.labelled.edges)
    others = np.array([patch.edges for patch in defect.others]).reshape(-1, 4)
    apart = np.maximum(others[:, :2] - own[2:], own[:2] - others[:, 2:]).clip(0)
    return float(np.hypot(*apart.T).min(initial=math.inf))
