"""Which splits the images belong to, and which of the images are to be judged."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from flawlens.errors import InputError
from flawlens.imaging.names import SPLITS, Index, Name
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.words import count, listing

#: The splits of one image. It may be in several, as where val and test are one folder.
Splits: TypeAlias = frozenset[str]

NO_SPLIT: Splits = frozenset()
TRAIN = "train"


def usual_name(split: str) -> str:
    """`val` for `Validation` and the like."""
    plain = split.strip().casefold()
    return SPLITS.get(plain, plain)


def declared(truth: LabelSet, index: Index) -> list[Splits]:
    """The splits that the truth's files put each name of an index in."""
    members = [(usual_name(split), Name.of(text)) for split, texts in truth.splits.items() for text in texts]
    claims: dict[int, dict[int, Name]] = defaultdict(dict)
    for number, (_, name) in enumerate(members):
        for place in index.candidates(name):
            claims[place][number] = name
    found = [NO_SPLIT] * len(index.names)
    for place, rivals in claims.items():
        found[place] = frozenset(members[number][0] for number in index.closest(rivals, place))
    return found


def completed(known: Sequence[Splits], truth: LabelSet, index: Index, true: Mapping[int, list[Entry]]) -> list[Splits]:
    """The declared splits and, for the other images, that of their own folder or of their labels'."""
    listed = {usual_name(split) for split, texts in truth.splits.items() if texts}
    found = list(known)
    for place, name in enumerate(index.names):
        if not known[place]:
            label_splits = (Name.of(entry.title).split for entry in true.get(place, []))
            split = name.split or index.home.split or next(label_splits, None)
            if split and split not in listed:
                found[place] = frozenset({split})
    return found


def judged_as(splits: Splits) -> Splits:
    """An image that is in train and in val is judged as val."""
    return splits - {TRAIN} or splits


def wanted(options: ReaderOptions) -> Splits:
    return frozenset(usual_name(split) for split in (options.split or "").split(",") if split.strip())


class Scope:
    """The images to judge, narrowed split by split. Each narrowing is recorded in the account."""

    def __init__(self, texts: Sequence[str], splits: Sequence[Splits], truth: LabelSet, account: Account) -> None:
        self.places = list(range(len(texts)))
        self._texts = texts
        self._splits = splits
        self._truth = truth
        self._account = account

    def keep_only(self, chosen: Splits) -> None:
        present = NO_SPLIT.union(*self._splits)
        if missing := chosen - present:
            others = f"They have {listing(sorted(present))}" if present else "They have no splits, so leave it out"
            raise InputError(f"--split: the images and {self._truth.where} have no {listing(missing)} split. {others}.")
        others_places = [place for place in self.places if chosen.isdisjoint(self._splits[place])]
        self._drop(others_places, f"outside --split {','.join(sorted(chosen))}", warning=False)

    def drop_unlabelled_splits(self, true: Collection[int]) -> None:
        """A split with no label at all was not labelled yet, and is not all good."""
        groups = self._groups_without(true)
        self._drop_groups(groups, "labels")

    def drop_unpredicted_splits(self, true: Mapping[int, list[Entry]], predicted: Collection[int], as_is: bool) -> None:
        """Models are seldom run on their training images. Of another split, no file tells whether it was run."""
        groups = self._groups_without(predicted)
        flawed = {place for place, entries in true.items() if any(entry.regions for entry in entries)}
        doubtful = [splits for splits, places in groups.items() if splits - {TRAIN} and flawed.intersection(places)]
        if doubtful and not as_is:
            covered = ",".join(_judged_names(self._splits[place] for place in predicted))
            choice = f"add --split {covered}" if covered else "give only the other images and labels"
            raise InputError(
                f"The {listing(_judged_names(doubtful))} split has defects but not one prediction. If the model was "
                f"not run on it, {choice}. If it found nothing there, add --as-is."
            )
        self._drop_groups({splits: groups[splits] for splits in groups if splits not in doubtful}, "predictions")
        if not as_is:
            self._require_known_splits(flawed.difference(predicted))

    def require_predictions(self, predicted: Collection[int]) -> None:
        """Predictions that all lie outside the splits to judge are another split's."""
        if predicted and set(predicted).isdisjoint(self.places):
            covered = listing(_judged_names(self._splits[place] for place in predicted)) or "other"
            raise InputError(
                f"Every prediction is for the {covered} images, which are outside --split or have no labels. Give the "
                "labels and the split that go with them or, if the model found nothing in the others, add --as-is."
            )

    def _require_known_splits(self, unpredicted: set[int]) -> None:
        unfound = [split for split, texts in self._truth.splits.items() if not texts]
        unplaced = [self._texts[place] for place in self.places if place in unpredicted and not self._splits[place]]
        if unfound and unplaced:
            raise InputError(
                f"{self._truth.where}: the images that it declares for {listing(unfound)} were not found, so nothing "
                f"tells whether the model was run on {count(len(unplaced), 'image')} with defects and no prediction "
                f"({listing(unplaced, 2)}). Mend those paths, or add --as-is to count them as missed."
            )

    def _groups_without(self, covered: Collection[int]) -> dict[Splits, list[int]]:
        """The images of each split that has none of these, if another split has some."""
        groups = defaultdict(list)
        for place in self.places:
            groups[self._splits[place]].append(place)
        bare = {splits: places for splits, places in groups.items() if not any(place in covered for place in places)}
        if len(bare) == len(groups):
            return {}
        all_declared = self._truth.splits and all(self._truth.splits.values())
        if not all_declared:  # then an image in no split may belong to any
            bare.pop(NO_SPLIT, None)
        return bare

    def _drop_groups(self, groups: Mapping[Splits, list[int]], lacking: str) -> None:
        for splits, places in groups.items():
            owner = f"of a split with no {lacking} at all ({listing(sorted(splits))})"
            expected = splits == {TRAIN} and lacking == "predictions"
            self._drop(places, owner if splits else f"in no split and with no {lacking}", warning=not expected)

    def _drop(self, places: list[int], reason: str, *, warning: bool) -> None:
        self._account.name([self._texts[place] for place in places], "image", f"{reason}, left out", warning)
        dropped = set(places)
        self.places = [place for place in self.places if place not in dropped]


def _judged_names(groups: Iterable[Splits]) -> list[str]:
    return sorted({split for splits in groups for split in judged_as(splits)})
