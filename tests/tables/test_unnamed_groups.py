import numpy as np
import pytest

from flawlens.tables import unnamed_groups


@pytest.mark.parametrize("longest", [3, 7])
def test_runs_of_repeats_are_recovered(longest):
    rng = np.random.default_rng(0)
    part = np.repeat(range(40), rng.integers(3, longest + 1, 40))
    readings = rng.normal(size=(40, 4))[part] + rng.normal(0, 0.05, (len(part), 4))
    assert unnamed_groups.repeats(readings).tolist() == part.tolist()


def test_independent_rows_and_two_populations_have_no_runs():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(300, 3))
    for table in (noise, noise**3, noise.round(), noise + 20 * (rng.random((300, 1)) < 0.3), noise.cumsum(axis=0)):
        assert unnamed_groups.repeats(table) is None


def test_readings_that_wander_together_have_no_runs():
    rng = np.random.default_rng(0)
    assert unnamed_groups.repeats(rng.normal(size=(300, 1)).cumsum(axis=0) + rng.normal(0, 0.1, (300, 10))) is None


def test_a_setting_has_runs_only_if_they_are_many_and_no_chance():
    machine = np.random.default_rng(0).integers(2, size=60).astype(float)
    assert unnamed_groups.of_setting(machine) is None
    assert unnamed_groups.of_setting(np.sort(machine)) is None
    assert unnamed_groups.of_setting(machine.repeat(3))[-1] == np.count_nonzero(np.diff(machine))


def test_lots_show_in_all_readings_together():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(200, 8))
    assert unnamed_groups.lot_count(noise) is None
    assert 5 <= unnamed_groups.lot_count(noise + rng.normal(size=(5, 8)).repeat(40, axis=0)) <= 10
