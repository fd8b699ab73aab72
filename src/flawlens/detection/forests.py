"""The paper's forest, for each of its targets."""

from typing import Any

import polars as pl

from flawlens.detection.run import Run
from flawlens.features.catalogue import PAPER_FEATURES
from flawlens.findings import forest
from flawlens.findings.defect_targets import COUNTED, FOUND
from flawlens.runtime.parallel import threads

#: The paper's targets D, C, D' and C'.
_DETECTION = {"undetected": ~FOUND, "detected": FOUND}
_CLASSIFICATION = {
    "misclassified": pl.col("outcome") == "misclassified",
    "correctly_classified": pl.col("outcome") == "correct",
}
_TARGETS = {"joint": _DETECTION | _CLASSIFICATION, "detection": _DETECTION, "classification": _CLASSIFICATION}


def grow(
    run: Run, settings: forest.ForestSettings, grid: bool
) -> tuple[list[forest.Forest], list[dict[str, Any]] | None]:
    """A forest for each of the mode's targets that has both values, and on request the paper's Table V."""
    rows = run.truth.filter(FOUND if run.point.mode == "classification" else COUNTED)
    targets = rows.select(**_TARGETS[run.point.mode])
    outcomes = {target.name: target.to_numpy() for target in targets if 0 < target.sum() < len(target)}
    values = {name: rows[name].cast(pl.Float64).to_numpy() for name in PAPER_FEATURES}
    grower = forest.Grower(values, settings)
    if not outcomes or not grower.values:
        return [], None

    group = run.dataset.images.group[rows["_sample"].to_numpy()]
    seed = run.dataset.inputs.seed
    workers = threads(run.dataset.inputs.workers)
    forests = grower.explain(outcomes, group, seed, workers)
    table_v = forest.grid(values, list(outcomes.values()), seed, workers) if grid else None
    return forests, table_v
