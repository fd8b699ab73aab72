"""Writing labels, for a set whose images were changed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml
from pycocotools import mask as coco_mask

from flawlens import output
from flawlens.imaging import masks
from flawlens.imaging.samples import Box, Polygons, Region, Sample
from flawlens.labels.splits import TRAIN
from flawlens.notes import Account
from flawlens.output.writers import sealed

_IMAGES = "images"
_DECIMALS = 6  # of a box's side; further ones are the noise of a subtraction


def _ids(samples: Sequence[Sample], known: Mapping[int, str], first: int) -> dict[str, int]:
    """The classes' ids: those that they had, so that a model's predictions still fit."""
    ids = {name: key for key, name in known.items()}
    for label in sorted({region.label for sample in samples for region in sample.truth} - ids.keys()):
        numbered = label.isdecimal() and int(label) not in ids.values()
        ids[label] = int(label) if numbered else max(ids.values(), default=first - 1) + 1
    return ids


def _box(region: Region, sample: Sample) -> Box:
    """A region's box, inside its image."""
    x, y, width, height = region.box or masks.box_of(region, masks.footprint(region, sample.width, sample.height))
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + width, sample.width), min(y + height, sample.height)
    return left, top, round(right - left, _DECIMALS), round(bottom - top, _DECIMALS)


def write_coco(path: Path, samples: Sequence[Sample], classes: Mapping[int, str]) -> None:
    ids = _ids(samples, classes, first=1)
    keys = [sample.key for sample in samples]
    if None in keys:
        keys = list(range(1, len(samples) + 1))
    images = []
    annotations: list[dict[str, Any]] = []
    for key, sample in zip(keys, samples, strict=True):
        images.append({"id": key, "file_name": sample.name, "width": sample.width, "height": sample.height})
        for region in sample.truth:
            identity = {"id": len(annotations) + 1, "image_id": key, "category_id": ids[region.label]}
            annotations.append(identity | _coco_geometry(region, sample))
    categories = [{"id": key, "name": name} for name, key in ids.items()]
    output.write_json(path, {"info": {}, "images": images, "annotations": annotations, "categories": categories})


def _coco_geometry(region: Region, sample: Sample) -> dict[str, object]:
    patch = masks.rasterise(region, sample.width, sample.height)
    outline: object = []
    if isinstance(region.shape, Polygons):
        outline = region.shape.parts
    elif region.shape:
        frame = masks.Patch(0, 0, np.zeros((sample.height, sample.width), np.uint8, order="F"))
        frame.window(*patch.edges)[:] = patch.mask
        outline = {"size": frame.mask.shape, "counts": coco_mask.encode(frame.mask)["counts"].decode()}
    area = int(np.count_nonzero(patch.mask))
    return {"bbox": _box(region, sample), "area": area, "segmentation": outline, "iscrowd": int(region.crowd)}


def yolo_image_name(name: str) -> str:
    """A name for use under images/. YOLO finds labels by the innermost `images` of a path, so it has no other."""
    *folders, file = name.split("/")
    return "/".join([*(folder for folder in folders if folder != _IMAGES), file])


def write_yolo(
    folder: Path, samples: Sequence[Sample], classes: Mapping[int, str], every_image: Collection[str], account: Account
) -> None:
    """labels/ beside images/, with the same subfolders, and the splits and names in data.yaml.

    `every_image` names all that images/ holds, also those that are no sample. Only for boxes and polygons.
    """
    ids = _ids(samples, classes, first=0)
    for sample in samples:
        path = (folder / "labels" / sample.name).with_suffix(".txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_yolo_rows(sample, ids), encoding="utf-8")
    by_split: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        for split in sample.splits:
            by_split[split].append(sample.name)
    by_split = by_split or {TRAIN: [sample.name for sample in samples]}
    sources = {split: _split_source(folder, split, names, every_image) for split, names in sorted(by_split.items())}
    if "val" not in sources and TRAIN in sources:
        account.add("The set has no val split, so data.yaml gives the training images as val too.")
    required = {TRAIN: None, "val": sources.get(TRAIN)}  # by Ultralytics, as are ids without gaps
    named = {key: name for name, key in ids.items()}
    names = {key: named.get(key, str(key)) for key in range(max(named, default=-1) + 1)}
    text = yaml.safe_dump(required | sources | {"names": names}, allow_unicode=True, sort_keys=False)
    (folder / "data.yaml").write_text(sealed(text), encoding="utf-8")


def _split_source(folder: Path, split: str, names: Sequence[str], every_image: Collection[str]) -> str:
    """The folder that holds just this split's images or, where there is none, a list of them that is written."""
    shared = next(path for path in PurePosixPath(names[0]).parents if _all_under(path, names))
    if sum(PurePosixPath(name).is_relative_to(shared) for name in every_image) == len(names):
        return str(_IMAGES / shared)
    lines = [f"./{_IMAGES}/{name}\n" for name in names]
    (folder / f"{split}.txt").write_text("".join(lines), encoding="utf-8")
    return f"{split}.txt"


def _all_under(folder: PurePosixPath, names: Sequence[str]) -> bool:
    return all(PurePosixPath(name).is_relative_to(folder) for name in names)


def _yolo_rows(sample: Sample, ids: Mapping[str, int]) -> str:
    """Boxes stay boxes, unless the image has polygons too: Ultralytics drops a file that mixes the two."""
    outlined = any(region.shape for region in sample.truth)
    rows = []
    for region in sample.truth:
        x, y, width, height = _box(region, sample)
        if isinstance(region.shape, Polygons):
            values = region.shape.parts[0]
        elif outlined:
            values = [x, y, x + width, y, x + width, y + height, x, y + height]
        else:
            values = [x + width / 2, y + height / 2, width, height]
        shares = (np.reshape(values, (-1, 2)) / (sample.width, sample.height)).clip(0, 1)
        rows.append(f"{ids[region.label]} {' '.join(f'{share:.10g}' for share in shares.ravel())}\n")
    return "".join(rows)
