"""Masks as pictures: black and white, class ids, palettes or colours, with hard or soft edges."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import decoding, masks
from flawlens.imaging.names import SPLITS
from flawlens.imaging.samples import SPECK, Region, Runs
from flawlens.labels import class_names, shapes
from flawlens.labels.label_set import NO_CLASS, Entry, LabelSet
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each
from flawlens.words import count

_SUFFIX = re.compile(r"[_\-. ](masks?|labels?|gt|seg|pred)$", re.IGNORECASE)
_PLAIN_FOLDERS = {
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
_BACKGROUND = re.compile("background|^(bg|none|good|ok|normal)$", re.IGNORECASE)
_INSTANCES = re.compile("^segmentationobject$|instance", re.IGNORECASE)
_FULL = "255"  # the value of a mask that is only on or off
_MOST_IDS = 64
_AROUND = np.ones((3, 3), dtype=np.uint8)


class Layers(NamedTuple):
    """A mask's size, and the 8-connected parts of each of its values."""

    size: tuple[int, int]
    parts: dict[str, list[Runs]]
    soft: bool


def read(folder: Path, names: list[str], options: ReaderOptions, workers: Workers) -> LabelSet:
    # Where photos lie among the masks, the masks have a suffix, or are the PNG twin of a photo.
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    photos = {stem for name, stem in stems.items() if not name.lower().endswith(".png")}
    twins = [name for name, stem in stems.items() if name.lower().endswith(".png") and stem in photos]
    marked = [name for name, stem in stems.items() if _SUFFIX.search(stem)]
    beside = {_SUFFIX.sub("", stems[name]) for name in marked} & set(stems.values())
    names = marked if beside else twins or names
    files = frozenset((folder / name).resolve() for name in names)
    names = [name for name in names if "SegmentationClass/" in name] or names  # the same regions as the other folder's

    found = split_all(partial(_take_apart, folder.absolute()), names, workers)
    known = {} if options.classes else class_names.find(folder, options.encoding)[0]
    named = {_SUFFIX.sub("", stems[name]): layers for name, layers in found.items()}
    labels = assemble(named, str(folder), known, class_names.colours(folder, options.encoding))
    labels.files = files
    return labels


def _take_apart(folder: Path, name: str, soft: bool = False) -> Layers:
    values, palette = decoding.read_mask(folder / name)
    return split(values, str(folder / name), exact=palette, lossy=soft or name.lower().endswith((".jpg", ".jpeg")))


def split_all(take_apart: Callable[..., Layers], names: list[str], workers: Workers) -> dict[str, Layers]:
    """Where many masks are soft, a dim one is soft too, and its values are no class ids."""
    found = dict(zip(names, each(take_apart, names, workers, "Reading masks"), strict=True))
    marked = [layers for layers in found.values() if layers.parts or layers.soft]
    if 5 * sum(layers.soft for layers in marked) >= len(marked):
        dim = [
            name
            for name, layers in found.items()
            if any(value.isdecimal() and value != _FULL for value in layers.parts)
        ]
        found |= {name: take_apart(name, True) for name in dim}
    return found


def assemble(found: Mapping[str, Layers], where: str, known: dict[int, str], colours: Mapping[str, str]) -> LabelSet:
    """Give each part its class: its value's, or its folder's where masks are only on or off."""
    labels = LabelSet(where, "masks", [], layered=True)
    full = [layers for layers in found.values() if _FULL in layers.parts]
    # Beside class ids, 255 outlines them as unlabelled. Beside nothing but specks, it is the defect.
    solid = [
        [v for v, parts in one.parts.items() if any(p.width * p.height > SPECK for p in parts)]
        for one in found.values()
    ]
    if full and not any(set(values) - {_FULL} for values in solid):
        specks = [value for layers in found.values() for value in layers.parts if value != _FULL]
        labels.skipped["specks of another value than the masks' 255"] += len(specks)
        found = {
            name: one._replace(parts={v: p for v, p in one.parts.items() if v == _FULL}) for name, one in found.items()
        }
    values = {value for layers in found.values() for value in layers.parts}
    ids = {int(value) for value in values - {_FULL} if value.isdecimal()}
    if known and not _BACKGROUND.search(known.get(0, "background")):  # such a list starts at the value 1
        known = {key + 1: name for key, name in known.items()}
    single = all(len(layers.parts) < 2 for layers in found.values())
    lone = len(values) == 1 and not values <= colours.keys() and not 1 < max(ids, default=0) <= _MOST_IDS
    on_off = single and (values <= {"1", _FULL} or lone) and not (ids and ids <= known.keys())
    folders = {name: PurePosixPath(name).parent.name for name in found}
    by_folder = not {folder.lower() for folder in folders.values()} & _PLAIN_FOLDERS
    by_folder = by_folder and (on_off or (single and len(set(folders.values())) > 1))
    void = bool(ids) and max(ids) <= _MOST_IDS and 2 * sum(len(layers.parts) > 1 for layers in full) > len(full)
    if instances := bool(_INSTANCES.search(Path(where).name)):
        labels.notes.append("By its name it holds instance masks: each value is one defect, with no class.")
    elif ids and not on_off and not by_folder:
        labels.classes = known if ids <= known.keys() else {}
        labels.numbered = not labels.classes and all(value.isdecimal() for value in values)
    for name, layers in found.items():
        regions = []
        for value, parts in layers.parts.items():
            if void and value == _FULL:
                labels.skipped["regions of value 255, which marks unlabelled pixels beside class ids"] += len(parts)
                continue
            label = labels.classes.get(int(value), value) if value.isdecimal() else colours.get(value, value)
            label = folders[name] if by_folder else NO_CLASS if on_off or instances else label
            members = ((value if instances else None, Region(label, None, part)) for part in parts)
            regions += shapes.merge_groups(members, layers.size)
        labels.entries.append(Entry(name, regions, layers.size))
    if by_folder:
        labels.folder_classes = tuple(sorted(set(folders.values())))
    if soft := sum(layers.soft for layers in found.values()):
        labels.notes.append(f"{count(soft, 'mask')} with soft edges: cut above half of full scale.")
    return labels


