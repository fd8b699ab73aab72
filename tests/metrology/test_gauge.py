import json
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks.gauge import BOX, render
from flawlens import InputError, cli
from flawlens.simulation import gaps
from flawlens.tables.statuses import STATUSES
from tests.conftest import notes

PLACE = "[locations.A]\nbox = [60, 40, 80, 80]\n"
PAIR = 'names = "{part}_{camera}"\ncameras = ["left", "right"]\n'


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    truth = gaps.produce(folder, doors=64)
    for kind in ("gap", "flush"):
        flawlens.calibrate(folder / "calibration.csv", kind, out=folder / kind)
    return flawlens.gauge(folder / "images", spec=folder / "gauge.toml", out=folder / "out"), truth, folder


def shoot(folder, widths):
    """A gap of each width, by file name. None is a black frame."""
    rng = np.random.default_rng(0)
    for name, width in widths.items():
        pixels = np.zeros((160, 200), np.uint8) if width is None else render(rng, width, 1)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(cv2.imencode(Path(name).suffix, pixels)[1].tobytes())
    return folder


def gauged(images, text, **options):
    (spec := images.parent / "spec.toml").write_text(text, encoding="utf-8")
    return flawlens.gauge(images, spec=spec, **options)


def test_the_door_study_is_measured_and_its_three_faults_show(study):
    result, truth, folder = study
    table = pl.read_csv(folder / "out/measurements.csv")
    assert table["part"].unique(maintain_order=True).to_list() == truth["part"].to_list()
    both = table.join(
        truth.unpivot(index="part", variable_name="measurement", value_name="true"), ["part", "measurement"]
    )
    assert len(both) == 8 * 64
    assert (both["value"] - both["true"]).abs().max() < 0.025

    failed = table.filter(pl.col("status") != "ok")
    assert set(failed.select("part", "status", "value", "pixels_left").rows()) == {
        (f"door_{door:03}", f"camera_{gaps.FAILED_CAMERA}_failed", None, None) for door in gaps.FAILED_DOORS
    }
    assert not failed["pixels_right"].has_nulls()
    assert "camera left returned a black or blank frame" in repr(result)
    means = {row["measurement"]: row["mean"] for row in result.overview}
    assert means["gap_C1"] - means[f"gap_{gaps.ODD_LOCATION}"] > 1

    charted = flawlens.chart(folder / "out/measurements.csv", "value", baseline=30, measurement=gaps.DRIFTING)
    first = charted.to_dict()["charts"][0]["alarms"][0]
    assert 30 < first["point"] < 60
    assert first["images"] == [f"{first['label']}_{camera}.png" for camera in ("left", "middle", "right")]
    assert charted.to_html().count("<img") == 12


def test_a_calibration_from_gauged_masters(study):
    folder = study[2]
    spec, sizes = folder / "gauge.toml", folder / "masters.csv"
    masters = flawlens.gauge(folder / "masters", spec=spec, uncalibrated=True, metadata=sizes)
    assert set(masters.measurements.filter(kind="flush").select("status", "value").rows()) == {("no_calibration", None)}
    assert flawlens.calibrate(masters, "flush", measurement="flush_C1").calibration.leave_one_out_rms < 0.01


def test_one_box_in_natural_order_with_every_failure(images, tmp_path):
    shoot(images, {"p1.png": None, "p10.png": 30, "p2.png": 12, "p3.png": 2, "p3.bmp": 20, "=p4.png": 16})
    (images / "p5.png").write_bytes((images / "p2.png").read_bytes()[:900])
    cv2.imwrite(str(images / "p6.png"), render(np.random.default_rng(1), 9, shift=(-85, 0)))
    job = ["gauge", str(images), "--box", "60,40,80,80", "--mm-per-pixel", "0.5", "--out", str(tmp_path / "out")]
    assert cli.main(job) == 0
    table = pl.read_csv(tmp_path / "out/measurements.csv")
    assert table.columns[:6] == ["part", "measurement", "image", "pixels", "value", "status"]
    assert table.select("part", pl.col("pixels").round(1), pl.col("value").round(1), "status").rows() == [
        ("'=p4", 16, 8, "ok"),
        ("p1", None, None, "camera_failed"),
        ("p2", 12, 6, "ok"),
        ("p3.bmp", 20, 10, "ok"),
        ("p3.png", None, None, "too_narrow"),
        ("p5", None, None, "camera_unreadable"),
        ("p6", None, None, "no_edge"),
        ("p10", 30, 15, "ok"),
    ]
    assert len(json.loads((tmp_path / "out/summary.json").read_text())["failures"]) == 4


