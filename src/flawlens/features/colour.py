"""Colour and contrast of a defect and of its background."""

import math

import cv2
import numpy as np

from flawlens.features.catalogue import FEATURES
from flawlens.imaging.masks import Patch, meeting
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

NAMES = [
    *(name for name, feature in FEATURES.items() if feature.group == "colour"),
    *("contrast", "contrast_magnitude", "contrast_to_noise", "sharpness", "clipped_share"),
    *("hue_from_red", "background_hue_from_red"),
]

_BACKGROUND, _DEFECT, _OTHER = 0, 1, 2
_RIM = np.ones((11, 11), dtype=np.uint8)  # the background within 5 px of a defect shows what it lies on
_SPREADS, _LEAST_LEVELS = 5, 16  # how far the surface reaches from the rim's median: in MADs, and at least
_BLACK, _WHITE, _LEAST_SHARE = 32, 240, 0.3


def measure(pixels: Array, patch: Patch, others: list[Patch], edges: Array) -> list[float]:
    """The values of `NAMES`. The background is the grown box, less the `others`, which lie at these `edges`."""
    left, top, right, bottom = patch.edges
    across, down = (max(5, math.ceil(side / 4)) for side in (right - left, bottom - top))
    left, top = max(left - across, 0), max(top - down, 0)
    window = pixels[top : bottom + down, left : right + across]
    zones = Patch(left, top, np.zeros(window.shape[:2], dtype=np.uint8))
    for other in (others[at] for at in np.flatnonzero(meeting(edges, zones.edges))):
        zones.window(*other.edges)[other.window(*zones.edges) > 0] = _OTHER
    zones.window(*patch.edges)[patch.mask > 0] = _DEFECT
    near = cv2.dilate((zones.mask == _DEFECT).view(np.uint8), _RIM)
    histograms, out = np.zeros((2, 3, 360), dtype=np.int64), np.full(len(NAMES), np.nan)
    rim, edge_pixels, edge_steps = np.zeros((3, 256), dtype=np.int64)
    window = np.ascontiguousarray(window).reshape(*zones.mask.shape, -1)
    _count(window, zones.mask, near, histograms, rim, edge_pixels, edge_steps)
    _summarise(histograms, out)
    _contrast(histograms[_BACKGROUND, 2], rim, edge_pixels, edge_steps, out)
    values: list[float] = out.tolist()
    return values


@kernel
def _count(
    window: Array, zones: Array, near: Array, histograms: Array, rim: Array, edge_pixels: Array, edge_steps: Array
) -> None:
    """Fill the HSV histograms of background and defect, and that of the brightness in the `rim`.

    The pairs of pixels across the defect's edge, and their steps, are summed by the brightness on the outside.
    """
    rows, columns, last = window.shape[0], window.shape[1], window.shape[2] - 1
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
            if zone == _BACKGROUND and near[row, column]:
                rim[value] += 1
            for down in range(2):
                y, x = min(row + down, rows - 1), min(column + 1 - down, columns - 1)
                if zones[y, x] + zone == _DEFECT + _BACKGROUND:
                    beside = np.int64(max(window[y, x, 0], window[y, x, last // 2], window[y, x, last]))
                    outside = beside if zone == _DEFECT else value
                    edge_pixels[outside] += 1
                    edge_steps[outside] += abs(value - beside)
    for zone in range(2):  # the pixels not yet counted under a saturation are grey
        for level in range(256):
            histograms[zone, 1, 0] += histograms[zone, 2, level] - (histograms[zone, 1, level] if level else 0)


@kernel
def _summarise(histograms: Array, out: Array) -> None:
    """Turn the histograms into the values of `NAMES`, leaving NaN where there is no pixel to go by."""
    clipped = pixels = 0.0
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
                    first += counts[level] * level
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
        if inside and outside:
            apart = 0.0
            for level in range(360):
                apart += abs(histograms[1, channel, level] / inside - histograms[0, channel, level] / outside)
            out[24 + channel] = apart / 2
    out[31] = clipped / pixels
    out[32] = out[0] - 360 if out[0] >= 180 else out[0]
    out[33] = out[12] - 360 if out[12] >= 180 else out[12]


@kernel
def _contrast(background: Array, rim: Array, edge_pixels: Array, edge_steps: Array, out: Array) -> None:
    """Set the defect against the surface that it lies on: the background that is about as bright as its rim.

    Holes, and what lies beyond the part, are far from the rim's median and so have no say. At a corner they can be
    most of the rim: where that is black or white, and much of the rest is more like the defect, the rest counts.
    """
    median, spread = _median_and_spread(rim)
    if median < 0:
        return
    if median <= _BLACK or median >= _WHITE:
        total = nearer = 0
        for level in range(256):
            total += rim[level]
            nearer += rim[level] if abs(level - out[8]) < abs(level - median) else 0
        if nearer >= _LEAST_SHARE * total:
            for level in range(256):
                rim[level] = rim[level] if abs(level - out[8]) < abs(level - median) else 0
            median, spread = _median_and_spread(rim)
    reach = max(_SPREADS * spread, _LEAST_LEVELS)
    pixels = first = second = pairs = steps = 0.0
    for level in range(max(median - reach, 0), min(median + reach, 255) + 1):
        pixels += background[level]
        first += background[level] * level
        second += background[level] * level * level
        pairs += edge_pixels[level]
        steps += edge_steps[level]
    surface = first / pixels
    out[27] = out[8] - surface
    out[28] = abs(out[27])
    out[29] = out[28] / math.sqrt(max(second / pixels - surface**2, 1.0))
    out[30] = steps / pairs


@kernel
def _median_and_spread(histogram: Array) -> tuple[int, int]:
    """The median, or -1 without a pixel, and the median distance from it."""
    total = 0
    for level in range(256):
        total += histogram[level]
    median, below = -1, 0
    while 2 * below < total:
        median += 1
        below += histogram[median]
    spread, within = 0, histogram[median]
    while 2 * within < total:
        spread += 1
        within += histogram[median - spread] if spread <= median else 0
        within += histogram[median + spread] if median + spread < 256 else 0
    return median, spread
