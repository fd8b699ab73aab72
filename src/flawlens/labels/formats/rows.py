"""A row per region, from a table or from Python: its image, class, confidence, and a box, polygon or mask."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from flawlens.errors import InputError, reading
from flawlens.imaging.samples import Polygons, Region
from flawlens.labels.formats import reading_rules, row_geometry
from flawlens.labels.formats.row_geometry import RegionRow
from flawlens.labels.label_set import IMAGE_COLUMNS, Entry, LabelSet, class_name, plain_key
from flawlens.options import ReaderOptions

FORMAT = "table of regions"
OF_ONE_IMAGE = "Ultralytics"

_CLASSES = ("label", "labelname", "class", "classname", "category", "categoryname", "classid", "categoryid", "labelid")
_YOLO_KEYS = frozenset({"name", "class", "confidence"})
_ANGLES = ("rotation", "angle", "theta")
_MOST_SHARE = 1.5  # the corner of a turned box may lie past the image's edge

_plain_key = lru_cache(maxsize=1024)(plain_key)


def names_images(keys: Iterable[object]) -> bool:
    return any(_plain_key(str(key)) in IMAGE_COLUMNS for key in keys)


def has_places(keys: Iterable[object]) -> bool:
    return row_geometry.is_stated({_plain_key(str(key)) for key in keys})


def are_of_one_image(keys: Collection[str]) -> bool:
    """Whether they are the rows that YOLO's tools give for one image, and so do not name it."""
    return _YOLO_KEYS.issubset(map(plain_key, keys)) and has_places(keys)


def read(rows: Iterable[Mapping[str, Any]], where: str, options: ReaderOptions, tool: str = FORMAT) -> LabelSet:
    """A row with an image and nothing else lists a good image."""
    labels = LabelSet(where, tool, [])
    entries: dict[str, Entry] = {}
    example: RegionRow = {}
    for given in rows:
        row = {_plain_key(key): value for key, value in given.items() if value is not None}
        entry = _entry(row, entries)
        try:
            _add_region(row, entry, labels, options)
        except (ValueError, TypeError, KeyError):
            with reading(f"{where}, a row of {entry.name or entry.id}", ValueError, TypeError, KeyError):
                raise
        example = max(example, row, key=len)
    labels.entries = list(entries.values())
    labels.numbered = all(label.isdecimal() for label in labels.labels())
    if _are_shares(labels):
        _take_as_shares(labels, row_geometry.has_corner_and_size(example))
    return labels


def read_one_image(rows: Iterable[Mapping[str, Any]], where: str, options: ReaderOptions) -> LabelSet:
    """The rows of a file that is named after its image, as users save Ultralytics' `to_json` and `to_csv`."""
    name = Path(where).stem
    return read(({**row, "image": name} for row in rows), where, options, OF_ONE_IMAGE)


@lru_cache(maxsize=256)  # the rows of a table have the same keys
def _among(wanted: tuple[str, ...], keys: tuple[str, ...]) -> list[str]:
    return [key for key in wanted if key in keys]


def _entry(row: RegionRow, entries: dict[str, Entry]) -> Entry:
    keys = _among(IMAGE_COLUMNS, tuple(row))
    if not keys:
        raise ValueError(
            "a row names no image. Add a column called image, or give a dict from the images' names to rows"
        )
    key = next((key for key in keys if isinstance(row[key], str)), keys[0])  # a file's name says more than an id
    name = reading_rules.image_name(row[key])
    if name not in entries:
        is_id = key == "imageid" and isinstance(row[key], int)  # it may be COCO's id, or the stem of a file
        entries[name] = Entry(None, [], id=row[key]) if is_id else Entry(name, [])
    return entries[name]


def _add_region(row: RegionRow, entry: Entry, labels: LabelSet, options: ReaderOptions) -> None:
    box, shape = row_geometry.geometry(row)
    entry.size = row_geometry.image_size(row, box) or entry.size
    label = _class(row, labels)
    if not box and not shape:
        row_geometry.refuse_part_of_a_box(row)
        if label is None:
            return
    keys = tuple(row)
    angles = _among(_ANGLES, keys)
    if angles and row[angles[0]] and not shape and not options.as_is:
        raise InputError(
            f"{labels.where}: its boxes have the column {angles[0]}, with no word of its unit or of what they turn "
            "about. Give their corners as a polygon, or read them upright with --as-is."
        )
    if "keypoints" in row:
        labels.skipped["sets of keypoints"] += 1
    scores = _among(reading_rules.CONFIDENCE_KEYS, keys)
    confidence = reading_rules.confidence(row[scores[0]], labels) if scores else None
    crowd = bool(row.get("iscrowd")) and options.crowd != "defect"
    if crowd:
        labels.note_once("Regions marked iscrowd: ignored, as COCO ignores crowds (--crowd defect counts them).")
    entry.regions.append(Region(class_name(label), box, shape, confidence, crowd))


def _class(row: RegionRow, labels: LabelSet) -> str | None:
    """A name wins over an id. `name` is the class only where YOLO's tools put it, beside `class`."""
    stated = [class_name(row[key]) for key in _among(_CLASSES, tuple(row))]
    if "name" in row and "class" in row and ("confidence" in row or "box" in row):
        stated.append(class_name(row["name"]))
    if len(stated) == 1:
        return stated[0]
    name = next((text for text in stated if not text.isdecimal()), None)
    number = next((text for text in stated if text.isdecimal()), None)
    if name and number:
        labels.classes[int(number)] = name
        labels.some_classes = True
    return name or number


def _are_shares(labels: LabelSet) -> bool:
    """Whether every coordinate is a share of the image's size. In pixels, all would lie in its first corner."""
    has_fraction = False
    for region in (region for entry in labels.entries for region in entry.regions):
        numbers = list(region.box or ())
        if isinstance(region.shape, Polygons):
            numbers += region.shape.parts[0]
        elif region.shape:
            return False
        if max(numbers, default=0) > _MOST_SHARE:
            return False
        has_fraction = has_fraction or any(number % 1 for number in numbers)
    return has_fraction


def _take_as_shares(labels: LabelSet, from_a_corner: bool) -> None:
    if from_a_corner:
        raise InputError(
            f"{labels.where}: its coordinates are shares (0-1) of the image's size, where x and y often mean the "
            "centre. Call them x_center and y_center, or give xmin, ymin, xmax and ymax."
        )
    for entry in labels.entries:
        entry.relative = True
    labels.notes.append("Its coordinates are shares (0-1) of the image's size.")
