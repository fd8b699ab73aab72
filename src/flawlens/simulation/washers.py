"""Backlit washers that lie anywhere under one camera, two of them out of tolerance."""

from pathlib import Path

import numpy as np
import polars as pl

from flawlens import output
from flawlens.runtime.arrays import Array
from flawlens.simulation import files

MM_PER_PIXEL = 0.1
WIDE_BORE = 7
OFF_CENTRE = 12

_WIDTH, _HEIGHT = 320, 280
_MASTER = (20.0, 10.5)

_SPEC = """\
calibration = "scale"

[locations.outer]
circle = 200
measure = ["diameter", "roundness"]
limits = { diameter = [19.9, 20.1], roundness = 0.1 }

[locations.bore]
circle = 105
limits = [10.4, 10.6]

[locations.axes]
between = ["outer", "bore"]
measure = "concentricity"
limits = 0.2
"""


def produce(folder: str | Path, parts: int = 20, seed: int = 0) -> pl.DataFrame:
    """Write images/, gauge.toml and truth.csv into a folder, and return each washer's true values in millimetres.

    The bore of washer 7 is too wide, and that of washer 12 is off centre. master/ holds three shots of a washer
    whose outer diameter is 20 mm. The spec expects their calibration in scale/.
    """
    rng = np.random.default_rng(seed)
    numbers = np.arange(1, parts + 1)
    outer, bore = rng.normal(_MASTER, 0.02, (parts, 2)).T
    truth = pl.DataFrame(
        {
            "part": [f"washer_{number:02}" for number in numbers],
            "diameter_outer": outer,
            "roundness_outer": rng.uniform(0.01, 0.06, parts),
            "diameter_bore": bore + 0.2 * (numbers == WIDE_BORE),
            "concentricity_axes": rng.uniform(0, 0.1, parts) + 0.25 * (numbers == OFF_CENTRE),
        }
    )
    with files.staged(folder, "washers") as new:
        for part, *sizes in truth.iter_rows():
            files.write_png(new / "images" / f"{part}.png", _photograph(rng, *sizes))
        for shot in range(1, 4):
            files.write_png(new / "master" / f"shot_{shot}.png", _photograph(rng, _MASTER[0], 0, _MASTER[1], 0))
        (new / "gauge.toml").write_text(_SPEC, encoding="utf-8")
        output.write_csv(new / "truth.csv", truth)
    return truth


def _photograph(rng: np.random.Generator, outer: float, roundness: float, bore: float, concentricity: float) -> Array:
    """Places are complex numbers, in millimetres from the washer's centre."""
    rows, columns = np.indices((_HEIGHT, _WIDTH))
    centre = complex(_WIDTH / 2, _HEIGHT / 2) + complex(*rng.uniform(-25, 25, 2))
    places = (columns + 1j * rows - centre) * MM_PER_PIXEL * np.exp(2j * np.pi * rng.random())
    rim = outer / 2 + roundness / 2 * np.cos(3 * np.angle(places))
    depth = np.minimum(rim - np.abs(places), np.abs(places - concentricity / 2) - bore / 2) / MM_PER_PIXEL
    levels = 125 - 95 * np.tanh(depth)
    return np.asarray(np.rint(rng.normal(levels, 2)).astype(np.uint8))
