"""Telling what labels held in memory are, by their shape."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import PurePath
from typing import Any

import polars as pl

from flawlens.errors import reading
from flawlens.labels.formats import detections, mask_folder, rows
from flawlens.labels.formats.tensors import as_array
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources import json_text, objects, tables
from flawlens.labels.sources.unknown import DAMAGE, NoKnownKeysError, not_taken
from flawlens.options import ReaderOptions

_NESTED = frozenset({"mask", "polygon", "box", "bbox", "segmentation"})  # columns whose cells no table can hold
_FILE_KEYS = frozenset({"annotations", "shapes", "_via_img_metadata"})


def read(source: Any, options: ReaderOptions, predicted: bool, images: object) -> LabelSet:
    """`images` are as the user gave them. In a mapping they have an order, which a list of detections may follow."""
    where = "The predictions" if predicted else "The truth"
    order = [str(name) for name in images] if isinstance(images, Mapping) else []
    with reading(where, *DAMAGE):
        source = _unwrapped(source)
        if objects.is_frame(source):
            return tables.read(source, where, options)
        if isinstance(source, Mapping):
            return _read_mapping(source, where, options, predicted)
        if not isinstance(source, Iterable) or hasattr(source, "shape") or isinstance(source, bytes):
            raise not_taken(source, where)
        return _read_items(source, order, where, options, predicted)


def _unwrapped(source: Any) -> Any:
    """The list or the mapping that an object amounts to."""
    if objects.is_frame(source):
        columns = source.collect_schema() if isinstance(source, pl.LazyFrame) else source.columns
        return source if _NESTED.isdisjoint(columns) else objects.records(source)
    if detections.is_known(source):
        return [source]
    if isinstance(source, Mapping) and set(source) == {"predictions", "visualization"}:  # MMDetection's inferencer
        return source["predictions"]
    if hasattr(source, "classes") and isinstance(getattr(source, "annotations", None), Mapping):
        return {name: detections.with_names(found, source.classes) for name, found in source.annotations.items()}
    return source


def _read_mapping(source: Mapping[Any, Any], where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    """A parsed file; the columns of a table; or each image's mask or detections by its name."""
    first = next(iter(source.values()), None)
    if not _FILE_KEYS.isdisjoint(source) or (isinstance(first, Mapping) and "regions" in first):
        return _read_as_json(source, where, options, predicted)
    if rows.names_images(source) and rows.has_places(source):
        by_row = zip(*source.values(), strict=True)
        return rows.read((objects.plain_row(dict(zip(source, row, strict=True))) for row in by_row), where, options)
    if source and all(_is_bitmap(value) for value in source.values()):
        arrays = {str(name): as_array(mask) for name, mask in source.items()}
        return mask_folder.read_held(arrays, where, options, predicted=predicted)
    return objects.read_named(source, where, options)


def _is_bitmap(value: Any) -> bool:
    return hasattr(value, "shape") and not objects.is_frame(value) and not hasattr(value, "xyxy")


def _read_items(
    source: Iterable[Any], order: Sequence[str], where: str, options: ReaderOptions, predicted: bool
) -> LabelSet:
    """A row for each region, a parsed file, or each image's detections in turn."""
    remaining = iter(source)
    try:
        first = next(remaining)
    except StopIteration:
        return _read_as_json([], where, options, predicted)
    items = chain([first], remaining)  # a stream of results may not fit in memory at once
    if not isinstance(first, Mapping) or detections.is_known(first):
        return objects.read_listed(items, order, where, options)
    listed = list(items)
    keys = {key for row in listed if isinstance(row, Mapping) for key in row}
    if rows.has_places(keys) and "bbox" not in keys:
        return rows.read(map(objects.plain_row, listed), where, options)
    return _read_as_json(listed, where, options, predicted)


def _read_as_json(source: object, where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    def plain(value: Any) -> object:
        if isinstance(value, bytes):  # pycocotools' compressed run lengths
            return value.decode()
        if isinstance(value, PurePath):
            return str(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise not_taken(value, where)

    try:
        return json_text.read(json.dumps(source, default=plain), where, options, predicted)
    except NoKnownKeysError:
        raise not_taken(source, where) from None
