"""Crops of defects for the report. Outlines stay vectors, so that they are sharp and can be hidden."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import polars as pl

from flawlens.findings.evidence import Finding
from flawlens.imaging import decoding, thumbnails
from flawlens.imaging.masks import Patch, rasterise
from flawlens.imaging.samples import Sample
from flawlens.runtime.parallel import Workers, each, threads

MOST_ROWS, MOST_PICTURES = 20_000, 800

_SMALLEST, _LARGEST = 48, 144  # a crop's side in the image, and as stored
_TABLE = (
    "image",
    "label",
    "predicted_label",
    "outcome",
    "detail",
    "iou",
    "confidence",
    "dropped_confidence",
    "findings",
    "size",
    "contrast",
)

_COMPARED = (
    "image",
    "label",
    "change",
    "outcome",
    "candidate_outcome",
    "confidence",
    "candidate_confidence",
    "size",
    "findings",
)
_CHANGED = 6

Key = tuple[int, int, bool]  #: a sample, a region of it, and whether that is a true one


class Picture(NamedTuple):
    source: str
    box: str  #: the crop's place in the image, as an SVG viewBox
    truth: str  #: SVG paths, in the image's coordinates
    predicted: str


def key(row: dict[str, Any]) -> Key:
    return row["_sample"], row["_region"], row["_true"]


@dataclass(frozen=True)
class Gallery:
    samples: Sequence[Sample]
    bits: int
    workers: Workers

    def draw(self, keys: Iterable[Key]) -> dict[Key, Picture]:
        """Decode each image once, for all of its crops."""
        wanted = defaultdict(list)
        for one in dict.fromkeys(keys):
            if self.samples[one[0]].image is not None and one[1] is not None:
                wanted[one[0]].append(one)
        jobs = [(self.samples[at], own) for at, own in wanted.items()]
        drawn = each(partial(_crops, bits=self.bits), jobs, threads(self.workers), "Drawing pictures")
        return {one: picture for some in drawn for one, picture in some.items()}

    def for_report(
        self, rows: dict[str, pl.DataFrame], findings: Sequence[Finding], most: int = MOST_PICTURES
    ) -> dict[str, Any]:
        """Each finding's examples, and the table of defects with the failures first."""
        examples = [
            [[rows[finding.target].row(at, named=True) for at in pair] for pair in finding.examples]
            for finding in findings
        ]
        rank = pl.col("outcome").replace_strict({"missed": 0, "misclassified": 1, "false_alarm": 2}, default=3)
        compared = "change" in rows["all"]
        order = [pl.col("change") != "newly_missed"] * compared + [rank, pl.col("finding")]
        table = rows["all"].sort(order, nulls_last=True, maintain_order=True).head(MOST_ROWS)
        named = [condition.feature for finding in findings for condition in finding.conditions]
        columns = [
            name for name in dict.fromkeys([*(_COMPARED if compared else _TABLE), *named]) if table[name].count()
        ][: len(_TABLE) + 2]
        keys = table.select("_sample", "_region", "_true").rows()
        shown = [key(row) for pairs in examples for pair in pairs for row in pair]
        decoded, spare = {one[0] for one in shown}, thumbnails.SPARE_PIXELS
        for at in dict.fromkeys(one[0] for one in keys[:most] if one[0] not in decoded):
            sample = self.samples[at]
            spare -= sample.width * sample.height * isinstance(sample.image, Path)
            decoded |= {at} if spare >= 0 else set()
        pictures = self.draw([*shown, *[one for one in keys if one[0] in decoded][:most]])
        cells = table.select(columns).with_columns(
            pl.selectors.float().round_sig_figs(3), pl.selectors.temporal().cast(pl.String)
        )
        listed = [[pictures.get(one), *row] for one, row in zip(keys, cells.rows(), strict=True)]
        return {
            "examples": [
                [[(pictures[key(row)], row) for row in pair] for pair in pairs] if pictures else []
                for pairs in examples
            ],
            "table": {
                "columns": columns,
                "rows": listed,
                "total": len(rows["all"]),
                "pictured": bool(pictures),
            },
        }


def changed(
    table: pl.DataFrame, old: Gallery, new: Gallery
) -> dict[str, list[tuple[dict[str, Any], Picture, Picture]]]:
    """Some defects that are newly missed and some that were fixed, from different groups, as each model saw them."""
    shown = {}
    for kind in ("newly_missed", "fixed"):
        rows = table.filter(change=kind).sort(pl.int_range(pl.len()).over("group"), maintain_order=True).head(_CHANGED)
        before, after = (gallery.draw(map(key, rows.iter_rows(named=True))) for gallery in (old, new))
        shown[kind] = [
            (row, before[key(row)], after[key(row)]) for row in rows.iter_rows(named=True) if key(row) in before
        ]
    return shown


def _crops(job: tuple[Sample, list[Key]], bits: int) -> dict[Key, Picture]:
    sample, keys = job
    assert sample.image is not None
    try:
        pixels, _ = decoding.read(sample.image, bits, sample.undo)
    except decoding.UnreadableImageError:
        return {}
    sides = [
        [rasterise(region, sample.width, sample.height) for region in side]
        for side in (sample.truth, sample.predictions)
    ]
    pictures = {}
    for one in keys:
        left, top, right, bottom = sides[not one[2]][one[1]].edges
        side = max(_SMALLEST, round(1.5 * max(right - left, bottom - top)))
        width, height = min(side, sample.width), min(side, sample.height)
        x = min(max((left + right - width) // 2, 0), sample.width - width)
        y = min(max((top + bottom - height) // 2, 0), sample.height - height)
        crop, shrink = pixels[y : y + height, x : x + width], max(width, height) / _LARGEST
        edges = x, y, x + width, y + height
        paths = ("".join(_outline(patch, edges, max(0.4, shrink / 2)) for patch in patches) for patches in sides)
        pictures[one] = Picture(thumbnails.inline(crop, _LARGEST), f"{x} {y} {width} {height}", *paths)
    return pictures


def _outline(patch: Patch, edges: tuple[int, int, int, int], tolerance: float) -> str:
    left, top, right, bottom = patch.edges
    if left >= edges[2] or top >= edges[3] or right <= edges[0] or bottom <= edges[1]:
        return ""
    corners = cv2.dilate(cv2.copyMakeBorder(patch.mask, 0, 1, 0, 1, cv2.BORDER_CONSTANT), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(corners, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    simple = (cv2.approxPolyDP(contour, tolerance, closed=True) for contour in contours[:40])
    return "".join(f"M{' '.join(map(str, points.ravel().tolist()))}z" for points in simple)
