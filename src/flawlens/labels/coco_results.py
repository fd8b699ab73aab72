"""Predictions as COCO's results, which name their images and classes too."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from flawlens import output
from flawlens.imaging import masks
from flawlens.imaging.samples import Polygons, Region, score
from flawlens.labels.label_set import LabelSet

_DECIMALS = 2  # of a coordinate


def rows(labels: LabelSet) -> Iterator[dict[str, Any]]:
    """Every entry must have its name and size. A region without a confidence scores 1."""
    class_ids = _class_ids(labels)
    image_ids = output.picture_names([entry.title for entry in labels.entries], "")
    for entry in labels.entries:
        assert entry.size
        for region in entry.regions:
            yield {
                "image_id": image_ids[entry.title],
                "file_name": entry.title,
                "category_id": class_ids[region.label],
                "category_name": region.label,
                "score": score(region),
                **_geometry(region, *entry.size),
            }


def _class_ids(labels: LabelSet) -> dict[str, int]:
    ids = {label: int(label) for label in labels.labels() if label.isdecimal()}
    ids |= {name: key for key, name in labels.classes.items()}
    for label in sorted(labels.labels() - ids.keys()):
        ids[label] = max(ids.values(), default=0) + 1
    return ids


def _geometry(region: Region, width: int, height: int) -> dict[str, object]:
    if region.shape is None:
        assert region.box
        return {"bbox": [round(value, _DECIMALS) for value in region.box]}
    patch = masks.rasterise(region, width, height)
    box = [round(value, _DECIMALS) for value in masks.box_of(region, patch)]
    if isinstance(region.shape, Polygons):
        return {"bbox": box, "segmentation": [np.round(part, _DECIMALS).tolist() for part in region.shape.parts]}
    return {"bbox": box, "segmentation": {"size": [height, width], "counts": _counts(patch, width, height)}}


def _counts(patch: masks.Patch, width: int, height: int) -> str:
    """A patch's run lengths down the columns of its image, which is never built."""
    columns, rows = np.nonzero(np.diff(patch.mask.T > 0, prepend=False, append=False))
    changes, times = np.unique((patch.x + columns) * height + patch.y + rows, return_counts=True)
    changes = changes[times == 1]  # a run that goes on in the next column ends and starts at one place
    counts = np.trim_zeros(np.diff(changes, prepend=0, append=width * height), "b").tolist()
    return str(coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)["counts"].decode())
