"""From images to a gauge's result: sort them into parts and views, learn the locations, and read them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import decoding
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.imaging.videos import frame_name
from flawlens.inputs import ImagesLike, TableLike
from flawlens.metrology import gauge_table, probes
from flawlens.metrology.calibration import MOST_SLOPE_ERROR
from flawlens.metrology.file_names import Naming, Shot, View
from flawlens.metrology.gauge_result import Measurements
from flawlens.metrology.gauge_setup import GaugeSetup
from flawlens.metrology.probes import ImageReadings, Probe, ProbeReading
from flawlens.metrology.references import CANDIDATES, Teacher
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.tables import gauged_images
from flawlens.tables.reading import read_table
from flawlens.words import count, listing

_DIM_LEVEL = 64
_BRIGHT_LEVEL = 240


@dataclass(frozen=True)
class _Reader:
    """It reads an image with the probes of the view that its name gives."""

    naming: Naming
    views: dict[View, dict[str, Probe]]

    def __call__(self, name: str, pixels: Array) -> ImageReadings:
        shot = self.naming.shot(name)
        if shot is None or shot.view not in self.views:
            return {}
        return probes.read_frame(self.views[shot.view], pixels)


def build(
    source: ImagesLike,
    setup: GaugeSetup,
    *,
    metadata: TableLike | None,
    draw: bool,
    options: ReaderOptions,
    workers: Workers,
) -> Measurements:
    account = Account()
    metadata_table = None if metadata is None else read_table(metadata, options)
    images = ImageSet.of(source, account, workers, options.bits)
    naming = Naming(setup.spec)
    views = _probes_by_view(setup, naming)
    shots = naming.shots(_names_before_decoding(images), views, account)
    images.samples = [sample for sample in images.samples if sample.name in shots]
    if isinstance(source, str | Path):
        account.sides["images"] = gauged_images.record(source, images)

    reader = _Reader(naming, _taught(views, setup, images, shots))
    reads_grey = any(measurand.kind == "grey" for measurand in setup.measurands)
    read = partial(_read, reader=reader, stills=not images.video, brighten=images.deep > 0 and not reads_grey)
    readings = images.visit(read, "Gauging")
    if images.deep and not options.bits and reads_grey:
        raise InputError("Grey levels of 16-bit images must keep one scale from run to run. State it with --bits.")
    if images.video:
        shots = naming.shots(list(readings), views, account)

    run = gauge_table.GaugeRun(setup=setup, naming=naming, shots=shots, readings=readings, account=account)
    rows = gauge_table.rows(run)
    _add_notes(run)
    if metadata_table:
        rows = gauge_table.with_metadata(rows, metadata_table, run)
    return Measurements(
        measurements=rows, parts=run.parts, setup=setup, images=images, reader=reader, draw=draw, account=account
    )


def _probes_by_view(setup: GaugeSetup, naming: Naming) -> dict[View, dict[str, Probe]]:
    views: dict[View, dict[str, Probe]] = defaultdict(dict)
    for measurand in setup.measurands:
        location = measurand.location
        for camera in measurand.cameras:
            views[naming.view(camera, location)][location] = setup.spec.probe(location, camera)
    return views


def _names_before_decoding(images: ImageSet) -> list[str]:
    """A video's length is not known yet, so its first frames stand for it."""
    if images.video:
        return [frame_name(number) for number in range(CANDIDATES)]
    return [sample.name for sample in images.samples]


def _taught(
    views: dict[View, dict[str, Probe]], setup: GaugeSetup, images: ImageSet, shots: dict[str, Shot]
) -> dict[View, dict[str, Probe]]:
    teacher = Teacher(setup=setup, images=images, shots=shots)
    taught = {view: teacher.teach(view, untaught) for view, untaught in views.items()}
    if teacher.used:
        images.account.add(f"Templates are from {listing(dict.fromkeys(teacher.used))} (--reference overrides).")
    return taught


def _read(sample: Sample, pixels: Array, *, reader: _Reader, stills: bool, brighten: bool) -> ImageReadings:
    """An image's readings, less their outlines. Only `stills` can be frozen: a video repeats what does not move."""
    if brighten and sample.image is not None and _is_dim(pixels):
        pixels = _brightened(decoding.decode(sample.image).pixels)
    return {
        key: ProbeReading(
            status=reading.status,
            pixels=reading.pixels,
            glare=reading.glare,
            noise_checksum=probes.noise_checksum(pixels, reading.boxes) if stills else None,
        )
        for key, reading in reader(sample.name, pixels).items()
    }


def _is_dim(pixels: Array) -> bool:
    """The means of small squares hide a hot pixel, but not a thin bright gap."""
    return bool(decoding.reduced(pixels, 4).max() < _DIM_LEVEL)


def _brightened(deep: Array) -> Array:
    """A 16-bit frame on a scale of its own. An edge lies where it did, but the set's scale may have rounded it away."""
    brightest = int(cv2.medianBlur(deep, 3).max())  # but for hot pixels
    return np.asarray(cv2.convertScaleAbs(deep, alpha=_BRIGHT_LEVEL / max(brightest, _BRIGHT_LEVEL)))


def _add_notes(run: gauge_table.GaugeRun) -> None:
    account = run.account
    glaring = [name for name, readings in run.readings.items() if any(reading.glare for reading in readings.values())]
    account.name(glaring, "image", "overexposed at the gap, which moves blurred edges toward the dark side")
    cameras = count(len(run.setup.cameras), "camera")
    account.add(f"{count(len(run.shots), 'image')} of {count(len(run.parts), 'part')}, from {cameras}.")
    flattened = [
        measurand.name
        for measurand in run.setup.measurands
        if measurand.calibration and measurand.calibration.flattening > MOST_SLOPE_ERROR
    ]
    account.name(flattened, "measurement", "calibrated on masters that span too little to fix a slope; calibrate again")
