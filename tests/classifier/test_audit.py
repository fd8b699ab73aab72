import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import polars as pl
import pytest

import flawlens
from flawlens import cli
from flawlens.errors import InputError
from flawlens.simulation.plates import produce
from tests import networks
from tests.conftest import notes, optional
from tests.networks import layer

STATED = {"classes": "OK,NOK", "mean": 0, "std": 1}
IMAGENET = {"classes": "OK,NOK", "mean": "0.485,0.456,0.406", "std": "0.229,0.224,0.225"}


@pytest.fixture(scope="module")
def plates(tmp_path_factory):
    folder = produce(tmp_path_factory.mktemp("plates"), 60)
    networks.spot_finder(folder / "model.onnx")
    flawlens.audit(folder / "model.onnx", folder / "images", **STATED, export=True, out=folder / "out")
    return folder


@pytest.mark.slow
def test_the_known_answer_on_the_welds(data, tmp_path):
    welds = data / "welds"
    for path in (path for path in (welds / "images").rglob("*.png") if path.name[:3] in ("r03", "r06", "r09")):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / path.parent.name)
    known = {"masks": welds / "masks", "metadata": welds / "metadata.csv", "group": "radiograph"}
    result = flawlens.audit(welds / "mobilenet.onnx", tmp_path, **IMAGENET, **known, unseen=True)
    assert (result.rates.escapes.events, result.rates.escapes.rows) == (21, 85)
    assert round(result.rates.accuracy.value, 2) == 0.92 and result.attention.ratio > 1.5
    assert result.images.columns[:3] == ["image", "label", "predicted_label"] and "meta_label" in result.images


def test_a_shortcut_is_flagged_and_an_honest_model_is_not(plates, tmp_path):
    honest = flawlens.audit(plates / "model.onnx", plates / "images", **STATED, masks=plates / "masks")
    marked = produce(tmp_path, shortcut=True)
    model = networks.spot_finder(tmp_path / "model.onnx", 1.0)
    cheat = flawlens.audit(model, marked / "images", **STATED, masks=marked / "masks")
    assert (honest.attention.verdict, cheat.attention.verdict) == ("on_target", "elsewhere")
    assert cheat.rates.accuracy.value == 1 and "wrong reason" in repr(cheat)
    regions = [flawlens.audit(model, marked / "images", **STATED, region=box) for box in ("0,0,16,16", (0, 24, 64, 40))]
    assert [result.attention.verdict for result in regions] == ["on_target", "elsewhere"]


def test_wrong_verdicts_are_explained_by_what_the_model_did_not_give(tmp_path):
    folder = produce(tmp_path, 200)
    for path in sorted((folder / "images/NOK").iterdir())[::3]:
        cv2.imwrite(str(path), cv2.imread(str(path), 0) + 70)
    model = networks.spot_finder(tmp_path / "model.onnx")
    result = flawlens.audit(model, folder / "images", **STATED, out=tmp_path / "out")
    finding = result.to_dict()["findings"][0]
    assert (finding["target"], finding["conditions"][0]["feature"]) == ("escape", "brightness")
    again = flawlens.reason(tmp_path / "out/images.csv", "outcome", failure="escape")
    assert {"score_NOK", "red_ratio", "risk", "verdict"} <= again.left_out.keys()


def test_bounds_are_given_only_for_unseen_images(plates):
    seen, unseen = (
        flawlens.audit(plates / "out/inspector.onnx", plates / "images", unseen=flag) for flag in (False, True)
    )
    assert seen.to_dict()["rates"]["escapes"]["high"] is None and "at most" not in repr(seen)
    assert 0 < unseen.to_dict()["rates"]["escapes"]["high"] < 1 and "at most" in repr(unseen)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": ()}, "Add --classes:"),
        ({"mean": None, "std": None}, "Add --mean --std"),
        ({"classes": "a,b,c"}, "1 score for an image, but --classes names 3"),
        ({"classes": "OK,ok"}, "different names"),
        ({"mean": "127.5", "std": "1"}, "--mean 0.5 --std 0.00392157"),
        ({"mean": "0.5,0.5,0.5"}, "one per channel"),
        ({"mean": "half"}, "1 or 3 numbers"),
        ({"std": 0}, "above 0"),
        ({"layer": "conv"}, r"1 \S+ \(1 x 16 x 16\)"),
        ({"good": "fine"}, "--good must be one of OK and NOK"),
        ({"size": "32"}, "model's own, 64x64"),
        ({"region": "1,2,3"}, "X,Y,W,H"),
        ({"label": "class"}, "--metadata"),
    ],
)
def test_what_is_not_stated_is_not_guessed(plates, changes, message):
    with pytest.raises(InputError, match=message):
        flawlens.audit(plates / "model.onnx", plates / "images", **STATED | changes)


def test_resizing_and_channel_order_are_needed_only_where_they_matter(tmp_path):
    model, stated = networks.small(tmp_path / "m.onnx"), STATED | {"classes": "a,b,c"}
    with pytest.raises(InputError, match="--channels rgb"):
        flawlens.audit(model, networks.pictures(), **stated)
    with pytest.raises(InputError, match=r"30 x 30.*--resize"):
        flawlens.audit(model, networks.pictures(side=30, colour=False), **stated)
    result = flawlens.audit(model, networks.pictures(side=30), **stated, resize="pad", channels="bgr")
    assert "24 x 24 px (pad, antialias), BGR" in repr(result) and "--good" in notes(result)


