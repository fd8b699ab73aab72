"""`explore --baseline`: what has changed since a good period, when, and in which readings or pictures."""

import json
import re

import cv2
import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import flawlens
from benchmarks import changes
from flawlens import cli
from flawlens.exploration import selection
from flawlens.features import camera
from flawlens.statistics.forecast import of_means


def plant(seed, rows=300):
    """Four readings that follow their neighbours, of which the valve keeps to the flow."""
    rng = np.random.default_rng(seed)
    flow, heat, level = lfilter([0.6], [1, -0.8], rng.normal(size=(3, rows + 50)))[:, 50:]
    return {"flow": 30 + flow, "valve": 50 + flow + rng.normal(0, 0.05, rows), "heat": 80 + heat, "level": 5 + level}


def changed(change, seed=0, **options):
    later = plant(seed + 100)
    change(later)
    return flawlens.explore(later, baseline=plant(seed), **options)


def step(table):
    table["heat"][120:] += 6


def pulse(table):
    table["heat"][120:160] -= 8


def ramp(table):
    table["heat"][120:] += np.arange(180) / 4


def shake(table):
    table["heat"][120:] += np.random.default_rng(0).normal(0, 4, 180)


def stick(table):
    table["heat"][120:] = table["heat"][119]


def slip(table):
    table["valve"][120:] += 0.4


def drop_out(table):
    table["heat"][120:] = np.nan


@pytest.mark.parametrize(
    ("change", "kind", "variables"),
    [
        (step, "shift", {"heat"}),
        (pulse, "stretch", {"heat"}),
        (ramp, "trend", {"heat"}),
        (shake, "scatter", {"heat"}),
        (stick, "scatter", {"heat"}),
        (slip, "relation", {"flow", "valve"}),
        (drop_out, "no_reading", {"heat"}),
    ],
)
def test_a_change_is_named_with_its_start_and_its_reading(change, kind, variables):
    result = changed(change, fail_on_alarm=True)
    first = result.hypotheses[0]
    assert (first.kind, len(result.hypotheses)) == (kind, 1)
    assert first.variables[0] in variables
    assert 118 <= int(first.items[0]) <= (140 if change is ramp else 127)
    assert result.gate_failed
    assert "baseline" in result.charts["hypothesis 1"].to_html()


def test_the_size_is_in_the_readings_unit():
    assert changed(step).hypotheses[0].change == pytest.approx(6, abs=0.7)


def test_no_change_passes_the_gate():
    passed = [not changed(lambda _: None, seed, fail_on_alarm=True).gate_failed for seed in range(30)]
    assert sum(passed) >= 28


def test_a_lone_spike_is_no_change():
    def spike(table):
        table["heat"][200] += 12

    assert not changed(spike).hypotheses


def test_leading_rows_equal_a_separate_baseline(tmp_path):
    later = plant(100)
    step(later)
    pl.concat([pl.DataFrame(plant(0)), pl.DataFrame(later)]).write_csv(tmp_path / "t.csv")
    arguments = [
        "explore",
        str(tmp_path / "t.csv"),
        "--baseline",
        "300",
        "--fail-on-alarm",
        "--out",
        str(tmp_path / "o"),
    ]
    assert cli.main(arguments) == 1
    [found] = json.loads((tmp_path / "o" / "summary.json").read_text())["hypotheses"]
    apart = changed(step).hypotheses[0]
    assert (int(found["items"][0]), found["change"]) == (300 + int(apart.items[0]), pytest.approx(apart.change))


def test_a_short_baseline_passes_no_gate():
    result = flawlens.explore(plant(1), baseline=plant(0, rows=12), columns="heat", fail_on_alarm=True)
    assert "lack of evidence" in result.gate.text


def test_a_reading_that_never_moves_all_day_is_still_watched():
    result = flawlens.explore(plant(1) | {"heat": np.full(300, 80.0)}, baseline=plant(0))
    assert result.hypotheses[0].headline.startswith("heat stands still from row")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fail_on_alarm": True}, "--baseline"),
        ({"baseline": 299}, "3 to compare"),
        ({"baseline": 0}, "5 rows or more"),
        ({"baseline": {"a": np.zeros((9, 9), np.uint8)}}, "same kind"),
        ({"baseline": plant(0) | {"speed": plant(2)["heat"]}}, "lacks speed"),
    ],
)
def test_what_cannot_be_compared(options, message):
    with pytest.raises(flawlens.InputError, match=message):
        flawlens.explore(plant(1), **options)


