"""`check` on real data with planted faults: python -m benchmarks.checking DATA [labels] [speed] [leaks] [scale]

cleanlab is compared if it can be imported.
"""

import importlib.util
import json
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import flawlens
from benchmarks import real, timing
from flawlens.imaging import lookalikes
from flawlens.simulation.parts import Camera

#: The trial's three kinds, and then others.
USUAL = ("dropped", "renamed", "moved")
OTHERS = ("doubled", "speck", "invented", "grown", "shrunk", "merged", "swapped", "emptied", "all shifted")
CHANGES = ("flipped or turned", "resized", "relit", "recompressed", "cropped", "tilted", "all but tilted")


def boxes(data, name):
    """Each image's labels and predictions as rows with boxes. The tiles' masks become their boxes."""
    truth = real.load(data, name).truth
    classes = {category["id"]: category["name"] for category in truth["categories"]}
    images = {image["id"]: image for image in truth["images"]}
    labels = {image["file_name"]: [] for image in truth["images"]}
    for defect in truth["annotations"]:
        labels[images[defect["image_id"]]["file_name"]].append((classes[defect["category_id"]], *defect["bbox"]))
    sizes = {image["file_name"]: (image["width"], image["height"]) for image in truth["images"]}
    found = {image: [] for image in labels}
    for image, region in _predictions(data, name):
        found[image].append(region)
    return labels, found, sizes


def _predictions(data, name):
    from flawlens.imaging.masks import box_of, rasterise

    images, truth = (data / name / part for part in real.SETS[name][:2])
    for sample in flawlens.check(
        images, truth if name == "tiles" else data / "pcb/data.yaml", data / name / "predictions.json"
    ).samples:
        for region in sample.predictions:
            box = box_of(region, rasterise(region, sample.width, sample.height))
            yield Path(sample.name).name, (region.label, *box, region.confidence)


def spoil(labels, kind, size, classes, rng):
    """One image's labels with one fault of this kind, or None if it has too few for that."""
    labels = [labels[place] for place in rng.permutation(len(labels))]
    label, x, y, width, height = labels[0]
    rest = labels[1:]
    anywhere = rng.uniform(0, 1, 2) * np.subtract(size, (width, height))
    angle = rng.uniform(0, 2 * np.pi)
    step = rng.uniform(0.4, 1.2) * np.array([np.cos(angle), np.sin(angle)]) * (width, height)

    def moved(row):
        corner = np.clip(np.add(row[1:3], step), 0, np.subtract(size, row[3:]))
        return (row[0], *corner, *row[3:])

    def scaled(factor):
        left, top = max(0, x - width * (factor - 1) / 2), max(0, y - height * (factor - 1) / 2)
        return (label, left, top, min(width * factor, size[0] - left), min(height * factor, size[1] - top))

    if kind in ("merged", "swapped"):
        if not rest or (kind == "swapped" and rest[0][0] == label):
            return None
        other, *box = rest[0]
        start = np.minimum((x, y), box[:2])
        end = np.maximum((x + width, y + height), np.add(box[:2], box[2:]))
        both = [(label, *start, *(end - start))] if kind == "merged" else [(other, *labels[0][1:]), (label, *box)]
        return both + rest[1:]
    return {
        "dropped": rest,
        "renamed": [(rng.choice([name for name in classes if name != label]), x, y, width, height), *rest],
        "moved": [moved(labels[0]), *rest],
        "doubled": [*labels, (label, *(np.array([x, y, width, height]) + rng.uniform(0, 0.1, 4) * min(width, height)))],
        "speck": [*labels, (label, *anywhere, 2, 3)],
        "invented": [*labels, (label, *anywhere, width, height)],
        "grown": [scaled(2), *rest],
        "shrunk": [scaled(0.5), *rest],
        "emptied": [],
        "all shifted": [moved(row) for row in labels],
    }[kind]


