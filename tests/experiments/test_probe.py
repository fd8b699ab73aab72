"""`probe` on small generated plates, with models whose weaknesses are known."""

import json
import shlex
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import Mock

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens import InputError, cli
from flawlens.experiments import strips
from flawlens.features import camera
from flawlens.imaging.edits.camera import CAMERA_CHANGES
from flawlens.imaging.samples import Region
from flawlens.imaging.steps.chain import Chain
from flawlens.runtime.parallel import progress
from flawlens.simulation import plates as simulated
from tests import networks

SIDE = 40
SURFACE = 160
SPOT = 80


def plates(count=24, light=lambda number: 1.0, specks=False):
    """Two in three have a dark square."""
    rng = np.random.default_rng(0)
    images = {}
    truth = {}
    for number in range(count):
        name = f"{rng.integers(16**8):08x}.png"
        pixels = rng.normal(SURFACE, 2, (SIDE, SIDE))
        truth[name] = []
        if number % 3:
            x, y = rng.integers(12, 20, 2).tolist()
            pixels[y : y + 8, x : x + 8] = SPOT
            truth[name] = [{"label": "dent", "box": [x, y, 8, 8]}]
        if specks:
            pixels[3:6, 3:6] = SPOT
        images[name] = (pixels * light(number)).clip(0, 255).astype(np.uint8)
    return images, truth


def dark_spots(pixels):
    """It marks what is darker than 100, and is as sure of one mark as of another."""
    _, _, blobs, _ = cv2.connectedComponentsWithStats((pixels < 100).view(np.uint8))
    return [{"label": "dent", "box": blob[:4].tolist(), "confidence": 0.9} for blob in blobs[1:]]


def darkness(pixels):
    return float(cv2.blur(pixels, (3, 3)).min() < 100)


def uneven(number):
    return 1.4 if number % 4 == 0 or number % 5 == 0 else 1.0


def cure(result, change):
    return next(one for one in result.cures if one.change == change)


@pytest.fixture(scope="module")
def tolerated(tmp_path_factory):
    out = tmp_path_factory.mktemp("tolerated")
    return flawlens.probe(dark_spots, *plates(), confidence=0.5, only="tolerances", out=out), out


def test_a_tolerance_ends_where_the_model_must_fail(tolerated):
    """The spot passes 100 at 1.25 times the light, and the surface falls under it at 0.625."""
    _, out = tolerated
    tolerances = json.loads((out / "summary.json").read_text())["tolerances"]
    exposure = tolerances["exposure"]
    assert [exposure[key] for key in ("fails_below", "low", "high", "fails_above")] == [0.6, 0.75, 1.2, 1.3]
    assert exposure["narrow"]
    assert exposure["rise"] == 0 < exposure["bound"]
    assert (tolerances["rotation"]["low"], tolerances["rotation"]["high"]) == (-20, 20)
    assert not tolerances["blur"]["narrow"]
    assert "colour_cast" not in tolerances


def test_no_range_is_advised_on_too_little_data():
    result = flawlens.probe(dark_spots, *plates(12), confidence=0.5, only="tolerances")
    assert result.tolerances["exposure"].narrow
    assert "Exposure has a narrow tolerance: at 1.3" in str(result)
    assert "On the line: control exposure.\n" in str(result)


def test_the_trials_bear_out_the_summary(tolerated):
    result, out = tolerated
    trials = pl.read_csv(out / "trials.csv")
    for name, tolerance in result.tolerances.items():
        for level in tolerance.levels:
            rows = trials.filter(change=name, amount=level.amount)
            assert (rows["misses_before"].sum(), rows["misses_after"].sum()) == (level.misses.old, level.misses.new)


def test_the_readings_tell_when_later_images_have_left_a_tolerance(tolerated):
    result, _ = tolerated
    images, _ = plates(30)
    for name in ("exposure", "blur", "noise"):
        record = result.to_dict()["tolerances"][name]
        readings = record["readings"]
        low, high = sorted([readings["at_low"], readings["at_high"]])
        for amount, inside in (((record["neutral"] + record["high"]) / 2, True), (1.5 * record["high"], False)):
            later = [CAMERA_CHANGES[name].apply(pixels, [], amount)[0] for pixels in images.values()]
            median = np.median([camera.measure(pixels)[readings["measure"]] for pixels in later])
            assert (low <= median <= high) == inside


def test_prepare_copies_toward_the_narrow_tolerance(tolerated, tmp_path):
    result, out = tolerated
    images, truth = plates(3)
    command = shlex.split(result.to_dict()["actions"][-1]["command"])
    named = command[command.index("--toward") + 1]
    assert named == "exposure"
    for folder, toward in (("named", named), ("read", out)):
        assert flawlens.prepare(images, truth=truth, toward=toward, out=tmp_path / folder).images == 9
    for path in (tmp_path / "read" / "images").iterdir():
        assert path.read_bytes() == (tmp_path / "named" / "images" / path.name).read_bytes()