def test_a_models_rejects_rise():
    def day(seed, share):
        rng = np.random.default_rng(seed)
        bad = rng.random(600) < share
        names = [f"{seed}-{number}.png" for number in range(600)]
        return {
            "image": names,
            "verdict": np.where(bad, "reject", "pass"),
            "risk": rng.uniform(0, 0.1, 600) + 0.8 * bad,
        }

    assert not flawlens.explore(day(1, 0.02), baseline=day(0, 0.02)).hypotheses
    assert "verdict reject" in flawlens.explore(day(1, 0.2), baseline=day(0, 0.02)).hypotheses[0].variables


def photos(seed, number=60, edit=lambda pixels: pixels, start=0):
    rng = np.random.default_rng(seed)
    images = {}
    for place in range(number):
        pixels = cv2.GaussianBlur(rng.normal(120 + rng.normal(0, 3), 60, (48, 48)), (0, 0), 1)
        images[f"{place}.png"] = (edit(pixels) if place >= start else pixels).clip(0, 255).astype(np.uint8)
    return images


def test_dimmer_light_is_the_cameras_with_pictures_from_before_and_after():
    result = flawlens.explore(photos(1, edit=lambda pixels: 0.7 * pixels, start=25), baseline=photos(0))
    [found] = result.hypotheses
    assert (found.cause, found.variables[0], found.items[0]) == ("camera", "brightness", "25.png")
    assert all(tile.image.startswith("baseline/") for tile in result.galleries["hypothesis 1 before"].tiles)
    assert {tile.image for tile in result.galleries["hypothesis 1 after"].tiles} <= set(found.items)
    assert not flawlens.explore(photos(1), baseline=photos(0)).hypotheses


def test_images_are_held_to_a_models_tolerance(tmp_path):
    def sharpness(sigma):
        images = photos(0, edit=lambda pixels: cv2.GaussianBlur(pixels, (0, 0), sigma) if sigma else pixels)
        return np.array([camera.measure(pixels)["sharpness"] for pixels in images.values()])

    usual = np.median(sharpness(0))
    readings = {"measure": "sharpness", "usual": usual, "at_low": usual, "at_high": np.median(sharpness(0.8))}
    blur = {"low": 0, "high": 0.8, "readings": readings | {"deviation": sharpness(0).std(), "images": 60}}
    (tmp_path / "summary.json").write_text(json.dumps({"command": "probe", "schema": 1, "tolerances": {"blur": blur}}))

    def outside(sigma):
        images = photos(1, edit=lambda pixels: cv2.GaussianBlur(pixels, (0, 0), sigma), start=30)
        return [one for one in flawlens.explore(images, tolerances=tmp_path).hypotheses if one.kind == "tolerance"]

    assert not outside(0.6)
    [found] = outside(1.5)
    assert (found.about, found.items[0], len(found.items)) == ("blur", "30.png", 30)


@pytest.mark.parametrize("rho", [0, 0.8])
def test_the_forecast_holds_for_the_means_that_follow(rho):
    series = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(150, 290)))[:, 50:]
    one = np.ones(1)
    p_values = [
        of_means(own[:200], 40 * one, one, wary=False, lots=None).p_values(
            abs(own[200:].mean() - own[:200].mean()) * one
        )
        for own in series
    ]
    assert 0.08 < np.mean(np.array(p_values) < 0.2) < 0.28


@pytest.mark.parametrize("fault", [1, 4, 5, 10, 11, 14])
def test_each_fault_of_the_plant_leads_with_its_start(fault, data):
    result = flawlens.explore(data / f"plant/fault_{fault:02}.csv", baseline=data / "plant/baseline.csv")
    assert 161 <= int(result.hypotheses[0].items[0]) <= 190


def test_the_plant_without_a_fault(data):
    assert not flawlens.explore(data / "plant/no_fault.csv", baseline=data / "plant/baseline.csv").hypotheses
    assert all(found.standing for found in flawlens.explore(data / "plant/no_fault.csv").hypotheses)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("defects", np.random.default_rng(0).poisson(0.4, 300), np.random.default_rng(1).poisson(3, 300)),
        ("setpoint", np.full(300, 5.0), np.full(300, 7.0)),
        ("x", plant(5)["heat"], plant(6)["heat"] + 20),
        ("grade", ["OK"] * 300, ["NOK"] * 300),
    ],
)
def test_counts_settings_coordinates_and_verdicts_are_watched(name, before, after):
    good = plant(0) | {name: before, "y": plant(7)["heat"], "machine": [1] * 300}
    today = plant(1) | {name: after, "y": plant(8)["heat"], "machine": [2] * 300}
    [found] = flawlens.explore(today, baseline=good).hypotheses
    assert [variable.split()[0] for variable in found.variables] == [name]


