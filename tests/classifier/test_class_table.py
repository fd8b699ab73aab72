"""Roboflow's _classes.csv as the images' classes."""

import shutil

import pytest

import flawlens
from flawlens.labels.recognise import read_labels
from flawlens.options import ReaderOptions
from flawlens.simulation.plates import produce
from tests import networks
from tests.writers import save

STATED = {"classes": "OK,NOK", "mean": 0, "std": 1}


@pytest.fixture
def plates(tmp_path):
    """A model, and each image's class. The images are in the folder `valid`, with no folder for a class."""
    sorted_images = sorted((produce(tmp_path / "sorted", 16) / "images").rglob("*.png"))
    (tmp_path / "set/valid").mkdir(parents=True)
    for path in sorted_images:
        shutil.copy(path, tmp_path / "set/valid")
    return networks.spot_finder(tmp_path / "model.onnx"), {path.name: path.parent.name for path in sorted_images}


def table(folder, classes, columns):
    lines = [", ".join(["filename", *columns])]
    lines += [", ".join([name, *(str(int(column == label)) for column in columns)]) for name, label in classes.items()]
    return save(folder / "_classes.csv", "\n".join(lines))


@pytest.mark.parametrize(
    ("place", "columns"), [("set/valid", ["NOK", "OK"]), ("set/valid", ["NOK"]), ("elsewhere", ["NOK", "OK"])]
)
def test_it_labels_the_images_of_an_audit(place, columns, plates, tmp_path):
    model, classes = plates
    path = table(tmp_path / place, classes, columns)
    result = flawlens.audit(model, tmp_path / "set", **STATED, metadata=path if place == "elsewhere" else None)
    assert dict(result.images["image", "label"].rows()) == {f"valid/{name}": label for name, label in classes.items()}


def test_several_classes_for_an_image_are_refused(plates, tmp_path):
    model, classes = plates
    save(tmp_path / "set/valid/_classes.csv", f"filename,crack,dent\n{min(classes)},1,1")
    with pytest.raises(flawlens.InputError, match="several classes"):
        flawlens.audit(model, tmp_path / "set", **STATED)


def test_as_truth_it_gives_classes_with_no_outlines(tmp_path):
    save(tmp_path / "valid/_classes.csv", "filename, crack, dent, Unlabeled\na, 1, 1, 0\nb, 0, 0, 0\nc, 0, 0, 1")
    labels = read_labels(tmp_path, ReaderOptions())
    found = {entry.name: [(region.label, region.box) for region in entry.regions] for entry in labels.entries}
    assert found == {"a": [("crack", None), ("dent", None)], "b": []}
    assert labels.whole_images and labels.skipped == {"images that nobody has labelled": 1}
