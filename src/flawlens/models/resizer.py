"""A recipe's resizing alone, so that a network learns from the very pixels that it will be given."""

from collections.abc import Mapping

import numpy as np
from onnx import helper

from flawlens.models import graph
from flawlens.models.graph import UINT8, Builder
from flawlens.models.model import Model
from flawlens.models.onnx_model import OnnxModel
from flawlens.models.preprocessing import INPUT, Recipe
from flawlens.models.session import OnnxGraph
from flawlens.runtime.arrays import Array

_OUTPUT = "resized"


class _PixelDecoder:
    outputs = (_OUTPUT,)

    def __call__(self, outputs: Mapping[str, Array], _image_size: tuple[int, int]) -> Array:
        return np.array(outputs[_OUTPUT][0])  # a copy, so that the runtime gets its memory back


def resizer(recipe: Recipe) -> Model[Array]:
    """From an image to grey or RGB bytes of the input's size, with channels last."""
    g = Builder("resize")
    g.rename(recipe.resized(g, INPUT), _OUTPUT)
    image = helper.make_tensor_value_info(INPUT, UINT8, [None] * 4)
    model = graph.model(g, [image], [helper.make_empty_tensor_value_info(_OUTPUT)])
    return OnnxModel(graph=OnnxGraph(model.SerializeToString(), "The resizing"), decode=_PixelDecoder())
