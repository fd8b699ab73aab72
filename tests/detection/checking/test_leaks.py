import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks import checking
from flawlens.imaging import lookalikes
from flawlens.simulation.parts import Camera


def surfaces(size):
    rng = np.random.default_rng(0)
    return [cv2.resize(rng.uniform(60, 180, (24, 30)), (200, 160)).astype(np.uint8) for _ in range(size)]


def named(pictures, prefix=""):
    return {f"{prefix}{at}.png": pixels for at, pixels in enumerate(pictures)}


def pairs(result):
    return sorted(result.leaks.select("image", "other").rows())


def test_every_kind_of_copy_is_found_and_no_other_image():
    pictures, rng = surfaces(30), np.random.default_rng(1)
    copies = [checking.change(pixels, kind, rng) for pixels, kind in zip(pictures, checking.CHANGES, strict=False)]
    result = flawlens.check(named(pictures[:20], "train/") | named(copies + pictures[20:], "val/"))
    assert pairs(result) == [(f"val/{at}.png", f"train/{at}.png") for at in range(len(copies))]
    assert result.to_html().count("<img") >= 12


def test_a_part_of_the_same_design_with_another_defect_is_no_copy():
    board = np.where(surfaces(1)[0] > 120, 255, 0).astype(np.uint8)
    flawed = board.copy()
    flawed[60:66, 80:86] ^= 255
    assert pairs(flawlens.check({"flawed.png": flawed, "copy.png": board}, train=named([board]))) == [
        ("copy.png", "0.png")
    ]


def test_under_a_fixed_camera_only_the_copy_is_accused():
    camera, rng = Camera(), np.random.default_rng(2)
    parts = [camera.photograph(rng, 0, rng.uniform(0.8, 1)).pixels for _ in range(18)]
    tested = named(parts[14:]) | {"copy.png": parts[3][:, ::-1] // 2}
    assert pairs(flawlens.check(tested, train=named(parts[:14]))) == [("copy.png", "3.png")]


def test_splits_from_the_metadata_and_copies_by_name():
    names = ["a_jpg.rf.1f.jpg", "b_jpg.rf.2e.jpg", "a_jpg.rf.3d.jpg", "c.jpg"]
    truth = [{"image": name, "label": "dent", "box": [1, 1, 20, 20]} for name in names]
    table = pl.DataFrame({"image": names, "split": ["train", "train", "Validation", "test"]})
    assert pairs(flawlens.check(truth=truth, metadata=table, no_images=True)) == [(names[2], names[0])]


@pytest.mark.parametrize("images", ["images", "images/val"])
def test_check_and_explain_follow_a_yolo_set_to_its_training_images(tmp_path, images):
    pictures = surfaces(12)
    for split, own in (("train", pictures[:8]), ("val", [pictures[2][::-1], *pictures[8:]])):
        (tmp_path / "images" / split).mkdir(parents=True)
        (tmp_path / "labels" / split).mkdir(parents=True)
        for at, pixels in enumerate(own):
            cv2.imwrite(str(tmp_path / f"images/{split}/{split}{at}.png"), pixels)
            (tmp_path / f"labels/{split}/{split}{at}.txt").write_text("0 0.5 0.5 0.2 0.25")
    (tmp_path / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [dent]")
    found = [{"image": f"val{at}.png", "label": "dent", "box": [80, 60, 40, 40]} for at in range(5)]
    given = tmp_path / images, tmp_path / "data.yaml", found
    [(image, other)] = pairs(flawlens.check(*given))
    assert (image.removeprefix("val/"), other) == ("val0.png", "train/train2.png")
    warning = flawlens.explain(*given).account.notes[0]
    assert warning.warning
    assert warning.text.startswith("1 of 5 test images (20%) is a copy")


def test_a_large_set_is_searched_in_cells(monkeypatch):
    compared, highest = [], lookalikes._highest
    monkeypatch.setattr(
        lookalikes, "_highest", lambda rows, most: compared.append(rows.shape[1]) or highest(rows, most)
    )
    training = np.random.default_rng(3).integers(-100, 100, (3000, lookalikes.SIDE**2), dtype=np.int8)
    views = lookalikes.FLIPS_AND_TURNS
    tested = np.array([lookalikes.turned(training[at], views[at % 8]) for at in range(64)])
    assert lookalikes.nearest(tested, training, views, 4).image[:, 0].tolist() == list(range(64))
    assert max(compared) < len(training) / 4


@pytest.mark.slow
def test_no_washer_is_taken_for_another(data):
    washers = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted((data / "washers/images").iterdir())]
    tested = named(washers[1::2]) | {"copy.png": cv2.resize(np.rot90(washers[4]), None, fx=0.5, fy=0.5)}
    assert pairs(flawlens.check(tested, train=named(washers[::2]))) == [("copy.png", "2.png")]


def test_views_that_share_their_waves_give_the_outlines_of_their_own():
    fingerprints = np.random.default_rng(4).integers(-100, 100, (2, lookalikes.SIDE**2), dtype=np.int8)
    naive = [fingerprint @ lookalikes._waves(view) for fingerprint in fingerprints for view in lookalikes.EDITS]
    np.testing.assert_allclose(lookalikes._Outliner(lookalikes.EDITS).outlines(fingerprints), naive, atol=0.1)


def test_a_folder_is_not_compared_with_itself(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), surfaces(1)[0])
    with pytest.raises(flawlens.InputError, match="--train holds all of IMAGES"):
        flawlens.check(tmp_path, train=tmp_path)
