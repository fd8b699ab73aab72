import json

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks import checking

CLASSES = ("dent", "scratch", "stain")


def labelled(images=40):
    """Three labels in each image, and a model that finds them all closely."""
    rng = np.random.default_rng(0)
    truth = [
        {"image": f"{at}.png", "label": label, "box": [30 + 90 * place, *rng.uniform((20, 20, 20), (150, 30, 30))]}
        for at in range(images)
        for place, label in enumerate(CLASSES)
    ]
    found = [
        row | {"box": list(row["box"] + rng.normal(0, 0.7, 4)), "confidence": rng.uniform(0.6, 1)} for row in truth
    ]
    return truth, found


def likely(result):
    return sorted(result.suspects.filter(pl.col("score") >= 0.5).select("image", "kind", "suggested").rows())


def check(truth, found=None, **options):
    return flawlens.check(truth=truth, predictions=found, no_images=True, **options)


def spoilt():
    truth, found = labelled()
    truth[3]["label"] = "stain"
    truth[6]["box"][0] += 14
    truth += [truth[9] | {"box": list(np.add(truth[9]["box"], 1))}, dict(truth[12])]
    truth += [{"image": "5.png", "label": "dent", "box": [5, 5, 2, 2]}]
    truth += [{"image": "6.png", "label": "stain", "box": [100, 200, 25, 25]}]
    truth[22]["label"] = "scrach"
    return truth[1:], found


def test_right_labels_raise_no_doubt():
    assert likely(check(*labelled())) == []


def test_faint_noise_that_touches_a_missed_label_does_not_speak_against_it():
    truth, found = labelled(100)
    touching = [row | {"box": [row["box"][0] - 10, row["box"][1] - 10, 14, 14]} for row in truth[::8]]
    apart = [row | {"box": [10 * place, 250, 8, 8]} for row in truth for place in range(10)]
    noise = [row | {"confidence": 0.05} for row in touching + apart]
    del found[::8]
    assert likely(check(truth, found + noise)) == []


def test_a_speck_inside_a_label_says_nothing_of_its_class():
    truth, found = labelled()
    x, y, *_ = truth[0]["box"]
    found[0] |= {"label": "stain", "box": [x + 5, y + 5, 4, 4], "confidence": 0.9}
    assert "wrong_class" not in check(truth, found).suspects["kind"]


@pytest.mark.parametrize("scale", [1, 0.05, 40])
def test_each_fault_gets_its_kind_on_any_scale_of_scores(scale):
    truth, found = spoilt()
    result = check(truth, [row | {"confidence": scale * row["confidence"]} for row in found])
    assert likely(result) == [
        ("0.png", "missing", "dent"),
        ("1.png", "wrong_class", "dent"),
        ("2.png", "misplaced", "dent"),
        ("3.png", "doubled", None),
        ("4.png", "doubled", "dent"),
        ("5.png", "speck", None),
        ("6.png", "spurious", None),
        ("7.png", "wrong_class", "scratch"),
    ]
    assert result.suspects["score"].is_sorted(descending=True)


def test_without_a_model_the_labels_speak_among_themselves():
    truth, _ = spoilt()
    truth.append({"image": "8.png", "label": "stain", "box": [0, 0, 300, 300]})
    kinds = [(image, kind) for image, kind, _ in likely(check(truth))]
    assert kinds == [
        ("3.png", "doubled"),
        ("4.png", "doubled"),
        ("5.png", "speck"),
        ("7.png", "wrong_class"),
        ("8.png", "odd_size"),
    ]


def test_a_model_that_guesses_accuses_nobody():
    truth, found = labelled()
    rng = np.random.default_rng(1)
    guesses = [row | {"box": [*rng.uniform(0, 250, 2), 25, 25]} for row in found]
    assert likely(check(truth, guesses, as_is=True)) == []


def test_classes_that_differ_in_a_number_or_a_letter_are_no_misspellings():
    truth, _ = labelled()
    names = {"dent": "grade A", "scratch": "type 10", "stain": "stain"}
    truth = [row | {"label": names[row["label"]]} for row in truth]
    truth[0]["label"], truth[1]["label"] = "grade B", "type 11"
    assert likely(check(truth)) == []


def test_the_review_mixes_in_other_labels_by_the_seed():
    result = check(*spoilt())
    random = result.review.filter(kind="random")
    assert result.review["kind"][4] == "random"
    assert len(random) == 30
    assert random.join(result.suspects, on=["image", "x", "y"]).is_empty()
    assert result.review.filter(pl.col("kind") != "random").equals(result.suspects)
    assert not random.equals(check(*spoilt(), seed=1).review.filter(kind="random"))


def test_explain_counts_its_failures_that_are_suspects():
    truth, found = labelled()
    truth[3]["label"] = "stain"
    result = flawlens.explain(truth=truth[1:], predictions=found, no_images=True, confidence=0.5)
    assert result.to_dict()["suspects"] == {
        "failures": 2,
        "suspects": 2,
        "missed": 0,
        "misclassified": 1,
        "false_alarm": 1,
    }
    assert "2 of 2 failures" in repr(result)


def surfaces(size):
    rng = np.random.default_rng(2)
    return [cv2.resize(rng.uniform(90, 130, (24, 24)), (96, 96)).astype(np.uint8) for _ in range(size)]


