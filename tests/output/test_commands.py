"""The rules of --out, through every command."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens import InputError, cli
from flawlens.output.job import WRITES
from flawlens.simulation import gaps, plates, production, weld_sections
from tests import networks, writers
from tests.conftest import optional
from tests.folders import as_release_01, everything, fill

LABELLED = "parts --truth coco.json"
MODEL = "--classes OK,NOK --mean 0 --std 1"
TRAIN = f"--model model.onnx {MODEL} --unseen all --folds 2 --stage linear"
LINES = {
    "explain": f"explain {LABELLED} --predictions yolo/labels",
    "compare": f"compare {LABELLED} --predictions yolo/labels --candidate yolo/labels",
    "measure": f"measure {LABELLED}",
    "reason": "reason table.csv --target failed",
    "demo": "demo --parts 10",
    "prepare": "prepare parts --truth truth/yolo/labels --steps grey",
    "audit": f"audit model.onnx plates/images {MODEL} --export",
    "train": f"train plates/images {TRAIN}",
    "predict": "predict first/audit/inspector.onnx plates/images --overlays",
    "explore": "explore plates/images --topics 2",
    "gauge": "gauge doors/images --spec doors/gauge.toml --uncalibrated --draw",
    "calibrate": "calibrate doors/calibration.csv --reference gap",
    "chart": "chart table.csv --column x --baseline 30",
    "study": "study table.csv --column x --reference 0 --tolerance 40",
    "check": f"check {LABELLED}",
    "probe": "probe first/audit/inspector.onnx plates/images --only tolerances --runs 500",
}
LASTING = {"demo", "prepare", "audit", "train", "gauge", "calibrate", "chart"}
#: One command for each kind of result: a report alone, tables, a folder, and a file that other work is built on.
QUICK = {"reason", "explain", "prepare", "calibrate"}
every_command = pytest.mark.parametrize(
    "command", [command if command in QUICK else pytest.param(command, marks=pytest.mark.slow) for command in LINES]
)


def run(line, out):
    return cli.main([*line.split(), "--out", str(out)])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Inputs for every command, and under first/ the results of each that needs no heavy library."""
    folder = tmp_path_factory.mktemp("project")
    labels = writers.generate(folder / "parts")
    writers.coco(folder, labels)
    writers.yolo(folder, writers.scored(labels))
    writers.yolo(folder / "truth", labels)
    plates.produce(folder / "plates", 24)
    plates.produce(folder / "other plates", 24, seed=1).rename(folder / "others")
    networks.spot_finder(folder / "model.onnx")
    gaps.produce(folder / "doors", 3)
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=120), "y": rng.normal(size=120), "failed": rng.random(120) < 0.3}
    pl.DataFrame(table).write_csv(folder / "table.csv")
    pixels = np.tile(np.linspace(10, 40, 30), 2) * np.repeat([1, 1.2], 30) + rng.normal(0, 0.01, 60)
    long = {"measurement": ["A"] * 30 + ["B"] * 30, "pixels": pixels, "gap": np.tile(np.linspace(1, 4, 30), 2)}
    pl.DataFrame(long).write_csv(folder / "long.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert {run(line, f"first/{command}") for command, line in LINES.items() if command != "train"} == {0}
    return folder


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(params=["recorded", "from release 0.1"])
def aged(request):
    return (lambda folder: folder) if request.param == "recorded" else as_release_01


@pytest.fixture
def refused(capsys):
    def check(line, out, cause):
        before = everything(out)
        capsys.readouterr()
        assert run(line, out) == 2
        said = capsys.readouterr().err
        assert cause in said and "--out" in said
        assert everything(out) == before

    return check


def first(command):
    """The folder with a command's first results. Those of `train` are made when a slow test asks for them."""
    folder = Path("first", command)
    if not folder.exists():
        optional("xgboost")
        assert run(LINES[command], folder) == 0
    return folder


def copy(command, out):
    """As cp -r makes it, with new times."""
    return shutil.copytree(first(command), out, copy_function=shutil.copy)


def names(folder):
    return {path.name for path in Path(folder).iterdir() if not path.name.startswith(".")}


def test_every_command_is_here():
    assert set(LINES) == set(WRITES) == {name for name in flawlens.__all__ if name.isalpha() and name.islower()}


@every_command
def test_it_writes_what_it_claims(command):
    on_request = {"inspector.onnx", "overlays", "drawn", "baseline.json", "images.csv"}
    assert set(WRITES[command]) <= names(first(command)) <= on_request.union(WRITES[command])


@every_command
def test_the_same_command_runs_again_on_a_copy(command, aged, out):
    fill(aged(copy(command, out)), {"notes.txt": "mine", "old/report.html": "mine"})
    assert run(LINES[command], out) == 0
    assert names(out) == names(first(command)) | {"notes.txt", "old"}
    assert run(LINES[command], out) == 0


@every_command
def test_it_also_does_where_the_copy_left_out_hidden_files(command, out):
    (copy(command, out) / ".flawlens-results").unlink()
    assert run(LINES[command], out) == 0


@every_command
def test_a_users_file_under_a_results_name_is_never_replaced(command, aged, tmp_path, refused):
    for name in names(first(command)):
        mine = f"{name}/mine.png" if Path("first", command, name).is_dir() else name
        text = '{"a": 1}\n' if name.endswith(".json") else "a,b\n1,2\n"
        refused(LINES[command], fill(tmp_path / f"new {name}", {mine: text}), name)
        out = fill(aged(copy(command, tmp_path / name)), {mine: text})
        refused(LINES[command], out, "did not write")


@every_command
def test_nor_is_a_result_that_the_user_has_added_to(command, aged, tmp_path, refused):
    for name in filter(lambda name: Path("first", command, name).is_file(), names(first(command))):
        out = aged(copy(command, tmp_path / name))
        if name == "inspector.onnx":
            shutil.copy("model.onnx", out / name)
        else:
            (out / name).write_bytes((out / name).read_bytes() + b"checked by the night shift\n")
        refused(LINES[command], out, "did not write")


@pytest.mark.parametrize("name", ["images.csv", "overlays/OK/plate_000.jpg"])
def test_without_a_record_a_later_change_is_known_by_its_time(name, out, refused):
    as_release_01(copy("predict", out))
    (out / name).write_bytes((out / name).read_bytes().replace(b"0", b"1"))
    os.utime(out / name, (0, time.time() + 3600))
    refused(LINES["predict"], out, Path(name).name)


@every_command
def test_another_commands_results_go_unless_they_are_built_on(command, aged, out, refused):
    other = "measure" if command == "reason" else "reason"
    aged(copy(command, out))
    if command in LASTING or (command == "measure" and aged is as_release_01):
        refused(LINES[other], out, "earlier run")
    else:
        assert run(LINES[other], out) == 0
        assert names(out) == names(f"first/{other}")


def test_what_release_01_left_of_other_commands_goes(out):
    as_release_01(copy("explain", out))
    for name in names("first/compare"):
        shutil.copy(f"first/compare/{name}", out)
    assert run(LINES["compare"], out) == 0
    assert names(out) == names("first/compare")


@pytest.mark.parametrize(
    ("command", "line", "gone"),
    [
        ("predict", LINES["predict"].removesuffix("--overlays"), {"overlays"}),
        ("gauge", LINES["gauge"].removesuffix("--draw"), {"drawn"}),
        ("explore", "explore table.csv", {"images.csv"}),
        ("prepare", "prepare parts --steps blur", {"labels", "truth.json", "data.yaml"}),
    ],
)
def test_results_of_other_options_go(command, line, gone, aged, out):
    assert run(line, aged(copy(command, out))) == 0
    assert names(out) == names(first(command)) - gone


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("gauge", "chart {}/measurements.csv --column pixels_middle"),
        ("explain", "reason {}/defects.csv --target outcome --failure missed"),
        pytest.param("train", "predict {}/inspector.onnx plates/images", marks=pytest.mark.slow),
        ("predict", "explore {}/overlays"),
        ("predict", "explore {}"),
        ("prepare", "measure {0}/images --truth {0}/truth.json"),
        ("calibrate", "gauge doors/images --box 70,205,80,50 --calibration {}"),
    ],
)
def test_a_run_never_takes_the_place_of_the_results_that_it_reads(command, line, aged, out, refused):
    refused(line.format(out), aged(copy(command, out)), str(out))


