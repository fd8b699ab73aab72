"""The EWMA's run lengths beside the published ones."""

import argparse
import csv
from pathlib import Path

import numpy as np

from flawlens.quality import control


def run_length(rng, smoothing, width, shift, runs):
    """The mean number of points to the first alarm, and its standard error, under steady limits."""
    lengths = []
    for _ in range(runs):
        values = rng.normal(shift, 1, 64 if shift else 1024)
        while not (alarm := control.ewma(control.points(values), 0, 1, width, smoothing, steady=True).alarm).any():
            values = np.append(values, rng.normal(shift, 1, 3 * len(values)))
        lengths.append(alarm.argmax() + 1)
    return np.mean(lengths), np.std(lengths) / np.sqrt(runs)


def published(data):
    """Lucas and Saccucci's Table 3: smoothing, width, shift and average run length."""
    with (data / "statistics" / "ewma_arl_published.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["source"].startswith("Lucas")]
    return [tuple(float(row[key]) for key in ("lambda", "L", "shift", "arl")) for row in rows]


def run_lengths(data, runs):
    rng = np.random.default_rng(0)
    print("smoothing  shift  published  simulated  off by")
    for smoothing, width, shift, expected in published(data):
        mean, error = run_length(rng, smoothing, width, shift, runs)
        print(f"{smoothing:9} {shift:6} {expected:10} {mean:10.2f} {mean / expected - 1:7.1%} ± {error / expected:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=10_000)
    arguments = parser.parse_args()
    run_lengths(arguments.data, arguments.runs)
