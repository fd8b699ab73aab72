import numpy as np
import pytest

from flawlens.errors import InputError
from flawlens.imaging.samples import Polygons, Region, Runs, Sample
from flawlens.labels import matching
from tests import naive, scenes
from tests.scenes import box


def judge(truth, predictions, iou=0.1, confidence=0.5, by_class=True):
    scene = scenes.scene([Sample("a.png", None, 200, 200, truth, predictions)])
    result = matching.outcomes(scene, iou, confidence, by_class)
    named = [detail or outcome for outcome, detail in zip(result.truth, result.detail, strict=True)]
    return named, result.prediction.tolist()


@pytest.mark.filterwarnings("ignore:__array__")
@pytest.mark.parametrize("kind", scenes.KINDS)
@pytest.mark.parametrize(("iou", "confidence"), [(0.1, 0), (0.1, 0.6), (0.5, 0.3), (0.75, 0.5), (1, 0)])
def test_the_correct_and_the_ignored_are_those_of_pycocotools(kind, iou, confidence):
    samples = scenes.random(kind, seed=int(100 * iou))
    result = matching.outcomes(scenes.scene(samples), iou, confidence)
    images = list(filter(None, scenes.coco(samples, kind, confidence, iouThrs=[iou], maxDets=[1000]).evalImgs))
    found = {
        t for e in images for t, p, c in zip(e["gtIds"], e["gtMatches"][0], e["gtIgnore"], strict=True) if p * (1 - c)
    }
    absorbed = {p for e in images for p, ignored in zip(e["dtIds"], e["dtIgnore"][0], strict=True) if ignored}
    assert found
    assert set(np.flatnonzero(result.truth == "correct") + 1) == found
    assert set(np.flatnonzero(result.prediction == "ignored") + 1) == absorbed


@pytest.mark.parametrize("scored", [True, False])
def test_greedy_assignment_equals_the_twins(scored):
    for seed in range(6):
        scene = scenes.scene(scenes.random("boxes", seed, scored, images=3, most=30))
        pairs, matched = scene.pairs, scene.assign(0.2, scene.same_class).tolist()
        overlaps = {(t, p): iou for t, p, iou, same in zip(*pairs[:3], scene.same_class, strict=True) if same}
        ours = {
            p: "crowd" if pair == matching.ABSORBED else pairs.truth[pair]
            for p, pair in enumerate(matched)
            if pair != matching.UNMATCHED
        }
        assert ours == naive.assign(overlaps, scene.crowd, scene.confidence, 0.2)


@pytest.mark.parametrize("by_class", [True, False])
@pytest.mark.parametrize("scored", [True, False])
def test_every_defect_and_prediction_has_exactly_one_outcome(scored, by_class):
    for seed, kind in enumerate(scenes.KINDS):
        scene = scenes.scene(scenes.random(kind, seed, scored, most=8))
        result = matching.outcomes(scene, 0.3, 0.4, by_class)
        assert set(result.truth[~scene.crowd]) <= {"correct", "misclassified", "missed"}
        assert set(result.truth[scene.crowd]) <= {"ignored"}
        assert set(result.prediction) - {"dropped", "ignored"} <= set(matching.OUTCOMES) - {"missed"}
        assert np.array_equal(
            result.prediction == "dropped", scene.confidence < 0.4 if scored else 0 * scene.prediction_class
        )
        assert [detail in matching.MISS_KINDS for detail in result.detail] == (result.truth == "missed").tolist()
        for name in ("correct", "misclassified"):
            pair = result.pair[result.truth == name]
            assert scene.pairs.truth[pair].tolist() == np.flatnonzero(result.truth == name).tolist()
            assert sorted(scene.pairs.prediction[pair]) == np.flatnonzero(result.prediction == name).tolist()
            assert ((scene.same_class[pair] | (not by_class)) == (name == "correct")).all()


