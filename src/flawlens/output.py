"""Writing the --out folder whole, or not at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from flawlens.errors import InputError, reading

SCHEMA = 1

#: Text that a spreadsheet would run as a formula. A plain signed number is not.
FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+([.,]\d+)?$"


@contextmanager
def staged(out: Path, inputs: Iterable[object] = (), stale: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, and on success move what it holds into `out`.

    Other files in `out` stay, but for the `stale` ones. After any failure or interruption, `out` is as it was.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: --out must be a folder, and this is a file.")
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    with reading(out):
        out.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".flawlens-", dir=out))
    new, old = scratch / "new", scratch / "old"
    moves: list[tuple[Path, Path]] = []
    try:
        with reading(out):
            new.mkdir()
            old.mkdir()
            yield new
            sources = [Path(source).resolve() for source in inputs if isinstance(source, str | Path)]
            for entry in sorted(new.iterdir()):
                target = out / entry.name
                if any(source.is_relative_to(target.resolve()) for source in sources):
                    raise InputError(f"{target}: the results would replace this input. Choose another --out.")
                if target.exists() and target.is_dir() != entry.is_dir():
                    raise InputError(f"{target}: this is in the way of a result. Move it, or choose another --out.")
                moves += [(target, old / entry.name)] * target.exists() + [(entry, target)]
            gone = (name for name in stale if (out / name).exists() and not (new / name).exists())
            for target in (out / name for name in gone):
                if not any(source.is_relative_to(target.resolve()) for source in sources):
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
