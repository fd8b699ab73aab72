"""From images to a gauge's table: sort them into parts and cameras, learn the locations, read and calibrate."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.imaging.image_set import ImageSet, frame_name
from flawlens.imaging.names import Index
from flawlens.imaging.samples import Sample
from flawlens.metrology.calibration import MOST_SLOPE_ERROR, Calibration
from flawlens.metrology.caliper import NoReadingError, inside
from flawlens.metrology.gauge_result import Measurements, Reader, camera_column
from flawlens.metrology.gauge_setup import Measure, Setup
from flawlens.metrology.gauge_spec import Naming, Shot
from flawlens.metrology.probes import FAILED, FROZEN, OK, Probe, Reading, grain, read_frame
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.tables import gauged_images, metadata
from flawlens.tables.clashes import name_beside
from flawlens.tables.reading import Table, read_table
from flawlens.tables.statuses import STATUSES
from flawlens.words import count, listing, natural

Frame: TypeAlias = dict[tuple[str, str], Reading]

_CANDIDATES = 25  # images that are tried as the reference, where none is named


@dataclass(frozen=True)
class _Probes:
    """Each view's probes by location. A view is a camera, and a location if file names give one."""

    naming: Naming
    views: dict[tuple[str, str], dict[str, Probe]]

    def __call__(self, name: str, pixels: Array) -> Frame:
        shot = self.naming.of(name)
        return read_frame(self.views[shot[1:]], pixels) if shot and shot[1:] in self.views else {}


def build(
    source: object,
    setup: Setup,
    table: object,
    options: ReaderOptions,
    workers: Workers,
    bits: int | None,
    draw: bool,
) -> Measurements:
    account, naming = Account(), Naming(setup.spec)
    extra = None if table is None else read_table(table, options)
    pictures = ImageSet.of(source, account, workers, bits)
    views: dict[tuple[str, str], dict[str, Probe]] = defaultdict(dict)
    for measure in setup.measures:
        for camera in measure.cameras:
            views[_view(setup, measure, camera)][measure.location] = setup.spec.probe(measure.location, camera)

    first_frames = [frame_name(at) for at in range(_CANDIDATES if pictures.video else 0)]
    shots = _shots([one.name for one in pictures.samples] or first_frames, naming, setup, views, account)
    pictures.samples = [sample for sample in pictures.samples if sample.name in shots]
    if isinstance(source, str | Path):
        account.sides["images"] = gauged_images.record(source, pictures)
    used = list[str]()
    taught = {view: _taught(probes, view, shots, setup, pictures, used) for view, probes in views.items()}
    if used:
        account.add(f"Templates are from {listing(dict.fromkeys(used))} (--reference overrides).")
    reader = _Probes(naming, taught)
    frames = pictures.visit(partial(_read, reader=reader, stills=not pictures.video), "Gauging")
    if pictures.deep and not bits and any(measure.kind == "grey" for measure in setup.measures):
        raise InputError("Grey levels of 16-bit images must keep one scale from run to run. State it with --bits.")
    shots = _shots(list(frames), naming, setup, views, account) if pictures.video else shots

    parts = list(dict.fromkeys(shot.part for shot in shots.values()))
    files = {shot: name for name, shot in shots.items()}
    cameras = [one for one in setup.spec.cameras or [""] if any(one in measure.cameras for measure in setup.measures)]
    blocks = [_block(measure, parts, files, frames, cameras, setup, account) for measure in setup.measures]
    rows = pl.concat(blocks)[np.arange(len(parts) * len(blocks)).reshape(len(blocks), -1).T.ravel()]
    rows = rows.drop(name for name in ("extrapolated", "location") if not rows[name].count())
    glaring = [name for name, frame in frames.items() if any(one.glare for one in frame.values())]
    account.name(glaring, "image", "overexposed at the gap, which moves blurred edges toward the dark side")
    account.add(f"{count(len(shots), 'image')} of {count(len(parts), 'part')}, from {count(len(cameras), 'camera')}.")
    flat = [one.name for one in setup.measures if _flattened(one)]
    account.name(flat, "measurement", "calibrated on masters that span too little to fix a slope; calibrate again")
    if extra:
        rows = _with_metadata(rows, extra, parts, shots, account)
    return Measurements(rows, parts, setup.measures, cameras, pictures, reader, draw, account)


