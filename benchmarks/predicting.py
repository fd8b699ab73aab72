"""`predict` against plain inference, and against Ultralytics' predict where that is installed.

    python -m benchmarks.predicting ../shared/data [--cpu]

Plain inference decodes each file, scales it and runs the graph, and does nothing with the answer. It is timed with
the images side by side and with each spread over the cores, and the faster counts. `--cpu` gives CPU times instead.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from flawlens.runtime.parallel import each, threads

IMAGENET = {"mean": "0.485,0.456,0.406", "std": "0.229,0.224,0.225"}
RUNS = 3


def plain(model, folder, side_by_side=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if side_by_side else threads(None)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name

    def one(path):
        session.run(None, {name: cv2.dnn.blobFromImage(cv2.imread(path), 1 / 255, swapRB=True)})

    list(each(one, sorted(Path(folder).iterdir()), None if side_by_side else 1))


def ultralytics(model, folder):
    from ultralytics import YOLO

    for _ in YOLO(model, task="detect").predict(folder, conf=0.01, verbose=False, stream=True):
        pass


def clock():
    return sum(os.times()[:4]) if "--cpu" in sys.argv else time.perf_counter()


def fastest(work, *arguments, **named):
    taken = []
    for _ in range(RUNS):
        start = clock()
        work(*arguments, **named)
        taken.append(clock() - start)
    return min(taken)


def process(*words):
    subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def own_process(function, *arguments):
    process("-c", f"from benchmarks.predicting import {function}; {function}(*{list(map(str, arguments))})")


def report(title, model, folder, scratch, **options):
    import flawlens
    from benchmarks.timing import flags

    floor = min(fastest(plain, model, folder, side_by_side) for side_by_side in (True, False))
    ours = fastest(flawlens.predict, model, folder, out=scratch / title, **options)
    print(f"{title}, in Python: predict {ours:.2f} s, plain {floor:.2f} s, ratio {ours / floor:.2f}")
    floor = fastest(own_process, "plain", model, folder)
    whole = fastest(process, "-m", "flawlens", "predict", model, folder, "--out", scratch / title, *flags(options))
    print(f"{title}, as a process: predict {whole:.2f} s, plain {floor:.2f} s, ratio {whole / floor:.2f}")
    if not options and importlib.util.find_spec("ultralytics"):
        theirs, their_process = fastest(ultralytics, model, folder), fastest(own_process, "ultralytics", model, folder)
        print(f"{title}, Ultralytics: {theirs:.2f} s in Python ({theirs / ours:.1f}x)", end=", ")
        print(f"{their_process:.2f} s as a process ({their_process / whole:.1f}x)")


def main(data):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        report("pcb", data / "pcb/detector.onnx", data / "pcb/images/val", scratch)
        unseen = scratch / "unseen"
        unseen.mkdir()
        for file in np.loadtxt(data / "tiles/segmenter-unseen.txt", dtype=str)[::2]:
            (unseen / file).write_bytes((data / "tiles/images" / file).read_bytes())
        classes = "background,blowhole,break,crack,fray,uneven"
        report("tiles", data / "tiles/segmenter.onnx", unseen, scratch, classes=classes, **IMAGENET)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
