"""Doubts about a whole image: a bad part with no label, and a class that its copies or a classifier deny."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from flawlens.detection.checking.against_model import WrongClass
from flawlens.detection.checking.evidence import Kind, Suspect
from flawlens.imaging import copies
from flawlens.imaging.samples import Sample
from flawlens.labels.formats.whole_images import CLASS_COLUMNS
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import plain_key
from flawlens.runtime.arrays import Array
from flawlens.tables.clashes import users_name
from flawlens.words import count, percent, plain_name

GOOD = "good"  #: the class of an image with no defect, where the labels have no word for that
BAD = "bad"

_VERDICT_COLUMNS = {*CLASS_COLUMNS, "verdict", "result", "defect", "defecttype", "category", "status", "quality"}
_MOSTLY = 0.7
_MOST_TRIED = 3


@dataclass(frozen=True)
class Empty(Kind):
    name = "empty"
    question = "This part is recorded as bad. Where is its defect?"

    samples: Sequence[Sample]
    metadata: pl.DataFrame  #: a row for each sample

    def find(self) -> Iterator[Suspect]:
        classes = {plain_name(region.label): region.label for sample in self.samples for region in sample.truth}
        for source, values in self._records().items():
            images = defaultdict(list)
            for image, value in enumerate(values):
                if value:
                    images[value].append(image)
            labelled = {
                value: np.mean([bool(self.samples[image].truth) for image in own]) for value, own in images.items()
            }
            sorts_parts = any(
                sounds_good(value) or (not labelled[value] and len(images[value]) > 2) for value in images
            )
            for value, own in images.items():
                named = classes.get(plain_name(value))
                if named or (sorts_parts and labelled[value] >= _MOSTLY and not sounds_good(value)):
                    share = float(labelled[value])
                    why = f"It has no label, but its {source} is {value}, where {percent(share)} have one."
                    score = 0.5 + 0.45 * share
                    yield from (
                        Suspect(image, score, why, suggested=named) for image in own if not self.samples[image].truth
                    )

    def _records(self) -> dict[str, list[str | None]]:
        """Each image's value in all that may say whether it is bad."""
        records: dict[str, list[str | None]] = {
            "folder": [PurePosixPath(sample.name).parent.name for sample in self.samples]
        }
        for column in self.metadata:
            title = users_name(column.name)
            if plain_key(title) in _VERDICT_COLUMNS:
                records[title] = column.cast(pl.String).to_list()
        return records


@dataclass(frozen=True)
class Inconsistent(Kind):
    name = "inconsistent"
    question = "Other shots of the same thing are labelled otherwise. Which is right?"

    samples: Sequence[Sample]
    shots: Array  #: numbers the sets of repeat shots and copies
    pictures: copies.Pictures

    def find(self) -> Iterator[Suspect]:
        sets: dict[int, dict[int, str | None]] = defaultdict(dict)
        for image, sample in enumerate(self.samples):
            classes = {region.label for region in sample.truth} or {GOOD}
            sets[self.shots[image]][image] = classes.pop() if len(classes) == 1 else None
        for class_of in sets.values():
            if None in class_of.values():  # with several classes in a picture, there is no one to compare
                continue
            votes = Counter(class_of.values())
            for image, own in class_of.items() if len(votes) > 1 else ():
                other = max((name for name in votes if name != own), key=votes.__getitem__)
                shots = [shot for shot, name in class_of.items() if name == other]
                if votes[other] >= votes[own] and (example := self._same_as(image, shots)):
                    why = f"It is {own}, but {other} in {count(votes[other], 'shot')} of the same, such as {example}."
                    yield Suspect(image, 0.95 * votes[other] / (len(class_of) - 0.2), why, suggested=other)

    def _same_as(self, image: int, shots: list[int]) -> str | None:
        """A good and a bad part of one design can be alike enough for a group, so take a closer look."""
        copy = next((shot for shot in shots[:_MOST_TRIED] if copies.is_copy(self.pictures, image, shot)), None)
        return None if copy is None else self.samples[copy].name


@dataclass(frozen=True)
class ClassScores(Kind):
    """A classifier's share for each class."""

    name = WrongClass.name
    question = WrongClass.question

    samples: Sequence[Sample]
    shares: Mapping[str, Mapping[str, float]]  #: by image and class

    def find(self) -> Iterator[Suspect]:
        for image, sample in enumerate(self.samples):
            shares = dict(self.shares.get(sample.name, {}))
            label = sample.truth[0].label if sample.truth else GOOD
            if label in shares:
                own = shares.pop(label)
                other = max(shares, key=shares.__getitem__)
                if shares[other] > own / 4:
                    why = f"The model gives {other} {percent(shares[other])}, and {label} {percent(own)}."
                    yield Suspect(image, (1 + shares[other] - own) / 2, why, suggested=other)


@dataclass(frozen=True)
class DefectScores(Kind):
    """One score for each image, on any scale, that rises with the chance of a defect."""

    name = WrongClass.name
    question = WrongClass.question

    samples: Sequence[Sample]
    scores: Mapping[str, float]  #: by image
    good: Collection[str]  #: the classes that pass

    def find(self) -> Iterator[Suspect]:
        images: Array = np.flatnonzero([sample.name in self.scores for sample in self.samples])
        scores = np.array([self.scores[self.samples[image].name] for image in images])
        labels = [{region.label for region in self.samples[image].truth} for image in images]
        bad = np.array([bool(own.difference(self.good)) for own in labels])
        if bad.all() or not bad.any():
            return
        present = set().union(*labels)
        defects = present.difference(self.good)
        yield from _among_others(images[~bad], scores[~bad], scores[bad], "above", _one(defects, BAD))
        yield from _among_others(images[bad], -scores[bad], -scores[~bad], "under", _one(present - defects, GOOD))


def _one(classes: set[str], otherwise: str) -> str:
    return min(classes) if len(classes) == 1 else otherwise


def _among_others(images: Array, scores: Array, others: Array, side: str, other_class: str) -> Iterator[Suspect]:
    """A score is the more suspect, the nearer it comes to the other class's, and the more of those it passes."""
    others = np.sort(others)
    passed = (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / 2 / len(others)
    trust = 1 - 2 * passed.mean()  # 0 for a model that guesses
    gap = max(float(np.median(others) - np.median(scores)), 1e-12)
    way = ((scores - np.median(scores)) / gap).clip(0, 1)
    doubts = trust * (0.7 * way + 0.3 * np.sqrt(passed))
    for image, doubt, share in zip(images.tolist(), doubts.tolist(), passed.tolist(), strict=True):
        why = f"The model scores it toward {other_class}, and {side} {percent(share)} of the images that are."
        yield Suspect(image, doubt, why, suggested=other_class)
