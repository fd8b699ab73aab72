"""Tiles, scale, flips, steps and a least area around a model."""

import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawlens import InputError
from flawlens.imaging import masks
from flawlens.models.detectors.adapting import adapted
from flawlens.models.detectors.moving import bounds
from flawlens.options import Adaptations, ModelOptions
from tests.models.graphs import opened, plate, spot_yolo


def dark(image):
    return image < 64


def dark_boxes(image):
    boxes = cv2.connectedComponentsWithStats(np.uint8(image < 64))[2][1:, :4]
    return [{"label": "dent", "box": box.tolist(), "confidence": 0.8} for box in boxes]


def drawn(regions, pixels):
    patches = (masks.rasterise(region, *pixels.shape[::-1]) for region in regions)
    return sorted((patch.edges, patch.mask.tobytes()) for patch in patches)


@pytest.mark.parametrize("function", [dark, dark_boxes])
@given(x=st.integers(0, 140), y=st.integers(12, 95), width=st.integers(1, 150), height=st.integers(1, 90))
def test_tiles_give_what_the_whole_image_gives(function, x, y, width, height):
    pixels = plate((x, y, width, height, 0), (38, 2, 9, 5, 0), size=(150, 100))
    assert drawn(opened(function, tile="48x40")(pixels), pixels) == drawn(opened(function)(pixels), pixels)


def test_tiles_join_a_slanting_scratch():
    pixels = cv2.line(plate(size=(300, 200)), (5, 190), (290, 20), 0, 2)
    assert drawn(opened(dark, tile=64)(pixels), pixels) == drawn(opened(dark)(pixels), pixels)


def test_tiles_show_a_model_what_shrinking_hides(tmp_path):
    pixels = plate((200, 8, 8, 8, 0), size=(256, 256))
    path = spot_yolo(tmp_path / "m.onnx")
    assert opened(path)(pixels) == []
    assert bounds(max(opened(path, tile=64)(pixels), key=lambda region: region.confidence)) == (200, 8, 8, 8)


@pytest.mark.parametrize("options", [{"flips": True}, {"scale": 2}, {"scale": 0.5}, {"flips": True, "tile": 32}])
@pytest.mark.parametrize("function", [dark, dark_boxes])
def test_regions_come_back_to_their_place(function, options):
    pixels = plate((4, 10, 20, 6, 0), (50, 20, 6, 12, 0), size=(70, 40))
    ours = pickle.loads(pickle.dumps(opened(function, **options)))(pixels)
    assert sorted(map(bounds, ours)) == [(4, 10, 20, 6), (50, 20, 6, 12)]


def test_flips_average_the_scores():
    def at_the_top_left(image):
        return [row for row in dark_boxes(image) if max(row["box"][:2]) < 20]

    assert [region.confidence for region in opened(at_the_top_left, flips=True)(plate((50, 4, 6, 6, 0)))] == [0.2]


@pytest.mark.parametrize(("scale", "side"), [(2, 4), (0.5, 16)])
def test_scale_reaches_a_model_that_resizes(tmp_path, scale, side):
    regions = opened(spot_yolo(tmp_path / "m.onnx"), scale=scale)(plate((0, 0, side, side, 0)))
    assert [bounds(region) for region in regions if region.confidence > 0.7] == [(0, 0, side, side)]


def test_steps_and_a_least_area():
    pixels = plate((4, 4, 2, 2, 0), (20, 20, 10, 10, 0))
    assert len(opened(dark)(pixels)) == 2
    for options in ({"min_area": 5}, {"steps": "median"}):
        assert [bounds(region) for region in opened(dark, **options)(pixels)] == [(20, 20, 10, 10)]
    with pytest.raises(InputError, match="move no pixels"):
        opened(dark, steps="perspective:corners=0/0/9/0/9/9/0/9")


def test_new_adaptations_replace_the_old():
    assert len(adapted(opened(dark, min_area=50), Adaptations(flips=True))(plate((4, 4, 2, 2, 0)))) == 1


def test_options_give_back_their_flags():
    options = ModelOptions.among({"mean": [0.5, 0.4, 0.3], "tile": 320, "flips": True, "steps": ["level", "grey"]})
    assert " ".join(options.flags()) == "--mean 0.5,0.4,0.3 --steps level,grey --tile 320x320 --flips"