DEFECT, CROWD = box(0, 0, 40, 40), box(100, 100, 80, 80, crowd=True)

EXAMPLES = {
    "at both thresholds": ([DEFECT], [box(0, 0, 40, 4, 0.5)], ["correct"], ["correct"]),
    "another class": ([DEFECT], [box(0, 0, 40, 40, 0.9, "b")], ["misclassified"], ["misclassified"]),
    "its own class first": (
        [DEFECT],
        [box(0, 0, 40, 40, 0.9, "b"), box(0, 0, 40, 10, 0.6)],
        ["correct"],
        ["duplicate", "correct"],
    ),
    "unseen": ([DEFECT], [box(40, 0, 40, 40, 0.9)], ["unseen"], ["false_alarm"]),
    "grazed by a dropped one": ([DEFECT], [box(38, 0, 40, 40, 0.2)], ["unseen"], ["dropped"]),
    "low confidence": ([DEFECT], [box(0, 0, 40, 40, 0.4)], ["low_confidence"], ["dropped"]),
    "merged": ([DEFECT, box(45, 0, 5, 5)], [box(0, 0, 50, 40, 0.9)], ["correct", "merged"], ["correct"]),
    "split": ([DEFECT], [box(0, 0, 10, 10, 0.9), box(20, 0, 10, 10, 0.9)], ["split"], ["duplicate"] * 2),
    "mislocated": ([DEFECT], [box(36, 0, 40, 40, 0.9)], ["mislocated"], ["false_alarm"]),
    "half inside, or less": (
        [DEFECT],
        [box(0, 0, 40, 40, 0.9), box(35, 0, 10, 10, 0.9), box(36, 0, 10, 10, 0.9)],
        ["correct"],
        ["correct", "duplicate", "false_alarm"],
    ),
    "a crowd absorbs its class": (
        [CROWD],
        [box(110, 110, 5, 5, 0.9), box(120, 110, 5, 5, 0.9), box(130, 110, 5, 5, 0.9, "b")],
        ["ignored"],
        ["ignored", "ignored", "false_alarm"],
    ),
    "a defect before a crowd": (
        [CROWD, box(110, 110, 9, 9)],
        [box(110, 110, 5, 5, 0.9)],
        ["ignored", "correct"],
        ["correct"],
    ),
    "without scores": ([DEFECT], [box(0, 0, 40, 20), box(0, 0, 40, 30)], ["correct"], ["duplicate", "correct"]),
    "a good image": ([], [box(0, 0, 5, 5, 0.9)], [], ["false_alarm"]),
    "no prediction": ([DEFECT], [], ["unseen"], []),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_small_examples(name):
    assert judge(*EXAMPLES[name][:2]) == EXAMPLES[name][2:]


def test_detection_alone_disregards_the_class():
    assert judge([DEFECT], [box(0, 0, 40, 40, 0.9, "b")], by_class=False) == (["correct"], ["correct"])


def test_masks_are_compared_only_where_both_sides_have_them():
    lower = Region("a", None, Polygons([[0, 0, 40, 40, 0, 40]]))
    upper = Region("a", None, Polygons([[3, 0, 40, 0, 40, 37]]), 0.9)
    assert judge([lower], [upper]) == (["unseen"], ["false_alarm"])
    assert judge([DEFECT], [upper], iou=0.8) == (["correct"], ["correct"])


def test_regions_without_pixels_are_counted():
    flat = Region("a", (5, 5, 10, 0.2), Polygons([[5, 5, 15, 5, 15, 5.2]]))
    result = matching.overlap(Sample("a.png", None, 50, 50, [flat, box(60, 0, 5, 5)], []))
    assert (result.boxed, result.dropped, result.sample.truth) == (1, 1, [Region("a", flat.box)])


def test_a_damaged_mask_names_its_image():
    with pytest.raises(InputError, match=r"a\.png: .*run lengths"):
        judge([Region("a", None, Runs([1, 2], 200, 200))], [])
