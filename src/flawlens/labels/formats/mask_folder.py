"""A set of masks or score maps: which files they are, and which of the two."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from flawlens.errors import InputError
from flawlens.imaging import image_files
from flawlens.labels.formats import mask_classes, mask_legend, mask_values, score_maps, whole_images
from flawlens.labels.formats.bitmaps import ARRAY_SUFFIXES, Bitmap
from flawlens.labels.formats.mask_classes import Masks
from flawlens.labels.formats.mask_legend import Legend
from flawlens.labels.formats.mask_values import BLACK, FULL, MaskParts, Value
from flawlens.labels.label_set import LabelSet
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each

#: What a mask or a score map can be saved as.
SUFFIXES = image_files.SUFFIXES | ARRAY_SUFFIXES

_ENDING = re.compile(
    r"[_\-. ]((pred_|gt_)?masks?|labels?|gt|seg|pred|(a|anomaly_?|score_?|heat)?map|scores?|prob)$", re.IGNORECASE
)
_MASK_FOLDER = re.compile(r"(^|/)(ground_truth|masks?)/", re.IGNORECASE)
_INSTANCES = re.compile("^segmentationobject$|instance", re.IGNORECASE)
_MOST_BLANKS = 256
_MANY_VALUES = 2**20
_CLASS_FOLDER, _OBJECT_FOLDER = "SegmentationClass/", "SegmentationObject/"


@dataclass(frozen=True, kw_only=True)
class _Reading:
    """How each mask of a set is taken apart."""

    in_colour: bool  #: a palette's numbers mean nothing
    exact: bool  #: every value is a class, whatever it looks like
    instances: bool
    soft: bool = False
    background: Value = BLACK


def read(
    folder: Path,
    names: list[str],
    options: ReaderOptions,
    workers: Workers,
    *,
    predicted: bool = False,
    declared: Legend | None = None,
) -> LabelSet:
    """`names` are the pictures in the folder. `declared` is what a data set's own settings say of their values."""
    names = _masks_among(names)
    if not predicted and (sorted_images := whole_images.from_folders(folder, names)):
        return sorted_images
    home = folder.absolute()  # the workers of a cluster start elsewhere
    class_masks = [name for name in names if _CLASS_FOLDER in name]
    object_masks = {
        name.replace(_OBJECT_FOLDER, _CLASS_FOLDER): home / name for name in names if _OBJECT_FOLDER in name
    }
    bitmaps: dict[str, Bitmap] = {}
    for name in class_masks or names:
        image = _ENDING.sub("", _stem(name))
        if image in bitmaps:
            raise InputError(f"{bitmaps[image].where} and {folder / name} are both masks of {image}. Keep one.")
        bitmaps[image] = Bitmap(source=home / name, where=str(folder / name), objects=object_masks.get(name))
    legend = declared or mask_legend.find(folder, options)
    labels = read_bitmaps(bitmaps, str(folder), legend, options, workers, predicted=predicted)
    labels.files = frozenset((folder / name).resolve() for name in names)
    return labels


def read_held(arrays: Mapping[str, Array], where: str, options: ReaderOptions, *, predicted: bool) -> LabelSet:
    """Masks or score maps in memory, by the names of their images."""
    bitmaps = {name: Bitmap(source=array, where=f"{where} of {name}") for name, array in arrays.items()}
    return read_bitmaps(bitmaps, where, mask_legend.stated(options), options, 1, predicted=predicted)


