"""The TOML file that says what to gauge, and how file names give part and camera."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Meta, Struct

from flawlens.errors import InputError, reading
from flawlens.imaging.decoding import SUFFIXES
from flawlens.metrology.probes import Probe
from flawlens.output import stored
from flawlens.runtime.text import read_unicode
from flawlens.words import listing

Kind: TypeAlias = Literal["gap", "flush", "misalignment", "grey"]
_Place: TypeAlias = Annotated[int, Meta(ge=0, le=10**6)]
_Side: TypeAlias = Annotated[int, Meta(ge=8, le=10**6)]
_Box: TypeAlias = tuple[_Place, _Place, _Side, _Side]
_Scale: TypeAlias = Annotated[float, Meta(gt=0, lt=1e6)]


class Location(Struct, forbid_unknown_fields=True):
    box: _Box | dict[str, _Box]
    measure: Kind | list[Kind] = "gap"
    ends: tuple[_Box, _Box] | dict[str, tuple[_Box, _Box]] | None = None
    template: _Box | dict[str, _Box] | None = None
    calibration: str | dict[Kind, str] = {}
    mm_per_pixel: _Scale | None = None

    @property
    def kinds(self) -> list[Kind]:
        return [self.measure] if isinstance(self.measure, str) else list(dict.fromkeys(self.measure))


class Spec(Struct, forbid_unknown_fields=True):
    locations: Annotated[dict[str, Location], Meta(min_length=1)]
    schema: int = 1
    names: str = "{part}"
    cameras: list[str] = []
    reference: str | None = None
    search: Annotated[int, Meta(ge=0, le=10_000)] = 24
    calibration: str | dict[Kind, str] = {}
    mm_per_pixel: _Scale | None = None

    def cameras_of(self, location: str) -> list[str]:
        """Those that see a location, in the spec's order. A single camera may have the empty name."""
        box = self.locations[location].box
        return [camera for camera in self.cameras or [""] if not isinstance(box, dict) or camera in box]

    def probe(self, location: str, camera: str) -> Probe:
        def own(value: Any) -> Any:
            return value.get(camera) if isinstance(value, dict) else value

        place = self.locations[location]
        kinds = tuple(dict.fromkeys(map(sensed, place.kinds)))
        return Probe(own(place.box), kinds, own(place.ends) or (), own(place.template), self.search)

    def scale_of(self, location: str, kind: Kind) -> str | float | None:
        """A calibration's file, or millimetres per pixel. A location's own comes before the spec's."""
        for level in (self.locations[location], self):
            files = {"gap": level.calibration} if isinstance(level.calibration, str) else level.calibration
            only = level is not self and isinstance(level.calibration, str) and self.locations[location].kinds == [kind]
            if only or kind in files:
                return files["gap" if only else kind]
            if level.mm_per_pixel and kind in ("gap", "misalignment"):
                return level.mm_per_pixel
        return None


def sensed(kind: str) -> str:
    """What a camera reads for a kind of measurement. Flush shows only in how wide the gap looks from each side."""
    return "gap" if kind == "flush" else kind


class Shot(NamedTuple):
    """What an image's name says. Camera and location are empty where names do not give them."""

    part: str
    camera: str
    location: str


class Naming:
    """The spec's pattern of file names."""

    def __init__(self, spec: Spec) -> None:
        self.known = {
            "camera": {_composed(name).casefold(): name for name in spec.cameras},
            "location": {_composed(name).casefold(): name for name in spec.locations},
        }
        fields = {"{part}": "(?P<part>[^/]+)", "*": "[^/]*?"}
        for field, names in self.known.items():
            fields[f"{{{field}}}"] = f"(?P<{field}>{'|'.join(re.escape(_composed(name)) for name in names.values())})"
        pieces = re.split(r"(\{\w+\}|\*)", _stem(_composed(spec.names).replace("\\", "/")))
        body = "".join(fields.get(piece, re.escape(piece)) for piece in pieces).replace("[^/]+)", "[^/]+?)")
        self.pattern = re.compile(f"(?P<folders>(?:.*/)?){body}", re.IGNORECASE | re.DOTALL)

    def of(self, name: str) -> Shot | None:
        """Folders above the pattern stay in the part's name, since numbers start again in each lot."""
        if not (match := self.pattern.fullmatch(_stem(_composed(name)))):
            return None
        found = match.groupdict()
        camera, location = (names.get(found.get(field, "\0").casefold(), "") for field, names in self.known.items())
        return Shot(
            found["folders"] + found["part"], camera or "".join(list(self.known["camera"].values())[:1]), location
        )


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if (dot + suffix).lower() in SUFFIXES else name


def read_spec(path: Path) -> Spec:
    text = read_unicode(path, None)
    with reading(path, tomllib.TOMLDecodeError, msgspec.MsgspecError):
        content = tomllib.loads(text)
        stored.check_version(content, path)
        for name, place in content["locations"].items() if isinstance(content.get("locations"), dict) else ():
            with reading(f"{path}, location {name}", msgspec.MsgspecError):
                msgspec.convert(place, Location)
        spec = msgspec.convert(content, Spec)
    boxes = (place.box for place in spec.locations.values())
    spec.cameras = spec.cameras or list(dict.fromkeys(name for box in boxes if isinstance(box, dict) for name in box))
    if problem := _problem(spec):
        raise InputError(f"{path}: {problem}.")
    return spec


def _problem(spec: Spec) -> str | None:
    fields = re.findall(r"\{\w*\}", spec.names)
    if "{part}" not in fields or len(set(fields) & {"{part}", "{camera}", "{location}"}) != len(fields):
        return f"names must hold {{part}} once, and may hold {{camera}}, {{location}} and *; it is '{spec.names}'"
    if len(spec.cameras) > 1 and "{camera}" not in fields:
        return 'with several cameras, say how file names give them, such as names = "{part}_{camera}"'
    if "{camera}" in fields and not spec.cameras:
        return 'names holds {camera}, so list them, such as cameras = ["left", "right"]'
    if len({name.casefold() for name in spec.cameras if name}) != len(spec.cameras):
        return f"each camera needs a name of its own; they are {listing(spec.cameras)}"
    if any(letter < " " for letter in spec.names + str(spec.reference)):
        return "write paths with /, since TOML reads a backslash as an escape"
    for name, place in spec.locations.items():
        cameras = spec.cameras_of(name)
        tables = [table for table in (place.box, place.ends, place.template) if isinstance(table, dict)]
        if strange := [camera for table in tables for camera in table if camera not in spec.cameras]:
            return f"location {name} has a box for '{strange[0]}', which is not among the cameras"
        if not cameras or not place.kinds:
            return f"location {name} needs a box and something to measure"
        if "flush" in place.kinds and len(cameras) < 2:
            return f"location {name} measures flush, which takes two or more cameras at different angles"
        if "misalignment" in place.kinds and not all(spec.probe(name, camera).ends for camera in cameras):
            return f"location {name} measures misalignment, so each camera needs ends: a box on each panel's end"
        if isinstance(place.calibration, str) and len(place.kinds) > 1:
            return f'location {name} has several measurements, so name each file: calibration = {{ gap = "..." }}'
    return None