def test_save_spares_the_inputs_too(out, monkeypatch):
    before = everything(copy("explain", out))
    monkeypatch.chdir(out)
    result = flawlens.reason("kept-predictions.csv", "label", failure=writers.CLASSES[0])
    monkeypatch.chdir(out.parent)
    with pytest.raises(InputError, match="would replace this input"):
        result.save(out)
    assert everything(out) == before


def test_a_result_that_is_saved_again_keeps_its_pictures(tmp_path):
    for command, result in (
        (
            "predict",
            flawlens.predict("first/audit/inspector.onnx", "plates/images", overlays=True, out=tmp_path / "predict"),
        ),
        ("demo", flawlens.demo(parts=10, out=tmp_path / "demo")),
    ):
        result.save(tmp_path / command)
        assert names(tmp_path / command) == names(first(command))


def test_the_demos_data_stays_for_a_run_that_reads_it(aged, out):
    data = aged(copy("demo", out)) / "demo-data"
    before = everything(data)
    assert run(f"measure {data}/images --truth {data}/truth.json", out) == 0
    assert names(out) == {"demo-data", "defects.csv"} and everything(data) == before
    assert run(LINES["demo"], out) == 0


def test_results_may_lie_beside_the_inputs_and_among_the_labels(tmp_path):
    folder = shutil.copytree("plates", tmp_path / "plates")
    shutil.copy("table.csv", folder / "images.csv")
    for line, out in (
        (f"explore {folder}/images.csv", folder),
        (f"explain {folder}/images --truth {folder}/masks --predictions {folder}/masks", folder / "masks/report"),
    ):
        assert run(line, out) == 0
        first = everything(out)
        assert run(line, out) == 0
        assert everything(out) == first


