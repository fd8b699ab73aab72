"""What data.yaml declares, and which split is judged."""

import numpy as np
import pytest
from PIL import Image

import flawlens
from flawlens import InputError
from tests import writers
from tests.conftest import notes
from tests.writers import save

ROW = "0 0.5 0.5 0.25 0.25"
FOUND = {"label": "dent", "box": [12, 12, 8, 8], "confidence": 0.9}


def add(root, *images, good=()):
    """Pictures with one dent each, labelled where YOLO looks."""
    for name in (*images, *good):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (32, 32), 100).save(root / name)
    for name in images:
        save((root / name.replace("images/", "labels/")).with_suffix(".txt"), ROW)


def judged(images, truth, *predicted, **options):
    """The numbers of images, of correct defects and of missed ones."""
    result = flawlens.explain(images, truth, [FOUND | {"image": name} for name in predicted], **options)
    return result.account.sides["images"]["count"], result.counts["correct"], result.counts["missed"]


@pytest.mark.parametrize(
    "settings",
    [
        "train: a/images\nval: b/images",
        "train: ../a/images\nval: ../b/images\ntest: ../test/images",
        "path: .\ntrain: [a/images]\nvalidation:\n- b/images/\ntest:",
        "path: /content/drive/set\ntrain: a/images\nval: b/images",
        "path: ../datasets/set\ntrain: a\nval: b",
        "train: C:\\work\\set\\a\\images\nval: C:\\work\\set\\b\\images",
        "train: lists/a.txt\nval: lists/b.txt",
        "train: lists/a.txt\nval: [stale.txt]",
        "train: [a/images, b/images]\nval: b/images",
    ],
)
@pytest.mark.parametrize("given", ["", "b/images"])
def test_every_way_to_declare_splits(settings, given, tmp_path):
    add(tmp_path, "a/images/x.png", "a/images/y.png", "b/images/u.png", good=["b/images/y.png"])
    save(tmp_path / "lists/a.txt", "./../a/images/x.png\na/images/y.png\n")
    save(tmp_path / "lists/b.txt", "\ufeffb/images/u.png\r\n\r\nb\\images\\y.png\r\n")
    save(tmp_path / "stale.txt", "/home/user/set/b/images/u.png\n/home/user/set/b/images/y.png")
    truth = save(tmp_path / "data.yaml", settings + "\nnames: [dent]")
    assert judged(tmp_path / given, truth, "u") == (2, 1, 0)


@pytest.fixture
def listed(tmp_path):
    add(tmp_path, *(f"images/{stem}.png" for stem in "abcd"), good=["images/e.png", "images/spare.png"])
    for split, stems in {"train": "ab", "val": "ce", "test": "d"}.items():
        save(tmp_path / f"autosplit_{split}.txt", "".join(f"./images/{stem}.png\n" for stem in stems))
    keys = "".join(f"{split}: autosplit_{split}.txt\n" for split in ("train", "val", "test"))
    return save(tmp_path / "data.yaml", keys + "names: {0: dent}")


@pytest.mark.parametrize("truth", ["data.yaml", "labels", ""])
def test_splits_as_lists_of_files(truth, listed, images, tmp_path):
    assert judged(images, tmp_path / truth, "c", "d") == (3, 2, 0)
    assert judged(images, tmp_path / truth, "c", split="Valid") == (2, 1, 0)
    assert judged(None, tmp_path / truth, "c", split="val", no_images=True, image_size="32x32") == (2, 1, 0)
    assert len(flawlens.measure(images, tmp_path / truth, split="train").defects) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "test split has defects but not one prediction.*--split val"),
        ({"unlabelled": "good"}, "test split has defects"),
        ({"split": "test"}, "Every prediction is for the val images"),
        ({"split": "holdout"}, "no holdout split. They have test, train and val"),
    ],
)
def test_doubt_about_the_split_stops_the_run(options, cause, listed, images):
    with pytest.raises(InputError, match=cause):
        judged(images, listed, "c", **options)


def test_a_list_that_is_missing_stops_the_run(listed, images, tmp_path):
    for path in tmp_path.glob("autosplit_*"):
        path.unlink()
    with pytest.raises(InputError, match="declares for train, val and test were not found"):
        judged(images, listed, "c")
    assert judged(images, listed, "c", as_is=True) == (6, 1, 3)
    assert judged(images, listed, *"abcd") == (6, 4, 0)


def test_numbers_that_start_again_in_each_split(tmp_path):
    add(tmp_path, "images/train/1.png", "images/train/2.png", "images/val/1.png", good=["images/val/2.png"])
    options = {"classes": "dent"}
    assert judged(tmp_path / "images/val", tmp_path / "labels", "1", **options) == (2, 1, 0)
    assert judged(tmp_path / "images", tmp_path / "labels", "1", split="val", **options) == (2, 1, 0)
    with pytest.raises(InputError, match=r"could be any of .* --split"):
        judged(tmp_path / "images", tmp_path / "labels", "1", **options)


def test_labels_filed_under_train_fit_images_in_any_folder(tmp_path):
    add(tmp_path, good=["test/a.png"])
    save(tmp_path / "export/obj_train_data/a.txt", ROW)
    assert judged(tmp_path / "test", tmp_path / "export", "a", classes="dent") == (1, 1, 0)


def test_darknets_lists(tmp_path):
    add(tmp_path, "obj/a.png", "obj/b.png")
    save(tmp_path / "obj.data", "classes = 1\ntrain = data/learn.txt\nvalid = data/check.txt\nnames = data/obj.names")
    save(tmp_path / "obj.names", "dent")
    save(tmp_path / "learn.txt", "data/obj/a.png")
    save(tmp_path / "check.txt", "data/obj/b.png")
    assert judged(tmp_path / "obj", tmp_path, "b") == (1, 1, 0)


