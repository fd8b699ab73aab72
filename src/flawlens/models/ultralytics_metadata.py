"""What Ultralytics writes into the metadata of its exports."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.errors import reading

_DEFAULT_SIZE = 640


@dataclass(frozen=True)
class UltralyticsMetadata:
    entries: Mapping[str, str]
    where: str

    def stated(self, key: str, default: object = None) -> Any:
        """It holds values as Python writes them."""
        with reading(f"{self.where}, the {key} in its metadata", ValueError, SyntaxError, TypeError):
            return ast.literal_eval(self.entries[key]) if key in self.entries else default

    @property
    def present(self) -> bool:
        return "names" in self.entries and not {"task", "stride", "imgsz"}.isdisjoint(self.entries)

    @property
    def names(self) -> list[str]:
        """The classes, in the order of the outputs."""
        listed = self.stated("names", ())
        with reading(f"{self.where}, the names in its metadata", TypeError):
            in_order = dict(sorted(listed.items())).values() if isinstance(listed, dict) else listed
            return [str(name) for name in in_order]

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height that it was exported for."""
        stated = self.stated("imgsz", _DEFAULT_SIZE)
        with reading(f"{self.where}, the imgsz in its metadata", ValueError, TypeError):
            height, width = map(int, np.broadcast_to(stated, 2))
        return width, height
