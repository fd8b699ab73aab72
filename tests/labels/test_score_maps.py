"""Score maps and scores of whole images, through the commands."""

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import flawlens
from flawlens import InputError
from flawlens.labels.formats import peaks

SIDE = 64
EIGHT = np.ones((3, 3))
#: Six sure defects, four faint ones, and ten good parts of which two have a blemish.
PEAKS = [0.9] * 6 + [0.45] * 4 + [0.6] * 2 + [0.0] * 8
AT_HALF = {"correct": 6, "misclassified": 0, "missed": 4, "duplicate": 0, "false_alarm": 2}


def bump(x, y, sigma=4.0):
    rows, columns = np.mgrid[:SIDE, :SIDE]
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))


def parts(background=0.2):
    """Images, true masks and score maps by name."""
    rng = np.random.default_rng(0)
    images, truth, maps = {}, {}, {}
    for number, peak in enumerate(PEAKS):
        name = f"part{number:02d}"
        x, y = rng.integers(8, SIDE - 8, 2)
        truth[name] = ((bump(x, y) > 0.5) & (number < 10)).astype(np.uint8) * 255
        images[name] = (rng.normal(150, 8, (SIDE, SIDE)) - truth[name] / 4).astype(np.uint8)
        noise = np.abs(cv2.GaussianBlur(rng.normal(0, 0.05, (SIDE, SIDE)), (0, 0), 2))
        maps[name] = (background + noise + max(peak - background, 0) * bump(x, y)).astype(np.float32)
    return images, truth, maps


def written(folder, arrays, suffix=".png", dtype=None):
    for name, values in arrays.items():
        path = folder / f"{name}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        stored = np.rint(values * np.iinfo(dtype).max).astype(dtype) if dtype else values
        np.save(path, stored) if suffix == ".npy" else Image.fromarray(stored).save(path)
    return folder


def naive_regions(scores, background):
    found = {}
    for row, column in sorted(np.argwhere(scores > background).tolist(), key=lambda at: -scores[at[0], at[1]]):
        numbers = ndimage.label(scores > (scores[row, column] + background) / 2, EIGHT)[0]
        around = numbers == numbers[row, column]
        if scores[around].max() == scores[row, column]:
            found[around.tobytes()] = float(scores[row, column])
    return found


@given(st.integers(0, 10**6), st.sampled_from([0.5, 1.0, 2.0]))
def test_regions_equal_a_naive_twin(seed, smoothness):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(13, 17)), smoothness)
    scores = np.rint(20 * smooth / smooth.std()).astype(np.float32)  # with ties and plateaus
    ours = {}
    for score, patch in peaks.regions(scores, background=0.0, floor=0.5, most=scores.size):
        whole = np.zeros(scores.shape, bool)
        whole[patch.y : patch.edges[3], patch.x : patch.edges[2]] = patch.mask
        ours[whole.tobytes()] = score
    assert ours == naive_regions(scores, 0.0)
    highest_first = list(ours.values())
    few = peaks.regions(scores, background=0.0, floor=0.5, most=2, always_over=25.0)
    assert [score for score, _ in few] == highest_first[:2] + [score for score in highest_first[2:] if score > 25]


@pytest.mark.parametrize("background", [0.0, 0.2])
@pytest.mark.parametrize(("suffix", "dtype"), [(".png", np.uint8), (".png", np.uint16), (".tif", None), (".npy", None)])
def test_every_kind_of_file_gives_the_same_counts(suffix, dtype, background, tmp_path):
    images, truth, maps = parts(background)
    assert flawlens.explain(images, truth, written(tmp_path, maps, suffix, dtype), confidence=0.5).counts == AT_HALF


def test_raw_distances_and_logits_keep_their_own_scale():
    images, truth, maps = parts()
    for factor, shift in ((40, 10), (20, -10)):
        raw = {name: (factor * scores + shift)[None] for name, scores in maps.items()}
        assert flawlens.explain(images, truth, raw, confidence=0.5 * factor + shift).counts == AT_HALF


@pytest.mark.parametrize("threshold", [0.215, 0.23, 0.46, 0.7])
def test_a_part_is_rejected_exactly_when_a_pixel_reaches_the_threshold(threshold):
    images, truth, maps = parts()
    sign_off = flawlens.explain(images, truth, maps, confidence=threshold).to_dict()["sign_off"]
    rejected = [scores.max() >= threshold for scores in maps.values()]
    assert sign_off["escapes"]["events"] == 10 - sum(rejected[:10])
    assert sign_off["false_rejects"]["events"] == sum(rejected[10:])


