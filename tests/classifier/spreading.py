"""The naive twin of a heatmap's enlargement."""

import numpy as np
from scipy import ndimage


def spread(maps, shape, centres):
    """Maps at the size of the input, scaled to a maximum of 1. `centres` are the first cell's and the step."""
    first, step = centres
    cells = (np.indices(shape) - first) / step + 2
    framed = np.pad(np.pad(maps, [(0, 0), (1, 1), (1, 1)], mode="edge"), [(0, 0), (1, 1), (1, 1)])
    fine = np.stack([ndimage.map_coordinates(one, cells, order=1) for one in framed])
    return fine / fine.max((1, 2), keepdims=True).clip(1e-30)
