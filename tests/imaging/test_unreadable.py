"""A folder that cannot be read is an error: the rest must not pass for the whole."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from flawlens import cli
from flawlens.imaging import image_files
from flawlens.simulation import plates
from tests import writers
from tests.conftest import need

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX links and permissions")

INSPECTOR = Path(__file__).parents[1] / "stored" / "1" / "inspector.onnx"

#: Command lines, and a folder that each must search.
WALKS = [
    (f"predict {INSPECTOR} plates/images", "plates/images"),
    (f"audit {INSPECTOR} plates/images --masks plates/masks", "plates/masks"),
    ("explore plates/images", "plates/images"),
    ("explore parts --references plates/masks --topics 2", "plates/masks"),
    ("gauge plates/images --box 8,8,40,40", "plates/images"),
    ("prepare parts --steps grey", "parts"),
    ("prepare parts --steps undistort:chessboard=plates/masks", "plates/masks"),
    ("measure parts --truth voc", "parts"),
    ("measure parts --truth voc", "voc"),
    ("measure parts --truth ids", "ids"),
    ("measure parts --truth yolo/data.yaml", "yolo/labels"),
    ("explain parts --truth voc --predictions empty", "empty"),
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    labels = writers.generate(tmp_path / "parts")
    for writer in (writers.voc, writers.yolo, writers.masks_by_id):
        writer(tmp_path, labels)
    plates.produce(tmp_path / "plates", 12)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def without_access(cases):
    """Each line's exit code and message, while a path has a mode. Root first gives up its right to read all."""
    code = """
import contextlib, io, json, os, sys
from flawlens import cli
for line, path, mode in json.loads(sys.argv[1]):
    os.chmod(path, mode)
    with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.redirect_stdout(io.StringIO()):
        code = cli.main(line.split())
    os.chmod(path, 0o755)
    print(json.dumps([code, said.getvalue()]))
"""
    line = [sys.executable, "-c", code, json.dumps(cases)]
    if os.geteuid() == 0:
        need(shutil.which("setpriv"), "setpriv")
        line = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *line]
    return [json.loads(row) for row in subprocess.check_output(line, text=True).splitlines()]


def test_a_subfolder_that_cannot_be_listed_or_entered(project):
    cases = [(line, f"{folder}/lot", mode) for line, folder in WALKS for mode in (0o000, 0o444, 0o111)]
    for _, path, _ in cases:
        Path(path).mkdir(exist_ok=True)
    cases += [
        ("prepare parts --steps undistort:chessboard=plates/masks/*.png", "plates/masks", 0o111),
        ("measure parts --truth yolo/labels", "yolo", 0o111),
        ("measure parts --truth voc", "parts/part 1.png", 0o000),
        ("explore plates/images", "plates", 0o000),
    ]
    for (line, path, _), (code, said) in zip(cases, without_access(cases), strict=True):
        assert code == 2 and path in said, line
    assert not list(project.glob("flawlens-*"))


@pytest.mark.parametrize(
    ("line", "folder"), [*WALKS, pytest.param("train plates/images", "plates/images", marks=pytest.mark.slow)]
)
def test_a_link_to_a_folder_that_is_gone(line, folder, project, capsys):
    (project / folder / "lot.7").symlink_to(project / "unmounted")
    assert cli.main(line.split()) == 2
    assert f"{folder}/lot.7: this links to" in capsys.readouterr().err


def test_hidden_and_system_folders_are_passed_over_and_links_followed_once(project):
    before = image_files.files(project / "parts")
    (project / "parts/.cache").symlink_to(project / "unmounted")
    (project / "parts/again").symlink_to(project / "parts")
    (project / "parts/lost+found").mkdir()
    assert without_access([("measure parts --truth voc", "parts/lost+found", 0)])[0][0] == 0
    assert image_files.files(project / "parts") == before