def split(values: Array, where: str, *, exact: bool = False, lossy: bool = False) -> Layers:
    """Take a mask apart. `exact` values are class ids whatever they look like; `lossy` ones never are."""
    if values.ndim == 3 and (values == values[..., :1]).all():
        values = values[..., 0]
    if values.dtype.kind == "f" and not ((values >= 0) & ((values <= 1) | (values == np.rint(values)))).all():
        raise InputError(f"{where}: its values are neither shares from 0 to 1 nor whole numbers. Are they logits?")
    size = values.shape[1], values.shape[0]
    level = values if values.ndim == 2 else values.max(axis=2)
    left, top, right, bottom = masks.crop(level > 0).edges
    values, level = values[top:bottom, left:right], level[top:bottom, left:right]
    if not level.size:
        return Layers(size, {}, False)
    full = 65535 if level.max() > 255 else 1 if level.dtype.kind == "f" and level.max() <= 1 else 255
    codes = values if values.ndim == 2 else values.astype(np.int32) @ np.array([65536, 256, 1], dtype=np.int32)
    present = np.unique(codes[level > 0])
    soft = not exact and (lossy or _has_soft_edges(level, present, full))
    if soft:
        if np.count_nonzero((level > 0.06 * full) & (level < 0.94 * full)) > 0.8 * size[0] * size[1]:
            raise InputError(f"{where}: this looks like a photo, not a mask. Point at the folder of labels.")
        if values.ndim == 2:
            codes, present = (level > full / 2) * np.uint8(255), np.array([255])
        else:
            codes, present = _solid_colours(values, level, codes)
    names = [f"#{code:06x}" if values.ndim == 3 else _FULL if code == full else f"{code:g}" for code in present]
    parts = {name: masks.parts(codes == code, left, top) for name, code in zip(names, present, strict=True)}
    return Layers(size, {name: found for name, found in parts.items() if found}, soft)


def _has_soft_edges(level: Array, present: Array, full: int) -> bool:
    """Soft edges rise towards a brighter neighbour. Classes are flat."""
    if full == 1:
        return bool(present[0] < 1)
    if len(present) < 2 or (level.max() <= _MOST_IDS and len(present) <= 8):
        return False
    level = level.astype(np.float32)
    between = (level > 0) & (level < level.max())
    if not between.any():
        return False
    if full == level.max() and level[between].max() <= _MOST_IDS and len(present) <= 8:
        return bool((cv2.erode(level, _AROUND) == level)[between].mean() == 0 and level[between].max() > 32)
    rising = (cv2.dilate(level, _AROUND) > level)[between].mean()
    return bool(rising > (0.5 if level.max() > _MOST_IDS else 0.7) or (len(present) > _MOST_IDS and rising > 0.2))


def _solid_colours(values: Array, level: Array, codes: Array) -> tuple[Array, Array]:
    """Each pixel above half of the brightness near it, as the nearest pure colour."""
    peak = cv2.dilate(level, np.ones((7, 7), dtype=np.uint8))
    tint = np.rint(2.0 * values / np.maximum(level, 1)[..., None]).astype(np.int32)
    inside = (level > peak // 2) & (peak > 63)
    _, numbers = cv2.connectedComponents(inside.view(np.uint8))
    codes = np.minimum(128 * tint, 255) @ np.array([65536, 256, 1]) * inside
    present, place = np.unique(codes, return_inverse=True)
    votes = np.bincount((numbers * len(present) + place).ravel(), minlength=(numbers.max() + 1) * len(present))
    commonest = present[votes.reshape(-1, len(present)).argmax(axis=1)]
    return commonest[numbers] * inside, np.unique(commonest[1:])
