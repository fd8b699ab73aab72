import json
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks.circles import disc, errors, photograph, washer_figures
from flawlens import InputError, cli
from tests.conftest import notes

SIZE = (150, 170)
MIDDLE = (84.3, 75.6)
RING = """
[locations.outer]
circle = 110
measure = ["diameter", "roundness"]

[locations.bore]
circle = 90

[locations.both]
between = ["outer", "bore"]
measure = ["concentricity", "distance"]
"""


def shot(depth, size=SIZE, seed=0, **looks):
    return photograph(np.random.default_rng(seed), depth, size, **looks)


def ring(outer=110, bore=90, offset=(0, 0), centre=MIDDLE):
    return lambda x, y: np.minimum(disc(centre, outer)(x, y), -disc(np.add(centre, offset), bore)(x, y))


def lobed(lobes, height, diameter=110):
    return lambda x, y: disc(MIDDLE, diameter)(x, y) + height * np.cos(lobes * np.arctan2(y - MIDDLE[1], x - MIDDLE[0]))


def read(frames, **options):
    table = flawlens.gauge({str(at): frame for at, frame in enumerate(frames)}, **options).measurements
    return [status if value is None else value for value, status in table.select("value", "status").rows()]


def near(*values, by=0.03):
    return [value if isinstance(value, str) else pytest.approx(value, abs=by) for value in values]


@pytest.fixture
def spec(tmp_path):
    def written(text):
        (tmp_path / "spec.toml").write_text(text)
        return tmp_path / "spec.toml"

    return written


@pytest.mark.parametrize("looks", [{}, {"levels": (30, 190), "jpeg": 85}])
def test_discs_with_burrs_and_dust_are_read_to_a_hundredth_of_a_pixel(looks):
    assert np.sqrt(np.mean(errors(10, 80, seed=21, **looks) ** 2)) < 0.01


def test_colour_uneven_light_and_a_rough_size():
    pixels = shot(disc(MIDDLE, 100.4), levels=(40, 200)) * np.linspace(0.5, 1.2, SIZE[1])
    colour = np.dstack([pixels * 0.5, pixels * 0.8, pixels]).astype(np.uint8)
    assert [*read([colour], circle=82), *read([colour], circle=125)] == near(100.4, 100.4)
    assert read([colour], circle=60) == ["no_circle"]


def test_16_bits_show_an_edge_that_8_would_round_away():
    faint = 40_000 + shot(disc(MIDDLE, 100.4)).astype(np.uint16)
    assert read([faint], circle=100) == near(100.4)
    gap = 40_000 + shot(lambda x, y: 6.2 - abs(x - 80 + 0.02 * y)).astype(np.uint16)
    assert read([gap], box=(50, 30, 60, 80)) == near(12.4)


def test_a_bayer_mosaic():
    mosaic = shot(disc(MIDDLE, 100.4)) * np.tile([[0.55, 1], [1, 0.4]], (75, 85))
    assert read([mosaic.astype(np.uint8)], circle=100) == near(100.4, by=0.06)


