import numpy as np
import pytest
from msgspec.structs import replace

from flawlens.detection import evaluation
from flawlens.detection.tuning import Tuner
from flawlens.imaging.samples import Sample
from flawlens.labels import matching
from tests import scenes
from tests.scenes import box


def reference(samples, kind):
    """AP by class and IoU."""
    result = scenes.coco(samples, kind, maxDets=[100])
    result.accumulate()
    table = result.eval["precision"][..., 0, 0].mean(axis=1).T
    return np.where(table < 0, np.nan, table)


def evaluate(samples, by_class=True):
    scene = scenes.scene(samples)
    return evaluation.evaluate(scene, matching.outcomes(scene, 0.1, 0.5, by_class), np.arange(len(samples)), by_class)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", scenes.KINDS)
def test_ap_equals_pycocotools(kind, seed):
    samples = scenes.random(kind, seed)
    assert sum(region.label == "a" for region in samples[0].predictions) > 100
    expected, result = reference(samples, kind), evaluate(samples)
    np.testing.assert_allclose(evaluation.average_precision(scenes.scene(samples)), expected, atol=1e-9)
    summary = result.overall.ap, result.overall.ap50, result.ap75
    assert summary == pytest.approx([np.nanmean(part) for part in (expected, expected[:, 0], expected[:, 5])])


def test_ap_without_classes_is_that_of_one_class():
    samples = scenes.random("boxes", 4)
    merged = [
        replace(s, **{side: [replace(r, label="a") for r in getattr(s, side)] for side in ("truth", "predictions")})
        for s in samples
    ]
    assert evaluate(samples, by_class=False).overall.ap == pytest.approx(reference(merged, "boxes")[0].mean())


def test_ap_is_zero_without_predictions_and_unknown_without_scores():
    defect = box(0, 0, 9, 9)
    assert evaluate([Sample("a", None, 20, 20, [defect], [])]).overall.ap == 0
    assert evaluate([Sample("a", None, 20, 20, [defect], [defect])]).overall.ap is None


@pytest.mark.parametrize("by_class", [True, False])
def test_the_best_confidence_equals_brute_force(by_class):
    for seed in range(8):
        scene = scenes.scene(scenes.random("boxes", seed, most=12))

        def f1(confidence, scene=scene):
            result = matching.outcomes(scene, 0.3, confidence, by_class)
            kept = np.count_nonzero(~np.isin(result.prediction, ["dropped", "ignored"]))
            return 2 * result.counts()["correct"] / (kept + np.count_nonzero(~scene.crowd)), confidence

        assert Tuner(scene, 0.3, by_class).single().rest == max(map(f1, set(scene.confidence)))[1]


def test_the_counts_of_a_small_example():
    truth = [box(0, 0, 9, 9), box(20, 0, 9, 9), box(40, 0, 9, 9, label="b"), box(0, 50, 50, 50, crowd=True)]
    predictions = [
        *(box(0, 0, 9, 9, 0.9), box(0, 0, 9, 8, 0.8), box(20, 0, 9, 9, 0.9, "b")),
        *(box(40, 0, 9, 9, 0.2, "b"), box(5, 60, 9, 9, 0.9)),
    ]
    good = Sample("good", None, 100, 100, [], [box(0, 0, 9, 9, 0.7, "b")])
    result = evaluate([Sample("bad", None, 100, 100, truth, predictions), good])
    assert result.counts == {"correct": 1, "misclassified": 1, "missed": 1, "duplicate": 1, "false_alarm": 1}
    assert result.confusion == [[1, 1, 0], [0, 0, 1], [0, 1, 0]]
    assert {kind: count for kind, count in result.miss_kinds.items() if count} == {"low_confidence": 1}
    assert {
        each.name: [(rate.events, rate.rows) for rate in (each.missed, each.misclassified, each.false_alarms)]
        for each in (result.overall, *result.classes)
    } == {"all": [(1, 3), (1, 2), (1, 4)], "a": [(0, 2), (1, 2), (0, 2)], "b": [(1, 1), (0, 0), (1, 2)]}
