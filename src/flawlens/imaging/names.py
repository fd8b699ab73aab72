"""Finding the image that a name in a label file or a table means."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from flawlens.errors import InputError
from flawlens.imaging.decoding import SUFFIXES
from flawlens.words import listing

SPLITS = {
    **dict.fromkeys(("train", "training", "train2017", "obj_train_data"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "val2017", "obj_valid_data", "obj_validation_data"), "val"),
    **dict.fromkeys(("test", "testing", "test2017", "obj_test_data"), "test"),
}


_PLAIN = ("", "images", "image", "imgs", "img", "jpegimages", "data", "..", ".")


class Name(NamedTuple):
    """A file name as people's tools vary it: folders, stem and extension apart, and in one case."""

    folders: tuple[str, ...]
    stem: str
    suffix: str
    written: str

    @classmethod
    def of(cls, text: str) -> "Name":
        *folders, written = unicodedata.normalize("NFKC", text.strip()).replace("\\", "/").split("/")
        stem, dot, suffix = written.casefold().rpartition(".")
        if dot + suffix not in SUFFIXES:
            stem, suffix = stem + dot + suffix, ""
        return cls(tuple(folder.casefold() for folder in folders), stem, suffix, written)

    @property
    def split(self) -> str | None:
        """Train, val or test, if the innermost folders say so."""
        return next((SPLITS[folder] for folder in self.folders[:-4:-1] if folder in SPLITS), None)

    def likeness(self, other: "Name") -> tuple[int, ...]:
        pairs = zip(self.folders[::-1], other.folders[::-1], strict=False)
        ending = next((at for at, (a, b) in enumerate([*pairs, (0, 1)]) if a != b))
        shared = len(set(self.folders) & set(other.folders))
        same_case = self.written[: len(self.stem)] == other.written[: len(other.stem)]
        return self.split == other.split, ending, shared, self.suffix == other.suffix, same_case


class Index:
    """A set of images to look names up in."""

    def __init__(self, names: Iterable[str], home: str = "") -> None:
        """`home` is the name of the folder that the names are relative to."""
        self.texts = list(names)
        self.preferred: set[str | None] = set()  #: the splits to take, where a name fits several
        self.names = [Name.of(text) for text in self.texts]
        self._homes = [name.folders[-1] if name.folders else home.casefold() for name in self.names]
        self._folders = {folder for name in self.names for folder in name.folders} | set(self._homes)
        self._places: dict[str | int, list[int]] = defaultdict(list)
        for at, name in enumerate(self.names):
            self._places[name.stem].append(at)
            if name.stem.isdecimal():  # programs and spreadsheets drop leading zeros
                self._places[int(name.stem)].append(at)

    def candidates(self, name: Name) -> list[int]:
        """The images that fit a name best. One in another split does not fit."""
        places = self._places.get(name.stem)
        if not places and name.stem.isdecimal() and not name.suffix and name.stem == str(int(name.stem)):
            places = self._places.get(int(name.stem))
        places = [at for at in places or () if name.split is None or self.names[at].split in (None, name.split)]
        if len(places) < 2:
            return places
        scores = [(*name.likeness(self.names[at]), self.names[at].split in self.preferred) for at in places]
        best = max(scores)
        return [at for at, score in zip(places, scores, strict=True) if score == best]

    def foreign(self, name: Name, at: int, folders: set[str]) -> bool:
        """Whether labels that are sorted into `folders` have one for this image, and this name is from another.

        Numbering starts again in each lot's folder, so there an equal stem means nothing.
        """
        home = self._homes[at]
        if home not in folders or home in _PLAIN or home in SPLITS or home in name.folders or not name.folders:
            return False
        return name.folders[-1] not in self._folders

    def find(self, text: str, where: str) -> int | None:
        places = self.candidates(Name.of(text))
        if len(places) > 1:
            rivals = listing((self.texts[at] for at in places), 3)
            raise InputError(f"{where}: '{text}' could be any of {rivals}. Give its folder, or a narrower IMAGES.")
        return places[0] if places else None
