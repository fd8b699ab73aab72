"""What the simulations share in writing their files."""

from contextlib import AbstractContextManager
from pathlib import Path

import cv2

from flawlens import output
from flawlens.runtime.arrays import Array


def staged(folder: str | Path, simulation: str) -> AbstractContextManager[Path]:
    """A folder to write into, whose files then move into `folder` all or none."""
    return output.staged(Path(folder), output.Job(command=simulation, simulated=True))


def write_png(path: Path, pixels: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _, png = cv2.imencode(".png", pixels)
    path.write_bytes(png.tobytes())
