"""Seeded scenes of true and predicted regions, and what pycocotools makes of them."""

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from flawlens.imaging.samples import Polygons, Region, Runs, Sample
from flawlens.labels import matching

KINDS = ("boxes", "polygons", "masks")
CLASSES = ("a", "b", "c")
WIDTH, HEIGHT = 64, 48


def box(x, y, width, height, confidence=None, label="a", crowd=False):
    return Region(label, (x, y, width, height), None, confidence, crowd)


def scene(samples):
    overlaps = [matching.overlap(sample) for sample in samples]
    return matching.Scene.of([each.sample for each in overlaps], [each.pairs for each in overlaps])


def _region(kind, place, label, **rest):
    x, y, width, height = place.tolist()
    if kind == "boxes":
        return box(x, y, width, height, label=label, **rest)
    shape = Polygons([[x, y, x + width, y + height / 3, x + width / 2, y + height, x, y + height]])
    if kind == "masks":
        shape = Runs(coco_mask.frPyObjects(shape.parts, HEIGHT, WIDTH)[0]["counts"].decode(), HEIGHT, WIDTH)
    return Region(label, None, shape, **rest)


def random(kind, seed, scored=True, images=8, most=330):
    """Crowded images with tied scores and overlaps. The first has `most` predictions, mostly of one class."""
    rng, samples = np.random.default_rng(seed), []
    for image in range(images):
        places = rng.integers((1, 1, 3, 3), (12, 9, 10, 8), (9, 4)) * (4.0, 4, 2, 2)
        labels = rng.choice(CLASSES, 9, p=[0.6, 0.3, 0.1]).tolist()
        truth = [
            _region(kind, places[at], labels[at], crowd=rng.random() < 0.2)
            for at in range(rng.integers(8) if image else 8)
        ]
        predictions = [
            _region(
                kind,
                places[at] + rng.integers(-2, 3, 4) * rng.choice([0, 0.5, 1]),
                labels[at if rng.random() < 0.8 else 0],
                confidence=rng.integers(1, 11) / 10 if scored else None,
            )
            for at in rng.integers(9, size=rng.integers(14) if image else most)
        ]
        samples.append(Sample(f"{image}.png", None, WIDTH, HEIGHT, truth, predictions))
    return samples


def _dataset(samples, side, confidence):
    regions = [(image, region) for image, sample in enumerate(samples) for region in getattr(sample, side)]
    annotations = []
    for number, (image, region) in enumerate(regions, start=1):
        entry = {"id": number, "image_id": image, "category_id": CLASSES.index(region.label), "area": 1}
        entry |= {"bbox": list(region.box or ()), "iscrowd": int(region.crowd), "score": region.confidence}
        if isinstance(region.shape, Runs):
            entry["segmentation"] = {"size": [HEIGHT, WIDTH], "counts": region.shape.counts}
        elif region.shape:
            entry["segmentation"] = region.shape.parts
        if side == "truth" or region.confidence >= confidence:
            annotations.append(entry)
    dataset = COCO()
    dataset.dataset = {
        "images": [{"id": image, "width": WIDTH, "height": HEIGHT} for image in range(len(samples))],
        "categories": [{"id": at} for at in range(len(CLASSES))],
        "annotations": annotations,
    }
    dataset.createIndex()
    return dataset


def coco(samples, kind, confidence=0, **parameters):
    """COCO's evaluation of the samples. Its ids count the regions from 1."""
    sides = (_dataset(samples, side, confidence) for side in ("truth", "predictions"))
    evaluation = COCOeval(*sides, "bbox" if kind == "boxes" else "segm")
    vars(evaluation.params).update(areaRng=[[0, 1e10]], areaRngLbl=["all"], **parameters)
    evaluation.evaluate()
    return evaluation
