"""A model of another kind than a classifier needs only its own decoder."""

import pickle

import numpy as np
import onnx
import pytest

from flawlens.errors import InputError
from flawlens.imaging.image_set import ImageSet
from flawlens.models.assumptions import Assumptions
from flawlens.models.model import Inference
from flawlens.models.onnx_model import OnnxModel
from flawlens.models.session import OnnxGraph
from flawlens.notes import Account

COLUMN_FINDER = """
<ir_version: 8, opset_import: ["": 18]>
finder (uint8[1, rows, columns, channels] image) => (int64[1, rows, channels] column) {
    pixels = Cast<to = 1>(image)
    column = ArgMax<axis = 2, keepdims = 0>(pixels)
}"""
IMAGES = {f"{column}.png": np.uint8(255 * np.eye(8)[[column] * 4]) for column in (2, 6)}


class PlaceDecoder:
    outputs = ("column",)

    def __call__(self, outputs, image_size):
        width, _ = image_size
        return outputs["column"][0, 0, 0] / width


def finder():
    graph = OnnxGraph(onnx.parser.parse_model(COLUMN_FINDER).SerializeToString(), "finder")
    return OnnxModel(graph=graph, decode=PlaceDecoder())


def answers(inference):
    return ImageSet.of(IMAGES, Account(), 2, None).visit(inference, "Running")


def test_a_decoder_makes_a_model_that_the_pass_takes():
    assert answers(Inference(finder())) == {"2.png": 0.25, "6.png": 0.75}


def test_any_callable_is_a_model_and_a_held_out_one_answers_for_its_images():
    assert answers(Inference(np.max, held_out={"6.png": np.min})) == {"2.png": 255, "6.png": 0}


def test_a_model_that_has_run_can_still_be_pickled():
    model = finder()
    assert model(IMAGES["2.png"]) == pickle.loads(pickle.dumps(model))(IMAGES["2.png"])


def test_an_image_that_breaks_an_assumption_is_named():
    with pytest.raises(InputError, match=r"2\.png: it is 8 x 4"):
        answers(Inference(finder(), Assumptions(size=(8, 8))))
