"""The EWMA's run lengths, how often the gate passes good and broken processes, and alarms where readings wander."""

import argparse
import csv
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

import flawlens
from flawlens.statistics import control

#: Each has 30 points of baseline, and 30 to judge.
KINDS = {"ewma": {}, "individuals": {"kind": "individuals"}, "xbar of 5": {"kind": "xbar", "subgroup": 5}}
BASELINE = 30
SPECIFICATION = {"lsl": 9.5, "usl": 10.5}


def run_length(rng, smoothing, width, shift, runs):
    """The mean number of points to the first alarm, and its standard error, under steady limits."""
    lengths = []
    for _ in range(runs):
        values = rng.normal(shift, 1, 64 if shift else 1024)
        while True:
            alarm = control.ewma(control.points(values), 0, 1, width, smoothing, steady=True).alarm
            if alarm.any():
                break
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


def steady(rng, kind, cpk=1.67):
    return rng.normal(10, 0.5 / (3 * cpk), 2 * BASELINE * KINDS[kind].get("subgroup", 1)).round(3)


def gate(values, kind, **options):
    """The gate, or None if the command refuses the readings."""
    try:
        options = {"baseline": BASELINE} | KINDS[kind] | options
        return flawlens.chart({"x": values}, "x", fail_on_alarm=True, **options).gate
    except flawlens.InputError:
        return None


def passes(verdict):
    return verdict is not None and verdict.passed


def fails_without_alarm(verdict):
    return verdict is None or all(check.name != "alarms" for check in verdict.checks)


def hidden_shift(code, most=1):
    """Up to `most` wild readings in the baseline, and a shift of 3 sigma after it."""

    def spoil(rng, values):
        half = len(values) // 2
        values[half + half // 2 :] += 0.3
        values[rng.choice(half, rng.integers(1, most + 1), replace=False)] = code
        return values

    return spoil


def stuck(rng, values):
    values[-10:] = values[-11]
    return values


def changed(shift=0.0, spread=1.0, last=0.5):
    """In sigmas, for the last share of the readings."""

    def spoil(rng, values):
        start = round((1 - last) * len(values))
        values[start:] = 10 + 0.1 * shift + spread * (values[start:] - 10)
        return values

    return spoil


#: Each has its Cpk, the decimals of its readings, and the options.
STEADY = {
    "Cpk 1.67": (1.67, 3, SPECIFICATION),
    "Cpk 1.33": (1.33, 3, SPECIFICATION),
    "Cpk 0.8, which is not capable": (0.8, 3, SPECIFICATION),
    "Cpk 1.67, read in steps of 1 sigma": (1.67, 1, SPECIFICATION),
    "Cpk 1.67, --width 4": (1.67, 3, SPECIFICATION | {"width": 4}),
    "Cpk 1.67, stated limits": (1.67, 3, SPECIFICATION | {"target": 10, "sigma": 0.1}),
}
BROKEN = {
    "A shift behind -9999": hidden_shift(-9999),
    "A shift behind up to 12 of 0": hidden_shift(0, 12),
    "A shift behind up to 3 of 1e30": hidden_shift(1e30, 3),
    "A shift behind up to 3 readings at 20 sigma": hidden_shift(12, 3),
    "A shift behind up to 3 readings at 8 sigma": hidden_shift(10.8, 3),
    "The last 11 readings stuck": stuck,
    "A shift of 2 sigma": changed(shift=2),
    "The same in the last 10 points": changed(shift=2, last=1 / 6),
    "Twice the sigma": changed(spread=2),
}


def gates(runs):
    """In brackets, the share of steady runs that fail with no alarm, which is the cost of all the other checks."""
    rng = np.random.default_rng(0)
    print(f"| Passes | {' | '.join(KINDS)} |")
    for title, (cpk, decimals, options) in STEADY.items():
        cells = []
        for kind in KINDS:
            found = [gate(steady(rng, kind, cpk).round(decimals), kind, **options) for _ in range(runs)]
            passed = np.mean([passes(verdict) for verdict in found])
            other = np.mean([fails_without_alarm(verdict) for verdict in found])
            cells.append(f"{passed:.0%} ({other:.1%})")
        print(f"| {title} | {' | '.join(cells)} |")
    for title, spoil in BROKEN.items():
        cells = []
        for kind in KINDS:
            found = [gate(spoil(rng, steady(rng, kind)), kind) for _ in range(runs)]
            cells.append(f"{np.mean([passes(verdict) for verdict in found]):.1%}")
        print(f"| {title} | {' | '.join(cells)} |")


def wandering(rng, correlation, size):
    """Steady readings with a standard deviation of 1."""
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=size + 500))[500:]


def scattered_counts(rng, dispersion, points, size=2000, share=0.05):
    """Failures whose share has a standard deviation of `dispersion` times the binomial's."""
    strength = (size - 1) / max(dispersion**2 - 1, 1e-9) - 1
    return rng.binomial(size, rng.beta(share * strength, (1 - share) * strength, points))


def alarm_share(values, baseline, **options):
    return flawlens.chart({"x": values}, "x", baseline=baseline, **options).points["alarm"][baseline:].mean()


def wander(data, runs):
    rng = np.random.default_rng(0)
    print("| Points in alarm after the baseline | By default | With --independent |")

    def row(title, series, baseline, **options):
        shares = [[alarm_share(x, baseline, independent=each, **options) for each in (False, True)] for x in series]
        print(f"| {title} | {' | '.join(f'{share:.2%}' for share in np.mean(shares, axis=0))} |", flush=True)

    for correlation in (0, 0.6, 0.9):
        series = [wandering(rng, correlation, 660) for _ in range(runs)]
        row(f"Steady, correlation {correlation}, baseline of 160", series, 160)
    row("The last, after a step of 5 deviations", [x + 5 * (np.arange(660) >= 160) for x in series], 160)
    for dispersion in (1, 3):
        series = [scattered_counts(rng, dispersion, 250) for _ in range(runs)]
        row(f"Shares that scatter {dispersion} times as a binomial's, baseline of 50", series, 50, kind="p", size=2000)
    saved = _limits(pl.read_csv(data / "plant/baseline.csv"))
    for name in ("no_fault", "fault_01", "fault_04", "fault_05", "fault_10", "fault_11", "fault_14"):
        plant = pl.read_csv(data / f"plant/{name}.csv")
        found = [flawlens.chart(plant, ",".join(plant.columns), baseline=limits).points for limits in saved]
        shares = [
            points.filter(pl.col("point") > 160).group_by("measurement").agg(pl.mean("alarm")) for points in found
        ]
        cells = (f"{own['alarm'].mean():.1%} (worst {own['alarm'].max():.0%})" for own in shares)
        print(f"| The plant's 52 readings against baseline.csv: {name} | {' | '.join(cells)} |", flush=True)
    flows = [pl.read_csv(path, separator=";") for path in sorted(data.glob("pump/*.csv"))]
    closed = [pl.concat([flow[:400], flow.filter(anomaly=1)])["Volume Flow RateRMS"] for flow in flows]
    row("The pump's flow while its valve is closed, baseline of 400", closed, 400)


def _limits(table):
    columns = ",".join(table.columns)
    return [flawlens.chart(table, columns, baseline=len(table), independent=each) for each in (False, True)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--gate", action="store_true", help="measure --fail-on-alarm, and not the run lengths")
    parser.add_argument("--wander", action="store_true", help="measure the alarms where readings wander")
    arguments = parser.parse_args()
    if arguments.wander:
        wander(arguments.data, arguments.runs)
    elif arguments.gate:
        gates(arguments.runs)
    else:
        run_lengths(arguments.data, arguments.runs)