def test_no_reading_at_all_is_still_a_report(images, tmp_path):
    result = flawlens.gauge(shoot(images, {"a.png": 9}), box=(0, 0, 50, 50), out=tmp_path / "out", draw=True)
    assert result.measurements.select("value", "status").rows() == [(None, "no_edge")]
    assert "1 of 1 reading could not be taken" in (tmp_path / "out/report.html").read_text()


def test_charts_and_galleries_are_known_by_name(images):
    result = flawlens.gauge(shoot(images, {"a.png": 12, "b.png": 16, "c.png": None}), box=BOX, mm_per_pixel=0.5)
    assert list(result.charts) == ["gap", "gap by camera"]
    tiles = result.galleries["gap"].tiles
    assert [(tile.title.split(":")[0], tile.image) for tile in tiles] == [
        ("Lowest", "a.png"),
        ("Highest", "b.png"),
        ("camera failed", "c.png"),
    ]
    assert [tile.image for tile in result.galleries["views"].tiles] == ["a.png"]


def test_metadata_that_names_no_image_or_repeats_a_part_is_refused(images):
    shoot(images, {"a_left.png": 12, "a_right.png": 16})
    with pytest.raises(InputError, match=r"such as a_left\.png"):
        gauged(images, PAIR + PLACE, metadata={"door": ["z"], "lot": ["early"]})
    with pytest.raises(InputError, match="a has 2 rows that differ in lot"):
        gauged(images, PAIR + PLACE, metadata={"door": ["a", "a"], "lot": ["early", "late"]})


@pytest.mark.slow
def test_any_workers_give_the_same(images):
    shoot(images, {f"{at}.png": 10 + at for at in range(6)})
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        runs = [flawlens.gauge(images, box=BOX, workers=workers) for workers in (1, 3, pool)]
        assert len({(run.measurements.write_csv(), run.to_html()) for run in runs}) == 1


def test_cameras_by_folder_in_lots_with_a_missing_image(images):
    shoot(images, {"1/Left/7.png": 10, "1/right/7.png": 14, "2/left/7.png": 20, "2/top/7.png": 20})
    result = gauged(images, PAIR.replace("{part}_{camera}", "{camera}/{part}.png") + PLACE)
    assert result.measurements.select("part", pl.col("value").round(1), "status", "unit").rows() == [
        ("1/7", 12, "ok", "px"),
        ("2/7", None, "camera_right_missing", "px"),
    ]
    assert "2/top/7.png" in notes(result)


def test_an_image_for_each_location_with_metadata(images):
    shoot(images, {"car_1_A_0901.png": 10, "car_1_B_0902.png": 20, "car_2_A_0903.png": 11, "car_2_B_0904.png": 21})
    text = 'names = "{part}_{location}_*"\nreference = "car_2"\n' + PLACE + PLACE.replace("A", "B")
    by_image = {"file": ["car_2_B_0904.png", "car_1_A_0901.png"], "value": ["late", "early"]}
    for extra in (by_image, {"car": ["car_2", "car_1"], "value": ["late", "early"]}):
        table = gauged(images, text, metadata=extra).measurements
        assert table.select("measurement", pl.col("value").round(), "meta_value").rows() == [
            ("gap_A", 10, "early"),
            ("gap_B", 20, "early"),
            ("gap_A", 11, "late"),
            ("gap_B", 21, "late"),
        ]


def test_calibrations_join_cameras_by_name_and_flag_what_is_beyond(images, tmp_path):
    left, right = np.meshgrid([10.0, 15, 20], [10.0, 15, 20])
    table = {"pixels_right": right.ravel(), "pixels_left": left.ravel(), "flush": (right - left).ravel() / 4}
    flawlens.calibrate(table, "flush", out=tmp_path / "fit")
    shoot(images, {"a_left.png": 12, "a_right.png": 16, "b_left.png": 12, "b_right.png": 32})
    text = PAIR + PLACE + 'measure = "flush"\ncalibration = "fit/calibration.json"\n'
    result = gauged(images, text)
    assert result.measurements.select(pl.col("value", "extrapolated").round(1), "status").rows() == [
        (1, None, "ok"),
        (None, 5, "outside_calibration"),
    ]
    assert flawlens.chart(result, "value", target=1, sigma=1, fail_on_alarm=True).gate_failed
    with pytest.raises(InputError, match="pixels_<camera>"):
        gauged(images, text.replace('"right"]', '"top"]'))
    with pytest.raises(InputError, match="one camera, but its calibration takes"):
        flawlens.gauge(images, box=BOX, calibration=tmp_path / "fit")


