import pickle
import shlex

import cv2
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import flawlens
from flawlens import InputError, cli
from flawlens.imaging.steps import warps
from flawlens.imaging.steps.chain import STEPS, Chain
from flawlens.imaging.steps.filters import FILTERS
from tests import writers
from tests.conftest import notes

SHAPE = "label", "x", "y", "width", "height", "size", "edge_count"


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def apply(steps, pixels):
    return Chain(steps.split(",")).apply(pixels, [])[0]


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("channels", [(), (3,)])
def test_every_filter_keeps_the_frame(name, channels):
    pixels = np.random.default_rng(0).integers(80, 100, (41, 50, *channels), dtype=np.uint8)
    pixels += np.uint8([0, 20, 40] if channels else 0)
    pixels[:, ::4] += 50
    before, after = pixels.copy(), apply(name, pixels)
    assert (after.dtype, after.shape[:2]) == (np.uint8, (41, 50))
    assert np.array_equal(pixels, before)
    assert np.array_equal(after, before) == (not channels and name in ("grey", "normalise_colour"))


def test_restoring_steps_restore():
    rng = np.random.default_rng(0)
    clean = np.full((96, 128), 90, np.uint8)
    cv2.circle(clean, (60, 50), 25, 170, -1)
    stripes = 20 * np.sin(2 * np.pi * np.arange(128) * 20 / 128)
    spoilt = {
        "denoise": clean + rng.normal(0, 6, clean.shape),
        "median": np.where(rng.random(clean.shape) < 0.03, 255, clean),
        "notch": clean + stripes,
        "deblur": cv2.GaussianBlur(clean, (0, 0), 1.5),
        f"level:mean={clean.mean()}": clean * 0.6,
    }
    for step, pixels in spoilt.items():
        pixels = np.rint(pixels).astype(np.uint8)
        assert cv2.norm(apply(step, pixels), clean) < 0.85 * cv2.norm(pixels, clean), step
    cast = (np.dstack([clean] * 3) * [0.7, 1, 1.3]).astype(np.uint8)
    assert np.ptp(apply("normalize-color", cast), axis=2).max() <= 2
    assert np.ptp(apply("stretch", clean)) == 255


@pytest.mark.parametrize("writer", [writers.coco, writers.yolo, writers.masks_by_id])
def test_labels_stay_right_and_originals_untouched(writer, labels, images, tmp_path):
    truth, out = writer(tmp_path / "given", labels), tmp_path / "out"
    before = content(tmp_path)
    flawlens.prepare(images, "grey,clahe:clip=3", truth=truth, out=out)
    assert {path: data for path, data in content(tmp_path).items() if out not in path.parents} == before
    expected = flawlens.measure(images, truth).defects.select(SHAPE)
    for written in ["truth.json", "labels"][: 1 + (writer is writers.yolo)]:
        after = flawlens.measure(out / "images", out / written).defects
        assert_frame_equal(after.select(SHAPE), expected)
        assert after["saturation_mean"].max() == 0


def painted(folder, labels):
    """Pictures in which the defects, and nothing else, are white."""
    for name, defects in labels.items():
        cv2.imwrite(str(folder / name), np.where(writers.class_mask(defects), 255, 0).astype(np.uint8))


@pytest.mark.parametrize("writer", [writers.coco, writers.coco_compressed_rle])
def test_labels_follow_a_perspective(writer, labels, images, tmp_path):
    painted(images, labels)
    steps = "perspective:corners=-10/0/170/-15/165/135/0/120:width=400:height=300"
    flawlens.prepare(images, steps, truth=writer(tmp_path, labels), out=tmp_path / "out")
    table = flawlens.measure(tmp_path / "out/images", tmp_path / "out/truth.json").defects
    assert len(table) == 15
    assert table["brightness_mean"].min() > 240
    assert table["background_brightness_mean"].max() < 10


def test_a_crop_follows_the_part_and_names_what_it_loses(tmp_path):
    rng = np.random.default_rng(0)
    part, pictures, truth = rng.integers(0, 200, (40, 50), dtype=np.uint8), {}, []
    cv2.imwrite(str(tmp_path / "part.png"), part)
    for name, (x, y) in {"a": (30, 20), "../b": (60, 45), "empty": (0, 0)}.items():
        pictures[name] = rng.integers(0, 9, (100, 120), dtype=np.uint8)
        if x:
            pictures[name][y : y + 40, x : x + 50] = part
        truth += [{"image": name, "label": "x", "box": box} for box in ([x + 5, y + 6, 7, 8], [1, 90, 5, 5])]
    result = flawlens.prepare(
        pictures, f"crop:template={tmp_path / 'part.png'}:margin=2", truth=truth, out=tmp_path / "out"
    )
    table = flawlens.measure(tmp_path / "out/images", tmp_path / "out/truth.json").defects
    assert table.select("image", "x", "y", "size").rows() == [("a.png", 7, 8, 56), ("b.png", 7, 8, 56)]
    assert "1 image in which the template was not found, left out: empty" in notes(result)
    assert "2 defects no longer in the picture" in notes(result)


