"""A gap and flush study of car doors under three cameras, with three things wrong that an analysis should find."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from flawlens import output
from flawlens.metrology import caliper
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each, threads
from flawlens.simulation import files

FAILED_CAMERA = "left"
FAILED_DOORS = (13, 14)
ODD_LOCATION = "A"
DRIFTING = "flush_C2"


class _Mounting(NamedTuple):
    degrees: float  #: from straight on
    pixels_per_mm: float


@dataclass(frozen=True, kw_only=True)
class _Piece:
    """A pair of doors, or a master. In millimetres, with a gap and a flush for each of `_ROWS`."""

    gap: Array
    flush: Array
    misalignment: float = 0.0


_WIDTH, _HEIGHT = 220, 480
_BELT = 50  # the row at which the windows end and the doors begin
_LARGEST_SHIFT = 7  # of a door from its nominal place, in pixels
_CAMERAS = {"left": _Mounting(-28, 5.2), "middle": _Mounting(0, 5.0), "right": _Mounting(31, 4.8)}
_ROWS = {"A": 130, "C1": 230, "C2": 320, "C3": 410}
_NOMINAL = _Piece(gap=np.array([3.0, 4, 4, 4]), flush=np.zeros(4))
_MASTERS = [(gap, flush) for gap in (2.2, 3.0, 3.8, 4.6, 5.4) for flush in (-1.0, -0.5, 0.0, 0.5, 1.0)]

_SPEC = """\
schema = 1
names = "{part}_{camera}"
cameras = ["left", "middle", "right"]
reference = "reference/{camera}.png"
calibration = { gap = "gap/calibration.json", flush = "flush/calibration.json" }

[locations.A]
box = [70, 105, 80, 50]

