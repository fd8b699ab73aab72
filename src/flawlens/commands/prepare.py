"""`flawlens prepare`."""

from pathlib import Path
from typing import TYPE_CHECKING

import flawlens
from flawlens.arguments import names, require
from flawlens.commands import repeating
from flawlens.commands.call import command, reader_options
from flawlens.inputs import FilePath, ImagesLike, LabelsLike, Names, Workers
from flawlens.options import Crowd, ReaderOptions, Unlabelled

if TYPE_CHECKING:
    from flawlens.detection.retraining import PrepareCommand
    from flawlens.labels.label_set import TrainingSet

_MOST_COPIES = 100


@command
def prepare(
    images: ImagesLike,
    steps: Names = (),
    *,
    truth: LabelsLike | None = None,
    toward: Names | FilePath = (),
    copies: int = 2,
    decisions: FilePath | None = None,
    out: FilePath | None = None,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
    classes: Names = (),
    class_field: str = "",
    stroke: float = 5.0,
    crowd: Crowd = "auto",
    unlabelled: Unlabelled = "auto",
    background: str | int | None = None,
    split: str | None = None,
    as_is: bool = False,
    bits: int | None = None,
    encoding: str | None = None,
) -> "flawlens.Preparation":
    """Write a changed copy of the images, with labels that still fit. The originals are never touched.

    Parameters
    ----------
    steps
        Steps in order, such as grey,clahe:clip=3. They are: grey, normalise_colour, level, enhance, stretch,
        equalise, clahe, sharpen, blur, median, denoise, deblur, notch, threshold, adaptive, edges, sobel, erode,
        dilate, open, close, crop, perspective, undistort.
    toward
        Add edited copies of the training images. Give the folder that probe wrote, for its confirmed causes and
        narrow tolerances, or name the changes, such as contrast,blur:low=1:high=2. They are: contrast, size, colour,
        saturation, position, neighbours, exposure, blur, noise, compression, scale, rotation, colour_cast.
    copies
        The most copies of each training image.
    decisions
        The marks that were saved from a report, as decisions.json. The labels are corrected by them, and written as
        COCO and YOLO.
    out
        Folder for the new set.

    Returns
    -------
    Preparation
        How many `images` and `defects` were written, and into which `files`.

    Examples
    --------
    >>> import numpy as np
    >>> import flawlens
    >>> plate = np.random.default_rng(0).integers(90, 110, (40, 40), np.uint8)
    >>> truth = {"plate.png": [{"label": "dent", "box": [10, 10, 20, 6]}]}
    >>> flawlens.prepare({"plate.png": plate}, "stretch", truth=truth, out="stretched").files
    ['images/plate.png', 'truth.json']
    """
    require(out is not None, "--out", "a folder for the new set", "missing")
    require(bool(steps or toward or decisions), "--steps, --toward or --decisions", "given", "all missing")
    require(
        truth is not None or not decisions, "--truth", "given with --decisions, as the labels to correct", "missing"
    )
    require(truth is not None or not toward, "--truth", "given with --toward, since copies need labels", "missing")
    require(1 <= copies <= _MOST_COPIES, "--copies", f"from 1 to {_MOST_COPIES}", copies)
    from flawlens.detection import preparation, variations
    from flawlens.detection.copies import Copier
    from flawlens.detection.reading import Inputs
    from flawlens.imaging.steps.chain import Chain

    inputs = Inputs(images=images, truth=truth, options=reader_options(), workers=workers)
    chain = Chain(names(steps)) if steps else None
    copier = Copier(variations=variations.wanted(toward), copies=copies, seed=seed) if toward else None
    return preparation.build(inputs, chain, copier, Path(str(out)), Path(decisions) if decisions else None)


def command_line(options: ReaderOptions) -> "PrepareCommand":
    """What gives the line that runs a step on the training set, read as the judged files were."""
    settings = {**vars(options), "as_is": False}  # which was about those files

    def line(training: "TrainingSet | None", step: str) -> str:
        files: dict[str, object] = {"images": "TRAINING_IMAGES", "truth": "TRAINING_LABELS", "split": None}
        if training:
            files = {"images": training.images, "truth": training.labels, "split": "train"}
        return f"{repeating.line(prepare, {**settings, **files, 'steps': step})} --out prepared-{step}"

    return line
