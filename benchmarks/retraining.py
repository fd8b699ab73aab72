"""Do `prepare`'s edited copies make a better model? A small segmenter of the tiles, trained three ways.

Each way gets the same number of training steps, and the ordinary copies are as many as ours, of the same images.
"""

import argparse
import itertools
import json
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from pycocotools import mask as coco_mask
from torch import nn
from torch.nn import functional

import flawlens
from flawlens.statistics.paired import Direction

SEEDS = (0, 1, 2)
#: Blur is a narrow tolerance of data/tiles/segmenter.onnx. Fading loses its defects, but is no confirmed cause.
TOWARD = "contrast,blur"
WAYS = ("as it is", "ordinary", "ours")
#: The blur of the unseen tiles, in pixels.
CONDITIONS = {"as shot": 0, "blurred": 1}
STEPS = 3000
BATCH = 16
CROP = 80
LEAST_AREA = 10
LEAST_SCORE = 0.3


def layer(inputs, outputs, stride=1, dilation=1):
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Segmenter(nn.Module):
    """One logit for every 4 x 4 pixels."""

    def __init__(self):
        super().__init__()
        self.fine = nn.Sequential(layer(1, 16, 2), layer(16, 16, 2), layer(16, 16))
        self.coarse = nn.Sequential(layer(16, 32, 2), layer(32, 32), layer(32, 32, dilation=2), nn.Conv2d(32, 16, 1))
        self.head = nn.Sequential(layer(16, 16), nn.Conv2d(16, 1, 1))
        nn.init.constant_(self.head[1].bias, -3)

    def forward(self, pictures):
        fine = self.fine(pictures)
        return self.head(fine + functional.interpolate(self.coarse(fine), fine.shape[2:]))


def standardised(pixels):
    return (pixels.astype(np.float32) - 110) / 50


def truth_of(tiles, names):
    truth = json.loads((tiles / "truth.json").read_text())
    truth["images"] = [image for image in truth["images"] if Path(image["file_name"]).name in names]
    ids = {image["id"] for image in truth["images"]}
    truth["annotations"] = [label for label in truth["annotations"] if label["image_id"] in ids]
    return truth


def grey(tiles, names):
    return {name: cv2.imread(str(tiles / "images" / name), cv2.IMREAD_GRAYSCALE) for name in sorted(names)}


def read_set(folder):
    """Each image of a prepared set by its stem, with the mask of its defects."""
    truth = json.loads((folder / "truth.json").read_text())
    pairs = {}
    for image in truth["images"]:
        pixels = cv2.imread(str(folder / "images" / image["file_name"]), cv2.IMREAD_GRAYSCALE)
        mask = np.zeros_like(pixels)
        for label in truth["annotations"]:
            if label["image_id"] == image["id"]:
                mask |= coco_mask.decode(label["segmentation"])
        pairs[Path(image["file_name"]).stem] = pixels, mask
    return pairs


