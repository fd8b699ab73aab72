"""Time and memory where one dimension is large: many predictions, long ones, and correlated columns."""

import argparse
import json
import tempfile
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from benchmarks import inputs
from benchmarks.timing import flags, process


def _written(folder, pictures, suffix, truth, found):
    """The arguments of `explain` for these pictures, and for their regions in COCO's form."""
    (folder / "images").mkdir(parents=True)
    listed = []
    for at, pixels in enumerate(pictures):
        cv2.imwrite(str(folder / f"images/{at}{suffix}"), pixels)
        listed.append({"id": at, "file_name": f"{at}{suffix}", "width": pixels.shape[1], "height": pixels.shape[0]})
    labels = [label | {"id": at, "category_id": 1} for at, label in enumerate(truth, 1)]
    content = {"images": listed, "annotations": labels, "categories": [{"id": 1, "name": "mark"}]}
    (folder / "truth.json").write_text(json.dumps(content))
    (folder / "predictions.json").write_text(json.dumps([one | {"category_id": 1} for one in found]))
    return inputs.labelled(folder) | {"confidence": 0.5}


def _surface(rng, width, height, channels):
    return cv2.resize(rng.integers(100, 160, (height // 16, width // 16, channels), dtype=np.uint8), (width, height))


def many_boxes(folder, boxes=3000):
    """Two photos of 12 megapixels, with boxes of up to 1,600 pixels a side. One in twenty reaches the threshold."""
    rng, truth, found = np.random.default_rng(0), [], []
    for image in range(2):
        sides = rng.uniform(20, 1600, (boxes, 2))
        drawn = np.hstack([rng.random((boxes, 2)) * ((4000, 3000) - sides), sides]).round(1).tolist()
        truth += [{"image_id": image, "bbox": box} for box in drawn[:20]]
        scores = np.append(rng.uniform(0.3, 1, 20), rng.uniform(0, 0.52, boxes - 20)).round(3)
        found += [{"image_id": image, "bbox": box, "score": score} for box, score in zip(drawn, scores, strict=True)]
    return _written(folder, (_surface(rng, 4000, 3000, 3) for _ in range(2)), ".jpg", truth, found)


def line_scan(folder, outlined=False, width=4096, height=50_000):
    """One grey scan, with 30 marks that run along most of it: wide boxes, or thin slanting scratches."""
    rng, marks = np.random.default_rng(0), []
    for _ in range(30):
        left, top, right, bottom = (
            rng.uniform((0, 0, 0.9, 0.9), (0.1, 0.1, 0.99, 1)) * (width, height, width, height)
        ).round()
        scratch = {"segmentation": [[left, top, left + 12, top, right, bottom, right - 12, bottom]]} if outlined else {}
        marks.append({"image_id": 0, "bbox": [left, top, right - left, bottom - top]} | scratch)
    found = [mark | {"score": 0.9 if at < 2 else 0.1} for at, mark in enumerate(marks)]
    return _written(folder, [_surface(rng, width, height, 1)], ".png", marks[:3], found)


def correlated(path, columns, rows=1000):
    """Readings that all follow three common causes."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 3)) @ rng.uniform(0.3, 1, (3, columns)) + rng.normal(0, 0.3, (rows, columns))
    pl.DataFrame(values.round(4), [f"gauge_{at}" for at in range(columns)]).write_csv(path)
    return {"images": path}


def matching(scratch):
    yield "explain", "3,000 boxes on each of two 12 MP photos", many_boxes(scratch / "boxes")
    yield "explain", "30 long boxes on a scan of 205 MB", line_scan(scratch / "scan")
    yield "explain", "30 slanting scratches on that scan", line_scan(scratch / "scratches", outlined=True)


def columns(scratch):
    for count in (15, 150, 500):
        yield "explore", f"{count} correlated columns", correlated(scratch / f"{count}.csv", count)


def main():
    parts = {part.__name__: part for part in (matching, columns)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    print("| Job | Command (s) | MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for part in parser.parse_args().parts:
            for name, title, given in parts[part](Path(scratch)):
                seconds, peak = process(name, *flags(given | {"out": Path(scratch) / f"out-{name}"}), runs=1)
                print(f"| `{name}`, {title} | {seconds:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
