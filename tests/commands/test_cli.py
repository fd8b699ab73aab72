import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from flawlens import cli
from flawlens.detection.explanation import Explanation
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
    assert sorted(content(tmp_path / "out")) == [".flawlens-results", "defects.csv"]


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


POSIX = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX files or signals")


@pytest.fixture
def chart(tmp_path):
    """Arguments whose gate passes, and those whose gate fails."""
    steady = writers.save(tmp_path / "steady.csv", "x\n" + "10.1\n9.9\n10.0\n" * 20)
    given = ["chart", str(steady), "--column", "x", "--sigma", "0.1", "--fail-on-alarm", "--out", str(tmp_path / "out")]
    return [*given, "--target", "10"], [*given, "--target", "12"]


def program(arguments, before="", **streams):
    code = f"{before}\nimport runpy\nrunpy.run_module('flawlens', run_name='__main__')"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run([sys.executable, "-c", code, *arguments], text=True, **streams)


class Panic(BaseException):
    """As Rust's libraries raise it."""


@pytest.mark.parametrize("error", [ZeroDivisionError(), MemoryError(), SystemExit(1), SystemExit(0), Panic()], ids=repr)
@pytest.mark.parametrize("step", ["to_html", "__repr__"])
def test_a_fault_gets_exit_3_and_its_traceback(error, step, job, monkeypatch, capsys):
    def fail(self):
        raise error

    monkeypatch.setattr(Explanation, step, fail)
    assert cli.main(job) == 3
    said = capsys.readouterr().err
    assert "Traceback" in said and type(error).__name__ in said


@pytest.mark.parametrize("library", ["cyclopts", "polars", "filelock"])
def test_a_broken_installation_gets_exit_3(library, chart):
    done = program(chart[0], f"import sys; sys.modules['{library}'] = None")
    assert done.returncode == 3 and library in done.stderr


@POSIX
def test_a_native_library_that_gives_up_gets_exit_3(chart):
    before = "import ctypes, flawlens.monitoring.charting as c; c.build = lambda *_, **k: ctypes.CDLL(None).exit(1)"
    assert program(chart[0], before).returncode == 3


@pytest.mark.parametrize("words", [["absent"], ["chart"], ["chart", "a.csv", "--column"], ["--absent"], ["a" * 300]])
def test_a_usage_error_gets_exit_2(words):
    assert cli.main(words) == 2


@pytest.mark.slow
@POSIX
@pytest.mark.parametrize("how", ["closed", "reader left"])
def test_output_that_nobody_reads_changes_no_exit_code(how, chart):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": writer, "stderr": writer}
    if how == "closed":
        streams = {"preexec_fn": lambda: os.closerange(1, 3)}
    codes = [program(words, **streams).returncode for words in (*chart, ["chart"], ["--help"])]
    os.close(writer)
    assert codes == [0, 1, 2, 0]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
def test_a_full_disk_under_the_output_gets_exit_2(chart):
    with Path("/dev/full").open("w") as full:
        done = program(chart[0], stdout=full)
    assert done.returncode == 2 and "No space left" in done.stderr


@POSIX
def test_a_disk_that_fills_gets_exit_2_and_leaves_results_whole(chart, tmp_path):
    assert cli.main(chart[0]) == 0
    before = content(tmp_path / "out")
    for size in (0, 9000):  # in the table, and in the report
        done = program(chart[1], f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))")
        assert done.returncode == 2 and "too large" in done.stderr
        assert content(tmp_path / "out") == before
