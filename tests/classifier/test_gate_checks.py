"""The checks of the gate of `train`, on drawn risks. test_train_gate.py has them through the command."""

import numpy as np
import pytest

from benchmarks import train_gate as benchmark
from flawlens.classifier import wording
from flawlens.classifier.gating import JudgedImages, of_training
from flawlens.classifier.inspector import Card
from flawlens.classifier.verdicts import Verdicts
from flawlens.findings.limits import ErrorLimits
from flawlens.models.preprocessing import Recipe

LIMIT = 0.05
ESCAPES = ErrorLimits(max_escape=LIMIT)
FALSE_REJECTS = ErrorLimits(max_false_reject=LIMIT)


def judged(good=-4, crack=4, dent=4, sizes=(300, 300, 20)):
    """So many images of each class, with these mean risks."""
    labels = np.repeat([0, 1, 2], sizes)
    risk = np.random.default_rng(0).normal(np.repeat([good, crack, dent], sizes), 0.7)
    predicted = np.where(risk > 0, labels.clip(1), 0)
    verdicts = Verdicts(labels=labels, predicted=predicted, risk=risk, group=np.arange(len(labels)), good=0)
    return JudgedImages(verdicts, np.zeros(len(labels), bool), ("OK", "crack", "dent"))


@pytest.mark.parametrize(
    ("limits", "folds", "test", "faults"),
    [
        (ErrorLimits(LIMIT, LIMIT), judged(), judged(), {}),
        (ESCAPES, judged(good=4), None, {"false_rejects": "failed"}),
        (ESCAPES, judged(sizes=(20, 10, 10)), None, {"escapes": "unproven"}),
        (ESCAPES, judged(), judged(sizes=(300, 300, 0)), {"classes": "unproven"}),
        (FALSE_REJECTS, judged(dent=-4), None, {"class dent": "failed"}),
        (FALSE_REJECTS, judged(good=-0.5), judged(), {"false_rejects": "failed"}),
    ],
    ids=["good", "rejects all", "too little data", "untested class", "blind class", "lucky test"],
)
def test_each_fault_fails_its_own_check(limits, folds, test, faults):
    checks = of_training(limits, folds, test, folds).checks
    assert {check.name: check.status for check in checks if check.status != "passed"} == faults


def test_a_pass_on_one_limit_names_its_cost():
    model = judged(good=-0.2)
    rejected = np.mean(model.verdicts.risk[:300] > 0)
    gate = of_training(ESCAPES, model, None, model)
    assert gate.passed
    assert gate.text.endswith(f"False rejects have no limit, and are {rejected:.0%}.")
    assert not of_training(ErrorLimits(LIMIT, 0.2), model, None, model).passed


def test_a_file_whose_band_passes_nothing_fails_whatever_the_folds_show():
    labels = np.arange(200) % 2
    verdicts = Verdicts(labels=labels, predicted=labels, risk=labels - 0.5, group=np.arange(200), good=0)
    folds, shipped = (JudgedImages(verdicts, sent, ("OK", "NOK")) for sent in (labels < 0, labels == 0))
    assert of_training(ErrorLimits(LIMIT), folds, None, folds).passed
    assert (
        "0 of 100 good images with the band in the file" in of_training(ErrorLimits(LIMIT), folds, None, shipped).text
    )


@pytest.mark.parametrize("lots", [1, pytest.param(5, marks=pytest.mark.slow)])
def test_a_pass_is_seldom_wrong_and_the_headline_does_not_flatter(lots):
    rng = np.random.default_rng(0)
    passed, headline, true = np.array([benchmark.trial(rng, 2.5, 300, lots) for _ in range(100)]).T
    assert np.mean((passed > 0) & (true > benchmark.LIMIT)) <= 0.05
    assert headline.mean() > 0.85 * true.mean()


def test_an_empty_band_is_not_spoken_of():
    recipe = Recipe(width=8, height=8, mean=(0,), std=(1,), channels="grey")
    cards = [Card(classes=("OK", "NOK"), good=0, recipe=recipe, band=band) for band in [(0.0, 0.0), (-1.5, 0.0)]]
    assert ["to a person" in wording.model_facts(card)["Verdict"] for card in cards] == [False, True]
