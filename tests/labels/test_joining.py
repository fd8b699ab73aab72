"""Names, ids and classes that differ between files, and mismatches that would pass for a bad model."""

import shutil

import pytest

import flawlens
from flawlens import InputError
from tests import writers
from tests.conftest import notes
from tests.writers import HEIGHT, WIDTH, save

PERFECT = {"correct": 15, "misclassified": 0, "missed": 0, "duplicate": 0, "false_alarm": 0}


def results(labels, first_id=1, by_stem=False, change=lambda box: box):
    return [
        {
            "image_id": name[:-4] if by_stem else at,
            "category_id": writers.CLASSES.index(d.label) + first_id,
            "bbox": change(d.box),
            "score": 0.9,
        }
        for at, (name, defects) in enumerate(labels.items())
        for d in defects
    ]


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: f"C:\\data\\line 1\\{name}",
        lambda name: f"../images/{name}",
        lambda name: name.upper().replace(" ", "\u00a0"),
        lambda name: name.replace(".png", ".JPG"),
        lambda name: name[:-4],
    ],
)
@pytest.mark.parametrize("key", [int, str, lambda at: f"part {at}"])
def test_names_and_ids_join(rename, key, boxes, images):
    truth, found = writers.coco_content(boxes), results(boxes)
    for image in truth["images"]:
        image.update(file_name=rename(image["file_name"]), id=key(image["id"]))
    for annotation in truth["annotations"] + found:
        annotation["image_id"] = key(annotation["image_id"])
    assert flawlens.explain(images, truth, found).counts == PERFECT


def test_what_does_not_join_is_counted_and_named(boxes, images):
    (images / "part 0.png").rename(images / "stranger.png")
    result = flawlens.explain(images, writers.coco_content(boxes), results(boxes))
    assert result.counts == PERFECT | {"correct": 12}
    assert "1 image of The truth that did not join, left out with 3 regions: part 0.png" in notes(result)
    assert "1 image that the truth does not list, left out (--unlabelled good counts them): stranger.png" in notes(
        result
    )


def test_nothing_joining_is_an_error(boxes, images):
    with pytest.raises(InputError, match="another split"):
        flawlens.measure(images, writers.coco_content({f"other {name}": some for name, some in boxes.items()}))
    with pytest.raises(InputError, match="none of its images"):
        flawlens.explain(images, writers.coco_content(boxes), [row | {"image_id": 99} for row in results(boxes)])


def test_a_name_that_fits_two_images_is_refused(boxes, images):
    for folder in "ab":
        (images / folder).mkdir()
        shutil.copy(images / "part 0.png", images / folder)
    (images / "part 0.png").unlink()
    with pytest.raises(InputError, match=r"could be any of a/part 0\.png and b/part 0\.png"):
        flawlens.measure(images, writers.coco_content(boxes))


def test_a_split_without_predictions_is_not_counted_as_missed(tmp_path):
    root = tmp_path / "set"
    for seed, split in enumerate(("train", "valid")):
        labels = writers.generate(root / split / "images", seed, boxes=True)
        writers.yolo(tmp_path / split, labels, names=False).rename(root / split / "labels")
    found = [row | {"image_id": f"valid/{row['image_id']}"} for row in results(labels, 0, by_stem=True)]
    result = flawlens.explain(root, root, found)
    assert result.counts == PERFECT
    assert "6 images of a split with no predictions at all (train)" in notes(result)
    with pytest.raises(InputError, match="another split"):
        flawlens.measure(root / "train/images", root / "valid/labels")
    assert "another split?" in notes(flawlens.measure(root / "train/images", root / "valid/labels", as_is=True))


def test_judged_training_images_are_pointed_out():
    truth = {name: [{"label": "dent", "box": [8, 8, 20, 10]}] for name in ("train/a.png", "train/b.png", "val/c.png")}
    both = notes(flawlens.explain(truth=truth, predictions=truth, no_images=True))
    assert "The train split has 2 of the 3 judged images" in both
    assert "add --split val." in both
    assert "flatter" not in notes(flawlens.explain(truth=truth, predictions=truth, no_images=True, split="train,val"))


