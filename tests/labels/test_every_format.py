"""One set in every format, sound and damaged."""

import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import flawlens
from flawlens.features.catalogue import FEATURES
from tests import writers

CASES = [(writer, False) for writer in writers.FOR_SHAPES] + [(writer, True) for writer in writers.FOR_BOXES]
every_format = pytest.mark.parametrize(("writer", "as_boxes"), CASES, ids=lambda value: getattr(value, "__name__", ""))


def table(images, truth):
    return flawlens.measure(images, truth).defects.select("image", "label", *FEATURES).sort("image", "position_x")


@every_format
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_every_format_gives_the_same_table(writer, as_boxes, seed, images, tmp_path):
    labels = writers.generate(images, seed, as_boxes)
    expected = table(images, writers.coco(tmp_path / "reference", labels))
    assert len(expected) == 15
    assert_frame_equal(table(images, writer(tmp_path / "other", labels)), expected)


@pytest.mark.slow
@every_format
def test_every_format_serves_for_predictions(writer, as_boxes, images, tmp_path):
    labels = writers.generate(images, boxes=as_boxes)
    predicted = writers.scored(labels)
    predicted["part 5.png"], predicted["part 0.png"] = predicted["part 0.png"][:1], predicted["part 0.png"][1:]
    result = flawlens.explain(images, writers.voc(tmp_path / "true", labels), writer(tmp_path / "other", predicted))
    assert result.counts == {"correct": 14, "misclassified": 0, "missed": 1, "duplicate": 0, "false_alarm": 1}


@pytest.mark.slow
@every_format
def test_damaged_files_give_our_own_error(writer, as_boxes, images, tmp_path):
    source = writer(tmp_path / "labels", writers.generate(images, boxes=as_boxes, images=2))
    root = source.parent if writer is writers.yolo else source
    files = [path for path in sorted(root.rglob("*")) if path.is_file() and path.stat().st_size] or [source]
    rng, refused = random.Random(0), 0
    pieces = [b"", b"-", b"1e999", b"9" * 25, b"null", b"NaN", b"[]", b"{}", b'"x"', b"\xff\x00", b"\n", b",", b"<a>"]
    for attempt in range(60):
        path = rng.choice(files)
        sound = path.read_bytes()
        digits = [at for at, byte in enumerate(sound) if chr(byte).isdigit()]
        at = rng.choice(digits) if digits and attempt % 2 else rng.randrange(len(sound))
        path.write_bytes(sound[:at] + (rng.choice(pieces) + sound[at + rng.randrange(4) :] if attempt % 6 else b""))
        try:
            flawlens.measure(images, source, no_images=attempt % 5 == 0)
        except flawlens.InputError as error:
            refused += 1
            assert "\n" not in str(error)
        path.write_bytes(sound)
    assert refused


def test_labels_and_images_held_in_memory(labels, images, tmp_path):
    from PIL import Image

    expected = table(images, writers.coco(tmp_path, labels))
    pixels = {name: np.asarray(Image.open(images / name)) for name in labels}
    rows = [{"image": name, "label": d.label, "polygon": np.array(d.points)} for name in labels for d in labels[name]]
    for truth in (
        writers.coco_content(labels),
        rows,
        pd.DataFrame(rows),
        {name: [{"label": d.label, "mask": d.mask > 0} for d in defects] for name, defects in labels.items()},
    ):
        assert_frame_equal(table(pixels, truth), expected)
    masks = {name: writers.class_mask(defects) for name, defects in labels.items()}
    found = flawlens.measure(pixels, masks, classes=writers.CLASSES).defects
    assert_frame_equal(found.select(expected.columns).sort("image", "position_x"), expected)


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_frames_of_boxes_as_predictions(frame, boxes, images, tmp_path):
    keys = "image", "label", "x", "y", "width", "height", "confidence"
    rows = [dict(zip(keys, (name, d.label, *d.box, 0.7), strict=True)) for name in boxes for d in boxes[name]]
    result = flawlens.explain(images, writers.yolo(tmp_path, boxes), frame(rows[:-2]))
    assert (result.counts["correct"], result.counts["missed"], result.point.confidence) == (13, 2, 0.7)


def test_mmdetections_files_as_predictions(labels, images, tmp_path):
    result = flawlens.explain(images, writers.coco(tmp_path, labels), writers.mmdetection(tmp_path, labels), iou=0.99)
    assert result.counts["correct"] == 15


@pytest.mark.parametrize("never_found", writers.CLASSES)
def test_predictions_name_the_ids_of_the_truth_as_far_as_they_go(never_found, boxes, images, tmp_path):
    found = {name: [d for d in defects if d.label != never_found] for name, defects in boxes.items()}
    truth = writers.yolo(tmp_path, boxes, names=False)
    result = flawlens.explain(images, truth, writers.ultralytics_json(tmp_path, found))
    assert result.counts == {"correct": 10, "misclassified": 0, "missed": 5, "duplicate": 0, "false_alarm": 0}


def test_empty_files_do_not_hide_those_that_cannot_be_read(boxes, images, tmp_path):
    folder = writers.save(tmp_path / "found/predictions.json", []).parent
    assert flawlens.explain(images, writers.coco_content(boxes), folder).counts["missed"] == 15
    writers.save(folder / "part 0.json", [{"name": "crack", "class": 0, "confidence": 0.9}])
    with pytest.raises(flawlens.InputError, match="no boxes"):
        flawlens.explain(images, writers.coco_content(boxes), folder)


def test_a_header_alone_is_an_image_with_no_prediction(boxes, images, tmp_path):
    folder = writers.ultralytics_csv(tmp_path, boxes)
    writers.save(folder / "part 0.csv", ",name,class,confidence,box\n")
    assert flawlens.explain(images, writers.coco_content(boxes), folder).counts["missed"] == 3
