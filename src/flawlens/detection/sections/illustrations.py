"""The crops that a report shows, drawn together so that no image is decoded twice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from flawlens.detection import crops
from flawlens.detection.crops import Cropper, RegionKey
from flawlens.detection.defects import KEYS
from flawlens.detection.run import Run
from flawlens.features.catalogue import FEATURES
from flawlens.findings import selections
from flawlens.findings.evidence import Finding
from flawlens.findings.rules import by_feature
from flawlens.report.filters import Selection
from flawlens.runtime.arrays import Array
from flawlens.words import number, rounded_down

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery, Picture, Tile
    from flawlens.report.viewer import Viewer

SUSPECTS = "suspects"  #: the key of a selection in the viewer

_TYPICAL = 6
_FAILURES = ("missed", "misclassified", "false_alarm")
_FAILURES_FIRST = pl.col("outcome").replace_strict(_FAILURES, range(len(_FAILURES)), default=len(_FAILURES))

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
    old: Run | None = None  #: in a comparison, where the cropper is the new model's
    doubted: pl.DataFrame | None = None  #: the keys of the failures whose labels are suspects

    @cached_property
    def listed(self) -> pl.DataFrame:
        """The rows in the order of the viewer."""
        order = [*self.first_by, _FAILURES_FIRST, pl.col("finding")]
        return self.rows.sort(order, nulls_last=True, maintain_order=True)

    @cached_property
    def viewer(self) -> "Viewer":
        from flawlens.detection import defect_viewer

        examples = [rows for finding in self.findings for rows in self._example_rows(finding).values()]
        work = self.cropper.work(key for rows in [*examples, self._typical_rows] for key in crops.keys(rows))
        chosen = selections.of_bars(self.findings, lambda finding: self._places_of(self.searched[finding.target]))
        if self.doubted is not None:
            chosen[SUSPECTS] = Selection("The label is a suspect", self._places_of(self.doubted).tolist())
        return defect_viewer.build(
            self.listed, self.cropper, self.findings, old=self.old, selections=chosen, extra_work=work
        )

    def _places_of(self, rows: pl.DataFrame) -> Array:
        """In the viewer; -1 for a prediction that found a defect, which has no row of its own."""
        listed = self.listed.select(KEYS).with_row_index("_place")
        joined = rows.select(KEYS).join(listed, on=KEYS, how="left", maintain_order="left")
        return joined["_place"].cast(pl.Int64).fill_null(-1).to_numpy()

    @cached_property
    def _pictures(self) -> "dict[RegionKey, Picture]":
        return {key: picture for drawn in self.viewer.embedded.extras.values() for key, picture in drawn.items()}

    @cached_property
    def _places(self) -> dict[RegionKey, int]:
        """In the viewer. In a comparison, only true defects are in the galleries."""
        return {key: place for place, key in enumerate(crops.keys(self.listed.head(len(self.viewer.listed))))}

    @cached_property
    def _typical_rows(self) -> pl.DataFrame:
        """Of the first kind of failure that there is, from the smallest to the largest."""
        failures = self.listed.clear() if self.old else self.listed
        failures = failures.filter(_FAILURES_FIRST.min() == _FAILURES_FIRST, pl.col("outcome").is_in(_FAILURES))
        varied = spread_over_groups(failures).head(max(failures["group"].n_unique(), _TYPICAL)).sort("size")
        places = (np.arange(_TYPICAL) + 0.5) * len(varied) // _TYPICAL
        return varied[np.unique(places).astype(int)] if len(varied) else varied

    def typical_failures(self) -> "Gallery":
        from flawlens.report.gallery import Gallery

        rows = self._typical_rows
        title = _TITLES[rows["outcome"][0]]["failures"] if len(rows) else ""
        return Gallery(self._tiles(rows, None), title)

    def examples(self) -> "list[dict[str, Gallery]]":
        """For each finding, some of its failures and a similar success for each."""
        return [self._galleries(finding) for finding in self.findings]

    def _example_rows(self, finding: Finding) -> dict[str, pl.DataFrame]:
        rows = self.searched[finding.target]
        return {
            "failures": rows.select(pl.all().gather([failure for failure, _ in finding.examples])),
            "successes": rows.select(pl.all().gather([success for _, success in finding.examples])),
        }

    def _galleries(self, finding: Finding) -> "dict[str, Gallery]":
        from flawlens.report.gallery import Gallery

        tiles = {name: self._tiles(rows, finding) for name, rows in self._example_rows(finding).items()}
        return {name: Gallery(own, _TITLES[finding.target][name]) for name, own in tiles.items() if own}

    def _tiles(self, rows: pl.DataFrame, finding: Finding | None) -> "list[Tile]":
        from flawlens.report.gallery import Tile

        return [
            Tile(
                pictures=[self._pictures[key]],
                title=row["label"] or row["predicted_label"],
                remark=_example_remark(row, finding),
                details=list(_named_values(row, finding)) if finding else [],
                image=row["image"],
                row=self._places.get(key),
            )
            for key, row in zip(crops.keys(rows), rows.iter_rows(named=True), strict=True)
            if key in self._pictures
        ]


def spread_over_groups(rows: pl.DataFrame) -> pl.DataFrame:
    """The first of each group, then the second of each, so that one group does not fill a gallery."""
    return rows.sort(pl.int_range(pl.len()).over("group"), maintain_order=True)


def score_remark(row: Mapping[str, Any]) -> str:
    """How a region scored, or why it was missed."""
    if row["dropped_confidence"] is not None:
        return f"only scored {rounded_down(row['dropped_confidence'], 3)}"
    if row["detail"]:
        return str(row["detail"]).replace("_", " ")
    return "" if row["confidence"] is None else f"scored {number(row['confidence'], 2)}"


def _example_remark(row: Mapping[str, Any], finding: Finding | None) -> str:
    if row["outcome"] == "misclassified":
        return f"taken for {row['predicted_label']}"
    if finding and finding.target == "poorly_outlined":
        return f"IoU {number(row['iou'], 2)}"
    return score_remark(row)


def _named_values(row: Mapping[str, Any], finding: Finding) -> Iterator[str]:
    """The region's value of each characteristic that the finding names."""
    for name in by_feature(finding.conditions):
        if name in FEATURES and row[name] is not None:
            yield f"{FEATURES[name].text(row[name], finding.terms.mm_per_pixel)} {FEATURES[name].title}"
