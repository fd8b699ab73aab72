"""From images to a gauge's result: sort them into parts and views, learn the locations, and read them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flawlens.errors import InputError
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.imaging.videos import frame_name
from flawlens.inputs import ImagesLike, TableLike
from flawlens.metrology import gauge_table
from flawlens.metrology.calibration import MOST_SLOPE_ERROR
from flawlens.metrology.circle_probes import CircleProbe
from flawlens.metrology.file_names import Naming, Shot, View
from flawlens.metrology.gauge_result import Measurements
from flawlens.metrology.gauge_setup import GaugeSetup
from flawlens.metrology.readings import ImageReadings, Remark
from flawlens.metrology.references import CANDIDATES, Teacher
from flawlens.metrology.view_plan import ViewPlan
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.tables import gauged_images
from flawlens.tables.reading import read_table
from flawlens.words import count, listing

#: What is said of the images in which a reading has each.
_REMARKS = {
    Remark.GLARE: "overexposed at an edge, which moves a blurred one toward the dark side",
    Remark.LOPSIDED: "with a lopsided edge, as on a fine chamfer, read where it is steepest; calibrate on its like",
    Remark.CHIPPED: "with a chip, a flat or a lump on a circle, which its diameter leaves out",
    Remark.FACE_DOWN: "with the part face down, or of the other hand, and read as a mirror image",
}


@dataclass(frozen=True)
class _Reader:
    """It reads an image by the plan of the view that its name gives."""

    naming: Naming
    views: dict[View, ViewPlan]

    def __call__(self, name: str, pixels: Array) -> ImageReadings:
        shot = self.naming.shot(name)
        if shot is None or shot.view not in self.views:
            return {}
        return self.views[shot.view].read(pixels)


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
    images.full_depth = True
    naming = Naming(setup.spec)
    views = _plans(setup, naming)
    shots = naming.shots(_names_before_decoding(images), views, account)
    images.samples = [sample for sample in images.samples if sample.name in shots]
    if isinstance(source, str | Path):
        account.sides["images"] = gauged_images.record(source, images)

    reader = _Reader(naming, _taught(views, setup, images, shots))
    reads_grey = any(measurand.kind == "grey" for measurand in setup.measurands)
    read = partial(_read, reader=reader, stills=not images.video)
    readings = images.measure(read, "Gauging")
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


def _plans(setup: GaugeSetup, naming: Naming) -> dict[View, ViewPlan]:
    locations: dict[View, dict[str, None]] = defaultdict(dict)
    for measurand in setup.measurands:
        for camera in measurand.cameras:
            locations[naming.view(camera, measurand.location)][measurand.location] = None
    wide = {one.location for one in setup.measurands if one.calibration and one.calibration.is_of_wide_filter}
    return {view: setup.spec.plan(names, view.camera, wide) for view, names in locations.items()}


def _names_before_decoding(images: ImageSet) -> list[str]:
    """A video's length is not known yet, so its first frames stand for it."""
    if images.video:
        return [frame_name(number) for number in range(CANDIDATES)]
    return [sample.name for sample in images.samples]


def _taught(
    views: dict[View, ViewPlan], setup: GaugeSetup, images: ImageSet, shots: dict[str, Shot]
) -> dict[View, ViewPlan]:
    teacher = Teacher(setup=setup, images=images, shots=shots)
    taught = {view: teacher.teach(view, untaught) for view, untaught in views.items()}
    if teacher.used:
        images.account.add(f"The reference is {listing(dict.fromkeys(teacher.used))} (--reference overrides).")
    for plan in taught.values():
        for probe in plan.probes.values():
            if isinstance(probe, CircleProbe) and (doubt := probe.doubt()):
                images.account.add(doubt, warning=True)
    return taught


def _read(sample: Sample, pixels: Array, *, reader: _Reader, stills: bool) -> ImageReadings:
    """An image's readings, less their outlines. Only `stills` can be frozen: a video repeats what does not move."""
    return {key: reading.bare(pixels if stills else None) for key, reading in reader(sample.name, pixels).items()}


def _add_notes(run: gauge_table.GaugeRun) -> None:
    account = run.account
    remarked = [(name, one.remarks) for name, own in run.readings.items() for one in own.values() if one.remarks]
    for remark, words in _REMARKS.items():
        account.name(list(dict.fromkeys(name for name, remarks in remarked if remark in remarks)), "image", words)
    cameras = count(len(run.setup.cameras), "camera")
    account.add(f"{count(len(run.shots), 'image')} of {count(len(run.parts), 'part')}, from {cameras}.")
    flattened = [
        measurand.name
        for measurand in run.setup.measurands
        if measurand.calibration and measurand.calibration.flattening > MOST_SLOPE_ERROR
    ]
    account.name(flattened, "measurement", "calibrated on masters that span too little to fix a slope; calibrate again")
