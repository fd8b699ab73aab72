"""Latent Dirichlet allocation of images: a word is a pixel's position, and its count is the pixel's brightness.

The paper's sampler (see `gibbs`) draws a topic for each unit of brightness. Here the counts of its equation 4 are
replaced by their expectations, which three matrix products give for any number of tokens.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from flawlens.runtime.arrays import Array

ALPHA, BETA = 0.1, 0.01  #: the Dirichlet priors of an image's shares and of a topic's pixels
MOST_TOPICS = 12
_HELD_OUT = 0.2
_WORTH = 0.02  #: of all that topics gain, what one more must bring
_TO_CHOOSE, _TO_FIT = 400, 3000  # images
_BLOCK = 2**16  # cells that stay in the processor's cache
_MOST_STEPS, _CHECK_EVERY = 600, 10
_NEAR = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class TopicModel:
    """Topics, largest first."""

    pictures: Array  #: topic by pixel; each row sums to 1 (equation 6)
    shares: Array  #: image by topic; each row sums to 1 (equation 7)

    @classmethod
    def of(cls, pictures: Array, shares: Array) -> "TopicModel":
        """From counts to which the priors have been added."""
        pictures, shares = (part / part.sum(axis=1, keepdims=True, dtype=np.float64) for part in (pictures, shares))
        order = np.argsort(-shares.mean(axis=0), kind="stable")
        return cls(pictures[order], shares[:, order])

    def misfit(self, counts: Array) -> Array:
        """For each image, its Kullback-Leibler divergence from its mixture of topics."""
        parts = []
        for rows in _blocks(counts):
            own = counts[rows] / np.maximum(counts[rows].sum(axis=1, keepdims=True), 1)
            parts.append((own * np.log(np.maximum(own, 1e-30) / (self.shares[rows] @ self.pictures))).sum(axis=1))
        return np.concatenate(parts).clip(0)

    def local_misfit(self, counts: Array, width: int) -> Array:
        """For each image, the most grey levels by which a pixel lies outside what its mixture of topics has nearby.

        An edge that is a pixel out of place so counts for nothing, and a scratch or a spot for all its depth.
        """
        worst = []
        for own, shares in zip(counts.reshape(len(counts), -1, width), self.shares, strict=True):
            expected = (own.sum() * shares @ self.pictures).reshape(own.shape)
            worst.append(np.maximum(own - cv2.dilate(expected, _NEAR), cv2.erode(expected, _NEAR) - own).max())
        return np.array(worst).clip(0)

    def perplexity(self, counts: Array) -> float:
        return float(np.exp(-(counts * np.log(self.shares @ self.pictures)).sum() / counts.sum()))


def fit(counts: Array, topics: int, seed: int = 0) -> TopicModel:
    """Fit images by pixels. Of a large set, a sample defines the topics."""
    rng = np.random.default_rng(seed)
    sample = _sample(counts, _TO_FIT, rng)
    pictures, sizes = _improve(sample, *_start(sample, topics, rng))
    if len(sample) < len(counts):
        return TopicModel.of(pictures, np.concatenate([_fold(counts[rows], pictures) for rows in _blocks(counts, 32)]))
    return TopicModel.of(pictures, sizes)


def fold_in(counts: Array, pictures: Array) -> TopicModel:
    """The shares of given topics in other images, in the topics' own order."""
    sizes = _fold(counts, pictures.astype(np.float32)).astype(np.float64)
    return TopicModel(pictures, sizes / sizes.sum(axis=1, keepdims=True))