def read_bitmaps(
    bitmaps: Mapping[str, Bitmap],
    where: str,
    legend: Legend,
    options: ReaderOptions,
    workers: Workers,
    *,
    predicted: bool,
) -> LabelSet:
    """Predictions whose values are graded are scores. In the truth, such values are soft edges."""
    if predicted and not legend.colours and (sample := score_maps.sample_of_scores(list(bitmaps.values()), workers)):
        return score_maps.read(bitmaps, sample, where, legend, workers)
    listed = bool(legend.colours)
    reading = _Reading(in_colour=listed, exact=listed, instances=bool(_INSTANCES.search(Path(where).name)))
    workers = _useful(workers, bitmaps)
    found = _take_all_apart(bitmaps, reading, workers)
    if _palettes_disagree(found):
        reading = replace(reading, in_colour=True)
        found = _take_all_apart(bitmaps, reading, workers)
    background = mask_classes.background(found, legend, options.background, where)
    if background != BLACK:
        reading = replace(reading, background=background)
        found = _take_all_apart(bitmaps, reading, workers)
    dim = {name: bitmaps[name] for name in _dim_soft_masks(found)}
    found = {**found, **_take_all_apart(dim, replace(reading, soft=True), workers)}
    doubted = {name: bitmaps[name] for name in _lone_soft_masks(found) if not bitmaps[name].lossy}
    found = {**found, **_of_known_classes(_take_all_apart(doubted, replace(reading, exact=True), workers), found)}
    return mask_classes.label_set(found, where, legend, background, instances=reading.instances)


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _masks_among(names: Sequence[str]) -> list[str]:
    """Where photos lie among the masks, the masks have their own folder, an ending, or another type of file."""
    in_own_folder = [name for name in names if _MASK_FOLDER.search(name)]
    if in_own_folder and len(in_own_folder) < len(names):
        return in_own_folder
    stems = {name: _stem(name) for name in names}
    with_ending = [name for name, stem in stems.items() if _ENDING.search(stem)]
    if not {_ENDING.sub("", stems[name]) for name in with_ending}.isdisjoint(stems.values()):
        return with_ending
    for lossless in (tuple(ARRAY_SUFFIXES), (".png",)):
        photos = {stem for name, stem in stems.items() if not name.lower().endswith(lossless)}
        if twins := [name for name, stem in stems.items() if name.lower().endswith(lossless) and stem in photos]:
            return twins
    return list(names)


def _useful(workers: Workers, bitmaps: Mapping[str, Bitmap]) -> Workers:
    """With small masks, threads would only wait for the GIL."""
    first = next(iter(bitmaps.values()), None)
    is_small = first is None or first.read().values.size < _MANY_VALUES
    return 1 if is_small and not isinstance(workers, Executor) else workers


def _take_all_apart(bitmaps: Mapping[str, Bitmap], reading: _Reading, workers: Workers) -> Masks:
    work = partial(_take_apart_unless_known, reading=reading, blanks={})
    return dict(zip(bitmaps, each(work, list(bitmaps.values()), workers, "Reading masks"), strict=True))


def _take_apart_unless_known(bitmap: Bitmap, reading: _Reading, blanks: dict[bytes, MaskParts]) -> MaskParts:
    """Most parts are good, and one program saves all their masks as the same bytes. These are decoded once."""
    content = bitmap.few_bytes()
    found = blanks.get(content) or _take_apart(bitmap, content, reading)
    if content and found == MaskParts(size=found.size, parts={}) and len(blanks) < _MOST_BLANKS:
        blanks[content] = found
    return found


def _take_apart(bitmap: Bitmap, content: bytes, reading: _Reading) -> MaskParts:
    pixels, in_palette, own_palette = bitmap.read(in_colour=reading.in_colour, content=content)
    found = mask_values.take_apart(
        pixels,
        bitmap.where,
        exact=in_palette or reading.exact,
        lossy=reading.soft or bitmap.lossy,
        background=reading.background,
        objects=mask_values.codes(pixels) if reading.instances else bitmap.read_objects(pixels.shape[:2]),
    )
    return replace(found, own_palette=own_palette) if own_palette else found


def _palettes_disagree(found: Masks) -> bool:
    """Programs that make small files give each a palette of its own, or none. Then only the colours are classes."""
    rows = {row for mask in found.values() for row in mask.own_palette}
    entries = {(str(number), mask_values.colour_value(*colour)) for number, *colour in rows}
    if len(dict(entries)) < len(entries):
        return True
    plain = mask_classes.values_of({name: mask for name, mask in found.items() if not mask.own_palette})
    return any(colour in plain and colour != number for number, colour in entries)


def _is_soft_set(found: Masks) -> bool:
    marked = [mask for mask in found.values() if mask.parts or mask.soft]
    return 5 * sum(mask.soft for mask in marked) >= len(marked)


def _dim_soft_masks(found: Masks) -> list[str]:
    """Where a fifth of the masks are soft, a dim one is soft too, and its values are no class ids."""
    if not _is_soft_set(found):
        return []
    return [name for name, mask in found.items() if any(value.isdecimal() and value != FULL for value in mask.parts)]


def _hard_values(found: Masks) -> set[Value]:
    return mask_classes.values_of({name: mask for name, mask in found.items() if not mask.soft})


def _lone_soft_masks(found: Masks) -> list[str]:
    """Among masks of several classes, a thin defect beside a brighter one can look like a soft edge."""
    if _is_soft_set(found) or len(_hard_values(found)) < 2:
        return []
    return [name for name, mask in found.items() if mask.soft]


def _of_known_classes(exact: Masks, found: Masks) -> Masks:
    """Those that have no other values than the hard masks have."""
    known = _hard_values(found)
    return {name: mask for name, mask in exact.items() if known.issuperset(mask.parts)}