@pytest.mark.parametrize("offset", [0, 30])
def test_one_lot_is_held_to_many(offset):
    rng = np.random.default_rng(0)
    lots = np.arange(26).repeat(20)
    gap = rng.normal(size=26)[lots] + rng.normal(size=520) + offset * (lots == 25)
    result = flawlens.explore({"lot": [f"L{lot}" for lot in lots], "gap": gap}, baseline=500, group="lot")
    assert [found.items[0] for found in result.hypotheses] == (["501"] if offset else [])


def test_two_units_are_not_compared():
    def table(unit):
        return {"part": list(range(300)), "measurement": ["gap"] * 300, "value": plant(0)["heat"], "unit": [unit] * 300}

    with pytest.raises(flawlens.InputError, match="in mm in the baseline"):
        flawlens.explore(table("um"), baseline=table("mm"))


@pytest.mark.parametrize("seed", range(3))
def test_recurring_spikes_are_dated_by_the_first(seed):
    def spikes(table):
        table["heat"][150::20] += 12

    [found] = changed(spikes, seed).hypotheses
    assert (found.kind, found.variables) == ("outlier", ["heat"])
    assert found.items == [str(row) for row in range(151, 300, 20)]
    assert found.headline == "heat spikes in 8 rows, from row 151 on."


def test_spikes_that_the_baseline_has_too_are_no_change():
    good, today = plant(0), plant(100)
    good["heat"][5::30] += 12
    today["heat"][150::20] += 12
    assert not flawlens.explore(today, baseline=good).hypotheses


def test_recurring_dark_frames_are_the_cameras():
    today = {name: one // 2 if at > 20 and at % 8 == 0 else one for at, (name, one) in enumerate(photos(1, 70).items())}
    [found] = flawlens.explore(today, baseline=photos(0, 150), topics=1).hypotheses
    assert (found.kind, found.cause, found.items[0]) == ("dark", "camera", "24.png")


def test_a_change_that_outlasts_its_plainest_measure_names_the_other():
    def both(table):
        table["level"][100:] += 5
        table["heat"][115:160] += 30

    [found] = changed(both).hypotheses
    assert found.headline.startswith("The change begins at row 101, in level, and is plainest later: heat is")
    assert found.headline.endswith("from row 116 to row 160.")
    assert found.evidence[-1].endswith("In level, it lasts to the end.")


def test_scatter_that_ends_says_so():
    def shake_a_while(table):
        table["heat"][120:180] += np.random.default_rng(0).normal(0, 8, 60)

    assert re.search(r"from around row 12\d to row 1[78]\d\.$", changed(shake_a_while).hypotheses[0].headline)


def test_a_baseline_folder_that_holds_the_explored_one(tmp_path):
    def save(folder, images):
        (tmp_path / folder).mkdir()
        for name, pixels in images.items():
            cv2.imwrite(str(tmp_path / folder / name), pixels)

    save("today", photos(1, 10))
    with pytest.raises(flawlens.InputError, match="no images but those in"):
        flawlens.explore(tmp_path / "today", baseline=tmp_path)
    with pytest.raises(flawlens.InputError, match="the same as what is explored"):
        flawlens.explore(tmp_path / "today", baseline=tmp_path / "today")
    save("monday", photos(0, 20))
    assert flawlens.explore(tmp_path / "today", baseline=tmp_path, topics=1).headline.endswith("in 10 images")


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["A random walk", "AR(1) 0.98", "AR(1) 0.97 under twice as much noise"])
def test_slow_noise_is_seldom_a_change(noise):
    assert changes.false_clues(changes.STEADY[noise], 300, 600, runs=100) <= 0.07


@pytest.mark.slow
def test_further_lots_of_boards_are_seldom_a_change(data):
    assert changes.false_clues_in_images(data / "pcb", "board", runs=12).max() <= 1 / 12


def test_a_gate_that_could_see_little_says_what_a_pass_takes():
    walk = np.cumsum(np.random.default_rng(1).normal(size=340))
    result = flawlens.explore({"heat": walk[40:]}, baseline={"heat": walk[:40]}, fail_on_alarm=True)
    assert "A pass takes 6 or less" in result.gate.text


def test_the_pictures_of_a_passing_change_are_not_said_to_come_after_it():
    rng = np.random.default_rng(0)
    frames = {f"{at}.png": rng.normal(100 + 40 * (30 <= at < 50), 5, (16, 16)).astype(np.uint8) for at in range(80)}
    stretch = flawlens.explore(frames, baseline=25, topics=1).hypotheses[0]
    assert [shown.title for shown in selection.examples(stretch, np.arange(80))] == ["During the stretch", "Before it"]
