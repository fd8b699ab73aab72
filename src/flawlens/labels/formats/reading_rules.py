"""What every reader does alike with a confidence, an unknown shape, and shapes drawn over one another."""

import base64
import io
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import mask_files
from flawlens.imaging.samples import Region
from flawlens.labels import shapes
from flawlens.labels.label_set import LabelSet
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array

#: What tools and users call a prediction's confidence, the likeliest first.
CONFIDENCE_KEYS = ("confidence", "score", "conf")


def confidence(value: object, labels: LabelSet) -> float | None:
    """A field that people fill as they like. A word, such as a labeller's `high`, is no model's score."""
    if value is None or isinstance(value, float):
        return value
    text = str(value).strip().replace(",", ".")
    if not text:
        return None
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        labels.skipped["confidences that are no number"] += 1
        return None


def image_name(cell: object) -> str:
    """The name in a table's cell, such that rows whose spaces differ only in kind are of one image."""
    name = "" if cell is None else unicodedata.normalize("NFKC", str(cell)).strip()
    if not name:
        raise ValueError("one of its rows has no image's name")
    return name


def pass_over_shape(kind: object, labels: LabelSet, options: ReaderOptions) -> None:
    """Stop at a shape that we cannot draw. Left out, it would make a bad image pass for a good one."""
    if not options.as_is:
        raise InputError(
            f"{labels.where}: it has a shape of the kind '{kind}', which cannot be read. "
            "Export it as polygons or masks, or leave such shapes out with --as-is."
        )
    labels.skipped[f"shapes of the kind {kind}"] += 1


def embedded_mask(encoded: str) -> Array:
    """The set pixels of a picture that a label file holds as base 64."""
    values = mask_files.read_mask(io.BytesIO(base64.b64decode(encoded))).values
    return np.asarray(np.atleast_3d(values).max(axis=2) > 0)


def compose(
    drawn: Iterable[tuple[Hashable, Region]], background: str, size: tuple[int, int] | None, labels: LabelSet
) -> list[Region]:
    """The defects among an image's shapes, each with its group, from the lowest layer up.

    A shape of the class `background` is no defect, and cuts a hole into those under it.
    """
    members: list[tuple[Hashable, Region]] = []
    for group, region in drawn:
        if region.label != background:
            members.append((group, region))
            continue
        members = [(own_group, shapes.erase(under, region, size)) for own_group, under in members]
        labels.note_once(f"Shapes labelled {background} are no defects, and are cut out of those under them.")
    return shapes.merge_groups(members, size)
