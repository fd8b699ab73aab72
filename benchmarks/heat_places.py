"""How far heat lies from a planted spot, for pretrained networks with a head that looks for such spots."""

import tempfile
import warnings
from pathlib import Path

import cv2
import numpy as np
import timm
import torch

import flawlens

_EARLIER_LAYERS = {"mobilenetv2_100.ra_in1k": "13"}  # also shown: the last with twice the cells
_NETWORKS = {
    "resnet18.a1_in1k": 256,
    "resnet50.a1_in1k": 256,
    "mobilenetv2_100.ra_in1k": 256,
    "mobilenetv3_small_100.lamb_in1k": 256,
    "deit_tiny_patch16_224.fb_in1k": 224,
    "vit_small_patch14_dinov2.lvd142m": 168,
    "swin_tiny_patch4_window7_224.ms_in1k": 224,
}
_MEAN = 0.45
_STD = 0.225


def plates(count, side, rng):
    """Grainy plates, the same with a dark spot each, and the spots' rows and columns."""
    grain = np.stack([cv2.GaussianBlur(rng.normal(0, 14, (side, side)), (0, 0), 1) for _ in range(count)])
    plain = np.uint8(rng.uniform(90, 170, (count, 1, 1)) + grain)
    spots = rng.integers(side // 5, side - side // 5, (count, 2))
    spotted = [
        cv2.circle(plate.copy(), spot[::-1].tolist(), 7, 30, -1) for plate, spot in zip(plain, spots, strict=True)
    ]
    return plain, np.stack(spotted), spots


def spot_finder(name, side, rng, path):
    """Its head is the mean change that a spot makes to the features, and it always rejects."""
    size = {"img_size": side} if "patch" in name else {}
    backbone = timm.create_model(name, pretrained=True, num_classes=0, **size).eval()
    plain, spotted, _ = plates(8, side, rng)
    pixels = (torch.from_numpy(np.concatenate([plain, spotted]))[:, None].expand(-1, 3, -1, -1) / 255 - _MEAN) / _STD
    with torch.no_grad():
        without, with_spot = backbone(pixels).chunk(2)
    change = (with_spot - without).mean(0)
    head = torch.nn.Linear(len(change), 2)
    head.weight.data = torch.stack([-change, change])
    head.bias.data = torch.tensor([-1e5, 0.0])
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(torch.nn.Sequential(backbone, head).eval(), (pixels[:1],), path, dynamo=False)
    return path


def misses(name, side, folder, count=24, layer=None):
    """For each spot, the rows and columns from it to the centre of the heat over a half."""
    rng = np.random.default_rng(0)
    path = spot_finder(name, side, rng, Path(folder, "model.onnx"))
    _, spotted, spots = plates(count, side, rng)
    images = {f"{number:03}.png": plate for number, plate in enumerate(spotted)}
    heatmaps = flawlens.audit(path, images, classes="OK,NOK", mean=_MEAN, std=_STD, layer=layer).heatmaps()
    hot = [(heatmaps[image] - 0.5).clip(0) for image in images]
    return np.array([[np.average(axis, weights=heat) for axis in np.indices(heat.shape)] for heat in hot]) - spots


def main():
    print("| Network | Input (px) | Down (px) | Right (px) | Distance (px) |\n|---|---|---|---|---|")
    for name, layer in [*dict.fromkeys(_NETWORKS).items(), *_EARLIER_LAYERS.items()]:
        side = _NETWORKS[name]
        with tempfile.TemporaryDirectory() as folder:
            found = misses(name, side, folder, layer=layer)
        title = f"{name}, --layer {layer}" if layer else name
        down, right = np.median(found, axis=0)
        print(f"| {title} | {side} | {down:+.1f} | {right:+.1f} | {np.median(np.hypot(*found.T)):.1f} |", flush=True)


if __name__ == "__main__":
    main()
