"""Any library's tensors as NumPy arrays, with no import of that library."""

from typing import Any

import numpy as np

from flawlens.runtime.arrays import Array


def as_array(tensor: Any) -> Array:
    """The values of a tensor on any device and with or without gradients, of an array, or of a list."""
    if hasattr(tensor, "detach"):
        tensor = tensor.detach()
    if hasattr(tensor, "cpu"):
        tensor = tensor.cpu()
    if isinstance(tensor, list | tuple) and tensor and hasattr(tensor[0], "detach"):
        return np.array([as_array(item) for item in tensor])
    try:
        return np.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)
    except TypeError:  # a type that NumPy lacks, such as bfloat16, or CuPy's refusal to leave its device unasked
        return np.asarray(tensor.tolist())
