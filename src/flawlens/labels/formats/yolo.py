"""A text file of labels for each image, as Ultralytics and Darknet lay them out."""

import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from flawlens import output
from flawlens.errors import InputError
from flawlens.imaging import image_files
from flawlens.imaging.names import SPLITS
from flawlens.labels import class_names
from flawlens.labels.formats import named_rows, text_rows, yolo_masks, yolo_rows, yolo_settings
from flawlens.labels.formats.text_rows import TextRow, number
from flawlens.labels.formats.yolo_settings import DataSettings
from flawlens.labels.label_set import Entry, LabelSet, TrainingSet
from flawlens.options import ReaderOptions
from flawlens.runtime.parallel import Workers
from flawlens.runtime.text import read_bytes

_TEXT = frozenset({".txt"})
#: Pascal VOC keeps its lists under ImageSets, and Ultralytics its predictions under runs.
_OTHER_FOLDERS = re.compile(r"(^|/)(imagesets|runs)/", re.IGNORECASE)
#: Files that sets keep beside their labels. One that holds rows is the label file of an image of that name.
_NOTES = re.compile(
    r"(^|/)(readme(\.\w+)*|licen[cs]e|class(es|_names)|label(s|map)|(autosplit_)?(train|valid|val|test))\.txt$",
    re.IGNORECASE,
)
_ROW = re.compile(rb"[^\r\n]*?[^\s,;]([ \t,;]+-?[\d.]+(e-?\d+)?){4}")
_START = 200  # bytes, which hold the first four coordinates


def label_files(folder: Path) -> list[str]:
    """The text files that are labels, not notes; none if no file looks like one."""
    names = [name for name in image_files.files(folder, _TEXT) if not _OTHER_FOLDERS.search(name)]
    names = [name for name in names if not _NOTES.search(name) or _ROW.match(_start(folder / name))]
    names = _in_label_places(folder, names)
    starts = (_start(folder / name) for name in names)
    return names if any(not start or _ROW.match(start) for start in starts) else []


def _in_label_places(folder: Path, names: list[str]) -> list[str]:
    """Where some files lie in a folder called labels, only those beside a picture of their name are labels too."""
    filed = {name for name in names if "labels/" in name}
    if not filed or len(filed) == len(names):
        return names
    beside_pictures = {name.rpartition(".")[0] + ".txt" for name in image_files.files(folder)}
    return [name for name in names if name in filed or name in beside_pictures]


def _start(path: Path) -> bytes:
    """A file's first row, in any form of Unicode."""
    return re.sub(rb"\0|#.*", b"", read_bytes(path)).lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")[:_START]


def read_settings(path: Path, options: ReaderOptions, workers: Workers) -> LabelSet:
    """The labels of the set that a data.yaml describes: its text files or, in a semantic set, its masks."""
    settings = yolo_settings.read(path, options.encoding)
    root = settings.root
    if settings.masks_folder:
        labels = yolo_masks.read(settings, settings.masks_folder, options, workers)
    elif names := _declared_label_files(settings) or label_files(root):
        labels = LabelSet(str(path), "YOLO", [], classes=settings.names)
        _read_rows(labels, root, names, options, settings)
    elif (root / yolo_masks.USUAL_FOLDER).is_dir():
        labels = yolo_masks.read(settings, yolo_masks.USUAL_FOLDER, options, workers)
    else:
        raise InputError(f"{path}: there are no YOLO labels in {root}. Give the folder of the labels.")
    labels.where = str(path)
    kind = settings.masks_folder or (yolo_masks.USUAL_FOLDER if labels.files else "labels")
    for folder in settings.folders(kind) or [root]:
        output.also_reads("labels", folder)
    _declare_splits(labels, settings, list(settings.splits))
    return labels


def read(folder: Path, names: list[str], options: ReaderOptions) -> LabelSet:
    """The label files with these names, with what the files around their folder declare."""
    labels = LabelSet(str(folder), "YOLO", [])
    if not options.classes:
        labels.classes, source = class_names.find(folder, options.encoding)
        if source:
            labels.notes.append(f"Class names come from {source.name}.")
    settings = _settings_around(folder, options)
    _read_rows(labels, folder, names, options, settings)
    if settings and any(_nested(folder, declared) for declared in settings.folders()):
        # The user chose this folder, so it is no fault if other parts of the set are not here.
        _declare_splits(labels, settings, [split for split, files in settings.splits.items() if files.images])
    return labels


def _settings_around(folder: Path, options: ReaderOptions) -> DataSettings | None:
    try:
        return yolo_settings.find(folder, options.encoding)
    except InputError:
        if options.classes:  # which is what the error would ask for
            return None
        raise


def _nested(folder: Path, other: Path) -> bool:
    folder, other = folder.resolve(), other.resolve()
    return folder.is_relative_to(other) or other.is_relative_to(folder)


def _declared_label_files(settings: DataSettings) -> list[str]:
    """The files in the splits' folders, and in those of a split that the settings leave out or misplace."""
    root = settings.root
    folders = settings.folders()
    if folders:
        found = {split for split, files in settings.splits.items() if files.folders}
        others = [name for name, split in SPLITS.items() if split not in found]
        folders += [home / name for home in (root, root / "labels") for name in others if (home / name).is_dir()]
    prefixes = {folder: yolo_settings.path_from(root, folder) for folder in folders}
    return sorted({prefix + name for folder, prefix in prefixes.items() for name in label_files(folder)})


def _declare_splits(labels: LabelSet, settings: DataSettings, splits: Sequence[str]) -> None:
    labels.splits = {split: settings.splits[split].images for split in splits}
    if "train" in splits and (folders := settings.splits["train"].folders) and labels.splits["train"]:
        labels.training = TrainingSet(Path(os.path.commonpath(folders)), settings.path)


def _read_rows(
    labels: LabelSet, folder: Path, names: Sequence[str], options: ReaderOptions, settings: DataSettings | None
) -> None:
    files = {name: text_rows.read(folder / name, options.encoding) for name in names}
    files = {name: rows for name, rows in files.items() if not _lists_images(rows)}
    rows = [row for own in files.values() for row in own]
    named = bool(rows) and _starts_with_name(rows[0])
    if named:
        labels.format = named_rows.FORMAT
        regions = named_rows.regions(rows)
    else:
        labels.numbered = not labels.classes
        regions = yolo_rows.regions(
            rows,
            labels,
            class_count=settings.class_count if settings else None,
            keypoint_values=settings.keypoint_values if settings else 0,
            as_is=options.as_is,
        )
    remaining = iter(regions)
    for name, own in files.items():
        labels.entries.append(Entry(name[: -len(".txt")], list(islice(remaining, len(own))), relative=not named))


def _lists_images(rows: Sequence[TextRow]) -> bool:
    return bool(rows) and rows[0].cells[-1].lower().endswith(tuple(image_files.SUFFIXES))


def _starts_with_name(row: TextRow) -> bool:
    return len(row.cells) > 1 and any(letter.isalpha() for letter in row.cells[0]) and number(row.cells[0]) is None
