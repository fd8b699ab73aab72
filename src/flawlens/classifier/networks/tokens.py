"""The patches that a vision transformer's attention reads, and how they lie in the image."""

from dataclasses import dataclass

import numpy as np

from flawlens.classifier.networks import operators, places
from flawlens.classifier.networks.anatomy import Anatomy
from flawlens.models import graph
from flawlens.runtime.arrays import Array

_REARRANGING = (*operators.RESHAPES, *operators.PICKS, "Concat", "Identity", "Pad", "Transpose")


@dataclass(frozen=True, kw_only=True, eq=False)
class Patches:
    """A tensor of tokens with channels last. Class and register tokens belong nowhere, and are left out."""

    tensor: str
    shape: tuple[int, ...]  #: for one image
    grid: Array  #: the token's number for each row and column
    centres: Array  #: and its place

    @property
    def size(self) -> tuple[int, ...]:
        return self.shape[-1], *self.grid.shape

    @property
    def batch_first(self) -> list[int]:
        """The permutation that puts the batch first. PyTorch's own attention has it second."""
        return [1, 0, 2] if len(self.shape) == 3 and self.shape[1] == 1 else list(range(len(self.shape)))


def read_by_attention(anatomy: Anatomy, logits: str) -> list[Patches]:
    """Attention is a product of two matrices that both depend on the image."""
    nodes = graph.leading_to(anatomy.nodes, [logits])
    products = [node for node in nodes if node.op_type == "MatMul" and anatomy.active.issuperset(node.input)]
    factors = [node.input[1] for node in products] + [node.input[2] for node in nodes if node.op_type == "Attention"]
    tensors = dict.fromkeys(_before_projection(anatomy, factor) for factor in factors)
    found = (_patches(anatomy, tensor) for tensor in tensors)
    return [patches for patches in found if patches]


def _before_projection(anatomy: Anatomy, tensor: str) -> str:
    """From keys or values back past the dense layer that makes them, and past any cutting into windows."""
    projected = False
    while node := anatomy.producers.get(tensor):
        if node.op_type in operators.WINDOWS or (projected and node.op_type not in _REARRANGING):
            break
        projected = projected or node.op_type in operators.DENSE
        tensor = next(name for name in node.input if name in anatomy.active)
    return tensor if projected else ""


def _patches(anatomy: Anatomy, tensor: str) -> Patches | None:
    """None unless the tokens fill a grid, each with a place of its own."""
    if tensor not in anatomy.places:
        return None
    shape = anatomy.trace[tensor].shape
    of_tokens = np.broadcast_to(anatomy.places[tensor].mean(-1, np.complex128), shape[:-1]).ravel()
    numbers = np.flatnonzero(np.isfinite(of_tokens))
    rounded = np.round(of_tokens[numbers] / places.SAME)
    rows = np.unique(rounded.imag)
    columns = np.unique(rounded.real)
    if not len(numbers) == len(np.unique(rounded)) == len(rows) * len(columns):
        return None
    grid = numbers[np.lexsort((rounded.real, rounded.imag))].reshape(len(rows), len(columns))
    return Patches(tensor=tensor, shape=shape, grid=grid, centres=of_tokens[grid])
