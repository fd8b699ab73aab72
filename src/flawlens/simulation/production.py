"""A run of parts through the camera and the detector, saved as a user would have it."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import polars as pl

from flawlens import output
from flawlens.imaging import masks
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each
from flawlens.simulation import files
from flawlens.simulation.detector import detect
from flawlens.simulation.parts import HEIGHT, KINDS, WIDTH, Camera

_CLASS_IDS = {kind: class_id for class_id, kind in enumerate(KINDS, start=1)}
_EXPOSURE_BY_SHIFT = {"early": 1.0, "late": 1.0, "night": 0.8}
_SHARE_BY_DEFECTS = [0.2, 0.22, 0.26, 0.2, 0.12]  # of the parts that have none, one, two...


class _Inspected(NamedTuple):
    """One part's row of metadata, and its regions as COCO has them."""

    metadata: dict[str, str]
    truth: list[dict[str, Any]]
    predictions: list[dict[str, Any]]


def produce(folder: Path, parts: int, seed: int, workers: Workers) -> None:
    """Write images/, truth.json, predictions.json and metadata.csv."""
    with files.staged(folder, "production") as new:
        draw(new, parts, seed, workers)


def draw(folder: Path, parts: int, seed: int, workers: Workers) -> None:
    """The same, into a folder that is yet to be made or is empty."""
    (folder / "images").mkdir(parents=True)
    inspect = partial(_inspect, folder, Camera(), seed)
    inspected = list(each(inspect, range(1, parts + 1), workers, "Drawing parts"))
    output.write_json(folder / "truth.json", _coco(inspected))
    output.write_json(folder / "predictions.json", [region for part in inspected for region in part.predictions])
    output.write_csv(folder / "metadata.csv", pl.DataFrame([part.metadata for part in inspected]))


def _inspect(folder: Path, camera: Camera, seed: int, number: int) -> _Inspected:
    rng = np.random.default_rng([seed, number])
    name = f"plate_{number:04}.jpg"
    shift = str(rng.choice(list(_EXPOSURE_BY_SHIFT)))
    line = str(rng.choice(["A", "B"]))
    defects = int(rng.choice(len(_SHARE_BY_DEFECTS), p=_SHARE_BY_DEFECTS))
    part = camera.photograph(rng, defects, _EXPOSURE_BY_SHIFT[shift] * rng.normal(1, 0.04))
    _, jpeg = cv2.imencode(".jpg", part.pixels, [cv2.IMWRITE_JPEG_QUALITY, 94])
    (folder / "images" / name).write_bytes(jpeg.tobytes())
    blobs = detect(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)))
    return _Inspected(
        metadata={"image": name, "shift": shift, "line": line},
        truth=[_region(number, kind, mask) | {"area": int(mask.sum()), "iscrowd": 0} for kind, mask in part.defects],
        predictions=[_region(number, blob.kind, blob.mask) | {"score": blob.confidence} for blob in blobs],
    )


def _region(image_id: int, kind: str, mask: Array) -> dict[str, Any]:
    runs = {"size": [HEIGHT, WIDTH], "counts": masks.encode(masks.Patch(0, 0, mask)).counts}
    return {"image_id": image_id, "category_id": _CLASS_IDS[kind], "segmentation": runs, "bbox": cv2.boundingRect(mask)}


def _coco(inspected: list[_Inspected]) -> dict[str, Any]:
    defects = [defect for part in inspected for defect in part.truth]
    return {
        "info": {},
        "images": [
            {"id": number, "file_name": part.metadata["image"], "width": WIDTH, "height": HEIGHT}
            for number, part in enumerate(inspected, start=1)
        ],
        "annotations": [defect | {"id": number} for number, defect in enumerate(defects, start=1)],
        "categories": [{"id": class_id, "name": kind} for kind, class_id in _CLASS_IDS.items()],
    }