def test_an_empty_mask_on_a_bad_part_and_a_label_on_nothing():
    images, masks = {}, {}
    for at, pixels in enumerate(surfaces(24)):
        name = f"{'crack' if at < 18 else 'good'}/{at}.png"
        images[name], masks[name] = pixels // 8 + 100, np.zeros(pixels.shape, bool)
        masks[name][10 + 2 * at : 20 + 2 * at, 30:50] = 0 < at < 18
        images[name][masks[name] & (at != 1)] = 20
    assert likely(flawlens.check(images, masks)) == [
        ("crack/0.png", "empty", "crack"),
        ("crack/1.png", "spurious", None),
    ]


def test_the_metadata_tells_of_a_bad_part():
    truth, found = labelled(12)
    verdicts = pl.DataFrame({"image": [f"{at}.png" for at in range(12)], "verdict": ["OK"] * 3 + ["NOK"] * 9})
    assert ("3.png", "empty", None) in likely(check(truth[12:], found, metadata=verdicts))
    assert check(truth[9:], found, metadata=verdicts).counts.get("empty") is None


def classified(classes):
    true = [classes[at % len(classes)] for at in range(30)]
    filed = [classes[1], *true[1:]]
    return {
        f"{label}/{at}.png": pixels for at, (label, pixels) in enumerate(zip(filed, surfaces(30), strict=True))
    }, true


@pytest.mark.parametrize(("column", "high", "low"), [("score_{}", 0.9, 0.05), ("{}", 90, 5), ("logit {}", 3, -1)])
def test_a_classifiers_scores_against_class_folders(column, high, low):
    images, true = classified(CLASSES)
    scores = {column.format(name): [float(high if own == name else low) for own in true] for name in CLASSES}
    result = flawlens.check(images, predictions=pl.DataFrame({"image": list(images), **scores}))
    assert result.suspects.select("image", "label", "suggested").rows() == [("scratch/0.png", "scratch", "dent")]


def test_one_score_for_each_image_against_a_table(tmp_path):
    images, true = classified(("OK", "NOK"))
    table = pl.DataFrame({"image": list(images), "label": [name.split("/")[0] for name in images]})
    scores = {name: 20.0 * (own == "NOK") + at / 10 for at, (name, own) in enumerate(zip(images, true, strict=True))}
    result = flawlens.check(images, table, scores, out=tmp_path)
    assert likely(result) == [("NOK/0.png", "wrong_class", "OK")]
    assert json.loads((tmp_path / "summary.json").read_text())["suspects"]["kinds"] == {"wrong_class": 1}
    columns = pl.read_csv(tmp_path / "suspects.csv").columns
    assert columns[:9] == ["image", "kind", "score", "x", "y", "width", "height", "label", "suggested"]
    assert pl.read_csv(tmp_path / "leaks.csv").columns[:2] == ["image", "other"]


def test_a_copy_in_another_class_is_found_and_a_flawed_twin_is_not():
    pictures = surfaces(20)
    images = {f"OK/{at}.png": pixels for at, pixels in enumerate(pictures)}
    images["NOK/copy.png"] = np.rot90(pictures[0]).copy()
    images["NOK/twin.png"] = cv2.circle(pictures[1].copy(), (40, 40), 2, 20, -1)
    assert [image for image, *_ in likely(flawlens.check(images))] == ["NOK/copy.png", "OK/0.png"]


@pytest.mark.slow
def test_spoilt_boards_come_first(data, tmp_path):
    labels, found, sizes = checking.boxes(data, "pcb")
    precisions = []
    for seed, kinds in enumerate((checking.USUAL, checking.USUAL, checking.OTHERS)):
        changed, spoilt = checking.planted(labels, sizes, kinds, seed)
        scores = checking.by_flawlens(labels, data / "pcb/images/val", *checking.write(tmp_path, changed, found, sizes))
        precisions.append(checking.average_precision_score(spoilt, scores))
    assert np.mean(precisions) >= 0.85


@pytest.mark.slow
def test_the_tiles_known_faults(data):
    result = flawlens.check(data / "tiles/images", data / "tiles/truth.json", metadata=data / "tiles/metadata.csv")
    assert (result.counts["speck"], result.counts["empty"]) == (20, 4)


def test_a_label_with_no_class_is_a_suspect():
    truth = [{"image": f"{at // 2}.png", "label": "dent", "box": [50 * (at % 2), 9, 20, 20]} for at in range(20)]
    truth[5]["label"] = "unclassified"
    assert likely(check(truth)) == [("2.png", "wrong_class", "dent")]


def test_a_speck_that_the_edge_cuts_off_comes_after_a_stray_click():
    truth, _ = labelled()
    truth += [{"image": f"{at}.png", "label": "dent", "box": [x, 190, 2, 2]} for at, x in enumerate((0, 20))]
    specks = check(truth, image_size="320x240").suspects.filter(kind="speck")
    assert specks.select("image", pl.col("why").str.contains("edge")).rows() == [("1.png", False), ("0.png", True)]


def test_a_folder_that_all_images_share_is_no_class():
    names = ["train/images/a.png", "train/images/b.png", "valid/images/c.png"]
    result = flawlens.check(dict(zip(names, surfaces(3), strict=True)))
    assert "The 3 images have no labels to check" in result.to_html()
