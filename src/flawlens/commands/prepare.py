"""`flawlens prepare`."""

import flawlens
from flawlens.arguments import names, require
from flawlens.commands.call import command, reader_options
from flawlens.inputs import FilePath, ImagesLike, LabelsLike, Names, Workers
from flawlens.options import Crowd, Unlabelled


@command
def prepare(
    images: ImagesLike,
    steps: Names,
    *,
    truth: LabelsLike | None = None,
    out: FilePath | None = None,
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
    out
        Folder for the new set.
    """
    options = reader_options()
    require(out is not None, "--out", "a folder for the new set", "missing")
    from pathlib import Path

    from flawlens.detection import loading, preparation
    from flawlens.imaging.steps.chain import Chain

    inputs = loading.Inputs(images, truth, None, None, False, bits, options, workers)
    return preparation.build(inputs, Chain(names(steps)), Path(str(out)))
