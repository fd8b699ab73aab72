"""Fitted decision trees, as one ONNX node."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from flawlens.models.graph import TREE_DOMAIN, Builder
from flawlens.runtime.arrays import Array

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeClassifier
    from xgboost import XGBClassifier


@dataclass(frozen=True, kw_only=True)
class _Tree:
    """An entry per node."""

    left: Sequence[int]  #: -1 in a leaf
    right: Sequence[int]
    feature: Sequence[int]
    threshold: Array
    margins: Array  #: of each class, in a leaf


def decision_tree(g: Builder, rows: str, model: "DecisionTreeClassifier", classes: int) -> str:
    """Each class's share of the leaf that a row falls in."""
    fitted = model.tree_
    threshold = fitted.threshold.astype(np.float32)
    rounded_up = threshold > fitted.threshold  # which would send a row on it to the other side
    threshold = np.where(rounded_up, np.nextafter(threshold, np.float32(-np.inf)), threshold)
    tree = _Tree(
        left=fitted.children_left,
        right=fitted.children_right,
        feature=fitted.feature,
        threshold=threshold,
        margins=fitted.value[:, 0],
    )
    return _ensemble(g, rows, [tree], "BRANCH_LEQ", classes)


def boosted_trees(g: Builder, rows: str, model: "XGBClassifier", classes: int) -> str:
    """Each class's margin."""
    return _ensemble(g, rows, _trees_of(model, classes), "BRANCH_LT", classes)


def _trees_of(model: "XGBClassifier", classes: int) -> Iterator[_Tree]:
    forest = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]
    for tree, target in zip(forest["trees"], forest["tree_info"], strict=True):
        scored_class = 1 if classes == 2 else target
        conditions = np.array(tree["split_conditions"])  # a leaf holds its value here
        yield _Tree(
            left=tree["left_children"],
            right=tree["right_children"],
            feature=tree["split_indices"],
            threshold=conditions,
            margins=np.outer(conditions, np.eye(classes)[scored_class]),
        )


def _ensemble(g: Builder, rows: str, trees: Iterable[_Tree], branch_mode: str, classes: int) -> str:
    """The operator takes two tables, of nodes and of the leaves' values, with each column as an attribute."""
    columns = defaultdict(list)

    def add_row(table: str, **cells: object) -> None:
        for name, value in cells.items():
            columns[f"{table}_{name}"].append(value)

    for number, tree in enumerate(trees):
        for node, left in enumerate(tree.left):
            add_row("nodes", treeids=number, nodeids=node)
            if left >= 0:
                add_row("nodes", modes=branch_mode, truenodeids=int(left), falsenodeids=int(tree.right[node]))
                add_row("nodes", featureids=int(tree.feature[node]), values=float(tree.threshold[node]))
                continue
            add_row("nodes", modes="LEAF", truenodeids=0, falsenodeids=0, featureids=0, values=0.0)
            for code, margin in enumerate(tree.margins[node]):
                add_row("target", treeids=number, nodeids=node, ids=code, weights=float(margin))
    return g.TreeEnsembleRegressor(rows, domain=TREE_DOMAIN, n_targets=classes, **columns)
