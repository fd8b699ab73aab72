"""Small plates, a folder per class, for trying a classifier. They can carry a planted shortcut."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from flawlens import output
from flawlens.runtime.arrays import Array
from flawlens.simulation import files

SIDE = 64

_PLATES_PER_LOT = 6
_SPOT_CONTRAST = 50
_FAINT_CONTRAST = 2  # under the noise
_MARK_CONTRAST = 100


def produce(
    folder: str | Path,
    count: int = 72,
    *,
    shortcut: bool = False,
    seed: int = 0,
    classes: Sequence[str] = ("OK", "NOK"),
) -> Path:
    """Write images/, masks/ and metadata.csv. Every class but the first has a spot, dark or bright in turn.

    With `shortcut` the spot is too faint to see, and a mark in the corner gives the bad plates away.
    """
    with files.staged(folder, "plates") as new:
        _draw(new, count, shortcut, seed, classes)
    return Path(folder)


def _draw(folder: Path, count: int, shortcut: bool, seed: int, classes: Sequence[str]) -> None:
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        class_id = number % len(classes)
        name = f"plate_{number:03d}.png"
        pixels = rng.normal(rng.uniform(100, 150), 4, (SIDE, SIDE))
        if class_id > 0:
            mask = _spoil(pixels, rng, dark=class_id % 2 == 1, shortcut=shortcut)
            files.write_png(folder / "masks" / name, mask)
        files.write_png(folder / "images" / classes[class_id] / name, pixels.clip(0, 255).astype(np.uint8))
        rows.append({"image": name, "lot": f"L{number // _PLATES_PER_LOT}", "class": classes[class_id]})
    output.write_csv(folder / "metadata.csv", pl.DataFrame(rows))


def _spoil(pixels: Array, rng: np.random.Generator, *, dark: bool, shortcut: bool) -> Array:
    """Add a spot, clear of the corner with the mark, and return its mask."""
    mask = np.zeros((SIDE, SIDE), np.uint8)
    cv2.circle(mask, rng.integers((8, 30), 56).tolist(), 5, (255,), -1)
    contrast = _FAINT_CONTRAST if shortcut else _SPOT_CONTRAST
    pixels[mask > 0] += -contrast if dark else contrast
    if shortcut:
        pixels[2:10, 2:10] += _MARK_CONTRAST
    return mask
