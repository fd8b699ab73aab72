import colorsys
import math

import numpy as np
import pytest

from flawlens.features import colour
from flawlens.imaging import masks
from flawlens.imaging.samples import Region
from tests import naive


def measure(pixels, mask, *others):
    size = mask.shape[::-1]
    drawn = [masks.footprint(Region("", None, masks.encode(masks.crop(each))), *size) for each in (mask, *others)]
    values = colour.measure(pixels, drawn)[0].tolist()
    return dict(zip(colour.NAMES, values, strict=True))


def of_colours(*colours):
    """Measure a row of blue, green and red values on a grey ground."""
    pixels, mask = np.full((12, 30, 3), 90, dtype=np.uint8), np.zeros((12, 30), dtype=np.uint8)
    pixels[6, 8 : 8 + len(colours)], mask[6, 8 : 8 + len(colours)] = colours, 1
    return measure(pixels, mask)


def scatter(rng, size):
    mask = np.zeros(size, dtype=np.uint8)
    top, left = rng.integers(size)
    window = mask[top : top + rng.integers(1, 32), left : left + rng.integers(1, 32)]
    window[:] = rng.random(window.shape) < 0.7
    mask[top, left] = 1
    return mask


def test_the_twins_hsv_is_the_standard_librarys():
    for blue, green, red in np.random.default_rng(0).integers(256, size=(500, 3)).tolist():
        hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
        ours = naive.hsv(blue, green, red)
        assert abs((ours[0] - 360 * hue + 180) % 360 - 180) <= 0.5 + 1e-9
        assert ours[1:] == pytest.approx((255 * saturation, value), abs=0.5 + 1e-9)


@pytest.mark.parametrize("kind", ["any", "reds", "few", "nearly grey", "grey in colour", "one channel"])
def test_every_value_equals_the_twins(kind):
    rng = np.random.default_rng(1)
    for _ in range(12):
        size = tuple(rng.integers(4, 48, 2))
        grey = rng.integers(256, size=size)
        pixels = {
            "any": rng.integers(256, size=(*size, 3)),
            "reds": rng.integers((0, 0, 200), (40, 40, 256), (*size, 3)),
            "few": rng.choice([0, 128, 255], (*size, 3)),
            "nearly grey": rng.integers(100, 102, (*size, 3)),
            "grey in colour": np.dstack([grey] * 3),
            "one channel": grey,
        }[kind].astype(np.uint8)
        mask, *others = (scatter(rng, size) for _ in range(rng.integers(1, 4)))
        expected = naive.colour(pixels, mask, sum(others, 0 * mask))
        assert measure(pixels, mask, *others) == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("step", range(4, 200, 28))
def test_reds_on_both_sides_of_zero_average_to_zero(step):
    values = of_colours((0, step, 240), (step, 0, 240))
    assert (values["hue_mean"], values["hue_range"], values["hue_mode"]) == (0, step // 2, step // 4)


def test_one_hue_has_one_mean_whatever_the_size():
    assert {of_colours(*[(240, 148, 0)] * size)["hue_mean"] for size in range(1, 20)} == {203}


def test_opposite_hues_have_no_mean():
    values = of_colours((0, 0, 255), (255, 255, 0))
    assert math.isnan(values["hue_mean"])
    assert values["hue_range"] == 180


def test_grey_pixels_have_no_hue():
    mixed, grey = of_colours((7, 7, 7), (7, 7, 7), (0, 200, 0)), of_colours((7, 7, 7))
    assert (mixed["hue_mean"], mixed["hue_mode"], mixed["hue_unique"], mixed["saturation_mode"]) == (120, 120, 1, 0)
    assert all(math.isnan(value) == ("hue" in name) for name, value in grey.items())


def test_a_tie_for_the_mode_goes_to_the_lowest():
    values = of_colours((200, 0, 0), (200, 0, 0), (50, 100, 50), (50, 100, 50), (0, 0, 30))
    assert (values["hue_mode"], values["brightness_mode"]) == (120, 100)


def test_a_defect_that_fills_the_image_has_no_background():
    pixels = np.random.default_rng(2).integers(256, size=(6, 7, 3), dtype=np.uint8)
    mask = np.ones((6, 7), dtype=np.uint8)
    values = measure(pixels, mask)
    assert values == pytest.approx(naive.colour(pixels, mask, 0 * mask), nan_ok=True)
    assert math.isnan(values["contrast"])


@pytest.mark.parametrize(("level", "beyond"), [(119, 20), (146, 20), (135, 250), (110, 250)])
def test_contrast_is_against_the_surface_and_not_a_hole_beside_it(level, beyond):
    pixels = np.random.default_rng(0).normal(127, 2, (80, 80)).round().astype(np.uint8)
    mask = np.zeros((80, 80), dtype=np.uint8)
    mask[20:60, 30:42] = 1
    pixels[:, 42:], pixels[mask > 0] = beyond, level
    values = measure(pixels, mask)
    assert values["contrast"] == pytest.approx(level - 127, abs=0.5)
    assert values["contrast_to_noise"] == pytest.approx(abs(level - 127) / 2, rel=0.15)
    assert values["sharpness"] == pytest.approx(abs(level - 127), abs=1)


@pytest.mark.parametrize("beyond", [10, 250])
def test_a_stain_in_a_corner_lies_on_the_part(beyond):
    pixels, mask = np.full((60, 60), beyond, np.uint8), np.zeros((60, 60), np.uint8)
    pixels[20:, 20:], mask[20:32, 20:32] = 127, 1
    pixels[mask > 0] = 107
    assert measure(pixels, mask)["contrast"] == -20
