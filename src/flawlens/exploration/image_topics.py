"""The topics of a set of images, with their names and typical images."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.exploration import topics
from flawlens.exploration.topics import TopicModel
from flawlens.imaging import decoding
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.inputs import ImagesLike
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.words import count, listing

_MOST_TOKENS = 5_000_000  # the sampler then takes about a minute
_TYPICAL_IMAGES = 5
_RESEMBLES = 0.5  # the correlation from which a reference gives its name
_IMAGES_FOR_DEVIATION = 5000
_SUMMED_FROM = 5  # times the grid's height


@dataclass(frozen=True, kw_only=True)
class TopicOptions:
    number: int | None
    references: ImagesLike | None
    grid: str | None
    method: Literal["fast", "gibbs"]
    seed: int


@dataclass(frozen=True, kw_only=True)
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
        return f"topic {self.number} ({self.name})" if self.name else f"topic {self.number}"


@dataclass(frozen=True, kw_only=True)
class TopicSet:
    topics: list[Topic]
    grid: tuple[int, int]
    method: str
    perplexities: list[float]  #: of held-out pixels, with 1, 2, ... topics; empty if the number was given
    mean: Array  #: of each pixel of the grid
    deviation: Array
    columns: dict[str, Array]  #: each image's shares and misfits; NaN for one that is not sound


def on_grid(pixels: Array, grid: tuple[int, int]) -> Array:
    """A grey image's counts: its mean in each cell of the grid."""
    width, height = grid
    if len(pixels) < _SUMMED_FROM * height or pixels.shape[1] < width:
        return cv2.resize(pixels, grid, interpolation=cv2.INTER_AREA).ravel()
    bands = np.zeros((height, pixels.shape[1]), np.float32)
    _average_bands(np.ascontiguousarray(pixels), bands)
    return cv2.convertScaleAbs(cv2.resize(bands, grid, interpolation=cv2.INTER_AREA)).ravel()


@kernel
def _average_bands(pixels: Array, bands: Array) -> None:
    """Down the columns, which is many times faster than OpenCV's averaging over large areas."""
    rows = len(pixels) / len(bands)
    for place in range(len(bands)):
        band = bands[place]
        top = place * rows
        for y in range(int(top), min(math.ceil(top + rows), len(pixels))):
            weight = np.float32((min(y + 1, top + rows) - max(y, top)) / rows)
            row = pixels[y]
            for x in range(len(row)):
                band[x] += weight * np.float32(row[x])


def _reference_on_grid(_: Sample, pixels: Array, grid: tuple[int, int]) -> Array:
    return on_grid(decoding.grey(pixels), grid)


def fit(
    all_counts: Array,
    *,
    sound: Array,
    groups: Array,
    grid: tuple[int, int],
    options: TopicOptions,
    references: ImageSet | None,
    account: Account,
) -> TopicSet:
    """The topics of the `sound` images."""
    counts = all_counts[sound]
    width, height = grid
    model, perplexities = _model(counts, options, account)
    misfit = model.misfit(counts)
    main_topic = model.shares.argmax(axis=1)
    reference_counts = references.visit(partial(_reference_on_grid, grid=grid), "") if references else {}

    found = []
    for index, (picture, shares) in enumerate(zip(model.pictures, model.shares.T, strict=True)):
        name, likeness = _closest_reference(picture, reference_counts)
        topic = Topic(
            number=index + 1,
            picture=picture.reshape(height, width),
            share=float(shares.mean()),
            images=int(np.sum(main_topic == index)),
            name=name,
            likeness=likeness,
            typical=np.flatnonzero(sound)[_typical(shares, misfit, groups[sound])],
        )
        found.append(topic)
    unnamed = [topic.number for topic in found if not topic.name]
    if reference_counts and unnamed:
        text = f"No reference resembles topic {listing(unnamed)}. They must be framed as the images are."
        account.add(text, warning=True)

    columns = {topic.column: shares for topic, shares in zip(found, model.shares.T, strict=True)}
    columns |= {"topic_misfit": misfit, "local_misfit": model.local_misfit(counts, width)}
    some = counts[:: len(counts) // _IMAGES_FOR_DEVIATION + 1]
    return TopicSet(
        topics=found,
        grid=grid,
        method=options.method,
        perplexities=perplexities,
        mean=counts.mean(axis=0).reshape(height, width),
        deviation=some.std(axis=0).reshape(height, width),
        columns={name: _among_all(values, sound) for name, values in columns.items()},
    )


def _model(counts: Array, options: TopicOptions, account: Account) -> tuple[TopicModel, list[float]]:
    """The fitted model, and the perplexities that chose its number of topics."""
    number = options.number
    perplexities: list[float] = []
    if number is None:
        number, perplexities = topics.choose(counts, options.seed)
    elif number > len(counts):
        raise InputError(f"--topics {number} is more than the {count(len(counts), 'usable image')}.")
    if options.method == "gibbs":
        return _sampled(counts, number, options.seed, account), perplexities
    return topics.fit(counts, number, options.seed), perplexities


def _sampled(counts: Array, number: int, seed: int, account: Account) -> TopicModel:
    from flawlens.exploration import gibbs

    unit = math.ceil(int(counts.sum()) / _MOST_TOKENS)
    if unit > 1:
        account.add(f"The sampler counts one token for every {unit:,} grey levels, to stay under {_MOST_TOKENS:,}.")
    dither = np.random.default_rng(seed).integers(unit, size=counts.shape)  # so that rounding down has no bias
    return gibbs.fit((counts + dither) // unit, number, seed)


def _among_all(values: Array, sound: Array) -> Array:
    whole = np.full(len(sound), np.nan)
    whole[sound] = values
    return whole


def _typical(shares: Array, misfit: Array, groups: Array) -> Array:
    """The images with most of a topic and, among those, the best fit. A group's further images come last."""
    ranked = np.lexsort((misfit, -shares.round(1)))
    ranked = ranked[shares[ranked] >= shares[ranked[0]] / 2]
    is_repeat = np.ones(len(ranked), dtype=bool)
    is_repeat[np.unique(groups[ranked], return_index=True)[1]] = False
    return np.asarray(ranked[np.argsort(is_repeat, kind="stable")[:_TYPICAL_IMAGES]])


def _closest_reference(picture: Array, references: Mapping[str, Array]) -> tuple[str | None, float | None]:
    """Its name, if it is close enough to give one, and its likeness."""
    if not references:
        return None, None
    likeness = {path: _correlation(picture, reference) for path, reference in references.items()}
    closest = max(likeness, key=likeness.__getitem__)
    name = _label(closest, references) if likeness[closest] >= _RESEMBLES else None
    return name, likeness[closest]


def _correlation(first: Array, second: Array) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0


def _label(path: str, all_paths: Collection[str]) -> str:
    """A reference's folder, where they are sorted into several; else its file's name."""
    folder, _, file = path.rpartition("/")
    folders = {other.rpartition("/")[0] for other in all_paths}
    if folder and len(folders) > 1:
        return folder
    return re.sub(r"\.\w{3,4}$", "", file)
