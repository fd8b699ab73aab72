"""Small PyTorch networks, and Grad-CAM by autograd. Only slow tests import this."""

import warnings

import numpy as np
import torch
from captum.attr import LayerGradCam
from torch import nn
from torch.nn import functional

from tests.classifier.spreading import spread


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
    """Captum's heatmaps for the predicted classes, and the scores. Padded strides put the first cell on pixel 0."""
    network.eval()
    with torch.no_grad():
        logits = network(pixels)
    single = logits.shape[1] == 1
    forward = (lambda x: network(x) * logits.sign()) if single else network
    maps = LayerGradCam(forward, layer).attribute(pixels, logits.argmax(1), relu_attributions=True).detach()
    scores = functional.pad(logits, (int(single), 0)).softmax(1)
    return spread(maps[:, 0].numpy(), pixels.shape[2:], (0, pixels.shape[2] / maps.shape[2])), scores.numpy()


def small(*head, channels=3, seed=0):
    """Two convolutions that give 8 maps of 6 x 6 from 24 px, and then a head; by default pooling and 3 classes."""
    torch.manual_seed(seed)
    body = nn.Sequential(nn.Conv2d(channels, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, 1), nn.Tanh())
    network = nn.Sequential(body, *(head or (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3))))
    for name, values in network.state_dict().items():
        if values.is_floating_point():
            values.uniform_(0.5, 2) if "running_var" in name else values.normal_(0, 0.4)
    return network.eval()
