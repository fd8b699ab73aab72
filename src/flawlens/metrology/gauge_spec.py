"""The TOML file that says what to gauge."""

import re
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from flawlens.errors import InputError, reading
from flawlens.metrology.circle_probes import CircleProbe
from flawlens.metrology.limits import Limits
from flawlens.metrology.probes import Probe
from flawlens.metrology.readings import ReadingKey
from flawlens.metrology.relations import Relation
from flawlens.metrology.view_plan import AnyProbe, ViewPlan
from flawlens.output import stored
from flawlens.runtime.text import read_unicode
from flawlens.words import listing

T = TypeVar("T")

SHORTEST_SIDE = 8  #: of a box or a circle, in pixels
_NEAR = 24  # pixels that a part may move, where the spec does not say

MeasurementKind: TypeAlias = Literal[
    "gap", "flush", "misalignment", "grey", "diameter", "roundness", "concentricity", "distance"
]
_Coordinate: TypeAlias = Annotated[int, Meta(ge=0, le=10**6)]
_Side: TypeAlias = Annotated[int, Meta(ge=SHORTEST_SIDE, le=10**6)]
_Box: TypeAlias = tuple[_Coordinate, _Coordinate, _Side, _Side]
_Place: TypeAlias = Annotated[float, Meta(ge=0, le=10**6)]
_Diameter: TypeAlias = Annotated[float, Meta(ge=SHORTEST_SIDE, le=10**6)]
_Scale: TypeAlias = Annotated[float, Meta(gt=0, lt=1e6)]
_Limits: TypeAlias = tuple[float, float] | float

#: What each way to give a location can measure, the default first.
_KINDS: dict[str, tuple[MeasurementKind, ...]] = {
    "box": ("gap", "flush", "misalignment", "grey"),
    "circle": ("diameter", "roundness"),
    "between": ("distance", "concentricity"),
}
#: The kinds that millimetres per pixel can scale.
LENGTHS = ("gap", "misalignment", *_KINDS["circle"], *_KINDS["between"])
#: Those that a calibration serves when it is given alone.
SIZES = ("gap", *_KINDS["circle"], *_KINDS["between"])
#: Those whose ideal is 0, so that one number is an upper limit.
_DEVIATIONS = ("roundness", "concentricity")


class Location(Struct, forbid_unknown_fields=True, kw_only=True):
    """A place on the part, or a pair of them. Each place is one for all cameras, or a table by camera."""

    box: _Box | dict[str, _Box] | None = None
    circle: _Diameter | dict[str, _Diameter] | None = None
    at: tuple[_Place, _Place] | dict[str, tuple[_Place, _Place]] | None = None
    between: tuple[str, str] | None = None
    measure: MeasurementKind | list[MeasurementKind] | None = None
    ends: tuple[_Box, _Box] | dict[str, tuple[_Box, _Box]] | None = None
    template: _Box | dict[str, _Box] | None = None
    limits: _Limits | dict[MeasurementKind, _Limits] = {}
    calibration: str | dict[MeasurementKind, str] = {}
    mm_per_pixel: _Scale | None = None

    @property
    def shapes(self) -> list[str]:
        """Which of box, circle and between it has. It must be one."""
        return [shape for shape in _KINDS if getattr(self, shape) is not None]

    @property
    def kinds(self) -> list[MeasurementKind]:
        if self.measure is None:
            return [_KINDS[self.shapes[0]][0]]
        return [self.measure] if isinstance(self.measure, str) else list(dict.fromkeys(self.measure))

    def limits_of(self, kind: MeasurementKind) -> Limits:
        stated = self.limits.get(kind, ()) if isinstance(self.limits, dict) else self.limits
        limits = Limits(*stated) if isinstance(stated, tuple) else Limits(high=stated)
        return Limits(high=limits.high) if kind in _DEVIATIONS and limits.low == 0 else limits


