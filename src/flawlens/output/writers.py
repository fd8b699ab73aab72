"""Results as JSON and CSV, and the names of written pictures."""

from collections import Counter
from pathlib import Path, PurePosixPath

import msgspec
import polars as pl

from flawlens.errors import InputError
from flawlens.imaging.decoding import SUFFIXES

SCHEMA = 1

#: Text that a spreadsheet would run as a formula. A plain signed number is not.
FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+([.,]\d+)?$"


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
