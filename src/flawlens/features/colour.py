"""Colour and contrast of a defect and of its background."""

import math

import cv2
import numpy as np

from flawlens.features.catalogue import COLOUR_FEATURES
from flawlens.imaging.masks import Cover, Footprint, bands
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

NAMES = COLOUR_FEATURES

_BACKGROUND, _DEFECT, _OTHER = range(3)  # zones
_HUE, _SATURATION, _BRIGHTNESS = range(3)  # channels
_MEAN, _MODE, _UNIQUE, _RANGE = range(4)  # a channel's statistics, in their order in NAMES

# Places in NAMES, which the kernels write to.
_HUE_MEAN = NAMES.index("hue_mean")
_BACKGROUND_HUE_MEAN = NAMES.index("background_hue_mean")
_BRIGHTNESS_MEAN = NAMES.index("brightness_mean")
_HUE_DIFFERENCE = NAMES.index("hue_difference")
_CONTRAST = NAMES.index("contrast")
_CONTRAST_MAGNITUDE = NAMES.index("contrast_magnitude")
_CONTRAST_TO_NOISE = NAMES.index("contrast_to_noise")
_SHARPNESS = NAMES.index("sharpness")
_CLIPPED_SHARE = NAMES.index("clipped_share")
_HUE_FROM_RED = NAMES.index("hue_from_red")
_BACKGROUND_HUE_FROM_RED = NAMES.index("background_hue_from_red")

_RIM_WIDTH = 5  # the background within so many pixels of a defect shows what it lies on
_RIM = np.ones((2 * _RIM_WIDTH + 1, 2 * _RIM_WIDTH + 1), dtype=np.uint8)
_LEAST_MARGIN = 5  # pixels of background round a defect's box; else a quarter of its side
_SPREADS = 5  # how far the surface reaches from the rim's median, in median absolute deviations
_LEAST_LEVELS = 16  # and at least, in grey levels
_BLACK = 32
_WHITE = 240
_LEAST_SHARE = 0.3  # of a black or white rim that must be more like the defect, to count as its surface


def measure(pixels: Array, defect: Footprint, marked: Cover) -> list[float]:
    """The values of `NAMES`. The background is the grown box, less all that is `marked`."""
    across = max(_LEAST_MARGIN, math.ceil(defect.width / 4))
    down = max(_LEAST_MARGIN, math.ceil(defect.height / 4))
    left, right = max(defect.left - across, 0), min(defect.right + across, pixels.shape[1])
    top, bottom = max(defect.top - down, 0), min(defect.bottom + down, pixels.shape[0])
    histograms = np.zeros((2, 3, 360), dtype=np.int64)  # by zone, channel and level
    rim, edge_pixels, edge_steps = np.zeros((3, 256), dtype=np.int64)
    for _, start, _, stop in bands(left, top, right, bottom):
        above, below = max(start - _RIM_WIDTH, top), min(stop + _RIM_WIDTH, bottom)
        own = defect.within(left, above, right, below)
        zones = (marked.within(left, above, right, below) | own) * _OTHER - own * (_OTHER - _DEFECT)
        window = np.ascontiguousarray(pixels[above:below, left:right]).reshape(*zones.shape, -1)
        near = cv2.dilate(own, _RIM)
        _count(window, start - above, stop - above, zones, near, histograms, rim, edge_pixels, edge_steps)
    out = np.full(len(NAMES), np.nan)
    _summarise(histograms, out)
    _contrast(histograms[_BACKGROUND, _BRIGHTNESS], rim, edge_pixels, edge_steps, out)
    values: list[float] = out.tolist()
    return values


