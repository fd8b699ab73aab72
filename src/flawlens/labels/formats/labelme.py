"""LabelMe and its forks, such as X-AnyLabeling: one JSON file for each image."""

import math

import msgspec

from flawlens.imaging.samples import Region
from flawlens.labels import shapes
from flawlens.labels.formats import reading_rules
from flawlens.labels.label_set import LabelSet, class_name, own_entry, size_of
from flawlens.labels.shapes import Geometry
from flawlens.options import ReaderOptions

_IGNORED = "__ignore__"
_BACKGROUND = "_background_"
_OUTLINES = ("polygon", "quadrilateral", "rotation", "oriented_rectangle")


class _Shape(msgspec.Struct):
    points: list[tuple[float, float]]
    label: str | int | None = None
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: str | None = None
    score: float | str | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None
    flags: dict[str, object] | None = None


def read(text: str, where: str, options: ReaderOptions) -> LabelSet:
    content = msgspec.json.decode(text, type=_File, strict=False)
    labels = LabelSet(where, "LabelMe", [])
    labels.skipped["image tags"] += sum(map(bool, (content.flags or {}).values()))
    members = []
    for drawn in content.shapes:
        if drawn.label == _IGNORED:
            labels.skipped[f"shapes labelled {_IGNORED}"] += 1
        elif drawn.shape_type in ("point", "points"):
            labels.skipped["keypoints"] += 1
        elif geometry := _geometry(drawn, labels, options):
            confidence = reading_rules.confidence(drawn.score, labels)
            group = None if drawn.group_id == "" else drawn.group_id
            members.append((group, Region(class_name(drawn.label), *geometry, confidence)))
    size = size_of(content.image_width, content.image_height)
    regions = reading_rules.compose(members, _BACKGROUND, size, labels)
    labels.entries = [own_entry(where, content.image_path, regions, size)]
    return labels


def _geometry(drawn: _Shape, labels: LabelSet, options: ReaderOptions) -> Geometry | None:
    kind = drawn.shape_type or "polygon"
    points = drawn.points
    if kind in _OUTLINES:
        return Geometry(shape=shapes.polygon(points))
    if kind in ("line", "linestrip"):
        return Geometry(shape=labels.stroke(points, options))
    if kind == "mask" and drawn.mask and points:
        left, top = map(int, map(min, zip(*points, strict=True)))
        return Geometry(shape=shapes.bitmap(reading_rules.embedded_mask(drawn.mask), left, top))
    geometry = _figure(kind, points)
    if geometry is None:
        reading_rules.pass_over_shape(kind, labels, options)
    return geometry


def _figure(kind: str, points: list[tuple[float, float]]) -> Geometry | None:
    """A shape that a few points span. A rectangle, also that of an ellipse, has two corners or all four."""
    match kind, points:
        case "rectangle" | "circle" | "ellipse", [] | [_]:  # a stray click
            return Geometry()
        case "rectangle", [first, second]:
            return Geometry(box=shapes.corners_box(*first, *second))
        case "rectangle", [first, second, third, _] if first[0] == second[0] or first[1] == second[1]:
            return Geometry(box=shapes.corners_box(*first, *third))
        case "rectangle", [_, _, _, _]:
            return Geometry(shape=shapes.polygon(points))
        case "circle", [centre, edge]:
            radius = math.dist(centre, edge)
            return Geometry(shape=shapes.ellipse(*centre, radius, radius))
        case "ellipse", [first, second]:
            return Geometry(shape=shapes.ellipse_within(shapes.box_corners(shapes.corners_box(*first, *second))))
        case "ellipse", [_, _, _, _]:
            return Geometry(shape=shapes.ellipse_within(points))
        case "cuboid", [_, _, _, _, _, _, _, _]:
            return Geometry(shape=shapes.hull(points))
    return None
