"""The regions of a score map.

A region is a peak and what lies around it down to half its height over the background, unless a higher peak lies
there too. It scores what its peak does. So an image has a region at or over a threshold exactly when it has such a
pixel, as on a line that cuts the map there, and a region's outline does not change with the threshold.
"""

import cv2
import numpy as np

from flawlens.imaging.masks import Patch
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

#: Of the highest peak's height: lower peaks are noise at any usable threshold.
FLOOR = 0.02


def regions(
    scores: Array, background: float, floor: float, most: int, always_over: float = np.inf
) -> list[tuple[float, Patch]]:
    """Each region with its score, highest first. A peak under `floor` counts only if it is the map's highest.

    After the `most` highest come only those that score more than `always_over`.
    """
    scores = np.ascontiguousarray(scores, dtype=np.float32)
    highest = scores.max()
    if highest <= np.float32(background):
        return []
    is_peak = (scores >= min(np.float32(floor), highest)) & (scores == cv2.dilate(scores, np.ones((3, 3), np.uint8)))
    peaks = np.flatnonzero(is_peak)
    peaks = peaks[np.argsort(-scores.ravel()[peaks], kind="stable")]
    reached_by = np.zeros(scores.shape, dtype=np.int32)
    edges = np.zeros((len(peaks), 4), dtype=np.int64)
    _flood(scores, peaks, background, most, always_over, reached_by, np.empty(scores.size, dtype=np.int32), edges)
    numbers = np.flatnonzero(edges[:, 2])
    tops = scores.ravel()[peaks[numbers]].tolist()
    found = []
    for number, score, (left, top, right, bottom) in zip(numbers.tolist(), tops, edges[numbers].tolist(), strict=True):
        mask = reached_by[top:bottom, left:right] == number + 1
        found.append((score, Patch(left, top, mask.view(np.uint8))))
    return found


def of_softmax(shares: Array, patch: Patch, background: int) -> tuple[int, float]:
    """A region's channel and score. Defects and false alarms alike peak near 1 here, so it scores its mean."""
    left, top, right, bottom = patch.edges
    means = shares[:, top:bottom, left:right][:, patch.mask > 0].mean(axis=1, dtype=float)
    score = 1 - means[background]
    means[background] = -np.inf
    return int(means.argmax()), float(score)


def scored(*, softmax: bool) -> str:
    """What a region's confidence is, in words."""
    return "the mean probability of a defect in it" if softmax else "the peak's score"


@kernel
def _flood(
    scores: Array,
    peaks: Array,
    background: float,
    most: int,
    always_over: float,
    reached_by: Array,
    queue: Array,
    edges: Array,
) -> None:
    """Spread from each peak in turn, and give the `edges` of those that meet no higher one.

    Whatever an earlier flood reached is joined to a higher peak above this flood's level. So a flood can stop at
    the first such pixel, and no pixel is visited twice.
    """
    height, width = scores.shape
    found = 0
    for number in range(len(peaks)):
        row, column = divmod(peaks[number], width)
        if found >= most and scores[row, column] <= always_over:
            return
        if reached_by[row, column]:
            continue
        level = (scores[row, column] + background) / 2
        reached_by[row, column] = number + 1
        queue[0] = peaks[number]
        taken = 0
        queued = 1
        alone = True
        left = right = column
        top = bottom = row
        while alone and taken < queued:
            row, column = divmod(np.int64(queue[taken]), width)
            taken += 1
            left = min(left, column)
            right = max(right, column)
            top = min(top, row)
            bottom = max(bottom, row)
            for y in range(max(row - 1, 0), min(row + 2, height)):
                for x in range(max(column - 1, 0), min(column + 2, width)):
                    if scores[y, x] <= level or reached_by[y, x] == number + 1:
                        continue
                    if reached_by[y, x]:
                        alone = False
                    else:
                        reached_by[y, x] = number + 1
                        queue[queued] = y * width + x
                        queued += 1
        if alone:
            edges[number] = left, top, right + 1, bottom + 1
            found += 1
