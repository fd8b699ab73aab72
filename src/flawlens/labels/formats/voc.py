"""Pascal VOC: one XML file for each image. `difficult` objects count like any other."""

import math
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from flawlens.imaging.samples import Box, Polygons, Region
from flawlens.labels import shapes
from flawlens.labels.formats import reading_rules
from flawlens.labels.label_set import LabelSet, class_name, own_entry, size_of
from flawlens.labels.shapes import Geometry
from flawlens.options import ReaderOptions

FORMAT = "Pascal VOC"

#: Tags that hold other tags, but say nothing of where an object lies.
_DESCRIPTIONS = frozenset({"part", "parts", "actions", "attributes", "metadata", "extra", "point", "keypoints"})
_PLACES = frozenset({"bndbox", "robndbox", "polygon"})


def read(root: Element, where: str, options: ReaderOptions) -> LabelSet:
    labels = LabelSet(where, FORMAT, [])
    regions = []
    for item in root.iter("object"):
        if (item.findtext("deleted") or "").strip() == "1":
            labels.skipped["objects marked as deleted"] += 1
            continue
        label = class_name(item.findtext("name"))
        stated = next(filter(None, map(item.findtext, reading_rules.CONFIDENCE_KEYS)), None)
        confidence = reading_rules.confidence(stated, labels)
        regions += [Region(label, *geometry, confidence) for geometry in _geometries(item, labels, options)]
    size = size_of(root.findtext("size/width"), root.findtext("size/height"))
    labels.entries = [own_entry(where, root.findtext("filename"), regions, size)]
    return labels


def settle_corners(labels: LabelSet) -> None:
    """Corners are taken as written, unless the set shows that it counts as VOC's own kit does.

    There, corners are the first and the last pixel, counted from 1. Only then can a box have equal corners.
    """
    boxes = [region.box for entry in labels.entries for region in entry.regions if region.box]
    if all(width and height for _, _, width, height in boxes):
        return
    from_one = all(min(x, y) >= 1 and x.is_integer() and y.is_integer() for x, y, _, _ in boxes)
    if from_one:
        labels.notes.append("Some boxes have equal corners, so corners are the first and last pixel, counted from 1.")
    else:
        labels.notes.append("Boxes with equal corners are 1 px wide.")
    widen = _counted_from_one if from_one else _at_least_one_pixel
    for entry in labels.entries:
        entry.regions = [replace(region, box=region.box and widen(region.box)) for region in entry.regions]


def _counted_from_one(box: Box) -> Box:
    x, y, width, height = box
    return x - 1, y - 1, width + 1, height + 1


def _at_least_one_pixel(box: Box) -> Box:
    x, y, width, height = box
    return x, y, width or 1, height or 1


def _numbers(parent: Element, *tags: str) -> list[float]:
    numbers = []
    for tag in tags:
        text = (parent.findtext(tag) or "").strip()
        if not text:
            raise ValueError(f"a <{parent.tag}> has no <{tag}>")
        numbers.append(float(text.replace(",", ".")))
    return numbers


def _geometries(item: Element, labels: LabelSet, options: ReaderOptions) -> list[Geometry]:
    """Where an object lies. Some sets list all the boxes of a class under one object."""
    turned = item.find("robndbox")
    if turned is not None:  # roLabelImg's
        x, y, width, height, radians = _numbers(turned, "cx", "cy", "w", "h", "angle")
        return [Geometry(shape=shapes.turned_box(x, y, width, height, math.degrees(radians)))]
    boxes = [_box(corners) for corners in item.findall("bndbox") if len(corners)]
    outlines = [part for outline in item.findall("polygon") for part in _outline(outline).parts]
    if outlines:
        return [Geometry(boxes[0] if len(boxes) == 1 else None, Polygons(outlines))]
    unknown = [child.tag for child in item if len(child) and child.tag not in _DESCRIPTIONS | _PLACES]
    if unknown and (not boxes or "box" in unknown[0]):
        reading_rules.pass_over_shape(unknown[0], labels, options)
        return [Geometry(box) for box in boxes]
    return [shapes.box_at_angle(box, _degrees(item)) for box in boxes] or [Geometry()]


def _box(corners: Element) -> Box:
    return shapes.corners_box(*_numbers(corners, "xmin", "ymin", "xmax", "ymax"))


def _outline(outline: Element) -> Polygons:
    """Its corners are <pt> or <point> tags, or are numbered as <x1>, <y1> and so on."""
    points = [_numbers(point, "x", "y") for point in outline if point.tag in ("pt", "point")]
    numbered = (_numbers(outline, f"x{corner}", f"y{corner}") for corner in range(1, len(outline) // 2 + 1))
    return shapes.polygon(points or numbered)


def _degrees(item: Element) -> float:
    """CVAT writes a turned box upright, with its angle among the attributes."""
    for attribute in item.findall("attributes"):
        for field in attribute:
            if field.findtext("name") == "rotation":
                return _numbers(field, "value")[0]
    return 0
