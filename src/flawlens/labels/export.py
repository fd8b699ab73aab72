"""Writing labels, for a set whose images were changed."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pycocotools import mask as coco_mask

from flawlens import output
from flawlens.imaging import masks
from flawlens.imaging.samples import Box, Polygons, Region, Sample


def _ids(samples: list[Sample], known: dict[int, str], first: int) -> dict[str, int]:
    """The classes' ids: those that they had, so that a model's predictions still fit."""
    ids = {name: key for key, name in known.items()}
    for label in sorted({region.label for sample in samples for region in sample.truth} - ids.keys()):
        numbered = label.isdecimal() and int(label) not in ids.values()
        ids[label] = int(label) if numbered else max(ids.values(), default=first - 1) + 1
    return ids


def _box(region: Region, sample: Sample) -> Box:
    """A region's box, inside its image."""
    x, y, width, height = region.box or masks.box_of(region, masks.rasterise(region, sample.width, sample.height))
    left, top = max(x, 0), max(y, 0)
    return left, top, round(min(x + width, sample.width) - left, 6), round(min(y + height, sample.height) - top, 6)


def write_coco(path: Path, samples: list[Sample], classes: dict[int, str]) -> None:
    ids, keys = _ids(samples, classes, first=1), [sample.key for sample in samples]
    keys = keys if None not in keys else list(range(1, len(samples) + 1))
    annotations: list[dict[str, Any]] = []
    for key, sample in zip(keys, samples, strict=True):
        for region in sample.truth:
            patch = masks.rasterise(region, sample.width, sample.height)
            outline: Any = region.shape.parts if isinstance(region.shape, Polygons) else []
            if region.shape and not outline:
                frame = masks.Patch(0, 0, np.zeros((sample.height, sample.width), np.uint8, order="F"))
                frame.window(*patch.edges)[:] = patch.mask
                outline = {"size": frame.mask.shape, "counts": coco_mask.encode(frame.mask)["counts"].decode()}
            place = {"bbox": _box(region, sample), "area": int(np.count_nonzero(patch.mask)), "segmentation": outline}
            own = {"id": len(annotations) + 1, "image_id": key, "category_id": ids[region.label]}
            annotations.append(own | place | {"iscrowd": int(region.crowd)})
    pictures = [
        {"id": key, "file_name": sample.name, "width": sample.width, "height": sample.height}
        for key, sample in zip(keys, samples, strict=True)
    ]
    categories = [{"id": key, "name": name} for name, key in ids.items()]
    output.write_json(path, {"info": {}, "images": pictures, "annotations": annotations, "categories": categories})


def write_yolo(folder: Path, samples: list[Sample], classes: dict[int, str]) -> None:
    """labels/ beside images/, with the same subfolders, and the names in data.yaml. Only for boxes and polygons."""
    ids = _ids(samples, classes, first=0)
    for sample in samples:
        lines = []
        for region in sample.truth:
            x, y, width, height = _box(region, sample)
            values = (
                region.shape.parts[0]
                if isinstance(region.shape, Polygons)
                else [x + width / 2, y + height / 2, width, height]
            )
            shares = (np.reshape(values, (-1, 2)) / (sample.width, sample.height)).clip(0, 1)
            lines.append(f"{ids[region.label]} {' '.join(f'{share:.10g}' for share in shares.ravel())}\n")
        (path := (folder / "labels" / sample.name).with_suffix(".txt")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines), encoding="utf-8")
    names = {"names": {key: name for name, key in ids.items()}}
    (folder / "data.yaml").write_text(yaml.safe_dump(names, allow_unicode=True), encoding="utf-8")
