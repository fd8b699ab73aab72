"""What detectors' libraries hand to a notebook, as small look-alikes."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

import flawlens
from flawlens import InputError
from tests import writers
from tests.writers import CLASSES, HEIGHT, WIDTH


class Tensor:
    """Like a tensor on a GPU and with gradients, it gives its values only once it has left both."""

    def __init__(self, values, ties=frozenset({"gradients", "device"})):
        self._values = np.asarray(values)
        self._ties = ties
        self.shape = self._values.shape

    def detach(self):
        return Tensor(self._values, self._ties - {"gradients"})

    def cpu(self):
        return Tensor(self._values, self._ties - {"device"})

    def numpy(self):
        if self._ties:
            raise RuntimeError(f"still tied to {self._ties}")
        return self._values

    __array__ = numpy

    def __len__(self):
        return len(self._values)

    def __getitem__(self, index):
        return Tensor(self._values[index], self._ties)


def xyxy(defects):
    return np.reshape([[x, y, x + width, y + height] for x, y, width, height in (d.box for d in defects)], (-1, 4))


def ids(defects):
    return np.array([CLASSES.index(defect.label) for defect in defects], dtype=int)


def stack(defects):
    return np.reshape([defect.mask for defect in defects], (-1, HEIGHT, WIDTH))


def results(defects, path="image0.jpg"):
    boxes = SimpleNamespace(
        xyxy=Tensor(xyxy(defects)), cls=Tensor(ids(defects) * 1.0), conf=Tensor([0.9] * len(defects))
    )
    padded = np.pad(stack(defects), ((0, 0), (20, 20), (0, 0)))
    masks = SimpleNamespace(data=Tensor(padded)) if defects else None
    names = dict(enumerate(CLASSES))
    return SimpleNamespace(boxes=boxes, masks=masks, obb=None, names=names, path=path, orig_shape=(HEIGHT, WIDTH))


def torchvision(defects):
    return {
        "boxes": Tensor(xyxy(defects)),
        "labels": Tensor(ids(defects) + 1),
        "scores": Tensor([0.9] * len(defects)),
        "masks": Tensor(stack(defects)[:, None] * 0.8 + 0.1),
    }


def supervision(defects):
    return SimpleNamespace(
        xyxy=xyxy(defects),
        class_id=ids(defects) + 7,
        confidence=np.full(len(defects), 0.9),
        mask=stack(defects) > 0,
        data={"class_name": np.array([defect.label for defect in defects])},
    )


def rows_of_tensors(defects):
    return [{"label": defect.label, "mask": Tensor(defect.mask), "score": Tensor(0.9)} for defect in defects]


KINDS = {
    "results": results,
    "list of one": lambda defects: [results(defects)],
    "torchvision": torchvision,
    "supervision": supervision,
    "summary": writers.summary,
    "polars": lambda defects: pl.DataFrame(writers.summary(defects)),
    "pandas": lambda defects: pd.DataFrame(writers.summary(defects, shares=True)),
    "rows": rows_of_tensors,
}


def assert_perfect(images, labels, predictions):
    result = flawlens.explain(images, writers.coco_content(labels), predictions, iou=0.99)
    assert result.counts == {"correct": 15, "misclassified": 0, "missed": 0, "duplicate": 0, "false_alarm": 0}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_objects_by_name_and_in_the_order_of_the_images(kind, labels, images):
    assert_perfect(images, labels, {name: kind(defects) for name, defects in labels.items()})
    listed = [kind(defects) for defects in labels.values()]
    pixels = {name: np.asarray(Image.open(images / name)) for name in labels}
    assert_perfect(pixels, labels, listed)
    with pytest.raises(InputError, match="a dict from the images' names"):
        assert_perfect(images, labels, listed)
    with pytest.raises(InputError, match="5 items for 6 images"):
        assert_perfect(pixels, labels, listed[1:])


def test_a_stream_of_results_goes_by_their_paths(labels, images):
    assert_perfect(images, labels, (results(labels[name], str(images / name)) for name in reversed(labels)))


def test_torchvisions_outputs_by_cocos_ids(labels, images):
    assert_perfect(images, labels, {at: torchvision(defects) for at, defects in enumerate(labels.values())})


def test_frames_of_results_with_a_column_of_images(labels, images):
    rows = [row | {"image": name} for name, defects in labels.items() for row in writers.summary(defects)]
    for frame in (pl.DataFrame(rows), pl.LazyFrame(rows), pd.DataFrame(rows)):
        assert_perfect(images, labels, frame)


def measure(found):
    return flawlens.measure({"a": np.zeros((HEIGHT, WIDTH), np.uint8)}, {"a": found}).defects


def test_small_masks_are_enlarged_with_their_holes():
    found = results([writers.Defect("dent", [[40, 20], [80, 20], [80, 60], [40, 60]])])
    small = np.zeros((1, 80, 80))
    small[0, 20:40, 20:40] = 1
    small[0, 25:35, 25:35] = 0
    found.masks.data = Tensor(small)
    assert measure(found).select("x", "y", "width", "height", "size").rows() == [(40, 20, 40, 40, 1200)]


def test_turned_boxes_and_other_formats_of_box():
    diamond = [[[50, 10], [80, 40], [60, 60], [30, 30]]]
    turned = SimpleNamespace(xyxyxyxy=Tensor(diamond), cls=Tensor([0]), conf=Tensor([0.9]))
    for found in (
        SimpleNamespace(boxes=None, obb=turned, names=["dent"]),
        SimpleNamespace(xyxy=np.array([[30, 10, 80, 60]]), class_id=None, data={"xyxyxyxy": np.array(diamond)}),
    ):
        assert measure(found)["size"].to_list() == [pytest.approx(1200, rel=0.02)]
    centred = Tensor([[80, 55, 40, 10]])
    centred.format = SimpleNamespace(name="CXCYWH")
    assert measure({"boxes": centred}).select("x", "y", "width", "height").rows() == [(60, 50, 40, 10)]


@pytest.mark.parametrize(
    "given",
    [
        5,
        object(),
        b"text",
        np.zeros((3, 4)),
        [1, 2],
        [None],
        [np.zeros((3, 6))],
        {"a": None},
        {"a": 5},
        {"a": {"b": 1}},
        {"a": [[1, 2, 3, 4]]},
        {"a": [{"points": 3}]},
        [{"b": object()}],
        [{"b": 1}],
        {1, 2},
    ],
    ids=range(15),
)
def test_anything_else_is_told_what_is_taken(given):
    with pytest.raises(InputError, match=r"cannot be read as labels\. Give .* Ultralytics Results"):
        flawlens.measure(truth=given, no_images=True)


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        (SimpleNamespace(boxes=None, names={0: "ok"}, probs=[1.0]), "no detector"),
        ({"boxes": np.zeros((2, 4)), "labels": [1]}, "differ in length"),
        ({"boxes": np.zeros((2, 5))}, "5 numbers"),
    ],
)
def test_objects_that_hold_no_sound_detections(found, cause):
    with pytest.raises(InputError, match=cause):
        measure(found)
