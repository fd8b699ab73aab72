"""VGG Image Annotator 1 and 2, as JSON (annotations or a whole project) and as CSV."""

import json
import math
from typing import Any

import polars as pl

from flawlens.errors import InputError
from flawlens.imaging.samples import Box, Region, Shape
from flawlens.labels import shapes
from flawlens.labels.label_set import Entry, LabelSet, class_name
from flawlens.options import ReaderOptions
from flawlens.words import listing

_CLASS_WORDS = ("class", "label", "category", "defect", "type", "name")
_SCORES = ("score", "confidence")

Drawn = tuple[dict[str, Any], dict[str, Any]]  #: a region's shape and its attributes


def read_json(text: str, where: str, options: ReaderOptions) -> LabelSet:
    content = json.loads(text)
    files = content if isinstance(content, list) else content.get("_via_img_metadata", content).values()
    pictures = []
    for file in files:
        regions = file["regions"].values() if isinstance(file["regions"], dict) else file["regions"]
        drawn = [(region["shape_attributes"], region.get("region_attributes") or {}) for region in regions if region]
        pictures.append((file["filename"], drawn))
    return _assemble(pictures, where, options)


def read_csv(table: pl.DataFrame, where: str, options: ReaderOptions) -> LabelSet:
    table = table.rename(lambda name: name.lstrip("#"))
    pictures: dict[str, list[Drawn]] = {}
    for row in table.iter_rows(named=True):
        shape, attributes = (json.loads(row[name] or "{}") for name in ("region_shape_attributes", "region_attributes"))
        pictures.setdefault(row["filename"], []).extend([(shape, attributes)] if shape else [])
    return _assemble(list(pictures.items()), where, options)


def _assemble(pictures: list[tuple[str, list[Drawn]]], where: str, options: ReaderOptions) -> LabelSet:
    labels = LabelSet(where, "VIA", [], lists_good=True)
    field = _class_field(
        {key for _, drawn in pictures for _, given in drawn for key, v in given.items() if v}, labels, options
    )
    for name, drawn in pictures:
        regions = []
        for shape, attributes in drawn:
            value = attributes.get(field)
            if isinstance(value, dict):  # check boxes
                value = "+".join(sorted(key for key, ticked in value.items() if ticked))
            score = next((float(attributes[key]) for key in _SCORES if attributes.get(key, "") != ""), None)
            if geometry := _geometry(shape, labels, options):
                regions.append(Region(class_name(value), *geometry, score))
        labels.entries.append(Entry(str(name), regions))
    return labels


def _class_field(fields: set[str], labels: LabelSet, options: ReaderOptions) -> str:
    fields -= set(_SCORES)
    if options.class_field in fields:
        return options.class_field
    likely = next((found for word in _CLASS_WORDS if (found := [f for f in fields if word in f.lower()])), list(fields))
    if len(likely) > 1 or (options.class_field and fields):
        raise InputError(
            f"{labels.where}: its regions have the attributes {listing(sorted(fields))}. "
            "Say which is the class with --class-field."
        )
    if len(fields) > 1:
        labels.notes.append(f"The class is the attribute {likely[0]} (--class-field overrides).")
    return likely[0] if likely else ""


def _geometry(
    shape: dict[str, Any], labels: LabelSet, options: ReaderOptions
) -> tuple[Box | None, Shape | None] | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape[name]) for name in names]

    match shape["name"]:
        case "rect":
            x, y, width, height = numbers("x", "y", "width", "height")
            return shapes.corners_box(x, y, x + width, y + height), None
        case "polygon" | "polyline" as kind:
            points = list(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
            return None, shapes.polygon(points) if kind == "polygon" else labels.stroke(points, options)
        case "circle" | "ellipse" as kind:
            x, y, across, down = numbers("cx", "cy", *(("r", "r") if kind == "circle" else ("rx", "ry")))
            return None, shapes.ellipse(x, y, across, down, math.degrees(float(shape.get("theta", 0))))
        case kind:
            labels.skipped["keypoints" if kind == "point" else f"shapes of the kind {kind}"] += 1
            return None
