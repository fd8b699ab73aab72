import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from benchmarks.studies import wander
from flawlens.statistics import outliers, serial
from flawlens.statistics.components import principal
from flawlens.statistics.rounding import resolution


@pytest.mark.parametrize(("terms", "freedom"), [(1, 3), (1, 50), (2, 10), (20, 5), (30, 100_000)])
def test_the_f_tail_is_scipys(terms, freedom):
    p_values = np.array([0.9, 0.05, 1e-5, 1e-9])
    shares = stats.beta.isf(p_values, terms / 2, freedom / 2)
    np.testing.assert_allclose(serial.f_tail(shares, terms, freedom), p_values, rtol=2e-3)


def test_scattered_strata_in_plain_noise_get_the_p_value_of_anova():
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=500)
    values = rng.normal(size=500) + 0.3 * (level == 1)
    ours = serial.SerialRegressions(np.array([[level == 0, level == 1]], dtype=float)).p_values(values)
    assert np.log(ours) == pytest.approx(np.log(stats.f_oneway(*(values[level == at] for at in range(3)))[1]), rel=0.1)


@pytest.mark.parametrize(("rho", "share"), [(0, 1), (0.5, 1), (0.9, 1), (0.9, 0.4), (0.98, 1)])
def test_serial_correlation_does_not_pass_for_lots(rho, share):
    lot = np.arange(150) // 30
    tests = serial.SerialRegressions(np.array([[lot == at for at in range(4)]], dtype=float))
    series = wander(np.random.default_rng(0), (150, 400), rho, share).T
    assert np.mean([tests.p_values(one) < 0.05 for one in series]) < 0.085
    assert not rho or np.mean(stats.f_oneway(*np.split(series, 5, axis=1), axis=1)[1] < 0.05) > 0.4
    assert rho or np.mean([tests.p_values(one + 1.5 * (lot == 2)) < 0.05 for one in series]) > 0.9


def test_a_mean_is_told_from_noise():
    series = wander(np.random.default_rng(0), (100, 400), 0.6).T
    assert np.mean([serial.p_value_of_mean(one) < 0.05 for one in series]) < 0.08
    assert np.mean([serial.p_value_of_mean(one + 1) < 0.05 for one in series]) > 0.9


@pytest.mark.parametrize("draw", ["normal", "exponential", "lognormal", "poisson"])
def test_a_long_tail_is_no_outlier_but_a_far_value_is(draw):
    rng = np.random.default_rng(0)
    samples = getattr(rng, draw)(size=(300, 300)).astype(float)
    assert (
        np.mean(
            [min(gap.p_value for gap in outliers.widest_gaps(one, resolution(one), rng)) < 0.005 for one in samples]
        )
        <= 0.02
    )
    beyond, p_value = min(
        outliers.widest_gaps(np.r_[samples[0], 300, -310], resolution(samples[0]), rng), key=lambda gap: gap.p_value
    )
    assert sorted(beyond) == [300, 301]
    assert p_value < 0.005


def test_components_are_scikit_learns():
    rng = np.random.default_rng(0)
    table = np.c_[rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4)), np.ones(50)]
    ours, peer = principal(table), PCA(2).fit(scale(table))
    np.testing.assert_allclose(ours.scores, peer.transform(scale(table)), atol=1e-9)
    np.testing.assert_allclose(ours.explained, peer.explained_variance_ratio_)
    assert principal(table[:, 3:]) is None
