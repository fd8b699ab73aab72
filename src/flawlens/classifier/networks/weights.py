"""The pretrained networks, and the files of their weights."""

from pathlib import Path

import huggingface_hub
import safetensors

from flawlens.classifier.options import FROZEN
from flawlens.errors import reading
from flawlens.inputs import FilePath

#: ImageNet's, on which the networks were trained.
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

NAMES = {
    FROZEN: "vit_small_patch14_dinov2.lvd142m",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "mobilenetv3": "mobilenetv3_small_100.lamb_in1k",
    "resnet50": "resnet50.a1_in1k",
}

_FILE = "model.safetensors"


def path_of(network: str, given: FilePath | None) -> Path:
    """The user's copy, or else the published weights. Those are downloaded once, and never looked up again."""
    if given:
        return Path(given)
    source = f"timm/{NAMES[network]}"
    with reading(f"The weights {source} cannot be downloaded (--weights takes a copy of its {_FILE})", Exception):
        cached = huggingface_hub.try_to_load_from_cache(source, _FILE)
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(source, _FILE))


def are_a_transformers(path: FilePath) -> bool:
    with (
        reading(f"{path}: not the weights of a network", safetensors.SafetensorError),
        safetensors.safe_open(path, "numpy") as file,
    ):
        return "cls_token" in set(file.keys())
