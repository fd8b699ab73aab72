"""The file of marks that someone made on labels in a report. The page's script writes it; `prepare` reads it."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

from flawlens.imaging.masks import box_of, rasterise
from flawlens.imaging.samples import Box, Region, Sample
from flawlens.output.writers import SCHEMA

KIND = "decisions"
HEADING = {"schema": SCHEMA, "format": f"flawlens {KIND}"}


class Mark(Struct, frozen=True, kw_only=True):
    """A `wrong` label gets the class and the place that are given, and is removed if neither is."""

    image: str
    verdict: Literal["right", "wrong", "missing"]
    defect: Annotated[int, Meta(ge=0)] | None = None  #: its place among the image's labels of the file's `classes`
    label: str | None = None
    box: Box | None = None
    polygons: list[list[float]] = []


class Decisions(Struct, frozen=True, kw_only=True):
    classes: list[str]  #: those that the report counted as defects
    checksums: dict[str, str]  #: of the labels of each image in the report
    marks: list[Mark]


def checksum(truth: Iterable[Region], sample: Sample) -> str:
    """Of the classes and boxes of an image's labels, in their order. Stored files hold it, so it must not change."""
    digest = hashlib.sha256()
    for region in truth:
        x, y, width, height = region.box or box_of(region, rasterise(region, sample.width, sample.height))
        digest.update(f"{region.label} {x:.2f} {y:.2f} {width:.2f} {height:.2f}\n".encode(errors="replace"))
    return digest.hexdigest()[:10]
