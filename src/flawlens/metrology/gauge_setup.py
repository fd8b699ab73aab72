"""From a gauge's options and spec to what it measures, each with its cameras and its scale."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.inputs import FilePath
from flawlens.metrology.calibration import Calibration
from flawlens.metrology.calibration_result import CalibrationFit
from flawlens.metrology.gauge_spec import (
    DEVIATIONS,
    LENGTHS,
    SHORTEST_SIDE,
    SIZES,
    GaugeSpec,
    Location,
    MeasurementKind,
    sensed,
)
from flawlens.metrology.limits import Limits
from flawlens.metrology.readings import ReadingKey
from flawlens.metrology.spec_file import limits_problem, read_spec
from flawlens.output import stored
from flawlens.runtime.arrays import Array
from flawlens.words import listing

#: A calibration or its file, millimetres per pixel, or none.
_ScaleSource: TypeAlias = CalibrationFit | Calibration | Path | float | None


@dataclass(frozen=True, kw_only=True)
class GaugeOptions:
    """What the user says to measure, and by what scale."""

    box: str | Sequence[int] | None
    circle: float | None
    limits: str | Sequence[float] | None
    spec: FilePath | None
    calibration: FilePath | CalibrationFit | None
    mm_per_pixel: float | None
    reference: str | None
    uncalibrated: bool


@dataclass(frozen=True, kw_only=True)
class Measurand:
    """One thing that is measured on every part."""

    name: str
    kind: str
    location: str
    cameras: list[str]
    scale: Calibration | float | None
    inputs: dict[str, str]  #: the camera of each of the calibration's inputs
    limits: Limits

    @property
    def key(self) -> ReadingKey:
        return ReadingKey(self.location, sensed(self.kind))

    @property
    def calibration(self) -> Calibration | None:
        return self.scale if isinstance(self.scale, Calibration) else None

    @property
    def raw_unit(self) -> str:
        return "grey levels" if self.kind == "grey" else "px"

    @property
    def unit(self) -> str:
        if self.calibration:
            return self.calibration.unit
        return "mm" if self.scale else self.raw_unit

    @property
    def pixel_size(self) -> tuple[float, str]:
        """The length of a pixel and its unit, as far as one number gives it."""
        if not isinstance(self.scale, Calibration):
            return self.scale or 1.0, self.unit
        return (self.scale.terms[0].coefficient, self.unit) if self.scale.is_scale else (1.0, "px")

    def values(self, pixels: dict[str, Array]) -> tuple[Array, Array]:
        """Each part's value from each camera's readings, and whether the scale holds there."""
        if isinstance(self.scale, Calibration):
            return self.scale.apply(self._by_input(pixels))
        factor = np.nan if self.kind == "flush" else self.scale or 1  # flush has a value only through a calibration
        values = np.mean(list(pixels.values()), axis=0) * factor
        return values, np.isfinite(values)

    def uncertainties(self, pixels: dict[str, Array]) -> Array | None:
        """The calibration's own, at each part's readings."""
        return self.calibration.uncertainty(self._by_input(pixels)) if self.calibration else None

    def _by_input(self, pixels: dict[str, Array]) -> dict[str, Array]:
        return {name: pixels[camera] for name, camera in self.inputs.items()}


@dataclass(frozen=True, kw_only=True)
class GaugeSetup:
    spec: GaugeSpec
    measurands: list[Measurand]
    files: list[Path]  #: the calibrations that were read
    home: Path  #: where the spec's paths start

    @property
    def cameras(self) -> list[str]:
        """Those that some measurement needs, in the spec's order."""
        needed = {camera for measurand in self.measurands for camera in measurand.cameras}
        return [camera for camera in self.spec.camera_names if camera in needed]


def build(given: GaugeOptions) -> GaugeSetup:
    spec = _spec(given)
    home = Path() if given.spec is None else Path(given.spec).parent
    sources = _scale_sources(spec, home, given)
    if given.uncalibrated:
        sources = dict.fromkeys(sources)
        for place in spec.locations.values():
            place.limits = {}  # they are not in pixels
    measurands = [_measurand(spec, location, kind, _loaded(source)) for (location, kind), source in sources.items()]
    paths = [source for source in sources.values() if isinstance(source, Path)]
    files = [path / "calibration.json" if path.is_dir() else path for path in paths]
    return GaugeSetup(spec=spec, measurands=measurands, files=files, home=home)