def naive_aupro(truth, maps, limit=0.3):
    regions, good = [], []
    for name, scores in maps.items():
        numbers, count = ndimage.label(truth[name], EIGHT)
        regions += [np.sort(scores[numbers == number]) for number in range(1, count + 1)]
        good.append(scores[numbers == 0])

    def share_from(values, thresholds):
        return 1 - np.searchsorted(values, thresholds) / len(values)

    thresholds = np.append(np.inf, np.unique(list(maps.values()))[::-1])
    false = share_from(np.sort(np.concatenate(good)), thresholds)
    overlap = np.mean([share_from(region, thresholds) for region in regions], axis=0)
    across = np.append(false[false < limit], limit)
    return np.trapezoid(np.append(overlap[false < limit], np.interp(limit, false, overlap)), across) / limit


@pytest.mark.parametrize("levels", [255, None])
def test_auroc_and_aupro_equal_their_references(levels):
    images, truth, maps = parts()
    rng = np.random.default_rng(1)
    maps = {
        name: (0.3 * scores + rng.uniform(0, 0.5, scores.shape)).astype(np.float32) for name, scores in maps.items()
    }
    if levels:
        maps = {name: np.rint(levels * scores).astype(np.uint8) for name, scores in maps.items()}
    summary = flawlens.explain(images, truth, maps, confidence=0.65).to_dict()
    highest = [scores.max() for scores in maps.values()]
    assert summary["image_auroc"] == pytest.approx(roc_auc_score([1] * 10 + [0] * 10, highest))
    assert summary["aupro"] == pytest.approx(naive_aupro(truth, maps), abs=1e-9 if levels else 1e-4)
    assert 0.3 < summary["aupro"] < 0.8


def by_class(truth, maps):
    """Every second defect is a scratch."""
    labelled, planes = {}, {}
    for number, name in enumerate(truth):
        labelled[name] = [{"label": ("dent", "scratch")[number % 2], "mask": truth[name]}] if truth[name].any() else []
        planes[name] = np.zeros((2, SIDE, SIDE), np.float32)
        planes[name][number % 2] = maps[name]
    return labelled, planes


@pytest.mark.parametrize(
    "layout", ["channels first", "channels last", "softmax", "softmax, background last", "folders"]
)
def test_a_map_for_each_class(layout, tmp_path):
    images, truth, maps = parts(background=0.0)
    labelled, planes = by_class(truth, maps)
    rest = {name: 1 - own.sum(axis=0, keepdims=True) for name, own in planes.items()}
    given = {
        "channels first": planes,
        "channels last": {name: np.moveaxis(own, 0, 2) for name, own in planes.items()},
        "softmax": {name: np.concatenate([rest[name], own]) for name, own in planes.items()},
        "softmax, background last": {name: np.concatenate([own, rest[name]]) for name, own in planes.items()},
        "folders": {
            f"{kind}/{name}": own[at] for name, own in planes.items() for at, kind in enumerate(["dent", "scratch"])
        },
    }[layout]
    classes = () if layout == "folders" else "dent,scratch"
    result = flawlens.explain(images, labelled, written(tmp_path, given, ".npy"), confidence=0.5, classes=classes)
    by_their_means = {"false_alarm": 0} if "softmax" in layout else {}  # only their peaks reach 0.5
    assert result.counts == AT_HALF | by_their_means
    assert set(result.predictions["predicted_label"]) == {"dent", "scratch"}


def test_small_maps_are_stretched_and_cropped_ones_are_noticed():
    images, truth, maps = parts()
    small = {name: cv2.resize(scores, (32, 24), interpolation=cv2.INTER_AREA) for name, scores in maps.items()}
    result = flawlens.explain(images, truth, small, confidence=0.5, iou=0.5)
    assert result.counts == AT_HALF
    padded = {name: np.pad(scores, ((0, SIDE), (0, 0)), mode="edge") for name, scores in maps.items()}
    wide = [{name: np.hstack([own, np.zeros_like(own)]) for name, own in side.items()} for side in (images, truth)]
    padded = {name: np.pad(scores, ((0, 0), (0, SIDE)), mode="edge") for name, scores in padded.items()}
    with pytest.raises(InputError, match="--as-is"):
        flawlens.explain(*wide, padded, confidence=0.5)


