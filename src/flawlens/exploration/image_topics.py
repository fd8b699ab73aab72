"""The topics of a set of images, with their names and typical images."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.exploration import topics
from flawlens.imaging import decoding
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing

_MOST_TOKENS, _TYPICAL = 5_000_000, 5
_RESEMBLES = 0.5  # the correlation from which a reference gives its name


@dataclass(frozen=True)
class Topics:
    """The options of the topics."""

    number: int | None
    references: object
    grid: str | None
    method: str
    seed: int


@dataclass(frozen=True)
class Topic:
    number: int
    picture: Array  #: each pixel's probability
    share: float
    images: int  #: those in which it is the largest
    name: str | None
    likeness: float | None  #: its correlation with the closest reference
    typical: Array  #: rows

    @property
    def column(self) -> str:
        return f"topic_{self.number}"

    @property
    def title(self) -> str:
        return f"topic {self.number}" + f" ({self.name})" * bool(self.name)


@dataclass(frozen=True)
class TopicSet:
    topics: list[Topic]
    grid: tuple[int, int]
    method: str
    perplexities: list[float]  #: of held-out pixels, with 1, 2, ... topics; empty if the number was given
    mean: Array  #: of each pixel of the grid
    deviation: Array


def on_grid(pixels: Array, grid: tuple[int, int]) -> Array:
    while pixels.shape[1] > 32 * grid[0] and pixels.shape[0] > 32 * grid[1]:  # halving is many times faster
        pixels = cv2.resize(pixels[: len(pixels) & -2, : pixels.shape[1] & -2], None, None, 0.5, 0.5, cv2.INTER_AREA)
    return cv2.resize(pixels, grid, interpolation=cv2.INTER_AREA).ravel()


def _reference(_: Sample, pixels: Array, grid: tuple[int, int]) -> Array:
    return on_grid(decoding.grey(pixels), grid)


def fit(
    every: Array,
    sound: Array,
    groups: Array,
    grid: tuple[int, int],
    wanted: Topics,
    references: ImageSet | None,
    account: Account,
) -> tuple[TopicSet, dict[str, Array]]:
    """The topics of the sound images, and each image's shares and misfit."""
    counts, rows = every[sound], np.flatnonzero(sound)
    if wanted.number and wanted.number > len(counts):
        raise InputError(f"--topics {wanted.number} is more than the {count(len(counts), 'usable image')}.")
    number, perplexities = (wanted.number, []) if wanted.number else topics.choose(counts, wanted.seed)
    if wanted.method == "gibbs":
        from flawlens.exploration import gibbs

        if (unit := -(-int(counts.sum()) // _MOST_TOKENS)) > 1:
            account.add(f"The sampler counts one token for every {unit:,} grey levels, to stay under {_MOST_TOKENS:,}.")
        tokens = (counts + np.random.default_rng(wanted.seed).integers(unit, size=counts.shape)) // unit
        model = gibbs.fit(tokens, number, wanted.seed)
    else:
        model = topics.fit(counts, number, wanted.seed)
    misfit, main = model.misfit(counts), model.shares.argmax(axis=1)
    known = references.visit(partial(_reference, grid=grid), "") if references else {}
    found = []
    for at, picture in enumerate(model.pictures):
        share, like = model.shares[:, at], {name: _correlation(picture, other) for name, other in known.items()}
        closest = max(like, key=like.__getitem__, default=None)
        name = _label(closest, known) if closest and like[closest] >= _RESEMBLES else None
        typical = np.lexsort((misfit, -share.round(1)))
        typical = typical[share[typical] >= share[typical[0]] / 2]
        repeat = ~np.isin(np.arange(len(typical)), np.unique(groups[rows[typical]], return_index=True)[1])
        typical = typical[np.argsort(repeat, kind="stable")[:_TYPICAL]]
        facts = float(share.mean()), int(np.sum(main == at)), name, like[closest] if closest else None
        found.append(Topic(at + 1, picture.reshape(grid[::-1]), *facts, rows[typical]))
    if unnamed := [one.number for one in found if known and not one.name]:
        account.add(f"No reference resembles topic {listing(unnamed)}. They must be framed as the images are.", True)
    values = np.full((len(every), number + 2), np.nan)
    values[sound] = np.column_stack([model.shares, misfit, model.local_misfit(counts, grid[0])])
    pictures = counts.mean(axis=0), counts[:: len(counts) // 5000 + 1].std(axis=0)
    fitted = TopicSet(found, grid, wanted.method, perplexities, *(one.reshape(grid[::-1]) for one in pictures))
    return fitted, dict(zip([*(one.column for one in found), "topic_misfit", "local_misfit"], values.T, strict=True))


def _correlation(one: Array, other: Array) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if np.ptp(one) and np.ptp(other) else 0.0


def _label(name: str, known: Collection[str]) -> str:
    """A reference's folder, where they are sorted into several; else its file's name."""
    folders = {other.rpartition("/")[0] for other in known}
    return (len(folders) > 1 and name.rpartition("/")[0]) or re.sub(r"\.\w{3,4}$", "", name.rpartition("/")[2])