def test_path_wins_over_what_lies_beside_the_file(tmp_path):
    add(tmp_path, "set/images/val/a.png")
    save(tmp_path / "project/old/labels/a.txt", f"{ROW}\n0 .1 .1 .1 .1")
    truth = save(tmp_path / "project/parts.yaml", "path: ../set\nval: images/val\nnames: [dent]")
    assert judged(tmp_path / "set/images", truth, "a") == (1, 1, 0)


@pytest.mark.parametrize(("keys", "label"), [("nc: 1", "0"), ("names: own.names", "dent"), ("names: {'0': 7}", "7")])
def test_forms_of_names(keys, label, images, tmp_path):
    add(tmp_path, "images/a.png")
    save(tmp_path / "own.names", "dent\n")
    assert flawlens.measure(images, save(tmp_path / "data.yaml", keys)).defects["label"].to_list() == [label]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("nc: 2\nnames: [dent scratch]", "`nc` is 2, but `names` has 1"),
        ("nc: 0", "past the 0 that `nc` declares"),
        ("val: {a: b}", "`val` must be a path"),
        ("kpt_shape: 17", "kpt_shape"),
    ],
)
def test_settings_that_contradict_themselves(keys, cause, images, tmp_path):
    add(tmp_path, "images/a.png")
    with pytest.raises(InputError, match=cause):
        flawlens.measure(images, save(tmp_path / "data.yaml", keys))


def semantic_set(root, folder, background, value):
    add(root, good=["images/train/a.png", "images/val/b.png"])
    mask = np.full((32, 32), background, np.uint8)
    mask[12:20, 12:20] = value
    for name in ("train/a.png", "val/b.png"):
        (root / folder / name).parent.mkdir(parents=True)
        Image.fromarray(mask).save(root / folder / name)


@pytest.mark.parametrize(
    ("keys", "folder", "background", "value"),
    [
        ("masks_dir: truths\nnames: [background, crack, dent]", "truths", 0, 2),
        ("names: [dent, crack, background]", "masks", 2, 0),
        ("names: [dent]", "masks", 0, 1),
        ("names: [background, dent]\nlabel_mapping: {0: 0, 7: 1, 255: ignore_label}", "masks", 0, 7),
    ],
)
def test_the_masks_of_a_semantic_set(keys, folder, background, value, tmp_path):
    semantic_set(tmp_path, folder, background, value)
    truth = save(tmp_path / "data.yaml", f"train: images/train\nval: images/val\n{keys}")
    result = flawlens.explain(tmp_path, truth, [FOUND | {"image": "b"}])
    assert result.defects.select("image", "label", "outcome").rows() == [("images/val/b.png", "dent", "correct")]
    assert "(train), left out" in notes(result)


def test_a_mapping_that_merges_values_is_refused(images, tmp_path):
    semantic_set(tmp_path, "masks", 0, 7)
    truth = save(tmp_path / "data.yaml", "names: [background, dent]\nlabel_mapping: {7: 1, 8: 1}")
    with pytest.raises(InputError, match="label_mapping"):
        flawlens.measure(images, truth)


def halves(labels):
    """Three images with nine defects to train on, and three with six to judge."""
    pairs = list(labels.items())
    return dict(pairs[:3]), dict(pairs[3:])


def test_pascal_vocs_image_sets(boxes, images, tmp_path):
    truth, (training, test) = writers.voc(tmp_path, boxes), halves(boxes)
    for file, part in (("trainval.txt", training), ("test.txt", test)):
        save(truth.parent / "ImageSets/Main" / file, "\n".join(name[:-4] for name in part))
    result = flawlens.explain(images, truth, writers.coco_content(writers.scored(test)))
    assert (result.counts["correct"], result.counts["missed"]) == (6, 0)


def test_coco_files_named_after_their_splits(boxes, images, tmp_path):
    training, val = halves(boxes)
    for split, part in (("train", training), ("val", val)):
        save(tmp_path / f"annotations/instances_{split}2017.json", writers.coco_content(part))
    result = flawlens.explain(images, tmp_path / "annotations", writers.coco_content(writers.scored(val)))
    assert (result.counts["correct"], result.counts["missed"]) == (6, 0)
    assert len(flawlens.measure(images, tmp_path / "annotations", split="train").defects) == 9


def test_a_tables_column_of_splits(images, tmp_path):
    add(tmp_path, good=["images/a.png", "images/b.png", "images/c.png"])
    rows = "image,Split,label,x,y,width,height\na.png,train,dent,12,12,8,8\nb.png,test,dent,12,12,8,8\nc.png,test,,,,,"
    assert judged(images, save(tmp_path / "truth.csv", rows), "b") == (2, 1, 0)


def test_predictions_only_for_a_split_without_labels_stop_the_run(images, tmp_path):
    add(tmp_path, "images/val/a.png", good=["images/test/b.png"])
    with pytest.raises(InputError, match="Every prediction is for the test images"):
        judged(images, tmp_path / "labels", "b", classes="dent")


def test_labels_beside_their_images_count_with_those_in_a_folder(tmp_path):
    add(tmp_path, "monday/images/a.png", "tuesday/b.png")
    save(tmp_path / "notes/shift.txt", "Changed the lamp")
    assert len(flawlens.measure(tmp_path, tmp_path).defects) == 2


def test_a_label_whose_image_is_gone_does_not_join_another_lots(images, tmp_path):
    add(tmp_path, "images/a/1.png", "images/b/1.png", "images/b/2.png", good=["images/a/2.png"])
    (images / "b/2.png").unlink()
    with pytest.raises(InputError, match=r"cannot be found \(b/2\)"):
        flawlens.measure(images, tmp_path / "labels")
