"""Telling what labels held in memory are, by their shape."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from flawlens.errors import reading
from flawlens.labels.formats import mask_folder, rows
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources import json_text, tables
from flawlens.labels.sources.unknown import DAMAGE
from flawlens.options import ReaderOptions


def read(source: object, options: ReaderOptions, predicted: bool) -> LabelSet:
    where = "The predictions" if predicted else "The truth"
    with reading(where, *DAMAGE):
        return _read(source, where, options, predicted)


def _read(source: Any, where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    """A frame or a list with a row per region; masks or regions by image name; or a parsed JSON file."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame) or hasattr(source, "iloc"):
        if isinstance(source, pl.DataFrame | pl.LazyFrame) or not {"mask", "polygon", "box"} & set(source):
            return tables.read(source, where, options)
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    values = list(source.values() if isinstance(source, Mapping) else source)
    if isinstance(source, Mapping) and values and all(hasattr(value, "shape") for value in values):
        arrays = {str(name): np.asarray(mask) for name, mask in source.items()}
        return mask_folder.read_held(arrays, where, options, predicted=predicted)
    if (
        isinstance(source, Mapping)
        and "annotations" not in source
        and "shapes" not in source
        and all(isinstance(v, list) for v in values)
    ):
        return rows.read(({**row, "image": name} for name, some in source.items() for row in some or [{}]), where)
    if isinstance(source, list) and source and "bbox" not in source[0] and rows.describes_regions(source[0]):
        return rows.read(source, where)
    text = json.dumps(source, default=lambda value: value.decode() if isinstance(value, bytes) else value.tolist())
    return json_text.read(text, where, options, predicted)
