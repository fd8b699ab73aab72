"""Fine-tuning several networks side by side: one per fold, and the one that is shipped."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from flawlens.classifier.networks.backbones import MEAN, STD, Classifier
from flawlens.classifier.networks.stages import balance
from flawlens.errors import InputError
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each, progress

_ROUND = 8  # steps between two looks at progress and Ctrl-C
_FEWEST_STEPS, _MOST_STEPS, _EPOCHS = 200, 6000, 25


@dataclass(frozen=True)
class Settings:
    network: str
    paper: bool  #: the paper's optimiser, rates and batch, with no contrast layer and no averaged flips
    epochs: int | None
    batch: int | None
    learning_rate: float | None
    flips: bool

    @property
    def size(self) -> int:
        return self.batch or (32 if self.paper else 16)

    def steps(self, images: int) -> int:
        if self.epochs:
            return math.ceil(self.epochs * images / self.size)
        return min(max(math.ceil(_EPOCHS * images / self.size), _FEWEST_STEPS), _MOST_STEPS)

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        weights, resnet = network.parameters(), self.network == "resnet50"
        if not self.paper:
            return torch.optim.AdamW(weights, self.learning_rate or 1e-3, weight_decay=0.02, fused=True)
        if resnet:
            return torch.optim.Adam(weights, self.learning_rate or 1e-5)
        return torch.optim.RMSprop(weights, self.learning_rate or 1e-2, alpha=0.9)

    def pace(self, done: float) -> float:
        """The share of the learning rate, when this share of the steps is done."""
        if self.paper:
            return 1.0 if self.network == "resnet50" else float(0.01**done)
        return 0.04 + 0.96 * done / 0.15 if done < 0.15 else (1 + math.cos(math.pi * (done - 0.15) / 0.85)) / 2


def augment(pixels: Tensor, flips: bool, rng: np.random.Generator) -> Tensor:
    """Flips, and changes of contrast, brightness and noise. Nothing is cropped: that could cut the flaw away."""
    across, down, contrast, light, noise = (
        torch.from_numpy(rng.uniform(-1, 1, (5, len(pixels), 1, 1, 1))).float().to(pixels.device)
    )
    if flips:
        pixels = torch.where(across > 0, pixels.flip(3), pixels)
        pixels = torch.where(down > 0, pixels.flip(2), pixels)
    grain = torch.from_numpy(rng.standard_normal((len(pixels), 1, *pixels.shape[2:]), dtype=np.float32))
    mean = pixels.mean((1, 2, 3), keepdim=True)
    changed = (
        (pixels - mean) * torch.exp(0.3 * contrast) + mean + 0.15 * light + 0.005 * noise * grain.to(pixels.device)
    )
    return torch.clamp(changed, 0, 1)


@dataclass
class _Run:
    network: Classifier
    optimiser: torch.optim.Optimizer
    rows: Array
    chances: Array  #: cumulative, of drawing each of the rows
    rng: np.random.Generator


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def fit(
    backbone: nn.Module,
    images: Sequence[Array],
    labels: Array,
    subsets: Sequence[Array],
    settings: Settings,
    seed: int,
    threads: int,
) -> list[Classifier]:
    """A network for each subset of the rows. `images` are grey or RGB, with channels last.

    Each network has one thread and its own random numbers, so the number of threads does not change it.
    """
    place, steps, runs = device(), settings.steps(len(images)), []
    mean, std = (torch.tensor(values, device=place).view(3, 1, 1) for values in (MEAN, STD))
    averaged = settings.flips and not settings.paper
    for rows, rng in zip(subsets, np.random.default_rng(seed).spawn(len(subsets)), strict=True):
        network = Classifier(copy.deepcopy(backbone), int(labels.max()) + 1, not settings.paper, averaged).train()
        network = network.to(place, memory_format=torch.channels_last)  # type: ignore[call-overload]
        runs.append(_Run(network, settings.optimiser(network), rows, np.cumsum(balance(labels[rows])), rng))

    def advance(run: _Run) -> None:
        torch.set_num_threads(1)
        for step in range(first, min(first + _ROUND, steps)):
            rows = run.rows[np.searchsorted(run.chances, run.rng.uniform(0, run.chances[-1], settings.size))]
            batch = np.stack([np.broadcast_to(images[row], (*images[row].shape[:2], 3)) for row in rows])
            pixels = augment(torch.from_numpy(batch).to(place).permute(0, 3, 1, 2) / 255, settings.flips, run.rng)
            truth = torch.from_numpy(labels[rows]).to(place)
            loss = functional.cross_entropy(run.network((pixels - mean) / std), truth, label_smoothing=0.05)
            run.optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            run.optimiser.param_groups[0]["lr"] = run.optimiser.defaults["lr"] * settings.pace(step / steps)
            run.optimiser.step()
        if not loss.isfinite():
            raise InputError("The training diverged. Lower --learning-rate.")

    before = torch.get_num_threads()
    try:
        for first in range(0, steps, _ROUND):
            list(each(advance, runs, threads if place == "cpu" else 1))
            progress.get()(f"Training on the {'CPU' if place == 'cpu' else 'GPU'}", min(first + _ROUND, steps), steps)
    finally:
        torch.set_num_threads(before)
    return [run.network.eval() for run in runs]
