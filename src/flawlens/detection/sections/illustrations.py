"""The crops that a report shows, drawn together so that no image is decoded twice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.detection import crops
from flawlens.detection.crops import Cropper, RegionKey
from flawlens.features.catalogue import FEATURES
from flawlens.findings.evidence import Finding
from flawlens.findings.rules import by_feature
from flawlens.imaging import thumbnails
from flawlens.words import number, rough, rounded_down

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery, Picture

MOST_ROWS = 20_000
MOST_PICTURES = 800

_FAILURES_FIRST = pl.col("outcome").replace_strict({"missed": 0, "misclassified": 1, "false_alarm": 2}, default=3)

#: The titles of a finding's two galleries, by its target.
_TITLES = {
    "missed": {"failures": "Missed", "successes": "Similar defects that were found"},
    "misclassified": {"failures": "Given the wrong class", "successes": "Similar defects named right"},
    "poorly_outlined": {"failures": "Poorly outlined (IoU under 0.5)", "successes": "Similar defects outlined well"},
    "false_alarm": {"failures": "False alarms", "successes": "Similar predictions on real defects"},
    "newly_missed": {"failures": "Newly missed", "successes": "Similar defects that the new model finds"},
}


@dataclass(frozen=True, kw_only=True)
class Illustrations:
    """The pictures of the findings' examples and of the list of defects. Nothing is drawn until one is asked for."""

    cropper: Cropper
    findings: Sequence[Finding]
    searched: Mapping[str, pl.DataFrame]  #: each target's rows
    rows: pl.DataFrame  #: those of defects.csv
    first_by: Sequence[pl.Expr] = ()  #: the list is sorted by these, and then has the failures first
    most: int = MOST_PICTURES  #: in the list

    @cached_property
    def listed(self) -> pl.DataFrame:
        """The rows that the page holds."""
        order = [*self.first_by, _FAILURES_FIRST, pl.col("finding")]
        return self.rows.sort(order, nulls_last=True, maintain_order=True).head(MOST_ROWS)

    @cached_property
    def pictures(self) -> "dict[RegionKey, Picture]":
        examples = [
            key
            for finding in self.findings
            for rows in self._example_rows(finding).values()
            for key in crops.keys(rows)
        ]
        listed = crops.keys(self.listed)
        samples = self._worth_decoding(listed[: self.most], needed={key.sample for key in examples})
        affordable = [key for key in listed if key.sample in samples]
        return self.cropper.draw([*examples, *affordable[: self.most]])

    def examples(self) -> "list[dict[str, Gallery]]":
        """For each finding, some of its failures and a similar success for each."""
        return [self._galleries(finding) for finding in self.findings]

    def _example_rows(self, finding: Finding) -> dict[str, pl.DataFrame]:
        rows = self.searched[finding.target]
        return {
            "failures": rows.select(pl.all().gather([failure for failure, _ in finding.examples])),
            "successes": rows.select(pl.all().gather([success for _, success in finding.examples])),
        }

    def _worth_decoding(self, listed: list[RegionKey], needed: set[int]) -> set[int]:
        """The samples that are needed anyway, and those of the list's first rows while the spare pixels last."""
        samples = set(needed)
        spare = thumbnails.SPARE_PIXELS
        for sample in dict.fromkeys(key.sample for key in listed if key.sample not in needed):
            spare -= self.cropper.pixels_to_decode(sample)
            if spare < 0:
                break
            samples.add(sample)
        return samples

    def _galleries(self, finding: Finding) -> "dict[str, Gallery]":
        from flawlens.report.gallery import Gallery, Tile

        galleries = {}
        for name, rows in self._example_rows(finding).items():
            tiles = [
                Tile(
                    pictures=[self.pictures[key]],
                    title=row["label"] or row["predicted_label"],
                    remark=_example_remark(row, finding),
                    details=list(_named_values(row, finding)),
                    image=row["image"],
                )
                for key, row in zip(crops.keys(rows), rows.iter_rows(named=True), strict=True)
                if key in self.pictures
            ]
            if tiles:
                galleries[name] = Gallery(tiles, _TITLES[finding.target][name])
        return galleries


def score_remark(row: Mapping[str, Any]) -> str:
    """How a region scored, or why it was missed."""
    if row["dropped_confidence"] is not None:
        return f"only scored {rounded_down(row['dropped_confidence'], 3)}"
    if row["detail"]:
        return str(row["detail"]).replace("_", " ")
    return "" if row["confidence"] is None else f"scored {number(row['confidence'], 2)}"


def _example_remark(row: Mapping[str, Any], finding: Finding) -> str:
    if row["outcome"] == "misclassified":
        return f"taken for {row['predicted_label']}"
    if finding.target == "poorly_outlined":
        return f"IoU {number(row['iou'], 2)}"
    return score_remark(row)


def _named_values(row: Mapping[str, Any], finding: Finding) -> Iterator[str]:
    """The region's value of each characteristic that the finding names."""
    for name in by_feature(finding.conditions):
        if name in FEATURES and row[name] is not None:
            factor, unit = finding.terms.scale(name)
            short_unit = "" if "level" in unit else unit  # a caption has no room for grey levels
            yield f"{rough(factor * row[name])}{short_unit} {FEATURES[name].title}"
