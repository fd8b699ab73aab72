"""Large inputs for the timings. Repeated pictures are links, so they take no room."""

import json
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from pycocotools import mask as coco_mask

from benchmarks.tables import generate


def linked(source, folder, copies):
    """A folder of images, so many times over."""
    for copy in range(copies):
        for path in filter(lambda path: path.is_file(), source.rglob("*")):
            link = folder / path.relative_to(source).with_name(f"{copy}_{path.name}")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.resolve())
    return folder


def tiles(source, folder, copies):
    """The arguments of `explain` for the tiles, so many times over. Each copy's scores are drawn anew."""
    truth, found = (json.loads((source / name).read_text()) for name in ("truth.json", "predictions.json"))
    step, rng, every = max(image["id"] for image in truth["images"]) + 1, np.random.default_rng(0), range(copies)

    def named(name, copy):
        folders, slash, stem = name.rpartition("/")
        return f"{folders}{slash}{copy}_{stem}"

    linked(source / "images", folder / "images", copies)
    truth["images"] = [
        one | {"id": one["id"] + copy * step, "file_name": named(one["file_name"], copy)}
        for copy in every
        for one in truth["images"]
    ]
    labels, found = (
        [one | {"image_id": one["image_id"] + copy * step} for copy in every for one in side]
        for side in (truth["annotations"], found)
    )
    truth["annotations"] = [one | {"id": at} for at, one in enumerate(labels, 1)]
    (folder / "truth.json").write_text(json.dumps(truth))
    scored = [one | {"score": round(one["score"] * rng.uniform(0.9, 1), 4)} for one in found]
    (folder / "predictions.json").write_text(json.dumps(scored))
    table = pl.read_csv(source / "metadata.csv")
    renamed = (
        table.with_columns(
            image=pl.Series([named(name, copy) for name in table["image"]]), tile=f"{copy}_" + pl.col("tile").cast(str)
        )
        for copy in every
    )
    pl.concat(renamed).write_csv(folder / "metadata.csv")
    return labelled(folder) | {"metadata": folder / "metadata.csv", "confidence": 0.8}


def mask_folders(source, folder):
    """The arguments of `explain` for the tiles as RGB PNG, with both sides as RGB masks of class ids."""
    truth, found = (json.loads((source / name).read_text()) for name in ("truth.json", "predictions.json"))
    sides = {"truth": truth["annotations"], "predictions": [one for one in found if one["score"] >= 0.8]}
    for name in ("images", *sides):
        (folder / name).mkdir(parents=True)
    for image in truth["images"]:
        name = f"{Path(image['file_name']).stem}.png"
        pixels = cv2.imread(str(source / "images" / image["file_name"]))
        cv2.imwrite(str(folder / "images" / name), pixels)
        for side, regions in sides.items():
            ids = np.zeros_like(pixels)
            for region in (one for one in regions if one["image_id"] == image["id"]):
                ids[coco_mask.decode(region["segmentation"]) > 0] = region["category_id"]
            cv2.imwrite(str(folder / side / name), ids)
    return {name: folder / name for name in ("images", *sides)}


def labelled(folder):
    return {"images": folder / "images", "truth": folder / "truth.json", "predictions": folder / "predictions.json"}


def photos(folder, count, defects=50):
    """Colour JPEG photos of 12 megapixels with outlined spots. The predictions miss more of the small ones."""
    rng, truth, found = np.random.default_rng(0), [], []
    (folder / "images").mkdir(parents=True)
    texture = cv2.resize(rng.normal(130, 12, (300, 400, 3)).astype(np.float32), (4000, 3000))
    texture = (texture + 4 * rng.standard_normal((3000, 4000, 1), dtype=np.float32)).clip(0, 255).astype(np.uint8)
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    for image in range(count):
        pixels = np.roll(texture, rng.integers(3000), axis=0)
        for radius in np.exp(rng.uniform(np.log(5), np.log(60), defects)):
            centre = rng.uniform(100, (3900, 2900))
            outline = centre + radius * rng.uniform(0.6, 1, (12, 1)) * np.column_stack([np.cos(turns), np.sin(turns)])
            cv2.fillPoly(pixels, [outline.astype(np.int32)], rng.integers(40, 110, 3).tolist())
            label = {"image_id": image, "category_id": int(rng.integers(3))}
            truth.append(label | {"id": len(truth) + 1, "segmentation": [outline.round(1).ravel().tolist()]})
            if rng.random() > (0.5 if radius < 8 else 0.1):
                moved = (outline + rng.normal(0, 1, 2)).round(1).ravel().tolist()
                found.append(label | {"segmentation": [moved], "score": round(rng.uniform(0.5, 1), 3)})
        cv2.imwrite(str(folder / f"images/{image}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])
    pictures = [{"id": at, "file_name": f"{at}.jpg", "width": 4000, "height": 3000} for at in range(count)]
    classes = [{"id": at, "name": name} for at, name in enumerate(("pit", "stain", "chip"))]
    (folder / "truth.json").write_text(json.dumps({"images": pictures, "annotations": truth, "categories": classes}))
    (folder / "predictions.json").write_text(json.dumps(found))
    return labelled(folder) | {"confidence": 0.5}


def table(path, rows):
    """The arguments of `reason` for 50 columns with a planted pair."""
    frame = generate(0, "pair", "groups", rows=rows).frame
    more = np.random.default_rng(1).normal(size=(52 - frame.width, len(frame))).round(3)
    frame.with_columns(pl.Series(f"extra_{at}", values) for at, values in enumerate(more)).write_csv(path)
    return {"table": path, "target": "failed", "group": "group_id"}


def coco(path, annotations=500_000):
    outlines = np.random.default_rng(0).uniform(0, 600, (annotations, 16)).round(2).tolist()
    same = {"area": 9.5, "iscrowd": 0}
    content = {
        "images": [
            {"id": at, "file_name": f"{at}.jpg", "width": 640, "height": 640} for at in range(annotations // 10)
        ],
        "annotations": [
            {"id": at, "image_id": at // 10, "category_id": at % 5, "segmentation": [outline], "bbox": outline[:4]}
            | same
            for at, outline in enumerate(outlines)
        ],
        "categories": [{"id": at, "name": f"class {at}"} for at in range(5)],
    }
    path.write_text(json.dumps(content))
    return path