def test_levelling_cures_uneven_light_and_its_command_does_so_too():
    images, truth = plates(48, uneven)
    result = flawlens.probe(dark_spots, images, truth, confidence=0.5, only="cures")
    assert result.counts["missed"] == 12
    assert (result.cures[0].change, result.cures[0].verdict, result.cures[0].misses.after) == ("level", "better", 0)
    assert cure(result, "flips").verdict == "unclear"
    command = result.to_dict()["cures"][0]["command"]
    assert command in str(result)
    cured = eval(
        command.replace("model=...", "model=model").replace("images=...", "images=images"),
        {"flawlens": flawlens, "model": dark_spots, "images": images},
    )
    assert {row["file_name"] for row in cured.predictions} == {name for name, defects in truth.items() if defects}


def test_a_least_area_cures_specks_where_nothing_is_missed():
    result = flawlens.probe(dark_spots, *plates(specks=True), confidence=0.5, only="cures")
    least_area = cure(result, "min_area")
    assert (least_area.verdict, least_area.treatment.amount) == ("better", 16)
    assert (least_area.false_alarms.before, least_area.false_alarms.after) == (24, 0)
    assert "false alarms go from 24 to 0" in result.to_html()


def test_harm_is_named_and_what_the_model_cannot_take_is_left_out():
    def exact(pixels):
        if pixels.shape != (SIDE, SIDE):
            raise ValueError("the wrong size")
        return dark_spots(np.where(pixels == SPOT, 0, 255))

    result = flawlens.probe(exact, *plates(), confidence=0.5, only="cures")
    assert cure(result, "clahe").verdict == "worse"
    assert "does harm: at equal false alarms, misses go from 0 to 16" in str(result)
    assert not any(one.verdict == "better" or one.change in ("scale", "tile") for one in result.cures)
    assert "which the model fails on (the wrong size)" in str(result)


def test_grey_in_three_channels_stays_grey():
    """A model that was not told the order of its channels refuses colour."""
    grey = np.full((20, 20, 3), 100, np.uint8)
    noisy, _ = CAMERA_CHANGES["noise"].apply(grey, [], 4)
    assert (noisy == noisy[..., :1]).all()
    equalised, _ = Chain(["clahe"]).apply(noisy, [])
    assert (equalised == equalised[..., :1]).all()
    assert noisy.std() == pytest.approx(4, rel=0.1)


def test_what_comes_into_view_has_texture_and_no_second_defect():
    pixels = np.random.default_rng(0).normal(SURFACE, 8, (SIDE, SIDE)).astype(np.uint8)
    pixels[16:24, 2:10] = 0
    shrunk, _ = CAMERA_CHANGES["scale"].apply(pixels, [Region("dent", (2, 16, 8, 8))], 0.5)
    assert shrunk[:, :10].min() > 100 > shrunk[:, 10:].min()
    assert np.diff(shrunk[:, 31:].astype(float), axis=1).std() > 3


def test_the_budget_holds_and_progress_says_how_long_is_left():
    calls = []
    steps = set()

    def counted(pixels):
        calls.append(1)
        return dark_spots(pixels)

    token = progress.set(lambda step, *_: steps.add(step))
    try:
        result = flawlens.probe(counted, *plates(30, uneven), confidence=0.5, runs=300)
    finally:
        progress.reset(token)
    assert len(calls) <= 30 + 300 * 1.2  # tiles of a model that takes any size count by their pixels
    assert set(result.trials["experiment"]) == {"cause", "tolerance", "cure"}
    assert any(step.startswith("Tolerances") and step.endswith(" s left") for step in steps)
    assert "Put none of these ranges in a control plan" in str(result)


@pytest.mark.parametrize(
    ("function", "settings"),
    [(darkness, {}), (lambda pixels: np.array([darkness(pixels), 1 - darkness(pixels)]), {"classes": "NOK,OK"})],
)
def test_a_function_that_scores_images_is_a_classifier(function, settings):
    images, truth = plates(48, uneven)
    in_folders = {f"{'NOK' if truth[name] else 'OK'}/{name}": pixels for name, pixels in images.items()}
    result = flawlens.probe(function, in_folders, only="cures", **settings)
    assert result.counts == {"found": 20, "missed": 12, "false_alarm": 0}
    assert (result.cures[0].change, result.cures[0].verdict) == ("level", "better")
    assert "escapes go from 12 to 0" in str(result)


