"""Slow, obvious twins of the compiled kernels, written from the formulas."""

import math
import statistics
from collections import Counter
from fractions import Fraction
from itertools import groupby

import numpy as np

# Masks


def run_lengths(mask):
    """Down the columns, beginning with a run of zeros."""
    flat = mask.T.ravel().tolist()
    return [0] * flat[0] + [len(list(run)) for _, run in groupby(flat)]


def from_run_lengths(counts, height, width):
    """The whole frame, or None if the counts describe no mask."""
    if any(count < 0 for count in counts) or sum(counts) != height * width:
        return None
    flat = [at % 2 for at, count in enumerate(counts) for _ in range(count)]
    return np.array(flat, dtype=np.uint8).reshape(width, height).T


def expand(text):
    """COCO's compressed counts as a list, or None if the text is none."""
    counts = []
    digits = []
    for letter in text:
        if not 48 <= ord(letter) < 112:
            return None
        more, digit = divmod(ord(letter) - 48, 32)
        digits.append(digit)
        if not more:
            value = sum(group * 32**at for at, group in enumerate(digits)) - (digit >= 16) * 32 ** len(digits)
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            digits = []
    return None if digits else counts


def frame(patch, width, height):
    """A patch inside its whole image."""
    whole = np.zeros((height, width), dtype=np.uint8)
    for row, column in np.argwhere(patch.mask):
        whole[patch.y + row, patch.x + column] = 1
    return whole


# Colour


def _nearest_whole(value):
    return math.floor(value + Fraction(1, 2))


def hsv(blue, green, red):
    """Hue 0-359 (None if grey), saturation and brightness 0-255."""
    top = max(red, green, blue)
    chroma = top - min(red, green, blue)
    if not chroma:
        return None, 0, top
    if top == red:
        hue = Fraction(60 * (green - blue), chroma)
    elif top == green:
        hue = 120 + Fraction(60 * (blue - red), chroma)
    else:
        hue = 240 + Fraction(60 * (red - green), chroma)
    saturation = Fraction(255 * chroma, top)
    return _nearest_whole(hue) % 360, _nearest_whole(saturation), top


def _channel(values, circular):
    if not values:
        return dict.fromkeys(("mean", "mode", "unique", "range"), math.nan)
    mean = statistics.mean(values)
    spread = max(values) - min(values)
    if circular:
        pull = np.exp(1j * np.radians(values)).mean()
        mean = round(math.degrees(np.angle(pull)), 8) % 360 if abs(pull) > 1e-9 else math.nan
        spread = max(min(abs(a - b), 360 - abs(a - b)) for a in set(values) for b in set(values))
    return {"mean": mean, "mode": min(statistics.multimode(values)), "unique": len(set(values)), "range": spread}


def colour(pixels, mask, others):
    """Every colour and contrast value. `mask` and `others`, the other defects, are as large as the image."""
    pixels = pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
    defect = {(y, x) for y, x in np.argwhere(mask).tolist()}
    sides = []
    for along, limit in zip(zip(*defect, strict=True), mask.shape, strict=True):
        margin = max(5, math.ceil(0.25 * (max(along) - min(along) + 1)))
        sides.append(range(max(0, min(along) - margin), min(limit, max(along) + margin + 1)))
    background = {(y, x) for y in sides[0] for x in sides[1] if not mask[y, x] and not others[y, x]}
    tone = {place: hsv(*pixels[place].tolist()) for place in defect | background}
    out = {}
    for at, name in enumerate(("hue", "saturation", "brightness")):
        own, around = ([tone[p][at] for p in zone if tone[p][at] is not None] for zone in (defect, background))
        for prefix, values in (("", own), ("background_", around)):
            out |= {f"{prefix}{name}_{key}": value for key, value in _channel(values, name == "hue").items()}
        out[f"{name}_difference"] = math.nan
        if own and around:
            first, second = Counter(own), Counter(around)
            gaps = [abs(first[level] / len(own) - second[level] / len(around)) for level in first | second]
            out[f"{name}_difference"] = sum(gaps) / 2
    return out | _against_the_surface(tone, mask, defect, background, out)


def _against_the_surface(tone, mask, defect, background, out):
    """The values that set a defect against what it lies on. `out` holds its colour values."""
    rim = [tone[y, x][2] for y, x in background if mask[max(y - 5, 0) : y + 6, max(x - 5, 0) : x + 6].any()]
    median = statistics.median_low(rim or [math.nan])
    nearer = [value for value in rim if abs(value - out["brightness_mean"]) < abs(value - median)]
    if (median <= 32 or median >= 240) and len(nearer) >= 0.3 * len(rim):
        rim = nearer
        median = statistics.median_low(nearer)
    reach = max(16, 5 * statistics.median_low([abs(value - median) for value in rim] or [0]))
    surface = {place: tone[place][2] for place in background if abs(tone[place][2] - median) <= reach}
    steps = [
        abs(tone[y, x][2] - surface[beside])
        for y, x in defect
        for beside in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1))
        if beside in surface
    ]
    contrast = out["brightness_mean"] - statistics.mean(surface.values() or [math.nan])
    return {
        "contrast": contrast,
        "contrast_magnitude": abs(contrast),
        "contrast_to_noise": abs(contrast) / max(1, statistics.pstdev(surface.values() or [0])),
        "sharpness": statistics.mean(steps) if steps else math.nan,
        "clipped_share": statistics.mean(value in (0, 255) for _, _, value in tone.values()),
        **{f"{side}hue_from_red": (out[f"{side}hue_mean"] + 180) % 360 - 180 for side in ("", "background_")},
    }


