"""Which labelled images are learnt from, in which folds, and which only test the result. Groups stay whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.classifier.class_labels import LabelledImages
from flawlens.classifier.inspection import Appearance
from flawlens.classifier.options import TrainingOptions
from flawlens.errors import InputError
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import class_name
from flawlens.notes import Account
from flawlens.runtime.arrays import Array, renumbered
from flawlens.tables import grouping
from flawlens.tables.reading import Table
from flawlens.words import count, listing

_TIE_BREAK = 1e-9  # among folds that are equally good for a group, the smallest gets it


@dataclass(frozen=True, kw_only=True)
class TrainingSplit:
    classes: tuple[str, ...]
    learning: LabelledImages
    fold: Array  #: of each of those
    test: LabelledImages | None
    appearances: Mapping[str, Appearance]  #: by image
    familiar: LabelledImages  #: what the guard is fitted on: those of the folds, and a user's network's own

    @property
    def labels(self) -> Array:
        """The class of each image that is learnt from, as a number."""
        return self.learning.codes(self.classes)

    @property
    def subsets(self) -> list[Array]:
        """The rows outside each fold, and last all of them."""
        return [*(np.flatnonzero(self.fold != number) for number in np.unique(self.fold)), np.arange(len(self.fold))]


def classes_of(labelled: LabelledImages, stated: Sequence[str]) -> tuple[str, ...]:
    """Those that were stated, or else those that the images have, with the good one first."""
    found = sorted(labelled.labels.drop_nulls().unique(), key=lambda name: (not sounds_good(name), name))
    if len(found) < 2:
        having = f"only the class {found[0]}" if found else "no classes"
        raise InputError(
            f"The images have {having}. Put them in a folder per class, or name the metadata's column with --label."
        )
    return tuple(stated or found)


def split(
    labelled: LabelledImages,
    appearances: Mapping[str, Appearance],
    classes: tuple[str, ...],
    metadata: Table | None,
    options: TrainingOptions,
    account: Account,
) -> TrainingSplit:
    learning = labelled.has_label
    familiar = labelled.has_label
    if options.unseen_selection is not None:
        unseen = _Selection(option="--unseen", text=options.unseen_selection, labelled=labelled, metadata=metadata)
        learning = learning & unseen.whole_groups(np.ones_like(learning), account)
    test = np.zeros_like(learning)
    if options.test:
        selection = _Selection(option="--test", text=options.test, labelled=labelled, metadata=metadata)
        test = learning & selection.whole_groups(learning, account)
        learning = learning & ~selection.images()
        familiar = familiar & ~selection.images()

    rows = np.flatnonzero(learning)
    labels = labelled.codes(classes)[rows]
    group = labelled.images.group[rows]
    fold = folds(labels, group, options.folds, options.seed) if len(rows) else rows
    _require_two_folds(classes, labels, group, fold)
    if not learning.all():
        account.add(_uses(learning, test, options))
    return TrainingSplit(
        classes=classes,
        learning=labelled.take(rows),
        fold=fold,
        appearances=appearances,
        test=labelled.take(np.flatnonzero(test)) if test.any() else None,
        familiar=labelled.take(np.flatnonzero(familiar)),
    )


def folds(labels: Array, group: Array, most: int, seed: int) -> Array:
    """Each row's fold. Groups stay whole, and go, weightiest first, where they leave the classes most even."""
    group = renumbered(group)
    groups = group.max() + 1
    counts = np.zeros((groups, labels.max() + 1))
    np.add.at(counts, (group, labels), 1)
    shares = counts / counts.sum(axis=0).clip(1)  # of each class that lies in each group
    shuffled = np.random.default_rng(seed).permutation(groups)
    weightiest_first = shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]

    shares_in_fold = np.zeros((min(most, groups), shares.shape[1]))
    fold_of_group = np.zeros(groups, dtype=np.int64)
    for number in weightiest_first:
        crowding = shares_in_fold @ shares[number] + _TIE_BREAK * shares_in_fold.sum(axis=1)
        fold = np.argmin(crowding)
        fold_of_group[number] = fold
        shares_in_fold[fold] += shares[number]
    return np.asarray(fold_of_group[group])


def _require_two_folds(classes: Sequence[str], labels: Array, group: Array, fold: Array) -> None:
    for code, name in enumerate(classes):
        rows = labels == code
        if len(set(fold[rows])) < 2:
            raise InputError(
                f"Class {name} has {count(int(rows.sum()), 'image')} to learn from, in "
                f"{count(len(set(group[rows])), 'group')}. To learn from some and test on others, "
                "each class needs two groups or more."
            )


def _uses(learning: Array, test: Array, options: TrainingOptions) -> str:
    uses = [f"{learning.sum():,} are in the folds"]
    if test.any():
        uses.append(f"{test.sum():,} are in --test")
    unused = np.sum(~learning & ~test)
    if unused:
        why = ": the figures hold only labelled images that are --unseen" if options.unseen_selection else ""
        uses.append(f"{unused:,} are left out{why}")
    return f"Of the {count(len(learning), 'image')}, {listing(uses)}."


@dataclass(frozen=True, kw_only=True)
class _Selection:
    """The images that COLUMN=VALUES or folder=NAMES selects."""

    option: str
    text: str
    labelled: LabelledImages
    metadata: Table | None

    def images(self) -> Array:
        title, _, listed = self.text.partition("=")
        arguments.require(bool(listed), self.option, "COLUMN=VALUES, such as lot=7,8", self.text)
        if title.strip() == "folder" and "folder" not in self.labelled.images.table:
            return self._in_folders(listed)
        return self._with_values(title.strip(), arguments.names(listed))

    def whole_groups(self, among: Array, account: Account) -> Array:
        """The images, less those whose group also has unselected images `among` these."""
        chosen = self.images()
        group = self.labelled.images.group
        mixed = chosen & np.isin(group, group[among & ~chosen])
        if mixed.sum() == chosen.sum():
            raise InputError(
                f"{self.option} {self.text}: all of these images share their groups with others, "
                "so none is new to the model."
            )
        names = self.labelled.images.table["image"].filter(mixed).to_list()
        account.name(names, "image", f"of {self.option} whose group is also learnt from, left out")
        return np.asarray(chosen & ~mixed)

    def _in_folders(self, listed: str) -> Array:
        wanted = set(arguments.names(listed))
        inside = np.array([not wanted.isdisjoint(name.split("/")[:-1]) for name in self.labelled.names])
        arguments.require(bool(inside.any()), self.option, "a folder among the images", listed)
        return inside

    def _with_values(self, title: str, wanted: list[str]) -> Array:
        table = self.labelled.images.table
        column = grouping.column_of(self.metadata, table, title, self.option)
        if column is None:
            raise InputError(f"{self.option} must be COLUMN=VALUES, such as lot=7,8, not {self.text}.")
        values = pl.Series([None if value is None else class_name(value) for value in table[column]], dtype=pl.String)
        absent = [value for value in wanted if value not in values]
        if absent:
            present = listing(values.drop_nulls().unique().sort())
            raise InputError(f"{self.option}: no image has {title} {listing(absent)}. It holds {present}.")
        return values.is_in(wanted).fill_null(False).to_numpy()
