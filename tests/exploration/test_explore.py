import json

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks import studies
from flawlens.errors import InputError
from flawlens.exploration.image_topics import on_grid
from flawlens.simulation import weld_sections
from tests.conftest import notes
from tests.report.test_browser import HOSTILE, browser, opened  # noqa: F401


def surfaces(number=120, **changes):
    """Images named in order, of which `changes[name] = (rows, function)` alter some."""
    rng = np.random.default_rng(5)
    pixels = [studies.surface(rng) for _ in range(number)]
    for rows, change in changes.values():
        for row in rows:
            pixels[row] = change(pixels[row])
    noisy = ((one + rng.normal(0, 1, one.shape)).clip(0, 255).astype(np.uint8) for one in pixels)
    return {f"{at}.png": one for at, one in enumerate(noisy)}


def blur(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 2.5)


def spot(pixels):
    return pixels + 60 * cv2.circle(np.zeros_like(pixels), (14, 30), 7, 1, -1)


def told(result):
    return [(one.kind, one.cause) for one in result.hypotheses]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_the_weld_shapes_and_their_order_are_recovered(seed, tmp_path):
    weld_sections.write(tmp_path, seed=seed)
    result = flawlens.explore(tmp_path, references=tmp_path / "references", out=tmp_path / "out")
    summary, table = json.loads((tmp_path / "out/summary.json").read_text()), pl.read_csv(tmp_path / "out/images.csv")
    assert [one["name"] for one in summary["topics"]] == list(weld_sections.SHAPES)
    assert [one.share for one in result.topics] == pytest.approx(
        [s for s, *_ in weld_sections.SHAPES.values()], abs=0.02
    )
    assert table.columns[:4] == ["image", "haar_horizontal", "haar_vertical", "haar_diagonal"]
    main = table.select(f"topic_{at}" for at in range(1, 6)).to_numpy().argmax(axis=1)
    shapes = dict(zip(table["image"], weld_sections.generate(seed=seed)[1], strict=True))
    assert [list(weld_sections.SHAPES)[at] for at in main] == list(shapes.values())
    assert all(shapes[name] == one["name"] for one in summary["topics"] for name in one["typical"])


def test_the_papers_sampler_and_a_stated_grid():
    result = flawlens.explore(weld_sections.generate(20)[0], topics=2, grid="10x5", method="gibbs")
    assert [one.picture.shape for one in result.topics] == [(5, 10)] * 2
    assert result.images.select(pl.sum_horizontal("topic_1", "topic_2")).to_numpy() == pytest.approx(1)


def test_exposure_changes_the_tiles_brightness(data):
    result = flawlens.explore(data / "tiles/images", metadata=data / "tiles/metadata.csv", topics=2)
    first = result.hypotheses[0]
    assert (first.about, first.cause, first.variables[0]) == ("exposure", "camera", "brightness")
    assert "112 groups, by tile" in notes(result)
    assert "Haar norms cannot be compared" in notes(result)


def test_each_fault_of_the_camera_is_named_and_none_is_blamed_on_the_process():
    images = surfaces(
        dark=([20, 21, 90], lambda one: one * 0.35), soft=([40, 55], blur), black=([70], lambda one: 0 * one)
    )
    images["101.png"] = images["102.png"] = images["100.png"]
    result = flawlens.explore(images)
    assert {one.kind: sorted(one.rows) for one in result.hypotheses} == {
        "black": [70],
        "frozen": [101, 102],
        "dark": [20, 21, 90],
        "blurred": [40, 55],
    }
    assert {one.cause for one in result.hypotheses} == {"camera"}
    assert result.images.filter(pl.col("topic_1").is_null())["status"].to_list() == ["black", "frozen", "frozen"]


