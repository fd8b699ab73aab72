"""The gauge on circles: generated ones with burrs and dust, drawn with none of flawlens's code, and real washers."""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import polars as pl

import flawlens
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table

WASHERS = Path(__file__).parents[2] / "shared/data/washers"
WASHER_SPEC = """
mm_per_pixel = 0.0174

[locations.outer]
circle = 1360
measure = ["diameter", "roundness"]

[locations.bore]
circle = 1095
measure = ["diameter", "roundness"]

[locations.both]
between = ["outer", "bore"]
measure = "concentricity"
"""
FINE = 4


def photograph(rng, depth, size, *, blur=1.0, noise=2.0, levels=(210, 40)):
    """`depth(x, y)` is how far a point lies inside the part. It is drawn on a finer grid, blurred and binned."""
    y, x = ((np.arange(FINE * side, dtype=np.float32) + 0.5) / FINE for side in size)
    cover = np.clip(depth(x[None, :], y[:, None]) * FINE + 0.5, 0, 1).astype(np.float32)
    cover = cv2.resize(cv2.GaussianBlur(cover, (0, 0), blur * FINE), size[::-1], interpolation=cv2.INTER_AREA)
    ground, part = levels
    return np.clip(np.rint(ground + (part - ground) * cover + rng.normal(0, noise, size)), 0, 255).astype(np.uint8)


def disc(centre, diameter):
    return lambda x, y: np.float32(diameter / 2) - np.hypot(x - np.float32(centre[0]), y - np.float32(centre[1]))


def soiled(rng, centre, diameter, size, burrs=5, specks=12):
    """A disc with burrs of 1 to 4 px on its edge, and specks of dust anywhere."""
    angles = rng.uniform(0, 2 * np.pi, burrs)
    on_edge = centre + diameter / 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    places = np.vstack([on_edge, rng.uniform(0, size[::-1], (specks, 2))])
    blobs = [(place, rng.uniform(1, 4)) for place in places]

    def depth(x, y):
        whole = disc(centre, diameter)(x, y)
        for place, radius in blobs:
            columns, rows = (slice(max(0, int(FINE * (at - 6))), int(FINE * (at + 6))) for at in place)
            whole[rows, columns] = np.maximum(whole[rows, columns], disc(place, 2 * radius)(x[:, columns], y[rows]))
        return whole

    return depth


def errors(count, nominal, seed, *, jpeg=None, **looks):
    """Reading less truth, through the whole command, for discs within 10% of the size that it is told."""
    rng = np.random.default_rng(seed)
    size = (round(1.2 * nominal) + 50, round(1.2 * nominal) + 70)
    diameters = nominal * rng.uniform(0.9, 1.1, count)
    images = {}
    for part, diameter in enumerate(diameters):
        centre = np.divide(size[::-1], 2) + rng.uniform(-12, 12, 2)
        depth = soiled(rng, centre, diameter, size, burrs=min(5, nominal // 30))
        pixels = photograph(rng, depth, size, blur=rng.uniform(0.7, 1.5), **looks)
        if jpeg:
            pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, jpeg])[1], 0)
        images[str(part)] = pixels
    return flawlens.gauge(images, circle=nominal).measurements["pixels"].to_numpy() - diameters


def generated(count):
    rows = {
        "30 px": errors(count, 30, 1),
        "100 px": errors(count, 100, 2),
        "300 px": errors(count, 300, 3),
        "100 px, bright on dark": errors(count, 100, 4, levels=(30, 190)),
        "100 px, JPEG of quality 75": errors(count, 100, 5, jpeg=75),
        "100 px, contrast 60, noise 4": errors(count, 100, 6, levels=(120, 60), noise=4),
    }
    print(f"{count} discs{'':24}   RMS     mean    worst  unread")
    for name, miss in rows.items():
        figures = np.sqrt(np.nanmean(miss**2)), np.nanmean(miss), np.nanmax(np.abs(miss))
        print(f"{name:32}", *(f"{figure:7.4f} " for figure in figures), np.isnan(miss).sum())


def washer_figures(scratch):
    """By measurement: how many were read, the deviation of the error against the CMM in µm, and the correlation."""
    (scratch / "washers.toml").write_text(WASHER_SPEC)
    table = flawlens.gauge(WASHERS / "images", spec=scratch / "washers.toml").measurements
    sheet = read_table(WASHERS / "cmm.xlsx", ReaderOptions()).frame.rows()
    columns = {"diameter_outer": 5, "diameter_bore": 1, "roundness_outer": 8, "roundness_bore": 4}
    figures = {}
    for name, column in (columns | {"concentricity_both": 9}).items():
        pairs = pl.DataFrame({"cmm": [row[column] for row in sheet], "ours": table.filter(measurement=name)["value"]})
        cmm, ours = pairs.drop_nulls().to_numpy().T
        figures[name] = (
            len(ours),
            1000 * np.std(ours - cmm, ddof=1),
            np.corrcoef(ours, cmm)[0, 1],
            ours.mean() / cmm.mean(),
        )
    return figures


def washers(scratch):
    print("\nWashers               read   error (µm)   correlation   mean over the CMM's")
    for name, (read, error, correlation, ratio) in washer_figures(scratch).items():
        print(f"{name:22}{read:4}{error:10.2f}{correlation:14.3f}{ratio:14.4f}")
    cv2.setNumThreads(1)
    images = {path.name: cv2.imread(str(path), 0) for path in sorted((WASHERS / "images").iterdir())}
    for name, options in {"--circle 1360": {"circle": 1360}, "the spec": {"spec": scratch / "washers.toml"}}.items():
        start = time.process_time()
        flawlens.gauge(images, workers=1, **options)
        print(f"{name}: {1000 * (time.process_time() - start) / len(images):.1f} ms an image beyond decoding")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--discs", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.discs:
        generated(arguments.discs)
    if WASHERS.exists():
        with tempfile.TemporaryDirectory() as folder:
            washers(Path(folder))
