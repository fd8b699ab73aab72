"""The list of every defect: defects.csv, and the page's viewer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from flawlens.detection import defects
from flawlens.detection.sections.illustrations import Illustrations
from flawlens.report.section import Section

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery


@dataclass(frozen=True, kw_only=True)
class DefectList(Section):
    template = "detection/defect_list.html"
    anchor = "defects"
    link = "Defects"
    on_paper = False

    pictures: Illustrations
    beside: Mapping[str, pl.DataFrame] = field(default_factory=dict)  #: tables to write beside defects.csv

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"defects.csv": self.pictures.rows.drop(defects.KEYS), **self.beside}

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        failures = self.pictures.typical_failures()
        return {"failures": failures} if len(failures) else {}
