"""Time and memory where one dimension is large: many images, many predictions, long ones, and correlated columns."""

import argparse
import json
import tempfile
from itertools import islice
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


def many_boxes(folder, boxes=3000, lowest_score=0.0):
    """Two photos of 12 megapixels, with boxes of up to 1,600 pixels a side. One in twenty reaches the threshold."""
    rng, truth, found = np.random.default_rng(0), [], []
    for image in range(2):
        sides = rng.uniform(20, 1600, (boxes, 2))
        drawn = np.hstack([rng.random((boxes, 2)) * ((4000, 3000) - sides), sides]).round(1).tolist()
        truth += [{"image_id": image, "bbox": box} for box in drawn[:20]]
        own = rng.uniform(0.3, 1, 20)
        rest = lowest_score + rng.uniform(0, 0.52, boxes - 20) * (1 - lowest_score)
        scores = np.append(own, rest).round(3)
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


def small_images(folder, count, distinct=4000):
    """Grey images of 64 px, two of each part. Every third has a box, and the predictions miss more of the small ones.

    Most files are hard links, so they take no room.
    """
    rng, truth, found = np.random.default_rng(0), [], []
    names = [f"{at // 1000}/{at}.png" for at in range(count)]
    for at, name in enumerate(names):
        path = folder / "images" / name
        if at % 1000 == 0:
            path.parent.mkdir(parents=True)
        if at < distinct:
            cv2.imwrite(str(path), _surface(rng, 64, 64, 1) + rng.integers(20, size=(64, 64), dtype=np.uint8))
        else:
            path.hardlink_to(folder / "images" / names[rng.integers(distinct)])
    boxes = rng.integers((0, 0, 4, 4), (40, 40, 24, 24), (count, 4))
    seen = rng.random(count) > np.where(boxes[:, 2:].prod(axis=1) < 60, 0.5, 0.1)
    for at, (box, score) in enumerate(zip(boxes.tolist(), rng.random(count).round(3).tolist(), strict=True)):
        region = {"image_id": at, "category_id": 1, "bbox": box}
        if at % 3 == 0:
            truth.append(region | {"id": at + 1})
            found += [region | {"score": 0.5 + score / 2}] if seen[at] else []
        elif at % 10 == 0:
            found.append(region | {"score": score})
    listed = [{"id": at, "file_name": name, "width": 64, "height": 64} for at, name in enumerate(names)]
    content = {"images": listed, "annotations": truth, "categories": [{"id": 1, "name": "mark"}]}
    (folder / "truth.json").write_text(json.dumps(content))
    (folder / "predictions.json").write_text(json.dumps(found))
    pl.DataFrame({"image": names, "part": np.arange(count) // 2}).write_csv(folder / "metadata.csv")
    return inputs.labelled(folder) | {"confidence": 0.5}


def correlated(path, columns, rows=1000):
    """Readings that all follow three common causes."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 3)) @ rng.uniform(0.3, 1, (3, columns)) + rng.normal(0, 0.3, (rows, columns))
    pl.DataFrame(values.round(4), [f"gauge_{at}" for at in range(columns)]).write_csv(path)
    return {"images": path}


def matching(scratch):
    yield "explain", "3,000 boxes on each of two 12 MP photos", many_boxes(scratch / "boxes")
    yield "explain", "the same, all over the threshold", many_boxes(scratch / "kept", lowest_score=0.5)
    yield "explain", "30 long boxes on a scan of 205 MB", line_scan(scratch / "scan")
    yield "explain", "30 slanting scratches on that scan", line_scan(scratch / "scratches", outlined=True)


def images(scratch, counts=(10_000, 100_000)):
    for count in counts:
        job = small_images(scratch / f"images{count}", count)
        stated = {"metadata": scratch / f"images{count}/metadata.csv", "group": "part"}
        yield "explain", f"{count:,} images of 64 px", job | stated
        yield "explain", "the same, groups inferred", job


def million(scratch):
    return islice(images(scratch, [1_000_000]), 1)  # with inferred groups it needs over 4 GB


def columns(scratch):
    for count in (15, 150, 500):
        yield "explore", f"{count} correlated columns", correlated(scratch / f"{count}.csv", count)


def main():
    parts = {part.__name__: part for part in (matching, images, million, columns)}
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
