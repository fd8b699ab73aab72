"""Finding the image that each entry of a label file describes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from flawlens.errors import InputError
from flawlens.imaging.names import SPLITS, Index, Name
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.labels.splits import NO_SPLIT, Splits, judged_as
from flawlens.words import listing

#: What Label Studio puts before the name of a file that it stores or downloads.
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)(?=.)")
#: Folders whose names say what they hold, and not which lot.
_PLAIN_FOLDERS = {"", "images", "image", "imgs", "img", "jpegimages", "data", "..", ".", *SPLITS}
_BOXES_TRIED = 20  # of each image, to tell ids from numbered files


@dataclass(kw_only=True)
class Attachment:
    """Where the entries of one set of labels went."""

    by_image: dict[int, list[Entry]] = field(default_factory=dict)
    elsewhere: list[Entry] = field(default_factory=list)  #: those of another split or lot than the images
    strays: list[Entry] = field(default_factory=list)  #: those for which nothing explains that they have no image

    @property
    def unjoined(self) -> list[Entry]:
        return [*self.strays, *self.elsewhere]


def attach_truth(truth: LabelSet, index: Index, image_splits: Sequence[Splits], splits: Sequence[Splits]) -> Attachment:
    """The images and the truth's entries each come with the splits that they are declared to be in."""
    names = _names(truth, index)
    others = _OtherImages(index, names, image_splits)
    places = []
    for entry, name, entry_splits in zip(truth.entries, names, splits, strict=True):
        place = _by_name(entry, name, index, truth.where)
        places.append(None if others.include(name, entry_splits, place) else place)
    return _gather(truth, index, names, places, lambda number: others.include(names[number], splits[number], None))


def attach_predictions(predictions: LabelSet, index: Index, truth: LabelSet, true: Attachment) -> Attachment:
    """Predictions go by their images' names or, without any, by the truth's ids."""
    names = _names(predictions, index)
    others = _OtherImages(index, names, ())
    place_of_id = {str(entry.id): place for place, entries in true.by_image.items() for entry in entries}
    by_id = _goes_by_id(predictions, index, truth, true.by_image, place_of_id)
    absent = Index(entry.title for entry in true.unjoined)
    absent_ids = {str(entry.id) for entry in true.unjoined}
    places = []
    for entry, name in zip(predictions.entries, names, strict=True):
        if entry.name is None and by_id:
            places.append(place_of_id.get(str(entry.id)))
        else:
            place = _by_name(entry, name, index, predictions.where)
            places.append(None if others.include(name, NO_SPLIT, place) else place)

    def is_elsewhere(number: int) -> bool:
        entry, name = predictions.entries[number], names[number]
        if entry.name is None and by_id:
            return str(entry.id) in absent_ids
        return others.include(name, NO_SPLIT, None) or bool(absent.candidates(name))

    return _gather(predictions, index, names, places, is_elsewhere)


def unknown_titles(predictions: LabelSet, index: Index) -> list[str]:
    """The images that predictions name, and the index does not hold."""
    names = _names(predictions, index)
    others = _OtherImages(index, names, ())
    titles = (
        entry.title
        for entry, name in zip(predictions.entries, names, strict=True)
        if all(others.include(name, NO_SPLIT, place) for place in index.candidates(name))
    )
    return list(dict.fromkeys(titles))


def _names(labels: LabelSet, index: Index) -> list[Name]:
    """The entries' names, spelled as the images are."""
    names = [Name.of(entry.title) for entry in labels.entries]
    if not all(name.suffix for name in names):  # they are stems, even those that end like a picture
        names = [name.as_stem() if name.suffix and index.has_stem(name.written.casefold()) else name for name in names]
    prefixes = {name: found[0] for name in names if (found := _UPLOAD_PREFIX.match(name.written))}
    # A date or a lot's number looks the same. But each upload draws its own prefix, which no original has.
    if len(set(prefixes.values())) < len(prefixes) or any(map(index.candidates, prefixes)):
        return names
    return [_without(prefixes[name], name) if name in prefixes else name for name in names]


def _without(prefix: str, name: Name) -> Name:
    return Name.of(name.written.removeprefix(prefix))._replace(folders=name.folders, split=name.split)


def _by_name(entry: Entry, name: Name, index: Index, where: str) -> int | None:
    place = index.place_of(name, where)
    for alias in entry.aliases:
        if place is None:
            place = index.find(alias, where)
    return place


