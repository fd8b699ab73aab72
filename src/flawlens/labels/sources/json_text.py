"""Telling the format of JSON labels from their keys."""

import json
from pathlib import Path

import msgspec

from flawlens.errors import InputError
from flawlens.labels.formats import coco, createml, detections, label_studio, labelme, rows, via
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources import objects
from flawlens.labels.sources.unknown import FORMATS, NoKnownKeysError, UnknownFormatError
from flawlens.options import ReaderOptions

_VIA_IMAGE = frozenset({"filename", "regions"})
_COCO_PLACES = frozenset({"bbox", "segmentation"})


def read(text: str, where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    if not text.strip():
        raise InputError(f"{where}: the file is empty. With no predictions, it should hold [].")
    top = msgspec.json.decode(text, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    if isinstance(top, dict):
        return _read_object(text, top, where, options, predicted)
    if not top:
        return coco.read(text, where, options)
    return _read_list(text, _keys(top[0]), where, options, predicted)


def _read_object(
    text: str, top: dict[str, msgspec.Raw], where: str, options: ReaderOptions, predicted: bool
) -> LabelSet:
    keys = set(top)
    if "annotations" in keys and keys & {"images", "categories"}:
        return coco.read(text, where, options)
    if "shapes" in keys:
        return labelme.read(text, where, options)
    if "_via_img_metadata" in keys or (top and _keys(next(iter(top.values()))) >= _VIA_IMAGE):
        return via.read_json(text, where, options)
    if _is_label_studio(keys):
        return label_studio.read(text, where, options, predicted)
    if detections.has_array_keys(keys):
        return objects.read_named({Path(where).stem: json.loads(text)}, where, options)
    raise _refusal(keys, where)


def _read_list(text: str, keys: set[str], where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    """`keys` are those of the first item."""
    if keys >= _VIA_IMAGE:
        return via.read_json(text, where, options)
    if createml.has_keys(keys):
        return createml.read(text, where)
    if _is_label_studio(keys):
        return label_studio.read(text, where, options, predicted)
    if detections.has_array_keys(keys):
        return objects.read_listed(json.loads(text), (), where, options)
    if "image_id" in keys and (keys & _COCO_PLACES or not rows.has_places(keys)):
        return coco.read(text, where, options)
    if rows.has_places(keys) and rows.names_images(keys):
        return rows.read(json.loads(text), where, options)
    if rows.are_of_one_image(keys):
        return rows.read_one_image(json.loads(text), where, options)
    raise _refusal(keys, where)


def _keys(raw: msgspec.Raw) -> set[str]:
    if memoryview(raw)[0] != ord("{"):
        return set()
    return set(msgspec.json.decode(raw, type=dict[str, msgspec.Raw]))


def _is_label_studio(keys: set[str]) -> bool:
    return bool(keys & {"annotations", "completions", "predictions"} and keys & {"data", "id"})


def _refusal(keys: set[str], where: str) -> UnknownFormatError:
    layout = _other_layout(keys)
    if layout is None:
        return NoKnownKeysError(f"{where}: this is not a known label format ({FORMATS}).")
    return UnknownFormatError(f"{where}: this is {layout}.")


def _other_layout(keys: set[str]) -> str | None:
    """What a file that we do not read is, and what to export in its place."""
    if "annotation_id" in keys:
        return "Label Studio's JSON-MIN. Export as JSON"
    if "data" in keys and keys <= {"data", "id", "meta"}:
        return "Label Studio tasks with no annotations. Export the annotated project as JSON"
    if keys >= {"project", "metadata"}:
        return "a VIA 3 project. Export it as VIA 2 or COCO"
    if keys >= {"name", "class"}:
        return "an Ultralytics result with no boxes. Give a semantic model's masks, or a classifier's score per image"
    if "images" in keys:
        return "a COCO file without annotations"
    return None
