"""Files that earlier releases wrote still open, and give what they gave. Never write these files again."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import flawlens
from flawlens import InputError
from flawlens.metrology.calibration import Calibration
from flawlens.monitoring.baseline import Baseline
from flawlens.output import stored

STORED = Path(__file__).parents[1] / "stored" / "1"


def test_an_inspector():
    plain = np.full((64, 64), 130, np.uint8)
    spotted = plain.copy()
    spotted[30:40, 30:40] = 60
    result = flawlens.predict(STORED / "inspector.onnx", {"plain": plain, "spotted": spotted, "black": 0 * plain})
    assert result.images["verdict"].to_list() == ["pass", "reject", "review"]
    assert (result.card.stage, result.card.classes) == ("linear+heatmap", ("OK", "NOK"))
    assert result.images["risk"].to_list() == pytest.approx([-1.0, 3.3205, 3.3347], abs=1e-4)
    assert result.images["score_NOK"].to_list() == pytest.approx([0.119203, 1, 1], abs=1e-6)


def test_an_inspector_with_a_guard_and_a_target():
    plain = np.random.default_rng(0).normal(130, 4, (64, 64)).astype(np.uint8)
    spotted = plain.copy()
    spotted[30:39, 30:39] -= 50
    frames = {"plain": plain, "spotted": spotted, "flat": np.full_like(plain, 130)}
    result = flawlens.predict(STORED.parent / "2" / "inspector.onnx", frames)
    assert result.images["verdict"].to_list() == ["pass", "reject", "review"]
    assert (result.card.target.max_escape, result.card.target.met) == (0.01, False)


def test_a_calibration():
    pixels = np.full((80, 100), 180, np.uint8)
    pixels[:, 40:60] = 50
    result = flawlens.gauge({"part": pixels}, box="20,10,60,60", calibration=STORED / "calibration.json")
    assert result.measurements["value"][0] == pytest.approx(0.1 * 20 + 0.5, abs=0.01)


def test_a_baseline():
    points = flawlens.chart(pl.DataFrame({"x": [10.0, 13.5]}), "x", baseline=STORED / "baseline.json").points
    assert points.select("lower", "upper", "alarm").rows() == [(7, 13, False), (7, 13, True)]


def test_a_table_of_defects():
    [finding] = flawlens.reason(STORED / "defects.csv", "outcome", failure="missed").to_dict()["findings"]
    assert (finding["failures"], finding["rows"], finding["outside"]["rows"]) == (13, 14, 73)


def copied(name, folder):
    """With new times, as a checkout has them."""
    return shutil.copytree(STORED / name, folder / name, copy_function=shutil.copy)


def holds(kept, content):
    if isinstance(content, dict):
        return all(key in kept and holds(kept[key], value) for key, value in content.items())
    if isinstance(content, list):
        return len(kept) == len(content) and all(map(holds, kept, content))
    return kept == content


@pytest.mark.parametrize(("kind", "shape"), [("baseline", Baseline), ("calibration", Calibration)])
def test_no_field_is_lost(kind, shape):
    paths = list(STORED.rglob(f"{kind}.json"))
    assert len(paths) > 3
    for path in paths:
        kept = msgspec.to_builtins(stored.load(path, kind, shape))
        assert holds(kept | {"schema": 1, "format": f"flawlens {kind}"}, json.loads(path.read_bytes())), path


@pytest.mark.parametrize("line", ["doors", "washers"])
def test_a_spec_and_its_calibrations_give_the_same_readings(line):
    now = flawlens.gauge(STORED / line / "images", spec=STORED / line / "gauge.toml").measurements
    then = pl.read_csv(STORED / line / "gauged/measurements.csv").head(len(now))
    assert set(then["measurement"]) == set(pl.read_csv(STORED / line / "gauged/measurements.csv")["measurement"])
    same = [name for name in then.columns if not name.startswith("pixels")]
    assert_frame_equal(now.select(same), then.select(same), check_dtypes=False, abs_tol=0.005)  # mm


@pytest.mark.parametrize(
    ("folder", "table", "options"),
    [
        ("doors/charted", "doors/gauged/measurements.csv", {"column": "value"}),
        ("charts/xbar", "charts/readings.csv", {"column": "diameter", "subgroup": "sample"}),
        ("charts/p", "charts/readings.csv", {"column": "bad", "subgroup": "sample"}),
        ("drift/wander", "drift/readings.csv", {"column": "width"}),
        ("drift/rules", "drift/readings.csv", {"column": "width"}),
        ("drift/laney", "drift/readings.csv", {"column": "bad", "size": "made"}),
    ],
)
def test_a_baseline_gives_the_same_limits_and_alarms(folder, table, options):
    then = pl.read_csv(STORED / folder / "points.csv")
    now = flawlens.chart(STORED / table, **options, baseline=STORED / folder / "baseline.json").points
    same = ["point", "value", "statistic", "centre", "lower", "upper", "alarm"]
    assert_frame_equal(now.tail(len(then)).select(same), then.select(same), check_dtypes=False)


def test_a_gauges_readings_are_explored():
    result = flawlens.explore(STORED / "doors/gauged")
    assert any("left" in one.headline and "door_013" in str(one) for one in result.hypotheses)


def test_a_classifiers_verdicts_are_read():
    verdicts = pl.read_csv(STORED / "verdicts/images.csv")
    points = flawlens.chart(STORED / "verdicts/images.csv", "score_NOK", by="label", target=0, sigma=1).points
    assert points["value"].sort().to_list() == verdicts["score_NOK"].sort().to_list()
    assert flawlens.explore(STORED / "verdicts").to_dict()["rows"] == len(verdicts)


def test_a_folder_of_results_is_known_for_what_it_is(tmp_path):
    doors = copied("doors", tmp_path)
    with pytest.raises(InputError, match="a calibration for something else"):
        flawlens.calibrate(doors / "calibration.csv", "flush", out=doors / "gap")
    flawlens.calibrate(doors / "calibration.csv", "gap", out=doors / "gap")
    assert (doors / "gap/summary.md").exists()


@pytest.mark.parametrize("name", ["prepared", "recorded"])
def test_a_prepared_set_is_read_and_replaced_while_it_is_unchanged(name, tmp_path):
    images = STORED / name / "images"
    for truth in ("truth.json", "labels"):
        defects = flawlens.measure(images, STORED / name / truth).defects
        assert defects.select("image", "label", "x", "height").rows() == [
            ("a.png", "dent", 6, 4),
            ("b 1%.png", "crack", 2, 8),
        ]

    out = copied(name, tmp_path)
    (out / "labels/mine.txt").write_text("mine")
    with pytest.raises(InputError, match=r"mine\.txt"):
        flawlens.prepare(images, truth=STORED / name / "labels", steps="blur", out=out)
    (out / "labels/mine.txt").unlink()
    flawlens.prepare(images, truth=STORED / name / "labels", steps="blur", out=out)
    assert json.loads((out / "summary.json").read_bytes())["steps"] == ["blur"]


def copies_toward(probed, out):
    return flawlens.prepare(STORED / "recorded/images", truth=STORED / "recorded/truth.json", toward=probed, out=out)


def test_the_tolerances_of_probe(tmp_path):
    rng = np.random.default_rng(0)
    dim = {f"{at}.png": rng.integers(80, 100, (32, 32), np.uint8) for at in range(20)}
    [broken] = [
        one for one in flawlens.explore(dim, tolerances=STORED / "probed").hypotheses if one.kind == "tolerance"
    ]
    assert "darker" in broken.headline
    made = copies_toward(STORED / "probed", tmp_path)
    assert made.to_dict()["toward"] == ["exposure:low=0.5:high=1.6"]


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("baseline.json", lambda path: flawlens.chart({"x": [1.0, 2.0]}, "x", baseline=path)),
        ("calibration.json", lambda path: flawlens.gauge(STORED / "doors/images", box="9,9,50,50", calibration=path)),
        ("doors/gauge.toml", lambda path: flawlens.gauge(STORED / "doors/images", spec=path)),
        ("probed/summary.json", lambda path: flawlens.explore(STORED / "doors/images", tolerances=path)),
        ("probed/summary.json", lambda path: copies_toward(path, path.with_name("out"))),
    ],
)
def test_a_later_version_is_refused(name, use, tmp_path):
    later = tmp_path / Path(name).name
    content = (STORED / name).read_bytes()
    later.write_bytes(content.replace(b'"schema": 1', b'"schema": 99').replace(b"schema = 1", b"schema = 99"))
    with pytest.raises(InputError, match="Upgrade flawlens"):
        use(later)