def stretched(maps):
    return {name: np.rint(255 * (own - own.min()) / np.ptp(own)).astype(np.uint8) for name, own in maps.items()}


def coloured(colour_map):
    return lambda maps: {
        name: cv2.applyColorMap((255 * own).astype(np.uint8), colour_map) for name, own in maps.items()
    }


@pytest.mark.parametrize(
    ("spoil", "confidence", "cause"),
    [
        (stretched, 0.5, "stretched on its own"),
        (coloured(cv2.COLORMAP_JET), 0.5, "coloured picture"),
        (coloured(cv2.COLORMAP_VIRIDIS), 0.5, "coloured picture"),
        (coloured(cv2.COLORMAP_HOT), 0.5, "coloured picture"),
        (coloured(cv2.COLORMAP_INFERNO), 0.5, "coloured picture"),
        (lambda maps: maps | {"part03": (255 * maps["part03"]).astype(np.uint8)}, 0.5, "on one scale"),
        (lambda maps: maps | {"part03": 255 * maps["part03"]}, 0.5, "on one scale"),
        (lambda maps: maps | {"part03": maps["part03"] * np.nan}, 0.5, "NaN"),
        (lambda maps: {name: own for name, own in maps.items() if name != "part15"}, 0.5, "no map for 1 image"),
        (lambda maps: maps, 0.1, "most of every map"),
        (lambda maps: {name: (255 * own).astype(np.uint8) for name, own in maps.items()}, 128, "no map can reach"),
        (lambda maps: {name: (4095 * own).astype(np.uint16) for name, own in maps.items()}, 0.5, "no map can reach"),
    ],
)
def test_maps_that_would_give_wrong_counts_are_refused(spoil, confidence, cause):
    images, truth, maps = parts()
    with pytest.raises(InputError, match=cause):
        flawlens.explain(images, truth, spoil(maps), confidence=confidence)


def test_compare_and_the_gates_work_on_maps():
    images, truth, maps = parts()
    blind = {name: own if number > 5 else maps["part19"] for number, (name, own) in enumerate(maps.items())}
    assert flawlens.compare(images, truth, maps, blind, confidence=0.4, fail_on_regression=True).gate_failed
    assert not flawlens.explain(images, truth, maps, confidence=0.4, max_escape=0.4).gate_failed
    assert flawlens.explain(images, truth, maps, confidence=0.5, max_escape=0.4).gate_failed


def mvtec(root):
    """Numbers start again in each folder, and the model was not run on the training images."""
    images, truth, maps = parts()
    places = [
        f"{('cut', 'hole', 'good', 'good')[number // 5]}/{number % 5 + 5 * (number > 14):03d}" for number in range(20)
    ]
    written(root / "test", dict(zip(places, images.values(), strict=True)))
    written(root / "train/good", {"000": images["part18"], "001": images["part19"]})
    written(root / "ground_truth", {f"{at}_mask": own for at, own in zip(places[:10], truth.values(), strict=False)})
    (root / "license.txt").write_text("Attribution-NonCommercial-ShareAlike 4.0 International\n\nSome terms.")
    return written(root.parent / "maps/test", dict(zip(places, maps.values(), strict=True)), ".tiff").parent


@pytest.mark.parametrize(("images", "truth"), [("test", "ground_truth"), (".", "ground_truth"), (".", ".")])
def test_mvtecs_layout(images, truth, tmp_path):
    maps = mvtec(tmp_path / "nut")
    assert flawlens.explain(tmp_path / "nut" / images, tmp_path / "nut" / truth, maps, confidence=0.5).counts == AT_HALF


