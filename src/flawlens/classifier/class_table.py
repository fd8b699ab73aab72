"""Each image's class from Roboflow's `_classes.csv`, which lies beside the images or is given as their metadata."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from flawlens.errors import InputError
from flawlens.imaging import image_files
from flawlens.imaging.names import Index
from flawlens.labels.formats import class_columns
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.recognise import read_labels
from flawlens.labels.sources.unknown import UnknownFormatError
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.words import listing

#: The classes that are marked for each image, by its name.
Marks: TypeAlias = dict[str, list[str]]

_GOOD = "good"


def is_one(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).name.lower() == class_columns.FILE_NAME


def find(images: object, metadata: object, options: ReaderOptions) -> Marks:
    """The marks in the table that is given, or else in those that lie among the images."""
    if is_one(metadata):
        return _read(Path(str(metadata)), PurePosixPath(), options)
    if not isinstance(images, str | Path) or not Path(images).is_dir():
        return {}
    marks = {}
    for name in filter(is_one, image_files.files(Path(images), frozenset({".csv"}))):
        with suppress(UnknownFormatError):  # Roboflow gives the legend of its masks the same name
            marks.update(_read(Path(images) / name, PurePosixPath(name).parent, options))
    return marks


def _read(path: Path, folder: PurePosixPath, options: ReaderOptions) -> Marks:
    entries = read_labels(path, options).entries
    return {str(folder / entry.title): [region.label for region in entry.regions] for entry in entries}


def classes_of(names: Sequence[str], marks: Marks, classes: Sequence[str], account: Account) -> list[str | None]:
    """The class of each of these images; None where the table lacks it. An image with no mark is good."""
    several = [name for name, marked in marks.items() if len(marked) > 1]
    if several:
        raise InputError(
            f"{class_columns.FILE_NAME} gives several classes for {listing(several, 3)}, and a classifier gives one. "
            "Keep one for each image, or give a column of classes with --metadata and --label."
        )
    good = next(filter(sounds_good, classes), _GOOD)
    index = Index(names)
    written: list[str | None] = [None] * len(names)
    lost = []
    for name, marked in marks.items():
        place = index.find(name, class_columns.FILE_NAME)
        if place is None:
            lost.append(name)
        else:
            written[place] = marked[0] if marked else good
    if len(lost) == len(marks):
        raise InputError(f"{class_columns.FILE_NAME}: none of its images ({listing(lost, 2)}) is among those given.")
    account.name(lost, "image", f"of {class_columns.FILE_NAME} that did not join")
    return written