def test_a_classifier_without_folders_takes_its_bad_images_from_the_truth():
    result = flawlens.probe(darkness, *plates(12, uneven), only="cures")
    assert result.counts == {"found": 4, "missed": 4, "false_alarm": 0}


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (dark_spots, {"only": "cause"}, "--only must be some of"),
        (dark_spots, {"runs": 10}, "--runs must be 300 or more"),
        (dark_spots, {"margin": 5}, "--margin must be a share"),
        (dark_spots, {"truth": None}, "--truth is missing"),
        (darkness, {"truth": None}, "No image is labelled as bad"),
        (darkness, {"flips": True}, "--flips is for a detector"),
        (lambda pixels: 7.0, {}, "no probabilities. Give --confidence"),
        (lambda pixels: [0.2, 0.8], {}, "Name their classes in order"),
        ("best.pt", {}, "never opened"),
    ],
)
def test_refusals_name_the_fix(model, settings, message):
    images, truth = plates(6)
    with pytest.raises(InputError, match=message):
        flawlens.probe(model, images, **{"truth": truth} | settings)


@pytest.mark.slow
def test_a_network_and_its_inspector_give_the_same_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated.produce("plates", 36)
    networks.spot_finder("model.onnx")
    described = "--classes OK,NOK --mean 0 --std 1"
    assert cli.main(f"audit model.onnx plates/images {described} --export --out audited".split()) == 0
    summaries = []
    for model in (f"model.onnx {described}", "audited/inspector.onnx"):
        assert cli.main(f"probe {model} --images plates/images --truth plates/masks --out out".split()) == 0
        summaries.append(json.loads((tmp_path / "out" / "summary.json").read_text()))
    audited = json.loads((tmp_path / "audited" / "summary.json").read_text())
    assert summaries[0]["counts"]["missed"] == audited["rates"]["escapes"]["events"]
    assert summaries[0]["tolerances"]["exposure"]["high"] < 2
    for key in ("counts", "causes", "tolerances", "cures"):
        assert summaries[0][key] == summaries[1][key]


@pytest.mark.slow
def test_other_processes_give_the_same(tmp_path):
    simulated.produce(tmp_path / "plates", 12)
    model = networks.spot_finder(tmp_path / "model.onnx")
    inputs = model, tmp_path / "plates/images", tmp_path / "plates/masks"
    settings = {"classes": "OK,NOK", "mean": 0, "std": 1}
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        elsewhere = flawlens.probe(*inputs, **settings, workers=pool)
    assert elsewhere.trials.equals(flawlens.probe(*inputs, **settings).trials)
    assert "What helps today?" in elsewhere.to_html()


@pytest.mark.slow
def test_the_demo_shows_a_confirmed_cause_and_a_tolerance(demo):
    _, out = demo
    summary = json.loads((out / "summary.json").read_text())
    assert [cause["change"] for cause in summary["causes"] if cause["verdict"] == "confirmed"] == ["contrast"]
    assert summary["tolerances"]["blur"]["narrow"]
    assert "Blur has a narrow tolerance" in (out / "report.html").read_text(encoding="utf-8")


def test_a_colour_camera_has_coloured_noise_in_its_grey_pictures_too():
    images, truth = plates(36)
    images = {name: np.dstack([pixels, pixels, np.maximum(pixels, 120)]) for name, pixels in images.items()}

    def model(rgb):
        return rgb[..., 2] > rgb[..., 0] + 20.0

    assert flawlens.probe(model, images, truth, only="tolerances", runs=1300).tolerances["noise"].high < 8


def test_a_defect_that_the_frame_cuts_is_no_miss():
    images, _ = plates(12)
    for pixels in images.values():
        pixels[:] = np.maximum(pixels, SURFACE - 10)
        pixels[16:24, :6] = SPOT
    truth = {name: [{"label": "dent", "box": [0, 16, 6, 8]}] for name in images}
    result = flawlens.probe(lambda image: (image < 120) & ((image < 120).sum() > 40), images, truth, only="tolerances")
    assert result.tolerances["scale"].high == 2


def test_a_mark_on_the_mirrored_border_is_no_false_reject():
    """The part's dark edge is too thin for the model, until it is mirrored."""
    images, truth = plates(36)
    for pixels in images.values():
        pixels[:, :3] = SPOT

    def model(image):
        return cv2.morphologyEx(np.uint8(image < 120), cv2.MORPH_OPEN, np.ones((1, 5)), borderValue=0)

    assert flawlens.probe(model, images, truth, only="tolerances", runs=1000).tolerances["scale"].low <= 0.8


@pytest.mark.parametrize(("margin", "text"), [(-0.0004, "0.24"), (-0.05, "0.2"), (0.0, "0.25")])
def test_a_score_under_the_threshold_reads_as_under_it(margin, text):
    judge = Mock(thresholds=Mock(single=0.25))
    assert strips._with_score("missed", np.float64(margin), judge) == f"missed, score {text}"
