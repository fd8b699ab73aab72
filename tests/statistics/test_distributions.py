import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from flawlens.statistics.distributions import beta_quantile, t_quantile

shapes = st.floats(-1, 6).map(lambda power: 10**power)


@given(shapes, shapes, st.sampled_from([0.5, 0.9, 0.95, 0.975]))
def test_beta_quantiles_equal_scipys(a, b, chance):
    assert beta_quantile(a, b, chance) == pytest.approx(stats.beta.ppf(chance, a, b), rel=1e-7, abs=1e-15)


@pytest.mark.parametrize("freedom", [1, 2, 9, 119, 100_000])
@pytest.mark.parametrize("chance", [0.95, 0.975])
def test_t_quantiles_equal_scipys(freedom, chance):
    assert t_quantile(freedom, chance) == pytest.approx(stats.t.ppf(chance, freedom), rel=1e-8)
