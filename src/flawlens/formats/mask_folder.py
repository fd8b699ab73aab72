"""Masks as pictures: black and white, class ids, palettes or colours, with hard or soft edges."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np

from flawlens import images, masks
from flawlens.arrays import Array
from flawlens.errors import InputError
from flawlens.formats import class_names, shapes
from flawlens.formats.labels import NO_CLASS, Entry, LabelSet, Options
from flawlens.formats.names import SPLITS
from flawlens.parallel import Workers, each
from flawlens.samples import Region, Runs
from flawlens.words import count, listing

_SUFFIX = re.compile(r"[_\-. ](masks?|labels?|gt|seg|pred)$", re.IGNORECASE)
_PLAIN_FOLDERS = {"", "mask", "masks", "label", "labels", "gt", "ground_truth", "annotations", *SPLITS}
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


def read(folder: Path, names: list[str], options: Options, workers: Workers) -> LabelSet:
    # Where photos lie among the masks, the masks have a suffix, or are the PNG twin of a photo.
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    photos = {stem for name, stem in stems.items() if not name.lower().endswith(".png")}
    twins = [name for name, stem in stems.items() if name.lower().endswith(".png") and stem in photos]
    marked = [name for name, stem in stems.items() if _SUFFIX.search(stem)]
    beside = {_SUFFIX.sub("", stems[name]) for name in marked} & set(stems.values())
    names = marked if beside else twins or names
    paths = [folder / name for name in names]
    found = dict(zip(names, each(_read_file, paths, workers, "Reading masks"), strict=True))
    known = {} if options.classes else class_names.find(folder, options.encoding)[0]
    labels = assemble({_SUFFIX.sub("", stems[name]): layers for name, layers in found.items()}, str(folder), known)
    labels.files = frozenset(path.resolve() for path in paths)
    return labels


def assemble(found: Mapping[str, Layers], where: str, known: dict[int, str]) -> LabelSet:
    """Give each part its class: its value's, or its folder's where masks are only on or off."""
    labels = LabelSet(where, "masks", [], layered=True)
    values = {value for layers in found.values() for value in layers.parts}
    ids = {int(value) for value in values - {_FULL} if value.isdecimal()}
    if known and not _BACKGROUND.search(known.get(0, "background")):  # such a list starts at the value 1
        known = {key + 1: name for key, name in known.items()}
    single = all(len(layers.parts) < 2 for layers in found.values())
    on_off = single and (values <= {"1", _FULL} or len(values) == 1) and not (ids and ids <= known.keys())
    folders = {name: PurePosixPath(name).parent.name for name in found}
    by_folder = not {folder.lower() for folder in folders.values()} & _PLAIN_FOLDERS
    by_folder &= on_off or (single and len(set(folders.values())) > 1)
    void = not on_off and bool(ids) and max(ids) <= _MOST_IDS and len(ids) + 1 == len(values)
    if instances := bool(_INSTANCES.search(Path(where).name)):
        labels.notes.append("By its name it holds instance masks: each value is one defect, with no class.")
    elif ids and not on_off and not by_folder:
        labels.classes = known if ids <= known.keys() else {}
        labels.numbered = not labels.classes
    for name, layers in found.items():
        regions = []
        for value, parts in layers.parts.items():
            if void and value == _FULL:
                labels.skipped["regions of value 255, which marks unlabelled pixels beside class ids"] += len(parts)
                continue
            label = labels.classes.get(int(value), value) if value.isdecimal() else value
            label = folders[name] if by_folder else NO_CLASS if on_off or instances else label
            members = ((value if instances else None, Region(label, None, part)) for part in parts)
            regions += shapes.merge_groups(members, layers.size)
        labels.entries.append(Entry(name, regions, layers.size))
    if by_folder:
        labels.notes.append(f"Each mask's folder is its class: {listing(sorted(set(folders.values())))}.")
    if soft := sum(layers.soft for layers in found.values()):
        labels.notes.append(f"{count(soft, 'mask')} with soft edges: cut above half of full scale.")
    return labels


def _read_file(path: Path) -> Layers:
    values, palette = images.read_mask(path)
    return split(values, str(path), exact=palette, lossy=path.suffix.lower() in (".jpg", ".jpeg"))


def split(values: Array, where: str, *, exact: bool = False, lossy: bool = False) -> Layers:
    """Take a mask apart. `exact` values are class ids whatever they look like; `lossy` ones never are."""
    if values.ndim == 3 and (values == values[..., :1]).all():
        values = values[..., 0]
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
    if len(present) < 2 or level.max() <= _MOST_IDS:
        return False
    level = level.astype(np.float32)
    between = (level > 0) & (level < level.max())
    if not between.any():
        return False
    if full == level.max() and level[between].max() <= _MOST_IDS and len(present) <= 8:
        return bool((cv2.erode(level, _AROUND) == level)[between].mean() == 0 and level[between].max() > 32)
    return len(present) > _MOST_IDS or bool((cv2.dilate(level, _AROUND) > level)[between].mean() > 0.5)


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