def _flattened(measure: Measure) -> bool:
    return isinstance(measure.scale, Calibration) and measure.scale.flattening > MOST_SLOPE_ERROR


def _read(sample: Sample, pixels: Array, reader: Reader, stills: bool) -> Frame:
    """Only `stills` can be frozen: a video's encoder repeats what does not move."""
    return {
        key: Reading(one.status, one.pixels, glare=one.glare, grain=grain(pixels, one.boxes) if stills else None)
        for key, one in reader(sample.name, pixels).items()
    }


def _view(setup: Setup, measure: Measure, camera: str) -> tuple[str, str]:
    return camera, measure.location if "{location}" in setup.spec.names else ""


def _shots(
    names: list[str], naming: Naming, setup: Setup, views: dict[tuple[str, str], Any], account: Account
) -> dict[str, Shot]:
    """The part and camera of each image that is to be read, in the order of the parts."""
    found = {name: naming.of(name) for name in names}
    shots = {name: shot for name, shot in found.items() if shot and shot[1:] in views}
    if not shots:
        known = f", with the cameras {listing(setup.spec.cameras)}" if setup.spec.cameras else ""
        raise InputError(f'No image\'s name, such as {names[0]}, fits names = "{setup.spec.names}"{known}.')
    account.name([name for name in names if not found[name]], "image", f"left out, not fitting {setup.spec.names}")
    uses = Counter(shots.values())
    twice = [name for name, shot in shots.items() if uses[shot] > 1]
    if twice and setup.spec.names != "{part}":
        same = listing(name for name in twice if shots[name] == shots[twice[0]])
        raise InputError(f'{same} are one part and one camera by names = "{setup.spec.names}". Tell them apart there.')
    shots |= {name: shots[name]._replace(part=name) for name in twice}
    return dict(sorted(shots.items(), key=lambda item: (natural(item[1].part), item[1])))


def _references(view: tuple[str, str], shots: dict[str, Shot], setup: Setup, pictures: ImageSet) -> Iterator[Any]:
    """The name and pixels of the stated reference; without one, of the first images in turn."""
    own, wanted = {name: shot.part for name, shot in shots.items() if shot[1:] == view}, setup.spec.reference
    names = list(islice(own, _CANDIDATES))
    if wanted:
        wanted = wanted.replace("{camera}", view[0]).replace("{location}", view[1]).replace("\\", "/")
        if (file := setup.home / wanted).is_file():
            if len({shot[1:] for shot in shots.values()}) > 1 and wanted == setup.spec.reference:
                raise InputError(f"{file}: one image cannot be every view's reference. Put {{camera}} in its name.")
            apart = ImageSet.of(file, Account(), 1, pictures.stated_bits)
            yield from apart.visit(_pixels, "").items()
            return
        names = [name for name, part in own.items() if part == wanted]
        if pictures.video:
            names = [wanted]
        elif not names and (at := Index(own).find(wanted, "The reference")) is not None:
            names = [list(own)[at]]
        if not names or not (found := pictures.revisit(_pixels, names, "")):
            camera = f" from camera {view[0]}" if view[0] else ""
            raise InputError(f"The reference {wanted} is neither a file nor a part with a whole image{camera}.")
        yield from found.items()
        return
    for name in names:
        yield from pictures.revisit(_pixels, [name], "").items()


def _pixels(_: Sample, pixels: Array) -> Array:
    return pixels


def _taught(
    probes: dict[str, Probe],
    view: tuple[str, str],
    shots: dict[str, Shot],
    setup: Setup,
    pictures: ImageSet,
    used: list[str],
) -> dict[str, Probe]:
    """The probes with templates from the `used` images. One that no image could teach reads its box as drawn."""
    taught, refusals, stated = dict[str, Probe](), dict[str, str](), bool(setup.spec.reference)
    fitting, scaled = set(), {measure.location for measure in setup.measures if measure.scale}
    for name, pixels in _references(view, shots, setup, pictures):
        for location, probe in probes.items():
            boxes = [probe.box, *probe.ends, probe.landmark or probe.box]
            fitting |= {location} if all(inside(box, pixels) for box in boxes) else set()
            try:
                if location not in taught:
                    taught[location] = probe.taught(pixels, stated or location in scaled)
                    used.append(name)
            except NoReadingError as error:
                box, size = ",".join(map(str, probe.box)), f"{pixels.shape[1]} x {pixels.shape[0]}"
                where = f"location {location}" if location else f"the box {box}"
                refusals.setdefault(location, f"{name} ({size}), {where}: {STATUSES[str(error)]}.")
        if len(taught) == len(probes):
            break
    for location, refusal in refusals.items():
        if location not in taught:
            if stated or probes[location].landmark or location not in fitting:
                raise InputError(f"{refusal} Move the boxes, or name the image that they fit with --reference.")
            pictures.account.add(f"No reference was found, so the box follows no part. {refusal}", warning=True)
    return probes | taught


