"""An Ultralytics classifier needs no options."""

import numpy as np
import onnx
import pytest
from PIL import Image

import flawlens
from flawlens import InputError
from flawlens.models.session import session
from tests import networks
from tests.networks import dense, layer

PHOTO = np.random.default_rng(0).integers(0, 256, (50, 73, 3), dtype=np.uint8)


def exported(path, shape=(24, 24), **changes):
    layers = [*networks.body(), layer("GlobalMaxPool"), layer("Flatten"), dense(8, 3), layer("Softmax")]
    model = onnx.load(networks.sequential(path, (3, *shape), layers))
    names = {0: "dent, deep", 1: "good", 2: "pitted 'A'"}
    onnx.helper.set_model_props(model, {"task": "classify", "imgsz": "[24, 24]", "names": str(names)} | changes)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("shape", "size", "resized", "box"),
    [
        ((24, 24), "[24, 24]", (35, 24), (6, 0, 30, 24)),
        (("rows", "columns"), "[24, 24]", (35, 24), (6, 0, 30, 24)),
        ((16, 32), "[16, 32]", (32, 16), None),
    ],
    ids=["square", "dynamic", "oblong"],
)
def test_its_scores_are_those_of_its_own_preprocessing(shape, size, resized, box, tmp_path):
    path = exported(tmp_path / "best.onnx", shape, imgsz=size)
    pixels = np.float32(Image.fromarray(PHOTO).resize(resized, Image.BILINEAR).crop(box)) / 255
    (expected,) = session(path.read_bytes()).run(None, {"image": pixels.transpose(2, 0, 1)[None]})
    result = flawlens.audit(path, {"photo.png": PHOTO})
    assert result.card.classes == ("dent, deep", "good", "pitted 'A'")
    assert result.card.good_name == "good"
    assert np.allclose(result.images.select("^score_.*$").to_numpy(), expected, atol=1e-3)


def test_an_option_comes_before_the_metadata(tmp_path):
    card = flawlens.audit(exported(tmp_path / "best.onnx"), {"photo.png": PHOTO}, classes="a,b,c", resize="pad").card
    assert (card.classes, card.recipe.resize, card.recipe.std) == (("a", "b", "c"), "pad", (1,))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"task": "detect"}, "no classifier"), ({"names": "{0: "}, "the names in"), ({"imgsz": "'big'"}, "the imgsz in")],
)
def test_other_metadata_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        flawlens.audit(exported(tmp_path / "best.onnx", **changes), {"photo.png": PHOTO})
