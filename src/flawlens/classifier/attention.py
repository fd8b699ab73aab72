"""The test of whether a classifier's heat favours the true area."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

import cv2
import numpy as np

from flawlens.classifier.overlays import laid_over
from flawlens.models.preprocessing import Recipe
from flawlens.runtime.arrays import Array, renumbered
from flawlens.statistics.distributions import t_quantile

LEAST_RATIO = 1.25  #: a true area that is shown to be less hot than this, against the rest, is not what decides
FEWEST_GROUPS = 3  #: for an interval
FEWEST_CELLS = 4  #: across a heatmap. Of fewer, each sees the whole image, and an honest model's heat can be even.

_LONGEST_SIDE = 512  # a heatmap is coarse, so more pixels would change nothing
_HIGHEST_CONTRAST = 0.998  # a ratio of 999, where all heat inside would give infinity


class Focus(StrEnum):
    ON_TARGET = "on_target"
    ELSEWHERE = "elsewhere"
    UNCLEAR = "unclear"


@dataclass(frozen=True, kw_only=True)
class AreaShares:
    """One image's true area, as a share of the heat and of the image."""

    of_heat: float
    of_image: float


def area_shares(heatmap: Array, recipe: Recipe, mask: Array) -> AreaShares:
    """An empty heatmap favours nothing, so it gives equal shares."""
    height, width = mask.shape
    size = min(width, _LONGEST_SIDE), min(height, _LONGEST_SIDE)
    inside = cv2.resize(mask, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    of_image = float(inside.mean())
    heat = laid_over(heatmap, recipe, (width, height), size)
    total = heat.sum()
    of_heat = float(np.vdot(heat, inside) / total) if total else of_image
    return AreaShares(of_heat=of_heat, of_image=of_image)


@dataclass(frozen=True, kw_only=True)
class Attention:
    """How much hotter than the rest of the image the true area is, over a set of images."""

    images: int
    groups: int
    heat: float  #: the area's mean share of the heat
    chance: float  #: the share that it would get by chance, which is its mean share of the image
    ratio: float
    low: float
    high: float
    coarse: bool = False  #: the heatmap has too few cells, so only an area that is clearly colder speaks against it

    @property
    def verdict(self) -> Focus:
        if self.high < LEAST_RATIO:
            return Focus.UNCLEAR if self.coarse and self.high > 1 / LEAST_RATIO else Focus.ELSEWHERE
        return Focus.ON_TARGET if self.low > 1 else Focus.UNCLEAR

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict.value}


def attention(heat_share: Array, area_share: Array, group: Array, *, coarse: bool = False) -> Attention:
    """The mean contrast as a ratio, with a 95% interval from the spread between groups."""
    contrasts = _contrast(heat_share, area_share)
    group = renumbered(group)
    mean = float(contrasts.mean())
    margin = _margin_of_error(contrasts, group)
    return Attention(
        images=len(contrasts),
        groups=int(group.max()) + 1,
        heat=float(heat_share.mean()),
        chance=float(area_share.mean()),
        ratio=_as_ratio(mean),
        low=_as_ratio(mean - margin),
        high=_as_ratio(mean + margin),
        coarse=coarse,
    )


def _contrast(heat_share: Array, area_share: Array) -> Array:
    """(inside - outside) / (inside + outside) of the mean heat: -1 to 1, and 0 by chance for an area of any size."""
    inside = heat_share / area_share
    outside = (1 - heat_share).clip(0) / (1 - area_share)
    return np.asarray((inside - outside) / (inside + outside))


def _margin_of_error(values: Array, group: Array) -> float:
    sizes = np.bincount(group)
    if len(sizes) < FEWEST_GROUPS:
        return np.inf
    # Each group's residual is scaled as if it had been left out, which keeps the coverage when groups are few.
    residuals = np.bincount(group, values - values.mean()) / (len(values) - sizes)
    return t_quantile(len(sizes) - 1, 0.975) * float(np.sqrt(residuals @ residuals))


def _as_ratio(contrast: float) -> float:
    contrast = min(max(contrast, -1.0), _HIGHEST_CONTRAST)
    return (1 + contrast) / (1 - contrast)
