"""The amounts that are tried of each change. They are round, since they go into a control plan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from flawlens.imaging.edits.camera import CAMERA_CHANGES, CameraChange
from flawlens.words import number

#: Halving seven rungs takes three rounds.
ROUNDS = 3

#: From the mildest to the harshest. The middle one is tried first, and is a drift that any line can have.
_AMOUNTS: dict[str, list[tuple[float, ...]]] = {
    "exposure": [(0.95, 0.9, 0.85, 0.75, 0.6, 0.4, 0.25), (1.05, 1.1, 1.2, 1.3, 1.6, 2.5, 4)],
    "blur": [(0.4, 0.5, 0.7, 1, 1.5, 2.5, 4)],
    "noise": [(1, 2, 3, 4, 8, 16, 32)],
    "compression": [(95, 90, 85, 75, 50, 30, 10)],
    "scale": [(0.98, 0.96, 0.93, 0.9, 0.8, 0.65, 0.5), (1.02, 1.04, 1.07, 1.1, 1.25, 1.5, 2)],
    "rotation": [(-0.5, -1, -2, -3, -5, -10, -20), (0.5, 1, 2, 3, 5, 10, 20)],
    "colour_cast": [(-2, -4, -7, -10, -15, -25, -40), (2, 4, 7, 10, 15, 25, 40)],
}


@dataclass(frozen=True)
class Ladder:
    """One change, in one direction."""

    change: CameraChange
    amounts: tuple[float, ...]

    @property
    def drift(self) -> float:
        return self.amounts[len(self.amounts) // 2]


def ladders(*, colour: bool) -> Iterator[Ladder]:
    for name, directions in _AMOUNTS.items():
        change = replace(CAMERA_CHANGES[name], colour_camera=colour)
        if colour or not change.needs_colour:
            yield from (Ladder(change, amounts) for amounts in directions)


def title(change: CameraChange) -> str:
    return change.name.replace("_", " ")


def amount_text(change: CameraChange, amount: float) -> str:
    """Such as `1.5 px`, or `quality 75`."""
    if not change.unit:
        return f"quality {number(amount)}"
    return f"{number(amount)}{change.unit.removesuffix('s') if amount == 1 else change.unit}"
