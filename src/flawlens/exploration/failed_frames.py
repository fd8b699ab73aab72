"""Frames in which the camera failed: blank ones, and repeats of an old picture."""

import numpy as np

from flawlens.runtime.arrays import Array

# In grey levels:
_BLACK = 12
_LIT = 40
_WHITE = 250
_FLAT = 0.25  # the contrast of a frame of one grey
_VARIED = 2  # that of a frame which shows something
_QUIET = 0.25  # the mean change between frames in a pause
_MOVING = 0.5  # the least usual change against which a freeze can be seen

_ENOUGH_FRAMES = 5  # to show what a sound one is like
_STILL = 0.1  # of the usual change between frames
_SHORTEST_FREEZE = 3  # frames
_COMMON = 0.3  # the share from which repeats may be the rule


def blank(brightness: Array, contrast: Array) -> Array:
    """Frames that show nothing, in a set whose other frames do: black, white or of one grey."""
    if not brightness.any():
        return np.ones(len(brightness), dtype=bool)
    # The best tenth of the frames, or the best few of many, stand for the sound ones.
    sound = max(0.9, 1 - (_ENOUGH_FRAMES - 1) / max(len(brightness) - 1, 1))
    light = np.quantile(brightness, sound)
    black = (brightness < min(_BLACK, 0.15 * light)) & (contrast < _BLACK / 2) & (light >= _LIT)
    white = (brightness > _WHITE) & (contrast < _BLACK) & (np.median(brightness) < 0.8 * _WHITE)
    flat = (contrast < _FLAT) & (np.quantile(contrast, sound) >= _VARIED)
    return np.asarray(black | white | flat)


def frozen(digests: Array, probes: Array, compressed: bool) -> Array:
    """Frames that repeat the one before, where that is not the rule. `probes` are some pixels of each."""
    if compressed and len(digests) > _SHORTEST_FREEZE:
        repeats = _still_runs(probes)
    else:
        repeats = np.r_[False, digests[1:] == digests[:-1]]
    return np.zeros_like(repeats) if _are_the_rule(repeats, probes) else repeats


def _still_runs(probes: Array) -> Array:
    """In compressed video a repeat is not exact, and a still scene gives short ones, so it takes a run of frames."""
    differences = np.maximum(probes[1:], probes[:-1]) - np.minimum(probes[1:], probes[:-1])  # they are unsigned
    change = differences.mean(axis=1)
    usual = np.quantile(_without_longest_pause(change), 0.3)
    still = np.r_[False, change < _STILL * usual] & (usual >= _MOVING)
    window = np.ones(_SHORTEST_FREEZE)
    run_starts = np.convolve(still, window, "valid") == _SHORTEST_FREEZE
    return np.convolve(run_starts, window) > 0


def _without_longest_pause(change: Array) -> Array:
    """The changes between frames outside the longest time with none. A key frame alone does not end that time."""
    moving = np.r_[True, change >= _QUIET, True]
    keeps_moving = moving[1:-1] & (moving[:-2] | moving[2:])
    ends = np.r_[-1, np.flatnonzero(keeps_moving), len(change)]
    longest = np.diff(ends).argmax()
    rest: Array = np.r_[change[: ends[longest] + 1], change[ends[longest + 1] :]]
    return rest if len(rest) >= _ENOUGH_FRAMES else change


def _are_the_rule(repeats: Array, probes: Array) -> bool:
    """Many repeats are the rule if many pictures have them, or if the pictures have no noise, as drawn ones."""
    if repeats.mean() < _COMMON:
        return False
    originals = np.flatnonzero(repeats[1:] & ~repeats[:-1])
    if len(originals) > max(1, _COMMON * np.sum(~repeats)) or not len(originals):
        return True
    unlike_neighbour = np.mean(probes[originals, 1:] != probes[originals, :-1])
    return bool(unlike_neighbour <= 0.5)
