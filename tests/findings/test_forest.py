from dataclasses import replace

import numpy as np
import pytest

from flawlens.errors import InputError
from flawlens.features.catalogue import PAPER_FEATURES
from flawlens.findings import forest
from flawlens.findings.forest import ForestSettings, Grower
from flawlens.findings.trees import node_scores
from tests import naive


def awkward(rng, rows):
    """Columns with ties, nulls, one value, and one value beside nulls."""

    def holed(values):
        return np.where(rng.random(rows) < 0.3, np.nan, values)

    values = {
        "size": rng.lognormal(4, 1, rows).round(),
        "edge_count": rng.integers(3, 7, rows).astype(float),
        "hue_mean": holed(rng.uniform(0, 360, rows)),
        "neighbour_distance": np.full(rows, 2.0),
        "hue_unique": holed(1.0),
    }
    return values, rng.random(rows) < np.where(values["size"] < 40, 0.7, 0.15)


def noise(rng, rows=300):
    return {name: rng.random(rows) for name in PAPER_FEATURES}


# A node with 8 ones and 12 zeros, of 40 rows in all, so U = 1/2.
@pytest.mark.parametrize(
    ("true_ones", "true_zeros", "ds", "ts", "degree", "status", "direction"),
    [
        (2, 3, (4 / 8 + 6 / 12) / 2, 0, 0, 0, 0),  # empty, reduction
        (4, 6, 0, 0, 0, 0.2, 0),  # empty, half reduction
        (3, 2, (2 / 8 + 8 / 12) / 2, 5 / 24, 0.1, 0, 1),  # weak, reduction
        (4, 7, (0 + 2 / 12) / 2, 1 / 12, 0.1, 0.2, -1),  # weak, half reduction
        (1, 0, (6 / 8 + 1) / 2, 1 / 8, 0.1, 0.5, 1),  # weak, confirmation
        (5, 3, (2 / 8 + 6 / 12) / 2, 3 / 8, 0.2, 0, 1),  # middle, reduction
        (2, 6, (4 / 8 + 0) / 2, 1 / 4, 0.2, 0.2, -1),  # middle from 0.25 on, half reduction
        (0, 4, (1 + 4 / 12) / 2, 1 / 3, 0.2, 0.5, -1),  # middle, confirmation
        (8, 1, (1 + 10 / 12) / 2, 11 / 12, 0.3, 0, 1),  # strong; a pure false child is no confirmation
        (8, 6, (1 + 0) / 2, 1 / 2, 0.3, 0.2, 1),  # strong from 0.5 on, half reduction
        (4, 0, (0 + 1) / 2, 1 / 2, 0.3, 0.5, 1),  # strong, confirmation before half reduction
        (8, 0, 1, 1, 0.5, 0.5, 1),  # full, confirmation
        (0, 12, 1, 1, 0.5, 0.5, -1),
    ],
)
def test_node_scores_of_a_worked_example(true_ones, true_zeros, ds, ts, degree, status, direction):
    expected = ds, ts, 1 / 2, ((1 + ds) * ts + degree + status) / 2, direction
    assert node_scores(8, 12, true_ones, true_zeros, 40) == pytest.approx(expected)
    assert naive.node(8, 12, true_ones, true_zeros, 40) == pytest.approx(expected)


def explained(grower, outcome, group, seed):
    return grower.explain({"D": outcome}, group, seed)[0]


