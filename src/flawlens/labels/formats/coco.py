"""COCO: a data set file, or a list of results such as Ultralytics' predictions.json."""

import msgspec
from msgspec import Raw, Struct

from flawlens.errors import InputError
from flawlens.imaging.samples import Polygons, Region, Runs, Shape
from flawlens.labels.label_set import Entry, LabelSet, size_of
from flawlens.labels.shapes import polygon
from flawlens.options import ReaderOptions
from flawlens.words import count


class _Rle(Struct, gc=False):
    counts: str | list[int]
    size: tuple[int, int]


class _Annotation(Struct, gc=False):
    image_id: int | str
    category_id: int | str = 0
    bbox: tuple[float, ...] | None = None
    segmentation: list[list[float] | float] | _Rle | None = None
    score: float | None = None
    iscrowd: int | bool | None = 0
    file_name: str | None = None
    poly: list[float] | None = None  # Ultralytics' rotated boxes
    attributes: Raw = Raw()
    keypoints: Raw = Raw()
    segments_info: Raw = Raw()


class _Image(Struct, gc=False):
    id: int | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(Struct):
    id: int | str
    name: str | int
    supercategory: str | int | None = None


class _DataSet(Struct):
    annotations: list[_Annotation] = []
    images: list[_Image] = []
    categories: list[_Category] = []


def read(text: str | bytes, where: str, options: ReaderOptions) -> LabelSet:
    content = msgspec.json.decode(text, type=_DataSet | list[_Annotation], strict=False)
    data = _DataSet(content) if isinstance(content, list) else content
    names = {str(category.id): str(category.name).strip() for category in data.categories}
    labels = LabelSet(where, "COCO" if data.images else "COCO results", [], numbered=not names)
    labels.classes = {int(key): name for key, name in names.items() if key.isdecimal()}
    labels.lists_good = bool(data.images)
    entries = {
        str(image.id): Entry(image.file_name, [], size_of(image.width, image.height), image.id) for image in data.images
    }
    if len(entries) < len(data.images) or len(names) < len(data.categories):
        kind = "images" if len(entries) < len(data.images) else "categories"
        raise InputError(f"{where}: two {kind} have the same id, so its annotations could mean either.")
    crowds = _has_crowds(data.annotations, options, labels)
    for annotation in data.annotations:
        key, label = str(annotation.image_id), str(annotation.category_id)
        if (entry := entries.get(key)) is None:
            if data.images:
                labels.skipped["annotations of images that the file does not list"] += 1
                continue
            entry = entries[key] = Entry(annotation.file_name, [], None, annotation.image_id)
        if names and label not in names:
            raise InputError(f"{where}: an annotation of image {key} has category {label}, which is not listed.")
        if annotation.segments_info:
            raise InputError(f"{where}: COCO panoptic files are not supported. Export instances instead.")
        box = annotation.bbox or None
        if box is not None and len(box) != 4:
            raise InputError(f"{where}: a bbox of image {key} has {len(box)} numbers, not x, y, width and height.")
        if len(annotation.keypoints) > 4:
            labels.skipped["sets of keypoints"] += 1
        shape = _shape(annotation) if annotation.segmentation or annotation.poly else None
        crowd = crowds and bool(annotation.iscrowd)
        entry.regions.append(Region(names.get(label, label), box, shape, annotation.score, crowd))
    labels.entries = list(entries.values())
    if 0 in labels.classes and all(one.supercategory == names["0"] for one in data.categories if str(one.id) != "0"):
        labels.parents = frozenset({0} if names["0"] not in labels.labels() and len(names) > 1 else ())  # Roboflow's
    labels.numbered = labels.numbered and all(label.isdecimal() for label in labels.labels())
    return labels


def _shape(annotation: _Annotation) -> Shape:
    outline = annotation.segmentation
    if isinstance(outline, _Rle):
        return Runs(outline.counts, *outline.size)
    if not outline:
        return Polygons([annotation.poly or []])
    if isinstance(outline[0], float):
        return Polygons([outline])  # type: ignore[list-item]
    if len(outline) > 2 and len(outline[0]) == 2:  # a list of points
        return polygon(outline)  # type: ignore[arg-type]
    return Polygons(outline)  # type: ignore[arg-type]


def _has_crowds(annotations: list[_Annotation], options: ReaderOptions, labels: LabelSet) -> bool:
    """Whether `iscrowd` marks regions to ignore. CVAT sets it on every mask, to mean run lengths."""
    marked = [annotation for annotation in annotations if annotation.iscrowd]
    if not marked:
        return False
    defects = len(marked) == len(annotations) or all(
        annotation.attributes and isinstance(annotation.segmentation, _Rle) for annotation in marked
    )
    ignore = not defects if options.crowd == "auto" else options.crowd == "ignore"
    fate = "ignored, as COCO ignores crowds" if ignore else "counted as defects"
    other = "defect counts" if ignore else "ignore ignores"
    labels.notes.append(f"{count(len(marked), 'region')} marked iscrowd: {fate} (--crowd {other} them).")
    return ignore
