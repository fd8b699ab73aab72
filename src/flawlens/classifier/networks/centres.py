"""The pixel on which each cell of a feature map is centred.

Padding and strides say where a cell's window lies. But filters learn to lean to one side of it, by up to half a cell
in ImageNet's networks, so their lean is measured with planted spots.
"""

from collections.abc import Callable

import numpy as np
from onnx import helper

from flawlens.classifier.networks.anatomy import Anatomy, FeatureMap
from flawlens.models import graph
from flawlens.models.graph import FLOAT, Builder
from flawlens.models.preprocessing import INPUT, Recipe
from flawlens.models.session import OnnxGraph
from flawlens.runtime.arrays import Array

_GREY = 128
#: Each spot's place, in steps from the middle of the cells, and its contrast. It has a twin opposite, so that the
#: two errors cancel in a network that does not lean.
_SPOTS = (((1 + 3j) / 8, 110), ((3 - 1j) / 8, -110), ((5 - 7j) / 16, 110), ((7 + 1j) / 16, -110))
_SPOT_SIGMA = 0.2  # in steps
_FAINT = 0.2  # of the strongest answer; global context stirs all cells a little
_LEAST_ERROR = 1 / 16  # of a step, since other defects than spots may be answered otherwise


def of_cells(anatomy: Anatomy, layer: FeatureMap, recipe: Recipe) -> Array:
    """For each row and column its place, as column + row * 1j in the input's pixels."""
    windows = _of_windows(anatomy, layer)
    if min(windows.shape) < 2:
        return windows
    return windows + _lean(_answering(anatomy, layer, recipe), windows, (anatomy.height, anatomy.width))


def _of_windows(anatomy: Anatomy, layer: FeatureMap) -> Array:
    """Where places cannot be followed through the graph, the cells tile the image."""
    _, rows, columns = layer.size
    if layer.tensor in anatomy.places:
        places = anatomy.places[layer.tensor].transpose(layer.axis_order).mean((0, 1), np.complex128)
        centres = np.broadcast_to(places, (rows, columns))
        if (np.diff(centres.real, axis=1) > 0).all() and (np.diff(centres.imag, axis=0) > 0).all():
            return centres
    across = (np.arange(columns) + 0.5) * anatomy.width / columns - 0.5
    down = (np.arange(rows) + 0.5) * anatomy.height / rows - 0.5
    return across + 1j * down[:, None]


def _answering(anatomy: Anatomy, layer: FeatureMap, recipe: Recipe) -> Callable[[Array], Array]:
    """From grey levels of the input's size to the layer's maps, with channels first."""
    network = anatomy.network
    g = Builder("spots")
    g.rename(g.Transpose(recipe.scaled(g, INPUT), perm=network.from_channels_first), network.input)
    g.nodes += anatomy.nodes
    maps = g.Transpose(layer.tensor, perm=layer.axis_order)
    image = helper.make_tensor_value_info(INPUT, FLOAT, [1, anatomy.height, anatomy.width, 1])
    model = graph.model(g, [image], [helper.make_empty_tensor_value_info(maps)], network.model)
    runnable = OnnxGraph(model.SerializeToString(), network.where)
    return lambda grey: runnable.run({INPUT: grey.astype(np.float32)[None, ..., None]}, [maps])[maps][0]


def _lean(maps_of: Callable[[Array], Array], windows: Array, shape: tuple[int, int]) -> complex:
    """How far spots lie from the windows that answer them."""
    step = windows[1, 1] - windows[0, 0]
    rows, columns = np.indices(shape, sparse=True)
    blank = maps_of(np.full(shape, _GREY))

    def miss(offset: complex, contrast: int) -> complex:
        spot = windows.mean() + complex(offset.real * step.real, offset.imag * step.imag)
        squared_steps = ((columns - spot.real) / step.real) ** 2 + ((rows - spot.imag) / step.imag) ** 2
        maps = maps_of(_GREY + contrast * np.exp(-squared_steps / (2 * _SPOT_SIGMA**2)))
        answer = np.square(maps - blank).sum(0)
        answer = (answer - _FAINT * answer.max()).clip(0)
        return complex(spot - np.average(windows, weights=answer)) if answer.sum() > 0 else 0j

    with np.errstate(all="ignore"):  # a network may give no numbers for a flat image
        misses = np.array([(miss(offset, contrast) + miss(-offset, contrast)) / 2 for offset, contrast in _SPOTS])
    return complex(_shrunk_mean(misses.real, step.real), _shrunk_mean(misses.imag, step.imag))


def _shrunk_mean(misses: Array, step: float) -> float:
    """A mean within its error counts as 0, and one far beyond it counts in full."""
    mean = float(misses.mean())
    squared_error = misses.var(ddof=1) / len(misses) + (_LEAST_ERROR * step) ** 2
    return float(mean - squared_error / mean) if mean**2 > squared_error else 0
