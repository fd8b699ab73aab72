import json
import threading

import cv2
import numpy as np
import polars as pl
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from flawlens.imaging import repeat_shots
from flawlens.runtime.arrays import encode
from flawlens.simulation.parts import HEIGHT, KINDS, WIDTH, Camera

NO_LABELS = np.zeros((0, 5))


def infer(pictures, labels=None):
    looks = np.array([repeat_shots.fingerprint(pixels) for pixels in pictures])
    return repeat_shots.infer(
        [f"{at}.png" for at in range(len(looks))], looks, labels or [NO_LABELS] * len(looks)
    ).tolist()


def exposed(rng, pixels):
    """Another shot of the same thing."""
    return (
        (pixels * rng.uniform(0.6, 1.2) + rng.normal(0, 1.5, pixels.shape[:2])[..., None]).clip(0, 255).astype(np.uint8)
    )


def boxes(part):
    rows = [(list(KINDS).index(kind), *cv2.boundingRect(mask)) for kind, mask in part.defects]
    return np.array([(k, x / WIDTH, y / HEIGHT, (x + w) / WIDTH, (y + h) / HEIGHT) for k, x, y, w, h in rows]).reshape(
        -1, 5
    )


@pytest.fixture(scope="module")
def parts():
    rng, camera = np.random.default_rng(0), Camera()
    return [camera.photograph(rng, at % 4, rng.uniform(0.8, 1)) for at in range(80)]


def test_connecting_equals_scipy():
    links = np.random.default_rng(0).integers(200, size=(120, 2))
    _, expected = connected_components(coo_array((np.ones(120), links.T), (200, 200)), directed=False)
    assert repeat_shots.connect(200, links.tolist()).tolist() == encode(expected).tolist()


def test_roboflows_copies_join_by_name():
    names = ["train/a_jpg.rf.0f3a.jpg", "train/a_1_jpg.rf.77.jpg", "valid/a_jpg.rf.c4e1.jpg", "x/b.png", "y/b.png"]
    names += ["a_JPG_jpg.rf.9.jpg", "a"]
    assert repeat_shots.infer(names, None, [NO_LABELS] * 7).tolist() == [0, 1, 0, 2, 3, 0, 4]


def test_without_pixels_near_identical_labels_join_unless_they_are_usual():
    labels = [[0, 0.1, 0.1, 0.2, 0.2], [0, 0.1, 0.1, 0.2, 0.21], [1, 0.1, 0.1, 0.2, 0.2], *[[0, 0, 0, 1, 1]] * 20]
    assert repeat_shots.infer(list(map(str, range(23))), None, np.array(labels)[:, None]).tolist() == [0, *range(22)]


@pytest.mark.parametrize(
    ("things", "shots"), [(1, 1), (2, 1), (3, 1), (6, 1), (40, 1), (2, 6), (10, 6), (12, 14), (30, 6)]
)
def test_repeats_under_other_exposures_join_and_nothing_else(things, shots):
    rng = np.random.default_rng(1)
    surfaces = [cv2.resize(rng.uniform(60, 180, (30, 30)), (120, 100))[..., None] for _ in range(things)]
    thing = rng.permutation(np.repeat(np.arange(things), shots))
    assert infer([exposed(rng, surfaces[at])[..., 0] for at in thing]) == encode(thing).tolist()


@pytest.mark.parametrize("size", [2, 3, 5, 12, 30, 80])
def test_different_parts_under_a_fixed_camera_stay_apart(parts, size):
    assert infer([part.pixels for part in parts[:size]], [boxes(part) for part in parts[:size]]) == list(range(size))


@pytest.mark.parametrize(("things", "shots"), [(8, 3), (8, 6), (30, 3)])
def test_repeats_under_a_fixed_camera_join(parts, things, shots):
    rng, shown = np.random.default_rng(2), [part for part in parts[:things] for _ in range(shots)]
    found = infer([exposed(rng, part.pixels) for part in shown], [boxes(part) for part in shown])
    assert found == np.repeat(np.arange(things), shots).tolist()


