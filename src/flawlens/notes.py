"""The record of what was read, and of all that was skipped or assumed."""

from dataclasses import asdict, dataclass, field
from typing import Any

from flawlens.words import count, listing


@dataclass(frozen=True)
class Note:
    """Something skipped, unjoined or assumed. A warning is one that may change what the figures mean."""

    text: str
    warning: bool = False
    items: tuple[str, ...] = ()  #: every name, where the text gives only the first few


@dataclass
class Account:
    """What was read."""

    sides: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def add(self, text: str, warning: bool = False) -> None:
        self.notes.append(Note(text, warning))

    def name(self, items: list[str], noun: str, fate: str, warning: bool = True) -> None:
        """Count and name some things, if there are any: `3 images` `fate`: a, b and c."""
        if items:
            text = f"{count(len(items), noun)} {fate}: {listing(dict.fromkeys(items), 3)}."
            self.notes.append(Note(text, warning, tuple(dict.fromkeys(items))))

    def to_dict(self) -> dict[str, Any]:
        return self.sides | {"notes": [asdict(note) for note in self.notes]}