@pytest.mark.parametrize(
    ("rows", "change", "expected"),
    [
        (range(70, 120), lambda one: one * 0.8, ("shift", "camera")),
        (range(70, 120), blur, ("shift", "camera")),
        (range(70, 120), spot, ("shift", "process")),
        ([33], lambda one: spot(spot(one)), ("outlier", "process")),
    ],
)
def test_light_and_focus_are_told_from_the_parts(rows, change, expected):
    result = flawlens.explore(surfaces(change=(rows, change)))
    assert told(result) == [expected]
    assert result.hypotheses[0].rows[0] == rows[0]


def test_a_hypothesis_prints_as_its_sentence_and_its_charts_show_alone():
    result = flawlens.explore(surfaces(60, marked=(range(30, 60), spot)), topics=2)
    (found,) = result.hypotheses
    assert str(found) == repr(found) == found.headline
    assert (found.change, found.size) == (found.to_dict()["change"], found.to_dict()["size"])
    assert {"hypothesis 1", "topics", "brightness over time", "components"} <= result.charts.keys()
    assert "<svg" in result.charts["hypothesis 1"].to_html()
    ends = [result.galleries[f"hypothesis 1 {end}"].tiles for end in ("before", "after")]
    spotted = [{int(tile.image.removesuffix(".png")) >= 30 for tile in tiles} for tiles in ends]
    assert spotted == [{False}, {True}]


def test_folders_are_strata():
    images = surfaces(marked=(range(0, 120, 2), spot))
    result = flawlens.explore({f"{'ab'[at % 2]}/{name}": one for at, (name, one) in enumerate(images.items())})
    assert [(one.about, one.cause) for one in result.hypotheses] == [("folder", "process")]


@pytest.mark.parametrize("forms", [("ok_{}", "rust_{}"), ("cam1_{:04}", "cam2_{:04}"), ("gut{}", "Öl fleck ({})")])
def test_kinds_of_part_in_one_folder_are_strata_and_no_step_in_time(forms):
    images = surfaces(marked=(range(0, 120, 2), spot))
    result = flawlens.explore({f"{forms[at % 2].format(at)}.png": one for at, one in enumerate(images.values())})
    assert [(one.about, one.cause) for one in result.hypotheses] == [("prefix", "process")]
    assert result.images["prefix"].n_unique() == 2


