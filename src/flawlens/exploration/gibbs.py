"""The paper's collapsed Gibbs sampler for topics (its equations 4 to 7), which visits every unit of brightness."""

import numpy as np

from flawlens.exploration.expectation import ALPHA, BETA
from flawlens.exploration.topics import TopicModel
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

SWEEPS = 300


def fit(counts: Array, topics: int, seed: int = 0, sweeps: int = SWEEPS) -> TopicModel:
    """Fit images by pixels of whole counts, from a uniform draw. The last sweep gives the estimates."""
    counts = np.ascontiguousarray(counts, dtype=np.int64)
    by_pixel = np.zeros((counts.shape[1], topics))
    by_image = np.zeros((len(counts), topics))
    drawn = np.zeros(int(counts.sum()), dtype=np.uint8)
    _seed(seed % 2**32)
    for sweep in range(sweeps + 1):  # a call each, so that an interruption is heard
        totals = by_pixel.sum(axis=0) + counts.shape[1] * BETA
        _sweep(counts, drawn, by_pixel, by_image, totals, np.zeros(topics), sweep == 0)
    return TopicModel.of(by_pixel.T + BETA, by_image + ALPHA)


@kernel
def _seed(seed: int) -> None:
    np.random.seed(seed)


@kernel
def _sweep(
    counts: Array, drawn: Array, by_pixel: Array, by_image: Array, totals: Array, odds: Array, first: bool
) -> None:
    """Draw each token's topic anew, given all the others. `odds` is room for the topics' running odds."""
    topics = len(totals)
    token = 0
    for image in range(counts.shape[0]):
        of_image = by_image[image]
        for pixel in range(counts.shape[1]):
            of_pixel = by_pixel[pixel]
            for _ in range(counts[image, pixel]):
                if not first:
                    of_pixel[drawn[token]] -= 1
                    of_image[drawn[token]] -= 1
                    totals[drawn[token]] -= 1
                whole = 0.0
                for topic in range(topics):  # equation 5, whose last denominator is the same for every topic
                    whole += 1 if first else (of_pixel[topic] + BETA) / totals[topic] * (of_image[topic] + ALPHA)
                    odds[topic] = whole
                draw = np.random.random() * whole
                chosen = 0
                for topic in range(topics - 1):
                    chosen += odds[topic] < draw
                drawn[token] = chosen
                of_pixel[chosen] += 1
                of_image[chosen] += 1
                totals[chosen] += 1
                token += 1
