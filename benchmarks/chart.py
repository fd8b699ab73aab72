"""The EWMA's run lengths beside the published ones, and the speed of `chart` and `calibrate` beside their peers."""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import flawlens
from benchmarks.speed import process, timed
from flawlens.quality import control

#: What an engineer would write for the same chart, as a picture and a table.
_SCRIPT = """
import sys, numpy as np, pandas as pd, matplotlib.pyplot as plt
x = pd.read_csv(sys.argv[1])["x"]
centre, sigma = x[:50].mean(), x[:50].diff().abs().mean() / 1.128
z = pd.concat([pd.Series([centre]), x]).ewm(alpha=0.2, adjust=False).mean().to_numpy()[1:]
reach = 3 * sigma * np.sqrt(0.2 / 1.8 * (1 - 0.8 ** (2.0 * np.arange(1, len(z) + 1))))
points = pd.DataFrame({"statistic": z, "lower": centre - reach, "upper": centre + reach})
points.assign(alarm=abs(z - centre) > reach).to_csv(sys.argv[1] + ".out")
plt.plot(points)
plt.savefig(sys.argv[1] + ".png")
"""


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


def speed():
    import statsmodels.api as sm

    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as scratch:
        for rows in (200, 1_000_000):
            path = Path(scratch, f"{rows}.csv")
            pl.DataFrame({"x": rng.normal(4, 0.1, rows).round(4)}).write_csv(path)
            seconds, megabytes = process("chart", path, "--column", "x", "--baseline", 50, "--out", scratch, runs=3)
            inside = timed(lambda path=path: flawlens.chart(path, "x", baseline=50).points, 3)
            peer = timed(lambda path=path: subprocess.run([sys.executable, "-c", _SCRIPT, path], check=True), 3)
            print(
                f"chart, {rows:,} rows: command {seconds:.2f} s and {megabytes:.0f} MB; Python {inside:.3f} s; "
                f"a script of pandas and Matplotlib {peer:.2f} s"
            )
    for rows in (25, 100_000):
        x = rng.uniform(8, 40, (rows, 3))
        y = x @ [0.1, 0.05, 0.07] + rng.normal(0, 0.01, rows)
        table = pl.DataFrame(x, ["left", "middle", "right"]).with_columns(gap=y)
        design = np.column_stack([np.ones(rows), x, x[:, 0] * x[:, 2]])
        ours = timed(lambda table=table: flawlens.calibrate(table, "gap"), 5)
        peer = timed(lambda y=y, design=design: sm.OLS(y, design).fit().get_influence().resid_press, 5)
        print(f"calibrate, {rows:,} rows: {1000 * ours:.1f} ms; statsmodels' fit alone {1000 * peer:.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=10_000)
    arguments = parser.parse_args()
    run_lengths(arguments.data, arguments.runs)
    speed()
