"""A classifier's table with a score for each class, such as the images.csv of `predict`."""

from collections.abc import Collection

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.imaging.samples import Region
from flawlens.labels.label_set import IMAGE_COLUMNS, Entry, LabelSet, find_column, plain_key
from flawlens.runtime.arrays import Array
from flawlens.words import listing

_PREFIXES = ("score", "", "probability", "prob", "proba", "p", "logit", "confidence")


def read(table: pl.DataFrame, classes: Collection[str], where: str) -> LabelSet | None:
    """Each image has a region for each class. None if the table has no column for two of the `classes`."""
    numbers = table.select(pl.selectors.numeric())
    named = {
        name: find_column(numbers, *(prefix + plain_key(name) for prefix in _PREFIXES)) for name in sorted(classes)
    }
    columns = {name: column for name, column in named.items() if column}
    image = find_column(table, *IMAGE_COLUMNS, "name", "img", "id")
    if image is None or len(columns) < 2:
        return None
    scores = numbers.select(*columns.values()).to_numpy().astype(float)
    if not np.isfinite(scores).all() or table[image].has_nulls():
        raise InputError(f"{where}: {listing([image, *columns.values()])} must be filled in every row.")
    entries = [
        Entry(
            name=str(name),
            regions=[Region(label, None, confidence=share) for label, share in zip(columns, shares, strict=True)],
        )
        for name, shares in zip(table[image], _shares(scores).tolist(), strict=True)
    ]
    labels = LabelSet(where=where, format="a score per class", entries=entries, lists_good=True, whole_images=True)
    if absent := sorted(named.keys() - columns.keys()):
        labels.notes.append(f"It has no score for {listing(absent)}, so those images are not checked against it.")
    return labels


def _shares(scores: Array) -> Array:
    """Of shares, percentages or logits."""
    if scores.min() >= 0 and scores.max() <= 1:
        return scores
    if scores.min() >= 0 and np.allclose(scores.sum(axis=1), 100, atol=2):
        return scores / 100
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
