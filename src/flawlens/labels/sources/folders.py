"""Telling the format of a folder of labels, and making one set of its files."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from flawlens import output
from flawlens.errors import InputError
from flawlens.imaging import image_files
from flawlens.labels.formats import mask_folder, yolo
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources import files
from flawlens.labels.sources.unknown import FORMATS, UnknownFormatError
from flawlens.options import ReaderOptions
from flawlens.runtime.parallel import Workers
from flawlens.words import listing

_DOCUMENTS = frozenset({".json", ".xml"})
_TABLES = frozenset({".csv"})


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
    for name in image_files.files(folder, suffixes):
        if output.is_report_file(folder / name):  # --out may lie among the labels
            continue
        try:
            labels = files.read(folder / name, options, predicted)
        except UnknownFormatError as error:
            unknown.append(error)
        else:
            by_format[labels.format][name] = labels
    return [_merge(folder, sets) for sets in by_format.values()], unknown


def _merge(folder: Path, sets: dict[str, LabelSet]) -> LabelSet:
    """The label files of a folder as one set, each file's images under that file's own subfolder."""
    first = next(iter(sets.values()))
    whole = LabelSet(str(folder), first.format, [], numbered=first.numbered, lists_good=first.lists_good)
    whole.classes = first.classes if all(labels.classes == first.classes for labels in sets.values()) else {}
    whole.parents = first.parents
    for name, labels in sets.items():
        for entry in labels.entries:
            if entry.name and len(sets) > 1:
                entry.name = str(PurePosixPath(name).parent / entry.name)
                entry.id = None  # each file numbers its images afresh
        whole.entries += labels.entries
        whole.skipped += labels.skipped
        whole.strokes += labels.strokes
        whole.notes += [note for note in labels.notes if note not in whole.notes]
    return whole
