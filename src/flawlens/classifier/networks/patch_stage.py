"""A linear stage on each patch's features. An image is as bad as its worst few patches.

The mean of the patches would thin out a small flaw. No masks are needed: the fit finds the patches that tell.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from flawlens.classifier.disk_rows import DiskRows
from flawlens.classifier.networks.class_weights import balance
from flawlens.models.graph import Builder
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each, progress

_SOFTNESS = 0.25  # in logits. Patches that lie within about this of the worst one count too.
_PENALTY = 100.0  # on the squared weights of standardised features
_ITERATIONS = 40
_CURVATURE = 0.1  # about what an image adds to the loss's, along a feature of unit variance
_PATCHES_AT_ONCE = 4096
_SAMPLED_IMAGES = 300
_MOST_EVIDENCE = 70.0  # whose exponentials float32 can still add up


@dataclass(frozen=True, kw_only=True)
class PatchStage:
    """A class's logit is its bias and the soft maximum of its evidence, `features @ weight + shift`."""

    weight: Array
    shift: Array
    bias: Array

    @classmethod
    def blank(cls, features: int, classes: int) -> Self:
        zeros = np.zeros(classes, np.float32)
        return cls(weight=np.zeros((features, classes), np.float32), shift=zeros, bias=zeros)

    @property
    def tensors(self) -> dict[str, Array]:
        """By their names in the graph."""
        kernel = np.ascontiguousarray(self.weight.T)[..., None, None]
        return {"patch_stage/kernel": kernel, "patch_stage/shift": self.shift, "patch_stage/bias": self.bias}

    def nodes(self, g: Builder, patches: str, rows: int, columns: int) -> str:
        """Add the nodes of the logits. Grad-CAM at the exponentials gives each patch's share in a logit."""
        kernel, shift, bias = self.tensors
        maps = g.Reshape(g.Transpose(patches, perm=[0, 2, 1]), [-1, len(self.weight), rows, columns])
        exponentials = g.Exp(g.Clip(g.Conv(maps, kernel, shift), -_MOST_EVIDENCE, _MOST_EVIDENCE))
        soft_maximum = g.Log(g.Flatten(g.GlobalAveragePool(exponentials)))
        return g.Gemm(soft_maximum, _SOFTNESS * np.eye(len(self.bias), dtype=np.float32), bias)


def fit(patches: DiskRows, labels: Array, subsets: list[Array], *, good: int | None, threads: int) -> list[PatchStage]:
    """A stage for each subset of the images. They share each reading of the patches.

    The good class has no evidence of its own: a part is good if no patch speaks against it.
    """
    image_weights = np.zeros((len(labels), len(subsets)))
    for number, rows in enumerate(subsets):
        image_weights[rows, number] = balance(labels[rows])
    loss = _Loss(patches, labels, image_weights, good, threads)
    options = {"maxiter": _ITERATIONS}
    found = minimize(loss, np.zeros(loss.shape).ravel(), jac=True, method="L-BFGS-B", options=options, callback=_tell())
    return loss.stages(found.x)


def _tell() -> Callable[[Array], None]:
    steps = iter(range(1, _ITERATIONS + 1))
    return lambda _: progress.get()("Fitting the linear stage", next(steps), _ITERATIONS)


class _Loss:
    """The penalised cross-entropy of all stages. Its parameters lie along principal axes, where it falls quickest."""

    def __init__(self, patches: DiskRows, labels: Array, image_weights: Array, good: int | None, threads: int) -> None:
        self.patches = patches
        self.truth = np.eye(labels.max() + 1)[labels]
        self.image_weights = image_weights
        self.threads = threads
        self.has_evidence = np.arange(labels.max() + 1) != good
        per_image, features = patches.shape
        self.shape = (features + 1, image_weights.shape[1], len(self.has_evidence))  # the last row is the bias
        step = max(1, _PATCHES_AT_ONCE // per_image)
        self.chunks = [range(first, min(first + step, len(labels))) for first in range(0, len(labels), step)]

        sampled = range(0, len(labels), len(labels) // _SAMPLED_IMAGES + 1)
        sample = np.concatenate([patches[row] for row in sampled], dtype=np.float32)
        self.centre = sample.mean(axis=0)
        spread = sample.std(axis=0).clip(1e-3)
        sample = (sample - self.centre) / spread
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        scales = (_PENALTY + _CURVATURE * len(labels) * variances.clip(0)) ** -0.5
        self.to_weight = axes * scales / spread[:, None] / _SOFTNESS
        self.penalty = _PENALTY * scales[:, None, None] ** 2
        self.to_bias = (_CURVATURE * len(labels)) ** -0.5

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        along_axes = parameters.reshape(self.shape)[:-1]
        loss = np.sum(self.penalty * along_axes**2) / 2
        by_weight = np.zeros_like(along_axes)
        by_bias = np.zeros(self.shape[1:])
        for part in each(partial(self._of_images, *self._weight_and_bias(parameters)), self.chunks, self.threads):
            loss += part[0]
            by_weight += part[1]
            by_bias += part[2]
        by_axis = np.tensordot(self.to_weight.T, by_weight, 1) * self.has_evidence + self.penalty * along_axes
        return float(loss), np.concatenate([by_axis, self.to_bias * by_bias[None]]).ravel()

    def stages(self, parameters: Array) -> list[PatchStage]:
        weights, biases = self._weight_and_bias(parameters)
        return [
            PatchStage(weight=weight, shift=-self.centre @ weight, bias=bias)
            for weight, bias in zip(weights.swapaxes(0, 1), biases, strict=True)
        ]

    def _weight_and_bias(self, parameters: Array) -> tuple[Array, Array]:
        parameters = parameters.reshape(self.shape)
        weight = np.tensordot(self.to_weight, parameters[:-1], 1)
        return weight.astype(np.float32), (self.to_bias * parameters[-1]).astype(np.float32)

    def _of_images(self, weight: Array, bias: Array, rows: range) -> tuple[float, Array, Array]:
        """Their loss, and its slopes by the weights and by the biases."""
        features = self.patches.read(rows).reshape(-1, len(weight)) - self.centre
        evidence = np.tensordot(features, weight, 1).reshape(len(rows), -1, *bias.shape)
        worst = evidence.max(axis=1)
        exponentials = np.exp(evidence - worst[:, None])
        logits = _SOFTNESS * (worst + np.log(exponentials.mean(axis=1))) + bias
        log_scores = log_softmax(logits.astype(np.float64), axis=2)

        truth = self.truth[rows][:, None]
        image_weights = self.image_weights[rows][..., None]
        by_logit = image_weights * (np.exp(log_scores) - truth)
        by_exponential = (_SOFTNESS * by_logit / exponentials.sum(axis=1)).astype(np.float32)
        by_evidence = (exponentials * by_exponential[:, None]).reshape(-1, *bias.shape)
        loss = -np.sum(image_weights * truth * log_scores)
        return float(loss), np.tensordot(features.T, by_evidence, 1), by_logit.sum(axis=0)