class GaugeSpec(Struct, forbid_unknown_fields=True, kw_only=True):
    locations: Annotated[dict[str, Location], Meta(min_length=1)]
    schema: int = 1
    names: str = "{part}"
    cameras: list[str] = []
    reference: str | None = None
    search: Annotated[int, Meta(ge=0, le=10_000)] | Literal["anywhere"] | None = None
    part: _Box | dict[str, _Box] | None = None
    calibration: str | dict[MeasurementKind, str] = {}
    mm_per_pixel: _Scale | None = None

    @property
    def camera_names(self) -> list[str]:
        """A single camera need not be listed. It then has the empty name."""
        return self.cameras or [""]

    @property
    def related(self) -> set[str]:
        """The locations between which something is measured."""
        return {name for place in self.locations.values() for name in place.between or ()}

    @property
    def anywhere(self) -> bool:
        """Whether the whole part is looked for. By default, it is where a spec places circles or edges on it."""
        if self.search is not None:
            return self.search == "anywhere"
        has_edges = any(self.locations[name].box for name in self.related)
        return bool(self.part or has_edges or any(place.at for place in self.locations.values()))

    def cameras_of(self, location: str) -> list[str]:
        """Those that see a location, in the spec's order."""
        place = self.locations[location]
        if place.between:
            first, second = map(self.cameras_of, place.between)
            return [camera for camera in first if camera in second]
        return [
            camera
            for camera in self.camera_names
            if _for_camera(place.box, camera) or _for_camera(place.circle, camera)
        ]

    def plan(self, locations: Collection[str], camera: str) -> ViewPlan:
        """For a camera's images that show these locations."""
        relations = {}
        features: list[str] = []
        for name in locations:
            place = self.locations[name]
            features += place.between or [name]
            if place.between:
                relations[name] = Relation(tuple(place.kinds), *map(self._feature, place.between))
        probes = {name: self._probe(name, camera) for name in features}
        needs_a_place = any(isinstance(probe, Probe) or probe.at for probe in probes.values())
        part = _for_camera(self.part, camera)
        return ViewPlan(probes, relations=relations, anywhere=self.anywhere and needs_a_place, part=part)

    def _feature(self, location: str) -> ReadingKey:
        """The reading that gives a location's centre or line."""
        return ReadingKey(location, "diameter" if self.locations[location].circle else "edge")

    def _probe(self, location: str, camera: str) -> AnyProbe:
        place = self.locations[location]
        wanted = [*map(sensed, place.kinds), *([self._feature(location).kind] if location in self.related else [])]
        kinds = tuple(dict.fromkeys(wanted))
        search = 0 if self.anywhere else self.search if isinstance(self.search, int) else _NEAR
        if box := _for_camera(place.box, camera):
            ends = _for_camera(place.ends, camera) or ()
            landmark = _for_camera(place.template, camera)
            return Probe(box, kinds=kinds, ends=ends, landmark=landmark, search=search, is_anchored=self.anywhere)
        diameter = place.circle[camera] if isinstance(place.circle, dict) else place.circle
        return CircleProbe(diameter or 0, kinds=kinds, at=_for_camera(place.at, camera), search=search)

    def scale_of(self, location: str, kind: MeasurementKind) -> str | float | None:
        """A calibration's file, or millimetres per pixel. A location's own comes before the spec's."""
        place = self.locations[location]
        # A file that is given alone is for the location's measurements, and in the spec for the sizes.
        for level, kinds_of_lone_file in ((place, place.kinds), (self, SIZES)):
            if isinstance(level.calibration, dict) and kind in level.calibration:
                return level.calibration[kind]
            if isinstance(level.calibration, str) and kind in kinds_of_lone_file:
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
        tables = [
            one for place in spec.locations.values() for one in (place.box, place.circle) if isinstance(one, dict)
        ]
        spec.cameras = list(dict.fromkeys(camera for table in tables for camera in table))
    for problem in filter(None, _problems(spec)):
        raise InputError(f"{path}: {problem}.")
    return spec


