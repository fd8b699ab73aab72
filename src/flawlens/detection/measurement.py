"""The table of a set's true defects."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flawlens import output
from flawlens.detection import defects, loading
from flawlens.notes import Account
from flawlens.report.result import Result


@dataclass(frozen=True, repr=False)
class Measurement(Result):
    """The result of `measure`."""

    MAIN_FILE = "defects.csv"

    defects: pl.DataFrame
    account: Account

    def summary(self) -> dict[str, Any]:
        return {"command": "measure", "defects": len(self.defects), "read": self.account.to_dict()}

    def lines(self) -> Iterator[str]:
        yield from self.account.lines()

    def write(self, folder: Path) -> None:
        output.write_csv(folder / "defects.csv", self.defects)

    def _repr_html_(self) -> str:
        return self.defects._repr_html_()


def build(inputs: loading.Inputs) -> Measurement:
    account = Account()
    labelled = loading.read(inputs, None, account)
    measured, _ = loading.measure(labelled.samples, inputs, account)
    labelled, results = labelled.only(set(measured)), list(measured.values())
    loading.require_defects(labelled)
    images, scene = loading.describe(labelled.samples, results, inputs, account), labelled.scene
    label = pl.Series(scene.classes).gather(scene.truth_class)
    table = defects.regions(
        images.table, scene.truth_image, np.concatenate([r.truth for r in results]), {"label": label}
    )
    return Measurement(table.filter(~scene.crowd), account)