@pytest.mark.parametrize(
    "name", ["cut.onnx", "empty.onnx", "model.pt", "absent.onnx", pytest.param("cut.keras", marks=pytest.mark.slow)]
)
def test_a_file_that_is_no_model(plates, tmp_path, name):
    if name == "cut.keras":
        optional("tf2onnx")
    if name != "absent.onnx":
        (tmp_path / name).write_bytes((plates / "model.onnx").read_bytes()[: 0 if "empty" in name else 200])
    for command in (lambda *files: flawlens.audit(*files, **STATED), flawlens.predict):
        with pytest.raises(InputError, match=name):
            command(tmp_path / name, plates / "images")


def test_labels_from_the_metadata_and_a_conflict_with_the_folders(plates, tmp_path):
    held = {path.name: cv2.imread(str(path), 0) for path in (plates / "images").rglob("*.png")}
    table = pl.read_csv(plates / "metadata.csv").with_columns(pl.col("class").str.to_lowercase())
    assert flawlens.predict(plates / "out/inspector.onnx", held, metadata=table).rates.escapes.rows == 30
    table[0, "class"] = "unsure"
    with pytest.raises(InputError, match=r"plate_000.*--label class"):
        flawlens.audit(plates / "out/inspector.onnx", plates / "images", metadata=table)


def test_predict_gives_the_audits_verdicts_and_overlays_that_replace_only_its_own(plates, tmp_path, capsys):
    command = ["predict", str(plates / "out/inspector.onnx"), str(plates / "images"), "--out", str(tmp_path)]
    assert cli.main([*command, "--overlays"]) == 0
    columns = ["image", "predicted_label", "score_OK", "score_NOK", "red_ratio", "label"]
    assert pl.read_csv(tmp_path / "images.csv")[columns].equals(pl.read_csv(plates / "out/images.csv")[columns])
    assert cv2.imread(str(tmp_path / "overlays/NOK/plate_001.jpg")).shape == (64, 64, 3)
    assert cli.main(command) == 0 and not (tmp_path / "overlays").exists()
    (tmp_path / "overlays").mkdir()
    (tmp_path / "overlays/mine.txt").write_text("mine")
    assert (cli.main([*command, "--overlays"]), cli.main(command)) == (2, 0)
    assert "mine.txt" in capsys.readouterr().err and (tmp_path / "overlays/mine.txt").exists()


