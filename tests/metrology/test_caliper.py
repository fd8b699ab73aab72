import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.special import ndtr

import flawlens
from benchmarks import edges
from benchmarks.gauge import BOX, cases, errors, render
from flawlens.metrology import box_filters, caliper
from flawlens.metrology.correlation import Pattern
from flawlens.metrology.probes import Probe
from flawlens.metrology.view_plan import ViewPlan
from tests.conftest import notes


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def status(pixels, box=BOX):
    reading = ViewPlan({"": Probe(box)}).read(pixels)["", "gap"]
    return reading.status, reading.pixels


def painted(rng, bright, size=(160, 200)):
    """A second way to draw: a region on an 8-fold grid, blurred as an image and binned."""
    y, x = (np.indices((8 * size[0], 8 * size[1]), dtype=np.float32) + 0.5) / 8
    fine = cv2.GaussianBlur(np.where(bright(x, y), 180, 50).astype(np.float32), (0, 0), 8)
    return np.rint(fine.reshape(size[0], 8, size[1], 8).mean(axis=(1, 3)) + rng.normal(0, 3, size)).astype(np.uint8)


@pytest.mark.parametrize("change", [{}, {"moved": 15}, {"light": 0.7}])
def test_error_is_under_a_fiftieth_of_a_pixel(change):
    miss = errors(cases(60, seed=11), 12, **change)
    assert np.sqrt(np.mean(miss**2)) < 0.02
    assert abs(miss.mean()) < 0.005


def test_a_second_renderer_agrees(rng):
    for width in (8.3, 17.77, 39.1):
        pixels = painted(rng, lambda x, y, width=width: abs(x - 100.3 - 0.04 * (y - 80)) > width / 2)
        found = caliper.gap(pixels, BOX)
        assert found.width == pytest.approx(width / np.hypot(1, 0.04), abs=0.03)
        assert found.edges[0].middle == pytest.approx([100.3 - width / 2, 80], abs=0.03)


@given(st.floats(8, 40), st.floats(-90, 90), st.floats(0.7, 1.5), st.booleans())
def test_any_direction_and_either_shade(width, tilt, blur, dark):
    pixels = render(np.random.default_rng(1), width, tilt, blur, size=(120, 120))
    found = caliper.gap(pixels if dark else 255 - pixels, (10, 10, 100, 100))
    assert (found.width, found.dark) == (pytest.approx(width, abs=0.05), dark)


def test_colour_and_a_box_at_the_border(rng):
    pixels = render(rng, 21.4, 2)
    assert caliper.gap(np.dstack([pixels] * 3), BOX) == caliper.gap(pixels, BOX)
    assert caliper.gap(pixels, (0, 0, 200, 160)).width == pytest.approx(21.4, abs=0.03)


def test_dirt_shading_and_unlike_panels_do_not_move_it(rng):
    pixels = render(rng, 20, 1)
    dirty = cv2.circle(cv2.circle(pixels.copy(), (89, 60), 4, 50, -1), (108, 100), 5, 200, -1)
    shaded = (pixels * np.linspace(0.7, 1.2, 200) * np.linspace(1.1, 0.8, 160)[:, None]).astype(np.uint8)
    unlike = np.where(np.arange(200) > 100, 50 + (pixels - 50.0) * 0.3, pixels).astype(np.uint8)
    assert [caliper.gap(one, BOX).width for one in (dirty, shaded, unlike)] == pytest.approx([20] * 3, abs=0.05)


def test_a_tapered_gap_is_read_in_the_middle_of_the_box(rng):
    pixels = painted(rng, lambda x, y: abs(x - 100) > 10 + 0.04 * (y - 80))
    assert caliper.gap(pixels, BOX).width == pytest.approx(20, abs=0.04)


def test_a_gap_is_too_narrow_or_read_right(rng):
    seen = set()
    for blur in (0.3, 0.7, 1.5, 2.5):
        for width in np.arange(0.5, 13, 0.5):
            word, pixels = status(render(rng, width, 1, blur, shift=rng.random(2)))
            assert pixels == (pytest.approx(width, abs=0.1) if word == "ok" else None)
            seen.add((word, width < 3))
    assert seen - {("no_edge", True)} == {("too_narrow", True), ("too_narrow", False), ("ok", False)}


def test_what_is_no_gap_gets_no_number(rng):
    gap = render(rng, 12)
    assert status(render(rng, 1, contrast=-200, noise=0) - 180) == ("too_narrow", None)  # lit from behind
    assert status(gap, (0, 0, 60, 60)) == ("no_edge", None)
    assert status(gap, (100, 40, 60, 60)) == ("one_edge", None)
    assert status(gap, (150, 40, 60, 60)) == ("outside_image", None)
    assert status(np.minimum(gap, render(rng, 10, shift=(25, 0)))) == ("several_edges", None)
    assert status(painted(rng, lambda x, y: abs(x - 100 - 3 * np.sin(y / 2)) > 10)) == ("ragged_edge", None)
    assert status(painted(rng, lambda x, y: (abs(x - 100) > 10) | (y > 70))) == ("ragged_edge", None)