@pytest.mark.parametrize("first_id", [0, 1])
@pytest.mark.parametrize("named", [True, False])
def test_ultralytics_ids_start_at_0_or_1(first_id, named, boxes, images, tmp_path):
    result = flawlens.explain(images, writers.yolo(tmp_path, boxes, named), results(boxes, first_id, by_stem=True))
    assert result.counts == PERFECT
    assert ("shifted by -1" in notes(result)) == bool(first_id)


def test_class_ids_that_fit_two_ways_are_asked_about(boxes, images, tmp_path):
    found = [row for row in results(boxes, 1, by_stem=True) if row["category_id"] < 3]
    with pytest.raises(InputError, match=r"--class-offset 0 \(id 1 is dent\) or -1 \(id 1 is crack\)"):
        flawlens.explain(images, writers.yolo(tmp_path, boxes), found)
    assert flawlens.explain(images, writers.yolo(tmp_path, boxes), found, class_offset=-1).counts["correct"] == 10


def test_yolo_predictions_beside_coco_truth(boxes, images, tmp_path):
    found = writers.yolo(tmp_path, writers.scored(boxes), names=False)
    assert flawlens.explain(images, writers.coco_content(boxes), found).counts == PERFECT


def test_classes_join_by_name_past_a_dummy_category(boxes, images):
    other = writers.coco_content(writers.scored(boxes))
    for item in other["categories"]:
        item.update(id=10 - item["id"], name=item["name"].upper())
    for item in other["annotations"]:
        item["category_id"] = 10 - item["category_id"]
    other["categories"].append({"id": 0, "name": "defects"})
    assert flawlens.explain(images, writers.coco_content(boxes), other).counts == PERFECT


def test_shifted_class_ids_are_named_even_when_they_fit(boxes, images):
    truth = writers.coco_content(boxes)
    truth["categories"].append({"id": 0, "name": "defects"})
    with pytest.raises(InputError, match=r"15 would with their class ids shifted by \+1"):
        flawlens.explain(images, truth, results(boxes, 0))
    assert flawlens.explain(images, truth, results(boxes, 0), class_offset=1).counts == PERFECT


def test_numbers_against_names_need_the_order(boxes, images, tmp_path):
    truth, found = writers.voc(tmp_path, boxes), writers.yolo(tmp_path, writers.scored(boxes), names=False)
    with pytest.raises(InputError, match="--classes"):
        flawlens.explain(images, truth, found)
    assert flawlens.explain(images, truth, found, classes=",".join(writers.CLASSES)).counts == PERFECT
    assert flawlens.explain(images, truth, found, mode="detection").counts == PERFECT


def test_truth_without_classes_is_judged_on_detection(labels, images):
    masks = {name: writers.class_mask(defects) > 0 for name, defects in labels.items()}
    result = flawlens.explain(images, masks, writers.coco_content(writers.scored(labels)))
    assert (result.counts, result.point.mode) == (PERFECT, "detection")


def test_a_defect_without_a_class_fits_any(labels, images, tmp_path):
    found = writers.coco_content(writers.scored(labels))
    labels["part 0.png"][0].label = ""
    assert flawlens.explain(images, writers.via_json(tmp_path, labels), found).counts == PERFECT


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda b: [2 * value for value in b], "another scale"),
        (lambda b: [value * 640 / (WIDTH, HEIGHT)[at % 2] for at, value in enumerate(b)], "another scale"),
        (lambda b: [value / (WIDTH, HEIGHT)[at % 2] for at, value in enumerate(b)], "shares"),
        (lambda b: [b[0], b[1], b[0] + b[2], b[1] + b[3]], "two corners"),
        (lambda b: [b[0] + b[2] / 2, b[1] + b[3] / 2, b[2], b[3]], "a centre"),
    ],
)
def test_other_coordinates_are_named(change, cause, boxes, images):
    with pytest.raises(InputError, match=cause):
        flawlens.explain(images, writers.coco_content(boxes), results(boxes, change=change))