def planted(labels, sizes, kinds, seed):
    """A quarter of the labelled images get one fault each."""
    rng = np.random.default_rng(seed)
    classes = sorted({row[0] for rows in labels.values() for row in rows})
    labelled = [image for image, rows in labels.items() if rows]
    changed = {}
    for image in rng.choice(labelled, len(labelled) // 4, replace=False):
        rows = spoil(labels[image], rng.choice(kinds), sizes[image], classes, rng)
        if rows is not None:
            changed[image] = rows
    return labels | changed, np.array([image in changed for image in labels])


def write(folder, labels, found, sizes):
    classes = sorted({row[0] for rows in (*labels.values(), *found.values()) for row in rows})

    def entries(by_image):
        for number, rows in enumerate(by_image.values()):
            for label, *values in rows:
                entry = {"image_id": number, "category_id": classes.index(label), "bbox": list(map(float, values[:4]))}
                yield entry | ({"score": values[4]} if values[4:] else {})

    truth = {
        "images": [
            {"id": at, "file_name": name, "width": sizes[name][0], "height": sizes[name][1]}
            for at, name in enumerate(labels)
        ],
        "categories": [{"id": at, "name": name} for at, name in enumerate(classes)],
        "annotations": [entry | {"id": at} for at, entry in enumerate(entries(labels))],
    }
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "found.json").write_text(json.dumps(list(entries(found))))
    return folder / "truth.json", folder / "found.json"


def by_flawlens(names, images, truth, found):
    suspects = flawlens.check(images, truth, found, no_images=images is None).suspects
    highest = dict(suspects.group_by("image").agg(pl.max("score")).rows())
    return [highest.get(name, 0) for name in names]


def by_cleanlab(truth, found):
    from cleanlab.object_detection.rank import get_label_quality_scores

    truth, found = json.loads(truth.read_text()), json.loads(found.read_text())
    true = [[] for _ in truth["images"]]
    predicted = [[[] for _ in truth["categories"]] for _ in truth["images"]]
    for entry in truth["annotations"] + found:
        x, y, width, height = entry["bbox"]
        if "score" in entry:
            predicted[entry["image_id"]][entry["category_id"]].append([x, y, x + width, y + height, entry["score"]])
        else:
            true[entry["image_id"]].append([x, y, x + width, y + height, entry["category_id"]])
    tables = [np.reshape(rows, (-1, 5)) for rows in true]
    labels = [{"bboxes": table[:, :4], "labels": table[:, 4].astype(int)} for table in tables]
    predictions = [[np.reshape(rows, (-1, 5)) for rows in of_image] for of_image in predicted]
    return -get_label_quality_scores(labels, predictions, verbose=False)


def labels_table(data, folder, seeds=3):
    print("Average precision at ranking the spoilt images: check, check with no predictions, cleanlab")
    for name in ("pcb", "tiles"):
        labels, found, sizes = boxes(data, name)
        images = data / name / real.SETS[name][0]
        for kinds in (USUAL, OTHERS, *([kind] for kind in USUAL + OTHERS if name == "pcb")):
            results = []
            for seed in range(seeds if len(kinds) > 1 else 1):
                changed, spoilt = planted(labels, sizes, kinds, seed)
                files = write(folder, changed, found, sizes)
                scores = [by_flawlens(labels, images, *files), by_flawlens(labels, images, files[0], None)]
                scores += [by_cleanlab(*files)] if importlib.util.find_spec("cleanlab") else []
                results.append([average_precision_score(spoilt, own) for own in scores])
            title = {USUAL: "the usual three", OTHERS: "the nine others"}.get(tuple(kinds), kinds[0])
            print(f"  {name:6}{title:18}", *(f"{value:.2f}" for value in np.mean(results, axis=0)), flush=True)


def speed(data, folder):
    print("Seconds from the two files to a ranking")
    labels, found, sizes = boxes(data, "pcb")
    for times in (1, 20):
        many = [
            {f"{copy}-{name}": value for copy in range(times) for name, value in one.items()}
            for one in (labels, found, sizes)
        ]
        truth, predictions = write(folder, *many)
        images = folder / f"images-{times}"
        images.mkdir()
        for name in many[0]:
            shutil.copy(data / "pcb/images/val" / name.partition("-")[2], images / name)
        works = {
            "check": partial(flawlens.check, images, truth, predictions),
            "with --no-images": partial(flawlens.check, None, truth, predictions, no_images=True),
        }
        if importlib.util.find_spec("cleanlab"):
            works["cleanlab"] = partial(by_cleanlab, truth, predictions)
        print(f"  {len(many[0]):,} boards:", *(f"{name} {timing.fastest(work, 2):.2f}" for name, work in works.items()))