def choose(counts: Array, seed: int = 0) -> tuple[int, list[float]]:
    """The number of topics, and the perplexity of held-out pixels with 1, 2, ... of them.

    On photographs perplexity falls without end, so a topic must bring a set part of the whole gain, and the gain
    over one topic must be beyond chance.
    """
    rng = np.random.default_rng(seed)
    sample = _sample(counts, _TO_CHOOSE, rng)
    hidden = rng.random(sample.shape) < _HELD_OUT
    seen, tested = np.where(hidden, 0, sample), sample[hidden]
    totals = np.repeat((sample - seen).sum(axis=1), hidden.sum(axis=1))
    usual = (seen.sum(axis=0) + BETA) / np.maximum((~hidden).sum(axis=0), 1)
    guessed = np.where(hidden, usual * (seen.sum(axis=1) / np.maximum(~hidden @ usual, BETA))[:, None], sample)
    (pictures, sizes), losses = _start(guessed.astype(np.float32), 1, rng), []
    for topics in range(1, max(1, min(MOST_TOPICS, len(sample) // 3)) + 1):
        pictures, sizes = _one_more(seen, hidden, pictures, sizes) if topics > 1 else (pictures, sizes)
        pictures, sizes = _improve(seen, pictures, sizes, hidden.astype(np.float32), tolerance=1.5e-2)
        expected = (sizes @ pictures).astype(np.float64).clip(0.1, sample.max() + 1) * hidden  # no pixel is brighter
        chances = (expected / np.maximum(expected.sum(axis=1, keepdims=True), 1e-30))[hidden]
        losses.append(totals * chances - tested * np.log(chances))  # the first term adds up to the same for any model
        if topics - np.argmin(np.sum(losses, axis=1)) > 3:
            break
    loss = np.sum(losses, axis=1) / max(float(tested.sum()), 1) - 1
    best = int(np.argmin(loss + _WORTH * (loss[0] - loss.min()) * np.arange(len(loss))))
    gain = losses[0] - losses[best]
    real = gain.sum() > 3 * np.linalg.norm(gain) and loss[0] - loss[best] > 1e-7
    return best + 1 if real else 1, (np.exp(loss) / _HELD_OUT).tolist()


def _sample(counts: Array, most: int, rng: np.random.Generator) -> Array:
    return counts[np.sort(rng.permutation(len(counts))[:most])].astype(np.float32)


def _blocks(counts: Array, times: int = 1) -> list[slice]:
    step = max(1, times * _BLOCK // counts.shape[1])
    return [slice(first, first + step) for first in range(0, len(counts), step)]


def _start(counts: Array, topics: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Begin at clusters of like images, so that topics look like images and a rare kind has one of its own."""
    totals = counts.sum(axis=1, keepdims=True)
    points = np.sqrt(counts / np.maximum(totals, 1))
    points -= points.mean(axis=0)
    lengths = np.square(points).sum(axis=1)

    def distances(centres: Array) -> Array:
        return np.asarray((lengths + np.square(centres).sum(axis=1)[:, None] - 2 * centres @ points.T).clip(1e-12))

    centres = points[rng.integers(len(points), size=1)]
    for _ in range(1, topics):  # greedy k-means++
        nearest = distances(centres).min(axis=0).astype(np.float64)
        tries = points[rng.choice(len(points), 16, p=nearest / nearest.sum())]
        centres = np.vstack([centres, tries[np.minimum(distances(tries), nearest).sum(axis=1).argmin()]])
    for _ in range(5):
        member = np.eye(topics, dtype=np.float32)[distances(centres).argmin(axis=0)]
        centres = member.T @ points / np.maximum(member.sum(axis=0), 1)[:, None]
    pictures = member.T @ counts + 0.01 * counts.mean(axis=0) + BETA
    return pictures / pictures.sum(axis=1, keepdims=True), (0.98 * member + 0.02 / topics) * totals + ALPHA


def _one_more(seen: Array, hidden: Array, pictures: Array, sizes: Array) -> tuple[Array, Array]:
    """Add a topic, begun at the images that stray farthest in the direction in which the model fits worst."""
    expected = sizes @ pictures
    filled = np.where(hidden, expected, seen)
    errors = (filled - expected) / np.sqrt(expected + 1)
    stray = errors @ errors[np.square(errors).sum(axis=1).argmax()]
    for _ in range(4):
        stray = errors @ (stray / (np.abs(stray).max() + 1e-30) @ errors)
    weight = (stray / (stray[np.abs(stray).argmax()] or 1)).clip(0) ** 2
    picture, share = weight @ filled + BETA, (0.02 + 0.8 * weight)[:, None]
    new = share * sizes.sum(axis=1, keepdims=True)
    return np.vstack([pictures, picture / picture.sum()]), np.hstack([sizes * (1 - share), new])


def _fold(counts: Array, pictures: Array) -> Array:
    counts = counts.astype(np.float32)
    even = np.repeat(counts.sum(axis=1, keepdims=True) / len(pictures) + ALPHA, len(pictures), axis=1)
    return _improve(counts, pictures, even, learn=False)[1]


def _improve(
    counts: Array,
    pictures: Array,
    sizes: Array,
    hidden: Array | None = None,
    learn: bool = True,
    tolerance: float = 2e-3,
) -> tuple[Array, Array]:
    """Expectation-maximisation with momentum, until the misfit falls by under `tolerance` of itself.

    `sizes` are each image's tokens of each topic. Where `hidden` is 1 a count is 0, and its expectation stands in.
    """
    blocks, best = _blocks(counts), (np.inf, pictures, sizes)
    last, run, gain = (pictures, sizes), 0, np.inf
    for step in range(1, _MOST_STEPS + 1):
        by_pixel, by_image, loss = np.zeros_like(pictures), np.empty_like(sizes), 0.0
        for rows in blocks:
            ratio = sizes[rows] @ pictures
            np.divide(counts[rows], ratio, out=ratio)
            if hidden is not None:
                ratio += hidden[rows]
            np.matmul(ratio, pictures.T, out=by_image[rows])
            if learn:
                by_pixel += sizes[rows].T @ ratio
            if step % _CHECK_EVERY == 0:  # the Poisson deviance, whose terms are small enough for single precision
                loss += float(np.vdot(sizes[rows] @ pictures, ratio * np.log(ratio + 1e-30) - ratio + 1))
        sizes = sizes * by_image + ALPHA
        if learn:
            pictures = pictures * by_pixel + BETA
            pictures /= pictures.sum(axis=1, keepdims=True)
        if step % _CHECK_EVERY == 0:
            gain, earlier = best[0] - loss, gain
            best = (loss, pictures, sizes) if gain > 0 else best
            if not gain > tolerance * loss and (gain <= 0 or gain <= earlier < np.inf):  # a slow start is no end
                if gain >= 0 or run <= _CHECK_EVERY:
                    break
                run, last, (pictures, sizes) = 0, best[1:], best[1:]  # it overshot
        run, now = run + 1, (pictures, sizes)
        push = min(run / (run + 3), 0.95)
        pictures, sizes = (new * (new / old).clip(0.5, 2) ** push for new, old in zip(now, last, strict=True))
        pictures /= pictures.sum(axis=1, keepdims=True)
        last = now
    return best[1:]
