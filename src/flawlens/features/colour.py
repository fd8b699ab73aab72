"""Colour and contrast of a defect and of its background."""

import math

import numpy as np

from flawlens.arrays import Array
from flawlens.catalogue import FEATURES
from flawlens.jit import kernel
from flawlens.masks import Patch

NAMES = [
    *(name for name, feature in FEATURES.items() if feature.group == "colour"),
    *("contrast", "contrast_magnitude", "contrast_to_noise", "sharpness", "clipped_share"),
]

_BACKGROUND, _DEFECT, _OTHER = 0, 1, 2


def measure(pixels: Array, patch: Patch, others: list[Patch], edges: Array) -> list[float]:
    """The values of `NAMES`. The background is the grown box, less the `others`, which lie at these `edges`."""
    left, top, right, bottom = patch.edges
    across, down = (max(5, math.ceil(side / 4)) for side in (right - left, bottom - top))
    left, top = max(left - across, 0), max(top - down, 0)
    window = pixels[top : bottom + down, left : right + across]
    zones = Patch(left, top, np.zeros(window.shape[:2], dtype=np.uint8))
    if len(others) > 1:
        near = ((edges[:, :2] < zones.edges[2:]) & (edges[:, 2:] > zones.edges[:2])).all(axis=1)
        for other in (others[at] for at in np.flatnonzero(near)):
            zones.window(*other.edges)[other.window(*zones.edges) > 0] = _OTHER
    zones.window(*patch.edges)[patch.mask > 0] = _DEFECT
    histograms, out = np.zeros((2, 3, 360), dtype=np.int64), np.full(len(NAMES), np.nan)
    out[30] = _count(np.ascontiguousarray(window).reshape(*zones.mask.shape, -1), zones.mask, histograms)
    _summarise(histograms, out)
    values: list[float] = out.tolist()
    return values


@kernel
def _count(window: Array, zones: Array, histograms: Array) -> float:
    """Fill the HSV histograms of background and defect, and return the mean step across the defect's edge."""
    rows, columns, last = window.shape[0], window.shape[1], window.shape[2] - 1
    steps = edges = 0
    for row in range(rows):
        for column in range(columns):
            zone = zones[row, column]
            if zone == _OTHER:
                continue
            value = np.int64(window[row, column, 0])
            if last:
                blue, green, red = value, np.int64(window[row, column, 1]), np.int64(window[row, column, 2])
                value = max(blue, green, red)
                chroma = value - min(blue, green, red)
                if chroma:
                    if value == red:
                        sixths = green - blue + 6 * chroma
                    else:
                        sixths = blue - red + 2 * chroma if value == green else red - green + 4 * chroma
                    histograms[zone, 0, np.int64(60 * sixths / chroma + 0.5) % 360] += 1
                    histograms[zone, 1, np.int64(255 * chroma / value + 0.5)] += 1
            histograms[zone, 2, value] += 1
            for down in range(2):
                y, x = min(row + down, rows - 1), min(column + 1 - down, columns - 1)
                if zones[y, x] + zone == _DEFECT + _BACKGROUND:
                    beside = max(window[y, x, 0], window[y, x, last // 2], window[y, x, last])
                    steps += int(abs(value - np.int64(beside)))
                    edges += 1
    for zone in range(2):  # the pixels not yet counted under a saturation are grey
        for level in range(256):
            histograms[zone, 1, 0] += histograms[zone, 2, level] - (histograms[zone, 1, level] if level else 0)
    return steps / edges


@kernel
def _summarise(histograms: Array, out: Array) -> None:
    """Turn the histograms into the values of `NAMES`, leaving NaN where there is no pixel to go by."""
    noise = clipped = pixels = 0.0
    for channel in range(3):
        inside = outside = 0
        for zone in range(2):
            counts, at = histograms[zone, channel], 12 * (1 - zone) + 4 * channel
            total = distinct = mode = lowest = highest = widest = 0
            first = second = 0.0
            for level in range(360):
                if counts[level] == 0:
                    continue
                lowest, highest = lowest if total else level, level
                mode = level if counts[level] > counts[mode] else mode
                total, distinct = total + counts[level], distinct + 1
                if channel:
                    first, second = first + counts[level] * level, second + counts[level] * level * level
                    continue
                first += counts[level] * math.sin(level * math.pi / 180)
                second += counts[level] * math.cos(level * math.pi / 180)
                for turn in range(180, widest, -1):
                    if counts[(level + turn) % 360]:
                        widest = turn
                        break
            if zone == _DEFECT:
                inside = total
            else:
                outside = total
            if total == 0:
                continue
            if channel:
                out[at] = first / total
            elif math.hypot(first, second) > 1e-9 * total:  # hues that cancel have no mean
                # Rounded, or the last bits would tell equal hues apart, and turn 0 into 359.999...
                out[at] = np.rint(math.atan2(first, second) * 180e8 / math.pi) % 360e8 / 1e8
            out[at + 1], out[at + 2], out[at + 3] = mode, distinct, highest - lowest if channel else widest
            if channel == 2:
                clipped, pixels = clipped + counts[0] + counts[255], pixels + total
                if zone == _BACKGROUND:
                    noise = math.sqrt(max(second / total - (first / total) ** 2, 1.0))
        if inside and outside:
            apart = 0.0
            for level in range(360):
                apart += abs(histograms[1, channel, level] / inside - histograms[0, channel, level] / outside)
            out[24 + channel] = apart / 2
    out[27] = out[8] - out[20]
    out[28] = abs(out[27])
    out[29] = out[28] / noise
    out[31] = clipped / pixels