def test_a_video_gives_what_its_frames_give(plates, tmp_path):
    frames = [cv2.imread(str(path)) for path in sorted((plates / "images").rglob("*.png"))[25:35]]
    writer = cv2.VideoWriter(str(tmp_path / "line.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 5, (64, 64))
    for frame in frames:
        writer.write(frame)
    writer.release()
    played = flawlens.predict(plates / "out/inspector.onnx", tmp_path / "line.avi", overlays=True, out=tmp_path / "out")
    still = flawlens.predict(plates / "out/inspector.onnx", {str(at): frame for at, frame in enumerate(frames)})
    assert played.images["score_NOK"].equals(still.images["score_NOK"]) and played.images["seconds"][-1] == 1.8
    assert (tmp_path / "out/overlays/frame_000009.jpg").exists()
    (tmp_path / "notes.txt").write_text("no video\n" * 500)
    with pytest.raises(InputError, match="neither a picture nor a video"):
        flawlens.predict(plates / "out/inspector.onnx", tmp_path / "notes.txt")


@pytest.mark.slow
def test_a_real_video(plates, data):
    result = flawlens.predict(plates / "out/inspector.onnx", data / "video/bottle-detection.mp4")
    assert len(result.images) == 1189 and not notes(result).count("only")


def test_the_file_carries_its_settings_and_its_version(plates, tmp_path):
    with pytest.raises(InputError, match="leave out --classes"):
        flawlens.audit(plates / "out/inspector.onnx", plates / "images", **STATED)
    with pytest.raises(InputError, match="no inspector"):
        flawlens.predict(plates / "model.onnx", plates / "images")
    model = onnx.load(plates / "out/inspector.onnx")
    card = json.loads(model.metadata_props[0].value)
    assert (card["format"], card["classes"]) == (2, ["OK", "NOK"])
    model.metadata_props[0].value = json.dumps({"format": 3})
    onnx.save(model, tmp_path / "newer.onnx")
    with pytest.raises(InputError, match="Upgrade"):
        flawlens.predict(tmp_path / "newer.onnx", plates / "images")


def test_sixteen_bits_keep_the_scale_that_the_file_stores(plates, tmp_path):
    grey = cv2.imread(str(plates / "images/OK/plate_000.png"), 0)
    deep = {"a": grey.astype(np.uint16) * 16}
    with pytest.raises(InputError, match="Add --bits"):
        flawlens.audit(plates / "model.onnx", deep, **STATED)
    flawlens.audit(plates / "model.onnx", deep, **STATED, bits=12, export=True, out=tmp_path)
    dark = flawlens.predict(tmp_path / "inspector.onnx", {"a": grey.astype(np.uint16) * 4})
    assert dark.images["predicted_label"][0] == "NOK" and "--bits 12" in notes(dark)


@pytest.mark.parametrize(
    ("absent", "arguments", "code", "text"),
    [
        ("torch tensorflow sklearn", "audit model.onnx images --classes OK,NOK --mean 0 --std 1", 0, "Heatmap: from"),
        ("onnx", "audit model.onnx images", 2, '".[onnx]"'),
        ("onnxruntime", "predict model.onnx images", 2, '".[onnx]"'),
        ("tf2onnx", "audit metadata.pb images", 2, '".[tensorflow]"'),
        ("sklearn", "train images", 2, '".[train]"'),
        ("xgboost", "train images", 2, '".[train]"'),
    ],
)
@pytest.mark.slow
def test_without_an_extra(plates, tmp_path, absent, arguments, code, text):
    (plates / "metadata.pb").touch()
    start = f"import sys; sys.modules.update(dict.fromkeys({absent.split()})); from flawlens.cli import run; run()"
    command = [sys.executable, "-c", start, *arguments.split(), "--out", tmp_path]
    done = subprocess.run(command, cwd=plates, capture_output=True, text=True)
    assert done.returncode == code and text in done.stdout + done.stderr


def test_masks_among_the_images_are_no_bad_parts(plates, tmp_path):
    shutil.copytree(plates / "images", tmp_path / "test")
    shutil.copytree(plates / "masks", tmp_path / "ground_truth/NOK")
    shutil.copy(plates / "masks/plate_001.png", tmp_path / "test/NOK/plate_001_mask.png")
    result = flawlens.predict(plates / "out/inspector.onnx", tmp_path)
    assert result.rates.escapes.rows == 30 and "31 pictures named like masks" in notes(result)
    (tmp_path / "test").rename(tmp_path / "train")
    with pytest.raises(InputError, match="training images"):
        flawlens.audit(plates / "out/inspector.onnx", tmp_path, unseen=True)


def test_classes_in_the_wrong_order_do_not_pass_unnoticed(plates, tmp_path):
    swapped = STATED | {"classes": "NOK,OK"}
    assert "worse than guessing" in notes(flawlens.audit(plates / "model.onnx", plates / "images", **swapped))
    model = onnx.load(plates / "model.onnx")
    onnx.helper.set_model_props(model, {"names": "{0: 'ok', 1: 'nok'}"})
    onnx.save(model, tmp_path / "named.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match="another order"):
        flawlens.audit(tmp_path / "named.onnx", plates / "images", **swapped)
    assert flawlens.audit(tmp_path / "named.onnx", plates / "images", **STATED).rates.accuracy.value > 0.5


def test_a_mean_and_a_deviation_may_be_arrays(tmp_path):
    model = networks.small(tmp_path / "m.onnx")
    scale = {"mean": np.array([0.5, 0.4, 0.3]), "std": np.full(3, 0.25)}
    result = flawlens.audit(model, networks.pictures(), classes="a,b,c", channels="rgb", **scale)
    assert result.card.recipe.mean == (0.5, 0.4, 0.3)


def test_an_image_that_cannot_be_decoded_is_named_once(plates, tmp_path):
    images = shutil.copytree(plates / "images", tmp_path / "images")
    (images / "NOK/plate_001.png").write_bytes(b"no picture")
    result = flawlens.audit(plates / "out/inspector.onnx", images, masks=plates / "masks")
    assert notes(result).count("cannot be decoded") == 1


def test_the_charts_and_galleries_have_names(plates):
    result = flawlens.audit(plates / "model.onnx", plates / "images", **STATED)
    assert list(result.charts)[-1] == "score against red ratio"
    assert [tile.title for tile in result.galleries["mean heatmaps"].tiles] == ["OK", "NOK"]
    assert result.galleries["worst"].tiles[0].title == "NOK taken for OK"


def test_a_heatmap_too_coarse_to_show_a_spot_accuses_no_honest_model(plates, tmp_path):
    """It rejects only dark spots, but each of its 2 x 2 last cells sees the whole plate."""
    spots = [layer("Conv", np.full((1, 1, 4, 4), -1 / 16), [0.35], strides=[4, 4]), layer("Relu")]
    wide = [layer("MaxPool", kernel_shape=[24, 24], strides=[8, 8], pads=[8] * 4), layer("Conv", np.ones((1, 1, 1, 1)))]
    head = [layer("GlobalAveragePool"), layer("Flatten"), layer("Gemm", [[200.0]], [-2.0])]
    model = networks.sequential(tmp_path / "m.onnx", (1, 64, 64), spots + wide + head)
    last, earlier = (
        flawlens.audit(model, plates / "images", **STATED, masks=plates / "masks", layer=number) for number in "13"
    )
    assert last.attention.high < 1.25
    assert (last.attention.verdict, earlier.attention.verdict) == ("unclear", "on_target")
    assert "too coarse" in repr(last)