def change(pixels, kind, rng):
    every = kind == "all but tilted"
    if every or kind == "flipped or turned":
        view = rng.integers(1, 8)
        pixels = np.ascontiguousarray(np.rot90(pixels, view)[:, :: 1 if view < 4 else -1])
    height, width = pixels.shape[:2]
    if kind == "tilted":
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-10, 10), 1)
        pixels = cv2.warpAffine(pixels, turn, (width, height))
    if every or kind == "cropped":
        top, bottom, left, right = (rng.uniform(0, 0.05, 4) * (height, height, width, width)).astype(int)
        pixels = pixels[top : height - bottom, left : width - right]
    if every or kind == "resized":
        factor = rng.uniform(0.5, 1.3)
        pixels = cv2.resize(pixels, None, fx=factor, fy=factor)
    if every or kind == "relit":
        curve = 255 * np.linspace(0, 1, 256) ** rng.uniform(0.7, 1.4) * rng.uniform(0.6, 1.4) + rng.uniform(-15, 15)
        pixels = cv2.LUT(pixels, curve.clip(0, 255).astype(np.uint8))
    quality = 50 if kind == "recompressed" else 90
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_GRAYSCALE)


def _different_parts(data):
    """For each set, its training images and the test images that show other parts."""

    def read(paths):
        return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]

    def files(pattern):
        return sorted(data.glob(pattern))

    yield "pcb, against the boards' templates", read(files("pcb/images/val/*")), read(files("pcb/templates/*"))
    yield "pcb, as it is split", read(files("pcb/images/train/*")), read(files("pcb/images/val/*"))
    steel = read(files("steel/images/*"))
    yield "steel", steel[1::2], steel[::2]
    yield "welds", read(files("welds/images/*/r0[1-5]*")), read(files("welds/images/*/r0[6-9]*")[::2])
    tiles = pl.read_csv(data / "tiles/metadata.csv").unique("tile", keep="last", maintain_order=True)
    yield "tiles, copies only", read(data / "tiles/images" / name for name in tiles["image"]), []
    yield "leaves, copies only", read(files("leaves/**/*.jpg")), []
    washers = read(files("washers/images/*"))
    yield "washers, odd ones", washers[::2], washers[1::2]
    yield "washers, even ones", washers[1::2], washers[::2]
    camera, rng = Camera(), np.random.default_rng(1)
    plates = [camera.photograph(rng, at % 3, rng.uniform(0.8, 1)).pixels[..., 1].copy() for at in range(200)]
    yield "generated plates", plates[:100], plates[100:]


def leaks(data, _, each=10):
    print(f"Copies found, of {each} each:", ", ".join(CHANGES), "| other parts accused")
    for title, training, others in _different_parts(data):
        rng = np.random.default_rng(1)
        originals = rng.integers(len(training), size=(len(CHANGES), each))
        tested = {
            f"{kind} {at}.png": change(training[original], kind, rng)
            for kind, own in zip(CHANGES, originals, strict=True)
            for at, original in enumerate(own)
        }
        tested |= {f"other {at}.png": pixels for at, pixels in enumerate(others)}
        found = flawlens.check(tested, train={f"{at}.png": pixels for at, pixels in enumerate(training)}).leaks["image"]
        sizes = [int(found.str.starts_with(kind).sum()) for kind in (*CHANGES, "other")]
        print(f"  {title:36}", *(f"{size:3}" for size in sizes[:-1]), f"| {sizes[-1]} of {len(others)}", flush=True)


def scale(*_):
    """The search among fingerprints. Decoding, and laying the few candidates over each other, grow with the images."""
    rng = np.random.default_rng(0)
    for size in (25_000, 100_000):
        training = rng.integers(-100, 100, (size * 4 // 5, lookalikes.SIDE**2), dtype=np.int8)
        copies = np.rot90(training[: size // 5].reshape(-1, lookalikes.SIDE, lookalikes.SIDE), axes=(1, 2))
        tested = copies.reshape(len(copies), -1) // 2 + rng.integers(-30, 30, (len(copies), training.shape[1]), np.int8)
        start = time.process_time()
        found = lookalikes.nearest(tested, training, lookalikes.EDITS, 16).image[:, 0]
        recall = np.mean(found == np.arange(len(tested)))
        print(f"{size:,} images: {time.process_time() - start:.0f} s of one core, {recall:.1%} of the copies first")


if __name__ == "__main__":
    parts = {"labels": labels_table, "speed": speed, "leaks": leaks, "scale": scale}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]), Path(scratch))
