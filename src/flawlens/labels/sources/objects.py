"""Detections that come image by image, as objects of a detector's library or as rows, and which image each is of."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from flawlens.errors import InputError
from flawlens.imaging.names import Name
from flawlens.labels.formats import detections, rows
from flawlens.labels.formats.detections import ImageRows
from flawlens.labels.formats.row_geometry import RegionRow
from flawlens.labels.formats.tensors import as_array
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources.unknown import not_taken
from flawlens.options import ReaderOptions
from flawlens.words import count

_STAND_IN = re.compile(r"image\d+\.jpg")  # what Ultralytics calls a picture that it was given as an array


def is_frame(item: object) -> bool:
    return isinstance(item, pl.DataFrame | pl.LazyFrame) or (hasattr(item, "iloc") and hasattr(item, "columns"))


def records(frame: Any) -> list[RegionRow]:
    """The rows of a frame whose cells may hold lists, dicts and arrays."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect().to_dicts()
    if any(frame.index.names):
        frame = frame.reset_index()
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def plain_row(row: Mapping[str, Any]) -> RegionRow:
    """A row in which tensors and NumPy's types that hold one value are that value."""
    return {key: as_array(value).item() if _is_one_value(value) else value for key, value in row.items()}


def _is_one_value(value: Any) -> bool:
    return hasattr(value, "shape") and tuple(value.shape) in ((), (1,))


def read_named(items: Mapping[Any, Any], where: str, options: ReaderOptions) -> LabelSet:
    """Each image's detections under its name, or under its id in the truth."""
    images = []
    for name, item in items.items():
        image = _unpack(item, where)
        image.name = name if isinstance(name, int) else str(name)
        images.append(image)
    return _assemble(images, where, options)


def read_listed(items: Iterable[Any], order: Sequence[str], where: str, options: ReaderOptions) -> LabelSet:
    """Each image's detections in turn. `order` has the images' names, if the user gave the images in an order."""
    images = [_unpack(item, where) for item in items]
    if order and not all(_names_its_image(image, order) for image in images):
        if len(images) != len(order):
            raise InputError(
                f"{where}: {count(len(images), 'item')} for {count(len(order), 'image')}, with no word of which "
                "belongs to which. Give one for each image, or a dict from the images' names to them."
            )
        for image, name in zip(images, order, strict=True):
            image.name = name
    names = Counter(image.name for image in images)
    if None in names or len(names) < len(images):
        cause = "do not name their images" if None in names else f"name {names.most_common(1)[0][0]} more than once"
        raise InputError(f"{where}: its items {cause}. Give a dict from the images' names to them.")
    return _assemble(images, where, options)


def _names_its_image(image: ImageRows, order: Sequence[str]) -> bool:
    if not isinstance(image.name, str):
        return False
    return not _STAND_IN.fullmatch(image.name) or any(Name.of(name).written == image.name for name in order)


def _unpack(item: Any, where: str) -> ImageRows:
    if isinstance(item, str) and item.lstrip().startswith("["):  # from Ultralytics' to_json
        item = json.loads(item)
    if is_frame(item):
        item = records(item)
    is_list = isinstance(item, list | tuple)
    alone = item[0] if is_list and len(item) == 1 else item  # a model that is given one image returns a list of one
    if image := detections.read(alone):
        return image
    if not is_list or not all(isinstance(row, Mapping) for row in item):
        raise not_taken(item, where)
    if item and not any(rows.has_places(row) for row in item):
        raise not_taken(item, where)
    return ImageRows(tool=rows.FORMAT, rows=[plain_row(row) for row in item])


def _assemble(images: list[ImageRows], where: str, options: ReaderOptions) -> LabelSet:
    tool = images[0].tool if images else rows.FORMAT
    labels = rows.read((row for image in images for row in _with_image(image)), where, options, tool)
    declared = {number: name for image in images for number, name in image.classes.items()}
    if declared:
        labels.classes = declared
        labels.some_classes = False
        labels.numbered = False
    return labels


def _with_image(image: ImageRows) -> Iterator[RegionRow]:
    """The rows with their image, and first a row of its own, which lists it even if nothing was found on it."""
    naming = {"image_id" if isinstance(image.name, int) else "image": image.name}
    width, height = image.size or (None, None)
    yield {**naming, "image_width": width, "image_height": height}
    for row in image.rows:
        yield {**row, **naming}
