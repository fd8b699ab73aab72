"""A gap and flush study of car doors under three cameras, with three things wrong that an analysis should find."""

from pathlib import Path

import cv2
import numpy as np
import polars as pl

from flawlens import output
from flawlens.metrology import caliper
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each, threads

FAILED_CAMERA, FAILED_DOORS = "left", (13, 14)
ODD_LOCATION, DRIFTING = "A", "flush_C2"

_WIDTH, _HEIGHT, _BELT = 220, 480, 50
_CAMERAS = {"left": (-28, 5.2), "middle": (0, 5.0), "right": (31, 4.8)}  # degrees from straight on; pixels a millimetre
_ROWS = {"A": 130, "C1": 230, "C2": 320, "C3": 410}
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
    rng, number = np.random.default_rng(seed), np.arange(1, doors + 1)
    gaps = rng.normal([2.9, 4, 4, 4], [0.16, 0.08, 0.08, 0.08], (doors, 4))
    flushes, steps = rng.normal(0, 0.08, (doors, 4)), rng.normal(0, 0.15, doors)
    flushes[:, 2] += np.minimum(0.008 * np.maximum(0, number - 30), 0.6)
    true = {f"gap_{name}": gaps[:, at] for at, name in enumerate(_ROWS)} | {"misalignment_B": steps}
    true |= {f"flush_{name}": flushes[:, at] for at, name in enumerate(_ROWS) if name != "A"}
    truth = pl.DataFrame({"part": [f"door_{at:03}" for at in number]} | true)
    masters = pl.DataFrame(_MASTERS, ["gap", "flush"], orient="row")
    masters = masters.insert_column(0, pl.Series("part", [f"master_{at + 1:02}" for at in range(len(masters))]))

    with output.staged(Path(folder), output.Job(command="gaps", simulated=True)) as new:

        def shoot(stem: str, key: int, gap: Array, flush: Array, step: float, moves: bool) -> dict[str, Array]:
            own = np.random.default_rng([seed, key])
            shift = own.uniform(-7, 7, 2) * moves
            views = {camera: _photograph(own, camera, gap, flush, step, shift) for camera in _CAMERAS}
            if key in FAILED_DOORS and moves:
                views[FAILED_CAMERA] = own.poisson(2, (_HEIGHT, _WIDTH)).astype(np.uint8)
            for camera, pixels in views.items():
                (new / f"{stem}{camera}.png").write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
            return views

        def door(at: int) -> None:
            shoot(f"images/door_{at + 1:03}_", at + 1, gaps[at], flushes[at], steps[at], True)

        def master(at: int) -> dict[str, float]:
            gap, flush = (np.full(4, size) for size in _MASTERS[at])
            views = shoot(f"masters/master_{at + 1:02}_", doors + 1 + at, gap, flush, 0, False)
            box = (70, _ROWS["C2"] - 25, 80, 50)
            return {f"pixels_{camera}": round(caliper.gap(pixels, box).width, 4) for camera, pixels in views.items()}

        for name in ("images", "masters", "reference"):
            (new / name).mkdir()
        shoot("reference/", 0, np.array([3.0, 4, 4, 4]), np.zeros(4), 0, False)
        list(each(door, range(doors), threads(workers), "Drawing doors"))
        readings = pl.DataFrame(list(each(master, range(len(masters)), threads(workers))))
        (new / "gauge.toml").write_text(_SPEC, encoding="utf-8")
        for name, table in (("truth", truth), ("masters", masters), ("calibration", masters.hstack(readings))):
            output.write_csv(new / f"{name}.csv", table)
    return truth


def _photograph(rng: np.random.Generator, camera: str, gap: Array, flush: Array, step: float, shift: Array) -> Array:
    """Two doors below their windows. From the side, a door that stands proud hides or bares part of the gap."""
    angle, scale = np.radians(_CAMERAS[camera][0]), _CAMERAS[camera][1]
    x, y = np.arange(_WIDTH) + 0.5 - shift[0] - _WIDTH / 2, np.arange(_HEIGHT)[:, None] + 0.5 - shift[1]
    widths = scale * (gap * np.cos(angle) + flush * np.sin(angle)) * (1 + 0.004 * flush)  # nearer looks larger
    stretches = [row + side for row in _ROWS.values() for side in (-34, 34)]
    half = np.interp(y, stretches, np.repeat(widths, 2)) / 2
    tilt = rng.normal(0.01, 0.004)
    across, down = x - tilt * (y - _HEIGHT / 2), y + tilt * x - _BELT

    def beyond(distance: Array) -> Array:
        return np.asarray(0.5 + 0.5 * np.tanh(distance.astype(np.float32) * 0.85))

    front, rear = beyond(-across - half) * beyond(down), beyond(across - half) * beyond(down - step * scale)
    paint = 172 + 16 * np.cos(y / 75) - 0.05 * x
    for row in _ROWS.values():  # a stud beside each location shows how far along the gap it lies
        paint = paint - 70 * np.exp(-np.square(across + 47) / 22) * np.exp(-np.square(y - row) / 22)
    levels = (38 + (paint - 38) * (front + rear)) * rng.normal(1, 0.04)
    return np.asarray(np.clip(np.rint(levels + rng.normal(0, 2.5, levels.shape)), 0, 255), np.uint8)
