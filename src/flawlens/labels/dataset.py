"""Joining images, truth and predictions into samples, with an account of all that did not join."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

from flawlens.errors import InputError
from flawlens.imaging import decoding
from flawlens.imaging.names import Index, Name
from flawlens.imaging.samples import Runs, Sample
from flawlens.labels.geometry import Placer, extent, stated_size
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing

_NOMINAL = 1000


def join(
    pictures: Mapping[str, Path | Array] | None,
    truth: LabelSet,
    predictions: LabelSet | None,
    options: ReaderOptions,
    account: Account,
    home: str = "",
) -> list[Sample]:
    """A sample for every image that the truth speaks for. Without `pictures`, the labels give the images."""
    absent_is_good = options.unlabelled == "good" or (options.unlabelled == "auto" and not truth.lists_good)
    names = list(pictures if pictures is not None else dict.fromkeys(_title(entry) for entry in truth.entries))
    if not truth.entries:
        raise InputError(f"{truth.where}: it labels no defect, so there is nothing to measure.")
    if pictures is None and predictions and absent_is_good:
        known, folders = Index(names), _folders(predictions)
        titles = {title: Name.of(title) for title in map(_title, predictions.entries)}
        names += [
            text
            for text, name in titles.items()
            if all(known.foreign(name, at, folders) for at in known.candidates(name))
        ]
    index = Index(names, home)
    true = _attach(truth, index, lambda entry: _by_name(entry, index, truth.where), account)
    index.preferred = {index.names[at].split for at in true}
    predicted = _attach(predictions, index, _finder(predictions, truth, true, index), account) if predictions else {}

    chosen = _in_scope(index, true, predicted, options, account)
    unlabelled = [names[at] for at in chosen if at not in true]
    if absent_is_good:
        account.name(unlabelled, "image", "without a label, taken as good (--unlabelled skip leaves out)", False)
    else:
        account.name(unlabelled, "image", "that the truth does not list, left out (--unlabelled good counts them)")
        chosen = [at for at in chosen if at in true]
    sources = [pictures[names[at]] if pictures is not None else None for at in chosen]
    placers = Placer(truth.where), Placer(predictions.where if predictions else "")
    samples, broken, turned = [], [], []
    for at, source, header in zip(chosen, sources, map(_header, sources), strict=True):
        if source is not None and header is None:
            broken.append(names[at])
            continue
        sides = true.get(at, []), predicted.get(at, [])
        samples.append(_sample(names[at], source, header, sides, placers, options))
        turned += [names[at]] * bool(header and header.orientation > 1 and samples[-1].undo == 1 and any(sides))
    account.name(broken, "image", "that cannot be decoded, left out of every figure")
    account.name(turned, "image", "with an EXIF rotation, taken to be labelled as viewers show them", False)
    for placer in placers:
        for fault, affected in placer.faults.items():
            account.name(affected, "region", f"of {Path(placer.where).name} {fault}")
    return samples


def _title(entry: Entry) -> str:
    return entry.name or str(entry.id)


def _folders(labels: LabelSet) -> set[str]:
    return {folder for entry in labels.entries for folder in Name.of(_title(entry)).folders}


def _by_name(entry: Entry, index: Index, where: str) -> int | None:
    return next((at for name in (_title(entry), *entry.aliases) if (at := index.find(name, where)) is not None), None)


def _finder(
    predictions: LabelSet, truth: LabelSet, true: dict[int, list[Entry]], index: Index
) -> Callable[[Entry], int | None]:
    """Predictions without file names go by the truth's ids, unless more of them are the stems of images."""
    places = {str(entry.id): at for at, entries in true.items() for entry in entries}
    ids = {str(entry.id) for entry in truth.entries}
    bare = [entry for entry in predictions.entries if entry.name is None]
    stems = [index.candidates(Name.of(str(entry.id))) for entry in bare]
    lead = sum(str(entry.id) in ids for entry in bare) - sum(map(bool, stems))
    if not lead:  # the numbers fit both ways, so the boxes decide
        for entry, named in zip(bare, stems, strict=True):
            lead += _lands(entry, true.get(places.get(str(entry.id), -1), []))
            lead -= _lands(entry, true.get(named[0], []) if named else [])
    by_id = lead >= 0

    def find(entry: Entry) -> int | None:
        if entry.name is None and by_id:
            return places.get(str(entry.id))
        return _by_name(entry, index, predictions.where)

    return find


def _lands(entry: Entry, truth: list[Entry]) -> int:
    """How many of an entry's first boxes have their centre inside a true box."""
    centres = [(box[0] + box[2] / 2, box[1] + box[3] / 2) for region in entry.regions[:20] if (box := region.box)]
    boxes = [region.box for own in truth for region in own.regions if region.box]
    return sum(any(x <= u <= x + wide and y <= v <= y + high for x, y, wide, high in boxes) for u, v in centres)


