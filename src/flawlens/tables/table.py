"""A table that has been read, with what its file declares of its columns."""

import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from flawlens.errors import InputError
from flawlens.tables import times
from flawlens.words import listing


class Specification(NamedTuple):
    """The lower and upper specification limit."""

    lsl: float | None
    usl: float | None


class Table(NamedTuple):
    frame: pl.DataFrame
    where: str
    notes: list[str]
    units: Mapping[str, str] = {}  #: by column
    specifications: Mapping[str, Specification] = {}  #: by column
    zoned_times: Mapping[str, pl.Series] = {}  #: by column, as `times.parse` gave them
    own_rows: Mapping[str, pl.DataFrame] = {}  #: by column, where a file has times and batches for each

    def column(self, wanted: str, option: str) -> str:
        """The name of the column that an option asks for, in any case and spacing."""
        found = self._called(wanted)
        if len(found) != 1:
            alike_first = sorted(self.frame.columns, key=lambda name: not _loose(name).startswith(_loose(wanted)))
            raise InputError(f"{self.where}: {option} {wanted} is not one of its columns ({listing(alike_first, 12)}).")
        return found[0]

    def about(self, wanted: str) -> "Table":
        """The rows that belong to one column, where the file keeps those apart."""
        found = self._called(wanted)
        if len(found) == 1 and found[0] in self.own_rows:
            return self._replace(frame=self.own_rows[found[0]])
        return self

    def as_written(self, values: pl.Series) -> pl.Series:
        """Values of a column as text. Times are in the zone that the file gives each."""
        if values.dtype != pl.Datetime:
            return values.cast(pl.String)
        return times.written(values, self.zoned_times.get(values.name))

    def _called(self, wanted: str) -> list[str]:
        if wanted in self.frame:
            return [wanted]
        return [name for name in self.frame.columns if _loose(name) == _loose(wanted)]


def _loose(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())
