"""The claim that data with no structure gives a hypothesis in at most about one report in twenty."""

import pytest

import flawlens
from benchmarks import studies


def false_reports(noise, runs, rows=90):
    reports = (flawlens.explore(studies.table(seed, rows, noise)).hypotheses for seed in range(runs))
    return sum(any(one.kind != "wander" for one in found) for found in reports)


def test_plain_noise_seldom_gives_a_hypothesis():
    assert false_reports("normal", 40) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["normal", "rounded", "AR(1) 0.9", "unnamed repeats"])
def test_at_most_about_one_report_in_twenty_is_false(noise):
    """A true rate of 5% passes 98 times in 100, and one of 10% once."""
    assert false_reports(noise, 500) <= 35


@pytest.mark.slow
def test_a_short_random_walk_is_seldom_a_trend():
    assert false_reports("random walk", 100, rows=48) <= 8
