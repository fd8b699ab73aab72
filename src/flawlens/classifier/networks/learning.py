"""Fine-tuning several networks side by side: one per fold, and the one that is shipped."""

import copy
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from flawlens.classifier.disk_rows import DiskRows
from flawlens.classifier.networks.backbones import Classifier, TimmModel
from flawlens.classifier.networks.class_weights import balance
from flawlens.classifier.networks.weights import MEAN, STD
from flawlens.classifier.options import LearningOptions
from flawlens.errors import InputError
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each, progress

_ROUND = 8  # steps between two looks at progress and Ctrl-C
_WARM_UP = 0.15  # the share of the steps in which the learning rate rises
_FIRST_RATE = 0.04  # the share of the learning rate at which it starts
_LABEL_SMOOTHING = 0.05

# The most that augmentation changes, on pixels of 0-1.
_LOG_CONTRAST = 0.3
_BRIGHTNESS = 0.15
_NOISE = 0.005


def device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def fit(
    backbone: TimmModel,
    images: DiskRows,
    labels: Array,
    subsets: Sequence[Array],
    options: LearningOptions,
    *,
    seed: int,
    threads: int,
) -> list[Classifier]:
    """A network for each subset of the rows. `images` are RGB, with channels last.

    Each network has one thread and its own random numbers, so the number of threads does not change it.
    """
    generators = np.random.default_rng(seed).spawn(len(subsets))
    learners = [
        _Learner(backbone, images=images, labels=labels, rows=rows, options=options, rng=rng)
        for rows, rng in zip(subsets, generators, strict=True)
    ]
    steps = options.steps(len(images))
    on_cpu = device() == "cpu"
    title = "Training on the CPU" if on_cpu else "Training on the GPU"
    callers_threads = torch.get_num_threads()
    try:
        for first in range(0, steps, _ROUND):
            this_round = range(first, min(first + _ROUND, steps))
            learn = partial(_Learner.learn, steps=this_round, total=steps)
            list(each(learn, learners, threads if on_cpu else 1))
            progress.get()(title, this_round.stop, steps)
    finally:
        torch.set_num_threads(callers_threads)
    return [learner.network.eval() for learner in learners]


class _Learner:
    """One network, and the rows that it learns from."""

    def __init__(
        self,
        backbone: TimmModel,
        *,
        images: DiskRows,
        labels: Array,
        rows: Array,
        options: LearningOptions,
        rng: np.random.Generator,
    ) -> None:
        self.images = images
        self.labels = labels
        self.rows = rows
        self.cumulative_weights = np.cumsum(balance(labels[rows]))
        self.options = options
        self.rng = rng
        self.device = device()
        self.mean = torch.tensor(MEAN, device=self.device).view(3, 1, 1)
        self.std = torch.tensor(STD, device=self.device).view(3, 1, 1)
        self.network = Classifier(
            copy.deepcopy(backbone),
            classes=int(labels.max()) + 1,
            contrast_layer=not options.paper,
            mirrored_views=options.flips and not options.paper,
        )
        self.network.train().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = _optimiser(self.network, options)

    def learn(self, steps: range, total: int) -> None:
        torch.set_num_threads(1)
        for step in steps:
            pixels, truth = self._batch()
            loss = functional.cross_entropy(self.network(pixels), truth, label_smoothing=_LABEL_SMOOTHING)
            self.optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            share = _share_of_learning_rate(step / total, self.options)
            self.optimiser.param_groups[0]["lr"] = self.optimiser.defaults["lr"] * share
            self.optimiser.step()
        if not loss.isfinite():
            raise InputError("The training diverged. Lower --learning-rate.")

    def _batch(self) -> tuple[Tensor, Tensor]:
        """Augmented and normalised images, drawn by their classes' weights, and their labels."""
        draws = self.rng.uniform(0, self.cumulative_weights[-1], self.options.batch_size)
        rows = self.rows[np.searchsorted(self.cumulative_weights, draws)]
        images = np.stack([self.images[row] for row in rows])
        pixels = torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2) / 255
        pixels = _augmented(pixels, self.options.flips, self.rng)
        return (pixels - self.mean) / self.std, torch.from_numpy(self.labels[rows]).to(self.device)


def _optimiser(network: nn.Module, options: LearningOptions) -> torch.optim.Optimizer:
    weights = network.parameters()
    if not options.paper:
        return torch.optim.AdamW(weights, options.learning_rate or 1e-3, weight_decay=0.02, fused=True)
    if options.network == "resnet50":
        return torch.optim.Adam(weights, options.learning_rate or 1e-5)
    return torch.optim.RMSprop(weights, options.learning_rate or 1e-2, alpha=0.9)


def _share_of_learning_rate(done: float, options: LearningOptions) -> float:
    """When this share of the steps is done. The paper keeps ResNet's rate, and takes MobileNet's to a hundredth."""
    if options.paper:
        return 1.0 if options.network == "resnet50" else float(0.01**done)
    if done < _WARM_UP:
        return _FIRST_RATE + (1 - _FIRST_RATE) * done / _WARM_UP
    return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


def _augmented(pixels: Tensor, flips: bool, rng: np.random.Generator) -> Tensor:
    """Flips, and changes of contrast, brightness and noise. Nothing is cropped: that could cut the flaw away."""
    draws = rng.uniform(-1, 1, (5, len(pixels), 1, 1, 1))
    across, down, contrast, brightness, noise = torch.from_numpy(draws).float().to(pixels.device)
    if flips:
        pixels = torch.where(across > 0, pixels.flip(3), pixels)
        pixels = torch.where(down > 0, pixels.flip(2), pixels)
    grain = torch.from_numpy(rng.standard_normal((len(pixels), 1, *pixels.shape[2:]), dtype=np.float32))
    mean = pixels.mean((1, 2, 3), keepdim=True)
    pixels = (pixels - mean) * torch.exp(_LOG_CONTRAST * contrast) + mean
    pixels = pixels + _BRIGHTNESS * brightness + _NOISE * noise * grain.to(pixels.device)
    return torch.clamp(pixels, 0, 1)
