import cv2
import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import graycomatrix, graycoprops

from benchmarks.studies import surface
from flawlens.features import texture


def theirs(pixels):
    return [np.linalg.norm(detail) for detail in pywt.dwt2(pixels.astype(float), "haar")[1]]


@given(st.integers(1, 23), st.integers(1, 23), st.integers(0, 99))
def test_haar_norms_are_pywavelets_at_any_size(height, width, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width), dtype=np.uint8)
    assert texture.measure(pixels)[:3] == pytest.approx(theirs(pixels), rel=1e-12, abs=1e-9)


def test_haar_norms_are_pywavelets_on_the_pipeline(data):
    windows = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in data.glob("pipeline/images/*")]
    assert len(windows) == 775
    np.testing.assert_allclose([texture.haar_norms(one) for one in windows], [theirs(one) for one in windows], 1e-12)


def test_co_occurrence_is_scikit_images():
    pixels = surface(np.random.default_rng(0))[:, :31].clip(0, 255).astype(np.uint8)
    pairs = graycomatrix(pixels // 4, [1], [0, np.pi / 2], texture.LEVELS, symmetric=True).sum(axis=3, keepdims=True)
    expected = [graycoprops(pairs, name.removeprefix("texture_")).item() for name in texture.TEXTURE]
    assert texture.co_occurrence(pixels) == pytest.approx(expected)


def test_sharpness_of_an_image_of_many_strips():
    pixels = np.random.default_rng(0).integers(0, 256, (433, 611), dtype=np.uint8)
    squares = sum(np.square(cv2.Sobel(pixels, cv2.CV_64F, *order)) for order in ((1, 0), (0, 1)))
    assert texture.tone(pixels)[2] == pytest.approx(squares.mean() ** 0.5 / 8 / pixels.std())


def test_sharpness_falls_with_blur_and_not_with_light():
    pixels = surface(np.random.default_rng(0))
    plain, dim, soft = (
        dict(zip(texture.NAMES, texture.measure(one.clip(0, 255).round().astype(np.uint8)), strict=True))
        for one in (pixels, pixels / 2, cv2.GaussianBlur(pixels, (0, 0), 2))
    )
    assert (plain["brightness"], plain["contrast"]) == pytest.approx((pixels.mean(), pixels.std()), rel=0.01)
    assert dim["sharpness"] == pytest.approx(plain["sharpness"], rel=0.01)
    assert soft["sharpness"] < 0.65 * plain["sharpness"]
