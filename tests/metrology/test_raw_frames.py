"""Frames as the sensor gives them: under a colour filter, or dim within 16 bits."""

import cv2
import numpy as np
import pytest
from scipy.special import ndtr

import flawlens

WIDTHS = [10.0, 11.3, 12.6]
BOX = "25,10,50,40"


def scene(width, seed=0):
    """From 0.15 in the gap to 1 beside it, with noise."""
    x = np.arange(100) + 0.5
    profile = 1 - 0.85 * (ndtr(x - 40.2) - ndtr(x - 40.2 - width))
    return profile + np.random.default_rng(seed).normal(0, 0.005, (60, 100))


def gauged(frames, box=BOX, **options):
    return flawlens.gauge({f"{at}": frame for at, frame in enumerate(frames)}, box=box, **options).measurements


@pytest.mark.parametrize("cell", [[[0.55, 1], [1, 0.4]], [[1, 0.9], [0.8, 1]], [[1, 0.2], [0.2, 0.1]]])
@pytest.mark.parametrize("across", [False, True])
def test_a_bayer_mosaic_is_read(cell, across):
    gains = np.tile(cell, (30, 50))
    frames = [np.rint(200 * scene(width, at) * gains).astype(np.uint8) for at, width in enumerate(WIDTHS)]
    table = gauged([frame.T for frame in frames], "10,25,40,50") if across else gauged(frames)
    assert table["value"].to_list() == pytest.approx(WIDTHS, abs=0.1)


def test_a_mosaic_of_nothing_is_blank():
    mosaic = 200 * scene(0) * np.tile([[0.55, 1], [1, 0.4]], (30, 50))
    assert gauged([mosaic.astype(np.uint8)])["status"].to_list() == ["camera_failed"]


@pytest.mark.parametrize("bits", [None, 16])
def test_a_frame_that_is_dim_on_the_sets_scale_is_read(bits, tmp_path):
    frames = [np.rint(900 * scene(width, at)).astype(np.uint16) for at, width in enumerate(WIDTHS)]
    frames[1][3, 3] = 65535
    frames.append(np.random.default_rng(0).poisson(20, (60, 100)).astype(np.uint16))
    for at, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"{at}.png"), frame)
    table = flawlens.gauge(tmp_path, box=BOX, bits=bits).measurements
    assert table["value"].to_list()[:3] == pytest.approx(WIDTHS, abs=0.05)
    assert table["status"][3] == "camera_failed"
