"""On generated tables: how often findings are false, and how often planted rules are recovered, beside two peers."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from sklearn.tree import DecisionTreeClassifier

import flawlens
from benchmarks.tables import generate, jaccard, selected

RECOVERED = 0.7  # the Jaccard index with the planted rows


class Case(NamedTuple):
    pattern: str
    layout: str
    nulls: bool = False


class Answer(NamedTuple):
    """A method's first rule."""

    rows: np.ndarray
    features: list[str]


CASES = [
    *(Case("none", layout) for layout in ("rows", "groups", "repeats", "lots", "giant", "crowded")),
    Case("none", "groups", nulls=True),
    *(Case(pattern, layout) for pattern in ("single", "pair", "band") for layout in ("rows", "groups")),
    Case("within", "groups"),
    Case("within", "lots"),
    Case("single", "giant"),
    Case("single", "groups", nulls=True),
    Case("null", "groups", nulls=True),
    Case("rare", "groups"),
    Case("crowd", "crowded"),
    Case("smooth", "groups"),
]


def ours(table, seed):
    found = flawlens.reason(table.frame, "failed", group=table.group, seed=seed, workers=1).to_dict()["findings"]
    if not found:
        return None
    conditions = found[0]["conditions"]
    return Answer(selected(table.frame, conditions), [condition["feature"] for condition in conditions])


def _features(table):
    frame = table.frame.drop("failed", "group_id", "image", strict=False)
    return frame.to_dummies(pl.selectors.string()) if "label" in frame else frame


def tree(table, seed):
    """The leaf of a depth-2 tree with the highest failure rate."""
    frame = _features(table)
    failed = table.frame["failed"].to_numpy()
    model = DecisionTreeClassifier(max_depth=2, min_samples_leaf=8, random_state=seed).fit(frame.to_numpy(), failed)
    rates = model.predict_proba(frame.to_numpy())[:, -1]
    return Answer(rates == rates.max(), [frame.columns[model.tree_.feature[0]]])


def subgroups(table, seed):
    """pysubgroup's best rule of up to two conditions, with thresholds at 16 quantiles on either side."""
    import pysubgroup as ps

    frame = pd.DataFrame(_features(table).cast(pl.Float64).to_dict(as_series=False), dtype=float)
    space = []
    for name in frame:
        for cut in np.unique(np.nanquantile(frame[name], np.arange(1, 16) / 16)) + 1e-9:
            space += [ps.IntervalSelector(name, -np.inf, cut), ps.IntervalSelector(name, cut, np.inf)]
    frame["failed"] = table.frame["failed"].to_numpy()
    target = ps.BinaryTarget("failed", True)
    task = ps.SubgroupDiscoveryTask(frame, target, space, qf=ps.StandardQF(0.5), result_set_size=10, depth=2)
    with np.errstate(all="ignore"):
        _, rule = ps.BeamSearch().execute(task).to_descriptions()[0]
    return Answer(np.asarray(rule.covers(frame)), [selector.attribute_name for selector in rule.selectors])


def trial(method, case, seed):
    """Whether the method reports a rule where there is none, or recovers the one that there is."""
    table = generate(seed, *case)
    answer = method(table, seed)
    if answer is None or case.pattern == "none":
        return answer is not None
    if case.pattern == "smooth":
        return "f0" in answer.features
    return jaccard(answer.rows, table.truth) >= RECOVERED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=150, help="per case; three times as many without a pattern")
    parser.add_argument("--peer-tables", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=10_000)
    given = parser.parse_args()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:

        def share(function, tables):
            seeds = range(given.first_seed, given.first_seed + tables)
            return f"{np.mean(list(pool.map(function, seeds, chunksize=5))):.1%}" if tables else "-"

        print("| Pattern | Layout | flawlens | pysubgroup | Depth-2 tree |\n|---|---|---|---|---|")
        for case in CASES:
            sizes = {
                ours: given.tables * (3 if case.pattern == "none" else 1),
                subgroups: given.peer_tables,
                tree: given.tables,
            }
            cells = [share(partial(trial, method, case), tables) for method, tables in sizes.items()]
            layout = f"{case.layout}, nulls" if case.nulls else case.layout
            print(f"| {case.pattern} | {layout} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
