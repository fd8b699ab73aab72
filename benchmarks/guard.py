"""How many foreign frames an inspector passes, and what its guard costs.

Give it inspectors, such as those that `benchmarks.welds --out` writes, and name the set that they were made from.
"""

import argparse
import time
import timeit
from pathlib import Path

import cv2
import numpy as np
import onnx
import polars as pl
import skimage.data

import flawlens
from flawlens.models import graph
from flawlens.models.preprocessing import image_batch
from flawlens.models.session import session

SIDE = 128
OTHER_SETS = ("welds", "weld-photos", "tiles", "steel", "pcb", "pipeline", "leaves", "washers", "chessboard")


def crops(folder, count, rng):
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".png", ".jpg") and "masks" not in path.parts)
    for path in rng.choice(paths, count):
        pixels = cv2.imread(str(path))
        shorter = min(pixels.shape[:2])
        side = shorter if shorter <= SIDE else int(shorter * rng.uniform(0.3, 1))
        top, left = (rng.integers(size - side + 1) for size in pixels.shape[:2])
        yield cv2.resize(pixels[top : top + side, left : left + side], (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def drawn(rng):
    """One frame of each kind that a broken camera or an empty belt may give."""
    level = rng.uniform(30, 220)
    noise = rng.normal(size=(SIDE, SIDE))
    across, down = np.meshgrid(*[np.arange(SIDE)] * 2)
    angle = rng.uniform(0, np.pi)
    along = (across - SIDE / 2) * np.cos(angle) + (down - SIDE / 2) * np.sin(angle)
    blur = rng.uniform(1, 15)
    text = np.full((SIDE, SIDE), level, np.uint8)
    cv2.putText(text, "NO SIGNAL", (8, int(rng.integers(20, 110))), 0, 0.7, (255,), 2)
    return {
        "flat": np.full((SIDE, SIDE), rng.uniform(0, 255)),
        "black, with noise": 4 + 2 * noise,
        "noise": level + noise * 70 ** rng.random(),
        "clouds": level + cv2.GaussianBlur(noise, (0, 0), blur) * blur * rng.uniform(10, 80),
        "ramp": level + along * rng.uniform(0.1, 1) + noise,
        "stripes": level + rng.uniform(5, 60) * np.sin(along / rng.uniform(1, 10)) + noise,
        "text": text,
    }


def unforeseen(video, rng):
    """Kinds that had no part in any choice."""
    level = rng.uniform(60, 220)
    noise = rng.normal(size=(SIDE, SIDE))
    down, across = np.indices((SIDE, SIDE)) / SIDE - rng.uniform(0.3, 0.7, (2, 1, 1))
    ribs = np.repeat(rng.normal(size=(SIDE // 4, 1)), 4, axis=0)
    video.set(cv2.CAP_PROP_POS_FRAMES, rng.integers(1000))
    return {
        "vignette": level * (1 - down**2 - across**2) + rng.uniform(0.5, 4) * noise,
        "belt": level + rng.uniform(2, 20) * ribs + 2 * noise,
        "glare": 30 + 400 * np.exp(-(down**2 + across**2) / rng.uniform(0.01, 0.2)) + noise,
        "bottles": cv2.resize(video.read()[1], (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., ::-1],
    }


def foreign(data, own, count, seed):
    rng = np.random.default_rng(seed)
    video = cv2.VideoCapture(str(data / "video/bottle-detection.mp4"))
    frames = {}
    for number in range(count):
        kinds = drawn(rng) | unforeseen(video, rng)
        frames |= {f"{kind}/{number}": pixels.clip(0, 255).astype(np.uint8) for kind, pixels in kinds.items()}
    folders = {name: data / name for name in OTHER_SETS if name != own}
    folders["photos"] = Path(skimage.data.__file__).parent
    for name, folder in folders.items():
        frames |= {f"{name}/{number}": pixels for number, pixels in enumerate(crops(folder, count, rng))}
    return frames


def cost(path, pixels):
    """Milliseconds for all that the file gives without its guard, and with it. Each is the fastest of many runs."""
    model = onnx.load(path)
    outputs = [output for output in model.graph.output if output.name not in ("novelty", "review")]
    g = graph.Builder("unguarded")
    g.nodes = list(model.graph.node)
    unguarded = graph.model(g, model.graph.input, outputs, model)
    seconds = [[fastest(one, pixels) for one in (unguarded, model)] for _ in range(8)]  # sessions differ by a tenth
    return 1000 * np.min(seconds, axis=0)


def fastest(model, pixels):
    runtime = session(model.SerializeToString())
    return min(
        timeit.repeat(lambda: runtime.run(None, image_batch(pixels)), timer=time.thread_time, number=1, repeat=15)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inspectors", type=Path, nargs="+")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--set", default="welds")
    parser.add_argument("--count", type=int, default=25, help="frames of each kind")
    parser.add_argument("--seed", type=int, default=2)
    given = parser.parse_args()
    frames = foreign(given.data, given.set, given.count, given.seed)
    for path in given.inspectors:
        table = flawlens.predict(path, frames).images
        passed = table.filter(verdict="pass")
        kinds = passed.select(pl.col("image").str.split("/").list.first()).to_series().value_counts(sort=True)
        unguarded, guarded = cost(path, frames["photos/0"])
        print(f"{path}: of {len(table)} foreign frames, {(table['predicted_label'] == 'OK').sum()} score as good,")
        print(f"  {(table['novelty'] <= 1).sum()} are within the limit, and {len(passed)} pass: {dict(kinds.rows())}.")
        print(f"  {unguarded:.2f} ms an image, and {guarded:.2f} with the guard: {guarded / unguarded - 1:.1%} more.")


if __name__ == "__main__":
    main()
