from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from flawlens.classifier import attention, selection, splitting
from flawlens.classifier.cross_fitting import CrossFitting
from flawlens.classifier.inspector import Card
from flawlens.classifier.networks import stage_names, stages
from flawlens.classifier.verdicts import Verdicts
from flawlens.models.preprocessing import Recipe


def marked(names):
    return [pytest.param(name, marks=pytest.mark.slow) if "xgboost" in name else name for name in names]


def card(classes):
    return Card(
        classes=tuple("abcd"[:classes]), good=0, recipe=Recipe(width=8, height=8, mean=(0,), std=(1,), channels="grey")
    )


def scored(rows, classes, seed, telling=0.0):
    """Labels, noisy scores, and red ratios that tell the class by so much."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    odds = np.exp(1.5 * np.eye(classes)[labels] + rng.normal(size=(rows, classes)))
    red = 30 + telling * labels + rng.integers(20, size=rows)
    return labels, np.float32(odds / odds.sum(axis=1, keepdims=True)), np.float32(red)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", marked(stage_names.NAMES))
def test_the_nodes_give_the_fitted_estimators_verdicts(name, classes):
    labels, scores, red = scored(900, classes, 0, 8)
    stage = stages.FittedStage.fit(name, scores[:300], red[:300], labels[:300], 0)
    rows, fitted = stages.features(scores, red, name), stage.estimators
    if isinstance(fitted[0], SVC) and classes > 2:
        expected = np.argmax([each.decision_function(rows) for each in fitted], axis=0)
    else:
        expected = fitted[0].predict(rows)
    predicted, risk = stage.judge(scores, red, card(classes))
    assert (predicted == expected).all() and ((risk > 0) == (predicted > 0)).all()


@pytest.mark.parametrize("name", marked(stage_names.KINDS))
def test_a_class_that_a_stage_never_saw_is_never_its_verdict(name):
    labels, scores, red = scored(300, 3, 0)
    stage = stages.FittedStage.fit(name, scores[labels != 1], red[labels != 1], labels[labels != 1], 0)
    assert set(stage.judge(scores, red, card(3))[0]) == {0, 2}


@pytest.mark.parametrize(("telling", "shipped"), [(0, "network"), (25, "linear+heatmap")])
@pytest.mark.parametrize(
    "names", [("linear", "tree", "linear+heatmap"), pytest.param(stage_names.NAMES, marks=pytest.mark.slow)]
)
def test_the_simplest_that_is_not_beaten(telling, shipped, names):
    labels, scores, red = scored(600, 2, 1, telling)
    group = np.arange(600) // 20
    network = Verdicts(
        labels=labels, predicted=scores.argmax(axis=1), risk=scores[:, 1] - scores[:, 0], group=group, good=0
    )
    fold = splitting.folds(labels, group, 3, 0)
    fitting = CrossFitting(network=network, scores=scores, red_ratio=red, fold=fold, card=card(2), seed=0)
    found = selection.compare({"network": network} | {name: fitting.verdicts(name) for name in names})
    assert next(each.name for each in found if not each.beaten_by) == shipped
    assert next(each for each in found if each.name == "tree").verdicts.wrong.mean() > 0.1  # perfect on its own rows


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 11)), min_size=1, max_size=60), st.integers(2, 6))
def test_folds_keep_groups_whole_and_none_is_empty(rows, most):
    labels, group = np.array(rows).T
    fold = splitting.folds(labels, group, most, 0)
    assert len(set(zip(group, fold, strict=True))) == len(set(group))
    assert set(fold) == set(range(min(most, len(set(group)))))


def risky(rng, rows):
    labels = np.arange(rows) % 2
    risk = np.float32(rng.normal(2 * labels - 1))
    return Verdicts(labels=labels, predicted=(risk > 0).astype(int), risk=risk, group=np.arange(rows), good=0)


def test_the_band_keeps_its_promise_on_new_parts():
    from scipy.stats import norm

    rng = np.random.default_rng(0)
    true_rates = [norm.cdf(risky(rng, 400).band(0.05, None)[0] - 1) for _ in range(200)]
    assert np.mean(np.array(true_rates) > 0.05) < 0.08 and np.mean(true_rates) > 0.01


@pytest.mark.parametrize("share", [0.01, 0.25, 0.9])
def test_no_more_than_the_asked_share_goes_to_a_person(share):
    verdicts = risky(np.random.default_rng(0), 500)
    rates = verdicts.rates(verdicts.inside(verdicts.band(None, share)))
    assert rates.review.events == int(500 * share) and rates.decided_accuracy.value >= rates.accuracy.value
    tied = replace(verdicts, risk=np.sign(verdicts.risk))
    assert tied.band(None, share) is None


@pytest.mark.parametrize("groups", [3, 8, 40])
def test_heat_that_falls_by_chance_is_rarely_called_on_target(groups):
    rng, verdicts = np.random.default_rng(groups), []
    for _ in range(400):
        group = np.repeat(np.arange(groups), rng.integers(1, 30, groups))
        contrast = np.tanh(0.3 * rng.normal(size=groups)[group] + 0.3 * rng.normal(size=len(group)))
        inside, chance = (1 + contrast) / (1 - contrast), np.full(len(group), 0.1)
        verdicts.append(attention.attention(inside / (inside + 9), chance, group).low > 1)
    assert np.mean(verdicts) < 0.05
