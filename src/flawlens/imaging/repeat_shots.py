"""Finding the images that show the same thing: repeat shots and augmented copies.

They fail together, so counting them as independent would invent patterns. Likeness is judged against what is
usual in the set, because under a fixed camera all parts look alike.
"""

import math
import operator
import re
from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from flawlens.imaging import decoding, lookalikes
from flawlens.imaging.lookalikes import FLIPS_AND_TURNS, SIDE, UPRIGHT, unit_length
from flawlens.runtime.arrays import Array, encode
from flawlens.runtime.parallel import Workers, each, threads

_COMMON_VIEWS = 10  # patterns that many images share: the fixture, the part's outline, its play
_NO_VIEWS = slice(0)
_MOST_REPEATS = 15  # likeness is measured against the neighbour of this rank
_BLOCK = 2048  # images compared pair by pair
_MOST_THREADS = 4  # each holds about 150 MB of those pairs
_SAMPLED = 512  # images that choose the direction in which to cut a large set
_CONVERTED = 1024  # fingerprints held as floats at a time while they are placed along it

# Distances without the common views, as shares of the usual distance.
_COPY = 0.3
_ALIKE = 0.75
_ALIKE_WITH_LABELS = 0.97
# The same, with the common views left in.
_IDENTICAL = 0.15
_UNLIKE = 0.9
_MOAT = 2.5  # repeat shots lie this many times nearer than other parts in much the same pose

_LEAST_LEFT = 5e-3  # of a fingerprint without the common views; less is no identity, but the trace of its pose
_TURNED = 0.75  # the least likeness of a picture's outline to that of a flipped or turned copy

_SAME_PLACE = 0.4  # IoU of two images' largest defects
_SAME_PLACE_WITHOUT_PIXELS = 0.6
_FIXED_CAMERA = 0.35  # mean correlation between fingerprints
#: What Roboflow adds to the name of each augmented copy.
_COPIES = re.compile(r"(_(jpe?g|png|bmp|tiff?|webp))*\.rf\.[0-9a-z]+\.\w+$", re.IGNORECASE)


