"""Telling a list of several models' predictions from one model's, which may be a list too."""

import os
from collections.abc import Mapping
from typing import Any

from flawlens.imaging import image_files
from flawlens.labels.formats import rows
from flawlens.labels.sources import objects


def apart(given: Any) -> list[Any]:
    """Each model's own. In the list of one model, an item is a region or an image, and never more."""
    is_list = isinstance(given, list | tuple)
    return list(given) if is_list and any(map(_is_a_source, given)) else [given]


def _is_a_source(item: Any) -> bool:
    if isinstance(item, str):
        return not item.lstrip().startswith("[")  # that would be one image's, from Ultralytics' to_json
    if isinstance(item, Mapping):
        return {"images", "annotations"} <= item.keys() or (bool(item) and all(map(_is_an_image, item)))
    if objects.is_frame(item):
        item = objects.records(item)
    if isinstance(item, list | tuple):
        return len({_image_of(row) for row in item if isinstance(row, Mapping)}) > 1
    return isinstance(item, os.PathLike) or callable(item)


def _is_an_image(key: object) -> bool:
    return isinstance(key, int) or str(key).lower().endswith(tuple(image_files.SUFFIXES))


def _image_of(row: Mapping[str, Any]) -> str:
    return str([value for key, value in row.items() if rows.names_images([key])])