def stepped(rng, start, steps, tilt=1):
    """Grey levels that step by so much at each distance from the middle."""
    y, x = np.indices((160, 200)) + 0.5
    across = (x - 100) * np.cos(np.radians(tilt)) + (y - 80) * np.sin(np.radians(tilt))
    levels = start + sum(step * ndtr(across - place) for place, step in steps.items())
    return np.clip(np.rint(rng.normal(levels, 3)), 0, 255).astype(np.uint8)


@pytest.mark.parametrize(("inside", "far"), [({-2: 30}, 100), ({-2: 35, 4: -35}, 130)])
def test_a_shadow_or_a_seal_never_stands_in_for_a_side_that_has_left_the_box(inside, far, rng):
    frames = [stepped(rng, 170, {-10: -130, **inside, width - 10: far}) for width in (24, 30, 90, 200)]
    probe = Probe((75, 50, 50, 60)).taught(frames[0])
    assert [probe.read(one)["gap"].pixels for one in frames[:2]] == pytest.approx([24, 30], abs=0.1)
    assert [probe.read(one)["gap"].status for one in frames[2:]] == ["one_edge"] * 2


def test_unlike_sides_are_known_again_across_45_degrees(rng):
    first, second = (stepped(rng, 200, {-8: -150, 8: 50}, tilt) for tilt in (-43, -47))
    assert Probe(BOX, search=0).taught(first).read(second)["gap"].pixels == pytest.approx(16, abs=0.1)


@pytest.mark.parametrize("width", [10, 16, 24])
def test_the_highlight_on_a_dark_rim_is_no_gap(width, rng):
    pixels = stepped(rng, 55, {-width / 2: -45, width / 2: 165, width / 2 + 6: -120})
    assert status(pixels) == status(pixels[:, ::-1]) == ("several_edges", None)
    backlit = stepped(rng, 55, {-width / 2: 130, width / 2: -130})
    sharpened = cv2.addWeighted(backlit, 2, cv2.GaussianBlur(backlit, (0, 0), 1.5), -1, 0)
    assert status(sharpened) == ("ok", pytest.approx(width, abs=0.1))


@pytest.mark.parametrize("shape", edges.SHAPES)
@pytest.mark.parametrize(("blur", "width"), [(0.5, 2.5), (0.5, 4), (1, 4), (1, 5)])
def test_a_chamfer_is_read_at_one_of_its_edges_or_not_at_all(shape, blur, width, rng):
    images = [edges.photograph(rng, shape, {0: 1 - share, width: share}, blur) for share in (0.15, 0.3, 0.5, 0.7)]
    misses = edges.edge_errors(shape, images)
    assert not (np.fmin(abs(misses), abs(misses - width)) > 0.2).any()
    assert abs(misses[0]) < 0.2


@pytest.mark.parametrize("shape", edges.SHAPES)
def test_no_camera_makes_one_edge_pass_for_two(shape, rng):
    images = [edges.photograph(rng, shape, {0: 1}, 0.5, **looks) for looks in edges.CAMERAS.values()]
    assert not np.isnan(edges.edge_errors(shape, images)).any()


def test_a_lopsided_edge_is_pointed_out(rng):
    images = {"plain": {0: 1}, "chamfered": {0: 0.75, 2.5: 0.25}}
    images = {name: edges.photograph(rng, "gap", steps, 1) for name, steps in images.items()}
    assert "1 image with a lopsided edge" in notes(flawlens.gauge(images, **edges.SHAPES["gap"][1]))


@pytest.mark.parametrize("depth", [np.uint8, np.float32])
def test_correlations_are_those_of_opencv(depth, rng):
    area = cv2.GaussianBlur(rng.integers(256, size=(61, 83)).astype(depth), (5, 5), 0)
    area[:, :30] = 200
    levels = area[20:41, 37:62].copy()
    pattern = Pattern(levels)
    best = pattern.match(area, np.zeros(pattern.places_in(area)))
    assert (best.row, best.column, best.score) == (20, 37, pytest.approx(pattern.likeness(levels), abs=1e-5))
    expected = cv2.matchTemplate(area, levels, cv2.TM_CCOEFF_NORMED)
    assert best.scores[:, 6:] == pytest.approx(expected[:, 6:], abs=2e-3)
    assert not best.scores[:, :6].any()


