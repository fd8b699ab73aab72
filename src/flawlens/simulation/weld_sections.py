"""Cross-sections of laser welds in five known shapes, as in the first example of the paper on exploratory analysis."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.simulation import files


class WeldShape(NamedTuple):
    share: float  #: of all welds
    top: int = 0  #: 1 stands out, -1 sinks in
    underside: int = 0
    bead_width: float = 0.38


SHAPES = {
    "undercut": WeldShape(share=0.40, top=-1),
    "stickout": WeldShape(share=0.25, underside=1),
    "good weld": WeldShape(share=0.17),
    "backside undercut": WeldShape(share=0.11, underside=-1),
    "stickout and undercut": WeldShape(share=0.07, top=-1, underside=1, bead_width=0.6),
}

_FINE = 4  # shapes are drawn this many times finer, for smooth edges
# The mean and the spread of a bead's depth, width and centre, and of the light.
_NOMINAL = (1, 1, 0, 1)
_SPREAD = (0.06, 0.04, 0.008, 0.05)


def section(shape: str, size: tuple[int, int] = (40, 20), rng: np.random.Generator | None = None) -> Array:
    """Bright metal on a dark ground. With `rng` the bead, the light and the noise vary; without, it is a drawing."""
    weld = SHAPES[shape]
    across, down = (np.linspace(-1, 1, _FINE * side) for side in size)
    depth, width, centre, light = _NOMINAL if rng is None else rng.normal(_NOMINAL, _SPREAD)
    bead = 0.42 * depth * np.exp(-(((across - centre) / (weld.bead_width * width)) ** 4))
    metal = (down[:, None] > -0.5 - weld.top * bead) & (down[:, None] < 0.45 + weld.underside * bead)
    cover = cv2.resize(metal.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    pixels = 255 * cover if rng is None else light * (20 + 170 * cover) + rng.normal(0, 8, cover.shape)
    return np.asarray(pixels.clip(0, 255).round().astype(np.uint8))


def generate(welds: int = 100, seed: int = 0, size: tuple[int, int] = (40, 20)) -> tuple[dict[str, Array], list[str]]:
    """Images by name, and the shape of each: the `SHAPES` in their shares, in random order."""
    rng = np.random.default_rng(seed)
    cumulative_shares = np.cumsum([weld.share for weld in SHAPES.values()])
    shape_ids = np.searchsorted(cumulative_shares, (np.arange(welds) + 0.5) / welds)
    shapes = [list(SHAPES)[shape_id] for shape_id in rng.permutation(shape_ids)]
    images = {f"weld_{number:04d}.png": section(shape, size, rng) for number, shape in enumerate(shapes, start=1)}
    return images, shapes


def write(folder: str | Path, welds: int = 100, seed: int = 0) -> None:
    """Write the sections to `images`, and a drawing of each shape to `references`."""
    images, _ = generate(welds, seed)
    with files.staged(folder, "weld_sections") as new:
        for name, pixels in images.items():
            files.write_png(new / "images" / name, pixels)
        for shape in SHAPES:
            files.write_png(new / "references" / f"{shape}.png", section(shape, (160, 80)))
