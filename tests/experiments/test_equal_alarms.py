"""Misses at equal false alarms, against a naive sweep of the threshold."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flawlens.experiments.cures.equal_alarms import Scores, differences

margins = st.lists(st.integers(-40, 40), min_size=1, max_size=25, unique=True)


def scores(targets, alarms, groups=8):
    return Scores(
        targets=np.array(targets, float),
        target_group=np.arange(len(targets)) % groups,
        alarms=np.array(alarms, float),
        alarm_group=np.arange(len(alarms)) % groups,
    )


def errors_by_threshold(own):
    for threshold in np.arange(-41, 41, 0.25):
        yield int((own.targets < threshold).sum()), int((own.alarms >= threshold).sum())


@given(margins, margins, margins, margins)
def test_both_counts_are_the_best_that_any_threshold_gives(targets, alarms, new_targets, new_alarms):
    old = scores(np.add(targets, 0.5), alarms)
    new = scores(np.add(new_targets, 0.5), new_alarms)
    old_misses = int((old.targets < 0).sum())
    misses, false_alarms = differences([(old, new), (old.mirrored(), new.mirrored())], seed=0)
    assert misses.after == min(one for one, other in errors_by_threshold(new) if other <= old.false_alarms)
    assert false_alarms.after == min(other for one, other in errors_by_threshold(new) if one <= old_misses)

    shift = new.shift(old.false_alarms)
    assert (new.targets < shift).sum() == misses.after
    assert (new.alarms >= shift).sum() <= old.false_alarms


def test_a_change_that_only_moves_the_scores_makes_no_difference():
    rng = np.random.default_rng(0)
    targets = rng.normal(1, 1, 200)
    alarms = rng.normal(-1, 1, 200)
    (difference,) = differences([(scores(targets, alarms, 40), scores(targets + 0.8, alarms + 0.8, 40))], seed=0)
    assert difference.value == 0


def test_a_real_gain_is_clear():
    rng = np.random.default_rng(0)
    targets = rng.normal(0.5, 1, 200)
    alarms = rng.normal(-1, 1, 200)
    (difference,) = differences([(scores(targets, alarms, 40), scores(targets + 0.8, alarms, 40))], seed=0)
    assert difference.high < 0
