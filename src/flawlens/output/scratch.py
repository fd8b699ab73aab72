"""One writer at a time in a folder, and moves that can be undone from whatever moment their process died at.

A run writes into `new`, in a scratch folder inside --out. Then it lists what is to arrive, moves the earlier results
to `old`, moves the new ones in, and renames `old`. So the two sets never mix, and while there is an `old`, the run
has not happened. The system frees a dead process's lock, so whoever holds the lock finds only dead runs' scratch.
"""

import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from flawlens.errors import InputError
from flawlens.output import record
from flawlens.output.job import SUMMARY
from flawlens.output.record import Record

LOCK = ".flawlens-lock"
_PATIENCE = 5  # seconds: enough for another run to move its results in

_SCRATCH = r"\.flawlens-run-[0-9a-f]{8}"
_SCRATCH_WITHOUT_LOCK = r"\.flawlens-[a-z0-9_]{8}"  # of release 0.1
_ABANDONED = 600  # seconds without a write, after which a run of release 0.1 counts as dead


@contextmanager
def held(out: Path) -> Iterator[None]:
    """Have `out` to ourselves, with every unfinished run undone before and after. Folders made in vain go again."""
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        out.mkdir(parents=True, exist_ok=True)
        with _locked(out):
            _recover(out)
            try:
                yield
            finally:
                _recover(out)
    finally:
        for folder in created:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    lock = FileLock(out.absolute() / LOCK, timeout=_PATIENCE)
    try:
        lock.acquire()
        yield
    except Timeout as error:
        raise InputError(f"{out}: another run is writing here. Wait for it, or choose another --out.") from error
    finally:
        try:
            if lock.is_locked and sys.platform != "win32":  # there, filelock removes the file itself
                Path(lock.lock_file).unlink(missing_ok=True)  # while it is held: a waiter then opens a new one
        finally:
            lock.release()


def create(out: Path) -> Path:
    """An empty folder for new results. Its name is new, since a dead run's workers on a cluster may still write."""
    new = out.absolute() / f".flawlens-run-{secrets.token_hex(4)}" / "new"
    new.mkdir(parents=True)  # mkdtemp's folder is its owner's alone, and on Windows so is all that was made in it
    return new


def swap(new: Path, leaving: list[str]) -> None:
    """Put what `new` holds in the place of `leaving`. The summary goes first and comes last: it vouches for all."""
    scratch = new.parent
    out = scratch.parent
    arriving = sorted((path.name for path in new.iterdir()), key=lambda name: (name == SUMMARY, name))
    record.write(scratch / "arriving", Record(files={name: record.digest(new / name) for name in arriving}))
    (scratch / "old").mkdir()
    for name in sorted(leaving, key=lambda name: name != SUMMARY):
        (out / name).rename(scratch / "old" / name)
    for name in arriving:
        (new / name).rename(out / name)
    (scratch / "old").rename(scratch / "replaced")


def _recover(out: Path) -> None:
    hidden = [path for path in out.iterdir() if path.name.startswith(".flawlens-") and not path.is_symlink()]
    for scratch in hidden:
        if re.fullmatch(_SCRATCH, scratch.name):
            _undo(scratch)
            shutil.rmtree(scratch, ignore_errors=True)
        elif re.fullmatch(_SCRATCH_WITHOUT_LOCK, scratch.name) and _abandoned(scratch):
            for path in list((scratch / "old").iterdir()):
                if not os.path.lexists(out / path.name):  # else that run has put its own in the place
                    path.rename(out / path.name)
            shutil.rmtree(scratch, ignore_errors=True)


def _undo(scratch: Path) -> None:
    """Take back what arrived, and put back what left. It can itself be cut short, and be called again."""
    out = scratch.parent
    new = scratch / "new"
    old = scratch / "old"
    if not old.is_dir():
        return
    arriving = record.read(scratch / "arriving")
    if arriving:
        for path in sorted(out.iterdir(), key=lambda path: path.name != SUMMARY):
            arrived = path.name in arriving.files and not (new / path.name).exists()
            if arrived and not record.foreign(path, arriving.files[path.name]):
                path.rename(new / path.name)
        (scratch / "arriving").unlink()
    for path in sorted(old.iterdir(), key=lambda path: path.name == SUMMARY):
        if os.path.lexists(out / path.name):
            raise InputError(
                f"{out / path.name}: flawlens did not write this, and it is in the place of a result that an "
                "interrupted run had set aside. Move it, and run again."
            )
        path.rename(out / path.name)


def _abandoned(scratch: Path) -> bool:
    """Release 0.1 took no lock. Its moves take a moment, so one that is found among them has died there."""
    with suppress(OSError):  # it is another user's, or is changing
        if {path.name for path in scratch.iterdir()} != {"new", "old"}:
            return False
        latest = max(Path(folder).stat().st_mtime for folder, _, _ in os.walk(scratch))
        return any((scratch / "old").iterdir()) or time.time() - latest > _ABANDONED
    return False
