"""How often the 95% intervals of `study` and of a capability report hold the true value, through the command."""

import argparse
from collections import defaultdict

import numpy as np

import flawlens
from benchmarks.chart import wandering


def crossed(rng, parts=10, operators=3, trials=3, sigmas=(1, 0.1, 0.1, 0.2), missing=0.0):
    """`sigmas` are those of the parts, the operators, their interaction and the repeats."""
    part, operator, _ = np.indices((parts, operators, trials)).reshape(3, -1)
    value = (
        rng.normal(0, sigmas[0], parts)[part]
        + rng.normal(0, sigmas[1], operators)[operator]
        + rng.normal(0, sigmas[2], (parts, operators))[part, operator]
        + rng.normal(0, sigmas[3], len(part))
    )
    value[rng.random(len(value)) < missing] = np.nan
    return {"part": part, "operator": operator, "x": value}


def holds(interval, truth):
    return interval[0] <= truth <= interval[1]


def gauge_rr(rng, sigmas=(1, 0.1, 0.1, 0.2), **design):
    table = crossed(rng, sigmas=sigmas, **design)
    found = flawlens.study(table, "x", part="part", operator="operator").to_dict()["intervals"]
    part, operator, interaction, repeats = np.square(sigmas)
    gauge = operator + interaction + repeats
    truths = {"repeatability": repeats, "reproducibility": operator + interaction, "gauge": gauge, "part": part}
    held = {name: holds(found["variance"][name], truth) for name, truth in truths.items()}
    return held | {"% study variation": holds(found["percent_study_variation"], 100 * np.sqrt(gauge / (gauge + part)))}


def type_one(rng):
    found = flawlens.study({"x": rng.normal(10.02, 0.02, 30)}, "x", reference=10, tolerance=1).to_dict()["intervals"]
    truths = {"bias": 0.02, "cg": 0.2 / 0.12, "cgk": 0.08 / 0.06}
    return {name: holds(found[name], truth) for name, truth in truths.items()}


def linearity(rng):
    size = np.repeat([2.0, 4, 6, 8, 10], 6)
    table = {"size": size, "x": 0.1 + 1.01 * size + rng.normal(0, 0.05, len(size))}
    found = flawlens.study(table, "x", reference="size").to_dict()["intervals"]
    return {name: holds(found[name], truth) for name, truth in {"intercept": 0.1, "slope": 0.01}.items()}


def attribute(rng, parts=50, bad=0.3, error=0.1):
    """Some parts are much harder than others, so a part's ratings go wrong together."""
    part = np.repeat(np.arange(parts), 3)
    is_bad = rng.permutation(np.arange(parts) < bad * parts)[part]
    wrong = rng.random(len(part)) < rng.beta(error, 1 - error, parts)[part]
    table = {"part": part, "truth": np.where(is_bad, "NOK", "OK"), "x": np.where(is_bad ^ wrong, "NOK", "OK")}
    found = flawlens.study(table, "x", part="part", reference="truth").to_dict()["all"]
    rejected = bad * (1 - error) + (1 - bad) * error
    kappa = 1 - error / (bad * (1 - rejected) + (1 - bad) * rejected)
    truths = {"misses": error, "false_alarms": error, "cohen_kappa": kappa}
    return {name: holds((found[name]["low"], found[name]["high"]), truth) for name, truth in truths.items()}


def skewed_capability(rng):
    found = flawlens.chart({"x": rng.lognormal(0, 0.4, 125)}, "x", usl=4).to_dict()["charts"][0]["capability"]
    return {"Ppk": holds((found["fitted"] or found)["intervals"]["Ppk"], 3 / np.expm1(1.2))}


def wandering_capability(rng):
    result = flawlens.chart({"x": wandering(rng, 0.8, 300)}, "x", baseline=300, lsl=-4, usl=6)
    found = result.to_dict()["charts"][0]["capability"]["intervals"]
    return {"Pp": holds(found["Pp"], 10 / 6), "Ppk": holds(found["Ppk"], 4 / 3)}


CAPABILITIES = {"125 lognormal readings": skewed_capability, "300 readings, correlation 0.8": wandering_capability}
STUDIES = {
    "R&R, 10 parts, 3 operators, 3 trials": gauge_rr,
    "The same, with 15% missing": lambda rng: gauge_rr(rng, missing=0.15),
    "The same, with operators alike": lambda rng: gauge_rr(rng, sigmas=(1, 0, 0, 0.2)),
    "5 parts, 2 operators far apart, 2 trials": lambda rng: gauge_rr(
        rng, parts=5, operators=2, trials=2, sigmas=(1, 0.5, 0.1, 0.2)
    ),
    "Repeats alone": lambda rng: gauge_rr(rng, operators=1, sigmas=(1, 0, 0, 0.2)),
    "Type 1, 30 readings": type_one,
    "Linearity, 5 masters": linearity,
    "Attribute, 50 parts": attribute,
}


def coverage(study, runs):
    rng = np.random.default_rng(0)
    held = defaultdict(list)
    for _ in range(runs):
        for name, holds_truth in study(rng).items():
            held[name].append(holds_truth)
    return {name: float(np.mean(each)) for name, each in held.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    for title, study in (STUDIES | CAPABILITIES).items():
        shares = ", ".join(f"{name} {share:.1%}" for name, share in coverage(study, runs).items())
        print(f"| {title} | {shares} |", flush=True)
