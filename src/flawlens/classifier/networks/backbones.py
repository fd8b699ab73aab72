"""The networks that `train` fine-tunes: a pretrained backbone between a contrast layer and a linear head."""

from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from flawlens.errors import InputError, reading

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  #: ImageNet's, on which the backbones were trained
NAMES = {
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "mobilenetv3": "mobilenetv3_small_100.lamb_in1k",
    "resnet50": "resnet50.a1_in1k",
}

_WEIGHTS = "model.safetensors"
_VIEWS = ((), (2,), (3,), (2, 3))
_GAIN, _LIMIT, _COARSE, _SIGMA = 11.0, 3.0, 4, 3.0


def pretrained(network: str, weights: Path | None) -> nn.Module:
    """The backbone. Its weights are downloaded once, unless a file is given, and never looked up again."""
    name = NAMES[network]
    if weights is None:
        source = f"timm/{name}"
        with reading(
            f"The weights {source} cannot be downloaded (--weights takes a copy of its {_WEIGHTS})", Exception
        ):
            cached = huggingface_hub.try_to_load_from_cache(source, _WEIGHTS)
            weights = Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(source, _WEIGHTS))
    with torch.random.fork_rng([]):
        backbone: Any = timm.create_model(name, num_classes=0)
    with reading(f"{weights}: not the weights of {name}", RuntimeError, safetensors.SafetensorError):
        if missing := backbone.load_state_dict(safetensors.torch.load_file(weights), strict=False).missing_keys:
            raise InputError(f"{weights}: not the weights of {name}, since {missing[0]} is missing.")
    return backbone  # type: ignore[no-any-return]


def with_detail(pixels: Tensor) -> Tensor:
    """The image plus its amplified difference from a 12 px blur: flaws are often a few grey levels deep."""
    reach = int(2.5 * _SIGMA)
    bell = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device=pixels.device) / _SIGMA) ** 2)
    bell = (bell / bell.sum()).expand(3, 1, 1, -1)
    smooth = functional.pad(functional.avg_pool2d(pixels, _COARSE), [reach] * 4, mode="replicate")
    smooth = functional.conv2d(functional.conv2d(smooth, bell, groups=3), bell.transpose(2, 3), groups=3)
    detail = pixels - functional.interpolate(smooth, pixels.shape[2:], mode="bilinear")
    return pixels + _LIMIT * torch.tanh(detail * (_GAIN / _LIMIT))


def _flipped(pixels: Tensor, axes: tuple[int, ...]) -> Tensor:
    return pixels.flip(axes) if axes else pixels


class Classifier(nn.Module):
    """From normalised RGB to logits."""

    def __init__(self, backbone: Any, classes: int, detail: bool, flips: bool) -> None:
        super().__init__()
        self.backbone, self.detail, self.flips = backbone, detail, flips
        self.weight = nn.Parameter(torch.zeros(classes, backbone.num_features))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, pixels: Tensor) -> Tensor:
        pixels = with_detail(pixels) if self.detail else pixels
        if self.training:
            maps = self.backbone.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        else:  # the mirrored views' maps are turned back and averaged, so the heatmap gains as the scores do
            views, size = _VIEWS[: 4 if self.flips else 1], pixels.shape[0]
            every = self.backbone.forward_features(torch.cat([_flipped(pixels, axes) for axes in views]))
            maps = sum(_flipped(every[at * size : (at + 1) * size], axes) for at, axes in enumerate(views)) / len(views)
        return functional.linear(maps.mean((2, 3)), self.weight, self.bias)
