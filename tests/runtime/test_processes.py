"""The command line shares many images among processes, and nobody can tell but by the time."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import copy_context

import pytest

import flawlens
from flawlens import cli
from flawlens.runtime import processes
from flawlens.simulation import gaps

EAGER = """
from flawlens import cli
from flawlens.runtime import processes
processes._ITEMS_PER_PROCESS = 2
start = processes._pool
processes._pool = lambda count: print("processes:", count) or start(count)
cli.run()
"""
WAITING = """
import time
from flawlens.runtime import parallel, processes
processes.allowed.set(True)
try:
    with processes.if_worthwhile(2, 2000) as pool:
        for at, _ in enumerate(parallel.each(time.sleep, [0.01] * 100_000, pool)):
            if at == 200:
                print("running", flush=True)
except KeyboardInterrupt:
    print("interrupted")
"""


def chosen(workers, items, allowed=True):
    def choose():
        processes.allowed.set(allowed)
        with processes.if_worthwhile(workers, items) as pool:
            return pool._max_workers if isinstance(pool, ProcessPoolExecutor) else ("as given", pool)

    return copy_context().run(choose)


def test_processes_are_only_for_many_items_on_the_command_line(monkeypatch):
    monkeypatch.setenv("PYTHONSAFEPATH", "")
    monkeypatch.setattr(processes, "threads", lambda workers: workers if isinstance(workers, int) else 64)
    assert [chosen(None, items) for items in (2000, 5000, 10**6)] == [2, 5, 8]
    assert chosen(32, 10**6) == 32
    assert chosen(None, 1999) == chosen(None, 10**6, allowed=False) == ("as given", None)
    assert chosen(1, 10**6) == ("as given", 1)
    with ThreadPoolExecutor(1) as own:
        assert chosen(own, 10**6) == ("as given", own)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    flawlens.demo(out=folder, parts=20)
    (folder / "demo-data").rename(folder / "d")
    (folder / "d/images/broken.jpg").write_bytes(b"no picture")
    gaps.produce(folder / "doors")
    (folder / "signal.py").write_text("raise SystemExit('a script of the user was run')")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "explain d/images --truth d/truth.json --predictions d/predictions.json",
        "check d/images --truth d/truth.json",
        "explore d/images",
        "gauge doors/images --spec doors/gauge.toml --uncalibrated",
    ],
)
def test_they_give_what_threads_give(line, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(inputs)
    words = [*line.split(), "--workers", "2", "--out"]
    assert cli.main([*words, str(tmp_path / "a")]) == 0
    done = subprocess.run([sys.executable, "-P", "-c", EAGER, *words, tmp_path / "b"], capture_output=True, text=True)
    assert done.returncode == 0 and "processes: 2" in done.stdout
    assert "Warning" not in done.stderr and "Traceback" not in done.stderr
    for file in (tmp_path / "a").glob("[!.]*.*"):
        assert file.read_bytes() == (tmp_path / "b" / file.name).read_bytes(), file.name


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("interrupted", [True, False])
def test_no_worker_outlives_ctrl_c_or_a_killed_parent(interrupted):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WAITING], text=True, start_new_session=True, **streams) as running:
        assert running.stdout.readline() == "running\n"
        if interrupted:
            os.killpg(running.pid, signal.SIGINT)
        else:
            running.kill()
        printed, said = running.communicate(timeout=120)  # the pipes close only when every worker has ended
    assert printed == ("interrupted\n" if interrupted else "")
    assert "Traceback" not in said
