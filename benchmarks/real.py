"""Real labelled images, and detectors for them whose failures are drawn at random or by a planted rule."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from pycocotools import mask as coco_mask
from scipy.special import ndtr

import flawlens
from flawlens.detection import reading
from flawlens.imaging.masks import rasterise
from flawlens.notes import Account
from flawlens.options import ReaderOptions

#: Each set's images, its labels, and the metadata column of the things whose images fail together.
SETS = {
    "tiles": ("images", "truth.json", "tile"),
    "pcb": ("images/val", "labels/val", "board"),
    "steel": ("images", "labels", None),
    "welds": ("images", "masks", "radiograph"),
}


@dataclass(frozen=True, kw_only=True)
class RealSet:
    images: Path
    truth: dict  # COCO
    masks: list  # each defect's pixels, cropped
    defects: pl.DataFrame  # as `measure` gives them
    thing: np.ndarray  # each image's tile, board or radiograph; for the steel, the image itself

    @property
    def image(self):
        """Each defect's image."""
        return np.array([defect["image_id"] for defect in self.truth["annotations"]])

    @property
    def bad(self):
        return np.bincount(self.image, minlength=len(self.thing)) > 0

    @property
    def names(self):
        return [image["file_name"] for image in self.truth["images"]]

    def metadata(self, **columns):
        return pl.DataFrame({"image": self.names, **columns})


def _runs(mask, x, y, image):
    whole = np.zeros((image["height"], image["width"]), np.uint8, order="F")
    whole[y : y + mask.shape[0], x : x + mask.shape[1]] = mask
    encoded = coco_mask.encode(whole)
    return encoded | {"counts": encoded["counts"].decode()}


@cache
def load(data, name):
    images, labels, column = SETS[name]
    folder = Path(data) / name
    inputs = reading.Inputs(images=folder / images, truth=folder / labels, options=ReaderOptions(), workers=1)
    samples = reading.join_truth(inputs, Account()).samples
    truth, masks = _as_coco(samples)
    thing = np.arange(len(samples))
    if column:
        things = dict(pl.read_csv(folder / "metadata.csv").select("image", column).rows())
        _, thing = np.unique([things[Path(sample.name).name] for sample in samples], return_inverse=True)
    defects = flawlens.measure(folder / images, truth).defects
    return RealSet(images=folder / images, truth=truth, masks=masks, defects=defects, thing=thing)


def _as_coco(samples):
    """The truth as COCO has it, and each defect's mask."""
    classes = sorted({region.label for sample in samples for region in sample.truth})
    images = [
        {"id": number, "file_name": sample.name, "width": sample.width, "height": sample.height}
        for number, sample in enumerate(samples)
    ]
    defects = []
    masks = []
    for sample, image in zip(samples, images, strict=True):
        for region in sample.truth:
            x, y, mask = rasterise(region, sample.width, sample.height)
            defect = {"id": len(defects) + 1, "image_id": image["id"], "category_id": classes.index(region.label) + 1}
            defect["bbox"] = [x, y, *mask.shape[::-1]]
            if region.shape:
                defect["segmentation"] = _runs(mask, x, y, image)
            defects.append(defect)
            masks.append(mask)
    categories = [{"id": number, "name": label} for number, label in enumerate(classes, start=1)]
    return {"images": images, "categories": categories, "annotations": defects}, masks


def luck(rng, unit, shared=0.7):
    """Uniform numbers, of whose variance the rows of one `unit` share so much."""
    common = rng.normal(size=unit.max() + 1)[unit]
    return ndtr(np.sqrt(shared) * common + np.sqrt(1 - shared) * rng.normal(size=len(unit)))


def wander(rng, length, memory=0.95):
    """Uniform numbers that drift."""
    values = rng.normal(size=length)
    for step in range(1, length):
        values[step] = memory * values[step - 1] + np.sqrt(1 - memory**2) * values[step]
    return ndtr(values)


def hits(real, rng, found):
    """A prediction that fits each of these defects exactly."""
    return [
        {key: value for key, value in defect.items() if key != "id"} | {"score": rng.uniform(0.55, 1)}
        for defect, keep in zip(real.truth["annotations"], found, strict=True)
        if keep
    ]


def false_alarms(real, rng, counts, *, within=(1, 1), shapes=None, seeds=None, any_class=False):
    """So many on each image: shapes and classes of true defects, anywhere `within` a share of its width and height.

    Images with one of the `seeds` get theirs at the same places.
    """
    rows = []
    defects = real.truth["annotations"]
    shapes = np.arange(len(defects)) if shapes is None else shapes
    for image, count in zip(real.truth["images"], counts, strict=True):
        own = rng if seeds is None else np.random.default_rng(seeds[image["id"]])
        placed = 0
        for source in own.choice(shapes, 20 * count):  # a mark that lands on a defect is drawn again
            mask = real.masks[source][: image["height"], : image["width"]]
            room = np.array([image["width"], image["height"]]) - mask.shape[::-1]
            box = [*(own.random(2) * within * (room + 1)).astype(int).tolist(), *mask.shape[::-1]]
            if placed == count or not mask.any() or _on_a_defect(real, image["id"], *box):
                continue
            kind = own.choice(real.truth["categories"])["id"] if any_class else defects[source]["category_id"]
            row = {"image_id": image["id"], "category_id": kind, "score": rng.uniform(0.55, 1), "bbox": box}
            rows.append(
                row | ({"segmentation": _runs(mask, *box[:2], image)} if "segmentation" in defects[source] else {})
            )
            placed += 1
    return rows


def _on_a_defect(real, image, x, y, width, height):
    boxes = (defect["bbox"] for defect in real.truth["annotations"] if defect["image_id"] == image)
    return any(x < u + wide and u < x + width and y < v + high and v < y + height for u, v, wide, high in boxes)
