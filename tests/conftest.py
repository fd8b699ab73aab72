import gc
import importlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

import flawlens
from tests import writers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def need(present, what):
    """Skip on a user's clone what CI must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not here")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the slow tests, which need the test-all extra")


def pytest_configure(config):
    """The workers inherit these."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the other workers' cores
    os.environ.setdefault("PYTHONUTF8", "1")  # the tests read reports and sample files as UTF-8, on Windows too
    if config.getoption("--all"):
        os.environ["FLAWLENS_ALL_TESTS"] = "1"


def pytest_collection_modifyitems(config, items):
    """Without --all, leave out what is marked slow and what needs the real data."""
    if not config.getoption("--all"):
        heavy = {item for item in items if item.get_closest_marker("slow") or "data" in item.fixturenames}
        config.hook.pytest_deselected(items=list(heavy))
        items[:] = [item for item in items if item not in heavy]


def pytest_collection_finish():
    gc.freeze()  # so that no collection walks through all the libraries and tests again


def optional(module):
    """A library that the light tests do without."""
    if not os.environ.get("FLAWLENS_ALL_TESTS"):
        pytest.skip(f"it needs {module}, and so --all", allow_module_level=True)
    return importlib.import_module(module)


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if os.environ.get("FLAWLENS_WITHOUT_DATA"):
        pytest.skip("FLAWLENS_WITHOUT_DATA is set")
    need(folder.is_dir(), "../shared/data")
    return folder


@pytest.fixture
def images(tmp_path):
    return tmp_path / "images"


@pytest.fixture
def labels(images):
    """Six pictures in `images`, and their 15 polygons."""
    return writers.generate(images)


@pytest.fixture
def boxes(images):
    return writers.generate(images, boxes=True)


@pytest.fixture(scope="session")
def tiles(data):
    """The arguments of the main job."""
    folder = data / "tiles"
    names = {"images": "images", "truth": "truth.json", "predictions": "predictions.json", "metadata": "metadata.csv"}
    return {key: folder / name for key, name in names.items()} | {"group": "tile", "confidence": 0.8}


@pytest.fixture(scope="session")
def explained(tiles, tmp_path_factory):
    out = tmp_path_factory.mktemp("tiles")
    return flawlens.explain(**tiles, out=out), out


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    return flawlens.demo(out=out), out


def notes(result):
    return " ".join(note.text for note in result.account.notes)


@pytest.fixture(scope="session")
def compared(tiles, tmp_path_factory):
    out = tmp_path_factory.mktemp("compared")
    return flawlens.compare(**tiles, candidate=tiles["truth"].with_name("predictions-levelled.json"), out=out), out
