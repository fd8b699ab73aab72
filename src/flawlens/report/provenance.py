"""What a signed report must say of itself: the day, the version, the settings, and which files it is about."""

import datetime
import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from flawlens import output
from flawlens.errors import InputError
from flawlens.imaging import image_files
from flawlens.runtime import checksums
from flawlens.runtime.parallel import each
from flawlens.words import count

#: A folder that holds more is known by its files' names and sizes, since reading it again would take minutes.
MOST_BYTES = 4 * 1024**3
_SMALL_FILE = 32_000  # bytes; over smaller files, threads spend their time waiting for one another
_CHANGED = "changed since the run began, so it has no checksum"


@dataclass(frozen=True, kw_only=True)
class Identity:
    """One input."""

    role: str  #: the parameter that took it
    name: str
    checksum: str = ""  #: SHA-256
    remark: str = ""


@dataclass(frozen=True)
class Provenance:
    job: output.Job

    @property
    def day(self) -> str:
        return datetime.date.fromtimestamp(self.job.started).isoformat()

    @property
    def settings(self) -> dict[str, str]:
        """Those that were stated. All others have the defaults of this version."""
        return {given.parameter: given.text for given in self.job.given if not given.is_input}

    @cached_property
    def inputs(self) -> list[Identity]:
        return [self._identity(given) for given in self.job.given if given.is_input]

    @property
    def mark(self) -> str:
        """A short checksum of the settings and the inputs together, for the foot of each printed page."""
        content = repr((self.settings, [(one.role, one.checksum) for one in self.inputs]))
        return hashlib.sha256(content.encode(errors="replace")).hexdigest()[:12]

    def _identity(self, given: output.Given) -> Identity:
        identity = partial(Identity, role=given.parameter, name=given.text)
        if given.path is None:
            return identity(remark="held in memory, so it has no checksum")
        try:
            checksum, remark = self._checksum(given.path)
        except (OSError, InputError):
            return identity(remark="it could not be read again for a checksum")
        return identity(checksum=checksum, remark=remark)

    def _checksum(self, path: Path) -> tuple[str, str]:
        """The checksum of a file or of a folder, and what to say beside it."""
        if not path.is_dir():
            return ("", _CHANGED) if self._has_changed(path.stat()) else (checksums.of_file(path), "")
        names = []
        sizes = []
        for name, status in _files_in(path):
            if self._has_changed(status):
                return "", _CHANGED
            names.append(name)
            sizes.append(status.st_size)
        if sum(sizes) > MOST_BYTES:
            return _of_list(sizes, names), f"{count(len(names), 'file')}, by their names and sizes alone"
        threads = self.job.threads if sum(sizes) > _SMALL_FILE * len(names) else 1
        marks = each(lambda name: checksums.of_file(f"{path}/{name}"), names, threads)
        return _of_list(marks, names), count(len(names), "file")

    def _has_changed(self, status: os.stat_result) -> bool:
        """A result may be saved long after its run. A time that is still to come only shows another clock."""
        return self.job.started < status.st_mtime <= time.time()


def _files_in(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """With their names, and without the results of any run that lie among them."""
    names = image_files.files(folder, None)
    folders = {name.rpartition("/")[0] for name in names if name.endswith(f"/{output.SUMMARY}")}
    results = tuple(f"{inner}/" for inner in folders if output.is_report_file(folder / inner / output.SUMMARY))
    for name in names:
        try:
            status = os.stat(f"{folder}/{name}")  # noqa: PTH116 - a Path costs more than the call
        except FileNotFoundError:  # a link to a lost picture
            continue
        if stat.S_ISREG(status.st_mode) and not name.startswith(results):
            yield name, status


def _of_list(marks: Iterable[object], names: Iterable[str]) -> str:
    """The checksum of a list such as sha256sum prints."""
    digest = hashlib.sha256()
    for mark, name in zip(marks, names, strict=True):
        digest.update(f"{mark}  {name}\n".encode(errors="surrogateescape"))
    return digest.hexdigest()
