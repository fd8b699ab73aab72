import cv2
import numpy as np
import polars as pl
import pytest

import flawlens


def plates(prefix, widths, brightness=None):
    """A dent of each width, each on its own plate."""
    rng = np.random.default_rng(len(widths))
    images, truth = {}, []
    for at, width in enumerate(widths):
        name, (x, y) = f"{prefix}{at}.png", rng.integers(4, 30, 2).tolist()
        images[name] = rng.normal(brightness[at] if brightness else 150, 4, (64, 64)).astype(np.uint8)
        images[name][y : y + 12, x : x + width] //= 2
        truth.append({"image": name, "label": "dent", "box": [x, y, width, 12]})
    return images, truth


@pytest.fixture(scope="module")
def judged():
    images, truth = plates("judged", [6 + at % 24 for at in range(96)])
    return images, truth, [row | {"confidence": 0.9} for row in truth if row["box"][2] > 13]


def test_a_labelled_pool_tells_how_rare_the_slice_is(judged, tmp_path):
    images, truth = plates("pool", [11, 6, *[24] * 28])
    result = flawlens.explain(*judged, pool=images, pool_truth=truth, out=tmp_path)
    assert pl.read_csv(tmp_path / "pool.csv").select("finding", "image").rows() == [(1, "pool1.png"), (1, "pool0.png")]
    [first] = result.to_dict()["pool"]["findings"]
    assert (first["fitting"], first["rows"], first["rare"]) == (2, 30, True)
    assert first["judged_share"] == pytest.approx(1 / 3)
    assert [tile.image for tile in result.galleries["pool 1"].tiles] == ["pool1.png", "pool0.png"]


def test_predictions_stand_in_for_the_labels_of_an_unlabelled_pool(judged):
    images, truth = plates("pool", [24, 8, 20])
    result = flawlens.explain(*judged, pool=images, pool_predictions=[row | {"confidence": 0.3} for row in truth])
    assert result.pool.select("image", "basis").rows() == [("pool1.png", "predictions")]
    assert "cannot be applied without regions" in repr(flawlens.explain(*judged, pool=images))


def test_a_finding_about_the_light_needs_no_regions():
    brightness = [60 + at * 37 % 140 for at in range(96)]
    images, truth = plates("judged", [20] * 96, brightness)
    for row in truth:  # the dents themselves are all alike
        x, y, width, height = row["box"]
        images[row["image"]][y : y + height, x : x + width] = 10 + 20 * (x % 12)
    found = [row for row, level in zip(truth, brightness, strict=True) if level > 100]
    pool, _ = plates("pool", [1] * 3, [170, 85, 65])
    result = flawlens.explain(images, truth, found, pool=pool)
    assert result.pool["image"].to_list() == ["pool2.png", "pool1.png"]
    assert len(result.galleries["pool 1"]) == 2


def test_the_train_split_brings_its_labels_and_the_judged_images_stay_out(judged, tmp_path):
    training, trained = plates("pool", [7, 25, 25])
    for split, images in (("val", judged[0]), ("train", training)):
        (tmp_path / split).mkdir()
        for name, pixels in images.items():
            cv2.imwrite(str(tmp_path / split / name), pixels)
    labels = tmp_path / "labels.csv"
    rows = [
        (f"{split}/{row['image']}", "dent", *row["box"])
        for split, own in (("val", judged[1]), ("train", trained))
        for row in own
    ]
    pl.DataFrame(rows, ["image", "label", "x", "y", "width", "height"], orient="row").write_csv(labels)
    result = flawlens.explain(tmp_path, labels, judged[2], pool=tmp_path)
    assert result.pool.select("image", "basis").rows() == [("train/pool0.png", "labels")]
    with pytest.raises(flawlens.InputError, match="only the images that were judged"):
        flawlens.explain(tmp_path, labels, judged[2], pool=tmp_path / "val")
