"""The table of every defect, which the page sorts and filters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from flawlens.detection import crops, defects
from flawlens.detection.sections.illustrations import Illustrations
from flawlens.report.section import Section

COLUMNS = (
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
COMPARED_COLUMNS = (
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

_MOST_COLUMNS = 13  # more do not fit on a laptop's screen


@dataclass(frozen=True, kw_only=True)
class DefectList(Section):
    template = "detection/defect_list.html"
    anchor = "defects"
    link = "Defects"
    on_paper = False

    pictures: Illustrations
    columns: Sequence[str] = COLUMNS  #: those that the findings name follow, as far as there is room
    beside: Mapping[str, pl.DataFrame] = field(default_factory=dict)  #: tables to write beside defects.csv

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"defects.csv": self.pictures.rows.drop(defects.KEYS), **self.beside}

    def content(self) -> dict[str, Any]:
        """What the page's script shows. Each row starts with its picture, or with None."""
        listed = self.pictures.listed
        pictures = self.pictures.pictures
        named = [condition.feature for finding in self.pictures.findings for condition in finding.conditions]
        with_values = [name for name in dict.fromkeys([*self.columns, *named]) if listed[name].count()]
        cells = listed.select(with_values[:_MOST_COLUMNS]).with_columns(
            pl.selectors.float().round_sig_figs(3), pl.selectors.temporal().cast(pl.String)
        )
        return {
            "columns": cells.columns,
            "rows": [[pictures.get(key), *row] for key, row in zip(crops.keys(listed), cells.rows(), strict=True)],
            "total": len(self.pictures.rows),
            "pictured": bool(pictures),
        }
