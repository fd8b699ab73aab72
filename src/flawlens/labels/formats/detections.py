"""One image's detections as libraries hold them, an array for each property, turned into a row for each region."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from flawlens.imaging import masks
from flawlens.imaging.samples import Runs
from flawlens.labels import shapes
from flawlens.labels.formats import row_geometry
from flawlens.labels.formats.row_geometry import RegionRow
from flawlens.labels.formats.tensors import as_array
from flawlens.labels.label_set import IMAGE_COLUMNS, plain_key, size_of

_BOX_KEYS = {  # by the formats of torchvision's BoundingBoxes
    "XYXY": ("xmin", "ymin", "xmax", "ymax"),
    "XYWH": ("left", "top", "width", "height"),
    "CXCYWH": ("cx", "cy", "width", "height"),
    "XYXYXYXY": ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"),
}


@dataclass(kw_only=True)
class ImageRows:
    """The regions of one image, and what else the object that held them knew."""

    tool: str
    rows: list[RegionRow]
    name: str | int | None = None
    size: tuple[int, int] | None = None
    classes: dict[int, str] = field(default_factory=dict)  #: all that the model knows


def has_array_keys(keys: Container[str]) -> bool:
    """Whether a dict has an array for each property, as torchvision, Transformers and MMDetection give."""
    return "boxes" in keys or ("labels" in keys and ("bboxes" in keys or "masks" in keys))


def is_known(item: object) -> bool:
    return _reader(item) is not None


def read(item: object) -> ImageRows | None:
    """None if it is no object that we know."""
    reader = _reader(item)
    return reader(item) if reader else None


def with_names(found: object, classes: Sequence[str]) -> list[RegionRow]:
    """The rows of supervision's Detections within a DetectionDataset, which names their classes."""
    return [{**row, "class_name": classes[row["class_id"]]} for row in _from_supervision(found).rows]


def _reader(item: object) -> Callable[[Any], ImageRows] | None:
    if isinstance(item, Mapping):
        return _from_arrays if has_array_keys(item) else None
    if hasattr(item, "names") and (hasattr(item, "boxes") or hasattr(item, "obb")):
        return _from_ultralytics
    if hasattr(item, "xyxy") and hasattr(item, "class_id"):
        return _from_supervision
    return None


def _rows(**columns: Iterable[Any] | None) -> list[RegionRow]:
    present = {key: list(column) for key, column in columns.items() if column is not None}
    if len({len(column) for column in present.values()}) > 1:
        lengths = ", ".join(f"{len(column)} for {key}" for key, column in present.items())
        raise ValueError(f"the arrays of one image differ in length: {lengths}")
    return [dict(zip(present, values, strict=True)) for values in zip(*present.values(), strict=True)]


def _values(array: Any) -> list[Any] | None:
    return None if array is None else as_array(array).ravel().tolist()


def _boxes(array: Any, layout: str = "XYXY") -> list[dict[str, float]] | None:
    if array is None:
        return None
    if layout not in _BOX_KEYS:
        raise ValueError(f"boxes in the format {layout} are not supported. Convert them to XYXY or XYXYXYXY")
    keys = _BOX_KEYS[layout]
    boxes = [np.ravel(box).tolist() for box in as_array(array)]
    if any(len(box) != len(keys) for box in boxes):
        raise ValueError(f"a box has {len(boxes[0])} numbers, not {', '.join(keys)}")
    return [dict(zip(keys, box, strict=True)) for box in boxes]


def _shapes(stack: Any) -> list[Runs | None] | None:
    return None if stack is None else [row_geometry.mask_shape(mask) for mask in stack]


def _frame_of(stack: Any) -> tuple[int, int] | None:
    """The size of the image that a stack of masks was made for."""
    shape = getattr(stack[0], "shape", None) if stack is not None and len(stack) else None
    return None if shape is None else (int(shape[-1]), int(shape[-2]))


