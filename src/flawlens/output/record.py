"""The records by which flawlens knows its own files: by name and content, so that a folder can be copied or moved."""

import json
import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec import Struct

from flawlens.errors import InputError
from flawlens.runtime import checksums

FORMAT = 1
RESULTS = ".flawlens-results"  #: the record of a whole run
SIMULATED = ".flawlens-simulated"  #: the same for generated data
MANIFEST = ".flawlens-files"  #: the record inside a result that is a folder

#: How many seconds after its record a file may have been written, where no digest can show that it is unchanged.
_SAME_RUN = 600


class Purpose(Struct, frozen=True):
    """What a calibration, baseline or inspector was made for, beyond what it says itself."""

    places: list[str]  #: where its source lay: absolute, and seen from the results
    choice: str  #: its --measurement or --label


class Record(Struct, kw_only=True, omit_defaults=True):
    command: str = ""
    made_for: Purpose | None = None
    files: dict[str, str]  #: each name's digest; a folder has that of its manifest


def write(path: Path, record: Record) -> None:
    content = {"schema": FORMAT, **msgspec.to_builtins(record)}
    path.write_bytes(json.dumps(content, indent=2).encode() + b"\n")  # json escapes names that are not Unicode


def read(path: Path) -> Record | None:
    """None if it is absent or damaged."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    match content:
        case {"schema": int(version)} if version > FORMAT:
            raise InputError(f"{path}: a newer flawlens wrote these results. Upgrade, or choose another --out.")
        case list() if path.name == MANIFEST:
            return _from_names(path, [os.fsdecode(unquote_to_bytes(str(name))) for name in content])
    with suppress(msgspec.ValidationError):
        return msgspec.convert(content, Record)
    return None


def _from_names(manifest: Path, names: list[str]) -> Record:
    """Release 0.1 listed bare names. Those that are no younger than the list count as unchanged."""
    listed = set(map(_composed, names))
    present = {name: path for name, path in contents(manifest.parent) if name in listed}
    return Record(files={name: digest(path) for name, path in present.items() if not younger(path, manifest)})


def younger(path: Path, record: Path) -> bool:
    return path.lstat().st_mtime > record.stat().st_mtime + _SAME_RUN


def digest(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's manifest. Empty for what we never write, such as a link."""
    if path.is_symlink():
        return ""
    if path.is_dir():
        return digest(path / MANIFEST)
    return checksums.of_file(path) if path.is_file() else ""


def seal(folder: Path) -> dict[str, str]:
    """Give each folder among new results its manifest, and return the digests of all."""
    for entry in folder.iterdir():
        if entry.is_dir():
            write(entry / MANIFEST, Record(files={name: digest(path) for name, path in contents(entry)}))
    return {entry.name: digest(entry) for entry in sorted(folder.iterdir())}


def contents(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    """The files, links and empty folders at any depth, but for the manifest and what file managers leave."""
    for path in sorted(folder.iterdir()):
        name = prefix + _composed(path.name)
        if path.is_dir() and not path.is_symlink():
            inside = list(contents(path, f"{name}/"))
            yield from inside or [(name, path)]
        elif name != MANIFEST and not _litter(path.name):
            yield name, path


def _litter(name: str) -> bool:
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")


def _composed(name: str) -> str:
    """A copy through macOS can take the accents in a name apart."""
    return unicodedata.normalize("NFC", name)


def foreign(path: Path, recorded: str | None, successor: Path | None = None) -> list[Path]:
    """What would be lost with `path`: all that is neither as it was `recorded` nor the same in its `successor`."""
    if not os.path.lexists(path):
        return []
    if path.is_symlink() or not path.is_dir():
        return [] if _reproducible(path, recorded, successor) else [path]
    manifest = read(path / MANIFEST) if recorded and recorded == digest(path) else None
    own = manifest.files if manifest else {}
    lost = []
    for name, inner in contents(path):
        inner_successor = successor / name if successor else None
        if not _reproducible(inner, own.get(name), inner_successor) and not _emptied(inner, name, own):
            lost.append(inner)
    return lost


def _reproducible(path: Path, recorded: str | None, successor: Path | None) -> bool:
    """Whether a file is as we wrote it, or as we are about to write it."""
    if not recorded and not (successor and successor.is_file()):
        return False  # a file of the user's can be huge, and need not be read
    found = digest(path)
    if not found:
        return False
    return found == recorded or (successor is not None and found == digest(successor))


def _emptied(path: Path, name: str, own: dict[str, str]) -> bool:
    """A folder of ours, whose pictures the user has taken."""
    return path.is_dir() and not path.is_symlink() and any(file.startswith(f"{name}/") for file in own)
