import math

import numpy as np
import pytest

from flawlens.features import context
from flawlens.imaging import masks
from flawlens.imaging.samples import Region
from tests import naive


def measure(*patches):
    drawn = [masks.footprint(region(patch), 400, 200) for patch in patches]
    return [dict(zip(context.NAMES, row, strict=True)) for row in context.measure(drawn, 400, 200)]


def region(patch):
    """A full patch is a box."""
    return Region("", (patch.x, patch.y, *patch.mask.shape[::-1]), None if patch.mask.all() else masks.encode(patch))


def block(x, y, side):
    return masks.Patch(x, y, np.ones((side, side), dtype=np.uint8))


def test_the_nearest_distance_equals_the_twins():
    rng = np.random.default_rng(0)
    for _ in range(60):
        shapes = [rng.random(rng.integers(1, 16, 2)) < rng.choice([0.05, 0.5, 1]) for _ in range(rng.integers(2, 8))]
        for mask in shapes:
            mask[0, 0] = True
        patches = [masks.crop(mask, *rng.integers(45, size=2).tolist()) for mask in shapes]
        expected = naive.nearest([naive.frame(patch, 60, 60) for patch in patches])
        assert [row["nearest_distance"] for row in measure(*patches)] == pytest.approx(expected)


def test_a_defect_in_anothers_hole_is_apart_from_it_and_one_on_it_is_not():
    ring = block(0, 0, 30)
    ring.mask[3:-3, 3:-3] = 0
    assert [row["nearest_distance"] for row in measure(ring, block(10, 12, 4))] == [8, 8]
    assert [row["nearest_distance"] for row in measure(block(0, 0, 30), block(10, 12, 4))] == [0, 0]


@pytest.mark.parametrize(("x", "expected"), [(10, 0), (109, 0), (110, 1)])
def test_a_neighbour_is_near_up_to_100_pixels(x, expected):
    assert [row["neighbour_distance"] for row in measure(block(0, 0, 10), block(x, 0, 10))] == [expected] * 2


def test_the_place_of_a_lone_defect():
    assert measure(block(90, 170, 20))[0] == pytest.approx(
        {
            "position_x": 0.25,
            "position_y": 0.9,
            "border_distance": 10,
            "nearest_distance": math.nan,
            "neighbour_distance": 2,
            "defects_in_image": 1,
        },
        nan_ok=True,
    )