def test_a_calibration_is_replaced_only_by_one_for_the_same_thing(aged, tmp_path, refused):
    out = aged(copy("calibrate", tmp_path / "out"))
    pl.read_csv("doors/calibration.csv")[1:].write_csv(tmp_path / "station2.csv")
    refused("calibrate doors/calibration.csv --reference flush", out, "calibration for something else: gap")
    refused(f"{LINES['calibrate']} --inputs pixels_middle", out, "gap from pixels_left")
    refused(f"calibrate {tmp_path}/station2.csv --reference gap", out, "calibration.csv")
    assert run(f"{LINES['calibrate']} --terms pixels_left,pixels_middle,pixels_right", out) == 0

    out = tmp_path / "A"
    assert run("calibrate long.csv --reference gap --measurement A", out) == 0
    refused("calibrate long.csv --reference gap --measurement B", aged(out), "measurement")


def test_a_moved_project_is_calibrated_again_from_its_changed_table(aged, tmp_path):
    table = pl.read_csv("doors/calibration.csv")
    (tmp_path / "a").mkdir()
    table[1:].write_csv(tmp_path / "a/masters.csv")
    flawlens.calibrate(tmp_path / "a/masters.csv", "gap", out=tmp_path / "a/gap")
    moved = aged(tmp_path / "a").rename(tmp_path / "b")
    table.write_csv(moved / "masters.csv")
    flawlens.calibrate(moved / "masters.csv", "gap", out=moved / "gap")
    assert json.loads((moved / "gap/calibration.json").read_text())["rows"] == len(table)


def test_one_gap_is_gauged_again(aged, out):
    line = "gauge doors/images/door_001_middle.png --box 70,205,80,50"
    assert run(line, out) == 0
    assert run(line, aged(out)) == 0


def test_a_look_at_another_column_leaves_the_baseline_alone(aged, out, capsys):
    before = (aged(copy("chart", out)) / "baseline.json").read_bytes()
    assert run("chart table.csv --column y", out) == 0
    assert "baseline.json is kept" in capsys.readouterr().out
    assert (out / "baseline.json").read_bytes() == before
    assert json.loads((out / "baseline.new.json").read_text())["column"] == "y"


def test_another_table_renews_a_baseline_only_for_the_same_product(aged, out, tmp_path, refused):
    def chart(name, shift, options="--baseline 30 --usl 20"):
        pl.read_csv("table.csv").select(pl.col("x") + shift).write_csv(tmp_path / name)
        return f"chart {tmp_path / name} --column x {options}"

    assert run(chart("january.csv", 0), out) == 0
    refused(chart("larger.csv", 10), aged(out), "with its centre at")
    refused(chart("tighter.csv", 0, "--baseline 30 --usl 9"), out, "another specification")
    assert run(chart("february.csv", 1), out) == 0
    assert run(chart("february.csv", 10), aged(out)) == 0
    assert run(chart("other.csv", 0, ""), out) == 0
    refused(chart("other.csv", 0), out, "february.csv")


