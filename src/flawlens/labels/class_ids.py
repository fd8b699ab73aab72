"""Giving names to classes that a file only numbers. Tools count from 0 or from 1, so the ids may need an offset."""

from flawlens.errors import InputError
from flawlens.labels.label_set import LabelSet
from flawlens.options import ReaderOptions
from flawlens.words import listing

_OFFSETS = (0, -1, 1)
#: From a format's ids to places in --classes, where the format settles it. In masks, 0 is the background.
_KNOWN_OFFSETS = {"YOLO": 0, "MMDetection": 0, "masks": -1, "run-length CSV": -1}


def name_from_option(labels: LabelSet, options: ReaderOptions, offset: int | None = None) -> None:
    """Give numbered classes the names of --classes. Without an `offset`, ids start at 0 or 1, as fits."""
    if not labels.numbered or not options.classes:
        return
    names = dict(enumerate(options.classes))
    if offset is None:
        offset = _KNOWN_OFFSETS.get(labels.format)
    if offset is None:
        offset = _fitting_offset(labels, names, "--classes")
    _apply(labels, names, offset, "--classes")
    labels.classes = {key - offset: name for key, name in names.items()}


def name_from_other_side(truth: LabelSet, predictions: LabelSet, stated_offset: int | None) -> None:
    """Give the side that has only class ids the names of the other. The offset is stated for the predictions."""
    if predictions.numbered:
        _take_names(predictions, truth, stated_offset)
    elif truth.numbered and predictions.some_classes and truth.format in _KNOWN_OFFSETS:
        offset = _KNOWN_OFFSETS[truth.format] if stated_offset is None else -stated_offset
        unnamed = {key + offset: str(key) for key in _ids(truth)}  # a class that was never predicted keeps its id
        _apply(truth, unnamed | predictions.classes, offset, predictions.where)
    elif truth.numbered:
        _take_names(truth, predictions, None if stated_offset is None else -stated_offset)


def _take_names(numbered: LabelSet, other: LabelSet, offset: int | None) -> None:
    names = _names_by_id(numbered, other)
    if offset is None:
        alike = _count_alike(numbered, other)
        if alike and other.numbered:
            return
        if not alike:
            names = {key: name for key, name in names.items() if key not in other.parents}
        unused_zero = other.format == "COCO" and names.get(0) not in other.labels()
        offset = _fitting_offset(numbered, names, other.where, counted_alike=alike, unused_zero=unused_zero)
    if other.numbered:
        names = {key + offset: str(key + offset) for key in _ids(numbered)}
    _apply(numbered, names, offset, other.where)
    if offset:
        numbered.notes.append(f"Its class ids were shifted by {offset:+d} to fit those of the other side.")


def _ids(labels: LabelSet) -> set[int]:
    return {int(label) for label in labels.labels()}


def _names_by_id(numbered: LabelSet, other: LabelSet) -> dict[int, str]:
    theirs, ids = other.labels(), _ids(numbered)
    if names := other.classes or {int(label): label for label in theirs if label.isdecimal()}:
        return names
    if len(theirs) == len(ids) == 1:
        return {ids.pop(): theirs.pop()}
    raise InputError(
        f"{numbered.where}: its classes are numbers ({listing(sorted(ids))}), and {other.where} has only "
        f"names ({listing(sorted(theirs))}). List the names in the order of their ids with --classes."
    )


def _count_alike(numbered: LabelSet, other: LabelSet) -> bool:
    """Files of one family number classes alike, unless Ultralytics wrote the results, which then name their images."""
    by_ultralytics = numbered.format == "COCO results" and any(entry.name is not None for entry in numbered.entries)
    return _family(numbered) == _family(other) and not by_ultralytics


def _family(labels: LabelSet) -> str:
    return labels.format.removesuffix(" results")


def _fitting_offset(
    labels: LabelSet, names: dict[int, str], source: str, *, counted_alike: bool = False, unused_zero: bool = False
) -> int:
    """What to add to a side's class ids to get the keys of `names`. An `unused_zero` there may be a dummy."""
    ids = _ids(labels)
    fitting = [offset for offset in _OFFSETS if all(key + offset in names for key in ids)]
    if len(fitting) > 1 and min(names) == 0:  # ids start at 0 or 1, never at -1
        fitting = [offset for offset in fitting if offset != 1 or unused_zero]
    elif len(fitting) > 1 and _KNOWN_OFFSETS.get(labels.format) == 0 and min(names) in fitting:  # these start at 0
        fitting = [min(names)]
    if not fitting or (counted_alike and 0 in fitting):
        return 0
    if len(fitting) > 1:
        readings = " or ".join(f"{offset} (id {min(ids)} is {names[min(ids) + offset]})" for offset in fitting)
        raise InputError(
            f"{labels.where}: its class ids ({listing(sorted(ids))}) fit those of {source} in more than one way, "
            f"since tools count from 0 or from 1. Settle it with --class-offset {readings}."
        )
    return fitting[0]


def _apply(labels: LabelSet, names: dict[int, str], offset: int, source: str) -> None:
    if unknown := sorted(key for key in _ids(labels) if key + offset not in names):
        raise InputError(
            f"{labels.where}: {source} has no class for its ids {listing(unknown)}; it has ids "
            f"{listing(sorted(names))}. Check --class-offset, or name the ids in order with --classes."
        )
    labels.rename({label: names[int(label) + offset] for label in labels.labels()})
    labels.numbered = False
