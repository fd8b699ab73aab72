import json
import signal
import subprocess
import sys
import time

import pytest

from flawlens import cli
from flawlens.workflows.detection.explanation import Explanation
from tests import writers


@pytest.fixture
def job(labels, images, tmp_path):
    truth, predictions = writers.coco(tmp_path, labels), writers.yolo(tmp_path, writers.scored(labels))
    return [
        "explain",
        str(images),
        "--truth",
        str(truth),
        "--predictions",
        str(predictions),
        "--out",
        str(tmp_path / "out"),
    ]


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_program_runs(job, tmp_path):
    done = subprocess.run([sys.executable, "-m", "flawlens", *job], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "What was read" in done.stdout
    assert "0 of 15 defects missed" in done.stdout
    assert json.loads((tmp_path / "out/summary.json").read_text())["counts"]["correct"] == 15


def test_measure_writes_only_its_table(job, tmp_path):
    assert cli.main(["measure", *job[1:4], *job[-2:]]) == 0
    assert list(content(tmp_path / "out")) == ["defects.csv"]


def test_help_loads_nothing_heavy():
    code = "import sys, flawlens.cli as c; c.main(['explain', '--help']);"
    code += "print({'numpy', 'polars', 'cv2', 'numba'} & set(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--confidence" in printed
    assert printed.endswith("set()\n")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--truth", "absent.json"], "absent.json: no such file"),
        (["--predictions", "README.md"], "README.md: not a known label format"),
        (["--metadata", "absent.csv"], "absent.csv: no such file"),
        (["--group", "lot"], "--metadata"),
        (["--iou", "0"], "--iou must be above 0"),
        (["--iou", "much"], "much"),
        (["--confidence", "nan"], "--confidence"),
        (["--workers", "0"], "--workers"),
        (["--mode", "other"], "other"),
        (["--colour", "red"], "--colour"),
        (["--out", "README.md"], "--out must be a folder"),
    ],
)
def test_bad_input_gets_exit_2_and_leaves_results_whole(change, cause, job, tmp_path, capsys):
    assert cli.main(job) == 0
    before, _ = content(tmp_path / "out"), capsys.readouterr()
    at = job.index(change[0]) if change[0] in job else len(job)
    assert cli.main([*job[:at], *change, *job[at + 2 :]]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert content(tmp_path / "out") == before


def test_an_interrupted_run_leaves_results_whole(job, tmp_path, monkeypatch):
    assert cli.main(job) == 0
    before = content(tmp_path / "out")

    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Explanation, "to_html", interrupt)
    assert cli.main([*job, "--confidence", "0.95"]) == 130
    assert content(tmp_path / "out") == before


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_stops_long_work_and_leaves_nothing(tmp_path):
    command = [sys.executable, "-m", "flawlens", "demo", "--parts", "1000000", "--out", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as running:
        try:
            while running.poll() is None and not any(tmp_path.rglob("*.jpg")):
                time.sleep(0.1)
            running.send_signal(signal.SIGINT)
            _, said = running.communicate(timeout=120)  # the whole would take hours
        finally:
            running.kill()
    assert running.returncode == 130 and "nothing was written" in said and not any(tmp_path.iterdir())
