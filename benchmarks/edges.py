"""What the gauge makes of edges that are no blurred step: chamfers, and single edges that a camera has shaped."""

import cv2
import numpy as np
from scipy.signal import fftconvolve

import flawlens

SIDE = 110
FINE = 20  # samples of an edge's profile in a pixel
SHAPES = {"gap": (24, {"box": (20, 25, 70, 60)}), "circle": (70, {"circle": 70})}
_PLACES = np.arange(-80 * FINE, 80 * FINE + 1) / FINE


def _blurred(cover, spread):
    return fftconvolve(np.pad(cover, len(spread) // 2, "edge"), spread / spread.sum(), "valid")


def photograph(rng, shape, steps, blur, spread=None, camera=lambda levels: levels):
    """A dark gap or disc whose edge falls by each share of `steps` at that many pixels from where it belongs."""
    near = _PLACES[np.abs(_PLACES) < 12]
    cover = sum(share * np.clip((place - _PLACES) * FINE + 0.5, 0, 1) for place, share in steps.items())
    cover = _blurred(cover, np.exp(-0.5 * near**2 / (blur**2 + 1 / 12)))
    if spread:
        cover = _blurred(cover, spread(near))
    y, x = np.indices((SIDE, SIDE)) - SIDE / 2 + rng.random((2, 1, 1))
    out = np.hypot(x, y) if shape == "circle" else np.abs(x + rng.uniform(-0.01, 0.01) * y)
    levels = camera(190 - 150 * np.interp(out - SHAPES[shape][0] / 2, _PLACES, cover))
    return np.clip(np.rint(levels + rng.normal(0, 2, levels.shape)), 0, 255).astype(np.uint8)


def edge_errors(shape, images):
    """How far outside its place each image's edge is read; NaN where it is not."""
    size, options = SHAPES[shape]
    # Each is gauged alone, since an image that is refused cannot be the reference of the others.
    read = [flawlens.gauge({"a": one}, workers=1, **options).measurements["pixels"][0] for one in images]
    return (np.array(read, dtype=float) - size) / 2


def _cell(errors):
    read = errors[~np.isnan(errors)]
    return f"{len(read)} ({np.abs(read).max():.2f})" if len(read) else "0"


def chamfers(rng):
    shares, widths = (0.15, 0.25, 0.35, 0.5), (1, 1.5, 2, 2.5, 3, 4, 5, 7)
    print(f"| Of {len(shares)} chamfers: read (worst error) | {' | '.join(f'{width} px' for width in widths)} |")
    for shape in SHAPES:
        for blur in (0.5, 1.0):
            cells = []
            for width in widths:
                images = [photograph(rng, shape, {0: 1 - share, width: share}, blur) for share in shares]
                errors = edge_errors(shape, images)
                cells.append(_cell(np.fmin(np.abs(errors), np.abs(errors - width))))
            print(f"| {shape}, blur {blur} | {' | '.join(cells)} |")


def _jpeg(levels):
    return cv2.imdecode(cv2.imencode(".jpg", levels.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 0)


CAMERAS = {
    "defocus": {"spread": lambda x: np.sqrt(np.maximum(9 - x**2, 0))},
    "motion": {"spread": lambda x: 1.0 * (np.abs(x) <= 2.5)},
    "stray light": {"spread": lambda x: 1 / (1 + x**2)},
    "gamma": {"camera": lambda levels: 230 * ((levels - 38) / 152) ** 0.45},
    "overexposure": {"camera": lambda levels: np.minimum(2 * levels, 255)},
    "sharpening": {"camera": lambda levels: 2 * levels - cv2.GaussianBlur(levels, (0, 0), 1.5)},
    "JPEG": {"camera": _jpeg},
}


def single_edges(rng, count=8):
    print(f"| Of {count} single edges: read (worst error) | {' | '.join(CAMERAS)} |")
    for shape in SHAPES:
        cells = []
        for looks in CAMERAS.values():
            images = [photograph(rng, shape, {0: 1}, blur, **looks) for blur in np.linspace(0.4, 1.5, count)]
            cells.append(_cell(edge_errors(shape, images)))
        print(f"| {shape} | {' | '.join(cells)} |")


if __name__ == "__main__":
    chamfers(np.random.default_rng(0))
    single_edges(np.random.default_rng(1))
