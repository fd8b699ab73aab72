"""Where the heat falls: a heatmap laid over its image, and the test of whether it favours the true area."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from flawlens.imaging.masks import rasterise
from flawlens.imaging.samples import Region
from flawlens.models.preprocessing import Recipe
from flawlens.runtime.arrays import Array
from flawlens.statistics.distributions import t_quantile

LEAST_RATIO = 1.25  #: a true area that is shown to be less hot than this, against the rest, is not what decides
FEWEST_GROUPS = 3


def laid_over(heatmap: Array, recipe: Recipe, width: int, height: int, size: tuple[int, int]) -> Array:
    """The heat at each pixel of an image of this width and height, shown at `size`. What was cropped away has none."""
    x, y, wide, high = recipe.window(width, height)
    if recipe.resize == "stretch":
        return cv2.resize(heatmap, size, interpolation=cv2.INTER_LINEAR)
    across, down = size[0] / width, size[1] / height
    zoom = across * wide / recipe.width, down * high / recipe.height
    move = np.array([[zoom[0], 0, across * x + (zoom[0] - 1) / 2], [0, zoom[1], down * y + (zoom[1] - 1) / 2]])
    return cv2.warpAffine(heatmap, move, size)


def area(regions: Sequence[Region], width: int, height: int) -> Array:
    """The union of some regions: 255 inside."""
    mask = np.zeros((height, width), np.uint8)
    for patch in (rasterise(region, width, height) for region in regions):
        left, top, right, bottom = patch.edges
        mask[top:bottom, left:right] |= 255 * patch.mask
    return mask


def on_area(heatmap: Array, recipe: Recipe, mask: Array) -> tuple[float, float]:
    """The area's share of the heat, and of the image. An empty heatmap favours nothing, so it gives equal shares."""
    height, width = mask.shape
    size = min(width, 512), min(height, 512)
    inside = cv2.resize(mask, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    heat, chance = laid_over(heatmap, recipe, width, height, size), float(inside.mean())
    return float(np.vdot(heat, inside) / total) if (total := heat.sum()) else chance, chance


@dataclass(frozen=True)
class Attention:
    """How much hotter than the rest of the image the true area is, over a set of images."""

    images: int
    groups: int
    heat: float  #: the area's mean share of the heat
    chance: float  #: its mean share of the image
    ratio: float
    low: float
    high: float

    @property
    def verdict(self) -> Literal["on_target", "elsewhere", "unclear"]:
        return "elsewhere" if self.high < LEAST_RATIO else "on_target" if self.low > 1 else "unclear"


def contrast(heat: Array, chance: Array) -> Array:
    """(inside - outside) / (inside + outside) of the mean heat: -1 to 1, and 0 by chance for an area of any size."""
    inside, outside = heat / chance, (1 - heat).clip(0) / (1 - chance)
    return np.asarray((inside - outside) / (inside + outside))


def attention(heat: Array, chance: Array, group: Array) -> Attention:
    """The mean contrast as a ratio, with a 95% interval from the spread between groups."""
    values, group = contrast(heat, chance), np.unique(group, return_inverse=True)[1]
    mean, groups, reach = float(values.mean()), int(group.max()) + 1, 2.0
    if groups >= FEWEST_GROUPS:
        # Each group's residual is scaled as if it had been left out, which keeps the coverage when groups are few.
        residuals = np.bincount(group, values - mean) / (len(values) - np.bincount(group))
        reach = t_quantile(groups - 1, 0.975) * float(np.sqrt(residuals @ residuals))
    ends = np.clip([mean, mean - reach, mean + reach], -1, 0.998)
    return Attention(len(values), groups, float(heat.mean()), float(chance.mean()), *((1 + ends) / (1 - ends)).tolist())