[locations.B]
measure = "misalignment"
box = { middle = [70, 66, 80, 36] }
ends = [[40, 34, 44, 32], [136, 34, 44, 32]]
mm_per_pixel = 0.2
""" + "".join(
    f'\n[locations.{name}]\nmeasure = ["gap", "flush"]\nbox = [70, {_ROWS[name] - 25}, 80, 50]\n'
    for name in ("C1", "C2", "C3")
)


def produce(folder: str | Path, doors: int = 80, seed: int = 0, workers: Workers = None) -> pl.DataFrame:
    """Write the study into a folder, and return each door's true values in millimetres.

    The left camera is black for doors 13 and 14. The gap at A is 1.1 mm smaller than the others, and varies more.
    From door 31 on, the flush at C2 rises by 0.008 mm a door, a tenth of its spread.

    Beside images/ are gauge.toml with its reference/, and truth.csv. masters/ shows pieces of the known sizes in
    masters.csv, and calibration.csv holds those sizes with each camera's pixels. The spec expects the two
    calibrations in gap/ and flush/.
    """
    pieces = _doors(doors, seed)
    truth = _true_values(pieces)
    masters = pl.DataFrame(
        [(f"master_{number:02}", gap, flush) for number, (gap, flush) in enumerate(_MASTERS, start=1)],
        ["part", "gap", "flush"],
        orient="row",
    )
    with files.staged(folder, "gaps") as new:

        def door(number: int) -> None:
            views = _door_views(np.random.default_rng([seed, number]), pieces[number - 1], number)
            _write(views, new / "images", f"door_{number:03}_")

        def master(number: int) -> dict[str, float]:
            gap, flush = _MASTERS[number - 1]
            piece = _Piece(gap=np.full(len(_ROWS), gap), flush=np.full(len(_ROWS), flush))
            views = _views(np.random.default_rng([seed, doors + number]), piece, moves=False)
            _write(views, new / "masters", f"master_{number:02}_")
            box = (70, _ROWS["C2"] - 25, 80, 50)
            return {f"pixels_{camera}": round(caliper.gap(pixels, box).width, 4) for camera, pixels in views.items()}

        _write(_views(np.random.default_rng([seed, 0]), _NOMINAL, moves=False), new / "reference", "")
        list(each(door, range(1, doors + 1), threads(workers), "Drawing doors"))
        readings = pl.DataFrame(list(each(master, range(1, len(masters) + 1), threads(workers))))
        (new / "gauge.toml").write_text(_SPEC, encoding="utf-8")
        output.write_csv(new / "truth.csv", truth)
        output.write_csv(new / "masters.csv", masters)
        output.write_csv(new / "calibration.csv", masters.hstack(readings))
    return truth


def _doors(doors: int, seed: int) -> list[_Piece]:
    rng = np.random.default_rng(seed)
    gaps = rng.normal([2.9, 4, 4, 4], [0.16, 0.08, 0.08, 0.08], (doors, len(_ROWS)))
    flushes = rng.normal(0, 0.08, (doors, len(_ROWS)))
    misalignments = rng.normal(0, 0.15, doors)
    since_drift_began = np.maximum(0, np.arange(1, doors + 1) - 30)
    flushes[:, list(_ROWS).index("C2")] += np.minimum(0.008 * since_drift_began, 0.6)
    return [
        _Piece(gap=gap, flush=flush, misalignment=misalignment)
        for gap, flush, misalignment in zip(gaps, flushes, misalignments, strict=True)
    ]


def _true_values(doors: list[_Piece]) -> pl.DataFrame:
    rows = []
    for number, door in enumerate(doors, start=1):
        gaps = {f"gap_{name}": gap for name, gap in zip(_ROWS, door.gap, strict=True)}
        flushes = {f"flush_{name}": flush for name, flush in zip(_ROWS, door.flush, strict=True) if name != "A"}
        rows.append({"part": f"door_{number:03}", **gaps, "misalignment_B": door.misalignment, **flushes})
    return pl.DataFrame(rows)


def _door_views(rng: np.random.Generator, door: _Piece, number: int) -> dict[str, Array]:
    views = _views(rng, door, moves=True)
    if number in FAILED_DOORS:
        views[FAILED_CAMERA] = rng.poisson(2, (_HEIGHT, _WIDTH)).astype(np.uint8)
    return views


def _views(rng: np.random.Generator, piece: _Piece, *, moves: bool) -> dict[str, Array]:
    """What each camera sees. A piece that `moves` stops a little off its nominal place."""
    reach = _LARGEST_SHIFT if moves else 0
    shift = rng.uniform(-reach, reach, 2)
    return {camera: _photograph(rng, mounting, piece, shift) for camera, mounting in _CAMERAS.items()}


def _write(views: dict[str, Array], folder: Path, stem: str) -> None:
    for camera, pixels in views.items():
        files.write_png(folder / f"{stem}{camera}.png", pixels)


def _photograph(rng: np.random.Generator, camera: _Mounting, piece: _Piece, shift: Array) -> Array:
    """Two doors below their windows. From the side, a door that stands proud hides or bares part of the gap."""
    angle = np.radians(camera.degrees)
    shift_x, shift_y = shift
    x = np.arange(_WIDTH) + 0.5 - shift_x - _WIDTH / 2
    y = np.arange(_HEIGHT)[:, None] + 0.5 - shift_y
    perspective = 1 + 0.004 * piece.flush  # nearer looks larger
    widths = camera.pixels_per_mm * (piece.gap * np.cos(angle) + piece.flush * np.sin(angle)) * perspective
    stretches = [row + side for row in _ROWS.values() for side in (-34, 34)]
    half_gap = np.interp(y, stretches, np.repeat(widths, 2)) / 2
    tilt = rng.normal(0.01, 0.004)
    across = x - tilt * (y - _HEIGHT / 2)
    down = y + tilt * x - _BELT

    front_door = _soft_edge(-across - half_gap) * _soft_edge(down)
    rear_door = _soft_edge(across - half_gap) * _soft_edge(down - piece.misalignment * camera.pixels_per_mm)
    paint = 172 + 16 * np.cos(y / 75) - 0.05 * x
    for row in _ROWS.values():  # a stud beside each location shows how far along the gap it lies
        paint = paint - 70 * np.exp(-np.square(across + 47) / 22) * np.exp(-np.square(y - row) / 22)
    levels = (38 + (paint - 38) * (front_door + rear_door)) * rng.normal(1, 0.04)
    return np.asarray(np.clip(np.rint(levels + rng.normal(0, 2.5, levels.shape)), 0, 255), np.uint8)


def _soft_edge(distance: Array) -> Array:
    """0 before an edge and 1 beyond it, blurred as by a lens."""
    return np.asarray(0.5 + 0.5 * np.tanh(distance.astype(np.float32) * 0.85))
