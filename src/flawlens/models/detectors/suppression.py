"""Keeping the surest of the boxes that a network draws around one defect."""

import cv2
import numpy as np

from flawlens.runtime.arrays import Array

_MOST_OVERLAP = 0.7  # Ultralytics' default
_MOST_TURNED = 3000  # of one class: each is compared with every other
_TINY = 1e-7


def upright(boxes: Array, scores: Array, classes: Array) -> Array:
    """The places of the boxes (x, y, width, height) to keep, surest first."""
    kept = []
    for own in _by_class(scores, classes):
        places = cv2.dnn.NMSBoxes(boxes[own].tolist(), scores[own].tolist(), 0, _MOST_OVERLAP)
        kept.append(own[list(places)])
    return _surest_first(kept, scores)


def turned(boxes: Array, angles: Array, scores: Array, classes: Array) -> Array:
    """The same for boxes that are turned about their centres. Any surer box suppresses, kept or not."""
    kept = []
    for own in _by_class(scores, classes):
        own = own[:_MOST_TURNED]
        overlaps = np.triu(_probabilistic_iou(boxes[own], angles[own]), 1)
        kept.append(own[(overlaps <= _MOST_OVERLAP).all(axis=0)])
    return _surest_first(kept, scores)


def _by_class(scores: Array, classes: Array) -> list[Array]:
    order = np.argsort(-scores, kind="stable")
    return [order[classes[order] == class_id] for class_id in set(classes.tolist())]


def _surest_first(kept: list[Array], scores: Array) -> Array:
    places = np.sort(np.concatenate([np.zeros(0, dtype=int), *kept]))
    return np.asarray(places[np.argsort(-scores[places], kind="stable")])


def _probabilistic_iou(boxes: Array, angles: Array) -> Array:
    """One less the Hellinger distance between the Gaussians that have the boxes' moments (Llerena and others, 2021)."""
    x, y = (boxes[:, :2] + boxes[:, 2:] / 2).T
    along, athwart = boxes[:, 2:].T ** 2 / 12
    cos = np.cos(angles)
    sin = np.sin(angles)
    xx = _pair_means(along * cos**2 + athwart * sin**2)
    yy = _pair_means(along * sin**2 + athwart * cos**2)
    xy = _pair_means((along - athwart) * cos * sin)
    determinant = np.maximum(xx * yy - xy**2, _TINY)
    dx = x[:, None] - x
    dy = y[:, None] - y
    mahalanobis = (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2).clip(0) / determinant
    spread = np.sqrt(along * athwart)
    bhattacharyya = np.sqrt(np.outer(spread, spread) / determinant) * np.exp(-mahalanobis / 8)
    return np.asarray(1 - np.sqrt((1 - bhattacharyya).clip(0)))


def _pair_means(values: Array) -> Array:
    return np.asarray((values[:, None] + values) / 2)
