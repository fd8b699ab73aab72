"""Latent Dirichlet allocation of images: a word is a pixel's position, and its count is the pixel's brightness."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawlens.exploration.expectation import ALPHA, BETA, Estimate, blocks, improve, normalised
from flawlens.runtime.arrays import Array

MOST_TOPICS = 12
_IMAGES_PER_TOPIC = 3  # the fewest, when the number is chosen
_IMAGES_TO_CHOOSE = 400
_IMAGES_TO_FIT = 3000
_HELD_OUT = 0.2  # of the pixels
_WORTH = 0.02  # of all that topics gain, what one more must bring
_PATIENCE = 3  # further topics that may bring nothing before the choice ends
_SURE = 3  # standard errors by which topics must beat a single one
_CENTRES_TRIED = 16
_CLUSTER_ROUNDS = 5
_POWER_ROUNDS = 4
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class TopicModel:
    """Topics, largest first."""

    pictures: Array  #: topic by pixel; each row sums to 1 (equation 6)
    shares: Array  #: image by topic; each row sums to 1 (equation 7)

    @classmethod
    def of(cls, pictures: Array, tokens: Array) -> "TopicModel":
        """From counts to which the priors have been added."""
        shares = normalised(tokens.astype(np.float64))
        order = np.argsort(-shares.mean(axis=0), kind="stable")
        return cls(normalised(pictures.astype(np.float64))[order], shares[:, order])

    def misfit(self, counts: Array) -> Array:
        """For each image, its Kullback-Leibler divergence from its mixture of topics."""
        divergences = []
        for rows in blocks(counts):
            observed = counts[rows] / np.maximum(counts[rows].sum(axis=1, keepdims=True), 1)
            expected = self.shares[rows] @ self.pictures
            divergences.append((observed * np.log(np.maximum(observed, 1e-30) / expected)).sum(axis=1))
        return np.concatenate(divergences).clip(0)

    def local_misfit(self, counts: Array, width: int) -> Array:
        """For each image, the most grey levels by which a pixel lies outside what its mixture of topics has nearby.

        An edge that is a pixel out of place so counts for nothing, and a scratch or a spot for all its depth.
        """
        worst = []
        for image, shares in zip(counts.reshape(len(counts), -1, width), self.shares, strict=True):
            expected = (image.sum() * shares @ self.pictures).reshape(image.shape)
            too_bright = image - cv2.dilate(expected, _NEIGHBOURHOOD)
            too_dark = cv2.erode(expected, _NEIGHBOURHOOD) - image
            worst.append(np.maximum(too_bright, too_dark).max())
        return np.array(worst).clip(0)

    def perplexity(self, counts: Array) -> float:
        return float(np.exp(-(counts * np.log(self.shares @ self.pictures)).sum() / counts.sum()))


def fit(counts: Array, topics: int, seed: int = 0) -> TopicModel:
    """Fit images by pixels. Of a large set, a sample defines the topics."""
    rng = np.random.default_rng(seed)
    sample = _sample(counts, _IMAGES_TO_FIT, rng)
    pictures, tokens = improve(sample, _start(sample, topics, rng))
    if len(sample) < len(counts):
        tokens = np.concatenate([tokens_of(counts[rows], pictures) for rows in blocks(counts, 32)])
    return TopicModel.of(pictures, tokens)


def choose(counts: Array, seed: int = 0) -> tuple[int, list[float]]:
    """The number of topics, and the perplexity of held-out pixels with 1, 2, ... of them.

    On photographs perplexity falls without end, so a topic must bring a set part of the whole gain, and the gain
    over one topic must be beyond chance.
    """
    rng = np.random.default_rng(seed)
    sample = _sample(counts, _IMAGES_TO_CHOOSE, rng)
    hidden = rng.random(sample.shape) < _HELD_OUT
    losses = _held_out_losses(sample, hidden, rng)
    per_token = np.sum(losses, axis=1) / max(float(sample[hidden].sum()), 1) - 1
    price = _WORTH * (per_token[0] - per_token.min())
    best = int(np.argmin(per_token + price * np.arange(len(losses))))
    gain = losses[0] - losses[best]
    real = gain.sum() > _SURE * np.linalg.norm(gain) and per_token[0] - per_token[best] > 1e-7
    number = best + 1 if real else 1
    return number, (np.exp(per_token) / _HELD_OUT).tolist()


def _held_out_losses(sample: Array, hidden: Array, rng: np.random.Generator) -> list[Array]:
    """The loss of each hidden pixel, under models of 1, 2, ... topics that saw only the others."""
    visible = np.where(hidden, 0, sample)
    held_out = sample[hidden]
    held_out_totals = np.repeat((sample - visible).sum(axis=1), hidden.sum(axis=1))
    most = max(1, min(MOST_TOPICS, len(sample) // _IMAGES_PER_TOPIC))
    estimate = _start(_filled_in(visible, hidden), 1, rng)
    losses = []
    for topics in range(1, most + 1):
        if topics > 1:
            estimate = _with_one_more(estimate, visible, hidden)
        estimate = improve(visible, estimate, hidden=hidden.astype(np.float32), tolerance=1.5e-2)
        expected = estimate.expected().astype(np.float64).clip(0.1, sample.max() + 1) * hidden  # no pixel is brighter
        probabilities = (expected / np.maximum(expected.sum(axis=1, keepdims=True), 1e-30))[hidden]
        # The first term adds up to the same for any model, and makes each pixel's loss a Poisson's.
        losses.append(held_out_totals * probabilities - held_out * np.log(probabilities))
        if topics - np.argmin(np.sum(losses, axis=1)) > _PATIENCE:
            break
    return losses


def _filled_in(visible: Array, hidden: Array) -> Array:
    """A hidden pixel is guessed from the mean image, at its own image's brightness."""
    mean_image = (visible.sum(axis=0) + BETA) / np.maximum((~hidden).sum(axis=0), 1)
    brightness = visible.sum(axis=1) / np.maximum(~hidden @ mean_image, BETA)
    return np.where(hidden, mean_image * brightness[:, None], visible).astype(np.float32)