def test_most_shots_of_one_real_tile_join_and_few_tiles_merge(data):
    truth, metadata = json.loads((data / "tiles/truth.json").read_bytes()), pl.read_csv(data / "tiles/metadata.csv")
    labels = {image["id"]: NO_LABELS for image in truth["images"]}
    sizes = {image["id"]: (1, *(image["width"], image["height"]) * 2) for image in truth["images"]}
    for defect in truth["annotations"]:
        at, (x, y, width, height) = defect["image_id"], defect["bbox"]
        row = np.divide((defect["category_id"], x, y, x + width, y + height), sizes[at])
        labels[at] = np.vstack([labels[at], row])
    names = [image["file_name"] for image in truth["images"]]
    pictures = (cv2.imread(str(data / "tiles/images" / name), cv2.IMREAD_GRAYSCALE) for name in names)
    found, tile = np.array(infer(pictures, list(labels.values()))), dict(metadata.select("image", "tile").rows())
    true = encode(tile[name] for name in names)
    joined, repeats = (np.triu(group[:, None] == group, 1) for group in (found, true))
    assert joined[repeats].mean() > 0.8
    assert repeats[joined].mean() > 0.9


def test_blank_images_stay_apart():
    assert infer([np.full((50, 50), 90, dtype=np.uint8)] * 5) == list(range(5))


def test_one_worker_searches_on_one_thread(monkeypatch):
    used = set()
    monkeypatch.setattr(repeat_shots, "_turned_copies", noting_thread(repeat_shots._turned_copies, used))
    monkeypatch.setattr(repeat_shots, "_same", noting_thread(repeat_shots._same, used))
    looks = np.random.default_rng(0).integers(-100, 100, (300, 1600)).astype(np.int8)
    assert repeat_shots.infer(list(map(str, range(300))), looks, workers=1).tolist() == list(range(300))
    assert len(used) == 1


def noting_thread(function, used):
    def noted(*given):
        used.add(threading.get_ident())
        return function(*given)

    return noted


def test_a_large_set_finds_its_repeats_without_comparing_all_pairs(monkeypatch):
    rng, sizes, same = np.random.default_rng(3), [], repeat_shots._same
    monkeypatch.setattr(repeat_shots, "_same", lambda looks, labels: sizes.append(len(labels)) or same(looks, labels))
    thing = rng.permutation(np.arange(4200) // 2)
    looks = (rng.integers(-100, 100, (2100, 1600))[thing] + rng.integers(-9, 10, (4200, 1600))).astype(np.int8)
    found = repeat_shots.infer(list(map(str, range(4200))), looks, [NO_LABELS] * 4200)
    assert max(sizes) <= 2048
    assert sum(size**2 for size in sizes) < 0.7 * 4200**2
    assert len(set(zip(found, thing, strict=True))) == found.max() + 1  # no group holds two things
    assert found.max() < 1.05 * 2100


def test_flipped_and_turned_copies_join():
    rng = np.random.default_rng(4)
    surfaces = [cv2.resize(rng.uniform(60, 180, (30, 30)), (120, 100))[..., None] for _ in range(20)]
    copies = [np.rot90(surface, at)[:, :: 1 if at < 4 else -1] for at, surface in enumerate(surfaces[:8])]
    assert infer([exposed(rng, pixels)[..., 0].copy() for pixels in surfaces + copies]) == [*range(20), *range(8)]


@pytest.mark.slow
def test_washers_that_differ_only_in_pose_stay_apart_and_their_copies_join(data):
    washers = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted((data / "washers/images").iterdir())]
    assert infer(washers) == list(range(45))
    copies = [cv2.imdecode(cv2.imencode(".jpg", pixels)[1], cv2.IMREAD_GRAYSCALE) for pixels in washers[:10]]
    assert infer(washers + copies) == [*range(45), *range(10)]
