"""The networks that `train` fine-tunes: a pretrained backbone between a contrast layer and a linear head."""

from typing import Any, TypeAlias

import safetensors.torch
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from flawlens.classifier.networks.weights import NAMES, path_of
from flawlens.errors import InputError, reading
from flawlens.inputs import FilePath

#: A model of timm, whose `forward_features` and `num_features` no type declares.
TimmModel: TypeAlias = Any

_MIRRORED_AXES = ((), (2,), (3,), (2, 3))  # of each view

# The contrast layer. It blurs a shrunk copy, which is quicker.
_SHRINK = 4
_BLUR_SIGMA = 3.0
_DETAIL_GAIN = 11.0
_DETAIL_LIMIT = 3.0  # strong edges level off here


def pretrained(network: str, given: FilePath | None) -> TimmModel:
    """The backbone, with the weights of a file or else the published ones."""
    name = NAMES[network]
    weights = path_of(network, given)
    with torch.random.fork_rng([]):  # the caller's random numbers stay as they are
        backbone = timm.create_model(name, num_classes=0)
    with reading(f"{weights}: not the weights of {name}", RuntimeError, safetensors.SafetensorError):
        missing = backbone.load_state_dict(safetensors.torch.load_file(weights), strict=False).missing_keys
    if missing:
        raise InputError(f"{weights}: not the weights of {name}, since {missing[0]} is missing.")
    return backbone


def with_detail(pixels: Tensor) -> Tensor:
    """The image plus its amplified difference from a 12 px blur: flaws are often a few grey levels deep."""
    radius = int(2.5 * _BLUR_SIGMA)
    bell = torch.exp(-0.5 * (torch.arange(-radius, radius + 1, device=pixels.device) / _BLUR_SIGMA) ** 2)
    bell = (bell / bell.sum()).expand(3, 1, 1, -1)
    smooth = functional.avg_pool2d(pixels, _SHRINK)
    smooth = functional.pad(smooth, [radius] * 4, mode="replicate")
    smooth = functional.conv2d(smooth, bell, groups=3)
    smooth = functional.conv2d(smooth, bell.transpose(2, 3), groups=3)
    detail = pixels - functional.interpolate(smooth, pixels.shape[2:], mode="bilinear")
    return pixels + _DETAIL_LIMIT * torch.tanh(detail * (_DETAIL_GAIN / _DETAIL_LIMIT))


def _flipped(pixels: Tensor, axes: tuple[int, ...]) -> Tensor:
    return pixels.flip(axes) if axes else pixels


class Classifier(nn.Module):
    """From normalised RGB to logits."""

    def __init__(self, backbone: TimmModel, classes: int, *, contrast_layer: bool, mirrored_views: bool) -> None:
        super().__init__()
        self.backbone = backbone
        self.contrast_layer = contrast_layer
        self.views = _MIRRORED_AXES if mirrored_views else _MIRRORED_AXES[:1]
        self.weight = nn.Parameter(torch.zeros(classes, backbone.num_features))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, pixels: Tensor) -> Tensor:
        if self.contrast_layer:
            pixels = with_detail(pixels)
        if self.training:
            maps = self.backbone.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        else:
            maps = self._mean_of_views(pixels)
        return functional.linear(maps.mean((2, 3)), self.weight, self.bias)

    def _mean_of_views(self, pixels: Tensor) -> Tensor:
        """The mirrored views' maps are turned back and averaged, so the heatmap gains as the scores do."""
        batch = pixels.shape[0]
        stacked = self.backbone.forward_features(torch.cat([_flipped(pixels, axes) for axes in self.views]))
        maps = [_flipped(stacked[view * batch : (view + 1) * batch], axes) for view, axes in enumerate(self.views)]
        return sum(maps[1:], maps[0]) / len(maps)
