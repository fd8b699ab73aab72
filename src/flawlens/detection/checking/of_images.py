"""Doubts about a whole image: a bad part with no label, and a class that its copies or a classifier deny."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from flawlens.detection.checking.against_model import WrongClass
from flawlens.detection.checking.evidence import Kind, Suspect
from flawlens.imaging.samples import Sample
from flawlens.labels.formats.whole_images import CLASS_COLUMNS
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import plain_key
from flawlens.runtime.arrays import Array
from flawlens.tables.clashes import users_name
from flawlens.words import count, percent, plain_name

GOOD = "good"  #: the class of an image with no defect, where the labels have no word for that

_VERDICT_COLUMNS = {*CLASS_COLUMNS, "verdict", "result", "defect", "defecttype", "category", "status", "quality"}
_MOSTLY = 0.7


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
            labelled = {value: np.mean([bool(self.samples[image].truth) for image in own]) for value, own in images.items()}
            sorts_parts = any(sounds_good(value) or (not labelled[value] and len(images[value]) > 2) for value in images)
            for value, own in images.items():
                named = classes.get(plain_name(value))
                if named or (sorts_parts and labelled[value] >= _MOSTLY and not sounds_good(value)):
                    why = f"It has no label, but its {source} is {value}, where {percent(labelled[value])} have one."
                    score = 0.5 + 0.45 * labelled[value]
                    yield from (Suspect(image, score, why, suggested=named) for image in own if not self.samples[image].truth)

    def _records(self) -> dict[str, list[str | None]]:
        """Each image's value in all that may say whether it is bad."""
        records: dict[str, list[str | None]] = {"folder": [PurePosixPath(sample.name).parent.name for sample in self.samples]}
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

    def find(self) -> Iterator[Suspect]:
        sets = defaultdict(dict)  # type: ignore[var-annotated]
        for image, sample in enumerate(self.samples):
            classes = {region.label for region in sample.truth} or {GOOD}
            sets[self.shots[image]][image] = classes.pop() if len(classes) == 1 else None
        for class_of in sets.values():
            if None in class_of.values():  # with several classes in a picture, there is no one to compare
                continue
            votes = Counter(class_of.values())
            for image, own in class_of.items() if len(votes) > 1 else ():
                other = max((name for name in votes if name != own), key=votes.__getitem__)
                if votes[other] >= votes[own]:
                    example = next(self.samples[shot].name for shot, name in class_of.items() if name == other)
                    why = f"It is {own}, but {other} in {count(votes[other], 'shot')} of the same, such as {example}."
                    yield Suspect(image, 0.9 * votes[other] / (len(class_of) - 0.2), why, suggested=other)


@dataclass(frozen=True)
class ClassScores(Kind):
    """A classifier's share for each class, as each sample's predictions."""

    name = WrongClass.name
    question = WrongClass.question

    samples: Sequence[Sample]

    def find(self) -> Iterator[Suspect]:
        for image, sample in enumerate(self.samples):
            shares = {region.label: region.confidence or 0.0 for region in sample.predictions}
            label = sample.truth[0].label if sample.truth else GOOD
            if label in shares:
                own = shares.pop(label)
                other = max(shares, key=shares.__getitem__)
                if shares[other] > own / 2:
                    why = f"The model gives {other} {percent(shares[other])}, and {label} {percent(own)}."
                    yield Suspect(image, (1 + shares[other] - own) / 2, why, suggested=other)


@dataclass(frozen=True)
class DefectScores(Kind):
    """One score for each image, on any scale, that rises with the chance of a defect."""

    name = WrongClass.name
    question = WrongClass.question

    samples: Sequence[Sample]
    modelled: Array

    def find(self) -> Iterator[Suspect]:
        images = np.flatnonzero(self.modelled)
        scores = np.array([_highest_score(self.samples[image]) for image in images])
        bad = np.array([bool(self.samples[image].truth) for image in images])
        if bad.all() or not bad.any():
            return
        for own, sign, words, other in ((~bad, 1, "above", "bad"), (bad, -1, "under", GOOD)):
            others = np.sort(sign * scores[~own])
            values = sign * scores[own]
            passed = (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / 2 / len(others)
            for image, share in zip(images[own], passed, strict=True):
                if share > 0.01:
                    why = f"The model scores it {words} {percent(share)} of the {other} images."
                    yield Suspect(int(image), share**0.4, why, suggested=other)


def _highest_score(sample: Sample) -> float:
    scores = [1.0 if region.confidence is None else region.confidence for region in sample.predictions]
    return max(scores, default=-np.inf)