def test_what_has_no_one_diameter_gets_no_number():
    scenes = {
        "no_circle": [lambda x, y: 25 - np.maximum(abs(x - 80), abs(y - 70)), disc((-15, 70), 50)],
        "outside_image": [disc((20, 70), 50), disc((80, 126), 50)],
        "several_circles": [lambda x, y: np.maximum(disc((45, 60), 50)(x, y), disc((120, 90), 53)(x, y))],
        "not_round": [lobed(2, 1, 50), lobed(3, 1, 50)],
        "too_narrow": [ring(50, 47)],
    }
    for status, depths in scenes.items():
        assert read([shot(depth) for depth in depths], circle=50) == [status] * len(depths)
    empty = shot(disc((-99, 0), 9))
    assert read([empty, empty // 40], circle=50) == ["no_circle", "camera_failed"]


def test_a_wrong_size_is_answered_with_the_right_ones(tmp_path):
    flawlens.gauge({"a": shot(ring(110, 40))}, circle=66, out=tmp_path / "out")
    assert "round edges of about 110 and 40 px" in (tmp_path / "out/report.html").read_text()


def test_texture_is_no_circle():
    rng = np.random.default_rng(0)
    textures = [cv2.GaussianBlur(rng.normal(size=(120, 120)), (0, 0), blur) for blur in (1, 2, 4, 8) * 2]
    frames = [np.clip(120 + 40 * one / one.std(), 0, 255).astype(np.uint8) for one in textures]
    assert all(isinstance(reading, str) for size in (12, 40) for reading in read(frames, circle=size))


def test_a_thin_ring_is_read_on_the_side_that_is_named():
    frames = [shot(ring(110, 100), blur=0.8), shot(ring(118, 108), blur=0.8)]
    assert read(frames, circle=110) == near(110, 118, by=0.06)
    assert read(frames, circle=100) == near(100, 108, by=0.06)
    assert read(frames[:1], circle=105) == ["several_circles"]


@pytest.mark.parametrize("inner_share", [0.3, 0.5, 0.7])
def test_each_edge_of_a_chamfer_is_read_by_its_size(inner_share):
    outer, inner = (shot(disc(MIDDLE, diameter), seed=diameter, blur=0.8) for diameter in (112, 100))
    chamfered = cv2.addWeighted(inner, inner_share, outer, 1 - inner_share, 0)
    assert [*read([chamfered], circle=112), *read([chamfered], circle=100)] == near(112, 100, by=0.06)


def test_the_outside_never_stands_in_for_a_missing_bore():
    assert read([shot(ring()), shot(disc(MIDDLE, 110))], circle=90) == near(90, "no_circle")
    assert read([shot(ring()), 255 - shot(ring())], circle=110) == near(110, "other_feature")


def test_concentricity_is_twice_the_distance_of_the_centres(spec):
    outer, roundness, bore, concentricity, distance = read([shot(ring(offset=(0.9, -1.2)))], spec=spec(RING))
    assert [outer, bore, concentricity, distance] == near(110, 90, 3, 1.5)
    assert roundness < 0.15


def test_roundness_counts_lobes_and_chips_but_not_dust(spec):
    rim = (MIDDLE[0] + 55, MIDDLE[1])
    scenes = [
        lobed(2, 0.5),
        lobed(5, 0.5),
        lobed(2, 2),
        lambda x, y: np.maximum(disc(MIDDLE, 110)(x, y), disc(rim, 4)(x, y)),
        lambda x, y: np.minimum(disc(MIDDLE, 110)(x, y), MIDDLE[0] + 52 - x),
        lambda x, y: np.minimum(disc(MIDDLE, 110)(x, y), -disc(rim, 36)(x, y)),
    ]
    found = read([shot(depth) for depth in scenes], spec=spec(RING.partition("[locations.bore]")[0]))
    assert found[::2] == near(110, 110, "not_round", 110, 110, 110, by=0.05)
    assert found[1::2] == near(1, 1, 4, 0, 3, "broken_edge", by=0.3)


def test_a_chip_that_the_diameter_leaves_out_is_named():
    chipped = shot(lambda x, y: np.minimum(disc(MIDDLE, 110)(x, y), -disc((MIDDLE[0] + 55, MIDDLE[1]), 24)(x, y)))
    result = flawlens.gauge({"whole": shot(disc(MIDDLE, 110), seed=1), "chipped": chipped}, circle=110)
    assert "leaves out: chipped." in notes(result)


def test_texture_at_the_edge_does_not_pass_for_roundness(spec):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=SIZE), (0, 0), 2)
    mottled = 40 + (shot(disc(MIDDLE, 110), levels=(0, 120)) * (1 + 0.25 * grain / grain.std())).clip(0, 215)
    found = read([mottled.astype(np.uint8)], spec=spec(RING.partition("[locations.bore]")[0]))
    assert found == near(110, "too_noisy", by=0.15)


def test_limits_give_each_part_its_verdict(spec, tmp_path):
    text = "mm_per_pixel = 0.1\n" + RING.replace("= 90", "= 90\nlimits = [8.95, 9.05]") + "limits.concentricity = 0.2\n"
    scenes = {"good": ring(), "wide": ring(bore=91), "off": ring(offset=(2, 0)), "solid": disc(MIDDLE, 110)}
    frames = {name: shot(depth, seed=seed) for seed, (name, depth) in enumerate(scenes.items())}
    result = flawlens.gauge(frames, spec=spec(text), out=tmp_path / "out")
    assert result.verdicts == {"good": "OK", "off": "NOK", "solid": "NOK", "wide": "NOK"}
    table = pl.read_csv(tmp_path / "out/measurements.csv")
    assert table.filter(measurement="diameter_bore").select("lsl", "usl", "verdict").rows() == [
        (8.95, 9.05, verdict) for verdict in ("OK", "OK", None, "NOK")
    ]
    assert set(table.filter(measurement="concentricity_both").select("lsl", "usl").rows()) == {(None, 0.2)}
    assert json.loads((tmp_path / "out/summary.json").read_text())["nok_parts"] == ["off", "solid", "wide"]
    page = (tmp_path / "out/report.html").read_text()
    assert "3 of 4 parts NOK" in page
    assert "mm, over 9.05" in page
    assert "roundness_outer form 1" in result.charts
    assert not flawlens.gauge(frames, spec=spec(text), uncalibrated=True).verdicts


