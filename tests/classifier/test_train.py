import json
import shutil

import cv2
import numpy as np
import onnxruntime
import polars as pl
import pytest

import flawlens
from flawlens import cli
from flawlens.classifier.networks import stages
from flawlens.classifier.options import LearningOptions
from flawlens.errors import InputError
from flawlens.simulation.plates import produce
from tests import networks
from tests.conftest import optional

pytestmark = pytest.mark.slow
optional("xgboost")
optional("timm")

from flawlens.classifier.networks import weights  # noqa: E402

STATED = {"classes": "OK,NOK", "mean": 0, "std": 1}


@pytest.fixture(scope="module")
def plates(tmp_path_factory):
    folder = produce(tmp_path_factory.mktemp("plates"), 180)
    networks.spot_finder(folder / "model.onnx")
    return {"images": folder / "images", "metadata": folder / "metadata.csv", "group": "lot"}, folder / "model.onnx"


@pytest.mark.parametrize(
    ("mark", "kinds", "verdict"), [(True, ("OK", "NOK"), "elsewhere"), (False, ("good", "dent", "burr"), "on_target")]
)
def test_a_trained_shortcut_is_flagged_and_an_honest_model_is_not(mark, kinds, verdict, tmp_path):
    folder, new = (
        produce(tmp_path / name, shortcut=mark, seed=seed, classes=kinds) for seed, name in enumerate(("old", "new"))
    )
    known = {"metadata": folder / "metadata.csv", "group": "lot", "test": "lot=L0,L1"}
    result = flawlens.train(folder / "images", **known, folds=2, out=tmp_path / "out")
    assert result.tested.rates.accuracy.value > 0.9 and result.tested.card.classes == (kinds[0], *sorted(kinds[1:]))
    table = pl.read_csv(tmp_path / "out/images.csv")
    assert set(table.filter(fold="test")["lot"]) == {"L0", "L1"} and table.select("lot", "fold").n_unique() == 12
    audit = flawlens.audit(tmp_path / "out/inspector.onnx", new / "images", masks=new / "masks", unseen=True)
    assert audit.attention.verdict == verdict and audit.rates.accuracy.value > 0.9


def test_an_option_of_fine_tuning_selects_it_and_its_mirrored_views_are_guarded(tmp_path):
    folder = produce(tmp_path / "plates", 24)
    result = flawlens.train(folder / "images", folds=2, epochs=8, out=tmp_path / "out")
    assert result.to_dict()["training"]["network"] == "mobilenetv3"
    plate = cv2.imread(str(folder / "images/OK/plate_000.png"), 0)
    batch = np.stack([plate, np.full_like(plate, 125), plate])[..., None]
    [novelty] = onnxruntime.InferenceSession(result.inspector).run(["novelty"], {"image": batch})
    assert list(novelty > 1) == [False, True, False]
    assert novelty[0] == pytest.approx(novelty[2])


@pytest.mark.parametrize("paper", [False, True])
def test_the_networks_do_not_depend_on_the_threads(paper):
    from flawlens.classifier.networks import backbones, learning

    images, labels = np.stack(list(networks.pictures(8, 64).values())), np.arange(8) % 2
    options = LearningOptions(network="mobilenetv3", paper=paper, epochs=1, batch=4)
    backbone = backbones.pretrained("mobilenetv3", None)
    subsets = [np.arange(4), np.arange(8)]
    one, two = (learning.fit(backbone, images, labels, subsets, options, seed=0, threads=threads) for threads in (1, 2))
    assert all(a.weight.equal(b.weight) and a.weight.any() for a, b in zip(one, two, strict=True))


@pytest.mark.parametrize("stage", ["linear", "tree+heatmap", "poly+heatmap", "xgboost+heatmap"])
def test_the_file_in_bare_onnxruntime_equals_the_fitted_pipeline(stage, plates, tmp_path):
    known, model = plates
    result = flawlens.train(**known, model=model, **STATED, unseen="all", stage=stage, folds=2, out=tmp_path)
    table = result.held_out.images
    scores, red = table.select("score_OK", "score_NOK").to_numpy(), table["red_ratio"].to_numpy()
    fitted = stages.FittedStage.fit(stage, scores, red, (table["label"] == "NOK").to_numpy().astype(int), 0).estimators[
        0
    ]
    pixels = np.stack([cv2.imread(str(known["images"] / name)) for name in table["image"]])[..., :1]
    predicted, label = onnxruntime.InferenceSession(tmp_path / "inspector.onnx").run(
        ["predicted", "label"], {"image": pixels}
    )
    assert (predicted == fitted.predict(stages.features(scores, red, stage))).all() and set(label) == {"OK", "NOK"}
    assert len(json.loads((tmp_path / "summary.json").read_text())["stages"]) == 9
    assert repr(result).count("% right") == 2