@kernel
def _count(
    window: Array,
    start: int,
    stop: int,
    zones: Array,
    near: Array,
    histograms: Array,
    rim: Array,
    edge_pixels: Array,
    edge_steps: Array,
) -> None:
    """Add some rows to the HSV histograms of background and defect, and to that of the brightness in the `rim`.

    The pairs of pixels across the defect's edge, and their steps, are summed by the brightness on the outside.
    """
    rows, columns, channels = window.shape
    last = channels - 1  # the last channel, which is 0 for a grey image
    for row in range(start, stop):
        for column in range(columns):
            zone = zones[row, column]
            if zone == _OTHER:
                continue
            value = np.int64(window[row, column, 0])
            if last:
                blue = value
                green = np.int64(window[row, column, 1])
                red = np.int64(window[row, column, 2])
                value = max(blue, green, red)
                chroma = value - min(blue, green, red)
                if chroma:
                    if value == red:
                        sixths = green - blue + 6 * chroma
                    elif value == green:
                        sixths = blue - red + 2 * chroma
                    else:
                        sixths = red - green + 4 * chroma
                    histograms[zone, _HUE, np.int64(60 * sixths / chroma + 0.5) % 360] += 1
                    histograms[zone, _SATURATION, np.int64(255 * chroma / value + 0.5)] += 1
            histograms[zone, _BRIGHTNESS, value] += 1
            if zone == _BACKGROUND and near[row, column]:
                rim[value] += 1
            for down in range(2):  # the neighbour to the right, and the one below
                y = min(row + down, rows - 1)
                x = min(column + 1 - down, columns - 1)
                if zones[y, x] + zone == _DEFECT + _BACKGROUND:
                    beside = np.int64(max(window[y, x, 0], window[y, x, last // 2], window[y, x, last]))
                    outside = beside if zone == _DEFECT else value
                    edge_pixels[outside] += 1
                    edge_steps[outside] += abs(value - beside)
    for zone in range(2):  # the pixels not yet counted under a saturation are grey
        histograms[zone, _SATURATION, 0] = 0
        for level in range(256):
            coloured = histograms[zone, _SATURATION, level] if level else 0
            histograms[zone, _SATURATION, 0] += histograms[zone, _BRIGHTNESS, level] - coloured


@kernel
def _summarise(histograms: Array, out: Array) -> None:
    """Turn the histograms into the values of `NAMES`, leaving NaN where there is no pixel to go by.

    Its steps stay in one function, since numba compiles a called kernel once alone and again inside its caller.
    """
    clipped = pixels = 0.0
    for channel in range(3):
        inside = outside = 0
        for zone in range(2):
            counts = histograms[zone, channel]
            total = distinct = mode = lowest = highest = widest = 0
            level_sum = sines = cosines = 0.0
            for level in range(360):
                if counts[level] == 0:
                    continue
                if total == 0:
                    lowest = level
                highest = level
                if counts[level] > counts[mode]:
                    mode = level
                total += counts[level]
                distinct += 1
                if channel != _HUE:
                    level_sum += counts[level] * level
                    continue
                # Hues lie on a circle: their mean is a direction, and their range the widest angle between two.
                sines += counts[level] * math.sin(level * math.pi / 180)
                cosines += counts[level] * math.cos(level * math.pi / 180)
                for turn in range(180, widest, -1):
                    if counts[(level + turn) % 360]:
                        widest = turn
                        break

            if zone == _DEFECT:
                inside = total
                first = _HUE_MEAN + 4 * channel
            else:
                outside = total
                first = _BACKGROUND_HUE_MEAN + 4 * channel
            if total == 0:
                continue
            if channel != _HUE:
                out[first + _MEAN] = level_sum / total
            elif math.hypot(sines, cosines) > 1e-9 * total:  # hues that cancel have no mean
                # Rounded, or the last bits would tell equal hues apart, and turn 0 into 359.999...
                out[first + _MEAN] = np.rint(math.atan2(sines, cosines) * 180e8 / math.pi) % 360e8 / 1e8
            out[first + _MODE] = mode
            out[first + _UNIQUE] = distinct
            out[first + _RANGE] = widest if channel == _HUE else highest - lowest
            if channel == _BRIGHTNESS:
                clipped += counts[0] + counts[255]
                pixels += total

        if inside and outside:
            apart = 0.0
            for level in range(360):
                of_defect = histograms[_DEFECT, channel, level] / inside
                of_background = histograms[_BACKGROUND, channel, level] / outside
                apart += abs(of_defect - of_background)
            out[_HUE_DIFFERENCE + channel] = apart / 2

    out[_CLIPPED_SHARE] = clipped / pixels
    hue = out[_HUE_MEAN]
    out[_HUE_FROM_RED] = hue - 360 if hue >= 180 else hue
    hue = out[_BACKGROUND_HUE_MEAN]
    out[_BACKGROUND_HUE_FROM_RED] = hue - 360 if hue >= 180 else hue


@kernel
def _contrast(background: Array, rim: Array, edge_pixels: Array, edge_steps: Array, out: Array) -> None:
    """Set the defect against the surface that it lies on: the background that is about as bright as its rim.

    Holes, and what lies beyond the part, are far from the rim's median and so have no say. At a corner they can be
    most of the rim: where that is black or white, and much of the rest is more like the defect, the rest counts.
    """
    defect = out[_BRIGHTNESS_MEAN]
    median, spread = _median_and_spread(rim)
    if median < 0:
        return
    if median <= _BLACK or median >= _WHITE:
        total = nearer = 0
        for level in range(256):
            total += rim[level]
            nearer += rim[level] if abs(level - defect) < abs(level - median) else 0
        if nearer >= _LEAST_SHARE * total:
            for level in range(256):
                rim[level] = rim[level] if abs(level - defect) < abs(level - median) else 0
            median, spread = _median_and_spread(rim)
    reach = max(_SPREADS * spread, _LEAST_LEVELS)
    pixels = level_sum = square_sum = pairs = steps = 0.0
    for level in range(max(median - reach, 0), min(median + reach, 255) + 1):
        pixels += background[level]
        level_sum += background[level] * level
        square_sum += background[level] * level * level
        pairs += edge_pixels[level]
        steps += edge_steps[level]
    surface = level_sum / pixels
    noise = math.sqrt(max(square_sum / pixels - surface**2, 1.0))
    contrast = defect - surface
    out[_CONTRAST] = contrast
    out[_CONTRAST_MAGNITUDE] = abs(contrast)
    out[_CONTRAST_TO_NOISE] = abs(contrast) / noise
    out[_SHARPNESS] = steps / pairs


@kernel
def _median_and_spread(histogram: Array) -> tuple[int, int]:
    """The median, or -1 without a pixel, and the median distance from it."""
    total = 0
    for level in range(256):
        total += histogram[level]
    median = -1
    below = 0
    while 2 * below < total:
        median += 1
        below += histogram[median]
    spread = 0
    within = histogram[median]
    while 2 * within < total:
        spread += 1
        within += histogram[median - spread] if spread <= median else 0
        within += histogram[median + spread] if median + spread < 256 else 0
    return median, spread
