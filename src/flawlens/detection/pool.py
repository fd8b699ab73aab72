"""What to label or to train on next: each finding, applied to images that were not judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import polars as pl

from flawlens.detection import diagnosis
from flawlens.detection.pool_images import PoolImages
from flawlens.detection.run import Run
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.findings import candidates
from flawlens.findings.evidence import Finding
from flawlens.findings.rules import Rule, select
from flawlens.imaging.image_set import ImageSet
from flawlens.runtime.arrays import Array

SCHEMA = {
    "finding": pl.Int64,
    "image": pl.String,
    "score": pl.Float64,
    "regions": pl.Int64,
    **dict.fromkeys(PLACE_COLUMNS, pl.Float64),
    "basis": pl.String,
}

_RARE = 0.5  # of the slice's share among the judged


class Basis(StrEnum):
    """What a finding's conditions were tried on."""

    LABELS = "labels"
    PREDICTIONS = "predictions"  #: they stand in for the defects, each as far as it is believed
    IMAGES = "images"


@dataclass(frozen=True, kw_only=True)
class Slice:
    """One finding in the pool. Without a `basis`, nothing there tells whether its conditions hold."""

    number: int
    finding: Finding
    basis: Basis | None = None
    fitting: int = 0
    rows: int = 0
    judged_share: float = 0.0
    table: pl.DataFrame  #: its images, best first

    @property
    def share(self) -> float:
        return self.fitting / max(self.rows, 1)

    @property
    def rare(self) -> bool:
        return self.share < _RARE * self.judged_share


@dataclass(frozen=True, kw_only=True)
class Pool:
    images: ImageSet
    slices: list[Slice]

    @property
    def table(self) -> pl.DataFrame:
        return pl.concat([pl.DataFrame(schema=SCHEMA), *(one.table for one in self.slices)])


def apply(findings: Sequence[Finding], run: Run, images: PoolImages) -> Pool:
    slices = [_slice(number, finding, run, images) for number, finding in enumerate(findings, start=1)]
    return Pool(images=images.image_set, slices=slices)


def _slice(number: int, finding: Finding, run: Run, images: PoolImages) -> Slice:
    found = _rows(finding, images)
    if found is None:
        return Slice(number=number, finding=finding, table=pl.DataFrame(schema=SCHEMA))
    basis, rows = found
    fitting = rows.filter(_fits(finding.conditions, rows))
    judged = diagnosis.rows_at_risk(finding.target, run)
    if basis is Basis.IMAGES:
        judged = judged.unique("image")
    depth = _depth(finding.conditions, fitting, judged.filter(_fits(finding.conditions, judged)))
    by_image = (
        fitting.with_columns(score=pl.col("_weight") * (1 + pl.Series(depth)) / 2)
        .sort("score", descending=True, maintain_order=True)
        .group_by("image", maintain_order=True)
        .agg(pl.sum("score").round(4), pl.first(*PLACE_COLUMNS).round(2), regions=pl.col("x").count())
        .sort("score", descending=True, maintain_order=True)
    )
    table = by_image.with_columns(finding=number, basis=pl.lit(basis.value)).select(*SCHEMA)
    return Slice(
        number=number,
        finding=finding,
        basis=basis,
        fitting=len(fitting),
        rows=len(rows),
        judged_share=float(_fits(finding.conditions, judged).mean()),
        table=table.cast(pl.Schema(SCHEMA)),
    )


def _rows(finding: Finding, images: PoolImages) -> tuple[Basis, pl.DataFrame] | None:
    """The best evidence that has the finding's columns. Labels say nothing of false alarms."""

    def telling(rows: pl.DataFrame | None) -> bool:
        return rows is not None and all(one.feature in rows and rows[one.feature].count() for one in finding.conditions)

    if finding.target != "false_alarm" and images.labels is not None and telling(images.labels):
        return Basis.LABELS, images.labels
    if not any(one.feature.startswith("background_") for one in finding.conditions) and telling(images.wholes):
        return Basis.IMAGES, images.wholes
    if images.predictions is not None and telling(images.predictions):
        return Basis.PREDICTIONS, images.predictions
    return (Basis.IMAGES, images.wholes) if telling(images.wholes) else None


def _fits(rule: Rule, rows: pl.DataFrame) -> Array:
    columns = {condition.feature: candidates.to_column(rows[condition.feature]) for condition in rule}
    return select(rule, {name: column for name, column in columns.items() if column})


def _depth(rule: Rule, fitting: pl.DataFrame, judged: pl.DataFrame) -> Array:
    """From 0 to 1, how far inside the rule each row lies: the least share of the judged slice that it goes beyond."""
    depth = np.ones(len(fitting))
    for condition in rule:
        if condition.op != "==" and fitting[condition.feature].dtype.is_numeric():
            sign = 1 if condition.op == ">" else -1
            known = np.sort(sign * judged[condition.feature].to_numpy())
            beyond = np.searchsorted(known, sign * fitting[condition.feature].to_numpy()) / max(len(known), 1)
            depth = np.minimum(depth, beyond)
    return depth
