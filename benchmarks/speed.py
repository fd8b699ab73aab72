"""Every command's time and memory, through the command line and through Python, beside its floor or its peer."""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import polars as pl

import flawlens
from benchmarks import circles, inputs, studies
from benchmarks.timing import decode, flags, process, timed, yardstick
from flawlens.simulation import gaps

#: What an engineer would write in place of a command.
_CHART = """
import sys, numpy as np, pandas as pd, matplotlib.pyplot as plt
x = pd.read_csv(sys.argv[1])["x"]
centre, sigma = x[:50].mean(), x[:50].diff().abs().mean() / 1.128
z = pd.concat([pd.Series([centre]), x]).ewm(alpha=0.2, adjust=False).mean().to_numpy()[1:]
reach = 3 * sigma * np.sqrt(0.2 / 1.8 * (1 - 0.8 ** (2.0 * np.arange(1, len(z) + 1))))
points = pd.DataFrame({"statistic": z, "lower": centre - reach, "upper": centre + reach})
points.assign(alarm=abs(z - centre) > reach).to_csv(sys.argv[1] + ".out")
plt.plot(points)
plt.savefig(sys.argv[1] + ".png")
"""
_CALIBRATE = """
import sys, pandas as pd, matplotlib.pyplot as plt, statsmodels.formula.api as smf
fit = smf.ols("gap ~ left + middle + right + left:right", pd.read_csv(sys.argv[1])).fit()
plt.plot(fit.get_influence().resid_press, ".")
plt.savefig(sys.argv[1] + ".png")
"""


class Table:
    """Times jobs, and prints a row for each."""

    def __init__(self, data, scratch):
        self.data, self.scratch = data, scratch
        print("| Job | Command (s) | MB | Report (MB) | Python (s) | Beside (s) | Ratios |", "|---" * 7 + "|", sep="\n")

    def row(self, name, title, given, floor=None, peer=None, runs=3):
        """A floor is compared with the command and with a warm Python call, and a peer's script with the command."""
        out = self.scratch / f"out-{name}"
        given = given | {"out": out}
        if runs > 1:
            getattr(flawlens, name)(**given)
        seconds, peak = process(name, *flags(given), runs=runs)
        warm, beside = timed(lambda: getattr(flawlens, name)(**given), runs), "|"
        if floor:
            least = timed(floor[1], runs)
            beside = f"{floor[0]} {least:.2f} | {seconds / least:.1f}, {warm / least:.1f}"
        elif peer:
            theirs = timed(lambda: subprocess.run([sys.executable, "-c", peer, given["table"]], check=True), runs)
            beside = f"script {theirs:.2f} | {seconds / theirs:.2f}"
        page = f"{report.stat().st_size / 1e6:.1f}" if (report := out / "report.html").exists() else ""
        print(f"| `{name}`, {title} | {seconds:.2f} | {peak:.0f} | {page} | {warm:.2f} | {beside} |", flush=True)
        return seconds

    def images(self, name, title, given, runs=3):
        return self.row(name, title, given, ("decoding", lambda: decode(given["images"])), runs=runs)


def detector(table):
    tiles = table.data / "tiles"
    job = inputs.labelled(tiles) | {"metadata": tiles / "metadata.csv", "group": "tile", "confidence": 0.8}
    seconds = table.images("explain", "the tiles", job, 5)
    table.images("compare", "the tiles", job | {"candidate": tiles / "predictions-levelled.json"})
    folders = inputs.mask_folders(tiles, table.scratch / "masks")
    table.row(
        "explain", "the tiles as RGB PNG and masks", folders, ("decoding", lambda: decode(table.scratch / "masks"))
    )
    large = inputs.photos(table.scratch / "photos", 40)
    table.images("compare", "40 photos of 12 MP", large | {"candidate": large["predictions"]}, 1)
    for title, given, runs in (("the tiles", job, 3), ("40 photos of 12 MP", large, 1)):
        labels = {key: given[key] for key in ("images", "truth")}
        table.images("measure", title, labels, runs)
        floor = "decoding and encoding", lambda own=labels: decode(own["images"], lambda one: cv2.imencode(".png", one))
        table.row("prepare", title, labels | {"steps": "clahe"}, floor, runs=runs)
    table.row("reason", "366 rows", inputs.table(table.scratch / "table.csv", 366))
    table.row("demo", "240 parts", {}, runs=1)

    from pycocotools.coco import COCO

    from flawlens.labels.recognise import read_labels
    from flawlens.options import ReaderOptions

    cold = {"NUMBA_CACHE_DIR": str(table.scratch / "cold")}
    first = process("explain", *flags(job | {"out": table.scratch / "first"}), runs=1, **cold)[0]
    path, unit = inputs.coco(table.scratch / "large.json"), yardstick()
    with contextlib.redirect_stdout(io.StringIO()):
        ours, theirs = timed(lambda: read_labels(path, ReaderOptions()), 3), timed(lambda: COCO(path), 3)
    yield f"The yardstick takes {unit:.2f} s, so the tiles take {seconds / unit:.1f} of them."
    yield f"--help: {process('--help')[0]:.2f} s. The first explain, which compiles: {first:.1f} s."
    yield f"500,000 COCO annotations: {ours:.2f} s, pycocotools {theirs:.2f} s ({theirs / ours:.1f}x)."


