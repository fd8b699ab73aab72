"""YOLO text files, as Ultralytics and Darknet lay them out: boxes, polygons and rotated boxes."""

import re
from pathlib import Path

from flawlens.errors import InputError
from flawlens.imaging import decoding
from flawlens.imaging.samples import Polygons, Region
from flawlens.labels import class_names
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.options import ReaderOptions
from flawlens.runtime.text import read_bytes, read_unicode
from flawlens.words import listing

_NOT_LABELS = re.compile(  # Ultralytics saves its predictions under runs/
    r"(^|/)(imagesets/|runs/|(readme(\.\w+)*|licen[cs]e|class(es|_names)|label(s|map)|train|valid|val|test)\.txt$)"
)
_ROW = re.compile(rb"\W*\S+([\s,;]+-?[\d.]+){4}")
_SLACK = 0.5  # how far past the image's edge a share may reach before it must be a pixel count


def label_files(folder: Path) -> list[str]:
    """The text files that are labels, not lists of images or notes; none if no file looks like one."""
    names = [name for name in decoding.files(folder, frozenset({".txt"})) if not _NOT_LABELS.search(name.lower())]
    names = [name for name in names if "labels/" in name] or names
    starts = (read_bytes(folder / name)[:200].replace(b"\0", b"") for name in names)
    return names if any(_ROW.match(start) or not start.strip() for start in starts) else []


def read_settings(path: Path, options: ReaderOptions) -> LabelSet:
    """The labels beside a data.yaml, or else under its `path`."""
    root = class_names.read(path, options.encoding)[1].get("path")
    folders = [path.parent, *([path.parent / root] if isinstance(root, str) else [])]
    for folder in folders:
        if names := label_files(folder):
            return read(folder, names, options, path)
    raise InputError(f"{path}: there are no YOLO labels in {listing(folders)}. Give the folder of the labels.")


def read(folder: Path, names: list[str], options: ReaderOptions, settings_file: Path | None = None) -> LabelSet:
    """Read the label files with these names. `settings_file` is a data.yaml that the user pointed at."""
    labels = LabelSet(str(folder), "YOLO", [])
    settings: dict[str, object] = {}
    if settings_file:
        labels.classes, settings = class_names.read(settings_file, options.encoding)
    elif not options.classes:
        labels.classes, settings_file, settings = class_names.find(folder, options.encoding)
    if labels.classes and settings_file:
        labels.notes.append(f"Class names come from {settings_file.name}.")
    labels.numbered = not labels.classes
    for name in names:
        regions = []
        for number, line in enumerate(read_unicode(folder / name, None).splitlines(), start=1):
            if cells := line.partition("#")[0].split():
                try:
                    regions.append(_region(cells, labels, "kpt_shape" in settings))
                except ValueError as error:
                    raise InputError(f"{folder / name}, line {number}: {error}.") from error
        labels.entries.append(Entry(name[: -len(".txt")], regions, relative=True))
    return labels


def _region(cells: list[str], labels: LabelSet, posed: bool) -> Region:
    try:
        kind, *values = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        if len(cells) == 10 and cells[-1] in "012":
            raise ValueError("this is DOTA's layout, which is not supported. Export as YOLO OBB or COCO") from None
        found = " ".join(cells)[:60]
        raise ValueError(f"expected a class id and coordinates with spaces between, found '{found}'") from None
    if len(values) < 4 or not kind.is_integer() or kind < 0:
        raise ValueError(f"expected a class id and at least 4 coordinates, found '{' '.join(cells)[:60]}'")
    if labels.classes and int(kind) not in labels.classes:
        raise ValueError(f"class {int(kind)} is not among the {len(labels.classes)} named. Name them with --classes")
    visibility = values[6::3]
    if len(values) > 5 and (posed or (len(values) % 3 == 1 and 2 in visibility and set(visibility) <= {0, 1, 2})):
        labels.skipped["sets of keypoints"] += 1
        values = values[:4]
    score = values.pop() if len(values) % 2 else None
    if not all(-_SLACK <= value <= 1 + _SLACK for value in values):
        raise ValueError("its coordinates look like pixels. YOLO needs shares (0-1) of the image's width and height")
    if score is not None and not 0 <= score <= 1:
        raise ValueError(f"its last number, {score:g}, is neither a coordinate nor a confidence from 0 to 1")
    label = labels.classes.get(int(kind), str(int(kind)))
    if len(values) > 4:
        return Region(label, None, Polygons([values]), score)
    x, y, width, height = values
    return Region(label, (x - width / 2, y - height / 2, width, height), None, score)
