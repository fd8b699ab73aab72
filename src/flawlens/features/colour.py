"""Colour and contrast of a defect and of its background."""

import math
from collections.abc import Sequence

import numpy as np

from flawlens.features.catalogue import COLOUR_FEATURES
from flawlens.imaging.masks import Footprint
from flawlens.imaging.pieces import BOTTOM, LEFT, RIGHT, TOP, Pieces
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

NAMES = COLOUR_FEATURES

_BACKGROUND, _DEFECT = range(2)  # zones
_HUE, _SATURATION, _BRIGHTNESS = range(3)  # channels
_MEAN, _MODE, _UNIQUE, _RANGE = range(4)  # a channel's statistics, in their order in NAMES
_RIM_PIXELS, _EDGE_PAIRS, _EDGE_STEPS = range(3)  # what is counted beside the edge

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
_LEAST_MARGIN = 5  # pixels of background round a defect's box; else a quarter of its side
_SPREADS = 5  # how far the surface reaches from the rim's median, in median absolute deviations
_LEAST_LEVELS = 16  # and at least, in grey levels
_BLACK = 32
_WHITE = 240
_LEAST_SHARE = 0.3  # of a black or white rim that must be more like the defect, to count as its surface

# A pixel's mark is the sum of these. Each of the defect's rectangles within the rim's width adds its own `_NEAR`.
_OWN = 1
_NEAR = 2
_OTHER = 256
_MARKS_AT_ONCE = 2**16  # they stay in the processor's cache


def measure(pixels: Array, defects: Sequence[Footprint], beside: Sequence[Footprint] = ()) -> Array:
    """A row of `NAMES` for each defect. Its background is its grown box, less all the defects.

    Defects that are put `beside` other regions know nothing of each other, and only those regions are left out.
    """
    height, width = pixels.shape[:2]
    marks = np.empty(max(_MARKS_AT_ONCE, 2 * width), dtype=np.int32)
    histograms = np.empty((2, 3, 360), dtype=np.int64)  # by zone, channel and level
    at_edge = np.empty((3, 256), dtype=np.int64)  # by _RIM_PIXELS and so on, and by brightness
    out = np.full((len(defects), len(NAMES)), np.nan)
    lines = np.ascontiguousarray(pixels).reshape(height, width, -1)
    _measure(lines, *Pieces.of([*beside, *defects]), len(beside or defects), marks, histograms, at_edge, out)
    return out


