"""Every command's time and memory, through the command line and through Python, beside its yardstick or peer."""

import argparse
import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import flawlens
from benchmarks.tables import generate


def timed(work, runs):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process(*words, runs=5, **environment):
    """The median seconds and the most megabytes of a whole process. A small parent measures the memory."""
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-m", "flawlens", *map(str, words)]
    seconds = timed(
        lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | environment), runs
    )
    peaks = subprocess.run(
        [sys.executable, "-c", meter, *command], check=True, capture_output=True, env=os.environ | environment
    )
    return seconds, int(peaks.stdout) / 1024


def yardstick():
    """800 random trees on 460 x 38 values. The published implementation takes 64 of these for the tiles."""
    from sklearn.tree import DecisionTreeClassifier

    rng = np.random.default_rng(0)
    values, labels = rng.random((460, 38)), rng.random(460) < 0.25
    return timed(
        lambda: [DecisionTreeClassifier(splitter="random", max_features=1).fit(values, labels) for _ in range(800)], 5
    )


def large_coco(path, annotations=500_000):
    rng = np.random.default_rng(0)
    outlines = rng.uniform(0, 600, (annotations, 16)).round(2).tolist()
    content = {
        "images": [
            {"id": at, "file_name": f"{at}.jpg", "width": 640, "height": 640} for at in range(annotations // 10)
        ],
        "annotations": [
            {
                "id": at,
                "image_id": at // 10,
                "category_id": at % 5,
                "segmentation": [outline],
                "bbox": outline[:4],
                "area": 9.5,
                "iscrowd": 0,
            }
            for at, outline in enumerate(outlines)
        ],
        "categories": [{"id": at, "name": f"class {at}"} for at in range(5)],
    }
    path.write_text(json.dumps(content))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=Path, default=Path("../shared/data/tiles"))
    tiles, unit = parser.parse_args().tiles, yardstick()
    print(f"Yardstick: {unit:.2f} s\n")
    print("| Job | Process (s) | Yardsticks | MB | In a warm Python (s) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def both(title, command, runs=5, **given):
            given["out"] = scratch / command
            words = [word for key, value in given.items() for word in (f"--{key}", value)]
            getattr(flawlens, command)(**given)
            (seconds, peak), warm = (
                process(command, *words, runs=runs),
                timed(lambda: getattr(flawlens, command)(**given), runs),
            )
            print(
                f"| `{command}`, {title} | {seconds:.2f} | {seconds / unit:.1f} | {peak:.0f} | {warm:.2f} |", flush=True
            )
            return words

        labels = {"images": tiles / "images", "truth": tiles / "truth.json"}
        job = labels | {
            "predictions": tiles / "predictions.json",
            "metadata": tiles / "metadata.csv",
            "group": "tile",
            "confidence": 0.8,
        }
        words = both("tiles", "explain", **job)
        both("tiles", "compare", **job, candidate=tiles / "predictions-levelled.json")
        both("tiles", "measure", **labels)
        both("tiles, `clahe`", "prepare", **labels, steps="clahe")
        for rows in (366, 100_000):
            generate(0, "pair", "groups", rows=rows).frame.write_csv(scratch / "table.csv")
            both(f"{rows:,} rows", "reason", 3, table=scratch / "table.csv", target="failed", group="group_id")
        both("240 parts", "demo", 1)
        flawlens.demo(out=scratch / "large", parts=2400, seed=1)
        files = {key: scratch / "large/demo-data" / f"{key}.json" for key in ("truth", "predictions")}
        both("2,400 demo parts", "explain", 1, images=scratch / "large/demo-data/images", **files)

        print(f"\n--help: {process('--help')[0]:.2f} s")
        first = process("explain", *words, runs=1, NUMBA_CACHE_DIR=str(scratch / "new"))[0]
        print(f"First explain, which compiles: {first:.1f} s")

        from pycocotools.coco import COCO

        from flawlens.formats.labels import Options
        from flawlens.formats.recognise import read_labels

        path = large_coco(scratch / "large.json")
        with contextlib.redirect_stdout(io.StringIO()):
            ours, theirs = timed(lambda: read_labels(path, Options()), 3), timed(lambda: COCO(path), 3)
        print(f"500,000 COCO annotations: {ours:.2f} s, pycocotools {theirs:.2f} s ({theirs / ours:.1f}x)")


if __name__ == "__main__":
    main()
