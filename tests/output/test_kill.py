"""Runs that die of kill -9, and runs that are still alive."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import flawlens
from flawlens import InputError, cli, output
from tests.folders import EARLIER, LATER, everything, fill, visible, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it forks and sends POSIX signals")

#: Copy a folder again and again, and kill a run in each copy one step later, until a run lives.
KILLER = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from tests.folders import LATER, write

start, copies = map(Path, sys.argv[1:])
for step in itertools.count():
    out, steps = shutil.copytree(start, copies / f"{step:03}"), itertools.count(-step)

    def kill(event, arguments):
        writes = event == "open" and arguments[1] == "w"
        if (writes or event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir")) and next(steps) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        sys.addaudithook(kill)
        write(out, LATER)
        os._exit(0)
    if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        sys.exit(code)
"""


def killed(start, copies):
    subprocess.run([sys.executable, "-c", KILLER, start, copies], cwd=Path(__file__).parents[2], check=True)
    return sorted(copies.iterdir())


def tidy(out):
    """A run that gets no further than its start."""
    with pytest.raises(ZeroDivisionError):
        write(out, {}, error=ZeroDivisionError)
    return everything(out)


@pytest.fixture
def start(tmp_path):
    return write(tmp_path / "start", EARLIER)


def half_moved(copies):
    return next(out for out in copies if visible(out).get("report.html") == "new")


def test_after_a_kill_at_any_step_the_next_run_finds_the_old_results_or_the_new(start, tmp_path):
    copies = killed(start, tmp_path / "copies")
    old, new = everything(start), everything(copies[-1])
    left = [visible(out) for out in copies]
    assert sum(files not in (EARLIER, LATER) for files in left) >= 7
    for files in left:
        assert files.items() <= EARLIER.items() or files.items() <= LATER.items()
        assert "summary.json" not in files or files in (EARLIER, LATER)
    ends = [tidy(out) for out in copies]
    assert 0 < ends.count(old) < len(ends) - 1
    assert ends == [old] * ends.count(old) + [new] * ends.count(new)


@pytest.mark.slow
def test_a_kill_while_cleaning_up_loses_nothing_either(start, tmp_path):
    copies = killed(half_moved(killed(start, tmp_path / "first")), tmp_path / "second")
    whole = everything(start), everything(copies[-1])
    assert len(copies) > 40
    assert all(tidy(out) in whole for out in copies)


def test_what_the_user_writes_after_a_kill_is_spared(start, tmp_path):
    out = fill(half_moved(killed(start, tmp_path / "copies")), {"report.html": "mine"})
    with pytest.raises(InputError, match=r"report\.html: flawlens did not write this"):
        write(out, LATER)
    assert (out / "report.html").rename(tmp_path / "mine").read_text() == "mine"
    assert tidy(out) == everything(start)


@pytest.mark.slow
def test_a_live_run_is_left_alone_and_a_dead_one_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(output.scratch, "_PATIENCE", 0.1)
    out = tmp_path / "out"
    flawlens.demo(parts=10, out=out)
    before = everything(out)
    with subprocess.Popen([sys.executable, "-m", "flawlens", "demo", "--parts", "1000000", "--out", out]) as running:
        try:
            while running.poll() is None and not (drawn := list(out.glob(".flawlens-*/**/*.jpg"))):
                time.sleep(0.05)
            running.send_signal(signal.SIGSTOP)
            with pytest.raises(InputError, match="another run is writing here"):
                flawlens.demo(parts=10, out=out)
            assert all(path.exists() for path in drawn)
        finally:
            running.kill()
    assert cli.main(["demo", "--parts", "10", "--out", str(out)]) == 0
    assert everything(out) == before


@pytest.mark.slow
def test_runs_that_race_take_turns(tmp_path):
    code = "import sys, pathlib, tests.folders as f\nfor _ in range(60): f.write(pathlib.Path(sys.argv[1]), f.{})"
    lines = [[sys.executable, "-c", code.format(files), tmp_path] for files in ("EARLIER", "LATER", "LATER")]
    runs = [subprocess.Popen(line, cwd=Path(__file__).parents[2]) for line in lines]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert visible(tmp_path) in (EARLIER, LATER)
    assert [path.name for path in tmp_path.glob(".*")] == [".flawlens-results"]


def test_the_scratch_of_release_01_goes_once_it_cannot_be_alive(tmp_path):
    scratch = fill(tmp_path / ".flawlens-k3_x9abc", {"new/report.html": "new"})
    (scratch / "old").mkdir()
    assert scratch.name in tidy(tmp_path)
    for folder in (scratch, *scratch.iterdir()):
        os.utime(folder, (0, time.time() - 3600))
    assert tidy(tmp_path) == {}
    fill(scratch, {"new/calibration.json": "new", "old/calibration.json": "old"})
    assert tidy(tmp_path) == {"calibration.json": b"old"}
