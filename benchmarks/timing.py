"""Clocks, and the floors that no command can go under."""

import os
import statistics
import subprocess
import sys
import time

import cv2
import numpy as np

from flawlens.imaging import image_files, videos
from flawlens.runtime.parallel import each

_METER = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def times(work, runs):
    for _ in range(runs):
        start = time.perf_counter()
        work()
        yield time.perf_counter() - start


def timed(work, runs):
    return statistics.median(times(work, runs))


def fastest(work, runs):
    return min(times(work, runs))


def process(*words, runs=3, **environment):
    """The median seconds and the most megabytes of a whole command. A small parent keeps ours out of the count."""
    command = [sys.executable, "-c", _METER, sys.executable, "-m", "flawlens", *map(str, words)]
    taken = [subprocess.check_output(command, env=os.environ | environment).split() for _ in range(runs)]
    seconds, peaks = np.array(taken, dtype=float).T
    return float(np.median(seconds)), peaks.max() / 1024


def flags(given):
    """A function's arguments as a command line."""
    pairs = ((f"--{key.replace('_', '-')}", value) for key, value in given.items())
    return [word for pair in pairs for word in pair[: 1 if pair[1] is True else 2]]


def decode(source, then=lambda pixels: None):
    """Decode every image of a folder on all cores, or every frame of a video, and do no more than `then`."""
    if source.is_file():
        for _ in each(then, (pixels for _, pixels in videos.frames(videos.video(source))), None):
            pass
        return

    def one(name):
        then(cv2.imdecode(np.fromfile(source / name, np.uint8), cv2.IMREAD_ANYCOLOR))

    list(each(one, image_files.files(source), None))


def yardstick():
    """800 random trees on 460 x 38 values. The published implementation takes 64 of these for the tiles."""
    from sklearn.tree import DecisionTreeClassifier

    rng = np.random.default_rng(0)
    values, labels = rng.random((460, 38)), rng.random(460) < 0.25
    return timed(
        lambda: [DecisionTreeClassifier(splitter="random", max_features=1).fit(values, labels) for _ in range(800)], 5
    )
