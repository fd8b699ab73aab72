"""The guard: how unlike the images that an inspector was made from a frame is, and how unlike is too much."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Self

import numpy as np
from onnx import helper

from flawlens.models import graph
from flawlens.models.graph import Builder
from flawlens.models.session import session
from flawlens.runtime.arrays import Array, renumbered

FEWEST_IMAGES = 10

_BLOCKS = 10
_FEWEST_GROUPS = 3
_MOST_KNOWN = 1000  # images that a file holds
_NEIGHBOURS = 3  # so that one stray image among those vouches for little
_ROWS_AT_ONCE = 4096
_KEPT = 0.99  # the share of images from new groups that stays within a limit
_SHARE_OF_GAP = 0.25  # from a limit to the nearest stranger, on a log scale, that it may take
_LEAST_ROOM = 1.1  # a limit over the median, where the images are all but copies
_FEWEST_BEYOND = 4  # distances beyond a quantile, for it to be read off them

# Floors, so that a number which hardly varied in these images cannot raise the alarm alone.
_LEAST_SPREAD = 0.2  # between images, of that of the layer's usual number
_ROUNDING = 1e-3  # of the layer's usual size
_TINY = 1e-12
_LEAST_SQUARE = 1e-3  # of a distance; less is the error of float32


@dataclass(frozen=True, kw_only=True)
class KnownImages:
    embeddings: Array
    names: Sequence[str]
    group: Array
    bad: Array
    rejected: Array  #: by the network


@dataclass(frozen=True, kw_only=True)
class Strangeness:
    """The distance to the nearest known images, over the root of that to the nearest drawn strangers.

    One spread about one centre would take in all that lies between two kinds of part. And where the known images vary
    much, an odd one is far from everything, while a foreign one is near to any picture.
    """

    centre: Array
    spread: Array  #: scaled so that each layer counts alike
    known: Array  #: standardised by those
    strangers: Array  #: likewise

    @classmethod
    def fit(cls, embeddings: Array, strangers: Array, layer: Array) -> Self:
        """`layer` says where each of an embedding's numbers comes from."""
        kept = np.linspace(0, len(embeddings) - 1, min(len(embeddings), _MOST_KNOWN), dtype=int)
        rows = embeddings[kept]
        centre = rows.mean(axis=0)
        spread = rows.std(axis=0)
        least = _LEAST_SPREAD * _of_layer(spread, layer) + _ROUNDING * _of_layer(np.abs(centre), layer) + _TINY
        spread = (np.maximum(spread, least) * np.sqrt(np.bincount(layer))[layer]).astype(np.float32)
        return cls(
            centre=centre, spread=spread, known=(rows - centre) / spread, strangers=(strangers - centre) / spread
        )

    def __call__(self, embeddings: Array) -> Array:
        """From the very nodes that an inspector would hold."""
        g = Builder("guard")
        given = helper.make_tensor_value_info("embeddings", graph.FLOAT, None)
        model = graph.model(g, [given], [helper.make_empty_tensor_value_info(self.nodes(g, given.name))])
        runtime = session(model.SerializeToString(), optimise=False)
        chunks = np.array_split(embeddings, len(embeddings) // _ROWS_AT_ONCE + 1)
        return np.concatenate([runtime.run(None, {given.name: chunk})[0] for chunk in chunks])

    def nodes(self, g: Builder, embeddings: str) -> str:
        standard = g.Div(g.Sub(embeddings, self.centre), self.spread)
        own_square = g.ReduceSumSquare(standard, [1], keepdims=0)

        def mean_square_to_nearest(rows: Array) -> str:
            rest = g.Gemm(standard, -2 * rows.T, np.sum(rows**2, axis=1) + _LEAST_SQUARE)
            nearest, _ = g.node("TopK", [rest, [min(_NEIGHBOURS, len(rows))]], outputs=2, largest=0)
            return g.Add(own_square, g.ReduceMean(nearest, [1], keepdims=0))

        to_known, to_strangers = map(mean_square_to_nearest, (self.known, self.strangers))
        return g.Sqrt(g.Div(to_known, g.Sqrt(to_strangers)))


@dataclass(frozen=True, kw_only=True)
class Guard:
    strangeness: Strangeness
    limits: tuple[float, float]  #: of a pass and of a reject. Flaws are varied, and must not widen the first.
    held_out: Array  #: each image's novelty under a guard that was fitted and limited on other groups

    @classmethod
    def fit(cls, known: KnownImages, strangers: Array, layer: Array) -> Self:
        """The limits come from the images' strangeness when their groups are left out."""
        block = _blocks(known.names, known.group)
        blocks = [block == number for number in np.unique(block)]
        values = np.zeros(len(block))
        for inside in blocks:
            values[inside] = Strangeness.fit(known.embeddings[~inside], strangers, layer)(known.embeddings[inside])
        strangeness = Strangeness.fit(known.embeddings, strangers, layer)
        of_strangers = _least_of_strangers(strangeness, strangers)
        held_out = np.zeros(len(block))
        for inside in blocks:
            of_pass, of_reject = _limits(values[~inside], block[~inside], known.bad[~inside], of_strangers)
            held_out[inside] = values[inside] / np.where(known.rejected[inside], of_reject, of_pass)
        return cls(strangeness=strangeness, limits=_limits(values, block, known.bad, of_strangers), held_out=held_out)

    def nodes(self, g: Builder, embeddings: str, passes: str) -> str:
        """Add the nodes of `novelty`: the strangeness as a multiple of its limit."""
        return g.Div(self.strangeness.nodes(g, embeddings), g.Where(passes, *self.limits))


def _of_layer(values: Array, layer: Array) -> Array:
    """For each number, the mean of these values over its layer."""
    return np.asarray(np.bincount(layer, values) / np.bincount(layer))[layer]


def _blocks(names: Sequence[str], group: Array) -> Array:
    """Runs of whole groups, in the order of their files' names.

    Neighbours in that order tend to share a part or an hour, also where nobody has named the groups.
    """
    order = np.argsort([PurePosixPath(name).name for name in names], kind="stable")
    if len(np.unique(group)) < _FEWEST_GROUPS:
        group = np.arange(len(group))
    group = renumbered(group)
    _, first_place = np.unique(group[order], return_index=True)
    rank = np.argsort(np.argsort(first_place))
    return np.asarray(rank * _BLOCKS // len(rank))[group]


def _least_of_strangers(strangeness: Strangeness, strangers: Array) -> float:
    """Each half of them is judged beside the other."""
    halves = (
        replace(strangeness, strangers=strangeness.strangers[half::2])(strangers[1 - half :: 2]) for half in (0, 1)
    )
    return float(min(values.min() for values in halves))


def _limits(values: Array, block: Array, bad: Array, of_strangers: float) -> tuple[float, float]:
    """A kind with too few images has the limit of all. Where every stranger lies far off, there is room to spare."""

    def of_kind(rows: Array) -> float:
        return _upper_end(values[rows], block[rows]) if 2 * rows.sum() >= FEWEST_IMAGES else 0

    of_pass = of_kind(~bad) or _upper_end(values, block)
    of_pass *= max(of_strangers / of_pass, 1) ** _SHARE_OF_GAP
    return of_pass, max(of_pass, of_kind(bad))


def _upper_end(values: Array, block: Array) -> float:
    """What nearly all new values stay under, with a standard error's room for the luck of the groups.

    Where few are known, one stray image would set their quantile, so a normal tail stands in for it.
    """
    from scipy.special import stdtrit

    count = len(values)
    if count * (1 - _KEPT) >= _FEWEST_BEYOND:
        end = np.quantile(values, _KEPT)
    else:
        end = values.mean() + stdtrit(count - 1, _KEPT) * np.sqrt(1 + 1 / count) * values.std(ddof=1)
    means = [values[block == number].mean() for number in np.unique(block)]
    error = np.std(means) / np.sqrt(max(len(means) - 1, 1))
    return float(max(end + error, _LEAST_ROOM * np.median(values)))