def _problems(spec: GaugeSpec) -> Iterator[str | None]:
    """Each check may rest on those before it."""
    yield _naming_problem(spec)
    if spec.part and not spec.anywhere:
        yield "part is looked for in the whole image, so leave search out"
    yield from (_shape_problem(spec, name) for name in spec.locations)
    for name in spec.related:
        place = spec.locations[name]
        if place.box and place.measure is None:  # it holds a lone edge, and no gap
            place.measure = []
    yield from (_location_problem(spec, name) for name in spec.locations)
    yield from (limits_problem(place, f"location {name}") for name, place in spec.locations.items())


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


def _shape_problem(spec: GaugeSpec, name: str) -> str | None:
    place = spec.locations[name]
    if len(place.shapes) != 1:
        return f"location {name} needs one of box, circle and between"
    shape = place.shapes[0]
    for kind in place.kinds:
        if kind not in _KINDS[shape]:
            needed = next(other for other, kinds in _KINDS.items() if kind in kinds)
            return f"location {name} measures {kind}, which takes {needed} and not {shape}"
    for key, owner in (("at", "circle"), ("ends", "box"), ("template", "box")):
        if getattr(place, key) and shape != owner:
            return f"location {name} has {key}, which goes only with {owner}"
    if place.template and spec.anywhere:
        return f"location {name} has a template, but the whole part is followed. Leave it out, or set search = {_NEAR}"
    return _pair_problem(spec, name, place.between) if place.between else None


def _pair_problem(spec: GaugeSpec, name: str, pair: tuple[str, str]) -> str | None:
    features = [other for other, place in spec.locations.items() if not place.between]
    if pair[0] == pair[1] or not set(pair) <= set(features):
        return f"location {name} must be between two of {listing(features, 12) or 'the other locations'}"
    for other in pair:
        place = spec.locations[other]
        if place.box and "concentricity" in spec.locations[name].kinds:
            return f"location {name} measures concentricity, but {other} is no circle"
        if place.box and place.measure:
            return f"location {name} starts from {other}, whose box must then hold one edge and have no measure"
    return None


def limits_problem(place: Location, where: str) -> str | None:
    by_kind = place.limits
    if not isinstance(by_kind, dict):
        if len(place.kinds) != 1:
            return f"{where} must name the measurement of its limits: limits = {{ diameter = [low, high] }}"
        by_kind = {place.kinds[0]: by_kind}
    for kind, stated in by_kind.items():
        if kind not in place.kinds:
            return f"{where} has limits for {kind}, which it does not measure"
        if not isinstance(stated, tuple) and kind not in _DEVIATIONS:
            return f"{where} needs [low, high] as the limits of {kind}, with inf or -inf for an open side"
        low, high = place.limits_of(kind)
        if not low < high:
            return f"{where} has limits for {kind} whose low one is not under the high one"
    return None


def _location_problem(spec: GaugeSpec, name: str) -> str | None:
    place = spec.locations[name]
    cameras = spec.cameras_of(name)
    settings = (place.box, place.circle, place.at, place.ends, place.template, spec.part)
    tables = [table for table in settings if isinstance(table, dict)]
    unlisted = [camera for table in tables for camera in table if camera not in spec.cameras]
    if unlisted:
        return f"location {name} has a place for '{unlisted[0]}', which is not among the cameras"
    if not cameras or not (place.kinds or name in spec.related):
        return f"location {name} needs a camera that sees it, and something to measure"
    if "flush" in place.kinds and len(cameras) < 2:
        return f"location {name} measures flush, which takes two or more cameras at different angles"
    if "misalignment" in place.kinds and not all(_for_camera(place.ends, camera) for camera in cameras):
        return f"location {name} measures misalignment, so each camera needs ends: a box on each panel's end"
    if isinstance(place.calibration, str) and place.box and len(place.kinds) > 1:
        return f'location {name} has several measurements, so name each file: calibration = {{ gap = "..." }}'
    return None
