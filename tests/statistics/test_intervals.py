import numpy as np
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable, Table2x2
from statsmodels.stats.proportion import proportion_confint

from flawlens.statistics.intervals import odds_ratio, rate, upper_bound, upper_bounds


def grouped(rng, groups, size, share, correlation):
    """Groups of uneven size, each with a rate of its own."""
    group, weight = np.repeat(np.arange(groups), 1 + rng.poisson(rng.gamma(3, size / 3, groups))), 1 / correlation - 1
    return rng.random(len(group)) < rng.beta(share * weight, (1 - share) * weight, groups)[group], group


def rows_of(table):
    """Events and membership, from inside and outside by event and none."""
    cell = np.repeat(np.arange(4), np.ravel(table))
    return cell % 2 == 0, cell < 2


@pytest.mark.parametrize("tail", [0.025, 0.05])
@pytest.mark.parametrize(("events", "rows"), [(0, 1), (1, 1), (0, 59), (1, 300), (31, 44), (20, 20)])
def test_single_rows_and_their_copies_get_clopper_and_pearsons_interval(events, rows, tail):
    expected = proportion_confint(events, rows, 2 * tail, "beta")
    for copies in (1, 6):
        result = rate(np.repeat(np.arange(rows) < events, copies), np.repeat(3 * np.arange(rows), copies), tail)
        assert (result.events, result.rows, result.value) == (events * copies, rows * copies, events / rows)
        assert (result.low, result.high) == pytest.approx(expected)


def test_the_bounds_of_growing_events_are_those_of_each_set_alone():
    group = np.random.default_rng(0).integers(3, 30, 100)
    sizes = np.bincount(group)
    each_alone = [upper_bound(np.bincount(group, np.arange(100) < events), sizes, 0.05) for events in range(101)]
    assert list(upper_bounds(group, np.arange(101), 0.05)) == pytest.approx(each_alone)


def test_no_rows_say_nothing():
    result = rate(np.zeros(0, dtype=bool), np.zeros(0, dtype=int))
    assert result.to_dict() == {"events": 0, "rows": 0, "rate": None, "low": 0, "high": 1}


@pytest.mark.parametrize(("groups", "size"), [(3, 60), (5, 40), (10, 20), (30, 5), (100, 3)])
@pytest.mark.parametrize(("share", "correlation"), [(0.02, 0.3), (0.1, 0.1), (0.1, 0.3), (0.1, 0.7), (0.4, 0.5)])
def test_bounds_cover_the_true_rate_of_grouped_rows(groups, size, share, correlation):
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        sample = grouped(rng, groups, size, share, correlation)
        both, one = rate(*sample), rate(*sample, tail=0.05)
        assert both.low <= one.low <= one.value <= one.high <= both.high
        covered.append((both.low <= share <= both.high, one.low <= share, share <= one.high))
    assert np.mean(covered, axis=0).min() >= 0.93


def test_a_first_failure_does_not_lower_the_upper_bound():
    group = np.repeat(np.arange(10), 20)
    bounds = [rate(np.arange(200) < events, group).high for events in range(30)]
    assert bounds == sorted(bounds)


def test_many_groups_of_independent_rows_cost_little_width():
    event = np.random.default_rng(1).random(2000) < 0.2
    result, (low, high) = rate(event, np.arange(2000) // 4), proportion_confint(event.sum(), 2000, method="beta")
    assert high - low <= result.high - result.low < 1.15 * (high - low)


@pytest.mark.parametrize("table", [[[31, 13], [20, 302]], [[8, 0], [5, 90]], [[2, 30], [40, 41]]])
def test_the_odds_ratio_of_single_rows_is_woolfs(table):
    event, inside = rows_of(table)
    expected = Table2x2(np.array(table) + 0.5)
    result = odds_ratio(event, inside, np.arange(len(event)), np.zeros(len(event), dtype=int))
    assert result == pytest.approx((expected.oddsratio, *expected.oddsratio_confint()))


def test_the_odds_ratio_across_strata_is_mantel_and_haenszels():
    tables = [[[300, 100], [60, 40]], [[20, 80], [50, 400]], [[0, 0], [70, 10]]]
    event, inside = np.hstack([rows_of(table) for table in tables])
    strata = np.repeat([0, 2, 3], np.sum(tables, axis=(1, 2)))
    ratio, low, high = odds_ratio(event, inside, np.arange(len(event)), strata)
    expected = StratifiedTable(np.array(tables[:2], dtype=float).transpose(1, 2, 0))
    assert ratio == pytest.approx(expected.oddsratio_pooled, rel=0.01)
    assert (low, high) == pytest.approx(expected.oddsratio_pooled_confint(), rel=0.01)


def test_copies_do_not_narrow_the_odds_ratios_interval():
    event, inside = rows_of([[30, 20], [40, 200]])
    columns = event, inside, np.arange(290), np.zeros(290, dtype=int)
    assert odds_ratio(*(np.repeat(column, 6) for column in columns)) == pytest.approx(odds_ratio(*columns), rel=0.03)


def test_without_a_stratum_that_has_both_sides_the_odds_ratio_is_unknown():
    event, inside = rows_of([[5, 5], [1, 9]])
    assert odds_ratio(event, inside, np.arange(20), inside.astype(int)) == (1, 0, np.inf)