def _spec(given: GaugeOptions) -> GaugeSpec:
    spec = GaugeSpec(locations={"": _one_location(given)}) if given.spec is None else read_spec(Path(given.spec))
    if given.reference is not None:
        file = Path(given.reference)
        spec.reference = str(file.resolve() if file.is_file() else given.reference)
    return spec


def _one_location(given: GaugeOptions) -> Location:
    if given.circle is None:
        place = Location(box=arguments.box(given.box, "--box", least=SHORTEST_SIDE))
    else:
        expected = f"a diameter in pixels, of {SHORTEST_SIDE} or more"
        arguments.require(SHORTEST_SIDE <= given.circle <= 10**6, "--circle", expected, given.circle)
        place = Location(circle=given.circle)
    if given.limits is not None:
        place.limits = _typed_limits(given.limits)
        arguments.require(not limits_problem(place, ""), "--limits", "LOW,HIGH, the lower first", given.limits)
    return place


def _typed_limits(given: str | Sequence[float]) -> tuple[float, float]:
    try:
        low, high = map(float, given.strip("()[] ").split(",") if isinstance(given, str) else given)
    except (ValueError, TypeError):
        return math.nan, math.nan
    return low, high


def _scale_sources(spec: GaugeSpec, home: Path, given: GaugeOptions) -> dict[tuple[str, MeasurementKind], _ScaleSource]:
    """By location and kind. The command's own scale serves where the spec gives none."""
    fallback = given.calibration or given.mm_per_pixel
    fallback_kinds = SIZES if given.calibration else LENGTHS
    fallback_used = False
    sources: dict[tuple[str, MeasurementKind], _ScaleSource] = {}
    for location, place in spec.locations.items():
        for kind in place.kinds:
            own = spec.scale_of(location, kind)
            if own is None and kind in fallback_kinds:
                sources[location, kind] = Path(fallback) if isinstance(fallback, str) else fallback
                fallback_used = True
            else:
                sources[location, kind] = home / own.replace("\\", "/") if isinstance(own, str) else own
    if fallback and not fallback_used:
        raise InputError(
            f"{given.spec}: it leaves nothing for --calibration or --mm-per-pixel. Change the scale there."
        )
    return sources


def _loaded(source: _ScaleSource) -> Calibration | float | None:
    if isinstance(source, CalibrationFit):
        return source.calibration
    if isinstance(source, Path):
        return stored.load(source, "calibration", Calibration)
    return source


def _measurand(spec: GaugeSpec, location: str, kind: MeasurementKind, scale: Calibration | float | None) -> Measurand:
    name = f"{kind}_{location}" if location else kind
    cameras = spec.cameras_of(location)
    inputs = {}
    if isinstance(scale, Calibration):
        inputs = {column: _camera_of(column, scale, cameras, name) for column in scale.inputs}
        cameras = [camera for camera in cameras if camera in inputs.values()]
        if kind in DEVIATIONS and not scale.is_scale:
            raise InputError(
                f"{name} needs a plain scale, but its calibration has an offset or a curve. "
                'Use calibrate --scale-only, or name each file: calibration = { diameter = "..." }.'
            )
    limits = spec.locations[location].limits_of(kind)
    return Measurand(
        name=name, kind=kind, location=location, cameras=cameras, scale=scale, inputs=inputs, limits=limits
    )


def _camera_of(column: str, calibration: Calibration, cameras: list[str], measurement: str) -> str:
    """Inputs are matched to cameras by name, never by order, since exchanging two would turn the flush round."""
    are_named = bool(cameras[0])
    names_a_camera = are_named and column.startswith("pixels_")
    if len(calibration.inputs) == len(cameras) == 1 and not names_a_camera:
        return cameras[0]
    bare = re.sub(r"^(pixels|px)[_ ]|[_ ](pixels|px)$", "", column.casefold())
    for camera in cameras:
        if camera.casefold() in (bare, column.casefold()):
            return camera
    has = f"the cameras {listing(cameras)}" if are_named else "one camera"
    raise InputError(
        f"{measurement} has {has}, but its calibration takes {listing(calibration.inputs)}. "
        "Calibrate on one column for each camera, called pixels_<camera>; --inputs chooses them."
    )
