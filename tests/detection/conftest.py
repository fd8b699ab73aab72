"""A generated line of parts with pictures, and a detector for it whose faults are known."""

import json

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens

SIDE, PARTS, FAINT = 96, 240, 20


def draw(folder):
    """A part has one or two dark defects. A lot has two parts, and every sixth lot is good."""
    rng = np.random.default_rng(0)
    (folder / "images").mkdir()
    defects = []
    for image in range(PARTS):
        pixels = rng.normal(rng.uniform(110, 200), 2, (SIDE, SIDE))
        for place in range(0 if image // 2 % 6 == 5 else rng.choice([1, 2])):
            x, y = int(rng.integers(4, 20)) + 44 * place, int(rng.integers(4, 50))
            width, height = rng.integers(8, 20, 2).tolist()
            depth = rng.uniform(8, FAINT - 4) if rng.random() < 0.3 else rng.uniform(FAINT + 10, 90)
            pixels[y : y + height, x : x + width] -= depth
            defect = {"id": len(defects) + 1, "image_id": image, "category_id": int(rng.integers(1, 3))}
            defects.append(defect | {"bbox": [x, y, width, height], "area": width * height, "depth": depth})
        cv2.imwrite(str(folder / f"images/p{image:03}.png"), pixels.round().astype(np.uint8))
    return defects


def detect(defects):
    """It scores faint defects low. By chance it misnames some, marks some twice, and raises false alarms."""
    rng = np.random.default_rng(1)
    rows = []
    for defect in defects:
        x, y, width, height = defect["bbox"]
        score = rng.uniform(0.1, 0.4) if defect["depth"] < FAINT else rng.uniform(0.55, 1)
        named = 3 - defect["category_id"] if rng.random() < 0.08 else defect["category_id"]
        box = [x + int(rng.integers(3)), y, width, height]
        rows.append({"image_id": defect["image_id"], "category_id": named, "bbox": box, "score": score})
        if rng.random() < 0.05:
            rows.append(rows[-1] | {"score": score - 0.01})
    for image in rng.choice(PARTS, 24, replace=False).tolist():
        box = [int(rng.integers(80)), 80, 12, 12]
        rows.append({"image_id": image, "category_id": 1, "bbox": box, "score": rng.uniform(0.2, 0.8)})
    return rows


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """The arguments of the main job."""
    folder = tmp_path_factory.mktemp("generated")
    defects = draw(folder)
    names = [f"p{image:03}.png" for image in range(PARTS)]
    truth = {
        "info": {},
        "images": [{"id": image, "file_name": name, "width": SIDE, "height": SIDE} for image, name in enumerate(names)],
        "categories": [{"id": 1, "name": "dent"}, {"id": 2, "name": "crack"}],
        "annotations": [defect | {"iscrowd": 0} for defect in defects],
    }
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "predictions.json").write_text(json.dumps(detect(defects)))
    pl.DataFrame({"image": names, "lot": [f"L{image // 2}" for image in range(PARTS)]}).write_csv(folder / "lots.csv")
    files = {"images": "images", "truth": "truth.json", "predictions": "predictions.json", "metadata": "lots.csv"}
    return {key: folder / name for key, name in files.items()} | {"group": "lot", "confidence": 0.5}


@pytest.fixture(scope="session")
def generated_report(generated, tmp_path_factory):
    out = tmp_path_factory.mktemp("generated-report")
    return flawlens.explain(**generated, out=out), out