def _attach(
    labels: LabelSet, index: Index, find: Callable[[Entry], int | None], account: Account
) -> dict[int, list[Entry]]:
    """Each image's entries. Of two that claim one image, the closer name wins."""
    claims, lost, folders = defaultdict(list), [], _folders(labels)
    for entry in labels.entries:
        if (at := find(entry)) is None or (folders and index.foreign(Name.of(_title(entry)), at, folders)):
            lost.append(entry)
        else:
            claims[at].append(entry)
    for at, entries in claims.items():
        if len(entries) > 1:
            names = [Name.of(_title(entry)) for entry in entries]
            scores = [(name.stem == index.names[at].stem, *name.likeness(index.names[at])) for name in names]
            claims[at] = [entry for entry, score in zip(entries, scores, strict=True) if score == max(scores)]
            lost += [entry for entry, score in zip(entries, scores, strict=True) if score < max(scores)]
            if len(claims[at]) > 1 and not labels.layered:
                rivals = listing(map(_title, claims[at]), 3)
                raise InputError(f"{labels.where}: {rivals} are all labels for {index.texts[at]}. Keep one.")
    if lost and not claims:
        raise InputError(
            f"{labels.where}: none of its images ({listing(map(_title, lost), 2)}) is among those to evaluate "
            f"({listing(index.texts, 2)}). Are these the labels of another split, or ids from another file?"
        )
    regions = count(sum(len(entry.regions) for entry in lost), "region")
    fate = f"of {Path(labels.where).name} that did not join, left out with {regions}"
    account.name([_title(entry) for entry in lost], "image", fate)
    return claims


def _in_scope(
    index: Index,
    true: Mapping[int, list[Entry]],
    predicted: Mapping[int, object],
    options: ReaderOptions,
    account: Account,
) -> list[int]:
    """The images, less any train, val or test folder that the truth or the predictions leave out whole."""
    splits = [name.split for name in index.names]
    chosen = list(range(len(splits)))
    for side, covered in (("labels", true), ("predictions", predicted)) * (options.unlabelled != "good"):
        present = {splits[at] for at in chosen if at in covered}
        absent = {split for at in chosen if (split := splits[at])} - present
        if not present or not absent:
            continue
        dropped = [at for at in chosen if splits[at] in absent]
        if missed := {splits[at] for at in dropped if any(entry.regions for entry in true.get(at, []))} - {"train"}:
            raise InputError(
                f"The {listing(missed)} split has defects but not one prediction. If the model was not run on it, "
                "give only the other split's images and labels. If it found nothing there, add --unlabelled good."
            )
        fate = f"of a split with no {side} at all ({listing(sorted(absent))}), left out"
        account.name([index.texts[at] for at in dropped], "image", fate)
        chosen = [at for at in chosen if splits[at] not in absent]
    return chosen


def _header(source: Path | Array | None) -> decoding.Header | None:
    try:
        return None if source is None else decoding.header(source)
    except decoding.UnreadableImageError:
        return None


def _sample(
    name: str,
    source: Path | Array | None,
    header: decoding.Header | None,
    sides: tuple[list[Entry], list[Entry]],
    placers: tuple[Placer, Placer],
    options: ReaderOptions,
) -> Sample:
    stated = [
        (size, placer.where)
        for entries, placer in zip(sides, placers, strict=True)
        for entry in entries
        if (size := stated_size(entry))
    ]
    size = header[:2] if header else stated[0][0] if stated else options.image_size
    undo, frame = 1, "known"
    if header and header.orientation > 4 and stated and stated[0][0] == header[1::-1] != size:
        undo, size = header.orientation, stated[0][0]
    for other, where in stated:
        if size and other != size:
            raise InputError(
                f"{where}: its labels for {name} were made on a picture of {other[0]} x {other[1]}, but this one is "
                f"{size[0]} x {size[1]}. Use the pictures that were labelled, or export the labels at this size."
            )
    if size is None:
        entries = [entry for entries in sides for entry in entries if entry.regions]
        relative = {entry.relative for entry in entries}
        shapes = (region.shape for entry in entries for region in entry.regions)
        if len(relative) > 1 or any(isinstance(shape, Runs) and not shape.height for shape in shapes):
            raise InputError(f"{name}: its labels need the image's size. Give the images, or --image-size WxH.")
        side = _NOMINAL if True in relative else math.ceil(max(map(extent, entries), default=1)) + 1
        size, frame = (side, side), "nominal" if True in relative else "open"
    elif size[0] * size[1] > decoding.MOST_PIXELS:
        raise InputError(f"{name}: {size[0]:,} x {size[1]:,} pixels is past the limit of 1,000 megapixels.")
    truth, predicted = (
        [region for entry in entries for region in placer.place(entry, name, *size)]
        for entries, placer in zip(sides, placers, strict=True)
    )
    maps = tuple(entry.score_map for entry in sides[1] if entry.score_map)
    return Sample(name, source, *size, truth, predicted, undo, frame, sides[0][0].id if sides[0] else None, maps)  # type: ignore[arg-type]