def test_no_predictions_is_a_valid_report(boxes, images, tmp_path):
    (tmp_path / "none").mkdir()
    for empty in (save(tmp_path / "empty.json", []), tmp_path / "none"):
        result = flawlens.explain(images, writers.coco(tmp_path, boxes), empty, out=tmp_path / "out")
        assert result.counts == PERFECT | {"correct": 0, "missed": 15}


def test_no_labelled_defect_is_an_error(boxes, images):
    with pytest.raises(InputError, match="labels no defect"):
        flawlens.explain(images, writers.coco_content({name: [] for name in boxes}), results(boxes))


def test_false_alarms_on_good_images_count_without_a_cap(boxes, images, tmp_path):
    extra = [{"image_id": "part 5", "category_id": 0, "bbox": [at, 5, 4, 4], "score": 0.9} for at in range(150)]
    result = flawlens.explain(images, writers.yolo(tmp_path, boxes), results(boxes, 0, by_stem=True) + extra)
    assert result.counts == PERFECT | {"false_alarm": 150}


def test_labels_of_another_lot_do_not_join_by_their_number(boxes, images, tmp_path):
    images.rename(lot := tmp_path / "lot a")
    found = [
        row | {"image_id": f"lot {'ab'[row['image_id'] > 'part 0']}/{row['image_id']}"}
        for row in results(boxes, by_stem=True)
    ]
    assert flawlens.explain(lot, writers.coco_content(boxes), found).counts == PERFECT | {"correct": 3, "missed": 12}


def test_a_models_own_output_is_not_read_as_truth(boxes, images, tmp_path):
    root = writers.yolo(tmp_path, boxes).parent
    save(root / "runs/detect/predict/labels/part 5.txt", "0 0.5 0.5 0.1 0.1 0.9")
    elsewhere = save(tmp_path / "settings/own.yaml", (root / "data.yaml").read_text("utf-8") + "path: ../yolo\n")
    assert [len(flawlens.measure(images, truth).defects) for truth in (root / "data.yaml", elsewhere)] == [15, 15]


def test_numbers_that_are_both_ids_and_stems_go_by_the_boxes(boxes):
    numbered = {f"{(at + 1) % 6}.png": defects for at, defects in enumerate(boxes.values())}
    for found in (results(numbered), results(numbered, by_stem=True)):
        assert flawlens.explain(None, writers.coco_content(numbered), found, no_images=True).counts == PERFECT


def test_yolo_ids_skip_roboflows_parent_category(boxes, images, tmp_path):
    truth, found = writers.coco_content(boxes), writers.yolo(tmp_path, writers.scored(boxes), names=False)
    truth["categories"].append({"id": 0, "name": "defects"})
    with pytest.raises(InputError, match="--class-offset"):
        flawlens.explain(images, truth, found)
    for category in truth["categories"][:-1]:
        category["supercategory"] = "defects"
    assert flawlens.explain(images, truth, found).counts == PERFECT


def test_a_test_split_without_predictions_is_not_dropped(boxes):
    both = {f"{split}/{name}": defects for split in ("val", "test") for name, defects in boxes.items()}
    given = {"truth": writers.coco_content(both), "predictions": results(boxes), "no_images": True}
    with pytest.raises(InputError, match="test split has defects but not one prediction"):
        flawlens.explain(**given)
    assert flawlens.explain(**given, split="val").counts == PERFECT
    for both_splits in ({"as_is": True}, {"split": "val,test"}):
        assert flawlens.explain(**given, **both_splits).counts == PERFECT | {"missed": 15}


def renamed(labels, rename):
    return {rename(number, name): defects for number, (name, defects) in enumerate(labels.items())}


@pytest.mark.parametrize("writer", [writers.yolo, writers.voc, writers.coco])
def test_stems_that_end_like_a_picture(writer, boxes, images, tmp_path):
    new = ["a.png", "a.png.png", "b.webp.png", "c.jpg.png", "c.bmp.png", "d.png"]
    for old, name in zip(boxes, new, strict=True):
        (images / old).rename(images / name)
    truth = renamed(boxes, lambda number, _: new[number])
    found = writers.yolo(tmp_path / "found", writers.scored(truth))
    assert flawlens.explain(images, writer(tmp_path, truth), found).counts == PERFECT


