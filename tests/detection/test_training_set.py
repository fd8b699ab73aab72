"""A prepared YOLO set keeps its splits, and advice points at the training images."""

import shlex

import pytest
import yaml

import flawlens
from flawlens import cli
from flawlens.commands.prepare import command_line
from flawlens.detection import reading
from flawlens.detection.retraining import training_set
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from tests.conftest import notes
from tests.labels.test_splits import FOUND, ROW, add
from tests.writers import save

LAYOUTS = {
    "roboflow": ("train/images/a.png", "valid/images/b.png", "train: ../train/images\nval: ../valid/images"),
    "folders": ("images/train/a.png", "images/val/b.png", "train: images/train\nval: images/val"),
    "lists": ("images/a.png", "images/b.png", "train: one.txt\nval: two.txt"),
}


@pytest.fixture(params=LAYOUTS)
def settings(request, tmp_path):
    training, judged, keys = LAYOUTS[request.param]
    root = tmp_path / "set"
    add(root, training, judged)
    save(root / "one.txt", f"./{training}")
    save(root / "two.txt", f"./{judged}")
    return save(root / "data.yaml", f"{keys}\nnames: {{0: dent, 2: crack}}")


def rows_by_stem(out, split):
    """A split's labels, found by the rule that Ultralytics documents."""
    source = out / yaml.safe_load((out / "data.yaml").read_text("utf-8"))[split]
    listed = source.rglob("*.png") if source.is_dir() else [out / line for line in source.read_text().splitlines()]
    paths = {path.stem: "/labels/".join(path.with_suffix(".txt").as_posix().rsplit("/images/", 1)) for path in listed}
    return {stem: (out / path).read_text().strip() for stem, path in paths.items()}


def test_a_prepared_set_keeps_its_splits_and_boxes(settings, tmp_path):
    out = tmp_path / "out"
    flawlens.prepare(settings.parent, "clahe", truth=settings, out=out)
    assert (rows_by_stem(out, "train"), rows_by_stem(out, "val")) == ({"a": ROW}, {"b": ROW})
    assert yaml.safe_load((out / "data.yaml").read_text("utf-8"))["names"] == {0: "dent", 1: "1", 2: "crack"}


def test_no_file_mixes_boxes_and_polygons(images, tmp_path):
    add(tmp_path, "images/a.png", "images/b.png")
    save(tmp_path / "labels/a.txt", f"{ROW}\n0 0 0 0.25 0 0 0.25")
    result = flawlens.prepare(images, "grey", truth=tmp_path / "labels", out=tmp_path / "out")
    rows = rows_by_stem(tmp_path / "out", "val")
    assert [len(row.split()) for row in rows["a"].splitlines()] == [9, 7]
    assert rows["b"] == ROW
    assert "no val split" in notes(result)


def advised(images, truth, stems, **options):
    inputs = reading.Inputs(images=images, truth=truth, options=ReaderOptions(**options))
    found = [FOUND | {"image": stem} for stem in stems]
    labels = reading.join_predictions(inputs, Account(), truth=reading.read_truth(inputs), source=found, by_class=False)
    return shlex.split(command_line(inputs.options)(training_set(inputs, labels), "clahe"))[1:]


def test_the_advised_command_prepares_only_training_images(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    judged_folder = next(settings.parent.rglob("b.png")).parent
    assert cli.main(advised(judged_folder, settings, "b", split="val")) == 0
    assert [path.name for path in (tmp_path / "prepared-clahe").rglob("*.png")] == ["a.png"]


def test_folders_called_train_are_found_without_settings(images, tmp_path):
    add(tmp_path, "images/train/a.png", "images/val/b.png")
    labels = tmp_path / "labels"
    assert advised(images, labels, "b")[1:8] == [
        str(images),
        "--steps",
        "clahe",
        "--truth",
        str(labels),
        "--split",
        "train",
    ]
    assert advised(images / "val", labels, "b")[1] == "TRAINING_IMAGES"


def test_images_that_were_judged_are_never_advised(settings):
    assert advised(settings.parent, settings, "ab")[1] == "TRAINING_IMAGES"
