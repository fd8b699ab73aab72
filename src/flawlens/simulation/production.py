"""A run of parts through the camera and the detector, saved as a user would have it."""

from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl

from flawlens import output
from flawlens.imaging import masks
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each
from flawlens.simulation.detector import detect
from flawlens.simulation.parts import HEIGHT, KINDS, WIDTH, Camera

_IDS = {kind: at for at, kind in enumerate(KINDS, start=1)}
_EXPOSURE = {"early": 1.0, "late": 1.0, "night": 0.8}


def _annotation(number: int, kind: str, mask: Array) -> dict[str, Any]:
    outline = {"size": [HEIGHT, WIDTH], "counts": masks.encode(masks.Patch(0, 0, mask)).counts}
    box = cv2.boundingRect(mask)
    return {"image_id": number, "category_id": _IDS[kind], "segmentation": outline, "bbox": box}


def _inspect(
    folder: Path, camera: Camera, seed: int, number: int
) -> tuple[dict[str, Any], list[dict[str, Any]], list[dict[str, Any]]]:
    rng = np.random.default_rng([seed, number])
    row = {"image": f"plate_{number:04}.jpg", "shift": str(rng.choice(list(_EXPOSURE)))}
    row["line"] = str(rng.choice(["A", "B"]))
    defects = int(rng.choice(5, p=[0.2, 0.22, 0.26, 0.2, 0.12]))
    part = camera.photograph(rng, defects, _EXPOSURE[row["shift"]] * rng.normal(1, 0.04))
    _, data = cv2.imencode(".jpg", part.pixels, [cv2.IMWRITE_JPEG_QUALITY, 94])
    (folder / "images" / row["image"]).write_bytes(data.tobytes())
    truth = [_annotation(number, *defect) | {"area": int(defect[1].sum()), "iscrowd": 0} for defect in part.defects]
    found = detect(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR)))
    return row, truth, [_annotation(number, kind, mask) | {"score": score} for kind, mask, score in found]


def produce(folder: Path, parts: int, seed: int, workers: Workers) -> None:
    """Write images/, truth.json, predictions.json and metadata.csv."""
    with output.staged(Path(folder), output.Job(command="production", simulated=True)) as new:
        draw(new, parts, seed, workers)


def draw(folder: Path, parts: int, seed: int, workers: Workers) -> None:
    """The same, into a folder that is yet to be made or is empty."""
    (folder / "images").mkdir(parents=True)

    inspect = partial(_inspect, folder, Camera(), seed)
    rows, truth, found = zip(*each(inspect, range(1, parts + 1), workers, "Drawing parts"), strict=True)
    content = {
        "info": {},
        "images": [
            {"id": at, "file_name": row["image"], "width": WIDTH, "height": HEIGHT} for at, row in enumerate(rows, 1)
        ],
        "annotations": [item | {"id": at} for at, item in enumerate((one for some in truth for one in some), 1)],
        "categories": [{"id": at, "name": kind} for kind, at in _IDS.items()],
    }
    output.write_json(folder / "truth.json", content)
    output.write_json(folder / "predictions.json", [one for some in found for one in some])
    output.write_csv(folder / "metadata.csv", pl.DataFrame(list(rows)))
