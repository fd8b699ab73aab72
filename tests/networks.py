"""Small networks and images for the classifier's tests, and Grad-CAM by autograd."""

import warnings

import cv2
import numpy as np
import torch
from captum.attr import LayerGradCam
from torch import nn
from torch.nn import functional

PLAIN = {"mean": 0, "std": 1, "channels": "rgb"}


def pictures(count=3, side=24, colour=True, seed=0):
    rng = np.random.default_rng(seed)
    return {f"{at}.png": rng.integers(0, 256, (side, side, 3)[: 2 + colour], dtype=np.uint8) for at in range(count)}


def tensor(images, mean=0, std=1):
    pixels = torch.from_numpy(np.stack([np.atleast_3d(one) for one in images.values()])) / 255
    return ((pixels - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2).contiguous()


def export(network, path, shape=(3, 24, 24), batch=True, **options):
    """As users have exported for years: by tracing, to opset 17."""
    axes = {"image": {0: "batch"}} if batch else None
    with warnings.catch_warnings(action="ignore"):
        options = {"opset_version": 17, "dynamic_axes": axes} | options
        torch.onnx.export(network, (torch.zeros(1, *shape),), path, input_names=["image"], dynamo=False, **options)
    return path


def grad_cam(network, layer, pixels):
    """Captum's heatmaps for the predicted classes, scaled to a maximum of 1, and the scores."""
    network.eval()
    with torch.no_grad():
        logits = network(pixels)
    single = logits.shape[1] == 1
    forward = (lambda x: network(x) * logits.sign()) if single else network
    maps = LayerGradCam(forward, layer).attribute(pixels, logits.argmax(1), relu_attributions=True).detach()
    maps = functional.interpolate(maps, pixels.shape[2:], mode="bilinear")[:, 0]
    scores = functional.pad(logits, (int(single), 0)).softmax(1)
    return (maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-30)).numpy(), scores.numpy()


def small(*head, channels=3, seed=0):
    """Two convolutions that give 8 maps of 6 x 6 from 24 px, and then a head; by default pooling and 3 classes."""
    torch.manual_seed(seed)
    body = nn.Sequential(nn.Conv2d(channels, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, 1), nn.Tanh())
    network = nn.Sequential(body, *(head or (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3))))
    for name, values in network.state_dict().items():
        if values.is_floating_point():
            values.uniform_(0.5, 2) if "running_var" in name else values.normal_(0, 0.4)
    return network.eval()


def plates(folder, count=60, mark=False, seed=0, kinds=("OK", "NOK")):
    """Grey plates of 64 px, a folder per class. Bad ones have a spot and its mask, and on request a corner mark."""
    rng = np.random.default_rng(seed)
    rows = ["image,lot,class"]
    for at in range(count):
        kind, name = at % len(kinds), f"plate_{at:03d}.png"
        pixels, mask = rng.normal(rng.uniform(100, 150), 4, (64, 64)), np.zeros((64, 64), np.uint8)
        if kind:
            cv2.circle(mask, rng.integers((8, 30), 56).tolist(), 5, 255, -1)
            pixels += (mask > 0) * (2 if mark else 50) * (-1) ** kind
            pixels[2:10, 2:10] += 100 * mark
        for path, content in ((f"images/{kinds[kind]}/{name}", pixels), *[(f"masks/{name}", mask)] * bool(kind)):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / path), content.clip(0, 255).astype(np.uint8))
        rows.append(f"{name},L{at // 6},{kinds[kind]}")
    (folder / "metadata.csv").write_text("\n".join(rows))
    return folder


def spot_finder(path, weight=-1.0):
    """A network set by hand that rejects a dark spot, or with a positive `weight` a bright mark. Its input is 64 px."""
    network = nn.Sequential(nn.Conv2d(1, 1, 4, 4), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(1, 1))
    values = weight / 16, 0.35 if weight < 0 else -0.7, 200, -2
    for parameter, value in zip(network.parameters(), values, strict=True):
        parameter.data.fill_(value)
    return export(network, path, (1, 64, 64))