def test_the_command_line_with_a_scale_from_one_size(images, tmp_path):
    images.mkdir()
    for seed, name in enumerate("abc"):
        cv2.imwrite(str(images / f"{name}.png"), shot(disc(MIDDLE, 100), seed=seed))
    master, scale, out = (str(tmp_path / name) for name in ("master", "scale", "out"))
    assert cli.main(["gauge", str(images), "--circle", "95", "--out", master]) == 0
    known = ["--size", "20", "--reference-uncertainty", "0.002"]
    assert cli.main(["calibrate", f"{master}/measurements.csv", *known, "--out", scale]) == 0
    cv2.imwrite(str(images / "d.png"), shot(disc(MIDDLE, 110)))
    job = ["gauge", str(images), "--circle", "95", "--calibration", scale, "--limits", "19.9,20.1", "--out", out]
    assert cli.main([*job, "--draw"]) == 0
    table = pl.read_csv(Path(out) / "measurements.csv")
    assert table["value"].to_list() == near(20, 20, 20, 22, by=0.005)
    assert table["uncertainty"].to_list() == near(0.002, 0.002, 0.002, 0.0022, by=0.0002)
    assert table["part_verdict"].to_list() == ["OK", "OK", "OK", "NOK"]


def test_like_circles_are_named_with_their_places():
    two = shot(lambda x, y: np.maximum(disc((45, 60), 50)(x, y), disc((120, 90), 50)(x, y)))
    assert "50 px at [120, 90]" in notes(flawlens.gauge({"a": two}, circle=50))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[locations.A]\nmeasure = 'diameter'\n", "needs one of box, circle and between"),
        ("[locations.A]\ncircle = 50\nmeasure = 'gap'\n", "takes box and not circle"),
        ("[locations.A]\ncircle = 50\nlimits = 5\n", r"needs \[low, high\]"),
        ("[locations.A]\ncircle = 50\nlimits = [5, 4]\n", "not under the high one"),
        ("[locations.A]\ncircle = 50\nlimits.roundness = 1\n", "which it does not measure"),
        (RING + "limits = [0, 1]\n", "must name the measurement"),
        (RING.replace('"bore"]', '"boar"]'), "between two of outer and bore"),
        (RING.replace("circle = 90", "box = [1, 1, 20, 20]"), "bore is no circle"),
        ("[locations.A]\ncircle = 50\nat = [20, 20]\n", "location A: no round edge"),
    ],
)
def test_a_bad_spec_is_named(text, cause, spec):
    with pytest.raises(InputError, match=cause):
        read([shot(ring())], spec=spec(text))


@pytest.mark.slow
def test_real_washers_agree_with_the_coordinate_measuring_machine(tmp_path, data):
    figures = washer_figures(tmp_path)
    assert {read for read, *_ in figures.values()} == {45}
    assert figures["diameter_outer"][1] < 1.05 * 3.9
    assert figures["diameter_bore"][1] < 1.05 * 8.7
    assert figures["concentricity_both"][2] > 0.93


@pytest.mark.parametrize(("inner_share", "apart"), [(0.5, 3), (0.5, 4), (0.7, 4), (0.7, 5)])
def test_a_fine_chamfer_is_not_read_between_its_edges(inner_share, apart):
    outer, inner = (shot(disc(MIDDLE, diameter), seed=diameter, blur=0.6) for diameter in (112, 112 - 2 * apart))
    assert read([cv2.addWeighted(inner, inner_share, outer, 1 - inner_share, 0)], circle=112) == ["several_edges"]


def test_a_faint_shadow_hardly_moves_an_edge():
    shadow, part = (shot(disc(MIDDLE, diameter), seed=diameter, blur=0.6) for diameter in (118, 110))
    assert read([cv2.addWeighted(part, 0.8, shadow, 0.2, 0)], circle=110) == near(110, by=0.05)


def test_a_reading_does_not_jump_when_the_ground_falls_below_white():
    overexposed = shot(disc(MIDDLE, 110), levels=(400, 20), noise=0)
    white, nearly_white = read([overexposed, np.minimum(overexposed, 254)], circle=110)
    assert nearly_white == pytest.approx(white, abs=0.01)


def test_a_size_between_two_edges_names_both():
    doubts = [notes(flawlens.gauge({"a": shot(ring())}, circle=stated)) for stated in (95, 91)]
    assert ["edge of 90 px, and not that of 110" in doubt for doubt in doubts] == [True, False]