# Shape and place


def _around(points):
    """Each corner as a complex number, between the one before and the one after."""
    ring = [complex(x, y) for x, y in points]
    return list(zip(ring[-1:] + ring[:-1], ring, ring[1:] + ring[:1], strict=True))


def _from_segment(start, point, end):
    if start == end or not 0 < ((point - start) / (end - start)).real < 1:
        return min(abs(point - start), abs(point - end))
    return abs(((point - start) / (end - start)).imag) * abs(end - start)


def _tip(a, b, c, d):
    """How much of a tolerance it takes to replace the edge from b to c by the meeting of its sides, and where."""
    sides = np.array([[(b - a).real, (d - c).real], [(b - a).imag, (d - c).imag]])
    reach = np.linalg.solve(sides, [(c - b).real, (c - b).imag])
    if reach.min() <= 0:
        return math.inf, None
    tip = b + reach[0] * (b - a)
    heights = [abs(((q - p) / (r - p)).imag) * abs(r - p) for p, q, r in ((b, tip, c), (tip, c, b), (c, b, tip))]
    return max(min(heights) / 2, heights[0] / 6), (tip.real, tip.imag)


def prune(points, tolerance):
    points = [tuple(point) for point in points]
    while len(points) > 3:
        ring = _around(points)
        heights = [round(_from_segment(*corner), 9) for corner in ring]
        if min(heights) < tolerance:
            del points[heights.index(min(heights))]
            continue
        tips = [_tip(*corner, ring[(at + 1) % len(ring)][2]) for at, corner in enumerate(ring)]
        at = min(range(len(tips)), key=lambda at: round(tips[at][0], 9))
        if tips[at][0] >= tolerance:
            break
        points[at] = tips[at][1]
        del points[(at + 1) % len(points)]
    return points


def corners(points):
    """Table I's statistics of a polygon."""
    ring = _around(points)
    turns = [math.degrees(np.angle((after - at) / (at - before))) for before, at, after in ring]
    angles = [max(1, 180 - abs(turn)) for turn in turns]
    whole = [_nearest_whole(angle) for angle in angles]
    lengths = [sorted((abs(at - before), abs(after - at))) for before, at, after in ring]
    followed = statistics.mean((turn > 0) == (turns[at - 1] > 0) for at, turn in enumerate(turns))
    return {
        "edge_count": len(ring),
        "angle_mean": statistics.mean(angles),
        "angle_mode": min(statistics.multimode(whole)),
        "edge_ratio": statistics.mean(short / long for short, long in lengths),
        "followed_turns": followed,
        "small_turns": statistics.mean(angle < 90 for angle in whole),
        "reversed_turns": 1 - followed,
    }


def nearest(masks):
    """For each mask, the least distance from one of its pixels to a pixel of another."""
    places = [np.argwhere(mask) for mask in masks]
    return [
        min(np.linalg.norm(own[:, None] - other, axis=-1).min() for other in places if other is not own)
        for own in places
    ]


# Matching


def assign(overlaps, crowd, scores, iou):
    """Each matched prediction's defect, or "crowd". `overlaps` maps (defect, prediction) to their IoU."""
    result = {}
    enough = {pair: value for pair, value in overlaps.items() if value >= iou}
    turns = [None] * len(enough) if scores is None else sorted(range(len(scores)), key=lambda p: -scores[p])
    for turn in turns:
        free = [
            (not crowd[t], value, t, -p)
            for (t, p), value in enough.items()
            if p not in result and t not in result.values() and turn in (None, p)
        ]
        if free:
            single, _, t, p = max(free)
            result[-p] = t if single else "crowd"
    return result


# The forest


