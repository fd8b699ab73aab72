"""`prepare --toward`: edited copies of training images."""

import json

import cv2
import numpy as np
import pytest
import yaml

import flawlens
from flawlens import InputError, cli
from flawlens.detection.variations import USUAL, wanted

NAMES = ["train/a", "train/b", "val/c", "test/d"]


def plate(seed):
    pixels = np.random.default_rng(seed).integers(146, 155, (80, 100, 1), dtype=np.uint8).repeat(3, axis=2)
    pixels[30:46, 40:60] = 40, 60, 90
    return pixels


@pytest.fixture
def yolo(tmp_path):
    """A YOLO set with three splits, and one good part among the training images."""
    root = tmp_path / "set"
    for seed, name in enumerate([*NAMES, "train/good"]):
        for kind in ("images", "labels"):
            (root / kind / name).parent.mkdir(parents=True, exist_ok=True)
        is_bad = name in NAMES
        cv2.imwrite(
            str(root / "images" / f"{name}.png"), plate(seed) if is_bad else np.tile(plate(seed)[:20], (4, 1, 1))
        )
        (root / "labels" / f"{name}.txt").write_text("0 0.5 0.475 0.24 0.25\n" if is_bad else "")
    splits = {split: f"images/{split}" for split in ("train", "val", "test")}
    (root / "data.yaml").write_text(yaml.safe_dump(splits | {"names": ["dent"]}))
    return root


def prepare(yolo, **options):
    out = yolo.parent / options.pop("out", "out")
    return flawlens.prepare(yolo / "images", truth=yolo / "data.yaml", out=out, **options), out


def pictures(folder):
    paths = (folder / "images").rglob("*.png")
    return {path.relative_to(folder / "images").with_suffix("").as_posix(): cv2.imread(str(path)) for path in paths}


def test_the_originals_stay_and_only_training_images_are_copied(yolo):
    result, out = prepare(yolo, toward="contrast,blur")
    before, after = pictures(yolo), pictures(out)
    assert all(np.array_equal(after[name], pixels) for name, pixels in before.items())
    copies = sorted(after.keys() - before.keys())
    assert copies == ["train/a-copy1", "train/a-copy2", "train/b-copy1", "train/b-copy2", "train/good-copy1"]
    assert (result.images, result.copies, result.defects) == (10, 5, 8)
    assert result.toward == ["contrast:low=0.4:high=0.8", "blur:low=0.5:high=1.5"]
    settings = yaml.safe_load((out / "data.yaml").read_text())
    assert [settings[split] for split in ("train", "val", "test")] == ["images/train", "images/val", "images/test"]
    assert (out / "labels/train/a-copy2.txt").read_text() == (yolo / "labels/train/a.txt").read_text()


@pytest.mark.parametrize("change", USUAL)
def test_the_labels_of_a_copy_lie_on_its_defects(yolo, change):
    _, out = prepare(yolo, toward=change, copies=1)
    pixels = pictures(out)["train/a-copy1"]
    assert not np.array_equal(pixels, pictures(yolo)["train/a"])
    brightness = pixels.max(axis=2).astype(float)
    dark = cv2.blur(brightness, (3, 3)) < 0.88 * np.median(brightness)
    boxes = np.loadtxt(out / "labels/train/a-copy1.txt", ndmin=2)[:, 1:] * [100, 80, 100, 80]
    assert len(boxes) == (2 if change == "neighbours" else 1)
    labelled = np.zeros_like(dark)
    for x, y, width, height in boxes:
        labelled[round(y - height / 2) : round(y + height / 2), round(x - width / 2) : round(x + width / 2)] = True
    assert (dark & labelled).sum() / (dark | labelled).sum() > 0.5


def test_amounts_are_as_given_and_steps_come_after(yolo):
    _, out = prepare(yolo, steps="grey", toward="exposure:low=0.5:high=0.5", copies=1)
    after = pictures(out)
    assert np.ptp(after["train/a-copy1"], axis=2).max() == 0
    assert np.abs(after["train/a-copy1"] - after["train/a"] / 2).max() <= 1


