"""Models that are built to fail for one reason, through `probe`."""

import json
import re
from dataclasses import replace
from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks import planted
from benchmarks.causes import FAMILIES, confirmed, erased_boards, planted_in, probed
from flawlens.experiments.causes.limits import Edge, Limit
from flawlens.experiments.causes.survey import Key

MODELS = {name: model for models in FAMILIES.values() for name, model in models.items()}
SLOW = [
    "red less blue",
    "least area, soft spots",
    "crowded",
    "scores near the threshold",
    "threshold after a wide blur",
    "round window, streaks, boxes",
    "upright scratches",
    "threshold and least area",
    "honest, keen, soft spots",
    "the spot or a mark on half",
]
LIGHT = ["the spot and a mark together"]


def smaller(model, images):
    return replace(model, scene=replace(model.scene, images=images))


def verdicts(result):
    return {cause["change"]: cause["verdict"] for cause in result.to_dict()["causes"]}


@pytest.fixture(scope="module")
def faint():
    """It misses what has a mean contrast under 31, and counts its runs."""
    runs = []

    def margin(blob):
        return np.log(abs(blob.mean) / 31)

    class Counting(planted.Planted):
        def __call__(self, rgb):
            runs.append(1)
            return super().__call__(rgb)

    return probed(Counting(cause="contrast", margin=margin), 0, runs=800), len(runs)


@pytest.mark.parametrize("name", [*LIGHT, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_the_planted_cause_is_confirmed_and_no_other(name):
    model = smaller(MODELS[name], 40) if name in LIGHT else MODELS[name]
    assert confirmed(probed(model, 7)) == planted_in(model)


def test_what_only_goes_with_the_cause_is_refuted(faint):
    result, _ = faint
    assert verdicts(result).items() >= {"contrast": "confirmed", "size": "refuted", "erase": "refuted"}.items()
    assert re.match(r"Contrast is a cause.* Raising their contrast .* (\d+) of \1 misses;", result.why.headline)
    finding = result.to_dict()["tested_findings"][0]
    assert finding["verdict"] == finding["changes"]["contrast"] == "confirmed"


def test_the_faintest_defect_is_the_planted_limit(faint):
    """The model takes its mean where the blob is strongest, and after a blur: about the label's own."""
    limit = faint[0].to_dict()["detection_limits"]["contrast"]
    assert limit["a90"] == pytest.approx(31, rel=0.15)


def test_the_bound_on_a_limit_holds_in_95_percent():
    rng = np.random.default_rng(0)
    held = []
    for _ in range(60):
        logs = np.repeat(rng.normal(size=60), 2) * 0.8 + rng.normal(size=120) * 0.6
        defects = [SimpleNamespace(group=row // 2, key=Key(str(row), 0)) for row in range(120)]
        edges = [Edge(defect=one, lost=at, found=at, trials=[]) for one, at in zip(defects, np.exp(logs), strict=True)]
        held.append(Limit(None, edges).bound >= np.exp(NormalDist().inv_cdf(0.9)))
    assert np.mean(held) >= 0.95


def test_the_runs_stay_within_the_budget(faint):
    first_pass = planted.Scene().images + 2
    assert 700 < faint[1] <= 800 + first_pass


def test_the_trials_bear_out_the_counts(faint):
    result, _ = faint
    repair = result.to_dict()["causes"][0]["repair"]
    rows = result.trials.filter(pl.col("change") == "contrast", like="found", sham=False, misses_before=1)
    assert (repair["defects"], repair["flipped"]) == (len(rows), (rows["misses_after"] == 0).sum())


def test_the_page_shows_each_edit_with_the_answer_under_it(faint, tmp_path):
    result, _ = faint
    result.save(tmp_path / "out")
    assert json.loads((tmp_path / "out/summary.json").read_text())["causes"][0]["target"] == "missed"
    answers = [(tile.title.split(" ×")[0], tile.details[0].split(",")[0]) for tile in result.why.lead_strip.tiles]
    assert answers == [
        ("A miss", "missed"),
        ("Repaired", "found"),
        ("Control", "missed"),
        ("Sham", "no alarm"),
        ("A found defect", "found"),
        ("Spoilt", "missed"),
    ]
    assert "Faintest defect" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_verdict_on_few_groups_says_so():
    result = probed(smaller(MODELS["threshold, 3 groups"], 24), 0)
    assert confirmed(result) == {"contrast"}
    assert "The misses come from only 3 groups" in repr(result)


@pytest.mark.parametrize(("level", "says"), [(10, "No labelled defect is missed"), (250, "No cause of the misses")])
def test_a_model_that_finds_all_or_nothing(level, says):
    model = planted.Filter(cause=None, mask=lambda rgb: rgb < np.median(rgb) - level, scene=planted.Scene(images=8))
    result = probed(model, 0)
    assert result.why.headline.startswith(says)
    assert says in result.to_html()


def test_a_detector_that_fires_on_a_mark_beside_the_defect_is_caught():
    images = {f"part{n}": np.random.default_rng(n).integers(120, 128, (96, 96), np.uint8) for n in range(20)}
    for plate in images.values():
        plate[40:52, 40:52] = 80
        plate[40:52, 58:61] = 250

    def detector(pixels):
        return [{"label": "dent", "box": [40, 40, 12, 12], "confidence": 0.9}] if pixels[45, 59] > 200 else []

    truth = {name: [{"label": "dent", "box": [40, 40, 12, 12]}] for name in images}
    result = flawlens.probe(detector, images, truth, confidence=0.5, only="causes")
    assert confirmed(result) == {"erase"}
    assert not result.to_dict()["detection_limits"]


def test_the_eraser_brings_boards_back_to_their_templates(data):
    before, after = erased_boards(data, step=4)
    assert np.mean(after <= before / 4) > 0.7
    assert np.mean(after > before) < 0.15


def squares(sides, surfaces):
    """A dark square on each plate, at 60% of its surface's brightness."""
    rng = np.random.default_rng(0)
    images = {}
    truth = {}
    for side, surface in zip(sides, surfaces, strict=True):
        x, y = rng.integers(10, 30, 2).tolist()
        pixels = rng.normal(surface, 1, (48, 48))
        pixels[y : y + side, x : x + side] *= 0.6
        name = f"{rng.integers(16**8):x}"
        images[name] = pixels.astype(np.uint8)
        truth[name] = [{"label": "dent", "box": [x, y, side, side]}]
    return images, truth


def test_misses_of_one_pixel_can_be_enlarged():
    def model(image):
        return (image < 140) & ((image < 140).sum() > 4)

    result = flawlens.probe(model, *squares([1, 5] * 12, [160] * 24), only="causes", runs=300)
    assert confirmed(result) == {"size"}


def test_a_fixed_grey_level_refutes_neither_contrast_nor_a_finding_on_brightness():
    """The misses have more contrast than the found, and yet more of it would recover them."""
    result = flawlens.probe(lambda image: image < 80, *squares([6] * 48, np.linspace(110, 160, 48)), only="causes")
    assert verdicts(result)["contrast"] != "refuted"
    assert result.to_dict()["tested_findings"][0]["verdict"] != "refuted"
