"""Images of one split with the labels of another."""

from pathlib import Path

from flawlens.imaging.names import Name
from flawlens.labels.mismatch.doubt import Doubts


def check(images: object, truth: object, doubts: Doubts) -> None:
    """Numbered files join across splits, so the folders' names are the only sign of the mistake."""
    of_images = _split(images)
    of_truth = _split(truth)
    if of_images and of_truth and of_images != of_truth:
        doubts.stop(f"The images are in a {of_images} folder and the truth in a {of_truth} one: another split?")


def _split(source: object) -> str | None:
    if not isinstance(source, str | Path):
        return None
    return Name.of("/".join((*Path(source).resolve().parts[-2:], ""))).split
