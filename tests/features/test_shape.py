import math

import cv2
import numpy as np
import pytest
from skimage.draw import disk, ellipse
from skimage.measure import regionprops

from flawlens.features import colour, image, shape
from flawlens.imaging import decoding, masks
from flawlens.imaging.samples import Polygons, Region, Sample
from tests import naive


def measure(mask):
    region = Region("", None, masks.encode(masks.crop(mask)))
    return dict(zip(shape.NAMES, shape.measure(masks.footprint(region, *mask.shape[::-1])), strict=True))


def drawn(corners, size, degrees):
    """The mask of a polygon, given as complex numbers, after scaling and turning it."""
    points = np.array(corners) * size * np.exp(1j * np.radians(degrees)) + (400.3 + 400.6j)
    return masks.rasterise(Region("a", None, Polygons([points.view(float).tolist()])), 800, 800).mask


def test_pruning_and_corner_statistics_equal_the_twins():
    rng = np.random.default_rng(0)
    for _ in range(200):
        points, tolerance = rng.uniform(0, 20, (rng.integers(3, 25), 2)), rng.uniform(0.5, 6)
        expected = naive.prune(points, tolerance)
        points = points[: shape._prune(points, tolerance)]
        np.testing.assert_allclose(points, expected)
        values = np.zeros(7)
        shape._corners(points, np.zeros(181, dtype=np.int64), values)
        assert dict(zip(shape.NAMES[-7:], values, strict=True)) == pytest.approx(naive.corners(points))


@pytest.mark.parametrize(
    "corners",
    [
        [0, 1, 0.5 + 0.866j],
        [0, 1, 1j],
        [0, 1, 0.6j],
        [0, 1.5, 0.75 + 0.5j],
        [0, 0.5, 0.25 + 1.2j],
        [0, 1, 1 + 1j, 1j],
        [0, 1.2, 1.2 + 0.5j, 0.5j],
    ],
)
def test_a_plain_triangle_has_3_edges_and_a_rectangle_4(corners):
    views = [(size, degrees) for size in (16, 23, 40, 75, 200) for degrees in range(0, 360, 5)]
    counts = {view: measure(drawn(corners, *view))["edge_count"] for view in views}
    assert {view: count for view, count in counts.items() if count != len(corners)} == {}


@pytest.mark.parametrize(("short", "long"), [(1, 1), (1, 30), (2, 2), (2, 9), (3, 8), (4, 40), (10, 10), (25, 60)])
def test_an_upright_rectangle_measures_exactly_and_like_its_box(short, long):
    for mask in (np.ones((short, long), dtype=np.uint8), np.ones((long, short), dtype=np.uint8)):
        values, box = measure(mask), shape.measure_box(*mask.shape)
        assert list(values.values())[:5] == box[:5] == [short * long, short / long, long, short, long / short]
        assert np.isnan(box[5:]).all()
        expected = naive.corners([(0, 0), (long, 0), (long, short), (0, short)]) | {"coverage": 1}
        assert {name: values[name] for name in expected} == pytest.approx(expected)


def test_an_l_has_one_corner_that_turns_the_other_way():
    mask = np.ones((60, 60), dtype=np.uint8)
    mask[:30, 30:] = 0
    values = measure(mask)
    assert (values["edge_count"], values["angle_mode"], values["coverage"]) == (6, 90, 0.75)
    assert (values["followed_turns"], values["reversed_turns"]) == pytest.approx((4 / 6, 2 / 6))


def test_a_taper_that_is_cut_off_far_from_its_tip_keeps_4_edges():
    assert measure(drawn([0, 100 + 3j, 100 + 6j, 9j], 1, 0))["edge_count"] == 4


def test_the_outline_is_that_of_the_largest_part():
    mask = np.zeros((60, 90), dtype=np.uint8)
    mask[:50, :50], mask[50:, 80:] = np.tri(50), 1
    assert (measure(mask)["edge_count"], measure(mask)["size"]) == (3, mask.sum())


def test_ellipses_measure_as_in_scikit_image():
    rng = np.random.default_rng(1)
    for _ in range(30):
        mask, short, long = np.zeros((140, 140), dtype=np.uint8), rng.uniform(4, 20), rng.uniform(30, 60)
        mask[ellipse(70, 70, short, long, rotation=rng.uniform(-3, 3))] = 1
        values, (reference,) = measure(mask), regionprops(mask)
        assert (values["size"], values["coverage"]) == pytest.approx((reference.area, reference.extent))
        assert values["orientation"] == pytest.approx(90 - abs(math.degrees(reference.orientation)))
        assert values["length"] == pytest.approx(reference.feret_diameter_max, abs=1.5)
        assert values["thickness"] == pytest.approx(reference.axis_minor_length, abs=1.5)


def test_thickness_follows_opencvs_distance_transform():
    rng = np.random.default_rng(4)
    for _ in range(100):
        mask = cv2.blur(rng.random(rng.integers(1, 90, 2)), (15, 15)) > rng.uniform(0.45, 0.5)
        mask[0, 0] = True
        depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        widest = max(2 * depth.max() - 1, 2 * cv2.erode(depth, np.ones((2, 2))).max())
        assert measure(mask)["thickness"] == pytest.approx(widest, rel=1e-4)


def test_a_disc_has_no_orientation():
    mask = np.zeros((50, 50), dtype=np.uint8)
    mask[disk((25, 25), 20)] = 1
    assert math.isnan(measure(mask)["orientation"])


def test_any_speck_has_values_within_table_1():
    rng = np.random.default_rng(2)
    for _ in range(1500):
        mask = rng.random(rng.integers(1, 14, 2)) < rng.uniform(0.1, 0.9)
        mask[0, 0] = True
        values = measure(mask)
        assert values["edge_count"] >= 3
        assert all(1 <= values[name] <= 180 for name in ("angle_mean", "angle_mode"))
        assert all(0 < values[name] <= 1 for name in ("coverage", "aspect_ratio", "edge_ratio"))
        assert values["followed_turns"] + values["reversed_turns"] == pytest.approx(1)
        assert 1 <= values["thickness"] <= values["length"] + 1e-4


def test_moving_a_defect_within_a_plain_image_changes_no_shape_or_colour():
    rng = np.random.default_rng(3)
    mask, paint = drawn([0, 1, 0.6 + 0.3j, 1 + 1j, 0.1j], 30, 20), rng.integers(256, size=(64, 64, 3))
    rows = []
    for x, y in rng.integers(12, 140, (8, 2)).tolist():
        patch, pixels = masks.Patch(x, y, mask), np.full((200, 220, 3), (90, 60, 30), dtype=np.uint8)
        pixels[naive.frame(patch, 220, 200) > 0] = paint[np.nonzero(mask)]
        sample = Sample("a", pixels, 220, 200, [Region("a", None, masks.encode(patch))], [])
        measured = image.measure_image(sample, decoding.read(sample.image)[0])
        rows.append(measured.truth[0, [image.NAMES.index(n) for n in shape.NAMES + colour.NAMES]])
    assert np.isfinite(rows[0]).all()
    assert (np.array(rows) == rows[0]).all()
