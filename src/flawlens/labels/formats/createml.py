"""Apple's CreateML JSON, as Roboflow and labelImg write it too. A box is its centre and its size, in pixels."""

import json
from typing import Any

from flawlens.imaging.samples import Region
from flawlens.labels import shapes
from flawlens.labels.formats import reading_rules
from flawlens.labels.label_set import Entry, LabelSet, class_name, own_entry

_IMAGE_KEYS = ("image", "imagefilename", "imageFilename")
_BOXES_KEYS = ("annotations", "annotation")


def has_keys(keys: set[str]) -> bool:
    """Whether an item of a list with these keys is one of its images."""
    return not keys.isdisjoint(_IMAGE_KEYS) and not keys.isdisjoint(_BOXES_KEYS) and "data" not in keys


def read(text: str, where: str) -> LabelSet:
    images = json.loads(text)
    labels = LabelSet(where, "CreateML", [], lists_good=len(images) > 1)  # labelImg writes a file for each bad image
    for image in images:
        name = str(_first_of(image, _IMAGE_KEYS))
        regions = [_region(drawn, labels) for drawn in _first_of(image, _BOXES_KEYS) or ()]
        labels.entries.append(Entry(name, regions) if labels.lists_good else own_entry(where, name, regions, None))
    return labels


def _first_of(image: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return image[next((key for key in keys if key in image), keys[0])]


def _region(drawn: dict[str, Any], labels: LabelSet) -> Region:
    x, y, width, height = (float(drawn["coordinates"][key]) for key in ("x", "y", "width", "height"))
    if 0 < max(x, y, width, height) <= 1:
        raise ValueError("its coordinates are shares (0-1) of the image's size. Export them in pixels")
    confidence = reading_rules.confidence(drawn.get("confidence", drawn.get("score")), labels)
    return Region(class_name(drawn.get("label")), shapes.centred_box(x, y, width, height), None, confidence)