class _OtherImages:
    """Tells the labels of another split or lot. Numbering starts again in each, so there a stem means nothing."""

    def __init__(self, index: Index, names: Sequence[Name], image_splits: Sequence[Splits]) -> None:
        self._image_splits = list(map(judged_as, image_splits))
        self._all_declared = NO_SPLIT.union(*self._image_splits)
        self._lots = [(index.home.folders + name.folders)[-1:] for name in index.names]
        self._image_folders = {folder for name in index.names for folder in name.folders}.union(*self._lots)
        self._stems_repeat = len({name.stem for name in index.names}) < len(index.names)
        label_folders = {folder for name in names for folder in name.folders}
        self._sorted_lots = {lot for lot in set(self._lots) if label_folders.intersection(lot) - _PLAIN_FOLDERS}
        self._all_sorted = self._sorted_lots.issuperset(self._lots)
        # Some tools file every label under train, so the images' own folder counts only if labels name it too.
        home_split = {index.home.split} & {name.split for name in names}
        self._folder_splits = ({name.split for name in index.names} - {None}) or home_split - {None}

    def include(self, name: Name, splits: Splits, place: int | None) -> bool:
        """Whether a name belongs elsewhere than with the image at this place, or with any if there is no place."""
        image_splits = self._all_declared if place is None or not splits else self._image_splits[place]
        if splits and image_splits and judged_as(splits).isdisjoint(image_splits):
            return True
        if not name.folders:
            return False
        if name.split and self._folder_splits and name.split not in self._folder_splits:
            return True
        if name.folders[-1] in self._image_folders and not self._stems_repeat:
            return False  # the folders may be classes, on which the two sides need not agree
        if place is None:
            return self._all_sorted and self._image_folders.isdisjoint(set(name.folders) - _PLAIN_FOLDERS)
        return self._lots[place] in self._sorted_lots and self._lots[place][0] not in name.folders


def _gather(
    labels: LabelSet,
    index: Index,
    names: Sequence[Name],
    places: Sequence[int | None],
    is_elsewhere: Callable[[int], bool],
) -> Attachment:
    """Of two entries that claim one image, the closer name wins."""
    claims = defaultdict(list)
    for number, place in enumerate(places):
        if place is not None:
            claims[place].append(number)
    attachment = Attachment()
    joined = set()
    for place, rivals in claims.items():
        winners = index.closest({number: names[number] for number in rivals}, place)
        attachment.by_image[place] = [labels.entries[number] for number in winners]
        joined.update(winners)
        if len(winners) > 1 and not labels.layered:
            titles = listing(dict.fromkeys(labels.entries[number].title for number in winners), 3)
            raise InputError(
                f"{labels.where}: {index.texts[place]} is labelled {len(winners):,} times, as {titles}. Keep one."
            )
    for number, entry in enumerate(labels.entries):
        if number not in joined:
            (attachment.elsewhere if is_elsewhere(number) else attachment.strays).append(entry)
    if labels.entries and not joined:
        titles = listing((entry.title for entry in labels.entries), 2)
        raise InputError(
            f"{labels.where}: none of its images ({titles}) is among those to evaluate "
            f"({listing(index.texts, 2)}). Are these the labels of another split, or ids from another file?"
        )
    return attachment


def _goes_by_id(
    predictions: LabelSet, index: Index, truth: LabelSet, true: Mapping[int, list[Entry]], place_of_id: dict[str, int]
) -> bool:
    """Predictions without file names go by the truth's ids, unless more of them are the stems of images."""
    nameless = [entry for entry in predictions.entries if entry.name is None]
    ids = {str(entry.id) for entry in truth.entries}
    places_by_stem = [index.candidates(Name.of(entry.title)) for entry in nameless]
    as_ids = sum(entry.title in ids for entry in nameless)
    as_stems = sum(map(bool, places_by_stem))
    if as_ids != as_stems:
        return as_ids > as_stems
    lead = 0  # the numbers fit both ways, so the boxes decide
    for entry, places in zip(nameless, places_by_stem, strict=True):
        if entry.title in place_of_id:
            lead += _hits(entry, true[place_of_id[entry.title]])
        if places:
            lead -= _hits(entry, true.get(places[0], []))
    return lead >= 0


def _hits(entry: Entry, truth: Iterable[Entry]) -> int:
    """How many of an entry's first boxes have their centre inside a true box."""
    predicted = [region.box for region in entry.regions[:_BOXES_TRIED] if region.box]
    centres = [(x + width / 2, y + height / 2) for x, y, width, height in predicted]
    boxes = [region.box for true_entry in truth for region in true_entry.regions if region.box]
    return sum(
        any(left <= x <= left + width and top <= y <= top + height for left, top, width, height in boxes)
        for x, y in centres
    )
