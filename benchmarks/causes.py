"""Through `probe`: how often a planted cause is confirmed, and a wrong one. With --data, the eraser on real boards."""

import argparse
from pathlib import Path

import cv2
import numpy as np

import flawlens
from benchmarks import planted
from flawlens.imaging.edits.defects import Canvas
from flawlens.imaging.edits.located import locate
from flawlens.imaging.samples import Region

FAMILIES = {
    "rules": planted.BUILT_ON | planted.JUDGED_ON,
    "filters": planted.FILTERS,
    "classifiers": planted.CLASSIFIERS,
}


def probed(model, seed, **options):
    images, truth = model.scene.draw(seed)
    if model.scene.groups:
        lots = [f"lot {number % model.scene.groups}" for number in range(len(images))]
        options |= {"metadata": {"image": list(images), "lot": lots}, "group": "lot"}
    return flawlens.probe(model, images, truth, confidence=0.5, only="causes", seed=seed, workers=1, **options)


def confirmed(result):
    return {cause["change"] for cause in result.to_dict()["causes"] if cause["verdict"] == "confirmed"}


def planted_in(model):
    return {model.cause, model.also} - {None}


def erased_boards(data, step=1):
    """For each box, the pixels that differ from the board's template, before and after erasing."""
    counts = []
    for path in sorted((data / "pcb/images/val").iterdir())[::step]:
        pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        template = cv2.imread(str(data / "pcb/templates" / path.name), cv2.IMREAD_GRAYSCALE)
        boxes = np.loadtxt(data / f"pcb/labels/val/{path.stem}.txt", ndmin=2)[:, 1:] * np.tile(pixels.shape[::-1], 2)
        regions = [Region("", (x - width / 2, y - height / 2, width, height)) for x, y, width, height in boxes.tolist()]
        canvas = Canvas(pixels, locate(pixels, regions))
        for place in range(len(regions)):
            canvas.edit(place, "erase")
        differences = [_differing(picture, template) for picture in (pixels, canvas.pixels)]
        for defect in canvas.defects:
            left, top, right, bottom = defect.labelled.edges
            counts.append([int(difference[top:bottom, left:right].sum()) for difference in differences])
    return np.array(counts).T


def _differing(pixels, template):
    """Less the slivers along each track, where the two scans lie a pixel apart."""
    return cv2.morphologyEx(np.uint8((pixels > 127) != (template > 127)), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="for each model")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    for family, models in FAMILIES.items():
        right = []
        wrong = []
        for name, model in models.items():
            for seed in seeds:
                found = confirmed(probed(model, seed))
                causes = planted_in(model)
                right += [causes <= found] if causes else []
                wrong.append(bool(found - causes))
                if found != causes:
                    print(f"  {name}, seed {seed}: {sorted(found)} for {sorted(causes)}")
        print(f"{family}: confirmed in {sum(right)} of {len(right)}, a wrong one in {sum(wrong)} of {len(wrong)}")
    if arguments.data:
        before, after = erased_boards(arguments.data)
        print(f"eraser: of {len(before)} boxes, {np.mean(after <= before / 4):.0%} lose three quarters of their")
        print(f"  difference from the template, and {np.mean(after > before):.0%} get worse")


if __name__ == "__main__":
    main()
