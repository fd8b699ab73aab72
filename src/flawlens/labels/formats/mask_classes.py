"""What the values of a set of masks mean: which is the background, and what class each of the others has."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TypeAlias

from flawlens.errors import InputError
from flawlens.imaging.names import SPLITS
from flawlens.imaging.samples import SPECK, Region
from flawlens.labels.formats.mask_legend import Legend
from flawlens.labels.formats.mask_values import BLACK, FULL, MOST_IDS, MaskParts, Value, colour_value
from flawlens.labels.label_set import NO_CLASS, Entry, LabelSet
from flawlens.words import count, listing, percent

#: Masks by the names of their images.
Masks: TypeAlias = Mapping[str, MaskParts]

#: Folders whose names say what they hold, and so are no classes.
PLAIN_FOLDERS = {
    "",
    "mask",
    "masks",
    "label",
    "labels",
    "gt",
    "ground_truth",
    "annotations",
    "segmentationclass",
    *SPLITS,
}
_VOC_VOID = "#e0e0c0"
_SURELY_BACKGROUND = 0.8  # of all pixels


def by_colour(found: Masks, legend: Legend) -> bool:
    """Whether masks are drawn in the legend's colours. CVAT can also write each label's place in the list."""
    values = values_of(found)
    as_places = all(value.isdecimal() and int(value) in legend.names for value in values - {FULL})
    return bool(legend.colours) and (values <= set(legend.colours.values()) or not as_places)


def background(found: Masks, legend: Legend, stated: str | None, where: str) -> Value:
    """The value that is no defect, given masks that were taken apart as if it were black."""
    if legend.background_id is not None and (legend.binding or legend.background_id):
        name = legend.names[legend.background_id]
        return legend.colours[name] if by_colour(found, legend) else str(legend.background_id)
    covered: dict[Value, float] = defaultdict(float)
    for mask in found.values():
        covered[mask.commonest] += mask.commonest_share / len(found)
    commonest, share = max(covered.items(), key=lambda item: item[1], default=(BLACK, 1.0))
    if commonest == BLACK:
        return BLACK
    if stated is not None:
        return _stated_background(stated)
    others = values_of(found) - {commonest}
    if not others and share == 1:  # nothing but one value, which then marks everything
        return BLACK
    if others and share >= _SURELY_BACKGROUND and not _could_be_void(commonest, others):
        return commonest
    raise InputError(
        f"{where}: the value {commonest} covers {percent(share)} of its masks. If that is the background, add "
        f"--background {_as_typed(commonest)}; "
        "if black is, --background 0."
    )


def _as_typed(value: Value) -> str:
    return ",".join(map(str, bytes.fromhex(value[1:]))) if value.startswith("#") else value


def _stated_background(stated: str) -> Value:
    numbers = [int(number) for number in stated.split(",")]
    return colour_value(*numbers) if len(numbers) == 3 else str(numbers[0])


def _could_be_void(commonest: Value, others: set[Value]) -> bool:
    return commonest == FULL and all(value.isdecimal() and int(value) <= MOST_IDS for value in others)


def values_of(found: Masks) -> set[Value]:
    return {value for mask in found.values() for value in mask.parts}


def label_set(found: Masks, where: str, legend: Legend, background: Value, *, instances: bool) -> LabelSet:
    """Give each part its class: its value's, or its folder's where the values tell none."""
    labels = LabelSet(where=where, format="masks", entries=[], layered=True)
    if not legend.colours and background == BLACK:
        found = _without_stray_values(found, labels)
    names: Mapping[Value, str] = {}
    if instances:
        labels.notes.append("By its name it holds instance masks: each value is one defect, with no class.")
    elif by_colour(found, legend):
        names = _colour_classes(found, legend, labels)
    elif legend.binding or not _values_tell_no_class(found, legend):
        names = _value_classes(found, legend, background, labels)
    elif filed_by_class(found):
        labels.folder_classes = tuple(sorted({folder_of(name) for name in found}))
    void = _void(found, names)
    for name, mask in found.items():
        unnamed = folder_of(name) if labels.folder_classes else NO_CLASS
        regions = [
            Region(names.get(value, unnamed), None, part)
            for value, parts in mask.parts.items()
            for part in parts
            if value != void
        ]
        labels.entries.append(Entry(name=name, regions=regions, size=mask.size))
        if void in mask.parts:
            labels.skipped[f"regions of value {void}, which marks unlabelled pixels"] += len(mask.parts[void])
    if background != BLACK:
        labels.notes.append(f"Its background is the value {background}.")
    if soft := sum(mask.soft for mask in found.values()):
        labels.notes.append(f"{count(soft, 'mask')} with soft edges: cut above half of full scale.")
    return labels


def folder_of(name: str) -> str:
    return PurePosixPath(name).parent.name


def _ids(found: Masks) -> set[int]:
    return {int(value) for value in values_of(found) - {FULL} if value.isdecimal()}


def _without_stray_values(found: Masks, labels: LabelSet) -> Masks:
    """Beside nothing but specks, 255 is the defect and the specks are no classes."""
    others = [parts for mask in found.values() for value, parts in mask.parts.items() if value != FULL]
    only_specks = all(part.width * part.height <= SPECK for parts in others for part in parts)
    if FULL not in values_of(found) or not only_specks:
        return found
    labels.skipped["specks of another value than the masks' 255"] += len(others)
    return {
        name: replace(mask, parts={value: parts for value, parts in mask.parts.items() if value == FULL})
        for name, mask in found.items()
    }


def _values_tell_no_class(found: Masks, legend: Legend) -> bool:
    """Whether the masks are only on or off, or have one value each and lie in a folder for each class."""
    if any(len(mask.parts) > 1 for mask in found.values()):
        return False
    if filed_by_class(found) and len({folder_of(name) for name in found}) > 1:
        return True
    ids = _ids(found)
    if ids and legend.names and max(ids) <= len(legend.names):
        return False
    values = values_of(found)
    one_value_that_is_no_id = len(values) == 1 and not 1 < max(ids, default=0) <= MOST_IDS
    return values <= {"1", FULL} or one_value_that_is_no_id


def filed_by_class(names: Iterable[str]) -> bool:
    return PLAIN_FOLDERS.isdisjoint(folder_of(name).lower() for name in names)


def _void(found: Masks, names: Mapping[Value, str]) -> Value | None:
    """The value that marks unlabelled pixels: the one that was left without a class, beside others that have one."""
    return next((value for value in (FULL, _VOC_VOID) if names and value in values_of(found) - set(names)), None)


def _colour_classes(found: Masks, legend: Legend, labels: LabelSet) -> dict[Value, str]:
    names: dict[Value, str] = {}
    values = values_of(found)
    for name, colour in legend.colours.items():
        if colour in names and colour in values:
            raise InputError(f"{legend.where}: {names[colour]} and {name} have one colour, so no mask can tell which.")
        names[colour] = name
    if unknown := sorted(values - {*names, _VOC_VOID}):
        raise InputError(
            f"{labels.where}: its masks hold {listing(unknown, 3)}, which {legend.where} does not list. "
            "Add each colour there, or export the masks again without loss."
        )
    labels.classes = {key: name for key, name in legend.names.items() if key != legend.background_id}
    return names


def _value_classes(found: Masks, legend: Legend, background: Value, labels: LabelSet) -> dict[Value, str]:
    ids = _ids(found)
    values = values_of(found)
    with_full = [mask for mask in found.values() if FULL in mask.parts]
    full_outlines_ids = 2 * sum(len(mask.parts) > 1 for mask in with_full) > len(with_full)
    if ids and max(ids) <= MOST_IDS and (legend.binding or full_outlines_ids) and int(FULL) not in legend.names:
        values -= {FULL}
    listed = _names_by_value(legend, ids, background, labels.where) if ids or legend.binding else {}
    if listed and all(value.isdecimal() and int(value) in listed for value in values):
        labels.classes = {key: name for key, name in listed.items() if str(key) != background}
        return {value: listed[int(value)] for value in values}
    if legend.binding and not ids and len(listed) == 2:  # on or off, for the one class
        return {value: listed[max(listed)] for value in values}
    if legend.binding:
        unknown = sorted(value for value in values if not value.isdecimal() or int(value) not in listed)
        raise InputError(f"{labels.where}: its masks hold {listing(unknown)}, for which {legend.where} has no class.")
    labels.numbered = all(value.isdecimal() for value in values)
    return {value: value for value in values}


def _names_by_value(legend: Legend, ids: set[int], background: Value, where: str) -> Mapping[int, str]:
    """A list that does not name the background either starts at the value 1, or calls it something else."""
    names = legend.names
    if legend.binding or legend.background_id is not None or background != BLACK or not names:
        return names
    if legend.where == "--classes" or max(ids) >= len(names):
        return {key + 1: name for key, name in names.items()}
    raise InputError(
        f"{where}: its value 1 is either {names[0]} or {names[1]}, since {legend.where} does not say which class is "
        "the background. Name the classes from the value 1 on with --classes."
    )