@pytest.mark.parametrize("limits", [(None, 2, 1), (1, 2, 1), (3, 2, 1), (None, 9, 1), (None, 2, 3), (5, 8, 2)])
def test_the_forest_equals_the_twins(limits, monkeypatch):
    monkeypatch.setattr(forest, "TREES", trees := 30)
    values, outcome = awkward(np.random.default_rng(0), 60)
    columns, group = list(values.values()), np.arange(60) // 3
    grower = Grower(values | {"coverage": np.full(60, np.nan)}, ForestSettings(*limits))
    opposite, result = grower.explain({"not D": ~outcome, "D": outcome}, group, 7)
    assert opposite == replace(explained(grower, ~outcome, group, 7), target="not D")
    assert result == explained(grower, outcome, group, 7)

    nodes, answers = naive.forest(columns, outcome, np.ones(60, dtype=bool), trees, 7, *limits)
    own = [[node for node in nodes if node[0] == at] for at in range(len(columns))]
    dis = np.array([np.mean([node[2] for node in some] or [0]) for some in own])
    duf = np.array([len(some) / trees for some in own])
    dos = 0.75 * (dis - dis.min()) / np.ptp(dis) + 0.25 * (duf - duf.min()) / np.ptp(duf)
    assert [each.feature for each in result.importances] == [list(values)[at] for at in np.argsort(-dos)]
    for each in result.importances:
        at = list(values).index(each.feature)
        assert (each.dis, each.duf, each.dos) == pytest.approx((dis[at], duf[at], dos[at]))
        assert each.der == naive.effective_range(columns[at], own[at])
        inside = [y for x, y in zip(columns[at], outcome, strict=True) if each.der and each.der[0] <= x <= each.der[1]]
        assert (each.rows, each.events) == (len(inside), sum(inside))
    assert result.learning_score == pytest.approx(naive.learning_score(answers, outcome))
    assert result.skipped == ("coverage",)

    fold, unseen = np.random.default_rng(7).permutation(20)[group] % 5, np.zeros((trees // 5, 60), dtype=bool)
    for at in range(5):
        unseen |= naive.forest(columns, outcome, fold != at, trees // 5, 8 + at, *limits)[1] & (fold == at)
    assert result.held_out_score == pytest.approx(naive.learning_score(unseen, outcome))


def test_the_held_out_score_tells_a_real_pattern_from_random_outcomes():
    rng = np.random.default_rng(1)
    values = {name: rng.random(300) for name in ("size", "coverage", "edge_ratio")}
    grower = Grower(values, ForestSettings())
    planted = values["size"] < 0.25
    assert explained(grower, planted, np.arange(300), 0).held_out_score > 0.8
    assert explained(grower, rng.permutation(planted), np.arange(300), 0).held_out_score == pytest.approx(0.5, abs=0.06)


def test_copies_of_a_row_are_held_out_with_it():
    rng, group = np.random.default_rng(2), np.arange(600) // 4
    grower = Grower({name: column[group] for name, column in noise(rng, 150).items()}, ForestSettings())
    outcome = (rng.random(150) < 0.4)[group]
    assert explained(grower, outcome, group, 0).held_out_score == pytest.approx(0.5, abs=0.03)
    assert explained(grower, outcome, np.arange(600), 0).held_out_score > 0.9


def test_two_groups_are_enough_to_hold_one_out_whatever_their_numbers():
    values, outcome = awkward(np.random.default_rng(3), 20)
    grower = Grower(values, ForestSettings())
    assert all(explained(grower, outcome, np.repeat([4, 90], 10), seed).held_out_score for seed in range(20))
    assert explained(grower, outcome, np.full(20, 4), 0).held_out_score is None


def test_a_planted_band_leads_and_is_its_range():
    values = noise(np.random.default_rng(4))
    result = explained(Grower(values, ForestSettings()), values["size"] < 0.3, np.arange(300), 0)
    first = result.importances[0]
    assert (first.feature, first.der[0]) == ("size", values["size"].min())
    assert first.der[1] == pytest.approx(0.3, abs=0.1)


def test_table_5_has_a_score_for_each_setting_and_set_of_characteristics(monkeypatch):
    monkeypatch.setattr(forest, "TREES", 5)
    values, outcome = awkward(np.random.default_rng(5), 40)
    values["edge_count"][:] = np.nan
    table = forest.grid(values, [outcome, ~outcome], 3, 1)
    assert [(row["max_depth"], row["min_split"], row["min_leaf"]) for row in table] == forest.GRID_SETTINGS
    meta, everyone = [values["size"], values["neighbour_distance"]], np.ones(40, dtype=bool)
    for row, limits in zip(table, forest.GRID_SETTINGS, strict=True):
        scores = [
            naive.learning_score(naive.forest(meta, y, everyone, 5, 3, *limits)[1], y) for y in (outcome, ~outcome)
        ]
        assert (row["scores"]["meta"], row["scores"]["shape"]) == (pytest.approx(np.mean(scores)), None)


@pytest.mark.parametrize("bad", [{"max_depth": 0}, {"min_split": 1}, {"min_leaf": 0}, {"groups": ("texture",)}])
def test_impossible_settings_are_refused(bad):
    with pytest.raises(InputError, match="--"):
        ForestSettings(**bad)
