from collections import Counter
from functools import partial

import numpy as np
import pytest

from flawlens.statistics import shuffles
from tests import naive


def uneven(rng):
    units = rng.integers(1, 6, rng.integers(1, 12))
    rows = rng.integers(1, 6, units.sum())
    return np.repeat(np.repeat(np.arange(len(units)), units), rows), np.repeat(np.arange(units.sum()), rows)


def rotations(rows):
    return {tuple(np.roll(rows, turn).tolist()) for turn in range(len(rows))}


@pytest.mark.parametrize(
    "make", [shuffles.between_groups, partial(shuffles.between_groups, by_units=True), shuffles.within_groups]
)
def test_dealing_equals_the_twins(make):
    rng = np.random.default_rng(0)
    for seed in range(15):
        group, unit = uneven(rng)
        shuffler, outcome = make(group, unit), rng.random(len(group)) < 0.4
        assert np.array_equal(shuffler.deal(outcome, 6, seed), naive.deal(outcome, shuffler, 6, seed))


def test_single_rows_are_permuted_uniformly():
    dealt = shuffles.between_groups(np.arange(4), np.arange(4)).deal(np.arange(4), 12_000, 0)
    counts = Counter(map(tuple, dealt.tolist()))
    assert len(counts) == 24
    assert all(420 < count < 580 for count in counts.values())


@pytest.mark.parametrize("unit", [np.arange(12), np.arange(12) // 3])
def test_whole_groups_are_exchanged_and_rotated(unit):
    rows = np.arange(12)
    dealt = shuffles.between_groups(rows // 3, unit).deal(rows, 300, 1)
    assert (np.sort(dealt) == rows).all()
    assert set(map(tuple, dealt[:, :3].tolist())) == set().union(*map(rotations, rows.reshape(4, 3)))


def test_a_group_with_no_peer_is_only_rotated():
    group = np.repeat([0, 1, 2], [2, 8, 2])
    dealt = shuffles.between_groups(group, np.arange(12)).deal(np.arange(12), 200, 2)
    assert set(map(tuple, dealt[:, 2:10].tolist())) == rotations(np.arange(2, 10))


def test_outcomes_come_from_one_group_within_a_factor_of_two_in_size():
    sizes = np.random.default_rng(3).integers(1, 40, 60)
    group = np.repeat(np.arange(60), sizes)
    donors = shuffles.between_groups(group, group).deal(group, 50, 3)
    assert (donors != group).mean() > 0.7
    assert (np.abs(np.log2(sizes[donors] / sizes[group])) < 1).all()
    assert (np.diff(donors)[:, np.diff(group) == 0] == 0).all()


def test_within_a_lot_images_stay_whole_in_their_lot_and_in_their_order():
    rows = np.arange(24)
    dealt = shuffles.within_groups(rows // 12, rows // 3).deal(rows, 200, 4)
    assert (np.sort(dealt) == rows).all()
    assert (dealt // 12 == rows // 12).all()
    assert set(map(tuple, (dealt[:, :12] // 3).tolist())) == {tuple(np.repeat(turn, 3)) for turn in rotations(range(4))}
