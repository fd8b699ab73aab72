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
    return np.abs(resizer(own)(PIXELS)[..., 0] - np.asarray(expected, dtype=int)).max() <= 1


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        (recipe("stretch"), IMAGE.resize((42, 42), Image.BILINEAR)),
        (recipe("stretch", "bicubic"), IMAGE.resize((42, 42), Image.BICUBIC)),
        (recipe("crop", crop=0.88), IMAGE.resize((70, 47), Image.BILINEAR).crop((14, 2, 56, 44))),
        (recipe("crop", crop=0.92), IMAGE.resize((67, 45), Image.BILINEAR).crop((12, 2, 54, 44))),
        (recipe("stretch", "linear"), cv2.resize(PIXELS, (42, 42))),
        (recipe("stretch", "nearest", width=32, height=64), IMAGE.resize((32, 64), Image.NEAREST)),
        (recipe("crop", crop=0.875), IMAGE.resize((72, 48), Image.BILINEAR).crop((15, 3, 57, 45))),
        (recipe("pad"), ImageOps.pad(IMAGE, (42, 42), Image.BILINEAR)),
    ],
)
def test_resizing_is_that_of_the_library_it_names(own, expected):
    assert agrees(own, expected)


def noise(count):
    rng = np.random.default_rng(1)
    return [rng.integers(0, 256, rng.integers(25, 200, 2), dtype=np.uint8) for _ in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize("crop", [0.875, 0.9, 0.95, 1.0])
@pytest.mark.parametrize(("ours", "theirs"), [("antialias", "bilinear"), ("bicubic", "bicubic")])
@pytest.mark.parametrize("height", [42, 28])
def test_a_crop_is_that_of_timm_and_so_of_torchvision(crop, ours, theirs, height):
    transform = optional("timm.data").create_transform((3, height, 42), interpolation=theirs, crop_pct=crop)
    resize, centre_crop, *_ = transform.transforms
    for pixels in noise(12):
        expected = centre_crop(resize(Image.fromarray(pixels)))
        errors = resizer(recipe("crop", ours, crop, height=height))(pixels)[..., 0] - np.asarray(expected, dtype=int)
        assert np.abs(errors).mean() < 0.5  # a shift by one pixel would give 30


@pytest.mark.parametrize("own", [recipe("crop", crop=0.9), recipe("crop", crop=0.875, height=28)])
def test_the_window_is_what_the_graph_crops(own):
    resize = resizer(own)
    for pixels in noise(20):
        image = Image.fromarray(pixels)
        left, top, width, height = own.window(*image.size)
        box = left, top, min(left + width, image.width), min(top + height, image.height)
        expected = image.resize((own.width, own.height), Image.BILINEAR, box)
        assert np.abs(resize(pixels)[..., 0] - np.asarray(expected, dtype=int)).max() <= 2


@pytest.mark.parametrize("own", [recipe("stretch"), recipe("crop"), recipe("crop", crop=0.875), recipe("pad")])
def test_heat_lands_where_the_network_saw_the_spot(own):
    mask = np.zeros((120, 180), np.uint8)
    mask[20:50, 100:130] = 255
    shares = attention.area_shares(resizer(own)(mask)[..., 0] / np.float32(255), own, mask)
    assert shares.of_heat > 0.85 and shares.of_image == pytest.approx(900 / mask.size)