@kernel
def _measure(
    pixels: Array,
    boxes: Array,
    starts: Array,
    rectangles: Array,
    marked: int,
    memory: Array,
    histograms: Array,
    at_edge: Array,
    out: Array,
) -> None:
    """Measure the last regions, one for each row of `out`. The first `marked` regions are no background.

    A large one is counted in bands, whose marks fit in `memory`.
    """
    height, width, _ = pixels.shape
    for place in range(len(out)):
        own = len(boxes) - len(out) + place
        across = max(_LEAST_MARGIN, (boxes[own, RIGHT] - boxes[own, LEFT] + 3) // 4)
        down = max(_LEAST_MARGIN, (boxes[own, BOTTOM] - boxes[own, TOP] + 3) // 4)
        left, right = max(boxes[own, LEFT] - across, 0), min(boxes[own, RIGHT] + across, width)
        top, bottom = max(boxes[own, TOP] - down, 0), min(boxes[own, BOTTOM] + down, height)
        histograms.fill(0)
        at_edge.fill(0)
        columns = right - left
        step = len(memory) // columns - 1
        for start in range(top, bottom, step):
            rows = min(step + 1, bottom - start)  # with the next band's first, in which some pairs end
            marks = memory[: rows * columns].reshape(rows, columns)
            marks.fill(0)
            for other in range(marked):
                beside = boxes[other, LEFT] >= right or boxes[other, RIGHT] <= left
                if other != own and not beside and boxes[other, TOP] < start + rows and boxes[other, BOTTOM] > start:
                    _mark(marks, left, start, rectangles[starts[other] : starts[other + 1]], _OTHER, 0)
            _mark(marks, left, start, rectangles[starts[own] : starts[own + 1]], _OWN, 0)
            _mark(marks, left, start, rectangles[starts[own] : starts[own + 1]], _NEAR, _RIM_WIDTH)
            for row in range(1, rows):
                above, here = marks[row - 1], marks[row]
                for column in range(columns):
                    here[column] += above[column]
            _count(pixels[start:], left, min(step, rows), marks, histograms, at_edge)
        _summarise(histograms, out[place])
        _contrast(histograms, at_edge, out[place])


@kernel
def _mark(marks: Array, left: int, top: int, rectangles: Array, mark: int, margin: int) -> None:
    """Add `mark` along the top of each grown rectangle and take it off below, so that sums down the columns fill it."""
    rows, columns = marks.shape
    for place in range(len(rectangles)):
        first = max(rectangles[place, TOP] - margin - top, 0)
        stop = rectangles[place, BOTTOM] + margin - top
        if first >= rows or stop <= 0:
            continue
        start = max(rectangles[place, LEFT] - margin - left, 0)
        end = min(rectangles[place, RIGHT] + margin - left, columns)
        for column in range(start, end):
            marks[first, np.uint64(column)] += mark
        if stop < rows:
            for column in range(start, end):
                marks[stop, np.uint64(column)] -= mark


@kernel
def _count(lines: Array, left: int, rows: int, marks: Array, histograms: Array, at_edge: Array) -> None:
    """Add some rows to the HSV histograms of background and defect, and to that of the brightness in the rim.

    The pairs of pixels across the defect's edge, and their steps, are summed by the brightness on the outside.
    `lines` are whole lines of the image, in which the marks begin at `left`.
    """
    columns = marks.shape[1]
    last = lines.shape[2] - 1  # the last channel, which is 0 for a grey image
    for row in range(rows):
        next_row = min(row + 1, len(marks) - 1)
        for column in range(columns):
            mark = marks[row, column]
            zone = mark & _OWN
            if mark >= _OTHER and zone == _BACKGROUND:
                continue
            x = np.uint64(left + column)
            value = np.int64(lines[row, x, 0])
            if last:
                blue = value
                green = np.int64(lines[row, x, 1])
                red = np.int64(lines[row, x, 2])
                value = max(blue, green, red)
                chroma = value - min(blue, green, red)
                if chroma:
                    sixths = red - green + 4 * chroma
                    sixths = blue - red + 2 * chroma if value == green else sixths
                    sixths = green - blue + 6 * chroma if value == red else sixths
                    hue = np.int64(60 * sixths / chroma + 0.5)
                    histograms[zone, _HUE, np.uint64(hue if hue < 360 else hue - 360)] += 1
                    histograms[zone, _SATURATION, np.uint64(255 * chroma / value + 0.5)] += 1
            histograms[zone, _BRIGHTNESS, value] += 1
            if not mark:
                continue
            if zone == _BACKGROUND:
                at_edge[_RIM_PIXELS, value] += 1
            for down in range(2):  # the neighbour to the right, and the one below
                y = np.uint64(next_row if down else row)
                beside = column if down else min(column + 1, columns - 1)
                its_mark = marks[y, np.uint64(beside)]
                if its_mark & _OWN != zone and (zone == _BACKGROUND or its_mark < _OTHER):
                    x = np.uint64(left + beside)
                    its_value = np.int64(max(lines[y, x, 0], lines[y, x, last // 2], lines[y, x, last]))
                    outside = its_value if zone == _DEFECT else value
                    at_edge[_EDGE_PAIRS, outside] += 1
                    at_edge[_EDGE_STEPS, outside] += abs(value - its_value)


@kernel
def _summarise(histograms: Array, out: Array) -> None:
    """Turn the histograms into the values of `NAMES`, leaving NaN where there is no pixel to go by.

    Its steps stay in one function, since numba compiles a called kernel once alone and again inside its caller.
    """
    for zone in range(2):  # the pixels not counted under a saturation are grey
        for level in range(256):
            coloured = histograms[zone, _SATURATION, level] if level else 0
            histograms[zone, _SATURATION, 0] += histograms[zone, _BRIGHTNESS, level] - coloured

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
def _contrast(histograms: Array, at_edge: Array, out: Array) -> None:
    """Set the defect against the surface that it lies on: the background that is about as bright as its rim.

    Holes, and what lies beyond the part, are far from the rim's median and so have no say. At a corner they can be
    most of the rim: where that is black or white, and much of the rest is more like the defect, the rest counts.
    """
    background = histograms[_BACKGROUND, _BRIGHTNESS]
    rim = at_edge[_RIM_PIXELS]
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
        pairs += at_edge[_EDGE_PAIRS, level]
        steps += at_edge[_EDGE_STEPS, level]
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
