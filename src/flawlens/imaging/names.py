"""Finding the image that a name in a label file or a table means."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from flawlens.errors import InputError
from flawlens.imaging.image_files import PICTURE_SUFFIXES
from flawlens.words import listing

#: What tools call the folders of the three splits.
SPLITS = {
    **dict.fromkeys(("train", "training", "train2014", "train2017", "obj_train_data", "train_images"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "val2014", "val2017"), "val"),
    **dict.fromkeys(("obj_valid_data", "obj_validation_data", "val_images", "valid_images"), "val"),
    **dict.fromkeys(("test", "testing", "test2014", "test2017", "obj_test_data", "test_images"), "test"),
}
_SPLIT_DEPTH = 3  # as in val/images/lot; a folder called test that is further out is somebody's workplace


class Likeness(NamedTuple):
    """How alike two names are. Each field counts for more than all that follow it."""

    same_split: bool
    same_inner_folders: int
    shared_folders: int
    same_suffix: bool
    same_case: bool


class Name(NamedTuple):
    """A file name as people's tools vary it: folders, stem and extension apart, and in one case."""

    folders: tuple[str, ...]
    split: str | None  #: train, val or test, if the innermost folders say so
    stem: str
    suffix: str
    written: str

    @classmethod
    def of(cls, text: str) -> "Name":
        path, slash, written = unicodedata.normalize("NFKC", text.strip()).replace("\\", "/").rpartition("/")
        folders, split = _folders_and_split(path + slash)
        stem, suffix = _without_suffix(written.casefold())
        return cls(folders, split, stem, suffix, written)

    def as_stem(self) -> "Name":
        """The name if what looks like its extension is part of its stem, as `a.png` is of `a.png.jpg`."""
        return self._replace(stem=self.written.casefold(), suffix="")

    def likeness(self, other: "Name", around: tuple[str, ...] = ()) -> Likeness:
        """`around` are the folders that the other name is relative to."""
        inner, shared = _common_folders(self.folders, around + other.folders)
        return Likeness(
            same_split=self.split == other.split,
            same_inner_folders=inner,
            shared_folders=shared,
            same_suffix=self.suffix == other.suffix,
            same_case=self.written[: len(self.stem)] == other.written[: len(other.stem)],
        )


def _without_suffix(name: str) -> tuple[str, str]:
    stem, dot, suffix = name.rpartition(".")
    return (stem, suffix) if dot + suffix in PICTURE_SUFFIXES else (name, "")


def _shortened(stem: str) -> str:
    """Programs and spreadsheets drop a number's leading zeros, and both extensions of a converted picture."""
    return str(int(stem)) if stem.isdecimal() else _without_suffix(stem)[0]


@lru_cache(maxsize=1024)
def _folders_and_split(path: str) -> tuple[tuple[str, ...], str | None]:
    folders = tuple(path.casefold().split("/")[:-1])
    splits = (SPLITS[folder] for folder in reversed(folders[-_SPLIT_DEPTH:]) if folder in SPLITS)
    return folders, next(splits, None)


@lru_cache(maxsize=1024)
def _common_folders(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[int, int]:
    """How many folders two paths end in alike, and how many they share anywhere."""
    inner = 0
    while inner < min(len(ours), len(theirs)) and ours[-1 - inner] == theirs[-1 - inner]:
        inner += 1
    return inner, len(set(ours) & set(theirs))


class Index:
    """A set of images to look names up in. Each is known by its place in the set."""

    def __init__(self, names: Iterable[str], home: Sequence[str] = ()) -> None:
        """`home` holds the innermost folders of the path that the names are relative to."""
        self.texts = list(names)
        self.names = [Name.of(text) for text in self.texts]
        self.home = Name.of("/".join((*home, "")))
        self.preferred: Collection[int] = ()  #: the images to take, where a name fits several equally well
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._by_shortened_stem: dict[str, list[int]] = defaultdict(list)
        for place, name in enumerate(self.names):
            self._by_stem[name.stem].append(place)
            shortened = _shortened(name.stem)
            if shortened != name.stem:
                self._by_shortened_stem[shortened].append(place)

    def has_stem(self, stem: str) -> bool:
        return stem in self._by_stem

    def candidates(self, name: Name) -> list[int]:
        """The images that fit a name best. One in another split's folder does not fit."""
        places = self._same_stem(name)
        if split := name.split:
            places = [place for place in places if self.names[place].split in (None, split)]
        if len(places) < 2:
            return places
        ranks = {place: (self._closeness(name, place), place in self.preferred) for place in places}
        best = max(ranks.values())
        return [place for place in places if ranks[place] == best]

    def closest(self, rivals: Mapping[int, Name], place: int) -> list[int]:
        """Among numbered names that all fit one image, those that fit it best."""
        if len(rivals) == 1:
            return list(rivals)
        ranks = {number: self._closeness(name, place) for number, name in rivals.items()}
        best = max(ranks.values())
        return [number for number, rank in ranks.items() if rank == best]

    def _closeness(self, name: Name, place: int) -> tuple[bool, Likeness]:
        image = self.names[place]
        return name.stem == image.stem, name.likeness(image, self.home.folders)

    def find(self, text: str, where: str) -> int | None:
        return self.place_of(Name.of(text), where)

    def place_of(self, name: Name, where: str) -> int | None:
        places = self.candidates(name)
        if len(places) > 1:
            rivals = listing((self.texts[place] for place in places), 3)
            text = "/".join((*name.folders, name.written))
            across_splits = len({self.names[place].split for place in places}) > 1
            remedy = "Give its folder, or a narrower IMAGES" + (", or --split" if across_splits else "")
            raise InputError(f"{where}: '{text}' could be any of {rivals}. {remedy}.")
        return places[0] if places else None

    def _same_stem(self, name: Name) -> list[int]:
        """The images of a stem as it is written, or else with an extension more or less."""
        places = self._by_stem.get(name.stem, [])
        longer = self._by_stem.get(name.written.casefold()) if name.suffix else None
        if longer and all(self.names[place].suffix != name.suffix for place in places):
            return longer
        if places or (name.suffix and name.stem.isdecimal()):  # with its extension, a number keeps its zeros
            return places
        return self._by_shortened_stem.get(name.stem) or self._by_stem.get(_without_suffix(name.stem)[0], [])
