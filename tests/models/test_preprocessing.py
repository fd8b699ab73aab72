import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from flawlens.classifier import attention
from flawlens.models.preprocessing import Recipe
from flawlens.models.resizer import resizer
from tests.conftest import optional

PIXELS = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (120, 180), dtype=np.uint8), (0, 0), 1)
IMAGE = Image.fromarray(PIXELS)


def recipe(resize, interpolation="antialias", crop=1.0, width=42, height=42):
    plain = {"mean": (0,), "std": (1,), "channels": "grey"}
    return Recipe(width=width, height=height, resize=resize, interpolation=interpolation, crop=crop, **plain)


def agrees(own, expected):
    return (np.abs(resizer(own)(PIXELS)[..., 0] - np.asarray(expected, dtype=int)) <= 1).mean() > 0.95


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        (recipe("stretch"), IMAGE.resize((42, 42), Image.BILINEAR)),
        (recipe("stretch", "linear"), cv2.resize(PIXELS, (42, 42))),
        (recipe("stretch", "nearest", width=32, height=64), IMAGE.resize((32, 64), Image.NEAREST)),
        (recipe("crop", crop=0.875), IMAGE.resize((72, 48), Image.BILINEAR).crop((15, 3, 57, 45))),
        (recipe("pad"), ImageOps.pad(IMAGE, (42, 42), Image.BILINEAR)),
    ],
)
def test_resizing_is_that_of_the_library_it_names(own, expected):
    assert agrees(own, expected)


@pytest.mark.slow
def test_a_crop_is_that_of_torchvision():
    functional = optional("torchvision.transforms.functional")
    assert agrees(recipe("crop", crop=0.875), functional.center_crop(functional.resize(IMAGE, 48), 42))


@pytest.mark.parametrize("own", [recipe("stretch"), recipe("crop"), recipe("crop", crop=0.875), recipe("pad")])
def test_heat_lands_where_the_network_saw_the_spot(own):
    mask = np.zeros((120, 180), np.uint8)
    mask[20:50, 100:130] = 255
    shares = attention.area_shares(resizer(own)(mask)[..., 0] / np.float32(255), own, mask)
    assert shares.of_heat > 0.85 and shares.of_image == pytest.approx(900 / mask.size)
