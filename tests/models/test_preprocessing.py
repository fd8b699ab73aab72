import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from torchvision.transforms import functional

from flawlens.classifier import attention
from flawlens.classifier.networks.assembly import Resizer
from flawlens.models.preprocessing import Recipe

PIXELS = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (120, 180), dtype=np.uint8), (0, 0), 1)
IMAGE = Image.fromarray(PIXELS)


def recipe(resize, interpolation="antialias", crop=1.0):
    return Recipe(42, 42, (0,), (1,), "grey", resize, interpolation, crop)


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        (recipe("stretch"), IMAGE.resize((42, 42), Image.BILINEAR)),
        (recipe("stretch", "linear"), cv2.resize(PIXELS, (42, 42))),
        (Recipe(32, 64, (0,), (1,), "grey", "stretch", "nearest"), IMAGE.resize((32, 64), Image.NEAREST)),
        (recipe("crop", crop=0.875), functional.center_crop(functional.resize(IMAGE, 48), 42)),
        (recipe("pad"), ImageOps.pad(IMAGE, (42, 42), Image.BILINEAR)),
    ],
)
def test_resizing_is_that_of_the_library_it_names(own, expected):
    assert (np.abs(Resizer.of(own)(PIXELS)[..., 0] - np.asarray(expected, dtype=int)) <= 1).mean() > 0.95


@pytest.mark.parametrize("own", [recipe("stretch"), recipe("crop"), recipe("crop", crop=0.875), recipe("pad")])
def test_heat_lands_where_the_network_saw_the_spot(own):
    mask = np.zeros((120, 180), np.uint8)
    mask[20:50, 100:130] = 255
    heat, chance = attention.on_area(Resizer.of(own)(mask)[..., 0] / np.float32(255), own, mask)
    assert heat > 0.85 and chance == pytest.approx(900 / mask.size)
