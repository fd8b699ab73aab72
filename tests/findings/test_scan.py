from itertools import combinations, product

import numpy as np
import pytest

from flawlens.findings.rules import Column, Condition, RuleKind, select
from flawlens.findings.scan import LANES, Family, Outcomes
from tests import naive

KINDS = list(RuleKind)


def coarse(rng, rows):
    """Columns with so few values that binning loses none."""

    def draw(levels, nulls):
        return np.where(rng.random(rows) < nulls, np.nan, rng.integers(levels, size=rows))

    return {
        "a": Column(draw(9, 0) / 2 - 1),
        "b": Column(draw(5, 0.2)),
        "constant": Column(draw(1, 0)),
        "empty": Column(draw(3, 1)),
        "lot": Column(draw(12, 0.1), tuple("ABCDEFGHIJKL")),
    }


def every_rule(kind, columns):
    """The rows of each rule of this kind."""
    thresholds, categories, bands = [], [], []
    for column in columns.values():
        x = column.values
        levels = np.unique(x[~np.isnan(x)])
        cuts = [] if column.levels else levels[:-1]
        thresholds.append([x <= cut for cut in cuts] + [x > cut for cut in cuts])
        categories.append([np.isnan(x)] + [x == level for level in levels if column.levels])
        bands.append([(x > low) & (x <= high) for low, high in combinations(cuts, 2)])
    if kind == "pair":
        singles = [first + second for first, second in zip(thresholds, categories, strict=True)]
        return [a & b for first, second in combinations(singles, 2) for a, b in product(first, second)]
    return [rows for some in {"threshold": thresholds, "category": categories, "band": bands}[kind] for rows in some]


def scan(family, outcomes, dtype=np.int16, scale=1):
    outcomes = np.broadcast_to(outcomes, (len(outcomes), LANES))
    scanned = family.scan(Outcomes.of(outcomes[:, 0], outcomes[:, 1:].T)._replace(sum_type=dtype), scale)
    return scanned.maxima, scanned.leaders()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dtype", "scale", "rows"), [(np.int16, 1, 40), (np.int32, 1, 150), (np.int16, 8, 90)])
def test_the_scan_equals_brute_force(kind, dtype, scale, rows):
    rng = np.random.default_rng(rows)
    columns, outcomes = coarse(rng, rows), rng.binomial(scale, 0.3, (rows, LANES))
    outcomes[:, 1], outcomes[:, 2] = 0, scale
    scores, leaders = scan(Family(kind, columns), outcomes, dtype, scale)
    allowed = [inside for inside in every_rule(kind, columns) if inside.sum() >= (3 if kind == "category" else 8)]
    for lane in (0, 1, 2, 3, 17, 64, 100, LANES - 1):
        expected = max(naive.likelihood_ratio(inside, outcomes[:, lane] / scale) for inside in allowed)
        assert scores[lane] == pytest.approx(expected, abs=1e-9)
    led = [naive.likelihood_ratio(select(rule, columns), outcomes[:, 0] / scale) for rule in leaders]
    assert led[0] == pytest.approx(scores[0])
    assert led == pytest.approx(sorted(led, reverse=True))


@pytest.mark.parametrize("kind", KINDS)
def test_with_many_values_the_leader_selects_the_rows_that_were_scored(kind):
    rng = np.random.default_rng(1)
    for _ in range(5):
        columns = coarse(rng, 2000) | {
            "x": Column(np.where(rng.random(2000) < 0.1, np.nan, rng.normal(size=2000))),
            "mostly zero": Column(rng.normal(-1, 1, 2000).clip(0)),
            "serial": Column(rng.integers(400, size=2000).astype(float), tuple(map(str, range(400)))),
        }
        outcomes = rng.random((2000, LANES)) < 0.2
        scores, leaders = scan(Family(kind, columns), outcomes)
        assert scores[0] == pytest.approx(naive.likelihood_ratio(select(leaders[0], columns), outcomes[:, 0]))


def test_a_threshold_lies_within_one_of_64_quantiles():
    x = np.random.default_rng(2).permutation(6400).astype(float)
    _, leaders = scan(Family(RuleKind.THRESHOLD, {"x": Column(x)}), (x > 4510)[:, None])
    assert leaders == [(Condition("x", ">", 4499),)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_lanes_score_does_not_depend_on_the_others_even_with_large_negative_weights(kind):
    rng, rows = np.random.default_rng(3), 30_000
    columns = coarse(rng, rows)
    outcomes = 8 * (rng.random((rows, LANES)) < 0.3)
    family = Family(kind, columns)
    expected, _ = scan(family, outcomes, np.int32, 8)
    outcomes[:, 0] = -7
    assert scan(family, outcomes, np.int32, 8)[0][1:] == pytest.approx(expected[1:])
