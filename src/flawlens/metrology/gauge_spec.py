"""The TOML file that says what to gauge."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from flawlens.errors import InputError, reading
from flawlens.metrology.probes import Probe
from flawlens.output import stored
from flawlens.runtime.text import read_unicode
from flawlens.words import listing

T = TypeVar("T")

SHORTEST_SIDE = 8  #: of a box, in pixels

MeasurementKind: TypeAlias = Literal["gap", "flush", "misalignment", "grey"]
_Coordinate: TypeAlias = Annotated[int, Meta(ge=0, le=10**6)]
_Side: TypeAlias = Annotated[int, Meta(ge=SHORTEST_SIDE, le=10**6)]
_Box: TypeAlias = tuple[_Coordinate, _Coordinate, _Side, _Side]
_Scale: TypeAlias = Annotated[float, Meta(gt=0, lt=1e6)]

#: The kinds that millimetres per pixel can scale.
LENGTHS = ("gap", "misalignment")


class Location(Struct, forbid_unknown_fields=True, kw_only=True):
    """A place on the part. Each of its boxes is one for all cameras, or a table by camera."""

    box: _Box | dict[str, _Box]
    measure: MeasurementKind | list[MeasurementKind] = "gap"
    ends: tuple[_Box, _Box] | dict[str, tuple[_Box, _Box]] | None = None
    template: _Box | dict[str, _Box] | None = None
    calibration: str | dict[MeasurementKind, str] = {}
    mm_per_pixel: _Scale | None = None

    @property
    def kinds(self) -> list[MeasurementKind]:
        return [self.measure] if isinstance(self.measure, str) else list(dict.fromkeys(self.measure))


class GaugeSpec(Struct, forbid_unknown_fields=True, kw_only=True):
    locations: Annotated[dict[str, Location], Meta(min_length=1)]
    schema: int = 1
    names: str = "{part}"
    cameras: list[str] = []
    reference: str | None = None
    search: Annotated[int, Meta(ge=0, le=10_000)] = 24
    calibration: str | dict[MeasurementKind, str] = {}
    mm_per_pixel: _Scale | None = None

    @property
    def camera_names(self) -> list[str]:
        """A single camera need not be listed. It then has the empty name."""
        return self.cameras or [""]

    def cameras_of(self, location: str) -> list[str]:
        """Those that see a location, in the spec's order."""
        box = self.locations[location].box
        return [camera for camera in self.camera_names if _for_camera(box, camera)]

    def probe(self, location: str, camera: str) -> Probe:
        place = self.locations[location]
        return Probe(
            place.box[camera] if isinstance(place.box, dict) else place.box,
            kinds=tuple(dict.fromkeys(map(sensed, place.kinds))),
            ends=_for_camera(place.ends, camera) or (),
            landmark=_for_camera(place.template, camera),
            search=self.search,
        )

    def scale_of(self, location: str, kind: MeasurementKind) -> str | float | None:
        """A calibration's file, or millimetres per pixel. A location's own comes before the spec's."""
        place = self.locations[location]
        # A file that is given alone is for the location's only measurement, and in the spec for the gaps.
        for level, kind_of_lone_file in ((place, place.kinds[0]), (self, "gap")):
            if isinstance(level.calibration, dict) and kind in level.calibration:
                return level.calibration[kind]
            if isinstance(level.calibration, str) and kind == kind_of_lone_file:
                return level.calibration
            if level.mm_per_pixel and kind in LENGTHS:
                return level.mm_per_pixel
        return None


def _for_camera(setting: T | dict[str, T] | None, camera: str) -> T | None:
    return setting.get(camera) if isinstance(setting, dict) else setting


def sensed(kind: str) -> str:
    """What a camera reads for a kind of measurement. Flush shows only in how wide the gap looks from each side."""
    return "gap" if kind == "flush" else kind


def read_spec(path: Path) -> GaugeSpec:
    text = read_unicode(path, None)
    with reading(path, tomllib.TOMLDecodeError, msgspec.MsgspecError):
        content = tomllib.loads(text)
        stored.check_version(content, path)
        _check_locations(content, path)
        spec = msgspec.convert(content, GaugeSpec)
    if not spec.cameras:
        tables = [place.box for place in spec.locations.values() if isinstance(place.box, dict)]
        spec.cameras = list(dict.fromkeys(camera for table in tables for camera in table))
    problems = [_naming_problem(spec), *(_location_problem(spec, name) for name in spec.locations)]
    for problem in filter(None, problems):
        raise InputError(f"{path}: {problem}.")
    return spec


def _check_locations(content: dict[str, Any], path: Path) -> None:
    """One by one, since msgspec's own message does not say which location is wrong."""
    locations = content.get("locations")
    if isinstance(locations, dict):
        for name, place in locations.items():
            with reading(f"{path}, location {name}", msgspec.MsgspecError):
                msgspec.convert(place, Location)


def _naming_problem(spec: GaugeSpec) -> str | None:
    fields = re.findall(r"\{\w*\}", spec.names)
    known_fields = set(fields) & {"{part}", "{camera}", "{location}"}
    if "{part}" not in fields or len(known_fields) != len(fields):
        return f"names must hold {{part}} once, and may hold {{camera}}, {{location}} and *; it is '{spec.names}'"
    if len(spec.cameras) > 1 and "{camera}" not in fields:
        return 'with several cameras, say how file names give them, such as names = "{part}_{camera}"'
    if "{camera}" in fields and not spec.cameras:
        return 'names holds {camera}, so list them, such as cameras = ["left", "right"]'
    if len({name.casefold() for name in spec.cameras if name}) != len(spec.cameras):
        return f"each camera needs a name of its own; they are {listing(spec.cameras)}"
    if any(letter < " " for letter in spec.names + str(spec.reference)):
        return "write paths with /, since TOML reads a backslash as an escape"
    return None


def _location_problem(spec: GaugeSpec, name: str) -> str | None:
    place = spec.locations[name]
    cameras = spec.cameras_of(name)
    tables = [table for table in (place.box, place.ends, place.template) if isinstance(table, dict)]
    unlisted = [camera for table in tables for camera in table if camera not in spec.cameras]
    if unlisted:
        return f"location {name} has a box for '{unlisted[0]}', which is not among the cameras"
    if not cameras or not place.kinds:
        return f"location {name} needs a box and something to measure"
    if "flush" in place.kinds and len(cameras) < 2:
        return f"location {name} measures flush, which takes two or more cameras at different angles"
    if "misalignment" in place.kinds and not all(_for_camera(place.ends, camera) for camera in cameras):
        return f"location {name} measures misalignment, so each camera needs ends: a box on each panel's end"
    if isinstance(place.calibration, str) and len(place.kinds) > 1:
        return f'location {name} has several measurements, so name each file: calibration = {{ gap = "..." }}'
    return None
