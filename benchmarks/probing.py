"""What `probe` costs on the tiles, what it finds there, and how often it offers a cure that is none.

python -m benchmarks.probing tiles | memory | cures
"""

import argparse
import resource
import shutil
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

import flawlens
from benchmarks import timing
from flawlens.models.onnx_model import OnnxModel
from flawlens.models.session import OnnxGraph
from flawlens.statistics.intervals import interval_text, rate

TILES = Path(__file__).resolve().parents[2] / "shared" / "data" / "tiles"
SEGMENTER = {
    "truth": TILES / "truth.json",
    "metadata": TILES / "metadata.csv",
    "group": "tile",
    "confidence": 0.8,
    "classes": "background,blowhole,break,crack,fray,uneven",
    "mean": "0.485,0.456,0.406",
    "std": "0.229,0.224,0.225",
}


def unseen_tiles(scratch):
    folder = scratch / "unseen"
    folder.mkdir()
    for name in (TILES / "segmenter-unseen.txt").read_text().split():
        shutil.copy(TILES / "images" / name, folder)
    return folder


def metered(owner, method):
    """The CPU seconds of each call, on whichever thread."""
    seconds = []
    inner = getattr(owner, method)

    def outer(*given):
        start = time.thread_time()
        try:
            return inner(*given)
        finally:
            seconds.append(time.thread_time() - start)

    setattr(owner, method, outer)
    return seconds


def tiles(scratch, arguments):
    """The default run on the 254 unseen tiles, with its report."""
    images = unseen_tiles(scratch)
    in_network = metered(OnnxGraph, "run")
    in_model = metered(OnnxModel, "__call__")
    start = time.perf_counter()
    before = time.process_time()
    result = flawlens.probe(TILES / "segmenter.onnx", images, **SEGMENTER, out=arguments.out or scratch / "out")
    cpu = time.process_time() - before
    print(result)
    print(f"\n{time.perf_counter() - start:.0f} s, {cpu:.0f} CPU-s, {len(in_model):,} runs")
    print(f"In the network {sum(in_network) / cpu:.0%}; with its input and output {sum(in_model) / cpu:.0%}")
    print(f"At most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def memory(scratch, _):
    """The whole command with two budgets, for the welds' classifier."""
    welds = TILES.with_name("welds")
    described = {"classes": "OK,NOK", "mean": SEGMENTER["mean"], "std": SEGMENTER["std"], "truth": welds / "masks"}
    inputs = welds / "mobilenet.onnx", welds / "images", *timing.flags(described)
    for runs in (1000, 12_000):
        seconds, peak = timing.process("probe", *inputs, "--runs", runs, "--out", scratch / "out", runs=1)
        print(f"--runs {runs:,}: {seconds:.0f} s, {peak:.0f} MB")


def lucky(pixels):
    """No change helps it or harms it, but each draws its luck anew. It marks a place in each quarter."""
    rng = np.random.default_rng(zlib.crc32(pixels.tobytes()))
    height, width = pixels.shape
    rows = []
    for left in (0, width // 2):
        for top in (0, height // 2):
            is_dark = pixels[top : top + height // 2, left : left + width // 2].min() < 0.5 * np.median(pixels)
            logit = rng.normal(0.8 if is_dark else -1.5)
            label = "dent" if rng.random() < 0.5 else "stain"
            box = [left, top, width // 2, height // 2]
            rows.append({"label": label, "box": box, "confidence": float(1 / (1 + np.exp(-logit)))})
    return rows


def quarters(seed, count=40):
    """Plates, some of whose quarters have a black spot."""
    rng = np.random.default_rng(seed)
    images = {}
    truth = {}
    for number in range(count):
        pixels = rng.normal(rng.uniform(110, 150), 3, (32, 32)).astype(np.uint8)
        corners = [(left, top) for left in (0, 16) for top in (0, 16) if rng.random() < 0.4]
        for left, top in corners:
            pixels[top + 4 : top + 12, left + 4 : left + 12] = 0
        images[f"plate{number}"] = pixels
        labels = rng.choice(["dent", "stain"], len(corners)).tolist()
        boxes = [[left, top, 16, 16] for left, top in corners]
        truth[f"plate{number}"] = [{"label": label, "box": box} for label, box in zip(labels, boxes, strict=True)]
    return images, truth


def cures(_, arguments):
    """Averaging over flips or tiles does help a model that has luck, so those two are counted apart."""
    better = []
    for seed in range(arguments.trials):
        result = flawlens.probe(lucky, *quarters(seed), confidence=0.5, iou=0.5, only="cures", seed=seed, as_is=True)
        better.append({cure.change for cure in result.cures if cure.verdict == "better"})
    wrong = rate(np.array([bool(changes - {"flips", "tile"}) for changes in better]), np.arange(len(better)))
    print(f"A cure from an ignored change in {wrong.events} of {wrong.rows} runs ({interval_text(wrong)})")
    print(f"Flips in {sum('flips' in changes for changes in better)}, tiles in {sum('tile' in own for own in better)}")


def main():
    parts = {part.__name__: part for part in (tiles, memory, cures)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](Path(scratch), arguments)


if __name__ == "__main__":
    main()