def test_grey_levels_become_a_physical_quantity(tmp_path):
    flawlens.calibrate({"grey": [40, 100, 200], "coat": [2, 5, 10]}, "coat", unit="µm", out=tmp_path / "fit")
    (tmp_path / "spec.toml").write_text(PLACE + 'measure = "grey"\ncalibration = "fit"\n')
    frames = {name: np.full((160, 200), level, np.uint8) for name, level in {"a": 120, "b": 0, "c": 255}.items()}
    table = flawlens.gauge(frames, spec=tmp_path / "spec.toml").measurements
    assert table.select(pl.col("value").round(6), "unit", "status").rows() == [
        (6, "µm", "ok"),
        (None, "µm", "camera_failed"),
        (None, "µm", "clipped"),
    ]
    with pytest.raises(InputError, match="--bits"):
        flawlens.gauge({"a": np.full((160, 200), 500, np.uint16)}, spec=tmp_path / "spec.toml")


def test_16_bits_and_glare():
    rng = np.random.default_rng(0)
    frames = {"a": render(rng, 20).astype(np.uint16) * 16, "c": render(rng, 20, light=1.6)}
    result = flawlens.gauge(frames, box="60 40 80 80")
    assert result.measurements["value"][0] == pytest.approx(20, abs=0.03)
    assert "dark side: c." in notes(result)


def test_a_frozen_camera_gives_no_value(images):
    shoot(
        images, {f"{part}_{camera}.png": 12 for part in "abcde" for camera in ("left", "right")} | {"c_left.png": None}
    )
    for part in "bd":
        (images / f"{part}_left.png").write_bytes((images / "a_left.png").read_bytes())
    result = gauged(images, PAIR + PLACE)
    assert result.measurements.select(pl.col("value", "pixels_left").round(), "status").rows() == [
        (12, 12, "ok"),
        (None, None, "camera_left_frozen"),
        (None, None, "camera_left_failed"),
        (None, None, "camera_left_frozen"),
        (12, 12, "ok"),
    ]
    assert "camera left repeated its last image" in repr(result)


@pytest.mark.parametrize(("noise", "status"), [(3, "camera_frozen"), (0, "ok")])
def test_images_without_noise_may_repeat(noise, status):
    result = flawlens.gauge(dict.fromkeys("ab", render(np.random.default_rng(0), 20, 2, noise=noise)), box=BOX)
    assert result.measurements["status"].to_list() == ["ok", status]
    assert ("as if frozen: b." in notes(result)) == (not noise)


def test_a_scale_holds_for_one_size_of_image():
    frames = {"a": (first := render(np.random.default_rng(0), 20)), "b": cv2.resize(first, None, fx=1.1, fy=1.1)}
    assert flawlens.gauge(frames, box=BOX, mm_per_pixel=0.2).measurements["status"].to_list() == ["ok", "other_size"]
    assert flawlens.gauge(frames, box=BOX).measurements["value"].to_list() == pytest.approx([20, 22], abs=0.05)


def test_a_video(tmp_path):
    writer, rng = (
        cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 5, (200, 160)),
        np.random.default_rng(0),
    )
    for pixels in [render(rng, 10, 1), *[render(rng, 15, 1)] * 2]:  # a repeat is no frozen camera
        writer.write(np.dstack([pixels] * 3))
    writer.release()
    result = flawlens.gauge(tmp_path / "a.avi", box=BOX, reference="frame_000001", draw=True, out=tmp_path / "out")
    assert result.measurements["value"].to_list() == pytest.approx([10, 15, 15], abs=0.1)
    assert len(list((tmp_path / "out/drawn").glob("*.jpg"))) == 3
    assert flawlens.chart(result, "value", target=10, sigma=1, kind="individuals").to_html().count("<img") == 2