@pytest.mark.slow
def test_lens_correction_straightens_the_board_and_moves_labels_with_it(data):
    folder = data / "chessboard"
    text = (folder / "left_intrinsics.yml").read_text().partition("camera_matrix")[2]
    published = np.array(text[text.index("[") + 1 : text.index("]")].split(",")[:9], dtype=float).reshape(3, 3)
    assert np.allclose(warps.calibrate_lens(str(folder / "left*.jpg"), 9, 6)[0], published, rtol=0.015)
    pixels = cv2.imread(str(folder / "left03.jpg"), cv2.IMREAD_GRAYSCALE)
    warp = warps.undistort(str(folder / "left*.jpg"))(pixels)
    bent, straight = (
        cv2.findChessboardCornersSB(p, (9, 6))[1].reshape(-1, 2) for p in (pixels, warp.pixels(pixels, cv2.INTER_CUBIC))
    )

    def bow(corners):
        return max(np.linalg.svd(row - row.mean(axis=0))[1][1] for row in corners.reshape(6, 9, 2))

    assert bow(straight) < 0.2 * bow(bent)
    assert np.abs(warp.points(bent.astype(float)) - straight).max() < 0.5


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("polish", "no step 'polish'"),
        ("clahe:gain=2", "clahe:clip=2:tiles=8"),
        ("median:size=4", "odd"),
        ("blur:sigma=wide", "wide"),
        ("crop", r"crop:template=\.\.\."),
        ("crop:template=absent.png", "absent.png"),
        ("perspective:corners=0/0/9/9", "eight numbers"),
        ("undistort:chessboard=absent", "in 0 of its pictures"),
    ],
)
def test_mistakes_in_steps_are_named(steps, cause, labels, images, tmp_path):
    with pytest.raises(InputError, match=cause):
        flawlens.prepare(images, steps, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_only_its_own_output_is_replaced(labels, images, tmp_path):
    for out, cause in ((tmp_path, "would replace this input"), (images / "new", "never written to")):
        with pytest.raises(InputError, match=cause):
            flawlens.prepare(images, "grey", out=out)
    out = tmp_path / "out"
    flawlens.prepare(images, "grey", truth=writers.coco_content(labels), out=out)
    with pytest.raises(InputError, match="would replace this input"):
        flawlens.prepare(out / "images", "blur", out=out)
    with pytest.raises(InputError, match=r"images/mine\.txt, which flawlens did not write"):
        flawlens.prepare(images, "blur", out=writers.save(out / "images/mine.txt", "mine").parents[1])
    (out / "images/mine.txt").unlink()
    flawlens.prepare(images, "blur", out=out)
    assert sorted(path.name for path in out.iterdir()) == [".flawlens-results", "images", "summary.json"]


def test_the_help_lists_every_step_and_a_chain_travels():
    assert all(name in flawlens.prepare.__doc__ for name in STEPS)
    assert pickle.loads(pickle.dumps(Chain(["erode:size=5"]))).texts == ["erode:size=5"]


@pytest.mark.slow
def test_a_findings_command_runs_and_its_images_are_listed(demo, tmp_path, monkeypatch):
    result, out = demo
    monkeypatch.chdir(tmp_path)
    files = {"TRAINING_IMAGES": out / "demo-data/images", "TRAINING_LABELS": out / "demo-data/truth.json"}
    command = next(line for finding in result.findings for line in finding.commands)
    assert cli.main([str(files.get(word, word)) for word in shlex.split(command)[1:]]) == 0
    (prepared,) = tmp_path.iterdir()
    again = flawlens.explain(
        prepared / "images", prepared / "truth.json", out / "demo-data/predictions.json", confidence=0.25
    )
    assert again.counts == result.counts
    first = pl.read_csv(out / "slices.csv").filter(finding=1)
    assert (first["rows"].sum(), first["failures"].sum()) == (
        result.findings[0].inside.rows,
        result.findings[0].inside.events,
    )
