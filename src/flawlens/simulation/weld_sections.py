"""Cross-sections of laser welds in five known shapes, as in the first example of the paper on exploratory analysis."""

from pathlib import Path

import cv2
import numpy as np

from flawlens import output
from flawlens.runtime.arrays import Array

#: Each shape's share of the welds, how far its top and underside stand out (below 0, sink in), and its bead's width.
SHAPES = {
    "undercut": (0.40, -1, 0, 0.38),
    "stickout": (0.25, 0, 1, 0.38),
    "good weld": (0.17, 0, 0, 0.38),
    "backside undercut": (0.11, 0, -1, 0.38),
    "stickout and undercut": (0.07, -1, 1, 0.6),
}
_FINE = 4


def section(shape: str, size: tuple[int, int] = (40, 20), rng: np.random.Generator | None = None) -> Array:
    """Bright metal on a dark ground. With `rng` the bead, the light and the noise vary; without, it is a drawing."""
    across, down = (np.linspace(-1, 1, _FINE * side) for side in size)
    depth, width, centre, light = (1, 1, 0, 1) if rng is None else rng.normal((1, 1, 0, 1), (0.06, 0.04, 0.008, 0.05))
    _, top, underside, reach = SHAPES[shape]
    bead = 0.42 * depth * np.exp(-(((across - centre) / (reach * width)) ** 4))
    metal = (down[:, None] > -0.5 - top * bead) & (down[:, None] < 0.45 + underside * bead)
    cover = cv2.resize(metal.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    pixels = 255 * cover if rng is None else light * (20 + 170 * cover) + rng.normal(0, 8, cover.shape)
    return np.asarray(pixels.clip(0, 255).round().astype(np.uint8))


def generate(welds: int = 100, seed: int = 0, size: tuple[int, int] = (40, 20)) -> tuple[dict[str, Array], list[str]]:
    """Images by name, and the shape of each: the `SHAPES` in their shares, in random order."""
    rng = np.random.default_rng(seed)
    ends = np.cumsum([share for share, *_ in SHAPES.values()])
    shapes = [list(SHAPES)[at] for at in rng.permutation(np.searchsorted(ends, (np.arange(welds) + 0.5) / welds))]
    return {f"weld_{at + 1:04d}.png": section(shape, size, rng) for at, shape in enumerate(shapes)}, shapes


def write(folder: str | Path, welds: int = 100, seed: int = 0) -> None:
    """Write the sections to `images`, and a drawing of each shape to `references`."""
    drawings = {f"{shape}.png": section(shape, (160, 80)) for shape in SHAPES}
    with output.staged(Path(folder), output.Job(command="weld_sections", simulated=True)) as new:
        for place, pictures in (("images", generate(welds, seed)[0]), ("references", drawings)):
            (new / place).mkdir()
            for name, pixels in pictures.items():
                (new / place / name).write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