def node(n1, n0, tc1, tc0, n):
    """DS, TS, U, IDX and DIR, from equations 6-9 and Table II."""
    fc1 = n1 - tc1
    fc0 = n0 - tc0
    ds = (abs(Fraction(tc1 - fc1, n1)) + abs(Fraction(tc0 - fc0, n0))) / 2
    ts = abs(Fraction(tc1, n1) - Fraction(tc0, n0))
    degree = [0, 0.1, 0.2, 0.3, 0.5][(ts > 0) + (ts >= 0.25) + (ts >= 0.5) + (ts == 1)]
    status = 0
    if 0 in (tc1, tc0):
        status = 0.5
    elif tc1 == fc1 or tc0 == fc0:
        status = 0.2
    lead = Fraction(tc1, tc1 + tc0) - Fraction(fc1, fc1 + fc0)
    u = (n1 + n0) / n
    return float(ds), float(ts), u, u * ((1 + ds) * ts + degree + status), (lead > 0) - (lead < 0)


def forest(columns, outcome, trained, trees, seed, max_depth=None, min_split=2, min_leaf=1):
    """Every node as (column, threshold, IDX, DIR), and each tree's answer for every row."""
    random = np.random.RandomState(seed)
    order = list(range(len(columns)))
    nodes = []
    answers = np.zeros((trees, len(outcome)), dtype=bool)

    def choose(rows):
        for tried in range(len(order)):
            pick = tried + int(random.random_sample() * (len(order) - tried))
            order[tried], order[pick] = order[pick], order[tried]
            values = columns[order[tried]][rows]
            if len(np.unique(values)) > 1:  # the nulls count as one more value
                return order[tried], random.uniform(np.nanmin(values), np.nanmax(values))
        return None

    def grow(reached, depth, answer):
        rows = reached & trained
        n1 = int((rows & outcome).sum())
        n0 = int((rows & ~outcome).sum())
        may_split = n1 and n0 and depth != max_depth and n1 + n0 >= max(min_split, 2 * min_leaf)
        split = choose(rows) if may_split else None
        if split:
            column, threshold = split
            true = columns[column] <= threshold
            tc1 = int((rows & true & outcome).sum())
            tc0 = int((rows & true & ~outcome).sum())
            if min_leaf <= tc1 + tc0 <= n1 + n0 - min_leaf:
                nodes.append((*split, *node(n1, n0, tc1, tc0, int(trained.sum()))[3:]))
                grow(reached & true, depth + 1, answer)
                grow(reached & ~true, depth + 1, answer)
                return
        answer[reached] = n1 > n0

    for answer in answers:
        grow(np.ones(len(outcome), dtype=bool), 0, answer)
    return nodes, answers


def learning_score(answers, outcome):
    """Equation 11."""
    return np.mean([(answer[outcome].mean() + (~answer[~outcome]).mean()) / 2 for answer in answers])


def effective_range(values, nodes):
    """DER, from the nodes of one column."""
    levels = sorted(set(values[~np.isnan(values)].tolist()))
    vote = [sum(idx * (side if x <= t else -side) for _, t, idx, side in nodes) for x in levels]
    if max(vote) <= 1e-9:
        return None
    first = last = vote.index(max(vote))
    while first > 0 and vote[first - 1] > 1e-9:
        first -= 1
    while last + 1 < len(levels) and vote[last + 1] > 1e-9:
        last += 1
    return levels[first], levels[last]


# Rules


def likelihood_ratio(inside, outcome):
    """The one-sided binomial log likelihood ratio of the rows `inside`."""

    def fit(rows):
        events = float(rows.sum())
        return sum(count * math.log(count / len(rows)) for count in (events, len(rows) - events) if count > 0)

    if inside.all() or not inside.any() or outcome[inside].mean() <= outcome[~inside].mean():
        return 0.0
    return fit(outcome[inside]) + fit(outcome[~inside]) - fit(outcome)


# Shuffles


def deal(outcome, shuffler, shuffles, seed):
    """Each group takes a peer's outcomes, with its units turned and then the rows of each unit."""
    random = np.random.RandomState(seed)
    members = shuffler.members.tolist()
    units = np.split(np.arange(len(outcome)), shuffler.unit_starts[1:-1])
    groups = [units[a:b] for a, b in zip(shuffler.group_starts[:-1], shuffler.group_starts[1:], strict=True)]
    peers = [members[a:b] for a, b in zip(shuffler.peer_starts[:-1], shuffler.peer_starts[1:], strict=True)]
    decks = [list(ring) for ring in peers]
    out = np.zeros((shuffles, len(outcome)), dtype=int)
    for row in out:
        for ring, deck in zip(peers, decks, strict=True):
            turned = np.roll(ring, -int(random.random_sample() * len(ring)))
            for at, taker in enumerate(ring):
                if not shuffler.keep_order:
                    pick = at + int(random.random_sample() * (len(ring) - at))
                    deck[at], deck[pick] = deck[pick], deck[at]
                given = groups[turned[at] if shuffler.keep_order else deck[at]]
                turn = int(random.random_sample() * 2**40) if sum(map(len, given)) > 1 else 0
                for place, unit in enumerate(groups[taker]):
                    source = outcome[given[(place + turn) % len(given)]]
                    row[unit] = np.resize(np.roll(source, -(turn // len(given) % len(source))), len(unit))
    return out
