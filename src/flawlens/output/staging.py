"""Writing the --out folder whole, or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from flawlens.errors import InputError, naming_files, reading
from flawlens.output import record, scratch, succession
from flawlens.output.job import INSPECTOR, Job, current_job
from flawlens.output.record import Record
from flawlens.output.unrecorded import inspector_card


@contextmanager
def running(job: Job) -> Iterator[None]:
    """Run a command. An --out that could not take its results is refused first."""
    token = current_job.set(job)
    try:
        with naming_files():
            check_ahead()
            yield
    finally:
        current_job.reset(token)


def check_ahead(*, writes: Sequence[str] = (), classes: Sequence[str] = ()) -> None:
    """Refuse now what the running command would be refused at its end, given what it has learnt so far."""
    job = current_job.get()
    if job.out is not None:
        foreseen = replace(job, writes=job.writes.union(writes), classes=tuple(classes))
        with _held(job.out):
            succession.plan(job.out, foreseen, new=None)


@contextmanager
def staged(out: Path, job: Job) -> Iterator[Path]:
    """Yield an empty folder, and on success put what it holds in the place of the earlier results in `out`.

    After any failure or interruption, `out` is as it was.
    """
    with _held(out):
        new = scratch.create(out)
        yield new
        if (new / INSPECTOR).exists():
            job = replace(job, classes=tuple(inspector_card(new / INSPECTOR)["classes"]))
        plan = succession.plan(out, job, new)
        for name in plan.staying:
            (new / name).unlink(missing_ok=True)
        files = record.seal(new)
        files |= {name: digest for name, digest in plan.staying.items() if digest}
        record_name = succession.record_name(job)
        record.write(new / record_name, Record(command=job.command, made_for=plan.made_for, files=files))
        leaving = list(plan.leaving)
        if os.path.lexists(out / record_name):
            leaving.append(record_name)
        scratch.swap(new, leaving)


@contextmanager
def _held(out: Path) -> Iterator[None]:
    with reading(out), naming_files(but_for=".flawlens-"):
        if os.path.lexists(out) and not out.is_dir():
            found = "a file" if out.exists() else "a link to nothing"
            raise InputError(f"{out}: --out must be a folder, and this is {found}.")
        with scratch.held(out):
            yield