def test_the_seed_alone_decides(yolo):
    runs = {"one": {"workers": 1}, "two": {"workers": 2}, "other": {"seed": 1}}
    one, two, other = (pictures(prepare(yolo, toward="noise", out=name, **runs[name])[1]) for name in runs)
    assert np.array_equal(one["train/a-copy1"], two["train/a-copy1"])
    assert not np.array_equal(one["train/a-copy1"], other["train/a-copy1"])


def test_a_prepared_set_can_be_copied_again(yolo):
    first, out = prepare(yolo, toward="noise", copies=1)
    second, again = prepare(out, toward="noise", copies=1, out="again")
    assert len(pictures(again)) == second.images == first.images + 6
    assert np.array_equal(pictures(again)["train/a-copy1"], pictures(out)["train/a-copy1"])


@pytest.mark.parametrize("key", [7, "seven"])
def test_the_originals_keep_their_ids(tmp_path, key):
    truth = {
        "images": [{"id": key, "file_name": "a.png", "width": 100, "height": 80}],
        "annotations": [{"id": 1, "image_id": key, "category_id": 1, "bbox": [40, 30, 20, 16]}],
        "categories": [{"id": 1, "name": "dent"}],
    }
    flawlens.prepare({"a.png": plate(0)}, truth=truth, toward="size", out=tmp_path / "out")
    written = json.loads((tmp_path / "out/truth.json").read_text())
    ids = [image["id"] for image in written["images"]]
    assert (ids[0], len(set(ids)), set(map(type, ids))) == (key, 3, {type(key)})
    assert [label["image_id"] for label in written["annotations"]] == ids


def test_an_image_that_is_in_val_too_is_not_copied(yolo):
    (yolo / "data.yaml").write_text("train: images/train\nval: images/train\nnames: [dent]")
    with pytest.raises(InputError, match="training images only"):
        prepare(yolo, toward="blur")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--toward or --decisions"),
        ({"toward": "blur", "split": "val"}, "training images only"),
        ({"toward": "blur", "copies": 0}, "--copies"),
        ({"toward": "blurr"}, "neither probe's results nor one of contrast"),
        ({"toward": "blur:sigma=2"}, "its form is blur:low=0.5:high=1.5"),
        ({"toward": "blur:low=2"}, "low up to high"),
        ({"toward": "size:high=nan"}, "low up to high"),
        ({"toward": "exposure:low=1:high=1"}, "changes none of these images"),
    ],
)
def test_refusals(yolo, options, message):
    with pytest.raises(InputError, match=message):
        prepare(yolo, **options)
    assert not (yolo.parent / "out").exists()


def test_copies_need_labels(yolo):
    with pytest.raises(InputError, match="copies need labels"):
        flawlens.prepare(yolo / "images", toward="blur", out=yolo.parent / "out")


def summary(folder, **content):
    folder.mkdir()
    (folder / "summary.json").write_text(json.dumps({"command": "probe"} | content))
    return folder


def test_probe_gives_its_confirmed_causes_and_narrow_tolerances(yolo, capsys):
    verdicts = {"contrast": "confirmed", "size": "refuted", "position": "unclear", "erase": "confirmed"}
    causes = [{"target": "missed", "change": change, "verdict": verdict} for change, verdict in verdicts.items()]
    tolerances = {"blur": {"narrow": True}, "noise": {"narrow": False}}
    probed = summary(yolo.parent / "probed, once", causes=causes, tolerances=tolerances)
    assert wanted(probed) == wanted(str(probed / "summary.json")) == wanted("contrast,blur")
    line = ["prepare", yolo / "images", "--truth", yolo / "data.yaml", "--toward", probed, "--out", yolo.parent / "out"]
    assert cli.main(list(map(str, line))) == 0
    assert "5 are copies of training images, toward contrast" in capsys.readouterr().out


def test_copies_are_larger_where_the_large_defects_are_missed(tmp_path):
    cause = {"target": "missed", "change": "size", "verdict": "confirmed", "spoiling": {"amount": 1.8}}
    [variation] = wanted(summary(tmp_path / "probed", causes=[cause]))
    assert (variation.low, variation.high) == (1.25, 2)
    assert wanted(variation.typed) == [variation]


@pytest.mark.parametrize(("content", "message"), [({}, "no narrow tolerance"), ({"command": "explain"}, "of probe")])
def test_a_summary_with_nothing_to_copy_toward_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        wanted(summary(tmp_path / "probed", **content))
