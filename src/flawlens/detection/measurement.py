"""What `measure` does and returns: the table of a set's true defects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from flawlens import output
from flawlens.detection import dataset, defects, reading
from flawlens.detection.reading import Inputs
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead


@dataclass(frozen=True, repr=False, kw_only=True)
class Measurement(Result):
    """The result of `measure`. It is saved, and shows in a notebook, as its table.

    Attributes
    ----------
    defects
        A Polars frame with a row per true defect: its image, class, place, characteristics and metadata.
    """

    MAIN_FILE = "defects.csv"

    defects: pl.DataFrame
    account: Account

    @property
    def title(self) -> str:
        return "Measured defects"

    @cached_property
    def sections(self) -> Sequence[Section]:
        return MeasuredDefects(self.defects), WhatWasRead(self.account)

    def write(self, folder: Path) -> None:
        output.write_csv(folder / self.MAIN_FILE, self.defects)

    def _repr_html_(self) -> str:
        return self.defects._repr_html_()


@dataclass(frozen=True)
class MeasuredDefects(Section):
    defects: pl.DataFrame

    @property
    def shown(self) -> bool:
        return False

    def summary(self) -> dict[str, Any]:
        return {"command": "measure", "defects": len(self.defects)}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {Measurement.MAIN_FILE: self.defects}


def build(inputs: Inputs) -> Measurement:
    account = Account()
    measured, labels = dataset.measure(inputs, reading.join_truth(inputs, account), account)
    scene = labels.scene
    label = pl.Series(scene.classes).gather(scene.truth_class)
    table = defects.regions(measured.images.table, scene.truth_image, measured.truth, {"label": label})
    return Measurement(defects=table.filter(~scene.crowd), account=account)