def classifier(table):
    from flawlens.models.session import session

    welds = table.data / "welds"
    model = {
        "model": welds / "mobilenet.onnx",
        "classes": "OK,NOK",
        "mean": "0.485,0.456,0.406",
        "std": "0.229,0.224,0.225",
    }
    plain = session(model["model"].read_bytes())

    def floor(source):
        def infer(pixels):
            small = np.atleast_3d(cv2.resize(pixels, (128, 128))).transpose(2, 0, 1)
            plain.run(None, {"image": np.ascontiguousarray(np.broadcast_to(small, (1, 3, 128, 128)), np.float32)})

        return "plain inference", lambda: decode(source, infer)

    known = {"images": welds / "images", "metadata": welds / "metadata.csv", "group": "radiograph"}
    many, video = (
        inputs.linked(welds / "images", table.scratch / "welds", 10),
        table.data / "video/bottle-detection.mp4",
    )
    table.row("audit", "981 welds with masks", model | known | {"masks": welds / "masks"}, floor(known["images"]))
    table.row("audit", "9,810 welds", model | {"images": many}, floor(many), runs=1)
    table.row("train", "981 welds, `--model`", model | known | {"unseen": "all"}, floor(known["images"]), runs=1)
    inspector = {"model": table.scratch / "out-train/inspector.onnx"}
    for title, source, runs in (
        ("981 welds", known["images"], 3),
        ("9,810 welds", many, 1),
        ("1,189 frames", video, 1),
    ):
        table.row("predict", title, inspector | {"images": source}, floor(source), runs=runs)
    return []


def process_data(table):
    data, scratch, rng = table.data, table.scratch, np.random.default_rng(0)
    windows = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(data.glob("pipeline/images/*"))]
    (scratch / "windows").mkdir()
    for at in range(2500):
        pixels = np.roll(windows[at % len(windows)], rng.integers(64), axis=1) + rng.normal(0, 1, (64, 64))
        cv2.imwrite(str(scratch / f"windows/{at}.png"), pixels.clip(0, 255).astype(np.uint8))
    table.images("explore", "2,500 images of 64 px", {"images": scratch / "windows"})
    table.images("explore", "the tiles", {"images": data / "tiles/images", "metadata": data / "tiles/metadata.csv"})
    table.images("explore", "1,189 frames", {"images": data / "video/bottle-detection.mp4"}, 1)
    washers = {"images": data / "washers/images"}
    table.images("explore", "45 washers of 3 MP", washers)
    table.images("explore", "40 photos of 12 MP", {"images": inputs.photos(scratch / "shots", 40)["images"]}, 1)
    studies.table(0, 100_000).write_csv(scratch / "large.csv")
    table.row("explore", "100,000 rows", {"images": scratch / "large.csv"}, runs=1)

    (scratch / "washers.toml").write_text(circles.WASHER_SPEC)
    table.images("gauge", "45 washers, two circles each", washers | {"spec": scratch / "washers.toml"})
    gaps.produce(scratch / "doors")
    doors = {"images": scratch / "doors/images", "spec": scratch / "doors/gauge.toml", "uncalibrated": True}
    table.images("gauge", "80 doors, 3 cameras", doors)
    table.images("gauge", "800 doors", doors | {"images": inputs.linked(doors["images"], scratch / "line", 10)}, 1)
    for rows in (200, 1_000_000):
        pl.DataFrame({"x": rng.normal(4, 0.1, rows).round(4)}).write_csv(scratch / "x.csv")
        table.row("chart", f"{rows:,} rows", {"table": scratch / "x.csv", "column": "x", "baseline": 50}, peer=_CHART)
    for rows in (25, 100_000):
        x = rng.uniform(8, 40, (rows, 3))
        gap = x @ [0.1, 0.05, 0.07] + rng.normal(0, 0.01, rows)
        pl.DataFrame(x, ["left", "middle", "right"]).with_columns(gap=gap).write_csv(scratch / "x.csv")
        table.row("calibrate", f"{rows:,} rows", {"table": scratch / "x.csv", "reference": "gap"}, peer=_CALIBRATE)
    return []


def scale(table):
    """The main job at 10 and 100 times its size."""
    for copies in (10, 100):
        job = inputs.tiles(table.data / "tiles", table.scratch / f"tiles{copies}", copies)
        table.images("explain", f"{631 * copies:,} tiles", job | {"group": "tile"}, 1)
    table.images("explain", "63,100 tiles, groups inferred", job, 1)
    return []


def reach(table):
    table.images("explain", "300 photos of 12 MP, 50 defects each", inputs.photos(table.scratch / "large", 300), 1)
    for rows in (10_000, 100_000):
        table.row("reason", f"{rows:,} rows x 50", inputs.table(table.scratch / "table.csv", rows), runs=1)
    return []


def main():
    parts = {part.__name__: part for part in (detector, classifier, process_data, scale, reach)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = Table(given.data, Path(scratch))
        print("", *[line for name in given.parts for line in parts[name](table)], sep="\n")


if __name__ == "__main__":
    main()