def fingerprint(pixels: Array) -> Array:
    """The fine structure of a thumbnail, whatever the exposure. Strong edges count no more than texture."""
    factor = 8 if max(pixels.shape) > 16 * SIDE else 4  # a whole factor makes the averaging fast
    side = factor * SIDE
    grey = decoding.grey(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_LINEAR))
    small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    small = np.log(small + np.float32(8))  # exposure becomes an offset; the 8 keeps the noise in shadows small
    detail = (small - cv2.GaussianBlur(small, (9, 9), 1.5)).ravel()
    typical = np.partition(np.abs(detail), len(detail) // 2)[len(detail) // 2]
    return np.asarray((127 * np.tanh(detail / (2 * typical + 1e-3))).astype(np.int8))


def infer(
    names: Sequence[str], fingerprints: Array | None, labels: Sequence[Array] = (), workers: Workers = None
) -> Array:
    """Number the groups of images.

    `labels` holds a row per true defect of each image: its class's number, then left, top, right and bottom as
    shares of the image.
    """
    if not len(labels):
        labels = [np.zeros((0, 5))] * len(names)

    def links_in(block: Array) -> Array:
        own_fingerprints = None if fingerprints is None else fingerprints[block]
        same = _same(own_fingerprints, [labels[image] for image in block])
        return _links_to_first(block, connect(len(block), np.argwhere(same)))

    by_name = _links_to_first(np.arange(len(names)), encode(map(original, names)))
    searches = [] if fingerprints is None else [partial(_turned_copies, fingerprints)]  # the longest starts first
    searches += [partial(links_in, block) for block in _blocks(fingerprints, labels)]
    by_content = each(operator.call, searches, min(threads(workers), _MOST_THREADS), "Finding repeat shots")
    return connect(len(names), np.concatenate([by_name, *by_content]))


def _turned_copies(fingerprints: Array) -> Array:
    """Links between pictures that are far more alike, once one is flipped or turned, than is usual."""
    views = FLIPS_AND_TURNS[1:]
    found = lookalikes.nearest(fingerprints, fingerprints, views, most=1)
    images = np.flatnonzero((found.likeness[:, 0] >= _TURNED) & (found.image[:, 0] != np.arange(len(fingerprints))))
    if not len(images):
        return np.zeros((0, 2), dtype=np.int64)
    others = found.image[images, 0]
    rivals = lookalikes.nearest(fingerprints[others], fingerprints, UPRIGHT, most=_usual_rank(len(fingerprints)) + 1)
    distances = []
    for image, other, rival in zip(images, others, rivals.image[:, -1], strict=True):
        turned = lookalikes.turned(fingerprints[image], views[found.view[image, 0]])
        own, upright, usual = unit_length(np.array([turned, fingerprints[other], fingerprints[rival]], dtype=float))
        distances.append((1 - own @ upright) / np.clip(1 - usual @ upright, 1e-6, 1))
    distance = np.array(distances)
    return np.column_stack([images, others])[distance < _clear_limit(distance)]


def _usual_rank(images: int) -> int:
    return min(_MOST_REPEATS, images * 2 // 3)


def original(name: str) -> Hashable:
    """A key that the augmented copies of one picture share, in whatever folder, and that no other image has."""
    if _COPIES.search(name):
        return _COPIES.sub("", name.rpartition("/")[2])
    return (name,)


def _links_to_first(images: Array, sets: Array) -> Array:
    """Link each image with the first of its set, which is far fewer links than all pairs."""
    _, first = np.unique(sets, return_index=True)
    return np.column_stack([images, images[first[sets]]])


def connect(size: int, links: Array | Sequence[Sequence[int]]) -> Array:
    """Number the sets that these links join, in order of first appearance."""
    # SciPy's connected_components would add 0.13 s to every start, for a BLAS that the command line keeps out.
    root = np.arange(size)
    open_links = np.array(links, dtype=np.int64).reshape(-1, 2)
    while len(open_links):
        ends = root[open_links]
        np.minimum.at(root, ends.max(axis=1), ends.min(axis=1))  # the higher root goes under the lower
        while (root != root[root]).any():
            root = root[root]
        open_links = open_links[root[open_links[:, 0]] != root[open_links[:, 1]]]
    return np.unique(root, return_inverse=True)[1]


def _blocks(fingerprints: Array | None, labels: Sequence[Array]) -> Iterator[Array]:
    """Sets small enough to compare in full. A large set is cut three ways: by fingerprint, by name and by label."""
    images = np.arange(len(labels))
    if len(images) <= _BLOCK:
        yield from _stretches(images)
        return
    if fingerprints is not None:
        yield from _halves(fingerprints, images)
    yield from _stretches(images)
    labelled = [image for image, boxes in enumerate(labels) if len(boxes)]
    labelled.sort(key=lambda image: labels[image][0, :2].tolist())  # by the first defect's class and left edge
    yield from _stretches(np.array(labelled))


def _stretches(images: Array) -> list[Array]:
    return np.array_split(images, math.ceil(len(images) / _BLOCK)) if len(images) else []


def _halves(fingerprints: Array, images: Array) -> Iterator[Array]:
    """Cut across the direction in which the fingerprints vary most, which near copies rarely straddle."""
    if len(images) <= _BLOCK:
        yield images
        return
    sample = fingerprints[images[:: len(images) // _SAMPLED]].astype(np.float32)
    [direction] = _leading_views(sample - sample.mean(axis=0), 1)
    parts = np.array_split(images, len(images) // _CONVERTED)
    position = np.concatenate([fingerprints[part] @ direction for part in parts])
    for half in np.array_split(images[np.argsort(position)], 2):
        yield from _halves(fingerprints, half)


def _leading_views(rows: Array, number: int) -> Array:
    """The first right singular vectors, by randomised subspace iteration."""
    oversampled = min(len(rows), number + 8)
    basis = np.random.default_rng(0).standard_normal((len(rows), oversampled), dtype=np.float32)
    for _ in range(3):
        basis = np.linalg.qr(rows @ (rows.T @ basis)).Q
    return np.asarray(np.linalg.svd(basis.T @ rows, full_matrices=False).Vh[:number])


class _Likeness:
    """How alike each two images are, with or without the views that many of them share."""

    def __init__(self, fingerprints: Array) -> None:
        rows = unit_length(fingerprints.astype(np.float32))
        self.correlation = rows @ rows.T
        self.loadings = rows @ _leading_views(rows, _COMMON_VIEWS).T  #: how much of each view each image shows
        mean_correlation = np.square(rows.mean(axis=0)).sum()  # of which each image with itself makes 1 / n
        self.fixed_camera = mean_correlation >= _FIXED_CAMERA + 1 / len(rows)

    def widespread_views(self) -> Array:
        """A view that only a few images carry is their identity, and must stay in."""
        carriers = 1 / np.maximum((unit_length(self.loadings.T) ** 4).sum(axis=1), 1e-9)
        return np.asarray(carriers > 2 * _MOST_REPEATS)

    def distance(self, *, without: Array | slice = _NO_VIEWS) -> Array:
        """How far apart each two images are without these views, as a share of the usual distance."""
        removed = self.loadings[:, without]
        remaining = self.correlation - removed @ removed.T
        length = np.sqrt(remaining.diagonal().clip(_LEAST_LEFT))
        apart = 1 - remaining / (length[:, None] * length)
        rank = _usual_rank(len(apart))
        usual = np.sqrt(np.partition(apart, rank, axis=1)[:, rank].clip(1e-6, 1))
        return np.asarray(apart / (usual[:, None] * usual))


def _same(fingerprints: Array | None, labels: list[Array]) -> Array:
    """For each two images, whether they show the same thing."""
    overlap = _label_overlap(labels)
    same_place = overlap > _SAME_PLACE
    # Labels that many images share, such as a box round the whole picture, tell nothing.
    rare = same_place.sum(axis=1) <= _MOST_REPEATS
    same_rare_place = same_place & rare[:, None] & rare
    if fingerprints is None:
        return np.asarray(same_rare_place & (overlap > _SAME_PLACE_WITHOUT_PIXELS))

    good = np.array([not len(boxes) for boxes in labels])
    both_good = good[:, None] & good
    likeness = _Likeness(fingerprints)
    if likeness.fixed_camera:
        # Two parts in one pose look the same, but their defects lie in different places.
        distance = likeness.distance(without=slice(1 + len(labels) // 6))
        copies = likeness.distance(without=slice(1)) < _COPY
        same = same_place & ((distance < _ALIKE) | copies)
        same |= both_good & (distance < _COPY)
    else:
        distance = likeness.distance(without=likeness.widespread_views())
        same = distance < _ALIKE
        same |= same_rare_place & (distance < _ALIKE_WITH_LABELS)

    # Where a few things were shot many times the common views are those things, and what is left misleads.
    whole_distance = likeness.distance()
    same &= same_place | (whole_distance < _UNLIKE)
    same |= same_place & (whole_distance < _IDENTICAL)
    same |= both_good & (whole_distance < _clear_limit(whole_distance[np.triu(both_good, 1)]))
    return np.asarray(same)


def _clear_limit(distances: Array) -> float:
    """The distance under which two pictures are identical. Few pairs must lie just above it.

    Parts that differ only in pose lie at every distance, and some are as near as repeat shots.
    """
    limit = _IDENTICAL
    near = distances[distances < _MOAT * limit]
    while (under := np.count_nonzero(near < limit)) and np.count_nonzero(near < _MOAT * limit) > 2 * under:
        limit /= _MOAT
    return limit


def _label_overlap(labels: list[Array]) -> Array:
    """For each two images, the IoU of their largest defects' boxes; 0 if their classes differ."""
    overlap = np.zeros((len(labels), len(labels)), dtype=np.float32)
    labelled = np.flatnonzero([len(boxes) for boxes in labels])
    if not len(labelled):
        return overlap
    label, left, top, right, bottom = np.array([_largest(labels[image]) for image in labelled], dtype=np.float32).T
    across = (np.minimum.outer(right, right) - np.maximum.outer(left, left)).clip(0)
    down = (np.minimum.outer(bottom, bottom) - np.maximum.outer(top, top)).clip(0)
    shared = across * down
    area = (right - left) * (bottom - top)
    iou = shared / (np.add.outer(area, area) - shared + 1e-12)
    overlap[np.ix_(labelled, labelled)] = np.where(label[:, None] == label, iou, 0)
    return overlap


def _largest(boxes: Array) -> Array:
    _, left, top, right, bottom = boxes.T
    return np.asarray(boxes[((right - left) * (bottom - top)).argmax()])