@pytest.mark.parametrize("extra", ["images", "labels"])
def test_an_extension_more_or_less(extra, boxes, images, tmp_path):
    if extra == "images":
        for name in boxes:
            (images / name).rename(images / f"{name}.png")
    else:
        boxes = renamed(boxes, lambda _, name: f"{name}.jpg.jpg")
    assert len(flawlens.measure(images, writers.yolo(tmp_path, boxes)).defects) == 15


@pytest.mark.parametrize("mark", ["-", "__"])
def test_an_uploads_prefix_is_passed_over(mark, boxes, images, tmp_path):
    truth = writers.yolo(tmp_path, renamed(boxes, lambda number, name: f"0c1f9a{number:02x}{mark}{name}"))
    assert flawlens.explain(images, truth, results(boxes, 0, by_stem=True)).counts == PERFECT


def test_a_date_is_no_uploads_prefix(boxes, images, tmp_path):
    with pytest.raises(InputError, match="none of its images"):
        flawlens.measure(images, writers.yolo(tmp_path / "day", renamed(boxes, lambda _, name: f"20240301-{name}")))
    (images / "part 0.png").rename(images / "20240300-part 0.png")
    with pytest.raises(InputError, match="cannot be found"):
        flawlens.measure(images, writers.yolo(tmp_path, renamed(boxes, lambda day, name: f"2024030{day}-{name}")))


@pytest.mark.parametrize("writer", [writers.yolo, writers.voc, writers.labelme])
def test_a_label_file_that_joins_nothing_stops_the_run(writer, boxes, images, tmp_path):
    truth = writer(tmp_path, boxes)
    (images / "part 0.png").rename(images / "part 0 (1).png")
    with pytest.raises(InputError, match=r"cannot be found \(part 0.*would count as good.*--as-is"):
        flawlens.measure(images, truth)
    for settled in ({"as_is": True}, {"unlabelled": "skip"}):
        assert len(flawlens.measure(images, truth, **settled).defects) == 12


def test_predictions_that_join_nothing_stop_the_run(boxes, images):
    found = results(renamed(boxes, lambda number, name: name if number else "part 0_pred.png"), by_stem=True)
    with pytest.raises(InputError, match=r"cannot be found \(part 0_pred\).*--as-is"):
        flawlens.explain(images, writers.coco_content(boxes), found)
    assert flawlens.explain(images, writers.coco_content(boxes), found, as_is=True).counts["missed"] == 3


def test_without_images_other_names_are_no_good_images(boxes, tmp_path):
    found = writers.yolo(tmp_path / "found", writers.scored(renamed(boxes, lambda _, name: f"new {name}")))
    with pytest.raises(InputError, match="No image with predictions"):
        flawlens.explain(None, writers.yolo(tmp_path, boxes), found, no_images=True)


def test_empty_label_files_are_refused_for_what_they_are(boxes, images, tmp_path):
    truth = save(tmp_path / "empty/part 0.txt", "").parent
    with pytest.raises(InputError, match="labels no defect"):
        flawlens.explain(images, truth, writers.yolo(tmp_path / "found", writers.scored(boxes), names=False))


@pytest.mark.parametrize("size", [{}, {"width": 30_000, "height": 30_000}])
@pytest.mark.parametrize(
    "regions",
    [
        [{"bbox": [0, 0, 30_000, 30_000]}],
        [{"segmentation": [[0, 0, 30_000, 0, 0, 30_000]]}],
        [{"segmentation": {"size": [30_000, 30_000], "counts": [0, 900_000_000]}}],
        [{"bbox": [x, 0, 4000, 4000]} for x in range(100)],
    ],
)
def test_huge_regions_without_their_image_are_refused(regions, size):
    truth = {
        "images": [{"id": 1, "file_name": "a.png"} | size],
        "annotations": [{"image_id": 1, "category_id": 1} | region for region in regions],
        "categories": [{"id": 1, "name": "dent"}],
    }
    with pytest.raises(InputError, match="for labels without their image"):
        flawlens.measure(truth=truth, no_images=True)