def ordinary_copy(pixels, mask, rng):
    """Flips, a scale and a brightness, near the defaults of common training tools."""
    axes = np.flatnonzero(rng.random(2) < 0.5)
    size = np.rint(np.array(pixels.shape[::-1]) * rng.uniform(0.75, 1.33)).astype(int)
    pixels = cv2.resize(np.flip(pixels, axes), size)
    mask = cv2.resize(np.flip(mask, axes), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.convertScaleAbs(pixels, alpha=rng.uniform(0.6, 1.4)), mask


def training_set(tiles, names, way, seed, folder):
    given = {"truth": truth_of(tiles, names), "toward": TOWARD, "copies": 2, "seed": seed}
    flawlens.prepare(grey(tiles, names), **given, out=folder, workers=1)
    prepared = read_set(folder)
    if way == "ours":
        return list(prepared.values())
    originals = [pair for stem, pair in prepared.items() if "-copy" not in stem]
    if way == "as it is":
        return originals
    rng = np.random.default_rng(seed)
    copied = [prepared[stem.partition("-copy")[0]] for stem in prepared if "-copy" in stem]
    return originals + [ordinary_copy(pixels, mask, rng) for pixels, mask in copied]


def batches(pairs, rng):
    """Half of the crops hold a defect, and the others lie anywhere."""
    pairs = [[np.pad(plane, [(0, max(CROP - side, 0)) for side in plane.shape], "edge") for plane in p] for p in pairs]
    flawed = [(pixels, mask, np.argwhere(mask)) for pixels, mask in pairs if mask.any()]
    while True:
        crops = []
        for _ in range(BATCH // 2):
            pixels, mask, places = flawed[rng.integers(len(flawed))]
            crops.append(crop(pixels, mask, rng.choice(places) - rng.integers(8, CROP - 8, 2)))
            pixels, mask = pairs[rng.integers(len(pairs))]
            crops.append(crop(pixels, mask, rng.integers(0, pixels.shape) - CROP // 2))
        pictures, masks = np.stack(crops, axis=1)[:, :, None]
        yield torch.from_numpy(standardised(pictures)), torch.from_numpy(masks).float()


def crop(pixels, mask, corner):
    top, left = corner.clip(0, np.array(pixels.shape) - CROP)
    return np.stack([plane[top : top + CROP, left : left + CROP] for plane in (pixels, mask)])


def train(pairs, seed):
    torch.manual_seed(seed)
    model = Segmenter().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _, (pictures, masks) in zip(range(STEPS), batches(pairs, np.random.default_rng(seed)), strict=False):
        logits = model(pictures.contiguous(memory_format=torch.channels_last))
        wanted = functional.max_pool2d(masks, 4)
        scores = logits.sigmoid()
        # Dice by crop, so that a small defect weighs as much as a large one.
        dice = (2 * (scores * wanted).sum((1, 2, 3)) + 1) / ((scores + wanted).sum((1, 2, 3)) + 1)
        loss = functional.binary_cross_entropy_with_logits(logits, wanted) + 1 - dice.mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model.eval()


@torch.no_grad()
def predict(model, images, blur):
    """COCO results: the connected parts of the score map, each with its mean score."""
    results = []
    for name, pixels in images.items():
        seen = cv2.GaussianBlur(pixels, (0, 0), blur) if blur else pixels
        logits = model(torch.from_numpy(standardised(seen))[None, None])
        scores = functional.interpolate(logits, scale_factor=4, mode="bilinear").sigmoid()[0, 0].numpy()
        scores = scores[: pixels.shape[0], : pixels.shape[1]]
        count, numbers = cv2.connectedComponents((scores > LEAST_SCORE).view(np.uint8))
        for part in (numbers == number for number in range(1, count)):
            if part.sum() >= LEAST_AREA:
                runs = coco_mask.encode(np.asfortranarray(part))
                shape = {"size": runs["size"], "counts": runs["counts"].decode()}
                score = float(scores[part].mean())
                results.append({"image_id": name, "category_name": "defect", "segmentation": shape, "score": score})
    return results


def predictions_file(out, way, seed, condition):
    return out / f"{way}-{seed}-{condition}.json".replace(" ", "-")


def train_all(tiles, unseen, out):
    """Runs whose predictions are in `out` already are not repeated."""
    torch.set_num_threads(1)
    seen = {path.name for path in (tiles / "images").iterdir()} - unseen
    for seed, way in itertools.product(SEEDS, WAYS):
        if predictions_file(out, way, seed, "blurred").exists():
            continue
        pairs = training_set(tiles, seen, way, seed, out / "set")
        start = time.process_time()
        model = train(pairs, seed)
        print(f"Seed {seed}, {way}: {len(pairs)} images, {time.process_time() - start:.0f} s of CPU", flush=True)
        for condition, blur in CONDITIONS.items():
            results = predict(model, grey(tiles, unseen), blur)
            predictions_file(out, way, seed, condition).write_text(json.dumps(results))


def judge(tiles, unseen, out, condition):
    """`compare` gives the first model its best threshold, and the other the one with as many false rejects."""
    known = {"truth": truth_of(tiles, unseen), "metadata": tiles / "metadata.csv", "group": "tile", "mode": "detection"}
    images = grey(tiles, unseen)
    for old, new in itertools.combinations(WAYS, 2):
        files = [[predictions_file(out, way, seed, condition) for way in (old, new)] for seed in SEEDS]
        results = [flawlens.compare(images, predictions=first, candidate=second, **known) for first, second in files]
        changes = [result.to_dict()["changes"] for result in results]
        cells = [cell([change[name] for change in changes]) for name in ("missed", "false_rejects", "false_alarms")]
        print(f"| {condition} | {old} to {new} | {' | '.join(cells)} |", flush=True)


def cell(changes):
    """A count before and after for each seed. It is bold where `compare` calls the change clear."""
    texts = []
    for change in changes:
        text = f"{change['old']} to {change['new']}"
        texts.append(f"**{text}**" if change["verdict"] in (Direction.BETTER, Direction.WORSE) else text)
    return "; ".join(texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("flawlens-retraining"))
    given = parser.parse_args()
    tiles = given.data / "tiles"
    unseen = set((tiles / "segmenter-unseen.txt").read_text().split())
    train_all(tiles, unseen, given.out)
    print("| Unseen tiles | Training | Missed | False rejects | False alarms |")
    for condition in CONDITIONS:
        judge(tiles, unseen, given.out, condition)


if __name__ == "__main__":
    main()
