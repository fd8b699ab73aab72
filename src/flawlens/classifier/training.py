"""From labelled images to an inspector, with its figures on groups that it did not learn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from flawlens import arguments, output
from flawlens.classifier import auditing, class_labels, selection
from flawlens.classifier.class_labels import Known, Labelled
from flawlens.classifier.inspection import Look, Unstated
from flawlens.classifier.networks.assembly import Plan
from flawlens.classifier.networks.inspector import Card, Inspector
from flawlens.classifier.networks.stages import Stage
from flawlens.classifier.trained import Trained
from flawlens.classifier.verdicts import Verdicts
from flawlens.errors import InputError
from flawlens.findings.limits import ErrorLimits
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.repeat_shots import fingerprint
from flawlens.imaging.samples import Sample
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import class_name
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads
from flawlens.tables import grouping
from flawlens.words import count, listing


@dataclass(frozen=True)
class Wishes:
    """The arguments that shape the result."""

    stage: str
    limits: ErrorLimits
    review: float | None
    folds: int
    test: str | None
    unseen: str | None
    seed: int

    def check(self, card: Card) -> None:
        if card.good is None and (self.limits or self.review):
            raise InputError(
                "--max-escape, --max-false-reject and --review need to know which class passes. Name it with --good."
            )


@dataclass(frozen=True)
class Split:
    """The labelled images: those that are learnt from, in folds, and those that only test the result."""

    known: Labelled
    classes: tuple[str, ...]
    rows: Array
    fold: Array
    test: Array

    def names(self, rows: Array) -> list[str]:
        return self.known.images.table["image"].gather(rows).to_list()

    @property
    def labels(self) -> Array:
        return self.known.codes(self.classes)[self.rows]


def _glance(sample: Sample, pixels: Array, resize: Callable[[Array], Array] | None) -> tuple[Array, Any]:
    return fingerprint(pixels), resize and resize(pixels)


def read(
    pictures: ImageSet,
    known: Known,
    classes: Sequence[str],
    wishes: Wishes,
    resize: Callable[[Array], Array] | None = None,
) -> tuple[Split, list[Array]]:
    """The split, and each image that is learnt from at the network's size."""
    seen, account = pictures.visit(partial(_glance, resize=resize), "Reading"), pictures.account
    labelled = class_labels.describe(known, {name: look for name, (look, _) in seen.items()}, pictures, classes)
    found = sorted(labelled.labels.drop_nulls().unique(), key=lambda name: (not sounds_good(name), name))
    if len(found) < 2:
        raise InputError(
            f"The images have {f'only the class {found[0]}' if found else 'no classes'}. "
            "Put them in a folder per class, or name the metadata's column with --label."
        )
    usable, group = labelled.labels.is_not_null().to_numpy(), labelled.images.group
    if wishes.unseen:
        pictures.require_stated_bits()
    if wishes.unseen == "all":
        class_labels.require_new(list(seen))
    if wishes.unseen not in (None, "all"):
        usable = usable & _apart(labelled, known, wishes.unseen, "--unseen", pictures, np.ones_like(usable))
    test = np.zeros_like(usable)
    if wishes.test:
        test = usable & _apart(labelled, known, wishes.test, "--test", pictures, usable)
        usable = usable & ~_selected(labelled, known, wishes.test, "--test")
    classes, rows = tuple(classes or found), np.flatnonzero(usable)
    output.check_ahead(classes=classes)
    labels = labelled.codes(classes)[rows]
    fold = selection.folds(labels, group[rows], wishes.folds, wishes.seed) if len(rows) else rows
    for at, name in enumerate(classes):
        if len(set(fold[labels == at])) < 2:
            raise InputError(
                f"Class {name} has {count(int((labels == at).sum()), 'image')} to learn from, in "
                f"{count(len(set(group[rows][labels == at])), 'group')}. To learn from some and test on others, "
                "each class needs two groups or more."
            )
    if len(rows) < len(seen):
        account.add(_uses(len(seen), len(rows), int(test.sum()), wishes))
    class_labels.doubt_groups(labelled, account)
    pixels = [own for _, own in seen.values()]
    return Split(labelled, classes, rows, fold, np.flatnonzero(test)), [pixels[row] for row in rows]


