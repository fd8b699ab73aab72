"""Telling the format of JSON labels from their keys."""

import json

import msgspec

from flawlens.errors import InputError
from flawlens.labels.formats import coco, label_studio, labelme, rows, via
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources.unknown import FORMATS, UnknownFormatError
from flawlens.options import ReaderOptions


def read(text: str, where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    if not text.strip():
        raise InputError(f"{where}: the file is empty. With no predictions, it should hold [].")
    top = msgspec.json.decode(text, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    first = next(iter(top.values() if isinstance(top, dict) else top), None)
    inner = set() if first is None else _keys(first)
    own = set(top) if isinstance(top, dict) else inner
    if own >= {"images", "annotations"} or own >= {"categories", "annotations"} or "image_id" in own or top == []:
        return coco.read(text, where, options)
    if "shapes" in own and isinstance(top, dict):
        return labelme.read(text, where, options)
    if "_via_img_metadata" in own or inner >= {"filename", "regions"}:
        return via.read_json(text, where, options)
    if own & {"annotations", "completions", "predictions"} and own & {"data", "id"}:
        return label_studio.read(text, where, options, predicted)
    if isinstance(top, list) and rows.describes_regions(own):
        return rows.read(json.loads(text), where)
    raise UnknownFormatError(f"{where}: this is {_other_layout(own)}.")


def _keys(raw: msgspec.Raw) -> set[str]:
    if memoryview(raw)[0] != ord("{"):
        return set()
    return set(msgspec.json.decode(raw, type=dict[str, msgspec.Raw]))


def _other_layout(keys: set[str]) -> str:
    """What a file that we do not read is, and what to export in its place."""
    if "annotation_id" in keys:
        return "Label Studio's JSON-MIN. Export as JSON"
    if "data" in keys and keys <= {"data", "id", "meta"}:
        return "Label Studio tasks with no annotations. Export the annotated project as JSON"
    if keys >= {"project", "metadata"}:
        return "a VIA 3 project. Export it as VIA 2 or COCO"
    if "images" in keys:
        return "a COCO file without annotations"
    return f"not a known label format ({FORMATS})"
