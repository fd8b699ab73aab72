"""Expectation-maximisation of topics, with momentum.

The paper's sampler (see `gibbs`) draws a topic for each unit of brightness. Here the counts of its equation 4 are
replaced by their expectations, which three matrix products give for any number of tokens.
"""

from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array

ALPHA = 0.1  #: the Dirichlet prior of an image's shares
BETA = 0.01  #: that of a topic's pixels

_BLOCK = 2**16  # cells that stay in the processor's cache
_MOST_STEPS = 600
_CHECK_EVERY = 10  # steps; the loss costs more than a step
_MOST_MOMENTUM = 0.95


class Estimate(NamedTuple):
    pictures: Array  #: topic by pixel; each row sums to 1
    tokens: Array  #: image by topic

    def expected(self) -> Array:
        """The counts, as image by pixel."""
        return np.asarray(self.tokens @ self.pictures)


def blocks(counts: Array, times: int = 1) -> list[slice]:
    """Runs of images that fill the cache so many `times`."""
    step = max(1, times * _BLOCK // counts.shape[1])
    return [slice(first, first + step) for first in range(0, len(counts), step)]


def improve(
    counts: Array, start: Estimate, *, hidden: Array | None = None, learn: bool = True, tolerance: float = 2e-3
) -> Estimate:
    """Step until the loss falls by under `tolerance` of itself. The pictures change only if it is to `learn`.

    Where `hidden` is 1 a count is 0, and its expectation stands in.
    """
    best = previous = current = start
    best_loss = gain = np.inf
    steps_with_momentum = 0
    for step in range(1, _MOST_STEPS + 1):
        checked = step % _CHECK_EVERY == 0
        current, loss = _step(counts, current, hidden=hidden, learn=learn, with_loss=checked)
        if checked:
            earlier_gain = gain
            gain = best_loss - loss
            if gain > 0:
                best = current
                best_loss = loss
            slowing = gain <= 0 or gain <= earlier_gain < np.inf  # a slow start is no end
            if slowing and gain <= tolerance * loss:
                overshot = gain < 0 and steps_with_momentum > _CHECK_EVERY
                if not overshot:
                    break
                previous = current = best
                steps_with_momentum = 0
        steps_with_momentum += 1
        ahead = _extrapolated(previous, current, steps_with_momentum)
        previous = current
        current = ahead
    return best


def _step(
    counts: Array, estimate: Estimate, *, hidden: Array | None, learn: bool, with_loss: bool
) -> tuple[Estimate, float]:
    """The next estimate, and the Poisson deviance of this one, whose terms are small enough for single precision."""
    pictures, tokens = estimate
    by_pixel = np.zeros_like(pictures)
    by_image = np.empty_like(tokens)
    loss = 0.0
    for rows in blocks(counts):
        ratio = tokens[rows] @ pictures
        np.divide(counts[rows], ratio, out=ratio)
        if hidden is not None:
            ratio += hidden[rows]
        np.matmul(ratio, pictures.T, out=by_image[rows])
        if learn:
            by_pixel += tokens[rows].T @ ratio
        if with_loss:
            loss += float(np.vdot(tokens[rows] @ pictures, ratio * np.log(ratio + 1e-30) - ratio + 1))
    if learn:
        pictures = normalised(pictures * by_pixel + BETA)
    return Estimate(pictures, tokens * by_image + ALPHA), loss


def _extrapolated(previous: Estimate, current: Estimate, steps: int) -> Estimate:
    """Nesterov's momentum, by factors, so that every value stays positive."""
    momentum = min(steps / (steps + 3), _MOST_MOMENTUM)

    def ahead(old: Array, new: Array) -> Array:
        return np.asarray(new * (new / old).clip(0.5, 2) ** momentum)

    return Estimate(normalised(ahead(previous.pictures, current.pictures)), ahead(previous.tokens, current.tokens))


def normalised(rows: Array) -> Array:
    """Each row over its sum."""
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))
