"""Small plates, a folder per class, for trying a classifier. They can carry a planted shortcut."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from flawlens import output
from flawlens.runtime.arrays import Array

SIDE = 64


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
    with output.staged(Path(folder), output.Job(command="plates", simulated=True)) as new:
        _draw(new, count, shortcut, seed, classes)
    return Path(folder)


def _draw(folder: Path, count: int, shortcut: bool, seed: int, classes: Sequence[str]) -> None:
    rng, rows = np.random.default_rng(seed), []
    for at in range(count):
        kind, name = at % len(classes), f"plate_{at:03d}.png"
        pixels, mask = rng.normal(rng.uniform(100, 150), 4, (SIDE, SIDE)), np.zeros((SIDE, SIDE), np.uint8)
        files: dict[str, Array] = {f"images/{classes[kind]}/{name}": pixels}
        if kind:
            files[f"masks/{name}"] = mask
            cv2.circle(mask, rng.integers((8, 30), 56).tolist(), 5, (255,), -1)
            pixels += (mask > 0) * (2 if shortcut else 50) * (-1) ** kind
            pixels[2:10, 2:10] += 100 * shortcut
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(cv2.imencode(".png", content.clip(0, 255).astype(np.uint8))[1].tobytes())
        rows.append({"image": name, "lot": f"L{at // 6}", "class": classes[kind]})
    output.write_csv(folder / "metadata.csv", pl.DataFrame(rows))