@pytest.mark.parametrize("limits", ["--baseline 25", "--target 0 --sigma 1"])
def test_a_baseline_for_something_else_is_not_replaced(limits, aged, tmp_path, refused):
    refused(f"chart table.csv --column y {limits}", aged(copy("chart", tmp_path / "x")), "something else: the column x")
    assert run("chart long.csv --column pixels --measurement A", tmp_path / "A") == 0
    refused(f"chart long.csv --column pixels --measurement B {limits}", aged(tmp_path / "A"), "something else: A")


@pytest.mark.parametrize("given", ["", "baseline.json"])
def test_a_chart_may_be_held_to_the_baseline_in_its_own_folder_even_an_edited_one(given, aged, out, refused):
    aged(copy("chart", out))
    line = f"chart table.csv --column x --baseline {out / given}"
    assert run(line, out) == 0
    refused(LINES["reason"], out, "a baseline")
    edited = json.dumps(json.loads((out / "baseline.json").read_text()) | {"width": 4})
    (out / "baseline.json").write_text(edited)
    assert run(line, out) == run(line, out) == 0
    assert (out / "baseline.json").read_text() == edited and names(out) == names("first/chart")


@pytest.mark.slow
def test_an_inspector_is_replaced_only_by_one_for_the_same_thing(aged, tmp_path, refused, monkeypatch):
    out = aged(copy("train", tmp_path / "out"))
    renamed = shutil.copytree("plates/images", tmp_path / "renamed")
    (renamed / "NOK/plate_001.png").unlink()
    with monkeypatch.context() as patch:
        patch.setattr("flawlens.classifier.training.finish", None)  # each refusal must come before the training
        refused(f"train others/images {TRAIN}", out, "inspector for something else")
        refused(LINES["audit"], out, "a trained inspector")
        (renamed / "NOK").rename(renamed / "dent")
        refused(f"train {renamed} {TRAIN.replace('NOK', 'dent')}", out, "the classes NOK and OK")
        refused(LINES["train"], aged(copy("audit", tmp_path / "exported")), "earlier run of audit")
    (renamed / "dent").rename(renamed / "NOK")
    assert run(f"train {renamed} {TRAIN} --review 0.5", out) == 0


def test_an_exported_inspector_stays_for_its_own_model(out, tmp_path, refused):
    copy("audit", out)
    other = networks.spot_finder(tmp_path / "other.onnx", 1.0)
    refused(LINES["audit"].replace("model.onnx", str(other)), out, "model.onnx")
    refused(LINES["audit"].removesuffix("--export"), out, "would be lost")
    assert run(LINES["audit"].replace("plates", "others"), out) == 0


@every_command
def test_a_refusal_comes_before_anything_is_read(command, out, refused, monkeypatch):
    monkeypatch.chdir(out.parent)  # where there are no inputs
    refused(LINES[command], fill(out, {WRITES[command][0]: "mine"}), "did not write")


SIMULATIONS = {
    "plates": lambda folder, size: plates.produce(folder, size),
    "gaps": lambda folder, size: gaps.produce(folder, size),
    "welds": lambda folder, size: weld_sections.write(folder, size),
    "production": lambda folder, size: production.produce(folder, size, 0, 1),
}


@pytest.mark.parametrize("name", ["plates", pytest.param("gaps", marks=pytest.mark.slow), "welds", "production"])
def test_simulations_follow_the_same_rules(name, tmp_path):
    simulate = SIMULATIONS[name]
    simulate(tmp_path / "small", 2)
    simulate(out := fill(tmp_path / "out", {"notes.txt": "mine"}), 3)
    simulate(as_release_01(out), 3)
    simulate(out, 2)
    assert everything(out) == everything(tmp_path / "small") | {"notes.txt": b"mine"}
    next(path for path in (out / "images").rglob("*0*") if path.is_file()).write_text("mine")
    before = everything(out)
    with pytest.raises(InputError, match="did not write"):
        simulate(out, 2)
    assert everything(out) == before


def test_a_table_that_has_lost_a_series_is_charted_again_but_one_measurement_does_not_replace_all(out, refused):
    line, table = f"chart {out.with_name('t.csv')} --column pixels --baseline 20", pl.read_csv("long.csv")
    table.write_csv(out.with_name("t.csv"))
    assert run(line, out) == 0
    refused(f"{line} --measurement A", out, "something else: B")
    table[:35].write_csv(out.with_name("t.csv"))
    assert run(line, out) == 0
