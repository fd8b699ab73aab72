"""How often the gate of `train --max-escape 0.05` passes with no --test, and how true its headline is.

Risks are drawn, so the true escape rate of the shipped band is known. No image is read and no stage is fitted.
"""

import argparse
from statistics import NormalDist

import numpy as np

from flawlens.classifier import gating, selection, splitting
from flawlens.classifier.verdicts import Verdicts
from flawlens.findings.limits import ErrorLimits

LIMIT = 0.05
CLASSES = ("OK", "NOK")


def trial(rng, separation, bad, per_group):
    """Whether the gate passes, the headline's escape rate, and the true one. Groups share half of the variance."""
    labels = np.arange(2 * bad) % 2
    group = np.arange(2 * bad) // (2 * per_group)
    noise = (rng.normal(size=group.max() + 1)[group] + rng.normal(size=len(group))) / np.sqrt(2)
    risk = separation * (labels - 0.5) + noise
    network = Verdicts(labels=labels, predicted=(risk > 0).astype(int), risk=risk, group=group, good=0)
    candidates = selection.compare({"network": network})
    tuning = selection.StageTuning(stage="network", max_escape=LIMIT, review=None)
    verdicts, sent = tuning.judged_apart(candidates, splitting.folds(labels, group, 5, 0))
    _, band = tuning.choose(candidates)
    folds = gating.JudgedImages(verdicts, sent, CLASSES)
    shipped = gating.JudgedImages(network, network.inside(band), CLASSES)
    gate = gating.of_training(ErrorLimits(LIMIT), folds, None, shipped)
    return gate.passed, verdicts.rates(sent).escapes.value, NormalDist(separation / 2).cdf(band[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    rng = np.random.default_rng(0)
    print("| Classes apart (sd) | Bad images | In a group | Passes | Passes, truly over 5% | Headline | True escapes |")
    for separation in (0, 1, 2.5, 4, 6):
        for bad, per_group in ((100, 1), (300, 1), (1000, 5)):
            passed, headline, true = np.array([trial(rng, separation, bad, per_group) for _ in range(runs)]).T
            wrong = np.mean((passed > 0) & (true > LIMIT))
            shares = f"{passed.mean():.0%} | {wrong:.1%} | {headline.mean():.2%} | {true.mean():.2%}"
            print(f"| {separation} | {bad} | {per_group} | {shares} |")


if __name__ == "__main__":
    main()
