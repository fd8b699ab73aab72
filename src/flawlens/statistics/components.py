"""The first two principal components of standardised columns."""

from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array


class Components(NamedTuple):
    scores: Array  #: row by component; NaN for a row with no value at all
    loadings: Array  #: component by column, the largest of each positive
    explained: Array  #: each component's share of the variance


def principal(table: Array) -> Components | None:
    """Of rows by columns, where a missing value counts as the column's mean. None unless two columns vary."""
    known = np.ma.masked_invalid(table)
    scale = known.std(axis=0).filled(0)
    varying = scale > 1e-9 * np.abs(known).max(axis=0).filled(0)
    if varying.sum() < 2 or len(table) < 3:
        return None
    standard = ((known - known.mean(axis=0)) / np.where(varying, scale, np.inf)).filled(0)
    variances, vectors = np.linalg.eigh(standard.T @ standard)
    largest = [-1, -2]  # eigh sorts upward
    loadings = vectors.T[largest]
    heaviest = loadings[[0, 1], np.abs(loadings).argmax(axis=1)]
    loadings = loadings * np.sign(heaviest)[:, None]
    empty = np.isnan(table).all(axis=1, keepdims=True)
    scores = np.where(empty, np.nan, standard @ loadings.T)
    return Components(scores, loadings, variances[largest].clip(0) / variances.sum())