@pytest.mark.parametrize("checksums", [True, False])
def test_a_refilled_folder_is_noticed(images, tmp_path, checksums):
    shoot(images, {"a.png": 20, "b.png": 24})
    gauged = flawlens.gauge(images, box=BOX, out=tmp_path / "out")
    table, summary = tmp_path / "out/measurements.csv", tmp_path / "out/summary.json"
    if not checksums:
        summary.write_text(summary.read_text().replace('"checksums"', '"other"'))
    stated = {"column": "value", "kind": "individuals", "target": 9, "sigma": 1}
    assert flawlens.chart(table, **stated).to_html().count("<img") == 2

    shoot(images, {"b.png": 12})
    os.utime(images / "b.png", (0, 0 if checksums else summary.stat().st_mtime + 60))
    for source, folder in [(table, None), (table, images), (gauged, None)]:
        result = flawlens.chart(source, **stated, images=folder)
        assert "1 image changed since the gauge read them, and so not shown: b.png" in notes(result)
        assert result.to_html().count("<img") == 1
    assert "changed since the gauge" in repr(flawlens.explore(table))

    shutil.rmtree(images)
    images.mkdir()
    assert "<img" not in flawlens.chart(table, **stated).to_html()


def test_drawn_images_show_the_edges_and_replace_nothing_of_the_users(images, tmp_path):
    shoot(images, {"lot/a.png": 20})
    for _ in range(2):
        flawlens.gauge(images, box=BOX, draw=True, out=tmp_path / "out")
    assert "<img" in flawlens.chart(tmp_path / "out/measurements.csv", "value", target=9, sigma=1).to_html()
    row = cv2.imread(str(tmp_path / "out/drawn/lot/a.jpg"))[288].astype(int)
    green = row[:, 1] - row[:, 2]
    assert [green[:360].argmax(), 360 + green[360:].argmax()] == pytest.approx([3.6 * 90, 3.6 * 110], abs=1.5)
    flawlens.gauge(images, box=BOX, out=tmp_path / "out")
    assert not (tmp_path / "out/drawn").exists()
    shoot(tmp_path / "out/drawn", {"mine.png": 20})
    with pytest.raises(InputError, match="did not write"):
        flawlens.gauge(images, box=BOX, draw=True, out=tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("schema = 2\nfuture = 1\n", "Upgrade flawlens"),
        ("[locations.A\n", "line 1"),
        ("", "locations"),
        (PLACE + "calibraton = 'a'\n", "location A: .*calibraton"),
        (PLACE.replace("80]", "2]"), "location A: .*>= 8"),
        (PLACE.replace("60", "160"), r"200 x 160\), location A: a box reaches outside"),
        (PLACE + "measure = 'flush'\n", "two or more cameras"),
        (PLACE + "measure = 'misalignment'\n", "needs ends"),
        (PLACE + "template = [0, 0, 30, 30]\n", "nothing to follow"),
        (PLACE + "calibration = 'absent.json'\n", "absent.json: no such file"),
        ("reference = 'z'\n" + PLACE, "neither a file nor a part"),
        ("names = '{serial}'\n" + PLACE, "must hold {part}"),
        ("names = '{part}_*'\n" + PLACE, "one part and one camera"),
        ("cameras = ['left', 'right']\n" + PLACE, "how file names give them"),
        (PAIR.replace("}_{", "}-{") + PLACE, "No image's name"),
        (PAIR + "reference = 'images/a_left.png'\n" + PLACE, "every view's reference"),
        (PAIR + "[locations.A]\nbox.top = [1, 1, 9, 9]\n", "'top', which is not among the cameras"),
    ],
)
def test_a_bad_spec_is_named(text, cause, images):
    with pytest.raises(InputError, match=cause):
        gauged(shoot(images, {"a_left.png": 12, "a_right.png": 16}), text)


@pytest.mark.parametrize("words", [[], ["--box", "1,2,3"], ["--box", "a,b,c,d"], ["--box", "1,1,9,9", "--spec", "s"]])
def test_a_bad_box_is_named(words, images, capsys):
    assert cli.main(["gauge", str(images), *words]) == 2
    assert "--box" in capsys.readouterr().err


def test_the_manual_lists_every_status():
    page = (Path(__file__).parents[2] / "docs/gauge.md").read_text(encoding="utf-8")
    assert [status for status in STATUSES if f"{status}`" not in page] == ["plain_template"]  # only an error
