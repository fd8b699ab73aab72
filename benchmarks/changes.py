"""`explore --baseline`: how often it raises a clue where nothing changed, and how soon it finds real faults."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from scipy.signal import lfilter

import flawlens

READINGS = 6
#: The real sets, and the column of each that holds its groups.
GROUPS = {"tiles": "tile", "weld-photos": "photo", "pcb": "board", "welds": "radiograph"}
SIDE = 64


def serial(rng, rows, rho, times=1):
    values = rng.normal(size=(rows + 500, READINGS))
    for _ in range(times):
        values = lfilter([1], [1, -rho], values, axis=0)
    return values[500:] / values[500:].std()


def white(rng, rows):
    return rng.normal(size=(rows, READINGS))


STEADY = {
    "Normal": white,
    "Heavy tails (t, 3 df)": lambda rng, rows: rng.standard_t(3, (rows, READINGS)),
    "Skewed (lognormal)": lambda rng, rows: np.exp(white(rng, rows)),
    "A coarse gauge": lambda rng, rows: (0.4 * white(rng, rows)).round(),
    "Scores with 3% of bad parts": lambda rng, rows: 0.01 * white(rng, rows) + (rng.random((rows, 1)) < 0.03),
    "AR(1) 0.9, correlated with one another": lambda rng, rows: serial(rng, rows, 0.9) @ white(rng, READINGS),
    "Repeats that no column names": lambda rng, rows: white(rng, rows // 5).repeat(5, 0) + 0.2 * white(rng, rows),
    "Smooth swings": lambda rng, rows: serial(rng, rows, 0.9, times=2) + 0.05 * white(rng, rows),
    "AR(1) 0.97 under twice as much noise": lambda rng, rows: serial(rng, rows, 0.97) + 2 * white(rng, rows),
    "AR(1) 0.98": lambda rng, rows: serial(rng, rows, 0.98),
    "A random walk": lambda rng, rows: white(rng, rows).cumsum(axis=0),
}


def false_clues(draw, baseline, later, runs):
    found = 0
    for seed in range(runs):
        values = draw(np.random.default_rng(seed), baseline + later)
        table = {f"reading {number}": column for number, column in enumerate(values.T)}
        found += bool(flawlens.explore(table, columns=list(table), baseline=baseline).hypotheses)
    return found / runs


def false_clues_in_images(folder, column, runs):
    """The groups are shuffled, and half of them are the baseline. Returns the shares with and without --group."""
    metadata = pl.read_csv(folder / "metadata.csv")
    files = {path.name: path for path in folder.glob("images/**/*.*")}
    members = {}
    for name, group in metadata.select("image", column).iter_rows():
        pixels = cv2.resize(cv2.imread(str(files[Path(name).name])), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        members.setdefault(str(group), []).append(pixels)
    found = np.zeros(2)
    for seed in range(runs):
        groups = np.random.default_rng(seed).permutation(list(members))[:80]
        rows = [(group, pixels) for group in groups for pixels in members[group]]
        images = {f"{number}.png": pixels for number, (_, pixels) in enumerate(rows)}
        table = {"image": list(images), "lot": [f"lot {group}" for group, _ in rows]}
        baseline = sum(len(members[group]) for group in groups[: len(groups) // 2])
        for place, options in enumerate(({"metadata": table, "group": "lot"}, {})):
            result = flawlens.explore(images, baseline=baseline, topics=3, **options)
            found[place] += any(one.p_value is not None for one in result.hypotheses)
    return found / runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--image-runs", type=int, default=40)
    given = parser.parse_args()
    for path in sorted(given.data.glob("plant/*fault*.csv")):
        print(path.name, flawlens.explore(path, baseline=given.data / "plant/baseline.csv").hypotheses[:1], flush=True)
    for name, column in GROUPS.items() if given.image_runs else ():
        named, inferred = false_clues_in_images(given.data / name, column, given.image_runs)
        print(f"| {name} | {named:.0%} | {inferred:.0%} |", flush=True)
    for name, draw in STEADY.items() if given.runs else ():
        short, long = (false_clues(draw, *rows, given.runs) for rows in ((60, 60), (300, 600)))
        print(f"| {name} | {short:.0%} | {long:.0%} |", flush=True)


if __name__ == "__main__":
    main()
