"""Writing the --out folder whole, or not at all."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote_from_bytes, unquote

import msgspec
import polars as pl

from flawlens.errors import InputError, reading
from flawlens.images import SUFFIXES
from flawlens.words import listing

SCHEMA = 1
MANIFEST = ".flawlens-files"  #: in each folder of results, it lists what a later run may replace

#: Text that a spreadsheet would run as a formula. A plain signed number is not.
FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+([.,]\d+)?$"


@contextmanager
def staged(
    out: Path, inputs: Iterable[object] = (), stale: Iterable[str] = (), folders: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder, and on success move what it holds into `out`.

    Other files in `out` stay, but for the `stale` ones. After any failure or interruption, `out` is as it was.
    `folders` are those that will be written in it. One that holds any file of the user's is never replaced.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: --out must be a folder, and this is a file.")
    sources = [Path(source).resolve() for source in inputs if isinstance(source, str | Path)]
    for name in folders:
        if around := [source for source in sources if out.resolve().is_relative_to(source)]:
            raise InputError(f"{out}: --out lies inside {around[0]}, which is never written to. Choose another.")
        _require_own(out / name)
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    with reading(out):
        out.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".flawlens-", dir=out.absolute()))
    new, old = scratch / "new", scratch / "old"
    moves: list[tuple[Path, Path]] = []
    try:
        with reading(out):
            new.mkdir()
            old.mkdir()
            yield new
            if earlier_summary(out).get("command") == "train" != earlier_summary(new).get("command"):
                raise InputError(f"{out}: it holds a trained inspector and its only figures. Choose another --out.")
            for entry in sorted(new.iterdir()):
                target = out / entry.name
                if any(source.is_relative_to(target.resolve()) for source in sources):
                    raise InputError(f"{target}: the results would replace this input. Choose another --out.")
                if target.exists() and target.is_dir() != entry.is_dir():
                    raise InputError(f"{target}: this is in the way of a result. Move it, or choose another --out.")
                if entry.is_dir():
                    _require_own(target)
                    (entry / MANIFEST).write_bytes(msgspec.json.encode(_files(entry)))
                moves += [(target, old / entry.name)] * target.exists() + [(entry, target)]
            gone = (name for name in stale if (out / name).exists() and not (new / name).exists())
            for target in (out / name for name in gone):
                if not any(source.is_relative_to(target.resolve()) for source in sources) and not _foreign(target):
                    moves.append((target, old / target.name))
            _move_all(moves)
    except BaseException:
        if not (old.exists() and any(old.iterdir())):  # never delete earlier results that could not move back
            shutil.rmtree(scratch, ignore_errors=True)
        for folder in created:
            with suppress(OSError):
                folder.rmdir()
        raise
    shutil.rmtree(scratch, ignore_errors=True)


def require_writable(out: Path) -> None:
    """Raise what `staged` would, and leave nothing behind."""
    with suppress(StopIteration), staged(out):
        raise StopIteration


def _files(folder: Path) -> list[str]:
    """The files at any depth, but for those that file managers leave."""
    return [
        quote_from_bytes(os.fsencode(Path(root, name).relative_to(folder).as_posix()), "/ ")
        for root, _, names in os.walk(folder)
        for name in names
        if name not in (MANIFEST, ".DS_Store", "Thumbs.db", "desktop.ini")
    ]


def _foreign(folder: Path) -> list[str]:
    own: list[str] = []
    with suppress(OSError, msgspec.MsgspecError):
        own = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=list[str])
    return sorted(set(_files(folder)).difference(own))


def _require_own(folder: Path) -> None:
    if others := _foreign(folder):
        found = listing(map(unquote, others), 2)
        raise InputError(f"{folder}: it holds {found}, which flawlens did not write. Choose another --out.")


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise


def picture_names(names: list[str], suffix: str) -> dict[str, str]:
    """Each image's name inside a new folder. Two that would then clash keep their old extension too."""
    parts = ([part for part in name.replace("\\", "/").split("/") if part.strip(".")] for name in names)
    paths = [PurePosixPath("/".join(some).replace(":", "_") or "_") for some in parts]
    stems = [str(path.with_suffix("") if path.suffix.lower() in SUFFIXES else path) for path in paths]
    uses = Counter(map(str.casefold, stems))
    new = [f"{stem if uses[stem.casefold()] == 1 else path}{suffix}" for stem, path in zip(stems, paths, strict=True)]
    if len(set(new)) < len(new):
        raise InputError(f"Two images would both be written as {Counter(new).most_common(1)[0][0]}. Rename one.")
    return dict(zip(names, new, strict=True))


def earlier_summary(out: Path) -> dict[str, Any]:
    """The summary that a run left in a folder; empty if there is none."""
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode((out / "summary.json").read_bytes(), type=dict[str, Any])
    return {}


def write_json(path: Path, content: object) -> None:
    """Indented JSON. A number that is not finite is written as null."""
    path.write_bytes(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def write_csv(path: Path, table: pl.DataFrame) -> None:
    """UTF-8 CSV in which text stays text: an apostrophe goes before what a spreadsheet would run."""

    def guard(text: pl.Expr) -> pl.Expr:
        return pl.when(text.str.contains(FORMULA) & ~text.str.contains(_NUMBER)).then("'" + text).otherwise(text)

    names = pl.DataFrame({"name": table.columns}).select(guard(pl.col("name"))).to_series()
    columns = [
        guard(pl.nth(at).cast(pl.String)) if kind in (pl.String, pl.Categorical, pl.Enum) else pl.nth(at)
        for at, kind in enumerate(table.dtypes)
    ]
    table.select(column.alias(name) for column, name in zip(columns, names, strict=True)).write_csv(path)
