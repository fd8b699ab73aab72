"""Finding the images that show the same thing: repeat shots and augmented copies.

They fail together, so counting them as independent would invent patterns. Likeness is judged against what is
usual in the set, because under a fixed camera all parts look alike.
"""

import re
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from flawlens.imaging import decoding
from flawlens.runtime.arrays import Array, encode
from flawlens.runtime.parallel import each, threads

_SIDE = 40
_COMMON_VIEWS = 10  # patterns that many images share: the fixture, the part's outline, its play
_MOST_REPEATS = 15  # likeness is measured against the neighbour of this rank
_BLOCK = 2048  # images compared pair by pair
_MOST_THREADS = 4  # each holds about 150 MB of those pairs
_COPY, _ALIKE, _ALIKE_WITH_LABELS = 0.3, 0.75, 0.97  # distances, as shares of the usual one
_IDENTICAL, _UNLIKE = 0.15, 0.9  # the same, with the common views left in
_SAME_PLACE = 0.4  # IoU of two images' largest defects
_FIXED_CAMERA = 0.35  # mean correlation between fingerprints
_COPIES = re.compile(r"(_(jpe?g|png|bmp|tiff?|webp))*\.rf\.[0-9a-z]+\.\w+$", re.IGNORECASE)


def fingerprint(pixels: Array) -> Array:
    """The fine structure of a thumbnail, whatever the exposure. Strong edges count no more than texture."""
    side = _SIDE * (8 if max(pixels.shape) > 16 * _SIDE else 4)  # a whole factor makes the averaging fast
    grey = decoding.grey(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_LINEAR))
    small = np.log(cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) + np.float32(8))
    detail = (small - cv2.GaussianBlur(small, (9, 9), 1.5)).ravel()
    typical = np.partition(np.abs(detail), len(detail) // 2)[len(detail) // 2]
    return np.asarray((127 * np.tanh(detail / (2 * typical + 1e-3))).astype(np.int8))


def infer(names: Sequence[str], looks: Array | None, labels: Sequence[Array] = ()) -> Array:
    """Number the groups of images.

    `looks` holds their fingerprints. `labels` holds a row per true defect of each: its class's number, then
    left, top, right and bottom as shares of the image.
    """
    labels = labels if len(labels) else [np.zeros((0, 5))] * len(names)
    roots = encode(_COPIES.sub("", name.rpartition("/")[2]) if _COPIES.search(name) else (name,) for name in names)
    links = [np.column_stack([np.arange(len(names)), np.unique(roots, return_index=True)[1][roots]])]

    def join(block: Array) -> Array:
        """Each image with the first of its set, which is far fewer links than all pairs."""
        linked = _same(None if looks is None else looks[block], [labels[at] for at in block])
        sets = connect(len(block), np.argwhere(linked))
        return np.column_stack([block, block[np.unique(sets, return_index=True)[1][sets]]])

    links += each(join, list(_blocks(looks, labels)), min(threads(None), _MOST_THREADS), "Finding repeat shots")
    return connect(len(names), np.concatenate(links))


def connect(size: int, links: Array | Sequence[Sequence[int]]) -> Array:
    """Number the sets that these links join, in order of first appearance."""
    root, ends = np.arange(size), np.array(links, dtype=np.int64).reshape(-1, 2)
    while len(ends := ends[root[ends[:, 0]] != root[ends[:, 1]]]):
        np.minimum.at(root, root[ends].max(axis=1), root[ends].min(axis=1))
        while (root != (above := root[root])).any():
            root = above
    return np.unique(root, return_inverse=True)[1]


def _blocks(looks: Array | None, labels: Sequence[Array]) -> Iterator[Array]:
    """Sets small enough to compare in full. A large set is cut by name order, by label and by look."""
    size = len(labels)
    orders = [np.arange(size)]
    if size > _BLOCK:
        first = np.array([boxes[0, :2] if len(boxes) else (-1, 0) for boxes in labels])
        orders.append(np.lexsort(first.T[::-1])[np.count_nonzero(first[:, 0] < 0) :])
        if looks is not None:
            yield from _halves(looks, orders[0])
    for order in orders:
        yield from np.array_split(order, -(-len(order) // _BLOCK)) if len(order) else ()


def _halves(looks: Array, members: Array) -> Iterator[Array]:
    """Cut across the direction in which the looks vary most, which near copies rarely straddle."""
    if len(members) <= _BLOCK:
        yield members
        return
    sample = looks[members[:: len(members) // 512]].astype(np.float32)
    direction = _leading(sample - sample.mean(axis=0), 1)[0]
    place = np.concatenate([looks[part] @ direction for part in np.array_split(members, len(members) // 1024)])
    for half in np.array_split(members[np.argsort(place)], 2):
        yield from _halves(looks, half)


def _leading(rows: Array, number: int) -> Array:
    """The first right singular vectors, by randomised subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((len(rows), min(len(rows), number + 8)), dtype=np.float32)
    for _ in range(3):
        basis = np.linalg.qr(rows @ (rows.T @ basis))[0]
    return np.asarray(np.linalg.svd(basis.T @ rows, full_matrices=False)[2][:number])


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))


def _same(looks: Array | None, labels: list[Array]) -> Array:
    """For each two images, whether they show the same thing."""
    overlap = _label_overlap(labels)
    placed, good = overlap > _SAME_PLACE, np.array([not len(boxes) for boxes in labels])
    # Labels that many images share, such as a box round the whole picture, tell nothing.
    rare = placed.sum(axis=1) <= _MOST_REPEATS
    alike, both_good = placed & rare[:, None] & rare, good & good[:, None]
    if looks is None:
        return np.asarray(alike & (overlap > 0.6))
    rows = _unit(looks.astype(np.float32))
    views = _leading(rows, _COMMON_VIEWS)
    likeness, shown = rows @ rows.T, rows @ views.T
    if np.square(rows.mean(axis=0)).sum() < _FIXED_CAMERA + 1 / len(rows):
        # A pattern that only a few images carry is their identity, and stays.
        carriers = 1 / np.maximum((_unit(shown.T) ** 4).sum(axis=1), 1e-9)
        distance = _distance(likeness, shown[:, carriers > 2 * _MOST_REPEATS])
        same = (distance < _ALIKE) | (alike & (distance < _ALIKE_WITH_LABELS))
    else:
        # Under a fixed camera two parts in one pose look the same, but their defects lie in different places.
        distance = _distance(likeness, shown[:, : 1 + len(rows) // 6])
        same = placed & ((distance < _ALIKE) | (_distance(likeness, shown[:, :1]) < _COPY)) | both_good & (
            distance < _COPY
        )
    # Where a few things were shot many times the common views are those things, and what is left misleads.
    whole = _distance(likeness, shown[:, :0])
    return np.asarray(same & (placed | (whole < _UNLIKE)) | (placed | both_good) & (whole < _IDENTICAL))


def _distance(likeness: Array, shown: Array) -> Array:
    """How far apart each two images are, as a share of the usual distance, without what they show of some views."""
    own = likeness - shown @ shown.T
    length = np.sqrt(own.diagonal().clip(1e-5))
    apart = 1 - own / (length[:, None] * length)
    rank = min(_MOST_REPEATS, len(own) * 2 // 3)
    usual = np.sqrt(np.partition(apart, rank, axis=1)[:, rank].clip(1e-6, 1))
    return np.asarray(apart / (usual[:, None] * usual))


def _label_overlap(labels: list[Array]) -> Array:
    """For each two images, the IoU of their largest defects' boxes; 0 if their classes differ."""
    overlap = np.zeros((len(labels), len(labels)), dtype=np.float32)
    marked = np.flatnonzero([len(boxes) for boxes in labels])
    if len(marked):
        largest = [labels[at][np.prod(labels[at][:, 3:] - labels[at][:, 1:3], axis=1).argmax()] for at in marked]
        kind, left, top, right, bottom = np.array(largest, dtype=np.float32).T
        across = (np.minimum.outer(right, right) - np.maximum.outer(left, left)).clip(0)
        shared = across * (np.minimum.outer(bottom, bottom) - np.maximum.outer(top, top)).clip(0)
        area = (right - left) * (bottom - top)
        overlap[np.ix_(marked, marked)] = shared / (np.add.outer(area, area) - shared + 1e-12) * (kind[:, None] == kind)
    return overlap
