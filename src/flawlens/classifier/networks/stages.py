"""The paper's four second stages: fitted by their libraries, and then written as ONNX nodes."""

import json
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from flawlens.classifier.networks.assembly import verdict
from flawlens.classifier.networks.inspector import Card, session
from flawlens.models import graph
from flawlens.models.graph import DOUBLE, FLOAT, Builder
from flawlens.runtime.arrays import Array

KINDS = ("linear", "tree", "poly", "xgboost")  #: simplest first
NAMES = (*KINDS, *(f"{kind}+heatmap" for kind in KINDS))

_DEGREE, _MOST_SVM_ROWS, _NEVER = 5, 4000, -1e6

Tree = tuple[Any, Any, Any, Any, Any]  #: per node: left child (-1 in a leaf), right child, feature, threshold, values


def features(scores: Array, red_ratio: Array, name: str) -> Array:
    """What a stage sees, each from -1 to 1. `Stage.__call__` computes the same bits."""
    columns = np.column_stack([scores, red_ratio * np.float32(0.01)]) if name.endswith("+heatmap") else scores
    return np.asarray(2 * columns - 1, dtype=np.float32)


def balance(labels: Array) -> Array:
    """A weight per row, with mean 1, that lifts a rare class halfway (on a log scale) to the common one."""
    weights = np.bincount(labels)[labels] ** -0.5
    return np.asarray(weights / weights.mean())


@dataclass(frozen=True)
class Stage:
    name: str
    estimators: list[Any]  #: an SVM for each class against the rest (one for two classes), or one model of trees
    present: Array  #: the classes that it was fitted on
    classes: int

    @classmethod
    def fit(cls, name: str, scores: Array, red_ratio: Array, labels: Array, seed: int) -> "Stage":
        present, codes = np.unique(labels, return_inverse=True)
        rows, weights, kind = features(scores, red_ratio, name), balance(codes), name.removesuffix("+heatmap")
        if kind in ("tree", "xgboost"):
            model = (
                DecisionTreeClassifier()
                if kind == "tree"
                else XGBClassifier(learning_rate=0.5, base_score=0.5, n_jobs=1)
            )
            fitted = [model.set_params(random_state=seed % 2**31).fit(rows, codes, sample_weight=weights)]
            return cls(name, fitted, present, scores.shape[1])
        # An SVM's time grows with the square of the rows. Thinning each class in turn keeps the rare ones.
        keep = np.minimum(1, _MOST_SVM_ROWS / len(present) / np.bincount(codes))[codes]
        kept = np.random.default_rng(seed).random(len(rows)) < keep
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = [
                SVC(kernel=kind, degree=_DEGREE, gamma=1 / rows.shape[1], coef0=1, max_iter=1_000_000).fit(
                    rows[kept], codes[kept] == code, sample_weight=(weights / keep)[kept]
                )
                for code in range(len(present) == 2, len(present))
            ]
        return cls(name, fitted, present, scores.shape[1])

    def __call__(self, g: Builder, scores: str, red_ratio: str) -> str:
        rows = scores
        if self.name.endswith("+heatmap"):
            rows = g.Concat(scores, g.Unsqueeze(g.Mul(red_ratio, 0.01), [1]), axis=1)
        rows, first = g.Sub(g.Mul(rows, 2.0), 1.0), self.estimators[0]
        if isinstance(first, SVC):
            margins = g.Concat(*(_svm(g, rows, each) for each in self.estimators), axis=1)
            margins = g.Pad(margins, [0, 1, 0, 0]) if len(self.present) == 2 else margins
        elif isinstance(first, DecisionTreeClassifier):
            margins = _trees(g, rows, [_gini(first.tree_)], "BRANCH_LEQ", len(self.present))
        else:
            margins = _trees(g, rows, _boosted(first, len(self.present)), "BRANCH_LT", len(self.present))
        spread = np.eye(self.classes, dtype=np.float32)[self.present]
        margins = g.Add(g.MatMul(margins, spread), _NEVER * (1 - spread.sum(axis=0)))
        # A tree is sure of everything, so the network's scores rank its verdicts for the band.
        return str(g.Add(margins, g.Mul(scores, 1e-3)) if isinstance(first, DecisionTreeClassifier) else margins)

    def judge(self, scores: Array, red_ratio: Array, card: Card) -> list[Array]:
        """Each row's class and risk, from the very nodes that an inspector would hold."""
        g = Builder("stage")
        ends = verdict(g, self(g, "scores", "red_ratio"), card)
        inputs = [helper.make_tensor_value_info(name, FLOAT, None) for name in ("scores", "red_ratio")]
        model = graph.model(g, inputs, [helper.make_empty_tensor_value_info(name) for name in ends])
        return list(session(model.SerializeToString()).run(None, {"scores": scores, "red_ratio": red_ratio}))


def _svm(g: Builder, rows: str, svm: SVC) -> Any:
    rows = g.Cast(rows, to=DOUBLE)
    if svm.kernel == "linear":
        return g.Cast(g.Add(g.MatMul(rows, svm.coef_.T), svm.intercept_), to=FLOAT)
    kernel = g.Pow(g.Add(g.MatMul(rows, svm.gamma * svm.support_vectors_.T), np.ones(1)), np.full(1, float(_DEGREE)))
    return g.Cast(g.Add(g.MatMul(kernel, svm.dual_coef_.T), svm.intercept_), to=FLOAT)


def _gini(tree: Any) -> Tree:
    limits = tree.threshold.astype(np.float32)
    limits = np.where(limits > tree.threshold, np.nextafter(limits, np.float32(-np.inf)), limits)  # never round up
    return tree.children_left, tree.children_right, tree.feature, limits, tree.value[:, 0]


def _boosted(model: XGBClassifier, classes: int) -> Iterable[Tree]:
    forest = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]
    for tree, target in zip(forest["trees"], forest["tree_info"], strict=True):
        limits = tree["split_conditions"]  # a leaf holds its value here
        values = np.outer(limits, np.eye(classes)[1 if classes == 2 else target])
        yield tree["left_children"], tree["right_children"], tree["split_indices"], limits, values


def _trees(g: Builder, rows: str, trees: Iterable[Tree], branch: str, classes: int) -> Any:
    nodes: list[tuple[Any, ...]] = []
    leaves: list[tuple[Any, ...]] = []
    for tree, parts in enumerate(trees):
        for node, (left, right, feature, limit, values) in enumerate(zip(*parts, strict=True)):
            split = (branch, int(feature), float(limit), int(left), int(right)) if left >= 0 else ("LEAF", 0, 0.0, 0, 0)
            nodes.append((tree, node, *split))
            leaves += [(tree, node, at, float(value)) for at, value in enumerate(values) if left < 0]
    names = "treeids nodeids modes featureids values truenodeids falsenodeids", "treeids nodeids ids weights"
    columns = {
        f"{side}_{name}": column
        for side, titles, table in zip(("nodes", "target"), names, (nodes, leaves), strict=True)
        for name, column in zip(titles.split(), zip(*table, strict=True), strict=True)
    }
    return g.TreeEnsembleRegressor(rows, domain=graph.TREES, n_targets=classes, **columns)
