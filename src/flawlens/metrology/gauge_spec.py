"""A spec: what to gauge, where, and by which cameras."""

from collections.abc import Collection
from typing import Annotated, Literal, TypeAlias, TypeVar

from msgspec import Meta, Struct

from flawlens.metrology.circle_probes import CircleProbe
from flawlens.metrology.limits import Limits
from flawlens.metrology.probes import Probe
from flawlens.metrology.readings import ReadingKey
from flawlens.metrology.relations import Relation
from flawlens.metrology.view_plan import AnyProbe, ViewPlan

T = TypeVar("T")

SHORTEST_SIDE = 8  #: of a box or a circle, in pixels
NEAR = 24  # pixels that a part may move, where the spec does not say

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
KINDS: dict[str, tuple[MeasurementKind, ...]] = {
    "box": ("gap", "flush", "misalignment", "grey"),
    "circle": ("diameter", "roundness"),
    "between": ("distance", "concentricity"),
}
#: The kinds that millimetres per pixel can scale.
LENGTHS = ("gap", "misalignment", *KINDS["circle"], *KINDS["between"])
#: Those that a calibration serves when it is given alone.
SIZES = ("gap", *KINDS["circle"], *KINDS["between"])
#: Those whose ideal is 0, so that one number is an upper limit.
DEVIATIONS = ("roundness", "concentricity")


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
        return [shape for shape in KINDS if getattr(self, shape) is not None]

    @property
    def kinds(self) -> list[MeasurementKind]:
        if self.measure is None:
            return [KINDS[self.shapes[0]][0]]
        return [self.measure] if isinstance(self.measure, str) else list(dict.fromkeys(self.measure))

    def limits_of(self, kind: MeasurementKind) -> Limits:
        stated = self.limits.get(kind, ()) if isinstance(self.limits, dict) else self.limits
        limits = Limits(*stated) if isinstance(stated, tuple) else Limits(high=stated)
        return Limits(high=limits.high) if kind in DEVIATIONS and limits.low == 0 else limits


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
            camera for camera in self.camera_names if for_camera(place.box, camera) or for_camera(place.circle, camera)
        ]

    def plan(self, locations: Collection[str], camera: str, wide: Collection[str] = ()) -> ViewPlan:
        """For a camera's images that show these locations. Some may be held to the `wide` filter."""
        relations = {}
        features: list[str] = []
        for name in locations:
            place = self.locations[name]
            features += place.between or [name]
            if place.between:
                relations[name] = Relation(tuple(place.kinds), *map(self._feature, place.between))
        probes = {name: self._probe(name, camera, narrows=name not in wide) for name in features}
        needs_a_place = any(isinstance(probe, Probe) or probe.at for probe in probes.values())
        part = for_camera(self.part, camera)
        return ViewPlan(probes, relations=relations, anywhere=self.anywhere and needs_a_place, part=part)

    def _feature(self, location: str) -> ReadingKey:
        """The reading that gives a location's centre or line."""
        return ReadingKey(location, "diameter" if self.locations[location].circle else "edge")

    def _probe(self, location: str, camera: str, *, narrows: bool) -> AnyProbe:
        place = self.locations[location]
        wanted = [*map(sensed, place.kinds), *([self._feature(location).kind] if location in self.related else [])]
        kinds = tuple(dict.fromkeys(wanted))
        search = 0 if self.anywhere else self.search if isinstance(self.search, int) else NEAR
        if box := for_camera(place.box, camera):
            ends = for_camera(place.ends, camera) or ()
            landmark = for_camera(place.template, camera)
            return Probe(
                box,
                kinds=kinds,
                ends=ends,
                landmark=landmark,
                search=search,
                is_anchored=self.anywhere,
                narrows=narrows,
            )
        diameter = place.circle[camera] if isinstance(place.circle, dict) else place.circle
        return CircleProbe(diameter or 0, kinds=kinds, at=for_camera(place.at, camera), search=search)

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


def for_camera(setting: T | dict[str, T] | None, camera: str) -> T | None:
    return setting.get(camera) if isinstance(setting, dict) else setting


def sensed(kind: str) -> str:
    """What a camera reads for a kind of measurement. Flush shows only in how wide the gap looks from each side."""
    return "gap" if kind == "flush" else kind
