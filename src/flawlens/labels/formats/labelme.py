"""LabelMe: one JSON file for each image."""

import base64
import io
import math

import msgspec
import numpy as np

from flawlens.imaging import mask_files
from flawlens.imaging.samples import Box, Region, Shape
from flawlens.labels import shapes
from flawlens.labels.label_set import LabelSet, class_name, own_entry, size_of
from flawlens.options import ReaderOptions


class _Shape(msgspec.Struct):
    points: list[tuple[float, float]]
    label: str | int | None = None
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: str | None = None
    score: float | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None
    flags: dict[str, bool] | None = None


def read(text: str, where: str, options: ReaderOptions) -> LabelSet:
    content = msgspec.json.decode(text, type=_File, strict=False)
    labels, size, members = LabelSet(where, "LabelMe", []), size_of(content.image_width, content.image_height), []
    labels.skipped["image tags"] += sum((content.flags or {}).values())
    for drawn in content.shapes:
        if drawn.label in ("__ignore__", "_background_"):
            labels.skipped[f"shapes labelled {drawn.label}"] += 1
        elif geometry := _geometry(drawn, labels, options):
            members.append((drawn.group_id, Region(class_name(drawn.label), *geometry, drawn.score)))
    labels.entries = [own_entry(where, content.image_path, shapes.merge_groups(members, size), size)]
    return labels


def _geometry(drawn: _Shape, labels: LabelSet, options: ReaderOptions) -> tuple[Box | None, Shape | None] | None:
    match drawn.shape_type or "polygon", drawn.points:
        case "rectangle", [first, second] | [first, _, second, _]:
            return shapes.corners_box(*first, *second), None
        case "circle", [centre, edge]:
            return None, shapes.ellipse(centre[0], centre[1], math.dist(centre, edge), math.dist(centre, edge))
        case "line" | "linestrip", points:
            return None, labels.stroke(points, options)
        case "polygon" | "rotation" | "oriented_rectangle", points:
            return None, shapes.polygon(points)
        case "mask", [(x, y), *_] if drawn.mask:
            values, _ = mask_files.read_mask(io.BytesIO(base64.b64decode(drawn.mask)))
            return None, shapes.bitmap(np.atleast_3d(values).max(axis=2) > 0, int(x), int(y))
        case kind, _:
            labels.skipped["keypoints" if kind in ("point", "points") else f"shapes of the kind {kind}"] += 1
            return None