def _uses(total: int, folded: int, tested: int, wishes: Wishes) -> str:
    uses = [f"{folded:,} are in the folds"]
    if tested:
        uses.append(f"{tested:,} are in --test")
    if unused := total - folded - tested:
        why = ": the figures hold only labelled images that are --unseen" if wishes.unseen not in (None, "all") else ""
        uses.append(f"{unused:,} are left out{why}")
    return f"Of the {count(total, 'image')}, {listing(uses)}."


def _selected(labelled: Labelled, known: Known, text: str, option: str) -> Array:
    wanted, _, listed = text.partition("=")
    arguments.require(bool(listed), option, "COLUMN=VALUES, such as lot=7,8", text)
    table = labelled.images.table
    if wanted.strip() == "folder" and "folder" not in table:
        inside = np.array(
            [any(name in image.split("/")[:-1] for name in arguments.names(listed)) for image in table["image"]]
        )
        arguments.require(bool(inside.any()), option, "a folder among the images", listed)
        return inside
    column = grouping.column_of(known.metadata, table, wanted.strip(), option) or ""
    values = pl.Series([None if value is None else class_name(value) for value in table[column]], dtype=pl.String)
    if absent := [name for name in arguments.names(listed) if name not in values]:
        raise InputError(
            f"{option}: no image has {wanted} {listing(absent)}. "
            f"It holds {listing(values.drop_nulls().unique().sort())}."
        )
    return values.is_in(arguments.names(listed)).fill_null(False).to_numpy()


def _apart(labelled: Labelled, known: Known, text: str, option: str, pictures: ImageSet, among: Array) -> Array:
    """The images that an option selects, less those whose group reaches outside the selection."""
    chosen, group = _selected(labelled, known, text, option), labelled.images.group
    mixed = chosen & np.isin(group, group[among & ~chosen])
    if mixed.sum() == chosen.sum():
        raise InputError(
            f"{option} {text}: all of these images share their groups with others, so none is new to the model."
        )
    names = labelled.images.table["image"].filter(mixed).to_list()
    pictures.account.name(names, "image", f"of {option} whose group is also learnt from, left out")
    return np.asarray(chosen & ~mixed)


def finish(
    plan: Plan,
    held_out: Mapping[str, Inspector],
    unstated: Unstated,
    split: Split,
    pictures: ImageSet,
    wishes: Wishes,
    facts: dict[str, Any],
) -> Trained:
    """Choose the second stage and the band, from scores of images that their networks did not train on."""
    card, seed, names = plan.card, wishes.seed, split.names(split.rows)
    look = Look(plan.build(), unstated, thorough=True, held_out=held_out)
    seen = pictures.revisit(look, names, "Judging held-out images")
    scores, red_ratio, predicted, risk = (
        np.array([getattr(one.reading, field) for one in seen.values()], dtype)
        for field, dtype in (("scores", "f"), ("red_ratio", "f"), ("predicted", int), ("risk", "f"))
    )
    network = Verdicts(split.labels, predicted, risk, split.known.images.group[split.rows], card.good)
    candidates = selection.compare(network, scores, red_ratio, split.fold, card, seed, threads(pictures.workers))
    tuning = selection.Tuning(wishes.stage, wishes.limits.max_escape, wishes.review)
    chosen, band = tuning.choose(candidates)
    stage = None if chosen == selection.NETWORK else Stage.fit(chosen, scores, red_ratio, split.labels, seed)
    light = [one.reading.brightness for one in seen.values()]
    usual = {"bits": pictures.bits if pictures.deep else None, "brightness": (min(light) / 2, (max(light) + 255) / 2)}
    look = replace(look, inspector=plan.build(stage, stage=chosen, band=band, **usual))

    verdicts, sent = tuning.judged_apart(candidates, split.fold)
    judged = zip(verdicts.predicted.tolist(), verdicts.risk.tolist(), sent.tolist(), strict=True)
    for name, (called, own_risk, review) in zip(names, judged, strict=True):
        seen[name] = seen[name]._replace(
            reading=seen[name].reading._replace(predicted=called, risk=own_risk, review=review)
        )
    audits = [auditing.assemble("train", look, pictures, seen, split.known.take(split.rows), True, seed)]
    if len(split.test):
        tested = pictures.revisit(look, split.names(split.test), "Testing")
        audits.append(auditing.assemble("train", look, pictures, tested, split.known.take(split.test), True, seed))
    return Trained(audits[0], audits[1] if audits[1:] else None, candidates, split.fold, wishes.limits, facts)
