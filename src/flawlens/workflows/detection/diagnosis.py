"""The targets of a detector's report, and the search and the forest for each."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from flawlens.account import Account
from flawlens.arrays import Array
from flawlens.catalogue import FEATURES, PAPER_FEATURES
from flawlens.parallel import each
from flawlens.reasoning import candidates, findings, forest
from flawlens.reasoning.findings import Problem, Search
from flawlens.workflows.grouping import Images

_GREY = 8  # mean saturation below which images have no colour to speak of
_FOUND = pl.col("outcome").is_in(["correct", "misclassified"])
_COUNTED = pl.col("outcome") != "ignored"

#: Each target's rows, and which of them fail. `false_alarm` is among predictions, the others among defects.
TARGETS = {
    "missed": (
        pl.col("outcome").is_in(["correct", "misclassified", "missed"]),
        pl.col("outcome") == "missed",
    ),
    "misclassified": (_FOUND, pl.col("outcome") == "misclassified"),
    "poorly_outlined": (_FOUND, pl.col("iou") < 0.5),
    "false_alarm": (_COUNTED, pl.col("outcome") == "false_alarm"),
}
#: The paper's targets D, C, D' and C'.
FOREST_TARGETS = {
    "undetected": ~_FOUND,
    "detected": _FOUND,
    "misclassified": pl.col("outcome") == "misclassified",
    "correctly_classified": pl.col("outcome") == "correct",
}


def usable_metadata(images: Images, truth: pl.DataFrame, account: Account) -> tuple[list[str], dict[str, str]]:
    """The metadata columns that may be causes, and why the others may not."""
    table = images.table
    names = [name for name in table.columns[2:] if name not in (images.grouped_by, images.parts_by)]
    columns, left_out = candidates.choose(table, names, int(images.group.max()) + 1)
    if not images.grouped_by:
        for name in (name for name in left_out if table[name].n_unique() < 0.9 * len(table)):
            account.add(f"If images with the same {name} show the same part, add --group {name}.")
    defects = truth.filter(_COUNTED)
    first = defects.sort("size", descending=True, maintain_order=True).unique("_sample", keep="first").sort("_sample")
    bad, kind = np.zeros(len(table), dtype=np.int64), candidates.codes(first["label"])
    bad[first["_sample"]] = 1
    for name, column in columns.items():
        if candidates.restates(column, bad):
            left_out[name] = "it restates which images have defects"
            _conflicts(table, name, bad, account)
        elif column.levels is not None and candidates.restates(column.take(bad > 0), kind):
            left_out[name] = "it restates the true class"
    return [name for name in columns if name not in left_out], left_out


def _conflicts(table: pl.DataFrame, name: str, bad: Array, account: Account) -> None:
    """Point out images whose metadata goes with defects, but which have no label."""
    if table[name].dtype.is_float() or table[name].n_unique() > 50:
        return
    marked = table.select("image", name, pl.Series("_bad", bad))
    odd = marked.filter(pl.col("_bad") == 0, pl.col("_bad").mean().over(name) > 0.5, pl.col(name).is_not_null())
    if not any(note.items == tuple(odd["image"]) for note in account.notes):
        fate = f"with no labelled defect, though the metadata's {name.removeprefix('meta_')} says bad; counted as good"
        account.name(odd["image"].to_list(), "image", fate)


def has_colour(table: pl.DataFrame) -> bool:
    return any(
        (table[name].cast(pl.Float64) > _GREY).any() for name in ("saturation_mean", "background_saturation_mean")
    )


def rows(target: str, truth: pl.DataFrame, kept: pl.DataFrame) -> pl.DataFrame:
    return (kept if target == "false_alarm" else truth).filter(TARGETS[target][0])


def problem(target: str, rows: pl.DataFrame, failed: pl.Expr, images: Images, metadata: Iterable[str]) -> Problem:
    label = "predicted_label" if target == "false_alarm" else "label"
    columns, _ = candidates.choose(rows, [label, *FEATURES, *metadata], groups=2 * len(rows))
    sample = rows["_sample"].to_numpy()
    outcome = rows.select(failed).to_series().to_numpy().astype(bool)
    return Problem(target, columns, outcome, images.group[sample], images.unit[sample])


def search_all(problems: list[Problem], seed: int, threads: int) -> list[Search]:
    """Half of the 5% chance of a false finding goes to the misses, and the other targets share the rest."""
    others = sum(findings.testable(each.failed) for each in problems if each.target != "missed")
    rest = 0.5 if any(each.target == "missed" for each in problems) else 1.0

    def search(one: Problem) -> Search:
        return findings.search(one, 0.5 if one.target == "missed" else rest / max(others, 1), seed, threads)

    return list(each(search, problems, threads, "Testing patterns"))


def forests(
    truth: pl.DataFrame,
    images: Images,
    mode: str,
    settings: forest.Settings,
    grid: bool,
    seed: int,
    threads: int,
) -> tuple[list[forest.Forest], list[dict[str, Any]] | None]:
    """The paper's forest for each of the mode's targets that has both values, and on request its Table V."""
    rows = truth.filter(_FOUND if mode == "classification" else _COUNTED)
    names = list(FOREST_TARGETS)[{"joint": slice(4), "detection": slice(2), "classification": slice(2, 4)}[mode]]
    outcomes = {name: rows.select(FOREST_TARGETS[name]).to_series().to_numpy().astype(bool) for name in names}
    outcomes = {name: outcome for name, outcome in outcomes.items() if 0 < outcome.sum() < len(outcome)}
    values = {name: rows[name].cast(pl.Float64).to_numpy() for name in PAPER_FEATURES}
    grower, group = forest.Grower(values, settings), images.group[rows["_sample"].to_numpy()]
    if not outcomes or not grower.values:
        return [], None
    grown = each(
        lambda name: grower.explain(name, outcomes[name], group, seed),
        list(outcomes),
        threads,
        "Growing trees",
    )
    return list(grown), forest.grid(values, list(outcomes.values()), seed, threads) if grid else None
