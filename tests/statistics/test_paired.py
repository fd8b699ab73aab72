from itertools import product

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar

from flawlens.statistics.paired import change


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
    assert 2 * found.p_worse == pytest.approx(mcnemar([[50, 14], [4, 20]]).pvalue)
    assert (found.worse, found.better, found.verdict) == (14, 4, "worse")
    assert change(old, new, np.arange(88) // 30).verdict != "worse"