def _from_arrays(arrays: Mapping[str, Any]) -> ImageRows:
    boxes = arrays.get("boxes", arrays.get("bboxes"))
    layout = getattr(boxes, "format", "XYXY")
    rows = _rows(
        label=_values(arrays.get("labels")),
        class_name=arrays.get("text_labels"),
        confidence=_values(arrays.get("scores")),
        box=_boxes(boxes, getattr(layout, "name", layout)),
        shape=_shapes(arrays.get("masks")),
        iscrowd=_values(arrays.get("iscrowd")),
        keypoints=arrays.get("keypoints"),
    )
    tool = "MMDetection" if "bboxes" in arrays else "torchvision"
    return ImageRows(tool=tool, rows=rows, name=_own_name(arrays), size=_frame_of(arrays.get("masks")))


def _own_name(arrays: Mapping[str, Any]) -> str | int | None:
    """The name or the id that a user, or torchvision's reference code, puts beside the arrays."""
    names = (
        value for key, value in arrays.items() if plain_key(key) in IMAGE_COLUMNS and isinstance(value, str | Path)
    )
    name = next(names, None)
    if name is not None:
        return str(name)
    return int(as_array(arrays["image_id"]).item()) if "image_id" in arrays else None


def _from_supervision(detections: Any) -> ImageRows:
    data = getattr(detections, "data", None) or {}
    stack = getattr(detections, "mask", None)
    turned = data.get("xyxyxyxy")
    rows = _rows(
        class_id=_values(detections.class_id),
        class_name=_values(data.get("class_name")),
        confidence=_values(getattr(detections, "confidence", None)),
        box=_boxes(detections.xyxy) if turned is None else _boxes(turned, "XYXYXYXY"),
        shape=_shapes(stack),
    )
    return ImageRows(tool="supervision", rows=rows, size=_frame_of(stack))


def _from_ultralytics(results: Any) -> ImageRows:
    turned = getattr(results, "obb", None)
    found = results.boxes if turned is None else turned
    if found is None:
        raise ValueError(
            "these Results have no boxes, so their model is no detector. For semantic masks, map each image's name "
            "to its mask; for a classifier, give a table with a score for each image"
        )
    height, width = getattr(results, "orig_shape", (0, 0))[:2]
    size = size_of(width, height)
    names = results.names if isinstance(results.names, Mapping) else dict(enumerate(results.names))
    ids = [int(number) for number in _values(found.cls) or ()]
    outlines = getattr(results, "masks", None)
    stack = getattr(outlines, "data", None) if size else None  # the polygons have lost the masks' holes
    rows = _rows(
        label=[names[number] for number in ids],
        confidence=_values(found.conf),
        box=_boxes(found.xyxy) if turned is None else _boxes(turned.xyxyxyxy, "XYXYXYXY"),
        shape=_unpadded(stack, size) if stack is not None and size else None,
        polygon=getattr(outlines, "xy", None) if stack is None else None,
        keypoints=None if getattr(results, "keypoints", None) is None else ids,
    )
    path = getattr(results, "path", None)
    classes = {int(number): str(name) for number, name in names.items()}
    return ImageRows(tool="Ultralytics", rows=rows, name=str(path) if path else None, size=size, classes=classes)


def _unpadded(stack: Any, size: tuple[int, int]) -> Iterator[Runs | None]:
    """Masks on their image. The network saw it scaled to fit its input, with even margins around it."""
    for mask in stack:
        values = as_array(mask) > 0.5
        frame = np.array(values.shape[::-1])
        scaled = np.rint(np.multiply(size, (frame / size).min())).clip(1)
        margins = (frame - scaled) // 2
        patch = masks.crop(values)
        yield _enlarged(patch, margins, size / scaled, size) if patch.mask.size else None


def _enlarged(patch: masks.Patch, margins: Any, factors: Any, size: tuple[int, int]) -> Runs | None:
    """Only the patch is resampled, since the image may have many megapixels."""
    start = np.floor((np.array(patch.edges[:2]) - margins) * factors).clip(0, size).astype(int)
    stop = np.ceil((np.array(patch.edges[2:]) - margins) * factors).clip(0, size).astype(int)
    if (stop <= start).any():
        return None
    origin = (start + 0.5) / factors - 0.5 + margins - patch.edges[:2]  # of the first pixel's centre, in the patch
    to_patch = np.column_stack([np.diag(1 / factors), origin])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    enlarged = cv2.warpAffine(patch.mask.astype(np.float32), to_patch, (stop - start).tolist(), flags=flags)
    return shapes.bitmap(enlarged > 0.5, *start.tolist())
