import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import simpson

from benchmarks.chart import published, run_length
from flawlens.monitoring.baseline import Standard
from flawlens.monitoring.capability import Capability
from flawlens.statistics import control


@pytest.mark.slow
def test_lucas_and_saccuccis_run_lengths(data):
    rng, scores = np.random.default_rng(0), []
    for smoothing, width, shift, expected in published(data):
        mean, error = run_length(rng, smoothing, width, shift, 800)
        scores.append((mean - expected) / (error + 0.002 * expected))  # the table has three digits
    assert len(scores) == 24
    assert np.abs(scores).max() < 3.3
    assert abs(np.mean(scores)) < 0.6


@pytest.mark.parametrize("size", [2, 5, 10, 25, 60])
def test_constants_equal_scipys_distributions(size):
    grid = np.linspace(0, 10, 81)
    beyond = stats.studentized_range.sf(grid, size, np.inf)
    mean, square = simpson(beyond, x=grid), simpson(2 * grid * beyond, x=grid)
    assert control.range_constants(size) == pytest.approx((round(mean, 3), np.sqrt(square - mean**2)), abs=2e-5)
    chi = stats.chi(size - 1, scale=(size - 1) ** -0.5)
    assert control.deviation_constants(size) == pytest.approx((chi.mean(), chi.std()))


@given(
    st.lists(st.lists(st.none() | st.floats(-5, 5), min_size=1, max_size=4), min_size=1, max_size=12),
    st.floats(0.05, 1),
)
def test_ewma_equals_its_weighted_sum_with_gaps_and_unequal_subgroups(groups, smoothing):
    values = np.array([value for group in groups for value in group], dtype=float)
    points = control.points(values, np.repeat(np.arange(len(groups)), [len(group) for group in groups]))
    track, seen = control.ewma(points, 1, 2, 3, smoothing), []
    for at, group in enumerate(groups):
        if not (present := [value for value in group if value is not None]):
            assert np.isnan(track.statistic[at]) and not track.alarm[at]
            continue
        seen.append(present)
        weights = smoothing * (1 - smoothing) ** np.arange(len(seen))[::-1]
        assert track.statistic[at] == pytest.approx(1 + weights @ [np.mean(one) - 1 for one in seen], abs=1e-9)
        assert track.upper[at] == pytest.approx(1 + 6 * np.sqrt(weights**2 @ [1 / len(one) for one in seen]))


@pytest.mark.parametrize("by", list(control.ESTIMATORS))
def test_sigma_is_unbiased_and_its_intervals_cover(by):
    rng, sigmas, covered = np.random.default_rng(1), [], []
    groups = None if by == control.Spread.MOVING_RANGE else np.repeat(np.arange(20), [1, 2, 3, 6] * 5)
    standard = Standard(centre=1, sigma=2, estimator="stated", lsl=-9, usl=9)
    for _ in range(1500):
        values = rng.normal(1, 2, 60)
        sigmas.append(found := control.sigma(control.points(values, groups), by))
        spans = Capability(values=values, sizes=None, within=found, standard=standard, uncertainty=None).intervals
        covered.append([low < (4 / 3 if key[-1] == "k" else 1.5) < high for key, (low, high) in spans.items()])
    assert np.mean([one.value for one in sigmas]) == pytest.approx(2, rel=0.012)
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 4, abs=0.02)


def test_chance_alarms_allow_for_the_baselines_error():
    rng, alarms = np.random.default_rng(2), []
    for _ in range(3000):
        points = control.points(rng.normal(size=130))
        sigma = control.sigma(points.part(0, 30), control.Spread.MOVING_RANGE)
        alarms.append(control.ewma(points, points.part(0, 30).centre(), sigma.value, 3, 0.2).alarm[30:].sum())
    expected = control.chance_alarms(np.ones(100), 3, readings=30, freedom=sigma.freedom)
    assert expected == pytest.approx(np.mean(alarms), rel=0.2)
    assert (
        expected
        > 4 * control.chance_alarms(np.ones(100), 3, readings=None, freedom=None)
        == pytest.approx(4 * 0.27, rel=1e-3)
    )
