"""Tables and image sets for `explore`, with no structure or with one planted pattern."""

import cv2
import numpy as np
import polars as pl


def wander(rng, shape, rho, share=1.0):
    """AR(1) down the first axis, as this share of a unit variance; the rest is white."""
    values = rng.normal(size=shape)
    for row in range(1, len(values)):
        values[row] = rho * values[row - 1] + np.sqrt(1 - rho**2) * values[row]
    return np.sqrt(share) * values + np.sqrt(1 - share) * rng.normal(size=shape)


NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "rounded": lambda rng, shape: rng.normal(size=shape).round(),
    "skewed (lognormal)": lambda rng, shape: rng.lognormal(size=shape),
    "heavy tails (t, 3 df)": lambda rng, shape: rng.standard_t(3, shape),
    "AR(1) 0.5": lambda rng, shape: wander(rng, shape, 0.5),
    "AR(1) 0.9": lambda rng, shape: wander(rng, shape, 0.9),
    "AR(1) 0.9 under noise": lambda rng, shape: wander(rng, shape, 0.9, 0.4),
    "unnamed repeats": lambda rng, shape: (
        rng.normal(size=shape)[np.arange(shape[0]) // 3] + 0.3 * rng.normal(size=shape)
    ),
    "random walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=0),
}


def causes(rng, rows):
    """Lots one after another, machines at random, and a temperature that wanders."""
    return {
        "lot": [f"L{6 * row // rows}" for row in range(rows)],
        "machine": rng.choice(list("ABC"), rows),
        "temperature": 20 + wander(rng, rows, 0.9),
    }


def table(seed, rows=200, noise="normal", repeats=False):
    """Three unrelated readings. With `repeats`, each named part is read 1 to 6 times, and its readings are alike."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(NOISES[noise](rng, (rows, 3)) + 0.5, ["length", "width", "mass"], orient="row")
    frame = frame.hstack(pl.DataFrame(causes(rng, rows)))
    if not repeats:
        return frame
    readings = np.repeat(range(rows), rng.integers(1, 7, rows))
    frame = frame.with_columns(part=pl.format("P{}", pl.int_range(rows)))[readings]
    again = [pl.col(name) + 0.4 * rng.normal(size=len(frame)) for name in ("length", "width", "mass")]
    return frame.with_columns(*again, operator=pl.Series(rng.choice(list("XY"), len(frame))))


def gauged(seed, parts=80, planted=True):
    """A three-camera gauge's table. Planted are a failed camera, a small gap at A and a drift of the flush at C2."""
    rng = np.random.default_rng(seed)
    blocks = []
    faults = {"gap_A": -1, "flush_C2": np.linspace(0, 0.4, parts)} if planted else {}
    failed = planted & (np.arange(parts) == 13)
    for name in ("gap_A", "gap_C1", "gap_C2", "gap_C3", "flush_C1", "flush_C2", "flush_C3"):
        value = rng.normal(4 if name.startswith("gap") else 0, 0.1, parts)
        value += faults.get(name, 0)
        pixels = {f"pixels_{camera}": rng.normal(20, 0.5, parts) for camera in ("left", "middle", "right")}
        pixels["pixels_left"][failed] = value[failed] = np.nan
        rest = {"value": value, "status": np.where(failed, "camera_left_failed", "ok")}
        blocks.append(pl.DataFrame({"part": np.arange(1, parts + 1), "measurement": name} | pixels | rest))
    return pl.concat(blocks).sort("part", maintain_order=True).fill_nan(None)


def surface(rng, side=48):
    grain = cv2.GaussianBlur(rng.normal(size=(side, side)), (0, 0), 1.0)
    return rng.normal(120, 4) + rng.normal(70, 4) * grain


def pictures(seed, things=100, shots=1):
    """Rough surfaces, each shot several times under names in random order, and their unrelated metadata."""
    rng = np.random.default_rng(seed)
    surfaces = [surface(rng) for _ in range(things)]
    owner = rng.permutation(np.repeat(range(things), shots))
    images = {
        f"{shot}.png": (surfaces[thing] + rng.normal(0, 2, surfaces[0].shape)).clip(0, 255).astype(np.uint8)
        for shot, thing in enumerate(owner)
    }
    return images, pl.DataFrame(causes(rng, things))[owner].with_columns(image=pl.Series(list(images)))
