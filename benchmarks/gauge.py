"""The caliper's accuracy on gaps with a known width, and its speed. The gaps are drawn with none of flawlens's code."""

import argparse
import time

import cv2
import numpy as np
from scipy.special import erf

import flawlens
from flawlens.metrology import caliper
from flawlens.metrology.probes import Probe

SIZE = (160, 200)
BOX = (60, 40, 80, 80)


def render(rng, width, tilt=0.0, blur=1.0, *, shift=(0, 0), light=1.0, contrast=130, noise=3.0, size=SIZE):
    """A dark gap through the middle, blurred by the lens and then averaged over each pixel's area."""
    fine = (np.arange(3) + 0.5) / 3
    y, x = ((np.arange(n)[:, None] + fine).ravel() - n / 2 - by for n, by in zip(size, shift[::-1], strict=True))
    across = x * np.cos(np.radians(tilt)) - y[:, None] * np.sin(np.radians(tilt))
    grid = np.linspace(-width / 2 - 6 * blur, width / 2 + 6 * blur, 4001)
    depth = (erf((grid + width / 2) / (blur * 2**0.5)) - erf((grid - width / 2) / (blur * 2**0.5))) / 2
    levels = 180 - contrast * np.interp(across, grid, depth).reshape(size[0], 3, size[1], 3).mean(axis=(1, 3))
    return np.clip(np.rint(light * levels + rng.normal(0, noise, size)), 0, 255).astype(np.uint8)


def cases(count, seed):
    """Widths of 8 to 40 px, tilts up to 3 degrees and blurs of 0.7 to 1.5 px."""
    return np.random.default_rng(seed).uniform([8, -3, 0.7], [40, 3, 1.5], (count, 3))


def errors(gaps, seed, *, moved=0.5, light=1.0, box=BOX):
    """Reading less truth for each gap, through the whole command. The first image is where the box was drawn."""
    rng = np.random.default_rng(seed)
    shifts = rng.uniform(-moved, moved, (len(gaps), 2))
    shifts[0] = 0
    images = {str(part): render(rng, *gap, shift=shifts[part], light=light) for part, gap in enumerate(gaps)}
    return flawlens.gauge(images, box=box).measurements["pixels"].to_numpy() - gaps[:, 0]


def canny(pixels, box=BOX):
    """The paper's chain: smooth, stretch, Canny, and the mean distance between the outer edge pixels."""
    x, y, width, height = box
    smooth = cv2.GaussianBlur(pixels, (5, 5), 0)[y : y + height, x : x + width]
    edges = cv2.Canny(cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX), 100, 200)
    return np.mean([np.ptp(np.flatnonzero(row)) for row in edges if row.any()])


def accuracy(count):
    gaps = cases(count, 1)
    rng = np.random.default_rng(2)
    rows = {
        "as stated, 80 scan lines": errors(gaps, 3),
        "part moved by up to 15 px": errors(gaps, 4, moved=15),
        "30% less light, the same noise": errors(gaps, 5, light=0.7),
        "40 scan lines": errors(gaps, 6, box=(60, 60, 80, 40)),
        "Canny, as in the paper": np.array([canny(render(rng, *gap, shift=rng.random(2))) - gap[0] for gap in gaps]),
    }
    print(f"{count} gaps{'':24}   RMS     mean    worst  unread")
    for name, miss in rows.items():
        figures = np.sqrt(np.nanmean(miss**2)), np.nanmean(miss), np.nanmax(np.abs(miss))
        print(f"{name:32}", *(f"{figure:7.4f} " for figure in figures), np.isnan(miss).sum())


def cpu_milliseconds(work, runs=300):
    work()
    start = time.process_time()
    for _ in range(runs):
        work()
    return 1000 * (time.process_time() - start) / runs


def speed():
    cv2.setNumThreads(1)
    rng = np.random.default_rng(7)
    frames = [
        cv2.copyMakeBorder(render(rng, 20, 2, size=(480, 640)), 0, 1568, 0, 1808, cv2.BORDER_REFLECT) for _ in "ab"
    ]
    print("\nOne reading of a decoded 5-megapixel frame, in ms of one core")
    for width, height in ((80, 80), (120, 200), (200, 400)):
        box = (320 - width // 2, 240 - height // 2, width, height)
        probe = Probe(box).taught(frames[0])
        alone = cpu_milliseconds(lambda box=box: caliper.gap(frames[1], box))
        whole = cpu_milliseconds(lambda probe=probe: probe.read(frames[1]))
        print(f"  box of {width} x {height}: caliper {alone:.2f}, with the template search {whole:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gaps", type=int, default=500)
    arguments = parser.parse_args()
    accuracy(arguments.gaps)
    speed()
