"""By simulation on grouped data: how often bounds cover the truth, and how often the gate fails an equal model."""

import argparse

import numpy as np
from scipy.special import expit, ndtr, ndtri

from flawlens.detection import detection_curve, regression
from flawlens.detection.paired_counts import Count, Metric
from flawlens.findings import parts
from flawlens.findings.limits import TAIL
from flawlens.findings.problem import Problem
from flawlens.findings.rules import Column
from flawlens.statistics.intervals import rate
from flawlens.statistics.paired import Paired, change

#: The number of groups, and the share of the variance that the rows of one have in common.
SETTINGS = [(15, 0.5), (60, 0.2), (60, 0.8), (200, 0.5)]


def grouped(rng, groups, shared):
    """Each row's group, and a source of standard normal values that groups have in common."""
    group = np.repeat(np.arange(groups), rng.integers(1, 10, groups))

    def normal():
        return np.sqrt(shared) * rng.normal(size=groups)[group] + np.sqrt(1 - shared) * rng.normal(size=len(group))

    return group, normal


def _scores(rng, *setting):
    """Scores of parts, so that a threshold is the share of them below it; and their groups."""
    group, normal = grouped(rng, *setting)
    return ndtr(normal()), group


def escape_bound(rng, *setting):
    threshold = rng.choice([0.01, 0.05, 0.3])
    scores, group = _scores(rng, *setting)
    return rate(scores < threshold, group, TAIL).high >= threshold


def escape_threshold(rng, *setting):
    wanted = rng.choice([0.1, 0.3])
    chosen = parts.highest_threshold(*_scores(rng, *setting), wanted)
    return chosen is None or chosen <= wanted


def false_reject_threshold(rng, *setting):
    wanted = rng.choice([0.1, 0.3])
    scores, group = _scores(rng, *setting)
    chosen = parts.lowest_threshold(scores, group, wanted, scores)
    return rate(scores >= chosen, group, TAIL).high > wanted or 1 - chosen <= wanted


def paired_interval(rng, *setting):
    group, normal = grouped(rng, *setting)
    hard = normal()
    rise = rng.choice([0, 0.02, 0.1])
    found = change(hard < ndtri(0.2), 0.9 * hard + np.sqrt(0.19) * normal() < ndtri(0.2 + rise), group)
    return found.low <= rise <= found.high


def a90_95(rng, *setting):
    group, normal = grouped(rng, *setting)
    size = np.exp(4 + 1.2 * normal())
    curve = detection_curve.fit(size, ndtr(normal()) < expit(-6 + 2 * np.log(size)), group)
    return curve.a90_95 is None or curve.a90_95 >= np.exp((np.log(9) + 6) / 2)


def equal_model_not_worse(rng, *setting):
    """Two models that are equally good, and both unsure of the same faint defects."""
    group, normal = grouped(rng, *setting)
    columns = {f"f{at}": Column(normal()) for at in range(12)}
    hard = 0.8 * columns["f0"].values + 0.6 * normal()
    missed = tuple(hard + 0.6 * normal() > 0.8 for _ in range(2))
    wrong = tuple(side | (normal() > 1.5) for side in missed)
    alarms = tuple(rng.poisson(0.2 * np.exp(0.7 * normal())) for _ in range(2))
    problem = Problem(target="missed", columns=columns, failed=missed[0], group=group, unit=np.arange(len(group)))
    labels = rng.choice(list("abcd"), group.max() + 1)[group]
    counts = {
        Count(Metric.MISSED): Paired(*missed, group),
        Count(Metric.NOT_CORRECT): Paired(*wrong, group),
        Count(Metric.FALSE_ALARMS): Paired(*alarms, group),
    }
    for label in "abcd":
        own = labels == label
        counts[Count(Metric.MISSED, label)] = Paired(missed[0][own], missed[1][own], group[own])
    return not regression.examine(counts, problem, int(rng.integers(1000)), 1).worse


STUDIES = [escape_bound, escape_threshold, false_reject_threshold, paired_interval, a90_95, equal_model_not_worse]


def share(study, setting, runs):
    return np.mean([study(np.random.default_rng(seed), *setting) for seed in range(runs)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("| Study | " + " | ".join(f"{groups} groups, {shared:.0%} shared" for groups, shared in SETTINGS) + " |")
    for study in STUDIES:
        cells = [f"{share(study, setting, runs):.1%}" for setting in SETTINGS]
        print(f"| {study.__name__} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
