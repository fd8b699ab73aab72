"""Names for array types, and integer codes for values."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def encode(values: Iterable[Hashable]) -> Array:
    """Number the distinct values from 0, in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.int64)


def renumbered(codes: Array) -> Array:
    """The same groups, numbered from 0 with no gaps."""
    return np.unique(codes, return_inverse=True)[1]


def nested(outer: Array, inner: Array) -> Array:
    """Number each pair of codes, in order of the outer and then the inner."""
    return np.unique(outer * (int(inner.max(initial=0)) + 1) + inner, return_inverse=True)[1]


def starts(*keys: Array) -> Array:
    """Where each run of equal keys begins, followed by the keys' length."""
    edge = np.ones(len(keys[0]) + 1, dtype=bool)
    edge[1:-1] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.flatnonzero(edge)