def _sample(counts: Array, most: int, rng: np.random.Generator) -> Array:
    return counts[np.sort(rng.permutation(len(counts))[:most])].astype(np.float32)


def _start(counts: Array, topics: int, rng: np.random.Generator) -> Estimate:
    """Begin at clusters of like images, so that topics look like images and a rare kind has one of its own."""
    totals = counts.sum(axis=1, keepdims=True)
    member = _clusters(np.sqrt(counts / np.maximum(totals, 1)), topics, rng)
    # A little of everything is mixed in, since what starts at 0 stays there.
    pictures = member.T @ counts + 0.01 * counts.mean(axis=0) + BETA
    tokens = (0.98 * member + 0.02 / topics) * totals + ALPHA
    return Estimate(normalised(pictures), tokens)


def _clusters(points: Array, number: int, rng: np.random.Generator) -> Array:
    """Point by cluster, 1 where it belongs. It is k-means from a greedy k-means++ start."""
    points = points - points.mean(axis=0)
    lengths = np.square(points).sum(axis=1)

    def distances(centres: Array) -> Array:
        return np.asarray((lengths + np.square(centres).sum(axis=1)[:, None] - 2 * centres @ points.T).clip(1e-12))

    centres = points[rng.integers(len(points), size=1)]
    for _ in range(1, number):
        to_nearest = distances(centres).min(axis=0).astype(np.float64)
        tried = points[rng.choice(len(points), _CENTRES_TRIED, p=to_nearest / to_nearest.sum())]
        remaining = np.minimum(distances(tried), to_nearest).sum(axis=1)
        centres = np.vstack([centres, tried[remaining.argmin()]])
    for _ in range(_CLUSTER_ROUNDS):
        member: Array = np.eye(number, dtype=np.float32)[distances(centres).argmin(axis=0)]
        centres = member.T @ points / np.maximum(member.sum(axis=0), 1)[:, None]
    return member


def _with_one_more(estimate: Estimate, visible: Array, hidden: Array) -> Estimate:
    """Add a topic, begun at the images that stray farthest in the direction in which the model fits worst."""
    expected = estimate.expected()
    filled = np.where(hidden, expected, visible)
    errors = (filled - expected) / np.sqrt(expected + 1)
    stray = errors @ errors[np.square(errors).sum(axis=1).argmax()]
    for _ in range(_POWER_ROUNDS):
        stray = errors @ (stray / (np.abs(stray).max() + 1e-30) @ errors)
    farthest = stray[np.abs(stray).argmax()] or 1
    weight = (stray / farthest).clip(0) ** 2
    picture = weight @ filled + BETA
    share = (0.02 + 0.8 * weight)[:, None]
    new_tokens = share * estimate.tokens.sum(axis=1, keepdims=True)
    return Estimate(
        pictures=np.vstack([estimate.pictures, picture / picture.sum()]),
        tokens=np.hstack([estimate.tokens * (1 - share), new_tokens]),
    )


def tokens_of(counts: Array, pictures: Array) -> Array:
    """Each image's tokens of given topics."""
    counts = counts.astype(np.float32)
    even = np.repeat(counts.sum(axis=1, keepdims=True) / len(pictures) + ALPHA, len(pictures), axis=1)
    return improve(counts, Estimate(pictures, even), learn=False).tokens
