"""Telling the format of a folder of labels, and making one set of its files."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from flawlens import output
from flawlens.errors import InputError, reading
from flawlens.imaging import image_files
from flawlens.labels.formats import mask_folder, rows, yolo
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.labels.sources import files
from flawlens.labels.sources.split_lists import folder_of
from flawlens.labels.sources.unknown import FORMATS, UnknownFormatError
from flawlens.options import ReaderOptions
from flawlens.runtime.parallel import Workers
from flawlens.words import listing

_DOCUMENTS = frozenset({".json", ".xml"})
_TABLES = frozenset({".csv"})
_BLANK_BYTES = 128
_BLANK_TABLE = re.compile(rb"([a-z_,]*confidence[a-z_,]*)?")  # nothing, or a header alone
_UNSEEN_BYTES = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # white space and byte-order marks, in UTF-8 and UTF-16


def read(folder: Path, options: ReaderOptions, workers: Workers, predicted: bool) -> LabelSet:
    """Label files come first, then tables, which may as well be metadata, and then pictures, as masks."""
    found, unknown = _read_files(folder, _DOCUMENTS, options, predicted)
    if names := yolo.label_files(folder):
        found.insert(0, yolo.read(folder, names, options))
    if not found:
        found, unknown_tables = _read_files(folder, _TABLES, options, predicted)
        unknown += unknown_tables
    if len(found) > 1:
        formats = listing(labels.format for labels in found)
        raise InputError(f"{folder}: it holds labels as {formats}. Give the file or subfolder of one of them.")
    if found:
        found[0].skipped["files that hold no labels"] += len(unknown)
        return found[0]
    if names := image_files.files(folder, mask_folder.SUFFIXES):
        return mask_folder.read(folder, names, options, workers, predicted=predicted)
    if unknown:
        raise unknown[0]
    if any(PurePosixPath(name).name != "classes.txt" for name in image_files.files(folder, None)):
        raise InputError(f"{folder}: it holds no labels in a known format ({FORMATS}).")
    return LabelSet(str(folder), "empty folder", [])


def _read_files(
    folder: Path, suffixes: frozenset[str], options: ReaderOptions, predicted: bool
) -> tuple[list[LabelSet], list[UnknownFormatError]]:
    """A set for each format among such files, and why the other files were not read."""
    by_format: dict[str, dict[str, LabelSet]] = defaultdict(dict)
    unknown = []
    blank = []
    for name in image_files.files(folder, suffixes):
        if output.is_report_file(folder / name):  # --out may lie among the labels
            continue
        try:
            labels = _read_unless_blank(folder / name, options, predicted)
        except UnknownFormatError as error:
            unknown.append(error)
            continue
        if labels is None:
            blank.append(name)
        else:
            by_format[labels.format][name] = labels
    if blank and not unknown and not by_format:
        return [LabelSet(str(folder), "empty folder", [])], []
    if rows.OF_ONE_IMAGE in by_format:
        for name in blank:
            entry = Entry(PurePosixPath(name).stem, [])
            by_format[rows.OF_ONE_IMAGE][name] = LabelSet(name, rows.OF_ONE_IMAGE, [entry])
    else:
        unknown += [UnknownFormatError(f"{folder / name}: the file is empty.") for name in blank]
    return [_merge(folder, sets) for sets in by_format.values()], unknown


def _read_unless_blank(path: Path, options: ReaderOptions, predicted: bool) -> LabelSet | None:
    """None for what Ultralytics writes for an image on which it found nothing: an empty list or an empty table."""
    with reading(path):
        is_short_table = path.suffix.lower() in _TABLES and path.stat().st_size <= _BLANK_BYTES
        if is_short_table and _BLANK_TABLE.fullmatch(path.read_bytes().translate(None, _UNSEEN_BYTES)):
            return None
    labels = files.read(path, options, predicted)
    return None if labels.format == "COCO results" and not labels.entries else labels


def _merge(folder: Path, sets: dict[str, LabelSet]) -> LabelSet:
    """The label files of a folder as one set, each file's images under that file's own subfolder."""
    parts = list(sets.values())
    whole = replace(parts[0], where=str(folder), entries=[], skipped=Counter(), strokes=0, notes=[], splits={})
    whole.classes = _shared_classes(parts)
    whole.some_classes = any(labels.some_classes for labels in parts)
    whole.numbered = any(labels.numbered for labels in parts)
    if any(not labels.numbered and labels.labels() for labels in parts):
        whole.numbered = False
    for name, labels in sets.items():
        home = folder_of(name, labels)
        for entry in labels.entries:
            if entry.name and len(sets) > 1:
                entry.name = str(home / entry.name)
                entry.id = None  # each file numbers its images afresh
        whole.entries += labels.entries
        whole.skipped += labels.skipped
        whole.strokes += labels.strokes
        for split, members in labels.splits.items():
            whole.splits.setdefault(split, []).extend(members)
        for note in labels.notes:
            whole.note_once(note)
    return whole


def _shared_classes(parts: list[LabelSet]) -> dict[int, str]:
    """The names of the class ids; none if the files disagree about one."""
    pairs = {pair for labels in parts for pair in labels.classes.items()}
    classes = dict(sorted(pairs))
    return classes if len(classes) == len(pairs) else {}
