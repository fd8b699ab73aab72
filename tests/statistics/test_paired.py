from itertools import product

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar

from flawlens.statistics.paired import Direction, Paired, change, changes


@pytest.mark.parametrize("seed", range(5))
def test_the_test_equals_every_swap_of_groups(seed):
    rng = np.random.default_rng(seed)
    old, new, group = rng.poisson(1, 40), rng.poisson(1.3, 40), rng.integers(0, 9, 40)
    sums = np.bincount(group, new - old, minlength=9)
    totals = np.array(list(product((-1, 1), repeat=9))) @ sums
    found = change(old, new, group)
    assert (found.p_worse, found.p_better) == pytest.approx(
        ((totals >= sums.sum()).mean(), (totals <= sums.sum()).mean())
    )


def test_single_rows_give_mcnemars_test():
    old, new = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [50, 14, 4, 20], axis=1).astype(bool)
    found = change(old, new, np.arange(88))
    assert 2 * found.p_worse == pytest.approx(mcnemar([[50, 14], [4, 20]]).pvalue, abs=0.006)
    assert (found.worse, found.better, found.verdict) == (14, 4, "worse")
    assert change(old, new, np.arange(88) // 30).verdict != "worse"


def drawn(rng, rise=0.0, rows=120):
    group = rng.integers(0, rng.integers(3, 60), rows)
    return Paired(rng.random(rows) < 0.2, rng.random(rows) < 0.2 + rise, group)


def test_an_interval_excludes_zero_exactly_when_the_change_counts():
    rng = np.random.default_rng(0)
    found = [
        one for _ in range(60) for one in changes({at: drawn(rng, 0.15 * at) for at in (-1, 0, 1)}, 0.035).values()
    ]
    assert {Direction.WORSE, Direction.BETTER, Direction.UNCLEAR} <= {one.verdict for one in found}
    for one in found:
        assert (one.low > 0) == (one.verdict is Direction.WORSE) == (one.p_worse <= one.alpha)
        assert (one.high < 0) == (one.verdict is Direction.BETTER) == (one.p_better <= one.alpha)


@pytest.mark.slow
def test_many_counts_share_one_chance_and_copies_of_a_count_cost_nothing():
    rng = np.random.default_rng(1)
    runs = [changes({at: drawn(rng) for at in range(8)}, 0.05).values() for _ in range(200)]
    assert sum(any(one.verdict is Direction.WORSE for one in run) for run in runs) <= 0.07 * len(runs)
    paired = drawn(rng, 0.1)
    assert changes(dict.fromkeys("abc", paired), 0.025)["a"] == change(*paired)
