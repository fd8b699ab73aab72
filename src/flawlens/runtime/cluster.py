"""A Dask cluster as an Executor for `parallel.each`."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from flawlens.errors import InputError, extra, reading
from flawlens.version import __version__

_PATIENCE = 15  # seconds


class _Cluster(Executor):
    """The work, which can hold a whole network, travels to each worker once and not with every chunk."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.pool = client.get_executor(pure=False)
        self.work: object = None
        self.sent: object = None

    def submit(self, apply: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        import cloudpickle

        work, chunk = arguments
        if work is not self.work:  # as a task, it is made again if its worker dies
            self.work = work
            self.sent = self.client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)
        future: Future[Any] = self.pool.submit(partial(apply, chunk=chunk), self.sent)
        return future


def _version() -> str:
    return __version__


@contextmanager
def connected(address: str) -> Iterator[Executor]:
    with extra("dask"):
        import distributed

    with reading(f"--cluster {address}", ValueError):
        client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    with client:
        with reading(f"--cluster {address} has no worker that runs flawlens", Exception):
            client.wait_for_workers(1, timeout=_PATIENCE)
            others = set(client.run(_version).values()) - {__version__}
        if others:
            raise InputError(f"--cluster {address}: it runs flawlens {min(others)}, and this is {__version__}.")
        try:
            yield _Cluster(client)
        except distributed.KilledWorker as error:
            raise InputError(
                f"--cluster {address}: its workers keep dying on the same images. Give them more memory."
            ) from error
