import tracemalloc

import cv2
import numpy as np
import pytest

from flawlens.features import colour
from flawlens.features.image import measure_image
from flawlens.imaging import masks
from flawlens.imaging.samples import Polygons, Region, Sample
from flawlens.labels import matching
from flawlens.report import outlines


def sample_of(truth, predictions, width, height):
    return Sample(name="scan", image=None, width=width, height=height, truth=truth, predictions=predictions)


def blobs(rng, count, width, height):
    """Boxes, and outlines of which some are thick and some leave the image."""
    for _ in range(count):
        x, y = rng.integers(0, (width - 20, height - 20)).tolist()
        across, down = rng.integers(5, 130, 2).tolist()
        mask = np.zeros((down, across), dtype=np.uint8)
        cv2.ellipse(mask, (across // 2, down // 2), (across // 2, down // 2), 0, 0, int(rng.integers(200, 500)), 1, -1)
        yield Region("", (x, y, across, down), masks.encode(masks.crop(mask, x, y)) if rng.random() < 0.7 else None)


@pytest.mark.parametrize("seed", range(4))
def test_nothing_depends_on_how_much_is_done_at_once(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(256, size=(300, 250, 3), dtype=np.uint8)
    sample = sample_of(list(blobs(rng, 4, 250, 300)), list(blobs(rng, 8, 250, 300)), 250, 300)

    def results():
        return [matching.overlap(sample).pairs, *measure_image(sample, pixels)[:3]]

    whole = results()
    monkeypatch.setattr(masks, "_BAND_PIXELS", 700)
    monkeypatch.setattr(colour, "_MARKS_AT_ONCE", 1)
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 9)
    for in_parts, at_once in zip(results(), whole, strict=True):
        np.testing.assert_allclose(in_parts, at_once, rtol=1e-5)


@pytest.mark.parametrize("outlined", [False, True])
def test_memory_does_not_grow_with_the_number_of_regions(outlined):
    pixels = np.zeros((600, 400), dtype=np.uint8)
    scratch = Polygons([[0, 0, 6, 0, 390, 590, 384, 590]]) if outlined else None
    region = Region("", (0, 0, 390, 590), scratch)

    def peak(count):
        sample = sample_of([region], [region] * count, 400, 600)
        tracemalloc.start()
        matching.overlap(sample)
        measure_image(sample, pixels)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    measure_image(sample_of([region], [region], 400, 600), pixels)  # loads the kernels
    assert peak(30) < 1.5 * peak(2)


def test_a_grey_picture_measures_the_same_in_three_channels_and_is_kept_in_one():
    rng = np.random.default_rng(0)
    grey = rng.integers(256, size=(300, 250), dtype=np.uint8)
    sample = sample_of(list(blobs(rng, 3, 250, 300)), [], 250, 300)
    pixels = np.dstack([grey] * 3)
    measured = measure_image(sample, pixels, keep=grey.size)
    np.testing.assert_array_equal(measured.truth, measure_image(sample, grey).truth)
    np.testing.assert_array_equal(measured.pixels, grey)
    pixels[0, 0, 2] ^= 1
    assert measure_image(sample, pixels, keep=pixels.size).pixels.shape == pixels.shape


def test_a_footprint_has_the_outline_of_its_pixels():
    for region in blobs(np.random.default_rng(0), 30, 250, 300):
        drawn = masks.footprint(region, 250, 300)
        assert outlines.polygons(drawn) == outlines.polygons(drawn.patch)
