"""`explain` on one generated set in each form that users bring, beside the time that decoding its files takes."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import tifffile
from PIL import Image
from pycocotools import mask as coco_mask

import flawlens
from benchmarks.timing import flags, process, timed
from flawlens.imaging import image_files
from flawlens.labels.formats import mask_folder
from flawlens.runtime.parallel import each
from tests import writers
from tests.writers import CLASSES, Defect

#: The images, their width and height, and the defects on each.
SIZES = {"small": (400, 400, 300, 2), "large": (5, 4000, 3000, 50)}
_COLOURS = np.array([(0, 0, 0), (250, 50, 83), (51, 221, 255), (52, 209, 183)], np.uint8)


class Scene:
    """Colour photos with outlined spots. The predictions miss more of the small ones."""

    def __init__(self, images, width, height, defects):
        rng, self.width, self.height = np.random.default_rng(0), width, height
        self.truth, self.predictions = {}, {}
        turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        around = np.column_stack([np.cos(turns), np.sin(turns)])
        for name in (f"{number:04}.jpg" for number in range(images)):
            self.truth[name], self.predictions[name] = [], []
            for radius in np.exp(rng.uniform(np.log(5), np.log(50), defects)):
                outline = rng.uniform(60, (width - 60, height - 60)) + radius * rng.uniform(0.6, 1, (12, 1)) * around
                label = CLASSES[rng.integers(len(CLASSES))]
                self.truth[name].append(Defect(label, outline.astype(int).tolist()))
                if rng.random() > (0.5 if radius < 8 else 0.1):
                    moved = (outline + rng.normal(0, 1, 2)).astype(int).tolist()
                    self.predictions[name].append(Defect(label, moved, round(rng.uniform(0.5, 1), 3)))
        self.surface = cv2.resize(rng.normal(130, 12, (height // 10, width // 10, 3)), (width, height))
        self.surface = (self.surface + rng.normal(0, 4, (height, width, 1))).astype(np.uint8)
        self.noise = cv2.resize(rng.uniform(0, 0.1, (height // 8, width // 8)).astype(np.float32), (width, height))

    def painted(self, canvas, defects, value):
        for defect in defects:
            cv2.fillPoly(canvas, [np.array(defect.points)], value(defect))
        return canvas

    def photo(self, defects):
        surface = np.roll(self.surface, defects[0].points[0], axis=(1, 0))
        return self.painted(surface, defects, lambda _: (60, 70, 90))

    def ids(self, defects):
        blank = np.zeros((self.height, self.width), np.uint8)
        return self.painted(blank, defects, lambda defect: 1 + CLASSES.index(defect.label))

    def scores(self, defects):
        return cv2.blur(self.painted(self.noise.copy(), defects, lambda defect: defect.score), (5, 5))

    def run_lengths(self, defect):
        counts = coco_mask.frPyObjects([defect.flat], self.height, self.width)[0]["counts"]
        return {"size": [self.height, self.width], "counts": counts.decode()}


def _files(suffix, draw, write=cv2.imwrite):
    """A writer of a file for each image."""

    def writer(folder, labels):
        folder.mkdir(parents=True)
        paths = {str((folder / name).with_suffix(suffix)): defects for name, defects in labels.items()}
        list(each(lambda path: write(path, draw(paths[path])), paths, None))
        return folder

    return writer


def _with_palette(path, ids):
    image = Image.fromarray(ids)
    image.putpalette(_COLOURS.ravel())
    image.save(path, compress_level=1)


def _as_boxes(writer):
    def boxed(defect):
        x, y, width, height = defect.box
        return Defect(defect.label, [[x, y], [x + width, y + height]], defect.score)

    return lambda folder, labels: writer(folder, {name: list(map(boxed, own)) for name, own in labels.items()})


def jobs(scene, folder):
    """A title and the arguments of `explain`. One thing differs from JPEG with COCO's polygons in each."""

    def both(title, writer):
        return {side: writer(folder / title / side, getattr(scene, side)) for side in ("truth", "predictions")}

    def rle(place, labels):
        return writers.save(place / "runs.json", writers.coco_content(labels, scene.run_lengths))

    usual = {"images": _files(".jpg", scene.photo)(folder / "images", scene.truth)} | both("COCO", writers.coco)
    scored = {"confidence": 0.5}
    yield "COCO polygons", usual | scored
    for title, writer in {
        "COCO run lengths": rle,
        "YOLO polygons": writers.yolo,
        "VOC boxes": _as_boxes(writers.voc),
        "LabelMe": writers.labelme,
        "CVAT": writers.cvat,
        "CSV boxes": _as_boxes(writers.box_table),
    }.items():
        yield title, usual | scored | both(title, writer)
    for title, writer in {
        "Grey masks": _files(".png", scene.ids),
        "Palette masks": _files(".png", scene.ids, _with_palette),
        "Colour masks": _files(".png", lambda defects: _COLOURS.take(scene.ids(defects), axis=0)),
    }.items():
        yield title, usual | both(title, writer)
    for title, writer in {
        "Score maps, npy": _files(".npy", scene.scores, np.save),
        "Score maps, PNG": _files(".png", lambda defects: cv2.convertScaleAbs(scene.scores(defects), alpha=255)),
        "Score maps, TIFF": _files(".tif", scene.scores, tifffile.imwrite),
    }.items():
        yield title, usual | scored | {"predictions": writer(folder / title, scene.predictions)}
    for title, writer in {
        "PNG images": _files(".png", scene.photo),
        "16-bit TIFF images": _files(".tif", lambda own: scene.photo(own)[..., 1] * np.uint16(16), tifffile.imwrite),
    }.items():
        yield title, usual | scored | {"images": writer(folder / title, scene.truth)}


def floor(given):
    """Decode every image, mask and score map on all cores, with OpenCV or NumPy."""

    def decode(path):
        np.load(path) if path.suffix == ".npy" else cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)

    folders = [given[side] for side in ("images", "truth", "predictions") if given[side].is_dir()]
    paths = [folder / name for folder in folders for name in image_files.files(folder, mask_folder.SUFFIXES)]
    list(each(decode, paths, None))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES), help=f"any of {', '.join(SIZES)}")
    print("| Images | Form | Command (s) | MB | Python (s) | Decoding (s) | Ratio |\n|---|---|---|---|---|---|---|")
    for size in parser.parse_args().sizes:
        images, width, height, _ = SIZES[size]
        with tempfile.TemporaryDirectory() as scratch, mock.patch.multiple(writers, WIDTH=width, HEIGHT=height):
            for number, (title, given) in enumerate(jobs(Scene(*SIZES[size]), Path(scratch))):
                explain = partial(flawlens.explain, **given, out=Path(scratch) / "out")
                if not number:
                    explain()
                warm, least = timed(explain, 1), timed(partial(floor, given), 1)
                seconds, peak = process("explain", *flags(explain.keywords), runs=1)
                figures = f"{seconds:.2f} | {peak:.0f} | {warm:.2f} | {least:.2f} | {warm / least:.1f}"
                print(f"| {images} of {width} x {height} | {title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
