"""The paper's four second stages: fitted by their libraries, and then written as ONNX nodes."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from onnx import helper
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from flawlens.classifier.inspector import Card
from flawlens.classifier.networks import tree_nodes
from flawlens.classifier.networks.assembly import against_zero, class_and_risk
from flawlens.classifier.networks.class_weights import balance
from flawlens.classifier.networks.stage_names import kind_of, uses_heatmap
from flawlens.models import graph
from flawlens.models.graph import DOUBLE, FLOAT, Builder
from flawlens.models.session import session
from flawlens.runtime.arrays import Array

_SVM_KINDS = ("linear", "poly")
_DEGREE = 5  # of the paper's polynomial kernel
_MOST_SVM_ROWS = 4000  # an SVM's time grows with the square of the rows
_NEVER = -1e6  # the margin of a class that a stage has not seen
_TIE_BREAK = 1e-3  # the weight of the network's scores beside a tree's


def features(scores: Array, red_ratio: Array, name: str) -> Array:
    """What a stage sees, each from -1 to 1. `_feature_nodes` computes the same bits."""
    columns = np.column_stack([scores, red_ratio * np.float32(0.01)]) if uses_heatmap(name) else scores
    return np.asarray(2 * columns - 1, dtype=np.float32)


def _feature_nodes(g: Builder, scores: str, red_ratio: str, name: str) -> str:
    columns = scores
    if uses_heatmap(name):
        columns = g.Concat(scores, g.Unsqueeze(g.Mul(red_ratio, 0.01), [1]), axis=1)
    return g.Sub(g.Mul(columns, 2.0), 1.0)


@dataclass(frozen=True, kw_only=True)
class FittedStage:
    name: str
    #: An SVM for each class against the rest (one for two classes), or one model of trees.
    estimators: list[ClassifierMixin]
    present: Array  #: the classes that it was fitted on
    classes: int

    @classmethod
    def fit(cls, name: str, scores: Array, red_ratio: Array, labels: Array, seed: int) -> Self:
        present, codes = np.unique(labels, return_inverse=True)
        kind = kind_of(name)
        fit = _fit_svms if kind in _SVM_KINDS else _fit_trees
        estimators = fit(kind, features(scores, red_ratio, name), codes, seed)
        return cls(name=name, estimators=estimators, present=present, classes=scores.shape[1])

    def nodes(self, g: Builder, scores: str, red_ratio: str) -> str:
        """Add the nodes that give each class's margin."""
        margins = self._margins_of_present(g, _feature_nodes(g, scores, red_ratio, self.name))
        to_all_classes = np.eye(self.classes, dtype=np.float32)[self.present]
        is_absent = 1 - to_all_classes.sum(axis=0)
        margins = g.Add(g.MatMul(margins, to_all_classes), _NEVER * is_absent)
        if kind_of(self.name) == "tree":  # it is sure of everything, so the scores rank its verdicts for the band
            return g.Add(margins, g.Mul(scores, _TIE_BREAK))
        return margins

    def _margins_of_present(self, g: Builder, rows: str) -> str:
        kind = kind_of(self.name)
        if kind == "tree":
            return tree_nodes.decision_tree(g, rows, self.estimators[0], len(self.present))
        if kind == "xgboost":
            return tree_nodes.boosted_trees(g, rows, self.estimators[0], len(self.present))
        margins = g.Concat(*(_svm_nodes(g, rows, svm) for svm in self.estimators), axis=1)
        return against_zero(g, margins) if len(self.present) == 2 else margins

    def judge(self, scores: Array, red_ratio: Array, card: Card) -> tuple[Array, Array]:
        """Each row's class and risk, from the very nodes that an inspector would hold."""
        g = Builder("stage")
        feed = {"scores": scores, "red_ratio": red_ratio}
        ends = class_and_risk(g, self.nodes(g, "scores", "red_ratio"), card)
        inputs = [helper.make_tensor_value_info(name, FLOAT, None) for name in feed]
        outputs = [helper.make_empty_tensor_value_info(name) for name in ends]
        predicted, risk = session(graph.model(g, inputs, outputs).SerializeToString()).run(None, feed)
        return predicted, risk


def _fit_trees(kind: str, rows: Array, codes: Array, seed: int) -> list[ClassifierMixin]:
    random_state = seed % 2**31
    if kind == "tree":
        model = DecisionTreeClassifier(random_state=random_state)
    else:
        from xgboost import XGBClassifier

        model = XGBClassifier(learning_rate=0.5, base_score=0.5, n_jobs=1, random_state=random_state)
    return [model.fit(rows, codes, sample_weight=balance(codes))]


def _fit_svms(kernel: str, rows: Array, codes: Array, seed: int) -> list[ClassifierMixin]:
    """Too many rows are thinned class by class, which keeps the rare ones, and the weights make up for it."""
    sizes = np.bincount(codes)
    kept_share = np.minimum(1, _MOST_SVM_ROWS / len(sizes) / sizes)[codes]
    kept = np.random.default_rng(seed).random(len(rows)) < kept_share
    weights = balance(codes) / kept_share
    scored_classes = range(1, 2) if len(sizes) == 2 else range(len(sizes))
    svms = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for code in scored_classes:
            svm = SVC(kernel=kernel, degree=_DEGREE, gamma=1 / rows.shape[1], coef0=1, max_iter=1_000_000)
            svms.append(svm.fit(rows[kept], codes[kept] == code, sample_weight=weights[kept]))
    return svms


def _svm_nodes(g: Builder, rows: str, svm: SVC) -> str:
    """Its decision function, in double precision as the library computes it."""
    rows = g.Cast(rows, to=DOUBLE)
    if svm.kernel == "linear":
        weighted = g.MatMul(rows, svm.coef_.T)
    else:
        products = g.MatMul(rows, svm.gamma * svm.support_vectors_.T)
        kernel = g.Pow(g.Add(products, np.ones(1)), np.full(1, float(_DEGREE)))
        weighted = g.MatMul(kernel, svm.dual_coef_.T)
    return g.Cast(g.Add(weighted, svm.intercept_), to=FLOAT)
