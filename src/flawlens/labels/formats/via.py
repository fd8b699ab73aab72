"""VGG Image Annotator 1 and 2, as JSON (annotations or a whole project) and as CSV."""

import json
import math
from typing import Any, NamedTuple

import polars as pl

from flawlens.errors import InputError
from flawlens.imaging.samples import Region
from flawlens.labels import shapes
from flawlens.labels.formats import reading_rules
from flawlens.labels.label_set import Entry, LabelSet, class_name
from flawlens.labels.shapes import Geometry
from flawlens.options import ReaderOptions
from flawlens.words import listing

#: VIA's users name their attributes themselves. These words mark the class's, the likeliest first.
_CLASS_WORDS = ("class", "label", "category", "defect", "type", "name")


class _Drawn(NamedTuple):
    shape: dict[str, Any]
    attributes: dict[str, Any]


class _Picture(NamedTuple):
    name: str
    drawn: list[_Drawn]


def read_json(text: str, where: str, options: ReaderOptions) -> LabelSet:
    content = json.loads(text)
    if isinstance(content, list):
        return _assemble([_picture(file) for file in content], {}, where, options)
    pictures = [_picture(file) for file in content.get("_via_img_metadata", content).values()]
    return _assemble(pictures, content.get("_via_attributes", {}).get("region", {}), where, options)


def _picture(file: dict[str, Any]) -> _Picture:
    regions = file["regions"].values() if isinstance(file["regions"], dict) else file["regions"]
    drawn = [_Drawn(region["shape_attributes"], region.get("region_attributes") or {}) for region in regions if region]
    return _Picture(str(file["filename"]), drawn)


def read_csv(table: pl.DataFrame, where: str, options: ReaderOptions) -> LabelSet:
    pictures: dict[str, _Picture] = {}
    for row in table.rename(lambda name: name.lstrip("#")).iter_rows(named=True):
        name = reading_rules.image_name(row["filename"])
        picture = pictures.setdefault(name, _Picture(name, []))
        if shape := json.loads(row["region_shape_attributes"] or "{}"):
            picture.drawn.append(_Drawn(shape, json.loads(row["region_attributes"] or "{}")))
    return _assemble(list(pictures.values()), {}, where, options)


def _assemble(pictures: list[_Picture], declared: dict[str, Any], where: str, options: ReaderOptions) -> LabelSet:
    """`declared` are the attributes as a project defines them."""
    labels = LabelSet(where, "VIA", [], lists_good=True)
    given = (drawn.attributes for picture in pictures for drawn in picture.drawn)
    filled = {key for attributes in given for key, value in attributes.items() if value not in ("", None, {})}
    confidence_field = next((key for key in sorted(filled) if key.lower() in reading_rules.CONFIDENCE_KEYS), "")
    class_field = _class_field(filled - {confidence_field}, labels, options)
    choices = declared.get(class_field, {}).get("options", {})
    for picture in pictures:
        regions = []
        for shape, attributes in picture.drawn:
            if geometry := _geometry(shape, labels, options):
                confidence = reading_rules.confidence(attributes.get(confidence_field), labels)
                regions.append(Region(_class(attributes.get(class_field), choices), *geometry, confidence))
        labels.entries.append(Entry(picture.name, regions))
    return labels


def _class_field(fields: set[str], labels: LabelSet, options: ReaderOptions) -> str:
    if options.class_field in fields:
        return options.class_field
    by_word = ([field for field in fields if word in field.lower()] for word in _CLASS_WORDS)
    likely = next(filter(None, by_word), list(fields))
    if len(likely) > 1 or (options.class_field and fields):
        raise InputError(
            f"{labels.where}: its regions have the attributes {listing(sorted(fields))}. "
            "Say which is the class with --class-field."
        )
    if len(fields) > 1:
        labels.notes.append(f"The class is the attribute {likely[0]} (--class-field overrides).")
    return likely[0] if likely else ""


def _class(value: object, choices: dict[str, str]) -> str:
    """A choice that is only a number goes by the description that the project gives it."""
    if isinstance(value, dict):  # check boxes
        return class_name("+".join(sorted(_class(key, choices) for key, ticked in value.items() if ticked)))
    name = class_name(value)
    return class_name(choices.get(name) or name) if name.isdecimal() else name


def _geometry(shape: dict[str, Any], labels: LabelSet, options: ReaderOptions) -> Geometry | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape[name]) for name in names]

    def points() -> shapes.Points:
        return zip(shape["all_points_x"], shape["all_points_y"], strict=True)

    match shape["name"]:
        case "rect":
            x, y, width, height = numbers("x", "y", "width", "height")
            return Geometry(box=shapes.corners_box(x, y, x + width, y + height))
        case "polygon":
            return Geometry(shape=shapes.polygon(points()))
        case "polyline":
            return Geometry(shape=labels.stroke(points(), options))
        case "circle":
            x, y, radius = numbers("cx", "cy", "r")
            return Geometry(shape=shapes.ellipse(x, y, radius, radius))
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return Geometry(shape=shapes.ellipse(x, y, across, down, math.degrees(float(shape.get("theta", 0)))))
        case "point":
            labels.skipped["keypoints"] += 1
        case kind:
            reading_rules.pass_over_shape(kind, labels, options)
    return None
