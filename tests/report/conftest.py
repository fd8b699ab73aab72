"""A small line whose predictions compete for their defects."""

import json

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens

SIDE, IMAGES = 120, 60
LONG = "溶接部の表面に現れる非常に細かい割れ_longitudinal_crack_along_the_toe_of_the_fillet_weld"
CLASSES = ["dent", LONG, "=1+1"]


def name_of(image):
    return f"線 #{image % 2}/検査画像_100%_a_name_that_is_much_longer_than_any_column_could_ever_be_{image:02}.png"


def draw_line(folder):
    """Defects lie close together, some in crowds. Their predictions compete, with equal scores and wrong classes."""
    rng = np.random.default_rng(0)
    labels, predictions = [], []
    for image in range(IMAGES):
        pixels = rng.normal(120, 2, (SIDE, SIDE))
        for _ in range(0 if image // 2 % 4 == 3 else rng.integers(1, 4)):
            x, y = rng.integers(20, 60, 2).tolist()
            pixels[y : y + 20, x : x + 20] -= 6
            true = int(rng.integers(1, 4))
            label = {"id": len(labels) + 1, "image_id": image, "category_id": true, "bbox": [x, y, 20, 20]}
            labels.append(label | {"iscrowd": int(rng.random() < 0.1)})
            for _ in range(rng.integers(4)):
                named = true if rng.random() < 0.7 else int(rng.integers(1, 4))
                predictions.append((image, named, [x + int(rng.integers(-3, 4)), y, 20, 20]))
        if rng.random() < 0.5:
            predictions.append((image, int(rng.integers(1, 4)), [95, int(rng.integers(90)), 12, 12]))
        path = folder / "images" / name_of(image)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".png", pixels.round().astype(np.uint8))[1].tobytes())
    truth = {
        "images": [
            {"id": image, "file_name": name_of(image), "width": SIDE, "height": SIDE} for image in range(IMAGES)
        ],
        "categories": [{"id": key, "name": name} for key, name in enumerate(CLASSES, 1)],
        "annotations": labels,
    }
    scored = [
        {"image_id": image, "category_id": named, "bbox": box, "score": int(rng.integers(1, 20)) / 20}
        for image, named, box in predictions
    ]
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "predictions.json").write_text(json.dumps(scored))
    names = list(map(name_of, range(IMAGES)))
    serials = [f"S{image // 2}" for image in range(IMAGES)]
    lots = [f"Lot-{'ABCDEFGHIJ'[image // 6]}" for image in range(IMAGES)]
    pl.DataFrame({"image": names, "serial": serials, "lot": lots}).write_csv(folder / "metadata.csv")


@pytest.fixture(scope="session")
def line(tmp_path_factory):
    """The arguments of explain."""
    folder = tmp_path_factory.mktemp("line")
    draw_line(folder)
    files = {"images": "images", "truth": "truth.json", "predictions": "predictions.json", "metadata": "metadata.csv"}
    return {key: folder / name for key, name in files.items()} | {"group": "lot", "part": "serial", "confidence": 0.5}


@pytest.fixture(scope="session")
def line_report(line):
    out = line["truth"].parent / "report"
    return flawlens.explain(**line, out=out), out


def content(report):
    """What the page's script is given."""
    return json.loads(report.split('id="viewer-content">')[1].split("</script>")[0])
