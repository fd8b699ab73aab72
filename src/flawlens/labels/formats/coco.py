"""COCO: a data set file, or a list of results such as Ultralytics' predictions.json."""

import math

import msgspec

from flawlens.errors import InputError
from flawlens.imaging.samples import UNCLASSIFIED, Box, Polygons, Region, Runs, Shape
from flawlens.labels import shapes
from flawlens.labels.formats import coco_crowds, reading_rules
from flawlens.labels.formats.coco_file import Annotation, Attributes, DataSet, Image, Rle, Upload
from flawlens.labels.label_set import Entry, LabelSet, class_name, size_of
from flawlens.labels.shapes import Geometry
from flawlens.options import ReaderOptions

_CORNERS_MODE = 0  # Detectron2's XYXY_ABS
_SIZE_MODE = 1  # its XYWH_ABS, which is COCO's own
_NO_KEYPOINTS = len("null")  # the longest way to write that there are none


def read(text: str | bytes, where: str, options: ReaderOptions) -> LabelSet:
    content = msgspec.json.decode(text, type=DataSet | list[Annotation], strict=False)
    data = DataSet(content) if isinstance(content, list) else content
    labels = LabelSet(where, "COCO" if data.images else "COCO results", [], lists_good=bool(data.images))
    names = {str(category.id): str(category.name).strip() for category in data.categories}
    entries = {str(image.id): _entry(image) for image in data.images}
    if len(entries) < len(data.images) or len(names) < len(data.categories):
        kind = "images" if len(entries) < len(data.images) else "categories"
        raise InputError(f"{where}: two {kind} have the same id, so its annotations could mean either.")
    labels.classes = {int(key): name for key, name in names.items() if key.isdecimal()}
    ignores_crowds = coco_crowds.are_ignored(data, options, labels)
    for annotation in data.annotations:
        key = str(annotation.image_id)
        entry = entries.get(key)
        if entry is None and data.images:
            labels.skipped["annotations of images that the file does not list"] += 1
            continue
        if entry is None:
            entry = entries[key] = Entry(annotation.file_name, [], id=annotation.image_id)
        label = names.get(str(annotation.category_id)) or _own_class(annotation, bool(names), labels)
        entry.regions.append(_region(annotation, label, ignores_crowds, labels))
    labels.entries = list(entries.values())
    labels.numbered = not labels.classes and not names and all(label.isdecimal() for label in labels.labels())
    if _has_roboflows_parent(data, names) and names["0"] not in labels.labels():
        labels.parents = frozenset({0})
    return labels


def _entry(image: Image) -> Entry:
    uploaded_as = image.extra.name if isinstance(image.extra, Upload) else None
    aliases = (uploaded_as,) if uploaded_as else ()
    return Entry(image.file_name or image.coco_url, [], size_of(image.width, image.height), image.id, aliases=aliases)


def _has_roboflows_parent(data: DataSet, names: dict[str, str]) -> bool:
    """Roboflow puts a category 0 above all the others."""
    others = [category for category in data.categories if str(category.id) != "0"]
    return "0" in names and bool(others) and all(category.supercategory == names["0"] for category in others)


def _own_class(annotation: Annotation, has_categories: bool, labels: LabelSet) -> str:
    """The class of an annotation that the file's categories do not name. A name of its own wins over its id."""
    number = annotation.category_id
    name = annotation.category_name or annotation.category
    if name is None:
        name = annotation.label
    if name is None or (number is not None and isinstance(name, int)):
        if has_categories:
            raise ValueError(f"an annotation of image {annotation.image_id} has category {number}, which is not listed")
        return UNCLASSIFIED if number is None else str(number)
    label = class_name(name)
    if isinstance(number, int) and not label.isdecimal():
        labels.classes[number] = label
        labels.some_classes = not has_categories
    return label


def _region(annotation: Annotation, label: str, ignores_crowds: bool, labels: LabelSet) -> Region:
    if annotation.segments_info:
        raise ValueError("COCO panoptic files are not supported. Export instances instead")
    if len(annotation.keypoints) > _NO_KEYPOINTS:
        labels.skipped["sets of keypoints"] += 1
    box: Box | None = annotation.bbox or None  # type: ignore[assignment]
    if box and (len(box) != 4 or annotation.bbox_mode is not None):
        box = _other_box(annotation)
    shape = _outline(annotation) if annotation.segmentation else None
    turnable = annotation.poly or annotation.rbox or annotation.attributes or annotation.rotation or annotation.angle
    if turnable and not shape:
        box, shape = _turned_box(annotation, box)
    confidence = annotation.score
    if confidence is None and (annotation.attributes or annotation.confidence is not None):
        confidence = _other_confidence(annotation, labels)
    crowd = ignores_crowds and bool(annotation.iscrowd or annotation.ignore)
    return Region(label, box, shape, confidence, crowd)


def _other_confidence(annotation: Annotation, labels: LabelSet) -> float | None:
    stated = annotation.confidence
    attributes = annotation.attributes
    if stated is None and isinstance(attributes, Attributes):
        stated = attributes.score if attributes.confidence is None else attributes.confidence
    return None if stated is None else reading_rules.confidence(stated, labels)


def _other_box(annotation: Annotation) -> Box:
    box = annotation.bbox or ()
    if len(box) != 4:
        raise ValueError(f"a bbox of image {annotation.image_id} has {len(box)} numbers, not x, y, width and height")
    if annotation.bbox_mode == _SIZE_MODE:
        return box
    if annotation.bbox_mode == _CORNERS_MODE:
        return shapes.corners_box(*box)
    raise ValueError(f"its bbox_mode {annotation.bbox_mode} is not supported. Export x, y, width and height in pixels")


def _outline(annotation: Annotation) -> Shape:
    outline = annotation.segmentation
    if isinstance(outline, Rle):
        return Runs(outline.counts, *outline.size)
    assert outline
    if isinstance(outline[0], float):
        return Polygons([outline])  # type: ignore[list-item]
    if len(outline) > 2 and len(outline[0]) == 2:  # a list of points
        return shapes.polygon(outline)  # type: ignore[arg-type]
    return Polygons(outline)  # type: ignore[arg-type]


def _turned_box(annotation: Annotation, box: Box | None) -> Geometry:
    """COCO has no turned boxes, so each tool has added a key of its own for them."""
    if annotation.poly:
        return Geometry(box, Polygons([annotation.poly]))
    if annotation.rbox:
        x, y, width, height, radians = annotation.rbox
        return Geometry(box, shapes.turned_box(x, y, width, height, math.degrees(radians)))
    if box and isinstance(annotation.attributes, Attributes) and annotation.attributes.rotation:
        return shapes.box_at_angle(box, float(annotation.attributes.rotation))
    if annotation.rotation or annotation.angle:
        raise ValueError(
            f"a box of image {annotation.image_id} has an angle, with no word of its unit or of what it turns about. "
            "Give its four corners as its segmentation"
        )
    return Geometry(box)
