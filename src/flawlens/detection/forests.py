"""The paper's forest, for each of its targets."""

from typing import Any

import polars as pl

from flawlens.detection.assessment import Run
from flawlens.features.catalogue import PAPER_FEATURES
from flawlens.findings import forest
from flawlens.findings.defect_targets import COUNTED, FOUND
from flawlens.runtime.parallel import each, threads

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
    seed, workers = run.dataset.inputs.seed, threads(run.dataset.inputs.workers)
    rows = run.truth.filter(FOUND if run.point.mode == "classification" else COUNTED)
    targets = rows.select(**_TARGETS[run.point.mode])
    outcomes = {target.name: target.to_numpy() for target in targets if 0 < target.sum() < len(target)}
    values = {name: rows[name].cast(pl.Float64).to_numpy() for name in PAPER_FEATURES}
    grower, group = forest.Grower(values, settings), run.dataset.images.group[rows["_sample"].to_numpy()]
    if not outcomes or not grower.values:
        return [], None
    grown = each(
        lambda name: grower.explain(name, outcomes[name], group, seed), list(outcomes), workers, "Growing trees"
    )
    return list(grown), forest.grid(values, list(outcomes.values()), seed, workers) if grid else None
