"""On a real cluster of processes, every command gives what threads give."""

import os
import signal
from pathlib import Path

import pytest

import flawlens
from flawlens import cli
from flawlens.errors import InputError
from flawlens.runtime import cluster, parallel
from flawlens.simulation import gaps, plates
from tests import networks
from tests.conftest import optional

distributed = optional("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workers():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


def written(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


DEMO = "d/images --truth d/truth.json"
MODEL = "--classes OK,NOK --mean 0 --std 1"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    flawlens.demo(out=folder, parts=20)
    (folder / "demo-data").rename(folder / "d")
    model = networks.spot_finder(plates.produce(folder / "p", 30) / "model.onnx")
    flawlens.audit(model, folder / "p/images", classes="OK,NOK", mean=0, std=1, export=True, out=folder / "p")
    return folder


@pytest.mark.parametrize(
    "line",
    [
        "demo --parts 10",
        f"explain {DEMO} --predictions d/predictions.json",
        f"compare {DEMO} --predictions d/predictions.json --candidate d/truth.json",
        f"prepare {DEMO} --steps grey,clahe",
        "measure p/images --truth p/masks",
        f"audit p/model.onnx p/images {MODEL} --masks p/masks",
        f"train p/images --model p/model.onnx {MODEL} --unseen all --folds 2",
        "predict p/inspector.onnx p/images --overlays",
        "explore p/images --topics 2",
        "gauge g/images --spec g/gauge.toml --uncalibrated",
    ],
    ids=lambda line: line.split()[0],
)
def test_the_results_equal_the_threaded_runs(line, workers, inputs, monkeypatch):
    monkeypatch.chdir(inputs)  # the workers started elsewhere
    if line.startswith("gauge"):
        gaps.produce("g", 6)
    words = [*line.split(), "--out", line.split()[0]]
    assert cli.main(words) == 0
    threaded = written(Path(words[-1]))
    tasks = workers.scheduler.n_tasks
    assert cli.main([*words, "--cluster", workers.scheduler_address]) == 0
    assert written(Path(words[-1])) == threaded and workers.scheduler.n_tasks > tasks


def test_a_worker_that_is_killed_midway_changes_nothing(workers, inputs):
    files = {"images": inputs / "d/images", "truth": inputs / "d/truth.json"}
    killed = []

    def kill_one(step, done, total):
        if step == "Measuring" and done < total / 2 and not killed:
            busy = max(workers.scheduler.workers.values(), key=lambda worker: len(worker.processing))
            killed.append(len(busy.processing))
            os.kill(busy.pid, signal.SIGKILL)

    token = parallel.progress.set(kill_one)
    try:
        result = flawlens.measure(**files, cluster=workers.scheduler_address)
    finally:
        parallel.progress.reset(token)
    assert killed and result.defects.equals(flawlens.measure(**files).defects)


def test_work_that_dies_with_its_worker_is_done_again(workers, tmp_path):
    def work(item):
        if item == 40 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item * item

    with cluster.connected(workers.scheduler_address) as executor:
        assert list(parallel.each(work, range(100), executor)) == [item * item for item in range(100)]
    assert (tmp_path / "died").exists()


def test_an_address_that_is_no_cluster(inputs, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "_PATIENCE", 1)
    with pytest.raises(InputError, match="--cluster nonsense://"):
        flawlens.explore(inputs / "p/images", cluster="nonsense://here")
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as idle,
        pytest.raises(InputError, match="no worker"),
    ):
        flawlens.explore(inputs / "p/images", cluster=idle.scheduler_address)