@pytest.mark.parametrize("form", ["img{}.jp2", "img{}_1.png", "{}.png", "img_2027010{1}_{0:06}.png", "{:x}.png"])
def test_numbers_and_dates_are_no_prefixes(form):
    images = list(surfaces().values())[:48]
    result = flawlens.explore({form.format(at, 1 + at // 24): one for at, one in enumerate(images)})
    assert "prefix" not in result.images


@pytest.mark.slow
def test_unnamed_repeat_shots_invent_nothing():
    sets = (studies.pictures(seed, 25, 4) for seed in range(10))
    assert sum(bool(flawlens.explore(images, metadata=table, topics=1).hypotheses) for images, table in sets) <= 2


def test_a_video_frame_by_frame(tmp_path):
    frames = list(surfaces(black=([30], lambda one: 0 * one), dim=(range(80, 120), lambda one: 0.75 * one)).values())
    frames[51:59] = [frames[50]] * 8
    writer = cv2.VideoWriter(str(tmp_path / "line.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (48, 48))
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    result = flawlens.explore(tmp_path / "line.mp4", topics=1)
    found = {one.kind: one for one in result.hypotheses}
    assert sorted(told(result)) == [("black", "camera"), ("frozen", "camera"), ("shift", "camera")]
    assert found["frozen"].rows.tolist() == list(range(51, 59))
    assert "frame_000080 (8.0 s)" in found["shift"].headline
    assert 'data-picture="frame_000030"' in result.to_html()


def test_workers_depth_and_colour_change_nothing():
    images = surfaces(40, marked=(range(0, 40, 3), spot))
    plain = flawlens.explore(images, workers=1)
    deep = {name: np.dstack([one.astype(np.uint16) * 257] * 3) for name, one in images.items()}
    assert flawlens.explore(deep, workers=3).images.equals(plain.images)
    assert flawlens.explore(images, workers=3).to_html() == plain.to_html()


def test_steps_come_first():
    result = flawlens.explore(surfaces(dim=(range(70, 120), lambda one: one * 0.8)), steps="level:mean=100")
    assert result.images["brightness"].to_numpy() == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize("shapes", [[(1, 1)], [(5, 300), (300, 5)], [(8, 8)] * 12])
def test_tiny_sets_give_a_report(shapes, tmp_path):
    flawlens.explore({str(at): np.full(shape, 90, np.uint8) for at, shape in enumerate(shapes)}, out=tmp_path)
    assert pl.read_csv(tmp_path / "images.csv")["brightness"].to_list() == [90] * len(shapes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topics": 11}, "more than the 10 usable images"),
        ({"grid": "20 by 10"}, "--grid must be like"),
        ({"time": "made"}, "Give that table with --metadata"),
        ({"group": "lot"}, "Give that table with --metadata"),
        ({"columns": "a"}, "--columns is for a table"),
        ({"references": "nowhere"}, "no such folder"),
        ({"images": {"a": np.zeros((9, 9), np.uint8)}}, "black"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        flawlens.explore(**{"images": surfaces(10)} | options)


@pytest.mark.slow
def test_a_point_leads_to_its_image_and_users_text_stays_text(browser, tmp_path):  # noqa: F811
    images = surfaces(marked=(range(0, 120, 2), spot))
    images[f"{HOSTILE}.png".replace("/", "")] = images.pop("7.png") // 4
    table = pl.DataFrame({"file": list(images), HOSTILE: [HOSTILE * (name[-5] in "02468") + "!" for name in images]})
    result = flawlens.explore(images, metadata=table.with_columns(contrast=1), out=tmp_path)
    assert "meta_contrast" in result.images.columns
    with opened(browser, tmp_path) as page:
        assert page.inner_text("h1") == result.headline
        assert HOSTILE in page.inner_text("#summary")
        for display in ("strata", "time", "components"):
            point = page.locator(f"#{display} [data-picture='12.png']").first
            point.dispatch_event("click")
            page.wait_for_selector("#lightbox[open] image[href^='data:image']")
            assert page.inner_text("#lightbox").splitlines()[0] == "12.png"
            page.reload()


def washers(change, number=150):
    """Bright rings on grey, a little out of place. `change` gives each image's options."""
    rng = np.random.default_rng(0)

    def washer(radius=18, light=1, hole=True, scratch=False):
        x, y = np.mgrid[-32:32, -32:32] + rng.normal(0, 0.5, (2, 1, 1))
        away = np.hypot(x, y)
        pixels = 50 + 120 * (rng.normal(radius, 0.2) - away).clip(0, 1) * ((away - 6).clip(0, 1) if hole else 1)
        pixels[22, 22:44] += 90 * scratch
        pixels = cv2.GaussianBlur(pixels, (0, 0), 0.8) * light * rng.normal(1, 0.01)
        return rng.normal(pixels, 3).clip(0, 255).astype(np.uint8)

    return {f"{at}.png": washer(**change(at)) for at in range(number)}


SOME = sorted(np.random.default_rng(1).permutation(150)[:36].tolist())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "expected", "rows"),
    [
        (lambda at: {"radius": 18 + 2 * (at >= 100)}, ("shift", "process"), range(100, 150)),
        (lambda at: {"light": 1 + 0.1 * (at >= 100)}, ("shift", "camera"), range(100, 150)),
        pytest.param(
            lambda at: {"radius": 18 - 16 * (at in (20, 70))}, ("outlier", "process"), [20, 70], marks=pytest.mark.slow
        ),
        (lambda at: {"scratch": at in (20, 70)}, ("outlier", "process"), [20, 70]),
        (lambda at: {"hole": at not in SOME}, ("populations", "process"), SOME),
        (lambda at: {"light": 1 - 0.6 * (at in SOME)}, ("dark", "camera"), SOME),
        (lambda at: {"light": at < 10}, ("black", "camera"), range(10, 150)),
    ],
)
def test_gross_changes_are_found_and_given_their_cause(change, expected, rows):
    result = flawlens.explore(washers(change))
    assert told(result) == [expected]
    assert sorted(result.hypotheses[0].rows) == list(rows)
    assert result.hypotheses[0].headline in result.to_html()


@pytest.mark.parametrize("last", [1, 40])
def test_a_camera_that_stays_frozen(last):
    images = surfaces(100)
    result = flawlens.explore(images | {f"{at}.png": images[f"{last}.png"] for at in range(last, 100)}, topics=1)
    assert [(one.kind, one.rows.tolist()) for one in result.hypotheses] == [("frozen", list(range(last + 1, 100)))]


def test_a_video_that_stays_frozen(tmp_path):
    frames = list(surfaces(50).values())
    writer = cv2.VideoWriter(str(tmp_path / "line.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (48, 48))
    for frame in frames + frames[-1:] * 70:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    first = flawlens.explore(tmp_path / "line.mp4", topics=1).hypotheses[0]
    assert first.kind == "frozen"
    assert first.rows.min() >= 50
    assert len(first.rows) >= 60


def test_repeats_that_are_the_rule_are_no_freeze():
    twice = {f"{at}_{shot}.png": one for at, one in enumerate(surfaces(30).values()) for shot in "ab"}
    drawn = {f"{at}.png": (np.eye(32) * 60 * (at == 29) + 90).astype(np.uint8) for at in range(30)}
    assert all(set(flawlens.explore(images, topics=1).images["status"]) == {"ok"} for images in (twice, drawn))


def test_a_drift_in_colour_that_grey_does_not_show(tmp_path):
    for at, (name, one) in enumerate(surfaces().items()):
        red = at / 2000
        cv2.imwrite(str(tmp_path / name), (one[..., None] * [0.8, 0.9 - 0.51 * red, 1 + red]).round().astype(np.uint8))
    result = flawlens.explore(tmp_path, topics=1)
    assert told(result) == [("trend", "process")]
    assert result.images["red_share"][[0, -1]].to_list() == pytest.approx([100 / 2.7, 106 / 2.73], abs=0.05)
    assert "red_share" in result.hypotheses[0].variables
    assert "white balance" in result.hypotheses[0].suggestion


@pytest.mark.parametrize(("rows", "kind"), [(range(40, 80), "shift"), ([20, 55], "blurred")])
def test_mild_blur_is_the_cameras(rows, kind):
    images = washers(lambda _: {}, 80)
    images |= {f"{at}.png": cv2.GaussianBlur(images[f"{at}.png"], (0, 0), 0.5) for at in rows}
    assert told(flawlens.explore(images, topics=2)) == [(kind, "camera")]


@pytest.mark.slow
def test_mild_blur_of_boards_is_the_cameras(data):
    files = np.random.default_rng(0).permutation(sorted(data.glob("pcb/images/*/*")))[:120]
    boards = [cv2.resize(cv2.imread(str(file), 0), (256, 256), interpolation=cv2.INTER_AREA) for file in files]
    boards[60:] = [cv2.GaussianBlur(board, (0, 0), 0.7) for board in boards[60:]]
    result = flawlens.explore({f"{at}.png": board for at, board in enumerate(boards)}, topics=3)
    assert told(result)[0] == ("shift", "camera")


@pytest.mark.parametrize("shape", [(200, 333), (161, 40), (640, 640)])
def test_the_grid_holds_the_means_of_its_cells(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    exact = cv2.resize(pixels.astype(float), (37, 28), interpolation=cv2.INTER_AREA).ravel()
    assert on_grid(pixels, (37, 28)) == pytest.approx(exact, abs=0.501)


def test_a_white_picture_with_a_few_lines_is_not_blank():
    sparse = np.full((48, 48), 255, np.uint8)
    sparse[20, 10:30] = 0
    images = surfaces(10) | {"10.png": sparse, "11.png": np.full((48, 48), 254, np.uint8)}
    assert flawlens.explore(images, topics=1).images["status"][10:].to_list() == ["ok", "black"]