def test_max_escape_sets_a_band_or_fails_the_gate(plates, tmp_path, capsys):
    known, model = plates
    command = (
        f"train {known['images']} --model {model} --classes OK,NOK --mean 0 --std 1 --unseen all --folds 2".split()
    )
    command += ["--stage", "network", "--out", str(tmp_path), "--max-escape"]
    assert cli.main([*command, "0.35"]) == 0 and "at most 35%" in capsys.readouterr().out
    assert cli.main([*command, "0.1"]) == 1 and "90 go to a person" in capsys.readouterr().out
    held = pl.read_csv(tmp_path / "images.csv")
    run = flawlens.predict(tmp_path / "inspector.onnx", known["images"])
    known_to_the_folds = held["novelty"] <= 1
    assert known_to_the_folds.filter(held["label"] == "OK").mean() > 0.97
    assert (run.images["verdict"] == held["verdict"]).filter(known_to_the_folds).all()
    assert "review" in run.images["verdict"]
    assert "did not meet its target of at most 10% escapes" in repr(run)


def test_only_unseen_groups_fit_the_second_stage(plates):
    known, model = plates
    result = flawlens.train(**known, model=model, **STATED, unseen="lot=L1,L2,L3")
    assert set(result.held_out.images["lot"]) == {"L1", "L2", "L3"}
    assert "Of the 180 images, 18 are in the folds and 162 are left out" in repr(result)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unseen": None}, "--unseen COLUMN=VALUES"),
        ({"unseen": "lot=L99"}, "no image has lot L99"),
        ({"unseen": "lot=L1"}, "two groups or more"),
        ({"unseen": "class=OK"}, "share their groups"),
        ({"test": "lot"}, "COLUMN=VALUES"),
        ({"test": "=L1"}, "COLUMN=VALUES"),
        ({"classes": "a,b", "max_escape": 0.1}, "--good"),
        ({"model": None}, "--mean describes a network of your own"),
        ({"model": None, "mean": None, "std": None, "unseen": None, "network": "dinov2", "epochs": 3}, "stays frozen"),
    ],
)
def test_bad_input(plates, changes, message):
    known, model = plates
    with pytest.raises(InputError, match=message):
        flawlens.train(**known | STATED | {"model": model, "unseen": "all"} | changes)


def test_one_class_or_wrong_weights(plates, tmp_path):
    known, model = plates
    shutil.copytree(known["images"] / "OK", tmp_path / "train/OK")
    with pytest.raises(InputError, match="a folder per class"):
        flawlens.train(tmp_path)
    for network in ("mobilenetv3", "dinov2"):
        with pytest.raises(InputError, match="not the weights of"):
            flawlens.train(**known, network=network, weights=model)
    with pytest.raises(InputError, match="not the weights of vit_small"):
        flawlens.train(**known, network="dinov2", weights=weights.path_of("mobilenetv3", None))


def test_a_dead_camera_goes_to_a_person_and_the_trained_files_stay(plates, tmp_path):
    known, model = plates
    result = flawlens.train(
        **known, model=model, **STATED, unseen="all", stage="tree", review=0.6, folds=2, out=tmp_path
    )
    by_the_band = result.held_out.images.select((pl.col("verdict") == "review") & (pl.col("novelty") <= 1))
    assert 0 < by_the_band.to_series().mean() <= 0.6
    frames = {"black": np.full((64, 64), 3, np.uint8), "white": np.full((64, 64), 255, np.uint8)}
    assert set(flawlens.predict(tmp_path / "inspector.onnx", frames).images["verdict"]) == {"review"}
    with pytest.raises(InputError, match="trained inspector"):
        flawlens.audit(model, known["images"], **STATED, export=True, out=tmp_path)
    assert (tmp_path / "inspector.onnx").read_bytes() == result.inspector


def test_folders_give_the_test_and_never_a_guessed_class(plates, tmp_path):
    known, model = plates
    for shift in ("normal", "night"):
        produce(tmp_path / "made" / shift, 24, seed=len(shift))
        shutil.copytree(tmp_path / "made" / shift / "images", tmp_path / "images" / shift)
    with pytest.raises(InputError, match="could be the folders"):
        flawlens.train(tmp_path / "images")
    result = flawlens.train(tmp_path / "images", model=model, **STATED, unseen="all", test="folder=night", folds=2)
    assert result.tested.images["image"].str.starts_with("night/").all()
    with pytest.raises(InputError, match="must be a folder"):
        flawlens.train(**known, out=model)


def test_a_named_label_column_needs_no_classes_among_the_folders(plates, tmp_path):
    known, model = plates
    for at, path in enumerate(sorted(known["images"].rglob("*.png"))):
        (folder := tmp_path / f"line{at % 2}" / f"day{at % 3}").mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    with pytest.raises(InputError, match="not the weights"):  # these are loaded once the images are in their folds
        flawlens.train(**known | {"images": tmp_path}, label="class", network="dinov2", weights=model)