@pytest.mark.parametrize("truth", ["pcb1/Data/Masks", "pcb1", "pcb1/image_anno.csv", "split_csv/1cls.csv"])
def test_visas_layout(truth, tmp_path):
    images, masks, maps = parts()
    root = tmp_path / "VisA"
    places = [f"Anomaly/{number:03d}" for number in range(10)] + [f"Normal/{number:04d}" for number in range(10)]
    written(root / "pcb1/Data/Images", dict(zip(places, images.values(), strict=True)), ".JPG")
    written(
        root / "pcb1/Data/Masks",
        {at: own // 255 * (1 + len(at) % 2) for at, own in zip(places[:10], masks.values(), strict=False)},
    )
    table = pl.DataFrame(
        {
            "image": [f"pcb1/Data/Images/{at}.JPG" for at in places],
            "label": ["anomaly"] * 10 + ["normal"] * 10,
            "mask": [f"pcb1/Data/Masks/{at}.png" for at in places[:10]] + [None] * 10,
        }
    )
    table.write_csv(root / "pcb1/image_anno.csv")
    written(root / "pcb1/Data/Images", {"Normal/0010": images["part19"]} if "split" in truth else {}, ".JPG")
    trained_on = pl.DataFrame({"image": ["pcb1/Data/Images/Normal/0010.JPG"], "label": ["normal"], "split": ["train"]})
    (root / "split_csv").mkdir()
    pl.concat([trained_on, table.with_columns(split=pl.lit("test"))], how="diagonal").write_csv(
        root / "split_csv/1cls.csv"
    )
    folder = written(tmp_path / "maps", dict(zip(places, maps.values(), strict=True)), ".npy")
    assert flawlens.explain(root / "pcb1", root / truth, folder, confidence=0.5).counts == AT_HALF


def score_table(column="anomaly_score"):
    return pl.DataFrame({"image": [f"part{number:02d}.png" for number in range(20)], column: PEAKS})


@pytest.mark.parametrize("truth", ["masks", "names", "numbers", "folders"])
def test_a_score_for_each_image_gives_a_sign_off(truth, tmp_path):
    images, masks, _ = parts()
    table = score_table().with_columns(label=pl.Series(["bad"] * 10 + ["good"] * 10))
    table.write_csv(tmp_path / "scores.csv")
    folder = written(
        tmp_path / "images", {f"{kind}/{name}": images[name] for kind, name in zip(table["label"], images, strict=True)}
    )
    given = {
        "masks": masks,
        "names": tmp_path / "scores.csv",
        "numbers": table.select("image", gt_label=(pl.col("label") == "bad").cast(int)),
        "folders": folder,
    }[truth]
    result = flawlens.explain(folder, given, tmp_path / "scores.csv", confidence=0.5, out=tmp_path / "out")
    summary = result.to_dict()
    assert result.counts == AT_HALF
    assert (summary["sign_off"]["escapes"]["events"], summary["sign_off"]["false_rejects"]["events"]) == (4, 2)
    assert summary["image_auroc"] == pytest.approx(roc_auc_score([1] * 10 + [0] * 10, PEAKS))
    assert list(summary["targets"]) == ["missed"]
    assert summary["aupro"] is None
    assert not any(summary["average_precision"].values())


def test_scores_by_name_and_without_images():
    _, masks, _ = parts()
    scores = dict(zip(masks, PEAKS, strict=True))
    assert flawlens.explain(None, masks, scores, confidence=0.5, no_images=True).counts == AT_HALF


def test_scores_of_bad_parts_alone_cannot_pass_a_gate():
    _, masks, _ = parts()
    bad = dict(list(masks.items())[:10])
    assert flawlens.explain(
        None, bad, dict.fromkeys(bad, 0.9), no_images=True, confidence=0.5, max_escape=0.6
    ).gate_failed


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (score_table().with_columns(anomaly_score=1 - pl.col("anomaly_score")), "good images score higher"),
        (score_table()[:-1], "no score for 1 image"),
        (score_table().with_columns(pl.col("anomaly_score").replace(0.6, None)), "is empty in 2 rows"),
        (score_table("a").with_columns(b=0.5), "any of a and b"),
        (
            score_table("confidence").with_columns(
                label=pl.when(pl.col("confidence") > 0.5).then(pl.lit("bad")).otherwise(pl.lit("good")),
                confidence=pl.max_horizontal("confidence", 1 - pl.col("confidence")),
            ),
            "how sure each verdict is",
        ),
    ],
)
def test_scores_that_would_give_wrong_counts_are_refused(table, cause):
    images, masks, _ = parts()
    with pytest.raises(InputError, match=cause):
        flawlens.explain(images, masks, table, confidence=0.5)


def test_grey_maps_with_a_palette_each_keep_their_scores(tmp_path):
    images, truth, maps = parts()
    for name, scores in maps.items():
        greys, numbers = np.unique(np.rint(255 * scores).astype(np.uint8), return_inverse=True)
        picture = Image.fromarray(numbers.reshape(scores.shape).astype(np.uint8))
        picture.putpalette(greys.repeat(3).tobytes())
        picture.save(tmp_path / f"{name}.png")
    assert flawlens.explain(images, truth, tmp_path, confidence=0.5).counts == AT_HALF