def test_the_filters_of_a_box_are_those_of_opencv(rng):
    levels = render(rng, 12, 20, size=(30, 47)).astype(np.float32)
    smooth = cv2.GaussianBlur(levels, (5, 5), 0)
    dx, dy = (cv2.Scharr(smooth, -1, *order)[1:-1, 1:-1].ravel() for order in ((1, 0), (0, 1)))
    slope = -np.tan(np.arctan2(2 * dx @ dy, dx @ dx - dy @ dy) / 2)
    assert box_filters.main_direction(levels) == (True, pytest.approx(slope, abs=1e-4))
    steps, gradient, profile = box_filters.differenced(levels, slope)
    assert gradient == pytest.approx(cv2.GaussianBlur(steps, (7, 1), 1, borderType=cv2.BORDER_CONSTANT), abs=1e-3)
    rows = [
        np.interp(np.arange(46) + slope * (row - 14.5), np.arange(-1, 47), np.pad(gradient[row], 1))
        for row in range(30)
    ]
    assert profile == pytest.approx(np.mean(rows, axis=0), abs=1e-3)


def test_a_short_box_in_heavy_noise_is_refused_or_read_right(rng):
    found = [
        status(render(rng, 20, 1, noise=noise, contrast=70, size=(24, 80)), (10, 6, 60, 12))
        for noise in np.linspace(2, 20, 300)
    ]
    assert {"ok", "too_noisy"} <= {word for word, _ in found}
    assert max(abs(pixels - 20) for _, pixels in found if pixels) < 0.4


def test_texture_and_noise_are_never_read(rng):
    for scale in np.repeat([0, 1, 2, 4, 8], 30):
        texture = gaussian_filter(rng.normal(size=(110, 110)), scale)
        assert status(np.clip(120 + 25 * texture / texture.std(), 0, 255).astype(np.uint8), (15, 15, 80, 80))[1] is None


@pytest.mark.parametrize("level", [0, 3, 128, 255])
def test_a_black_or_blank_frame_is_the_cameras_failure(level, rng):
    frame = np.clip(rng.normal(level, 2 * (level > 0), (160, 200)), 0, 255).astype(np.uint8)
    if level == 3:
        frame[2:8, 2:40] = frame[90, 90] = 255  # a time stamp and a hot pixel
    assert status(frame) == ("failed", None)


@pytest.mark.parametrize("step", [-3.3, 0, 5.6])
@pytest.mark.parametrize("turned", [False, True])
def test_misalignment_of_rounded_corners_on_a_tilted_part(step, turned, rng):
    def panels(x, y):
        c, s = np.cos(0.03), np.sin(0.03)
        across, down = (x - 100) * c - (y - 50) * s, (x - 100) * s + (y - 50) * c
        inward, below = abs(across) - 8, down - step * (across > 0)
        return np.hypot(np.maximum(5 - inward, 0), np.maximum(5 - below, 0)) < 5

    pixels, boxes = painted(rng, panels), [(70, 70, 60, 70), (120, 35, 60, 32), (20, 35, 60, 32)]
    if turned:
        pixels, boxes = pixels.T, [(y, x, height, width) for x, y, width, height in boxes]
    reading = Probe(boxes[0], kinds=("misalignment",), ends=tuple(boxes[1:])).read(pixels)["misalignment"]
    assert reading.pixels == pytest.approx(step, abs=0.08)


def test_the_template_follows_a_tapered_gap_by_its_landmark(rng):
    def part(dx, dy, hole=True):
        def bright(x, y):
            return (abs(x - dx - 100) > 10 + 0.04 * (y - dy - 80)) & ~(hole & (np.hypot(x - dx - 55, y - dy - 80) < 6))

        return painted(rng, bright)

    box, home, moved = (75, 55, 50, 50), part(0, 0), part(19, -17)
    assert Probe(box).read(moved)["gap"].pixels is None
    assert Probe(box).read(home)["gap"].status == "not_parallel"
    probe = Probe(box, landmark=(43, 68, 24, 24)).taught(home)
    assert probe.read(moved)["gap"].pixels == pytest.approx(20, abs=0.1)
    assert probe.read(part(0, 0, hole=False))["gap"].status == "not_found"
    assert Probe(box, is_anchored=True).taught(home).read(255 - home)["gap"].status == "other_feature"


def test_a_calibration_of_the_first_release_reads_a_rolled_edge_as_its_masters_were_read(tmp_path):
    across = np.arange(160) + 0.02 * np.arange(100)[:, None]

    def sides(width, blur):
        return ndtr((78 - width / 2 - across) / blur) + ndtr((across - 78 - width / 2) / blur)

    rolled = {"a": (30 + 110 * sides(22, 1.3) + 60 * sides(27, 2.5)).round().astype(np.uint8)}
    flawlens.calibrate({"pixels": [10, 15, 20, 25, 30.01], "gap": [2, 3, 4, 5, 6]}, "gap", out=tmp_path)
    stored = json.loads((tmp_path / "calibration.json").read_text())
    del stored["covariance_root"]
    (tmp_path / "first.json").write_text(json.dumps(stored))
    first, today = (
        flawlens.gauge(rolled, box="50,20,56,60", calibration=tmp_path / name).measurements["pixels"].item()
        for name in ("first.json", "calibration.json")
    )
    assert first == pytest.approx(22.781, abs=0.01)  # as release 0.1 reads it
    assert today < first - 0.2
