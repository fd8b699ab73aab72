"""How often `compare` calls any of several equally good models better or worse than the old one.

Each model misses a quarter of the tiles' defects, by luck of its own that a tile's exposures share, and has
false alarms. `alone` is what the same p-values would give if each candidate were judged as the only one.
"""

import argparse
from pathlib import Path

import numpy as np

import flawlens
from benchmarks import real as sets
from benchmarks.real import false_alarms, hits, luck
from flawlens.statistics.paired import Direction


def trial(real, candidates, seed):
    rng = np.random.default_rng(seed)
    old, *new = (
        hits(real, rng, luck(rng, real.thing[real.image]) > 0.25)
        + false_alarms(real, rng, rng.poisson(0.2, len(real.thing)))
        for _ in range(1 + candidates)
    )
    lots = real.metadata(lot=[f"L{at}" for at in real.thing])
    options = {"no_images": True, "metadata": lots, "group": "lot", "confidence": 0.5, "fail_on_regression": True}
    result = flawlens.compare(None, real.truth, old, new, workers=1, seed=seed, **options)
    regressions = [one.regression for one in result.candidates]
    changes = [change for regression in regressions for change in regression.changes.values()]
    return {
        "any worse": any(regression.worse for regression in regressions),
        "any better": any(change.verdict is Direction.BETTER for change in changes),
        "any large loss": any(check.name.endswith("large_loss") for check in result.gate.checks),
        "any worse, alone": any(change.p_worse <= change.alpha * candidates for change in changes),
        "any better, alone": any(change.p_better <= change.alpha * candidates for change in changes),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--candidates", type=int, default=5)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    given = parser.parse_args()
    real = sets.load(given.data, "tiles")
    trials = [trial(real, given.candidates, seed) for seed in range(given.runs)]
    for name in trials[0]:
        print(f"{name}: {sum(one[name] for one in trials)} of {given.runs}")


if __name__ == "__main__":
    main()
