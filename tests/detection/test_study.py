"""A quick, seeded part of benchmarks/study.py: whole commands on real images."""

import pytest

from benchmarks import study


def outcomes(data, ways, name, seeds):
    titles = [title for title in ways if study.applies(data, name, title)]
    return [(title, study.run(data, name, title, seed)) for title in titles for seed in seeds]


@pytest.mark.slow
def test_random_failures_rarely_give_a_finding(data):
    runs = outcomes(data, study.NOISE, "steel", range(2)) + outcomes(data, study.NOISE, "pcb", range(1))
    runs += [(title, study.run(data, "tiles", title, 0)) for title in study.NOISE if "--group" in title]
    false = [title for title, found in runs if found]
    assert len(false) <= 0.05 * len(runs) + 1, false


@pytest.mark.parametrize("name", ["pcb", "steel"])
@pytest.mark.slow
def test_planted_causes_are_recovered(data, name):
    runs = outcomes(data, study.CAUSES, name, range(1))
    assert sum(found for _, found in runs) >= len(runs) - 1, runs


@pytest.mark.slow
def test_the_tiles_with_a_fifth_of_their_predictions_dropped_single_out_no_slice(data):
    assert not any(study.run(data, "tiles", "compare: a fifth of the predictions dropped", seed) for seed in range(3))
