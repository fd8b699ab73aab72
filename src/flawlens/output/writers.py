"""Results as JSON and CSV, and the names of written pictures."""

import hashlib
from collections import Counter
from pathlib import Path, PurePosixPath

import msgspec
import polars as pl

from flawlens.errors import InputError
from flawlens.imaging.image_files import SUFFIXES

SCHEMA = 1

#: Text that a spreadsheet would run as a formula. A plain signed number is not.
FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+([.,]\d+)?$"


def picture_names(names: list[str], suffix: str) -> dict[str, str]:
    """Each image's name inside a new folder. Two that would then clash keep their old extension too."""
    paths = [_relative_path(name) for name in names]
    stems = [_without_image_suffix(path) for path in paths]
    uses = Counter(map(str.casefold, stems))
    new = []
    for stem, path in zip(stems, paths, strict=True):
        clashes = uses[stem.casefold()] > 1
        new.append(f"{path if clashes else stem}{suffix}")
    if len(set(new)) < len(new):
        [(twice, _)] = Counter(new).most_common(1)
        raise InputError(f"Two images would both be written as {twice}. Rename one.")
    return dict(zip(names, new, strict=True))


def _relative_path(name: str) -> PurePosixPath:
    """A name as a path that cannot lead out of its folder: it has no root, no drive and no `..`."""
    parts = [part for part in name.replace("\\", "/").split("/") if part.strip(".")]
    return PurePosixPath("/".join(parts).replace(":", "_") or "_")


def _without_image_suffix(path: PurePosixPath) -> str:
    return str(path.with_suffix("") if path.suffix.lower() in SUFFIXES else path)


def write_json(path: Path, content: object) -> None:
    """Indented JSON. A number that is not finite is written as null."""
    path.write_bytes(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def write_csv(path: Path, table: pl.DataFrame) -> None:
    """UTF-8 CSV in which text stays text: an apostrophe goes before what a spreadsheet would run."""
    names = pl.DataFrame({"name": table.columns}).select(_as_text(pl.col("name"))).to_series()
    columns = []
    for place, (name, dtype) in enumerate(zip(names, table.dtypes, strict=True)):
        column = pl.nth(place)  # not by name, since polars takes some names for patterns
        if dtype in (pl.String, pl.Categorical, pl.Enum):
            column = _as_text(column.cast(pl.String))
        columns.append(column.alias(name))
    table.select(columns).write_csv(path)


def _as_text(text: pl.Expr) -> pl.Expr:
    would_run = text.str.contains(FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(would_run).then("'" + text).otherwise(text)


def sealed(settings: str) -> str:
    """YAML under a comment that holds its checksum, by which a copy can be told from one that the user has edited."""
    return f"# Written by flawlens, {hashlib.sha256(settings.encode()).hexdigest()[:12]}\n{settings}"
