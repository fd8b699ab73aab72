import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from flawlens.findings import rules
from flawlens.findings.lookalikes import lookalikes
from flawlens.findings.rules import Column, Condition
from tests import naive


def table(rng, rows=200):
    x = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(2))
    columns = {"x": Column(x), "y": Column(rng.integers(30, size=rows).astype(float))}
    return columns, rng.random(rows) < np.where((x > 0.2) & (columns["y"].values <= 15), 0.7, 0.1)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (("x", "<=", 1.0), [0, 1]),
        (("x", ">", 1.0), [2]),
        (("x", "==", None), [3]),
        (("lot", "==", "B"), [0, 3]),
        (("lot", "==", None), [1]),
        (("wet", "==", False), [0, 1]),
    ],
)
def test_a_null_meets_only_the_condition_that_names_it(condition, expected):
    columns = {
        "x": Column(np.array([0, 1, 2, np.nan])),
        "lot": Column(np.array([1, np.nan, 0, 1]), ("A", "B")),
        "wet": Column(np.array([0, 0, 1, np.nan]), (False, True)),
    }
    assert np.flatnonzero(Condition(*condition).holds(columns)).tolist() == expected


@pytest.mark.parametrize(("cut", "text"), [(86_400.0, "1970-01-02"), (100_000.5, "1970-01-02T01:00:01")])
def test_a_time_written_as_text_selects_the_same_rows(cut, text):
    columns = {"t": Column(np.array([0, 86_400, 90_001, 200_000, np.nan]), times=True)}
    for op in ("<=", ">"):
        written = Condition("t", op, cut).written(columns)
        assert written.value == text
        assert np.array_equal(written.holds(columns), Condition("t", op, cut).holds(columns))


@pytest.mark.parametrize("cells", [[[31, 13], [20, 302]], [[8, 0], [5, 90]], [[3, 9], [0, 40]]])
def test_the_likelihood_ratio_is_half_the_g_statistic_and_one_sided(cells):
    (a, b), (c, d) = cells
    g = chi2_contingency(cells, correction=False, lambda_="log-likelihood").statistic
    assert rules.likelihood_ratio(a, a + b, a + c, a + b + c + d) == pytest.approx(g / 2)
    assert rules.likelihood_ratio(c, c + d, a + c, a + b + c + d) == 0


@pytest.mark.parametrize(
    ("op", "others"),
    [("<=", ()), (">", ()), (">", (Condition("y", "<=", 15.0),)), ("<=", (Condition("x", ">", -0.5),))],
)
def test_refining_puts_the_last_threshold_at_its_best_value(op, others):
    for seed in range(5):
        columns, outcome = table(np.random.default_rng(seed))
        start, x = (*others, Condition("x", op, 0.0)), columns["x"].values
        refined = rules.refine(start, columns, outcome)
        fixed = (rules.select(refined[:-1], columns) if others else True) & ~np.isnan(x)
        options = [fixed & (x <= cut if op == "<=" else x > cut) for cut in np.unique(x[fixed])[:-1]]
        best = max(naive.likelihood_ratio(inside, outcome) for inside in options if inside.sum() >= 8)
        assert rules.score(refined, columns, outcome) == pytest.approx(best)
        assert rules.select(refined, columns).sum() >= 8


def test_a_settled_threshold_is_a_round_number_in_the_gap():
    x = np.concatenate([np.linspace(3, 73.3, 40), np.linspace(86.1, 500, 100)])
    settled = rules.refine((Condition("x", "<=", 10.0),), {"x": Column(x)}, x < 75, settle=True)
    assert settled == (Condition("x", "<=", 80),)


@given(st.floats(-1e12, 1e12), st.floats(-1e12, 1e12))
def test_a_rounded_threshold_stays_in_its_gap(low, high):
    assume(low < high)
    assert low <= rules.roundest(low, high) < high


@pytest.mark.parametrize("share", [0.2, 0.85])
def test_lookalikes_are_those_of_brute_force(share):
    rng = np.random.default_rng(6)
    x = rng.random(300)
    columns = {f"noise {noise}": Column(noise * rng.normal(size=300) - x) for noise in (0.04, 0.01, 0.3, 9)}
    columns["lot"] = Column(1.0 * (x + 0.02 * rng.normal(size=300) <= share), ("A", "B"))
    columns["holed"] = Column(np.where(rng.random(300) < 0.03, np.nan, x))

    def jaccard(rows):
        ours, theirs = (x <= share, rows) if share < 0.5 else (x > share, ~rows)
        return (ours & theirs).sum() / (ours | theirs).sum()

    best = {
        name: max(jaccard(rows) for cut in column.values for rows in (column.values <= cut, column.values > cut))
        for name, column in columns.items()
    }
    found = lookalikes((Condition("x", "<=", share),), columns | {"x": Column(x)})
    assert 2 < len(found) < 6
    assert {each.feature: jaccard(each.holds(columns)) for each in found} == {n: v for n, v in best.items() if v >= 0.7}
    assert [best[each.feature] for each in found] == sorted((best[each.feature] for each in found), reverse=True)