def _block(
    measure: Measure,
    parts: list[str],
    files: dict[Shot, str],
    frames: dict[str, Frame],
    cameras: list[str],
    setup: Setup,
    account: Account,
) -> pl.DataFrame:
    """One measurement's row for every part."""
    names, pixels, status = {}, {}, [OK] * len(parts)
    for camera in measure.cameras:
        view, own = _view(setup, measure, camera), "_".join(filter(None, ["camera", camera]))
        names[camera] = [files.get(Shot(part, *view)) for part in parts]
        column = pixels[camera] = np.full(len(parts), np.nan)
        last = None
        for at, name in enumerate(names[camera]):
            reading = frames[name][measure.key] if name in frames else Reading("unreadable" if name else "missing")
            if reading.grain is not None:
                reading, last = Reading(FROZEN) if reading.grain == last else reading, reading.grain
            if reading.status == OK:
                column[at] = reading.pixels
            elif status[at] == OK or (reading.status in (FAILED, FROZEN) and not status[at].endswith(FAILED)):
                of_camera = reading.status in (FAILED, FROZEN, "unreadable", "missing")
                status[at] = f"{own}_{reading.status}" if of_camera else reading.status
        repeats = [str(names[camera][at + 1]) for at in np.flatnonzero(column[1:] == column[:-1])]
        if measure.kind == "gap":
            account.name(repeats, "image", f"with exactly the {measure.name} of the one before, as if frozen")
    values, covered = measure.values(pixels)
    beyond = "no_calibration" if measure.scale is None else "outside_calibration"
    status = [beyond if one == OK and not within else one for one, within in zip(status, covered, strict=True)]

    def numbers(column: Array | None) -> pl.Expr:
        return pl.lit(None if column is None else pl.Series(column).fill_nan(None), pl.Float64)

    return pl.DataFrame({"part": parts}).with_columns(
        pl.lit(measure.name).alias("measurement"),
        *(
            pl.Series(camera_column("image", one, cameras), names.get(one, [None] * len(parts)), pl.String)
            for one in cameras
        ),
        *(numbers(pixels.get(one)).alias(camera_column("pixels", one, cameras)) for one in cameras),
        value=numbers(np.where(covered, values, np.nan)),
        status=pl.Series(status),
        unit=pl.lit(measure.unit),
        kind=pl.lit(measure.kind),
        location=pl.lit(measure.location or None, pl.String),
        extrapolated=numbers(np.where(covered, np.nan, values)),
    )


def _with_metadata(
    rows: pl.DataFrame, table: Table, parts: list[str], shots: dict[str, Shot], account: Account
) -> pl.DataFrame:
    """Join by the images' names, or else by the parts'. A part takes each column from its first image that has it."""
    try:
        joined, owners = metadata.join(table, list(shots), Account()), [shot.part for shot in shots.values()]
    except InputError as error:
        try:
            joined, owners = metadata.join(table, parts, Account()), parts
        except InputError as other:
            raise (error if isinstance(other, metadata.NoNameColumnError) else other) from None
    if not joined.width:
        return rows
    joined = joined.rename(lambda name: name_beside(name, (*rows.columns, "extrapolated")))
    by_part = joined.with_columns(part=pl.Series(owners)).group_by("part", maintain_order=True)
    known = by_part.agg(pl.all().drop_nulls().first())
    title, lacking = Path(table.where).name, known.filter(pl.all_horizontal(pl.exclude("part").is_null()))["part"]
    account.add(f"{title} joins {len(parts) - len(lacking):,} of the parts. {' '.join(table.notes)}".strip())
    account.name(lacking.to_list(), "part", f"without a row in {title}")
    return rows.join(known, on="part", how="left", maintain_order="left")
