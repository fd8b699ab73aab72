"""The type of the options by which `chart` and `study` take a figure for each characteristic."""

from collections.abc import Mapping
from typing import TypeAlias

#: One number; or one per characteristic, as a mapping or as `bore=9.9,length=40`.
PerName: TypeAlias = float | str | Mapping[str, float]
